// The flags that time and predict share: how to show the result.
#pragma once

#include "arguments.hpp"
#include "flopwise/report/latency_report.hpp"
#include "model_flags.hpp"
#include "output_flags.hpp"

namespace flopwise::cli {

/// Declares `--seconds`, a time above zero.
inline CLI::Option* add_seconds_flag(CLI::App& app, double& seconds, const std::string& help) {
  const auto check = [](const std::string& given) {
    const double value = std::strtod(given.c_str(), nullptr);
    return value > 0 && value <= 86400 ? "" : '"' + given + "\" is not a number of seconds above 0, up to a day";
  };
  return app.add_option("--seconds", seconds, help)->type_name("S")->check(check);
}

/// The words of `--view` for times. The blocks of an arena take none.
inline std::vector<std::string> timed_views() {
  std::vector<std::string> views(detail::view_names.begin(), detail::view_names.end());
  std::erase(views, "arena");
  return views;
}

struct LatencyFlags {
  std::string view = "op";
  std::string depth;
  OutputFlags output;

  /// With `has_page`, html is among the formats, and `deliver` needs a page.
  void add_to(CLI::App& app, bool has_page = false) {
    add_choice(app, "--view", view, timed_views(),
               "What gets a row. The graph view adds the time of all that feeds a layer, and weights lists the layers "
               "that own some.");
    std::vector<std::string> formats{"table", "json", "csv", "markdown", "trace", "svg", "roofline"};
    if (has_page) formats.emplace_back("html");
    output.add_to(app, std::move(formats),
                  "The format trace is a Chrome trace, svg plots FLOPs against time, and roofline is an SVG of the "
                  "layers under the roofline.");
    app.add_option("--depth", depth, "Show this many levels of the scope view.")->type_name("N");
  }

  /// The options that the flags set. Call it before any long work, since it may refuse them.
  [[nodiscard]] LatencyReportOptions options() const {
    static_cast<void>(output.format());
    LatencyReportOptions chosen{.view = view_named(view)};
    if (!depth.empty()) chosen.depth = static_cast<std::size_t>(parse_size(depth, "--depth"));
    return chosen;
  }

  /// Writes the times of a graph where the flags say.
  void deliver(std::shared_ptr<const Graph> graph, const Latency& latency, const LatencyReportOptions& chosen,
               const std::function<void(std::ostream&)>& page = {}) const {
    output.deliver([graph = std::move(graph), latency, chosen, page, usual = output.format()](std::ostream& out,
                                                                                              const Appearance& as) {
      LatencyReportOptions shown = chosen;
      if (!as.view.empty()) {
        place_among(timed_views(), as.view, "view");
        shown.view = view_named(as.view);
      }
      const LatencyReport report(*graph, latency, shown);
      const std::string& format = as.format.empty() ? usual : as.format;
      if (format == "html") return page(out);
      if (format == "json") return report.write_json(out);
      if (format == "csv") return report.write_csv(out);
      if (format == "markdown") return report.write_markdown(out);
      if (format == "trace") return report.write_trace(out);
      if (format == "svg") return report.write_flops_time_svg(out);
      if (format == "roofline") return report.write_roofline_svg(out);
      report.write_table(out);
    });
  }
};

/// Says which ops have no fast kernel, and how much of the time is theirs.
inline void note_reference_kernels(const Graph& graph, const Latency& latency, const std::string& consequence,
                                   std::vector<std::string>& notes) {
  std::vector<std::string> ops;
  double seconds = 0;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    if (latency.nodes[id].kernel != "reference") continue;
    seconds += latency.nodes[id].seconds;
    const std::string op(graph.nodes()[id].op_name());
    if (std::find(ops.begin(), ops.end(), op) == ops.end()) ops.push_back(op);
  }
  if (seconds > 0.01 * latency.seconds)
    notes.push_back(detail::with_decimals(100 * seconds / latency.seconds, 0) + "% of the time is in " + joined(ops) +
                    ", without a fast kernel: " + consequence + '.');
}

}  // namespace flopwise::cli
