// Writes the graph, or in a trial only finds out what would be written.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/conventions/tensorflow_statistics.hpp"
#include "flopwise/import/tensorflow/model_file.hpp"
#include "flopwise/import/tensorflow/value.hpp"
#include "flopwise/model/graph_builder.hpp"
#include "flopwise/ops/reshape.hpp"

namespace flopwise::detail::tf {

/// The TensorFlow node being lowered, and what holds for it.
struct Site {
  std::string name{};
  std::string_view op{};
  Count runs = 1;
  bool setup = false;
  bool profiled = true;  ///< Whether TensorFlow's profiler would come across it.
};

/// A limit was reached. Unlike an `Error` in a branch that is only tried, this always ends the import.
struct OverLimit {
  std::string cause;
};

class Emitter {
 public:
  /// While it lives, nodes go to a graph of its own, which is then dropped.
  class Trial {
   public:
    explicit Trial(Emitter& out) : out_(out), outer_(std::exchange(out.trial_, this)), site_(out.site) {}
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
      out_.trial_ = outer_;
      out_.site = std::move(site_);
    }
    [[nodiscard]] Count flops() const {
      return builder_.graph().total().flops() + builder_.graph().setup_total().flops();
    }
    /// Whether some node's work depended on a value that was not known.
    [[nodiscard]] bool missed_values() const { return missed_values_; }
    /// Whether its nodes only added, subtracted, and required inequalities.
    [[nodiscard]] bool linear() const { return linear_; }

   private:
    friend Emitter;
    Emitter& out_;
    Trial* outer_;
    Site site_;
    GraphBuilder builder_;
    bool missed_values_ = false;
    bool linear_ = true;
  };

  /// Without variables, the file's constants are its weights.
  Emitter(const ModelFile& file, const ImportLimits& limits, bool frozen)
      : file_(file), limits_(limits), frozen_(frozen) {}

  Site site;

  GraphBuilder& builder() { return trial_ != nullptr ? trial_->builder_ : builder_; }
  [[nodiscard]] bool in_trial() const { return trial_ != nullptr; }
  [[nodiscard]] bool has_frozen_weights() const { return has_frozen_weights_; }

  /// Accounts for work, so that no file can ask for it without end.
  void spend(std::size_t nodes = 1) {
    if (nodes > limits_.nodes - spent_)
      throw OverLimit{"with its functions and loops expanded, the graph has more than the limit of " +
                      std::to_string(limits_.nodes) + " nodes"};
    spent_ += nodes;
  }

  /// Accounts for running a node of that op.
  void visit(std::string_view op) {
    static constexpr std::string_view linear[] = {"Const",      "Identity", "NoOp",         "Add",     "AddV2",
                                                  "Sub",        "Less",     "LessEqual",    "Greater", "GreaterEqual",
                                                  "LogicalAnd", "LoopCond", "NextIteration"};
    spend();
    if (in_trial() && std::ranges::count(linear, op) == 0) trial_->linear_ = false;
  }

  /// Whether a tensor is small enough to be worked out. Real numbers matter only as the few that scale a size.
  [[nodiscard]] bool may_fold(const Dims& shape, ElementType type) const {
    const bool indices = type == ElementType::int32 || type == ElementType::int64 || type == ElementType::boolean;
    const std::int64_t count = element_count(shape);
    return count <= std::min<std::int64_t>(indices ? 4096 : 16, limits_.constant_elements);
  }

  Value stored(std::string name, const TensorSpec<>& spec, Role role) {
    return {Value::Kind::tensor, spec, std::make_shared<Origin>(Origin{std::move(name), role})};
  }

  Value input(const std::string& name, const TensorSpec<>& spec) { return output_of(builder_.add_input(name, spec)); }

  /// A constant that no node produces.
  Value constant(Constant values, ElementType type) {
    Value value = stored(site.name + "/constant", {checked_shape(values.shape), type}, Role::constant);
    remember(value, std::move(values));
    return value;
  }

  /// A Const node: the same tensor, however often its function is called.
  Value file_constant(const NodeDef& def) {
    if (const auto found = constants_.find(&def); found != constants_.end()) return found->second;
    const std::string_view tensor = last_bytes(def.find("value").value_or(""), 8);
    if (tensor.empty()) fail_import("it has no value");
    const auto type = element_type(last_int(tensor, 1));
    if (!type) return Value::opaque();
    const Dims shape = read_shape(last_bytes(tensor, 2)).value_or(Dims{});
    const bool weight =
        frozen_ && !shape.empty() && (is_float(*type) || (bit_size(*type) <= 8 && *type != ElementType::boolean));
    has_frozen_weights_ = has_frozen_weights_ || weight;
    Value value = stored(site.name, {checked_shape(shape), *type}, weight ? Role::parameter : Role::constant);
    const std::string_view whole = def.bulk.empty() ? tensor : def.bulk;
    if (may_fold(shape, *type))
      if (auto values = decode_tensor(whole, *type, shape)) remember(value, std::move(*values));
    value.origin->data = std::make_shared<StoredData>(file_.owner, whole, *type, shape);
    return constants_[&def] = value;
  }

  /// The same tensor, with its value treated as unknown.
  [[nodiscard]] static Value forget(Value value) {
    value.counter = value.counter || (value.known && !is_float(value.spec.type));
    value.known = nullptr;
    return value;
  }

