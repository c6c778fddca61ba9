// Dense, normalization, merging and reshaping layers.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <string>

#include "flopwise/import/keras/activations.hpp"
#include "flopwise/import/keras/projections.hpp"

namespace flopwise::detail::keras {

inline Values dense(LayerCall& call) {
  return {activate(call, dense_product(call, call.policy(), call.float_input(), call.size("units")))};
}

// The axes of a term of an equation whose labels pass the test. Those after an ellipsis count from the end.
inline Dims axes_labelled(const std::string& term, const std::function<bool(char)>& test) {
  Dims axes;
  for (std::size_t i = 0; i < term.size(); ++i)
    if (term[i] != '.' && test(term[i]))
      axes.push_back(static_cast<Dim>(i) - (term.find('.') < i ? std::ssize(term) : 0));
  return axes;
}

// The kernel has the sizes that its labels have in the input or the output, whose batch axis the config leaves out.
inline Values einsum_dense(LayerCall& call) {
  const std::string equation = text_of(call.option("equation"));
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  if (comma > arrow || arrow == std::string::npos) fail_import("the equation " + in_quotes(equation) + " is malformed");
  std::map<char, Length> sizes;
  const auto learn = [&](std::string labels, const Lengths& shape, bool from_end) {
    std::erase(labels, '.');
    const std::size_t count = std::min(labels.size(), shape.size());
    for (std::size_t i = 0; i < count; ++i)
      if (const Length size = shape[from_end ? shape.size() - 1 - i : i]; size >= 0)
        sizes.try_emplace(labels[from_end ? labels.size() - 1 - i : i], size);
  };
  const std::string left = equation.substr(0, comma);
  const std::string result = equation.substr(arrow + 2);
  const bool from_end = !left.ends_with('.');
  learn(left, call.input().lengths(), from_end);
  learn(from_end ? result : result.substr(1), sizes_of(call.option("output_shape")), from_end);
  const auto shape_of = [&](const std::string& labels) {
    Dims shape;
    for (const char label : labels) shape.push_back(label == '1' ? 1 : sizes.at(label).fixed());
    return shape;
  };
  const Value x = call.float_input();
  const auto lacks = [](const std::string& term) {
    return [&term](char c) { return term.find(c) == std::string::npos; };
  };
  // A weight that lies along these labels of the result.
  const auto spread = [&](const std::string& along) {
    std::string labels;
    for (const char label : result)
      if (label != '.') labels += lacks(along)(label) ? '1' : label;
    if (!from_end) labels.append(x.rank() - std::min(x.rank(), left.find('.')), '1');
    return shape_of(labels);
  };
  const std::string kernel = equation.substr(comma + 1, arrow - comma - 1);
  const Projection projection{Einsum(equation), shape_of(kernel), axes_labelled(left, lacks(result)), spread(kernel),
                              axes_labelled(result, lacks(left))};
  Value y = projected(call, call.policy(), projection, x);
  if (const std::string biased = text_of(call.option("bias_axes")); !biased.empty())
    y = y + call.weight("bias", spread(biased));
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
  if (axes.size() != 1) throw Uncountable("an 'axis' of several channel axes has no mapping", {call.input().spec()});
  if (axes[0] == 1) return call.apply(op(Layout::channels_first), call.input());
  return on_last_axes(call, op(Layout::channels_last), axes);
}

inline Values batch_normalization(LayerCall& call) {
  if (call.flag("renorm", false)) throw Uncountable(unknown_key("renorm", true), {call.input().spec()});
  const bool training = call.training && !call.lowering.site().frozen;
  return {along_channels(call, [&](Layout layout) {
    return BatchNorm{training, call.flag("scale", true),      call.flag("center", true), true,
                     layout,   call.number({"epsilon"}, 1e-3)};
  })};
}

inline Values group_normalization(LayerCall& call) {
  return {along_channels(call, [&](Layout layout) {
    const Dim groups = call.size("groups") == -1 ? call.input().dim(normalized_axes(call)[0]) : call.size("groups");
    return GroupNorm<>(groups, {call.flag("scale", true), call.flag("center", true), layout, call.epsilon(1e-3)});
  })};
}

inline Values layer_normalization(LayerCall& call) {
  const Dims axes = normalized_axes(call);
  const int count = static_cast<int>(axes.size());
  const LayerNorm plain{count, call.flag("scale", true), call.flag("center", true), call.epsilon(1e-3)};
  if (call.kind == "RMSNormalization" || call.flag("rms_scaling", false))
    return {on_last_axes(call, RMSNorm{count, true, call.epsilon(1e-6)}, axes)};
  return {on_last_axes(call, plain, axes)};
}

// The statistics are weights, with a count of samples, unless the config gives them.
inline Values normalization(LayerCall& call) {
  const Value x = call.float_input();
  Dims sizes(x.rank(), 1);
  for (const Dim axis : normalized_axes(call)) sizes[static_cast<std::size_t>(axis)] = x.dim(axis);
  const bool learned = call.option("mean").is_null();
  const Value mean =
      learned ? call.weight("mean", sizes, false) : call.constant(sizes, numbers_in(call.option("mean")));
  std::vector<double> deviations = numbers_in(call.option("variance"));
  for (double& each : deviations) each = std::max(std::sqrt(each), 1e-7);
  const Value deviation = learned ? call.weight("variance", sizes, false) : call.constant(sizes, deviations);
  if (learned) call.keep({call.weight("count", {}, false, ElementType::int64)});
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
    Lengths sizes = x.lengths();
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
    for (int axis = 1; std::cmp_less(axis, inputs[side].rank()); ++axis) {
      equation += axis == summed ? 'k' : static_cast<char>((side == 0 ? 'A' : 'M') + axis);
      if (axis != summed) result += equation.back();
    }
  }
  const Value y = call.apply(Einsum(equation + "->" + result), inputs);
  return {y.rank() == 1 ? viewed(y, {y.length(0), 1}) : y};
}

