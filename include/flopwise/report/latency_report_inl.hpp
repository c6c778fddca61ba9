// The definition of `write_latency`.
#pragma once

#include "flopwise/latency/utilisation.hpp"
#include "flopwise/report/latency_entries.hpp"
#include "flopwise/report/latency_rows.hpp"
#include "flopwise/report/notes.hpp"
#include "flopwise/report/plots.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/json_writer.hpp"

namespace flopwise::detail {

class LatencyWriter {
 public:
  LatencyWriter(const Graph& graph, const Latency& latency, const LatencyReportOptions& options)
      : graph_(graph), latency_(latency), options_(options), total_(latency_total(graph, latency)) {}

  void write_table(std::ostream& out) const {
    out << printable(headline()) << '\n';
    if (!options_.summary.empty()) out << printable(options_.summary) << '\n';
    out << '\n';
    readable_table().write_aligned(out);
    if (!notes().empty()) out << '\n';
    for (const std::string& note : readable_notes(notes())) out << printable(note) << '\n';
  }

  void write_markdown(std::ostream& out) const {
    out << markdown_text(headline()) << "\n\n";
    if (!options_.summary.empty()) out << markdown_text(options_.summary) << "\n\n";
    readable_table().write_markdown(out);
    for (const std::string& note : readable_notes(notes())) out << '\n' << markdown_text(note) << '\n';
  }

  void write_csv(std::ostream& out) const {
    constexpr auto text = CellKind::text;
    std::vector<TableColumn> columns{{"name", text}, {"op", text}, {"kernel", text}, {"limit", text}};
    for (const auto& entry : figures(total_)) columns.push_back({entry.first});
    write_csv_header(out, columns);
    for (const Row& row : rows(options_.view)) {
      Cells cells{row.name, row.op, row.kernel, limit(row)};
      for (const auto& entry : figures(row))
        cells.push_back(std::isfinite(entry.second) ? shortest_digits(entry.second) : "");
      write_csv_row(out, columns, cells);
    }
  }

  void write_json(std::ostream& out) const {
    JsonWriter json(out);
    const auto write_rows = [&](const char* key, View view) {
      json.key(key).array([&] {
        for (const Row& row : rows(view))
          json.object([&] {
            json.key("name").text(row.name);
            json.key("op").text(row.op);
            json.key("kernel").text(row.kernel);
            write_figures(json, row);
          });
      });
    };
    json.object([&] {
      json.key("format_version").integer(json_format_version);
      json.key("model").text(graph_.name());
      json.key("basis").text(options_.basis);
      json.key("device").text(options_.device);
      if (!options_.engine.empty()) json.key("engine").text(options_.engine);
      json.key("complete").boolean(latency_.complete);
      json.key("view").text(name_of(options_.view));
      json.key("inputs").array([&] {
        for (const Port& port : graph_.inputs())
          json.object([&] {
            json.key("name").text(port.name);
            json.key("shape").integers(graph_.tensor(port.tensor).spec.shape);
          });
      });
      json.key("totals").object([&] {
        write_figures(json, total_);
        json.key("inferences_per_second").real(1 / total_.seconds);
        if (latency_.band) {
          json.key("low_seconds").real(latency_.band->low);
          json.key("high_seconds").real(latency_.band->high);
        }
        if (latency_.guessed_seconds > 0) json.key("guessed_seconds").real(latency_.guessed_seconds);
        if (latency_.launches > 0) json.key("launches").integer(std::llround(std::min(latency_.launches, 9e18)));
        for (const auto& [key, value] : options_.more_totals) json.key(key).real(value);
      });
      if (!latency_.by_kernel.empty())
        json.key("seconds_by_kernel").object([&] {
          for (const auto& [kernel, seconds] : latency_.by_kernel) json.key(kernel).real(seconds);
        });
      write_rows("by_op", View::op);
      write_rows("layers", View::layer);
      if (options_.view != View::op && options_.view != View::layer) write_rows("rows", options_.view);
      json.key("notes").texts(notes());
    });
  }

