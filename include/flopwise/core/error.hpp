// The one failure path.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "flopwise/core/inlining.hpp"

namespace flopwise {

/// What the library throws. Its text names the cause: for a refused layer, its path, the rule and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// The same text as `what()`.
  [[nodiscard]] std::string message() const { return what(); }
};

namespace detail {

// Not constexpr on purpose: reaching it stops constant evaluation, and the compiler quotes the calling line.
// Without exceptions it prints the message and aborts.
[[noreturn]] FLOPWISE_COLD inline void fail(const char* message) {
#if defined(__cpp_exceptions)
  throw Error(message);
#else
  static_cast<void>(std::fprintf(stderr, "flopwise: %s\n", message));
  std::abort();
#endif
}

[[noreturn]] FLOPWISE_COLD inline void fail(const std::string& message) { fail(message.c_str()); }

}  // namespace detail
}  // namespace flopwise
