// Steps with the right cost and shape for work whose values the importer does not follow.
#pragma once

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise::detail::steps {

/// `x`, for ops that will not give the values which the file's node does. They are marked, and an export refuses them.
inline Value stand_in(const Value& x) {
  x.lowering().site().stands_in = true;
  return x;
}

inline Value written_zeros(Lowering& lowering, const Lengths& shape, ElementType type) {
  return lowering.apply_sized(
      Zeros(sample_shape(shape)), {}, [&] { return shape; }, {}, type)[0];
}

/// A tensor that is written without arithmetic and from no other, such as a random one.
inline Value unforeseen(Lowering& lowering, const Lengths& shape, ElementType type) {
  lowering.site().stands_in = true;
  return written_zeros(lowering, shape, type);
}

inline Value zeros(Lowering& lowering, const Lengths& shape, ElementType type) {
  if (is_float(type)) return written_zeros(lowering, shape, type);
  if (!lowering.may_fold(spec_of(shape.samples(), type)))
    return lowering.foldable_while_small(written_zeros(lowering, shape, type), shape);
  return expand(lowering.constant(Constant::scalar(0), type), shape);
}

/// The numbers from `start` up to, and without, `limit`. They are worked out only if they may be sizes.
inline Value range(const Value& start, const Value& limit, const Value& step) {
  const Length count =
      fold::range_length(known_values(start), known_values(limit), known_values(step), kind_of(start.type()));
  Lowering& lowering = start.lowering();
  if (!lowering.may_fold(spec_of({count.sample()}, start.type())))
    return lowering.foldable_while_small(unforeseen(lowering, {count}, start.type()), {count});
  return lowering.folded_lazily({start, limit, step}, {count}, start.type(),
                                [count](const Arguments& in) { return fold::range(*in[0], *in[2], count.fixed()); });
}

/// `x`, for a slice whose place is an `index` that is not known. Any place costs the same, but gives other values.
inline Value read_anywhere(const Value& x, const Value& index) {
  return opaque(stand_in(x), is_predictable(index) && is_predictable(x));
}

/// Indices that follow from shapes alone, and are not worked out.
inline Value positions(Lowering& lowering, const Lengths& shape) {
  return with_lengths(
      lowering.stored(lowering.site().name + "/positions", shape.samples(), ElementType::int32, Role::constant), shape);
}

/// A tensor whose elements are picked from `x`, in an order that the library has no op for.
inline Value picked(const Value& x, const Lengths& shape) { return gather(flat(x), positions(x.lowering(), shape), 0); }

/// Adds each of the `updates` to the element of `target` at its position.
inline Value add_at(const Value& target, const Value& places, const Value& updates) {
  const Values lists{flat(target), flat(places), flat(updates)};
  return viewed(scatter_elements(lists[0], lists[1], lists[2], 0, Binary::add), target.lengths());
}

/// Adds each of the `shares` to some element of a new tensor of zeros.
inline Value spread_over(const Value& shares, const Lengths& shape) {
  return add_at(zeros(shares.lowering(), shape, shares.type()), positions(shares.lowering(), shares.lengths()), shares);
}

}  // namespace flopwise::detail::steps
