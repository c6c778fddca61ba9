// One self-contained page. Totals and gaps are plain HTML; the script draws the rest from the data at the end.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "flopwise/report/arena_plot.hpp"
#include "flopwise/report/by_convention.hpp"
#include "flopwise/report/page.hpp"
#include "flopwise/report/summary.hpp"
#include "flopwise/text/json_writer.hpp"

namespace flopwise::detail {

// A long path may wrap after a slash.
inline std::string breakable_html(std::string_view text) {
  std::string html;
  for (const char letter : xml_text(text)) html.append(1, letter).append(letter == '/' ? "<wbr>" : "");
  return html;
}

// Counts are strings, as JavaScript's numbers stop being exact at 2^53. Names are already printable.
inline void write_page_data(std::ostream& out, const ReportContent& content) {
  const Graph& graph = content.graph();
  JsonWriter json(out);
  const auto write_count = [&](Figure figure) { figure.if_any() ? json.text(to_string(figure.value)) : json.null(); };
  const auto write_layer = [&](const ReportRow& row) {
    const Node& node = content.node(row.first);
    json.text(printable(row.name));
    json.text(printable(node.op_name()));
    json.text(shapes_text(graph, node.outputs));
    json.integer(node.scope);
    json.boolean(is_hidden(content, row));
    write_count(row.figures.forward());
    write_count(row.figures.of_cost(row.figures.cost.macs));
    write_count(row.figures.of_cost(row.figures.cost.params));
    write_count(row.figures.traffic());
    if (content.options().backward) write_count(row.figures.backward());
  };
  json.object([&] {
    json.key("backward").boolean(content.options().backward);
    json.key("scopes").array([&] {
      for (const Scope& scope : graph.scopes())
        json.array([&] {
          json.text(printable(scope.parent == no_id ? graph.name() : scope.name));
          scope.parent == no_id ? json.null() : json.integer(scope.parent);
        });
    });
    json.key("layers").array([&] {
      for (const ReportRow& row : all_rows(content, View::layer)) json.array([&] { write_layer(row); });
    });
    if (content.step() != nullptr) return;
    json.key("memory").array([&] {
      const auto write_moment = [&](std::string_view name, Count bytes) {
        json.array([&] {
          json.text(printable(name));
          json.integer(bytes / content.samples());
        });
      };
      if (content.memory().peak_node == no_id) write_moment("the inputs", content.memory().peak);
      for (NodeId id = 0; id < graph.nodes().size(); ++id)
        if (!content.node(id).setup && !content.node(id).folded())
          write_moment(content.node(id).name, content.memory().alive[id]);
    });
  });
}

inline void write_html_report(std::ostream& out, const ReportContent& content) {
  const std::string name = xml_text(content.graph().name());
  out << R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>)"
      << name << " - flopwise</title>\n<style>" << page_style << "</style>\n</head>\n<body>\n"
      << "<header><h1>" << name << "</h1><p>" << xml_text(signature_text(content.graph())) << "</p></header>\n";
  if (!content.total().complete()) {
    out << "<section id=\"uncounted\"><h2>Incomplete: " << incomplete_headline(content) << "</h2>\n";
    gap_table(content).write_html(out);
    out << "</section>\n";
  }
  for (const std::string& note : readable_notes(report_notes(content)))
    out << "<p class=\"note\">" << xml_text(note) << "</p>\n";
  out << "<dl id=\"totals\">\n";
  for (const SummaryLine& line : summary_lines(content))
    out << "<div><dt>" << xml_text(line.label) << "</dt><dd class=\"large\">" << xml_text(line.readable) << "</dd><dd>"
        << xml_text(line.exact) << "</dd><dd>" << breakable_html(line.remark) << "</dd></div>\n";
  out << R"(</dl>
<noscript><p class="note">The charts and the table of layers need JavaScript.</p></noscript>
<section><div class="bar"><h2>Cost by scope</h2><span id="measures"></span></div>
<div id="flame"></div><p id="flame-caption" class="caption"></p></section>
)";
  if (content.arena() != nullptr)
    out << "<section><h2>The arena</h2>\n"
        << plot::ArenaPlot(*content.arena()).draw(content.graph().name(), true) << "</section>\n";
  out << "<div class=\"pair\">\n";
  if (content.step() != nullptr)
    out << "<section><h2>Memory over the training step</h2>\n" << plot::StepPlot(*content.step()).draw(true);
  else
    out << R"(<section><h2>Activation memory over the run</h2>
<svg id="memory" role="img" aria-label="Bytes of activations alive at each layer"></svg>
<p id="memory-caption" class="caption"></p>)";
  out << R"(</section>
<section id="conventions"><h2>FLOPs by each tool's convention</h2>
)";
  conventions_table(content, [](Figure flops) { return flops.shown(readable_count); }).write_html(out);
  out << R"(</section>
</div>
<section><div class="bar"><h2>Layers</h2>
<input id="filter" type="search" placeholder="Filter by name or op" aria-label="Filter by name or op"></div>
<table id="layers"><thead></thead><tbody></tbody></table>
<p class="caption"><span id="layer-count"></span> <button id="more">Show more</button></p></section>
<script id="data" type="application/json">
)";
  write_page_data(out, content);
  out << "</script>\n<script>" << page_script << "</script>\n</body>\n</html>\n";
}

}  // namespace flopwise::detail
