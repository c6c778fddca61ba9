// What a report says of the whole model, in the words that the table, Markdown and HTML share.
#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "flopwise/report/arena_text.hpp"
#include "flopwise/report/notes.hpp"
#include "flopwise/report/rows.hpp"
#include "flopwise/report/step_picture.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail {

struct SummaryLine {
  std::string label;
  std::string readable;
  std::string exact;
  std::string remark;
};

// "input 1x3x224x224 -> 1x1000". Of many inputs or outputs, the first few.
inline std::string signature_text(const Graph& graph) {
  const auto list = [&](const std::vector<Port>& ports, bool named) {
    constexpr std::size_t most = 4;
    std::string text;
    for (std::size_t i = 0; i < ports.size() && i < most; ++i)
      text += (i > 0 ? ", " : "") + (named ? ports[i].name + ' ' : "") + shapes_text(graph, {&ports[i].tensor, 1});
    return ports.size() > most ? text + " and " + std::to_string(ports.size() - most) + " more" : text;
  };
  return (graph.inputs().empty() ? "no input" : list(graph.inputs(), true)) +
         (graph.outputs().empty() ? "" : " -> " + list(graph.outputs(), graph.outputs().size() > 1));
}

inline const char* convention_meaning(Convention convention) {
  switch (convention) {
    case Convention::tensorflow: return "as TensorFlow's profiler counts; a MAC is 2";
    case Convention::pytorch: return "as PyTorch's FlopCounterMode counts; a MAC is 2";
    case Convention::fvcore: return "as fvcore counts; a MAC is 1";
    case Convention::executed: break;
  }
  return "all arithmetic executed; a MAC is 2";
}

// "Active params" for "active_params".
inline std::string statistic_label(std::string name) {
  if (name == "integer_macs") return "Integer MACs";
  std::replace(name.begin(), name.end(), '_', ' ');
  if (!name.empty() && name[0] >= 'a' && name[0] <= 'z') name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return name;
}

inline SummaryLine summary_line(std::string label, Figure figure, std::string (*spell)(Count), std::string remark) {
  return {std::move(label), figure.shown(spell), figure.shown(with_commas), std::move(remark)};
}

inline void add_arena(std::vector<SummaryLine>& lines, const ReportContent& content, const GraphArena& arena) {
  const auto add = [&](const char* label, Dim bytes, std::string remark) {
    lines.push_back(summary_line(label, content.of_arena(bytes), readable_bytes, std::move(remark)));
  };
  const bool best = arena.options.planner == ArenaPlanner::best;
  const auto& needs = content.graph().arena_needs();
  const bool shares = arena.bytes < arena.lower_bound;
  const std::string fitness = arena.too_small ? ", for stored shapes that are too small"
                                              : ", aligned to " + counted_noun(arena.options.alignment, "byte");
  add("Arena", arena.bytes,
      shares || (needs && needs->offsets_bind) ? "the file's own plan"
                                               : (best ? "our plan" : "TensorFlow Lite Micro's plan") + fitness);
  add("Lower bound", arena.lower_bound,
      shares ? "of plans that keep live tensors apart, which the file's does not"
      : arena.bytes == arena.lower_bound
          ? "no plan is smaller"
          : "the arena is " + percent(arena.bytes - arena.lower_bound, arena.lower_bound) + " above it");
  if (best)
    add("Micro's plan", arena.tflite_micro_bytes, "ours saves " + saving_text(arena.tflite_micro_bytes, arena.bytes));
}

inline void add_inference_memory(std::vector<SummaryLine>& lines, const ReportContent& content) {
  const Figures& total = content.total();
  const bool stateful = total.cost.state_bytes != 0;
  const NodeId peak_node = content.memory().peak_node;
  lines.push_back(summary_line("Weights", total.of_cost(total.cost.weight_bytes), readable_bytes, ""));
  if (stateful)
    lines.push_back(summary_line(content.state_label(), total.of_cost(total.cost.state_bytes), readable_bytes,
                                 "state kept between calls"));
  lines.push_back(summary_line("Peak activations", content.peak(), readable_bytes,
                               "at " + (peak_node == no_id ? "the inputs" : content.node(peak_node).name)));
  if (content.arena() != nullptr) add_arena(lines, content, *content.arena());
  const std::string running = content.runs_in_arena() ? "the arena" : "peak activations";
  lines.push_back(summary_line(
      "Total memory", content.total_memory(), readable_bytes,
      content.shows_a_part()
          ? "of the whole model and batch"
          : (stateful ? "weights, " + in_lower_case(content.state_label()) + " and " : "weights and ") + running));
}

