// Sequences and optionals. They exist only while importing: a sequence is a list of the graph's tensors.
#pragma once

#include <utility>
#include <vector>

#include "flopwise/import/lower/sequences.hpp"
#include "flopwise/import/onnx/control_rules.hpp"

namespace flopwise::detail::onnx {

/// A position in a list of `size`, which may count from the back. To insert, it may be the end.
inline std::ptrdiff_t list_position(const OnnxNode& node, std::size_t index, std::size_t size, bool inserting) {
  const auto length = static_cast<Dim>(size), last = inserting ? length : length - 1;
  const Dim given = node.has_input(index) ? input_integer(node, index) : last,
            position = given < 0 ? given + length : given;
  if (position < 0 || position > last)
    fail_import("position " + std::to_string(given) + " is outside a sequence of " + std::to_string(size));
  return position;
}

inline void output_list(const OnnxNode& node, std::vector<Value> items, std::size_t index = 0) {
  node.output(index, node.context().lowering.sequence(std::move(items)));
}

inline void lower_sequence_insert(OnnxNode& node) {
  const std::size_t length = sequence_length(node.input(0));
  const std::ptrdiff_t position = list_position(node, 2, length, true);
  if (std::cmp_equal(position, length)) return node.output(append_item(node.input(0), node.input(1)));
  std::vector<Value> items = unpacked(node.input(0)).items();
  items.insert(items.begin() + position, node.input(1));
  output_list(node, std::move(items));
}

inline void lower_sequence_erase(OnnxNode& node) {
  std::vector<Value> items = node.input(0).items();
  items.erase(items.begin() + list_position(node, 1, items.size(), false));
  output_list(node, std::move(items));
}

inline void lower_sequence_at(OnnxNode& node) {
  const std::vector<Value>& items = node.input(0).items();
  node.output(*(items.begin() + list_position(node, 1, items.size(), false)));
}

inline void lower_split_to_sequence(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim axis = node.integer("axis", 0);
  const bool listed = node.has_input(1) && node.input(1).rank() > 0;
  std::vector<Value> items =
      split(x, axis, listed ? node.input_integers(1) : chunks(x, axis, node.has_input(1) ? input_integer(node, 1) : 1));
  if (!node.has_input(1) && !node.flag("keepdims", true))
    for (Value& item : items) item = squeeze(item, {axis});
  output_list(node, std::move(items));
}

inline void lower_concat_from_sequence(OnnxNode& node) {
  const std::vector<Value>& items = node.input(0).items();
  node.output(node.flag("new_axis") ? stack(items, node.integer("axis")) : concat(items, node.integer("axis")));
}

inline void lower_sequence_map(OnnxNode& node) {
  const std::size_t length = node.input(0).items().size();
  std::vector<std::vector<Value>> results(node.output_count());
  for (std::size_t at = 0; at < length; ++at) {
    std::vector<Value> inputs;
    for (const Value& input : all_inputs(node)) {
      if (input.is_sequence() && input.items().size() != length) fail_import("the sequences differ in length");
      inputs.push_back(input.is_sequence() ? input.items()[at] : input);
    }
    const std::vector<Value> outputs = run_subgraph(node, subgraph(node, "body"), inputs);
    for (std::size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) results[i].push_back(outputs[i]);
  }
  for (std::size_t i = 0; i < results.size(); ++i) output_list(node, std::move(results[i]), i);
}

inline void lower_has_element(OnnxNode& node) {
  node.output(node.context().lowering.folded({}, Constant{Constant::Kind::boolean, {}, {node.has_input(0)}},
                                             ElementType::boolean));
}

inline void lower_optional(OnnxNode& node) {
  if (!node.has_input(0)) OnnxNode::give_up("an empty optional has no shape");
  node.output(node.input(0));
}

inline constexpr Rule list_rules[] = {
    {"SequenceEmpty", [](OnnxNode& node) { output_list(node, {}); }},
    {"SequenceConstruct", [](OnnxNode& node) { output_list(node, all_inputs(node)); }},
    {"SequenceInsert", lower_sequence_insert},
    {"SequenceErase", lower_sequence_erase},
    {"SequenceAt", lower_sequence_at},
    {"SequenceLength",
     [](OnnxNode& node) {
       const auto length = static_cast<Dim>(sequence_length(node.input(0)));
       node.output(node.context().lowering.folded({}, Constant::scalar(length)));
     }},
    {"SplitToSequence", lower_split_to_sequence},
    {"ConcatFromSequence", lower_concat_from_sequence},
    {"SequenceMap", lower_sequence_map},
    {"Optional", lower_optional},
    {"OptionalGetElement", lower_optional},
    {"OptionalHasElement", lower_has_element},
};

}  // namespace flopwise::detail::onnx
