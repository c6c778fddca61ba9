// What each node holds from the forward pass to the backward pass, and what it needs only while it runs. That is what
// its backward rule keeps, but for the kernels here, which real engines write otherwise.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/training/options.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail::training {

struct Needs {
  bool has_gradient = false;   // If not, all else is empty.
  std::vector<bool> wanted{};  // For each input and then each weight, whether it gets a gradient.
  std::vector<TensorId> kept{};
  Count inner{};             // Bytes that are kept and are no tensor of the graph.
  Count forward_scratch{};   // Bytes that it needs only during its forward run,
  Count backward_scratch{};  // and during its backward run.
  Backward recomputed{};

  void keep_all_inputs(const Node& node) { kept = node.inputs; }
};

inline Count float32_bytes(Count elements) { return bytes_of(elements, ElementType::float32); }

// PyTorch's fused kernels know no window or chunk. transformers gives them a mask instead, and then repeats the keys
// and values for every head. Each call turns a boolean mask into floats of its own, and keeps those.
inline Count explicit_mask_bytes(const Attention<>& op, const BackwardStep& step) {
  const auto sizes = op.sizes(std::span(step.in));
  const ElementType type = step.out[0].type;
  if (step.in.size() > 3) return only_if(!is_float(step.in[3].type), bytes_of(Count(step.in[3].elements()), type));
  const auto is_shorter = [&](const auto& reach) { return reach && Dim(*reach) <= sizes.keys; };
  if (!is_shorter(op.options.window) && !is_shorter(op.options.chunk)) return 0;
  const Count repeated = Count(sizes.heads - sizes.kv_heads) * (sizes.key_size + sizes.value_size);
  return bytes_of(Count(sizes.batch.elements()) * sizes.keys * (repeated + sizes.queries), type);
}

inline bool keeps_scores(const Attention<>& op, const TrainingOptions& options) {
  return options.keep_scores || (options.engine == Execution::pytorch && op.options.sink == AttentionSink::learned);
}

// Fused attention keeps its operands, its result and one logarithm for each query. The backward pass forms the
// probabilities again: for each pair a product with the key, the scale, a subtraction and an exp.
// Written out, it keeps the probabilities of masked pairs too, and has as many scores and gradients for a moment.
inline void attention_needs(const Attention<>& op, const Node& node, const BackwardStep& step,
                            const TrainingOptions& options, bool dropout, Needs& needs) {
  const auto sizes = op.sizes(std::span(step.in));
  const auto all_pairs = op.unmasked_pairs<Count>(sizes);
  const ElementType type = step.out[0].type;
  needs.keep_all_inputs(node);
  if (keeps_scores(op, options)) {
    // transformers takes the softmax in float32, and keeps that beside its narrow copy.
    const bool widened = options.engine == Execution::pytorch && bit_size(type) < 32;
    needs.inner = bytes_of(all_pairs, type) + only_if(widened, float32_bytes(all_pairs));
    needs.forward_scratch = needs.inner;
    needs.backward_scratch = widened ? float32_bytes(all_pairs) * 2 - bytes_of(all_pairs, type) : needs.inner * 2;
    // Dropout keeps its mask, and the product with the values keeps what it gave.
    if (dropout)
      needs.inner += bytes_of(all_pairs, ElementType::boolean) + only_if(!widened, bytes_of(all_pairs, type));
    return;
  }
  const auto pairs = op.visible_pairs<Count>(sizes);
  needs.kept.push_back(node.outputs[0]);
  needs.inner = float32_bytes(sizes.rows<Count>());
  if (options.engine == Execution::pytorch) needs.inner += explicit_mask_bytes(op, step);
  // The gradient of a trained bias on the scores is written out for every sample and head before it is summed.
  needs.backward_scratch = only_if(step.wants(3), bytes_of(all_pairs, type));
  needs.recomputed.macs = pairs * sizes.key_size;
  needs.recomputed.dense_macs = all_pairs * sizes.key_size;
  needs.recomputed.multiplies = needs.recomputed.adds = needs.recomputed.transcendentals = pairs;
}

// A fused scan keeps its inputs and runs again in the backward pass, where it holds one chunk's share of the states.
inline void scan_needs(const Node& node, Needs& needs) {
  constexpr Dim chunk = 64;
  needs.keep_all_inputs(node);
  needs.backward_scratch = ceil_div(std::exchange(needs.inner, 0), Count(chunk));
  const Cost& cost = node.cost;
  static_cast<Cost&>(needs.recomputed) = {cost.macs,    cost.adds,     cost.multiplies,
                                          cost.divides, cost.compares, cost.transcendentals};
  needs.recomputed.dense_macs = cost.macs;
}

