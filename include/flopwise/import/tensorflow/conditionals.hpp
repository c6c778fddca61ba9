// How far a lowered conditional reaches. Switch and Merge nodes have no bounds of their own, and trying both sides of
// each conditional on all that follows it would take quadratic time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/schedule.hpp"

namespace flopwise::detail::tf {

/// All that one predicate decides within a frame.
struct Reach {
  std::size_t end = 0;                ///< The position after the last item that it decides.
  std::vector<std::size_t> merges{};  ///< Where its sides meet again.
};

class Conditionals {
 public:
  Conditionals(const Body& body, const Schedule& schedule)
      : body_(body), readers_(body.steps.size()), places_(body.steps.size() + schedule.size()) {
    for (std::size_t frame = 0; frame < schedule.size(); ++frame) {
      for (std::size_t position = 0; const std::size_t item : schedule[frame].items) {
        places_[item] = {frame, position++};
        if (item >= body.steps.size()) continue;
        for (const Port input : body.steps[item].inputs) readers_[input.step].push_back({item, input.index});
        for (const std::size_t control : body.steps[item].controls) readers_[control].push_back({item, 0});
      }
    }
  }

  /// Follows what the step `predicate` gives as far as the Merges. Past one, only its second output tells the side.
  const Reach& reach(std::size_t predicate, std::size_t frame) {
    const auto [found, is_new] = reaches_.try_emplace({predicate, frame});
    Reach& result = found->second;
    std::unordered_set<std::size_t> seen{predicate};
    for (std::vector<std::size_t> open(is_new ? 1 : 0, predicate); !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      const bool joins = at != predicate && is_flow_op(body_.steps[at].def.op, "Merge");
      if (const auto position = position_in(frame, at)) result.end = std::max(result.end, *position + 1);
      if (joins && places_[at].frame == frame) result.merges.push_back(at);
      // The Merge of a loop inside a side is passed, as the side goes on after the loop.
      const bool stops = joins && !is_loop_head(at);
      for (const Port reader : readers_[at])
        if ((!stops || reader.index != 0) && seen.insert(reader.step).second) open.push_back(reader.step);
    }
    return result;
  }

 private:
  struct Place {
    std::size_t frame = 0, position = 0;
  };

  [[nodiscard]] bool is_loop_head(std::size_t merge) const {
    return std::ranges::any_of(body_.steps[merge].inputs,
                               [&](Port input) { return is_flow_op(body_.steps[input.step].def.op, "NextIteration"); });
  }

  // The position of a step, or of the loop around it; nothing if it lies outside the frame.
  [[nodiscard]] std::optional<std::size_t> position_in(std::size_t frame, std::size_t item) const {
    for (; places_[item].frame != frame; item = body_.steps.size() + places_[item].frame)
      if (places_[item].frame == 0) return std::nullopt;
    return places_[item].position;
  }

  const Body& body_;
  std::vector<std::vector<Port>> readers_;  // By step: each reader, with the output that it reads.
  std::vector<Place> places_;               // By item.
  std::map<std::pair<std::size_t, std::size_t>, Reach> reaches_;
};

}  // namespace flopwise::detail::tf
