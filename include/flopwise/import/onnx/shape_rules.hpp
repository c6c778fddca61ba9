// Ops that make constants and shapes, or see a tensor in another shape.
#pragma once

#include <algorithm>
#include <numbers>
#include <utility>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/onnx/frame.hpp"
#include "flopwise/ops/data_dependent.hpp"

namespace flopwise::detail::onnx {

inline void lower_constant(OnnxNode& node) {
  OnnxNode::Context& context = node.context();
  if (context.attributes.size() != 1 || node.output_count() != 1)
    fail_import("a constant has one value and one output");
  const Attribute& value = context.attributes[0];
  if (value.tensor) return node.output(context.frame.stored(*value.tensor, context.node.outputs[0], false));
  if (value.name.starts_with("value_string")) OnnxNode::give_up(unsupported_type(DataType::string));
  Constant values = value.name.starts_with("value_float") ? Constant{Constant::Kind::float32, {}, {}, value.reals}
                                                          : Constant{Constant::Kind::integer, {}, value.integers};
  if (value.name.ends_with('s')) values.shape = {static_cast<Dim>(values.size())};
  if (values.shape.empty() && values.size() != 1) fail_import("the constant has no value");
  const Value stored = context.lowering.constant(std::move(values));
  decide_by_flow(stored, false);
  node.output(stored);
}

inline Lengths shape_input(const OnnxNode& node, std::size_t index) {
  const Dims* supplied = supplied_shape(node, index);
  return supplied != nullptr ? *supplied : input_lengths(node, index);
}

inline void lower_constant_of_shape(OnnxNode& node) {
  Constant fill = Constant::real(0);
  ElementType type = ElementType::float32;
  if (const Attribute* value = node.find("value"); value != nullptr && value->tensor) {
    if (!element_type(value->tensor->type)) OnnxNode::give_up(unsupported_type(value->tensor->type));
    fill = fold::reshape(values_of(*value->tensor), {});
    type = element_type(value->tensor->type).value_or(type);
  }
  node.output(expand(node.context().lowering.constant(std::move(fill), type), shape_input(node, 0)));
}

inline void lower_shape(OnnxNode& node) {
  const Lengths sizes = node.input(0).lengths();
  const AxisRange kept =
      clamped_range(std::ssize(sizes), node.integer("start", 0), node.integer("end", std::ssize(sizes)), 1);
  const auto first = static_cast<std::size_t>(kept.start.fixed()), count = static_cast<std::size_t>(kept.count.fixed());
  node.output(node.context().lowering.folded({node.input(0)}, Constant::list_of(sizes.part(first, first + count))));
}

inline void lower_range(OnnxNode& node) {
  for (std::size_t index = 0; index < 3; ++index)
    if (const Dims* shape = supplied_shape(node, index); shape != nullptr && shape->size() == 1) {
      const Value steps = cast(iota(node.input(0), (*shape)[0]), node.input(0).type()) * node.input(2);
      return node.output(node.input(0) + steps);
    }
  const Constant &start = single_value(node, 0), &limit = single_value(node, 1), &step = single_value(node, 2);
  const Length count = fold::range_length(start, limit, step, Constant::Kind::float64);
  node.output(node.context().lowering.folded_lazily(
      all_inputs(node), {count}, node.input(0).type(),
      [count](const Arguments& in) { return fold::range(*in[0], *in[2], count.fixed()); }));
}

inline void lower_eye_like(OnnxNode& node) {
  const Value& x = node.input(0);
  if (x.rank() != 2) fail_import("the input must be a matrix");
  const Value diagonal =
      unsqueeze(iota(x, x.length(0)), {1}) + x.lowering().constant(Constant::scalar(node.integer("k", 0)));
  node.output(cast(binary(Binary::equal, diagonal, iota(x, x.length(1))), type_attribute(node, "dtype", x.type())));
}

/// A cosine window: `a - b cos(2 pi n / N) + c cos(4 pi n / N)`.
inline void lower_window(OnnxNode& node) {
  const Dim size = input_integer(node, 0), period = node.flag("periodic", true) || size <= 0 ? size : size - 1;
  const bool hann = node.op() == "HannWindow", blackman = node.op() == "BlackmanWindow";
  const double hamming = node.opset() >= 29 ? 0.54 : 25.0 / 46;
  const double a = hann ? 0.5 : blackman ? 0.42 : node.real("alpha", hamming);
  const double b = hann || blackman ? 0.5 : node.real("beta", 1 - hamming), c = blackman ? 0.08 : 0;
  const auto window = [=](const Arguments&) {
    Constant values = blank_constant(Constant::Kind::float32, {size});
    for (Dim n = 0; n < size; ++n) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(n) / static_cast<double>(period);
      values.push(a - b * std::cos(angle) + c * std::cos(2 * angle));
    }
    return values;
  };
  node.output(node.context().lowering.folded_lazily(
      {node.input(0)}, {size}, type_attribute(node, "output_datatype", ElementType::float32), window));
}

