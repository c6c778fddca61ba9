// What a prediction for a GPU supposes, and what it was never checked on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include "flopwise/latency/gpu/passes/launcher.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::gpu {

// How the note on too little memory begins.
inline constexpr const char* does_not_fit = "The model does not fit";

// Such as "linear (12%), attention (3%)". Parts under half a percent are left out.
inline std::string parts_with(Evidence evidence, std::initializer_list<Breakdown> phases, double total) {
  std::string list;
  for (std::size_t part = 0; part < part_count; ++part) {
    double seconds = 0;
    for (const Breakdown& phase : phases) seconds += phase.of(evidence, part);
    if (seconds > 0 && seconds >= 0.005 * total)
      list += (list.empty() ? "" : ", ") + std::string(part_names[part]) + " (" +
              with_decimals(100 * seconds / total, 0) + "%)";
  }
  return list;
}

inline void note_types(std::vector<std::string>& notes, const Graph& graph, const Latency& latency,
                       const GpuSheet& sheet) {
  const auto note_once = [&](const std::string& note) {
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  };
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (node.as<Dequantize>() != nullptr && !node.setup)
      note_once("Ops between quantizing nodes are priced in floating point. Fuse the model to price them as integers.");
    if (latency.nodes[id].peak_flops == 0) continue;
    const int bits = bit_size(graph.tensor(node.inputs[0]).spec.type);
    if (is_one_of(ConvolutionOps{}, node))
      note_once(bits <= 16       ? "Images are taken to be channels-last."
                : sheet.tf32 > 0 ? "Images are taken to be channels-first. Convolutions in float32 use TF32."
                                 : "Images are taken to be channels-first.");
    else if (latency.nodes[id].peak_flops == sheet.float32 && sheet.half > 0 &&
             latency.nodes[id].seconds > 0.001 * latency.seconds)
      note_once("Products in float32 do not use tensor cores, as PyTorch has it by default.");
    else if (!node.weights.empty() && graph.tensor(node.weights[0].tensor).spec.type == ElementType::float8 &&
             bits == 16)
      note_once(sheet.float8 > 0
                    ? "Products with float8 weights run in float8, on inputs that are quantized for them."
                    : "This GPU has no float8 arithmetic, so float8 weights are widened as they are read.");
  }
}

inline void add_notes(Latency& latency, const Graph& graph, const Run& run, std::initializer_list<Breakdown> phases) {
  std::vector<std::string>& notes = latency.notes;
  const GpuSheet& sheet = run.device->gpu->sheet;
  notes.emplace_back(
      run.engine == Execution::fused
          ? "This is the GPU's own time on a fused engine, which folds batch norms, activations and sums "
            "into the kernels beside them."
          : "This is the GPU's own time as PyTorch runs the model, op by op.");
  if (latency.launches > 0)
    notes.push_back("The host must launch " +
                    counted_noun(static_cast<Dim>(std::min(latency.launches + 0.5, 9e18)), "kernel") + ", one every " +
                    readable_seconds(latency.seconds / latency.launches) +
                    ". If it is slower, as Python often is without a CUDA graph, it sets the pace.");
  if (const std::string list = parts_with(Evidence::carried, phases, latency.seconds); !list.empty())
    notes.push_back("Never checked on this GPU, but carried over from others: " + list + '.');
  if (const std::string list = parts_with(Evidence::none, phases, latency.seconds); !list.empty())
    notes.push_back("Never checked in this form on any GPU, and so a guess: " + list + '.');
  if (run.keep_scores)
    notes.emplace_back("Attention is spelled out as two products and a softmax.");
  else if (run.device->flash_attention_2)
    notes.emplace_back("Attention in 16 bits runs on FlashAttention 2.");
  if (run.resident) notes.emplace_back("The weights are taken to stay in the L2 cache from one pass to the next.");
  if (sheet.watts < ample_watts)
    notes.push_back(
        "The board is taken to be limited to " + with_decimals(sheet.watts, 0) +
        " W, which slows its products. Unless the data sheet has its watts, that is a guess from its bandwidth.");
  note_types(notes, graph, latency, sheet);
  if (graph.facts().devices > 1)
    notes.push_back("The exchanges among the " + std::to_string(graph.facts().devices) +
                    " GPUs are in the rows of the " + "layers that they follow, over links of " +
                    with_prefix(sheet.link_bandwidth, "B/s") + '.');
}

// Says so if `bytes` are more than the GPU has, and returns whether they are.
inline bool note_lack_of_memory(Latency& latency, const GpuSheet& sheet, const char* what_takes, Count bytes) {
  if (sheet.memory_bytes <= 0 || bytes.to_double() <= sheet.memory_bytes) return false;
  latency.notes.push_back(does_not_fit + std::string(": ") + what_takes + ' ' + readable_bytes(bytes) + " of " +
                          readable_bytes(static_cast<Dim>(std::min(sheet.memory_bytes, 9e18))) + '.');
  return true;
}

// The activations are taken at their least, as an engine that works in place has them.
inline void note_memory_of_pass(Latency& latency, const GpuSheet& sheet, const Graph& graph) {
  const Total total = graph.total();
  const Count stored = total.weight_bytes + total.state_bytes;
  if (!note_lack_of_memory(latency, sheet, "its weights and state take", stored))
    note_lack_of_memory(latency, sheet, "with its activations it takes",
                        stored + memory_profile(graph, {.in_place = true}).peak);
}

}  // namespace flopwise::detail::gpu
