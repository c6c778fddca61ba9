// The messages of onnx.proto that an export needs, and their encoding. Field numbers are those of that file.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/element_type.hpp"

namespace flopwise::detail::onnx_export {

/// Sizes, axes or indices. Among the sizes of a tensor, -k stands for k times the open batch, so that the product of
/// some sizes is again such a size.
using Dims = std::vector<Dim>;
using Name = std::string;
using Names = std::vector<Name>;

inline constexpr ElementType real_type = ElementType::float32;

/// A tensor of the file.
struct Value {
  Name name{};
  Dims dims{};
  ElementType type = real_type;

  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  /// A negative axis counts from the end.
  [[nodiscard]] Dim dim(Dim axis) const { return dims.at(static_cast<std::size_t>(axis < 0 ? axis + rank() : axis)); }
};

/// The type in which the file holds values of this one.
constexpr ElementType storable(ElementType type) {
  if (is_float(type)) return real_type;
  return type == ElementType::int4 ? ElementType::int8 : type == ElementType::uint4 ? ElementType::uint8 : type;
}

/// `TensorProto.DataType` of a storable type.
constexpr int type_code(ElementType type) {
  switch (type) {
    case ElementType::uint8: return 2;
    case ElementType::int8: return 3;
    case ElementType::uint16: return 4;
    case ElementType::int16: return 5;
    case ElementType::int32: return 6;
    case ElementType::int64: return 7;
    case ElementType::boolean: return 9;
    case ElementType::uint32: return 12;
    case ElementType::uint64: return 13;
    default: return 1;
  }
}

/// The values as `raw_data`. A double cannot hold the largest 64-bit integers, and stands for them by rounding up.
inline std::string raw_data(std::span<const double> values, ElementType type) {
  static_assert(std::endian::native == std::endian::little, "ONNX's tensors are little-endian");
  const auto width = static_cast<std::size_t>(bit_size(type) / 8);
  std::string bytes(values.size() * width, '\0');
  char* next = bytes.data();
  for (const double *value = values.data(), *end = value + values.size(); value != end; ++value, next += width) {
    if (type == real_type) {
      const auto narrow = static_cast<float>(*value);
      std::memcpy(next, &narrow, sizeof narrow);
      continue;
    }
    std::uint64_t bits = 0;
    if (*value < 0)
      bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(std::max(*value, -0x1p63)));
    else if (const bool wide = type == ElementType::uint64; *value >= (wide ? 0x1p64 : 0x1p63))
      bits = ~std::uint64_t{0} >> (wide ? 0 : 1);
    else if (*value > 0)
      bits = static_cast<std::uint64_t>(*value);
    std::memcpy(next, &bits, width);
  }
  return bytes;
}

/// A `TensorProto` without its values.
inline std::string tensor_head(const Value& value) {
  std::string bytes;
  protozero::pbf_writer tensor(bytes);
  for (const Dim size : value.dims) tensor.add_int64(1, size);
  tensor.add_int32(2, type_code(value.type));
  if (!value.name.empty()) tensor.add_string(8, value.name);
  return bytes;
}

inline constexpr protozero::pbf_tag_type raw_data_field = 9;

inline std::string tensor_message(const Dims& dims, ElementType type, const std::string& raw) {
  std::string bytes = tensor_head({"", dims, type});
  protozero::pbf_writer(bytes).add_bytes(raw_data_field, raw);
  return bytes;
}

/// A `ValueInfoProto`. Inside a loop's body the shape is left to inference.
inline std::string value_info(const Value& value, bool with_shape = true) {
  std::string shape, tensor, type, info;
  for (const Dim size : value.dims) {
    std::string axis;
    if (size >= 0)
      protozero::pbf_writer(axis).add_int64(1, size);
    else
      protozero::pbf_writer(axis).add_string(2, size == -1 ? "batch" : std::to_string(-size) + "*batch");
    protozero::pbf_writer(shape).add_message(1, axis);
  }
  protozero::pbf_writer(tensor).add_int32(1, type_code(value.type));
  if (with_shape) protozero::pbf_writer(tensor).add_message(2, shape);
  protozero::pbf_writer(type).add_message(1, tensor);
  protozero::pbf_writer(info).add_string(1, value.name);
  protozero::pbf_writer(info).add_message(2, type);
  return info;
}

/// An `AttributeProto`. The type of the value decides that of the attribute.
class Setting {
 public:
  /// The field of a message that is encoded already.
  enum class Message : std::uint8_t { tensor = 5, graph = 6 };

  Setting(const char* name, Dim value) { start(name, 2).add_int64(3, value); }
  Setting(const char* name, int value) : Setting(name, Dim{value}) {}
  Setting(const char* name, bool value) : Setting(name, Dim{value ? 1 : 0}) {}
  Setting(const char* name, double value) { start(name, 1).add_float(2, static_cast<float>(value)); }
  Setting(const char* name, const char* value) { start(name, 3).add_string(4, value); }
  Setting(const char* name, const Dims& values) {
    protozero::pbf_writer field = start(name, 7);
    for (const Dim value : values) field.add_int64(8, value);
  }
  Setting(const char* name, const std::vector<double>& values) {
    protozero::pbf_writer field = start(name, 6);
    for (const double value : values) field.add_float(7, static_cast<float>(value));
  }
  Setting(const char* name, const Names& values) {
    protozero::pbf_writer field = start(name, 8);
    for (const Name& value : values) field.add_string(9, value);
  }
  Setting(const char* name, Message kind, const std::string& message) {
    start(name, kind == Message::tensor ? 4 : 5).add_message(static_cast<protozero::pbf_tag_type>(kind), message);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  protozero::pbf_writer start(const char* name, int type) {
    protozero::pbf_writer field(bytes_);
    field.add_string(1, name);
    field.add_int32(20, type);
    return field;
  }

  std::string bytes_;
};

using Settings = std::vector<Setting>;

/// A `NodeProto`. An empty name is an optional input that is left out.
struct FileNode {
  Name name{};
  const char* type = "";
  Names inputs{};
  Names outputs{};
  Settings settings{};
};

/// A `GraphProto` without initializers. Its inputs and outputs are `value_info` messages.
inline std::string graph_message(const Name& name, const std::vector<FileNode>& nodes,
                                 const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  std::string bytes;
  protozero::pbf_writer graph(bytes);
  for (const FileNode& node : nodes) {
    protozero::pbf_writer entry(graph, 1);
    for (const Name& input : node.inputs) entry.add_string(1, input);
    for (const Name& output : node.outputs) entry.add_string(2, output);
    entry.add_string(3, node.name);
    entry.add_string(4, node.type);
    for (const Setting& setting : node.settings) entry.add_message(5, setting.bytes());
  }
  graph.add_string(2, name);
  for (const std::string& input : inputs) graph.add_message(11, input);
  for (const std::string& output : outputs) graph.add_message(12, output);
  return bytes;
}

/// What comes before a field of that many bytes, for one that is streamed.
inline std::string field_head(protozero::pbf_tag_type field, std::uint64_t length) {
  constexpr std::uint64_t length_delimited = 2;
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, std::uint64_t{field} << 3U | length_delimited);
  protozero::add_varint_to_buffer(&bytes, length);
  return bytes;
}

}  // namespace flopwise::detail::onnx_export
