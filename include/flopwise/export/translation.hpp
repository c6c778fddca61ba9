// Turns a graph into the nodes, inputs and outputs of an ONNX model. The weights are only listed.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/export/attention_ops.hpp"
#include "flopwise/export/batch_axes.hpp"
#include "flopwise/export/math_ops.hpp"
#include "flopwise/export/node_name.hpp"
#include "flopwise/export/options.hpp"
#include "flopwise/export/recurrent_ops.hpp"
#include "flopwise/export/spatial_ops.hpp"
#include "flopwise/export/stored_values.hpp"
#include "flopwise/import/lower/site.hpp"
#include "flopwise/model/rescaling.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::onnx_export {

struct Weight {
  Value value{};
  TensorId tensor = no_id;

  [[nodiscard]] std::uint64_t bytes() const {
    return static_cast<std::uint64_t>(product_of(value.dims)) * static_cast<std::uint64_t>(bit_size(value.type) / 8);
  }
};

struct Translated {
  std::vector<FileNode> nodes{};
  std::vector<Value> inputs{}, outputs{};
  std::vector<Weight> weights{};
  ExportSummary summary{};
};

class Translation {
 public:
  Translation(const Graph& graph, const StoredValues& stored, bool open_batch)
      : graph_(graph), stored_(stored), batch_(graph, open_batch), values_(graph.tensors().size()) {}

  /// Throws `Error`, with every node that cannot be written.
  Translated run() && {
    if (graph_.outputs().empty()) refuse("it has no outputs");
    declare_ports();
    for (const Node* node : needed_nodes()) {
      try {
        translate(*node);
      } catch (const Unwritable& obstacle) {
        give_up_on(*node, obstacle.what());
      }
    }
    if (!obstacles_.empty()) refuse(listed_obstacles());
    if (graph_.assumes_worst_case())
      refuse("a branch, a size or a number of trips depends on data, and the graph holds only the dearest case");
    connect_outputs();
    note_types();
    result_.summary.opset = file_.opset;
    result_.nodes = std::move(file_.constants);
    std::ranges::move(file_.nodes, std::back_inserter(result_.nodes));
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const { fail("cannot export " + graph_.name() + ": " + reason); }

  void declare_ports() {
    for (const Port& port : graph_.inputs()) {
      const GraphTensor& input = graph_.tensor(port.tensor);
      if (!input.known) continue;  // its readers are refused
      if (input.data) {
        note("The input \"" + port.name + "\" was given a value, and is a constant of the file.");
        continue;
      }
      const ElementType type = input.spec.explicit_type ? storable(input.spec.type) : real_type;
      result_.inputs.push_back(settle(port.tensor, {file_.fresh(port.name), batch_.dims(port.tensor), type}));
      result_.summary.inputs.push_back(result_.inputs.back().name);
      if (file_.batch_input.empty() && batch_.is_open(port.tensor)) file_.batch_input = result_.inputs.back().name;
    }
    for (const Port& port : graph_.outputs()) {
      result_.summary.outputs.push_back(file_.fresh(port.name));
      output_names_.try_emplace(port.tensor, result_.summary.outputs.back());
    }
  }

  // Those that feed the outputs. What a folded node makes is a constant, if its values are known.
  std::vector<const Node*> needed_nodes() {
    std::vector<bool> needed(graph_.tensors().size());
    for (const Port& port : graph_.outputs()) needed[port.tensor] = true;
    std::vector<const Node*> nodes;
    std::vector<std::string> idle;
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      if (node->folded()) continue;
      if (std::ranges::any_of(node->outputs, [&](TensorId id) { return needed[id]; })) {
        node->for_each_source([&](TensorId id) { needed[id] = true; });
        nodes.push_back(&*node);
      } else if (!node->setup && (!node->counted() || node->cost.flops() != 0 || node->cost.params != 0)) {
        idle.push_back(node->name);
      }
    }
    std::ranges::reverse(idle);
    if (!idle.empty()) note("Left out, as no output needs it: " + first_of(idle) + '.');
    std::ranges::reverse(nodes);
    return nodes;
  }

