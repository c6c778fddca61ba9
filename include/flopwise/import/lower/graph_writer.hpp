// The only code under import/ that writes a graph. `Lowering` adds to it what is known of the tensors' values.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/counter_course.hpp"
#include "flopwise/import/lower/lazy_constant.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/lower/site.hpp"
#include "flopwise/import/lower/sizes.hpp"
#include "flopwise/model/graph_builder.hpp"
#include "flopwise/ops/reshape.hpp"

namespace flopwise::detail {

/// What a trial has shown.
struct TrialOutcome {
  Count flops = 0;
  Length further_flops = 0;  ///< What they are at other sizes of a formula, beyond those at the sample.
  bool complete = true;
  bool missed_values = false;   ///< Some node's work depended on values that were not known.
  bool missed_counter = false;  ///< Some of those would be known, were the loop around them unrolled.
  bool linear = true;           ///< Its nodes only added, subtracted and required inequalities, and decided nothing.
  std::vector<std::string> misfits{};  ///< The errors of nodes that did not fit their inputs.
};

/// Turns values into tensors and the site into nodes, within the limits, in the real graph or in a trial's.
class GraphWriter {
 public:
  /// While it lives, nodes go to a graph of its own, which is then dropped. It shows what a branch or a loop's body
  /// would come to.
  class Trial : public TrialOutcome {
   public:
    explicit Trial(GraphWriter& writer)
        : writer_(writer), outer_(std::exchange(writer.trial_, this)), site_(writer.site_) {
      if (outer_ != nullptr) course = outer_->course;
    }
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
      writer_.trial_ = outer_;
      writer_.site_ = std::move(site_);
    }

    [[nodiscard]] TrialOutcome outcome() const {
      TrialOutcome all = *this;
      for (const Node& node : builder_.graph().nodes()) {
        all.flops += node.cost.flops();
        all.complete = all.complete && node.counted();
      }
      return all;
    }

    /// Takes over what a trial inside this one has shown, as if that work were done here so many `times`. Doing it
    /// again instead would double the time with each level of nesting.
    void absorb(const TrialOutcome& inner, Length times = 1) {
      flops += inner.flops * times.sample();
      further_flops += inner.further_flops * times;
      if (times.varies()) further_flops += (times - times.sample()) * inner.flops.to_int64();
      complete = complete && inner.complete;
      missed_values = missed_values || inner.missed_values;
      missed_counter = missed_counter || inner.missed_counter;
      linear = linear && inner.linear;
      misfits.insert(misfits.end(), inner.misfits.begin(), inner.misfits.end());
    }

    CounterCourse* course = nullptr;  ///< Of the loop around it, while that sorts its trips into groups.

   private:
    friend GraphWriter;
    GraphWriter& writer_;
    Trial* outer_;
    Site site_;
    GraphBuilder builder_;
  };

