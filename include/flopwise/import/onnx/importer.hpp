// The main graph: binds its inputs, cuts it as asked, and walks it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/lower/given_values.hpp"
#include "flopwise/import/onnx/frame.hpp"

namespace flopwise::detail::onnx {

/// One walk over the main graph. Interior tensors in `cuts` become inputs; the others that `--input` names supply
/// their shapes.
class MainGraph {
 public:
  MainGraph(Session session, Cuts cuts)
      : session_(std::move(session)),
        graph_(session_.model.graph),
        options_(session_.options),
        cuts_(std::move(cuts)),
        producers_(producers_of(graph_)),
        lowering_(options_),
        frame_(session_, lowering_) {
    for (const StoredTensor& tensor : graph_.initializers) stored_.add(tensor.name, true);
    for (const ValueInfo& input : graph_.inputs) inputs_.add(input.name, true);
    for (const auto* names : {&stored_, &inputs_})
      for (const auto& entry : names->entries())
        if (producers_.contains(entry.first)) fail_import("tensor " + in_quotes(entry.first) + " is written twice");
    for (const InputShape& given : options_.inputs) {
      given_.add(given.name, true);
      if (given.name.empty() || inputs_.contains(given.name)) continue;
      if (!producers_.contains(given.name) && !is_written_inside(graph_, given.name))
        fail_import("--input " + in_quotes(given.name) + " names no tensor of the model, " + list_inputs());
      if (!cuts_.contains(given.name)) session_.supplied[given.name] = given.shape;
    }
    for (const std::string& name : options_.outputs) add_output(name);
    if (options_.outputs.empty())
      for (const ValueInfo& output : graph_.outputs) outputs_.push_back(output.name);
    select_nodes();
  }

  [[nodiscard]] bool has_supplies() const { return !session_.supplied.empty(); }

  /// Gives each input that the selected nodes read its shape.
  void bind() {
    std::vector<DeclaredInput> declared;
    std::vector<const ValueInfo*> infos;
    std::vector<std::string> numeric;
    for (const ValueInfo& input : graph_.inputs) {
      // Before IR version 4 every initializer is listed as an input too.
      const bool given = given_.contains(input.name) || options_.values.contains(std::string(input.name));
      if (!given && (stored_.contains(input.name) || (partial() && !read_.contains(input.name)))) continue;
      if (!input.is_tensor || !element_type(input.type)) {
        frame_.define(input.name, lowering_.unknown(std::string(input.name),
                                                    input.is_tensor ? unsupported_type(input.type)
                                                                    : "it reads an input that is not a tensor"));
        continue;
      }
      declared.push_back({std::string(input.name), input.axes});
      infos.push_back(&input);
      numeric.emplace_back(input.name);
    }
    check_value_names(numeric, options_);
    if (!partial()) check_dim_names(declared, options_, interior_axis_names());
    BoundInputs bound = bind_inputs(declared, options_);
    session_.batch.change = bound.batch_change;
    for (const auto& entry : options_.dims) session_.interior_axes.insert(entry.first);
    for (std::size_t i = 0; i < infos.size(); ++i) {
      const TensorSpec<> spec = spec_of(bound.shapes[i], element_type(infos[i]->type).value_or(ElementType::float32));
      frame_.define(infos[i]->name, model_input(lowering_, declared[i].name, spec, options_));
      if (const auto& axes = declared[i].axes)
        for (const DeclaredAxis& axis : *axes) session_.interior_axes.erase(axis.name);
    }
    for (const InputShape& given : options_.inputs)
      if (const auto cut = cuts_.find(given.name); cut != cuts_.end())
        frame_.define(cut->first, lowering_.input(given.name, spec_of(given.shape, cut->second)));
    for (std::string& note : bound.notes) lowering_.note(std::move(note));
    session_.named_axes = std::move(bound.named);
    session_.trust_declarations = !bound.overruled && cuts_.empty();
  }

  void walk() { frame_.walk(order_); }

  [[nodiscard]] std::vector<MissingShape> missing_shapes() const { return session_.missing.wanted(); }

  /// The supplied tensors that are cuts after all: those whose shapes were inferred or, before a walk, all of them.
  Cuts inferred_supplies(bool walked) {
    Cuts cuts;
    for (const auto& [name, shape] : session_.supplied) {
      if (session_.used_supplies.contains(name) || session_.findings.sizing.contains(name)) continue;
      if (!producers_.contains(name)) {
        if (walked) refuse_file("--input " + in_quotes(name) + " names a tensor in a subgraph that needs no shape");
        continue;
      }
      const ValueInfo* info = frame_.stated().declaration(name);
      ElementType type = element_type(info != nullptr ? info->type : DataType::float32).value_or(ElementType::float32);
      if (!read_.contains(name)) fail_import("--input " + in_quotes(name) + " feeds none of the outputs");
      if (const Value value = walked ? frame_.lookup(name) : Value{}; value && value.known()) type = value.type();
      cuts.emplace(name, type);
    }
    return cuts;
  }

  Graph finish() && {
    for (const std::string_view name : outputs_) lowering_.mark_output(unpacked(frame_.lookup(name)), name);
    return std::move(lowering_).finish();
  }

