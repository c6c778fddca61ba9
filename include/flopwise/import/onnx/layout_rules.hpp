// Ops that move elements.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "flopwise/import/lower/array_steps.hpp"
#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/onnx/node.hpp"

namespace flopwise::detail::onnx {

inline void lower_transpose(OnnxNode& node) {
  Dims reversed = first_axes(node.input(0).rank());
  std::ranges::reverse(reversed);
  node.output(permute(node.input(0), node.integers("perm", reversed)));
}

inline void lower_slice(OnnxNode& node) {
  const Value& x = node.input(0);
  // With bounds that depend on data, only the amount that is copied is followed, not where it starts.
  for (const std::size_t bounds : {1U, 2U})
    if (const Dims* shape = supplied_shape(node, bounds); shape != nullptr && shape->size() == x.rank()) {
      std::vector<AxisRange> front;
      for (const Dim size : *shape) front.push_back(clamped_range(size, 0, size, 1));
      return node.output(slice(x, front));
    }
  const bool old = node.opset() < 10;
  const Lengths starts = old ? node.integers("starts") : input_lengths(node, 1),
                ends = old ? node.integers("ends") : input_lengths(node, 2);
  const Dims axes = moved_list(node, "axes", 3).value_or(first_axes(starts.size()));
  const Dims steps = node.has_input(4) ? node.input_integers(4) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail_import("starts, ends, axes and steps differ in length");
  std::vector<AxisRange> ranges = whole_ranges(x);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python, ONNX clamps a start before the front to the first element when stepping backwards too.
    const Length size = x.length(axes[i]), start = steps[i] < 0 && starts[i] < -size ? -size : starts[i];
    ranges[normal_axis(axes[i], x.rank())] = clamped_range(size, start, ends[i], steps[i]);
  }
  node.output(slice(x, ranges));
}

inline void lower_split(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim axis = node.integer("axis", 0), count = static_cast<Dim>(node.output_count());
  Lengths sizes = node.has("split") || !node.has_input(1) ? node.integers("split") : input_lengths(node, 1);
  if (sizes.empty() && count > 0) {
    const Length each = divide_up(x.length(axis), count);
    for (Length left = x.length(axis); std::ssize(sizes) < count; left -= sizes.back())
      sizes.push_back(left <= each ? left : each);
  }
  if (std::ssize(sizes) != count) fail_import("the number of sizes is not the number of outputs");
  const std::vector<Value> parts = split(x, axis, sizes);
  for (std::size_t i = 0; i < parts.size(); ++i) node.output(i, parts[i]);
}

inline void lower_pad(OnnxNode& node) {
  const Value& x = node.input(0);
  const Lengths pads = node.opset() < 11 ? node.integers("pads") : input_lengths(node, 1);
  const Dims axes = node.has_input(3) ? node.input_integers(3) : first_axes(x.rank());
  if (pads.size() != 2 * axes.size()) fail_import("pads must have two entries for each axis");
  Lengths before(x.rank()), after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[normal_axis(axes[i], x.rank())] = pads[i];
    after[normal_axis(axes[i], x.rank())] = pads[axes.size() + i];
  }
  constexpr PadMode modes[] = {PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap};
  const PadMode mode = modes[choice(node, "mode", {"constant", "reflect", "edge", "wrap"})];
  const bool filled = mode == PadMode::constant && node.has_input(2) && node.input(2).elements() > 0;
  if (!filled || node.input(2).has_values())
    return node.output(pad(x, before, after, mode, filled ? single_value(node, 2).real_at(0) : node.real("value", 0)));
  const Value inside = pad(expand(cast(like(x, 1), ElementType::boolean), x.lengths()), before, after, mode, 0);
  node.output(where(inside, pad(x, before, after, mode, 0), reshape(node.input(2), {})));
}

inline void lower_center_crop_pad(OnnxNode& node) {
  const Value& x = node.input(0);
  const Lengths sizes = input_lengths(node, 1);
  const Dims axes = node.integers("axes", first_axes(x.rank()));
  if (sizes.size() != axes.size()) fail_import("the shape must have an entry for each axis");
  element_count(sizes.samples());
  Lengths before(x.rank()), after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Length change = sizes[i] - x.length(axes[i]);
    // Only values depend on which end has the odd element.
    const Length half = change.sample() < 0 ? divide_up(change, 2) : divide_down(change, 2);
    before[normal_axis(axes[i], x.rank())] = half;
    after[normal_axis(axes[i], x.rank())] = change - half;
  }
  node.output(pad(x, before, after, PadMode::constant, 0));
}

inline void lower_depth_and_space(OnnxNode& node) {
  const auto order = choice(node, "mode", {"DCR", "CRD"}) == 0 ? BlockOrder::block_first : BlockOrder::channel_first;
  node.output(move_blocks(node.input(0), {node.integer("blocksize"), node.op() == "DepthToSpace", {order}}));
}

/// `0, 1, ...` along one axis of a tensor of `x`'s rank.
inline Value positions_along(const Value& x, Dim axis) { return along_axis(iota(x, x.length(axis)), axis, x.rank()); }

