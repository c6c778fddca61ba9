// Any bytes must give a graph or an Error. Seed it with small .tflite files, and with one as a C array.
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "flopwise/import/tflite.hpp"
#include "flopwise/model/graph_arena.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Most changes to a FlatBuffer break an offset, which the verifier catches. So three in four only replace a small
// number, as that is more likely a size, an index or an option.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size < 8 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  constexpr std::array<std::int32_t, 8> edges{0, -1, -2, 65'536, 1 << 30, INT32_MAX, INT32_MIN, -INT32_MAX};
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::uint8_t* place = data + 4 * (random() % (size / 4));
    std::int32_t word = 0;
    std::memcpy(&word, place, sizeof word);
    if (word < -1 || word > 200 || (word > 0 && word % 4 == 0 && random() % 8 != 0)) continue;
    word = random() % 2 == 0 ? edges[random() % edges.size()] : static_cast<std::int32_t>(random() % 10);
    std::memcpy(place, &word, sizeof word);
    break;
  }
  return size;
}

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
