// What gives tokens and positions their vectors.
#pragma once

#include <optional>

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Looks up a row of `width` elements for each index, on a new last axis: `Embedding(50257, 768)`. Only the rows that
/// are looked up are read. To tie the table to an output layer, make it a `parameter` and use `Gather` and `MatMul`.
template <class D = Dim>
struct Embedding : detail::NoArithmetic {
  static constexpr const char* name = "Embedding";

  Size<D> rows;
  Size<D> width;

  FLOPWISE_INLINE constexpr Embedding(const Size<D>& entries, const Size<D>& size) : rows(entries), width(size) {}

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    check.positive(E(rows), "the table has {0} rows, but needs at least one");
    check.positive(E(width), "the width is {0}, but must be positive");
    Shape<E> sizes = in[0].shape;
    sizes.push_back(E(width));
    return sizes;
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> /*in*/) const {
    own.param("weight", Shape<E>(E(rows), E(width)));
  }

  // Only the rows that are looked up are read.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void traffic(Traffic<N>& bytes, Specs<E> in, Specs<E> out) const {
    bytes.read(in[0]);
    bytes.read_weights(N(out[0].elements()));
  }
};

template <class A, class B>
Embedding(A, B) -> Embedding<DimOf<A, B>>;

/// Options of `RotaryEmbedding`.
template <class D = Dim>
struct RotaryOptions {
  std::optional<Size<D>> heads{};    ///< If set, the input is packed: [..., positions, heads * head size].
  std::optional<Size<D>> rotated{};  ///< How many leading elements of each head turn; all if not set.
  bool interleaved = false;          ///< Pairs are neighbours, rather than one from each half.
  Size<D> first_position = 0;
  double base = 10000;
};

/// Turns pairs of elements of [..., positions, head size] by an angle that grows with the position. The cosines and
/// sines are prepared beforehand and cost nothing. They may be given as two more inputs of
/// [positions, rotated / 2], or with the batch as a first axis.
template <class D = Dim>
struct RotaryEmbedding {
  static constexpr const char* name = "RotaryEmbedding";
  static constexpr Arity arity{1, 3};
  static constexpr bool in_place = true;

  RotaryOptions<D> options;

  FLOPWISE_INLINE constexpr explicit RotaryEmbedding(const std::type_identity_t<RotaryOptions<D>>& chosen = {})
      : options(chosen) {}

  /// The heads along the last axis.
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr E packed_heads() const {
    return options.heads ? E(*options.heads) : E(1);
  }

  /// The elements of each head that turn.
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr E rotated(const Shape<E>& x) const {
    return options.rotated ? E(*options.rotated) : floor_div(x[-1], packed_heads<E>());
  }

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank_at_least(in[0], 2) || !check.that(in.size() != 2, "has cosines but no sines")) return {};
    const Shape<E>& x = in[0].shape;
    check.divisible(x[-1], packed_heads<E>(), "the width {0} is not divisible by {1} heads");
    check.at_least(rotated(x), E(0), "{0} elements cannot be rotated");
    check.at_least(floor_div(x[-1], packed_heads<E>()), rotated(x), "a head has {0} elements, but {1} are to turn");
    check.divisible(rotated(x), E(2), "{0} elements of a head cannot be rotated in pairs");
    for (const TensorSpec<E>& table : in.subspan(1)) {
      if (!check.that(table.rank() == 2 || (table.rank() == 3 && x.rank() > 2), "a table cannot have {0} axes",
                      table.rank()))
        return {};
      if (table.rank() == 3)
        check.equal(check.broadcast(x[0], table.shape[0]), x[0], "a table has batch {0} but the input {1}");
      check.equal(table.shape[-2], x[-2], "a table has {0} positions but the input {1}");
      check.equal(table.shape[-1], floor_div(rotated(x), 2), "a table has {0} angles for {1} pairs");
    }
    return in[0];
  }

  // A pair (a, b) becomes (a cos - b sin, a sin + b cos).
  template <class N, class E>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const Shape<E>& x = in[0].shape;
    work.adds =
        options.rotated ? detail::lines_along<N>(x, -1) * N(packed_heads<E>()) * N(rotated(x)) : N(x.elements());
    work.multiplies = work.adds + work.adds;
  }
};

}  // namespace flopwise
