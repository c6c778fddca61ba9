// The nodes that are no layers: keras.ops in Keras 3, and TensorFlow functions in Keras 2. They go by plain name.
#pragma once

#include "flopwise/import/keras/core_layers.hpp"
#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

inline Tensors two_operands(const LayerCall& call) {
  return {call.operand(call.argument(0, {"x1", "x", "a"})), call.operand(call.argument(1, {"x2", "y", "b"}))};
}

// A list of sizes in the config. One that is computed by other nodes cannot be followed.
inline Dims fixed_sizes(const Json& value) {
  if (!tensors_in(value).empty()) throw Unsupported{"its sizes are computed by the model"};
  return sizes_of(value);
}

inline std::optional<Binary> binary_named(const std::string& name) {
  static const std::map<std::string, Binary> renamed{{"truedivide", Binary::divide},
                                                     {"truediv", Binary::divide},
                                                     {"floordiv", Binary::floor_divide},
                                                     {"power", Binary::pow},
                                                     {"mod", Binary::modulo},
                                                     {"floormod", Binary::modulo},
                                                     {"logicaland", Binary::logical_and},
                                                     {"logicalor", Binary::logical_or},
                                                     {"logicalxor", Binary::logical_xor},
                                                     {"arctan2", Binary::atan2},
                                                     {"biasadd", Binary::add}};
  if (const auto found = renamed.find(name); found != renamed.end()) return found->second;
  for (int i = 0; i < binary_count; ++i)
    if (plain_name(facts(static_cast<Binary>(i)).name) == name) return static_cast<Binary>(i);
  return std::nullopt;
}

template <Reduction Kind>
Tensors reduction(LayerCall& call) {
  return {
      call.apply(Reduce{Kind, axes_of(fixed_sizes(call.option("axis"))), call.flag("keepdims", false)}, call.input())};
}

// The variance, or the standard deviation.
template <bool Root>
Tensors spread(LayerCall& call) {
  const Axes axes = axes_of(fixed_sizes(call.option("axis")));
  const TensorId mean = call.apply(Reduce{Reduction::mean, axes, true}, call.input());
  const TensorId squares = call.combine(Binary::squared_difference, call.input(), mean);
  const TensorId variance = call.apply(Reduce{Reduction::mean, axes, call.flag("keepdims", false)}, squares);
  return {Root ? call.apply(Pointwise{Unary::sqrt}, variance) : variance};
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

inline Tensors cast(LayerCall& call) {
  const auto type = parse_element_type(text_of(call.argument(1, {"dtype"})));
  if (!type) throw Unsupported{"its element type is not known"};
  return {call.apply(Cast{*type}, call.input())};
}

inline Mappings operation_mappings() {
  Mappings ops{{"sum", reduction<Reduction::sum>},
               {"mean", reduction<Reduction::mean>},
               {"max", reduction<Reduction::max>},
               {"amax", reduction<Reduction::max>},
               {"min", reduction<Reduction::min>},
               {"amin", reduction<Reduction::min>},
               {"prod", reduction<Reduction::product>},
               {"any", reduction<Reduction::any>},
               {"all", reduction<Reduction::all>},
               {"logsumexp", reduction<Reduction::log_sum_exp>},
               {"var", spread<false>},
               {"variance", spread<false>},
               {"std", spread<true>},
               {"softmax", softmax_layer<Softmax>},
               {"logsoftmax", softmax_layer<LogSoftmax>},
               {"transpose", transpose},
               {"swapaxes", swap_axes},
               {"squeeze", squeeze},
               {"split", split},
               {"getitem", get_item},
               {"pad", pad},
               {"tile", tile},
               {"cast", cast}};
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
  ops["clipbyvalue"] = [](LayerCall& c) { return Tensors{c.apply(Clip{}, c.input())}; };
  ops["normalize"] = ops["l2normalize"] = [](LayerCall& c) {
    return Tensors{unit_length(c, c.input(), fixed_sizes(c.option("axis")))};
  };
  ops["cumsum"] = [](LayerCall& c) { return Tensors{c.apply(CumSum{static_cast<int>(c.size("axis", 0))}, c.input())}; };
  ops["argmax"] = ops["argmin"] = [](LayerCall& c) {
    const bool smallest = plain_name(c.kind).ends_with("min");
    return Tensors{c.apply(ArgMax{static_cast<int>(c.size("axis")), c.flag("keepdims", false), smallest}, c.input())};
  };
  ops["gelu"] = [](LayerCall& c) {
    return Tensors{c.apply(Pointwise{c.flag("approximate", false) ? Unary::gelu_tanh : Unary::gelu}, c.input())};
  };
  ops["matmul"] = [](LayerCall& c) {
    return Tensors{c.apply(MatMul{c.flag("transpose_a", false), c.flag("transpose_b", false)}, two_operands(c))};
  };
  ops["take"] = ops["gather"] = [](LayerCall& c) {
    return Tensors{c.apply(Gather{static_cast<int>(c.size("axis", 0))},
                           {c.operand(c.args.at(0)), c.operand(c.argument(1, {"indices"}))})};
  };
  ops["where"] = [](LayerCall& c) {
    return Tensors{
        c.apply(Where{}, {c.input(), c.operand(c.argument(1, {"x1", "x"})), c.operand(c.argument(2, {"x2", "y"}))})};
  };
  ops["einsum"] = [](LayerCall& c) {
    Tensors operands;
    for (const Json& operand : c.args) operands.push_back(c.operand(operand));
    return Tensors{c.apply(Einsum(text_of(c.option("subscripts"))), operands)};
  };
  ops["resize"] = [](LayerCall& c) {
    ResizeOptions options = resize_options(c);
    if (c.option({"interpolation", "method"}).is_null()) options.mode = Interpolation::linear;
    return Tensors{c.apply(Resize<>(Shape<>(fixed_sizes(c.option("size"))), options), c.input())};
  };
  return ops;
}

// `function` is a class of keras.ops, such as "TrueDivide", or a path in TensorFlow, such as "math.reduce_mean".
inline Tensors operation(LayerCall& call, const std::string& function) {
  static const Mappings mappings = operation_mappings();
  std::string name = plain_name(function.substr(function.rfind('.') + 1));
  if (name.starts_with("reduce")) name.erase(0, 6);
  if (const auto found = mappings.find(name); found != mappings.end()) return found->second(call);
  if (const auto binary = binary_named(name)) return {call.apply(Elementwise{*binary}, two_operands(call))};
  if (const auto unary = pointwise_named(name)) return {call.apply(*unary, call.input())};
  throw Unsupported{"the operation " + in_quotes(function) + " has no mapping"};
}

}  // namespace flopwise::detail::keras
