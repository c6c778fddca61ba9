// The time to predict a pass on a GPU, beside the time to count it. Sizes reach the loop as run-time values.
#include <benchmark/benchmark.h>

#include <flopwise/latency.hpp>
#include <flopwise/zoo/llama.hpp>
#include <flopwise/zoo/resnet.hpp>

namespace {

using namespace flopwise;

constexpr ElementTypes in_bfloat16{ElementType::bfloat16, ElementType::bfloat16, ElementType::bfloat16};

// The argument is 0 to count, 1 to predict for a fused engine, and 2 for PyTorch.
template <class Model>
void run(benchmark::State& state, Model model, TensorSpec<> input) {
  const Device device = builtin_device("h100", state.range(0) == 2 ? Execution::pytorch : Execution::fused);
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(&model);
    benchmark::DoNotOptimize(&input);
    benchmark::ClobberMemory();
    if (state.range(0) == 0)
      benchmark::DoNotOptimize(cost(model, input));
    else
      benchmark::DoNotOptimize(predict_seconds(device, model, input));
  }
}

void resnet50(benchmark::State& state) {
  run(state, with_types(in_bfloat16, zoo::resnet50()), TensorSpec(Shape{32, 3, 224, 224}));
}

void llama3_8b(benchmark::State& state) {
  run(state, with_types(in_bfloat16, zoo::llama3_8b({.cached = state.range(2)})),
      TensorSpec(Shape{1, state.range(1)}, ElementType::int64));
}

BENCHMARK(resnet50)->ArgName("engine")->DenseRange(0, 2);
BENCHMARK(llama3_8b)
    ->ArgNames({"engine", "tokens", "cached"})
    ->Args({0, 2048, 0})
    ->Args({1, 2048, 0})
    ->Args({2, 2048, 0})
    ->Args({1, 1, 2048});

}  // namespace
