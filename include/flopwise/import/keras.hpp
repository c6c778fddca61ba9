// Keras models, from their configs. Needs nlohmann-json; .keras files also libzip, and .h5 files HDF5.
#pragma once

#include <filesystem>
#include <string_view>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/keras/containers.hpp"
#include "flopwise/import/keras/importer.hpp"

namespace flopwise {

/// The graph of the text that `model.to_json()` gives, in Keras 2 or 3. Throws `Error` for a bad config or options.
/// Lambda and custom layers are no error: the graph lists them as uncounted.
inline Graph import_keras_json(std::string_view text, const ImportOptions& options = {}) {
  const detail::keras::Json model = detail::keras::parse_config(text, options.limits.nesting);
  const char* const malformed = "the Keras config is malformed: a model lacks a field, or has one of the wrong kind";
  try {
    return detail::keras::Importer(model, options).run();
  } catch (const detail::keras::Json::exception&) {
    detail::fail_import(malformed);
  } catch (const std::out_of_range&) {
    detail::fail_import(malformed);
  }
}

/// The graph of a `.keras`, `.h5` or JSON file. Only its config is read.
inline Graph import_keras(const std::filesystem::path& path, const ImportOptions& options = {}) {
  const detail::MappedFile file(path);
  switch (model_format(file.bytes())) {
    case ModelFormat::keras_json: return import_keras_json(file.bytes(), options);
    case ModelFormat::keras_archive: return import_keras_json(detail::keras::config_in_archive(path), options);
    case ModelFormat::keras_hdf5: return import_keras_json(detail::keras::config_in_hdf5(path), options);
    default: detail::fail_import("the file is no Keras model; import_model reads the other formats");
  }
}

}  // namespace flopwise
