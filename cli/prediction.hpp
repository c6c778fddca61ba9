// A model's time on a device, as predict reports it and as count --device adds it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "flopwise/report/latency_entries.hpp"
#include "model_flags.hpp"

namespace flopwise::cli {

/// How a GPU runs the model.
struct RunSettings {
  std::optional<TrainingOptions> train{};
  std::optional<Execution> engine{};  ///< By default the model's usual one.
  bool keep_scores = false;
  bool flash_attention_2 = false;
};

struct Prediction {
  std::shared_ptr<const Graph> model;  ///< As it was loaded, and perhaps fused.
  std::shared_ptr<const Graph> timed;  ///< The same, or the graph of its training step.
  Latency latency;
  LatencyReportOptions options;
  std::size_t without_backward = 0;  ///< Nodes of a training step that lack a backward rule.
};

/// Predicts the time, and describes it in a copy of `shown`. `loaded` is the graph of `flags`, if the caller has it.
Prediction predict_model(ModelFlags flags, Device device, const RunSettings& settings, LatencyReportOptions shown = {},
                         std::shared_ptr<const Graph> loaded = nullptr);

}  // namespace flopwise::cli
