#pragma once
// A graph's time on a device that is priced op by op, and how far that may be off.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/latency/graph_work.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/op_prices.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::latency {

// The price of work that no timing showed is a guess, and may be off by this factor either way.
inline constexpr double guess_factor = 5;
// Beyond the times that were fitted, the band's logarithm grows by this for each factor of e.
inline constexpr double growth_beyond_timings = 0.15;

inline constexpr const char* foreign_uncertainty =
    "the device's uncertainty does not belong to its rates; get it from DeviceFit or load_device";

inline bool is_whole(const FitUncertainty& known) {
  const std::size_t count = known.timed.size();
  const bool rising =
      std::adjacent_find(known.timed.begin(), known.timed.end(), std::greater_equal{}) == known.timed.end();
  return count > 0 && rising && known.timed.back() < op_terms && known.spread.size() == count * (count + 1) / 2 &&
         known.fastest > 0 && known.fastest <= known.slowest;
}

// The squared error that uncertain prices give a time with these shares of the timed terms.
inline double spread_of(const std::vector<double>& triangle, const std::vector<double>& shares) {
  double sum = 0;
  const double* row = triangle.data();
  for (std::size_t length = 1; length <= shares.size(); row += length++) {
    const double error = std::inner_product(row, row + length, shares.data(), 0.0);
    sum += error * error;
  }
  return sum;
}

// The seconds in each term of a pass, with those that the timings showed set apart.
class TermSeconds {
 public:
  TermSeconds(const TermAmounts& amounts, const Device& device) : known_(device.uncertainty), guessed_(op_terms) {
    if (!is_whole(known_)) fail(foreign_uncertainty);
    for (std::size_t term = 0; term < op_terms; ++term) guessed_[term] = amounts[term] * device.rates[term];
    for (const std::size_t term : known_.timed) shares_.push_back(std::exchange(guessed_[term], 0));
    timed_sum_ = std::accumulate(shares_.begin(), shares_.end(), 0.0);
    guessed_sum_ = std::accumulate(guessed_.begin(), guessed_.end(), 0.0);
    for (double& share : shares_) share = timed_sum_ > 0 ? share / timed_sum_ : 0;
  }

  [[nodiscard]] double total() const { return timed_sum_ + guessed_sum_; }

  [[nodiscard]] double guessed() const { return guessed_sum_; }

  [[nodiscard]] ErrorBand band() const {
    if (!(total() > 0)) return {};
    const double beyond =
        growth_beyond_timings * std::log(std::max({1.0, total() / known_.slowest, known_.fastest / total()}));
    const double factor =
        std::exp(std::sqrt(known_.noise * known_.noise + spread_of(known_.spread, shares_) + beyond * beyond));
    const double guess = std::max(factor, guess_factor);
    return {timed_sum_ / factor + guessed_sum_ / guess, timed_sum_ * factor + guessed_sum_ * guess};
  }

  // Names the work that no timing showed, if it is more than a hundredth of the time.
  void note_guesses(std::vector<std::string>& notes) const {
    if (!(guessed_sum_ > 0.01 * total())) return;
    std::string list, last;
    for (std::size_t term = 0; term < pass_term; ++term) {
      if (!(guessed_[term] > 0.01 * guessed_sum_) || kind_name_of(term) == last) continue;
      last = kind_name_of(term);
      const std::size_t calls = term - static_cast<std::size_t>(OpTerm(term).amount);
      const bool smaller_timed = OpTerm(term).amount >= OpAmount::large_byte &&
                                 std::binary_search(known_.timed.begin(), known_.timed.end(), calls);
      list += (list.empty() ? "" : ", ") + last + (smaller_timed ? " of this size" : "");
    }
    notes.push_back(with_decimals(100 * guessed_sum_ / total(), 0) +
                    "% of the time is a guess, for work that no timing showed: " + list + '.');
  }

 private:
  const FitUncertainty& known_;
  std::vector<double> guessed_, shares_;
  double timed_sum_ = 0, guessed_sum_ = 0;
};

inline Latency predict_by_op(const Graph& graph, const Device& device) {
  const OpPrices prices(device);
  Latency latency{.nodes = std::vector<NodeLatency>(graph.nodes().size()), .complete = graph.uncounted().empty()};
  TermAmounts amounts(op_terms);
  amounts[pass_term] = 1;
  // The first node that runs takes the time of the pass itself, so that the nodes add up.
  double once = prices.once();
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (!takes_time(node)) continue;
    const OpWork work = work_of(graph, node);
    if (work.is_idle()) continue;
    const double runs = node.runs.to_double();
    add_terms(amounts, work, runs);
    latency.nodes[id] = {runs * prices(work) + std::exchange(once, 0), runs * work.flops,
                         runs * (work.read + work.written), op_kind_names[static_cast<std::size_t>(work.kind)]};
    latency.seconds += latency.nodes[id].seconds;
  }
  latency.seconds += once;
  if (device.uncertainty.noise > 0) {
    const TermSeconds seconds(amounts, device);
    if (latency.complete) latency.band = seconds.band();
    latency.guessed_seconds = seconds.guessed();
    seconds.note_guesses(latency.notes);
  }
  return latency;
}

}  // namespace flopwise::detail::latency
