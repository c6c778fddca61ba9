// Finds which trips of a loop take the same branches, without going through the trips.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "flopwise/import/lower/lazy_constant.hpp"
#include "flopwise/import/lower/value.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/reshape.hpp"

namespace flopwise::detail {

/// Trips that do the same work: one of them, and how many they are.
struct TripGroup {
  Dim example = 0;
  Dim count = 0;
};

/// Follows single integers that are `start + step * trip`. Comparing two of them gives a result that changes only
/// where they cross, and a remainder gives one that repeats. Those crossings and periods sort the trips into groups. A
/// value is "settled" if it is the same on all trips of a group.
class CounterCourse {
 public:
  explicit CounterCourse(Dim trips) : trips_(trips), cuts_{0, trips} {}

  /// Does nothing if the counter would leave the range of its type.
  void add_counter(const Value& value, Count start, Count step) {
    if (identical(value.element_length(), 1) && is_moderate(step) && holds(value, start) &&
        holds(value, start + step * (trips_ - 1)))
      known_[&value.facts()] = {value, Line{start, step}};
  }

  /// Learns what it can of the `result` of an op on counters and constants.
  void follow(const AnyOp& op, const Values& inputs, const Value& result) {
    if (std::ranges::all_of(inputs, [&](const Value& x) { return x.has_values() || is_settled(x); }))
      return settle(result);
    const std::optional<Line> a = line_of(inputs[0]), b = line_of(inputs.back());
    if (!a || !b) return;
    if (const auto* elementwise = op.as<Elementwise>()) return combine(elementwise->function, *a, *b, result);
    if (op.as<Cast>() != nullptr && result.type() == ElementType::boolean)
      return combine(Binary::not_equal, *a, {}, result);
    if (op.as<Cast>() != nullptr || op.aliases()) add_counter(result, a->start, a->step);
  }

  [[nodiscard]] bool is_settled(const Value& value) const {
    const auto found = known_.find(&value.facts());
    return found != known_.end() && !found->second.line;
  }

  /// Every trip is in one group. Nothing if the groups are too many to be of use.
  [[nodiscard]] std::optional<std::vector<TripGroup>> groups() const {
    std::vector<TripGroup> all;
    for (auto first = cuts_.begin(), end = std::next(first); end != cuts_.end(); first = end++)
      for (Dim trip = *first; trip < *end && trip - *first < period_; ++trip) {
        if (std::ssize(all) == most_groups) return std::nullopt;
        all.push_back({trip, (*end - trip - 1) / period_ + 1});
      }
    return all;
  }

 private:
  struct Line {
    Count start, step;
  };
  struct Entry {
    Value value;  // keeps the key's address from being used again
    std::optional<Line> line;
  };

  static bool is_moderate(Count number) {
    constexpr Dim largest = Dim{1} << 62;
    return number >= -largest && number <= largest;
  }
  static bool holds(const Value& value, Count number) {
    return kind_of(value.type()) == Constant::Kind::integer && is_moderate(number) &&
           as_type(Constant::scalar(number.to_int64()), value.type()).integers[0] == number.to_int64();
  }

  [[nodiscard]] std::optional<Line> line_of(const Value& value) const {
    if (const auto found = known_.find(&value.facts()); found != known_.end()) return found->second.line;
    if (!value.has_values() || !identical(value.element_length(), 1) || is_float(value.type())) return std::nullopt;
    return Line{value.facts().values->get().integer_at(0), 0};
  }

  void settle(const Value& value) { known_[&value.facts()] = {value, std::nullopt}; }

  void combine(Binary function, const Line& a, const Line& b, const Value& result) {
    using enum Binary;
    constexpr Binary comparisons[] = {equal, not_equal, less, less_equal, greater, greater_equal};
    if (function == add) return add_counter(result, a.start + b.start, a.step + b.step);
    if (function == subtract) return add_counter(result, a.start - b.start, a.step - b.step);
    if (function == multiply && (a.step == 0 || b.step == 0))
      return add_counter(result, a.start * b.start, a.step * b.start + a.start * b.step);
    if (std::ranges::count(comparisons, function) > 0) {
      cut_at_zero({a.start - b.start, a.step - b.step});
      return settle(result);
    }
    if ((function != modulo && function != remainder) || b.step != 0 || b.start < 1 || b.start > most_groups) return;
    const Dim period = std::lcm(period_, b.start.to_int64());
    if (period > most_groups) return;
    period_ = period;
    cut_at_zero(a);  // a remainder takes the sign of what is divided
    settle(result);
  }

  /// Makes sure that no group has trips on both sides of where a line meets zero, or on it and beside it.
  void cut_at_zero(const Line& line) {
    if (line.step == 0) return;
    const Count crossing = -line.start / line.step;
    for (Dim offset = -1; offset <= 2; ++offset)
      if (const Count trip = crossing + offset; trip > 0 && trip < trips_) cuts_.insert(trip.to_int64());
  }

  static constexpr Dim most_groups = 1024;

  Dim trips_;
  std::set<Dim> cuts_;
  Dim period_ = 1;
  std::unordered_map<const Value::Facts*, Entry> known_;
};

}  // namespace flopwise::detail
