// What the library's own mappings of ONNX ops share.
#pragma once

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/onnx/mapping.hpp"
#include "flopwise/import/onnx/types.hpp"

namespace flopwise::detail::onnx {

using namespace steps;

template <class>
std::vector<Dim> known_integers(const Value& tensor) {
  return known_values(tensor).as_integers();
}

template <class>
std::vector<Value> add_op(Lowering& lowering, const AnyOp& op, const std::vector<Value>& inputs,
                          const std::vector<Value>& weights) {
  return lowering.apply_all(op, inputs, weights);
}

/// The values of an input such as a shape, with their shadows.
inline Lengths input_lengths(const OnnxNode& node, std::size_t index) {
  return known_values(node.input(index)).as_lengths();
}

/// A row of the table of ops.
struct Rule {
  std::string_view op;
  void (*lower)(OnnxNode&);
};

/// The type that an attribute such as `to` names.
inline ElementType type_attribute(const OnnxNode& node, std::string_view name,
                                  std::optional<ElementType> fallback = {}) {
  if (fallback && node.integer(name, 0) == 0) return *fallback;
  const DataType code = data_type(node.integer(name));
  if (const auto type = element_type(code)) return *type;
  OnnxNode::give_up(unsupported_type(code));
}

inline const Constant& single_value(const OnnxNode& node, std::size_t index) {
  const Constant& values = known_values(node.input(index));
  if (values.size() != 1) fail_import("input " + std::to_string(index) + " must be a single value");
  return values;
}
inline Dim input_integer(const OnnxNode& node, std::size_t index) { return single_value(node, index).integer_at(0); }

/// The inputs from `first` on, none of which is optional.
inline std::vector<Value> all_inputs(const OnnxNode& node, std::size_t first = 0) {
  std::vector<Value> values;
  for (std::size_t i = first; i < std::max(node.inputs().size(), first + 1); ++i) values.push_back(node.input(i));
  return values;
}

/// A list that was an attribute in older opsets and is an input in newer ones.
inline std::optional<Dims> moved_list(const OnnxNode& node, std::string_view name, std::size_t index) {
  if (node.has(name)) return node.integers(name);
  if (node.has_input(index)) return node.input_integers(index);
  return std::nullopt;
}

inline Length input_length(const OnnxNode& node, std::size_t index) { return single_value(node, index).length_at(0); }

/// The position of a string attribute's value among its `choices`, of which the first is the default.
inline std::size_t choice(const OnnxNode& node, std::string_view name,
                          std::initializer_list<std::string_view> choices) {
  const std::string_view value = node.text(name, *choices.begin());
  const auto* found = std::ranges::find(choices, value);
  if (found == choices.end()) OnnxNode::give_up(std::string(name) + " " + in_quotes(value) + " is not supported");
  return static_cast<std::size_t>(found - choices.begin());
}

/// The shape that `--input` supplies for the first output, if that depends on the values of input `index`.
inline const Dims* supplied_shape(const OnnxNode& node, std::size_t index) {
  if (!node.has_input(index) || node.input(index).has_values()) return nullptr;
  node.context().took_given_shape = true;
  return node.context().given_shape;
}

}  // namespace flopwise::detail::onnx
