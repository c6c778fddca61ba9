#pragma once
// Reads the messages of onnx.proto. The numbers in each `switch` are that file's field numbers.
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/io/proto.hpp"
#include "flopwise/import/lower/limits.hpp"
#include "flopwise/import/onnx/file.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail::onnx {

inline std::string_view standard_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// A `StringStringEntryProto`.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 1: entry.first = in.bytes(); break;
      case 2: entry.second = in.bytes(); break;
      default: in.skip();
    }
  return entry;
}

inline StoredTensor read_tensor(std::string_view message) {
  StoredTensor tensor{.message = message};
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 1: in.append_integers(tensor.shape); break;
      case 2: tensor.type = data_type(in.integer()); break;
      case 8: tensor.name = in.bytes(); break;
      case 14: tensor.external = in.integer() == 1; break;
      default: in.skip();
    }
  return tensor;
}

inline StoredTensor read_sparse_tensor(std::string_view message) {
  StoredTensor values;
  Dims shape;
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 1: values = read_tensor(in.bytes()); break;
      case 3: in.append_integers(shape); break;
      default: in.skip();
    }
  return {values.name, std::move(shape), values.type, message, values.external, true};
}

inline std::vector<DeclaredAxis> read_axes(std::string_view shape) {
  std::vector<DeclaredAxis> axes;
  for (ProtoReader dims(shape); dims.next();) {
    if (dims.field() != 1) {
      dims.skip();
      continue;
    }
    DeclaredAxis& axis = axes.emplace_back();
    for (ProtoReader in(dims.bytes()); in.next();) switch (in.field()) {
        case 1: axis.size = in.integer(); break;
        case 2: axis.name = in.bytes(); break;
        default: in.skip();
      }
    if (axis.name == "?") axis.name.clear();  // some converters' word for "unnamed": two such axes need not agree
  }
  return axes;
}

inline void read_type(std::string_view message, ValueInfo& info) {
  for (ProtoReader type(message); type.next();) {
    if (type.field() != 1 && type.field() != 8) {
      info.is_tensor = info.is_tensor && type.field() == 6;
      type.skip();
      continue;
    }
    for (ProtoReader in(type.bytes()); in.next();) switch (in.field()) {
        case 1: info.type = data_type(in.integer()); break;
        case 2: info.axes = read_axes(in.bytes()); break;
        default: in.skip();
      }
  }
}

inline ValueInfo read_value_info(std::string_view message) {
  ValueInfo info;
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 1: info.name = in.bytes(); break;
      case 2: read_type(in.bytes(), info); break;
      default: in.skip();
    }
  return info;
}

inline void read_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  std::int64_t version = 0;
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 1: domain = standard_domain(in.bytes()); break;
      case 2: version = in.integer(); break;
      default: in.skip();
    }
  opsets[domain] = version;
}

/// Calls `use` with each name that a node reads, through its subgraphs too.
template <class Use>
void for_each_read(const FileNode& node, Use&& use) {
  for (const std::string_view name : node.inputs)
    if (!name.empty()) use(name);
  for (const Attribute& attribute : node.attributes)
    if (attribute.graph)
      for (const std::string_view name : attribute.graph->captures) use(name);
}

inline void find_captures(FileGraph& graph) {
  std::unordered_set<std::string_view> seen;
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const StoredTensor& tensor : graph.initializers) seen.insert(tensor.name);
  for (const FileNode& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) graph.captures.push_back(name);
  };
  for (const FileNode& node : graph.nodes) for_each_read(node, use);
  for (const ValueInfo& output : graph.outputs) use(output.name);
}

/// Reads the messages that nest, within the limits.
class ModelReader {
 public:
  ModelReader(const ImportLimits& limits, const MappedFile* file) : limits_(limits), file_(file) {}

  FileModel read_model(std::string_view message) {
    FileModel model;
    bool has_graph = false;
    for (ProtoReader in(message); in.next();) switch (in.field()) {
        case 7:
          read_graph(in.bytes(), model.graph, 0);
          has_graph = true;
          break;
        case 8: read_opset(in.bytes(), model.opsets); break;
        case 25: read_function(in.bytes(), model); break;
        default: in.skip();
      }
    if (!has_graph)
      fail_import("the file has no ONNX graph: it is truncated, or holds something else, such as a tensor");
    if (model.opsets.empty())
      fail_import("the ONNX file names no operator set: it is truncated, or older than opset 7");
    return model;
  }

 private:
  void read_graph(std::string_view message, FileGraph& graph, int depth) {
    check_nesting(depth, limits_);
    for (ProtoReader in(message); in.next();) switch (in.field()) {
        case 1: graph.nodes.push_back(read_node(in.bytes(), depth)); break;
        case 5: graph.initializers.push_back(read_initializer(in.bytes())); break;
        case 11: graph.inputs.push_back(read_value_info(in.bytes())); break;
        case 12: graph.outputs.push_back(read_value_info(in.bytes())); break;
        case 13: graph.value_infos.push_back(in.bytes()); break;
        case 15: graph.initializers.push_back(read_sparse_tensor(in.bytes())); break;
        default: in.skip();
      }
  }