/// A 0 copies the input's size unless `allowzero` is set, and one -1 takes what is left.
inline void lower_reshape(OnnxNode& node) {
  const Value& x = node.input(0);
  Lengths shape = shape_input(node, 1);
  const bool copies = !node.flag("allowzero");
  for (std::size_t i = 0; i < shape.size() && copies; ++i) {
    const auto axis = static_cast<Dim>(i);
    if ((i >= x.rank() || !identical(shape[i], x.length(axis))) && shape[i] == 0) shape[i] = x.length(axis);
  }
  if (const auto open = std::ranges::find(shape, -1, &Length::sample); open != shape.end() && *open == -1) {
    *open = 1;
    const Length rest = shape.elements();
    *open = -1;
    if (!require_divisible(x.element_length(), rest))
      fail_import("cannot reshape " + shape_text(x) + " to " + lengths_text(shape));
    *open = divide_down(x.element_length(), rest);
  }
  node.output(reshape(x, shape));
}

inline void lower_squeeze(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dims axes = moved_list(node, "axes", 1).value_or(Dims{});
  node.output(squeeze(x, axes.empty() ? unit_axes(x) : axes));
}

inline Value random(Lowering& lowering, const Lengths& shape, ElementType type, bool normal = false) {
  return lowering.apply_sized(RandomFill{sample_shape(shape), type, normal}, {}, [&] { return shape; })[0];
}

inline void lower_dropout(OnnxNode& node) {
  const Value& x = node.input(0);
  const bool training = node.has_input(2) && input_integer(node, 2) != 0;
  if (training && (!node.has_input(1) || single_value(node, 1).real_at(0) != 0)) {
    const Value ratio = node.has_input(1) ? cast(node.input(1), x.type()) : like(x, 0.5);
    const Value kept = binary(Binary::greater_equal, random(x.lowering(), x.lengths(), x.type()), ratio);
    node.output(1, kept);
    return node.output(where(kept, x / (like(x, 1) - ratio), like(x, 0)));
  }
  node.output(identity(x));
  if (node.wants(1))
    node.output(1, expand(cast(like(x, 1), node.opset() < 10 ? x.type() : ElementType::boolean), x.lengths()));
}

inline void lower_random(OnnxNode& node) {
  const bool shaped = node.op().ends_with("Like");
  const Lengths shape = shaped ? node.input(0).lengths() : node.integers("shape");
  const ElementType type = type_attribute(node, "dtype", shaped ? node.input(0).type() : ElementType::float32);
  const bool normal = node.op().starts_with("RandomNormal");
  const Value unit = random(node.context().lowering, shape, type, normal);
  const double offset = node.real(normal ? "mean" : "low", 0),
               scale = normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  node.output(shifted(scaled(unit, scale), offset));
}

inline void lower_bernoulli(OnnxNode& node) {
  const Value& p = node.input(0);
  node.output(cast(binary(Binary::less, random(p.lowering(), p.lengths(), p.type()), p),
                   type_attribute(node, "dtype", p.type())));
}

inline constexpr Rule shape_rules[] = {
    {"Constant", lower_constant},
    {"ConstantOfShape", lower_constant_of_shape},
    {"Shape", lower_shape},
    {"Size",
     [](OnnxNode& node) {
       node.output(
           node.context().lowering.folded({node.input(0)}, Constant::scalar_of(node.input(0).element_length())));
     }},
    {"Range", lower_range},
    {"EyeLike", lower_eye_like},
    {"HannWindow", lower_window},
    {"HammingWindow", lower_window},
    {"BlackmanWindow", lower_window},
    {"Identity",
     [](OnnxNode& node) { node.output(node.input(0).is_sequence() ? node.input(0) : identity(node.input(0))); }},
    {"Dropout", lower_dropout},
    {"Reshape", lower_reshape},
    {"Flatten", [](OnnxNode& node) { node.output(as_matrix(node.input(0), node.integer("axis", 1))); }},
    {"Squeeze", lower_squeeze},
    {"Unsqueeze",
     [](OnnxNode& node) {
       node.output(unsqueeze(node.input(0), node.has("axes") ? node.integers("axes") : node.input_integers(1)));
     }},
    {"Expand", [](OnnxNode& node) { node.output(expand(node.input(0), shape_input(node, 1))); }},
    {"Cast", [](OnnxNode& node) { node.output(cast(node.input(0), type_attribute(node, "to"))); }},
    {"CastLike", [](OnnxNode& node) { node.output(cast(node.input(0), node.input(1).type())); }},
    {"RandomUniform", lower_random},
    {"RandomUniformLike", lower_random},
    {"RandomNormal", lower_random},
    {"RandomNormalLike", lower_random},
    {"Bernoulli", lower_bernoulli},
};

}  // namespace flopwise::detail::onnx
