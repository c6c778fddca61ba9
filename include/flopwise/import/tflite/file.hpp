// A TensorFlow Lite file as plain records, with every index checked. Weights are pointed to, and never read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/tflite/schema.hpp"
#include "flopwise/import/tflite/table.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail::tflite {

/// The index of an optional input that was left out.
inline constexpr std::int64_t absent = -1;

struct Buffer {
  Table table;
  std::string_view data;
  bool past_the_flatbuffer = false;
};

struct Tensor {
  std::string name;  ///< `#52` for tensor 52 if it has none.
  Dims shape;        ///< As stored, so with 1 for a free axis.
  Dims signature;    ///< With -1 for a free axis. Empty if it has none.
  TensorType type = TensorType::float32;
  std::size_t buffer = 0;
  std::string_view data;  ///< Its buffer's bytes. A tensor that has any is a constant.
  bool variable = false;
  Table table, quantization, sparsity;
};

struct Operator {
  std::string_view name;                ///< Such as `CONV_2D` or `CUSTOM:ethos-u`.
  Dims inputs, outputs, intermediates;  ///< Tensors of its subgraph, or `absent`.
  Table options;                        ///< From either of the schema's two unions.
  std::string_view custom_options;
};

struct Subgraph {
  std::string_view name;
  std::vector<Tensor> tensors;
  Dims inputs, outputs;
  std::vector<Operator> operators;

  [[nodiscard]] const Tensor& tensor(std::int64_t index) const { return tensors.at(static_cast<std::size_t>(index)); }
};

/// A named entry point. Its inputs and outputs have names of their own.
struct Signature {
  struct Port {
    std::string_view name;
    std::int64_t tensor = 0;
  };
  std::string_view key;
  std::size_t subgraph = 0;
  std::vector<Port> inputs, outputs;
};

struct Metadata {
  Table table;
  std::string_view name;
  std::size_t buffer = 0;
};

/// The bytes must start at a multiple of 8, and outlive this. It has at least one subgraph.
class File {
 public:
  File(std::string_view bytes, const ImportLimits& limits) : flat_(std::make_unique<FlatFile>(bytes, limits)) {
    if (bytes.size() < 8 || bytes.substr(4, 4) != "TFL3")
      refuse_file("the file is not a TensorFlow Lite model: it lacks the mark TFL3");
    model = Table::root(*flat_);
    if (const auto version = model.scalar<std::uint32_t>(0); version != 3)
      refuse_file("the TensorFlow Lite file has version " + std::to_string(version) + " of the schema, and not 3");
    for (const Table& code : model.tables(1)) op_names_.push_back(op_name(code));
    for (const Table& buffer : model.tables(4)) buffers.push_back(read_buffer(buffer));
    for (const Table& subgraph : model.tables(2)) subgraphs.push_back(read_subgraph(subgraph));
    if (subgraphs.empty()) refuse_file("the TensorFlow Lite file has no subgraph");
    for (const Table& entry : model.tables(6))
      metadata.push_back({entry, entry.text(0), checked(entry.scalar<std::uint32_t>(1), buffers.size(), "buffer")});
    for (const Table& signature : model.tables(7)) signatures.push_back(read_signature(signature));
  }

  [[nodiscard]] std::string_view bytes() const { return flat_->bytes(); }

  /// Accounts for a list that is made from the file's.
  void spend(std::size_t count) const { flat_->spend(count); }

  /// The subgraph that an op's options name.
  [[nodiscard]] std::size_t subgraph_index(std::int64_t index) const {
    return checked(index, subgraphs.size(), "subgraph");
  }

  Table model;
  std::vector<Buffer> buffers;
  std::vector<Subgraph> subgraphs;
  std::vector<Metadata> metadata;
  std::vector<Signature> signatures;

 private:
  static std::size_t checked(std::int64_t index, std::size_t count, const char* noun) {
    if (index < 0 || static_cast<std::size_t>(index) >= count)
      refuse_file("the TensorFlow Lite file is damaged: it names " + std::string(noun) + ' ' + std::to_string(index) +
                  ", but has " + std::to_string(count));
    return static_cast<std::size_t>(index);
  }

  /// Old files have only the narrow field, and new ones put 127 there if the code does not fit.
  static std::string op_name(const Table& code) {
    std::string name = builtin_name(std::max<std::int32_t>(code.scalar<std::int8_t>(0), code.scalar<std::int32_t>(3)));
    return name == "CUSTOM" ? name + ':' + abridged(code.text(1), 200) : name;
  }

