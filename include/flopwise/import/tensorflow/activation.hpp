// The values of one run of a graph or function, and the parts of a lowered loop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "flopwise/import/tensorflow/rules.hpp"
#include "flopwise/import/tensorflow/schedule.hpp"

namespace flopwise::detail::tf {

/// What a step gave.
struct StepState : Outcome {
  bool given = false;                      ///< Set from outside, so that the step is not run.
  bool dead = false;                       ///< It lies on the side of a Switch that is not taken.
  std::optional<std::size_t> dead_port{};  ///< Of a Switch, that side.
};

/// Whether all that reads a Merge costs the same after either of two runs of it.
inline bool leads_to_same_work(const StepState& a, const StepState& b) {
  if (a.dead || b.dead || a.values.empty() || b.values.empty()) return a.dead == b.dead;
  const Value &x = real_part(a.values[0]), &y = real_part(b.values[0]);
  if (!is_tensor(x) || !is_tensor(y)) return &x.facts() == &y.facts() || (is_opaque_handle(x) && is_opaque_handle(y));
  return x.lengths() == y.lengths() && (is_float(x.type()) || !(x.has_values() || y.has_values()) || same_values(x, y));
}

struct Activation {
  const Body* body;
  const Schedule* schedule;
  std::vector<StepState> states;
  Value unknown;                             ///< What a step gives that was not run, or could not be.
  std::string prefix;                        ///< Of its nodes' names.
  const std::vector<bool>* setup = nullptr;  ///< By step; a function's nodes are as their caller.

  Activation(Lowering& lowering, const Body& steps, const Schedule& order)
      : body(&steps),
        schedule(&order),
        states(steps.steps.size()),
        unknown(lowering.unknown({}, "the shape of an input is not known")) {}

  [[nodiscard]] std::string name_of(std::size_t step) const {
    const std::string_view name = body->steps[step].def.name;
    return name.starts_with(prefix) ? std::string(name) : prefix + std::string(name);
  }

  void give(std::size_t step, Value value) { states[step] = {{{std::move(value)}}, true}; }

  /// A loop's Switch passes its value to the body and to the Exit alike; `count_loop` decides which runs.
  void open_gate(std::size_t step) { states[step] = {{.each = value(body->steps[step].inputs.front())}, true}; }

  [[nodiscard]] const Value& value(Port port) const {
    const StepState& state = states[port.step];
    if (port.index < state.values.size()) return state.values[port.index];
    if (!state.values.empty() && !state.each)
      refuse_file("node " + in_quotes(body->steps[port.step].def.name) + " has no output " +
                  std::to_string(port.index));
    return state.each ? state.each : unknown;
  }

  [[nodiscard]] Values inputs(const Step& step) const {
    Values values;
    values.reserve(step.inputs.size());
    for (const Port port : step.inputs) values.push_back(value(port));
    return values;
  }

  [[nodiscard]] bool is_dead(Port port) const {
    return states[port.step].dead || states[port.step].dead_port == port.index;
  }
  [[nodiscard]] bool is_dead(const Step& step) const {
    if (step.def.op == "ControlTrigger") return false;
    return std::ranges::any_of(step.inputs, [&](Port port) { return is_dead(port); }) ||
           std::ranges::any_of(step.controls, [&](std::size_t control) { return states[control].dead; });
  }

  /// The predicate of a Switch that runs, if it depends on data.
  [[nodiscard]] const Value* open_predicate(std::size_t at) const {
    const Step& step = body->steps[at];
    if (!is_flow_op(step.def.op, "Switch") || step.inputs.size() != 2 || is_dead(step)) return nullptr;
    return truth(value(step.inputs[1])) ? nullptr : &value(step.inputs[1]);
  }

  /// Passes on the input that is alive. What a guessed branch gives is not known for certain, but sizes are taken from
  /// it.
  [[nodiscard]] StepState merge(const Step& step) const {
    if (step.inputs.empty()) refuse_file("node " + in_quotes(step.def.name) + " merges nothing");
    const auto alive = std::ranges::find_if(step.inputs, [&](Port port) { return !is_dead(port); });
    const auto taken = alive == step.inputs.end() ? step.inputs.begin() : alive;
    const Value index = unknown.lowering().constant(Constant::scalar(taken - step.inputs.begin()), ElementType::int32);
    return {{{value(*taken), index}}, false, alive == step.inputs.end()};
  }

  [[nodiscard]] bool has_marked_step(std::size_t frame, const std::vector<bool>& marks) const {
    const auto condition = (*schedule)[frame].condition;
    return !condition || marks[*condition];
  }
};

/// The steps of a lowered loop by their part in it. The masks are by step.
struct FrameParts {
  std::vector<std::size_t> enters, gates, exits;
  std::vector<bool> test;     ///< What the condition needs.
  std::vector<bool> advance;  ///< The rest of a trip.

  /// What a trip needs for the `wanted` carried values alone.
  [[nodiscard]] std::vector<bool> slice(const Body& body, const Frame& frame, const std::vector<bool>& wanted) const {
    std::vector<std::size_t> roots;
    for (std::size_t i = 0; i < wanted.size(); ++i)
      if (wanted[i]) roots.push_back(frame.carried[i].next.step);
    std::vector<bool> marks = feeding(body, roots, true, gates);
    for (std::size_t step = 0; step < marks.size(); ++step) marks[step] = marks[step] && advance[step];
    return marks;
  }
};

inline FrameParts split_frame(const Body& body, const Schedule& schedule, std::size_t number) {
  const Frame& frame = schedule[number];
  if (!frame.condition) refuse_file("loop " + in_quotes(frame.name) + " has no LoopCond node");
  FrameParts parts;
  for (const std::size_t item : frame.items) {
    if (item >= body.steps.size()) continue;
    const Step& step = body.steps[item];
    const bool enter = is_flow_op(step.def.op, "Enter"), exit = is_flow_op(step.def.op, "Exit");
    if ((enter || exit) && step.inputs.empty()) refuse_file("node " + in_quotes(step.def.name) + " has no input");
    if (enter) parts.enters.push_back(item);
    if (exit) parts.exits.push_back(item);
    if (is_flow_op(step.def.op, "Switch") && step.inputs.size() == 2 && step.inputs[1].step == frame.condition)
      parts.gates.push_back(item);
  }
  std::vector<std::size_t> ends = parts.enters;
  for (const Carried& carried : frame.carried) ends.push_back(carried.merge);
  parts.test = feeding(body, {*frame.condition}, false, ends);
  parts.advance = parts.test;
  parts.advance.flip();
  for (const std::size_t exit : parts.exits) parts.advance[exit] = false;
  return parts;
}

}  // namespace flopwise::detail::tf
