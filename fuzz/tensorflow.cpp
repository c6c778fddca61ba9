// Any bytes, binary or text, must give a graph or an Error. Seed it with tests/tensorflow/fixtures.
#include <cstddef>
#include <cstdint>
#include <span>

#include "flopwise/conventions/tensorflow.hpp"
#include "flopwise/import/tensorflow.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Low limits keep each run short; the code that enforces them is the same.
  const flopwise::ImportOptions options{
      .limits = {.nesting = 8, .nodes = 3'000, .constant_elements = 4'096, .folded_elements = 65'536}};
  try {
    const flopwise::Graph graph = flopwise::import_tensorflow(std::as_bytes(std::span(data, size)), options);
    static_cast<void>(graph.total());
    for (const flopwise::Node& node : graph.nodes()) flopwise::detail::tensorflow_reading(graph, node);
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
