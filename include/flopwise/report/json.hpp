// The JSON document. docs/reference/reports.md lists its keys.
#pragma once

#include <ostream>
#include <string>

#include "flopwise/report/summary.hpp"
#include "flopwise/text/json_writer.hpp"

namespace flopwise::detail {

inline void write_figure(JsonWriter& json, Figure figure) {
  figure.if_any() ? json.integer(figure.value) : json.null();
}

inline void write_shape(JsonWriter& json, const GraphTensor& tensor) {
  tensor.known ? json.integers(tensor.spec.shape) : json.null();
}

inline void write_shapes(JsonWriter& json, const Graph& graph, std::span<const TensorId> tensors) {
  json.array([&] {
    for (const TensorId id : tensors) write_shape(json, graph.tensor(id));
  });
}

inline void write_named_tensor(JsonWriter& json, const std::string& name, const GraphTensor& tensor) {
  json.key("name").text(name);
  write_shape(json.key("shape"), tensor);
  tensor.known ? json.key("type").text(tensor.type_name()) : json.key("type").null();
}

// What follows from the counts, and the named statistics, which are absent where no op defines them.
inline void write_extras(JsonWriter& json, const Figures& figures) {
  json.key("nodes").integer(figures.nodes);
  figures.intensity() ? json.key("intensity").real(*figures.intensity()) : json.key("intensity").null();
  if (figures.statistics.begin() == figures.statistics.end()) return;
  json.key("statistics").object([&] {
    for (const auto& [name, value] : figures.statistics) json.key(name).integer(value);
  });
}

inline void write_json_row(JsonWriter& json, const ReportContent& content, View view, const ReportRow& row) {
  const Graph& graph = content.graph();
  const Node& node = content.node(row.first);
  const auto write_keyed = [&](const char* key, Figure figure) {
    if (view != View::weights || is_weight_field(key)) write_figure(json.key(key), figure);
  };
  if (view == View::weights) {
    write_named_tensor(json, row.name, graph.tensor(row.weight));
    json.key("layer").text(node.name);
    json.key("uses").integer(row.figures.nodes);
    return row.figures.for_each_figure(false, write_keyed);
  }
  json.key(view == View::op ? "op" : "name").text(row.name);
  if (lists_nodes(view)) {
    json.key("op").text(node.op_name());
    if (!node.source_op.empty()) json.key("source_op").text(node.source_op);
    json.key("scope").text(graph.scopes()[node.scope].path);
    json.key("runs").integer(node.runs);
  }
  if (view == View::scope) json.key("depth").integer(row.depth);
  if (!groups_nodes(view)) {
    write_shapes(json.key("input_shapes"), graph, row_inputs(content, view, row));
    write_shapes(json.key("output_shapes"), graph, row_outputs(content, view, row));
  }
  if (view == View::graph) write_keyed("upstream_flops", row.running_flops);
  row.figures.for_each_figure(content.options().backward, write_keyed);
  write_extras(json, row.figures);
  json.key("complete").boolean(row.figures.complete());
}

inline void write_json_step(JsonWriter& json, const ReportContent& content, const TrainingOptions& options) {
  const StepMoment& peak = content.step()->moments[content.step()->peak_moment];
  json.key("optimizer").text(name_of(options.optimizer));
  json.key("engine").text(name_of(options.engine));
  json.key("peak_phase").text(phase_names[static_cast<std::size_t>(peak.phase)]);
  peak.node == no_id ? json.key("peak_layer").null() : json.key("peak_layer").text(content.node(peak.node).name);
  json.key("at_peak").object([&] {
    for (const MemoryPart& part : memory_parts) json.key(part.key).integer(peak.memory.*part.bytes);
  });
}

inline void write_json_fit(JsonWriter& json, const MemoryFit& fit) {
  const auto write = [&](const std::string& key, const std::optional<FittingSize>& found) {
    constexpr std::array bounds{"memory", "model", "none"};
    if (!found) return;
    json.key(key).integer(found->size);
    json.key(key + "_bound").text(bounds[static_cast<std::size_t>(found->bound)]);
  };
  json.key("memory_bytes").integer(fit.memory_bytes);
  write("longest_context", fit.context);
  write("largest_batch", fit.batch);
}

inline void write_json_arena(JsonWriter& json, const GraphArena& arena) {
  json.key("planner").text(name_of(arena.options.planner));
  json.key("alignment").integer(arena.options.alignment);
  json.key("bytes").integer(arena.bytes);
  json.key("lower_bound_bytes").integer(arena.lower_bound);
  json.key("tflite_micro_bytes").integer(arena.tflite_micro_bytes);
  json.key("saved_bytes").integer(arena.tflite_micro_bytes - arena.bytes);
  json.key("complete").boolean(arena.complete);
  json.key("too_small").boolean(arena.too_small);
  json.key("moments").texts(arena.moments);
  json.key("blocks").array([&] {
    for (const std::size_t at : blocks_by_birth(arena))
      json.object([&] {
        const ArenaBlock& block = arena.blocks[at];
        json.key("name").text(arena.labels[at].name);
        json.key("kind").text(block.scratch ? "scratch" : "tensor");
        json.key("offset").integer(block.offset);
        json.key("bytes").integer(block.bytes);
        json.key("first").integer(block.first);
        json.key("last").integer(block.last);
      });
  });
}

// The members that describe the model as a whole. A total is an integer even if it is incomplete.
inline void write_json_overview(JsonWriter& json, const ReportContent& content) {
  const Graph& graph = content.graph();
  const auto write_ports = [&](const char* key, const std::vector<Port>& ports) {
    json.key(key).array([&] {
      for (const Port& port : ports)
        json.object([&] { write_named_tensor(json, port.name, graph.tensor(port.tensor)); });
    });
  };
  json.key("model").text(graph.name());
  json.key("convention").text(name_of(content.options().convention));
  json.key("complete").boolean(content.complete());
  if (graph.assumes_worst_case()) json.key("worst_case").boolean(true);
  json.key("per_sample").boolean(content.options().per_sample);
  write_ports("inputs", graph.inputs());
  write_ports("outputs", graph.outputs());
  json.key("totals").object([&] {
    content.for_each_total([&](const char* key, Figure figure) { json.key(key).integer(figure.value); });
    write_extras(json, content.total());
  });
  const NodeId peak_node = content.memory().peak_node;
  peak_node == no_id ? json.key("peak_layer").null() : json.key("peak_layer").text(content.node(peak_node).name);
  if (const auto& train = content.options().train)
    json.key("training").object([&] { write_json_step(json, content, *train); });
  if (const auto& fit = content.options().fit) json.key("fit").object([&] { write_json_fit(json, *fit); });
  if (content.arena() != nullptr) json.key("arena").object([&] { write_json_arena(json, *content.arena()); });
  json.key("folded_nodes").integer(content.folded_nodes());
  if (const Figures& setup = content.setup(); setup.nodes > 0)
    json.key("setup").object([&] {
      json.key("nodes").integer(setup.nodes);
      json.key("flops").integer(setup.flops);
      json.key("macs").integer(setup.cost.macs);
      json.key("complete").boolean(setup.complete());
    });
  json.key("notes").texts(report_notes(content));
  json.key("uncounted").array([&] {
    content.for_each_gap([&](const Node& node, const std::string& reason) {
      json.object([&] {
        json.key("name").text(node.name);
        json.key("op").text(node.op_name());
        json.key("reason").text(reason);
      });
    });
  });
}

inline void write_json_report(std::ostream& out, const ReportContent& content) {
  JsonWriter json(out);
  const auto write_view = [&](const char* key, View view) {
    json.key(key).array([&] {
      for (const ReportRow& row : shown_rows(content, view))
        json.object([&] { write_json_row(json, content, view, row); });
    });
  };
  const View view = content.options().view;
  json.object([&] {
    json.key("format_version").integer(json_format_version);
    write_json_overview(json, content);
    write_view("by_op", View::op);
    if (view == View::scope) write_view("by_scope", view);
    if (view == View::code) write_view("by_line", view);
    if (view == View::weights) write_view("weights", view);
    write_view("layers", view == View::graph ? view : View::layer);
  });
}

}  // namespace flopwise::detail
