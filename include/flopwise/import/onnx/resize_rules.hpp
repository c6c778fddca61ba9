// Resize and Upsample. The usual forms are the library's op; the others are a weighted gather an axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "flopwise/import/lower/window_steps.hpp"
#include "flopwise/import/onnx/node.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::onnx {

/// In the order in which `resampling_of` lists the attribute's values.
enum class Coordinates : std::uint8_t { half_pixel, symmetric, pytorch, corners, asymmetric, tf_nearest, crop };

/// A size times a scale, rounded. It is worked out in float32, as runtimes do.
inline Length scaled_length(Length size, double scale, bool round_up = false) {
  const Constant real = fold::cast(Constant::scalar_of(size), Constant::Kind::float32);
  const Constant exact = fold::binary(Binary::multiply, real, fold::cast(Constant::real(scale), real.kind));
  return (round_up ? fold::unary(Unary::ceil, exact) : exact).length_at(0);
}

/// How one axis is resized.
struct Resampling {
  Interpolation filter;
  Coordinates coordinates;
  NearestRounding rounding;
  bool antialias, exclude_outside;
  double cubic_a;
  Dim in = 1, out = 1;  ///< In an import for a formula, the samples of the two below.
  Length in_length = 1, out_length = 1;
  bool by_size = false;
  double scale = 1, roi_start = 0, roi_end = 1;

  void resize_to(Length size) {
    out_length = size;
    out = size.sample();
  }
  [[nodiscard]] bool keeps_size() const {
    // Picking the nearest elements costs nothing, so there a formula need not know.
    return filter == Interpolation::nearest ? identical(in_length, out_length) : in_length == out_length;
  }
  [[nodiscard]] bool changes() const {
    return (scale != 1 && !by_size) || !keeps_size() || coordinates == Coordinates::crop;
  }
  /// Whether the scale gives a whole size.
  [[nodiscard]] bool is_exact() const {
    if (by_size || !in_length.varies())
      return std::abs(static_cast<double>(in) * scale - static_cast<double>(out)) <= 1e-4;
    return filter == Interpolation::nearest || scaled_length(in_length, scale, true) == out_length;
  }
  [[nodiscard]] double stretch() const { return antialias ? std::min(scale, 1.0) : 1; }
  [[nodiscard]] Dim taps() const {
    return filter == Interpolation::nearest
               ? 1
               : truncated(2 * std::ceil((filter == Interpolation::linear ? 1 : 2) / stretch()));
  }

  /// Where in the input an output element lies.
  [[nodiscard]] double source(Dim index) const {
    const auto x = static_cast<double>(index), size = static_cast<double>(in), exact = size * scale;
    switch (coordinates) {
      case Coordinates::symmetric: return size / 2 * (1 - static_cast<double>(out) / exact) + (x + 0.5) / scale - 0.5;
      case Coordinates::pytorch: return out > 1 ? (x + 0.5) / scale - 0.5 : 0;
      case Coordinates::corners: return out > 1 ? x * (size - 1) / static_cast<double>(out - 1) : 0;
      case Coordinates::asymmetric: return x / scale;
      case Coordinates::tf_nearest: return (x + 0.5) / scale;
      case Coordinates::crop:
        return (roi_start + (roi_end - roi_start) * (out > 1 ? x / static_cast<double>(out - 1) : 0.5)) * (size - 1);
      default: return (x + 0.5) / scale - 0.5;
    }
  }

  /// The first element that an output reads.
  [[nodiscard]] double first_tap(Dim index) const {
    const double x = source(index);
    if (filter != Interpolation::nearest) return std::floor(x) + 1 - static_cast<double>(taps()) / 2;
    if (rounding == NearestRounding::half_down) return std::ceil(x - 0.5);
    return rounding == NearestRounding::up ? std::ceil(x)
                                           : std::floor(rounding == NearestRounding::half_up ? x + 0.5 : x);
  }

  [[nodiscard]] double share(double tap, double x) const {
    const double d = std::abs(tap - x) * stretch(), a = cubic_a;
    if (exclude_outside && (tap < 0 || tap >= static_cast<double>(in))) return 0;
    if (filter == Interpolation::linear) return std::max(0.0, 1 - d);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
  }

