// Walks the nodes of a graph, a subgraph or a function, and hands each to its mapping.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/core/name_map.hpp"
#include "flopwise/import/lower/sequences.hpp"
#include "flopwise/import/onnx/attributes.hpp"
#include "flopwise/import/onnx/node.hpp"
#include "flopwise/import/onnx/scopes.hpp"
#include "flopwise/import/onnx/stated_shapes.hpp"
#include "flopwise/import/onnx/uncounted.hpp"
#include "flopwise/import/onnx/walk_order.hpp"
#include "flopwise/import/onnx/weights.hpp"

namespace flopwise::detail::onnx {

/// The tensors of one graph while it is walked.
class Frame {
 public:
  /// The main graph's frame.
  Frame(Session& session, Lowering& lowering) : Frame(session, lowering, session.model.graph) {}

  /// The frame of a subgraph of the node that `outer` is at.
  Frame(Frame& outer, const FileGraph& graph) : Frame(outer.session_, outer.lowering_, graph) {
    outer_ = &outer;
    opsets_ = outer.opsets_;
    arguments_ = outer.arguments_;
    scope_ = lowering_.site().scope.value_or("");
    const std::string_view name = lowering_.site().name;
    append_scope(scope_, name.substr(name.rfind('/') + 1));
    depth_ = outer.depth_ + 1;
    stated_.in_function = outer.stated_.in_function;
    check_nesting(depth_, lowering_.limits());
  }

  [[nodiscard]] Session& session() const { return session_; }
  StatedShapes& stated() { return stated_; }
  /// The first definition stays: that of a cut tensor comes before its producer's.
  void define(std::string_view name, Value value) { values_.add(name, std::move(value)); }

  /// The tensor of that name in this graph or one around it; an empty handle for a function's omitted input.
  Value lookup(std::string_view name) {
    if (const Value* found = values_.find(name)) {
      if (*found && !found->known()) session_.missing.mark_read(name);
      return *found;
    }
    const StoredTensor* const* initializer = initializers_.find(name);
    if (initializer == nullptr && outer_ == nullptr)
      refuse_file("tensor " + in_quotes(name) + " is read, but no node, input or initializer gives it");
    Value value = initializer != nullptr ? stored(**initializer, name, true) : outer_->lookup(name);
    define(name, value);
    return value;
  }

  /// A tensor of the file. It enters the graph once, however often its subgraph or function is walked.
  Value stored(const StoredTensor& tensor, std::string_view name, bool initializer) {
    const auto declare = [&] { return declare_stored(lowering_, session_.storage, tensor, name, initializer); };
    if (depth_ == 0) return declare();
    Value& value = lowering_.remembered(&tensor);
    if (!value) value = declare();
    return value;
  }

  /// Walks a whole subgraph or function or, given a mask over its first outputs, what feeds the marked ones.
  Values run(const Values& inputs, const std::vector<bool>* wanted = nullptr, Assumption of_inputs = 0) {
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string_view name = graph_.inputs[i].name;
      if (i < inputs.size())
        define(name, inputs[i]);
      else if (!initializers_.contains(name))
        define(name, {});
      if (of_inputs != 0) assumptions_.add(name, of_inputs);
    }
    lowering_.spend_step();
    lowering_.spend_bytes(operand_bytes * (graph_.inputs.size() + graph_.outputs.size() + graph_.initializers.size() +
                                           graph_.nodes.size()));
    const auto is_wanted = [&](std::size_t i) { return wanted == nullptr || (i < wanted->size() && (*wanted)[i]); };
    const Producers producers = producers_of(graph_);
    const Dependencies dependencies = dependencies_of(graph_, producers);
    std::vector<std::size_t> roots;
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i)
      if (const auto* found = producers.find(graph_.outputs[i].name); found != nullptr && is_wanted(i))
        roots.push_back(*found);
    walk(wanted == nullptr ? execution_order(dependencies, namer_of(graph_))
                           : execution_order(dependencies, roots, namer_of(graph_)));
    Values outputs(graph_.outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (is_wanted(i)) outputs[i] = lookup(graph_.outputs[i].name);
    return outputs;
  }

  void walk(const std::vector<std::size_t>& order) {
    values_.reserve(order.size() + graph_.initializers.size() + graph_.inputs.size());
    const Site outer = lowering_.site();
    for (const std::size_t index : order) visit(graph_.nodes[index]);
    lowering_.site() = outer;
  }

