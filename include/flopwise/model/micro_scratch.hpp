// What TensorFlow Lite Micro would ask for, if an op of this library were converted to the nearest one of its own.
// `Use` stands for an op in a graph or in a running model. It has `as<T>()`, and `weight(slot)` for a weight's spec.
#pragma once

#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/recurrent.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/slice.hpp"

namespace flopwise::detail::arena {

// Micro gives a 4-bit element a whole byte.
constexpr Count micro_bytes(const TensorSpec<>& spec) {
  return Count(spec.elements()) * ((bit_size(spec.type) + 7) / 8);
}

template <class... Ops, class Use>
constexpr bool is_any(const Use& use) {
  return ((use.template as<Ops>() != nullptr) || ...);
}

// Of the ops whose output is their input's memory, Micro copies all but a fused activation, and dropout, which the
// converter removes.
template <class Use>
constexpr bool vanishes_in_micro(const Use& use) {
  return is_any<Pointwise, Elementwise, Dropout>(use);
}

template <class Request>
constexpr void reduction_scratch(Reduction kind, int axes, const TensorSpec<>& x, const TensorSpec<>& y,
                                 Request& request) {
  const bool sums = kind == Reduction::mean || kind == Reduction::sum;
  if (!sums && kind != Reduction::max && kind != Reduction::min && kind != Reduction::all) return;
  if (sums && !is_float(x.type) && bit_size(x.type) <= 16) request(Count(4) * y.elements());
  request(4 * x.rank());
  request(4 * axes);
}

// Calls `request(bytes)` for each scratch buffer of the reference kernel, in the kernel's order. `x` and `y` are the
// op's first input and output.
template <class Use, class Request>
constexpr void for_each_scratch(const Use& use, std::size_t inputs, const TensorSpec<>& x, const TensorSpec<>& y,
                                Request request) {
  if (is_any<Conv<1>, Conv<2>, DepthwiseConv<1>, DepthwiseConv<2>, Linear<>>(use)) {
    if (const auto filter = use.weight(0); filter && !is_float(filter->type) && bit_size(filter->type) == 4)
      request(filter->elements());
  } else if (is_any<ConvTranspose<1>, ConvTranspose<2>>(use)) {
    if (is_float(x.type) || bit_size(x.type) > 16) return;
    const bool wide = bit_size(x.type) == 16;
    if (const auto bias = use.weight(1); wide && bias && bias->type == ElementType::int16)
      request(Count(8) * bias->elements());
    request(Count(wide ? 8 : 4) * y.elements());
  } else if (const auto* reduce = use.template as<Reduce>()) {
    reduction_scratch(reduce->kind, reduce->axes.empty() ? x.rank() : reduce->axes.size(), x, y, request);
  } else if (const auto* pool = use.template as<GlobalPool>()) {
    reduction_scratch(pool->kind == Pooling::max ? Reduction::max : Reduction::mean, x.rank() - 2, x, y, request);
  } else if (const auto* layer = use.template as<Recurrent<>>(); layer != nullptr && layer->cell == Cell::lstm) {
    // The cell of a quantized LSTM is int16.
    const RecurrentSizes<Dim> sizes = layer->sizes(x.shape);
    const Count cell = Count(sizes.batch) * sizes.hidden * (is_float(x.type) ? bit_size(x.type) / 8 : 2);
    for (int i = 0; i < 4; ++i) request(cell);
  } else if (const auto* pad = use.template as<Pad<>>()) {
    if (pad->mode != PadMode::reflect && pad->mode != PadMode::symmetric) return;
    for (int i = 0; i < 2; ++i) request(4 * x.rank());
  } else if (const auto* sum = use.template as<Elementwise>(); sum != nullptr && sum->function == Binary::add) {
    // A pointer for each input, as wide as it is on any target.
    if (inputs > 2) request(Count(8) * static_cast<Dim>(inputs));
  }
}

}  // namespace flopwise::detail::arena
