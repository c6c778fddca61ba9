#pragma once
// Decodes the values of a stored tensor, wherever and however the file keeps them.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/lower/constant.hpp"
#include "flopwise/import/lower/encoding.hpp"
#include "flopwise/import/lower/fold_layout.hpp"
#include "flopwise/import/lower/value.hpp"
#include "flopwise/import/onnx/reader.hpp"

namespace flopwise::detail::onnx {

inline Encoding encoding_of(DataType type) {
  using enum Encoding::Family;
  switch (type) {
    case DataType::boolean: return {boolean, 8};
    case DataType::uint2: return {unsigned_integer, 2};
    case DataType::uint4: return {unsigned_integer, 4};
    case DataType::uint8: return {unsigned_integer, 8};
    case DataType::uint16: return {unsigned_integer, 16};
    case DataType::uint32: return {unsigned_integer, 32};
    case DataType::uint64: return {unsigned_integer, 64};
    case DataType::int2: return {signed_integer, 2};
    case DataType::int4: return {signed_integer, 4};
    case DataType::int8: return {signed_integer, 8};
    case DataType::int16: return {signed_integer, 16};
    case DataType::int32: return {signed_integer, 32};
    case DataType::int64: return {signed_integer, 64};
    case DataType::float16: return {ieee, 16, 10, 15};
    case DataType::bfloat16: return {ieee, 16, 7, 127};
    case DataType::float32: return {ieee, 32, 23, 127};
    case DataType::float64: return {ieee, 64, 52, 1023};
    case DataType::float8_e4m3fn: return {finite, 8, 3, 7};
    case DataType::float8_e4m3fnuz: return {unsigned_zero, 8, 3, 8};
    case DataType::float8_e5m2: return {ieee, 8, 2, 15};
    case DataType::float8_e5m2fnuz: return {unsigned_zero, 8, 2, 16};
    case DataType::float8_e8m0: return {power, 8, 0, 127};
    case DataType::float4_e2m1: return {no_nan, 4, 1, 1};
    default: return {};
  }
}

/// The fields in which a `TensorProto` may hold its values.
struct StoredValues {
  std::optional<std::string_view> raw{};
  Dims codes{};
  std::vector<double> reals{};
  std::string_view location{}, offset{};
};

inline StoredValues read_values(std::string_view message) {
  StoredValues stored;
  for (ProtoReader in(message); in.next();) switch (in.field()) {
      case 4: in.append_float32s(stored.reals); break;
      case 5:
      case 7:
      case 11: in.append_integers(stored.codes); break;
      case 9: stored.raw = in.bytes(); break;
      case 10: in.append_float64s(stored.reals); break;
      case 13: {
        const auto [key, value] = read_entry(in.bytes());
        if (key == "location") stored.location = value;
        if (key == "offset") stored.offset = value;
        break;
      }
      default: in.skip();
    }
  return stored;
}

/// The file that holds a tensor's external data. Refuses one outside the model's `folder`, symbolic links followed.
inline std::filesystem::path external_file(const std::filesystem::path& folder, std::string_view location,
                                           std::string_view tensor) {
  const std::string subject = "the external data of " + in_quotes(tensor);
  if (folder.empty()) throw Uncountable(subject + " cannot be found: the model was given as bytes, without a folder");
  const auto refuse = [&] { fail_import(subject + ", " + in_quotes(location) + ", lies outside the model's folder"); };
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == ".." ||
      location.find('\0') != std::string_view::npos)
    refuse();
  std::error_code error;
  const auto base = std::filesystem::canonical(folder, error);
  auto file = std::filesystem::canonical(folder / relative, error);
  if (error || base.empty()) throw Uncountable(subject + ", " + in_quotes(location) + ", is absent");
  if (std::mismatch(base.begin(), base.end(), file.begin(), file.end()).first != base.end()) refuse();
  return file;
}

