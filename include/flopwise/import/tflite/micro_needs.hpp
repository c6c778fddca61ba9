// The blocks that TensorFlow Lite Micro plans for a file.
#pragma once

#include "flopwise/import/tflite/file.hpp"
#include "flopwise/model/arena_needs.hpp"

namespace flopwise::detail::tflite {

inline ArenaNeeds micro_needs(const File& /*file*/, const InferredShapes& /*inferred*/) { return {.complete = false}; }

}  // namespace flopwise::detail::tflite
