// StridedSlice's masks, turned into one range for each axis of the input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "flopwise/import/lower/fold_layout.hpp"
#include "flopwise/import/tensorflow/messages.hpp"

namespace flopwise::detail::tf {

struct SlicePlan {
  std::vector<AxisRange> ranges;
  Dims shape;         ///< Of the result: without the axes taken by an index, and with the new ones.
  bool exact = true;  ///< False if an index is known only at run time, so that a range's start is a stand-in.
};

/// `begin` and `end` are null if they are known only at run time. Gives nothing if the shape then depends on them.
inline std::optional<SlicePlan> plan_slice(const NodeDef& node, const Dims& input, const Dims* begin, const Dims* end,
                                           const Dims& strides) {
  constexpr std::size_t mask_bits = 32;
  const std::size_t entries = strides.size();
  if (entries > mask_bits || (begin != nullptr && begin->size() != entries) ||
      (end != nullptr && end->size() != entries))
    fail_import("begin, end and strides differ in length");
  const auto mask = [&](std::string_view name) {
    return [bits = static_cast<std::uint64_t>(node.integer(name))](std::size_t i) { return (bits >> i & 1U) != 0; };
  };
  const auto open_begin = mask("begin_mask"), open_end = mask("end_mask"), ellipsis = mask("ellipsis_mask"),
             new_axis = mask("new_axis_mask"), shrink = mask("shrink_axis_mask");
  std::size_t named = 0;
  for (std::size_t i = 0; i < entries; ++i) named += !ellipsis(i) && !new_axis(i) ? 1U : 0U;
  if (named > input.size()) fail_import("it indexes " + std::to_string(named) + " axes of " + dims_text(input));

  SlicePlan plan;
  std::size_t unnamed = input.size() - named;
  const auto keep_unnamed = [&] {
    for (; unnamed > 0; --unnamed) {
      plan.shape.push_back(input[plan.ranges.size()]);
      plan.ranges.push_back(clamped_range(plan.shape.back(), 0, plan.shape.back(), 1));
    }
  };
  for (std::size_t i = 0; i < entries; ++i) {
    if (ellipsis(i)) {
      keep_unnamed();
    } else if (new_axis(i)) {
      plan.shape.push_back(1);
    } else if (const std::int64_t size = input[plan.ranges.size()]; shrink(i)) {
      const std::int64_t index = begin != nullptr ? (*begin)[i] : 0;
      if (index < -size || index >= size)
        fail_import("index " + std::to_string(index) + " is outside an axis of " + std::to_string(size));
      plan.exact = plan.exact && begin != nullptr;
      const std::int64_t start = index < 0 ? index + size : index;
      plan.ranges.push_back(clamped_range(size, start, start + 1, 1));
    } else {
      if ((begin == nullptr && !open_begin(i)) || (end == nullptr && !open_end(i))) return std::nullopt;
      const std::int64_t far = std::numeric_limits<std::int64_t>::max(), last = strides[i] > 0 ? far : -far;
      plan.ranges.push_back(
          clamped_range(size, open_begin(i) ? -last : (*begin)[i], open_end(i) ? last : (*end)[i], strides[i]));
      plan.shape.push_back(plan.ranges.back().count);
    }
  }
  keep_unnamed();
  return plan;
}

}  // namespace flopwise::detail::tf
