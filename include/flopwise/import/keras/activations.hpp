// Functions of one tensor, by the names that Keras layers, keras.ops and TensorFlow give them.
#pragma once

#include <optional>

#include "flopwise/import/keras/layer_call.hpp"

namespace flopwise::detail::keras {

// By plain name, with Keras's default constants.
inline std::optional<Pointwise> pointwise_named(const std::string& name) {
  static const std::map<std::string, Pointwise> renamed{{"swish", SiLU{}},
                                                        {"hardsilu", HardSwish{}},
                                                        {"hardtanh", HardTanh{}},
                                                        {"leakyrelu", LeakyReLU(0.2)},
                                                        {"exponential", {Unary::exp}},
                                                        {"negative", {Unary::negate}},
                                                        {"absolute", {Unary::abs}},
                                                        {"logicalnot", {Unary::logical_not}},
                                                        {"softshrink", {Unary::shrink, 0.5, 0.5}},
                                                        {"hardshrink", {Unary::shrink, 0.5}}};
  if (const auto found = renamed.find(name); found != renamed.end()) return found->second;
  const std::string usual = name.starts_with("arc") ? "a" + name.substr(3) : name;
  for (int i = 0; i < unary_count; ++i)
    if (plain_name(facts(static_cast<Unary>(i)).name) == usual) return with_defaults(static_cast<Unary>(i));
  return std::nullopt;
}

// The plain name of an activation; "linear" for none.
inline std::string activation_name(const Json& activation) {
  if (activation.is_null()) return "linear";
  const bool builtin = class_of(activation) == "function" && text_of(member(activation, "module")).starts_with("keras");
  const Json& name = builtin ? activation.at("config") : activation;
  if (!name.is_string()) throw Uncountable("its activation is a custom function");
  return plain_name(text_of(name));
}

// None for "linear".
inline std::optional<Pointwise> pointwise_activation(const Json& activation) {
  const std::string name = activation_name(activation);
  const auto function = pointwise_named(name);
  if (!function && name != "linear") throw Uncountable("the activation " + in_quotes(name) + " is not known");
  return function;
}

// One half of an axis, times the sigmoid of the other.
inline Value gated(LayerCall& call, const Value& x, int axis) {
  const Values halves = call.lowering.apply_all(Split<>(2, axis), {x});
  return halves[0] * call.apply(Sigmoid{}, halves[1]);
}

// The layer's `activation`, which may be a layer itself.
inline Value activate(LayerCall& call, const Value& x) {
  const Json& activation = call.option("activation");
  if (member(activation, "config").is_object()) return call.call_inner(activation, {x}).at(0);
  const std::string name = activation_name(activation);
  if (name == "softmax") return call.apply(Softmax{}, x);
  if (name == "glu") return gated(call, x, -1);
  if (name == "logsoftmax") return call.apply(LogSoftmax{}, x);
  const auto function = pointwise_activation(activation);
  return function ? call.apply(*function, x) : x;
}

inline Values relu_layer(LayerCall& call) {
  const double slope = call.number({"negative_slope"}, 0);
  const double threshold = call.number({"threshold"}, 0);
  const double most = call.number({"max_value"}, 0);
  const bool capped = !call.option("max_value").is_null();
  Value x = call.input();
  if (slope == 0 && threshold == 0)
    return {call.apply(!capped ? Pointwise(ReLU{}) : most == 6 ? Pointwise(ReLU6{}) : Pointwise(Clip(0, most)), x)};
  if (slope != 0 && threshold != 0) throw Uncountable("a ReLU with both a slope and a threshold has no mapping");
  x = call.apply(slope != 0 ? Pointwise(LeakyReLU(slope)) : Pointwise{Unary::thresholded_relu, threshold}, x);
  return {capped ? binary(Binary::minimum, x, call.constant({})) : x};
}

// One slope for each element of a sample, but along the shared axes.
inline Values prelu_layer(LayerCall& call) {
  Dims slopes = call.input().dims();
  slopes.at(0) = 1;
  for (const Dim axis : sizes_of(call.option("shared_axes"))) slopes[normal_axis(axis, slopes.size())] = 1;
  return {binary(Binary::leaky, call.input(), call.weight("alpha", slopes))};
}

template <class T>
Values softmax_layer(LayerCall& call) {
  const Dims axes = sizes_of(call.option("axis"));
  if (axes.size() > 1) throw Uncountable("a softmax over several axes has no mapping");
  return {call.apply(T{axes.empty() ? -1 : static_cast<int>(axes[0])}, call.input())};
}

inline void add_activation_layers(Rules& layers) {
  layers["Activation"] = [](LayerCall& c) { return Values{activate(c, c.input())}; };
  layers["ReLU"] = relu_layer;
  layers["PReLU"] = prelu_layer;
  layers["Softmax"] = softmax_layer<Softmax>;
  layers["LeakyReLU"] = [](LayerCall& c) {
    return Values{c.apply(LeakyReLU(c.number({"negative_slope", "alpha"}, 0.3)), c.input())};
  };
  layers["ELU"] = [](LayerCall& c) { return Values{c.apply(ELU(c.number({"alpha"}, 1)), c.input())}; };
  layers["ThresholdedReLU"] = [](LayerCall& c) {
    return Values{c.apply(Pointwise{Unary::thresholded_relu, c.number({"theta"}, 1)}, c.input())};
  };
}

}  // namespace flopwise::detail::keras
