// If, Loop and Scan, and the table of all the ops in which data decides what is done.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/loops.hpp"
#include "flopwise/import/onnx/bounded_rules.hpp"
#include "flopwise/import/onnx/frame.hpp"

namespace flopwise::detail::onnx {

/// A loop of at most this many trips is unrolled, which lets the executor run it. A longer one is counted as its body
/// times its trips, unless the trips differ in their shapes.
inline constexpr Dim unrolled_trips = 16;

inline const FileGraph& subgraph(const OnnxNode& node, std::string_view name) {
  const Attribute* attribute = node.find(name);
  if (attribute == nullptr || !attribute->graph) refuse_file("attribute " + in_quotes(name) + " must be a graph");
  return *attribute->graph;
}

inline Values run_subgraph(const OnnxNode& node, const FileGraph& graph, const Values& inputs,
                           const std::vector<bool>* wanted = nullptr) {
  Frame& frame = node.context().frame;
  Values outputs = Frame(frame, graph).run(inputs, wanted, frame.assumption_of(node.context().node));
  for (std::size_t i = 0; i < (wanted != nullptr ? std::min(wanted->size(), outputs.size()) : outputs.size()); ++i)
    if (!outputs[i] && (wanted == nullptr || (*wanted)[i]))
      fail_import("a subgraph gives an optional input that was left out");
  return outputs;
}

inline void lower_if(OnnxNode& node) {
  const auto run = [&](std::size_t branch) {
    return run_subgraph(node, subgraph(node, branch == 0 ? "then_branch" : "else_branch"), {});
  };
  const std::optional<bool> known = truth(node.input(0));
  const Values results = known ? run(*known ? 0U : 1U) : take_branch(node.input(0), {"then", "else"}, run);
  for (std::size_t i = 0; i < results.size(); ++i) node.output(i, results[i]);
}

/// Counts a Loop or a Scan, and sets the node's outputs. The first `hidden` carried values are not among them. What
/// the body gives after the carried values is stacked.
inline void repeat_body(const OnnxNode& node, Loop loop, const Values& carried, std::size_t hidden) {
  const std::size_t given = subgraph(node, "body").outputs.size();
  if (given < carried.size()) fail_import("the body has too few outputs");
  if (!std::ranges::all_of(carried, [](const Value& value) { return static_cast<bool>(value); }))
    fail_import("a carried input is missing");
  loop.stacked.resize(given - carried.size());
  loop.unrolled_trips = unrolled_trips;
  const Values results = count_loop(node.context().lowering, loop, carried);
  for (std::size_t i = hidden; i < results.size(); ++i) node.output(i - hidden, results[i]);
}

/// The condition is the first carried value. Without one as an input, that which the body gives is ignored.
inline void lower_loop(OnnxNode& node) {
  const Value go_on = node.context().lowering.constant({Constant::Kind::boolean, {}, {1}}, ElementType::boolean);
  Values carried{node.has_input(1) ? node.input(1) : go_on};
  for (std::size_t i = 2; i < node.inputs().size(); ++i) carried.push_back(node.inputs()[i]);
  const auto advance = [&](Values inputs, const Value& trip, const std::vector<bool>* wanted) {
    inputs[0] = go_on;
    inputs.insert(inputs.begin(), trip);
    Values next = run_subgraph(node, subgraph(node, "body"), inputs, wanted);
    if (!node.has_input(1)) next[0] = go_on;
    return next;
  };
  repeat_body(node, {[](const Values& values) { return values[0]; }, advance, node.optional_input(0)}, carried, 1);
}

/// Scans `inputs`: the states, then `scanned` tensors.
inline void scan(OnnxNode& node, const Values& inputs, Dims directions) {
  const Dim scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail_import("num_scan_inputs is out of range");
  const Values series(inputs.end() - scanned, inputs.end());
  Dims axes = node.integers("scan_input_axes");
  axes.resize(series.size());
  directions.resize(series.size());
  const Length trips = series[0].length(axes[0]);
  const auto advance = [&](Values values, const Value& trip, const std::vector<bool>* wanted) {
    const Dim at = trip.has_values() ? known_values(trip).integer_at(0) : 0;
    for (std::size_t i = 0; i < series.size(); ++i) {
      if (!require_equal(series[i].length(axes[i]), trips)) fail_import("the scanned inputs differ in length");
      const Value all = trip.has_values() ? series[i] : read_anywhere(series[i], trip);
      values.push_back(pick(all, axes[i], directions[i] != 0 ? trips - 1 - at : at));
    }
    return run_subgraph(node, subgraph(node, "body"), values, wanted);
  };
  Loop loop{{}, advance, node.context().lowering.constant(Constant::scalar_of(trips))};
  const Dims output_axes = node.integers("scan_output_axes"), reversed = node.integers("scan_output_directions");
  for (std::size_t i = 0; i < std::max(output_axes.size(), reversed.size()); ++i)
    loop.stacked.push_back({i < output_axes.size() ? output_axes[i] : 0, i < reversed.size() && reversed[i] != 0});
  repeat_body(node, std::move(loop), {inputs.begin(), inputs.end() - scanned}, 0);
}

inline void lower_scan(OnnxNode& node) {
  if (node.opset() >= 9) return scan(node, all_inputs(node), node.integers("scan_input_directions"));
  // Opset 8 has a leading batch axis on every tensor, and scans each item of the batch apart.
  if (node.has_input(0)) OnnxNode::give_up("sequence_lens is not supported");
  std::vector<std::vector<Value>> results(node.output_count());
  for (Dim item = 0; item < node.input(1).dim(0); ++item) {
    std::vector<Value> inputs;
    for (const Value& input : all_inputs(node, 1)) inputs.push_back(pick(input, 0, item));
    scan(node, inputs, node.integers("directions"));
    for (std::size_t i = 0; i < results.size(); ++i)
      if (node.wants(i)) results[i].push_back(node.context().outputs[i]);
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    if (node.wants(i)) node.output(i, stack(results[i], 0));
}

inline constexpr Rule control_rules[] = {
    {"If", lower_if},           {"Loop", lower_loop},         {"Scan", lower_scan},
    {"NonZero", lower_nonzero}, {"Compress", lower_compress}, {"NonMaxSuppression", lower_non_max_suppression},
    {"Unique", lower_unique},
};

}  // namespace flopwise::detail::onnx
