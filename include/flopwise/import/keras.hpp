// Keras models, from their configs. Needs nlohmann-json; .keras files also libzip, and .h5 files HDF5.
#pragma once

#include <filesystem>
#include <string_view>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/keras/folder.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise {
namespace detail::keras {

template <class = void>
Graph graph_of_config(std::string_view text, const ImportOptions& options);
template <class = void>
Graph graph_of_file(const std::filesystem::path& path, const ImportOptions& options);

}  // namespace detail::keras

/// The graph of the text that `model.to_json()` gives, in Keras 2 or 3. Throws `Error` for a bad config or options.
/// Lambda and custom layers are no error: the graph lists them as uncounted.
inline Graph import_keras_json(std::string_view text, const ImportOptions& options = {}) {
  return detail::keras::graph_of_config(text, options);
}

/// The graph of a `.keras`, `.h5` or JSON file, or of an unzipped `.keras` folder. Only its config is read. HDF5 reads
/// an `.h5` file in this process, and a damaged one can crash or hang it. To be safe from that, read the attribute
/// `model_config` in another process and pass it to `import_keras_json`.
inline Graph import_keras(const std::filesystem::path& path, const ImportOptions& options = {}) {
  return detail::keras::graph_of_file(path, options);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/keras_inl.hpp"
#endif
