// The definitions of what keras.hpp declares.
#pragma once

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/keras/containers.hpp"
#include "flopwise/import/keras/folder.hpp"
#include "flopwise/import/keras/importer.hpp"

namespace flopwise::detail::keras {

template <class>
Graph graph_of_config(std::string_view text, const ImportOptions& options) {
  Json model = parse_config(text, options.limits.nesting);
  const char* const malformed = "the Keras config is malformed: a model lacks a field, or has one of the wrong kind";
  try {
    modernize(model);
    return with_batch_checked(
        options, [&](const ImportOptions& chosen, BatchCheck& batch) { return Importer(model, chosen, batch).run(); });
  } catch (const Json::exception&) {
    fail_import(malformed);
  } catch (const std::out_of_range&) {
    fail_import(malformed);
  }
}

template <class>
Graph graph_of_file(const std::filesystem::path& path, const ImportOptions& options) {
  const MappedFile file(is_keras_folder(path) ? path / "config.json" : path);
  switch (model_format(file.bytes())) {
    case ModelFormat::keras_json: return graph_of_config<void>(file.bytes(), options);
    case ModelFormat::keras_archive: return graph_of_config<void>(config_in_archive(path), options);
    case ModelFormat::keras_hdf5: return graph_of_config<void>(config_in_hdf5(path), options);
    default: fail_import("the file is no Keras model; import_model reads the other formats");
  }
}

}  // namespace flopwise::detail::keras
