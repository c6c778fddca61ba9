// Ops whose results have a size that depends on data. They go on at its upper bound, unless `--input` gives it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/bound_steps.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline bool is_bounded_op(std::string_view op) {
  return op == "Where" || op == "DynamicPartition" || op.starts_with("NonMaxSuppression") ||
         (op.starts_with("Unique") && !op.ends_with("Dataset"));
}

/// The shape of the node's first output, in which the size at `axis` is the most that the data may make it.
inline Dims bounded_shape(const Call& c, Dims shape, std::size_t axis = 0) {
  const Dim most = std::exchange(shape.at(axis), -1);
  std::optional<Dim> given;
  if (c.given_shape != nullptr && c.given_shape->size() == shape.size()) given = (*c.given_shape)[axis];
  shape[axis] = size_or_bound(c.any(0), c.lowering.site().name, shape, most, given);
  return shape;
}

inline Values lower_where(const Call& c) {
  const Value& x = c[0];
  if (x.has_values()) return {permute(known_nonzero(x), {1, 0})};
  return {permute(nonzero(x, bounded_shape(c, {x.elements(), static_cast<Dim>(x.rank())})[0]), {1, 0})};
}

/// Any one part may get all the slices.
inline Values lower_partition(const Call& c) {
  const Dim count = c.def.integer("num_partitions");
  if (count < 1) fail_import("it needs at least one partition");
  c.lowering.spend_step(static_cast<std::size_t>(count));
  const Dims whole = joined({{c[1].elements()}, part(c.dims(0), c[1].rank())});
  Values parts{picked(c[0], bounded_shape(c, whole))};
  while (std::ssize(parts) < count) {
    const std::string name = c.lowering.site().name + ':' + std::to_string(parts.size());
    size_or_bound(c[1], name, joined({{-1}, part(whole, 1)}), whole[0]);
    parts.push_back(picked(c[0], whole));
  }
  return parts;
}

inline constexpr Rule bounded_rules[] = {{"Where", lower_where}, {"DynamicPartition", lower_partition}};

/// The distinct slices, the position of each slice among them, and how often each occurs.
inline OutputShapes unique_shapes(const Call& c) {
  const Dims shape = shape_of(c, 0, 1), axes = c.in.size() > 1 ? c.integers(1) : Dims{};
  const std::size_t axis = axes.empty() ? 0 : normal_axis(axes[0], shape.size());
  const Dims distinct = bounded_shape(c, shape, axis);
  OutputShapes shapes{distinct, Dims{shape[axis]}};
  if (c.def.op.starts_with("UniqueWithCounts")) shapes.emplace_back(Dims{distinct[axis]});
  return shapes;
}

/// The positions of the boxes that are kept and, in later versions, their scores and their number.
inline OutputShapes suppression_shapes(const Call& c) {
  const Dims kept = c.def.flag("pad_to_max_output_size") ? Dims{c.integer(2)}
                                                         : bounded_shape(c, {most_kept(shape_of(c, 1, 1)[0], c[2])});
  if (c.def.op.ends_with("V5")) return {kept, kept, Dims{}};
  return c.def.op.ends_with("V4") ? OutputShapes{kept, Dims{}} : OutputShapes{kept};
}

/// This one always pads its results: boxes, scores, classes and their number, for each image.
inline OutputShapes combined_suppression_shapes(const Call& c) {
  const Dims scores = shape_of(c, 1, 3);
  const Dim most = c.integer(3);
  const Dim kept = c.def.flag("pad_per_class") ? std::min(most, product(c.integer(2), scores[2])) : most;
  return {Dims{scores[0], kept, 4}, Dims{scores[0], kept}, Dims{scores[0], kept}, Dims{scores[0]}};
}

}  // namespace flopwise::detail::tf