  [[nodiscard]] Constant index_table() const {
    Constant table = blank_constant(Constant::Kind::integer, {out, taps()});
    for (Dim i = 0; i < out; ++i)
      for (Dim k = 0; k < taps(); ++k)
        table.push(std::clamp<Dim>(truncated(first_tap(i) + static_cast<double>(k)), 0, in - 1));
    return table;
  }
  [[nodiscard]] Constant weight_table() const {
    Constant table = blank_constant(Constant::Kind::float64, {out, taps()});
    for (Dim i = 0; i < out; ++i) {
      double total = 0;
      for (Dim k = 0; k < taps(); ++k) total += share(first_tap(i) + static_cast<double>(k), source(i));
      for (Dim k = 0; k < taps(); ++k) table.push(share(first_tap(i) + static_cast<double>(k), source(i)) / total);
    }
    return table;
  }
  [[nodiscard]] Constant inside_table() const {
    Constant table = blank_constant(Constant::Kind::boolean, {out});
    for (Dim i = 0; i < out; ++i) table.push(Dim{source(i) >= 0 && source(i) <= static_cast<double>(in - 1)});
    return table;
  }

  /// Whether the library's `Resize`, given the sizes, does the same.
  [[nodiscard]] bool is_usual() const {
    if (antialias || !is_exact()) return false;
    if (filter == Interpolation::cubic && (exclude_outside || cubic_a != -0.75)) return false;
    return coordinates == Coordinates::half_pixel || coordinates == Coordinates::asymmetric ||
           coordinates == Coordinates::corners || (coordinates == Coordinates::pytorch && out_length > 1);
  }
};

inline Resampling resampling_of(const OnnxNode& node) {
  using enum NearestRounding;
  constexpr NearestRounding roundings[] = {half_down, half_up, down, up};
  constexpr Interpolation filters[] = {Interpolation::nearest, Interpolation::linear, Interpolation::linear,
                                       Interpolation::cubic};
  const Interpolation filter = filters[choice(node, "mode", {"nearest", "linear", "bilinear", "cubic"})];
  if (node.opset() < 11) return {filter, Coordinates::asymmetric, NearestRounding::down, false, false, 0};
  return {filter,
          static_cast<Coordinates>(choice(node, "coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
          roundings[choice(node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})],
          node.flag("antialias") && filter != Interpolation::nearest,
          node.flag("exclude_outside"),
          node.real("cubic_coeff_a", -0.75)};
}

inline void take_sizes(const OnnxNode& node, const Lengths& sizes, const std::vector<Resampling*>& axes) {
  if (sizes.size() != axes.size()) fail_import("there must be a size for each resized axis");
  const std::size_t policy = choice(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  double common = policy == 1 ? HUGE_VAL : 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Resampling& axis = *axes[i];
    axis.resize_to(sizes[i]);
    axis.by_size = true;
    if (axis.out != axis.in) axis.scale = static_cast<double>(axis.out) / static_cast<double>(axis.in);
    // The scale itself decides the taps of an antialiasing filter, and the sizes that keep an aspect ratio.
    if (policy != 0 || (axis.antialias && axis.changes())) static_cast<void>(Lengths{axis.in_length, sizes[i]}.fixed());
    common = policy == 1 ? std::min(common, axes[i]->scale) : std::max(common, axes[i]->scale);
  }
  if (policy == 0) return;
  for (Resampling* axis : axes) {
    axis->scale = common;
    axis->by_size = false;
    axis->resize_to(truncated(common * static_cast<double>(axis->in) + 0.5));
  }
}

inline std::vector<Resampling> plan_resize(const OnnxNode& node) {
  const Value& x = node.input(0);
  std::vector<Resampling> plan(x.rank(), resampling_of(node));
  for (Dim axis = 0; Resampling & each : plan) {
    each.in_length = x.length(axis++);
    each.in = each.in_length.sample();
    each.resize_to(each.in_length);
  }
  std::vector<Resampling*> axes;
  for (const Dim axis : node.integers("axes", first_axes(x.rank()))) axes.push_back(&plan[normal_axis(axis, x.rank())]);
  const bool by_size = node.has_input(3) && node.input(3).elements() > 0;
  const std::size_t source = by_size ? 3 : node.opset() < 11 ? 1 : 2;
  if (!axes.empty() && axes[0]->coordinates == Coordinates::crop) {
    const Constant& roi = known_values(node.input(1));
    if (roi.size() != 2 * axes.size()) fail_import("roi must have two entries for each resized axis");
    for (std::size_t i = 0; i < axes.size(); ++i)
      std::tie(axes[i]->roi_start, axes[i]->roi_end) = std::pair(roi.real_at(i), roi.real_at(axes.size() + i));
  }
  if (const Dims* supplied = supplied_shape(node, source); supplied != nullptr && !node.has("axes")) {
    take_sizes(node, *supplied, axes);
  } else if (by_size) {
    take_sizes(node, input_lengths(node, 3), axes);
  } else {
    const std::vector<double> scales =
        node.has("scales") ? node.find("scales")->reals : known_values(node.input(source)).as_reals();
    if (scales.size() != axes.size()) fail_import("there must be a scale for each resized axis");
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (!(scales[i] > 0)) fail_import("a scale must be positive");
      axes[i]->scale = scales[i];
      // Runtimes, and ONNX's own inference, leave the roi out of the size.
      if (scales[i] != 1) axes[i]->resize_to(scaled_length(axes[i]->in_length, scales[i]));
    }
  }
  return plan;
}

