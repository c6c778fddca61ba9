// Reads a file of the user's own times, whichever tool wrote it, for `correlate` and `calibrate --from`.
#pragma once

#include <string>

#include "flopwise/latency/measurements.hpp"
#include "model_flags.hpp"

namespace flopwise::cli {

/// Above this share of unmatched time, a result is incomplete.
inline constexpr double most_unmatched = 0.05;

/// Declares `--input`, `--batch` and `--dim`, for the model of an onnxruntime profile.
void add_profile_size_flags(CLI::App& app, ModelFlags& flags);

/// The kind of file is told by its content. Only an onnxruntime profile has a `model`. Some time is always matched,
/// and an error names the file.
detail::Measurements read_measurements(const std::string& path, const ModelFlags& model);

}  // namespace flopwise::cli
