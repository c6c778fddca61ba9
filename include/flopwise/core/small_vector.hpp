#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <vector>

#include "flopwise/core/inlining.hpp"

// A copy takes the inline elements that are not in use too, and GCC warns of that when none has been set.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace flopwise {
namespace detail {

template <class T, std::size_t Capacity>
struct SmallStorage {
  std::array<T, Capacity> local_;
  std::vector<T> heap_;
};

// A structured binding is refused for a class with fields in two bases, and the compiler's message names them. A
// `std::tuple_size` with a static_assert would instead stop all code that only asks whether there is one.
struct length_is_not_fixed_so_index_this_list_or_use_SplitInto {
  std::size_t size_ = 0;
};

}  // namespace detail

/// A list that allocates only past `Capacity` elements, so that counting usually does not.
template <class T, std::size_t Capacity = 8>
class SmallVector : detail::SmallStorage<T, Capacity>, detail::length_is_not_fixed_so_index_this_list_or_use_SplitInto {
 public:
  using value_type = T;

  // Written out so that the inline elements are not zeroed first, but in a constant expression, which could not copy
  // them.
  constexpr SmallVector() {
    if (std::is_constant_evaluated()) local_ = {};
  }

  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  [[nodiscard]] constexpr T* data() { return size_ <= Capacity ? local_.data() : heap_.data(); }
  [[nodiscard]] constexpr const T* data() const { return size_ <= Capacity ? local_.data() : heap_.data(); }
  [[nodiscard]] constexpr T* begin() { return data(); }
  [[nodiscard]] constexpr T* end() { return data() + size_; }
  [[nodiscard]] constexpr const T* begin() const { return data(); }
  [[nodiscard]] constexpr const T* end() const { return data() + size_; }
  constexpr T& operator[](std::size_t index) { return data()[index]; }
  constexpr const T& operator[](std::size_t index) const { return data()[index]; }

  FLOPWISE_INLINE constexpr void push_back(const T& value) {
    if (size_ < Capacity) [[likely]]
      local_[size_] = value;
    else
      spill(detail::detached(value));
    ++size_;
  }

  constexpr void clear() {
    heap_.clear();
    size_ = 0;
  }

 private:
  FLOPWISE_COLD constexpr void spill(const T& given) {
    T value = given;  // it may be one of the elements that move
    if (size_ == Capacity)
      for (T& earlier : local_) heap_.push_back(static_cast<T&&>(earlier));
    heap_.push_back(static_cast<T&&>(value));
  }

  using detail::SmallStorage<T, Capacity>::local_;
  using detail::SmallStorage<T, Capacity>::heap_;
};

}  // namespace flopwise

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
