// Joining and splitting along an axis, both as copies.
#pragma once

#include <initializer_list>

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Joins tensors along an axis, by default the channels, as a copy. Their other sizes must agree.
struct Concat {
  static constexpr const char* name = "Concat";
  static constexpr Arity arity{1, any_number};

  int axis = 1;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& first = in[0].shape;
    if (!check.axis(axis, first.rank())) return {};
    const int at = axis_index(axis, first.rank());
    D length = first[at];
    for (const TensorSpec<D>& x : in.subspan(1)) {
      if (!check.rank(x, first.rank())) return {};
      for (int other = 0; other < first.rank(); ++other)
        if (other != at)
          check.equal(first[other], x.shape[other], "sizes {0} and {1} differ on an axis that is not joined");
      length = check.sum(length, x.shape[at]);
    }
    return in[0].with(first.with(at, length));
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

/// Splits along an axis, by default the channels: `Split(3)` into equal parts, `Split({8, 24})` into these sizes. It
/// gives a list of copies; `SplitInto` gives a fixed number.
template <class D = Dim>
struct Split : detail::NoArithmetic {
  using Forwards = Split;
  static constexpr const char* name = "Split";
  /// The most parts that a tensor can be split into.
  static constexpr Dim most_parts = Dim{1} << 20;

  Dim parts;
  int axis;
  SmallVector<D> sizes{};  ///< Empty for equal parts.

  constexpr explicit Split(Size<Dim> count, int along = 1) : parts(count), axis(along) {}
  constexpr explicit Split(std::initializer_list<Size<D>> each, int along = 1) : parts(0), axis(along) { take(each); }
  template <detail::RangeOfSizes<D> Range>
  constexpr explicit Split(const Range& each, int along = 1) : parts(0), axis(along) {
    take(each);
  }

  [[nodiscard]] constexpr std::size_t output_count() const {
    return static_cast<std::size_t>(parts > 0 && parts <= most_parts ? parts : 1);
  }

  template <class E>
  constexpr SmallVector<TensorSpec<E>> shape(Checker<E>& check, Specs<E> in) const {
    SmallVector<TensorSpec<E>> out;
    check.that(parts > 0 && parts <= most_parts, "the number of parts is {0}, but must be from 1 to {1}", parts,
               most_parts);
    if (!check.ok() || !check.axis(axis, in[0].rank())) return out;
    const E length = in[0].shape[axis];
    if (sizes.empty()) check.divisible(length, E(parts), "an axis of size {0} is not divisible into {1} equal parts");
    E covered(0);
    for (std::size_t i = 0; i < output_count(); ++i) {
      const E size = sizes.empty() ? floor_div(length, parts) : E(sizes[i]);
      covered = check.sum(covered, size);
      out.push_back(in[0].with(in[0].shape.with(axis, size)));
    }
    if (!sizes.empty()) check.equal(covered, length, "the parts add up to {0}, but the axis has size {1}");
    return out;
  }

 private:
  template <class Range>
  constexpr void take(const Range& each) {
    for (const auto& size : each) sizes.push_back(Size<D>(size));
    parts = static_cast<Dim>(sizes.size());
  }
};

template <class T>
Split(std::initializer_list<T>, int = 1) -> Split<DimOf<T>>;

/// A `Split` whose number of parts is in its type, so that they can be named: `auto [a, b] = x | SplitInto<2>()`.
/// `SplitInto<2>(-1)` splits another axis, and `SplitInto<2>({8, 24})` into these sizes.
template <std::size_t Parts, class D = Dim>
struct SplitInto : Split<D> {
  constexpr SplitInto() : Split<D>(Parts) {}
  constexpr explicit SplitInto(int along) : Split<D>(Parts, along) {}
  template <std::size_t Given>
  constexpr explicit SplitInto(const Size<D> (&each)[Given], int along = 1)  // NOLINT(*-avoid-c-arrays)
      : Split<D>(std::span<const Size<D>>(each), along) {
    static_assert(Given == Parts, "SplitInto takes one size for each part");
  }

  template <class E>
  constexpr std::array<TensorSpec<E>, Parts> shape(Checker<E>& check, Specs<E> in) const {
    const auto list = Split<D>::shape(check, in);
    std::array<TensorSpec<E>, Parts> out{};
    if (check.that(list.size() == Parts, "there are {0} parts, but the type has {1}", this->parts, Dim{Parts}))
      for (std::size_t i = 0; i < Parts; ++i) out[i] = list[i];
    return out;
  }
};

}  // namespace flopwise
