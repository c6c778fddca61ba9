#pragma once
// Fits a device to the user's own measurements, taken on any engine.

#include <map>

#include "flopwise/eigen/calibration/fit_by_op.hpp"
#include "flopwise/latency/predict.hpp"

namespace flopwise {

/// Collects whole-model times and fits a device to them. It keeps a few numbers of each graph, not the graph.
class DeviceFit {
 public:
  /// The fewest different models or shapes that `fit` accepts.
  static constexpr std::size_t fewest = 5;

  /// Adds one measurement. Those of one `family`, such as a model at several sizes, are held out together in
  /// cross-validation, if there are at least `fewest` families.
  void add(const Graph& graph, double seconds, const std::string& family = "") {
    add_work(detail::latency::terms_of(graph), seconds, family);
  }

  /// The same for work that is no whole graph, such as one kernel of a profile. Not part of the interface.
  void add_work(const detail::latency::TermAmounts& work, double seconds, const std::string& family) {
    detail::require_positive(seconds, "a measured time must be a number above zero");
    models_.amounts.push_back(work);
    models_.seconds.push_back(seconds);
    families_.push_back(families_seen_.emplace(family, families_seen_.size()).first->second);
    cases_.push_back(cases_seen_.emplace(work, cases_seen_.size()).first->second);
  }

  /// The device and its cross-validated error, in up to ten folds. Repeats of one case are always in the same fold.
  /// The errors in those folds also size the band that `predict` gives.
  [[nodiscard]] Calibration fit(std::string name = "fitted on timings") const {
    if (cases_seen_.size() < fewest)
      throw Error("too few timings: fitting needs at least " + std::to_string(fewest) +
                  " different models or input shapes, and there are " + std::to_string(cases_seen_.size()));
    constexpr std::size_t folds = 10;
    std::vector<std::size_t> fold_of = families_seen_.size() >= fewest ? families_ : cases_;
    for (std::size_t& fold : fold_of) fold %= folds;
    return detail::calibration::fit_by_op(std::move(name), models_, fold_of);
  }

 private:
  detail::calibration::TimedModels models_;
  std::vector<std::size_t> families_, cases_;
  std::map<std::string, std::size_t> families_seen_;
  std::map<std::vector<double>, std::size_t> cases_seen_;
};

}  // namespace flopwise
