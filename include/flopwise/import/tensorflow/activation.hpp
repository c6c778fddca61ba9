// The values of one run of a graph or function, and the parts of a lowered loop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "flopwise/import/tensorflow/emitter.hpp"
#include "flopwise/import/tensorflow/schedule.hpp"

namespace flopwise::detail::tf {

struct Activation {
  const Body* body;
  const Schedule* schedule;
  std::vector<Outcome> outcomes;
  std::string prefix;                        ///< Of its nodes' names.
  const std::vector<bool>* setup = nullptr;  ///< By step; a function's nodes are as their caller.

  Activation(const Body& steps, const Schedule& order) : body(&steps), schedule(&order), outcomes(steps.steps.size()) {}

  /// Sets a step's output from outside, so that the step is not run.
  void give(std::size_t step, const Value& value) {
    outcomes[step] = {{value}};
    outcomes[step].given = true;
  }

  /// A loop's Switch passes its value to the body and to the Exit alike; `count_loop` decides which runs.
  void open_gate(std::size_t step) {
    give(step, value(body->steps[step].inputs.front()));
    outcomes[step].values.push_back(outcomes[step].values.front());
  }

  [[nodiscard]] const Value& value(Port port) const {
    const Outcome& outcome = outcomes[port.step];
    if (port.index < outcome.values.size()) return outcome.values[port.index];
    if (!outcome.values.empty())
      fail_import("node " + in_quotes(body->steps[port.step].def.name) + " has no output " +
                  std::to_string(port.index));
    static const Value unknown, opaque = Value::opaque(), dead = Value::opaque(true);
    if (outcome.dead) return dead;
    return outcome.opaque ? opaque : unknown;
  }

  [[nodiscard]] Values inputs(const Step& step) const {
    Values values;
    values.reserve(step.inputs.size());
    for (const Port port : step.inputs) values.push_back(value(port));
    return values;
  }

  /// Whether a step lies on the side of a Switch that is not taken.
  [[nodiscard]] bool is_dead(const Step& step) const {
    if (step.def.op == "ControlTrigger") return false;
    return std::ranges::any_of(step.inputs, [&](Port port) { return value(port).dead; }) ||
           std::ranges::any_of(step.controls, [&](std::size_t control) { return outcomes[control].dead; });
  }

  /// The predicate of a Switch that runs, if it depends on data.
  [[nodiscard]] const Value* open_predicate(std::size_t at) const {
    const Step& step = body->steps[at];
    if (!is_flow_op(step.def.op, "Switch") || step.inputs.size() != 2 || is_dead(step)) return nullptr;
    return truth(value(step.inputs[1])) ? nullptr : &value(step.inputs[1]);
  }

  [[nodiscard]] bool has_marked_step(std::size_t frame, const std::vector<bool>& marks) const {
    const auto condition = (*schedule)[frame].condition;
    return !condition || marks[*condition];
  }
};

/// Passes on the input that is alive. What a guessed branch gives is not known for certain, but sizes are taken from
/// it.
inline Outcome merge(const Values& in, Emitter& out) {
  if (in.empty()) fail_import("node " + in_quotes(out.site.name) + " merges nothing");
  const auto alive = std::ranges::find(in, false, &Value::dead);
  const auto taken = alive == in.end() ? in.begin() : alive;
  Outcome result{{*taken, out.constant(Constant::scalar(taken - in.begin()), ElementType::int32)}};
  if (alive == in.end()) result.kill();
  return result;
}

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
  if (!frame.condition) fail_import("loop " + in_quotes(frame.name) + " has no LoopCond node");
  FrameParts parts;
  for (const std::size_t item : frame.items) {
    if (item >= body.steps.size()) continue;
    const Step& step = body.steps[item];
    const bool enter = is_flow_op(step.def.op, "Enter"), exit = is_flow_op(step.def.op, "Exit");
    if ((enter || exit) && step.inputs.empty()) fail_import("node " + in_quotes(step.def.name) + " has no input");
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
