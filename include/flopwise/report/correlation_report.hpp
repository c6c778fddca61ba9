#pragma once
// Writes the user's own times against their counts.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <ostream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/latency/correlation.hpp"
#include "flopwise/report/plots.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/json_writer.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail {

class CorrelationReport {
 public:
  // Tables for people show the first `top` rows, or with 0 all.
  CorrelationReport(std::string file, Correlation found, std::size_t top)
      : file_(std::move(file)), found_(std::move(found)), top_(top == 0 ? found_.rows.size() : top) {}

  void write_table(std::ostream& out) const {
    out << printable(file_ + ": " + found_.measured.basis) << '\n';
    for (const auto& [title, table] : sections()) {
      out << '\n' << (title.empty() ? "" : printable(title) + "\n\n");
      table.write_aligned(out);
    }
    out << '\n';
    for (const std::string& note : notes()) out << printable(note) << '\n';
  }

  void write_markdown(std::ostream& out) const {
    out << "## " << markdown_text(file_ + ": " + found_.measured.basis) << '\n';
    for (const auto& [title, table] : sections()) {
      out << '\n' << (title.empty() ? "" : "### " + markdown_text(title) + "\n\n");
      table.write_markdown(out);
    }
    out << '\n';
    for (const std::string& note : notes()) out << "- " << markdown_text(note) << '\n';
  }

  // Every time has a row, so that the column of totals adds up to the whole.
  void write_csv(std::ostream& out) const {
    std::vector<TableColumn> columns;
    for (const char* title : {"name", "status", "op", "inputs", "type", "limit"})
      columns.push_back({title, CellKind::text});
    for (const char* title : {"flops", "bytes"}) columns.push_back({title});
    for (const auto& [title, value] : figures({})) columns.push_back({title});
    TextTable table(columns);
    for (const RatedTime& row : found_.rows) {
      Cells cells{row.name,
                  "matched",
                  row.op,
                  row.inputs,
                  type_text(row),
                  std::string(to_string(row.limit)),
                  to_string(row.flops),
                  to_string(row.bytes)};
      for (const auto& [title, value] : figures(row))
        cells.push_back(std::isfinite(value) ? shortest_digits(value) : "");
      table.add_row(std::move(cells));
    }
    for (const auto& [status, times] : uncounted())
      for (const UncountedTime& time : times)
        table.add_row({time.name, status, "", "", "", "", "", "", shortest_digits(time.seconds)});
    table.write_csv(out);
  }

  void write_json(std::ostream& out) const {
    JsonWriter json(out);
    json.object([&] {
      json.key("format_version").integer(json_format_version);
      json.key("file").text(file_);
      json.key("source").text(source_names[static_cast<std::size_t>(found_.measured.source)]);
      json.key("basis").text(found_.measured.basis);
      json.key("passes").integer(found_.measured.passes);
      json.key("totals").object([&] { write_totals(json); });
      json.key("correlation").object([&] {
        for (const auto& [name, coefficients] : correlations())
          json.key(in_lower_case(name)).object([&json, both = coefficients] {
            json.key("pearson").real(both.pearson);
            json.key("spearman").real(both.spearman);
          });
      });
      json.key("roofline").object([&] {
        found_.device.name.empty() ? json.key("device").null() : json.key("device").text(found_.device.name);
        json.key("peak_flops").real(main_roof().peak_flops);
        json.key("bandwidth").real(found_.device.roofline.bandwidth);
      });
      json.key("rows").array([&] {
        for (const RatedTime& row : found_.rows) json.object([&] { write_row(json, row); });
      });
      for (const auto& part : uncounted())
        json.key(part.first).array([&] {
          for (const UncountedTime& time : part.second)
            json.object([&] {
              json.key("name").text(time.name);
              json.key("reason").text(time.reason);
              json.key("total_seconds").real(time.seconds);
            });
        });
      json.key("notes").texts(notes());
    });
  }

  void write_flops_time_svg(std::ostream& out) const {
    std::vector<PlotPoint> points;
    for (const RatedTime& row : found_.rows) points.push_back({row.flops.to_double(), row.seconds, row.op, label(row)});
    out << flops_time_svg(points, file_ + ": FLOPs against time");
  }

  void write_roofline_svg(std::ostream& out) const {
    if (!(roof().peak_flops > 0 && roof().bandwidth > 0)) throw Error("a roofline needs rows with FLOPs and bytes");
    std::vector<PlotPoint> points;
    for (const RatedTime& row : found_.rows)
      if (row.bytes > 0 && row.seconds > 0)
        points.push_back({row.flops.to_double() / row.bytes.to_double(), row.flops_per_second(), row.op, label(row)});
    const std::string& name = found_.device.name;
    out << roofline_svg(points, main_roof(), file_ + " under " + (name.empty() ? "the best rates seen" : name));
  }

