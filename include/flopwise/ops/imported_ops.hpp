// Ops that model files need beyond those of the other lists.
#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise::detail {

using ImportedOps = OpList<>;

}  // namespace flopwise::detail
