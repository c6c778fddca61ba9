// The definition of what tensorflow.hpp declares.
#pragma once

#include "flopwise/import/tensorflow/importer.hpp"

namespace flopwise::detail::tf {

template <class>
Graph graph_of(std::string_view bytes, const std::shared_ptr<const MappedFile>& file, const ImportOptions& options) {
  return import_bytes(bytes, file, options);
}

}  // namespace flopwise::detail::tf
