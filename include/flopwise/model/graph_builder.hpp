#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/core/name_map.hpp"
#include "flopwise/core/result.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise {

/// What a new node has beside its op and tensors. The fields shared with `Node` mean the same.
struct NodeInfo {
  std::string name{};  ///< If empty, the scope's path and the op's name, numbered from the second on.
  ScopeId scope = 0;
  std::string source_op{};
  std::vector<Attribute> attributes{};
  Count runs = 1;
  bool setup = false;
  std::vector<std::string> output_names{};   ///< By default the node's name, with ":1" and so on from the second.
  ElementTypes types{};                      ///< For the weights that it creates, and outputs without a type.
  std::optional<ElementType> output_type{};  ///< Replaces the type that the rule gives the first output.
  bool frozen = false;                       ///< The parameters that it creates are buffers.
  SourceLine where{};
};

namespace detail {

struct Rescaling;

// The totals of an op's declared weights, of which number `i` has the type `type_of(i)`.
template <class List, class TypeOf>
WeightTotals<Wide> typed_totals(const List& declared, const Precision& types, TypeOf type_of) {
  WeightTotals<Wide> own{types};
  // Backwards, so that a traffic rule is left with the type of the first weight.
  for (std::size_t i = declared.size(); i-- > 0;) {
    if (declared[i].role == Role::state) {
      own.precision.state = type_of(i);
      own.state(declared[i].name, declared[i].shape);
    } else {
      own.precision.weights = type_of(i);
      own.param(declared[i].name, declared[i].shape);
    }
  }
  return own;
}

// Those of all the node's runs. A contraction counts as integer when both of its operands are.
template <class AnyNode, class Tensors>
auto statistics_of(const AnyNode& node, const Tensors& tensors, Specs<Dim> in, Specs<Dim> out) {
  decltype(node.statistics) once;
  decltype(node.statistics) all;
  node.op.rules().statistics(once, in, out);
  for (const auto& [name, value] : once) all.add(name, value * node.runs);
  if (node.cost.macs == 0 || in.empty() || once.find("integer_macs")) return all;
  const bool second_input = node.weights.empty() || (in.size() > 1 && node.op.template as<Rescaling>() != nullptr);
  const ElementType other = second_input ? in[in.size() > 1 ? 1 : 0].type : tensors[node.weights[0].tensor].spec.type;
  if (!is_float(in[0].type) && !is_float(other)) all.add("integer_macs", node.cost.macs);
  return all;
}

}  // namespace detail

/// Writes a `Graph` node by node, in an order in which they can run. Importers use it.
template <class Deferred = void>
class BasicGraphBuilder {
  template <class T>
  using Later = detail::Later<T, Deferred>;
  using NewNode = Later<Node>;
  using Info = Later<NodeInfo>;
  using Ids = std::vector<Later<TensorId>>;
  using SpecList = std::vector<Later<TensorSpec<>>>;
  using MaybeSpec = std::optional<Later<TensorSpec<>>>;

 public:
  /// The graph so far.
  [[nodiscard]] const BasicGraph<Deferred>& graph() const { return graph_; }
  [[nodiscard]] BasicGraph<Deferred> finish() && { return std::move(graph_); }

  /// Adds an input of the graph.
  TensorId add_input(std::string name, const TensorSpec<>& spec) {
    const TensorId id = add_tensor(name, spec, Role::input);
    graph_.inputs_.push_back({std::move(name), id});
    return id;
  }

  /// Adds a tensor that no node produces: a weight, state or constant. Without a spec its shape is not known.
  /// A weight is charged to the first node that uses it.
  TensorId add_tensor(std::string name, const MaybeSpec& spec, Role role, SharedRef<TensorData> data = nullptr) {
    if (spec && !spec->shape.possible())
      detail::fail(name + ": no tensor can have the shape " + to_string(spec->shape) +
                   ": it has a negative size, more than 8 axes, or 2^63 elements or more");
    return graph_.append(GraphTensor{.name = std::move(name),
                                     .spec = spec.value_or(TensorSpec<>{}),
                                     .role = role,
                                     .known = spec.has_value(),
                                     .data = std::move(data)});
  }

  /// Gives a tensor its values, such as those that folding worked out.
  void set_data(TensorId id, SharedRef<TensorData> data) { graph_.tensors_.at(id).data = std::move(data); }

  /// Gives a node further source attributes, such as those that are known only once its outputs are.
  void add_attributes(NodeId id, std::vector<Later<Attribute>> more) {
    for (Attribute& entry : more) graph_.nodes_.at(id).attributes.push_back(std::move(entry));
  }
  void rename(TensorId id, std::string name) { graph_.tensors_.at(id).name = std::move(name); }
  void add_output(std::string name, TensorId id) { graph_.outputs_.push_back({std::move(name), id}); }
  void add_note(std::string note) { graph_.add_note(std::move(note)); }

  /// The scope at a path such as "encoder/layer0" below `parent`, made if it is new.
  ScopeId scope(std::string_view path, ScopeId parent = 0) {
    while (!path.empty()) {
      const std::string_view name = path.substr(0, path.find('/'));
      path.remove_prefix(name.size() < path.size() ? name.size() + 1 : name.size());
      if (name.empty()) continue;
      std::string full = below(parent, name);
      if (const ScopeId* known = scope_ids_.find(full)) {
        parent = *known;
        continue;
      }
      scope_ids_.add(full, graph_.scopes_.size());
      graph_.scopes_.push_back({std::string(name), std::move(full), parent});
      parent = graph_.scopes_.size() - 1;
    }
    return parent;
  }

