// Draws a sweep as one SVG file that needs nothing else.
#pragma once

#include <ostream>

#include "flopwise/report/sweep_report.hpp"

namespace flopwise {
namespace detail::plot {

template <class = void>
void draw_sweep(std::ostream& out, const Sweep& sweep);

}  // namespace detail::plot

/// Plots FLOPs, the peak of activations and any cache against the axis with the most sizes; of a training step, its
/// FLOPs and its total memory. Each combination of the other axes is a line.
inline void write_svg(std::ostream& out, const Sweep& sweep) { detail::plot::draw_sweep(out, sweep); }

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/sweep_plot_inl.hpp"
#endif
