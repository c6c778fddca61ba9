// The short convolution over time that comes before a scan.
#pragma once

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Options of `CausalConv1D`.
struct CausalConvOptions {
  bool bias = true;
  bool streaming = false;  ///< The last `kernel - 1` steps persist between calls, and count as `state_bytes`.
};

/// A depthwise convolution on [batch, steps, channels] that keeps the shape: each output sees its own step and the
/// `kernel - 1` before it. For a causal convolution that mixes channels, see `StreamingConv1D`.
struct CausalConv1D {
  static constexpr const char* name = "CausalConv1D";

  Dim kernel;
  CausalConvOptions options;

  constexpr explicit CausalConv1D(Size<Dim> taps, const CausalConvOptions& chosen = {})
      : kernel(taps), options(chosen) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.rank(in[0], 3);
    check.that(kernel > 0, "the kernel size is {0}, but must be positive", kernel);
    return in[0];
  }

  template <class D>
  constexpr void weights(auto& own, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    own.param("weight", Shape<D>(x[2], D(1), D(kernel)));
    if (options.bias) own.bias("bias", Shape<D>(x[2]));
    if (options.streaming) own.state("history", x.with(1, D(kernel - 1)));
  }

  // Taps before the first step count, as those on any convolution's padding do.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.macs = N(in[0].elements()) * N(kernel);
    if (options.bias) work.adds = N(in[0].elements());
  }

  /// The outputs that PyTorch code computes and drops, since it pads both ends. One step of a stream has none.
  template <class N = Count>
  [[nodiscard]] constexpr N dropped_outputs(const Shape<>& x) const {
    return options.streaming && x[1] == 1 ? N(0) : N(x[0]) * N(kernel - 1) * N(x[2]);
  }
};

}  // namespace flopwise
