// Any bytes must give a graph or an Error. Seed it with tests/onnx/data and ONNX's node tests.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "flopwise/import/onnx.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Low limits keep each run short; the code that enforces them is the same.
  const flopwise::ImportOptions options{
      .limits = {.nesting = 8, .nodes = 2'000, .constant_elements = 4'096, .folded_elements = 65'536}};
  try {
    const flopwise::Graph graph = flopwise::import_onnx(std::as_bytes(std::span(data, size)), options);
    static_cast<void>(graph.total());
    // Constants are folded only on demand.
    for (const flopwise::GraphTensor& tensor : graph.tensors()) {
      if (!tensor.data || tensor.spec.elements() > options.limits.constant_elements) continue;
      std::vector<double> values(static_cast<std::size_t>(tensor.spec.elements()));
      static_cast<void>(tensor.data->read(values));
    }
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
