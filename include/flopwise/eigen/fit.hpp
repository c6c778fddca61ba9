#pragma once
// Fits a device to the user's own measurements, taken on any engine.

#include <map>

#include "flopwise/eigen/calibration/cross_validation.hpp"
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
    using namespace detail::cpu;
    using namespace detail::latency;
    detail::require_positive(seconds, "a measured time must be a number above zero");
    const Plan plan = Planner::make(outline_of(graph));
    if (!plan.outline.complete) throw Error("the model has layers that cannot be counted");
    std::vector<double> work(generic_term_names.size());
    count_generic_work(plan, [&](std::size_t layer, GenericTerm term, double amount) {
      work[static_cast<std::size_t>(term)] += plan.outline.layers[layer].runs * amount;
    });
    if (plan.steps.empty()) throw Error("the model does no work");
    observations_.push_back({{work}, {seconds}, work[static_cast<std::size_t>(GenericTerm::flop)]});
    families_.push_back(families_seen_.emplace(family, families_seen_.size()).first->second);
    cases_.push_back(cases_seen_.emplace(work, cases_seen_.size()).first->second);
  }

  /// The device and its cross-validated error, in up to ten folds. Repeats of one case are always in the same fold.
  [[nodiscard]] Calibration fit(std::string name = "fitted on timings") const {
    if (cases_seen_.size() < fewest)
      throw Error("too few timings: fitting needs at least " + std::to_string(fewest) +
                  " different models or input shapes, and there are " + std::to_string(cases_seen_.size()));
    constexpr std::size_t folds = 10;
    std::vector<detail::calibration::Observation> observations = observations_;
    for (std::size_t i = 0; i < observations.size(); ++i)
      observations[i].fold = (families_seen_.size() >= fewest ? families_[i] : cases_[i]) % folds;
    // The fewer the rows, the more the fit leans on FLOPs alone.
    const double ridge = 1 / static_cast<double>(cases_seen_.size());
    return detail::calibration::cross_validate({.name = std::move(name), .method = DeviceMethod::timings}, observations,
                                               {.ridge = ridge});
  }

 private:
  std::vector<detail::calibration::Observation> observations_;
  std::vector<std::size_t> families_, cases_;
  std::map<std::string, std::size_t> families_seen_;
  std::map<std::vector<double>, std::size_t> cases_seen_;
};

}  // namespace flopwise
