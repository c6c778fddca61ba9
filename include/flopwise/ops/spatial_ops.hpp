#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise::detail {

using SpatialOps = OpList<>;

}  // namespace flopwise::detail
