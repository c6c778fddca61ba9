// The counts of users' own code, written for people.
#pragma once

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "flopwise/eigen/code_check.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {
namespace detail {

inline TextTable checked_parts_table(const CodeCheck& check) {
  TextTable table({{"Part", CellKind::text}, {"Described MACs"}, {"Executed MACs"}, {"Result", CellKind::text}});
  for (const PartCheck& part : check.parts)
    table.add_row({part.name(), with_commas(part.described.macs), with_commas(part.executed.macs),
                   part.agrees() ? "agrees" : "differs"});
  return table;
}

inline TextTable checked_totals_table(const CodeCheck& check) {
  TextTable table({{"Operations", CellKind::text}, {"Described"}, {"Executed"}});
  const ArithmeticCounts described = check.described();
  const ArithmeticCounts executed = check.executed();
  for (const auto& [word, kind] : ArithmeticCounts::kinds())
    table.add_row({word, with_commas(described.*kind), with_commas(executed.*kind)});
  return table;
}

inline TextTable regions_table(const RegionCounts& counts) {
  std::vector<TableColumn> columns{{"Region", CellKind::text}};
  for (const auto& kind : ArithmeticCounts::kinds()) columns.push_back({kind.first});
  TextTable table(columns);
  const auto add_row = [&](const std::string& name, const ArithmeticCounts& work) {
    Cells cells{name};
    for (const auto& kind : ArithmeticCounts::kinds()) cells.push_back(with_commas(work.*kind.second));
    table.add_row(cells);
  };
  for (const auto& [path, own] : counts.regions)
    if (own != ArithmeticCounts{}) add_row(path.empty() ? top_level_name : path, own);
  table.add_rule();
  add_row("Total", counts.total());
  return table;
}

}  // namespace detail

/// Writes each part's MACs and verdict, the totals by kind of operation, and then what differs.
inline void write_table(std::ostream& out, const CodeCheck& check) {
  detail::checked_parts_table(check).write_aligned(out);
  detail::checked_totals_table(check).write_aligned(out << '\n');
  out << '\n' << (check.ok() ? "Every count agrees.\n" : check.message());
}

/// Writes the own work of each region that has any, and the total.
inline void write_table(std::ostream& out, const RegionCounts& counts) {
  detail::regions_table(counts).write_aligned(out);
}

/// `write_table`.
///@{
inline std::ostream& operator<<(std::ostream& out, const CodeCheck& check) { return write_table(out, check), out; }
inline std::ostream& operator<<(std::ostream& out, const RegionCounts& counts) { return write_table(out, counts), out; }
///@}

}  // namespace flopwise
