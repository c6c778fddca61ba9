// The one way from a node of a file to the library's ops. See docs/explanation/architecture.md.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/graph_writer.hpp"
#include "flopwise/import/lower/symbols.hpp"
#include "flopwise/import/lower/weight_roles.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/slice.hpp"

namespace flopwise::detail {

/// A weight of at most this many elements may be a size or a scale factor, so arithmetic on it is folded.
inline constexpr Dim small_constant = 8;

/// What a stored tensor is taken for where the file does not say: floats and quantized integers are weights.
inline bool holds_weights(ElementType type) {
  return is_float(type) || (bit_size(type) <= 8 && type != ElementType::boolean);
}

/// How often a node runs.
struct Runs {
  Count all = 1;
  Length varying = 1;  ///< The factor of `all` that follows from symbols.
};

/// The reason to give for a node that reads a tensor of unknown shape.
inline std::string why_unknown(const Value& value);

/// Makes values, and the ops on them. It knows which tensors are constants, and folds those ops.
class Lowering final : public GraphWriter {
 public:
  explicit Lowering(const ImportLimits& limits, Dialect dialect = {}) : GraphWriter(limits, dialect) {}
  /// Only one that is made from the options can give a formula.
  explicit Lowering(const ImportOptions& options, Dialect dialect = {})
      : GraphWriter(options.limits, dialect), symbols_(options.symbols) {
    if (symbols_ != nullptr) symbols_->begin(site());
  }

  /// Null in a plain import.
  [[nodiscard]] Symbols* symbols() const { return symbols_; }

  [[nodiscard]] Graph finish() && { return with_weight_roles(std::move(*this).GraphWriter::finish(), weight_facts_); }
  /// What the front end knows of its stored tensors.
  WeightFacts& weight_facts() { return weight_facts_; }

  [[nodiscard]] Runs runs() { return {site().runs, varying_trips_}; }
  /// Makes the nodes that follow run that many `times` for each of the `outer` runs.
  void repeat(const Runs& outer, Length times) {
    site().runs = outer.all * times.sample();
    varying_trips_ = times.varies() && times >= 1 ? outer.varying * times : outer.varying;
  }

  Value input(std::string name, const TensorSpec<>& spec) {
    const Lengths shape = symbols_ != nullptr ? symbols_->input(name) : Lengths{};
    return with_lengths(result(builder().add_input(std::move(name), spec)), shape);
  }

  void mark_output(const Value& value, std::string_view text) {
    if (symbols_ != nullptr && is_tensor(value)) symbols_->output(text, value.lengths());
    GraphWriter::mark_output(value, text);
  }

  /// A tensor from the file that nothing can be counted on.
  Value unknown(std::string name, std::string obstacle) {
    return Value({.lowering = this,
                  .stored = std::make_shared<PendingTensor>(PendingTensor{std::move(name)}),
                  .obstacle = std::move(obstacle)});
  }
  /// Text, or what stands for a file, a table or a queue. No node is written for work on it.
  Value handle() { return Value({.lowering = this, .handle = true}); }

  /// A weight or constant from the file. Unless its values are `at_hand`, only the executor loads them. Without a
  /// type it takes that of the tensors which it meets.
  Value stored(std::string name, const Dims& dims, std::optional<ElementType> type, Role role, Folder load = {},
               bool at_hand = true) {
    if (std::ssize(dims) > max_rank) return unknown(std::move(name), rank_rule);
    const TensorSpec<> spec = type ? spec_of(dims, *type) : shape_from(dims);
    const auto contents = load ? lazy_constant(std::move(load), spec) : nullptr;
    const bool known = contents && at_hand && may_fold(spec);
    const bool small = dialect().traced || (spec.rank() <= 1 && spec.elements() <= small_constant);
    Value value({.lowering = this,
                 .spec = spec,
                 .dims = dims,
                 .stored = std::make_shared<PendingTensor>(PendingTensor{std::move(name), role, contents, contents}),
                 .values = known ? contents : nullptr,
                 .foldable = known && (role == Role::constant || small)});
    if (!dialect().traced) enter(value);
    return value;
  }
  /// A place to keep the value of something in the file, so that it is one tensor however often it is walked.
  Value& remembered(const void* key) { return remembered_[key]; }

  /// A constant that the importer makes; by default int64 or float32.
  Value constant(Constant values, std::optional<ElementType> type = {}) {
    const Dims dims = values.shape;
    const ElementType usual = values.is_real() ? ElementType::float32 : ElementType::int64;
    return stored({}, dims, type.value_or(usual), Role::constant, returning(std::move(values)));
  }

