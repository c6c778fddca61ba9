// Time and memory to count an ONNX file, and how the time grows with the graph.
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "../tests/onnx/writer.hpp"
#include "flopwise/import/formula.hpp"

namespace {

/// Residual blocks with the shape arithmetic of an export: seven nodes each.
std::string blocks(std::int64_t count) {
  using namespace onnx_writer;
  std::string graph = input("x0", {"1", "128", "768"}) + integers("open", {1}, {-1});
  for (std::int64_t i = 0; i < count; ++i) {
    const std::string n = std::to_string(i), x = "x" + n, scope = "/block" + n + "/";
    graph += weight("w" + n, {768, 768}) + node("Shape", {x}, {"s" + n}, number("end", 2) + named(scope + "Shape")) +
             node("Concat", {"s" + n, "open"}, {"c" + n}, number("axis", 0) + named(scope + "Concat")) +
             node("MatMul", {x, "w" + n}, {"m" + n}, named(scope + "MatMul")) +
             node("Reshape", {"m" + n, "c" + n}, {"r" + n}, named(scope + "Reshape")) +
             node("Softmax", {"r" + n}, {"p" + n}, named(scope + "Softmax")) +
             node("Relu", {"p" + n}, {"a" + n}, named(scope + "Relu")) +
             node("Add", {"a" + n, x}, {"x" + std::to_string(i + 1)}, named(scope + "Add"));
  }
  return model(graph + output("x" + std::to_string(count)));
}

/// The reference file, or the one that FLOPWISE_BERT names.
std::filesystem::path bert_file() {
  std::filesystem::path path;
#ifdef FLOPWISE_REFERENCE_DIR
  path = FLOPWISE_REFERENCE_DIR "/onnx/bert_base.onnx";
#endif
  if (const char* other = std::getenv("FLOPWISE_BERT")) path = other;
  return path;
}

/// From opening the file to the total.
void bert_base(benchmark::State& state) {
  const std::filesystem::path path = bert_file();
  if (path.empty()) return state.SkipWithError("set FLOPWISE_BERT to a BERT-base export");
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(flopwise::import_onnx(path, {.inputs = {{"", {1, 128}}}}).total());
  // Of the whole process, which is why this benchmark comes first. Linux gives kilobytes.
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}
BENCHMARK(bert_base)->Unit(benchmark::kMillisecond);

/// From opening the file to its formulas in the batch and the number of tokens.
void bert_base_formula(benchmark::State& state) {
  const std::filesystem::path path = bert_file();
  if (path.empty()) return state.SkipWithError("set FLOPWISE_BERT to a BERT-base export");
  const auto import = [&](const flopwise::ImportOptions& sizes) { return flopwise::import_onnx(path, sizes); };
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(flopwise::import_formula(import).flops);
}
BENCHMARK(bert_base_formula)->Unit(benchmark::kMillisecond);

void nodes(benchmark::State& state) {
  const std::string file = blocks(state.range(0) / 7);
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(flopwise::import_onnx(std::as_bytes(std::span(file))).total());
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(nodes)->Arg(70)->Arg(700)->Arg(7'000)->Arg(70'000)->Unit(benchmark::kMillisecond);

}  // namespace
