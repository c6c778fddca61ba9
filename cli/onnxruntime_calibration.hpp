// `calibrate --engine onnxruntime`
#pragma once

#include <functional>

#include "engine_flags.hpp"
#include "flopwise/eigen/calibration/cross_validation.hpp"

namespace flopwise::cli {

/// Times random networks in onnxruntime, and fits a device to them. Its roofline is left at zero.
Calibration calibrate_onnxruntime(const EngineFlags& engine, double seconds,
                                  const std::function<void(double)>& progress);

}  // namespace flopwise::cli
