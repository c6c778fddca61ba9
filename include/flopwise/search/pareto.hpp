#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwise/core/error.hpp"

namespace flopwise {

/// The candidates that no other one beats on every objective. Lower scores are better: negate one to be maximised.
/// `Score` may be `Count`, to compare counts exactly.
///
/// It takes no lock: give each thread a front of its own, and `merge` them.
template <class Candidate, std::size_t Objectives = 2, class Score = double>
class ParetoFront {
 public:
  using Scores = std::array<Score, Objectives>;

  struct Entry {
    Scores scores;
    Candidate candidate;
  };

  /// Adds a candidate and drops those that it beats, unless one in the front is at least as good on every objective.
  /// Returns whether it was added. A score that is not a number is an error.
  bool insert(const Scores& scores, Candidate candidate) {
    if constexpr (std::is_floating_point_v<Score>)
      if (std::ranges::any_of(scores, [](Score score) { return std::isnan(score); }))
        detail::fail("a candidate's score is not a number");
    if (std::ranges::any_of(entries_, [&](const Entry& entry) { return as_good(entry.scores, scores); })) return false;
    std::erase_if(entries_, [&](const Entry& entry) { return as_good(scores, entry.scores); });
    const auto place = std::ranges::find_if(entries_, [&](const Entry& entry) { return scores < entry.scores; });
    entries_.insert(place, {scores, std::move(candidate)});
    return true;
  }

  /// Inserts every entry of another front.
  void merge(const ParetoFront& other) {
    for (const Entry& entry : other) insert(entry.scores, entry.candidate);
  }

  /// The entries run from the best first score to the worst.
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] const Entry& operator[](std::size_t index) const { return entries_[index]; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  static bool as_good(const Scores& a, const Scores& b) {
    for (std::size_t i = 0; i < Objectives; ++i)
      if (b[i] < a[i]) return false;
    return true;
  }

  std::vector<Entry> entries_;
};

}  // namespace flopwise