  /// A weight of the site's layer that no op declares. Later calls of the layer get the same one.
  Value layer_weight(const char* label, const Lengths& shape, bool trained = true) {
    const Dims dims = shape.samples();
    Site& at = site();
    if (at.weights_used == at.weights->size())
      at.weights->push_back(
          {builder().add_tensor(at.name + '.' + label, spec_of(dims, at.types.weights.value_or(ElementType::float32)),
                                trained && !at.frozen ? Role::parameter : Role::buffer)});
    const TensorId id = (*at.weights)[at.weights_used++][0];
    if (symbols_ == nullptr) return result(id);
    require_equal(symbols_->weight_elements(id, shape.elements()), shape.elements());
    return with_lengths(result(id), shape);
  }

  Value sequence(Values items) {
    spend_step(items.size() / 16);
    for (const Value& item : items)
      if (item.is_sequence()) throw Uncountable("sequences of sequences are not supported");
    return Value({.lowering = this, .items = std::move(items)});
  }

  /// Adds an op. If there is a `fold` and all its inputs are constants, it becomes a folded node instead. So does
  /// arithmetic on a loop's counters, whose values are then foreseen.
  Values apply_all(const AnyOp& op, const Values& inputs, const Values& weights = {}, Folder fold = {},
                   std::optional<ElementType> type = {}) {
    return symbols_ != nullptr ? apply_with_symbols(op, inputs, weights, std::move(fold), type, {})
                               : apply_to_samples(op, inputs, weights, std::move(fold), type);
  }
  /// The same for an op that has sizes among its settings, and so holds only their samples. For a formula, `shapes` is
  /// called for the lengths of its results, and should require what the op's shape rule does.
  template <class Shapes>
  Values apply_sized(const AnyOp& op, const Values& inputs, Shapes shapes, Folder fold = {},
                     std::optional<ElementType> type = {}) {
    return symbols_ != nullptr ? apply_with_symbols(op, inputs, {}, std::move(fold), type, as_list(shapes()))
                               : apply_to_samples(op, inputs, {}, std::move(fold), type);
  }
  Value apply(const AnyOp& op, const Values& inputs, Folder fold = {}) {
    return apply_all(op, inputs, {}, std::move(fold))[0];
  }

  /// A stored or known tensor in another shape, without a node. A weight so stays a weight, and the node that uses it
  /// is charged for it.
  Value view(const Value& x, const Lengths& shape) {
    Value::Facts facts = x.facts();
    facts.dims = shape.samples();
    facts.spec = x.sample_spec().with(shape_from(facts.dims));
    facts.lengths = shape.vary() ? shape : Lengths{};
    if (!require_equal(shape.elements(), x.element_length()))
      fail_import("cannot reshape " + shape_text(x) + " to " + lengths_text(shape));
    if (facts.values)
      facts.values = lazy_constant([shape](const Arguments& in) { return fold::reshape(*in[0], shape.fixed()); },
                                   *facts.spec, {facts.values});
    return Value(std::move(facts));
  }

  /// Whether a tensor is small enough for its values to be worked out.
  [[nodiscard]] bool may_fold(const TensorSpec<>& spec) const { return spec.elements() <= most_folded(spec.type); }

  /// A tensor that follows from constants, with its lengths. It is folded only at the sizes at which it is small.
  Value foldable_while_small(const Value& made, const Lengths& shape, const Values& sources = {}) {
    if (symbols_ == nullptr) return made;
    Value::Facts facts = with_lengths(made, shape).facts();
    std::vector<FoldingLimit>& bounds = facts.folding_limits;
    if (shape.vary()) bounds.push_back({shape.elements(), most_folded(made.type())});
    for (const Value& source : sources)
      for (const FoldingLimit& bound : source.facts().folding_limits)
        if (std::ranges::count(bounds, bound) == 0) bounds.push_back(bound);
    return bounds.empty() ? made : Value(std::move(facts));
  }

  /// A folded node whose result is worked out from the values of its `inputs` when it is needed.
  Value folded_lazily(const Values& inputs, const Lengths& shape, ElementType type, Folder fold) {
    decide();
    const Value made = add_folded(inputs, spec_of(shape.samples(), type), fixing(shape, std::move(fold)), true);
    return foldable_while_small(made, shape, inputs);
  }
  /// A folded node whose result is known already, say from the shapes of its `inputs`.
  Value folded(const Values& inputs, Constant values, ElementType type = ElementType::int64) {
    decide();
    const TensorSpec<> spec = spec_of(values.shape, type);
    return add_folded(inputs, spec, returning(std::move(values)), false);
  }
  /// A node that costs nothing, for results that earlier nodes have worked out anyway.
  Values by_products(const Values& inputs, const Values& shaped_like) {
    Values made = results(add_free(inputs, specs_of(shaped_like)));
    for (std::size_t i = 0; i < made.size(); ++i) made[i] = with_lengths(made[i], shaped_like[i].lengths());
    return made;
  }

