// The definition of `conventions_of`.
#pragma once

#include <ostream>
#include <sstream>
#include <string>
#include <utility>

#include "flopwise/report/by_convention.hpp"
#include "flopwise/report/report_inl.hpp"

namespace flopwise::detail {

inline bool all_conventions_complete(const ReportContent& content) {
  const auto totals = ops_under_conventions(content).back().sums;
  return std::all_of(totals.begin(), totals.end(), [](const Figures& total) { return total.complete(); });
}

inline void write_conventions_for_people(std::ostream& out, const ReportContent& content) {
  Prose prose(out, content.options().format);
  prose.line(content.graph().name() + ": " + signature_text(content.graph()));
  prose.gap();
  prose.line("FLOPs by each tool's convention. A MAC is 2, but 1 for fvcore.");
  prose.gap();
  prose.table(conventions_table(content, [](Figure flops) { return flops.shown(with_commas); }));

  TextTable causes({{"Convention", CellKind::text},
                    {"Against executed"},
                    {"Because the tool", CellKind::text},
                    {"In", CellKind::text}});
  bool any = false;
  for (const Convention convention : all_conventions)
    for (const Discrepancy& cause : discrepancies(content, convention)) {
      std::string ops;
      for (const std::string& op : cause.ops) ops += (ops.empty() ? "" : ", ") + op;
      causes.add_row(
          {std::string(name_of(convention)), (cause.flops > 0 ? "+" : "") + with_commas(cause.flops), cause.name, ops});
      any = true;
    }
  if (any) prose.gap();
  if (any) prose.table(causes);

  std::vector<std::string> remarks;
  for (const std::string& note : readable_notes(report_notes(content))) remarks.push_back("Note: " + note);
  if (!all_conventions_complete(content))
    remarks.emplace_back("Incomplete: \"?\" marks an op that is not counted, or for which a convention has no rule.");
  if (!remarks.empty()) prose.gap();
  for (const std::string& remark : remarks) prose.line(remark);
}

inline void write_conventions_json(std::ostream& out, const ReportContent& content) {
  JsonWriter json(out);
  std::vector<OpUnderConventions> ops = ops_under_conventions(content);
  const OpUnderConventions total = ops.back();
  ops.pop_back();
  const auto write_counts = [&](const OpUnderConventions& op) {
    for (std::size_t i = 0; i < all_conventions.size(); ++i)
      write_figure(json.key(name_of(all_conventions[i])), op.sums[i].forward());
  };
  const auto write_causes = [&](Convention convention) {
    for (const Discrepancy& cause : discrepancies(content, convention))
      json.object([&] {
        json.key("convention").text(name_of(convention));
        json.key("flops").integer(cause.flops);
        json.key("reason").text(cause.name);
        json.key("ops").texts(cause.ops);
      });
  };
  json.object([&] {
    json.key("format_version").integer(json_format_version);
    json.key("model").text(content.graph().name());
    json.key("complete").boolean(all_conventions_complete(content));
    json.key("notes").texts(report_notes(content));
    json.key("totals").object([&] { write_counts(total); });
    json.key("by_op").array([&] {
      for (const OpUnderConventions& op : ops)
        json.object([&] {
          json.key("op").text(op.name);
          write_counts(op);
        });
    });
    json.key("differences").array([&] {
      for (const Convention convention : all_conventions) write_causes(convention);
    });
  });
}

template <class>
Comparison conventions_of(const Graph& graph, const ReportOptions& options, ReportRules rules) {
  require_tabular(options);
  const ReportOptions used{
      .format = options.format, .per_sample = options.per_sample, .scope = options.scope, .exclude = options.exclude};
  const ReportContent content = report_content(borrowed(graph), used, rules, /*every_convention=*/true);
  std::ostringstream out;
  if (options.format == Format::json)
    write_conventions_json(out, content);
  else if (options.format == Format::csv)
    conventions_table(content, csv_digits).write_csv(out);
  else
    write_conventions_for_people(out, content);
  return {std::move(out).str(), all_conventions_complete(content)};
}

}  // namespace flopwise::detail
