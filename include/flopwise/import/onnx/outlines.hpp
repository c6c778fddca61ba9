// What is known of the result of a node that cannot be counted: its whole shape, or at least its rank.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "flopwise/import/onnx/attributes.hpp"
#include "flopwise/import/onnx/node.hpp"

namespace flopwise::detail::onnx {

/// The shape and type of a node's first output. A size that depends on values is -1.
struct Outline {
  Dims shape;
  ElementType type = ElementType::float32;

  [[nodiscard]] bool is_whole() const { return std::ranges::count(shape, -1) == 0; }
};

/// Whether the result has the shape of the first input, whatever the others are.
inline bool keeps_shape(const FileNode& node) {
  constexpr std::string_view standard =
      "Scatter ScatterND ScatterElements TensorScatter CumSum CumProd LogCumSumExp Trilu Clip Dropout ReverseSequence";
  if (node.domain.empty()) return has_word(standard, node.op);
  return node.domain == "com.microsoft" && has_word("Inverse Trilu", node.op);
}

inline Dims open_axes(Dim rank) { return Dims(static_cast<std::size_t>(std::min<Dim>(rank, max_rank + 1)), -1); }

/// Only the axes that are sliced are open.
inline Dims sliced_outline(const OnnxNode& node) {
  Dims shape = node.input(0).dims();
  if (node.has_input(3) && !node.input(3).has_values()) return open_axes(std::ssize(shape));
  const auto count = static_cast<std::size_t>(std::min<Dim>(node.input(1).elements(), std::ssize(shape)));
  for (const Dim axis : node.has_input(3) ? node.input_integers(3) : first_axes(count))
    shape[normal_axis(axis, shape.size())] = -1;
  return shape;
}

/// For the ops of the standard domain, all of whose inputs are tensors of known shape.
inline std::optional<Outline> standard_outline(const OnnxNode& node) {
  const std::string_view op = node.op();
  const Value& x = node.input(0);
  const Dim rank = std::ssize(x.dims());
  Dims shape = x.dims();
  if (op == "Det" && rank >= 2) return Outline{part(shape, 0, shape.size() - 2), x.type()};
  if (op == "Multinomial")
    return Outline{{x.dim(0), node.integer("sample_size", 1)}, type_attribute(node, "dtype", ElementType::int32)};
  if (op == "MaxRoiPool")
    return Outline{joined({{node.input(1).dim(0), x.dim(1)}, node.integers("pooled_shape")}), x.type()};
  if (op == "RoiAlign")
    return Outline{{node.input(1).dim(0), x.dim(1), node.integer("output_height", 1), node.integer("output_width", 1)},
                   x.type()};
  if (op == "Range" || op.ends_with("Window")) return Outline{{-1}, op == "Range" ? x.type() : ElementType::float32};
  if (op == "ConstantOfShape") return Outline{open_axes(x.elements())};
  if (op == "Slice" && node.has_input(1)) return Outline{sliced_outline(node), x.type()};
  if (op == "Reshape") return Outline{open_axes(node.input(1).elements()), x.type()};
  if (op == "Expand") return Outline{open_axes(std::max(node.input(1).elements(), rank)), x.type()};
  if (has_word("Tile Pad Resize Upsample CenterCropPad", op)) return Outline{open_axes(rank), x.type()};
  if (op == "OneHot") {
    const std::size_t axis = normal_axis(node.integer("axis", -1), x.rank() + 1);
    return Outline{joined({part(shape, 0, axis), {-1}, part(shape, axis)}), node.input(2).type()};
  }
  if (op != "TopK" && op != "Split") return std::nullopt;
  shape[normal_axis(node.integer("axis", op == "TopK" ? -1 : 0), shape.size())] = -1;
  return Outline{shape, x.type()};
}

inline std::optional<Outline> outline_of(const OnnxNode& node) {
  const FileNode& source = node.context().node;
  if (!node.has_input(0) || !is_tensor(node.input(0))) return std::nullopt;
  if (keeps_shape(source)) return Outline{node.input(0).dims(), node.input(0).type()};
  if (!source.domain.empty() || !std::ranges::all_of(node.inputs(), [](const Value& x) { return !x || is_tensor(x); }))
    return std::nullopt;
  try {
    std::optional<Outline> outline = standard_outline(node);
    return outline && std::ssize(outline->shape) <= max_rank ? outline : std::nullopt;
  } catch (const Uncountable&) {
    return std::nullopt;
  }
}

/// A shape of that outline which the node's input is likely to fit.
inline Dims stand_in_shape(const OnnxNode& node, Dims shape) {
  constexpr Dim any_length = 64;
  const Dims input = node.has_input(0) && is_tensor(node.input(0)) ? node.input(0).dims() : Dims{};
  if (node.op() == "Reshape" && input.size() != shape.size() && !shape.empty()) {
    std::ranges::fill(shape, 1);
    shape.back() = element_count(input);
  }
  const bool follows_input = input.size() == shape.size() && node.op() != "ConstantOfShape";
  for (std::size_t i = 0; i < shape.size(); ++i)
    if (shape[i] < 0) shape[i] = follows_input ? input[i] : node.op() == "Range" ? any_length : 1;
  return shape;
}

}  // namespace flopwise::detail::onnx
