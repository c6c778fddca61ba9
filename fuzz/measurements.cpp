// Any text must give measurements or an Error. Seed it with tests/correlate/data, and with small traces of PyTorch and
// results of Google Benchmark.
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>

#include "flopwise/import/benchmark_results.hpp"
#include "flopwise/import/onnx/profile/kernels.hpp"
#include "flopwise/import/torch/profiler/reader.hpp"
#include "flopwise/report/correlation_report.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace flopwise::detail;
  const std::string text(data, data + size);
  try {
    if (text.starts_with('[')) return static_cast<void>(onnx::profile::read_profile(text)), 0;
    const bool trace = text.find("\"traceEvents\"") != std::string::npos;
    const Measurements found = trace ? aten::profiler::read_trace(text) : benchmark_results::read_results(text);
    const CorrelationReport report("fuzzed", correlate(found, {}), 0);
    std::ostringstream out;
    report.write_table(out);
    report.write_json(out);
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
