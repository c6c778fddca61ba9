// Times the probes of a calibration on a machine that others may be using.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "../measuring.hpp"
#include "flopwise/latency/agreement.hpp"
#include "probes.hpp"
#include "session.hpp"

namespace flopwise::cli::ort {

/// A neighbour on the same core slows some kernels by half, for seconds at a time. So one fixed probe, the gauge, runs
/// between the others and shows which of them had a calm machine. The rest are timed again first.
class ProbeTiming {
 public:
  /// Fewer rounds would leave some rates open.
  static constexpr std::size_t fewest_probes = 4 * Probe::round;

  struct Visit {
    double seconds;  ///< Of the median pass.
    double gauge;    ///< The longer of its times before and after.
  };
  std::vector<std::vector<Visit>> visits;  ///< Of each probe.

  /// `first_sight` is shown each probe's model once, and `progress` the share that is done.
  ProbeTiming(const Library& library, int threads, double seconds,
              const std::function<void(const std::string&)>& first_sight, const std::function<void(double)>& progress)
      : library_(library), threads_(threads), seconds_(seconds) {
    constexpr double first_sweep = 0.3;
    read_gauge();
    while (visits.size() < fewest_probes || done() < first_sweep) {
      const OnnxModel model{.bytes = Probe::model(visits.size())};
      first_sight(model.bytes);
      visits.push_back({visit(model)});
      progress(std::min(done(), static_cast<double>(visits.size()) / fewest_probes));
    }
    for (std::size_t wanted = 1; done() < 1; ++wanted) {
      // A probe gets two tries for each calm visit that it lacks.
      for (std::size_t turn = 0; turn < 2 * visits.size() && done() < 1; ++turn) {
        const std::size_t index = turn % visits.size();
        if (calm_visits(index) >= wanted) continue;
        while (gauges_.back() > calm_ && done() < 1) read_gauge();
        visits[index].push_back(visit({.bytes = Probe::model(index)}));
        progress(done());
      }
    }
  }

  [[nodiscard]] std::size_t calm_visits(std::size_t probe) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(visits[probe], [&](Visit each) { return each.gauge <= calm_; }));
  }
  [[nodiscard]] double fastest(std::size_t probe) const {
    return std::ranges::min(visits[probe], {}, &Visit::seconds).seconds;
  }

  /// Of the gauge, whose fastest is taken as its usual best.
  [[nodiscard]] double median_over_fastest() const {
    return detail::quantile_of(gauges_, 0.5) / detail::quantile_of(gauges_, 0.1);
  }

 private:
  [[nodiscard]] double done() const { return watch_.seconds() / seconds_; }

  // A real network's pass is long, so even its fastest has the ups and downs of many short ones.
  [[nodiscard]] double median_pass(const OnnxModel& model, double enough_seconds) const {
    constexpr std::size_t fewest = 2, most = 30;
    Session session(library_, model, threads_);
    session.fill_inputs(1);
    for (int i = 0; i < Session::settling_passes; ++i) session.run();
    std::vector<double> passes;
    for (double spent = 0; passes.size() < fewest || (spent < enough_seconds && passes.size() < most);)
      spent += passes.emplace_back(session.run());
    return detail::quantile_of(passes, 0.5);
  }

  // Calm is near the gauge's usual best. A tenth of the readings always are, so waiting for one ends.
  void read_gauge() {
    constexpr std::size_t every = 16;
    constexpr double tolerance = 1.12;
    gauges_.push_back(median_pass(gauge_, 0.001));
    if (gauges_.size() % std::max(every, gauges_.size() / every / every * every) == 1)
      calm_ = tolerance * detail::quantile_of(gauges_, 0.1);
  }

  Visit visit(const OnnxModel& model) {
    const double before = gauges_.back(), seconds = median_pass(model, 0.003);
    read_gauge();
    return {seconds, std::max(before, gauges_.back())};
  }

  const Library& library_;
  int threads_;
  double seconds_, calm_ = 0;
  Stopwatch watch_;
  std::vector<double> gauges_;
  OnnxModel gauge_{.bytes = Probe::gauge(threads_)};
};

}  // namespace flopwise::cli::ort