  /// Adds a node of a library op.
  Values add(const AnyOp& op, const Values& inputs, const Values& weights = {}, std::optional<ElementType> type = {}) {
    std::vector<TensorId> ids = ids_of(inputs), weight_ids = ids_of(weights);
    NodeInfo described = info();
    described.output_type = type;
    const std::string located = described.name + ": ";
    const Result<NodeId> node = builder().add(op, std::move(ids), std::move(described), weight_ids);
    if (!node) {
      const std::string message = node.error().message();
      fail_import(message.substr(message.starts_with(located) ? located.size() : 0));
    }
    return outputs_of(*node);
  }

  /// Adds a node that costs nothing.
  Values free_node(const Values& inputs, const std::vector<TensorSpec<>>& outputs) {
    std::vector<TensorId> ids;
    for (const Value& value : inputs)
      if (value.is_tensor() && !in_trial()) ids.push_back(value.origin->id != no_id ? value.origin->id : id_of(value));
    return outputs_of(builder().add_folded(std::move(ids), outputs, info()));
  }

  /// Adds a node of arithmetic on shapes, whose result is known.
  Value folded(const Values& inputs, Constant values, ElementType type) {
    Value value = free_node(inputs, {{checked_shape(values.shape), type}})[0];
    remember(value, std::move(values));
    if (!in_trial()) builder_.set_data(value.origin->id, value.origin->data);
    return value;
  }

  void uncounted(std::string reason, const Values& inputs, bool needs_value = false) {
    if (needs_value && in_trial()) trial_->missed_values_ = true;
    if (site.runs == 0) return;
    std::vector<TensorId> ids = ids_of(inputs);
    builder().add_uncounted(std::move(reason), std::move(ids), {}, info());
  }

  void guessed_branch() {
    if (in_trial()) trial_->missed_values_ = true;
    if (in_trial() || site.setup || site.runs == 0) return;
    if (guesses_++ == 0) first_guess_ = site.name;
  }

  /// Notes an assumption made for want of a value.
  void assume(const std::string& text) {
    if (in_trial()) trial_->missed_values_ = true;
    if (!in_trial() && site.runs != 0) builder_.add_note(text);
  }

  /// A value's tensor in the graph being written.
  TensorId id_of(const Value& value) {
    if (!value.is_tensor()) return builder().add_tensor(site.name, std::nullopt, Role::activation);
    if (in_trial()) return builder().add_tensor({}, value.spec, Role::constant);
    Origin& origin = *value.origin;
    if (origin.id == no_id) origin.id = builder_.add_tensor(origin.name, value.spec, origin.role, origin.data);
    if (builder_.graph().tensor(origin.id).spec.shape == value.spec.shape) return origin.id;
    return builder_.graph().nodes()[*builder_.add(Reshape(value.spec.shape), {origin.id}, info())].outputs[0];
  }

  Graph finish() && {
    if (guesses_ > 0)
      builder_.add_note("the branch taken at " + in_quotes(first_guess_) +
                        (guesses_ > 1 ? " and " + std::to_string(guesses_ - 1) + " more nodes" : "") +
                        " depends on data; the dearest was counted");
    return std::move(builder_).finish();
  }

 private:
  void remember(Value& value, Constant values) {
    folded_ += static_cast<std::int64_t>(values.size());
    if (folded_ > limits_.folded_elements)
      throw OverLimit{"the graph's constants have more than the limit of " + std::to_string(limits_.folded_elements) +
                      " elements"};
    value.known = std::make_shared<const Constant>(std::move(values));
    value.origin->data = std::make_shared<StoredData>(value.known);
  }

  NodeInfo info() {
    spend();
    if (in_trial()) return {.name = "trial", .runs = site.runs};
    const std::size_t slash = site.name.rfind('/');
    return {.name = site.name,
            .scope = slash == std::string::npos ? 0 : scope_of(std::string_view(site.name).substr(0, slash)),
            .source_op = std::string(site.op),
            .attributes = {tensorflow_mark(site.profiled)},
            .runs = site.runs,
            .setup = site.setup};
  }

  // Each level of a scope keeps its whole path, so a name of endless slashes would take quadratic memory.
  ScopeId scope_of(std::string_view path) {
    std::size_t end = 0;
    for (int depth = 0; depth < limits_.nesting && end != std::string_view::npos; ++depth)
      end = path.find('/', end + 1);
    return builder_.scope(path.substr(0, end));
  }

  std::vector<TensorId> ids_of(const Values& values) {
    std::vector<TensorId> ids;
    for (const Value& value : values)
      if (value.is_tensor()) ids.push_back(id_of(value));
    return ids;
  }

  Value output_of(TensorId id) {
    const GraphTensor& tensor = builder().graph().tensor(id);
    // What a trial computed is in no graph. Should a later node read it, it enters as a constant.
    Origin origin{in_trial() ? site.name : std::string(), Role::constant, nullptr, in_trial() ? no_id : id, false};
    return {Value::Kind::tensor, {tensor.spec.shape, tensor.spec.type}, std::make_shared<Origin>(std::move(origin))};
  }

  Values outputs_of(NodeId node) {
    Values values;
    for (const TensorId id : builder().graph().nodes()[node].outputs) values.push_back(output_of(id));
    return values;
  }

  const ModelFile& file_;
  const ImportLimits& limits_;
  bool frozen_;
  bool has_frozen_weights_ = false;
  GraphBuilder builder_;
  Trial* trial_ = nullptr;
  std::unordered_map<const NodeDef*, Value> constants_;
  std::size_t spent_ = 0;
  std::int64_t folded_ = 0;
  std::size_t guesses_ = 0;
  std::string first_guess_;
};

}  // namespace flopwise::detail::tf