  /// Touching one byte can map megabytes of the weights around it. So what counting needs is copied out, a name and
  /// the values of a small tensor, and the pages are let go as the reader passes them.
  StoredTensor read_initializer(std::string_view message) {
    constexpr std::size_t small_tensor = 1 << 10, stretch = 1 << 20;
    StoredTensor tensor = read_tensor(message);
    if (file_ == nullptr || file_->bytes().size() < 8 * stretch) return tensor;
    const bool small = message.size() <= small_tensor;
    tensor.copy = std::make_shared<const std::string>(std::string(tensor.name).append(small ? message : ""));
    const std::string_view copied = *tensor.copy;
    tensor.name = copied.substr(0, tensor.name.size());
    if (small) tensor.message = copied.substr(tensor.name.size());
    if ((passed_ += message.size()) > stretch) {
      file_->release_pages();
      passed_ = 0;
    }
    return tensor;
  }

  FileNode read_node(std::string_view message, int depth) {
    check_node_count(++nodes_, limits_);
    FileNode node;
    node.inputs.reserve(2);
    for (ProtoReader in(message); in.next();) switch (in.field()) {
        case 1: node.inputs.push_back(in.bytes()); break;
        case 2: node.outputs.push_back(in.bytes()); break;
        case 3: node.name = in.bytes(); break;
        case 4: node.op = in.bytes(); break;
        case 5: node.attributes.push_back(read_attribute(in.bytes(), depth)); break;
        case 7: node.domain = standard_domain(in.bytes()); break;
        case 8: node.overload = in.bytes(); break;
        case 9:
          if (const auto [key, value] = read_entry(in.bytes()); key == "pkg.torch.onnx.name_scopes")
            node.name_scopes = value;
          break;
        default: in.skip();
      }
    return node;
  }

  Attribute read_attribute(std::string_view message, int depth) {
    Attribute attribute;
    std::int64_t type = 0;
    for (ProtoReader in(message); in.next();) switch (in.field()) {
        case 1: attribute.name = in.bytes(); break;
        case 2:
        case 7: in.append_float32s(attribute.reals); break;
        case 3:
        case 8: in.append_integers(attribute.integers); break;
        case 4:
        case 9: attribute.strings.push_back(in.bytes()); break;
        case 5: attribute.tensor = std::make_shared<StoredTensor>(read_tensor(in.bytes())); break;
        case 6: attribute.graph = read_subgraph(in.bytes(), depth + 1); break;
        case 20: type = in.integer(); break;
        case 21: attribute.reference = in.bytes(); break;
        case 22: attribute.tensor = std::make_shared<StoredTensor>(read_sparse_tensor(in.bytes())); break;
        default: in.skip();
      }
    // A proto3 writer leaves out a zero or an empty string.
    if (type == 1 && attribute.reals.empty()) attribute.reals.push_back(0);
    if (type == 2 && attribute.integers.empty()) attribute.integers.push_back(0);
    if (type == 3 && attribute.strings.empty()) attribute.strings.emplace_back();
    return attribute;
  }

  std::shared_ptr<const FileGraph> read_subgraph(std::string_view message, int depth) {
    auto graph = std::make_shared<FileGraph>();
    read_graph(message, *graph, depth);
    find_captures(*graph);
    return graph;
  }

  void read_function(std::string_view message, FileModel& model) {
    FileFunction function;
    std::string_view name, domain, overload;
    for (ProtoReader in(message); in.next();) switch (in.field()) {
        case 1: name = in.bytes(); break;
        case 4: function.body.inputs.push_back({.name = in.bytes()}); break;
        case 5: function.body.outputs.push_back({.name = in.bytes()}); break;
        case 7: function.body.nodes.push_back(read_node(in.bytes(), 0)); break;
        case 9: read_opset(in.bytes(), function.opsets); break;
        case 10: domain = standard_domain(in.bytes()); break;
        case 11: function.defaults.push_back(read_attribute(in.bytes(), 0)); break;
        case 13: overload = in.bytes(); break;
        default: in.skip();
      }
    model.functions[{domain, name, overload}] = std::move(function);
  }

  ImportLimits limits_;
  const MappedFile* file_;
  std::size_t nodes_ = 0, passed_ = 0;
};

/// The model in `bytes`, which must outlive it. `file` is where they are mapped from, if anywhere.
inline FileModel read_model(std::string_view bytes, const ImportLimits& limits, const MappedFile* file = nullptr) {
  return reading_protobuf("ONNX file", [&] { return ModelReader(limits, file).read_model(bytes); });
}

}  // namespace flopwise::detail::onnx