  /// The last assumed size that the shape or values of a tensor may follow from.
  [[nodiscard]] Assumption assumption_of(std::string_view name) const {
    if (const Assumption* found = assumptions_.find(name)) return *found;
    return outer_ != nullptr ? outer_->assumption_of(name) : 0;
  }
  /// The same for the inputs of a node.
  [[nodiscard]] Assumption assumption_of(const FileNode& node) const {
    Assumption last = 0;
    if (session_.assumed.empty()) return last;
    for (const std::string_view name : node.inputs) last = std::max(last, assumption_of(name));
    return last;
  }

 private:
  /// An error of either kind that already names its node.
  struct Placed {};
  template <class Kind>
  struct PlacedError : Kind, Placed {
    PlacedError(const FileNode& node, const Kind& cause) : Kind(place_of(node) + cause.what()) {}
  };
  static std::string place_of(const FileNode& node) {
    const std::string op = in_quotes(node.op);
    return "node " + in_quotes(node.label()) + " (" + op.substr(1, op.size() - 2) + "): ";
  }

  Frame(Session& session, Lowering& lowering, const FileGraph& graph)
      : session_(session),
        lowering_(lowering),
        graph_(graph),
        opsets_(&session.model.opsets),
        stated_(session, lowering, graph) {
    for (const StoredTensor& tensor : graph.initializers) initializers_.add(tensor.name, &tensor);
  }

  void visit(const FileNode& node) {
    try {
      lowering_.spend_step();
      const std::vector<Attribute> resolved = arguments_ != nullptr ? resolve(node) : std::vector<Attribute>{};
      const auto opset = opsets_->find(node.domain);
      OnnxNode::Context context{node,
                                arguments_ != nullptr ? resolved : node.attributes,
                                opset != opsets_->end() ? opset->second : 0,
                                lowering_,
                                *this,
                                {},
                                std::vector<Value>(node.outputs.size()),
                                node.outputs.empty() ? nullptr : stated_.supply(node.outputs[0])};
      context.inputs.reserve(node.inputs.size());
      for (const std::string_view name : node.inputs) context.inputs.push_back(name.empty() ? Value{} : lookup(name));
      lowering_.site() = {std::string(node.label()), node.op, scope_of(node, scope_), lowering_.site().runs};
      // These domains are read for their counts: filters stay in blocks, and quantizers round in our own way.
      lowering_.site().stands_in = node.domain == "com.microsoft.nchwc" ||
                                   node.domain.ends_with(".custom_op.general") || node.domain == "onnx.brevitas";
      lowering_.spend_bytes(size_of(context));
      const Assumption earlier = session_.assumed.size();
      const std::size_t missing = session_.missing.additions();
      lower(context);
      if (context.took_given_shape && context.given_shape != nullptr) session_.used_supplies.insert(node.outputs[0]);
      settle(context, session_.assumed.size() > earlier, session_.missing.additions() > missing);
    } catch (const Placed&) {
      throw;
    } catch (const Refusal& refusal) {
      throw PlacedError<Refusal>(node, refusal);
    } catch (const Error& error) {
      throw PlacedError<Error>(node, error);
    }
  }

  /// What walking a node takes, beyond the step that any node does.
  [[nodiscard]] std::size_t size_of(const OnnxNode::Context& context) const {
    std::size_t bytes = context.node.label().size() + context.node.name_scopes.size() + scope_.size();
    for (const auto* names : {&context.node.inputs, &context.node.outputs})
      for (const std::string_view name : *names) bytes += operand_bytes + name.size();
    for (const Attribute& attribute : context.attributes)
      bytes += sizeof(Dim) * (1 + attribute.integers.size() + attribute.reals.size() + attribute.strings.size());
    return bytes;
  }

  void lower(OnnxNode::Context& context) {
    OnnxNode node(context);
    UncountedNode uncounted(session_, stated_, node, assumption_of(context.node));
    const auto ignored = session_.findings.ignored_attributes.find(&context.node);
    if (ignored != session_.findings.ignored_attributes.end() && node.has(ignored->second))
      return uncounted.for_attribute(ignored->second);
    try {
      dispatch(node);
    } catch (const Uncountable& obstacle) {
      uncounted.for_obstacle(obstacle, [&] { dispatch(node); });
    } catch (const Refusal&) {
      throw;
    } catch (const Error& misfit) {
      if (!uncounted.for_misfit(misfit)) throw;
    }
    uncounted.for_missing_outputs();
  }

