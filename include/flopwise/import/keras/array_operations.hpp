// The operations that only move elements: reshaping, joining, cutting and indexing.
#pragma once

#include <numeric>

#include "flopwise/import/keras/layer_call.hpp"

namespace flopwise::detail::keras {

// A list of sizes in the config. One that is computed by other nodes cannot be followed.
inline Dims fixed_sizes(const Json& value) {
  if (!tensors_in(value).empty()) throw Unsupported{"its sizes are computed by the model"};
  return sizes_of(value);
}

inline Tensors transpose(LayerCall& call) {
  Dims order = fixed_sizes(call.option({"axes", "perm"}));
  if (order.empty())
    for (int axis = call.rank(call.input()); axis-- > 0;) order.push_back(axis);
  return {call.apply(Permute(axes_of(order)), call.input())};
}

inline Tensors swap_axes(LayerCall& call) {
  Dims order(static_cast<std::size_t>(call.rank(call.input())));
  std::iota(order.begin(), order.end(), 0);
  const auto at = [&](const char* key) {
    return order.begin() + LayerCall::position(call.size(key), call.rank(call.input()));
  };
  std::iter_swap(at("axis1"), at("axis2"));
  return {call.apply(Permute(axes_of(order)), call.input())};
}

inline TensorId with_new_axis(LayerCall& call, TensorId x, Dim axis) {
  Dims sizes = dims_of(call.shape(x));
  sizes.insert(sizes.begin() + LayerCall::position(axis, call.rank(x) + 1), 1);
  return call.reshape(x, sizes);
}

inline Tensors squeeze(LayerCall& call) {
  const Shape<> x = call.shape(call.input());
  const Axes axes = axes_of(fixed_sizes(call.option("axis")));
  Dims sizes;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (axes.size() > x.rank() || (axes.empty() ? x[axis] != 1 : !axes.contains(axis, x.rank())))
      sizes.push_back(x[axis]);
  return {call.reshape(call.input(), sizes)};
}

inline Tensors join(LayerCall& call, bool stacked) {
  const Dim axis = call.size("axis", 0);
  Tensors parts;
  for (const Json& part : call.argument(0, {"xs", "x", "values"}))
    parts.push_back(stacked ? with_new_axis(call, call.operand(part), axis) : call.operand(part));
  return {call.apply(Concat{static_cast<int>(axis)}, parts)};
}

// keras.ops gives the positions to cut at, and TensorFlow the sizes.
inline Tensors split(LayerCall& call) {
  const auto axis = static_cast<int>(call.size("axis", 0));
  const Json& parts = call.option({"indices_or_sections", "num_or_size_splits"});
  if (parts.is_number()) return call.apply_all(Split<>(size_of(parts), axis), {call.input()});
  Dims sizes = fixed_sizes(parts);
  if (call.option("num_or_size_splits").is_null()) {
    sizes.push_back(call.shape(call.input())[axis]);
    std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  }
  return call.apply_all(Split<>(sizes, axis), {call.input()});
}

// Python's indexing with whole numbers, slices, None and an ellipsis.
inline Tensors get_item(LayerCall& call) {
  const Json& key = call.argument(1, {"key", "slice_spec"});
  if (!tensors_in(key).empty()) throw Unsupported{"its index is computed by the model"};
  const Json items = key.is_array() ? key : Json::array({key});
  const auto is_ellipsis = [](const Json& item) { return class_of(item).find("ellipsis") != std::string::npos; };
  const auto named =
      std::ranges::count_if(items, [&](const Json& item) { return !item.is_null() && !is_ellipsis(item); });
  const Shape<> x = call.shape(call.input());
  Slice<> slice;
  Dims sizes;
  int axis = 0;
  for (const Json& item : items) {
    if (item.is_null()) {
      sizes.push_back(1);
    } else if (is_ellipsis(item)) {
      for (auto left = x.rank() - named; left > 0; --left) sizes.push_back(x[axis++]);
    } else if (item.is_number()) {
      const Dim at = size_of(item) + (item < 0 ? x[axis] : 0);
      slice = slice.also(axis++, at, at + 1);
    } else {
      const Json& range = item.contains("config") ? item.at("config") : item;
      const Dim step = member(range, "step").is_null() ? 1 : size_of(range.at("step"));
      const Dim low = step > 0 ? 0 : -1;
      const auto bound = [&](const char* name, Dim otherwise) {
        const Json& given = member(range, name);
        return given.is_null() ? otherwise : std::clamp(size_of(given) + (given < 0 ? x[axis] : 0), low, x[axis] + low);
      };
      const Dim start = bound("start", step > 0 ? 0 : x[axis] - 1);
      const Dim end = bound("stop", step > 0 ? x[axis] : -1);
      const Dim stop = step > 0 ? maximum(start, end) : minimum(start, end);
      sizes.push_back(step > 0 ? ceil_div(stop - start, step) : ceil_div(start - stop, -step));
      slice = slice.also(axis++, start, stop, step);
    }
  }
  while (axis < x.rank()) sizes.push_back(x[axis++]);
  return {call.reshape(call.apply(slice, call.input()), sizes)};
}

inline Tensors pad(LayerCall& call) {
  const Json& widths = call.option({"pad_width", "paddings"});
  Pad<> op;
  for (int axis = 0; axis < call.rank(call.input()); ++axis) {
    const bool each = widths.is_array() && !widths.empty() && untupled(widths[0]).is_array();
    const Dims ends = fixed_sizes(each ? widths.at(static_cast<std::size_t>(axis) % widths.size()) : widths);
    op = op.also(axis, ends.at(0), ends.at(ends.size() - 1));
  }
  return {call.apply(op, call.input())};
}

inline Tensors tile(LayerCall& call) {
  Dims times = fixed_sizes(call.option({"repeats", "multiples"}));
  Dims sizes = dims_of(call.shape(call.input()));
  Dims& shorter = times.size() < sizes.size() ? times : sizes;
  shorter.insert(shorter.begin(), std::max(times.size(), sizes.size()) - shorter.size(), 1);
  return {call.apply(Tile(Shape<>(times)), call.reshape(call.input(), sizes))};
}

inline Tensors move_axes(LayerCall& call) {
  const int rank = call.rank(call.input());
  const Dims from = fixed_sizes(call.option("source"));
  const Dims to = fixed_sizes(call.option("destination"));
  Dims order(static_cast<std::size_t>(rank), -1);
  for (std::size_t i = 0; i < from.size(); ++i)
    order[static_cast<std::size_t>(LayerCall::position(to.at(i), rank))] = LayerCall::position(from[i], rank);
  for (Dim axis = 0; axis < rank; ++axis)
    if (std::ranges::count(order, axis) == 0) *std::ranges::find(order, -1) = axis;
  return {call.apply(Permute(axes_of(order)), call.input())};
}

inline Tensors unstack(LayerCall& call) {
  const int axis = LayerCall::position(call.size("axis", 0), call.rank(call.input()));
  Dims sizes = dims_of(call.shape(call.input()));
  Tensors parts = call.apply_all(Split<>(call.shape(call.input())[axis], axis), {call.input()});
  sizes.erase(sizes.begin() + axis);
  for (TensorId& part : parts) part = call.reshape(part, sizes);
  return parts;
}

// Without an axis, the input is flattened first.
inline Tensors repeat_each(LayerCall& call) {
  if (!call.option("repeats").is_number()) throw Unsupported{"repeats that differ by element have no mapping"};
  const TensorId x = call.option("axis").is_null() ? call.reshape(call.input(), {-1}) : call.input();
  const int axis = LayerCall::position(call.size("axis", 0), call.rank(x));
  const TensorId apart = with_new_axis(call, x, axis + 1);
  const TensorId copies = call.apply(Expand<>(call.shape(apart).with(axis + 1, call.size("repeats"))), apart);
  return {call.apply(Flatten{axis, axis + 1}, copies)};
}

// A size of -1 reaches to the end.
inline Tensors slice_at(LayerCall& call) {
  const Dims starts = fixed_sizes(call.argument(1, {"start_indices", "begin"}));
  const Dims sizes = fixed_sizes(call.option({"shape", "size"}));
  Slice<> slice;
  for (int axis = 0; axis < call.rank(call.input()); ++axis) {
    const Dim start = starts.at(static_cast<std::size_t>(axis));
    const Dim size = sizes.at(static_cast<std::size_t>(axis));
    slice = slice.also(axis, start, size < 0 ? call.shape(call.input())[axis] : start + size);
  }
  return {call.apply(slice, call.input())};
}

inline Tensors flip(LayerCall& call) {
  const Shape<> x = call.shape(call.input());
  const Axes axes = axes_of(fixed_sizes(call.option("axis")));
  Slice<> slice;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (axes.empty() || axes.contains(axis, x.rank())) slice = slice.also(axis, x[axis] - 1, -1, -1);
  return {call.apply(slice, call.input())};
}

// Without an axis, the flattened input rolls.
inline Tensors roll(LayerCall& call) {
  const Dims shifts = fixed_sizes(call.option("shift"));
  Dims axes = fixed_sizes(call.option("axis"));
  TensorId x = axes.empty() ? call.reshape(call.input(), {-1}) : call.input();
  if (axes.empty()) axes = {0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = LayerCall::position(axes[i], call.rank(x));
    const Dim size = call.shape(x)[axis];
    const Dim shift = shifts.at(shifts.size() == 1 ? 0 : i);
    const Dim moved = shift - floor_div(shift, size) * size;
    if (size == 0 || moved == 0) continue;
    const Tensors parts = call.apply_all(Split<>({size - moved, moved}, axis), {x});
    x = call.apply(Concat{axis}, {parts[1], parts[0]});
  }
  return {call.reshape(x, dims_of(call.shape(call.input())))};
}

inline Tensors depth_to_space(LayerCall& call) {
  if (call.option("data_format") == "NCHW") throw Unsupported{std::string("NCHW has no mapping") + advice};
  const Shape<> x = call.shape(call.input());
  const Dim block = call.size("block_size");
  const TensorId blocks = call.reshape(call.input(), {x[0], x[1], x[2], block, block, -1});
  return {call.apply(Flatten{1, 2}, call.apply(Flatten{3, 4}, call.apply(Permute(0, 1, 3, 2, 4, 5), blocks)))};
}

inline void add_array_operations(Mappings& ops) {
  ops.insert({{"transpose", transpose},
              {"swapaxes", swap_axes},
              {"moveaxis", move_axes},
              {"squeeze", squeeze},
              {"split", split},
              {"unstack", unstack},
              {"getitem", get_item},
              {"slice", slice_at},
              {"pad", pad},
              {"tile", tile},
              {"repeat", repeat_each},
              {"flip", flip},
              {"reverse", flip},
              {"roll", roll},
              {"depthtospace", depth_to_space}});
  ops["concatenate"] = ops["concat"] = [](LayerCall& c) { return join(c, false); };
  ops["stack"] = [](LayerCall& c) { return join(c, true); };
  ops["expanddims"] = [](LayerCall& c) { return Tensors{with_new_axis(c, c.input(), c.size("axis"))}; };
  ops["reshape"] = [](LayerCall& c) {
    return Tensors{c.reshape(c.input(), fixed_sizes(c.option({"newshape", "shape"})))};
  };
  ops["broadcastto"] = [](LayerCall& c) {
    return Tensors{c.apply(Expand<>(Shape<>(fixed_sizes(c.option("shape")))), c.input())};
  };
  ops["identity"] = ops["copy"] = ops["stopgradient"] =
      ops["converttotensor"] = [](LayerCall& c) { return c.inputs(); };
  ops["take"] = ops["gather"] = [](LayerCall& c) {
    return Tensors{c.apply(Gather{static_cast<int>(c.size("axis", 0))},
                           {c.operand(c.args.at(0)), c.operand(c.argument(1, {"indices"}))})};
  };
  ops["takealongaxis"] = [](LayerCall& c) {
    return Tensors{c.apply(Gather{static_cast<int>(c.size("axis")), Indexing::elements},
                           {c.input(), c.operand(c.argument(1, {"indices"}))})};
  };
  ops["zeroslike"] = [](LayerCall& c) { return c.apply_all(Zeros<>(c.shape(c.input())), {}); };
  ops["oneslike"] = [](LayerCall& c) { return c.apply_all(Zeros<>(c.shape(c.input()), 1), {}); };
  ops["tril"] = [](LayerCall& c) { return Tensors{c.apply(Triangle{false, c.size("k", 0)}, c.input())}; };
  ops["triu"] = [](LayerCall& c) { return Tensors{c.apply(Triangle{true, c.size("k", 0)}, c.input())}; };
  ops["onehot"] = [](LayerCall& c) {
    const Dim depth = c.size(c.option("depth").is_null() ? "num_classes" : "depth");
    return Tensors{c.apply(OneHot{depth, static_cast<int>(c.size("axis", -1))}, c.input())};
  };
}

}  // namespace flopwise::detail::keras
