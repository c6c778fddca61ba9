// Numbers for people to read. Nothing here depends on the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "flopwise/core/commas.hpp"
#include "flopwise/core/count.hpp"

namespace flopwise::detail {

// "3.14" for 3.14159 and 2 decimals.
inline std::string with_decimals(double value, int decimals) {
  std::array<char, 400> digits{};  // the largest double has 309
  const auto end =
      std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed, decimals);
  return {digits.data(), end.ptr};
}

// The fewest digits that read back as the same number: "0.1" or "1e+20".
inline std::string shortest_digits(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

// "4.09", "25.6" or "224".
inline std::string three_digits(double value) {
  const double size = value < 0 ? -value : value;
  constexpr double nudge = 1 + 1e-15;  // so that a tie rounds away from zero, as it does on the HTML page
  return with_decimals(value * nudge, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

// Three digits and a unit, each of which is `step` times the one before.
inline std::string in_units(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; (value >= step - 0.5 || -value >= step - 0.5) && unit + 1 != units.end(); ++unit) value /= step;
  return three_digits(value).append(*unit);
}

// "512" or "4.09 G", in powers of 1000.
inline std::string readable_count(Count count) {
  if (count > -1000 && count < 1000) return to_string(count);
  return in_units(count.to_double(), 1000, {"", " k", " M", " G", " T", " P", " E", " Z", " Y", " R", " Q"});
}

// "512 B" or "97.7 MiB", in powers of 1024.
inline std::string readable_bytes(Count bytes) {
  if (bytes > -1024 && bytes < 1024) return to_string(bytes) + " B";
  return in_units(bytes.to_double(), 1024, {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB", " ZiB", " YiB"});
}

// "12.3 ms".
inline std::string readable_seconds(double seconds) {
  return in_units(seconds * 1e9, 1000, {" ns", " us", " ms", " s"});
}

// At most three significant digits and an SI prefix, as on the axis of a plot: "1.25 ms" or "10 GB/s".
inline std::string with_prefix(double value, const std::string& unit) {
  constexpr std::array prefixes{"p", "n", "\xC2\xB5", "m", "", "k", "M", "G", "T", "P", "E"};
  const double lowest = unit == "s" ? -4 : 0, highest = unit == "s" ? 0 : 6;
  const double step = value > 0 ? std::clamp(std::floor(std::log10(value * 1.0005) / 3), lowest, highest) : 0;
  const double scaled = value / std::pow(1000, step);
  std::array<char, 32> digits{};
  const auto end = std::to_chars(digits.data(), digits.data() + digits.size(), scaled, std::chars_format::general,
                                 scaled >= 999.5 ? 4 : 3);
  const std::string suffix = prefixes[static_cast<std::size_t>(step + 4)] + unit;
  return std::string(digits.data(), end.ptr) + (suffix.empty() ? "" : " ") + suffix;
}

// "12.5%", or "-" of nothing.
inline std::string percent(Count part, Count whole) {
  return whole == 0 ? "-" : with_decimals(100 * part.to_double() / whole.to_double(), 1) + '%';
}

// "1 node" or "1,024 nodes".
inline std::string counted_noun(Count count, std::string_view noun) {
  return with_commas(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace flopwise::detail
