// Attention without a softmax, as a recurrence on a state whose size does not grow with the sequence.
#pragma once

#include <optional>

#include "flopwise/ops/selective_scan.hpp"

namespace flopwise {

/// Options of `LinearAttention`.
template <class D = Dim>
struct LinearAttentionOptions {
  bool gated = false;                    ///< The state decays at each step. The logarithm of that is one more input.
  bool delta = false;                    ///< The delta rule. Its rate is one more input, after any decay.
  std::optional<Size<D>> key_heads{};    ///< As many as the query heads if not set.
  std::optional<Size<D>> value_heads{};  ///< Each has a state. As many as the key heads if not set.
  std::optional<double> scale{};         ///< Of the output; 1 / sqrt(key size) if not set. A scale of 1 costs nothing.
  bool streaming = false;                ///< The state persists between calls, and counts as `state_bytes`.
  bool final_state = false;              ///< The last state is an output too.
  bool every_state = false;              ///< So are the states after all steps, with the steps as their second axis.
  /// With the gated delta rule, the steps that PyTorch code takes at once, or 0. Only conventions look at it. A
  /// backward pass is the recurrence under every convention.
  Size<Dim> chunk = 0;
};

/// The sizes of one use of `LinearAttention`.
template <class D>
struct LinearAttentionSizes {
  D batch;
  D steps;
  D query_heads;
  D key_heads;
  D value_heads;
  D result_heads;  ///< The query heads or the value heads, whichever are more.
  D key_size;
  D value_size;

  /// The elements of the values.
  template <class N>
  [[nodiscard]] constexpr N values() const {
    return N(batch) * N(steps) * N(value_heads) * N(value_size);
  }
  /// The elements of the output.
  template <class N>
  [[nodiscard]] constexpr N results() const {
    return N(batch) * N(steps) * N(result_heads) * N(value_size);
  }
};

/// Each value head keeps a matrix S of key size x value size. At each step, in this order:
///
///     S = exp(decay) S          if gated; the decay is one number for each value head, or one for each row of its S
///     v = rate (v - k S)        with the delta rule; the rate is one number, or one for each value head
///     S = S + outer(k, v)
///     output = scale q S
///
/// It takes queries, keys and values as [batch, steps, heads * size], the decay and the rate as [batch, steps, count]
/// where the options call for them, and optionally the initial state as [batch, value heads, key size, value size].
/// Where heads are fewer, each serves a group of neighbours. It gives a list: the output, then the states asked for.
/// The output is [batch, steps, heads * value size], with the query heads or the value heads, whichever are more.
///
/// It is counted as this recurrence, like `SelectiveScan`. Only the products `k S` and `q S` are MACs.
template <class D = Dim>
struct LinearAttention {
  static constexpr const char* name = "LinearAttention";
  static constexpr Arity arity{3, 6};

  Size<D> heads;  ///< Of the queries.
  LinearAttentionOptions<D> options;

  constexpr explicit LinearAttention(const Size<D>& count,
                                     const std::type_identity_t<LinearAttentionOptions<D>>& chosen = {})
      : heads(count), options(chosen) {}

  [[nodiscard]] constexpr std::size_t output_count() const {
    return 1U + (options.final_state ? 1U : 0U) + (options.every_state ? 1U : 0U);
  }
  /// How many inputs come before the initial state. With the delta rule, the rate is the last of them.
  [[nodiscard]] constexpr std::size_t sequence_count() const {
    return 3U + (options.gated ? 1U : 0U) + (options.delta ? 1U : 0U);
  }
  /// Whether the output is multiplied by a scale.
  [[nodiscard]] constexpr bool scales() const { return options.scale != 1.0; }

  /// The sizes on inputs that the op accepts.
  template <class E>
  [[nodiscard]] constexpr LinearAttentionSizes<E> sizes(Specs<E> in) const {
    const Size<D> keys = options.key_heads.value_or(heads);
    const E values(options.value_heads.value_or(keys));
    return {.batch = in[0].shape[0],
            .steps = in[0].shape[1],
            .query_heads = E(heads),
            .key_heads = E(keys),
            .value_heads = values,
            .result_heads = maximum(E(heads), values),
            .key_size = floor_div(in[0].shape[2], E(heads)),
            .value_size = floor_div(in[2].shape[2], values)};
  }

