// What every kernel's formula returns, the correction by shape, and the arithmetic that the formulas share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "flopwise/core/inlining.hpp"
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

/// The least whole number that is not below `value`, to within a millionth. Without SSE 4, `std::ceil` is a call.
inline double whole_above(double value) {
  return static_cast<double>(static_cast<std::int64_t>(std::min(value + (1 - 0x1p-20), 0x1p62)));
}

inline double padded(double size, double multiple) { return whole_above(size / multiple) * multiple; }

/// How often two divides `size`, up to eight times.
inline int alignment(double size) {
  return std::countr_zero(static_cast<std::uint64_t>(static_cast<std::int64_t>(std::min(size, 0x1p62))) | 256U);
}

/// Two times that run side by side: the longer, and up to `exposed` of the shorter when they are alike.
inline double overlapped(double first, double second, double exposed) {
  const double longer = std::max(first, second), shorter = std::min(first, second);
  return longer == 0 ? 0 : longer + exposed * shorter * shorter / longer;
}

/// What is left of a serial loop that idle multiprocessors may share: all of it up to `unsplit` steps, and beyond that
/// only a `power` of the excess.
inline double after_splitting(double steps, double unsplit, double power) {
  const double start = octaves(unsplit);
  return steps <= unsplit ? steps : from_octaves(start + std::min(power, 1.0) * (octaves(steps) - start));
}

/// The share of a working set that L2 does not hold: none up to half of `capacity`, and all from one and a half times.
inline double spilled(double bytes, double capacity) { return std::min(std::max(bytes / capacity - 0.5, 0.0), 1.0); }

/// The data sheet's FLOP/s. A GPU without such units falls back on the next wider ones. Of two 8-bit peaks it is
/// the lower.
constexpr double peak_of(const GpuSheet& sheet, Math math) {
  if (math == Math::byte && sheet.float8 > 0 && sheet.int8 > 0) return std::min(sheet.float8, sheet.int8);
  if (math == Math::byte && (sheet.float8 > 0 || sheet.int8 > 0)) return sheet.float8 + sheet.int8;
  if (math >= Math::half && sheet.half > 0) return sheet.half;
  return math >= Math::tf32 && sheet.tf32 > 0 ? sheet.tf32 : sheet.float32;
}

inline constexpr double ample_watts = 150;

/// A board of 75 W cannot hold its boost clock while it multiplies, and is slower by `throttling`. One of twice that
/// can.
inline double power_slowdown(const GpuSheet& sheet, double throttling = 2) {
  return sheet.watts >= ample_watts ? 1 : 1 + (throttling - 1) * std::min(1.0, 2 - 2 * sheet.watts / ample_watts);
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

/// Places along an axis are whole numbers, with this many from one knot to the next.
inline constexpr int knot_steps = 256;

/// The place of `value` on an axis whose first knot is at two to the power `first`, and whose last is `span` doublings
/// on.
inline int place_of(double value, int first, int span) {
  const int steps = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 44U) - (1023 + first) * knot_steps;
  return steps * (8 * 256 / span) >> 8;
}

/// On an axis from 2 microseconds to an eighth of a second.
inline int place_of_time(double seconds) { return place_of(seconds, -19, 16); }

/// On an axis from 1/256 to 256.
inline int place_of_ratio(double ratio) { return place_of(ratio, -8, 16); }

constexpr int at_knot(int knot) { return knot * knot_steps; }

template <std::size_t Axes>
struct Estimate {
  double seconds = 0;                           ///< by the formula alone
  double flops_seconds = 0, bytes_seconds = 0;  ///< the two sides of the data sheet's bound
  double launches = 1;
  /// The first three of eight axes, and the first of two, are sizes, beyond whose last knot the correction fades. The
  /// end of any other axis stands for all beyond it.
  std::array<int, Axes> place{};
};

/// Where a kernel falls among the knots.
template <std::size_t Axes>
struct Cell {
  std::array<int, Axes> knot;
  std::array<int, Axes> past;  ///< the steps from that knot towards the next
  int trust;                   ///< of `full_trust`, falling to zero over two knots' distance beyond the tables

  static constexpr int last = at_knot(knots - 1) - 1, full_trust = at_knot(2);

  explicit Cell(const std::array<int, Axes>& place) {
    int furthest = std::max(last, place[0]);
    if constexpr (Axes > 2) furthest = std::max(furthest, std::max(place[1], place[2]));
    trust = std::max(0, full_trust - (furthest - last));
    unrolled<Axes>([&](std::size_t axis) {
      const int inside = std::min(last, std::max(0, place[axis]));
      knot[axis] = inside / knot_steps;
      past[axis] = inside % knot_steps;
    });
  }

  /// The index of the first of the four values of `table` that surround the kernel.
  [[nodiscard]] std::size_t corner(std::size_t table) const {
    return table * table_size +
           static_cast<std::size_t>(knot[table_axes[table][0]] * int{knots} + knot[table_axes[table][1]]);
  }
};

/// The formula's time, multiplied by the tables' correction, and never below the data sheet's bound.
template <std::size_t Axes>
double corrected(const Estimate<Axes>& estimate, const FamilyFit& fit) {
  constexpr std::size_t tables = Axes == 2 ? 1 : most_tables;
  double seconds = estimate.seconds;
  if (fit.tables.size() == tables * table_size) {
    Cell<Axes> cell(estimate.place);
    int sum = 0;
    unrolled<tables>([&](std::size_t table) {
      const std::int8_t* const value = fit.tables.data() + cell.corner(table);
      const int down = cell.past[table_axes[table][0]], across = cell.past[table_axes[table][1]];
      const int upper = value[0] * knot_steps + across * (value[1] - value[0]);
      const int lower = value[knots] * knot_steps + across * (value[knots + 1] - value[knots]);
      sum += upper * knot_steps + down * (lower - upper);
    });
    // Into the units of a double's bits, which makes this `from_octaves`.
    constexpr auto scale =
        static_cast<std::int64_t>(mantissa_steps * table_unit) / knot_steps / knot_steps / Cell<Axes>::full_trust;
    seconds *= std::bit_cast<double>(std::bit_cast<std::int64_t>(1.0) + std::int64_t{sum} * cell.trust * scale);
  }
  return std::max(seconds, std::max(estimate.flops_seconds, estimate.bytes_seconds));
}

}  // namespace flopwise::detail::gpu