  /// The verifier knows nothing of bytes past the FlatBuffer.
  [[nodiscard]] std::string_view bytes_past(std::uint64_t offset, std::uint64_t size) const {
    if (offset > bytes().size() || size > bytes().size() - offset)
      refuse_file("the TensorFlow Lite file is cut short or damaged: a buffer of " + std::to_string(size) +
                  " bytes at " + std::to_string(offset) + " passes its end at " + std::to_string(bytes().size()));
    return bytes().substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
  }

  [[nodiscard]] Buffer read_buffer(const Table& buffer) const {
    const auto offset = buffer.scalar<std::uint64_t>(1);
    if (offset <= 1) return {buffer, buffer.bytes(0)};
    return {buffer, bytes_past(offset, buffer.scalar<std::uint64_t>(2)), true};
  }

  [[nodiscard]] Tensor read_tensor(const Table& table, std::size_t index) const {
    const std::string_view name = table.text(3);
    const auto buffer = table.scalar<std::uint32_t>(2);
    // Buffer 0 is the empty one, which a file without weights may leave out.
    const bool listed = buffer != 0 || !buffers.empty();
    return {.name = name.empty() ? '#' + std::to_string(index) : std::string(name),
            .shape = table.integers(0),
            .signature = table.integers(7),
            .type = static_cast<TensorType>(table.scalar<std::uint8_t>(1)),
            .buffer = buffer,
            .data = listed ? buffers[checked(buffer, buffers.size(), "buffer")].data : std::string_view(),
            .variable = table.flag(5),
            .table = table,
            .quantization = table.table(4),
            .sparsity = table.table(6)};
  }

  static Dims tensor_list(const Table& table, int field, const Subgraph& subgraph, bool optional) {
    Dims indices = table.integers(field);
    for (const std::int64_t index : indices)
      if (!optional || index != absent) checked(index, subgraph.tensors.size(), "tensor");
    return indices;
  }

  [[nodiscard]] Operator read_operator(const Table& table, const Subgraph& subgraph) const {
    const auto large_options = table.scalar<std::uint64_t>(9);
    return {.name = op_names_[checked(table.scalar<std::uint32_t>(0), op_names_.size(), "operator code")],
            .inputs = tensor_list(table, 1, subgraph, true),
            .outputs = tensor_list(table, 2, subgraph, true),
            .intermediates = tensor_list(table, 8, subgraph, true),
            .options = table.table(table.scalar<std::uint8_t>(11) != 0 ? 12 : 4),
            .custom_options =
                large_options > 1 ? bytes_past(large_options, table.scalar<std::uint64_t>(10)) : table.bytes(5)};
  }

  [[nodiscard]] Subgraph read_subgraph(const Table& table) const {
    Subgraph subgraph;
    subgraph.name = table.text(4);
    const std::vector<Table> tensors = table.tables(0), ops = table.tables(3);
    subgraph.tensors.reserve(tensors.size());
    subgraph.operators.reserve(ops.size());
    for (const Table& tensor : tensors) subgraph.tensors.push_back(read_tensor(tensor, subgraph.tensors.size()));
    subgraph.inputs = tensor_list(table, 1, subgraph, false);
    subgraph.outputs = tensor_list(table, 2, subgraph, false);
    for (const Table& op : ops) subgraph.operators.push_back(read_operator(op, subgraph));
    return subgraph;
  }

  [[nodiscard]] Signature read_signature(const Table& table) const {
    const std::size_t subgraph = subgraph_index(table.scalar<std::uint32_t>(4));
    const auto ports = [&](int field) {
      std::vector<Signature::Port> list;
      for (const Table& port : table.tables(field)) {
        list.push_back({port.text(0), port.scalar<std::uint32_t>(1)});
        checked(list.back().tensor, subgraphs[subgraph].tensors.size(), "tensor");
      }
      return list;
    };
    return {table.text(2), subgraph, ports(0), ports(1)};
  }

  std::unique_ptr<FlatFile> flat_;
  std::vector<std::string> op_names_;
};

/// What an import has inferred of a file's tensors.
struct InferredShapes {
  /// By subgraph and tensor: the shape with the most elements that it had. Absent if no node that was walked made it.
  std::vector<std::vector<std::optional<Dims>>> largest;
  bool resized = false;  ///< Whether an input was given another shape than the stored one.
};

}  // namespace flopwise::detail::tflite
