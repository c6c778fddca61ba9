// Steps with the right cost and shape for work whose values the importer does not follow.
#pragma once

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise::detail::steps {

/// A tensor that is written without arithmetic and from no other, such as a random one.
inline Value unforeseen(Lowering& lowering, const Dims& shape, ElementType type) {
  return lowering.apply_all(Zeros(shape_from(shape)), {}, {}, {}, type)[0];
}

inline Value zeros(Lowering& lowering, const Dims& shape, ElementType type) {
  if (is_float(type) || !lowering.may_fold(spec_of(shape, type))) return unforeseen(lowering, shape, type);
  return expand(lowering.constant(Constant::scalar(0), type), shape);
}

/// The numbers from `start` up to, and without, `limit`. They are worked out only if they may be sizes.
inline Value range(const Value& start, const Value& limit, const Value& step) {
  const Dims shape{fold::range_length(known_values(start), known_values(limit), known_values(step))};
  Lowering& lowering = start.lowering();
  if (!lowering.may_fold(spec_of(shape, start.type()))) return unforeseen(lowering, shape, start.type());
  return lowering.folded_lazily({start, limit, step}, shape, start.type(),
                                [](const Arguments& in) { return fold::range(*in[0], *in[1], *in[2]); });
}

/// `x`, for a slice whose place is an `index` that is not known. Any place costs the same, but gives other values.
inline Value read_anywhere(const Value& x, const Value& index) {
  return opaque(x, is_predictable(index) && is_predictable(x));
}

/// Indices that follow from shapes alone, and are not worked out.
inline Value positions(Lowering& lowering, const Dims& shape) {
  return lowering.stored(lowering.site().name + "/positions", shape, ElementType::int32, Role::constant);
}

/// A tensor whose elements are picked from `x`, in an order that the library has no op for.
inline Value picked(const Value& x, const Dims& shape) { return gather(flat(x), positions(x.lowering(), shape), 0); }

/// Adds each of the `updates` to the element of `target` at its position.
inline Value add_at(const Value& target, const Value& places, const Value& updates) {
  const Values lists{flat(target), flat(places), flat(updates)};
  return viewed(scatter_elements(lists[0], lists[1], lists[2], 0, Binary::add), target.dims());
}

/// Adds each of the `shares` to some element of a new tensor of zeros.
inline Value spread_over(const Value& shares, const Dims& shape) {
  return add_at(zeros(shares.lowering(), shape, shares.type()), positions(shares.lowering(), shares.dims()), shares);
}

}  // namespace flopwise::detail::steps