  template <class E>
  constexpr SmallVector<TensorSpec<E>, 3> shape(Checker<E>& check, Specs<E> in) const {
    const std::size_t count = sequence_count();
    if (!check.that(in.size() == count || in.size() == count + 1,
                    "has {0} inputs, but with these options takes {1} and perhaps an initial state",
                    static_cast<Dim>(in.size()), static_cast<Dim>(count)) ||
        !detail::are_aligned_sequences(check, in, count))
      return {};
    check.that(options.chunk >= 0, "a chunk cannot have {0} steps", options.chunk);
    check.that(options.chunk == 0 || (options.gated && options.delta), "only the gated delta rule has a chunk");
    const LinearAttentionSizes<E> s = sizes(in);
    check_heads(check, in, s);
    check_gates(check, in, s);
    const Shape<E> state(s.batch, s.value_heads, s.key_size, s.value_size);
    const TensorSpec<E> last = detail::scan_state(check, in, count, state, options.streaming);
    SmallVector<TensorSpec<E>, 3> out;
    out.push_back(in[0].with(Shape<E>(s.batch, s.steps, check.product(s.result_heads, s.value_size))));
    if (options.final_state) out.push_back(last);
    if (options.every_state)
      out.push_back(last.with(Shape<E>(s.batch, s.steps, s.value_heads, s.key_size, s.value_size)));
    return out;
  }

  template <class E>
  constexpr void weights(auto& own, Specs<E> in) const {
    if (!options.streaming) return;
    const LinearAttentionSizes<E> s = sizes(in);
    own.state("state", Shape<E>(s.batch, s.value_heads, s.key_size, s.value_size));
  }

  // q S and k S are contractions. The outer product is a multiply and an add for each element of the state, and the
  // decay another multiply, at the first step too.
  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const LinearAttentionSizes<E> s = sizes(in);
    const N values = s.template values<N>();
    const N results = s.template results<N>();
    const N updates = values * N(s.key_size);
    work = {.macs = results * N(s.key_size), .adds = updates, .multiplies = scales() ? updates + results : updates};
    if (options.gated) {
      work.multiplies += updates;
      work.transcendentals = N(in[3].elements());
    }
    if (options.delta) {
      work.macs += updates;
      work.adds += values;
      work.multiplies += values;
    }
  }

 private:
  template <class E>
  static constexpr void check_heads(Checker<E>& check, Specs<E> in, const LinearAttentionSizes<E>& s) {
    for (const E& count : std::array{s.query_heads, s.key_heads, s.value_heads})
      check.positive(count, "the number of heads is {0}, but must be positive");
    check.divisible(s.value_heads, s.key_heads, "{0} value heads are not divisible by {1} key heads");
    check.divisible(s.result_heads, s.query_heads, "{0} value heads are not divisible by {1} query heads");
    check.divisible(s.result_heads, s.value_heads, "{0} query heads are not divisible by {1} value heads");
    check.divisible(in[0].shape[2], s.query_heads, "the queries' width {0} is not divisible by {1} heads");
    check.divisible(in[2].shape[2], s.value_heads, "the values' width {0} is not divisible by {1} heads");
    check.positive(s.key_size, "the key size is {0}, but must be positive");
    check.positive(s.value_size, "the value size is {0}, but must be positive");
    check.equal(in[1].shape[2], check.product(s.key_heads, s.key_size), "the keys have width {0} but need {1}");
  }

  template <class E>
  constexpr void check_gates(Checker<E>& check, Specs<E> in, const LinearAttentionSizes<E>& s) const {
    if (options.gated) {
      check.divisible(in[3].shape[2], s.value_heads, "{0} decays are not divisible by {1} value heads");
      check.equal(check.broadcast(s.key_size, floor_div(in[3].shape[2], s.value_heads)), s.key_size,
                  "a head has {0} decays for a key size of {1}");
    }
    if (options.delta)
      check.equal(check.broadcast(s.value_heads, in[sequence_count() - 1].shape[2]), s.value_heads,
                  "there are {0} rates for {1} value heads");
  }
};

template <class T>
LinearAttention(T, LinearAttentionOptions<DimOf<T>> = {}) -> LinearAttention<DimOf<T>>;

}  // namespace flopwise
