// The values that count a loop's trips, and the steps that they take.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "flopwise/import/lower/lowering.hpp"

namespace flopwise::detail {

/// A loop that has not ended after this many trips is taken to be endless.
inline constexpr Dim most_trips = Dim{1} << 31;

/// A loop whose counters cannot be followed in leaps is followed trip by trip, and may never end. This says when to
/// stop: once it has taken many trips and a twentieth of the limit of nodes.
class TripAllowance {
 public:
  explicit TripAllowance(const Lowering& lowering) : lowering_(lowering), start_(lowering.work_done()) {}

  /// The `condition` of the next trip, whose value is forgotten if the allowance is spent.
  Value pass(const Value& condition) {
    const bool spent = ++trips_ > sure_trips && lowering_.work_done() - start_ > lowering_.limits().nodes / 20;
    return spent ? opaque(condition) : condition;
  }

 private:
  static constexpr Dim sure_trips = 256;

  const Lowering& lowering_;
  std::size_t start_;
  Dim trips_ = 0;
};

inline Length length_in(const Value& counter) { return counter.facts().values->get().length_at(0); }
inline Dim integer_in(const Value& counter) { return length_in(counter).fixed(); }

/// Whether it is a single known integer of moderate size.
inline bool is_plain_counter(const Value& value) {
  return value.has_values() && kind_of(value.type()) == Constant::Kind::integer && value.rank() == 0 &&
         length_in(value).sample() > -most_trips / 2 && length_in(value).sample() < most_trips / 2;
}

/// By how much each value that `counters` marks moves in a trip, if all of those are plain.
inline std::optional<Dims> counter_steps(const Values& now, const Values& next, const std::vector<bool>& counters) {
  Dims steps(now.size());
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (!counters[i]) continue;
    if (!is_plain_counter(now[i]) || !is_plain_counter(next[i])) return std::nullopt;
    steps[i] = (length_in(next[i]) - length_in(now[i])).fixed();
  }
  return steps;
}

}  // namespace flopwise::detail
