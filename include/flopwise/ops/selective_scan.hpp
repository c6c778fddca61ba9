// The state-space recurrence of Mamba, as one fused kernel: the states of the steps never reach memory.
#pragma once

#include <optional>

#include "flopwise/ops/axes.hpp"

namespace flopwise {
namespace detail {

// Requires that the first `count` inputs are [batch, steps, features], with the same batch and steps.
template <class D>
constexpr bool are_aligned_sequences(Checker<D>& check, Specs<D> in, std::size_t count) {
  for (const TensorSpec<D>& x : in.first(count)) {
    if (!check.rank(x, 3)) return false;
    check.equal(x.shape[0], in[0].shape[0], "an input has batch {0} but the first {1}");
    check.equal(x.shape[1], in[0].shape[1], "an input has {0} steps but the first {1}");
  }
  return true;
}

// The state of a scan. An initial one follows the `sequences` among the inputs, and gives the state its type.
template <class D>
constexpr TensorSpec<D> scan_state(Checker<D>& check, Specs<D> in, std::size_t sequences, const Shape<D>& state,
                                   bool streaming) {
  if (in.size() == sequences) return in[0].with(state);
  const TensorSpec<D>& initial = in[sequences];
  check.that(!streaming, "a streaming layer keeps its own state, and takes none");
  if (check.rank(initial, state.rank()))
    for (int axis = 0; axis < state.rank(); ++axis)
      check.equal(initial.shape[axis], state[axis], "the initial state has size {0} where it needs {1}");
  return initial.with(state);
}

}  // namespace detail

/// Options of `SelectiveScan`. The defaults are those of Mamba 1.
template <class D = Dim>
struct SelectiveScanOptions {
  std::optional<Size<D>> heads{};  ///< If set, the channels of a head share one step size and one decay: Mamba 2.
  Size<D> groups = 1;              ///< How many different B and C there are, each for an equal part of the channels.
  bool skip = true;                ///< Adds the input, times a weight for each head, to the output.
  bool streaming = false;          ///< The state persists between calls, and counts as `state_bytes`.
  bool final_state = false;        ///< The last state is an output too.
};

/// The sizes of one use of `SelectiveScan`.
template <class D>
struct SelectiveScanSizes {
  D batch;
  D steps;
  D channels;
  D heads;  ///< The channels, unless the option is set.
  D state;
  D rates;  ///< The decays of one head: 1 if the option is set, or else `state`.

  /// The elements of x, and of the output.
  template <class N>
  [[nodiscard]] constexpr N elements() const {
    return N(batch) * N(steps) * N(channels);
  }
  /// The decays of all steps.
  template <class N>
  [[nodiscard]] constexpr N decays() const {
    return N(batch) * N(steps) * N(heads) * N(rates);
  }
};

/// Each channel keeps `state` numbers S. At each step, S = exp(step A) S + step x B, and the output is the dot product
/// of S with C. It takes x as [batch, steps, channels], the step sizes as [batch, steps, heads], B and C as
/// [batch, steps, groups * state], and optionally the initial state as [batch, channels, state]. It gives a list: the
/// output, in the shape of x, and then perhaps the last state. `MambaMixer` and `Mamba2Mixer` are the whole layers.
///
/// It is counted as this recurrence, not as the chunked kernels that GPUs run, which do more arithmetic. Only the dot
/// product is MACs, so compare such models by `flops()`. The bytes are those of a fused kernel, whose states never
/// reach memory. A follows from a weight alone, and costs nothing.
template <class D = Dim>
struct SelectiveScan {
  static constexpr const char* name = "SelectiveScan";
  static constexpr Arity arity{4, 5};
  static constexpr bool macs_without_weights = true;

  Size<D> state;
  SelectiveScanOptions<D> options;

  constexpr explicit SelectiveScan(const Size<D>& size,
                                   const std::type_identity_t<SelectiveScanOptions<D>>& chosen = {})
      : state(size), options(chosen) {}

  [[nodiscard]] constexpr std::size_t output_count() const { return options.final_state ? 2 : 1; }

  /// The sizes on an x that the op accepts.
  template <class E>
  [[nodiscard]] constexpr SelectiveScanSizes<E> sizes(const Shape<E>& x) const {
    return {x[0], x[1], x[2], options.heads ? E(*options.heads) : x[2], E(state), options.heads ? E(1) : E(state)};
  }

  template <class E>
  constexpr SmallVector<TensorSpec<E>, 2> shape(Checker<E>& check, Specs<E> in) const {
    if (!detail::are_aligned_sequences(check, in, 4)) return {};
    const SelectiveScanSizes<E> s = sizes(in[0].shape);
    const E groups(options.groups);
    check.positive(s.state, "the state size is {0}, but must be positive");
    check.positive(s.channels, "the number of channels is {0}, but must be positive");
    check.positive(s.heads, "the number of heads is {0}, but must be positive");
    check.positive(groups, "the number of groups is {0}, but must be positive");
    check.divisible(s.channels, s.heads, "{0} channels are not divisible by {1} heads");
    check.divisible(
        s.heads, groups,
        options.heads ? "{0} heads are not divisible by {1} groups" : "{0} channels are not divisible by {1} groups");
    check.equal(in[1].shape[2], s.heads, "there are {0} step sizes where {1} are needed");
    const E width = check.product(groups, s.state);
    check.equal(in[2].shape[2], width, "B has width {0}, but the groups times the state size is {1}");
    check.equal(in[3].shape[2], width, "C has width {0}, but the groups times the state size is {1}");
    const auto last = detail::scan_state(check, in, 4, Shape<E>(s.batch, s.channels, s.state), options.streaming);
    SmallVector<TensorSpec<E>, 2> out;
    out.push_back(in[0]);
    if (options.final_state) out.push_back(last);
    return out;
  }

  // A is -exp(a_log). It follows from a weight alone, so it is prepared beforehand and costs nothing.
  template <class E>
  constexpr void weights(auto& own, Specs<E> in) const {
    const SelectiveScanSizes<E> s = sizes(in[0].shape);
    own.param("a_log", Shape<E>(s.heads, s.rates));
    if (options.skip) own.param("skip", Shape<E>(s.heads));
    if (options.streaming) own.state("state", Shape<E>(s.batch, s.channels, s.state));
  }

  // Only the dot product with C is a contraction. Each decay is a multiply and an exp, each x is multiplied by its
  // step size, and each element of the state takes two multiplies and an add, at the first step too.
  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const SelectiveScanSizes<E> s = sizes(in[0].shape);
    const N elements = s.template elements<N>();
    const N updates = elements * N(s.state);
    const N decays = s.template decays<N>();
    const N skips = options.skip ? elements : N(0);
    work = {.macs = updates,
            .adds = updates + skips,
            .multiplies = decays + elements + updates + updates + skips,
            .transcendentals = decays};
  }
};

template <class T>
SelectiveScan(T, SelectiveScanOptions<DimOf<T>> = {}) -> SelectiveScan<DimOf<T>>;

}  // namespace flopwise
