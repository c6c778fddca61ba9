// Seeks the longest context and the largest batch that fit in a memory, by counting the model at other sizes.
#pragma once

#include "flopwise/report/options.hpp"
#include "model_flags.hpp"

namespace flopwise::cli {

/// `graph` is what `flags` load. It gets a note for a size that cannot be varied.
MemoryFit seek_fit(const ModelFlags& flags, Graph& graph, ReportOptions options, Count memory_bytes);

}  // namespace flopwise::cli
