// The cases of the ops in ops/sequence_ops.hpp.
#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_sequence_cases(Cases& /*cases*/) {}

}  // namespace op_cases
