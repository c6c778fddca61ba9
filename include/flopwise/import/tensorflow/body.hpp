// The nodes of a graph or of a function, with the names in their inputs resolved to positions.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/model_file.hpp"

namespace flopwise::detail::tf {

/// One output of one step.
struct Port {
  std::size_t step = 0;
  std::size_t index = 0;
  bool operator==(const Port&) const = default;
};

struct Step {
  NodeDef def;
  std::vector<Port> inputs{};
  std::vector<std::size_t> controls{};  ///< Steps that must run first, but give no tensor.
  std::string_view missing{};           ///< An input that names no node; an error only if the step is needed.
};

struct Body {
  std::vector<Step> steps;  ///< A function's arguments come first, as steps of op `_Arg`.
  std::unordered_map<std::string_view, std::size_t> by_name;
  std::size_t arguments = 0;
  std::vector<Port> results;
  std::vector<std::size_t> effects;  ///< Steps that a function runs although they feed no result.
  bool never_inlined = false;        ///< Freezing leaves calls of this function in place.

  void add(NodeDef def) {
    if (def.name.empty() || def.op.empty())
      refuse_file("a node has no " + (def.name.empty() ? "name" : "op: " + in_quotes(def.name)));
    if (!by_name.emplace(def.name, steps.size()).second) refuse_file("two nodes are named " + in_quotes(def.name));
    steps.push_back({std::move(def)});
  }
};

/// Splits `name:2` in two. Without a number the position is 0.
inline std::pair<std::string_view, std::size_t> split_port(std::string_view tensor) {
  const std::size_t colon = tensor.rfind(':');
  if (colon == std::string_view::npos) return {tensor, 0};
  std::uint16_t index = 0;
  const char* const end = tensor.data() + tensor.size();
  const auto parsed = std::from_chars(tensor.data() + colon + 1, end, index);
  if (parsed.ec != std::errc{} || parsed.ptr != end) return {tensor, 0};
  return {tensor.substr(0, colon), index};
}

/// The reverse of `split_port`, as users write it: the position is left out if it is 0.
inline std::string with_port(std::string_view name, std::size_t index) {
  return std::string(name) + (index == 0 ? "" : ":" + std::to_string(index));
}

/// A tensor as a graph names it: `node` or `node:port`.
inline std::optional<Port> find_tensor(const Body& body, std::string_view tensor) {
  const auto [name, index] = split_port(tensor);
  const auto found = body.by_name.find(name);
  if (found == body.by_name.end()) return std::nullopt;
  return Port{found->second, index};
}

/// The names of the outputs of an op that has several, each with a space after it. Most ops have a single output or a
/// single list of them.
inline std::string_view output_names(std::string_view op) {
  struct Outputs {
    std::string_view op_prefix, names;
  };
  static constexpr Outputs several[] = {
      {"FusedBatchNormGradV3", "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5 "},
      {"FusedBatchNormGrad", "x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4 "},
      {"FusedBatchNorm", "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3 "},
      {"TopK", "values indices "},
      {"CudnnRNN", "output output_h output_c reserve_space host_reserved "},
      {"SoftmaxCrossEntropy", "loss backprop "},
      {"SparseSoftmaxCrossEntropy", "loss backprop "},
      {"BroadcastGradientArgs", "r0 r1 "},
      {"MaxPoolWithArgmax", "output argmax "},
      {"StatelessRandomGetKeyCounter", "key counter alg "},
      {"TensorListPopBack", "output_handle tensor "},
      {"TensorListConcat", "tensor lengths "},
      {"TensorArrayV3", "handle flow "},
      {"TensorArrayGradV3", "grad_handle flow_out "},
      {"Unique", "y idx count "},
      {"ListDiff", "out idx "},
      {"DecodeWav", "audio sample_rate "},
      {"StringSplit", "indices values shape "},
      {"NonMaxSuppressionV4", "selected_indices valid_outputs "},
      {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs "},
      {"CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections "},
      {"BlockLSTMGrad", ""},
      {"BlockLSTM", "i cs f o ci co h "},
      {"LSTMBlockCellGrad", ""},
      {"LSTMBlockCell", "i cs f o ci co h "},
      {"Switch", "output_false output_true "},
      {"Merge", "output value_index "},
  };
  for (const auto& [prefix, names] : several)
    if (op.starts_with(prefix)) return names;
  return {};
}

/// Where an op's named output starts.
inline std::size_t output_position(const ModelFile& file, std::string_view op, std::string_view output) {
  if (const auto function = file.functions.find(op); function != file.functions.end()) {
    const auto outputs = all_bytes(last_bytes(function->second, 1), 3);
    const auto found = std::ranges::find_if(outputs, [&](auto each) { return last_bytes(each, 1) == output; });
    return static_cast<std::size_t>(found - outputs.begin());
  }
  std::size_t position = 0;
  for (std::string_view names = output_names(op); !names.empty() && names.substr(0, names.find(' ')) != output;
       ++position)
    names.remove_prefix(names.find(' ') + 1);
  return position;
}

/// A tensor as a function names it: `argument`, `node:output` or `node:output:index`.
inline std::optional<Port> find_in_function(const ModelFile& file, const Body& body, std::string_view tensor) {
  const auto [named, index] = split_port(tensor);
  const std::size_t colon = named.find(':');
  const auto found = body.by_name.find(named.substr(0, colon));
  if (found == body.by_name.end()) return std::nullopt;
  if (colon == std::string_view::npos) return Port{found->second, index};
  return Port{found->second, index + output_position(file, body.steps[found->second].def.op, named.substr(colon + 1))};
}

/// `file` is given for a function, whose inputs are spelled differently.
inline void resolve_inputs(Body& body, const ModelFile* file) {
  for (Step& step : body.steps) {
    step.inputs.reserve(step.def.inputs.size());
    for (const std::string_view input : step.def.inputs) {
      const bool control = input.starts_with('^');
      const std::string_view name = input.substr(control ? 1 : 0);
      const auto port = file != nullptr ? find_in_function(*file, body, name) : find_tensor(body, name);
      if (!port) {
        step.missing = name.empty() ? "(empty)" : name;
      } else if (control) {
        step.controls.push_back(port->step);
      } else {
        step.inputs.push_back(*port);
      }
    }
  }
}

inline Body graph_body(std::vector<NodeDef> nodes) {
  Body body;
  body.steps.reserve(nodes.size());
  body.by_name.reserve(nodes.size());
  for (NodeDef& node : nodes) body.add(std::move(node));
  resolve_inputs(body, nullptr);
  return body;
}

inline Body function_body(const ModelFile& file, std::string_view function, const ImportLimits& limits) {
  const std::string_view signature = last_bytes(function, 1);
  const std::string name = in_quotes(last_bytes(signature, 1));
  Body body;
  for (const auto argument : all_bytes(signature, 2)) body.add({last_bytes(argument, 1), "_Arg", {}, {}});
  body.arguments = body.steps.size();
  for (const auto node : all_bytes(function, 3)) {
    body.add(read_node(node));
    check_node_count(body.steps.size(), limits);
  }
  resolve_inputs(body, &file);

  std::unordered_map<std::string_view, std::string_view> returns;
  for (const Entry& entry : all_entries(function, 4)) returns[entry.key] = entry.value;
  for (const auto output : all_bytes(signature, 3)) {
    const auto port = find_in_function(file, body, returns[last_bytes(output, 1)]);
    if (!port) refuse_file("no node of function " + name + " gives its result " + in_quotes(last_bytes(output, 1)));
    body.results.push_back(*port);
  }
  for (const Entry& entry : all_entries(function, 6)) {
    const auto port = find_tensor(body, entry.value);
    if (!port) refuse_file("function " + name + " runs " + in_quotes(entry.value) + ", which is not among its nodes");
    body.effects.push_back(port->step);
  }
  const NodeDef attributes{{}, {}, {}, all_entries(function, 5)};
  body.never_inlined = attributes.flag("_XlaMustCompile") || attributes.flag("_noinline");
  return body;
}

}  // namespace flopwise::detail::tf
