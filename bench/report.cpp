// Tracing and reporting take linear time and memory: the figures per node should not grow with the nodes.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <flopwise/report.hpp>
#include <ostream>
#include <streambuf>

namespace {

using namespace flopwise;

// Residual blocks of four nodes, a hundred to a stage.
Graph long_graph(std::int64_t nodes) {
  const auto block = [](auto x) { return x + (x | Linear(32) | ReLU{} | Linear(16)); };
  const auto model = [&](auto x) {
    for (std::int64_t i = 0; i < nodes / 4; ++i) x = x | scope("stage", i / 100, scope("block", i % 100, block));
    return x;
  };
  return trace(model, Shape{1, 16});
}

class Discard : public std::streambuf {
  std::streamsize xsputn(const char* /*text*/, std::streamsize size) override { return size; }
  int_type overflow(int_type letter) override { return traits_type::not_eof(letter); }
};

void trace_and_write(std::int64_t nodes, const ReportOptions& options) {
  Discard nowhere;
  std::ostream out(&nowhere);
  out << report(long_graph(nodes), options);
}

// Each run has a process of its own, whose CPU time and peak resident memory the system tells.
void trace_and_report(benchmark::State& state, View view, Format format) {
  const auto nodes = static_cast<double>(state.range(0));
  for ([[maybe_unused]] auto run : state) {
    const pid_t child = fork();
    if (child == 0) {
      trace_and_write(state.range(0), {.view = view, .format = format});
      _exit(0);
    }
    int status = 0;
    rusage usage{};
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) return state.SkipWithError("the run failed");
    const double seconds = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    state.SetIterationTime(seconds);
    state.counters["us/node"] = seconds * 1e6 / nodes;
    state.counters["bytes/node"] = static_cast<double>(usage.ru_maxrss) * 1024 / nodes;
  }
}

void sizes(benchmark::internal::Benchmark* runs) {
  runs->Arg(100'000)->Arg(1'000'000)->Iterations(1)->UseManualTime()->Unit(benchmark::kSecond);
}

BENCHMARK_CAPTURE(trace_and_report, op_table, View::op, Format::table)->Apply(sizes);
BENCHMARK_CAPTURE(trace_and_report, scope_table, View::scope, Format::table)->Apply(sizes);
BENCHMARK_CAPTURE(trace_and_report, graph_table, View::graph, Format::table)->Apply(sizes);
BENCHMARK_CAPTURE(trace_and_report, json, View::op, Format::json)->Apply(sizes);
BENCHMARK_CAPTURE(trace_and_report, dot, View::op, Format::dot)->Apply(sizes);
BENCHMARK_CAPTURE(trace_and_report, html, View::op, Format::html)->Apply(sizes);

}  // namespace