  /// Lists the site as uncounted, with what is known of its outputs.
  Values uncounted(const std::string& reason, const Values& inputs,
                   const std::vector<std::optional<TensorSpec<>>>& outputs) {
    if (site().runs == 0) return Values(outputs.size(), unknown(site().name, reason));
    const auto explains = [&](const Value& input) { return input && !input.known() && why_unknown(input) == reason; };
    const bool follows = std::ranges::any_of(inputs, explains);
    Values values = results(add_uncounted(reason, inputs, outputs));
    // All that follows from one unknown tensor names that tensor, since it is the one to supply.
    for (Value& value : values)
      if (follows && !value.known()) value = Value({.lowering = this, .id = value.facts().id, .obstacle = reason});
    return values;
  }

  /// Records that the importer acted on the values of a tensor.
  void decide() const {
    if (trial() != nullptr) trial()->linear = false;
  }
  /// Records that it needed values which are not known. They are `foreseen` if unrolling a loop is sure to tell them.
  void miss_values(bool foreseen) const {
    if (trial() == nullptr) return;
    trial()->missed_values = true;
    trial()->missed_counter = trial()->missed_counter || foreseen;
  }

 private:
  static Folder returning(Constant values) {
    return [values = std::move(values)](const Arguments&) { return values; };
  }

  static std::vector<Lengths> as_list(Lengths shape) { return {std::move(shape)}; }
  static std::vector<Lengths> as_list(std::vector<Lengths> shapes) { return shapes; }

  /// Values that are worked out for the sample's shape say nothing about other shapes.
  static Folder fixing(const Lengths& shape, Folder fold) {
    if (!fold || !shape.vary()) return fold;
    return [shape, fold = std::move(fold)](const Arguments& in) {
      static_cast<void>(shape.fixed());
      return fold(in);
    };
  }

  /// In a trace, real numbers matter only as the few that scale a size.
  [[nodiscard]] Dim most_folded(ElementType type) const {
    using enum ElementType;
    const Dim most_sizes = type == int32 || type == int64 || type == boolean ? 4096 : 16;
    return dialect().traced ? std::min(limits().constant_elements, most_sizes) : limits().constant_elements;
  }

  Values apply_to_samples(const AnyOp& op, const Values& inputs, const Values& weights, Folder fold,
                          std::optional<ElementType> type) {
    for (const auto* list : {&inputs, &weights})
      for (const Value& value : *list) static_cast<void>(value.rank());
    if (trial() != nullptr && !is_linear(op)) trial()->linear = false;
    if (!fold || !std::ranges::all_of(inputs, is_predictable)) return results(add_op(op, inputs, weights, type));

    Checker<Dim> check;
    const std::vector<TensorSpec<>> out = op.rules().infer(check, specs_of(inputs), {});
    const bool small = check.ok() && may_fold(out[0]);
    if (std::ranges::any_of(inputs, [](const Value& x) { return x.facts().foreseen; })) {
      const bool counts = small && !is_float(out[0].type);
      const Value next = results(counts ? add_free(inputs, out) : add_op(op, inputs, weights, type))[0];
      return {follow_counter(op, inputs, opaque(next, true))};
    }
    if (!small || is_work_on_weights(op, inputs, out[0])) return results(add_op(op, inputs, weights, type));
    return {add_folded(inputs, out[0], std::move(fold), true)};
  }

