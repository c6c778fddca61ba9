// The cases of the ops in ops/training_ops.hpp.
#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_training_cases(Cases& /*cases*/) {}

}  // namespace op_cases