inline Constant decode_values(const StoredTensor& tensor, const StoredValues& stored) {
  const Encoding type = encoding_of(tensor.type);
  if (type.bits == 0) fail_import("the values of " + in_quotes(tensor.name) + " are not plain numbers");
  const auto count = static_cast<std::size_t>(element_count(tensor.shape)), bits = static_cast<std::size_t>(type.bits);
  // Types under a byte are packed, low bits first, into raw bytes and into the entries of `int32_data` alike.
  const std::size_t per_code = std::max<std::size_t>(8 / bits, 1), width = std::max<std::size_t>(bits / 8, 1);
  const bool as_reals = !stored.raw && type.is_real() && bits >= 32;
  const std::size_t codes = stored.raw ? stored.raw->size() / width
                            : as_reals ? stored.reals.size()
                                       : stored.codes.size();
  if (codes * per_code < count)
    fail_import("tensor " + in_quotes(tensor.name) + " holds fewer values than its shape, " + dims_text(tensor.shape) +
                ", needs");
  Constant values{type.kind(), tensor.shape};
  values.is_real() ? values.reals.reserve(count) : values.integers.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t at = i / per_code;
    if (as_reals) {
      values.push(stored.reals[i]);
      continue;
    }
    const std::uint64_t code = stored.raw ? little_endian(stored.raw->substr(at * width, width))
                                          : static_cast<std::uint64_t>(stored.codes[at]);
    push_decoded(values, code >> (i % per_code * bits), type);
  }
  return values;
}

inline Constant dense_values(const StoredTensor& tensor, const std::filesystem::path& folder) {
  StoredValues stored = read_values(tensor.message);
  if (!tensor.external) return decode_values(tensor, stored);
  const MappedFile file(external_file(folder, stored.location, tensor.name));
  std::size_t offset = 0;
  const char* end = stored.offset.data() + stored.offset.size();
  const auto parsed = std::from_chars(stored.offset.data(), end, offset);
  if ((!stored.offset.empty() && (parsed.ec != std::errc{} || parsed.ptr != end)) || offset > file.bytes().size())
    fail_import("the external data of " + in_quotes(tensor.name) + " has the bad offset " + in_quotes(stored.offset));
  stored.raw = file.bytes().substr(offset);
  return decode_values(tensor, stored);
}

/// The indices of a sparse tensor are positions in the flat tensor, or rows of coordinates.
inline Constant sparse_values(const StoredTensor& tensor, const std::filesystem::path& folder) {
  Constant values, indices;
  for (ProtoReader in(tensor.message); in.next();) switch (in.field()) {
      case 1: values = dense_values(read_tensor(in.bytes()), folder); break;
      case 2: indices = dense_values(read_tensor(in.bytes()), folder); break;
      default: in.skip();
    }
  Constant dense = fold::expand(
      Constant{values.kind, {}, Dims(values.is_real() ? 0 : 1), std::vector<double>(values.is_real() ? 1 : 0)},
      tensor.shape);
  const Dims extents = indices.shape.size() == 2 ? tensor.shape : Dims{static_cast<std::int64_t>(dense.size())};
  const std::string damaged = "sparse tensor " + in_quotes(tensor.name) + " has bad indices";
  if (indices.size() != values.size() * extents.size()) fail_import(damaged);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::size_t at = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::int64_t index = indices.integer_at(i * extents.size() + axis);
      if (index < 0 || index >= extents[axis]) fail_import(damaged);
      at = at * static_cast<std::size_t>(extents[axis]) + static_cast<std::size_t>(index);
    }
    if (dense.is_real())
      dense.reals[at] = values.reals[i];
    else
      dense.integers[at] = values.integers[i];
  }
  return dense;
}

/// A stored tensor's values. `folder` is the model's, or empty if it has none.
inline Constant values_of(const StoredTensor& tensor, const std::filesystem::path& folder = {}) {
  return reading_protobuf("ONNX file",
                          [&] { return tensor.sparse ? sparse_values(tensor, folder) : dense_values(tensor, folder); });
}

}  // namespace flopwise::detail::onnx
