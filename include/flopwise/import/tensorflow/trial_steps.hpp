// Keras calls the cell of a recurrent layer once before its loop, only to learn the shape of its output. A frozen graph
// keeps that trial step, though nothing reads it and TensorFlow never runs it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "flopwise/import/tensorflow/boundary.hpp"

namespace flopwise::detail::tf {

/// Marks the steps that feed only dead ends which lie in a recurrent layer's scope and do not follow from its loop.
/// It is empty if there are none.
inline std::vector<bool> trial_steps(const Body& body) {
  std::unordered_set<std::string_view> layers;
  std::vector<std::size_t> loops;
  for (std::size_t at = 0; at < body.steps.size(); ++at) {
    const NodeDef& def = body.steps[at].def;
    if (def.op == "TensorListFromTensor")
      if (const std::size_t end = def.name.rfind("/TensorArrayUnstack"); end != std::string_view::npos)
        layers.insert(def.name.substr(0, end));
    if (def.op == "While" || def.op == "StatelessWhile" || def.op == "LoopCond") loops.push_back(at);
  }
  if (layers.empty()) return {};

  // The loop of an earlier layer feeds a trial step, so only the layer's own loop tells a result from one.
  std::vector<std::string_view> layer_of(body.steps.size());
  for (std::size_t at = 0; at < body.steps.size(); ++at) {
    const std::string_view name = body.steps[at].def.name;
    for (std::size_t end = name.find('/'), depth = 0; end != std::string_view::npos && depth < 64; ++depth) {
      if (layers.contains(name.substr(0, end))) layer_of[at] = name.substr(0, end);
      end = name.find('/', end + 1);
    }
  }
  const std::vector<bool> after_loop =
      following(body, loops, [&](std::size_t from, std::size_t to) { return layer_of[from] == layer_of[to]; });

  std::vector<std::size_t> dead_ends, results;
  for (const std::size_t sink : sinks(body)) {
    const Step& step = body.steps[sink];
    const bool inside = !layer_of[sink].empty() && !after_loop[sink];
    // Spare reads of a weight are dead ends too, but no sign of a trial step.
    if (inside && !step.inputs.empty() && step.def.op != "Identity") dead_ends.push_back(sink);
    if (!inside) results.push_back(sink);
  }
  if (dead_ends.empty() || results.empty()) return {};
  std::vector<bool> trial = feeding(body, dead_ends);
  const std::vector<bool> used = feeding(body, results);
  for (std::size_t at = 0; at < trial.size(); ++at) trial[at] = trial[at] && !used[at];
  return trial;
}

}  // namespace flopwise::detail::tf
