#pragma once

#include <array>
#include <cstddef>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/error.hpp"
#include "flopwise/core/overflow.hpp"

namespace flopwise {

/// The most axes that a shape can have.
inline constexpr int max_rank = 8;

namespace detail {

// What Shape<Dim> holds in place of its element count when no tensor can have that shape.
inline constexpr Dim negative_size = -1;
inline constexpr Dim too_many_elements = -2;
inline constexpr Dim too_many_axes = -3;

// So many sizes of so many bits each have a product that fits in a Dim.
FLOPWISE_INLINE constexpr int safe_bits(int rank) {
  return rank <= 2 ? 31 : rank == 3 ? 21 : rank == 4 ? 15 : rank == 5 ? 12 : 7;
}

// The sizes other than zero must multiply to less than 2^63, so that the product of any axes fits in a Dim.
// They come as scalars so that the caller's shape can stay in registers.
[[gnu::const]] FLOPWISE_COLD constexpr Dim unusual_elements(Dim a, Dim b, Dim c, Dim d, Dim e, Dim f, Dim g, Dim h) {
  if ((a | b | c | d | e | f | g | h) < 0) return negative_size;
  Dim product = 1;
  bool empty = false;
  for (const Dim size : {a, b, c, d, e, f, g, h}) {
    empty = empty || size == 0;
    if (size != 0 && product_overflows(product, size, product)) return too_many_elements;
  }
  return empty ? 0 : product;
}

[[noreturn]] FLOPWISE_COLD inline void no_such_axis(Dim axis, int rank) {
  fail("a shape of rank " + std::to_string(rank) + " has no axis " + std::to_string(axis));
}

// Named, because GCC 12 crashes on the same expression written in place when it deduces Shape{2}.
template <class Range, class D>
concept RangeOfSizes = requires(const Range& range) {
  Size<D>(*range.begin());
};

}  // namespace detail

/// The sizes of a tensor's axes, from rank 0 to 8: `Shape{1, 3, 224, 224}`.
///
/// Building one never fails. A shape that no tensor can have (a negative size, 2^63 elements or more, a ninth
/// axis) is not `possible()`, and is refused where a model meets it.
template <class D = Dim>
class Shape {
  static constexpr bool concrete = std::is_same_v<D, Dim>;

 public:
  constexpr Shape() = default;

  template <class... Ts>
  requires(sizeof...(Ts) > 0 && (std::is_convertible_v<const Ts&, Size<D>> && ...))
      FLOPWISE_INLINE constexpr explicit(sizeof...(Ts) == 1) Shape(const Ts&... sizes)
      : rank_(sizeof...(Ts)) {
    static_assert(sizeof...(Ts) <= max_rank, "a shape has at most 8 axes");
    fill(std::index_sequence_for<Ts...>{}, sizes...);
    if constexpr (concrete && sizeof...(Ts) == 1)
      elements_ = maximum(sizes_[0], detail::negative_size);
    else
      recount();
  }

  /// From any range of sizes, such as a `std::vector` or a shape of another dimension type.
  template <detail::RangeOfSizes<D> Range>
  FLOPWISE_INLINE constexpr explicit Shape(const Range& sizes) {
    bool fits = true;
    for (const auto& size : sizes) fits = append(Size<D>(size));
    finish(fits);
  }

  /// The shape of that rank whose axis `i` has the size `size_of(i)`.
  template <class SizeOf>
  FLOPWISE_INLINE static constexpr Shape generate(int rank, SizeOf&& size_of) {
    Shape shape;
    shape.rank_ = rank < max_rank ? rank : max_rank;
    detail::unrolled<max_rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA {
      if (static_cast<int>(axis) < rank) shape.sizes_[axis] = size_of(static_cast<int>(axis));
    });
    shape.finish(rank <= max_rank);
    return shape;
  }

  /// The shape of that rank whose every axis reads 1, past the last too: what a model sees after an error.
  FLOPWISE_INLINE static constexpr Shape placeholder(int rank) {
    Shape shape;
    shape.rank_ = rank;
    shape.kind_ = Kind::placeholder;
    return shape;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr int rank() const { return rank_; }
  [[nodiscard]] constexpr const D* begin() const { return sizes_.data(); }
  [[nodiscard]] constexpr const D* end() const { return sizes_.data() + rank_; }

  /// The size of an axis. A negative axis counts from the end; one that the shape lacks is an error.
  template <detail::Integer I>
  [[nodiscard]] FLOPWISE_INLINE constexpr D operator[](I axis) const {
    switch (position(static_cast<Dim>(axis))) {
      case 0: return sizes_[0];
      case 1: return sizes_[1];
      case 2: return sizes_[2];
      case 3: return sizes_[3];
      case 4: return sizes_[4];
      case 5: return sizes_[5];
      case 6: return sizes_[6];
      case 7: return sizes_[7];
      default: return D(1);
    }
  }

  /// The product of all sizes, for a possible shape; 1 at rank 0.
  [[nodiscard]] FLOPWISE_INLINE constexpr D elements() const { return elements_; }

  /// The product of the sizes from axis `first` up to, but without, axis `last`, for a possible shape.
  [[nodiscard]] FLOPWISE_INLINE constexpr D elements(int first, int last) const {
    if (!possible()) return D(1);
    D product(1);
    detail::unrolled<max_rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA {
      if (static_cast<int>(axis) >= first && static_cast<int>(axis) < last) product = product * sizes_[axis];
    });
    return product;
  }

