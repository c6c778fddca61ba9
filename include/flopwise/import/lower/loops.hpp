// The one treatment of loops: the body times the trips.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/branches.hpp"
#include "flopwise/import/lower/loop_counters.hpp"
#include "flopwise/import/lower/loop_parts.hpp"
#include "flopwise/import/lower/tensor_list.hpp"

namespace flopwise::detail {

/// The body is lowered once, with all that changes from trip to trip treated as unknown, and the trips are found by
/// following only the counters. If its work may depend on the trip, it is lowered once for each group of trips that
/// take the same branches, or else every trip is lowered by itself.
class LoopCounter {
 public:
  LoopCounter(Lowering& lowering, const Loop& loop, const Values& first)
      : lowering_(lowering),
        loop_(loop),
        first_(first),
        runs_(lowering.runs()),
        typical_(first),
        counters_(first.size()),
        parts_(loop.stacked.size()) {
    lowering.decide();
    if (loop.limit && loop.limit.has_values()) {
      if (known_values(loop.limit).size() != 1) fail_import("the number of trips must be a single value");
      const Length given = known_values(loop.limit).length_at(0);
      limit_ = given >= 0 ? given : 0;
    }
    const auto foreseen = [](const Value& value) { return value && value.facts().foreseen; };
    awaits_counter_ = foreseen(loop.limit) || std::ranges::any_of(first, foreseen);
  }

  /// The last carried values, and then the stacked ones.
  Values run() && {
    const bool is_short = limit_ && *limit_ <= loop_.unrolled_trips;
    if (is_short && may_copy(limit_->fixed())) return unroll_short(limit_->fixed());
    if (!generalise()) {
      refuse_endless_growth();
      return unroll(is_short);
    }
    Values last = first_;
    const std::optional<Length> trips = count_trips(last);
    if (trips && *trips <= loop_.unrolled_trips && (may_copy(trips->fixed()) || has_counters_))
      return unroll_short(trips->fixed());
    const bool affordable = trips && worth_unrolling(*trips);
    if (affordable && *trips <= most_copies) return unroll(true);
    const auto groups = trips && tried_.missed_counter ? group_trips(trips->fixed()) : std::nullopt;
    if (affordable && !groups) return unroll(true);

    Values next = groups ? run_groups(*groups) : run_rolled(trips);
    if (!trips) return give_up(typical_, next, 0);
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (!counters_[i]) continue;
      if (last[i].has_values()) next[i] = lowering_.constant(known_values(last[i]), last[i].type());
      if (list_in(last[i]) && list_in(next[i])) next[i] = with_length(next[i], list_in(last[i])->length);
    }
    return finish(std::move(next), *trips);
  }

 private:
  void repeat(Length times) { lowering_.repeat(runs_, times); }
  Value number(Dim trip) { return lowering_.constant(Constant::scalar(trip)); }
  Value any_trip() { return opaque(number(0), true); }
  Value test(const Values& values) const { return loop_.test ? loop_.test(values) : Value{}; }

