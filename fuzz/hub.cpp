// Any bytes must give a graph or an Error. Seed it with GGUF headers, safetensors files and configs.
#include <cstddef>
#include <cstdint>
#include <string>

#include "flopwise/import/hub.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    static_cast<void>(flopwise::import_hub_bytes(std::string(data, data + size), {.limits = {.nodes = 2'000}}).total());
  } catch (const flopwise::Error&) {
    return 0;
  }
  return 0;
}