  /// Whether a tensor can have this shape.
  [[nodiscard]] FLOPWISE_INLINE constexpr bool possible() const {
    if constexpr (concrete) return elements_ >= 0;
    return !overfull();
  }

  /// This shape with one axis resized.
  [[nodiscard]] FLOPWISE_INLINE constexpr Shape with(int axis, const Size<D>& size) const {
    Shape shape = *this;
    shape.set(position(axis), size);
    shape.finish(!overfull());
    return shape;
  }

  /// Adds a last axis.
  FLOPWISE_INLINE constexpr void push_back(const Size<D>& size) { finish(append(size)); }

  /// Whether a ninth axis was asked for.
  [[nodiscard]] FLOPWISE_INLINE constexpr bool overfull() const { return kind_ == Kind::overfull; }

  FLOPWISE_INLINE friend constexpr bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    bool same = true;
    detail::unrolled<max_rank>([&](std::size_t axis)
                                   FLOPWISE_INLINE_LAMBDA { same = same && a.sizes_[axis] == b.sizes_[axis]; });
    return same;
  }

 private:
  enum class Kind { plain, overfull, placeholder };

  // max_rank stands for an axis that a placeholder lacks.
  [[nodiscard]] FLOPWISE_INLINE constexpr std::size_t position(Dim axis) const {
    if (axis >= -rank_ && axis < rank_) [[likely]]
      return static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis);
    if (possible() && kind_ != Kind::placeholder) detail::no_such_axis(axis, rank_);
    return max_rank;
  }

  template <std::size_t... Axis, class... Ts>
  FLOPWISE_INLINE constexpr void fill(std::index_sequence<Axis...> /*axes*/, const Ts&... sizes) {
    ((sizes_[Axis] = Size<D>(sizes)), ...);
  }

  FLOPWISE_INLINE constexpr void set(std::size_t at, const D& size) {
    detail::unrolled<max_rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA {
      if (axis == at) sizes_[axis] = size;
    });
  }

  FLOPWISE_INLINE constexpr bool append(const D& size) {
    if (rank_ == max_rank) return false;
    set(static_cast<std::size_t>(rank_++), size);
    return true;
  }

  FLOPWISE_INLINE constexpr void finish(bool fits) {
    if (!fits) kind_ = Kind::overfull;
    recount();
    if constexpr (concrete) elements_ = fits ? elements_ : detail::too_many_axes;
  }

  FLOPWISE_INLINE constexpr void recount() {
    const auto& [a, b, c, d, e, f, g, h] = sizes_;
    if constexpr (concrete) {
      if (static_cast<std::uint64_t>(a | b | c | d | e | f | g | h) >> detail::safe_bits(rank_) == 0) [[likely]] {
        elements_ = a * b * c * d * e * f * g * h;
        if (elements_ < 0) __builtin_unreachable();  // lets the optimiser drop the caller's `possible()`
      } else {
        elements_ = detail::unusual_elements(a, b, c, d, e, f, g, h);
      }
    } else {
      elements_ = a * b * c * d * e * f * g * h;
    }
  }

  // Axes past the rank hold 1, so that products and comparisons need no rank. Every index is a constant.
  std::array<D, max_rank> sizes_{D(1), D(1), D(1), D(1), D(1), D(1), D(1), D(1)};
  D elements_ = D(1);
  int rank_ = 0;
  Kind kind_ = Kind::plain;
};

template <class T, class... Ts>
requires(!requires(const T& range) { range.begin(); }) Shape(const T&, const Ts&...)
->Shape<DimOf<T, Ts...>>;

namespace detail {

// The same sizes in dimension type D.
template <class D, class E>
FLOPWISE_INLINE constexpr Shape<D> converted(const Shape<E>& shape) {
  if constexpr (std::is_same_v<D, E>)
    return shape;
  else
    return Shape<D>::generate(shape.overfull() ? max_rank + 1 : shape.rank(), [&](int axis) { return D(shape[axis]); });
}

}  // namespace detail

/// The sizes joined by "x", such as "1x3x224x224"; "scalar" at rank 0.
template <class D>
std::string to_string(const Shape<D>& shape) {
  using std::to_string;
  std::string text;
  for (const D& size : shape) text += (text.empty() ? "" : "x") + to_string(size);
  return text.empty() ? "scalar" : text;
}

/// Writes what `to_string` gives.
template <class Traits, class D>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Shape<D>& shape) {
  return out << to_string(shape);
}

}  // namespace flopwise