  /// Keeps what a trip gave to be stacked, and gives the rest.
  Values carried_part(Values next) {
    for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].push_back(next[first_.size() + i]);
    next.resize(first_.size());
    return next;
  }
  /// Lowers the body into the graph.
  Values trip(const Values& values, const Value& which) { return carried_part(loop_.advance(values, which, nullptr)); }

  /// One trip stands for all. Within a trial, the one that was tried already does.
  Values run_rolled(std::optional<Length> trips) {
    if (Lowering::Trial* outer = lowering_.trial()) {
      outer->absorb(tried_, trips.value_or(1));
      return carried_part(tried_results_);
    }
    repeat(trips.value_or(0) + 1);
    test(typical_);
    repeat(trips.value_or(1));
    Values next = trip(typical_, any_trip());
    for (std::size_t i = 0; i < next.size(); ++i) lowering_.carry(typical_[i], next[i]);
    repeat(1);
    return next;
  }

  /// Nothing unless the counters decide only branches, and do so by comparisons and remainders.
  std::optional<std::vector<TripGroup>> group_trips(Dim trips) {
    CounterCourse course(trips);
    const Value which = any_trip();
    course.add_counter(which, 0, 1);
    for (std::size_t i = 0; i < steps_.size(); ++i)
      if (counters_[i]) course.add_counter(typical_[i], integer_in(first_[i]), steps_[i]);
    Lowering::Trial trial(lowering_);
    trial.course = &course;
    try_out(trial, [&] {
      test(typical_);
      loop_.advance(typical_, which, nullptr);
    });
    return trial.missed_counter || !trial.misfits.empty() ? std::nullopt : course.groups();
  }

  /// One trip of each group stands for the others.
  Values run_groups(const std::vector<TripGroup>& groups) {
    Values values = typical_;
    for (const TripGroup& group : groups) {
      for (std::size_t i = 0; i < steps_.size(); ++i)
        if (counters_[i])
          values[i] =
              lowering_.constant(Constant::scalar(integer_in(first_[i]) + group.example * steps_[i]), first_[i].type());
      repeat(group.count);
      test(values);
      const Values next = trip(values, number(group.example));
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (lowering_.trial() == nullptr) lowering_.carry(values[i], next[i]);
        values[i] = typical_[i].has_values() ? typical_[i] : opaque(next[i], typical_[i].facts().foreseen);
      }
    }
    repeat(1);
    test(values);
    for (Values& parts : parts_) parts.resize(1);
    return values;
  }

  /// Short loops inside each other multiply, so only the outer ones are unrolled for the executor's sake.
  [[nodiscard]] bool may_copy(Dim trips) const { return lowering_.unrolled_copies() * trips <= most_copies; }

  Values unroll_short(Dim trips) {
    struct Restorer {
      Dim &copies, before;
      ~Restorer() { copies = before; }
    };
    Dim& copies = lowering_.unrolled_copies();
    const Restorer restorer{copies, copies};
    copies = std::min(copies * trips, most_copies);
    return unroll(true);
  }

  /// A loop that is sure to pass the limit of nodes is refused before it gets there.
  void refuse_endless_growth() const {
    if (limit_ && always_holds_ && share_ == 0 && *limit_ > loop_.unrolled_trips)
      check_node_count(std::min(static_cast<std::size_t>(limit_->sample()), lowering_.limits().nodes + 1) * trip_work_,
                       lowering_.limits());
  }

  /// Forgets what changes, until nothing more does. False if the trips differ in their shapes.
  bool generalise() {
    for (bool changed = true; changed;) {
      Lowering::Trial trial(lowering_);
      const std::size_t start = lowering_.work_done();
      Values next;
      try_out(trial, [&] {
        const Value condition = test(typical_);
        always_holds_ = !condition || peek_truth(condition) == true;
        next = loop_.advance(typical_, any_trip(), nullptr);
      });
      if (!trial.misfits.empty()) return false;
      // Stacking one trip's result for all would lose values that a counter gave.
      for (std::size_t i = typical_.size(); i < next.size(); ++i) {
        has_counters_ = has_counters_ || is_predictable(next[i]);
        if (next[i].facts().foreseen && !always_holds_) trial.missed_values = true;
      }
      tried_ = trial.outcome();
      tried_results_ = next;
      share_ = trial.missed_counter ? sure_share : trial.missed_values ? hopeful_share : 0;
      trip_work_ = lowering_.work_done() - start;
      changed = false;
      for (std::size_t i = 0; i < typical_.size(); ++i) {
        if (typical_[i].is_sequence() ||
            (is_tensor(typical_[i]) && is_tensor(next[i]) && typical_[i].lengths() != next[i].lengths()))
          return false;
        changed = forget(i, next[i]) || changed;
      }
    }
    return true;
  }

  /// A body that missed values may do better trip by trip. That may take only a share of the work that the limit still
  /// allows. Past it the loop stays rolled, and the report has a guess or an uncounted node where the values were
  /// missed.
  [[nodiscard]] bool worth_unrolling(Length trips) const {
    const std::size_t left = lowering_.work_left();
    return share_ > 0 &&
           static_cast<double>(trips.fixed()) * static_cast<double>(trip_work_) <= share_ * static_cast<double>(left);
  }

  /// Makes a typical value stand for `next` as well. False if it did already.
  bool forget(std::size_t i, const Value& next) {
    Value& value = typical_[i];
    if (const TensorList* list = list_in(value)) {
      if (!list->length || !list_in(next) || list_in(next)->length == list->length) return false;
      value = with_length(value, std::nullopt);
      counters_[i] = true;
      return true;
    }
    const bool follows = is_predictable(next);
    if (value.has_values() ? same_values(value, next) : !value.facts().foreseen || follows) return false;
    has_counters_ = has_counters_ || follows;
    value = opaque(value, follows);
    counters_[i] = follows || !is_float(value.type());
    return true;
  }

  /// Whether there is another trip after `done`; nothing if that depends on data. With `to_bound`, a loop that has a
  /// bound is taken to reach it.
  std::optional<bool> goes_on(const Values& values, Length done, bool to_bound) {
    const Value condition = test(values);
    const std::optional<bool> holds = condition ? peek_truth(condition) : true;
    if (holds == false || (limit_ && done >= *limit_)) return false;
    if (loop_.limit && !limit_) return std::nullopt;
    if (holds) return true;
    awaits_counter_ = awaits_counter_ || condition.facts().foreseen;
    if (!to_bound || !(limit_ ? *limit_ <= largest_bound : condition.facts().bounded != nullptr)) return std::nullopt;
    may_end_early_ = true;
    return true;
  }

  /// Leaves the last values of the counters that could be followed in `values`.
  std::optional<Length> count_trips(Values& values) {
    std::optional<Dims> last_steps;
    bool linear = true;
    for (Dim done = 0;; ++done) {
      const Lowering::Trial trial(lowering_);
      const std::optional<bool> more = goes_on(values, done, true);
      if (more == false) return done;
      if (!more || (may_end_early_ && done == largest_bound)) return std::nullopt;
      // Where the counters do not decide the trips, they are followed for their last values, and only if they can leap.
      const bool limit_decides = always_holds_ || (limit_ && may_end_early_);
      for (std::size_t i = 0; limit_decides && i < values.size(); ++i)
        counters_[i] = counters_[i] && linear && done < 3 && is_plain_counter(values[i]);
      if (std::ranges::count(counters_, true) == 0)
        return goes_on(typical_, done + 1, true).has_value() ? limit_ : std::nullopt;
      const Values next = loop_.advance(values, number(done), &counters_);
      linear = trial.linear;
      const std::optional<Dims> steps = linear ? counter_steps(values, next, counters_) : std::nullopt;
      if (steps && steps == last_steps) {
        const std::optional<Length> trips = leap(values, done, *steps);
        if (trips && done == 1) steps_ = *steps;
        if (!trips) counters_.assign(counters_.size(), false);
        if (!trips) return limit_decides ? limit_ : std::nullopt;
        return may_end_early_ && *trips > largest_bound ? std::nullopt : trips;
      }
      last_steps = steps;
      for (std::size_t i = 0; i < values.size(); ++i) {
        counters_[i] = counters_[i] && (next[i].has_values() || (list_in(next[i]) && list_in(next[i])->length));
        values[i] = counters_[i] ? next[i] : typical_[i];
      }
    }
  }

  /// Counters that are only added to, and took the same steps twice, always will; and inequalities on them hold for one
  /// stretch of trips. So its end is found by bisection. The condition holds on `values`, after `done` trips. Gives
  /// nothing if a counter would leave the range of its type first.
  std::optional<Length> leap(Values& values, Dim done, const Dims& steps) {
    const Values start = values;
    bool wrapped = false;
    const auto ends_at = [&](Length more) {
      wrapped = false;
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!counters_[i]) continue;
        const Length count = length_in(start[i]) + more * steps[i];
        values[i] = lowering_.constant(Constant::scalar_of(count), start[i].type());
        wrapped = wrapped || length_in(values[i]).sample() != count.sample();
      }
      return wrapped || goes_on(values, done + more, true) == false;
    };
    std::optional<Probing> probing(lowering_.symbols());
    Dim running = 0, ended = 1;
    for (; !ends_at(ended); ended *= 2) {
      if (ended == most_trips) return std::nullopt;
      running = ended;
    }
    while (ended - running > 1) {
      const Dim middle = running + (ended - running) / 2;
      (ends_at(middle) ? ended : running) = middle;
    }
    probing->forget();
    if (lowering_.symbols() != nullptr) ends_at(ended - 1);
    const Lengths before = probing->margins();
    probing->forget();
    ends_at(ended);
    // At other sizes the end moves with the margin by which the last comparison failed. That is a guess, and trying the
    // trips on both sides of it limits a formula to the sizes at which it is right.
    Length end = ended;
    for (const Length margin : probing->margins()) {
      const bool still_holds = std::ranges::any_of(before, [&](Length was) { return !(was - margin).varies(); });
      for (const Dim step : steps)
        if (!still_holds && !end.varies() && margin.sample() < std::abs(step))
          end = ended - divide_down(margin, std::abs(step));
    }
    probing.reset();
    if (lowering_.symbols() != nullptr && end >= 1 && !ends_at(end - 1)) ends_at(end);
    return wrapped ? std::nullopt : std::optional(done + end);
  }

  Values unroll(bool to_bound) {
    Values before, values = first_;
    for (Dim done = 0;; ++done) {
      const std::optional<bool> more = goes_on(values, done, to_bound);
      if (more == false) return finish(std::move(values), done);
      if (!more && done > 0) return give_up(before, values, done);
      before = std::exchange(values, trip(values, number(done)));
      if (!more) return give_up(before, values, 1);
    }
  }

  Values finish(Values values, Length trips) {
    if (may_end_early_) {
      lowering_.miss_values(awaits_counter_);
      lowering_.note_most_trips(trips.sample());
    }
    for (std::size_t i = 0; i < parts_.size(); ++i)
      values.push_back(stack_trips(lowering_, parts_[i], loop_.stacked[i], trips));
    return values;
  }

  /// Says that the trips are not known. A tensor that had one shape `before` and `after` the last trip keeps it, and so
  /// does a list its length. What that trip left as it was is no result of the uncounted node. `unrolled` is 0 if that
  /// trip stood for any, and only then do its unchanged values hold.
  Values give_up(const Values& before, Values after, Dim unrolled) {
    lowering_.miss_values(awaits_counter_);
    std::vector<std::size_t> changed;
    Values inputs;
    std::vector<std::optional<TensorSpec<>>> specs;
    for (std::size_t i = 0; i < after.size(); ++i) {
      if (const TensorList* was = list_in(before[i]), *is = list_in(after[i]); is != nullptr) {
        if (was == nullptr || was->length != is->length) after[i] = with_length(after[i], std::nullopt);
      } else if (is_opaque_handle(after[i]) || same_values(before[i], after[i])) {
        if (unrolled > 0) after[i] = opaque(after[i]);
      } else {
        const bool steady = is_tensor(before[i]) && is_tensor(after[i]) && before[i].lengths() == after[i].lengths();
        changed.push_back(i);
        inputs.push_back(after[i]);
        specs.push_back(steady ? after[i].facts().spec : std::nullopt);
      }
    }
    while (after.size() < before.size() + parts_.size()) {
      changed.push_back(after.size());
      after.emplace_back();
    }
    specs.resize(changed.size());
    const std::string times = unrolled <= 1 ? "once" : std::to_string(unrolled) + " times";
    const std::string flags =
        is_tensor(loop_.limit) ? value_flags(lowering_.graph(), {Lowering::entered(loop_.limit)}) : "";
    const Values results =
        lowering_.uncounted("the number of trips depends on data or has no bound; the body was counted " + times +
                                (flags.empty() ? "" : "; give the number with " + flags),
                            inputs, specs);
    for (std::size_t k = 0; k < changed.size(); ++k) after[changed[k]] = results[k];
    return after;
  }

  static constexpr Dim largest_bound = 20'000;  ///< A bound past this is taken to be a stand-in for "none".
  static constexpr double sure_share = 0.25, hopeful_share = 0.05;
  static constexpr Dim most_copies = 256;

  Lowering& lowering_;
  const Loop& loop_;
  const Values& first_;
  Runs runs_;
  std::optional<Length> limit_;
  Values typical_;              ///< What holds on every trip.
  std::vector<bool> counters_;  ///< Which values change, and are known on each trip.
  std::vector<Values> parts_;   ///< For each stacked result, what the lowered trips gave.
  Dims steps_;                  ///< What each trip adds to the counters, if that is always the same.
  TrialOutcome tried_;          ///< Of a typical trip.
  Values tried_results_;
  std::size_t trip_work_ = 0;
  double share_ = 0;
  bool always_holds_ = false;  ///< The condition does, on any trip.
  bool has_counters_ = false;  ///< Unrolling would tell values that it carries or stacks.
  bool may_end_early_ = false;
  bool awaits_counter_ = false;  ///< The counter of a loop around this one may tell the trips.
};

inline Values count_loop(Lowering& lowering, const Loop& loop, const Values& first) {
  return LoopCounter(lowering, loop, first).run();
}

}  // namespace flopwise::detail
