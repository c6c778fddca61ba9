#pragma once
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

/// Walks the fields of one protobuf message. protozero only asserts that a field is read as its own wire type; this
/// checks it, since the bytes come from anywhere. After `next()`, call exactly one reading function or `skip()`.
/// Damage is thrown as `protozero::exception`: read inside `reading_protobuf`.
class ProtoReader {
 public:
  explicit ProtoReader(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  [[nodiscard]] std::uint32_t field() const { return reader_.tag(); }
  [[nodiscard]] bool holds_bytes() const { return holds(Wire::length_delimited); }
  void skip() { reader_.skip(); }

  /// A string, bytes or a nested message, as a view of the input.
  std::string_view bytes() {
    const protozero::data_view view = as(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  /// Any varint: int32, int64, uint64, bool or enum.
  std::int64_t integer() { return as(Wire::varint).get_int64(); }
  float float32() { return as(Wire::fixed32).get_float(); }
  double float64() { return as(Wire::fixed64).get_double(); }

  /// Appends an occurrence of a repeated field, which a writer may pack or not.
  void append_integers(std::vector<std::int64_t>& to) {
    if (!holds_bytes()) return to.push_back(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) to.push_back(value);
  }
  void append_float32s(std::vector<double>& to) {
    if (!holds_bytes()) return to.push_back(static_cast<double>(float32()));
    for (const float value : reader_.get_packed_float()) to.push_back(static_cast<double>(value));
  }
  void append_float64s(std::vector<double>& to) {
    if (!holds_bytes()) return to.push_back(float64());
    for (const double value : reader_.get_packed_double()) to.push_back(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;
  [[nodiscard]] bool holds(Wire wire) const { return reader_.wire_type() == wire; }
  protozero::pbf_reader& as(Wire wire) {
    if (!holds(wire)) throw protozero::unknown_pbf_wire_type_exception{};
    return reader_;
  }

  protozero::pbf_reader reader_;
};

/// Calls `read`, and reports damaged protobuf as an import error. `what` is, say, "ONNX file".
template <class Read>
auto reading_protobuf(std::string_view what, Read&& read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail_import("the " + std::string(what) + " is truncated: a field runs past the end of its data");
  } catch (const protozero::exception&) {
    fail_import("the " + std::string(what) + " is damaged: it is not valid protobuf of that format");
  }
}

/// The unsigned little-endian integer in `bytes`, which are at most eight.
inline std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

}  // namespace flopwise::detail
