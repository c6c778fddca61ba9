// The gradient and update ops that training graphs hold.
#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise::detail {

using TrainingOps = OpList<>;

}  // namespace flopwise::detail
