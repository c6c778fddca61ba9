#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "flopwise/core/checker.hpp"

namespace flopwise {
namespace detail {

// The rule's text with each {i} replaced by values[i].
inline std::string fill_in(std::string_view rule, std::span<const std::string> values) {
  std::string text;
  for (std::size_t at = 0; at < rule.size(); ++at) {
    const bool field = rule[at] == '{' && at + 2 < rule.size() && rule[at + 2] == '}';
    const std::size_t index = field ? static_cast<std::size_t>(rule[at + 1] - '0') : values.size();
    if (index < values.size()) {
      text += values[index];
      at += 2;
    } else {
      text += rule[at];
    }
  }
  return text;
}

}  // namespace detail

/// A refusal as a value: the layer, the rule it breaks and its inputs. It owns all of that without allocating,
/// and becomes text only when asked.
class Fault {
 public:
  constexpr Fault(const detail::Violation& violation, Specs<Dim> inputs)
      : violation_(violation), input_count_(inputs.size()) {
    for (std::size_t i = 0; i < inputs.size() && i < inputs_.size(); ++i) inputs_[i] = inputs[i].shape;
  }

  /// Puts text in front of the path. One that outgrows the buffer keeps its end, and starts with "...".
  constexpr void prepend(std::string_view text) {
    for (std::size_t left = text.size(); left > 0; --left) {
      if (start_ == 0) {
        path_[0] = path_[1] = path_[2] = '.';
        return;
      }
      path_[--start_] = text[left - 1];
    }
  }

  /// The layer, after the scopes that hold it: "stage2/Conv2D".
  [[nodiscard]] constexpr std::string_view path() const { return {path_.data() + start_, path_.size() - start_}; }

  /// The rule with its values, and the inputs' shapes.
  [[nodiscard]] std::string reason() const {
    const auto& [a, b, c] = violation_.values;
    const std::array<std::string, 3> values{std::to_string(a), std::to_string(b), std::to_string(c)};
    std::string text = detail::fill_in(violation_.rule, {values.data(), values.size()});
    if (input_count_ == 0) return text;
    text += input_count_ == 1 ? " (input " : " (inputs ";
    for (std::size_t i = 0; i < input_count_ && i < inputs_.size(); ++i)
      text += (i == 0 ? "" : ", ") + to_string(inputs_[i]);
    return text + (input_count_ > inputs_.size() ? ", ...)" : ")");
  }

  /// The text of the `Error` that `cost` would throw.
  [[nodiscard]] std::string message() const { return std::string(path()) + ": " + reason(); }

 private:
  detail::Violation violation_;
  std::array<Shape<>, 3> inputs_{};
  std::size_t input_count_;
  std::array<char, 192> path_{};
  std::size_t start_ = path_.size();
};

}  // namespace flopwise