inline void add_training_step(std::vector<SummaryLine>& lines, const ReportContent& content) {
  const TrainingStep& step = *content.step();
  const ReportContent::StepFlops flops = content.step_flops();
  if (flops.recomputed != 0)
    lines.push_back(summary_line("Recomputed FLOPs", content.of_step(flops.recomputed), readable_count,
                                 "spent again to keep less"));
  lines.push_back(summary_line("Step FLOPs", content.of_step(flops.all), readable_count,
                               "all passes, and " + with_commas(flops.update) + " for the update"));
  lines.push_back(summary_line("Trained params", content.of_step(step.backward.total.params), readable_count, ""));
  for (const MemoryPart& part : memory_parts)
    lines.push_back(summary_line(part.label, content.of_step(step.peak().*part.bytes), readable_bytes, "at the peak"));
  lines.push_back(summary_line("Total memory", content.total_memory(), readable_bytes,
                               "the step's peak: " + moment_text(step, step.moments[step.peak_moment])));
}

inline void add_fit(std::vector<SummaryLine>& lines, const ReportContent& content, const MemoryFit& fit) {
  const auto add = [&](const char* label, const FittingSize& found, const std::string& more) {
    const std::string memory = readable_bytes(fit.memory_bytes);
    const std::string remark = found.size == 0                   ? "none fits in " + memory
                               : found.bound == FitBound::memory ? "that fits in " + memory
                               : found.bound == FitBound::model  ? "that the model takes; it fits in " + memory
                                                                 : "that was tried; it fits in " + memory;
    lines.push_back(summary_line(label, {found.size}, readable_count, remark + more));
  };
  const std::optional<Dim> made_for = content.graph().facts().context;
  if (fit.context)
    add("Longest context", *fit.context,
        made_for && *made_for < fit.context->size ? "; the model was made for " + with_commas(*made_for) : "");
  if (fit.batch) add("Largest batch", *fit.batch, "");
}

inline std::vector<SummaryLine> summary_lines(const ReportContent& content) {
  const Figures& total = content.total();
  const Cost& cost = total.cost;
  std::vector<SummaryLine> lines;
  const auto add = [&](std::string label, Figure figure, std::string (*spell)(Count), std::string remark) {
    lines.push_back(summary_line(std::move(label), figure, spell, std::move(remark)));
  };
  add("FLOPs", total.forward(), readable_count, convention_meaning(content.options().convention));
  add("MACs", total.of_cost(cost.macs), readable_count, "in convolutions and matrix products");
  add("Params", total.of_cost(cost.params), readable_count,
      cost.buffers == 0 ? "" : "and " + counted_noun(cost.buffers, "buffer element"));
  for (const auto& [name, value] : total.statistics)
    add(statistic_label(name), total.of_cost(value), name.ends_with("_bytes") ? readable_bytes : readable_count, "");
  if (content.step() == nullptr) add_inference_memory(lines, content);
  const std::optional<double> intensity = total.intensity();
  add("Bytes moved", total.traffic(), readable_bytes,
      intensity ? "arithmetic intensity " + three_digits(*intensity) + " FLOPs/byte" : "");
  if (content.options().backward) {
    add("Backward FLOPs", total.backward(), readable_count,
        "with " + content.backward_macs().shown(with_commas) + " MACs");
    add("Kept for backward", content.saved_bytes(), readable_bytes, "activations");
  }
  if (content.step() != nullptr) add_training_step(lines, content);
  if (const auto& fit = content.options().fit) add_fit(lines, content, *fit);
  if (content.setup().nodes > 0)
    add("Setup FLOPs", content.setup().forward(), readable_count,
        "executed by " + counted_noun(content.setup().nodes, "node") + " of initializers, savers or trial steps; " +
            (content.options().convention == Convention::tensorflow ? "the profiler's total has them too"
                                                                    : "not in the totals"));
  return lines;
}

