// Functions of one tensor, by the names that Keras layers, keras.ops and TensorFlow give them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "flopwise/import/keras/layer_call.hpp"
#include "flopwise/import/keras/qkeras.hpp"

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
  // These have constants that a name does not give.
  if (has_word("clip shift scale power shrink subtractfrom divideby thresholdedrelu", name)) return std::nullopt;
  const std::string usual = name.starts_with("arc") ? "a" + name.substr(3) : name;
  for (int i = 0; i < unary_count; ++i)
    if (plain_name(facts(static_cast<Unary>(i)).name) == usual) return with_defaults(static_cast<Unary>(i));
  return std::nullopt;
}

// The plain name of an activation; "linear" for none. Keras 2 saves any function as its bare name.
inline std::string activation_name(const Json& activation) {
  if (activation.is_null()) return "linear";
  const bool builtin = class_of(activation) == "function" && in_package(text_of(member(activation, "module")), "keras");
  const Json& name = builtin ? activation.at("config") : activation;
  const std::string plain = plain_name(text_of(name));
  if (!has_word("linear relu relu6 leakyrelu elu selu celu gelu silu swish mish sigmoid hardsigmoid hardsilu hardswish "
                "tanh hardtanh softplus softsign softshrink hardshrink exponential softmax softmaxv2 logsoftmax glu",
                plain))
    throw Uncountable("its 'activation'" + (name.is_string() ? ", " + in_quotes(text_of(name)) + "," : "") +
                      " is a custom function, or has no mapping");
  return plain == "softmaxv2" ? "softmax" : plain;
}

// None for "linear".
inline std::optional<Pointwise> pointwise_activation(const LayerCall& call, const Json& activation) {
  if (call.flavor == Flavor::qkeras)
    if (const Quantizer quantizer(activation); quantizer.is_known()) return quantizer.function();
  const std::string name = activation_name(activation);
  const auto found = pointwise_named(name);
  if (!found && name != "linear") throw Uncountable("its 'activation', " + in_quotes(name) + ", has no mapping here");
  return found;
}

// One half of an axis, times the sigmoid of the other.
inline Value gated(LayerCall& call, const Value& x, int axis) {
  const Values halves = call.lowering.apply_all(Split<>(2, axis), {x});
  return halves[0] * call.apply(Sigmoid{}, halves[1]);
}

// The layer's `activation`, which may be a layer itself.
inline Value activate(LayerCall& call, const Value& x) {
  const Json& activation = call.option("activation");
  if (call.flavor != Flavor::qkeras || !Quantizer(activation).is_known()) {
    if (member(activation, "config").is_object()) return call.call_inner(activation, {x}).at(0);
    std::string name;
    try {
      name = activation_name(activation);
    } catch (const Uncountable& obstacle) {
      // Keras itself takes it that an activation keeps the shape.
      throw Uncountable(obstacle.what(), {x.spec()});
    }
    if (name == "softmax") return call.apply(Softmax{}, x);
    if (name == "glu") return gated(call, x, -1);
    if (name == "logsoftmax") return call.apply(LogSoftmax{}, x);
  }
  const auto found = pointwise_activation(call, activation);
  return found ? call.apply(*found, x) : x;
}

inline Values relu_layer(LayerCall& call) {
  const double slope = call.number({"negative_slope"}, 0);
  const double threshold = call.number({"threshold"}, 0);
  const double most = call.number({"max_value"}, 0);
  const bool capped = !call.option("max_value").is_null();
  Value x = call.input();
  if (slope == 0 && threshold == 0)
    return {call.apply(!capped ? Pointwise(ReLU{}) : most == 6 ? Pointwise(ReLU6{}) : Pointwise(Clip(0, most)), x)};
  if (slope != 0 && threshold != 0)
    throw Uncountable("a ReLU with both a 'negative_slope' and a 'threshold' has no mapping", {x.spec()});
  x = call.apply(slope != 0 ? Pointwise(LeakyReLU(slope)) : Pointwise{Unary::thresholded_relu, threshold}, x);
  return {capped ? binary(Binary::minimum, x, call.constant({}, {most})) : x};
}

// One slope for each element of a sample, but along the shared axes.
inline Values prelu_layer(LayerCall& call) {
  Lengths slopes = call.input().lengths();
  slopes.at(0) = 1;
  for (const Dim axis : sizes_of(call.option("shared_axes"))) slopes[normal_axis(axis, slopes.size())] = 1;
  return {binary(Binary::leaky, call.input(), call.weight("alpha", slopes))};
}

template <class T>
Values softmax_layer(LayerCall& call) {
  const Dims axes = sizes_of(call.option("axis"));
  if (axes.size() > 1) throw Uncountable("a softmax whose 'axis' is several has no mapping", {call.input().spec()});
  // In keras.ops, no axis means all of them.
  if (axes.empty() && call.flavor == Flavor::keras && call.config.contains("axis"))
    return {viewed(call.apply(T{}, flat(call.input())), call.input().lengths())};
  return {call.apply(T{axes.empty() ? -1 : static_cast<int>(axes[0])}, call.input())};
}

inline Values activation_layer(LayerCall& call) { return {activate(call, call.input())}; }

inline void add_activation_layers(Rules& layers) {
  layers["Activation"] = {activation_layer, {"activation", {}, "activation"}};
  layers["ReLU"] = {relu_layer, {"max_value negative_slope threshold", {}, "max_value"}};
  layers["PReLU"] = {prelu_layer, {"shared_axes", {}, "shared_axes"}};
  layers["Softmax"] = {softmax_layer<Softmax>, {"axis", "robust_masking", "axis", "inputs mask"}};
  layers["LeakyReLU"] = {[](LayerCall& c) {
                           return Values{c.apply(LeakyReLU(c.number({"negative_slope", "alpha"}, 0.3)), c.input())};
                         },
                         {"negative_slope alpha"}};
  layers["ELU"] = {[](LayerCall& c) { return Values{c.apply(ELU(c.number({"alpha"}, 1)), c.input())}; },
                   {"alpha", {}, "alpha"}};
  layers["ThresholdedReLU"] = {
      [](LayerCall& c) {
        return Values{c.apply(Pointwise{Unary::thresholded_relu, c.number({"theta"}, 1)}, c.input())};
      },
      {"theta", {}, "theta"}};
}

}  // namespace flopwise::detail::keras
