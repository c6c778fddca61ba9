// Reductions, normalization, resizing and scattering, and the ops whose work or sizes depend on data.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwise/import/lower/bound_steps.hpp"
#include "flopwise/import/lower/image_steps.hpp"
#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

/// An axis may be named twice, and a scalar has none to reduce.
inline Values reduce_as(Reduction kind, const Call& c) {
  Dims axes;
  for (const Dim given : c.integers(1))
    if (c[0].rank() > 0 && std::ranges::count(axes, axis_of(c[0], given)) == 0) axes.push_back(axis_of(c[0], given));
  return {reduce(kind, c[0], axes, c.options.flag(0))};
}

inline Values lower_arg(const Call& c) {
  const ArgMax op{axis_of(c[0], c.integer(1)), false, c.op.name == "ARG_MIN"};
  return c.lowering.apply_all(op, {c[0]}, {}, {}, c.output_type());
}

inline Values lower_running_sum(const Call& c) {
  return {c.apply(CumSum{axis_of(c[0], c.integer(1)), c.options.flag(0), c.options.flag(1)}, {c[0]})};
}

inline Values lower_softmax(const Call& c) {
  return {softmax(scaled(c[0], c.options ? c.options.scalar<float>(0) : 1), -1)};
}

inline Values lower_unit_norm(const Call& c) {
  const Value energy = reduce(Reduction::sum, squared(c[0]), {-1}, true);
  return {c.activated(c[0] * inverse_root(binary(Binary::maximum, energy, like(energy, 1e-12))), 0)};
}

inline Values lower_response_norm(const Call& c) {
  const auto real = [&](int field) { return c.options.scalar<float>(field); };
  return {response_norm(c[0], c.options.integer(0), real(1), real(2), real(3))};
}

inline Values lower_resize(const Call& c) {
  const bool linear = c.op.name == "RESIZE_BILINEAR";
  const int first = linear ? 2 : 0;
  return {resize_images(c.ranked(0, 4, 4), c.sizes(1, 2), linear ? Interpolation::linear : Interpolation::nearest,
                        c.options.flag(first), c.options.flag(first + 1), c[0].type())};
}

/// The segments are numbered in order and without gaps, so there are at most as many as rows.
inline Values lower_sorted_segments(const Call& c) {
  const Dim rows = c.ranked(1, 1, 1).dim(0);
  if (rows == 0) return {c[0]};
  const Dim count = c[1].has_values() ? plus(c.integers(1).back(), 1) : size_or_bound(c[1], {}, {-1}, rows);
  return {reduce_segments(c[0], c[1], count, Binary::add)};
}

inline Values segments_as(Binary join, const Call& c) { return {reduce_segments(c[0], c[1], c.size(2), join)}; }

inline Values lower_scatter(const Call& c) {
  return {scatter_nd(zeros(c.lowering, c.sizes(2), c[1].type()), c[0], c[1], Binary::add)};
}

/// Inputs: positions, the result's shape, a value for each position or one for all, and the value elsewhere.
inline Values lower_sparse_to_dense(const Call& c) {
  const Lengths shape = c.sizes(1);
  const Length count = c[0].rank() == 0 ? 1 : c[0].length(0);
  return {scatter_nd(expand(c[3], shape), viewed(c[0], {count, shape.size()}), expand(c[2], {count}))};
}

inline Values lower_where(const Call& c) {
  const Value& x = c[0];
  if (x.has_values()) return {permute(known_nonzero(x), {1, 0})};
  return {permute(nonzero(x, size_or_bound(x, {}, {-1, static_cast<Dim>(x.rank())}, x.elements())), {1, 0})};
}

/// Leaves the op uncounted. What follows it is counted, from the `shapes` of its results.
[[noreturn]] inline void give_only_shapes(const Call& c, const char* reason, const std::vector<Dims>& shapes) {
  std::vector<TensorSpec<>> specs;
  for (const Dims& shape : shapes) specs.push_back(spec_of(shape, c.output_type(specs.size())));
  throw Uncountable(reason, std::move(specs));
}