  /// The rules run on symbols first, so that what they require is known even if the samples do not meet it.
  Values apply_with_symbols(const AnyOp& op, const Values& inputs, const Values& weights, Folder fold,
                            std::optional<ElementType> type, const std::vector<Lengths>& shapes) {
    SymbolicRun run = symbols_->run(op, inputs, shapes, varying_trips_);
    for (std::size_t i = 0; i < std::min(weights.size(), run.own.size()); ++i)
      require_equal(run.own[i], weights[i].element_length());
    const bool on_constants = fold && std::ranges::all_of(inputs, [](const Value& x) {
                                return is_predictable(x) || !x.facts().folding_limits.empty();
                              });
    if (!run.outputs.empty()) fold = fixing(run.outputs[0], std::move(fold));
    const TensorId first_new = builder().graph().tensors().size();
    Values outputs = apply_to_samples(op, inputs, weights, std::move(fold), type);

    const NodeId id = builder().graph().nodes().size() - 1;
    const Node& node = builder().graph().nodes()[id];
    for (std::size_t i = weights.size(); i < node.weights.size() && trial() == nullptr; ++i) {
      const TensorId weight = node.weights[i].tensor;
      const Length elements = weight >= first_new ? run.own.at(i) : graph().tensor(weight).spec.elements();
      require_equal(symbols_->weight_elements(weight, elements), run.own.at(i));
    }
    if (node.op && trial() != nullptr && run.further_flops.varies())
      trial()->further_flops += run.further_flops * site().runs.to_int64();
    if (node.op) builder().add_attributes(id, std::move(run.marks));
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = on_constants ? foldable_while_small(outputs[i], run.outputs.at(i), inputs)
                                : with_lengths(outputs[i], run.outputs.at(i));
    // Whether this is work depends on those sizes, and comparing them limits the formula to the sample's answer.
    if (on_constants && run.has_arithmetic)
      for (const auto& [elements, most] : outputs[0].facts().folding_limits) static_cast<void>(elements <= most);
    return outputs;
  }

  static bool is_linear(const AnyOp& op) {
    using enum Binary;
    constexpr Binary linear[] = {add, subtract, less, less_equal, greater, greater_equal, logical_and};
    const auto* elementwise = op.as<Elementwise>();
    return elementwise != nullptr ? std::ranges::count(linear, elementwise->function) > 0 : op.aliases();
  }

  /// In a trace, arithmetic on weights alone is work that the graph does, however few they are. With a computed size
  /// among the operands, the "weight" is rather a scale for that size. Slicing is no arithmetic.
  [[nodiscard]] bool is_work_on_weights(const AnyOp& op, const Values& inputs, const TensorSpec<>& result) const {
    return dialect().traced && is_float(result.type) && op.as<Slice<>>() == nullptr &&
           std::ranges::all_of(inputs, [](const Value& x) { return x.facts().stored != nullptr; }) &&
           std::ranges::any_of(inputs, [&](const Value& x) { return is_weight(x); });
  }

  Value add_folded(const Values& inputs, const TensorSpec<>& spec, Folder fold, bool reads_values) {
    const NodeId node = add_free(inputs, {spec});
    const TensorId id = builder().graph().nodes()[node].outputs[0];
    if (spec.elements() > limits().constant_elements) return result(id);
    LazyConstant::Sources sources;
    for (std::size_t i = 0; reads_values && i < inputs.size(); ++i) sources.push_back(inputs[i].facts().values);
    auto values = lazy_constant(std::move(fold), spec, std::move(sources));
    builder().set_data(id, values);
    return result(id, std::move(values));
  }

  Value result(TensorId id, std::shared_ptr<const LazyConstant> values = {}) {
    const GraphTensor& tensor = builder().graph().tensor(id);
    Value::Facts facts{.lowering = this, .id = trial() == nullptr ? id : no_id, .foldable = values != nullptr};
    facts.values = std::move(values);
    if (tensor.known) facts.spec = tensor.spec;
    if (tensor.known) facts.dims.assign(tensor.spec.shape.begin(), tensor.spec.shape.end());
    return Value(std::move(facts));
  }

  Values results(NodeId node) {
    Values outputs;
    for (const TensorId id : builder().graph().nodes()[node].outputs) outputs.push_back(result(id));
    return outputs;
  }

  Symbols* symbols_ = nullptr;
  Length varying_trips_ = 1;
  std::unordered_map<const void*, Value> remembered_;
  WeightFacts weight_facts_;
};

inline std::string why_unknown(const Value& value) {
  if (!value.facts().obstacle.empty()) return value.facts().obstacle;
  return "it follows from " + value.lowering().quoted_name(value) +
         ", whose shape is not known; supply it with --input";
}

/// Gives up on a node if the shape of one of its inputs is not known.
inline void require_known(const Values& inputs) {
  for (const Value& input : inputs)
    if (input && !input.known()) throw Uncountable(why_unknown(input));
}

/// The values of a tensor that decides a shape. If they depend on data, the node is left uncounted.
inline const Constant& known_values(const Value& value) {
  static_cast<void>(value.rank());
  value.lowering().decide();
  if (value.has_values()) return value.facts().values->get();
  value.lowering().miss_values(value.facts().foreseen);
  throw Uncountable("its result depends on the values of " + value.lowering().quoted_name(value) +
                    ", which are not known from the file");
}

}  // namespace flopwise::detail
