// The operations that only move elements: reshaping, joining, cutting and indexing.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "flopwise/import/keras/layer_call.hpp"
#include "flopwise/import/lower/array_steps.hpp"

namespace flopwise::detail::keras {

inline Values transpose(LayerCall& call) {
  const Dims order = call.sizes(call.any_of({"axes", "perm"})), all = first_axes(call.input().rank());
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
  for (const Json& part : call.argument(0)) parts.push_back(call.operand(part));
  return parts;
}

// keras.ops gives the positions to cut at, and TensorFlow the sizes.
inline Values split_axis(LayerCall& call) {
  const Value x = call.input();
  const Dim axis = call.size("axis", 0);
  const Json& parts = call.any_of({"indices_or_sections", "num_or_size_splits"});
  if (parts.is_number()) return call.lowering.apply_all(Split<>(size_of(parts), axis_of(x, axis)), {x});
  Lengths sizes = call.sizes(parts);
  if (const auto open = std::ranges::find(sizes, -1, &Length::sample);
      call.flavor == Flavor::tensorflow && open != sizes.end())
    *open = x.length(axis) - std::accumulate(sizes.begin(), sizes.end(), Length(1));
  if (call.flavor != Flavor::tensorflow) {
    for (Length& position : sizes) position += position < 0 ? x.length(axis) : 0;
    sizes.push_back(x.length(axis));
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
  const Json& key = call.any_of({"key", "slice_spec"});
  if (!call.tensors.in(key).empty()) throw Uncountable("its index is computed by the model");
  if (key.is_array() && std::ranges::any_of(key, [](const Json& item) { return item.is_array() || item.is_boolean(); }))
    throw Uncountable("a 'key' that lists positions has no mapping");
  std::vector<Subscript> entries;
  for (const Json& item : key.is_array() ? key : Json::array({key})) entries.push_back(subscript_of(item));
  return {subscript(call.input(), entries)};
}

// A size of -1 reaches to the end.
inline Values slice_at(LayerCall& call) {
  const Dims starts = call.sizes(call.any_of({"start_indices", "begin"}));
  const Dims sizes = call.sizes(call.any_of({"shape", "size"}));
  std::vector<AxisRange> ranges = whole_ranges(call.input());
  for (std::size_t i = 0; i < ranges.size(); ++i)
    ranges[i] = {starts.at(i), sizes.at(i) < 0 ? ranges[i].count - starts[i] : sizes[i], 1};
  return {slice(call.input(), ranges)};
}

inline Values pad_axes(LayerCall& call) {
  const Json& widths = call.any_of({"pad_width", "paddings"});
  const bool each = widths.is_array() && !widths.empty() && untupled(widths[0]).is_array();
  Dims before, after;
  for (std::size_t axis = 0; axis < call.input().rank(); ++axis) {
    const Dims ends = call.sizes(each ? widths.at(axis % widths.size()) : widths);
    before.push_back(ends.at(0));
    after.push_back(ends.back());
  }
  const std::string mode = plain_name(text_of(call.option("mode")));
  if (!mode.empty() && !has_word("constant reflect symmetric", mode))
    throw Uncountable(unknown_key("mode", Json(mode)));
  const PadMode filling = mode == "reflect"     ? PadMode::reflect
                          : mode == "symmetric" ? PadMode::symmetric
                                                : PadMode::constant;
  return {pad(call.input(), before, after, filling, 0)};
}

inline Values tile_axes(LayerCall& call) {
  Lengths times = call.sizes(call.any_of({"repeats", "multiples"})), sizes = call.input().lengths();
  Lengths& shorter = times.size() < sizes.size() ? times : sizes;
  shorter.insert(shorter.begin(), std::max(times.size(), sizes.size()) - shorter.size(), 1);
  return {tile(viewed(call.input(), sizes), times)};
}

// Without an axis, the input is flattened first.
inline Values repeat_each(LayerCall& call) {
  const Dims repeats = call.sizes(call.option("repeats"));
  if (repeats.size() != 1) throw Uncountable("'repeats' that differ by element have no mapping");
  const Value x = call.option("axis").is_null() ? flat(call.input()) : call.input();
  const int axis = axis_of(x, call.size("axis", 0));
  const Value apart = unsqueeze(x, {axis + 1});
  Lengths copies = apart.lengths();
  copies[normal_axis(axis + 1, copies.size())] = repeats[0];
  return {call.apply(Flatten{axis, axis + 1}, expand(apart, copies))};
}

inline Values flip(LayerCall& call) {
  const Dims axes = call.sizes(call.option("axis"));
  return {reverse(call.input(), axes.empty() ? first_axes(call.input().rank()) : axes)};
}

// Without an axis, the flattened input rolls.
inline Values roll_elements(LayerCall& call) {
  Dims shifts = call.sizes(call.option("shift"));
  Dims axes = call.sizes(call.option("axis"));
  Value x = axes.empty() ? flat(call.input()) : call.input();
  if (axes.empty()) axes = {0};
  if (shifts.size() == 1) shifts = Dims(axes.size(), shifts[0]);
  if (shifts.size() < axes.size()) fail_import("it needs one shift, or one for each axis");
  x = roll(x, axes, shifts);
  return {viewed(x, call.input().lengths())};
}

template <bool ToSpace>
Values move_depth(LayerCall& call) {
  return {move_blocks(call.input(), {call.size("block_size"), ToSpace, {.layout = call.layout()}})};
}

// Without an axis, keras.ops works on the flattened tensor, and TensorFlow along the first axis.
inline Value flat_without_axis(const LayerCall& call, const Value& x) {
  return call.option("axis").is_null() && call.flavor != Flavor::tensorflow ? flat(x) : x;
}

// In TensorFlow, the axis is by default the first after those that the tensor shares with the indices.
inline Values take(LayerCall& call) {
  const Value x = flat_without_axis(call, call.input()), indices = call.operand(call.argument(1));
  Dim shared = call.size("batch_dims", 0);
  const Dim axis = call.size("axis", shared);
  if (shared == 0) return {gather(x, indices, axis)};
  if (shared < 0) shared += static_cast<Dim>(indices.rank());
  return {call.apply(Gather{axis_of(x, axis), Indexing::slices, static_cast<int>(shared)}, {x, indices})};
}

// On the other axes, the indices are broadcast against the tensor.
inline Values take_along_axis(LayerCall& call) {
  const Value x = flat_without_axis(call, call.input()),
              indices = flat_without_axis(call, call.operand(call.argument(1)));
  const std::size_t axis = normal_axis(call.size("axis", 0), x.rank());
  Lengths lines = x.lengths();
  lines[axis] = 1;
  const Lengths picked = broadcast_lengths(lines, indices.lengths());
  lines = picked;
  lines[axis] = x.lengths()[axis];
  const Value source = identical(lines, x.lengths()) ? x : expand(x, lines);
  return {gather_elements(source, identical(picked, indices.lengths()) ? indices : expand(indices, picked),
                          static_cast<Dim>(axis))};
}

// The element type that one of these arguments asks for. The `dtype` in the config of a TensorFlow function is the
// policy of the layer around it, so the importer keeps it from such a call.
inline std::optional<ElementType> type_asked(const LayerCall& call) {
  const Json& name = call.any_of({"dtype", "output_type", "out_type"});
  const auto type = parse_element_type(policy_of(name));
  if (!type && !name.is_null()) throw Uncountable(unknown_key("dtype", name));
  return type;
}

inline Value in_type_asked(const LayerCall& call, const Value& x) {
  const auto type = type_asked(call);
  return type && *type != x.type() ? cast(x, *type) : x;
}

template <int Number>
Values filled_like(LayerCall& call) {
  const Value x = call.input();
  const auto own = x.sample_spec().explicit_type ? std::optional(x.type()) : std::nullopt;
  return call.lowering.apply_sized(
      Zeros<>(x.sample_spec().shape, Number), {}, [&] { return x.lengths(); }, {},
      type_asked(call) ? type_asked(call) : own);
}

inline Values reshape_to(LayerCall& call) {
  const Value x = call.input();
  const Dims shape = call.sizes(call.any_of({"newshape", "shape"}));
  if (call.batch_repair != nullptr)
    if (const auto target = call.batch_repair->reshape_target(call.lowering.site().name, x.lengths()))
      return {reshape(x, *target)};
  return {identical(shape, x.lengths()) ? x : reshape(x, completed(shape, x.element_length()))};
}

inline Values one_hot(LayerCall& call) {
  const Dim depth = call.computed_size(call.any_of({"depth", "num_classes"}));
  const OneHot op{depth, static_cast<int>(call.size("axis", -1))};
  return call.lowering.apply_all(op, {call.input()}, {}, {}, type_asked(call));
}

inline Values shape_as_tensor(LayerCall& call) {
  const Value x = call.input();
  return {call.lowering.folded({x}, Constant::list_of(x.lengths()), type_asked(call).value_or(ElementType::int32))};
}

inline void add_array_operations(Rules& ops) {
  ops.insert({{"transpose", function(transpose, "axes perm", "conjugate")},
              {"swapaxes", function(swap_axes, "axis1 axis2")},
              {"moveaxis", function(move_axes, "source destination")},
              {"squeeze", function(squeeze_axes, "axis", "squeeze_dims=")},
              {"split", function(split_axis, "axis indices_or_sections num_or_size_splits", "num")},
              {"getitem", function(get_item, "slice_spec", "var=", "first key")},
              {"slice", function(slice_at, "begin size", {}, "first start_indices shape")},
              {"pad", function(pad_axes, "pad_width paddings mode", "constant_values", "first constant_values")},
              {"tile", function(tile_axes, "repeats multiples")},
              {"repeat", function(repeat_each, "repeats axis")},
              {"flip", function(flip, "axis")},
              {"reverse", function(flip, "axis")},
              {"roll", function(roll_elements, "shift axis")},
              {"depthtospace", function(move_depth<true>, "block_size data_format")},
              {"spacetodepth", function(move_depth<false>, "block_size data_format")},
              {"reshape", function(reshape_to, "newshape shape")},
              {"shape", function(shape_as_tensor, "out_type")},
              {"take", function(take, "axis", {}, "first indices")},
              {"gather", function(take, "axis batch_dims", "validate_indices", "first indices")},
              {"takealongaxis", function(take_along_axis, "axis", {}, "first indices")},
              {"zeroslike", function(filled_like<0>, {}, "optimize layout=", "first dtype")},
              {"oneslike", function(filled_like<1>, {}, "optimize layout=", "first dtype")},
              {"onehot", function(one_hot, "depth num_classes axis", "on_value off_value sparse=0")}});
  ops["concatenate"] = ops["concat"] = function(
      [](LayerCall& c) {
        Values parts = parts_to_join(c);
        for (Value& each : parts) each = flat_without_axis(c, each);
        return Values{concat(parts, c.size("axis", 0))};
      },
      "axis");
  ops["stack"] = function([](LayerCall& c) { return Values{stack(parts_to_join(c), c.size("axis", 0))}; }, "axis");
  ops["unstack"] = function([](LayerCall& c) { return unstack(c.input(), c.size("axis", 0)); }, "axis", "num");
  ops["expanddims"] = function(
      [](LayerCall& c) {
        return Values{unsqueeze(c.input(), c.sizes(c.any_of({"axis", "dim"})))};
      },
      "axis dim");
  ops["broadcastto"] =
      function([](LayerCall& c) { return Values{expand(c.input(), c.sizes(c.option("shape")))}; }, "shape");
  ops["ravel"] = function([](LayerCall& c) { return Values{flat(c.input())}; });
  ops["identity"] = ops["copy"] = ops["stopgradient"] = function([](LayerCall& c) { return c.inputs(); });
  ops["converttotensor"] =
      function([](LayerCall& c) { return Values{in_type_asked(c, c.input())}; }, {}, "dtype_hint sparse=0 ragged=0");
  ops["tril"] = function([](LayerCall& c) { return Values{c.apply(Triangle{false, c.size("k", 0)}, c.input())}; }, "k");
  ops["triu"] = function([](LayerCall& c) { return Values{c.apply(Triangle{true, c.size("k", 0)}, c.input())}; }, "k");
}

}  // namespace flopwise::detail::keras
