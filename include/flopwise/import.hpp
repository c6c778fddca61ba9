// Model files as graphs: ONNX, TensorFlow, TensorFlow Lite, Keras, PyTorch and published language models.
// Needs protozero and nlohmann-json, and for TensorFlow Lite FlatBuffers.
#pragma once

#include <exception>
#include <filesystem>

#include "flopwise/core/result.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/import/hub.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/keras.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/import/tensorflow.hpp"
#include "flopwise/import/tflite.hpp"
#include "flopwise/import/torch.hpp"

namespace flopwise {
namespace detail {

template <class = void>
Graph graph_of_any_format(const std::filesystem::path& path, const ImportOptions& options);

}  // namespace detail

/// The graph of a model file of any supported format, recognised by its content, or of the folder of a SavedModel, a
/// Keras model or a published language model. Throws `Error` for a bad file or options. Nodes that cannot be counted
/// are no error: the graph lists them.
inline Graph import_model(const std::filesystem::path& path, const ImportOptions& options = {}) {
  return detail::graph_of_any_format(path, options);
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

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/any_format_inl.hpp"
#endif
