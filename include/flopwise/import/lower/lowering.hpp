#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/value.hpp"
#include "flopwise/model/graph_builder.hpp"

namespace flopwise::detail {

using Value = ImportedTensor;

/// The reason to give for a node that reads a tensor of unknown shape.
inline std::string why_unknown(const Value& value);

/// A weight of at most this many elements may be a size or a scale factor, so arithmetic on it is folded.
inline constexpr Dim small_constant = 8;

/// Refuses sizes that no tensor can have. More axes than a `Shape` holds leave the node uncounted.
inline Shape<> shape_from(const Dims& dims) {
  if (std::ssize(dims) > max_rank) throw Uncountable("a tensor has more than " + std::to_string(max_rank) + " axes");
  element_count(dims);
  return Shape<>(dims);
}
inline TensorSpec<> spec_of(const Dims& dims, ElementType type) { return {shape_from(dims), type}; }

/// The node of the file that the next ops come from.
struct Origin {
  std::string name{}, scope{}, source_op{};
  Count runs = 1;
  int steps = 0;  ///< The ops that it has become so far.
};

/// A `GraphBuilder` that also knows which tensors are constants, and folds the ops on them.
class Lowering {
 public:
  explicit Lowering(const ImportLimits& limits) : budget_(std::make_shared<ImportBudget>()) {
    budget_->limits = limits;
  }
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

  /// A scratch graph on the same budget, to see what a branch or a loop's body would come to.
  [[nodiscard]] Lowering trial() const { return Lowering(budget_); }
  [[nodiscard]] bool complete() const { return builder_.graph().total().complete; }
  [[nodiscard]] Count flops() const { return builder_.graph().total().flops(); }
  [[nodiscard]] Graph finish() && { return std::move(builder_).finish(); }

  Origin& origin() { return origin_; }
  void note(std::string text) { builder_.add_note(std::move(text)); }
  /// A place to keep the tensor that stands for something in the file.
  Value& remembered(const void* key) { return remembered_[key]; }

  /// Accounts for walking nodes of the file, which may add none to the graph.
  void spend_step(std::size_t count = 1) { spend(budget_->steps, count); }

  Value input(std::string name, const TensorSpec<>& spec) { return handle(builder_.add_input(std::move(name), spec)); }
  /// A tensor from the file that nothing can be counted on.
  Value unknown(std::string name, std::string obstacle) {
    return Value({.lowering = this,
                  .id = builder_.add_tensor(std::move(name), std::nullopt, Role::constant),
                  .obstacle = std::move(obstacle)});
  }
  /// A weight or constant from the file. Unless its values are `at_hand`, only the executor loads them.
  Value stored(std::string name, const TensorSpec<>& spec, Role role, bool at_hand, Folder load) {
    auto values = std::make_shared<const LazyConstant>(std::move(load), LazyConstant::Sources{}, spec, budget_);
    const TensorId id = builder_.add_tensor(std::move(name), spec, role, values);
    if (!at_hand || !small_enough(spec)) return handle(id);
    return handle(id, std::move(values),
                  role == Role::constant || (spec.rank() <= 1 && spec.elements() <= small_constant));
  }
  /// A constant that the importer makes; by default int64 or float32.
  Value constant(Constant values, std::optional<ElementType> type = {}) {
    const TensorSpec<> spec =
        spec_of(values.shape, type.value_or(values.is_real() ? ElementType::float32 : ElementType::int64));
    return stored({}, spec, Role::constant, true, [values = std::move(values)](const Arguments&) { return values; });
  }
  Value sequence(std::vector<Value> items) {
    spend_step(items.size() / 16);
    for (const Value& item : items)
      if (item.is_sequence()) throw Uncountable("sequences of sequences are not supported");
    return Value({.lowering = this, .items = std::move(items)});
  }

