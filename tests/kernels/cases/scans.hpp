#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_scan_cases(Cases& /*cases*/) {}

}  // namespace op_cases