inline void lower_reverse_sequence(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim time = node.integer("time_axis", 0);
  const Value lengths = along_axis(node.input(1), node.integer("batch_axis", 1), x.rank()),
              at = positions_along(x, time);
  const Value source = where(binary(Binary::less, at, lengths), lengths - like(lengths, 1) - at, at);
  node.output(gather_elements(x, expand(source, x.lengths()), time));
}

inline void lower_scatter(OnnxNode& node) {
  constexpr std::optional<Binary> modes[] = {std::nullopt, Binary::add, Binary::multiply, Binary::maximum,
                                             Binary::minimum};
  const auto mode = modes[choice(node, "reduction", {"none", "add", "mul", "max", "min"})];
  node.output(node.op() == "ScatterND"
                  ? scatter_nd(node.input(0), node.input(1), node.input(2), mode)
                  : scatter_elements(node.input(0), node.input(1), node.input(2), node.integer("axis", 0), mode));
}

inline void lower_tensor_scatter(OnnxNode& node) {
  const Value &cache = node.input(0), &update = node.input(1);
  const Dim axis = node.integer("axis", -2);
  Value at = positions_along(update, axis);
  if (node.has_input(2)) at = at + along_axis(node.input(2), 0, update.rank());
  if (choice(node, "mode", {"linear", "circular"}) == 1) at = binary(Binary::modulo, at, whole(at, cache.length(axis)));
  node.output(scatter_elements(cache, expand(at, update.lengths()), update, axis));
}

inline void lower_max_unpool(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dims kernel = node.integers("kernel_shape"), strides = node.integers("strides", Dims(kernel.size(), 1));
  const Dims pads = node.integers("pads", Dims(2 * kernel.size()));
  if (x.rank() != kernel.size() + 2 || strides.size() != kernel.size() || pads.size() != 2 * kernel.size())
    fail_import("kernel_shape, strides and pads do not fit the input");
  Lengths shape = x.lengths();
  for (std::size_t i = 0; i < kernel.size(); ++i)
    shape[i + 2] = (shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[kernel.size() + i];
  if (node.has_input(2)) shape = input_lengths(node, 2);
  const Value blank = expand(like(x, 0), {shape.elements()}), places = reshape(node.input(1), {x.element_length()});
  node.output(reshape(scatter_elements(blank, places, reshape(x, {x.element_length()}), 0), shape));
}

inline void lower_one_hot(OnnxNode& node) {
  const Value indices = cast(node.input(0), ElementType::int64), &values = node.input(2);
  const Length depth = input_length(node, 1);
  const Dim axis = node.integer("axis", -1);
  const Value wrapped = unsqueeze(
      where(binary(Binary::less, indices, like(indices, 0)), indices + whole(indices, depth), indices), {axis});
  const Value hot = binary(Binary::equal, wrapped, along_axis(iota(indices, depth), axis, wrapped.rank()));
  node.output(where(hot, pick(values, 0, 1), pick(values, 0, 0)));
}

inline void lower_trilu(OnnxNode& node) {
  const Value& x = node.input(0);
  if (!x.has_values() && (!node.has_input(1) || node.input(1).has_values()))
    return node.output(
        node.apply(Triangle{node.flag("upper", true), node.has_input(1) ? input_length(node, 1).sample() : 0}, {x}));
  const Value rows = unsqueeze(iota(x, x.length(-2)), {1}),
              diagonal = node.has_input(1) ? rows + reshape(node.input(1), {}) : rows;
  const Value kept =
      binary(node.flag("upper", true) ? Binary::less_equal : Binary::greater_equal, diagonal, iota(x, x.length(-1)));
  node.output(where(kept, x, like(x, 0)));
}

inline constexpr Rule layout_rules[] = {
    {"Transpose", lower_transpose},
    {"Concat", [](OnnxNode& node) { node.output(concat(all_inputs(node), node.integer("axis"))); }},
    {"Slice", lower_slice},
    {"Split", lower_split},
    {"Tile", [](OnnxNode& node) { node.output(tile(node.input(0), input_lengths(node, 1))); }},
    {"Pad", lower_pad},
    {"CenterCropPad", lower_center_crop_pad},
    {"DepthToSpace", lower_depth_and_space},
    {"SpaceToDepth", lower_depth_and_space},
    {"ReverseSequence", lower_reverse_sequence},
    {"Gather", [](OnnxNode& node) { node.output(gather(node.input(0), node.input(1), node.integer("axis", 0))); }},
    {"GatherElements",
     [](OnnxNode& node) { node.output(gather_elements(node.input(0), node.input(1), node.integer("axis", 0))); }},
    {"GatherND",
     [](OnnxNode& node) { node.output(gather_nd(node.input(0), node.input(1), node.integer("batch_dims", 0))); }},
    {"Scatter", lower_scatter},
    {"ScatterElements", lower_scatter},
    {"ScatterND", lower_scatter},
    {"TensorScatter", lower_tensor_scatter},
    {"MaxUnpool", lower_max_unpool},
    {"OneHot", lower_one_hot},
    {"Trilu", lower_trilu},
    {"com.microsoft.Trilu", lower_trilu},
};

}  // namespace flopwise::detail::onnx
