#pragma once

#include "basic.hpp"
#include "imported.hpp"
#include "scans.hpp"
#include "sequence.hpp"
#include "spatial.hpp"

namespace op_cases {

inline Cases all_cases() {
  Cases cases;
  add_basic_cases(cases);
  add_sequence_cases(cases);
  add_scan_cases(cases);
  add_spatial_cases(cases);
  add_imported_cases(cases);
  return cases;
}

}  // namespace op_cases
