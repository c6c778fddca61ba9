// Dense, normalization, merging and reshaping layers.
#pragma once

#include <numeric>

#include "flopwise/import/keras/activations.hpp"

namespace flopwise::detail::keras {

// With LoRA the kernel is frozen, and each call adds the scaled product of two thin factors to it.
inline TensorId adapted_dense(LayerCall& call, TensorId x) {
  const Dim inputs = call.shape(x)[-1];
  const Dim units = call.size("units");
  const Dim rank = call.size("lora_rank");
  const Tensors factors{call.weight("lora_kernel_a", {inputs, rank}), call.weight("lora_kernel_b", {rank, units})};
  const double scale = call.number({"lora_alpha", "lora_rank"}, 1) / static_cast<double>(rank);
  const TensorId change = call.apply(Pointwise{Unary::scale, scale}, call.apply(MatMul{}, factors));
  const TensorId kernel = call.combine(Binary::add, call.weight("kernel", {inputs, units}, false), change);
  const TensorId y = call.apply(MatMul{}, {x, kernel});
  return call.flag("use_bias", true) ? call.combine(Binary::add, y, call.weight("bias", {units})) : y;
}

inline Tensors dense(LayerCall& call) {
  if (call.size("lora_rank", 0) != 0) return {activate(call, adapted_dense(call, call.as_float(call.input())))};
  const Linear<> op(call.size("units"), {.bias = call.flag("use_bias", true)});
  return {activate(call, call.apply(op, call.as_float(call.input())))};
}

// The kernel has the sizes that its labels have in the input or the output, whose batch axis the config leaves out.
inline Tensors einsum_dense(LayerCall& call) {
  const std::string equation = text_of(call.option("equation"));
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  if (comma > arrow || arrow == std::string::npos) fail_import("the equation " + in_quotes(equation) + " is malformed");
  std::map<char, Dim> sizes;
  const auto learn = [&](std::string labels, const Dims& shape, bool from_end) {
    std::erase(labels, '.');
    const std::size_t count = std::min(labels.size(), shape.size());
    for (std::size_t i = 0; i < count; ++i)
      if (const Dim size = shape[from_end ? shape.size() - 1 - i : i]; size >= 0)
        sizes.try_emplace(labels[from_end ? labels.size() - 1 - i : i], size);
  };
  const std::string left = equation.substr(0, comma);
  const std::string result = equation.substr(arrow + 2);
  const bool from_end = !left.ends_with('.');
  learn(left, dims_of(call.shape(call.input())), from_end);
  learn(from_end ? result : result.substr(1), sizes_of(call.option("output_shape")), from_end);
  const auto shape_of = [&](const std::string& labels) {
    Dims shape;
    for (const char label : labels) shape.push_back(label == '1' ? 1 : sizes.at(label));
    return shape;
  };
  const TensorId kernel = call.weight("kernel", shape_of(equation.substr(comma + 1, arrow - comma - 1)));
  TensorId y = call.apply(Einsum(equation), {call.as_float(call.input()), kernel});
  if (const std::string biased = text_of(call.option("bias_axes")); !biased.empty()) {
    std::string labels;
    for (const char label : result)
      if (label != '.') labels += biased.find(label) == std::string::npos ? '1' : label;
    if (!from_end) labels.resize(static_cast<std::size_t>(call.rank(y)), '1');
    y = call.combine(Binary::add, y, call.weight("bias", shape_of(labels)));
  }
  return {activate(call, y)};
}

// The positions that the option `axis` names, in order.
inline Dims normalized_axes(const LayerCall& call) {
  Dims axes = sizes_of(call.option("axis"));
  for (Dim& axis : axes) axis = LayerCall::position(axis, call.rank(call.input()));
  std::ranges::sort(axes);
  return axes;
}

// Applies an op that works on the last axes to the given ones, which are moved there and back if need be.
inline TensorId on_last_axes(LayerCall& call, const AnyOp& op, const Dims& axes) {
  Dims order(static_cast<std::size_t>(call.rank(call.input())));
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](Dim axis) { return std::ranges::count(axes, axis) == 0; });
  if (std::ranges::is_sorted(order)) return call.apply(op, call.input());
  Dims back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[static_cast<std::size_t>(order[i])] = static_cast<Dim>(i);
  return call.apply(Permute(axes_of(back)), call.apply(op, call.apply(Permute(axes_of(order)), call.input())));
}

