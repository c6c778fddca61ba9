#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise::detail {

using ScanOps = OpList<>;

}  // namespace flopwise::detail
