// The ops of transformers and recurrent networks, quantization and losses.
#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise::detail {

using SequenceOps = OpList<>;

}  // namespace flopwise::detail