  /// Runs the op's rules on inputs of known shape and adds its node, or adds nothing and returns the fault.
  /// `weights` binds existing tensors to the weights that the op declares, in order; the others, and those given as
  /// `no_id`, are created.
  Result<Later<NodeId>> add(const AnyOp& op, Ids inputs, Info info = {}, const Ids& weights = {}) {
    const detail::Precision types = detail::overridden({}, info.types);
    const SpecList in = graph_.specs(inputs);
    detail::Violation violation;
    Checker<Dim> check(violation, false);
    const auto fault = [&] {
      return detail::locate(violation, info.name.empty() ? op.name() : info.name, in, nullptr);
    };
    for (const TensorId id : inputs) check.that(graph_.tensor(id).known, "the shape of an input is not known");
    if (!check.ok()) return fault();
    SpecList out = op.rules().infer(check, in, types);
    if (!check.ok()) return fault();
    if (info.output_type && !out.empty()) out[0] = {out[0].shape, *info.output_type};

    Later<detail::WeightList> declared;
    op.rules().weights(declared, in);
    const auto own = weigh(declared, weights, types, check);
    BasicCost<detail::Wide> wide = op.rules().measure(in, out, own).repeated(detail::Wide(info.runs, 0));
    const Cost cost = detail::settle(wide, own.possible, check);
    if (!check.ok()) return fault();

    NewNode node = start(op.name(), std::move(inputs), info);
    node.op = op;
    node.cost = cost;
    add_weights(node, declared, weights, types, info.frozen);
    node.statistics = detail::statistics_of(node, graph_.tensors(), in, out);
    for (const TensorSpec<>& spec : out) add_result(node, spec, Role::activation, info);
    return graph_.append(std::move(node));
  }

  /// Adds a node that costs nothing because its results are constants: arithmetic on shapes.
  NodeId add_folded(Ids inputs, const SpecList& outputs, Info info) {
    NewNode node = start(info.source_op, std::move(inputs), info);
    for (const TensorSpec<>& spec : outputs) add_result(node, spec, Role::constant, info);
    return graph_.append(std::move(node));
  }

  /// Adds a node that cannot be counted, with the reason and what is known of its outputs.
  NodeId add_uncounted(std::string reason, Ids inputs, const std::vector<MaybeSpec>& outputs, Info info) {
    NewNode node = start(info.source_op, std::move(inputs), info);
    node.uncounted = reason.empty() ? "no reason was given" : std::move(reason);
    for (const auto& spec : outputs) add_result(node, spec, Role::activation, info);
    return graph_.append(std::move(node));
  }

 private:
  [[nodiscard]] std::string below(ScopeId parent, std::string_view name) const {
    std::string path = graph_.scopes_.at(parent).path;
    return path.append(path.empty() ? "" : "/").append(name);
  }

  NewNode start(std::string_view op_name, Ids inputs, Info& info) {
    if (info.name.empty()) {
      info.name = below(info.scope, op_name);
      if (!name_uses_.add(info.name, 1)) info.name += "_" + std::to_string(++*name_uses_.find(info.name));
    }
    return {.name = std::move(info.name),
            .inputs = std::move(inputs),
            .scope = info.scope,
            .where = info.where,
            .runs = info.runs,
            .source_op = std::move(info.source_op),
            .attributes = std::move(info.attributes),
            .setup = info.setup};
  }

  // The bytes of the declared weights, those that are bound being of their own types.
  detail::WeightTotals<detail::Wide> weigh(const detail::WeightList& declared, const Ids& bound,
                                           const detail::Precision& types, Checker<Dim>& check) const {
    check.that(bound.size() <= declared.list.size(), "is given {0} weight tensors but has {1}",
               static_cast<Dim>(bound.size()), static_cast<Dim>(declared.list.size()));
    return detail::typed_totals(declared.list, types, [&](std::size_t i) {
      const detail::DeclaredWeight& weight = declared.list[i];
      if (i >= bound.size() || bound[i] == no_id) return weight.type_under(types);
      const GraphTensor& given = graph_.tensor(bound[i]);
      check.that(given.known, "the shape of a weight is not known");
      check.equal(given.spec.elements(), weight.shape.elements(), "a given weight has {0} elements but needs {1}");
      return given.spec.type;
    });
  }

  void add_weights(NewNode& node, const detail::WeightList& declared, const Ids& bound, const detail::Precision& types,
                   bool frozen) {
    for (const detail::DeclaredWeight& weight : declared.list) {
      TensorId id = node.weights.size() < bound.size() ? bound[node.weights.size()] : no_id;
      if (id == no_id)
        id = add_tensor(node.name + "." + weight.name, TensorSpec<>(weight.shape, weight.type_under(types)),
                        frozen && weight.role == Role::parameter ? Role::buffer : weight.role);
      node.weights.push_back({weight.name, weight.shape, id});
    }
  }

  void add_result(NewNode& node, const MaybeSpec& spec, Role role, Info& info) {
    const std::size_t index = node.outputs.size();
    std::string name = index < info.output_names.size() ? std::move(info.output_names[index])
                       : index == 0                     ? node.name
                                                        : node.name + ":" + std::to_string(index);
    node.outputs.push_back(add_tensor(std::move(name), spec, role));
  }

  BasicGraph<Deferred> graph_;
  using Names = detail::NameMap<Later<std::size_t>, std::string>;

  Names scope_ids_;
  Names name_uses_;
};

/// See `BasicGraphBuilder`.
using GraphBuilder = BasicGraphBuilder<>;

}  // namespace flopwise