inline Values lower_unique(const Call& c) {
  const Dim count = c.ranked(0, 1, 1).dim(0);
  give_only_shapes(c, work_depends_on_data, {{size_or_bound(c[0], {}, {-1}, count)}, {count}});
}

/// The results are padded to the most boxes that may be kept, and the last is the number that were.
inline Values lower_suppression(const Call& c) {
  std::vector<Dims> shapes(c.op.name.ends_with("V5") ? 2 : 1, {c.integer(2)});
  shapes.emplace_back();
  give_only_shapes(c, work_depends_on_data, shapes);
}

inline constexpr const char* search_has_no_formula = "its search has no formula";

inline Values lower_table_lookup(const Call& c) {
  const Value keys = shaped_like(c.any(1));
  if (!keys || c.output().type == TensorType::string) throw Uncountable(search_has_no_formula);
  give_only_shapes(c, search_has_no_formula, {keys.dims()});
}

inline Values lower_multinomial(const Call& c) {
  give_only_shapes(c, search_has_no_formula, {{c.ranked(0, 2, 2).dim(0), c.integer(1)}});
}

inline constexpr Rule math_rules[] = {
    {"SUM", [](const Call& c) { return reduce_as(Reduction::sum, c); }},
    {"MEAN", [](const Call& c) { return reduce_as(Reduction::mean, c); }},
    {"REDUCE_PROD", [](const Call& c) { return reduce_as(Reduction::product, c); }},
    {"REDUCE_MAX", [](const Call& c) { return reduce_as(Reduction::max, c); }},
    {"REDUCE_MIN", [](const Call& c) { return reduce_as(Reduction::min, c); }},
    {"REDUCE_ANY", [](const Call& c) { return reduce_as(Reduction::any, c); }},
    {"REDUCE_ALL", [](const Call& c) { return reduce_as(Reduction::all, c); }},
    {"ARG_MAX ARG_MIN", lower_arg},
    {"TOPK_V2", [](const Call& c) { return c.lowering.apply_all(TopK{c.integer(1)}, {c[0]}); }},
    {"CUMSUM", lower_running_sum},
    {"SOFTMAX", lower_softmax},
    {"LOG_SOFTMAX", [](const Call& c) { return Values{log_softmax(c[0], -1)}; }},
    {"L2_NORMALIZATION", lower_unit_norm},
    {"LOCAL_RESPONSE_NORMALIZATION", lower_response_norm},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", lower_resize},
    {"SEGMENT_SUM", lower_sorted_segments},
    {"UNSORTED_SEGMENT_SUM", [](const Call& c) { return segments_as(Binary::add, c); }},
    {"UNSORTED_SEGMENT_PROD", [](const Call& c) { return segments_as(Binary::multiply, c); }},
    {"UNSORTED_SEGMENT_MAX", [](const Call& c) { return segments_as(Binary::maximum, c); }},
    {"UNSORTED_SEGMENT_MIN", [](const Call& c) { return segments_as(Binary::minimum, c); }},
    {"SCATTER_ND", lower_scatter},
    {"SPARSE_TO_DENSE", lower_sparse_to_dense},
    {"RANDOM_UNIFORM RANDOM_STANDARD_NORMAL",
     [](const Call& c) { return Values{unforeseen(c.lowering, c.sizes(0), c.output_type())}; }},
    {"WHERE", lower_where},
    {"UNIQUE", lower_unique},
    {"NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", lower_suppression},
    {"MULTINOMIAL", lower_multinomial},
    {"BUCKETIZE", [](const Call& c) -> Values { give_only_shapes(c, search_has_no_formula, {c[0].dims()}); }},
    {"HASHTABLE", [](const Call& c) { return Values{c.lowering.handle()}; }},
    {"HASHTABLE_IMPORT", [](const Call&) { return Values{}; }},
    {"HASHTABLE_SIZE", [](const Call& c) { return Values{unforeseen(c.lowering, {1}, ElementType::int64)}; }},
    {"HASHTABLE_FIND", lower_table_lookup},
};

}  // namespace flopwise::detail::tflite
