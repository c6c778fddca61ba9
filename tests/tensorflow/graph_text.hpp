// Small TensorFlow graphs, written as text.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <flopwise/conventions/tensorflow.hpp>
#include <flopwise/import/tensorflow.hpp>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace tf_test {

using namespace flopwise;
using testing::Contains;
using testing::HasSubstr;
using Sizes = std::vector<Dim>;

inline std::string each(const std::string& words, const std::string& before, const std::string& after) {
  std::istringstream in(words);
  std::string text;
  for (std::string word; in >> word;) text += before + word + after;
  return text;
}

inline std::string axes(const Sizes& sizes) {
  std::string text;
  for (const Dim size : sizes) text += "dim { size: " + std::to_string(size) + " } ";
  return text;
}

inline std::string attr(const std::string& key, const std::string& value) {
  return "attr { key: '" + key + "' value { " + value + " } } ";
}

inline std::string calls(const std::string& key, const std::string& name) {
  return attr(key, "func { name: '" + name + "' }");
}

/// `inputs` are between spaces.
inline std::string node(const std::string& name, const std::string& op, const std::string& inputs = "",
                        const std::string& attributes = "") {
  return "node { name: '" + name + "' op: '" + op + "' " + each(inputs, "input: '", "' ") + attributes + "}\n";
}

inline std::string shaped(const Sizes& sizes, const std::string& type = "FLOAT") {
  return attr("dtype", "type: DT_" + type) + attr("shape", "shape { " + axes(sizes) + "}");
}

inline std::string input(const std::string& name, const Sizes& sizes, const std::string& type = "FLOAT") {
  return node(name, "Placeholder", "", shaped(sizes, type));
}

inline std::string weight(const std::string& name, const Sizes& sizes) {
  return node(name, "Const", "", attr("value", "tensor { dtype: DT_FLOAT tensor_shape { " + axes(sizes) + "} }"));
}

inline std::string ints(const std::string& name, const std::string& values, const Sizes& sizes = {},
                        const std::string& after = "") {
  return node(
      name, "Const", after,
      attr("value", "tensor { dtype: DT_INT32 tensor_shape { " + axes(sizes) + "} int_val: [" + values + "] }"));
}

inline std::string function(const std::string& name, const std::string& arguments, std::string nodes,
                            const std::string& results) {
  for (std::size_t at = 0; (at = nodes.find("node {", at)) != std::string::npos;) nodes.replace(at, 4, "node_def");
  std::istringstream in(results);
  std::string outputs, returns;
  int count = 0;
  for (std::string result; in >> result; ++count) {
    outputs += "output_arg { name: 'r" + std::to_string(count) + "' } ";
    returns += "ret { key: 'r" + std::to_string(count) + "' value: '" + result + "' } ";
  }
  return "library { function { signature { name: '" + name + "' " + each(arguments, "input_arg { name: '", "' } ") +
         outputs + "} " + nodes + returns + "} }\n";
}

inline Graph read(const std::string& bytes, const ImportOptions& options = {}) {
  return import_tensorflow(std::as_bytes(std::span(bytes)), options);
}

/// The error's text, or "accepted".
inline std::string refusal(const std::string& bytes, const ImportOptions& options = {}) {
  try {
    read(bytes, options);
    return "accepted";
  } catch (const Error& error) {
    return error.message();
  }
}

inline Count profiler_total(const Graph& graph) {
  Count total = 0;
  for (const Node& entry : graph.nodes()) total += detail::tensorflow_reading(graph, entry).flops.value();
  return total;
}

inline std::vector<Sizes> output_shapes(const Graph& graph) {
  std::vector<Sizes> shapes;
  for (const Port& port : graph.outputs()) {
    const Shape<>& shape = graph.tensor(port.tensor).spec.shape;
    shapes.emplace_back(shape.begin(), shape.end());
  }
  return shapes;
}

inline std::string first_uncounted(const Graph& graph) {
  const auto nodes = graph.uncounted();
  return nodes.empty() ? "" : nodes[0]->name + ": " + nodes[0]->uncounted;
}

}  // namespace tf_test