 private:
  static constexpr std::array source_names{"benchmark", "table", "onnxruntime", "pytorch"};

  static std::string type_text(const RatedTime& row) {
    return row.tf32 ? "tf32" : row.type ? std::string(name_of(*row.type)) : "";
  }
  static std::string label(const RatedTime& row) { return row.name + (row.inputs.empty() ? "" : " " + row.inputs); }
  static std::string rate_text(double rate, const char* unit) { return rate > 0 ? with_prefix(rate, unit) : "-"; }
  static std::string share_text(double share) {
    return !std::isfinite(share) ? "-" : share > 0 && share < 0.0005 ? "<0.1%" : with_decimals(100 * share, 1) + '%';
  }

  static std::array<std::pair<const char*, double>, 8> figures(const RatedTime& row) {
    return {{{"total_seconds", row.total_seconds()},
             {"calls", row.calls},
             {"seconds", row.seconds},
             {"flops_per_second", row.flops_per_second()},
             {"bytes_per_second", row.bytes_per_second()},
             {"roofline_seconds", row.least_seconds},
             {"share_of_roofline", row.share_of_roof()},
             {"lost_seconds", row.lost_seconds()}}};
  }

  static void write_row(JsonWriter& json, const RatedTime& row) {
    json.key("name").text(row.name);
    json.key("op").text(row.op);
    json.key("inputs").text(row.inputs);
    row.type ? json.key("type").text(type_text(row)) : json.key("type").null();
    json.key("flops").integer(row.flops);
    json.key("bytes").integer(row.bytes);
    for (const auto& [name, value] : figures(row)) json.key(name).real(value);
    json.key("limit").text(to_string(row.limit));
  }

  void write_totals(JsonWriter& json) const {
    const double unmatched = found_.measured.unmatched.seconds();
    json.key("seconds").real(found_.seconds);
    json.key("matched_seconds").real(found_.counted_seconds);
    json.key("overhead_seconds").real(found_.measured.overhead.seconds());
    json.key("unmatched_seconds").real(unmatched);
    json.key("unmatched_share").real(unmatched / found_.seconds);
    if (found_.measured.gpu_kernels) json.key("kernels").real(*found_.measured.gpu_kernels);
    json.key("flops").real(found_.flops);
    json.key("bytes").real(found_.bytes);
    json.key("flops_per_second").real(rate_of(found_.flops, found_.counted_seconds));
    json.key("bytes_per_second").real(rate_of(found_.bytes, found_.counted_seconds));
  }

  [[nodiscard]] const Roofline& roof() const { return found_.device.roofline; }

  [[nodiscard]] std::array<std::pair<const char*, Coefficients>, 3> correlations() const {
    return {{{"FLOPs", found_.with_flops}, {"Bytes", found_.with_bytes}, {"Roofline", found_.with_roofline}}};
  }

  // Each with its longest time first.
  [[nodiscard]] std::array<std::pair<const char*, std::vector<UncountedTime>>, 2> uncounted() const {
    std::array parts{std::pair("unmatched", found_.measured.unmatched.list()),
                     std::pair("overhead", found_.measured.overhead.list())};
    for (auto& part : parts) std::ranges::stable_sort(part.second, {}, [](const auto& time) { return -time.seconds; });
    return parts;
  }

  [[nodiscard]] TextTable totals_table() const {
    TextTable table({{"", CellKind::text}, {"Time"}, {"Share"}, {"FLOP/s"}, {"Bytes/s"}});
    const auto add = [&](const std::string& name, double seconds, Cells rates = {"", ""}) {
      table.add_row({name, readable_seconds(seconds), share_text(seconds / found_.seconds), rates[0], rates[1]});
    };
    add("Matched", found_.counted_seconds,
        {rate_text(rate_of(found_.flops, found_.counted_seconds), "FLOP/s"),
         rate_text(rate_of(found_.bytes, found_.counted_seconds), "B/s")});
    UncountedTimes by_reason;
    for (const UncountedTime& time : found_.measured.overhead.list()) by_reason.add("", time.reason, time.seconds);
    for (const UncountedTime& time : by_reason.list()) add("Overhead: " + time.reason, time.seconds);
    add("Unmatched", found_.measured.unmatched.seconds());
    table.add_rule();
    add("Total", found_.seconds);
    return table;
  }

  // A benchmark has no inputs and no type, and only a profile has calls.
  template <class Cell>
  [[nodiscard]] std::vector<Cell> in_use(std::vector<Cell> cells) const {
    if (!found_.measured.is_profile()) cells.erase(cells.begin() + 3);
    if (found_.measured.source == MeasuredBy::benchmark) cells.erase(cells.begin() + 1, cells.begin() + 3);
    return cells;
  }

