// A cache that stands apart from the attention that it serves.
#pragma once

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Puts the `cached` positions that it kept before the new ones of [..., positions, width], and keeps them all as
/// state. It is for a cache that is worked on before it is attended to; `Attention` has its own for keys and values.
template <class D = Dim>
struct SequenceCache : detail::NoArithmetic {
  static constexpr const char* name = "SequenceCache";

  Size<D> cached;

  constexpr explicit SequenceCache(const Size<D>& earlier) : cached(earlier) {}

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank_at_least(in[0], 2)) return {};
    check.at_least(E(cached), E(0), "the number of cached positions is {0}, but cannot be negative");
    return in[0].with(in[0].shape.with(-2, check.sum(E(cached), in[0].shape[-2])));
  }

  template <class E>
  constexpr void weights(auto& own, Specs<E> in) const {
    own.state("cache", in[0].shape.with(-2, E(cached) + in[0].shape[-2]));
  }

  // The earlier positions are read, and only the new ones are written.
  template <class N, class E>
  constexpr void traffic(Traffic<N>& bytes, Specs<E> in, Specs<E> /*out*/) const {
    bytes.read(in[0]);
    bytes.read_state(N(in[0].shape.with(-2, E(cached)).elements()));
    bytes.write_state(N(in[0].elements()));
  }
};

template <class T>
SequenceCache(T) -> SequenceCache<DimOf<T>>;

}  // namespace flopwise
