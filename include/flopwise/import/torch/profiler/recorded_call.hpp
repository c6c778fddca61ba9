// A call as the profiler records it: the type, shape or value of each argument, by position.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/element_type.hpp"
#include "flopwise/import/io/trace_events.hpp"

namespace flopwise::detail::aten::profiler {

struct TorchType {
  std::string_view name;
  int code;  ///< As an argument such as `dtype` gives it.
  ElementType type;
};

inline constexpr std::array<TorchType, 14> torch_types{{
    {"unsigned char", 0, ElementType::uint8},
    {"signed char", 1, ElementType::int8},
    {"short int", 2, ElementType::int16},
    {"short", 2, ElementType::int16},
    {"int", 3, ElementType::int32},
    {"long int", 4, ElementType::int64},
    {"long", 4, ElementType::int64},
    {"long long", 4, ElementType::int64},
    {"__int64", 4, ElementType::int64},
    {"c10::Half", 5, ElementType::float16},
    {"float", 6, ElementType::float32},
    {"double", 7, ElementType::float64},
    {"bool", 11, ElementType::boolean},
    {"c10::BFloat16", 15, ElementType::bfloat16},
}};

/// The names are those of the compiler that built PyTorch.
inline std::optional<ElementType> type_named(std::string_view name) {
  if (name.starts_with("struct ")) name.remove_prefix(name.find(' ') + 1);
  if (name.starts_with("c10::Float8_")) return ElementType::float8;
  for (const TorchType& known : torch_types)
    if (known.name == name) return known.type;
  return std::nullopt;
}

struct RecordedTensor {
  Dims shape{};
  ElementType type = ElementType::float32;

  friend auto operator<=>(const RecordedTensor&, const RecordedTensor&) = default;
};

struct RecordedArgument {
  std::string type{};   ///< Of a tensor's elements, or "Scalar", "ScalarList" or "TensorList". Empty for None and text.
  std::string value{};  ///< Of a scalar or a list of them, such as "[1, 1]" or "True".
  /// The tensor, or those of a list. The profiler leaves out a list of over 30, and the type of every list.
  std::vector<RecordedTensor> tensors{};

  [[nodiscard]] bool is_list() const { return type == "TensorList"; }
  [[nodiscard]] bool is_tensor() const { return !is_list() && !tensors.empty(); }

  friend auto operator<=>(const RecordedArgument&, const RecordedArgument&) = default;
};

struct RecordedCall {
  std::string op{};  ///< Such as "aten::add_".
  std::vector<RecordedArgument> arguments{};
  bool has_values = false;  ///< PyTorch records them from version 2.1 on.

  [[nodiscard]] bool has_list() const { return !arguments.empty() && arguments[0].is_list(); }
  /// Whether the shapes of the list that it works on were left out.
  [[nodiscard]] bool lacks_list() const { return has_list() && arguments[0].tensors.empty(); }

  friend auto operator<=>(const RecordedCall&, const RecordedCall&) = default;
};

/// `args` are those of an op's event.
inline RecordedCall recorded_call(std::string_view op, const nlohmann::json& args) {
  const nlohmann::json &shapes = json_member(args, "Input Dims"), &types = json_member(args, "Input type");
  const nlohmann::json& values = json_member(args, "Concrete Inputs");
  RecordedCall call{.op = std::string(op), .has_values = values.is_array()};
  if (!shapes.is_array() || !types.is_array() || shapes.size() != types.size()) return call;
  const auto text_at = [](const nlohmann::json& list, std::size_t i) {
    return list.is_array() && i < list.size() && list[i].is_string() ? list[i].get<std::string>() : std::string();
  };
  for (std::size_t i = 0; i < types.size(); ++i) {
    RecordedArgument& argument = call.arguments.emplace_back(RecordedArgument{text_at(types, i), text_at(values, i)});
    const auto is_shape = [](const nlohmann::json& sizes) {
      return sizes.is_array() && std::ranges::all_of(sizes, &nlohmann::json::is_number_unsigned);
    };
    if (const auto type = type_named(argument.type); type && is_shape(shapes[i]))
      argument.tensors.push_back({sizes_in(shapes[i]), *type});
    if (argument.is_list() && std::ranges::all_of(shapes[i], is_shape))
      for (const nlohmann::json& shape : shapes[i]) argument.tensors.push_back({sizes_in(shape)});
  }
  return call;
}

/// Such as "8x3x224x224 64x3x7x7". Single numbers are left out.
inline std::string inputs_text(const RecordedCall& call) {
  constexpr std::size_t longest_list = 3;
  std::string text;
  for (const RecordedArgument& argument : call.arguments) {
    if (argument.tensors.size() > longest_list) return std::to_string(argument.tensors.size()) + " tensors";
    for (const RecordedTensor& tensor : argument.tensors)
      if (!tensor.shape.empty()) text += (text.empty() ? "" : " ") + dims_text(tensor.shape);
  }
  return text;
}

}  // namespace flopwise::detail::aten::profiler
