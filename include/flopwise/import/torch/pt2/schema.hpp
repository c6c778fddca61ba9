// The JSON of an exported program, as torch/_export/serde/schema.py defines it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/core/element_type.hpp"
#include "flopwise/import/io/json.hpp"
#include "flopwise/import/lower/encoding.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail::aten::pt2 {

using Json = nlohmann::json;

[[noreturn]] inline void refuse_malformed(const std::string& cause) {
  refuse_file("the exported program is malformed: " + cause);
}

inline const Json& field(const Json& object, const char* name) {
  const Json& found = json_member(object, name);
  if (found.is_null()) refuse_malformed("the field " + in_quotes(name) + " is missing");
  return found;
}
inline const Json::array_t& list_of(const Json& list) {
  if (!list.is_array()) refuse_malformed("a list is expected, not " + std::string(list.type_name()));
  return list.get_ref<const Json::array_t&>();
}
/// The sizes or the strides of a tensor.
inline const Json::array_t& axes_in(const Json& list) {
  if (list_of(list).size() > 64) refuse_file("a tensor has more than the limit of 64 axes");
  return list_of(list);
}
inline const std::string& text_of(const Json& text) {
  if (!text.is_string()) refuse_malformed("a string is expected, not " + std::string(text.type_name()));
  return text.get_ref<const std::string&>();
}
inline std::int64_t integer_of(const Json& number) {
  if (number.is_boolean()) return number.get<bool>() ? 1 : 0;
  if (!number.is_number_integer()) refuse_malformed("an integer is expected, not " + std::string(number.type_name()));
  // Masks are filled with such numbers, and no size can be one.
  constexpr std::uint64_t most = std::numeric_limits<std::int64_t>::max();
  return number.is_number_unsigned() ? static_cast<std::int64_t>(std::min(number.get<std::uint64_t>(), most))
                                     : number.get<std::int64_t>();
}
/// Infinities and NaN are written as strings.
inline double real_of(const Json& number) {
  if (number.is_number()) return number.get<double>();
  const std::string& text = text_of(number);
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return text.starts_with('-') ? -HUGE_VAL : HUGE_VAL;
}

/// A union is an object whose one key names the alternative.
struct Choice {
  std::string_view kind;
  const Json& value;
};
inline Choice choice_of(const Json& object) {
  if (!object.is_object() || object.size() != 1) refuse_malformed("a union does not have exactly one alternative");
  const auto& [kind, value] = *object.get_ref<const Json::object_t&>().begin();
  return {kind, value};
}

/// An entry of one of a graph's tables, such as "tensor_values".
inline const Json& entry_of(const Json& graph, const char* table, const std::string& name) {
  const Json& found = json_member(field(graph, table), name.c_str());
  if (found.is_null()) refuse_malformed(in_quotes(name) + " is not among the " + table);
  return found;
}

struct ScalarType {
  ElementType type;  ///< Of each part, if it is complex.
  Encoding encoding;
  bool complex = false;
};

inline ScalarType scalar_type(const Json& code) {
  using enum Encoding::Family;
  constexpr Encoding half{ieee, 16, 10, 15}, single{ieee, 32, 23, 127}, wide{ieee, 64, 52, 1023};
  switch (integer_of(code)) {
    case 1: return {ElementType::uint8, {unsigned_integer, 8}};
    case 2: return {ElementType::int8, {signed_integer, 8}};
    case 3: return {ElementType::int16, {signed_integer, 16}};
    case 4: return {ElementType::int32, {signed_integer, 32}};
    case 5: return {ElementType::int64, {signed_integer, 64}};
    case 6: return {ElementType::float16, half};
    case 7: return {ElementType::float32, single};
    case 8: return {ElementType::float64, wide};
    case 9: return {ElementType::float16, half, true};
    case 10: return {ElementType::float32, single, true};
    case 11: return {ElementType::float64, wide, true};
    case 12: return {ElementType::boolean, {boolean, 8}};
    case 13: return {ElementType::bfloat16, {ieee, 16, 7, 127}};
    case 28: return {ElementType::uint16, {unsigned_integer, 16}};
    case 29: return {ElementType::float8, {finite, 8, 3, 7}};
    case 30: return {ElementType::float8, {ieee, 8, 2, 15}};
    case 31: return {ElementType::float8, {unsigned_zero, 8, 3, 8}};
    case 32: return {ElementType::float8, {unsigned_zero, 8, 2, 16}};
    default: refuse_file("a tensor has the element type " + std::to_string(integer_of(code)) + ", which is not known");
  }
}

/// "torch.ops.aten.add.Tensor" is "aten.add". A Python function, such as "_operator.mul", keeps its name.
inline std::string op_name(std::string_view target) {
  constexpr std::string_view prefix = "torch.ops.";
  if (!target.starts_with(prefix)) return std::string(target);
  target.remove_prefix(prefix.size());
  return std::string(target.substr(0, target.find('.', target.find('.') + 1)));
}

/// The path of the innermost module around a node, such as "layer1.0.conv1". The file lists them as "key,path,class",
/// with semicolons between.
inline std::optional<std::string_view> module_of(const Json& node) {
  const Json& stack = json_member(json_member(node, "metadata"), "nn_module_stack");
  if (stack.is_null()) return std::nullopt;
  std::string_view entry = text_of(stack);
  entry.remove_prefix(entry.rfind(';') + 1);
  const std::size_t first = entry.find(','), last = entry.rfind(',');
  if (first == last) return std::nullopt;
  return entry.substr(first + 1, last - first - 1);
}

/// 5 in PyTorch 2.3, and 8 in 2.7 to 2.10.
inline std::int64_t schema_version(const Json& program) {
  const Json& version = field(program, "schema_version");
  return integer_of(version.is_object() ? field(version, "major") : version);
}

inline Json parse_program(std::string_view text, const ImportLimits& limits) {
  // A subgraph lies seven levels below the graph around it.
  Json program = parse_json(
      text, "the exported program",
      {7L * limits.nesting + 32,
       "the exported program nests deeper than the limit of " + std::to_string(limits.nesting) + " subgraphs", 1024});
  constexpr std::int64_t oldest = 5, newest = 8;
  const std::int64_t major = schema_version(program);
  if (major < oldest || major > newest)
    refuse_file("the exported program has schema version " + std::to_string(major) + ", but only 5 to 8 are known" +
                (major < oldest ? "; export it again with PyTorch 2.3 or later" : ""));
  return program;
}

}  // namespace flopwise::detail::aten::pt2
