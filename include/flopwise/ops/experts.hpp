// The experts of a mixture: many MLPs, of which each token visits a few.
#pragma once

#include <optional>

#include "flopwise/core/statistics.hpp"
#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/pointwise.hpp"

namespace flopwise {

/// Options of `Experts` and `MixtureOfExperts`.
template <class D = Dim>
struct ExpertOptions {
  Size<D> experts = 8;
  Size<D> active = 2;  ///< How many experts each token visits.
  Pointwise activation{Unary::silu};
  bool gated = true;  ///< Each expert is down(activation(gate(x)) * up(x)), or else down(activation(up(x))).
  /// Of `MixtureOfExperts` alone: the hidden size of all the experts that every token visits, together.
  std::optional<Size<D>> shared_hidden{};
  bool shared_gate = false;  ///< Their result is scaled by the sigmoid of one more linear unit, as in Qwen2-MoE.
  bool bias = false;         ///< Each matrix of an expert has a bias. It cannot go with shared experts.
  bool squared = false;      ///< The activation's result is squared. It cannot go with shared experts.
};

/// Takes tokens [..., width] and a router's scores [..., experts]. Each token goes through the `active` experts that
/// score highest, whose results are weighted by the softmax of those scores. See `MixtureOfExperts`.
///
/// It has the parameters of all experts and the work of the active ones. Routing depends on data, so the bytes read are
/// an upper bound: those of `min(experts, tokens * active)` experts.
template <class D = Dim>
struct Experts {
  static constexpr const char* name = "Experts";
  static constexpr Arity arity{2};

  Size<D> hidden;
  ExpertOptions<D> options;

  FLOPWISE_INLINE constexpr explicit Experts(const Size<D>& units,
                                             const std::type_identity_t<ExpertOptions<D>>& chosen = {})
      : hidden(units), options(chosen) {}

  /// The weights of one expert, which are also its MACs on one token.
  template <class N, class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr N expert_size(const Shape<E>& x) const {
    return N(x[-1]) * N(E(hidden)) * N(options.gated ? 3 : 2);
  }

  /// The biases of one expert.
  template <class N, class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr N bias_size(const Shape<E>& x) const {
    return options.bias ? N(E(hidden)) * N(options.gated ? 2 : 1) + N(x[-1]) : N(0);
  }

  /// How many times a token meets an expert.
  template <class N, class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr N visits(const Shape<E>& x) const {
    return detail::lines_along<N>(x, -1) * N(E(options.active));
  }

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank_at_least(in[0], 1) || !check.rank(in[1], in[0].rank())) return {};
    check.that(!options.shared_hidden && !options.shared_gate, "only MixtureOfExperts has shared experts");
    check.positive(E(hidden), "the hidden size is {0}, but must be positive");
    check.positive(E(options.active), "the number of active experts is {0}, but must be positive");
    check.at_least(E(options.experts), E(options.active), "there are {0} experts, so {1} cannot be active");
    check.equal(in[1].shape[-1], E(options.experts), "there are {0} scores for {1} experts");
    for (int axis = 0; axis + 1 < in[0].rank(); ++axis)
      check.equal(in[0].shape[axis], in[1].shape[axis], "the tokens have size {0} where the scores have {1}");
    return in[0];
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> in) const {
    const E width = in[0].shape[-1];
    own.param("up", Shape<E>(E(options.experts), E(hidden), width));
    own.param("down", Shape<E>(E(options.experts), width, E(hidden)));
    if (options.gated) own.param("gate", Shape<E>(E(options.experts), E(hidden), width));
    if (!options.bias) return;
    own.bias("up_bias", Shape<E>(E(options.experts), E(hidden)));
    own.bias("down_bias", Shape<E>(E(options.experts), width));
    if (options.gated) own.bias("gate_bias", Shape<E>(E(options.experts), E(hidden)));
  }

  // For each visit: a pass over the scores to pick the expert, the five operations of softmax, the expert itself,
  // and its weighted result added to the token's.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const N n = visits<N>(in[0].shape);
    const N results = n * N(in[0].shape[-1]);
    const N units = n * N(E(hidden));
    work = {.macs = n * expert_size<N>(in[0].shape),
            .adds = n + n + results,
            .multiplies = options.gated ? results + units : results,
            .divides = n,
            .compares = n * N(E(options.experts)) + n,
            .transcendentals = n};
    detail::facts(options.activation.function).charge(work, units);
    if (options.squared) work.multiplies += units;
    if (options.bias) work.adds += n * bias_size<N>(in[0].shape);
  }

  // An expert is read once if any token visits it. Routing is taken to spread the tokens as widely as it can.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void traffic(Traffic<N>& bytes, Specs<E> in, Specs<E> /*out*/) const {
    const E tokens = in[0].shape.elements(0, in[0].rank() - 1);
    bytes.read(in[0]);
    bytes.read(in[1]);
    const N visited(minimum(E(options.experts), tokens * E(options.active)));
    bytes.read_weights(visited * (expert_size<N>(in[0].shape) + bias_size<N>(in[0].shape)));
  }

  void statistics(Statistics& named, Specs<Dim> in, Specs<Dim> /*out*/) const {
    const Count each = expert_size<Count>(in[0].shape) + bias_size<Count>(in[0].shape);
    named.add("expert_params", each * Dim(options.experts));
    named.add("active_expert_params", each * Dim(options.active));
  }
};

template <class T>
Experts(T, ExpertOptions<DimOf<T>> = {}) -> Experts<DimOf<T>>;

}  // namespace flopwise