inline Values reshape_samples(LayerCall& call) {
  const Value x = call.input();
  return {reshape(x, completed(chained({{x.length(0)}, sizes_of(call.option("target_shape"))}), x.element_length()))};
}

inline Values permute_samples(LayerCall& call) {
  return {permute(call.input(), joined({{0}, sizes_of(call.option("dims"))}))};
}

inline Values repeat_vector(LayerCall& call) { return {tile(unsqueeze(call.input(), {1}), {1, call.size("n"), 1})}; }

inline Values rescaling(LayerCall& call) {
  const Value x = call.float_input();
  return {x * call.operand(call.option("scale")) + call.operand(call.option("offset"))};
}

// Noise and augmentation do nothing at inference.
inline Values only_in_training(LayerCall& call) {
  if (!call.training) return {identity(call.input())};
  if (!call.kind.ends_with("Dropout")) throw Uncountable(unknown_key("training", true), {call.input().spec()});
  return {call.apply(TrainingDropout{call.number({"rate"}, 0)}, call.input())};
}

// Keras moves the channels to the end first.
inline Values flatten_layer(LayerCall& call) {
  const Value x = call.input();
  const bool moved = call.layout() == Layout::channels_first && x.rank() > 2;
  return {x.rank() == 1 ? unsqueeze(x, {1}) : call.apply(Flatten{}, moved ? move_axis(x, 1, -1) : x)};
}

inline Values average_layer(LayerCall& call) {
  const Pointwise share{Unary::divide_by, static_cast<double>(call.inputs().size())};
  return {call.apply(share, merge<Binary::add>(call)[0])};
}

inline Values masking(LayerCall& call) {
  const Value set = binary(Binary::not_equal, call.input(), call.constant({}));
  return {call.input() * reduce(Reduction::any, set, {-1}, true)};
}

// These two belong to keras.applications.
inline Values layer_scale(LayerCall& call) {
  return {call.input() * call.weight("gamma", {call.size("projection_dim")})};
}
inline Values scaled_residual(LayerCall& call) {
  const Value scaled = call.apply(Pointwise{Unary::scale, call.number({"scale"}, 1)}, call.inputs().at(1));
  return {call.input() + scaled};
}

