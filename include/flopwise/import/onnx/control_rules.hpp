// If, Loop and Scan.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/layout_steps.hpp"
#include "flopwise/import/onnx/frame.hpp"

namespace flopwise::detail::onnx {

/// A loop of at most this many trips is unrolled, which lets the executor run it. A longer one is counted as its body
/// times its trips, unless the trips differ in their shapes.
inline constexpr Dim unrolled_trips = 16;

inline const FileGraph& subgraph(const OnnxNode& node, std::string_view name) {
  const Attribute* attribute = node.find(name);
  if (attribute == nullptr || !attribute->graph) fail_import("attribute " + in_quotes(name) + " must be a graph");
  return *attribute->graph;
}

inline std::vector<Value> run_subgraph(const OnnxNode& node, const FileGraph& graph, const std::vector<Value>& inputs,
                                       Lowering& lowering) {
  std::vector<Value> outputs = Frame(node.context().frame, lowering, graph).run(inputs);
  for (const Value& output : outputs)
    if (!output) fail_import("a subgraph gives an optional input that was left out");
  return outputs;
}

inline std::optional<bool> truth_of(const Value& condition) {
  if (!condition.known() || !condition.has_values()) return std::nullopt;
  const Constant& values = known_values(condition);
  if (values.size() != 1) fail_import("a condition must be a single value");
  return values.real_at(0) != 0;
}

inline void lower_if(OnnxNode& node) {
  Lowering& lowering = node.context().lowering;
  const FileGraph &yes = subgraph(node, "then_branch"), &no = subgraph(node, "else_branch");
  std::optional<bool> taken = truth_of(node.input(0));
  const bool guessed = !taken;
  if (guessed) {
    // A branch that cannot be counted in full may be the dearer, so it is the one to show.
    const auto price = [&](const FileGraph& branch) {
      Lowering trial = lowering.trial();
      run_subgraph(node, branch, {}, trial);
      return std::pair(!trial.complete(), trial.flops());
    };
    taken = price(yes) >= price(no);
    lowering.note("the condition of " + in_quotes(node.context().node.label()) +
                  " depends on data; the dearer branch (" + (*taken ? "then" : "else") + ") was counted");
  }
  const std::vector<Value> results = run_subgraph(node, *taken ? yes : no, {}, lowering);
  for (std::size_t i = 0; i < results.size(); ++i) node.output(i, guessed ? lowering.opaque(results[i]) : results[i]);
}

/// The body of a Loop or Scan, and what passes from trip to trip.
class Repetition {
 public:
  /// The body gives `leading` outputs, then the carried ones, then those that are stacked over the trips.
  Repetition(const OnnxNode& node, std::vector<Value> carried, std::size_t leading)
      : node_(node),
        lowering_(node.context().lowering),
        body_(subgraph(node, "body")),
        carried_(std::move(carried)),
        leading_(leading) {
    if (body_.outputs.size() < leading + carried_.size()) fail_import("the body has too few outputs");
    if (!std::ranges::all_of(carried_, [](const Value& value) { return static_cast<bool>(value); }))
      fail_import("a carried input is missing");
    stacked_.resize(body_.outputs.size() - leading - carried_.size());
  }

  /// Forgets the values of what is carried, so that one trip can stand for any.
  [[nodiscard]] std::vector<Value> any_trip(Lowering& lowering, std::vector<Value> before,
                                            const std::vector<Value>& after) const {
    for (const Value& value : carried_) before.push_back(lowering.opaque(lowering.adopt(value)));
    before.insert(before.end(), after.begin(), after.end());
    return before;
  }
  [[nodiscard]] std::vector<Value> next_trip(std::vector<Value> before, const std::vector<Value>& after) const {
    before.insert(before.end(), carried_.begin(), carried_.end());
    before.insert(before.end(), after.begin(), after.end());
    return before;
  }

  /// The body's outputs on a trial of `any_trip`, if every trip is alike: of known, unchanging shapes.
  template <class Inputs>
  [[nodiscard]] std::optional<std::vector<Value>> try_rolled(Lowering& trial, Inputs&& inputs) const {
    std::vector<Value> results = run_subgraph(node_, body_, inputs(trial), trial);
    const auto plain = [](const Value& value) { return value.known() && !value.is_sequence(); };
    if (!std::ranges::all_of(results, plain) || !std::ranges::all_of(carried_, plain)) return std::nullopt;
    for (std::size_t i = 0; i < carried_.size(); ++i)
      if (results[leading_ + i].dims() != carried_[i].dims()) return std::nullopt;
    return results;
  }

  /// Runs one trip that stands for `runs`, and gives the body's first output.
  Value trip(const std::vector<Value>& inputs, Dim runs = 1) {
    const Count outer = lowering_.origin().runs;
    lowering_.origin().runs = outer * runs;
    const std::vector<Value> results = run_subgraph(node_, body_, inputs, lowering_);
    lowering_.origin().runs = outer;
    for (std::size_t i = 0; i < carried_.size(); ++i)
      carried_[i] = runs == 1 ? results[leading_ + i] : lowering_.opaque(results[leading_ + i]);
    for (std::size_t i = 0; i < stacked_.size(); ++i) stacked_[i].push_back(results[leading_ + carried_.size() + i]);
    trips_ += runs;
    return results.empty() ? Value{} : results[0];
  }

