// A validation, written for people or for programs.
#pragma once

#include <ostream>
#include <string>

#include "flopwise/eigen/validation.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/json_writer.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {
namespace detail {

inline const char* verdict_text(Verdict verdict) {
  return verdict == Verdict::agrees ? "agrees" : verdict == Verdict::differs ? "differs" : "not validated";
}

inline TextTable checked_nodes_table(const Validation& result) {
  TextTable table({{"Node", CellKind::text},
                   {"Op", CellKind::text},
                   {"Predicted FLOPs"},
                   {"Executed FLOPs"},
                   {"Result", CellKind::text}});
  for (const NodeCheck& node : result.nodes)
    table.add_row({node.name, node.op, node.counted ? with_commas(node.predicted.flops()) : "?",
                   node.verdict == Verdict::not_validated ? "-" : with_commas(node.executed.flops()),
                   verdict_text(node.verdict) + (node.problem.empty() ? "" : ": " + node.problem)});
  return table;
}

// Over the nodes that were executed.
inline TextTable checked_kinds_table(const Validation& result) {
  auto sums = NodeCheck{}.kinds();
  for (const NodeCheck& node : result.nodes) {
    const auto kinds = node.kinds();
    for (std::size_t i = 0; i < sums.size() && node.verdict != Verdict::not_validated; ++i) {
      sums[i].predicted += kinds[i].predicted;
      sums[i].executed += kinds[i].executed;
    }
  }
  TextTable table({{"Operations", CellKind::text}, {"Predicted"}, {"Executed"}});
  KindCheck total;
  for (const KindCheck& sum : sums) {
    table.add_row({sum.kind, with_commas(sum.predicted), with_commas(sum.executed)});
    total.predicted += sum.predicted;
    total.executed += sum.executed;
  }
  table.add_rule();
  table.add_row({"FLOPs", with_commas(total.predicted), with_commas(total.executed)});
  return table;
}

inline std::string verdict_summary(const Validation& result) {
  const std::string nodes = counted_noun(result.nodes.size(), "node");
  if (result.ok()) return "Every count and shape agrees, in " + nodes + ".";
  return "Of " + nodes + ": " + with_commas(result.count(Verdict::agrees)) + " in agreement, " +
         with_commas(result.count(Verdict::differs)) + " in disagreement, " +
         with_commas(result.count(Verdict::not_validated)) + " not validated.";
}

}  // namespace detail

/// Writes each node's FLOPs and verdict, then the totals by kind of operation of the nodes that were executed.
inline void write_table(std::ostream& out, const Validation& result) {
  detail::checked_nodes_table(result).write_aligned(out);
  detail::checked_kinds_table(result).write_aligned(out << '\n');
  out << '\n' << detail::verdict_summary(result) << '\n';
}

/// The same in Markdown.
inline void write_markdown(std::ostream& out, const Validation& result) {
  detail::checked_nodes_table(result).write_markdown(out);
  detail::checked_kinds_table(result).write_markdown(out << '\n');
  out << '\n' << detail::verdict_summary(result) << '\n';
}

/// Writes every node's counts by kind as JSON. Counts that are not known are null.
inline void write_json(std::ostream& out, const Validation& result) {
  detail::JsonWriter json(out);
  const auto write_side = [&](const char* key, const NodeCheck& node, bool known, Count KindCheck::*side) {
    if (!known) return json.key(key).null();
    json.key(key).object([&] {
      for (const KindCheck& kind : node.kinds()) json.key(kind.kind).integer(kind.*side);
    });
  };
  const auto write_node = [&](const NodeCheck& node) {
    json.key("name").text(node.name);
    json.key("op").text(node.op);
    json.key("verdict").text(detail::verdict_text(node.verdict));
    write_side("predicted", node, node.counted, &KindCheck::predicted);
    write_side("executed", node, node.verdict != Verdict::not_validated, &KindCheck::executed);
    json.key("problem").text(node.problem);
  };
  json.object([&] {
    json.key("format_version").integer(detail::json_format_version);
    json.key("ok").boolean(result.ok());
    json.key("predicted_flops").integer(result.predicted_flops());
    json.key("executed_flops").integer(result.executed_flops());
    json.key("nodes").array([&] {
      for (const NodeCheck& node : result.nodes) json.object([&] { write_node(node); });
    });
  });
}

}  // namespace flopwise
