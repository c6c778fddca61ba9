// Walks the nodes of a graph, a subgraph or a function, and hands each to its mapping.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/core/name_map.hpp"
#include "flopwise/import/lower/order.hpp"
#include "flopwise/import/onnx/node.hpp"
#include "flopwise/import/onnx/scopes.hpp"
#include "flopwise/import/onnx/weights.hpp"

namespace flopwise::detail::onnx {

using RuleTable = std::unordered_map<std::string_view, void (*)(OnnxNode&)>;
using Producers = NameMap<std::size_t>;

/// The interior tensors that become inputs, with their types.
using Cuts = std::map<std::string_view, ElementType>;

/// What all frames of one import share.
struct Session {
  const FileModel& model;
  const ImportOptions& options;
  const OnnxMappings& mappings;
  const RuleTable& rules;
  std::shared_ptr<const Storage> storage;
  std::map<std::string_view, Dims> supplied{};  ///< `--input` shapes of interior tensors, for where inference fails.
  std::set<std::string_view> used_supplies{};
  std::map<std::string, Dim> named_axes{};
  bool trust_declarations = true;  ///< False once an input has another shape than the file declares.
};

/// The node that writes each name.
inline Producers producers_of(const FileGraph& graph) {
  Producers producers;
  producers.reserve(graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i)
    for (const std::string_view name : graph.nodes[i].outputs)
      if (!name.empty() && !producers.add(name, i)) refuse_file("tensor " + in_quotes(name) + " is written twice");
  return producers;
}

/// Nothing depends on the producer of a tensor in `cuts`.
inline Dependencies dependencies_of(const FileGraph& graph, const Producers& producers, const Cuts& cuts = {}) {
  Dependencies dependencies;
  for (const FileNode& node : graph.nodes) {
    dependencies.add_node();
    for_each_read(node, [&](std::string_view name) {
      if (const auto* found = producers.find(name); found != nullptr && !cuts.contains(name))
        dependencies.add_producer(*found);
    });
  }
  return dependencies;
}

inline NodeNamer namer_of(const FileGraph& graph) {
  return [&graph](std::size_t node) { return std::string(graph.nodes[node].label()); };
}

/// The rules follow opsets 7 and later. An older file can be read if none of its ops has changed since.
inline void refuse_outdated(const OnnxNode& node) {
  constexpr std::string_view changed[] = {"Add",     "And",          "BatchNormalization",
                                          "Cast",    "Concat",       "Div",
                                          "Dropout", "Equal",        "GRU",
                                          "Gemm",    "GlobalLpPool", "Greater",
                                          "LSTM",    "Less",         "LpPool",
                                          "Mul",     "Or",           "PRelu",
                                          "Pad",     "Pow",          "RNN",
                                          "Reshape", "Split",        "Sub",
                                          "Tile",    "Upsample",     "Xor"};
  if (node.opset() < 7 && node.context().node.domain.empty() && std::ranges::count(changed, node.op()) != 0)
    refuse_file("the file has opset " + std::to_string(node.opset()) +
                ", and this op is read from opset 7 on; convert the file with onnx.version_converter");
}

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
    check_nesting(depth_, lowering_.limits());
  }

  [[nodiscard]] Session& session() const { return session_; }
  /// The first definition stays: that of a cut tensor comes before its producer's.
  void define(std::string_view name, Value value) { values_.add(name, std::move(value)); }

  /// The tensor of that name in this graph or one around it; an empty handle for a function's omitted input.
  Value lookup(std::string_view name) {
    if (const Value* found = values_.find(name)) return *found;
    const StoredTensor* const* initializer = initializers_.find(name);
    if (initializer == nullptr && outer_ == nullptr)
      refuse_file("tensor " + in_quotes(name) + " is read, but no node, input or initializer gives it");
    Value value = initializer != nullptr ? stored(**initializer, name, true) : outer_->lookup(name);
    define(name, value);
    return value;
  }

  /// A tensor of the file. It enters the graph once, however often its subgraph or function is walked.
  Value stored(const StoredTensor& tensor, std::string_view name, bool initializer) {
    const auto declare = [&] {
      if (!uses_) uses_ = weight_uses(graph_);
      return declare_stored(lowering_, session_.storage, tensor, name, role_of(tensor, name, initializer, *uses_));
    };
    if (depth_ == 0) return declare();
    Value& value = lowering_.remembered(&tensor);
    if (!value) value = declare();
    return value;
  }

  /// Walks a whole subgraph or function or, given a mask over its first outputs, what feeds the marked ones.
  Values run(const Values& inputs, const std::vector<bool>* wanted = nullptr) {
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string_view name = graph_.inputs[i].name;
      if (i < inputs.size())
        define(name, inputs[i]);
      else if (!initializers_.contains(name))
        define(name, {});
    }
    lowering_.spend_step();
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

  /// The type and shape that the file declares for a tensor of this graph.
  const ValueInfo* declaration(std::string_view name) {
    if (!declarations_) {
      declarations_.emplace();
      for (const std::string_view message : graph_.value_infos) {
        const ValueInfo info = reading_protobuf("ONNX file", [&] { return read_value_info(message); });
        declarations_->emplace(info.name, info);
      }
      for (const ValueInfo& info : graph_.outputs) declarations_->emplace(info.name, info);
    }
    const auto found = declarations_->find(name);
    return found == declarations_->end() ? nullptr : &found->second;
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
      : session_(session), lowering_(lowering), graph_(graph), opsets_(&session.model.opsets) {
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
                                node.outputs.empty() ? nullptr : supply(node.outputs[0])};
      context.inputs.reserve(node.inputs.size());
      for (const std::string_view name : node.inputs) context.inputs.push_back(name.empty() ? Value{} : lookup(name));
      lowering_.site() = {std::string(node.label()), node.op, scope_of(node, scope_), lowering_.site().runs};
      lower(context);
      if (context.took_given_shape && context.given_shape != nullptr) session_.used_supplies.insert(node.outputs[0]);
      for (std::size_t i = 0; i < node.outputs.size(); ++i)
        if (!node.outputs[i].empty()) settle(node.outputs[i], std::move(context.outputs[i]));
    } catch (const Placed&) {
      throw;
    } catch (const Refusal& refusal) {
      throw PlacedError<Refusal>(node, refusal);
    } catch (const Error& error) {
      throw PlacedError<Error>(node, error);
    }
  }

  void lower(OnnxNode::Context& context) {
    OnnxNode node(context);
    try {
      dispatch(node);
    } catch (const Uncountable& obstacle) {
      std::vector<std::optional<TensorSpec<>>> specs;
      for (const std::string_view name : context.node.outputs)
        specs.push_back(specs.size() < obstacle.outputs.size() ? obstacle.outputs[specs.size()] : fallback_spec(name));
      context.outputs = lowering_.uncounted(obstacle.what(), context.inputs, specs);
    }
    for (std::size_t i = 0; i < node.output_count(); ++i)
      if (node.wants(i) && !context.outputs[i])
        context.outputs[i] = lowering_.uncounted("output " + std::to_string(i) + " of this op is not supported", {},
                                                 {fallback_spec(context.node.outputs[i])})[0];
  }

  void dispatch(OnnxNode& node) {
    const FileNode& source = node.context().node;
    const std::string key =
        source.domain.empty() ? std::string(source.op) : std::string(source.domain) + '.' + std::string(source.op);
    const auto own = session_.mappings.find(key);
    const auto rule = session_.rules.find(key);
    const auto function = session_.model.functions.find({source.domain, source.op, source.overload});
    const bool mapped = own != session_.mappings.end() || rule != session_.rules.end();
    const bool nests = key == "If" || key == "Loop";  // these count what they can of their bodies
    if (!mapped && function != session_.model.functions.end()) return call(node, function->second);
    if (!mapped) OnnxNode::give_up("no mapping for the op " + in_quotes(key));
    if (!nests) require_known(node.inputs());
    if (own != session_.mappings.end()) return own->second(node);
    refuse_outdated(node);
    rule->second(node);
  }

  void call(OnnxNode& node, const FileFunction& function) {
    std::vector<Attribute> arguments(node.context().attributes.begin(), node.context().attributes.end());
    arguments.insert(arguments.end(), function.defaults.begin(), function.defaults.end());
    Frame callee(*this, function.body);
    callee.outer_ = nullptr;
    callee.arguments_ = &arguments;
    if (function.opsets.contains("")) callee.opsets_ = &function.opsets;
    std::vector<Value> results = callee.run(node.inputs());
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

  /// Names a node's result. One that a subgraph left unknown takes the supplied or declared shape.
  void settle(std::string_view name, Value value) {
    if (!value.known())
      if (const auto spec = fallback_spec(name)) value = lowering_.uncounted(why_unknown(value), {value}, {spec})[0];
    lowering_.name(value, name);
    define(name, std::move(value));
  }

  [[nodiscard]] const Dims* supply(std::string_view name) const {
    const auto found = session_.supplied.find(name);
    return depth_ == 0 && found != session_.supplied.end() ? &found->second : nullptr;
  }

  /// For a tensor that inference cannot reach: the shape that the user supplies, or else the file declares.
  std::optional<TensorSpec<>> fallback_spec(std::string_view name) {
    const ValueInfo* info = name.empty() ? nullptr : declaration(name);
    const auto type =
        info != nullptr && info->type != DataType::undefined ? element_type(info->type) : ElementType::float32;
    if (const Dims* shape = supply(name)) {
      session_.used_supplies.insert(name);
      return spec_of(*shape, type.value_or(ElementType::float32));
    }
    if (info == nullptr || !info->axes || !type || !session_.trust_declarations) return std::nullopt;
    Dims shape;
    for (const DeclaredAxis& axis : *info->axes) {
      const auto named = session_.named_axes.find(axis.name);
      if (axis.size < 0 && named == session_.named_axes.end()) return std::nullopt;
      shape.push_back(axis.size < 0 ? named->second : axis.size);
    }
    if (!Shape<>(shape).possible()) return std::nullopt;
    return spec_of(shape, *type);
  }

  Session& session_;
  Lowering& lowering_;
  const FileGraph& graph_;
  const Opsets* opsets_;
  Frame* outer_ = nullptr;
  const std::vector<Attribute>* arguments_ = nullptr;
  std::string scope_;
  int depth_ = 0;
  NameMap<Value> values_;
  NameMap<const StoredTensor*> initializers_;
  std::optional<WeightUses> uses_;
  std::optional<std::unordered_map<std::string_view, ValueInfo>> declarations_;
};

}  // namespace flopwise::detail::onnx
