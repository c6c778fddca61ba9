// What the conventions have in common.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "flopwise/model/graph.hpp"

namespace flopwise {

/// Whose way of counting a single number follows.
enum class Convention : std::uint8_t {
  executed,    ///< `Cost::flops()`: all that the reference kernels execute.
  tensorflow,  ///< TensorFlow's profiler, omissions and all.
  pytorch,     ///< `torch.utils.flop_counter.FlopCounterMode`, without its known defects.
  fvcore,      ///< fvcore's `FlopCountAnalysis`, without its known defects. It counts a MAC as one.
};

/// Every convention, in the order in which reports show them.
inline constexpr std::array all_conventions{Convention::executed, Convention::tensorflow, Convention::pytorch,
                                            Convention::fvcore};

/// The convention's name, as `--convention` takes it.
constexpr std::string_view name_of(Convention convention) {
  constexpr std::array names{"executed", "tensorflow", "pytorch", "fvcore"};
  return names[static_cast<std::size_t>(convention)];
}

/// The convention of that name, if there is one.
constexpr std::optional<Convention> parse_convention(std::string_view name) {
  for (const Convention convention : all_conventions)
    if (name_of(convention) == name) return convention;
  return std::nullopt;
}

/// The number that a tool would print for one node.
struct Reading {
  std::optional<Count> flops{};  ///< Absent if the node is uncounted, or the convention has no rule for its op.
  const char* why = "";          ///< Why it differs from what is executed, in a few words; a string literal.
};

}  // namespace flopwise
