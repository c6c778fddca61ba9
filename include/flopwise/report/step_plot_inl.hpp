// The definition of `draw_step`.
#pragma once

#include <ostream>

#include "flopwise/report/step_picture.hpp"

namespace flopwise::detail::plot {

template <class>
void draw_step(std::ostream& out, const TrainingStep& step) {
  out << StepPlot(step).draw(false);
}

}  // namespace flopwise::detail::plot
