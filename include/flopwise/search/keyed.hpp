// Marking a block of a model with its key, for tables that know blocks.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "flopwise/model/scope.hpp"

namespace flopwise {
namespace detail {

template <class Choice>
FLOPWISE_INLINE constexpr Dim key_number(const Choice& choice) {
  // A formula reads no key, so a symbol may stand in one.
  if constexpr (requires { choice.constant(); }) {
    return choice.constant().value_or(0).to_int64();
  } else {
    static_assert(
        Integer<Choice> || std::is_enum_v<Choice>,
        "a key holds integers, bools and enumerators: give a fraction as a percentage, and an op by a number");
    return static_cast<Dim>(choice);
  }
}

}  // namespace detail

/// What tells a block from others: a name and the choices that made it, as in `BlockKey{"mbconv", kernel, activation}`.
/// The name is a string literal. A choice is an integer, a bool or an enumerator.
template <std::size_t Letters, std::size_t Numbers>
struct BlockKey {
  static constexpr std::size_t letter_count = Letters, number_count = Numbers;

  std::array<char, Letters> letters{};
  std::array<Dim, Numbers> numbers;

  template <class... Choices>
  // NOLINTNEXTLINE(*-avoid-c-arrays): the length of a literal is in its type
  FLOPWISE_INLINE constexpr explicit BlockKey(const char (&text)[Letters], Choices... choices)
      : numbers{detail::key_number(choices)...} {
    detail::unrolled<Letters>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA { letters[i] = text[i]; });
  }

  [[nodiscard]] constexpr std::string_view name() const {
    std::size_t length = 0;
    while (length < Letters && letters[length] != 0) ++length;
    return {letters.data(), length};
  }
};

template <std::size_t Letters, class... Choices>
// NOLINTNEXTLINE(*-avoid-c-arrays)
BlockKey(const char (&)[Letters], Choices...)->BlockKey<Letters, sizeof...(Choices)>;

namespace detail {

// A key as it is written in messages: mbconv(5, 6).
inline std::string key_text(std::string_view name, std::span<const Dim> numbers) {
  std::string text(name);
  text += '(';
  for (const Dim& number : numbers) text.append(&number == numbers.data() ? "" : ", ").append(std::to_string(number));
  return text += ')';
}

template <class Key, class Layer>
struct Keyed {
  Key key;
  Layer layer;

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    auto& recorder = recorder_of(xs...);
    if constexpr (requires { recorder.keeps_makers; })
      return recorder.block(key, layer, xs...);
    else
      return call(layer, xs...);
  }
};

template <class Key, class Layer>
FLOPWISE_INLINE constexpr ElementType input_type(const Keyed<Key, Layer>& model, ElementType outer) {
  return input_type(model.layer, outer);
}

}  // namespace detail

/// Marks a block for `BlockMemo` and `BlockTimes`. To everything else, such as `cost` and `trace`, it is the layer
/// itself. A block may take several tensors, return an array, pair or tuple of them, and hold other keyed blocks.
///
/// - The key must hold every choice that the block depends on, but for the shapes and types of its inputs and the types
///   that are set around it. A key that leaves one out gives wrong numbers, so run once with `BlockMemoOptions::check`.
/// - A block that is looked up does not run, so it must do nothing but return its results. Using a tensor that it
///   stored away is an error in any run that works the block out.
/// - A block that captures a tensor, or has a `share` inside or around it, runs every time.
template <std::size_t Letters, std::size_t Numbers, class Layer>
FLOPWISE_INLINE constexpr auto keyed(const BlockKey<Letters, Numbers>& key, Layer layer) {
  return detail::Keyed<BlockKey<Letters, Numbers>, Layer>{key, std::move(layer)};
}

}  // namespace flopwise