 private:
  [[nodiscard]] bool partial() const { return !options_.outputs.empty() || !cuts_.empty(); }

  /// `--output` names a tensor, or else a node.
  void add_output(std::string_view name) {
    if (producers_.contains(name) || inputs_.contains(name) || stored_.contains(name)) return outputs_.push_back(name);
    const auto node = std::ranges::find(graph_.nodes, name, &FileNode::name);
    if (name.empty() || node == graph_.nodes.end())
      fail_import("--output " + in_quotes(name) + " names no tensor or node of the model");
    for (const std::string_view output : node->outputs)
      if (!output.empty()) outputs_.push_back(output);
  }

  /// The whole graph, or of a cut one only what feeds the outputs.
  void select_nodes() {
    std::vector<std::size_t> roots;
    for (const std::string_view name : outputs_)
      if (const auto* found = producers_.find(name); found != nullptr && !cuts_.contains(name)) roots.push_back(*found);
    const Dependencies dependencies = dependencies_of(graph_, producers_, cuts_);
    order_ = partial() ? execution_order(dependencies, roots, namer_of(graph_))
                       : execution_order(dependencies, namer_of(graph_));
    if (!partial() && !has_supplies()) return;
    read_.insert(outputs_.begin(), outputs_.end());
    for (const std::size_t node : order_)
      for_each_read(graph_.nodes[node], [&](std::string_view name) { read_.insert(name); });
  }

  /// `--dim` may also name an axis that depends on data, such as a number of detections.
  [[nodiscard]] std::vector<std::string> interior_axis_names() const {
    std::vector<std::string> names;
    const auto collect = [&](const ValueInfo& info) {
      if (info.axes)
        for (const DeclaredAxis& axis : *info.axes)
          if (options_.dims.contains(axis.name)) names.push_back(axis.name);
    };
    if (options_.dims.empty()) return names;
    for (const ValueInfo& output : graph_.outputs) collect(output);
    for (const std::string_view message : graph_.value_infos)
      collect(reading_protobuf("ONNX file", [&] { return read_value_info(message); }));
    return names;
  }

  [[nodiscard]] std::string list_inputs() const {
    std::string text;
    for (const ValueInfo& input : graph_.inputs)
      if (!stored_.contains(input.name) && text.size() < 200)
        text += (text.empty() ? "" : ", ") + in_quotes(input.name);
    return text.empty() ? "which has no inputs" : "whose inputs are " + text;
  }

  Session session_;
  const FileGraph& graph_;
  const ImportOptions& options_;
  Cuts cuts_;
  Producers producers_;
  Lowering lowering_;
  Frame frame_;
  NameMap<bool> stored_, inputs_, given_;
  std::unordered_set<std::string_view> read_;
  std::vector<std::string_view> outputs_;
  std::vector<std::size_t> order_;
};

/// Finishes a graph that has been walked. If shapes are missing, a note names them, and with them those that would be
/// missing next: a second walk goes on with stand-ins to find these.
inline Graph finish_graph(MainGraph& walked, Session session, const Cuts& cuts) {
  std::vector<MissingShape> missing = walked.missing_shapes();
  Graph graph = std::move(walked).finish();
  if (missing.empty()) return graph;
  if (std::ranges::any_of(missing, &MissingShape::ranked)) {
    session.probing = true;
    MainGraph probe(session, cuts);
    try {
      probe.bind();
      probe.walk();
      missing = probe.missing_shapes();
    } catch (const Error&) {
      // The stand-ins are at fault, not the file.
      if (probe.missing_shapes().size() > missing.size()) missing = probe.missing_shapes();
    }
  }
  if (!missing.empty()) graph.add_note(missing_shapes_note(missing));
  return graph;
}

/// An interior `--input` supplies a shape if inference cannot find one, and is a cut otherwise. Only a walk tells
/// which.
inline Graph walk_graph(const Session& session) {
  MainGraph whole(session, {});
  Cuts cuts;
  try {
    whole.bind();
    whole.walk();
    cuts = whole.inferred_supplies(true);
  } catch (const Error&) {
    // What failed, an unbound input for one, may lie before the cut.
    cuts = whole.inferred_supplies(false);
    if (cuts.empty()) throw;
  }
  if (cuts.empty()) return finish_graph(whole, session, cuts);
  MainGraph part(session, cuts);
  part.bind();
  part.walk();
  return finish_graph(part, session, cuts);
}

/// Walks the file until a walk finds nothing that it should have known from the start. Nearly always the first does.
inline Graph import_graph(const Session& session) {
  constexpr int most_walks = 8;
  while (++session.findings.walks <= most_walks) {
    const std::size_t known = session.findings.count();
    try {
      Graph graph = walk_graph(session);
      if (session.findings.count() == known) return graph;
    } catch (const Refusal&) {
      throw;
    } catch (const Error&) {
      if (session.findings.count() == known) throw;
    }
  }
  refuse_file("ever more nodes have attributes that are not supported, such as " +
              in_quotes(session.findings.ignored_attributes.begin()->second));
}

}  // namespace flopwise::detail::onnx
