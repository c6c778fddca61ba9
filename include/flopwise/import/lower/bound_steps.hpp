// Steps whose results have a size that depends on data. Without a size from the user they go on at its upper bound.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/data_dependent.hpp"

namespace flopwise::detail::steps {

/// The size of the axis that is -1 in the `shape` of a `tensor`, and that the values of `data` decide: the `given`
/// one, or else `most`, which the report states. Pass no name if `--input` cannot name the tensor.
inline Dim size_or_bound(const Value& data, std::string_view tensor, const Dims& shape, Dim most,
                         std::optional<Dim> given = {}) {
  if (given && *given > most)
    fail_import("its result can have a size of " + std::to_string(most) + " at most, but is given " +
                std::to_string(*given));
  if (given) return *given;
  data.lowering().miss_values(data.facts().foreseen);
  data.lowering().note_bound(tensor, shape, most);
  return most;
}

/// The coordinates of `count` elements that are not zero, with a row for each axis of `x`.
inline Value nonzero(const Value& x, Dim count) { return x.lowering().apply(NonZero{count}, {x}); }

/// The `count` slices of `x` along `axis` that a list of flags keeps.
inline Value compress(const Value& x, const Value& flags, Dim axis, Dim count) {
  return gather(x, squeeze(nonzero(flags, count), {0}), axis);
}

/// The flat positions of the known values that are not zero.
inline Dims true_positions(const Constant& values) {
  Dims positions;
  for (std::size_t i = 0; i < values.size(); ++i)
    if (values.real_at(i) != 0) positions.push_back(static_cast<Dim>(i));
  return positions;
}

/// `nonzero` of a tensor whose values are known.
inline Value known_nonzero(const Value& x) {
  const Dims positions = true_positions(known_values(x)), strides = fold::strides_of(x.dims());
  Constant found = blank_constant(Constant::Kind::integer, {std::ssize(strides), std::ssize(positions)});
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    for (const Dim position : positions) found.push(position / strides[axis] % x.dims()[axis]);
  return x.lowering().folded({x}, std::move(found));
}

/// The most boxes that non-max suppression keeps of one list of `boxes`, given a single number as its `limit`.
inline Dim most_kept(Dim boxes, const Value& limit) {
  if (!limit.has_values() || limit.elements() != 1) return boxes;
  return std::clamp<Dim>(known_values(limit).integer_at(0), 0, boxes);
}

/// The reason to give for an op such as non-max suppression, which has a shape at its bound but no cost.
inline constexpr const char* work_depends_on_data = "its work depends on data";

}  // namespace flopwise::detail::steps