  [[nodiscard]] TextTable rows_table() const {
    constexpr std::size_t longest_name = 60, longest_inputs = 40;
    std::vector<TableColumn> columns;
    for (const char* title :
         {"Name", "Inputs", "Type", "Calls", "Time", "FLOP/s", "Bytes/s", "Limit", "Of roof", "Lost"})
      columns.push_back({title, has_word("Name Inputs Type Limit", title) ? CellKind::text : CellKind::number});
    TextTable table(in_use(columns));
    for (std::size_t i = 0; i < std::min(top_, found_.rows.size()); ++i) {
      const RatedTime& row = found_.rows[i];
      table.add_row(in_use(Cells{found_.measured.is_profile() ? last_part(row.name, longest_name) : row.name,
                                 abridged(row.inputs, longest_inputs), type_text(row),
                                 with_decimals(row.calls, row.calls == std::floor(row.calls) ? 0 : 1),
                                 readable_seconds(row.total_seconds()), rate_text(row.flops_per_second(), "FLOP/s"),
                                 rate_text(row.bytes_per_second(), "B/s"), std::string(to_string(row.limit)),
                                 share_text(row.share_of_roof()), readable_seconds(row.lost_seconds())}));
    }
    return table;
  }

  // A layer's name is a path, whose end says the most.
  static std::string last_part(const std::string& name, std::size_t longest) {
    const std::size_t cut = name.size() > longest ? name.find('/', name.size() - longest) : std::string::npos;
    return cut == std::string::npos ? name : "..." + name.substr(cut);
  }

  [[nodiscard]] std::vector<std::pair<std::string, TextTable>> sections() const {
    TextTable correlation({{"Time against", CellKind::text}, {"Pearson"}, {"Spearman"}});
    for (const auto& [name, both] : correlations())
      correlation.add_row({name, plot::correlation_text(both.pearson), plot::correlation_text(both.spearman)});
    const auto shown_of = [&](std::size_t count) {
      return count > top_ ? " (" + std::to_string(top_) + " of " + std::to_string(count) + ")" : "";
    };
    std::vector<std::pair<std::string, TextTable>> all{
        {"", totals_table()},
        {"", correlation},
        {"Furthest below the roofline" + shown_of(found_.rows.size()), rows_table()}};
    const std::vector<UncountedTime> unmatched = uncounted()[0].second;
    TextTable table({{"Name", CellKind::text}, {"Time"}, {"Share"}, {"Why", CellKind::text}});
    for (std::size_t i = 0; i < std::min(top_, unmatched.size()); ++i)
      table.add_row({unmatched[i].name, readable_seconds(unmatched[i].seconds),
                     share_text(unmatched[i].seconds / found_.seconds), unmatched[i].reason});
    if (!unmatched.empty()) all.emplace_back("Unmatched" + shown_of(unmatched.size()), table);
    return all;
  }

  // Where the device has several peaks: which one each type was held to.
  [[nodiscard]] std::string peaks_text() const {
    if (found_.device.peaks.empty()) return "";
    std::map<double, std::set<std::string>, std::greater<>> types_at;
    for (const RatedTime& row : found_.rows)
      if (row.flops > 0) types_at[peak_of(row, found_.device)].insert(row.type ? type_text(row) : "any type");
    std::string text = ": ";
    for (const auto& [peak, types] : types_at) {
      text += with_prefix(peak, "FLOP/s") + " for ";
      for (const std::string& type : types) text += type + (type == *types.rbegin() ? "; " : ", ");
    }
    return text + with_prefix(roof().bandwidth, "B/s");
  }

  // A plot has one roof: that of the type with the most FLOPs.
  [[nodiscard]] Roofline main_roof() const {
    std::map<double, double> flops_at;
    for (const RatedTime& row : found_.rows) flops_at[peak_of(row, found_.device)] += row.calls * row.flops.to_double();
    const auto most = std::ranges::max_element(flops_at, {}, [](const auto& entry) { return entry.second; });
    return {most == flops_at.end() ? roof().peak_flops : most->first, roof().bandwidth};
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    const std::string rates = rate_text(roof().peak_flops, "FLOP/s") + " and " + rate_text(roof().bandwidth, "B/s");
    std::vector<std::string> all{found_.device.name.empty()
                                     ? "The roofline is the best rates seen here, " + rates +
                                           "; --device gives the true one."
                                     : "The roofline is that of " + found_.device.name + peaks_text() + '.'};
    const auto above =
        std::ranges::count_if(found_.rows, [](const RatedTime& row) { return row.share_of_roof() > 1.001; });
    if (above > 0)
      all.push_back("Above it: " + counted_noun(above, "row") +
                    ". A cache may serve bytes, and a kernel may skip counted work or use a faster type.");
    all.insert(all.end(), found_.measured.notes.begin(), found_.measured.notes.end());
    return all;
  }

  std::string file_;
  Correlation found_;
  std::size_t top_;
};

}  // namespace flopwise::detail
