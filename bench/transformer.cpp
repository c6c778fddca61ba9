// The time to cost Llama 3 8B, which must not depend on the length. Lengths reach the loop as run-time values.
#include <benchmark/benchmark.h>

#include <flopwise/zoo/llama.hpp>

namespace {

using namespace flopwise;

// Sizes are hidden from the optimiser too, as they are in a search over configurations.
void cost_llama(benchmark::State& state) {
  zoo::LlamaOptions<> options{.cached = state.range(1)};
  Dim batch = 1;
  Dim tokens = state.range(0);
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(&options);
    benchmark::DoNotOptimize(&batch);
    benchmark::DoNotOptimize(&tokens);
    benchmark::ClobberMemory();
    const Cost total = cost(zoo::llama3_8b(options), Shape{batch, tokens});
    benchmark::DoNotOptimize(total);
  }
}

BENCHMARK(cost_llama)
    ->ArgNames({"tokens", "cached"})
    ->Args({1, 0})
    ->Args({2048, 0})
    ->Args({131072, 0})
    ->Args({1, 1 << 24})
    ->Args({1 << 24, 0});

}  // namespace
