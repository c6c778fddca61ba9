// `calibrate --from` on kernels that were timed on a GPU, as Python's `flopwise.calibrate` writes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user_timings.hpp"

namespace flopwise::cli {

/// Nothing if the files are of another kind. An error names its file.
std::optional<UserFit> fit_gpu_probes(const std::vector<std::string>& paths);

}  // namespace flopwise::cli