inline Value resample(const Value& x, const Resampling& how, Dim axis, double outside) {
  if (how.in == 0 || how.out < 0) fail_import("an empty axis cannot be resized, nor any to a negative size");
  Lowering& lowering = x.lowering();
  const Lengths table{how.out_length, how.taps()};
  Value y = gather(
      x, lowering.folded_lazily({}, table, ElementType::int64, [how](const Arguments&) { return how.index_table(); }),
      axis);
  if (how.filter == Interpolation::nearest) {
    y = squeeze(y, {axis + 1});
  } else {
    const Value weights =
        lowering.folded_lazily({}, table, x.type(), [how](const Arguments&) { return how.weight_table(); });
    y = reduce(Reduction::sum, y * unsqueeze(weights, axes_from(2, y.rank() - static_cast<std::size_t>(axis))),
               {axis + 1}, false);
  }
  if (how.coordinates != Coordinates::crop) return y;
  const Value inside = lowering.folded_lazily({}, {how.out_length}, ElementType::boolean,
                                              [how](const Arguments&) { return how.inside_table(); });
  return where(along_axis(inside, axis, y.rank()), y, like(y, outside));
}

inline void lower_resize(OnnxNode& node) {
  const std::vector<Resampling> plan = plan_resize(node);
  Value y = node.input(0);
  if (std::ranges::none_of(plan, &Resampling::changes)) return node.output(identity(y));
  const bool spatial = plan.size() >= 3 && plan.size() <= 5 && !plan[0].changes() && !plan[1].changes();
  if (spatial && std::all_of(plan.begin() + 2, plan.end(), [](const Resampling& axis) { return axis.is_usual(); })) {
    Lengths shape;
    for (const Resampling& axis : plan) shape.push_back(axis.out_length);
    const Coordinates coordinates = plan[0].coordinates;
    const Alignment alignment = coordinates == Coordinates::corners      ? Alignment::align_corners
                                : coordinates == Coordinates::asymmetric ? Alignment::asymmetric
                                                                         : Alignment::half_pixel;
    const Resize<> op(sample_shape(shape.part(2)), {plan[0].filter, alignment, plan[0].rounding});
    return node.output(y.lowering().apply_sized(op, {y}, [&] { return shape; })[0]);
  }
  for (std::size_t i = 0; i < plan.size(); ++i)
    if (plan[i].changes()) y = resample(y, plan[i], static_cast<Dim>(i), node.real("extrapolation_value", 0));
  node.output(y);
}

inline constexpr Rule resize_rules[] = {{"Resize", lower_resize}, {"Upsample", lower_resize}};

}  // namespace flopwise::detail::onnx
