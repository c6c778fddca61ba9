#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_spatial_cases(Cases& /*cases*/) {}

}  // namespace op_cases
