#pragma once

#include <array>
#include <cstddef>

#include "flopwise/core/shape.hpp"

namespace flopwise {

/// Marks an axis of `Extents` whose size is given at run time.
inline constexpr Dim dynamic = INT64_MIN;

/// A shape spelled in a type. Its constructor takes the sizes of the `dynamic` axes, in order:
/// `Extents<dynamic, 3, 224, 224>{batch}`.
template <Dim... Sizes>
class Extents {
 public:
  static constexpr int rank = sizeof...(Sizes);
  static constexpr std::size_t rank_dynamic = (std::size_t{0} + ... + (Sizes == dynamic ? 1U : 0U));

  static_assert(rank <= max_rank, "a shape has at most 8 axes");

  template <detail::Integer... Ts>
  constexpr Extents(Ts... sizes) : given_{static_cast<Dim>(sizes)...} {
    static_assert(sizeof...(Ts) == rank_dynamic, "give Extents one size for each dynamic axis");
  }

  /// The same sizes as a value.
  [[nodiscard]] FLOPWISE_INLINE constexpr Shape<> shape() const {
    [[maybe_unused]] std::size_t next = 0;
    return Shape<>(std::array<Dim, sizeof...(Sizes)>{(Sizes == dynamic ? given_[next++] : Sizes)...});
  }

 private:
  std::array<Dim, rank_dynamic + 1> given_;
};

}  // namespace flopwise
