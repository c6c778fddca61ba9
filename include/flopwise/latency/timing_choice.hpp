#pragma once
// Which few candidates of a search space to measure.

#include <set>
#include <vector>

#include "flopwise/latency/fitting/price_prior.hpp"

namespace flopwise {

/// Picks the candidates whose times will tell `DeviceFit` the most about all of them. It needs no timing to begin with,
/// and keeps a few numbers of each graph, not the graph.
class TimingChoice {
 public:
  /// Adds one candidate. A few hundred random ones stand for a space.
  void add(const Graph& graph) { candidates_.push_back(detail::latency::terms_of(graph)); }

  /// The positions, in the order of `add`, of the `count` candidates to measure. The most useful comes first, so a
  /// longer list begins with a shorter one. It has no two that do the same work, and so may be short of `count`.
  [[nodiscard]] std::vector<std::size_t> choose(std::size_t count) const {
    using namespace detail::latency;
    const PricePrior prior(candidates_);
    std::vector<Prospect> prospects = prospects_under(prior);
    std::vector<std::size_t> chosen;
    while (chosen.size() < count && !prospects.empty()) {
      std::size_t best = 0;
      double most = 0;
      for (std::size_t i = 0; i < prospects.size(); ++i)
        if (const double gain = prospects[i].gain(); gain > most) most = gain, best = i;
      const Prospect timed = std::move(prospects[best]);
      prospects.erase(prospects.begin() + static_cast<std::ptrdiff_t>(best));
      chosen.push_back(timed.position);
      for (Prospect& other : prospects) other.learn_from(timed);
    }
    return chosen;
  }

 private:
  // Each choice takes the most off the variance of the predictions, summed over the candidates. With a candidate's
  // shares s of the terms, the prices' covariance C and the sum M of s s' over all candidates, that is
  // (C s)' M (C s) / (noise + s' C s).
  struct Prospect {
    std::size_t position = 0;
    std::vector<double> shares, covariance, reach;  // s, C s and M C s

    [[nodiscard]] static double dot(const std::vector<double>& a, const std::vector<double>& b) {
      return detail::latency::dot_of(a.data(), b.data(), a.size());
    }
    [[nodiscard]] double variance() const {
      constexpr double noise = 0.03;
      return noise * noise + dot(shares, covariance);
    }
    [[nodiscard]] double gain() const { return dot(covariance, reach) / variance(); }

    void learn_from(const Prospect& timed) {
      const double factor = -dot(shares, timed.covariance) / timed.variance();
      detail::latency::add_multiple(covariance.data(), factor, timed.covariance.data(), shares.size());
      detail::latency::add_multiple(reach.data(), factor, timed.reach.data(), shares.size());
    }
  };

  [[nodiscard]] std::vector<Prospect> prospects_under(const detail::latency::PricePrior& prior) const {
    using namespace detail::latency;
    const std::size_t terms = prior.terms.size();
    std::vector<std::vector<double>> covariance(terms), moments(terms, std::vector<double>(terms));
    for (std::size_t i = 0; i < terms; ++i)
      for (const std::size_t other : prior.terms) covariance[i].push_back(price_covariance(prior.terms[i], other));
    std::vector<Prospect> prospects;
    std::set<std::vector<double>> seen;
    for (std::size_t position = 0; position < candidates_.size(); ++position) {
      const std::vector<double> amounts = prior.of_the_terms(candidates_[position]);
      const std::vector<double> shares = shares_at(amounts, prior.usual);
      for (std::size_t i = 0; i < terms; ++i) add_multiple(moments[i].data(), shares[i], shares.data(), terms);
      if (seen.insert(amounts).second) prospects.push_back({position, shares, {}, {}});
    }
    for (Prospect& prospect : prospects) {
      for (const auto& row : covariance) prospect.covariance.push_back(Prospect::dot(row, prospect.shares));
      for (const auto& row : moments) prospect.reach.push_back(Prospect::dot(row, prospect.covariance));
    }
    return prospects;
  }

  std::vector<detail::latency::TermAmounts> candidates_;
};

}  // namespace flopwise