// Applies a normalization with a `layout` along the one channel axis.
inline TensorId along_channels(LayerCall& call, const std::function<AnyOp(Layout)>& op) {
  const Dims axes = normalized_axes(call);
  if (axes.size() != 1) throw Unsupported{"several channel axes have no mapping"};
  if (axes[0] == 1) return call.apply(op(Layout::channels_first), call.input());
  return on_last_axes(call, op(Layout::channels_last), axes);
}

inline Tensors batch_normalization(LayerCall& call) {
  if (call.flag("renorm", false)) throw Unsupported{"batch renormalization has no mapping"};
  const bool training = call.option("training") == true && !call.info.frozen;
  return {along_channels(call, [&](Layout layout) {
    return BatchNorm{training, call.flag("scale", true),      call.flag("center", true), true,
                     layout,   call.number({"epsilon"}, 1e-3)};
  })};
}

inline Tensors group_normalization(LayerCall& call) {
  return {along_channels(call, [&](Layout layout) {
    const Dim groups =
        call.size("groups") == -1 ? call.shape(call.input())[normalized_axes(call)[0]] : call.size("groups");
    return GroupNorm<>(groups, {call.flag("scale", true), call.flag("center", true), layout});
  })};
}

inline Tensors layer_normalization(LayerCall& call) {
  const Dims axes = normalized_axes(call);
  const int count = static_cast<int>(axes.size());
  if (call.kind == "RMSNormalization" || call.flag("rms_scaling", false))
    return {on_last_axes(call, RMSNorm{count}, axes)};
  return {on_last_axes(call, LayerNorm{count, call.flag("scale", true), call.flag("center", true)}, axes)};
}

// The statistics are weights, with a count of samples, unless the config gives them.
inline Tensors normalization(LayerCall& call) {
  const TensorId x = call.as_float(call.input());
  Dims sizes(static_cast<std::size_t>(call.rank(x)), 1);
  for (const Dim axis : normalized_axes(call)) sizes[static_cast<std::size_t>(axis)] = call.shape(x)[axis];
  const bool learned = call.option("mean").is_null();
  const TensorId mean = learned ? call.weight("mean", sizes, false) : call.constant(sizes);
  const TensorId deviation = learned ? call.weight("variance", sizes, false) : call.constant(sizes);
  if (learned) call.apply(Identity{}, call.weight("count", {}, false));
  if (call.flag("invert", false))
    return {call.combine(Binary::add, call.combine(Binary::multiply, x, deviation), mean)};
  return {call.combine(Binary::divide, call.combine(Binary::subtract, x, mean), deviation)};
}

inline TensorId unit_length(LayerCall& call, TensorId x, const Dims& axes) {
  const TensorId squares = call.apply(Reduce{Reduction::sum_of_squares, axes_of(axes), true}, x);
  return call.combine(Binary::multiply, x, call.apply(Pointwise{Unary::rsqrt}, squares));
}

// Keras gives a tensor of lower rank new axes after the batch.
template <Binary Function>
Tensors merge(LayerCall& call) {
  Tensors inputs = call.inputs();
  int rank = 0;
  for (const TensorId x : inputs) rank = std::max(rank, call.rank(x));
  for (TensorId& x : inputs) {
    Dims sizes = dims_of(call.shape(x));
    if (!sizes.empty()) sizes.insert(sizes.begin() + 1, static_cast<std::size_t>(rank - call.rank(x)), 1);
    x = call.reshape(x, sizes);
  }
  return inputs.size() == 1 ? inputs : Tensors{call.apply(Elementwise{Function}, inputs)};
}

inline Tensors dot(LayerCall& call) {
  Tensors inputs = call.inputs();
  const Dims axes = sizes_of(call.option("axes"));
  if (inputs.size() != 2 || axes.empty()) fail_import("it needs two tensors and their axes");
  std::string equation;
  std::string result = "b";
  for (std::size_t side = 0; side < 2; ++side) {
    const int summed = LayerCall::position(side == 0 ? axes.front() : axes.back(), call.rank(inputs[side]));
    if (call.flag("normalize", false)) inputs[side] = unit_length(call, inputs[side], {summed});
    equation += side == 0 ? "b" : ",b";
    for (int axis = 1; axis < call.rank(inputs[side]); ++axis) {
      equation += axis == summed ? 'k' : static_cast<char>((side == 0 ? 'A' : 'M') + axis);
      if (axis != summed) result += equation.back();
    }
  }
  const TensorId y = call.apply(Einsum(equation + "->" + result), inputs);
  return {call.rank(y) == 1 ? call.reshape(y, {call.shape(y)[0], 1}) : y};
}

inline Tensors reshape_samples(LayerCall& call) {
  Dims sizes = sizes_of(call.option("target_shape"));
  sizes.insert(sizes.begin(), call.shape(call.input())[0]);
  return {call.apply(Reshape<>(Shape<>(sizes)), call.input())};
}

