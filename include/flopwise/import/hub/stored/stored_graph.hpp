// Graphs whose weights take the bytes that a checkpoint gives them.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/matching.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::hub {

/// The floating-point type of 16 bits or more that takes the most bytes, which is the one that a model computes in.
inline std::optional<ElementType> computing_type(const Checkpoint& checkpoint) {
  std::map<ElementType, Dim> bytes;
  for (const StoredTensor& tensor : checkpoint.tensors) {
    // Scales are often float32 in a model of 16 bits.
    const bool counts = tensor.name.ends_with("weight") && is_float(tensor.type) && bit_size(tensor.type) >= 16;
    if (counts) bytes[tensor.type] += tensor.bytes;
  }
  const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
  return most == bytes.end() ? std::nullopt : std::optional(most->first);
}

/// The number and size of the stored tensors, with the size of each type.
inline std::string storage_note(const Checkpoint& checkpoint) {
  std::map<std::string_view, Dim> by_type;
  Dim total = 0;
  for (const StoredTensor& tensor : checkpoint.tensors) {
    by_type[*tensor.format != 0 ? tensor.format : name_of(tensor.type)] += tensor.bytes;
    total += tensor.bytes;
  }
  std::vector<std::pair<std::string_view, Dim>> sorted(by_type.begin(), by_type.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::string list;
  for (const auto& [type, bytes] : sorted)
    list.append(list.empty() ? "" : ", ").append(type).append(sorted.size() > 1 ? " " + readable_bytes(bytes) : "");
  return "Stored: " + counted_noun(checkpoint.tensors.size(), "tensor") + " in " + with_commas(total) + " bytes (" +
         list + ").";
}

/// Adds the stored weights that the model does not use, as buffers that nothing reads. Those of one kind, format and
/// length of row become one.
inline Graph with_extras(const Graph& graph, const std::vector<Extra>& extras) {
  std::map<std::tuple<std::string_view, std::string_view, ElementType, Dim>, StoredWeight> merged;
  for (const auto& [kind, weight] : extras) {
    const auto [entry, is_new] = merged.try_emplace({kind, weight.format, weight.type, weight.row}, weight);
    if (is_new) continue;
    entry->second.elements += weight.elements;
    entry->second.bytes += weight.bytes;
  }
  std::vector<Node> nodes = graph.nodes();
  std::vector<GraphTensor> tensors = graph.tensors();
  std::map<std::string_view, int> uses;
  for (const auto& [key, weight] : merged) {
    const int use = ++uses[std::get<0>(key)];
    const std::string name = "unused: " + std::string(std::get<0>(key)) + (use > 1 ? ' ' + std::to_string(use) : "");
    GraphTensor stored = tensor_for(weight, Role::buffer);
    stored.name = name + ".values";
    const Shape<> shape = stored.spec.shape;
    nodes.push_back({.name = name,
                     .op = Buffer<>(shape),
                     .outputs = {tensors.size() + 1},
                     .weights = {{"values", shape, tensors.size()}}});
    tensors.push_back(stored);
    tensors.push_back({.name = name, .spec = stored.spec, .packing = stored.packing});
  }
  return graph.rewritten(std::move(nodes), std::move(tensors), graph.outputs());
}

inline void add_check_notes(Graph& graph, const Matching& matching) {
  std::map<std::string_view, std::pair<Count, Count>> kinds;
  for (const auto& [kind, weight] : matching.extras) {
    kinds[kind].first += weight.elements;
    kinds[kind].second += weight.bytes;
  }
  for (const auto& [kind, sizes] : kinds)
    if (kind != unexplained)
      graph.add_note("Stored too, and so in the weight bytes but not in the parameters: " + std::string(kind) + " (" +
                     counted_noun(sizes.first, "element") + ", " + readable_bytes(sizes.second) + ").");
  const Unmatched &stored = matching.only_stored, &wanted = matching.only_in_model;
  if (stored.elements > 0)
    graph.add_note("The checkpoint differs from the config: it has " + counted_noun(stored.elements, "element") +
                   " that match no weight of the model, such as " + in_quotes(stored.example) +
                   ". They are in the weight bytes but not in the parameters.");
  if (wanted.elements > 0)
    graph.add_note("The checkpoint differs from the config: the model has " + counted_noun(wanted.elements, "weight") +
                   " that match no stored tensor, such as " + in_quotes(wanted.example) +
                   ". They are counted all the same.");
  if (matching.opaque)
    graph.add_note("Some tensors are packed in an unknown way, so they were not checked against the parameters.");
  else if (stored.elements + wanted.elements == 0)
    graph.add_note("The stored tensors agree with the count of parameters.");
}

/// What a checkpoint's config says of its tensors.
struct StorageHints {
  Dim bits = 0;                       ///< Of a packed weight, if it is known.
  bool prediction_layers = false;     ///< The checkpoint may have layers beyond the model's.
  bool whole_model = true;            ///< If the graph is only a part, the other tensors are left out.
  std::optional<ElementType> type{};  ///< Of activations and the cache, if the graph does not have it yet.
};

inline Graph with_stored_weights(const Graph& graph, const Checkpoint& checkpoint, const StorageHints& hints) {
  Matching matching =
      Matcher(graph, WeightGrouper::group(checkpoint.tensors, hints.bits), hints.prediction_layers).run();
  Graph result = Retyper(graph, {hints.type, hints.type, hints.type}, std::move(matching.formats)).run();
  result.add_note(storage_note(checkpoint));
  for (const std::string& note : checkpoint.notes) result.add_note(note);
  if (!hints.whole_model) return result;
  if (!matching.extras.empty()) result = with_extras(result, matching.extras);
  add_check_notes(result, matching);
  return result;
}

/// Parameters and bytes without a model: one node that cannot be counted, for `reason`, reads all the weights.
inline Graph graph_of_weights(const Checkpoint& checkpoint, const char* format, const std::string& reason) {
  Node model{.name = "model", .source_op = format, .uncounted = reason};
  std::vector<GraphTensor> tensors;
  bool opaque = false;
  for (const StoredWeight& weight : WeightGrouper::group(checkpoint.tensors, 0)) {
    const std::string_view name = weight.name;
    const bool is_buffer = weight.is_scale || is_derived(name) || name.ends_with("running_mean") ||
                           name.ends_with("running_var") || name.ends_with("num_batches_tracked") ||
                           name.ends_with("e_score_correction_bias") || name.ends_with("exp_probs_b.bias") ||
                           name.ends_with("final_logits_bias");
    opaque = opaque || weight.opaque;
    model.inputs.push_back(tensors.size());
    tensors.push_back(tensor_for(weight, is_buffer ? Role::buffer : Role::parameter));
  }
  Graph graph = Graph{}.rewritten({std::move(model)}, std::move(tensors), {});
  graph.add_note(storage_note(checkpoint));
  for (const std::string& note : checkpoint.notes) graph.add_note(note);
  graph.add_note(
      "There is no graph, so only parameters and bytes are known. Every stored tensor counts as parameters, "
      "but for scales, masks and statistics.");
  if (opaque) graph.add_note("Some tensors are packed in an unknown way, so there are more parameters than counted.");
  return graph;
}

}  // namespace flopwise::detail::hub
