#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "flopwise/core/dim.hpp"

namespace flopwise::detail::calibration {

/// Random choices that are the same with every standard library, which its distributions are not.
class RandomChoices {
 public:
  explicit RandomChoices(std::uint32_t seed) : engine_(seed) {}

  double share() { return static_cast<double>(engine_()) / 0x1p32; }
  bool chance(double probability) { return share() < probability; }
  Dim between(Dim least, Dim most) { return least + static_cast<Dim>(share() * static_cast<double>(most - least + 1)); }
  /// Each doubling is as likely as any other.
  double scale(double least, double most) { return least * std::pow(most / least, share()); }
  Dim multiple(Dim of, double least, double most) {
    return of * std::max<Dim>(1, std::llround(scale(least, most) / static_cast<double>(of)));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<Dim>(choices.size()) - 1)];
  }

 private:
  std::mt19937 engine_;
};

}  // namespace flopwise::detail::calibration
