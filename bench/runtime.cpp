// FLOPs against time, for sweeps of single ops and for the zoo, with their correlation by family and overall.
// Writes flops-time.svg and roofline.svg to the current folder.

#include <benchmark/benchmark.h>

#include <cstdio>
#include <fstream>
#include <map>

#include "flopwise/eigen/calibration/network_builder.hpp"
#include "flopwise/eigen/timing.hpp"
#include "flopwise/latency.hpp"
#include "flopwise/report/plots.hpp"
#include "flopwise/zoo.hpp"
#include "kernels/host.hpp"

namespace {

using namespace flopwise;
using detail::calibration::NetworkBuilder;

struct Case {
  std::string family;
  Graph graph;
  double seconds = INFINITY;  // as `flopwise time` takes it
};

std::map<std::string, Case> cases;

void add(const std::string& family, const std::string& sizes, Graph graph) {
  cases.emplace(family + "/" + sizes, Case{family, std::move(graph)});
}

void add_op(const std::string& family, const std::string& sizes, const AnyOp& op, const Shape<>& shape,
            int inputs = 1) {
  NetworkBuilder net;
  std::vector<TensorId> in;
  for (int i = 0; i < inputs; ++i) in.push_back(net.input(shape));
  add(family, to_string(shape) + sizes, net.finish(net.apply(op, in)));
}

void add_cases() {
  constexpr Layout last = Layout::channels_last;  // as the kernels keep images, so that no copy is timed
  for (const Dim n : {32, 48, 64, 96, 128, 192, 256, 384, 512, 768}) add_op("MatMul", "", MatMul{}, Shape{n, n}, 2);
  for (const Dim side : {7, 14, 28, 56})
    for (const Dim channels : {32, 96, 256}) {
      const Shape image{1, side, side, channels};
      for (const Dim k : {1, 3})
        add_op("Conv2D", "/k" + std::to_string(k), Conv2D(channels, k, {.padding = same, .layout = last}), image);
      for (const Dim k : {3, 7})
        add_op("Depthwise", "/k" + std::to_string(k), DepthwiseConv2D(k, {.padding = same, .layout = last}), image);
      add_op("Pooling", "/max3", MaxPool2D(3, {.stride = 2, .layout = last}), image);
      add_op("Pooling", "/average2", AvgPool2D(2, {.layout = last}), image);
      add_op("Normalization", "/batch", BatchNorm{.layout = last}, image);
      add_op("Normalization", "/layer", LayerNorm{}, image);
    }
  for (const Dim tokens : {32, 64, 128, 256, 512})
    for (const Dim size : {32, 64}) {
      NetworkBuilder net;
      const Shape heads{1, 8, tokens, size};
      const TensorId query = net.input(heads), keys = net.input(heads), values = net.input(heads);
      add("Attention", to_string(heads), net.finish(net.attention(query, keys, values)));
    }
  const Shape image{1, 3, 224, 224};
  add("Zoo", "alexnet", trace(zoo::alexnet(), image));
  add("Zoo", "vgg16", trace(zoo::vgg16(), image));
  add("Zoo", "googlenet", trace(zoo::googlenet(), image));
  add("Zoo", "resnet18", trace(zoo::resnet18(), image));
  add("Zoo", "resnet50", trace(zoo::resnet50(), image));
  add("Zoo", "mobilenet_v2", trace(zoo::mobilenet_v2(), image));
  add("Zoo", "efficientnet_b0", trace(zoo::efficientnet_b0(), image));
  add("Zoo", "convnext_tiny", trace(zoo::convnext_tiny(), image));
  add("Zoo", "vit_b_16", trace(zoo::vit_b_16(), image));
  add("Zoo", "gpt2", trace(zoo::gpt2(), TensorSpec(Shape{1, 128}, ElementType::int64)));
  add("Zoo", "bert_base", trace(zoo::bert_base(), TensorSpec(Shape{1, 128}, ElementType::int64)));
}

void print_correlation(const std::string& family, const std::vector<PlotPoint>& points) {
  std::vector<double> flops, seconds, rates;
  for (const PlotPoint& point : points) {
    if (family != "Overall" && point.series != family) continue;
    flops.push_back(point.x);
    seconds.push_back(point.y);
    rates.push_back(point.x / point.y / 1e9);
  }
  if (flops.size() < 3) return;
  std::printf("%-14s %5zu %8.3f %9.3f %8.1f to %.1f\n", family.c_str(), flops.size(), pearson(flops, seconds),
              spearman(flops, seconds), detail::quantile_of(rates, 0), detail::quantile_of(rates, 1));
}

void summarise(const Roofline& roofline) {
  std::vector<PlotPoint> times, rates;
  for (const auto& [name, entry] : cases) {
    if (std::isinf(entry.seconds)) continue;  // filtered out
    const Utilisation use = utilisation(entry.graph.total(), entry.seconds, roofline);
    times.push_back({entry.graph.total().flops().to_double(), entry.seconds, entry.family, name});
    rates.push_back({use.intensity, use.flops_per_second, entry.family, name});
  }
  std::printf("\n%-14s %5s %8s %9s %15s\n", "Family", "Cases", "Pearson", "Spearman", "GFLOP/s");
  for (const char* family :
       {"MatMul", "Conv2D", "Depthwise", "Pooling", "Normalization", "Attention", "Zoo", "Overall"})
    print_correlation(family, times);
  std::ofstream("flops-time.svg") << flops_time_svg(times);
  std::ofstream("roofline.svg") << roofline_svg(rates, roofline);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const Roofline roofline = measure_roofline(host::best_kernels());
  add_cases();
  for (auto& entry : cases) {
    const auto run = [&chosen = entry.second, roofline](benchmark::State& state) {
      const auto pass = detail::cpu::engine::prepare_pass(chosen.graph, host::best_kernels());
      detail::cpu::engine::Laps laps;
      for (int repeat = 0; repeat < 5; ++repeat) laps.add(pass);
      chosen.seconds = std::min(chosen.seconds, laps.seconds());
      for ([[maybe_unused]] auto turn : state) pass.run();
      add_counters(state, chosen.graph.total(), roofline);
    };
    benchmark::RegisterBenchmark(entry.first.c_str(), run)->MinTime(0.05)->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  summarise(roofline);
}