  /// Adds an op. If all its inputs are constants and there is a `fold`, it becomes a folded node instead.
  std::vector<Value> apply_all(const AnyOp& op, const std::vector<Value>& inputs,
                               const std::vector<Value>& weights = {}, Folder fold = {},
                               std::optional<ElementType> type = {}) {
    for (const auto* list : {&inputs, &weights})
      for (const Value& value : *list) static_cast<void>(value.spec());
    if (fold && std::ranges::all_of(inputs, [](const Value& value) { return value.facts().foldable; })) {
      std::vector<TensorSpec<>> in;
      for (const Value& value : inputs) in.push_back(value.spec());
      Checker<Dim> check;
      const std::vector<TensorSpec<>> out = op.rules().infer(check, in, {});
      if (check.ok() && small_enough(out[0])) return {add_folded(inputs, out[0], std::move(fold), true)};
    }
    NodeInfo info = next_node();
    info.output_type = type;
    const Result<NodeId> added = builder_.add(op, ids(inputs), std::move(info), ids(weights));
    if (added) return outputs_of(*added);
    // The fault opens with the node's name, which the caller gives.
    const std::string message = added.error().message();
    const std::size_t named =
        message.starts_with(origin_.name) ? message.find(": ", origin_.name.size()) : std::string::npos;
    std::string cause = named == std::string::npos ? message : message.substr(named + 2);
    std::ranges::replace(cause, '\n', '?');
    if (cause.find("more than 8 axes") != std::string::npos) throw Uncountable(cause);
    fail_import(cause);
  }
  Value apply(const AnyOp& op, const std::vector<Value>& inputs, Folder fold = {}) {
    return apply_all(op, inputs, {}, std::move(fold))[0];
  }

  /// A folded node whose result is worked out from the values of its `inputs` when it is needed.
  Value folded_lazily(const std::vector<Value>& inputs, const Dims& dims, ElementType type, Folder fold) {
    return add_folded(inputs, spec_of(dims, type), std::move(fold), true);
  }
  /// A folded node whose result is known already, say from the shapes of its `inputs`.
  Value folded(const std::vector<Value>& inputs, Constant values, ElementType type = ElementType::int64) {
    const TensorSpec<> spec = spec_of(values.shape, type);
    return add_folded(
        inputs, spec, [values = std::move(values)](const Arguments&) { return values; }, false);
  }
  std::vector<Value> uncounted(std::string reason, const std::vector<Value>& inputs,
                               const std::vector<std::optional<TensorSpec<>>>& outputs) {
    const auto explains = [&](const Value& input) { return input && !input.known() && why_unknown(input) == reason; };
    const bool follows = std::ranges::any_of(inputs, explains);
    std::vector<Value> results = outputs_of(builder_.add_uncounted(reason, ids(inputs), outputs, next_node()));
    // All that follows from one unknown tensor names that tensor, since it is the one to supply.
    for (Value& result : results)
      if (follows && !result.known()) result = Value({.lowering = this, .id = result.facts().id, .obstacle = reason});
    return results;
  }

  /// The same tensor, with its values forgotten.
  Value opaque(const Value& value) { return value.has_values() ? handle(value.facts().id) : value; }

  /// The same tensor in this graph, if it is another's: a trial's view of the real graph.
  Value adopt(const Value& value) {
    if (!value || &value.lowering() == this) return value;
    Value::Facts facts = value.facts();
    facts.lowering = this;
    if (facts.items)
      for (Value& item : *facts.items) item = adopt(item);
    else
      facts.id = builder_.add_tensor({}, facts.spec, Role::input);
    return Value(std::move(facts));
  }

  /// Gives a tensor that the current node made its name in the file.
  void name(const Value& value, std::string_view text) {
    if (value.is_sequence()) return;
    const GraphTensor& tensor = builder_.graph().tensor(value.facts().id);
    if (tensor.producer != no_id || tensor.name.empty()) builder_.rename(value.facts().id, std::string(text));
  }
  [[nodiscard]] std::string quoted_name(const Value& value) const {
    return in_quotes(builder_.graph().tensor(value.facts().id).name);
  }
  [[nodiscard]] bool is_weight(const Value& value) const {
    return builder_.graph().tensor(builder_.graph().tensor(value.facts().id).storage).is_weight();
  }