inline Tensors permute_samples(LayerCall& call) {
  Dims order = sizes_of(call.option("dims"));
  order.insert(order.begin(), 0);
  return {call.apply(Permute(axes_of(order)), call.input())};
}

inline Tensors repeat_vector(LayerCall& call) {
  const Shape<> x = call.shape(call.input());
  return {call.apply(Tile(Shape{1, call.size("n"), 1}), call.reshape(call.input(), {x[0], 1, x[1]}))};
}

inline Tensors rescaling(LayerCall& call) {
  const TensorId x = call.as_float(call.input());
  const auto factor = [&](const char* key) {
    return call.option(key).is_number() ? call.constant({}) : call.operand(call.option(key));
  };
  return {call.combine(Binary::add, call.combine(Binary::multiply, x, factor("scale")), factor("offset"))};
}

// Noise and augmentation do nothing at inference.
inline Tensors only_in_training(LayerCall& call) {
  if (call.option("training") != true) return {call.apply(Identity{}, call.input())};
  if (!call.kind.ends_with("Dropout")) throw Unsupported{"it is called with training=True, which has no mapping"};
  return {call.apply(TrainingDropout{call.number({"rate"}, 0)}, call.input())};
}

inline void add_core_layers(Mappings& layers) {
  layers.insert({{"Dense", dense},
                 {"EinsumDense", einsum_dense},
                 {"BatchNormalization", batch_normalization},
                 {"GroupNormalization", group_normalization},
                 {"LayerNormalization", layer_normalization},
                 {"RMSNormalization", layer_normalization},
                 {"Normalization", normalization},
                 {"Rescaling", rescaling},
                 {"Add", merge<Binary::add>},
                 {"Subtract", merge<Binary::subtract>},
                 {"Multiply", merge<Binary::multiply>},
                 {"Maximum", merge<Binary::maximum>},
                 {"Minimum", merge<Binary::minimum>},
                 {"Dot", dot},
                 {"Reshape", reshape_samples},
                 {"Permute", permute_samples},
                 {"RepeatVector", repeat_vector}});
  for (const char* name : {"Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "AlphaDropout",
                           "GaussianDropout", "GaussianNoise", "RandomFlip", "RandomRotation", "RandomZoom",
                           "RandomTranslation", "RandomContrast", "RandomBrightness", "StochasticDepth"})
    layers[name] = only_in_training;
  layers["Identity"] = layers["ActivityRegularization"] = [](LayerCall& c) { return c.inputs(); };
  layers["Flatten"] = [](LayerCall& c) {
    return Tensors{c.rank(c.input()) == 1 ? c.apply(Reshape(-1, 1), c.input()) : c.apply(Flatten{}, c.input())};
  };
  layers["Embedding"] = [](LayerCall& c) {
    return Tensors{c.apply(Embedding<>(c.size("input_dim"), c.size("output_dim")), c.input())};
  };
  layers["Concatenate"] = [](LayerCall& c) {
    return Tensors{c.apply(Concat{static_cast<int>(c.size("axis", -1))}, c.inputs())};
  };
  layers["Average"] = [](LayerCall& c) {
    return Tensors{
        c.apply(Pointwise{Unary::divide_by, static_cast<double>(c.inputs().size())}, merge<Binary::add>(c)[0])};
  };
  layers["UnitNormalization"] = [](LayerCall& c) { return Tensors{unit_length(c, c.input(), normalized_axes(c))}; };
  layers["Masking"] = [](LayerCall& c) {
    const TensorId set = c.combine(Binary::not_equal, c.input(), c.constant({}));
    return Tensors{c.combine(Binary::multiply, c.input(), c.apply(Reduce{Reduction::any, {-1}, true}, set))};
  };
  // These two belong to keras.applications.
  layers["LayerScale"] = [](LayerCall& c) {
    return Tensors{c.combine(Binary::multiply, c.input(), c.weight("gamma", {c.size("projection_dim")}))};
  };
  layers["CustomScaleLayer"] = [](LayerCall& c) {
    const TensorId scaled = c.apply(Pointwise{Unary::scale, c.number({"scale"}, 1)}, c.inputs().at(1));
    return Tensors{c.combine(Binary::add, c.input(), scaled)};
  };
  // An .h5 file of Keras 2 has the names that they are registered under.
  for (const std::string name : {"LayerScale", "CustomScaleLayer"}) layers["Custom>" + name] = layers[name];
}

}  // namespace flopwise::detail::keras
