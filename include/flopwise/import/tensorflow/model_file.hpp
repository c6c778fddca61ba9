// What a GraphDef, MetaGraph or SavedModel holds, whichever it is and in either encoding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/lower/limits.hpp"
#include "flopwise/import/tensorflow/messages.hpp"
#include "flopwise/import/tensorflow/text_format.hpp"

namespace flopwise::detail::tf {

struct ModelFile {
  std::shared_ptr<const void> owner;  ///< Keeps alive the bytes that all the rest views.
  const MappedFile* large = nullptr;  ///< Set if the nodes are copied out, so that the pages around them can go.
  std::deque<std::string> copies;
  bool saved_model = false;
  bool legacy_shapes = false;  ///< Up to version 21, an open shape was written like a scalar's.
  std::vector<NodeDef> nodes;
  std::unordered_map<std::string_view, std::string_view> functions;  ///< FunctionDefs by name, read when called.
  std::vector<Entry> signatures;
  std::vector<Entry> collections;
  std::string_view saver;
  std::string_view object_graph;
};

inline constexpr std::size_t large_file = std::size_t{4} << 20U;

/// A node that views only `file.copies`, but for the values of a large constant.
inline NodeDef copy_node(std::string_view message, ModelFile& file) {
  constexpr std::size_t large_tensor = 512;
  const auto keep = [&](std::string_view bytes) { return std::string_view(file.copies.emplace_back(bytes)); };
  if (message.size() <= large_tensor) return read_node(keep(message));
  NodeDef node = read_node(message);
  node.name = keep(node.name);
  node.op = keep(node.op);
  for (std::string_view& input : node.inputs) input = keep(input);
  for (auto& [key, value] : node.attributes) {
    key = keep(key);
    const std::string_view tensor = key == "value" ? last_bytes(value, 8) : std::string_view{};
    if (key == "value") node.bulk = tensor;
    if (tensor.empty()) {
      value = keep(value);
      continue;
    }
    std::string outline;
    protozero::pbf_writer writer(outline);
    writer.add_int64(1, last_int(tensor, 1));
    writer.add_bytes(2, std::string(last_bytes(tensor, 2)));
    protozero::pbf_writer(file.copies.emplace_back()).add_bytes(8, outline);
    value = file.copies.back();
  }
  return node;
}

inline void read_graph(std::string_view graph, const ImportLimits& limits, ModelFile& file) {
  std::size_t passed = 0;
  for (auto reader = fields_of(graph); reader.next();) {
    if (reader.tag_and_type() == bytes_field(1)) {
      const std::string_view node = take_bytes(reader);
      file.nodes.push_back(file.large != nullptr ? copy_node(node, file) : read_node(node));
      passed += node.size();
      if (file.large != nullptr && passed > large_file) file.large->release_pages();
      if (passed > large_file) passed = 0;
      check_node_count(file.nodes.size(), limits);
    } else if (reader.tag_and_type() == bytes_field(2)) {
      for (const auto function : all_bytes(take_bytes(reader), 1))
        file.functions[last_bytes(last_bytes(function, 1), 1)] = function;
    } else if (reader.tag_and_type() == bytes_field(4)) {
      file.legacy_shapes = last_int(take_bytes(reader), 1) <= 21;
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
  if (starts_with_node(bytes)) return Holds::graph;
  if (last_int(bytes, 1) != 0) return Holds::saved_model;
  if (starts_with_node(first_bytes(bytes, 2))) return Holds::meta_graph;
  const bool unversioned = first_bytes(bytes, 1).empty() && starts_with_node(first_bytes(first_bytes(bytes, 2), 2));
  if (unversioned) return Holds::saved_model;
  // Left: a MetaGraph cut short after its header, whose list of ops is field 2, or a graph with a faulty first node.
  return first_bytes(first_bytes(bytes, 1), 2).empty() ? Holds::graph : Holds::meta_graph;
}

/// `bytes` are those of `mapped`, if that is given. Damage is thrown as `protozero::exception`.
inline ModelFile read_model_file(std::string_view bytes, const std::shared_ptr<const MappedFile>& mapped,
                                 const ImportLimits& limits) {
  ModelFile file;
  file.owner = mapped;
  if (bytes.size() > large_file) file.large = mapped.get();
  const ModelFormat format = model_format(bytes);
  if (format != ModelFormat::tensorflow && format != ModelFormat::tensorflow_text)
    fail_import(std::string("the file is ") +
                (format == ModelFormat::onnx                                                 ? "an ONNX"
                 : format == ModelFormat::tflite                                             ? "a TensorFlow Lite"
                 : format == ModelFormat::torch_archive || format == ModelFormat::torch_json ? "a PyTorch"
                                                                                             : "a Keras") +
                " model, not a TensorFlow graph; import_model opens it");
  const Holds root = format == ModelFormat::tensorflow ? binary_root(bytes) : text_root(bytes).value_or(Holds::graph);
  if (format == ModelFormat::tensorflow_text) {
    const auto binary = std::make_shared<const std::string>(TextTranslator(bytes).translate(root));
    bytes = *binary;
    file.owner = binary;
    file.large = nullptr;
  }
  if (root == Holds::graph) read_graph(bytes, limits, file);
  if (root == Holds::meta_graph) read_meta_graph(bytes, limits, file);
  if (root == Holds::saved_model) read_saved_model(bytes, limits, file);
  if (file.nodes.empty()) fail_import("the file holds no TensorFlow nodes; it may be truncated, or of another format");
  return file;
}

}  // namespace flopwise::detail::tf