  void write_trace(std::ostream& out) const {
    JsonWriter json(out);
    double start = 0;
    const auto write_event = [&](const Row& row) {
      // Whole nanoseconds, so that no viewer's rounding makes neighbours overlap.
      const double length = std::round(row.seconds * 1e9);
      json.key("name").text(row.name);
      json.key("cat").text(row.op);
      json.key("ph").text("X");
      json.key("pid").integer(1);
      json.key("tid").integer(1);
      json.key("ts").real(start / 1e3);
      json.key("dur").real(length / 1e3);
      json.key("args").object([&] {
        json.key("kernel").text(row.kernel);
        write_figures(json, row);
      });
      start += length;
    };
    json.object([&] {
      json.key("displayTimeUnit").text("ms");
      json.key("traceEvents").array([&] {
        for (const Row& row : rows(View::layer))
          if (row.seconds > 0) json.object([&] { write_event(row); });
      });
    });
  }

  void write_flops_time_svg(std::ostream& out) const {
    out << flops_time_svg(points([](const Row& row) { return std::pair(row.flops, row.seconds); }), title());
  }

  void write_roofline_svg(std::ostream& out) const {
    out << roofline_svg(
        points([](const Row& row) { return std::pair(row.flops / row.bytes, row.flops / row.seconds); }), roof(),
        title());
  }

  // The roof is the highest peak that a node was priced at.
  [[nodiscard]] Roofline roof() const {
    double highest = 0;
    for (const NodeLatency& node : latency_.nodes)
      if (node.flops > 0) highest = std::max(highest, node.peak_flops);
    return {highest > 0 ? highest : options_.roofline.peak_flops, options_.roofline.bandwidth};
  }

  [[nodiscard]] std::string limit(const LatencyRow& row) const {
    const Roofline& peak = options_.roofline;
    if (!(row.seconds > 0 && peak.peak_flops > 0 && peak.bandwidth > 0)) return "";
    const double computing = row.seconds_at_peak > 0 ? row.seconds_at_peak : row.flops / peak.peak_flops;
    return std::string(to_string(row.bytes / peak.bandwidth > computing ? Resource::memory : Resource::compute));
  }

  // With a batch, "inferences" would be taken for samples.
  [[nodiscard]] std::string passes() const {
    if (graph_.inputs().empty() || options_.passes != LatencyReportOptions{}.passes) return options_.passes;
    const GraphTensor& input = graph_.tensor(graph_.inputs()[0].tensor);
    return input.known && input.spec.rank() > 1 && input.spec.shape[0] > 1 ? "passes" : options_.passes;
  }

  [[nodiscard]] std::string headline() const { return headline_after(title()); }

  // What must stand beside the total wherever it is shown.
  [[nodiscard]] std::string uncertainty() const {
    std::string text;
    if (const auto& band = latency_.band)
      text += " (90% band: " + readable_seconds(band->low) + " to " + readable_seconds(band->high) + ')';
    if (latency_.guessed_seconds > 0.01 * total_.seconds)
      text += ", " + with_decimals(100 * latency_.guessed_seconds / total_.seconds, 0) + "% of it a guess";
    return text;
  }

  [[nodiscard]] std::string headline_after(const std::string& start) const {
    std::string text =
        start + (latency_.complete ? ": " : ", incomplete: ") + readable_seconds(total_.seconds) + uncertainty();
    if (total_.seconds > 0) text += ", " + three_digits(1 / total_.seconds) + ' ' + passes() + "/s";
    return options_.device.empty() ? text : text + " (" + options_.device + ")";
  }

  [[nodiscard]] std::vector<std::string> assumptions() const {
    std::vector<std::string> list = options_.notes;
    list.insert(list.end(), latency_.notes.begin(), latency_.notes.end());
    list.insert(list.end(), graph_.notes().begin(), graph_.notes().end());
    return list;
  }

 private:
  using Row = LatencyRow;

  [[nodiscard]] std::vector<Row> rows(View view) const {
    return latency_rows(graph_, latency_, view, options_.depth.value_or(no_id));
  }

  template <class Place>
  [[nodiscard]] std::vector<PlotPoint> points(Place place) const {
    std::vector<PlotPoint> list;
    for (const Row& row : rows(View::layer))
      list.push_back({place(row).first, place(row).second, row.kernel.empty() ? row.op : row.kernel, row.name});
    return list;
  }

