// Any bytes must give a graph or an Error. Seed it with small .tflite files, and with one as a C array.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "flopwise/import/tflite.hpp"
#include "flopwise/model/graph_arena.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Low limits keep each run short; the code that enforces them is the same.
  flopwise::ImportOptions options{
      .limits = {.nesting = 8, .nodes = 2'000, .constant_elements = 4'096, .folded_elements = 65'536}};
  if (size % 2 == 1) options.batch = 2;
  std::vector<std::byte> planned;
  try {
    const flopwise::Graph graph = flopwise::import_tflite(std::as_bytes(std::span(data, size)), options);
    static_cast<void>(graph.total());
    static_cast<void>(flopwise::memory_profile(graph));
    // Constants are folded only on demand.
    for (const flopwise::GraphTensor& tensor : graph.tensors()) {
      if (!tensor.data || tensor.spec.elements() > options.limits.constant_elements) continue;
      std::vector<double> values(static_cast<std::size_t>(tensor.spec.elements()));
      static_cast<void>(tensor.data->read(values));
    }
    static_cast<void>(flopwise::plan_arena(graph));
    // This imports again under the default limits. A file without an endless loop is now known to stay far below them.
    if (!options.batch && graph.total().complete)
      planned = flopwise::with_offline_plan(std::as_bytes(std::span(data, size))).bytes;
  } catch (const flopwise::Error&) {
    return 0;
  }
  // What we write must be readable, so an Error here is a finding.
  if (!planned.empty()) static_cast<void>(flopwise::import_tflite(std::span<const std::byte>(planned)));
  return 0;
}