  /// A sequence becomes an output for each of its tensors.
  void mark_output(const Value& value, std::string_view text) {
    if (!value.is_sequence()) return builder_.add_output(std::string(text), value.facts().id);
    for (std::size_t i = 0; i < value.items().size(); ++i)
      mark_output(value.items()[i], std::string(text) + '[' + std::to_string(i) + ']');
  }

 private:
  explicit Lowering(std::shared_ptr<ImportBudget> budget) : budget_(std::move(budget)) {}

  void spend(std::size_t& spent, std::size_t count) const {
    if ((spent += count) > budget_->limits.nodes)
      fail_import("the graph has more than " + std::to_string(budget_->limits.nodes) +
                  " nodes once its loops and functions are expanded");
  }
  [[nodiscard]] bool small_enough(const TensorSpec<>& spec) const {
    return spec.elements() <= budget_->limits.constant_elements;
  }

  NodeInfo next_node() {
    spend(budget_->nodes, 1);
    if (origin_.scope != scope_path_) scope_ = builder_.scope(scope_path_ = origin_.scope);
    const int step = ++origin_.steps;
    return {.name = step == 1 ? origin_.name : origin_.name + '#' + std::to_string(step),
            .scope = scope_,
            .source_op = origin_.source_op,
            .runs = origin_.runs};
  }

  Value add_folded(const std::vector<Value>& inputs, const TensorSpec<>& spec, Folder fold, bool reads_values) {
    const NodeId node = builder_.add_folded(ids(inputs), {spec}, next_node());
    const TensorId id = builder_.graph().nodes()[node].outputs[0];
    if (!small_enough(spec)) return handle(id);
    LazyConstant::Sources sources;
    for (std::size_t i = 0; reads_values && i < inputs.size(); ++i) sources.push_back(inputs[i].facts().values);
    auto values = std::make_shared<const LazyConstant>(std::move(fold), std::move(sources), spec, budget_);
    builder_.set_data(id, values);
    return handle(id, std::move(values), true);
  }

  Value handle(TensorId id, std::shared_ptr<const LazyConstant> values = {}, bool foldable = false) {
    const GraphTensor& tensor = builder_.graph().tensor(id);
    if (!tensor.known) return Value({.lowering = this, .id = id});
    return Value(
        {this, id, tensor.spec, {tensor.spec.shape.begin(), tensor.spec.shape.end()}, std::move(values), foldable});
  }

  std::vector<Value> outputs_of(NodeId node) {
    std::vector<Value> outputs;
    for (const TensorId id : builder_.graph().nodes()[node].outputs) outputs.push_back(handle(id));
    return outputs;
  }

  static std::vector<TensorId> ids(const std::vector<Value>& values) {
    std::vector<TensorId> list;
    list.reserve(values.size());
    for (const Value& value : values)
      if (value && !value.is_sequence()) list.push_back(value.facts().id);
    return list;
  }

  GraphBuilder builder_;
  std::shared_ptr<ImportBudget> budget_;
  Origin origin_;
  std::string scope_path_;
  ScopeId scope_ = 0;
  std::unordered_map<const void*, Value> remembered_;
};

inline std::string why_unknown(const Value& value) {
  if (!value.facts().obstacle.empty()) return value.facts().obstacle;
  return "it follows from " + value.lowering().quoted_name(value) +
         ", whose shape is not known; supply it with --input";
}

/// The values of a tensor that decides a shape. If they depend on data, the node is left uncounted.
inline const Constant& known_values(const Value& value) {
  static_cast<void>(value.spec());
  if (!value.has_values())
    throw Uncountable("its result depends on the values of " + value.lowering().quoted_name(value) +
                      ", which are not known from the file");
  return value.facts().values->get();
}

}  // namespace flopwise::detail
