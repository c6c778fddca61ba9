// The cases of the ops in ops/imported_ops.hpp.
#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_imported_cases(Cases& /*cases*/) {}

}  // namespace op_cases
