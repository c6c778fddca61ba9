// What every kernel's formula returns, the correction by shape, and the arithmetic that the formulas share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "flopwise/latency/gpu/family.hpp"
#include "flopwise/latency/gpu/kernel_shapes.hpp"
#include "flopwise/latency/gpu/sheet.hpp"

namespace flopwise::detail::gpu {

inline constexpr double mantissa_steps = 0x1p52;

/// The base 2 logarithm at powers of two, and a straight line between them: a double's bits, read as a number.
inline double octaves(double value) {
  return static_cast<double>(std::bit_cast<std::int64_t>(value)) / mantissa_steps - 1023;
}

/// The inverse of `octaves`, for exponents within 1,000 of zero.
inline double from_octaves(double exponent) {
  return std::bit_cast<double>(static_cast<std::int64_t>((exponent + 1023) * mantissa_steps));
}

/// The least whole number that is not below `value`, which is not negative. Without SSE 4, `std::ceil` is a call.
inline double whole_above(double value) {
  const double nearest = (value + mantissa_steps) - mantissa_steps;
  return nearest + static_cast<double>(nearest < value);
}

inline double padded(double size, double multiple) { return whole_above(size / multiple) * multiple; }

/// How often two divides `size`, up to eight times.
inline double alignment(double size) {
  return std::countr_zero(static_cast<std::uint64_t>(static_cast<std::int64_t>(std::min(size, 0x1p62))) | 256U);
}

/// Two times that run side by side: the longer, and up to `exposed` of the shorter when they are alike.
inline double overlapped(double first, double second, double exposed) {
  const double longer = std::max(first, second), shorter = std::min(first, second);
  return longer + exposed * shorter * shorter / longer;
}

/// What is left of a serial loop that idle multiprocessors may share: all of it up to `unsplit` steps, and beyond that
/// only a `power` of the excess.
inline double after_splitting(double steps, double unsplit, double power) {
  return steps <= unsplit ? steps : unsplit * from_octaves(std::min(power, 1.0) * octaves(steps / unsplit));
}

/// The share of a working set that L2 does not hold: none up to half of `capacity`, and all from one and a half times.
inline double spilled(double bytes, double capacity) { return std::min(std::max(bytes / capacity - 0.5, 0.0), 1.0); }

/// The data sheet's FLOP/s. A GPU without such units falls back on the next wider ones.
constexpr double peak_of(const GpuSheet& sheet, Math math) {
  if (math == Math::byte && (sheet.float8 > 0 || sheet.int8 > 0)) return std::max(sheet.float8, sheet.int8);
  if (math >= Math::half && sheet.half > 0) return sheet.half;
  return math >= Math::tf32 && sheet.tf32 > 0 ? sheet.tf32 : sheet.float32;
}

/// A formula's struct of named constants, from their stored form.
template <class Named>
Named named(const Constants& constants) {
  static_assert(sizeof(Named) <= sizeof(Constants));
  Named result;
  std::memcpy(static_cast<void*>(&result), constants.data(), sizeof result);
  return result;
}

template <class Named>
Constants stored(const Named& constants) {
  Constants result{};
  std::memcpy(result.data(), &constants, sizeof constants);
  return result;
}

/// The two axes of each table.
inline constexpr std::array<std::array<std::size_t, 2>, most_tables> table_axes{
    {{0, 1}, {0, 2}, {1, 2}, {3, 4}, {5, 6}, {7, 4}}};

template <std::size_t Axes>
struct Estimate {
  double seconds = 0;                           ///< by the formula alone
  double flops_seconds = 0, bytes_seconds = 0;  ///< the two sides of the data sheet's bound
  double launches = 1;
  std::array<double, Axes> place{};  ///< in the tables, whose knots are at 0 to 8
};

/// A time's place on an axis from 2 microseconds to an eighth of a second.
inline double place_of_time(double seconds) { return (octaves(seconds) + 19) / 2; }

/// A ratio's place on an axis from 1/256 to 256, whose ends stand for all beyond them.
inline double place_of_ratio(double above, double below) {
  return std::min(std::max((octaves(above) - octaves(below)) / 2 + 4, 0.0), 8.0);
}

/// Where a kernel falls among the knots.
template <std::size_t Axes>
struct Cell {
  std::array<std::size_t, Axes> knot;
  std::array<double, Axes> past;  ///< the way from that knot to the next, 0 to 1
  double trust = 1;               ///< falls to zero over two knots' distance outside the tables

  explicit Cell(const std::array<double, Axes>& place) {
    constexpr double last = knots - 1 - 1e-9;
    for (std::size_t axis = 0; axis < Axes; ++axis) {
      const double inside = std::min(last, std::max(0.0, place[axis]));
      const int below = static_cast<int>(inside);
      knot[axis] = static_cast<std::size_t>(below);
      past[axis] = inside - below;
      trust = std::min(trust, 1 - std::max(place[axis] - inside, inside - place[axis]) / 2);
    }
    trust = std::max(trust, 0.0);
  }

  /// The index of the first of the four values of `table` that surround the kernel.
  [[nodiscard]] std::size_t corner(std::size_t table) const {
    return table * table_size + knot[table_axes[table][0]] * knots + knot[table_axes[table][1]];
  }
};

/// The formula's time, multiplied by the tables' correction, and never below the data sheet's bound.
template <std::size_t Axes>
double corrected(const Estimate<Axes>& estimate, const FamilyFit& fit) {
  constexpr std::size_t tables = Axes == 2 ? 1 : most_tables;
  double seconds = estimate.seconds;
  if (fit.tables.size() == tables * table_size) {
    const Cell<Axes> cell(estimate.place);
    double sum = 0;
    for (std::size_t table = 0; table < tables; ++table) {
      const std::int8_t* const value = fit.tables.data() + cell.corner(table);
      const double down = cell.past[table_axes[table][0]], across = cell.past[table_axes[table][1]];
      const double upper = value[0] + across * (value[1] - value[0]);
      const double lower = value[knots] + across * (value[knots + 1] - value[knots]);
      sum += upper + down * (lower - upper);
    }
    seconds *= from_octaves(sum * table_unit * cell.trust);
  }
  return std::max(seconds, std::max(estimate.flops_seconds, estimate.bytes_seconds));
}

}  // namespace flopwise::detail::gpu