// transformers writes an RMS norm as elementary ops on a float32 copy of the input. It keeps that copy, and for the
// weight's gradient the normalized input. Going back, three float32 tensors are alive at once.
inline void spelled_norm_needs(const Node& node, const BackwardStep& step, bool scales_in_float32, Needs& needs) {
  const Count elements = step.in[0].elements();
  const bool copies = step.in[0].type != ElementType::float32;
  needs.kept.clear();
  if (step.wants(0) && !copies) needs.kept = {node.inputs[0]};
  needs.inner = only_if(step.wants(0) && copies, float32_bytes(elements)) +
                only_if(step.wants_weight("weight"),
                        scales_in_float32 ? float32_bytes(elements) : bytes_of(elements, step.in[0].type));
  needs.forward_scratch = float32_bytes(elements);
  needs.backward_scratch = only_if(step.wants(0), float32_bytes(elements) * 3);
}

// 0.5 x (1 + tanh(c (x + d x^3))) keeps x, 0.5 x, the tanh and 1 + tanh. Autocast takes the power, and so all but 0.5
// x, to float32.
inline void spelled_gelu_needs(const BackwardStep& step, bool autocast, Needs& needs) {
  const Count elements = step.in[0].elements();
  const Count one = bytes_of(elements, step.in[0].type);
  if (autocast) needs.kept.clear();
  needs.inner = autocast ? one + float32_bytes(elements) * 3 : one * 3;
  needs.forward_scratch = needs.backward_scratch = autocast ? float32_bytes(elements) * 2 : one;
}

// PyTorch's cross-entropy is a log-softmax, which keeps its result and not the logits, and a likelihood, whose gradient
// is as large. Autocast gives the latter a float32 copy.
inline void spelled_loss_needs(const Node& node, const BackwardStep& step, bool autocast, Needs& needs) {
  const Count elements = step.in[0].elements();
  const Count one = bytes_of(elements, step.in[0].type);
  const bool copies = autocast && step.in[0].type != ElementType::float32;
  needs.kept = {node.inputs[1]};
  needs.inner = one + only_if(copies, float32_bytes(elements));
  needs.backward_scratch = one;
}

// transformers copies each token for every expert that it visits, and a trained expert keeps that copy. Its gate keeps
// the activation beside the product. Two more tensors of the copies' size are alive while it runs.
inline void grouped_experts_needs(const Experts<>& op, const BackwardStep& step, Needs& needs) {
  const auto visits = op.visits<Count>(step.in[0].shape);
  const Count copies = bytes_of(visits * step.in[0].shape[-1], step.out[0].type);
  const Count units = bytes_of(visits * Dim(op.hidden), step.out[0].type);
  needs.inner +=
      only_if(step.wants_weight("up"), copies) + only_if(op.options.gated && step.wants_weight("down"), units);
  needs.forward_scratch = needs.backward_scratch = copies * 2;
}

// Whether the node adds a branch that ends in a product to the stream of activations.
inline bool adds_branch(const Graph& graph, const Node& node) {
  if (!applies(node, Binary::add)) return false;
  const GraphTensor& first = graph.tensor(node.inputs[0]);
  const GraphTensor& second = graph.tensor(node.inputs[1]);
  return first.spec.shape == second.spec.shape && second.producer != no_id &&
         graph.nodes()[second.producer].cost.macs != 0;
}

inline void pytorch_needs(const Graph& graph, const Node& node, const BackwardStep& step, bool autocast, Needs& needs) {
  const auto* pointwise = node.as<Pointwise>();
  if (node.as<RMSNorm>() != nullptr) spelled_norm_needs(node, step, graph.facts().norms_scale_in_float32, needs);
  if (const auto* experts = node.as<Experts<>>()) grouped_experts_needs(*experts, step, needs);
  if (node.as<CrossEntropy>() != nullptr) spelled_loss_needs(node, step, autocast, needs);
  if (pointwise != nullptr && pointwise->function == Unary::gelu_tanh && graph.facts().spells_out_gelu)
    spelled_gelu_needs(step, autocast, needs);
  if (graph.facts().residual_dropout && adds_branch(graph, node))
    needs.inner = bytes_of(Count(step.out[0].elements()), ElementType::boolean);
}

// `step` has been through the node's backward rule.
inline Needs needs_of(const Graph& graph, const Node& node, const BackwardStep& step, const TrainingOptions& options) {
  Needs needs{.has_gradient = true, .wanted = step.wanted(), .kept = step.kept(), .inner = step.inner_bytes()};
  if (const auto* attention = node.as<Attention<>>()) {
    attention_needs(*attention, node, step, options, graph.facts().attention_dropout, needs);
    static_cast<Cost&>(needs.recomputed) = needs.recomputed.repeated(node.runs);
    needs.recomputed.dense_macs *= node.runs;
  }
  if (is_one_of(OpList<SelectiveScan<>, LinearAttention<>>{}, node)) scan_needs(node, needs);
  // Real kernels are given a pool's input for its shape, so that stays alive.
  if (is_one_of(OpList<Pool<1>, Pool<2>, Pool<3>>{}, node)) needs.keep_all_inputs(node);
  if (options.engine == Execution::pytorch) pytorch_needs(graph, node, step, options.autocast.has_value(), needs);
  if (step.wants(0))
    for (const WeightSlot& slot : node.weights) needs.kept.push_back(slot.tensor);
  needs.inner *= node.runs;
  return needs;
}

}  // namespace flopwise::detail::training
