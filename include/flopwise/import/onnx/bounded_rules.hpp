// Ops whose results have a size that depends on data, and that has an upper bound.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/lower/bound_steps.hpp"
#include "flopwise/import/onnx/frame.hpp"

namespace flopwise::detail::onnx {

/// The size of the axis that is -1 in the `shape` of the node's first output. The user's word comes first, then the
/// file's, and then `most`.
inline Dim data_size(const OnnxNode& node, const Value& data, const Dims& shape, Dim most) {
  if (node.output_count() == 0) fail_import("it has no output");
  Frame& frame = node.context().frame;
  Session& session = frame.session();
  const std::string_view name = node.context().node.outputs[0];
  const auto axis = static_cast<std::size_t>(std::ranges::find(shape, -1) - shape.begin());
  const auto size_in = [&](const std::optional<Dims>& stated) {
    return stated && stated->size() == shape.size() && (*stated)[axis] >= 0 ? std::optional((*stated)[axis])
                                                                            : std::nullopt;
  };
  const std::optional<Dims> given = frame.stated().given(name);
  for (std::size_t i = 0; frame.stated().supply(name) != nullptr && given && i < shape.size(); ++i)
    if (given->size() != shape.size() || (i != axis && (*given)[i] != shape[i]))
      refuse_file("its result does not have the shape " + dims_text(*given) + "; give " + input_flag(name, shape));
  std::optional<Dim> size = size_in(given);
  if (const auto later = session.findings.sizes.find(name); !size && later != session.findings.sizes.end())
    size = later->second;
  if (const auto declared = size_in(frame.stated().declared(name)); !size && declared && *declared <= most) {
    size = declared;
    data.lowering().note("the size of " + in_quotes(name) + " depends on data and was taken as the file declares it");
  }
  if (!size) session.assumed.push_back({name, most});
  return size_or_bound(data, frame.stated().in_function ? "" : name, shape, most, size);
}

inline void lower_nonzero(OnnxNode& node) {
  const Value& x = node.input(0);
  node.output(x.has_values() ? known_nonzero(x)
                             : nonzero(x, data_size(node, x, {std::ssize(x.dims()), -1}, x.elements())));
}

inline void lower_compress(OnnxNode& node) {
  const Value x = node.has("axis") ? node.input(0) : reshape(node.input(0), {node.input(0).elements()});
  const Value& flags = node.input(1);
  const Dim axis = node.integer("axis", 0);
  if (flags.has_values())
    return node.output(gather(x, x.lowering().constant(Constant::list(true_positions(known_values(flags)))), axis));
  Dims shape = x.dims();
  shape[normal_axis(axis, shape.size())] = -1;
  node.output(compress(x, flat(flags), axis, data_size(node, flags, shape, std::min(x.dim(axis), flags.elements()))));
}

/// Each class of each sample keeps its own boxes. Without a limit, none is kept.
inline void lower_non_max_suppression(OnnxNode& node) {
  const Value& scores = node.input(1);
  if (scores.rank() != 3) fail_import("the scores must have three axes");
  const Dim each = node.has_input(2) ? most_kept(scores.dim(2), node.input(2)) : 0;
  const Dim kept = data_size(node, scores, {-1, 3}, element_count(Dims{scores.dim(0), scores.dim(1), each}));
  throw Uncountable(work_depends_on_data, {spec_of({kept, 3}, ElementType::int64)});
}

/// It gives the values, where each is first, where each element is among them, and how often each occurs.
inline void lower_unique(OnnxNode& node) {
  const Value& x = node.input(0);
  Dims shape = node.has("axis") ? x.dims() : Dims{x.elements()};
  const std::size_t axis = normal_axis(node.integer("axis", 0), shape.size());
  const Dim all = std::exchange(shape[axis], -1), count = data_size(node, x, shape, all);
  shape[axis] = count;
  const TensorSpec<> each = spec_of({count}, ElementType::int64);
  throw Uncountable(work_depends_on_data, {spec_of(shape, x.type()), each, spec_of({all}, ElementType::int64), each});
}

}  // namespace flopwise::detail::onnx
