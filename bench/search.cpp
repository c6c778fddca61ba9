// The time to build, evaluate and differentiate ResNet-50's formula, and how the evolutionary search scales from one
// thread to two.
#include <benchmark/benchmark.h>

#include <flopwise/symbolic.hpp>
#include <flopwise/zoo/resnet.hpp>

#include <algorithm>
#include <chrono>
#include <string>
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

template <class Run>
double microseconds_a_call(int calls, Run run) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) benchmark::DoNotOptimize(run());
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

// A gradient against one evaluation, and against a derivative for each symbol, taken anew or kept from before. The
// runs of a ratio are next to each other in time.
void compare_gradient(benchmark::State& state, const Expr& e, const std::vector<RealBinding>& sizes) {
  std::vector<Expr> kept;
  for (const RealBinding& size : sizes) kept.push_back(derivative(e, symbol(size.name)));
  const auto each_anew = [&] {
    double sum = 0;
    for (const RealBinding& size : sizes) sum += evaluate_real(derivative(e, symbol(size.name)), sizes);
    return sum;
  };
  const auto each_kept = [&] {
    double sum = 0;
    for (const Expr& slope : kept) sum += evaluate_real(slope, sizes);
    return sum;
  };
  std::vector<double> times, over_one, over_anew, over_kept;
  for ([[maybe_unused]] auto round : state) {
    times.push_back(microseconds_a_call(50, [&] { return gradient(e, sizes); }));
    over_one.push_back(times.back() / microseconds_a_call(50, [&] { return evaluate_real(e, sizes); }));
    over_anew.push_back(times.back() / microseconds_a_call(2, each_anew));
    over_kept.push_back(times.back() / microseconds_a_call(10, each_kept));
  }
  state.counters["microseconds"] = median(times);
  state.counters["over_one_evaluation"] = median(over_one);
  state.counters["over_derivatives"] = median(over_anew);
  state.counters["over_kept_derivatives"] = median(over_kept);
}

void resnet50_gradient(benchmark::State& state) {
  compare_gradient(state, resnet50_formula().flops(),
                   {{"B", 1}, {"S", 224}, {"a", 64.5}, {"b", 128.5}, {"c", 256.5}, {"d", 512.5}});
}
BENCHMARK(resnet50_gradient)->Iterations(51)->Unit(benchmark::kMillisecond);

// A chain of 100 convolutions, each with a width of its own.
void chain_gradient(benchmark::State& state) {
  std::vector<RealBinding> widths;
  for (int layer = 0; layer < 100; ++layer) widths.emplace_back("w" + std::to_string(layer), 32.5 + layer);
  const auto chain = [&](auto x) {
    for (const RealBinding& width : widths) x = x | Conv2D(symbol(width.name), 3, {.padding = 1}) | ReLU{};
    return x;
  };
  compare_gradient(state, formula(chain, Shape{1, 3, 32, 32}).flops(), widths);
}
BENCHMARK(chain_gradient)->Iterations(21)->Unit(benchmark::kMillisecond);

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
