// Writes a sweep as a table, Markdown, CSV or JSON. sweep_plot.hpp draws it.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "flopwise/report/sweep.hpp"

namespace flopwise {
namespace detail {

template <class = void>
std::vector<std::string> sweep_notes(const Sweep& sweep);
template <class = void>
void write_sweep_table(std::ostream& out, const Sweep& sweep);
template <class = void>
void write_sweep_markdown(std::ostream& out, const Sweep& sweep);
template <class = void>
void write_sweep_csv(std::ostream& out, const Sweep& sweep);
template <class = void>
void write_sweep_json(std::ostream& out, const Sweep& sweep);

}  // namespace detail

/// The notes of all points, each once. One that does not hold at every point names the first at which it does.
inline std::vector<std::string> notes_of(const Sweep& sweep) { return detail::sweep_notes(sweep); }

/// A row for each point, in readable units.
inline void write_table(std::ostream& out, const Sweep& sweep) { detail::write_sweep_table(out, sweep); }

/// The same rows with exact counts.
inline void write_markdown(std::ostream& out, const Sweep& sweep) { detail::write_sweep_markdown(out, sweep); }

/// The sizes, every total under its JSON key, and `complete`. It has no notes.
inline void write_csv(std::ostream& out, const Sweep& sweep) { detail::write_sweep_csv(out, sweep); }

/// Everything, as exact integers.
inline void write_json(std::ostream& out, const Sweep& sweep) { detail::write_sweep_json(out, sweep); }

/// Writes the table.
inline std::ostream& operator<<(std::ostream& out, const Sweep& sweep) {
  write_table(out, sweep);
  return out;
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/sweep_report_inl.hpp"
#endif
