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
#include "flopwise/import/tensorflow/fused_rules.hpp"
#include "flopwise/import/tensorflow/layout_rules.hpp"
#include "flopwise/import/tensorflow/list_rules.hpp"
#include "flopwise/import/tensorflow/model_file.hpp"
#include "flopwise/import/tensorflow/optimizer_rules.hpp"
#include "flopwise/import/tensorflow/pointwise_rules.hpp"

namespace flopwise::detail::tf {

/// What a node does apart from computing.
enum class Duty : std::uint8_t {
  compute,
  pass_first,  ///< Gives its first input. An assignment gives its variable.
  pass_all,
  none,  ///< Orders, checks, logs, saves or handles text, without arithmetic on tensors.
  ask,   ///< The same, but answers yes or no.
};

struct OpEntry {
  Duty duty = Duty::compute;
  const Rule* rule = nullptr;
};

inline const OpEntry* find_op(std::string_view op) {
  static const auto table = [] {
    std::unordered_map<std::string_view, OpEntry> ops;
    const auto list = [&](Duty duty, std::string_view names, const Rule* rule = nullptr) {
      while (!names.empty()) {
        const std::string_view name = names.substr(0, names.find(' '));
        ops[name] = {duty, rule};
        names.remove_prefix(std::min(names.size(), name.size() + 1));
      }
    };
    for (const std::span<const Rule> rules : std::initializer_list<std::span<const Rule>>{
             fused_rules, layout_rules, list_rules, math_rules, optimizer_rules, pointwise_rules, window_rules})
      for (const Rule& rule : rules) list(Duty::compute, rule.ops, &rule);
    list(Duty::pass_first,
         "Identity RefIdentity ReadVariableOp PlaceholderWithDefault StopGradient PreventGradient Snapshot DeepCopy "
         "GuaranteeConst EnsureShape CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugIdentityV2 Print Conj "
         "XlaSharding Assign AssignVariableOp NextIteration RefNextIteration LoopCond Exit RefExit");
    list(Duty::pass_all, "IdentityN");
    list(Duty::none,
         "NoOp ControlTrigger Assert PrintV2 StringFormat StringJoin AsString DisableCopyOnRead DestroyResourceOp Save "
         "SaveV2 SaveSlices Restore RestoreV2 RestoreSlice MergeV2Checkpoints ShardedFilename ShardedFilespec "
         "ScalarSummary HistogramSummary ImageSummary TensorSummaryV2 MergeSummary StackCloseV2 TensorArrayCloseV3 "
         "Iterator IteratorV2 OneShotIterator IteratorFromStringHandleV2 IteratorToStringHandle MakeIterator "
         "FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 HashTableV2");
    list(Duty::ask, "VarIsInitializedOp IsVariableInitialized StaticRegexFullMatch");
    return ops;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

/// The outputs of a node.
struct Outcome {
  Values values{};
  Value each{};  ///< Without `values`, what every output is: a handle, or unknown.
};

/// Each op of a node says whether TensorFlow's profiler would come across it.
inline const Attribute* profiler_mark(bool profiled) {
  static const Attribute marks[] = {tensorflow_mark(false), tensorflow_mark(true)};
  return &marks[profiled ? 1 : 0];
}
inline bool is_profiled(const Site& site) { return site.mark == profiler_mark(true); }

inline Outcome compute_node(const Call& c, const OpEntry* entry) {
  // The graph handles file names and input pipelines with the same ops as numbers.
  const bool on_text = entry != nullptr && !element_type(c.def.data_type("T", dt_float)) && !c.def.find("out_type");
  if ((std::ranges::any_of(c.in, is_opaque_handle) && (c.lowering.site().setup || on_text)) ||
      c.def.op.find("Dataset") != std::string_view::npos)
    return {.each = c.lowering.handle()};
  try {
    if (entry == nullptr) throw Uncountable("TensorFlow op " + in_quotes(c.def.op) + " is not supported");
    require_known(c.in);
    return {entry->rule->lower(c)};
  } catch (const Uncountable& obstacle) {
    return {.each = c.lowering.uncounted(obstacle.what(), c.in, {std::nullopt})[0]};
  }
}

/// What the profiler's statistic reads.
inline ProfiledNode as_profiled(const Call& c, const Value& result) {
  return {c.dims(0),
          c.in.size() > 1 && is_tensor(c.in[1]) ? c.dims(1) : Dims{},
          result.dims(),
          std::ssize(c.in),
          c.def.integers("ksize"),
          c.def.integers("strides"),
          c.def.flag("transpose_a"),
          c.def.text("data_format") == "NCHW"};
}

inline Outcome lower_node(const Call& c) {
  const OpEntry* const entry = find_op(c.def.op);
  Lowering& lowering = c.lowering;
  switch (entry != nullptr ? entry->duty : Duty::compute) {
    case Duty::none: return {.each = lowering.handle()};
    case Duty::ask: return {{lowering.stored(lowering.site().name, {}, ElementType::boolean, Role::constant)}};
    case Duty::pass_first: return {{c.any(0)}};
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
      has_tensorflow_statistic(c.def.op) && is_tensor(result.values[0]) && is_tensor(c.any(0)))
    lowering.annotate(first, as_profiled(c, result.values[0]).attributes());
  return result;
}

}  // namespace flopwise::detail::tf
