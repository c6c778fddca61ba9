#include "onnxruntime_calibration.hpp"

#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "flopwise/import/onnx.hpp"
#include "flopwise/latency/onnxruntime/prediction.hpp"
#include "onnxruntime/probe_timing.hpp"
#include "onnxruntime/rate_fit.hpp"

namespace flopwise::cli {
namespace ort {
namespace {

int channel_block() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512f") ? 16 : 8;
#else
  return 1;
#endif
}

// Each fold is some whole rounds, so the others still have every kind of probe.
std::vector<double> held_out_predictions(const std::vector<TimedWork>& timings) {
  constexpr std::size_t folds = 4;
  const auto fold_of = [](std::size_t probe) { return probe / Probe::round % folds; };
  std::vector<double> predicted(timings.size());
  for (std::size_t fold = 0; fold < folds && fold * Probe::round < timings.size(); ++fold) {
    std::vector<TimedWork> others;
    for (std::size_t i = 0; i < timings.size(); ++i)
      if (fold_of(i) != fold) others.push_back(timings[i]);
    const std::vector<double> rates = fit_rates(others);
    for (std::size_t i = 0; i < timings.size(); ++i)
      if (fold_of(i) == fold)
        predicted[i] = std::inner_product(rates.begin(), rates.end(), timings[i].amounts.begin(), 0.0);
  }
  return predicted;
}

}  // namespace
}  // namespace ort

Calibration calibrate_onnxruntime(const EngineFlags& engine, double seconds,
                                  const std::function<void(double)>& progress) {
  const ort::Library library(engine.library);
  const detail::onnxruntime::Machine machine{ort::channel_block(), engine.threads};
  std::vector<ort::TimedWork> by_terms, by_flops;
  const auto count = [&](const std::string& model) {
    const Graph graph = import_onnx(std::as_bytes(std::span(model)));
    by_terms.push_back({detail::onnxruntime::terms_of(graph, machine)});
    by_flops.push_back({{graph.total().flops().to_double()}});
  };
  progress(0);
  const ort::ProbeTiming timing = [&] {
    try {
      return ort::ProbeTiming(library, engine.threads, seconds, count,
                              [&](double done) { progress(std::min(done, 0.99)); });
    } catch (const ort::Refusal& refusal) {
      throw Error("onnxruntime " + library.version() + " cannot run a probe; try a newer one: " + refusal.what());
    }
  }();

  Calibration result{.device = {.name = engine.describe(library.version()),
                                .method = DeviceMethod::onnxruntime,
                                .unit = {.lanes = machine.block},
                                .engine_version = library.version(),
                                .threads = engine.threads},
                     .cross_validated = {},
                     .flops_alone = {},
                     .measured = {},
                     .predicted = {},
                     .median_over_fastest = timing.median_over_fastest()};
  for (std::size_t i = 0; i < by_terms.size(); ++i) {
    constexpr double when_disturbed = 0.1;
    by_terms[i].seconds = by_flops[i].seconds = result.measured.emplace_back(timing.fastest(i));
    by_terms[i].trust = by_flops[i].trust = timing.calm_visits(i) > 0 ? 1 : when_disturbed;
  }
  result.device.rates = ort::fit_rates(by_terms);
  result.predicted = ort::held_out_predictions(by_terms);
  result.cross_validated = agreement(result.predicted, result.measured);
  result.flops_alone = agreement(ort::held_out_predictions(by_flops), result.measured);
  progress(1);
  return result;
}

}  // namespace flopwise::cli