  void dispatch(OnnxNode& node) {
    OnnxNode::Context& context = node.context();
    const std::string key = context.node.qualified_op();
    const auto own = session_.mappings.find(key);
    const auto rule = session_.rules.find(key);
    if (own == session_.mappings.end() && rule == session_.rules.end()) {
      if (const FileFunction* function = session_.function_of(context.node)) return call(node, *function);
      OnnxNode::give_up("no mapping for the op " + in_quotes(key));
    }
    const bool nests = key == "If" || key == "Loop";  // these count what they can of their bodies
    if (!nests) require_known(node.inputs());
    for (Value& input : context.inputs)
      if (input && input.is_sequence() && (own != session_.mappings.end() || !takes_packed_sequences(key)))
        input = unpacked(input);
    if (own != session_.mappings.end()) return own->second(node);
    refuse_outdated(node);
    if (session_.batch.repair != nullptr && key == "Reshape") repair_batch(context);
    rule->second(node);
    if (const auto name = ignored_attribute(context))
      session_.findings.ignored_attributes.emplace(&context.node, *name);
  }

  static bool takes_packed_sequences(std::string_view op) {
    return has_word("Loop Identity SequenceInsert SequenceLength", op);
  }

  void repair_batch(OnnxNode::Context& context) {
    if (context.inputs.size() != 2 || !is_tensor(context.inputs[0])) return;
    if (const auto target = session_.batch.repair->reshape_target(context.node.label(), context.inputs[0].lengths()))
      context.inputs[1] = lowering_.constant(Constant::list_of(*target));
  }

  void call(OnnxNode& node, const FileFunction& function) {
    session_.expanded_size(function);
    std::vector<Attribute> arguments(node.context().attributes.begin(), node.context().attributes.end());
    arguments.insert(arguments.end(), function.defaults.begin(), function.defaults.end());
    Frame callee(*this, function.body);
    callee.outer_ = nullptr;
    callee.arguments_ = &arguments;
    callee.stated_.in_function = true;
    if (function.opsets.contains("")) callee.opsets_ = &function.opsets;
    std::vector<Value> results = callee.run(node.inputs(), nullptr, assumption_of(node.context().node));
    for (std::size_t i = 0; i < results.size(); ++i) node.output(i, std::move(results[i]));
  }

  /// A node's attributes inside a function. One that refers to an attribute which the caller left out is left out.
  [[nodiscard]] std::vector<Attribute> resolve(const FileNode& node) const {
    std::vector<Attribute> resolved;
    for (const Attribute& attribute : node.attributes) {
      const auto argument = std::ranges::find(*arguments_, attribute.reference, &Attribute::name);
      if (attribute.reference.empty())
        resolved.push_back(attribute);
      else if (argument != arguments_->end())
        resolved.emplace_back(*argument).name = attribute.name;
    }
    return resolved;
  }

  /// Names a node's results, and records the assumed size that they follow from.
  void settle(OnnxNode::Context& context, bool assumed_here, bool explained) {
    const FileNode& source = context.node;
    Assumption assumption = assumed_here ? session_.assumed.size() : 0;
    if (!assumed_here && !session_.assumed.empty()) {
      for_each_read(source, [&](std::string_view name) { assumption = std::max(assumption, assumption_of(name)); });
      if (keeps_shape(source) && !source.inputs.empty()) assumption = assumption_of(source.inputs[0]);
    }
    const OnnxNode node(context);
    UncountedNode uncounted(session_, stated_, node, assumption);
    for (std::size_t i = 0; i < source.outputs.size(); ++i) {
      const std::string_view name = source.outputs[i];
      if (name.empty()) continue;
      Value value = std::move(context.outputs[i]);
      if (!value.known())
        value = uncounted.with_stated_shape(value, name, explained || reads_unknown(source));
      else if (assumption != 0 && is_tensor(value))
        value = uncounted.with_given_size(value, name);
      if (assumption != 0) assumptions_.add(name, assumption);
      lowering_.name(value, name);
      define(name, std::move(value));
    }
  }

  [[nodiscard]] bool is_unknown(std::string_view name) const {
    if (const Value* found = values_.find(name)) return *found && !found->known();
    return outer_ != nullptr && outer_->is_unknown(name);
  }
  [[nodiscard]] bool reads_unknown(const FileNode& node) const {
    bool found = false;
    for_each_read(node, [&](std::string_view name) { found = found || is_unknown(name); });
    return found;
  }

  Session& session_;
  Lowering& lowering_;
  const FileGraph& graph_;
  const Opsets* opsets_;
  StatedShapes stated_;
  Frame* outer_ = nullptr;
  const std::vector<Attribute>* arguments_ = nullptr;
  std::string scope_;
  int depth_ = 0;
  NameMap<Value> values_;
  NameMap<const StoredTensor*> initializers_;
  NameMap<Assumption> assumptions_;
};

}  // namespace flopwise::detail::onnx
