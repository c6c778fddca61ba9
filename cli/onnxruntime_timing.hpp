// `time --engine onnxruntime`
#pragma once

#include <optional>
#include <string>

#include "engine_flags.hpp"
#include "flopwise/eigen/timing.hpp"
#include "model_flags.hpp"

namespace flopwise::cli {

struct EngineTiming {
  Measurement timed;  ///< Its `seconds` are those of the fastest whole pass. The notes say what was run.
  std::string device;
  std::optional<std::string> noise;
};

/// Refuses the flags that change what a model counts as, but not what onnxruntime would run.
void refuse_for_onnxruntime(const ModelFlags& model);

/// `graph` is what `model` loads.
EngineTiming time_in_onnxruntime(const Graph& graph, const ModelFlags& model, const EngineFlags& engine,
                                 const TimingOptions& options);

}  // namespace flopwise::cli