inline void add_training_layers(Rules& layers) {
  for (const char* name :
       {"Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "AlphaDropout", "GaussianDropout"})
    layers[name] = {only_in_training, {{}, "rate noise_shape data_format", "rate"}};
  layers["GaussianNoise"] = {only_in_training, {{}, "stddev", "stddev"}};
  layers["StochasticDepth"] = {only_in_training, {{}, "drop_path_rate", "drop_path_rate"}};
  constexpr auto distortions =
      "data_format bounding_box_format value_range mode factor height_factor width_factor x_factor y_factor "
      "brightness_factor contrast_factor saturation_factor hue_factor scale sigma kernel_size interpolation fill_mode "
      "fill_value data";
  for (const char* name :
       {"RandomRotation", "RandomContrast", "RandomBrightness", "RandomColorDegeneration", "RandomElasticTransform",
        "RandomErasing", "RandomGaussianBlur", "RandomGrayscale", "RandomHue", "RandomInvert", "RandomPerspective",
        "RandomSaturation", "RandomSharpness", "RandomHeight", "RandomWidth"})
    layers[name] = {only_in_training, {{}, distortions, "factor", "data training"}};
  for (const auto& [name, key] : {std::pair{"RandomFlip", "mode"},
                                  {"RandomZoom", "height_factor"},
                                  {"RandomTranslation", "height_factor"},
                                  {"RandomShear", "x_factor"},
                                  {"RandomColorJitter", "hue_factor"}})
    layers[name] = {only_in_training, {{}, distortions, key, "data training"}};
}

inline void add_normalization_layers(Rules& layers) {
  layers["BatchNormalization"] = {batch_normalization,
                                  {"axis epsilon center scale renorm",
                                   "momentum synchronized fused renorm_clipping renorm_momentum virtual_batch_size=",
                                   "axis momentum epsilon center scale"}};
  layers["GroupNormalization"] = {group_normalization,
                                  {"groups axis center scale", "epsilon", "groups axis epsilon center scale"}};
  layers["LayerNormalization"] = {layer_normalization,
                                  {"axis center scale rms_scaling", "epsilon", "axis epsilon center scale"}};
  layers["RMSNormalization"] = {layer_normalization, {"axis", "epsilon", "axis epsilon", "x"}};
  layers["Normalization"] = {normalization, {"axis mean invert", "variance", "axis"}};
  layers["Rescaling"] = {rescaling, {"scale offset", {}, "scale offset"}};
  layers["UnitNormalization"] = {[](LayerCall& c) { return Values{unit_length(c.input(), normalized_axes(c))}; },
                                 {"axis", {}, "axis"}};
}

inline void add_core_layers(Rules& layers) {
  // A `quantization_config` has an effect only beside a quantized policy, and is read then.
  layers["Dense"] = {
      dense, {"units activation use_bias lora_rank", "lora_alpha quantization_config", "units activation use_bias"}};
  layers["EinsumDense"] = {einsum_dense,
                           {"equation output_shape activation bias_axes lora_rank", "lora_alpha quantization_config",
                            "equation output_shape bias_axes"}};
  layers["Embedding"] = {
      embedding,
      {"input_dim output_dim lora_rank", "mask_zero input_length sparse lora_alpha quantization_config",
       "input_dim output_dim mask_zero"}};
  layers.insert({{"Add", {merge<Binary::add>}},
                 {"Subtract", {merge<Binary::subtract>}},
                 {"Multiply", {merge<Binary::multiply>}},
                 {"Maximum", {merge<Binary::maximum>}},
                 {"Minimum", {merge<Binary::minimum>}},
                 {"Average", {average_layer}},
                 {"Dot", {dot, {"axes normalize", {}, "axes normalize"}}},
                 {"Reshape", {reshape_samples, {"target_shape", {}, "target_shape"}}},
                 {"Permute", {permute_samples, {"dims", {}, "dims"}}},
                 {"RepeatVector", {repeat_vector, {"n", {}, "n"}}},
                 {"Flatten", {flatten_layer, {"data_format"}}},
                 {"Masking", {masking, {{}, "mask_value", "mask_value"}}}});
  const Mapping pass_on = [](LayerCall& c) { return c.inputs(); };
  layers["Identity"] = {pass_on};
  layers["ActivityRegularization"] = {pass_on, {{}, "l1 l2", "l1 l2"}};
  layers["Concatenate"] = {[](LayerCall& c) { return Values{concat(c.inputs(), c.size("axis", -1))}; },
                           {"axis", {}, "axis"}};
  // An .h5 file of Keras 2 has the names that these are registered under.
  layers["LayerScale"] =
      layers["Custom>LayerScale"] = {layer_scale, {"projection_dim", "init_values", "projection_dim init_values"}};
  layers["CustomScaleLayer"] = layers["Custom>CustomScaleLayer"] = {scaled_residual, {"scale", {}, "scale"}};
  add_normalization_layers(layers);
  add_training_layers(layers);
}

}  // namespace flopwise::detail::keras
