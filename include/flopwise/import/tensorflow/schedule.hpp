// Which steps of a body run, and in what order. A lowered loop (Enter, Merge, Switch, NextIteration, Exit) is the one
// cycle that a graph may have; its steps are gathered in a frame, which runs as a unit.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/order.hpp"
#include "flopwise/import/tensorflow/body.hpp"

namespace flopwise::detail::tf {

/// Whether `op` is `name` or its twin for reference variables.
inline bool is_flow_op(std::string_view op, std::string_view name) {
  return op == name || (op.starts_with("Ref") && op.substr(3) == name);
}

/// Marks the `roots` and all that they wait for. With `data_only`, a control input is followed only from a step
/// without data inputs, whose branch or loop nothing else tells. The search does not go past `ends`.
inline std::vector<bool> feeding(const Body& body, std::vector<std::size_t> roots, bool data_only = false,
                                 std::span<const std::size_t> ends = {}) {
  std::vector<bool> needed(body.steps.size());
  for (const std::size_t end : ends) needed[end] = true;
  while (!roots.empty()) {
    const std::size_t at = roots.back();
    roots.pop_back();
    if (needed[at]) continue;
    needed[at] = true;
    const Step& step = body.steps[at];
    for (const Port input : step.inputs) roots.push_back(input.step);
    if (!data_only || step.inputs.empty()) roots.insert(roots.end(), step.controls.begin(), step.controls.end());
  }
  return needed;
}

/// Marks the `roots` and all that waits for them, along the edges for which `passes(producer, reader)` holds.
std::vector<bool> following(const Body& body, std::vector<std::size_t> roots, const auto& passes) {
  std::vector<std::vector<std::size_t>> readers(body.steps.size());
  for (std::size_t at = 0; at < body.steps.size(); ++at) {
    for (const Port input : body.steps[at].inputs) readers[input.step].push_back(at);
    for (const std::size_t control : body.steps[at].controls) readers[control].push_back(at);
  }
  std::vector<bool> follows(body.steps.size());
  while (!roots.empty()) {
    const std::size_t at = roots.back();
    roots.pop_back();
    if (follows[at]) continue;
    follows[at] = true;
    for (const std::size_t reader : readers[at])
      if (passes(at, reader)) roots.push_back(reader);
  }
  return follows;
}
inline std::vector<bool> following(const Body& body, std::vector<std::size_t> roots) {
  return following(body, std::move(roots), [](std::size_t, std::size_t) { return true; });
}

/// The steps whose mark is `wanted`.
inline std::vector<std::size_t> marked(const std::vector<bool>& marks, bool wanted = true) {
  std::vector<std::size_t> steps;
  for (std::size_t at = 0; at < marks.size(); ++at)
    if (marks[at] == wanted) steps.push_back(at);
  return steps;
}

/// A value that a lowered loop carries from one trip to the next.
struct Carried {
  std::size_t merge = 0;
  Port first;
  Port next;
};

struct Frame {
  std::size_t parent = 0;
  int depth = 0;
  std::string_view name{};
  std::vector<std::size_t> items{};  ///< In running order: steps, and inner frames numbered after the last step.
  std::vector<Carried> carried{};
  std::optional<std::size_t> condition{};  ///< The LoopCond step.
};

/// Frame 0 is the body itself.
using Schedule = std::vector<Frame>;

class Scheduler {
 public:
  Scheduler(const Body& body, const std::vector<bool>& needed, const ImportLimits& limits)
      : body_(body), needed_(needed), limits_(limits), frame_of_(body.steps.size()) {}

  Schedule run() && {
    frames_.emplace_back();
    std::vector<std::size_t> order = sort_steps();
    for (const std::size_t step : order) place(step);
    if (frames_.size() > 1) order = sort_with_frames(order);
    for (const std::size_t item : order) frames_[owner(item)].items.push_back(item);
    return std::move(frames_);
  }

 private:
  [[nodiscard]] bool is(std::size_t step, std::string_view op) const {
    return is_flow_op(body_.steps[step].def.op, op);
  }

  // What a step waits for within one trip.
  [[nodiscard]] std::vector<std::size_t> producers(std::size_t at) const {
    const Step& step = body_.steps[at];
    std::vector<std::size_t> found = step.controls;
    const bool merge = is(at, "Merge");
    for (const Port input : step.inputs)
      if (!merge || !is(input.step, "NextIteration")) found.push_back(input.step);
    return found;
  }

