// How good the fast kernels and the predictions are. Plots go to the current folder.
//
//   latency accuracy [SEED]   calibrates, then predicts and measures 120 random networks
//   latency engines           three real networks, beside onnxruntime
//   latency fit [SEED]        fits a device to onnxruntime's times, and tests it on families left out

#include <cstdio>
#include <fstream>

#include "flopwise/eigen/calibrate.hpp"
#include "flopwise/eigen/fit.hpp"
#include "flopwise/eigen/timing.hpp"
#include "flopwise/report/plots.hpp"
#include "flopwise/zoo.hpp"
#include "kernels/host.hpp"
#include "latency/families.hpp"
#if defined(FLOPWISE_HAVE_ONNXRUNTIME)
#include "latency/onnxruntime.hpp"
#include "support/fit_study.hpp"
#endif

namespace {

using namespace study;
using namespace flopwise::detail::cpu::engine;

constexpr std::size_t network_count = 120;
constexpr auto& families = RandomNetwork::families;

const char* family_of(std::size_t network) { return families[network % families.size()]; }

std::vector<Graph> random_networks(std::uint32_t seed) {
  std::vector<Graph> networks;
  for (std::uint32_t i = 0; i < network_count; ++i)
    networks.push_back(RandomNetwork::make(i % families.size(), seed + i));
  return networks;
}

std::vector<Graph> real_networks() {
  const Shape image{1, 3, 224, 224};
  std::vector graphs{trace(zoo::resnet50(), image), trace(zoo::mobilenet_v2(), image),
                     trace(zoo::bert_base(), TensorSpec(Shape{1, 128}, ElementType::int64))};
  for (std::size_t i = 0; i < graphs.size(); ++i)
    graphs[i].set_name(std::array{"ResNet-50", "MobileNetV2", "BERT-base"}[i]);
  return graphs;
}

void print(const char* what, const Agreement& found) {
  std::printf("%-44s %5.1f%% of %zu within 10%%, median error %4.1f%%, worst %5.1f%%, Spearman %.4f\n", what,
              100 * found.within_10_percent, found.count, 100 * found.median_error, 100 * found.worst_error,
              found.spearman);
}

/// FLOPs alone at their best: the one rate that puts the most of these very networks within 10%.
Agreement by_flops_alone(const std::vector<double>& flops, const std::vector<double>& measured) {
  Agreement best;
  for (std::size_t edge = 0; edge < flops.size(); ++edge) {
    std::vector<double> predicted = flops;
    for (double& value : predicted) value *= 1.0999 * measured[edge] / flops[edge];
    const Agreement found = agreement(predicted, measured);
    if (found.within_10_percent > best.within_10_percent) best = found;
  }
  return best;
}

void accuracy(std::uint32_t seed) {
  const FastKernels& kernels = host::best_kernels();
  const double start = wall_seconds();
  const Calibration calibration = calibrate(kernels);
  const Device& device = calibration.device;
  std::printf("%s: %.0f GFLOP/s, %.1f GB/s, calibrated in %.0f s\n", device.name.c_str(),
              device.roofline.peak_flops / 1e9, device.roofline.bandwidth / 1e9, wall_seconds() - start);

  // Two whole measurements of each network, each over seven visits that are spread in time.
  const std::vector<Graph> networks = random_networks(seed);
  std::array laps{std::vector<Laps>(network_count), std::vector<Laps>(network_count)};
  FloatPool memory;
  for (std::vector<Laps>& measurement : laps)
    for (int visit = 0; visit < 7; ++visit)
      for (std::size_t i = 0; i < network_count; ++i) {
        Pass pass = prepare_pass(networks[i], kernels, INFINITY, std::move(memory));
        for (int repeat = 0; repeat < 3; ++repeat) measurement[i].add(pass);
        memory = std::move(pass).recycle();
      }

  std::vector<double> measured, again, medians, predicted, bound, flops;
  std::vector<PlotPoint> points;
  for (std::size_t i = 0; i < network_count; ++i) {
    measured.push_back(laps[0][i].seconds());
    again.push_back(laps[1][i].seconds());
    medians.push_back(flopwise::detail::quantile_of(laps[0][i].passes, 0.5));
    predicted.push_back(predict(networks[i], device).seconds);
    bound.push_back(predict(networks[i], {"", device.roofline}).seconds);
    flops.push_back(networks[i].total().flops().to_double());
    points.push_back({measured[i], predicted[i], family_of(i)});
  }
  std::printf("Measured times run from %.2f to %.1f ms\n", 1e3 * flopwise::detail::quantile_of(measured, 0),
              1e3 * flopwise::detail::quantile_of(measured, 1));
  print("Calibration's own cross-validation", calibration.cross_validated);
  print("Calibrated device", agreement(predicted, measured));
  print("FLOPs alone", by_flops_alone(flops, measured));
  print("Plain roofline", agreement(bound, measured));
  print("Repeat noise: a second measurement", agreement(again, measured));
  print("Calibrated device, against that one", agreement(predicted, again));
  print("Calibrated device, against the median pass", agreement(predicted, medians));
  std::ofstream("predicted-measured.svg") << predicted_measured_svg(points);

  for (const Graph& graph : real_networks())
    std::printf("%-12s predicted %6.1f ms, measured %6.1f ms\n", graph.name().c_str(),
                1e3 * predict(graph, device).seconds, 1e3 * measure_latency(graph, kernels, {.seconds = 2}).seconds);
  const Shape image{1, 3, 224, 224};
  double sum = 0;
  std::printf("ResNet-50: predict_seconds takes %.0f us, trace %.0f us\n",
              1e6 * fastest_of(200, [&] { sum += predict_seconds(device, zoo::resnet50(), image); }),
              1e6 * fastest_of(200, [&] { static_cast<void>(trace(zoo::resnet50(), image)); }));
}

#if defined(FLOPWISE_HAVE_ONNXRUNTIME)
/// Whole passes on both sides, in alternating bursts so that both meet the same noise.
void engines() {
  std::printf("onnxruntime %s and the %s kernels, one thread\n", Ort::GetVersionString().c_str(),
              host::best_kernels().name);
  for (const Graph& graph : real_networks()) {
    const Pass pass = prepare_pass(graph, host::best_kernels());
    OnnxRuntime peer(graph);
    std::vector<double> ours, theirs;
    for (int burst = 0; burst < 7; ++burst) {
      ours.push_back(fastest_of(3, [&] { pass.run(); }));
      theirs.push_back(fastest_of(3, [&] { peer.run(); }));
    }
    const double a = flopwise::detail::quantile_of(ours, 0.5), b = flopwise::detail::quantile_of(theirs, 0.5);
    std::printf("%-12s flopwise %6.1f ms (%3.0f GFLOP/s), onnxruntime %6.1f ms, ratio %.2f\n", graph.name().c_str(),
                1e3 * a, graph.total().flops().to_double() / a / 1e9, 1e3 * b, a / b);
  }
}

/// Fits on `timings` random networks and predicts the others, many times.
void fit_on_few(const std::vector<Graph>& networks, const std::vector<double>& seconds, std::size_t timings) {
  std::mt19937 random(1);
  std::vector<double> predicted, measured;
  double covered = 0;
  for (int draw = 0; draw < 50; ++draw) {
    const std::vector<std::size_t> order = support::timed::draw_rows(random, networks.size(), networks.size());
    DeviceFit fit;
    for (const std::size_t i : std::span(order).first(timings)) fit.add(networks[i], seconds[i]);
    const Device device = fit.fit().device;
    for (const std::size_t i : std::span(order).subspan(timings)) {
      const Latency latency = predict(networks[i], device);
      predicted.push_back(latency.seconds);
      measured.push_back(seconds[i]);
      covered += latency.band.value().holds(seconds[i]) ? 1 : 0;
    }
  }
  print(("Fitted on " + std::to_string(timings) + " random networks").c_str(), agreement(predicted, measured));
  std::printf("  %.1f%% are in their band\n", 100 * covered / static_cast<double>(measured.size()));
}

void fit(std::uint32_t seed) {
  const std::vector<Graph> networks = random_networks(seed);
  std::vector<double> seconds(network_count, INFINITY);
  for (int visit = 0; visit < 3; ++visit)
    for (std::size_t i = 0; i < network_count; ++i) {
      OnnxRuntime peer(networks[i]);
      seconds[i] = std::min(seconds[i], fastest_of(5, [&] { peer.run(); }));
    }
  for (const bool by_family : {true, false}) {
    DeviceFit fit;
    for (std::size_t i = 0; i < network_count; ++i) fit.add(networks[i], seconds[i], by_family ? family_of(i) : "");
    const Calibration result = fit.fit();
    print(by_family ? "Fitted, families held out" : "Fitted, networks held out", result.cross_validated);
    print("  FLOPs alone", result.flops_alone);
  }
  for (const std::size_t timings : {10U, 40U}) fit_on_few(networks, seconds, timings);
}
#endif

}  // namespace

int main(int argc, char** argv) try {
  const std::string what = argc > 1 ? argv[1] : "accuracy";
  const auto seed = static_cast<std::uint32_t>(argc > 2 ? std::stoul(argv[2]) : 1);
  if (what == "accuracy") return accuracy(seed), 0;
#if defined(FLOPWISE_HAVE_ONNXRUNTIME)
  if (what == "engines") return engines(), 0;
  if (what == "fit") return fit(seed), 0;
#endif
  std::fprintf(stderr, "usage: latency accuracy|engines|fit [SEED]; the last two need a build with onnxruntime\n");
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "latency: %s\n", error.what());
  return 1;
}