  void require_writable(const Node& node) const {
    if (!node.counted()) throw Unwritable(node.uncounted);
    if (node.runs != 1) throw Unwritable("it is in a loop that was counted without being unrolled");
    if (node.attribute(stand_in_mark) != nullptr) throw Unwritable("it was imported with its cost, but not its values");
    if (node.as<Rescaling>() != nullptr)
      throw Unwritable("it was fused with its quantizers; export the graph as it was before");
    const auto is_empty = [&](TensorId id) {
      return graph_.tensor(id).known && graph_.tensor(id).spec.elements() == 0;
    };
    if (std::ranges::any_of(node.outputs, is_empty) ||
        (node.as<Concat>() == nullptr && std::ranges::any_of(node.inputs, is_empty)))
      throw Unwritable("one of its tensors is empty, which runtimes do not agree on");
  }

  void translate(const Node& node) {
    require_writable(node);
    file_.stem = scoped_name(graph_, node);
    const std::size_t first = file_.nodes.size();
    Call call{graph_, node, file_};
    const std::vector<Dims> needed = batch_.follow(node);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Value x = value_of(node.inputs[i]);
      x = {file_.reshape(x, batch_.dims(node.inputs[i])), batch_.dims(node.inputs[i]), x.type};
      call.inputs.push_back({file_.expand(x, needed[i]), needed[i], x.type});
    }
    for (const WeightSlot& slot : node.weights) call.weights.push_back(weight_of(slot));
    for (const TensorId id : node.outputs) call.result_dims.push_back(batch_.dims(id));
    if (!visit_op(BuiltinOps{}, node, [&](const auto& op) { write(op, call); }))
      throw Unwritable("it is no op of the library");
    for (std::size_t i = 0; i < node.outputs.size(); ++i) name_result(call, i, first);
    if (call.truncates && node.source_op.empty()) truncating_.push_back(node.name);
    for (const auto& [before, after] : call.states) {
      if (!before.name.empty()) result_.inputs.push_back(before);
      states_.push_back(after);
      result_.summary.states.push_back({before.name, after.name});
    }
    if (file_.nodes.size() > first) main_node(first).name = file_.fresh_node(file_.stem);
  }

  // The rest of the graph is still tried, so that one error names all the nodes.
  void give_up_on(const Node& node, const std::string& reason) {
    bool follows_unknown = false;
    node.for_each_source([&](TensorId id) { follows_unknown = follows_unknown || lost_.contains(id); });
    if (!follows_unknown || (node.counted() && node.runs == 1))
      obstacles_.push_back(node.name + " (" + std::string(node.op_name()) + "): " + reason);
    for (const TensorId id : node.outputs) {
      lost_.insert(id);
      values_[id] = {"lost", graph_.tensor(id).known ? batch_.dims(id) : Dims{}};
    }
  }

  [[nodiscard]] std::string listed_obstacles() const {
    constexpr std::size_t most = 5;
    std::string text;
    for (std::size_t i = 0; i < std::min(obstacles_.size(), most); ++i) text += (i > 0 ? "; " : "") + obstacles_[i];
    return obstacles_.size() > most ? text + "; and " + counted_noun(obstacles_.size() - most, "more node") : text;
  }

  // Of the file's nodes from `first` on, the one that bears the name of the graph's: the last that does more than move
  // data.
  FileNode& main_node(std::size_t first) {
    static const std::set<std::string_view> moving{"Transpose", "Reshape", "Identity", "Cast",
                                                   "Squeeze",   "Slice",   "Flatten"};
    for (std::size_t i = file_.nodes.size(); i-- > first;)
      if (!moving.contains(file_.nodes[i].type)) return file_.nodes[i];
    return file_.nodes.back();
  }

  // A result that one of the file's nodes from `first` on makes gets the name of its tensor.
  void name_result(Call& call, std::size_t index, std::size_t first) {
    const TensorId id = call.node.outputs[index];
    const Name old = call.results.at(index).name;
    const auto own = std::span(file_.nodes).subspan(first);
    if (std::ranges::any_of(own, [&](const FileNode& node) { return std::ranges::count(node.outputs, old) > 0; })) {
      const auto port = output_names_.find(id);
      const Name name = port != output_names_.end() ? port->second : file_.fresh(graph_.tensor(id).name);
      for (FileNode& node : own) {
        std::ranges::replace(node.inputs, old, name);
        std::ranges::replace(node.outputs, old, name);
      }
      call.results[index].name = name;
    }
    settle(id, call.results[index]);
  }

  const Value& settle(TensorId id, Value value) {
    if (const ElementType declared = graph_.tensor(id).spec.type; declared != value.type)
      retyped_[value.type].insert(declared);
    return values_[id] = std::move(value);
  }

  // A stored tensor enters the file once, in the shape that its first reader wants.
  const Value& value_of(TensorId id, const Dims* shape = nullptr) {
    if (!values_[id].name.empty()) return values_[id];
    const GraphTensor& tensor = graph_.tensor(id);
    const std::string quoted = '"' + tensor.name + '"';
    if (!tensor.known) throw Unwritable("the shape of " + quoted + " is not known");
    if (tensor.role == Role::state) throw Unwritable(quoted + " is a variable that changes between calls");
    Value value{"", shape != nullptr ? *shape : batch_.dims(id), stored_.type(id)};
    if (tensor.is_weight()) {
      value.name = file_.fresh(tensor.name);
      // Importers take a scalar for a literal.
      if (value.dims.empty() && tensor.role == Role::parameter) value.dims = {1};
      result_.weights.push_back({value, id});
    } else if (const auto values = stored_.own(id)) {
      value.name = file_.constant(value.dims, value.type, raw_data(*values, value.type));
    } else {
      throw Unwritable("the values of the constant " + quoted + " are not known");
    }
    return settle(id, std::move(value));
  }

  Value weight_of(const WeightSlot& slot) {
    const Dims dims(slot.shape.begin(), slot.shape.end());
    if (graph_.tensor(slot.tensor).role == Role::state) return {"", dims};
    if (batch_.is_open(slot.tensor))
      throw Unwritable("the batch cannot be left open, as the op's weights depend on it");
    const Value weight = value_of(slot.tensor, graph_.tensor(slot.tensor).is_weight() ? &dims : nullptr);
    return {file_.reshape(weight, dims), dims, weight.type};
  }

  void connect_outputs() {
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Name& name = result_.summary.outputs[i];
      const TensorId id = graph_.outputs()[i].tensor;
      file_.stem = name;
      try {
        const Value value = value_of(id);
        const Name shaped = file_.reshape(value, batch_.dims(id));
        if (shaped != name) file_.nodes.push_back({file_.fresh_node(name), "Identity", {shaped}, {name}});
        result_.outputs.push_back({name, batch_.dims(id), value.type});
      } catch (const Unwritable& obstacle) {
        refuse("the output \"" + name + "\": " + obstacle.what());
      }
    }
    result_.outputs.insert(result_.outputs.end(), states_.begin(), states_.end());
    if (!states_.empty())
      note("State is carried by the caller, in " + counted_noun(states_.size(), "more output") +
           " named *.next. Feed each to " + "the input of its name, if there is one; a stream starts from zeros.");
  }

  void note_types() {
    if (!truncating_.empty())
      note("Fractions are cut off at " + first_of(truncating_) +
           ", whose operands are all integers. To keep them, cast the input to float32 first.");
    for (const auto& [written, declared] : retyped_) {
      std::string types;
      for (const ElementType type : declared) types += (types.empty() ? "" : ", ") + std::string(name_of(type));
      note("Tensors of " + types + " are written as " + std::string(name_of(written)) +
           (written == real_type
                ? ", without rounding: the file has the graph's MACs and parameters, but not its bytes."
                : "."));
    }
  }

  static std::string first_of(const Names& nodes) {
    return nodes[0] + (nodes.size() > 1 ? " and " + counted_noun(nodes.size() - 1, "other node") : "");
  }

  void note(std::string text) { result_.summary.notes.push_back(std::move(text)); }

  const Graph& graph_;
  const StoredValues& stored_;
  BatchAxes batch_;
  Builder file_;
  Translated result_;
  std::vector<Value> values_;  // of each tensor, once it is in the file
  std::vector<Value> states_;
  std::map<TensorId, Name> output_names_;
  std::map<ElementType, std::set<ElementType>> retyped_;  // the declared types that were written as each other one
  Names obstacles_, truncating_;
  std::set<TensorId> lost_;
};

}  // namespace flopwise::detail::onnx_export
