// A language model of selective state-space blocks, without attention.
#pragma once

#include <optional>

#include "flopwise/model/scan_layers.hpp"
#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `mamba_130m`.
template <class D = Dim>
struct MambaOptions {
  int layers = 24;
  Size<D> width = 768;
  Size<D> hidden = 1536;  ///< The channels of each scan.
  Size<D> vocabulary = 50280;
  Size<D> state = 16;                  ///< Of each channel.
  Size<Dim> kernel = 4;                ///< Of the causal convolutions.
  std::optional<Size<D>> step_rank{};  ///< The width divided by 16, rounded up, if not set.
  bool tied = true;                    ///< The output layer is the embedding table.
  /// Positions before the call, whose number changes no count; `std::nullopt` for a model that keeps no state.
  std::optional<Size<D>> cached = Size<D>(0);
  bool last_token = false;  ///< Logits for the last position only.
};

namespace detail {

template <class D>
struct Mamba {
  MambaOptions<D> options;

  template <TensorHandle X>
  constexpr X operator()(const X& tokens) const {
    using E = typename X::Dimension;
    const E earlier(options.cached.value_or(0));
    flopwise::detail::require_sizes(tokens, "model", [&](Checker<E>& check) {
      check.at_least(earlier, E(0), "the number of cached positions is {0}, but cannot be negative");
    });
    const MambaMixer<D> mixer(options.hidden, {.state = options.state,
                                               .kernel = options.kernel,
                                               .step_rank = options.step_rank,
                                               .streaming = options.cached.has_value()});
    const RMSNorm norm{.epsilon = 1e-5};
    return rms_decoder<D>(
        tokens, options, [&](X x) { return x + (x | norm | scope("mixer", mixer)); }, norm);
  }
};

}  // namespace detail

/// Mamba 130M on batch x tokens.
template <class D = Dim>
constexpr auto mamba_130m(const MambaOptions<D>& options = {}) {
  return detail::Mamba<D>{options};
}

}  // namespace flopwise::zoo
