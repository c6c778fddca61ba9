// The static libstdc++ in a wheel calls arc4random for std::random_device, and only glibc 2.36 and later have it. With
// this definition, a wheel from Debian 12 also installs on Ubuntu 22.04 and RHEL 9.
#include <unistd.h>

#include <cstdint>

extern "C" std::uint32_t arc4random() noexcept {
  std::uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0) __builtin_abort();  // as glibc's own does
  return value;
}
