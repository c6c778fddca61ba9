// The operations that only move elements: reshaping, joining, cutting and indexing.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>

#include "flopwise/import/keras/layer_call.hpp"
#include "flopwise/import/lower/array_steps.hpp"

namespace flopwise::detail::keras {

inline Values transpose(LayerCall& call) {
  const Dims order = call.sizes(call.option({"axes", "perm"})), all = first_axes(call.input().rank());
  return {permute(call.input(), order.empty() ? Dims(all.rbegin(), all.rend()) : order)};
}

inline Values swap_axes(LayerCall& call) {
  Dims order = first_axes(call.input().rank());
  std::swap(order[normal_axis(call.size("axis1"), order.size())], order[normal_axis(call.size("axis2"), order.size())]);
  return {permute(call.input(), order)};
}

inline Values move_axes(LayerCall& call) {
  const Value x = call.input();
  const Dims from = call.sizes(call.option("source")), to = call.sizes(call.option("destination"));
  Dims order(x.rank(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[normal_axis(to.at(i), x.rank())] = axis_of(x, from[i]);
  Dims rest = first_axes(x.rank());
  std::erase_if(rest, [&](Dim axis) { return std::ranges::count(order, axis) > 0; });
  for (std::size_t i = 0, next = 0; i < order.size(); ++i)
    if (order[i] < 0) order[i] = rest[next++];
  return {permute(x, order)};
}

inline Values squeeze_axes(LayerCall& call) {
  Dims axes = call.sizes(call.option("axis"));
  if (axes.empty()) axes = unit_axes(call.input());
  return {axes.empty() ? call.input() : squeeze(call.input(), axes)};
}

inline Values parts_to_join(const LayerCall& call) {
  Values parts;
  for (const Json& part : call.argument(0, {"xs", "x", "values"})) parts.push_back(call.operand(part));
  return parts;
}

// keras.ops gives the positions to cut at, and TensorFlow the sizes.
inline Values split_axis(LayerCall& call) {
  const Value x = call.input();
  const Dim axis = call.size("axis", 0);
  const Json& parts = call.option({"indices_or_sections", "num_or_size_splits"});
  if (parts.is_number()) return call.lowering.apply_all(Split<>(size_of(parts), axis_of(x, axis)), {x});
  Dims sizes = call.sizes(parts);
  if (call.option("num_or_size_splits").is_null()) {
    sizes.push_back(x.dim(axis));
    std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  }
  return split(x, axis, sizes);
}

inline Subscript subscript_of(const Json& item) {
  if (item.is_null()) return {Subscript::Kind::new_axis};
  if (class_of(item).find("ellipsis") != std::string::npos) return {Subscript::Kind::ellipsis};
  if (item.is_number()) return {Subscript::Kind::index, size_of(item)};
  const Json& range = item.contains("config") ? item.at("config") : item;
  const auto bound = [&](const char* name) {
    return member(range, name).is_null() ? std::nullopt : std::optional(size_of(range.at(name)));
  };
  return {Subscript::Kind::range, bound("start"), bound("stop"), bound("step").value_or(1)};
}

inline Values get_item(LayerCall& call) {
  const Json& key = call.argument(1, {"key", "slice_spec"});
  if (!call.tensors.in(key).empty()) throw Uncountable("its index is computed by the model");
  std::vector<Subscript> entries;
  for (const Json& item : key.is_array() ? key : Json::array({key})) entries.push_back(subscript_of(item));
  return {subscript(call.input(), entries)};
}

// A size of -1 reaches to the end.
inline Values slice_at(LayerCall& call) {
  const Dims starts = call.sizes(call.argument(1, {"start_indices", "begin"}));
  const Dims sizes = call.sizes(call.option({"shape", "size"}));
  std::vector<AxisRange> ranges = whole_ranges(call.input());
  for (std::size_t i = 0; i < ranges.size(); ++i)
    ranges[i] = {starts.at(i), sizes.at(i) < 0 ? ranges[i].count - starts[i] : sizes[i], 1};
  return {slice(call.input(), ranges)};
}

inline Values pad_axes(LayerCall& call) {
  const Json& widths = call.option({"pad_width", "paddings"});
  const bool each = widths.is_array() && !widths.empty() && untupled(widths[0]).is_array();
  Dims before, after;
  for (std::size_t axis = 0; axis < call.input().rank(); ++axis) {
    const Dims ends = call.sizes(each ? widths.at(axis % widths.size()) : widths);
    before.push_back(ends.at(0));
    after.push_back(ends.back());
  }
  return {pad(call.input(), before, after, PadMode::constant, 0)};
}

inline Values tile_axes(LayerCall& call) {
  Dims times = call.sizes(call.option({"repeats", "multiples"})), sizes = call.input().dims();
  Dims& shorter = times.size() < sizes.size() ? times : sizes;
  shorter.insert(shorter.begin(), std::max(times.size(), sizes.size()) - shorter.size(), 1);
  return {tile(viewed(call.input(), sizes), times)};
}

// Without an axis, the input is flattened first.
inline Values repeat_each(LayerCall& call) {
  if (!call.option("repeats").is_number()) throw Uncountable("repeats that differ by element have no mapping");
  const Value x = call.option("axis").is_null() ? flat(call.input()) : call.input();
  const int axis = axis_of(x, call.size("axis", 0));
  const Value apart = unsqueeze(x, {axis + 1});
  Dims copies = apart.dims();
  copies[normal_axis(axis + 1, copies.size())] = call.size("repeats");
  return {call.apply(Flatten{axis, axis + 1}, expand(apart, copies))};
}

inline Values flip(LayerCall& call) {
  const Dims axes = call.sizes(call.option("axis"));
  return {reverse(call.input(), axes.empty() ? first_axes(call.input().rank()) : axes)};
}

// Without an axis, the flattened input rolls.
inline Values roll(LayerCall& call) {
  const Dims shifts = call.sizes(call.option("shift"));
  Dims axes = call.sizes(call.option("axis"));
  Value x = axes.empty() ? flat(call.input()) : call.input();
  if (axes.empty()) axes = {0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x.dim(axes[i]), shift = shifts.at(shifts.size() == 1 ? 0 : i);
    const Dim moved = shift - floor_div(shift, size) * size;
    if (size == 0 || moved == 0) continue;
    const Values parts = split(x, axes[i], {size - moved, moved});
    x = concat({parts[1], parts[0]}, axes[i]);
  }
  return {viewed(x, call.input().dims())};
}

inline Values depth_to_space(LayerCall& call) {
  const Layout layout = call.option("data_format") == "NCHW" ? Layout::channels_first : Layout::channels_last;
  return {move_blocks(call.input(), {call.size("block_size"), layout}, true)};
}

inline void add_array_operations(Rules& ops) {
  ops.insert({{"transpose", transpose},
              {"swapaxes", swap_axes},
              {"moveaxis", move_axes},
              {"squeeze", squeeze_axes},
              {"split", split_axis},
              {"getitem", get_item},
              {"slice", slice_at},
              {"pad", pad_axes},
              {"tile", tile_axes},
              {"repeat", repeat_each},
              {"flip", flip},
              {"reverse", flip},
              {"roll", roll},
              {"depthtospace", depth_to_space}});
  ops["concatenate"] = ops["concat"] = [](LayerCall& c) { return Values{concat(parts_to_join(c), c.size("axis", 0))}; };
  ops["stack"] = [](LayerCall& c) { return Values{stack(parts_to_join(c), c.size("axis", 0))}; };
  ops["unstack"] = [](LayerCall& c) { return unstack(c.input(), c.size("axis", 0)); };
  ops["expanddims"] = [](LayerCall& c) { return Values{unsqueeze(c.input(), {c.size("axis")})}; };
  ops["reshape"] = [](LayerCall& c) {
    const Dims shape = c.sizes(c.option({"newshape", "shape"}));
    return Values{shape == c.input().dims() ? c.input() : reshape(c.input(), completed(shape, c.input().elements()))};
  };
  ops["broadcastto"] = [](LayerCall& c) { return Values{expand(c.input(), c.sizes(c.option("shape")))}; };
  ops["identity"] = ops["copy"] = ops["stopgradient"] =
      ops["converttotensor"] = [](LayerCall& c) { return c.inputs(); };
  ops["take"] = ops["gather"] = [](LayerCall& c) {
    return Values{gather(c.operand(c.args.at(0)), c.operand(c.argument(1, {"indices"})), c.size("axis", 0))};
  };
  ops["takealongaxis"] = [](LayerCall& c) {
    return Values{gather_elements(c.input(), c.operand(c.argument(1, {"indices"})), c.size("axis"))};
  };
  ops["zeroslike"] = [](LayerCall& c) { return c.lowering.apply_all(Zeros<>(c.input().spec().shape), {}); };
  ops["oneslike"] = [](LayerCall& c) { return c.lowering.apply_all(Zeros<>(c.input().spec().shape, 1), {}); };
  ops["tril"] = [](LayerCall& c) { return Values{c.apply(Triangle{false, c.size("k", 0)}, c.input())}; };
  ops["triu"] = [](LayerCall& c) { return Values{c.apply(Triangle{true, c.size("k", 0)}, c.input())}; };
  ops["onehot"] = [](LayerCall& c) {
    const Dim depth = c.size(c.option("depth").is_null() ? "num_classes" : "depth");
    return Values{c.apply(OneHot{depth, static_cast<int>(c.size("axis", -1))}, c.input())};
  };
}

}  // namespace flopwise::detail::keras
