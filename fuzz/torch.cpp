// Any text must give a graph or an Error. Seed it with the models/model.json of each file in
// tests/torch_files/fixtures.
#include <cstddef>
#include <cstdint>
#include <string>

#include "flopwise/import/torch/pt2/importer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Low limits keep each run short; the code that enforces them is the same.
  const flopwise::ImportOptions options{
      .limits = {.nesting = 8, .nodes = 2'000, .constant_elements = 4'096, .folded_elements = 65'536}};
  try {
    static_cast<void>(
        flopwise::detail::aten::pt2::import_program(std::string(data, data + size), nullptr, options).total());
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
