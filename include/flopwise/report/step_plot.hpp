// Draws the memory of a training step, part upon part.
#pragma once

#include <ostream>

#include "flopwise/training/result.hpp"

namespace flopwise {
namespace detail::plot {

template <class = void>
void draw_step(std::ostream& out, const TrainingStep& step);

}  // namespace detail::plot

/// Draws a step's memory from node to node, with its parts stacked, as one SVG file that needs nothing else.
inline void write_svg(std::ostream& out, const TrainingStep& step) { detail::plot::draw_step(out, step); }

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/step_plot_inl.hpp"
#endif
