// Lowers one TensorFlow node to library ops, by the table of all mappings.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "flopwise/import/tensorflow/map_fused.hpp"
#include "flopwise/import/tensorflow/map_layout.hpp"
#include "flopwise/import/tensorflow/map_math.hpp"
#include "flopwise/import/tensorflow/map_state.hpp"
#include "flopwise/import/tensorflow/map_windows.hpp"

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
  const Mapping* mapping = nullptr;
};

inline const OpEntry* find_op(std::string_view op) {
  static const auto table = [] {
    std::unordered_map<std::string_view, OpEntry> ops;
    for (const auto mappings :
         {fused_mappings(), layout_mappings(), math_mappings(), recipe_mappings(), state_mappings(), window_mappings()})
      for (const Mapping& mapping : mappings)
        for_each_word(mapping.ops, [&](std::string_view name) { ops[name].mapping = &mapping; });
    const auto list = [&](Duty duty, std::string_view names) {
      for_each_word(names, [&](std::string_view name) { ops[name].duty = duty; });
    };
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

inline Outcome compute_node(Emitter& out, const NodeDef& def, const OpEntry* entry, const Values& in) {
  const auto any = [&](Value::Kind kind) { return std::ranges::count(in, kind, &Value::kind) > 0; };
  // The graph handles file names and input pipelines with the same ops as numbers.
  if (any(Value::Kind::opaque) &&
      (out.site.setup || (entry != nullptr && !element_type(def.data_type("T", dt_float)) && !def.find("out_type"))))
    return {.opaque = true};
  if (def.op.find("Dataset") != std::string_view::npos) return {.opaque = true};
  try {
    if (entry == nullptr) throw Uncountable{"TensorFlow op " + in_quotes(def.op) + " is not supported"};
    if (any(Value::Kind::unknown)) throw Uncountable{"the shape of an input is not known"};
    Call call(out, def, in);
    call.detail = entry->mapping->detail;
    return {entry->mapping->lower(call)};
  } catch (const Uncountable& refusal) {
    out.uncounted(refusal.reason, in, refusal.needs_value);
    return {};
  }
}

/// Of the nodes that one TensorFlow node became, the dearest keeps what the profiler's statistic reads.
inline void describe_for_profiler(Emitter& out, const NodeDef& def, const Values& in, const Value& result,
                                  NodeId first) {
  if (!result.is_tensor() || in.empty() || !in[0].is_tensor()) return;
  const std::vector<Node>& nodes = out.builder().graph().nodes();
  if (nodes.size() == first) out.free_node({}, {});
  const auto work = [](const Node& node) { return node.cost.flops(); };
  const auto dearest =
      std::ranges::max_element(nodes.begin() + static_cast<std::ptrdiff_t>(first), nodes.end(), {}, work);
  const ProfiledNode seen{in[0].dims(),
                          in.size() > 1 ? in[1].dims() : Dims{},
                          result.dims(),
                          std::ssize(in),
                          def.integers("ksize"),
                          def.integers("strides"),
                          def.flag("transpose_a"),
                          def.text("data_format") == "NCHW"};
  out.builder().add_attributes(static_cast<NodeId>(dearest - nodes.begin()), seen.attributes());
}

inline Outcome lower_node(Emitter& out, const NodeDef& def, Values in) {
  const OpEntry* const entry = find_op(def.op);
  const Duty duty = entry != nullptr ? entry->duty : Duty::compute;
  if (duty == Duty::none) return {.opaque = true};
  if (duty == Duty::ask) return {{out.stored(out.site.name, {Shape<>{}, ElementType::boolean}, Role::constant)}};
  if (duty == Duty::pass_first) in.resize(1);
  if (duty != Duty::compute) return {std::move(in)};

  const NodeId first = out.builder().graph().nodes().size();
  Outcome result;
  try {
    if (def.op == "Const" || def.op == "HostConst") return {{out.file_constant(def)}};
    // A node that never runs leaves only what the profiler, which counts it all the same, needs to know.
    std::optional<Emitter::Trial> unrun;
    if (out.site.runs == 0) unrun.emplace(out);
    result = compute_node(out, def, entry, in);
  } catch (const Error& error) {
    // A branch that is not taken need not fit the shapes.
    if (out.site.runs == 0 || out.in_trial()) {
      out.uncounted(error.message(), {}, true);
      return {};
    }
    fail_import("node " + in_quotes(out.site.name) + " (" + std::string(def.op) + "): " + error.message());
  }
  if (!out.in_trial() && out.site.profiled && !result.values.empty() && has_tensorflow_statistic(def.op))
    describe_for_profiler(out, def, in, result.values[0], first);
  return result;
}

}  // namespace flopwise::detail::tf
