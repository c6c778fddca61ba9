// The definition of what tflite.hpp declares.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/import/tflite/planned.hpp"
#include "flopwise/model/graph.hpp"

#if __has_include(<flatbuffers/flatbuffers.h>)
#include "flopwise/import/tflite/importer.hpp"
#include "flopwise/import/tflite/offline_plan.hpp"
#include "flopwise/model/graph_arena.hpp"
#endif

namespace flopwise::detail::tflite {

#if __has_include(<flatbuffers/flatbuffers.h>)
/// The FlatBuffer that some bytes are or spell. It is aligned, since FlatBuffers reads numbers in place. If that takes
/// a copy, `owner` gets it.
inline std::string_view flatbuffer_in(std::string_view bytes, std::shared_ptr<const void>& owner) {
  if (model_format(bytes) != ModelFormat::tflite)
    fail_import("the file is no TensorFlow Lite model; import_model reads the other formats");
  const std::string embedded = is_tflite(bytes) ? "" : embedded_tflite(bytes);
  if (!embedded.empty())
    bytes = embedded;
  else if (reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(std::uint64_t) == 0)
    return bytes;
  const auto copy = std::make_shared<std::vector<std::uint64_t>>(bytes.size() / sizeof(std::uint64_t) + 1);
  const std::string_view aligned(static_cast<const char*>(std::memcpy(copy->data(), bytes.data(), bytes.size())),
                                 bytes.size());
  owner = copy;
  return aligned;
}

template <class>
Graph graph_of(std::string_view bytes, std::shared_ptr<const void> owner, const ImportOptions& options) {
  bytes = flatbuffer_in(bytes, owner);
  return import_graph(Model(bytes, std::move(owner), options.limits), options);
}

template <class>
PlannedTflite planned_copy(std::string_view bytes, const ArenaOptions& options) {
  std::shared_ptr<const void> owner;
  bytes = flatbuffer_in(bytes, owner);
  const Graph graph = graph_of<void>(bytes, owner, {});
  GraphArena arena = plan_arena(graph, options);
  std::vector<std::byte> copy = with_plan(File(bytes, {}), *graph.arena_needs(), arena);
  return {std::move(copy), std::move(arena)};
}
#else
[[noreturn]] inline void lack_flatbuffers() {
  fail_import(
      "TensorFlow Lite files need FlatBuffers (Debian: libflatbuffers-dev), which this program was built without");
}

template <class>
Graph graph_of(std::string_view, std::shared_ptr<const void>, const ImportOptions&) {
  lack_flatbuffers();
}

template <class>
PlannedTflite planned_copy(std::string_view, const ArenaOptions&) {
  lack_flatbuffers();
}
#endif

}  // namespace flopwise::detail::tflite
