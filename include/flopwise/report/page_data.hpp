// The JSON that the script of the HTML page reads. page_model.js is its reader.
#pragma once

#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/report/latency_report_inl.hpp"
#include "flopwise/report/page_entries.hpp"
#include "flopwise/report/rows.hpp"
#include "flopwise/text/json_writer.hpp"

namespace flopwise::detail {

// Counts are strings, as JavaScript's numbers stop being exact at 2^53. They are of the whole batch, so that the
// script divides each sum once, as the other formats do.
class PageData {
 public:
  PageData(std::ostream& out, const ReportContent& content, const PageExtras& extras)
      : json_(out), content_(content), graph_(content.graph()), times_(extras.times) {
    if (times_) timing_.emplace(times_->graph, times_->latency, times_->options);
  }

  void write(const std::string& title) {
    const ReportOptions& options = content_.options();
    json_.object([&] {
      json_.key("backward").boolean(options.backward);
      json_.key("samples").text(to_string(content_.samples()));
      json_.key("worstCase").boolean(graph_.assumes_worst_case());
      json_.key("sort").text(options.sort ? sort_names[static_cast<std::size_t>(*options.sort)] : "");
      if (timing_)
        json_.key("roof").object([&] {
          json_.key("peak").real(timing_->roof().peak_flops);
          json_.key("bandwidth").real(timing_->roof().bandwidth);
        });
      json_.key("scopes").array([&] {
        for (const Scope& scope : graph_.scopes())
          json_.array([&] {
            json_.text(printable(scope.parent == no_id ? title : scope.name));
            scope.parent == no_id ? json_.null() : json_.integer(scope.parent);
          });
      });
      json_.key("layers").array([&] { write_layers(); });
      if (content_.step() == nullptr) json_.key("memory").array([&] { write_memory(); });
    });
  }

 private:
  struct Layer {
    std::string_view name, op;
    std::string shape{};
    NodeId position = 0;  // in the run
    ScopeId scope = 0;
    bool hidden = false;
    Figures figures{};
    LatencyRow time{};
  };

  void write_layers() {
    std::vector<Layer> layers;
    for (const ReportRow& row : layer_rows(content_)) {
      const Node& node = content_.node(row.first);
      layers.push_back({.name = node.name,
                        .op = node.op_name(),
                        .shape = shapes_text(graph_, node.outputs),
                        .position = row.first,
                        .scope = node.scope,
                        .hidden = is_hidden_per_sample(row),
                        .figures = row.figures,
                        .time = {.kernel = is_timed(node) ? "fused" : ""}});
    }
    if (times_) add_times(layers, times_->graph, times_->latency);
    for (const Layer& layer : layers) write_layer(layer);
  }

  // A timed node is the counted one of its name and op. Any other was made by fusing, and gets a row with time alone,
  // beside the last node that had a namesake. Each layer and each op thus has the time that a latency report gives it.
  void add_times(std::vector<Layer>& layers, const Graph& timed, const Latency& latency) const {
    std::multimap<std::string_view, std::size_t> untimed;  // each turn of a loop has the same names
    for (std::size_t i = 0; i < layers.size(); ++i) untimed.emplace(layers[i].name, i);
    NodeId position = 0;
    ScopeId scope = 0;
    for (NodeId id = 0; id < timed.nodes().size(); ++id) {
      const Node& node = timed.nodes()[id];
      if (!is_timed(node)) continue;
      LatencyRow time;
      time.add(timed, id, latency.nodes[id]);
      if (const auto first = untimed.lower_bound(node.name); first != untimed.end() && first->first == node.name) {
        Layer& namesake = layers[first->second];
        untimed.erase(first);
        position = namesake.position;
        scope = namesake.scope;
        if (namesake.op == node.op_name()) {
          namesake.time = time;
          continue;
        }
      }
      layers.push_back({node.name, node.op_name(), shapes_text(timed, node.outputs), position, scope, false, {}, time});
    }
    if (latency.unplaced_seconds > 0)
      layers.push_back({.name = "(no layer)",
                        .op = "(none)",
                        .position = graph_.nodes().size(),
                        .time = {.seconds = latency.unplaced_seconds}});
  }

  [[nodiscard]] bool is_hidden_per_sample(ReportRow row) const {
    row.figures = row.figures.for_one_of(content_.samples());
    return is_hidden(content_, row);
  }

  // A figure that is not all known is an array of the part that is.
  template <class Write>
  void write_figure(bool known, Write&& write_value) {
    known ? write_value() : json_.array(write_value);
  }

  void write_layer(const Layer& layer) {
    const auto write_count = [&](Figure figure) {
      write_figure(figure.known == Known::exactly, [&] { json_.text(to_string(figure.value)); });
    };
    const Figures& figures = layer.figures;
    json_.array([&] {
      json_.text(printable(layer.name));
      json_.text(printable(layer.op));
      json_.text(layer.shape);
      json_.integer(layer.position);
      json_.integer(layer.scope);
      json_.boolean(layer.hidden);
      json_.array([&] {
        if (timing_) write_figure(layer.time.complete, [&] { json_.real(layer.time.seconds); });
        write_count(figures.forward());
        write_count(figures.of_cost(figures.cost.macs));
        write_count(figures.of_cost(figures.cost.params));
        write_count(figures.traffic());
        if (content_.options().backward) write_count(figures.backward());
      });
      if (!timing_) return;
      json_.text(layer.time.kernel == "fused" && layer.time.seconds == 0 ? "fused" : timing_->limit(layer.time));
      json_.real(layer.time.flops);
      json_.real(layer.time.bytes);
    });
  }

  void write_memory() {
    const auto write_moment = [&](std::string_view name, Count bytes) {
      json_.array([&] {
        json_.text(printable(name));
        json_.integer(bytes / content_.samples());
      });
    };
    if (content_.memory().peak_node == no_id) write_moment("the inputs", content_.memory().peak);
    for (NodeId id = 0; id < graph_.nodes().size(); ++id)
      if (is_timed(content_.node(id))) write_moment(content_.node(id).name, content_.memory().alive[id]);
  }

  JsonWriter json_;
  const ReportContent& content_;
  const Graph& graph_;
  std::optional<PageTimes> times_;
  std::optional<LatencyWriter> timing_;
};

}  // namespace flopwise::detail