  GraphWriter(const ImportLimits& limits, Dialect dialect) : dialect_(dialect) { budget_->limits = limits; }
  GraphWriter(const GraphWriter&) = delete;
  GraphWriter& operator=(const GraphWriter&) = delete;

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] const ImportLimits& limits() const { return budget_->limits; }
  Site& site() { return site_; }
  /// The innermost trial, or null.
  [[nodiscard]] Trial* trial() const { return trial_; }
  /// The real graph so far.
  [[nodiscard]] const Graph& graph() const { return builder_.graph(); }

  [[nodiscard]] Graph finish() && {
    if (guesses_ > 1) first_guess_ += "; " + std::to_string(guesses_) + " conditions in all were decided so";
    if (guesses_ > 0) builder_.add_note(first_guess_);
    if (!bounded_.empty()) builder_.add_note(upper_bounds_note(first_bound_, bounded_.size(), bound_flags_));
    if (notes_.size() > most_notes)
      builder_.add_note("there are " + std::to_string(notes_.size() - most_notes) + " more assumptions like these");
    Graph graph = std::move(builder_).finish();
    if (guesses_ > 0 || !bounded_.empty() || took_most_trips_) graph.assume_worst_case();
    if (guesses_ > 0) graph.omit_branches();
    for (const CarriedValue& value : carried_) graph.add_carried(value);
    return graph;
  }

  /// Accounts for walking nodes of the file, which may add none to the graph.
  void spend_step(std::size_t count = 1) { budget_->spend(work().steps, count); }
  /// Accounts for what makes one node dearer to walk than another, such as a long name or many inputs.
  void spend_bytes(std::size_t count) { budget_->spend_bytes(work().bytes, count); }

  /// The nodes that were walked or written so far, in trials too.
  [[nodiscard]] std::size_t work_done() const { return nodes_in(budget_->kept) + nodes_in(budget_->tried); }
  /// How many more the limit is sure to allow.
  [[nodiscard]] std::size_t work_left() const {
    return limits().nodes - std::max(nodes_in(budget_->kept), nodes_in(budget_->tried));
  }
  /// How many copies the short loops around the site make of it by being unrolled.
  Dim& unrolled_copies() { return unrolled_copies_; }

  /// Passes the `result` of an op on a loop's counters on to the course that follows them, if there is one.
  Value follow_counter(const AnyOp& op, const Values& inputs, Value result) const {
    if (trial_ != nullptr && trial_->course != nullptr) trial_->course->follow(op, inputs, result);
    return result;
  }

  /// An input whose values are known.
  Value with_values(const Value& input, Constant values) {
    Value::Facts facts = input.facts();
    facts.values = lazy_constant([values = std::move(values)](const Arguments&) { return values; }, input.spec());
    facts.foldable = true;
    builder_.set_data(facts.id, facts.values);
    return Value(std::move(facts));
  }

  /// States an assumption in the report, unless it is about work that is only tried or never runs.
  void note(std::string text) {
    if (trial_ == nullptr && site_.runs != 0 && notes_.insert(text).second && notes_.size() <= most_notes)
      builder_.add_note(std::move(text));
  }
  /// The same for a tensor whose axis of size -1 was taken at its `most`. All of these share one note. Without a name,
  /// it is one that `--input` cannot set. A `flag` takes the place of that one.
  void note_bound(std::string_view tensor, Dims shape, Dim most, const std::string& flag = {}) {
    if (trial_ != nullptr || site_.runs == 0 || site_.setup) return;
    const std::string name(tensor.empty() ? site_.name : tensor);
    if (!bounded_.insert(name).second) return;
    if (!tensor.empty()) bound_flags_.push_back(flag.empty() ? input_flag(tensor, shape) : flag);
    std::ranges::replace(shape, -1, most);
    if (first_bound_.empty()) first_bound_ = in_quotes(name) + " (" + dims_text(shape) + ")";
  }
  /// The same for a loop that may end early, and was taken to run all its `trips`.
  void note_most_trips(Dim trips) {
    took_most_trips_ = took_most_trips_ || (trial_ == nullptr && site_.runs != 0 && !site_.setup);
    note("loop " + in_quotes(site_.name) + " may end early on some data; its bound of " + std::to_string(trips) +
         " trips was counted");
  }
  /// The same for the choice of a branch. Only the first is spelled out.
  void note_guess(std::string text) {
    if (trial_ == nullptr && site_.runs != 0 && !site_.setup && guesses_++ == 0) first_guess_ = std::move(text);
  }

  /// Makes a scope, so that it is in the graph even without nodes. Levels past the limit of nesting are left off: each
  /// keeps its whole path, so a name of endless slashes would take quadratic memory.
  ScopeId open_scope(std::string_view path) {
    if (path == scope_path_) return scope_;
    scope_path_ = path;
    std::size_t end = 0;
    for (int depth = 0; depth < limits().nesting && end != std::string_view::npos; ++depth)
      end = path.find('/', end + 1);
    const std::size_t known = graph().scopes().size();
    scope_ = builder_.scope(path.substr(0, end));
    for (std::size_t id = known; id < graph().scopes().size(); ++id) spend_bytes(2 * graph().scopes()[id].path.size());
    return scope_;
  }

  /// A value's tensor in the real graph; `no_id` if it is not there, or not yet.
  [[nodiscard]] static TensorId entered(const Value& value) {
    const Value::Facts& facts = value.facts();
    return facts.stored ? facts.stored->id : facts.id;
  }

  /// Says that the later trips of a loop read `next` where the one that was written read `first`.
  void carry(const Value& first, const Value& next) {
    if (!is_tensor(first) || !is_tensor(next) || entered(first) == no_id || entered(next) == no_id) return;
    if (entered(first) != entered(next)) carried_.push_back({entered(first), entered(next)});
  }

  /// Gives a tensor that the current node made its name in the file.
  void name(const Value& value, std::string_view text) {
    const auto& stored = value.facts().stored;
    if (trial_ != nullptr || (stored && !stored->name.empty())) return;
    if (stored) stored->name = text;
    if (const TensorId id = entered(value); id != no_id && (stored || graph().tensor(id).producer != no_id))
      builder_.rename(id, std::string(text));
  }
  [[nodiscard]] std::string quoted_name(const Value& value) const {
    if (const auto& stored = value.facts().stored) return in_quotes(stored->name);
    return in_quotes(entered(value) == no_id ? "" : graph().tensor(entered(value)).name);
  }

  /// Whether it is a parameter or a buffer, or a view of one.
  [[nodiscard]] bool is_weight(const Value& value) const {
    if (const auto& stored = value.facts().stored) return stored->role != Role::constant;
    return entered(value) != no_id && graph().tensor(graph().tensor(entered(value)).storage).is_weight();
  }

  /// Makes the executor read a weight as a tensor of `shape` whose axes are then put in `order`.
  void read_as(const Value& weight, const Dims& shape, const Dims& order) {
    const auto& stored = weight.facts().stored;
    const auto contents = stored ? stored->contents : weight.facts().values;
    if (!contents || trial_ != nullptr) return;
    const auto data = lazy_constant(
        [=](const Arguments&) { return fold::permute(fold::reshape(contents->peek(), shape), order); }, weight.spec());
    if (stored) stored->data = data;
    if (entered(weight) != no_id) builder_.set_data(entered(weight), data);
  }

  /// Adds attributes of the file's node to the dearest of the nodes from `first` on.
  void annotate(NodeId first, std::vector<Attribute> attributes) {
    const std::vector<Node>& nodes = graph().nodes();
    if (nodes.size() == first) add_free({}, {});
    const auto dearest = std::ranges::max_element(nodes.begin() + static_cast<std::ptrdiff_t>(first), nodes.end(), {},
                                                  [](const Node& node) { return node.cost.flops(); });
    builder_.add_attributes(static_cast<NodeId>(dearest - nodes.begin()), std::move(attributes));
  }

  /// A sequence becomes an output for each of its tensors.
  void mark_output(const Value& value, std::string_view text) {
    if (!value.is_sequence()) return builder_.add_output(std::string(text), id_of(value));
    for (std::size_t i = 0; i < value.items().size(); ++i)
      mark_output(value.items()[i], std::string(text) + '[' + std::to_string(i) + ']');
  }

 protected:
  ~GraphWriter() = default;

  GraphBuilder& builder() { return trial_ != nullptr ? trial_->builder_ : builder_; }

  std::shared_ptr<const LazyConstant> lazy_constant(Folder fold, const TensorSpec<>& spec,
                                                    LazyConstant::Sources sources = {}) {
    return std::make_shared<const LazyConstant>(std::move(fold), std::move(sources), spec, budget_);
  }

  /// Puts a stored tensor in the real graph, if it is not there yet.
  void enter(const Value& value) {
    if (PendingTensor* stored = value.facts().stored.get();
        stored != nullptr && stored->id == no_id && trial_ == nullptr)
      stored->id = builder_.add_tensor(stored->name, value.facts().spec, stored->role, stored->data);
  }

  /// Throws `Uncountable` for a tensor of too many axes, and `Error` if the op refuses its inputs for another reason.
  NodeId add_op(const AnyOp& op, const Values& inputs, const Values& weights, std::optional<ElementType> type) {
    std::vector<TensorId> input_ids = ids_of(inputs), weight_ids = ids_of(weights);
    const bool own_weights = site_.weights != nullptr && weights.empty();
    if (own_weights && site_.weights_used < site_.weights->size() && declares_weights(op, inputs))
      weight_ids = (*site_.weights)[site_.weights_used];
    NodeInfo info = next_node(op.name());
    info.output_type = type;
    const Result<NodeId> added = builder().add(op, std::move(input_ids), std::move(info), weight_ids);
    if (!added) {
      if (broken_rule(op, inputs) == rank_rule) throw Uncountable(rank_rule);
      fail_import(added.error().reason());
    }
    const std::vector<WeightSlot>& slots = builder().graph().nodes()[*added].weights;
    if (own_weights && !slots.empty() && site_.weights_used++ == site_.weights->size()) {
      std::vector<TensorId>& created = site_.weights->emplace_back();
      for (const WeightSlot& slot : slots) created.push_back(slot.tensor);
    }
    return *added;
  }

  /// A node that costs nothing. It needs no reshape of a tensor that is in the graph.
  NodeId add_free(const Values& inputs, const std::vector<TensorSpec<>>& outputs) {
    std::vector<TensorId> ids;
    for (const Value& value : inputs)
      if (trial_ == nullptr && is_tensor(value)) ids.push_back(entered(value) != no_id ? entered(value) : id_of(value));
    return builder().add_folded(std::move(ids), outputs, next_node({}));
  }

  NodeId add_uncounted(std::string reason, const Values& inputs,
                       const std::vector<std::optional<TensorSpec<>>>& outputs) {
    std::vector<TensorId> ids = ids_of(inputs);
    return builder().add_uncounted(std::move(reason), std::move(ids), outputs, next_node({}));
  }

  static std::vector<TensorSpec<>> specs_of(const Values& values) {
    std::vector<TensorSpec<>> specs;
    specs.reserve(values.size());
    for (const Value& value : values) specs.push_back(value.sample_spec());
    return specs;
  }

 private:
  ImportWork& work() { return trial_ != nullptr ? budget_->tried : budget_->kept; }
  static std::size_t nodes_in(const ImportWork& work) { return std::max(work.steps, work.nodes); }

  /// The text of the first requirement of the op's shape rule that the inputs break, or null.
  static const char* broken_rule(const AnyOp& op, const Values& inputs) {
    Violation violation;
    Checker<Dim> check(violation, false);
    op.rules().infer(check, specs_of(inputs), {});
    return violation.rule;
  }

  /// The weights rule may only see inputs that the shape rule accepts.
  static bool declares_weights(const AnyOp& op, const Values& inputs) {
    WeightList declared;
    if (broken_rule(op, inputs) == nullptr) op.rules().weights(declared, specs_of(inputs));
    return !declared.list.empty();
  }

  NodeInfo next_node(std::string_view op) {
    budget_->spend(work().nodes, 1);
    NodeInfo info{.name = "trial", .runs = site_.runs, .types = site_.types};
    if (trial_ != nullptr) return info;
    spend_bytes(2 * site_.name.size());  // its result has the name too
    info.name = site_.name;
    if (const int step = site_.steps++; step > 0 && dialect_.step_names == StepNames::numbered)
      info.name += '#' + std::to_string(step + 1);
    else if (step > 0 && dialect_.step_names == StepNames::by_op && !op.empty())
      info.name += '/' + std::string(op) + '_' + std::to_string(step);
    const std::size_t slash = site_.name.rfind('/');
    const std::string_view folder = std::string_view(site_.name).substr(0, slash == std::string::npos ? 0 : slash);
    info.scope = open_scope(site_.scope ? *site_.scope : folder);
    info.source_op = site_.source_op;
    if (site_.mark != nullptr) info.attributes.push_back(*site_.mark);
    if (site_.stands_in) info.attributes.push_back({stand_in_mark});
    info.setup = site_.setup;
    info.frozen = site_.frozen;
    return info;
  }

  /// A value's tensor in the graph being written. One from another graph enters this one as a constant, and a view is
  /// reshaped here, where it is read.
  TensorId id_of(const Value& value) {
    const Value::Facts& facts = value.facts();
    enter(value);
    const TensorId id = trial_ == nullptr ? entered(value) : no_id;
    if (id == no_id) return builder().add_tensor(trial_ == nullptr ? site_.name : "", facts.spec, Role::constant);
    if (!facts.spec || graph().tensor(id).spec.shape == facts.spec->shape) return id;
    const AnyOp reshape = Reshape(facts.spec->shape);
    return graph().nodes()[*builder_.add(reshape, {id}, next_node(reshape.name()))].outputs[0];
  }

  std::vector<TensorId> ids_of(const Values& values) {
    std::vector<TensorId> ids;
    spend_bytes(values.size() * operand_bytes);
    ids.reserve(values.size());
    for (const Value& value : values)
      if (is_tensor(value) || (value && !value.known())) ids.push_back(id_of(value));
    return ids;
  }

  static constexpr std::size_t most_notes = 100;

  Dialect dialect_;
  std::shared_ptr<ImportBudget> budget_ = std::make_shared<ImportBudget>();
  GraphBuilder builder_;
  Site site_;
  Trial* trial_ = nullptr;
  std::string scope_path_;
  ScopeId scope_ = 0;
  std::size_t guesses_ = 0;
  bool took_most_trips_ = false;
  std::string first_guess_, first_bound_;
  std::set<std::string> notes_, bounded_;
  std::vector<std::string> bound_flags_;
  Dim unrolled_copies_ = 1;
  std::vector<CarriedValue> carried_;
};

}  // namespace flopwise::detail