  /// Sets the node's outputs. `axes` and `reversed` say how each is stacked: by default in order, along a new first
  /// axis.
  void finish(const Dims& axes = {}, const Dims& reversed = {}) {
    for (std::size_t i = 0; i < carried_.size(); ++i) node_.output(i, carried_[i]);
    for (std::size_t i = 0; i < stacked_.size(); ++i) {
      std::vector<Value>& parts = stacked_[i];
      if (i < reversed.size() && reversed[i] != 0) std::ranges::reverse(parts);
      if (node_.wants(carried_.size() + i))
        node_.output(carried_.size() + i, stack_trips(parts, i < axes.size() ? axes[i] : 0));
    }
  }

  /// Says that the trips are not known. What is carried keeps its shape if `alike`.
  void give_up(bool alike) {
    std::vector<std::optional<TensorSpec<>>> specs(node_.output_count());
    for (std::size_t i = 0; alike && i < std::min(specs.size(), carried_.size()); ++i) specs[i] = carried_[i].spec();
    node_.context().outputs = lowering_.uncounted("the number of trips depends on data; the body was counted " +
                                                      (trips_ == 1 ? "once" : std::to_string(trips_) + " times"),
                                                  carried_, specs);
  }

  [[nodiscard]] Dim trips() const { return trips_; }

 private:
  [[nodiscard]] Value stack_trips(const std::vector<Value>& parts, Dim axis) const {
    if (parts.empty())
      return lowering_.uncounted("a loop without trips has no shape for what it stacks", {}, {std::nullopt})[0];
    for (const Value& part : parts)
      if (!part.known()) return part;
    if (std::cmp_equal(parts.size(), trips_)) return stack(parts, axis);
    const Value one = unsqueeze(lowering_.opaque(parts[0]), {axis});
    Dims shape = one.dims();
    shape[normal_axis(axis, shape.size())] = trips_;
    return expand(one, shape);
  }

  const OnnxNode& node_;
  Lowering& lowering_;
  const FileGraph& body_;
  std::vector<Value> carried_;
  std::size_t leading_;
  std::vector<std::vector<Value>> stacked_;
  Dim trips_ = 0;
};

inline void lower_loop(OnnxNode& node) {
  Lowering& lowering = node.context().lowering;
  const auto& inputs = node.inputs();
  Repetition loop(node, {inputs.begin() + std::min<std::ptrdiff_t>(2, std::ssize(inputs)), inputs.end()}, 1);
  const bool conditional = node.has_input(1), bounded = node.has_input(0);
  const bool limit_known = bounded && node.input(0).known() && node.input(0).has_values();
  const Dim limit = limit_known ? input_integer(node, 0) : largest_dim;
  const auto go_on = [](Lowering& to) {
    return to.constant(Constant{Constant::Kind::boolean, {}, {1}}, ElementType::boolean);
  };
  const auto any_trip = [&](Lowering& to) {
    return loop.any_trip(to, {to.opaque(to.constant(Constant::scalar(0))), go_on(to)}, {});
  };
  std::optional<bool> running = conditional ? truth_of(node.input(1)) : true;

  if (limit_known && limit > unrolled_trips && running == true) {
    Lowering trial = lowering.trial();
    if (const auto results = loop.try_rolled(trial, any_trip);
        results && (!conditional || truth_of((*results)[0]) == true)) {
      loop.trip(any_trip(lowering), limit);
      return loop.finish();
    }
  }
  const bool can_end = bounded ? limit_known : conditional;
  while (can_end && running == true && loop.trips() < limit) {
    const Value condition =
        loop.trip(loop.next_trip({lowering.constant(Constant::scalar(loop.trips())), go_on(lowering)}, {}));
    if (conditional) running = truth_of(condition);
  }
  if (running == false || loop.trips() >= limit) return loop.finish();

  Lowering trial = lowering.trial();
  const bool alike = loop.try_rolled(trial, any_trip).has_value();
  if (loop.trips() == 0) loop.trip(any_trip(lowering));
  loop.give_up(alike);
}

/// Scans `inputs`: the states, then `scanned` tensors.
inline void scan(OnnxNode& node, const std::vector<Value>& inputs, const Dims& directions) {
  const Dim scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail_import("num_scan_inputs is out of range");
  Lowering& lowering = node.context().lowering;
  const std::vector<Value> series(inputs.end() - scanned, inputs.end());
  Dims axes = node.integers("scan_input_axes");
  axes.resize(series.size());
  const Dim trips = series[0].dim(axes[0]);
  const auto items = [&](Lowering& to, Dim trip) {
    std::vector<Value> values;
    for (std::size_t i = 0; i < series.size(); ++i) {
      if (series[i].dim(axes[i]) != trips) fail_import("the scanned inputs differ in length");
      const bool backwards = i < directions.size() && directions[i] != 0;
      values.push_back(pick(to.adopt(series[i]), axes[i], backwards ? trips - 1 - trip : trip));
    }
    return values;
  };
  Repetition loop(node, {inputs.begin(), inputs.end() - scanned}, 0);
  const auto any_trip = [&](Lowering& to) {
    std::vector<Value> values = items(to, 0);
    for (Value& value : values) value = to.opaque(value);
    return loop.any_trip(to, {}, values);
  };
  if (Lowering trial = lowering.trial(); trips > unrolled_trips && loop.try_rolled(trial, any_trip))
    loop.trip(any_trip(lowering), trips);
  while (loop.trips() < trips) loop.trip(loop.next_trip({}, items(lowering, loop.trips())));
  loop.finish(node.integers("scan_output_axes"), node.integers("scan_output_directions"));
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

inline constexpr Rule control_rules[] = {{"If", lower_if}, {"Loop", lower_loop}, {"Scan", lower_scan}};

}  // namespace flopwise::detail::onnx
