// Writes small ONNX files, well formed or not, for the tests and the benchmark.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnx_writer {

using Integers = std::vector<std::int64_t>;
using Strings = std::vector<std::string>;

inline constexpr int float_type = 1, uint8_type = 2, int8_type = 3, int64_type = 7, string_type = 8, bool_type = 9;

inline std::string bytes_field(std::uint32_t number, const std::string& value) {
  std::string out;
  protozero::pbf_writer(out).add_string(number, value);
  return out;
}
inline std::string integer_field(std::uint32_t number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}
inline std::string bytes_fields(std::uint32_t number, const Strings& values) {
  std::string out;
  for (const std::string& value : values) out += bytes_field(number, value);
  return out;
}
inline std::string integer_fields(std::uint32_t number, const Integers& values) {
  std::string out;
  for (const std::int64_t value : values) out += integer_field(number, value);
  return out;
}

/// A TensorProto without values.
inline std::string tensor(const std::string& name, const Integers& shape, int type = float_type) {
  return integer_fields(1, shape) + integer_field(2, type) + bytes_field(8, name);
}

// Attributes of a node.
inline std::string number(const std::string& name, std::int64_t value) {
  return bytes_field(5, bytes_field(1, name) + integer_field(3, value));
}
inline std::string numbers(const std::string& name, const Integers& values) {
  return bytes_field(5, bytes_field(1, name) + integer_fields(8, values));
}
inline std::string text(const std::string& name, const std::string& value) {
  return bytes_field(5, bytes_field(1, name) + bytes_field(4, value));
}
inline std::string subgraph(const std::string& name, const std::string& graph) {
  return bytes_field(5, bytes_field(1, name) + bytes_field(6, graph));
}
inline std::string named(const std::string& name) { return bytes_field(3, name); }
inline std::string in_domain(const std::string& domain) { return bytes_field(7, domain); }

// The parts of a graph, which is their concatenation.
inline std::string node(const std::string& op, const Strings& inputs, const Strings& outputs,
                        const std::string& rest = "") {
  return bytes_field(1, bytes_fields(1, inputs) + bytes_fields(2, outputs) + bytes_field(4, op) + rest);
}
/// Each axis is a number or a name.
inline std::string value_info(const std::string& name, const Strings& axes, int type = float_type) {
  std::string shape;
  for (const std::string& axis : axes)
    shape +=
        bytes_field(1, axis[0] >= '0' && axis[0] <= '9' ? integer_field(1, std::stoll(axis)) : bytes_field(2, axis));
  return bytes_field(1, name) + bytes_field(2, bytes_field(1, integer_field(1, type) + bytes_field(2, shape)));
}
inline std::string input(const std::string& name, const Strings& axes, int type = float_type) {
  return bytes_field(11, value_info(name, axes, type));
}
inline std::string declared(const std::string& name, const Strings& axes) {
  return bytes_field(13, value_info(name, axes));
}
inline std::string output(const std::string& name) { return bytes_field(12, bytes_field(1, name)); }
/// A weight whose values are in another file.
inline std::string weight(const std::string& name, const Integers& shape, int type = float_type,
                          const std::string& location = "absent.data") {
  return bytes_field(5, tensor(name, shape, type) +
                            bytes_field(13, bytes_field(1, "location") + bytes_field(2, location)) +
                            integer_field(14, 1));
}
inline std::string integers(const std::string& name, const Integers& shape, const Integers& values,
                            int type = int64_type) {
  return bytes_field(5, tensor(name, shape, type) + integer_fields(type == int64_type ? 7 : 5, values));
}

inline std::string model(const std::string& graph, int opset = 18, const std::string& functions = "") {
  return integer_field(1, 8) + bytes_field(7, graph) + bytes_field(8, integer_field(2, opset)) + functions;
}

/// A local function of the domain "local". `nodes` are as `node` gives them.
inline std::string function(const std::string& name, const Strings& inputs, const Strings& outputs, Strings nodes) {
  std::string body;
  for (std::string& one : nodes) {
    one[0] = 7 << 3 | 2;  // field 1 of a graph is field 7 of a function
    body += one;
  }
  return bytes_field(
      25, bytes_field(1, name) + bytes_fields(4, inputs) + bytes_fields(5, outputs) + body + bytes_field(10, "local"));
}

}  // namespace onnx_writer
