// The time to build and evaluate ResNet-50's formula, and how the evolutionary search scales from one thread to two.
#include <benchmark/benchmark.h>

#include <flopwise/symbolic.hpp>
#include <flopwise/zoo/resnet.hpp>

#include <algorithm>
#include <chrono>
#include <vector>

#include "../examples/evolution.hpp"

namespace {

using namespace flopwise;

Formula resnet50_formula() {
  const Expr side = symbol("S");
  return formula(zoo::resnet50<Expr>({.widths = {symbol("a"), symbol("b"), symbol("c"), symbol("d")}}),
                 Shape{symbol("B"), 3, side, side});
}

void build_formula(benchmark::State& state) {
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(resnet50_formula());
  state.counters["macs_characters"] = static_cast<double>(to_string(resnet50_formula().macs).size());
  state.counters["flops_characters"] = static_cast<double>(to_string(resnet50_formula().flops()).size());
}
BENCHMARK(build_formula)->Unit(benchmark::kMillisecond);

void evaluate_formula(benchmark::State& state) {
  const Expr flops = resnet50_formula().flops();
  const std::vector<Binding> sizes{{"B", 1}, {"S", 224}, {"a", 64}, {"b", 128}, {"c", 256}, {"d", 512}};
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(evaluate(flops, sizes));
}
BENCHMARK(evaluate_formula)->Unit(benchmark::kMicrosecond);

double candidates_a_second(std::size_t threads) {
  const evolution::Settings settings{.generations = 10, .threads = threads};
  const auto start = std::chrono::steady_clock::now();
  benchmark::DoNotOptimize(evolution::search(settings));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return static_cast<double>(settings.generations * settings.children) / elapsed.count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The whole search, its serial selection included. The two runs of a ratio are next to each other in time.
void two_threads(benchmark::State& state) {
  std::vector<double> alone;
  std::vector<double> ratios;
  for ([[maybe_unused]] auto round : state) {
    alone.push_back(candidates_a_second(1));
    ratios.push_back(candidates_a_second(2) / alone.back());
  }
  state.counters["candidates_a_second_on_one"] = median(alone);
  state.counters["two_over_one"] = median(ratios);
}
BENCHMARK(two_threads)->Iterations(9)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
