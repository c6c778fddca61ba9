// Any text must give a graph or an Error. Seed it with the configs in tests/keras/fixtures/models.json, one a file.
#include <cstddef>
#include <cstdint>
#include <string>

#include "flopwise/import/keras.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Low limits keep each run short; the code that enforces them is the same.
  const flopwise::ImportOptions options{
      .limits = {.nesting = 8, .nodes = 2'000, .constant_elements = 4'096, .folded_elements = 65'536}};
  try {
    static_cast<void>(flopwise::import_keras_json(std::string(data, data + size), options).total());
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
