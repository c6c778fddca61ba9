#pragma once
// What the tests of TensorFlow Lite files share.

#include <gmock/gmock.h>

#include <flopwise/import.hpp>
#include <span>
#include <string>
#include <vector>

#include "support/tflite_builder.hpp"

namespace tflite_counting {

using namespace flopwise;
using namespace tflite_builder;
using Dims = std::vector<Dim>;
using testing::HasSubstr;

/// The bytes go away with the call, so the graph's weights must not be read.
inline Graph counted(const Model& model, const ImportOptions& options = {}) {
  const std::string bytes = model.bytes();
  return import_tflite(std::as_bytes(std::span(bytes)), options);
}

inline std::string error_of(const std::string& bytes, const ImportOptions& options = {}) {
  try {
    static_cast<void>(import_tflite(std::as_bytes(std::span(bytes)), options));
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}
inline std::string error_of(const Model& model, const ImportOptions& options = {}) {
  return error_of(model.bytes(), options);
}

inline Dims port_dims(const Graph& graph, const Port& port) {
  const Shape<>& shape = graph.tensor(port.tensor).spec.shape;
  return {shape.begin(), shape.end()};
}
inline Dims result_shape(const Graph& graph, std::size_t i = 0) { return port_dims(graph, graph.outputs().at(i)); }

/// A model with one subgraph so far.
struct TfliteModel : testing::Test {
  Model model;
  Subgraph& main = model.subgraph();

  int weight(const Ints& shape, Type type = Type::float32) { return model.zeros(main, "w", shape, type); }
  /// Adds an op whose result is the model's.
  Graph ending_in(const std::string& op, Ints inputs, Options options = {}, Type type = Type::float32) {
    main.outputs = {main.apply(op, std::move(inputs), std::move(options), type)};
    return counted(model);
  }
};

}  // namespace tflite_counting
