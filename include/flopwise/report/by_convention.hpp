// The FLOPs of each op under every convention, and where they differ from what is executed.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/report/content.hpp"
#include "flopwise/report/text_table.hpp"

namespace flopwise::detail {

// A node from a file goes by its op's name there, as it does in the other tools.
inline std::string op_name_in_file(const Node& node) {
  return node.source_op.empty() ? std::string(node.op_name()) : node.source_op;
}

// The element whose `name` is given, appended if there is none yet. `positions` belongs to `list`.
template <class Entry>
Entry& entry_named(std::vector<Entry>& list, std::unordered_map<std::string, std::size_t>& positions,
                   const std::string& name) {
  const auto [position, added] = positions.try_emplace(name, list.size());
  if (added) list.push_back({name});
  return list[position->second];
}

struct OpUnderConventions {
  std::string name;
  std::array<Figures, all_conventions.size()> sums{};
};

// The dearest op first, and the totals last. An op that is free under every convention is left out.
inline std::vector<OpUnderConventions> ops_under_conventions(const ReportContent& content) {
  std::vector<OpUnderConventions> ops;
  std::unordered_map<std::string, std::size_t> positions;
  OpUnderConventions total{"Total"};
  for (const NodeId id : content.chosen()) {
    OpUnderConventions& op = entry_named(ops, positions, op_name_in_file(content.node(id)));
    for (std::size_t i = 0; i < all_conventions.size(); ++i) {
      const Figure flops = content.flops_of(id, all_conventions[i]);
      const Figures one{.flops = flops.value,
                        .nodes = 1,
                        .without_flops = flops.if_any() ? 0U : 1U,
                        .worst_case = content.graph().assumes_worst_case()};
      op.sums[i] += one;
      total.sums[i] += one;
    }
  }
  std::erase_if(ops, [](const OpUnderConventions& op) {
    return std::all_of(op.sums.begin(), op.sums.end(), [](const Figures& sum) { return sum.forward() == Figure{}; });
  });
  std::sort(ops.begin(), ops.end(), [](const OpUnderConventions& a, const OpUnderConventions& b) {
    return a.sums[0].flops != b.sums[0].flops ? a.sums[0].flops > b.sums[0].flops : a.name < b.name;
  });
  ops.push_back(std::move(total));
  for (OpUnderConventions& op : ops)
    for (Figures& sum : op.sums) sum = sum.for_one_of(content.samples());
  return ops;
}

// `cell_of(figure)` gives the text of each count.
template <class CellOf>
TextTable conventions_table(const ReportContent& content, CellOf cell_of) {
  const bool csv = content.options().format == Format::csv;
  std::vector<TableColumn> columns{{csv ? "op" : "Op", CellKind::text}};
  for (const Convention convention : all_conventions) columns.push_back({std::string(name_of(convention))});
  TextTable table(columns);
  const std::vector<OpUnderConventions> ops = ops_under_conventions(content);
  for (const OpUnderConventions& op : ops) {
    if (&op == &ops.back() && csv) break;  // so that a column can be summed
    if (&op == &ops.back()) table.add_rule();
    Cells cells{op.name};
    for (const Figures& sum : op.sums) cells.push_back(cell_of(sum.forward()));
    table.add_row(std::move(cells));
  }
  return table;
}

// One cause of a convention's difference from what is executed.
struct Discrepancy {
  std::string name;  // the cause, in words that follow the tool's name
  Count flops{};
  std::vector<std::string> ops{};
};

// The largest first. Together they are the whole difference on the nodes that both sides count.
inline std::vector<Discrepancy> discrepancies(const ReportContent& content, Convention convention) {
  const auto for_each_difference = [&](auto visit) {
    for (const NodeId id : content.chosen()) {
      const Figure theirs = content.flops_of(id, convention);
      const Figure ours = content.flops_of(id, Convention::executed);
      if (!theirs.if_any() || !ours.if_any() || theirs == ours) continue;
      const char* why =
          content.node(id).setup ? "counts initializers and savers" : content.readings().under(convention)[id].why;
      visit(op_name_in_file(content.node(id)), std::string(why), theirs.value - ours.value);
    }
  };
  // A node of a file may have become several here, of which only one gives the reason.
  std::unordered_map<std::string, std::string> reason_of_op;
  for_each_difference([&](const std::string& op, const std::string& why, Count /*flops*/) {
    if (!why.empty()) reason_of_op.try_emplace(op, why);
  });
  std::vector<Discrepancy> causes;
  std::unordered_map<std::string, std::size_t> positions;
  for_each_difference([&](const std::string& op, const std::string& why, Count flops) {
    const std::string& usual = reason_of_op.try_emplace(op, "has a formula of its own").first->second;
    Discrepancy& cause = entry_named(causes, positions, why.empty() ? usual : why);
    cause.flops += flops;
    if (std::find(cause.ops.begin(), cause.ops.end(), op) == cause.ops.end()) cause.ops.push_back(op);
  });
  for (Discrepancy& cause : causes) cause.flops /= content.samples();
  std::erase_if(causes, [](const Discrepancy& cause) { return cause.flops == 0; });
  std::sort(causes.begin(), causes.end(), [](const Discrepancy& a, const Discrepancy& b) {
    const Count first = std::max(a.flops, -a.flops);
    const Count second = std::max(b.flops, -b.flops);
    return first != second ? first > second : a.name < b.name;
  });
  return causes;
}

}  // namespace flopwise::detail
