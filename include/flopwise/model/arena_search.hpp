// The planner `best`.
#pragma once

#include "flopwise/model/arena_fit.hpp"

namespace flopwise::detail::arena {

constexpr Offsets best_offsets(const Timeline& timeline) {
  return first_fit(timeline, micro_order(timeline), Offsets(timeline.size(), unplaced));
}

}  // namespace flopwise::detail::arena
