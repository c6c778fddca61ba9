// Model files as graphs: ONNX, TensorFlow, TensorFlow Lite, Keras, PyTorch and published language models.
// Needs protozero and nlohmann-json, and for TensorFlow Lite FlatBuffers.
#pragma once

#include <exception>
#include <filesystem>
#include <system_error>

#include "flopwise/core/result.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/import/hub.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/keras.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/import/tensorflow.hpp"
#include "flopwise/import/tflite.hpp"
#include "flopwise/import/torch.hpp"

namespace flopwise {

/// The graph of a model file of any supported format, recognised by its content, or of the folder of a SavedModel, a
/// Keras model or a published language model. Throws `Error` for a bad file or options. Nodes that cannot be counted
/// are no error: the graph lists them.
inline Graph import_model(const std::filesystem::path& path, const ImportOptions& options = {}) {
  if (is_hub_model(path)) return import_hub(path, options);
  if (options.last_token)
    detail::fail_import(
        "last_token is for a language model's config, folder or GGUF file; a graph is counted as it is");
  if (detail::keras::is_keras_folder(path)) return import_keras(path, options);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return import_tensorflow(path, options);
  switch (model_format(detail::MappedFile(path).bytes())) {
    case ModelFormat::onnx: return import_onnx(path, options);
    case ModelFormat::tensorflow:
    case ModelFormat::tensorflow_text: return import_tensorflow(path, options);
    case ModelFormat::tflite: return import_tflite(path, options);
    case ModelFormat::torch_archive:
    case ModelFormat::torch_json: return import_torch(path, options);
    default: return import_keras(path, options);
  }
}

/// The same, with the error as a value: for a job that must not stop because its model could not be counted.
inline Result<Graph, Error> try_import_model(const std::filesystem::path& path, const ImportOptions& options = {}) {
  try {
    return import_model(path, options);
  } catch (const std::exception& error) {
    return Error(error.what());
  }
}

}  // namespace flopwise
