// The definition of what tflite.hpp declares.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"

#if __has_include(<flatbuffers/flatbuffers.h>)
#include "flopwise/import/tflite/importer.hpp"
#endif

namespace flopwise::detail::tflite {

#if __has_include(<flatbuffers/flatbuffers.h>)
template <class>
Graph graph_of(std::string_view bytes, std::shared_ptr<const void> owner, const ImportOptions& options) {
  if (model_format(bytes) != ModelFormat::tflite)
    fail_import("the file is no TensorFlow Lite model; import_model reads the other formats");
  // FlatBuffers reads numbers in place.
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(std::uint64_t) != 0) {
    auto copy = std::make_shared<std::vector<std::uint64_t>>(bytes.size() / sizeof(std::uint64_t) + 1);
    bytes = {static_cast<const char*>(std::memcpy(copy->data(), bytes.data(), bytes.size())), bytes.size()};
    owner = std::move(copy);
  }
  return import_graph(Model(bytes, std::move(owner), options.limits), options);
}
#else
template <class>
Graph graph_of(std::string_view, std::shared_ptr<const void>, const ImportOptions&) {
  fail_import(
      "TensorFlow Lite files need FlatBuffers (Debian: libflatbuffers-dev), which this program was built without");
}
#endif

}  // namespace flopwise::detail::tflite
