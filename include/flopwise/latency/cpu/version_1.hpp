#pragma once
// A device file of version 1 was fitted on the kernels of flopwise 0.1.0, and has no price for later ones. It keeps
// that release's plan, in which their ops run on reference kernels.

#include "flopwise/latency/cpu/outline.hpp"

namespace flopwise::detail::cpu {

inline bool is_fast_in_version_1(const Layer& layer) {
  switch (layer.kind) {
    case LayerKind::transposed_convolution: return layer.groups == 1;
    case LayerKind::attention: return !layer.heads.boolean_mask;
    case LayerKind::activation: return layer.function.curve <= Curve::gelu_tanh;
    case LayerKind::arithmetic: return layer.arithmetic <= Arithmetic::divide;
    default: return layer.kind < LayerKind::expand;
  }
}

inline Outline as_in_version_1(Outline outline) {
  for (Layer& layer : outline.layers) {
    layer.prepared = false;
    if (layer.kind == LayerKind::constant) continue;
    if (!is_fast_in_version_1(layer) || outline.touches_empty(layer)) layer.kind = LayerKind::other;
  }
  return outline;
}

}  // namespace flopwise::detail::cpu