  [[nodiscard]] NodeNamer namer() const {
    return [this](std::size_t item) {
      const std::size_t steps = body_.steps.size();
      return std::string(item < steps ? body_.steps[item].def.name : frames_[item - steps].name);
    };
  }

  [[nodiscard]] std::vector<std::size_t> sort_steps() const {
    Dependencies graph;
    std::vector<std::size_t> roots;
    for (std::size_t at = 0; at < body_.steps.size(); ++at) {
      graph.add_node();
      if (!needed_[at]) continue;
      if (const Step& step = body_.steps[at]; !step.missing.empty())
        refuse_file("node " + in_quotes(step.def.name) + " reads " + in_quotes(step.missing) + ", which no node gives");
      roots.push_back(at);
      for (const std::size_t producer : producers(at)) graph.add_producer(producer);
    }
    return producers_first(graph, roots, namer());
  }

  // The frame in which a step's outputs are seen. Enter and Exit both belong to their loop.
  [[nodiscard]] std::size_t seen_in(std::size_t step) const {
    return frame_of_[step] != 0 && is(step, "Exit") ? frames_[frame_of_[step]].parent : frame_of_[step];
  }

  void place(std::size_t at) {
    const Step& step = body_.steps[at];
    std::size_t frame = 0;
    if (frames_.size() > 1)
      for (const std::size_t producer : producers(at))
        if (frames_[seen_in(producer)].depth > frames_[frame].depth) frame = seen_in(producer);
    if (is(at, "Enter")) frame = inner_frame(frame, step.def.text("frame_name"));
    frame_of_[at] = frame;
    if (step.def.op == "LoopCond") frames_[frame].condition = at;
    if (!is(at, "Merge")) return;
    const auto back = std::ranges::find_if(step.inputs, [&](Port input) { return is(input.step, "NextIteration"); });
    if (back == step.inputs.end()) return;
    const Port first = step.inputs[back == step.inputs.begin() ? step.inputs.size() - 1 : 0];
    if (frame == 0 || step.inputs.size() != 2 || !is(first.step, "Enter"))
      refuse_file("the graph has a cycle through node " + in_quotes(step.def.name) + ", which is not a loop's Merge");
    frames_[frame].carried.push_back({at, first, *back});
  }

  std::size_t inner_frame(std::size_t parent, std::string_view name) {
    const auto [found, is_new] = frame_numbers_.try_emplace({parent, name}, frames_.size());
    if (is_new) frames_.push_back({parent, frames_[parent].depth + 1, name});
    check_nesting(frames_[found->second].depth, limits_);
    return found->second;
  }

  [[nodiscard]] std::size_t owner(std::size_t item) const {
    return item < body_.steps.size() ? frame_of_[item] : frames_[item - body_.steps.size()].parent;
  }

  // An edge between frames orders the two items that stand for its ends in the innermost frame around both.
  [[nodiscard]] std::vector<std::size_t> sort_with_frames(const std::vector<std::size_t>& steps) const {
    const std::size_t first_frame = body_.steps.size();
    std::vector<std::vector<std::size_t>> waits(first_frame + frames_.size());
    std::vector<std::size_t> roots;
    for (const std::size_t step : steps) {
      roots.push_back(step);
      if (frame_of_[step] != 0) roots.push_back(first_frame + frame_of_[step]);
      for (std::size_t from : producers(step)) {
        std::size_t to = step;
        while (owner(from) != owner(to)) {
          std::size_t& deeper = frames_[owner(from)].depth > frames_[owner(to)].depth ? from : to;
          deeper = first_frame + owner(deeper);
        }
        if (from != to) waits[to].push_back(from);
      }
    }
    Dependencies graph;
    for (const auto& item : waits) {
      graph.add_node();
      for (const std::size_t producer : item) graph.add_producer(producer);
    }
    return producers_first(graph, roots, namer());
  }

  const Body& body_;
  const std::vector<bool>& needed_;
  const ImportLimits& limits_;
  std::vector<std::size_t> frame_of_;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> frame_numbers_;
  Schedule frames_;
};

/// Orders the `needed` steps, which must include all that they wait for. Refuses cycles and dangling inputs.
inline Schedule make_schedule(const Body& body, const std::vector<bool>& needed, const ImportLimits& limits) {
  return Scheduler(body, needed, limits).run();
}

}  // namespace flopwise::detail::tf
