// One self-contained page. Totals, notes and gaps are plain HTML; the script draws the rest from the data at the end.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "flopwise/report/arena_plot.hpp"
#include "flopwise/report/by_convention.hpp"
#include "flopwise/report/page.hpp"
#include "flopwise/report/page_data.hpp"
#include "flopwise/report/summary.hpp"

namespace flopwise::detail {

// A long path may wrap after a slash.
inline std::string breakable_html(std::string_view text) {
  std::string html;
  for (const char letter : xml_text(text)) html.append(1, letter).append(letter == '/' ? "<wbr>" : "");
  return html;
}

inline void write_html_notes(std::ostream& out, const std::vector<std::string>& notes) {
  if (notes.empty()) return;
  out << "<ul class=\"notes\">\n";
  for (const std::string& note : readable_notes(notes)) out << "<li>" << xml_text(note) << "</li>\n";
  out << "</ul>\n";
}

inline void write_html_totals(std::ostream& out, const ReportContent& content, const PageExtras& extras) {
  std::vector<SummaryLine> lines = summary_lines(content);
  if (const auto& times = extras.times) {
    const std::string time = readable_seconds(latency_total(times->graph, times->latency).seconds);
    lines.insert(lines.begin(),
                 {content.step() != nullptr ? "Time of a step" : "Forward time",
                  gap_sign(times->latency.complete ? Known::exactly : content.with_gaps()) + time,
                  times->options.basis + LatencyWriter(times->graph, times->latency, times->options).uncertainty(),
                  times->options.device});
  }
  out << "<dl id=\"totals\">\n";
  for (const SummaryLine& line : lines)
    out << "<div><dt>" << xml_text(line.label) << "</dt><dd class=\"large\">" << xml_text(line.readable)
        << "</dd><dd class=\"exact\">" << xml_text(line.exact == line.readable ? "" : line.exact) << "</dd><dd>"
        << breakable_html(line.remark) << "</dd></div>\n";
  out << "</dl>\n";
}

// The notes that stand with the counts are not repeated.
inline void write_html_times(std::ostream& out, const ReportContent& content, const PageTimes& times) {
  const LatencyWriter writer(times.graph, times.latency, times.options);
  const std::unordered_set<std::string_view> said(content.graph().notes().begin(), content.graph().notes().end());
  std::vector<std::string> notes = writer.assumptions();
  std::erase_if(notes, [&](const std::string& note) { return said.contains(note); });
  out << "<div class=\"pair\">\n<section id=\"time\"><h2>Time</h2>\n<p>"
      << xml_text(writer.headline_after(statistic_label(times.options.basis))) << "</p>\n";
  write_html_notes(out, notes);
  out << "</section>\n";
  if (times.options.roofline.peak_flops > 0 && times.options.roofline.bandwidth > 0)
    out << R"(<section><h2>Roofline</h2>
<svg id="roofline" class="chart" role="img" aria-label="Each layer's FLOP/s against its FLOPs per byte"></svg>
<p id="roofline-caption" class="caption" aria-live="polite"></p></section>
)";
  out << "</div>\n";
}

inline void write_html_memory(std::ostream& out, const ReportContent& content) {
  if (content.step() != nullptr)
    out << "<section><h2>Memory over the training step</h2>\n" << plot::StepPlot(*content.step()).draw(true);
  else
    out << R"(<section><h2>Activation memory over the run</h2>
<svg id="memory" class="chart" role="img" aria-label="Bytes of activations alive at each layer"></svg>
<p id="memory-caption" class="caption" aria-live="polite"></p>)";
  out << "</section>\n";
}

inline void write_html_report(std::ostream& out, const ReportContent& content, const PageExtras& extras = {}) {
  const std::string& title = extras.title.empty() ? content.graph().name() : extras.title;
  out << R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>)"
      << xml_text(title) << " - flopwise</title>\n<style>" << page_style << "</style>\n</head>\n<body>\n"
      << "<header><h1>" << xml_text(title) << "</h1>";
  if (!extras.subtitle.empty()) out << "<p>" << xml_text(extras.subtitle) << "</p>";
  out << "<p>" << xml_text(signature_text(content.graph())) << "</p></header>\n";
  if (!extras.excesses.empty()) {
    out << "<section id=\"budget\"><h2>Over budget</h2>\n";
    for (const std::string& excess : extras.excesses) out << "<p>" << xml_text(excess) << ".</p>\n";
    out << "</section>\n";
  }
  if (!content.total().complete()) {
    out << "<section id=\"uncounted\"><h2>Incomplete: " << incomplete_headline(content) << "</h2>\n";
    gap_table(content).write_html(out);
    out << "</section>\n";
  }
  write_html_totals(out, content, extras);
  std::vector<std::string> notes = report_notes(content);
  if (extras.times && !extras.times->options.summary.empty())
    notes.insert(notes.begin(), extras.times->options.summary);
  write_html_notes(out, notes);
  out << R"(<noscript><p>The charts and the tables of ops and layers need JavaScript.</p></noscript>
<nav class="bar"><span id="measures" class="choice" role="group" aria-label="Measure"></span>
<span><label><input id="fold" type="checkbox" checked> Fold repeated blocks</label>
<label><input id="exact" type="checkbox"> Exact counts</label></span></nav>
<section><div class="bar"><h2 id="flame-title"></h2>
<span id="groupings" class="choice" role="group" aria-label="Grouping"></span></div>
<div id="flame"></div><ul id="legend" aria-label="Colours"></ul><p id="flame-caption" class="caption"></p></section>
<section><h2>Ops</h2>
<div class="wide"><table id="ops"><thead></thead><tbody></tbody></table></div>
<p class="caption"><button id="more-ops"></button></p></section>
<section><div class="bar"><h2>Layers</h2>
<input id="filter" type="search" placeholder="Filter by name or op" aria-label="Filter by name or op"></div>
<div class="wide"><table id="layers"><thead></thead><tbody></tbody></table></div>
<p class="caption"><button id="more-layers"></button> <span id="layer-count" aria-live="polite"></span></p></section>
)";
  if (extras.times) write_html_times(out, content, *extras.times);
  if (content.arena() != nullptr)
    out << "<section><h2>The arena</h2>\n" << plot::ArenaPlot(*content.arena()).draw(title, true) << "</section>\n";
  out << "<div class=\"pair\">\n";
  write_html_memory(out, content);
  out << "<section id=\"conventions\"><h2>FLOPs by each tool's convention</h2>\n";
  conventions_table(content, [](Figure flops) { return flops.shown(readable_count); }).write_html(out);
  out << "</section>\n</div>\n<script id=\"data\" type=\"application/json\">\n";
  PageData(out, content, extras).write(title);
  out << "</script>\n<script>" << page_script << "</script>\n</body>\n</html>\n";
}

}  // namespace flopwise::detail
