// The small messages of TensorFlow's files: shapes, tensors, attributes and nodes.
// Everything here views the file's bytes; attributes are decoded when asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail::tf {

/// The key under which `pbf_reader::tag_and_type()` reports a string, bytes or message field.
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

/// The same for an integer, bool or enum field.
constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

inline protozero::pbf_reader fields_of(std::string_view message) { return {message.data(), message.size()}; }

inline std::string_view take_bytes(protozero::pbf_reader& reader) {
  const auto view = reader.get_view();
  return {view.data(), view.size()};
}

/// Every occurrence of a string, bytes or message field.
inline std::vector<std::string_view> all_bytes(std::string_view message, std::uint32_t number) {
  std::vector<std::string_view> found;
  for (auto reader = fields_of(message); reader.next(number, protozero::pbf_wire_type::length_delimited);)
    found.push_back(take_bytes(reader));
  return found;
}

/// The last occurrence, which is the one that counts; empty if there is none.
inline std::string_view last_bytes(std::string_view message, std::uint32_t number) {
  std::string_view found;
  for (auto reader = fields_of(message); reader.next(number, protozero::pbf_wire_type::length_delimited);)
    found = take_bytes(reader);
  return found;
}

/// A repeated integer field, packed or not.
inline Dims all_ints(std::string_view message, std::uint32_t number) {
  Dims found;
  for (auto reader = fields_of(message); reader.next(number);) {
    if (reader.tag_and_type() == varint_field(number)) {
      found.push_back(reader.get_int64());
    } else if (reader.tag_and_type() == bytes_field(number)) {
      for (const std::int64_t value : reader.get_packed_int64()) found.push_back(value);
    } else {
      reader.skip();
    }
  }
  return found;
}

/// A single integer field; zero if absent, as in every proto3 message.
inline std::int64_t last_int(std::string_view message, std::uint32_t number) {
  std::int64_t found = 0;
  for (auto reader = fields_of(message); reader.next(number, protozero::pbf_wire_type::varint);)
    found = reader.get_int64();
  return found;
}

/// A repeated float or double field, packed or not.
inline std::vector<double> all_reals(std::string_view message, std::uint32_t number, bool wide) {
  std::vector<double> found;
  for (auto reader = fields_of(message); reader.next(number);) {
    const auto wire = reader.wire_type();
    if (wire == protozero::pbf_wire_type::fixed32) {
      found.push_back(static_cast<double>(reader.get_float()));
    } else if (wire == protozero::pbf_wire_type::fixed64) {
      found.push_back(reader.get_double());
    } else if (wire != protozero::pbf_wire_type::length_delimited) {
      reader.skip();
    } else if (wide) {
      for (const double value : reader.get_packed_double()) found.push_back(value);
    } else {
      for (const float value : reader.get_packed_float()) found.push_back(static_cast<double>(value));
    }
  }
  return found;
}

/// One entry of a protobuf map whose keys are strings.
struct Entry {
  std::string_view key;
  std::string_view value;
};

inline Entry read_entry(std::string_view message) {
  Entry entry;
  for (auto reader = fields_of(message); reader.next();) {
    if (reader.tag_and_type() == bytes_field(1)) {
      entry.key = take_bytes(reader);
    } else if (reader.tag_and_type() == bytes_field(2)) {
      entry.value = take_bytes(reader);
    } else {
      reader.skip();
    }
  }
  return entry;
}

inline std::vector<Entry> all_entries(std::string_view message, std::uint32_t number) {
  std::vector<Entry> entries;
  for (const auto bytes : all_bytes(message, number)) entries.push_back(read_entry(bytes));
  return entries;
}

/// The axes of a TensorShapeProto, -1 where open; nothing if even the rank is unknown.
inline std::optional<Dims> read_shape(std::string_view message) {
  if (last_int(message, 3) != 0) return std::nullopt;
  Dims axes;
  for (const auto axis : all_bytes(message, 2)) axes.push_back(last_int(axis, 1));
  return axes;
}

/// A NodeDef. SavedModels omit attributes that have their default value, so each accessor takes it.
struct NodeDef {
  std::string_view name;
  std::string_view op;
  std::vector<std::string_view> inputs;
  std::vector<Entry> attributes;
  std::string_view bulk{};  ///< A large constant's whole tensor, if `value` was cut down to its type and shape.

  /// The serialized AttrValue of that name.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    for (auto entry = attributes.rbegin(); entry != attributes.rend(); ++entry)
      if (entry->key == key) return entry->value;
    return std::nullopt;
  }

  [[nodiscard]] std::int64_t integer(std::string_view key, std::int64_t otherwise = 0) const {
    const auto value = find(key);
    return value ? last_int(*value, 3) : otherwise;
  }

  [[nodiscard]] bool flag(std::string_view key, bool otherwise = false) const {
    const auto value = find(key);
    return value ? last_int(*value, 5) != 0 : otherwise;
  }

  [[nodiscard]] double real(std::string_view key, double otherwise) const {
    const auto value = find(key);
    if (!value) return otherwise;
    const auto reals = all_reals(*value, 4, false);
    return reals.empty() ? 0.0 : reals.back();
  }

  [[nodiscard]] std::string_view text(std::string_view key, std::string_view otherwise = {}) const {
    const auto value = find(key);
    return value ? last_bytes(*value, 2) : otherwise;
  }

  /// A DataType attribute, as its number.
  [[nodiscard]] std::int64_t data_type(std::string_view key, std::int64_t otherwise) const {
    const auto value = find(key);
    return value ? last_int(*value, 6) : otherwise;
  }

  [[nodiscard]] std::optional<Dims> shape(std::string_view key) const {
    const auto value = find(key);
    return value ? read_shape(last_bytes(*value, 7)) : std::nullopt;
  }

  /// The name in a function attribute.
  [[nodiscard]] std::string_view function(std::string_view key) const {
    return last_bytes(last_bytes(find(key).value_or(""), 10), 1);
  }

  /// The serialized ListValue of that name; empty if absent.
  [[nodiscard]] std::string_view list(std::string_view key) const { return last_bytes(find(key).value_or(""), 1); }

  [[nodiscard]] Dims integers(std::string_view key) const { return all_ints(list(key), 3); }
};

inline NodeDef read_node(std::string_view message) {
  NodeDef node;
  for (auto reader = fields_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): node.name = take_bytes(reader); break;
      case bytes_field(2): node.op = take_bytes(reader); break;
      case bytes_field(3): node.inputs.push_back(take_bytes(reader)); break;
      case bytes_field(5): node.attributes.push_back(read_entry(take_bytes(reader))); break;
      default: reader.skip();
    }
  }
  return node;
}

}  // namespace flopwise::detail::tf
