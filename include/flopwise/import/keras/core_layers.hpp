// Dense, normalization, merging and reshaping layers.
#pragma once

#include "flopwise/import/keras/activations.hpp"

namespace flopwise::detail::keras {

// With LoRA the kernel is frozen, and each call adds the scaled product of two thin factors to it.
inline Value adapted_dense(LayerCall& call, const Value& x) {
  const Dim inputs = x.dim(-1);
  const Dim units = call.size("units");
  const Dim rank = call.size("lora_rank");
  const Values factors{call.weight("lora_kernel_a", {inputs, rank}), call.weight("lora_kernel_b", {rank, units})};
  const double scale = call.number({"lora_alpha", "lora_rank"}, 1) / static_cast<double>(rank);
  const Value change = unary(Unary::scale, matmul(factors[0], factors[1]), scale);
  const Value kernel = call.weight("kernel", {inputs, units}, false) + change;
  const Value y = matmul(x, kernel);
  return call.flag("use_bias", true) ? y + call.weight("bias", {units}) : y;
}

inline Values dense(LayerCall& call) {
  if (call.size("lora_rank", 0) != 0) return {activate(call, adapted_dense(call, call.float_input()))};
  const Linear<> op(call.size("units"), {.bias = call.flag("use_bias", true)});
  return {activate(call, call.apply(op, call.float_input()))};
}

// The kernel has the sizes that its labels have in the input or the output, whose batch axis the config leaves out.
inline Values einsum_dense(LayerCall& call) {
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
  learn(left, call.input().dims(), from_end);
  learn(from_end ? result : result.substr(1), sizes_of(call.option("output_shape")), from_end);
  const auto shape_of = [&](const std::string& labels) {
    Dims shape;
    for (const char label : labels) shape.push_back(label == '1' ? 1 : sizes.at(label));
    return shape;
  };
  const Value kernel = call.weight("kernel", shape_of(equation.substr(comma + 1, arrow - comma - 1)));
  Value y = call.apply(Einsum(equation), {call.float_input(), kernel});
  if (const std::string biased = text_of(call.option("bias_axes")); !biased.empty()) {
    std::string labels;
    for (const char label : result)
      if (label != '.') labels += biased.find(label) == std::string::npos ? '1' : label;
    if (!from_end) labels.resize(y.rank(), '1');
    y = y + call.weight("bias", shape_of(labels));
  }
  return {activate(call, y)};
}

// The positions that the option `axis` names, in order.
inline Dims normalized_axes(const LayerCall& call) {
  Dims axes = sizes_of(call.option("axis"));
  for (Dim& axis : axes) axis = axis_of(call.input(), axis);
  std::ranges::sort(axes);
  return axes;
}

// Applies an op that works on the last axes to the given ones, which are moved there and back if need be.
inline Value on_last_axes(LayerCall& call, const AnyOp& op, const Dims& axes) {
  Dims order = first_axes(call.input().rank());
  std::stable_partition(order.begin(), order.end(), [&](Dim axis) { return std::ranges::count(axes, axis) == 0; });
  if (std::ranges::is_sorted(order)) return call.apply(op, call.input());
  Dims back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[static_cast<std::size_t>(order[i])] = static_cast<Dim>(i);
  return permute(call.apply(op, permute(call.input(), order)), back);
}

// Applies a normalization with a `layout` along the one channel axis.
inline Value along_channels(LayerCall& call, const std::function<AnyOp(Layout)>& op) {
  const Dims axes = normalized_axes(call);
  if (axes.size() != 1) throw Uncountable("several channel axes have no mapping");
  if (axes[0] == 1) return call.apply(op(Layout::channels_first), call.input());
  return on_last_axes(call, op(Layout::channels_last), axes);
}

inline Values batch_normalization(LayerCall& call) {
  if (call.flag("renorm", false)) throw Uncountable("batch renormalization has no mapping");
  const bool training = call.option("training") == true && !call.lowering.site().frozen;
  return {along_channels(call, [&](Layout layout) {
    return BatchNorm{training, call.flag("scale", true),      call.flag("center", true), true,
                     layout,   call.number({"epsilon"}, 1e-3)};
  })};
}

inline Values group_normalization(LayerCall& call) {
  return {along_channels(call, [&](Layout layout) {
    const Dim groups = call.size("groups") == -1 ? call.input().dim(normalized_axes(call)[0]) : call.size("groups");
    return GroupNorm<>(groups, {call.flag("scale", true), call.flag("center", true), layout});
  })};
}

inline Values layer_normalization(LayerCall& call) {
  const Dims axes = normalized_axes(call);
  const int count = static_cast<int>(axes.size());
  if (call.kind == "RMSNormalization" || call.flag("rms_scaling", false))
    return {on_last_axes(call, RMSNorm{count}, axes)};
  return {on_last_axes(call, LayerNorm{count, call.flag("scale", true), call.flag("center", true)}, axes)};
}

// The statistics are weights, with a count of samples, unless the config gives them.
inline Values normalization(LayerCall& call) {
  const Value x = call.float_input();
  Dims sizes(x.rank(), 1);
  for (const Dim axis : normalized_axes(call)) sizes[static_cast<std::size_t>(axis)] = x.dim(axis);
  const bool learned = call.option("mean").is_null();
  const Value mean = learned ? call.weight("mean", sizes, false) : call.constant(sizes);
  const Value deviation = learned ? call.weight("variance", sizes, false) : call.constant(sizes);
  if (learned) identity(call.weight("count", {}, false));
  if (call.flag("invert", false)) return {x * deviation + mean};
  return {(x - mean) / deviation};
}

// No axes mean all of them.
inline Value reduce_axes(Reduction kind, const Value& x, const Dims& axes, bool keep_axes) {
  return reduce(kind, x, axes.empty() ? first_axes(x.rank()) : axes, keep_axes);
}

inline Value unit_length(const Value& x, const Dims& axes) {
  return x * inverse_root(reduce_axes(Reduction::sum_of_squares, x, axes, true));
}

// Keras gives a tensor of lower rank new axes after the batch.
template <Binary Function>
Values merge(LayerCall& call) {
  Values inputs = call.inputs();
  std::size_t rank = 0;
  for (const Value& x : inputs) rank = std::max(rank, x.rank());
  for (Value& x : inputs) {
    Dims sizes = x.dims();
    if (!sizes.empty()) sizes.insert(sizes.begin() + 1, rank - x.rank(), 1);
    x = viewed(x, sizes);
  }
  return inputs.size() == 1 ? inputs : Values{call.apply(Elementwise{Function}, inputs)};
}

inline Values dot(LayerCall& call) {
  Values inputs = call.inputs();
  const Dims axes = sizes_of(call.option("axes"));
  if (inputs.size() != 2 || axes.empty()) fail_import("it needs two tensors and their axes");
  std::string equation;
  std::string result = "b";
  for (std::size_t side = 0; side < 2; ++side) {
    const int summed = axis_of(inputs[side], side == 0 ? axes.front() : axes.back());
    if (call.flag("normalize", false)) inputs[side] = unit_length(inputs[side], {summed});
    equation += side == 0 ? "b" : ",b";
    for (int axis = 1; axis < std::ssize(inputs[side].dims()); ++axis) {
      equation += axis == summed ? 'k' : static_cast<char>((side == 0 ? 'A' : 'M') + axis);
      if (axis != summed) result += equation.back();
    }
  }
  const Value y = call.apply(Einsum(equation + "->" + result), inputs);
  return {y.rank() == 1 ? viewed(y, {y.dim(0), 1}) : y};
}

inline Values reshape_samples(LayerCall& call) {
  const Value x = call.input();
  return {reshape(x, completed(joined({{x.dim(0)}, sizes_of(call.option("target_shape"))}), x.elements()))};
}

inline Values permute_samples(LayerCall& call) {
  return {permute(call.input(), joined({{0}, sizes_of(call.option("dims"))}))};
}

inline Values repeat_vector(LayerCall& call) { return {tile(unsqueeze(call.input(), {1}), {1, call.size("n"), 1})}; }

inline Values rescaling(LayerCall& call) {
  const Value x = call.float_input();
  const auto factor = [&](const char* key) {
    return call.option(key).is_number() ? call.constant({}) : call.operand(call.option(key));
  };
  return {x * factor("scale") + factor("offset")};
}

// Noise and augmentation do nothing at inference.
inline Values only_in_training(LayerCall& call) {
  if (call.option("training") != true) return {identity(call.input())};
  if (!call.kind.ends_with("Dropout")) throw Uncountable("it is called with training=True, which has no mapping");
  return {call.apply(TrainingDropout{call.number({"rate"}, 0)}, call.input())};
}

inline void add_core_layers(Rules& layers) {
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
    return Values{c.input().rank() == 1 ? c.apply(Reshape(-1, 1), c.input()) : c.apply(Flatten{}, c.input())};
  };
  layers["Embedding"] = [](LayerCall& c) {
    return Values{c.apply(Embedding<>(c.size("input_dim"), c.size("output_dim")), c.input())};
  };
  layers["Concatenate"] = [](LayerCall& c) { return Values{concat(c.inputs(), c.size("axis", -1))}; };
  layers["Average"] = [](LayerCall& c) {
    return Values{
        c.apply(Pointwise{Unary::divide_by, static_cast<double>(c.inputs().size())}, merge<Binary::add>(c)[0])};
  };
  layers["UnitNormalization"] = [](LayerCall& c) { return Values{unit_length(c.input(), normalized_axes(c))}; };
  layers["Masking"] = [](LayerCall& c) {
    const Value set = binary(Binary::not_equal, c.input(), c.constant({}));
    return Values{c.input() * reduce(Reduction::any, set, {-1}, true)};
  };
  // These two belong to keras.applications.
  layers["LayerScale"] = [](LayerCall& c) { return Values{c.input() * c.weight("gamma", {c.size("projection_dim")})}; };
  layers["CustomScaleLayer"] = [](LayerCall& c) {
    const Value scaled = c.apply(Pointwise{Unary::scale, c.number({"scale"}, 1)}, c.inputs().at(1));
    return Values{c.input() + scaled};
  };
  // An .h5 file of Keras 2 has the names that they are registered under.
  for (const std::string name : {"LayerScale", "CustomScaleLayer"}) layers["Custom>" + name] = layers[name];
}

}  // namespace flopwise::detail::keras