  [[nodiscard]] std::vector<std::pair<const char*, double>> figures(const Row& row) const {
    std::vector<std::pair<const char*, double>> list{{"seconds", row.complete || row.nodes > 1 ? row.seconds : NAN},
                                                     {"flops", row.flops},
                                                     {"bytes", row.bytes},
                                                     {"flops_per_second", row.flops / row.seconds},
                                                     {"bytes_per_second", row.bytes / row.seconds},
                                                     {"intensity", row.flops / row.bytes},
                                                     {"output_bytes", row.output_bytes.to_double()},
                                                     {"weight_bytes", row.weight_bytes.to_double()}};
    if (options_.view == View::graph) list.emplace_back("upstream_seconds", row.upstream_seconds);
    return list;
  }

  void write_figures(JsonWriter& json, const Row& row) const {
    for (const auto& [key, value] : figures(row)) {
      const bool count = key == std::string_view("flops") || std::string_view(key).ends_with("bytes");
      count&& value < 9e18 ? json.key(key).integer(std::llround(value)) : json.key(key).real(value);
    }
    limit(row).empty() ? json.key("limit").null() : json.key("limit").text(limit(row));
    json.key("complete").boolean(row.complete);
  }

  [[nodiscard]] std::string title() const {
    std::string text = graph_.name();
    for (const Port& port : graph_.inputs()) text += ' ' + to_string(graph_.tensor(port.tensor).spec.shape);
    return text + ", " + options_.basis;
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> list = assumptions();
    if (!latency_.complete) list.emplace_back("Nodes that are not counted have no time here; ? and + mark their rows.");
    return list;
  }

  [[nodiscard]] Cells readable_cells(const Row& row) const {
    const auto ratio = [&](double a, double b) { return row.seconds > 0 && b > 0 ? three_digits(a / b) : ""; };
    const auto bytes = [](Count count) { return count > 0 ? readable_bytes(count) : ""; };
    const std::string time = row.seconds > 0         ? readable_seconds(row.seconds) + (row.complete ? "" : "+")
                             : !row.complete         ? "?"
                             : row.kernel == "fused" ? "fused"
                                                     : "0";
    const std::string name =
        row.depth > 1 ? std::string(2 * row.depth - 2, ' ') + row.name.substr(row.name.rfind('/') + 1) : row.name;
    Cells cells{name,
                time,
                row.seconds > 0 ? with_decimals(100 * row.seconds / total_.seconds, 1) + '%' : "",
                ratio(row.flops / 1e9, row.seconds),
                ratio(row.bytes / 1e9, row.seconds),
                ratio(row.flops, row.bytes),
                limit(row),
                bytes(row.output_bytes),
                bytes(row.weight_bytes)};
    if (row.upstream_seconds > 0) cells.push_back(readable_seconds(row.upstream_seconds));
    return cells;
  }

  [[nodiscard]] TextTable readable_table() const {
    constexpr auto text = CellKind::text;
    constexpr std::array headings{"Op", "Scope", "Layer", "Source line", "Layer", "Layer"};
    std::vector<TableColumn> columns{{headings[static_cast<std::size_t>(options_.view)], text},
                                     {"Time"},
                                     {"Share"},
                                     {"GFLOP/s"},
                                     {"GB/s"},
                                     {"FLOP/B"},
                                     {"Bound", text},
                                     {"Outputs"},
                                     {"Weights"}};
    if (options_.view == View::graph) columns.push_back({"With upstream"});
    TextTable table(columns);
    for (const Row& row : rows(options_.view)) table.add_row(readable_cells(row));
    table.add_rule();
    table.add_row(readable_cells(total_));
    return table;
  }

  const Graph& graph_;
  const Latency& latency_;
  const LatencyReportOptions& options_;
  Row total_;
};

template <class>
void write_latency(std::ostream& out, LatencyFormat format, const Graph& graph, const Latency& latency,
                   const LatencyReportOptions& options) {
  const LatencyWriter writer(graph, latency, options);
  switch (format) {
    case LatencyFormat::table: return writer.write_table(out);
    case LatencyFormat::markdown: return writer.write_markdown(out);
    case LatencyFormat::csv: return writer.write_csv(out);
    case LatencyFormat::json: return writer.write_json(out);
    case LatencyFormat::trace: return writer.write_trace(out);
    case LatencyFormat::flops_time_svg: return writer.write_flops_time_svg(out);
    case LatencyFormat::roofline_svg: return writer.write_roofline_svg(out);
  }
}

}  // namespace flopwise::detail
