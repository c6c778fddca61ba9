// Time to count a TensorFlow Lite file, and how it grows with the graph and with the weights.
#include <benchmark/benchmark.h>

#include <filesystem>
#include <span>
#include <string>

#include "flopwise/import/tflite.hpp"
#include "support/tflite_builder.hpp"

namespace {

/// From opening a reference file to the total.
void file(benchmark::State& state, [[maybe_unused]] const char* name) {
#ifdef FLOPWISE_REFERENCE_DIR
  const std::filesystem::path path = std::filesystem::path(FLOPWISE_REFERENCE_DIR) / "tflite" / name;
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(flopwise::import_tflite(path).total());
#else
  state.SkipWithError("FLOPWISE_REFERENCE_DIR is not set");
#endif
}
BENCHMARK_CAPTURE(file, wake_words, "mlperf_wake_words.tflite")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(file, basic_pitch, "basic_pitch.tflite")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(file, gru, "gru_float32.tflite")->Unit(benchmark::kMillisecond);

/// A number of layers of some width, each with a fused activation.
void layers(benchmark::State& state) {
  const int width = static_cast<int>(state.range(1));
  tflite_builder::Model model;
  tflite_builder::Subgraph& main = model.subgraph();
  int x = main.input("x", {1, width});
  for (int i = 0; i < state.range(0); ++i)
    x = main.apply("FULLY_CONNECTED", {x, model.zeros(main, "w", {width, width}), -1}, {{0, 1}});
  main.outputs = {x};
  const std::string bytes = model.bytes();
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(flopwise::import_tflite(std::as_bytes(std::span(bytes))).total());
  state.counters["file_MB"] = static_cast<double>(bytes.size()) / 1e6;
}
BENCHMARK(layers)->Args({100, 8})->Args({100, 512})->Args({1'000, 8})->Args({10'000, 8})->Unit(benchmark::kMillisecond);

}  // namespace