// The graph's own notes, and what the options did to the totals.
inline std::vector<std::string> report_notes(const ReportContent& content) {
  std::vector<std::string> notes = content.graph().notes();
  if (const GraphArena* arena = content.arena()) {
    notes.insert(notes.end(), arena->notes.begin(), arena->notes.end());
    if (arena->options.planner == ArenaPlanner::tflite_micro || content.graph().arena_needs())
      notes.emplace_back(arena_omissions);
    if (content.shows_a_part()) notes.emplace_back("The arena is that of the whole model and batch.");
  }
  const auto blocks_gradient = [&](NodeId id) {
    const Figures figures = content.figures_of(id);
    return figures.statistics.find("integer_macs") && figures.backward_flops == 0 && figures.without_backward == 0;
  };
  if (content.options().backward && std::ranges::any_of(content.chosen(), blocks_gradient))
    notes.emplace_back("Integers have no gradient, so the backward pass leaves out the quantized layers.");
  const std::size_t all_nodes = content.graph().nodes().size();
  if (content.chosen().size() < all_nodes) {
    Count whole_flops;
    for (NodeId id = 0; id < all_nodes; ++id) whole_flops += content.flops_of(id, content.options().convention).value;
    notes.push_back(
        "The totals are of " + with_commas(content.chosen().size()) + " of " + counted_noun(all_nodes, "node") +
        (whole_flops == 0
             ? ""
             : ", with " + percent(content.total().flops, whole_flops / content.samples()) + " of the FLOPs") +
        (content.step() != nullptr ? "; the step's figures are of them all." : "; the peak is of them all."));
    if (const std::size_t outside = content.graph().uncounted().size() - content.total().without_cost; outside > 0)
      notes.push_back("The filters leave out " + counted_noun(outside, "uncounted node") + ".");
  } else if (!content.options().exclude.empty()) {
    notes.push_back("Nothing is left out, as no node's name, scope or op matches \"" +
                    abridged(content.options().exclude) + "\". Ops go by flopwise's names.");
  }
  if (content.options().per_sample)
    notes.push_back("Counts are per sample: all but the weights and the total memory are divided by a batch of " +
                    to_string(content.samples()) + " and rounded down.");
  return notes;
}

inline std::string incomplete_headline(const ReportContent& content) {
  std::size_t gaps = 0;
  content.for_each_gap([&](const Node& /*node*/, const std::string& /*reason*/) { ++gaps; });
  return counted_noun(gaps, "node") + " could not be counted, so the totals are " +
         totals_with_gaps(content.graph().assumes_worst_case());
}

// The nodes that are not counted, grouped by reason. The first groups come first: the rest often follow from them.
inline TextTable gap_table(const ReportContent& content) {
  constexpr std::size_t most = 20;  // groups past these share one row
  std::vector<Cells> groups;
  std::vector<std::size_t> sizes;
  std::unordered_map<std::string, std::size_t> positions;
  content.for_each_gap([&](const Node& node, const std::string& reason) {
    const auto [entry, added] = positions.try_emplace(reason, positions.size());
    if (added && groups.size() < most) groups.push_back({std::string(node.op_name()), "", node.name, reason});
    const std::size_t row = std::min(entry->second, most);
    if (row < most && groups[row][0] != node.op_name()) groups[row][0] = "(several)";
    sizes.resize(std::max(sizes.size(), row + 1));
    ++sizes[row];
  });
  if (sizes.size() > most) groups.push_back({"(others)", "", "", "the JSON format lists every node"});
  TextTable table({{"Op", CellKind::text}, {"Nodes"}, {"First", CellKind::text}, {"Reason", CellKind::text}});
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i][1] = with_commas(sizes[i]);
    table.add_row(std::move(groups[i]));
  }
  return table;
}

}  // namespace flopwise::detail
