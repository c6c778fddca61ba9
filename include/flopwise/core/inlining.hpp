// Inlining. A count is only fast when a model's rules fold into one function, so that options and ranks become
// constants and shapes stay in registers. Define FLOPWISE_NO_FORCED_INLINING, in every file of a program, to compile
// faster instead.
//
// Three things keep a struct in memory, and the hot path avoids them: an index that is not yet a constant, as in any
// loop; an address that reaches a function which is not inlined; and, on GCC 12, declaring a local one `const`.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(FLOPWISE_NO_FORCED_INLINING)
#if defined(__clang__)
// Clang's flatten reaches one call deep, so each function on the way asks for itself, and the one that calls a user's
// model asks for that. A function that the model calls by itself is out of reach.
#define FLOPWISE_INLINE_MODEL [[gnu::always_inline, gnu::flatten]]
#define FLOPWISE_FLATTEN [[gnu::flatten]]
#define FLOPWISE_STAGE [[gnu::always_inline]]
#define FLOPWISE_INLINE [[gnu::always_inline]]
#define FLOPWISE_INLINE_LAMBDA __attribute__((always_inline))
#else
// GCC turns one level of structs into registers in each function that it flattens, so it does so in stages.
#define FLOPWISE_FLATTEN [[gnu::flatten]]
#define FLOPWISE_STAGE [[gnu::flatten]]
#define FLOPWISE_INLINE
#define FLOPWISE_INLINE_MODEL
#define FLOPWISE_INLINE_LAMBDA
#endif
#else
#define FLOPWISE_STAGE
#define FLOPWISE_FLATTEN
#define FLOPWISE_INLINE
#define FLOPWISE_INLINE_MODEL
#define FLOPWISE_INLINE_LAMBDA
#endif

#define FLOPWISE_COLD [[gnu::cold, gnu::noinline]]

namespace flopwise::detail {

template <class Step, std::size_t... Index>
FLOPWISE_INLINE constexpr void unrolled([[maybe_unused]] Step&& step, std::index_sequence<Index...> /*indices*/) {
  (step(Index), ...);
}

// Calls `step(i)` for each i below `Count`, without a loop.
template <std::size_t Count, class Step>
FLOPWISE_INLINE constexpr void unrolled(Step&& step) {
  unrolled(step, std::make_index_sequence<Count>{});
}

// Calls `step(i)` for each position of a list, without a loop if its length is part of its type.
template <class List, class Step>
FLOPWISE_INLINE constexpr void for_each_index(const List& list, Step&& step) {
  if constexpr (requires { std::tuple_size<List>::value; })
    unrolled<std::tuple_size<List>::value>(step);
  else
    for (std::size_t i = 0; i < list.size(); ++i) step(i);
}

// What to hand a cold function by reference: a copy if that is cheap, so that the original can stay in registers.
template <class T>
FLOPWISE_INLINE constexpr std::conditional_t<std::is_trivially_copyable_v<T>, T, const T&> detached(const T& value) {
  return value;
}

// An empty optional for a cold path to fill. GCC zeroes all the storage of a local one whose initial value it can
// work out while compiling, and asking whether it is compiling hides that value.
template <class T>
struct Unset : std::optional<T> {
  FLOPWISE_INLINE constexpr Unset() {
    if (std::is_constant_evaluated()) this->reset();
  }
};

}  // namespace flopwise::detail
