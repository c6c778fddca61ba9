// Counts a loop, be it a While node or a lowered frame, as its body times its trips.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/emitter.hpp"

namespace flopwise::detail::tf {

struct Loop {
  /// The condition on the carried values.
  std::function<Value(const Values&)> test;
  /// The next carried values; called after `test`. Given a mask, only the marked ones need be right.
  std::function<Values(const Values&, const std::vector<bool>* wanted)> advance;
};

/// The trips are found by following only the counters. The body is then lowered once, with whatever changes from trip
/// to trip treated as unknown. If its work turns out to depend on that, every trip is lowered by itself.
class LoopCounter {
 public:
  LoopCounter(Emitter& out, const Loop& loop, const Values& first)
      : out_(out), loop_(loop), site_(out.site), first_(first), typical_(first), counters_(first.size()) {}

  Values run() && {
    if (!generalise()) return unroll();
    Values last = first_;
    const std::optional<std::int64_t> trips = follow_counters(last);
    repeat(trips ? Count(*trips) + 1 : Count(1));
    loop_.test(typical_);
    if (trips == 0) return first_;
    repeat(trips.value_or(1));
    Values results = loop_.advance(typical_, nullptr);
    out_.site = site_;
    if (!trips)
      out_.uncounted("the number of trips depends on data or has no bound; the body is counted once", {}, true);
    if (trips && may_end_early_)
      out_.assume("loop " + in_quotes(site_.name) + " may end early on some data; its bound of " +
                  std::to_string(*trips) + " trips was counted");
    for (std::size_t i = 0; trips && i < results.size(); ++i) {
      if (counters_[i] && last[i].known) results[i] = out_.constant(*last[i].known, last[i].spec.type);
      if (counters_[i] && last[i].list && results[i].list) results[i] = with_length(results[i], last[i].list->length);
    }
    return results;
  }

 private:
  void repeat(Count times) {
    out_.site = site_;
    out_.site.runs = site_.runs * times;
  }

  // Forgets what changes, until nothing more does. False if the trips differ in their work.
  bool generalise() {
    for (;;) {
      const Emitter::Trial trial(out_);
      loop_.test(typical_);
      const Values next = loop_.advance(typical_, nullptr);
      bool changed = false;
      for (std::size_t i = 0; i < typical_.size(); ++i) {
        Value& value = typical_[i];
        if (value.is_tensor() && next[i].is_tensor() && !(value.spec.shape == next[i].spec.shape)) return false;
        if (value.known && !(next[i].known && *next[i].known == *value.known)) {
          value = Emitter::forget(value);
        } else if (value.list && value.list->length && next[i].list && next[i].list->length != value.list->length) {
          value = with_length(value, std::nullopt);
        } else {
          continue;
        }
        counters_[i] = changed = true;
      }
      if (!changed) return !trial.missed_values() || std::ranges::count(counters_, true) == 0;
    }
  }

  // Whether there is another trip; nothing if that depends on data without a bound.
  std::optional<bool> goes_on(const Values& values) {
    const Value condition = loop_.test(values);
    if (truth(condition) || !condition.bounded) return truth(condition);
    may_end_early_ = true;
    return true;
  }

  // Leaves the counters' last values in `values`.
  std::optional<std::int64_t> follow_counters(Values& values) {
    std::optional<Dims> last_steps;
    for (std::int64_t trips = 0;; ++trips) {
      const Emitter::Trial trial(out_);
      const std::optional<bool> more = goes_on(values);
      if (more == false) return trips;
      if (!more || std::ranges::count(counters_, true) == 0 || (may_end_early_ && trips == largest_bound))
        return std::nullopt;
      const Values next = loop_.advance(values, &counters_);
      const std::optional<Dims> steps = trial.linear() ? steps_between(values, next) : std::nullopt;
      if (steps && steps == last_steps) {
        const auto rest = leap(values, *steps);
        return rest && !(may_end_early_ && trips + *rest > largest_bound) ? std::optional(trips + *rest) : std::nullopt;
      }
      last_steps = steps;
      for (std::size_t i = 0; i < values.size(); ++i) {
        counters_[i] = counters_[i] && (next[i].known || (next[i].list && next[i].list->length));
        values[i] = counters_[i] ? next[i] : typical_[i];
      }
    }
  }

  // By how much each counter moves, if all are single integers of moderate size.
  [[nodiscard]] std::optional<Dims> steps_between(const Values& now, const Values& next) const {
    const auto plain = [](const Value& value) {
      return value.known && value.known->kind == Constant::Kind::integer && value.spec.rank() == 0 &&
             value.known->integers[0] > -most_trips / 2 && value.known->integers[0] < most_trips / 2;
    };
    Dims steps(now.size());
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (!counters_[i]) continue;
      if (!plain(now[i]) || !plain(next[i])) return std::nullopt;
      steps[i] = next[i].known->integers[0] - now[i].known->integers[0];
    }
    return steps;
  }

  // Counters that are only added to, and took the same steps twice, always will; and inequalities on them hold for one
  // stretch of trips. So its end is found by bisection. The condition holds on `values`.
  std::optional<std::int64_t> leap(Values& values, const Dims& steps) {
    const Values start = values;
    const auto ends_at = [&](std::int64_t trips) {
      for (std::size_t i = 0; i < values.size(); ++i)
        if (counters_[i])
          values[i] =
              out_.constant(Constant::scalar(start[i].known->integers[0] + trips * steps[i]), start[i].spec.type);
      return goes_on(values) == false;
    };
    std::int64_t running = 0, ended = 1;
    for (; !ends_at(ended); ended *= 2) {
      if (ended == most_trips) return std::nullopt;
      running = ended;
    }
    while (ended - running > 1) {
      const std::int64_t middle = running + (ended - running) / 2;
      (ends_at(middle) ? ended : running) = middle;
    }
    ends_at(ended);
    return ended;
  }

  Values unroll() {
    for (Values values = first_;;) {
      repeat(1);
      const std::optional<bool> more = truth(loop_.test(values));
      if (more == false) return values;
      repeat(1);
      const Values next = loop_.advance(values, nullptr);
      if (more) {
        values = next;
        continue;
      }
      out_.site = site_;
      out_.uncounted("the number of trips depends on data or has no bound; the body is counted once", {}, true);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const bool steady = values[i].is_tensor() && next[i].is_tensor() && values[i].spec == next[i].spec;
        values[i] = steady ? Emitter::forget(next[i]) : Value{};
      }
      return values;
    }
  }

  // A bound past this is taken to be a stand-in for "none".
  static constexpr std::int64_t largest_bound = 20'000;
  static constexpr std::int64_t most_trips = std::int64_t{1} << 31;

  Emitter& out_;
  const Loop& loop_;
  Site site_;
  const Values& first_;
  Values typical_;              // What holds on every trip.
  std::vector<bool> counters_;  // Which values change, and are known on the first trip.
  bool may_end_early_ = false;
};

inline Values count_loop(Emitter& out, const Loop& loop, const Values& first) {
  return LoopCounter(out, loop, first).run();
}

}  // namespace flopwise::detail::tf
