// The definition of `graph_of_any_format`, which chooses a file's importer.
#pragma once

#include <filesystem>
#include <system_error>

#include "flopwise/import/hub.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/keras.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/import/tensorflow.hpp"
#include "flopwise/import/tflite.hpp"
#include "flopwise/import/torch.hpp"

namespace flopwise::detail {

template <class>
Graph graph_of_any_format(const std::filesystem::path& path, const ImportOptions& options) {
  if (is_hub_model(path)) return import_hub(path, options);
  if (options.last_token)
    fail_import("last_token is for a language model's config, folder or GGUF file; a graph is counted as it is");
  if (keras::is_keras_folder(path)) return import_keras(path, options);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return import_tensorflow(path, options);
  switch (model_format(MappedFile(path).bytes())) {
    case ModelFormat::onnx: return import_onnx(path, options);
    case ModelFormat::tensorflow:
    case ModelFormat::tensorflow_text: return import_tensorflow(path, options);
    case ModelFormat::tflite: return import_tflite(path, options);
    case ModelFormat::torch_archive:
    case ModelFormat::torch_json: return import_torch(path, options);
    default: return import_keras(path, options);
  }
}

}  // namespace flopwise::detail
