// Ops that model files need beyond those of the other lists.
#pragma once

#include "flopwise/core/op.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/running.hpp"

namespace flopwise::detail {

using ImportedOps = OpList<CumProd, NonZero, RandomFill>;

}  // namespace flopwise::detail
