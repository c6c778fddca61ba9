// Lowers one TensorFlow node to library ops, by the table of all rules.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "flopwise/conventions/tensorflow_statistics.hpp"
#include "flopwise/import/lower/branches.hpp"
#include "flopwise/import/tensorflow/audio_rules.hpp"
#include "flopwise/import/tensorflow/complex_rules.hpp"
#include "flopwise/import/tensorflow/fused_rules.hpp"
#include "flopwise/import/tensorflow/layout_rules.hpp"
#include "flopwise/import/tensorflow/list_rules.hpp"
#include "flopwise/import/tensorflow/model_file.hpp"
#include "flopwise/import/tensorflow/optimizer_rules.hpp"
#include "flopwise/import/tensorflow/pointwise_rules.hpp"
#include "flopwise/import/tensorflow/unpriced_rules.hpp"

namespace flopwise::detail::tf {

/// What a node does apart from computing.
enum class Duty : std::uint8_t {
  compute,
  pass_first,  ///< Gives its first input. An assignment gives its variable.
  pass_all,
  none,   ///< Orders, checks, logs, saves or handles text, without arithmetic on tensors.
  ask,    ///< The same, but answers yes or no.
  spell,  ///< The same, but gives text for each element.
};

struct OpEntry {
  Duty duty = Duty::compute;
  const Rule* rule = nullptr;
};

inline const OpEntry* find_op(std::string_view op) {
  static const auto table = [] {
    std::unordered_map<std::string_view, OpEntry> ops;
    const auto list = [&](Duty duty, std::string_view names, const Rule* rule = nullptr) {
      for (const std::string_view name : words_of(names)) ops[name] = {duty, rule};
    };
    for (const std::span<const Rule> rules : std::initializer_list<std::span<const Rule>>{
             audio_rules, bounded_rules, fourier_rules, fused_rules, layout_rules, list_rules, math_rules,
             optimizer_rules, pointwise_rules, window_rules})
      for (const Rule& rule : rules) list(Duty::compute, rule.ops, &rule);
    list(Duty::pass_first,
         "Identity RefIdentity ReadVariableOp PlaceholderWithDefault StopGradient PreventGradient Snapshot DeepCopy "
         "GuaranteeConst EnsureShape CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugIdentityV2 Print "
         "XlaSharding Assign AssignVariableOp NextIteration RefNextIteration LoopCond Exit RefExit");
    list(Duty::pass_all, "IdentityN");
    list(Duty::none,
         "NoOp ControlTrigger Assert PrintV2 StringFormat DisableCopyOnRead DestroyResourceOp Save "
         "SaveV2 SaveSlices Restore RestoreV2 RestoreSlice MergeV2Checkpoints ShardedFilename ShardedFilespec "
         "ScalarSummary HistogramSummary ImageSummary TensorSummaryV2 MergeSummary StackCloseV2 TensorArrayCloseV3 "
         "Iterator IteratorV2 OneShotIterator IteratorFromStringHandleV2 IteratorToStringHandle MakeIterator "
         "FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 HashTableV2");
    list(Duty::ask, "VarIsInitializedOp IsVariableInitialized StaticRegexFullMatch");
    list(Duty::spell, "AsString StringJoin StringLower StringUpper StringStrip StaticRegexReplace RegexReplace");
    return ops;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

/// Each op of a node says whether TensorFlow's profiler would come across it.
inline const Attribute* profiler_mark(bool profiled) {
  static const Attribute marks[] = {tensorflow_mark(false), tensorflow_mark(true)};
  return &marks[profiled ? 1 : 0];
}
inline bool is_profiled(const Site& site) { return site.mark == profiler_mark(true); }

/// The graph handles text, file names and input pipelines with the same ops as numbers. That is no arithmetic, so the
/// rule is only tried, for its shapes.
inline Outcome move_text(const Call& c, const Rule& rule) {
  const Values in = with_stand_ins(c.in);
  Values results;
  if (std::ranges::all_of(in, is_tensor)) {
    Lowering::Trial trial(c.lowering);
    try_out(trial, [&] { results = rule.lower({c.lowering, c.def, in}); });
  }
  for (Value& result : results)
    result = is_tensor(result) ? text_value(c.lowering, result.dims()) : c.lowering.handle();
  return {results, c.lowering.handle()};
}

inline Outcome apply_rule(const Call& c, const Rule& rule) {
  const std::string_view op = c.def.op;
  const bool has_handle = std::ranges::any_of(c.in, is_opaque_handle);
  const bool has_complex = std::ranges::any_of(c.in, is_complex);
  if (has_handle || has_complex) {
    if (has_word("Shape ShapeN Size Rank VariableShape", op))
      return {rule.lower({c.lowering, c.def, with_stand_ins(c.in)})};
    if (has_handle && is_handle_type(output_data_type(c.def, 0))) return move_text(c, rule);
    if (has_handle && op.ends_with("Equal")) throw Uncountable("comparing text has no formula");
    // A list of text has no shapes to keep.
    if (has_handle && is_handle_type(c.def.data_type("T", dt_float))) return {.each = c.lowering.handle()};
  }
  require_known(c.in);
  const auto is_rule = [&](const Rule& each) { return &each == &rule; };
  if ((has_complex || (op == "Cast" && complex_part_type(c.def.data_type("DstT", dt_float)))) &&
      std::ranges::none_of(fourier_rules, is_rule))
    return {lower_complex(c, rule)};
  if (Value first = known_first_element(c)) return {{std::move(first)}};
  return {rule.lower(c)};
}

inline Outcome compute_node(const Call& c, const OpEntry* entry) {
  if ((c.lowering.site().setup && std::ranges::any_of(c.in, is_opaque_handle)) ||
      c.def.op.find("Dataset") != std::string_view::npos)
    return {.each = c.lowering.handle()};
  if (entry == nullptr) {
    const bool searches = is_bounded_op(c.def.op) || c.def.op == "CombinedNonMaxSuppression";
    return leave_uncounted(
        c, searches ? work_depends_on_data : "TensorFlow op " + in_quotes(c.def.op) + " is not supported",
        find_shape_rule(c.def.op) == nullptr);
  }
  try {
    return apply_rule(c, *entry->rule);
  } catch (const Uncountable& obstacle) {
    return leave_uncounted(c, obstacle.what());
  }
}

/// An op on text takes a scalar for any of its inputs, but gives the shape of the others.
inline std::optional<Dims> text_shape(const Call& c) {
  Dims shape;
  for (const Value& input : c.in) {
    const Value tensor = shaped_like(input);
    if (!tensor) return std::nullopt;
    if (tensor.rank() > 0) shape = tensor.dims();
  }
  return shape;
}

inline Outcome pass_first(const Call& c) {
  const Value& first = c.any(0);
  if (c.def.op == "EnsureShape" && !first.known() && is_whole(c.def.shape("shape")))
    return leave_uncounted(c, why_unknown(first));
  const bool assigns = c.def.op.starts_with("Assign") && !c.lowering.site().setup;
  if (assigns && is_tensor(first) && is_tensor(c.any(1)) && first.lengths() != c.shape(1))
    return leave_uncounted(c, "it gives the variable another shape, which is not followed");
  return {{first}};
}

/// Lists a node as uncounted, for a reason that casts doubt on the rule for its shapes too.
inline Outcome doubt_node(Call c, const std::string& obstacle) {
  c.doubtful = true;
  return leave_uncounted(c, obstacle);
}

/// What the profiler's statistic reads.
inline ProfiledNode as_profiled(const Call& c, const Value& result) {
  return {real_part(c.in[0]).lengths().samples(),
          c.in.size() > 1 && is_tensor(real_part(c.in[1])) ? real_part(c.in[1]).lengths().samples() : Dims{},
          real_part(result).lengths().samples(),
          std::ssize(c.in),
          c.def.integers("ksize"),
          c.def.integers("strides"),
          c.def.flag("transpose_a"),
          c.def.text("data_format") == "NCHW"};
}

/// Whether the op writes to a variable.
inline bool is_update(std::string_view op) {
  if (op.starts_with("Resource")) op.remove_prefix(std::string_view("Resource").size());
  return op.starts_with("Apply") || op.starts_with("Assign") || (op.starts_with("Scatter") && op != "ScatterNd");
}

inline Outcome lower_node(const Call& c) {
  const OpEntry* const entry = find_op(c.def.op);
  Lowering& lowering = c.lowering;
  if (const std::string obstacle = entry != nullptr ? attribute_obstacle(c.def) : ""; !obstacle.empty())
    return doubt_node(c, obstacle);
  if (!lowering.site().setup && is_update(c.def.op)) lowering.weight_facts().weights_change = true;
  switch (entry != nullptr ? entry->duty : Duty::compute) {
    case Duty::none: return {.each = lowering.handle()};
    case Duty::ask: {
      const Dims shape = c.def.op == "StaticRegexFullMatch" ? text_shape(c).value_or(Dims{}) : Dims{};
      return {{lowering.stored(lowering.site().name, shape, ElementType::boolean, Role::constant)}};
    }
    case Duty::spell: {
      const std::optional<Dims> shape = text_shape(c);
      return {.each = shape ? text_value(lowering, *shape) : lowering.handle()};
    }
    case Duty::pass_first: return pass_first(c);
    case Duty::pass_all: return {c.in};
    case Duty::compute: break;
  }
  const NodeId first = lowering.graph().nodes().size();
  Outcome result;
  if (lowering.site().runs != 0) {
    result = compute_node(c, entry);
  } else {
    // A node that never runs need not fit the shapes. It leaves only what the profiler, which counts it all the same,
    // needs to know.
    Lowering::Trial unrun(lowering);
    try_out(unrun, [&] { result = compute_node(c, entry); });
  }
  if (lowering.trial() == nullptr && is_profiled(lowering.site()) && !result.values.empty() &&
      has_tensorflow_statistic(c.def.op) && is_tensor(real_part(result.values[0])) && is_tensor(real_part(c.any(0))))
    lowering.annotate(first, as_profiled(c, result.values[0]).attributes());
  return result;
}

}  // namespace flopwise::detail::tf
