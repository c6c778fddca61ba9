#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/error.hpp"

namespace flopwise::detail {

/// Sizes of a tensor's axes as a file gives them, of any rank.
using Dims = std::vector<std::int64_t>;

/// Ends the import even from a branch that is only tried: the file is malformed, or past a limit.
struct Refusal : Error {
  using Error::Error;
};
[[noreturn]] inline void refuse_file(const std::string& cause) { throw Refusal(cause); }

/// Says that a node does not fit its inputs. That ends the import too, unless the node is only tried. `cause` is one
/// line.
[[noreturn]] inline void fail_import(const std::string& cause) { throw Error(cause); }

/// A name from a file, fit for a one-line message: in quotes, without control characters, and of bounded length.
inline std::string in_quotes(std::string_view name) {
  constexpr std::size_t longest = 200;
  std::string text = "'";
  for (const char c : name.substr(0, longest)) text += static_cast<unsigned char>(c) < 0x20 || c == 0x7f ? '?' : c;
  return text + (name.size() > longest ? "...'" : "'");
}

/// `1x3x224x224`, with `?` for an open axis.
inline std::string dims_text(std::span<const std::int64_t> dims) {
  std::string text;
  for (const std::int64_t size : dims) text += (text.empty() ? "" : "x") + (size < 0 ? "?" : std::to_string(size));
  return dims.empty() ? "scalar" : text;
}

}  // namespace flopwise::detail
