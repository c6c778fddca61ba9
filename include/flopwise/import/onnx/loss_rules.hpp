// The two losses, with their class weights and ignored labels.
#pragma once

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/onnx/node.hpp"

namespace flopwise::detail::onnx {

inline Value negative_log_likelihood(const OnnxNode& node, const Value& log_probabilities) {
  Value labels = node.input(1), kept, weights;
  if (node.has("ignore_index")) {
    kept = binary(Binary::not_equal, labels, whole(labels, node.integer("ignore_index")));
    labels = where(kept, labels, like(labels, 0));
  }
  Value losses = unary(Unary::negate, squeeze(gather_elements(log_probabilities, unsqueeze(labels, {1}), 1), {1}));
  if (node.has_input(2)) weights = gather(node.input(2), labels, 0);
  if (kept) weights = where(kept, weights ? weights : like(losses, 1), like(losses, 0));
  if (weights) losses = losses * weights;
  const Dims all = first_axes(losses.rank());
  switch (choice(node, "reduction", {"mean", "sum", "none"})) {
    case 0:
      return weights ? reduce(Reduction::sum, losses, all, false) / reduce(Reduction::sum, weights, all, false)
                     : reduce(Reduction::mean, losses, all, false);
    case 1: return reduce(Reduction::sum, losses, all, false);
    default: return losses;
  }
}

inline void lower_cross_entropy(OnnxNode& node) {
  const Value log_probabilities = log_softmax(node.input(0), 1);
  node.output(0, negative_log_likelihood(node, log_probabilities));
  node.output(1, log_probabilities);
}

inline constexpr Rule loss_rules[] = {
    {"NegativeLogLikelihoodLoss", [](OnnxNode& node) { node.output(negative_log_likelihood(node, node.input(0))); }},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy},
};

}  // namespace flopwise::detail::onnx
