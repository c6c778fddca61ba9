// What a GraphDef, MetaGraph or SavedModel holds, whichever it is and in either encoding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <flopwise/import/common/format.hpp>
#include <flopwise/import/options.hpp>
#include <flopwise/import/tensorflow/messages.hpp>
#include <flopwise/import/tensorflow/text_format.hpp>

namespace flopwise::detail::tf {

struct ModelFile {
  std::shared_ptr<const void> owner;  ///< Keeps alive the bytes that all the rest views.
  bool saved_model = false;
  std::vector<NodeDef> nodes;
  std::unordered_map<std::string_view, std::string_view> functions;  ///< FunctionDefs by name, read when called.
  std::vector<Entry> signatures;
  std::vector<Entry> collections;
  std::string_view saver;
  std::string_view object_graph;
};

inline void check_node_count(std::size_t count, const ImportLimits& limits) {
  if (count > limits.nodes)
    fail_import("the graph has more than the limit of " + std::to_string(limits.nodes) + " nodes");
}

inline void read_graph(std::string_view graph, const ImportLimits& limits, ModelFile& file) {
  for (auto reader = fields_of(graph); reader.next();) {
    if (reader.tag_and_type() == bytes_field(1)) {
      file.nodes.push_back(read_node(take_bytes(reader)));
      check_node_count(file.nodes.size(), limits);
    } else if (reader.tag_and_type() == bytes_field(2)) {
      for (const auto function : all_bytes(take_bytes(reader), 1))
        file.functions[last_bytes(last_bytes(function, 1), 1)] = function;
    } else {
      reader.skip();
    }
  }
}

inline void read_meta_graph(std::string_view meta_graph, const ImportLimits& limits, ModelFile& file) {
  for (const auto graph : all_bytes(meta_graph, 2)) read_graph(graph, limits, file);
  file.saver = last_bytes(meta_graph, 3);
  file.collections = all_entries(meta_graph, 4);
  file.signatures = all_entries(meta_graph, 5);
  file.object_graph = last_bytes(meta_graph, 7);
}

/// An Estimator's export has several meta graphs; the one for serving is wanted.
inline void read_saved_model(std::string_view saved_model, const ImportLimits& limits, ModelFile& file) {
  const auto meta_graphs = all_bytes(saved_model, 2);
  if (meta_graphs.empty()) fail_import("the SavedModel holds no graph; it may be truncated");
  const auto serving = std::ranges::find_if(meta_graphs, [](std::string_view meta_graph) {
    return all_bytes(last_bytes(meta_graph, 1), 4) == std::vector<std::string_view>{"serve"};
  });
  file.saved_model = true;
  read_meta_graph(serving == meta_graphs.end() ? meta_graphs.front() : *serving, limits, file);
}

inline std::string_view first_bytes(std::string_view message, std::uint32_t number) {
  auto reader = fields_of(message);
  return reader.next(number, protozero::pbf_wire_type::length_delimited) ? take_bytes(reader) : std::string_view{};
}

/// Field 2 of a NodeDef is an op's name. In the messages that could be mistaken for it, that field is absent or is a
/// message, which starts with a control character.
inline bool starts_with_node(std::string_view message) {
  const std::string_view op = first_bytes(first_bytes(message, 1), 2);
  return !op.empty() && op.front() > ' ';
}

/// The three binary files share field numbers, and differ in how deep the nodes lie.
inline Holds binary_root(std::string_view bytes) {
  if (last_int(bytes, 1) != 0) return Holds::saved_model;
  if (starts_with_node(bytes)) return Holds::graph;
  if (starts_with_node(first_bytes(bytes, 2))) return Holds::meta_graph;
  const bool unversioned = first_bytes(bytes, 1).empty() && starts_with_node(first_bytes(first_bytes(bytes, 2), 2));
  if (unversioned) return Holds::saved_model;
  // Left: a MetaGraph cut short after its header, whose list of ops is field 2, or a graph with a faulty first node.
  return first_bytes(first_bytes(bytes, 1), 2).empty() ? Holds::graph : Holds::meta_graph;
}

/// `owner` keeps `bytes` alive. Damage is thrown as `protozero::exception`.
inline ModelFile read_model_file(std::string_view bytes, std::shared_ptr<const void> owner,
                                 const ImportLimits& limits) {
  ModelFile file;
  file.owner = std::move(owner);
  const ModelFormat format = model_format(bytes);
  if (format != ModelFormat::tensorflow && format != ModelFormat::tensorflow_text)
    fail_import(std::string("the file is ") + (format == ModelFormat::onnx ? "an ONNX" : "a Keras") +
                " model, not a TensorFlow graph; import_model opens it");
  const Holds root = format == ModelFormat::tensorflow ? binary_root(bytes) : text_root(bytes).value_or(Holds::graph);
  if (format == ModelFormat::tensorflow_text) {
    const auto binary = std::make_shared<const std::string>(TextTranslator(bytes).translate(root));
    bytes = *binary;
    file.owner = binary;
  }
  if (root == Holds::graph) read_graph(bytes, limits, file);
  if (root == Holds::meta_graph) read_meta_graph(bytes, limits, file);
  if (root == Holds::saved_model) read_saved_model(bytes, limits, file);
  if (file.nodes.empty()) fail_import("the file holds no TensorFlow nodes; it may be truncated, or of another format");
  return file;
}

}  // namespace flopwise::detail::tf
