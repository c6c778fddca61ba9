// The library ops that shapes may be computed with: each is folded if its operands are known, and added otherwise.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwise/import/tensorflow/emitter.hpp"
#include "flopwise/import/tensorflow/pointwise_words.hpp"
#include "flopwise/ops/basic_ops.hpp"

namespace flopwise::detail::tf {

inline std::vector<AxisRange> whole_ranges(const Value& x) {
  std::vector<AxisRange> ranges;
  for (const std::int64_t size : x.spec.shape) ranges.push_back({0, size, 1});
  return ranges;
}

inline Axes to_axes(const Dims& list) {
  Axes axes;
  for (const std::int64_t axis : list) axes.push_back(axis);
  return axes;
}

inline int checked_axis(std::int64_t axis, const Value& x) {
  return static_cast<int>(normal_axis(axis, static_cast<std::size_t>(x.spec.rank())));
}

class LibraryOps {
 public:
  explicit LibraryOps(Emitter& emitter) : out(emitter) {}

  Emitter& out;

  Value apply(const AnyOp& op, const Values& inputs, const Values& weights = {}) {
    return out.add(op, inputs, weights)[0];
  }

  Value number(double value, ElementType type) {
    return out.constant(fold::cast(Constant::real(value, Constant::Kind::float64), constant_kind(type)), type);
  }

  Value zeros(const Dims& shape, ElementType type) {
    return is_float(type) || !out.may_fold(shape, type) ? unforeseen(shape, type) : expand(number(0, type), shape);
  }

  /// A tensor that is written without arithmetic and from no other, such as a random one.
  Value unforeseen(const Dims& shape, ElementType type) {
    return out.add(Zeros(checked_shape(shape)), {}, {}, type)[0];
  }

  /// Indices that follow from shapes alone, and are not worked out.
  Value positions(const Dims& shape) {
    return out.stored(out.site.name + "/positions", {checked_shape(shape), ElementType::int32}, Role::constant);
  }

  /// A tensor whose elements are picked from `x`, in an order that the library has no op for.
  Value picked(const Value& x, const Dims& shape) {
    return apply(Gather{}, {reshape(Emitter::forget(x), {x.spec.elements()}), positions(shape)});
  }

  /// Adds each of the `updates` to the element of `target` at its position.
  Value add_at(const Value& target, const Value& places, const Value& updates) {
    const auto flat = [&](const Value& x) { return reshape(x, {x.spec.elements()}); };
    return reshape(apply(Scatter{0, Indexing::elements, Binary::add}, {flat(target), flat(places), flat(updates)}),
                   target.dims());
  }

  /// A weight in another shape is still the weight, so that the node which uses it is charged for it.
  Value reshape(const Value& x, const Dims& shape) {
    const Shape<> target = checked_shape(shape);
    if (target == x.spec.shape) return x;
    if (target.elements() != x.spec.elements())
      fail_import(to_string(x.spec.shape) + " cannot be reshaped to " + to_string(target));
    Value view = x;
    view.spec = x.spec.with(target);
    if (x.known) view.known = std::make_shared<const Constant>(fold::reshape(*x.known, shape));
    return x.origin->stored || x.known || x.counter ? view : apply(Reshape(target), {x});
  }

  Value permute(const Value& x, const Dims& order) {
    if (folds({x}, x.dims(), x.spec.type)) return out.folded({x}, fold::permute(*x.known, order), x.spec.type);
    bool unchanged = std::ssize(order) == x.spec.rank();
    for (std::size_t i = 0; i < order.size(); ++i) unchanged = unchanged && order[i] == static_cast<std::int64_t>(i);
    return unchanged ? x : apply(Permute(to_axes(order)), {x});
  }

  Value slice(const Value& x, const std::vector<AxisRange>& ranges) {
    Slice<> cuts;
    int axis = 0;
    for (const auto [start, count, step] : ranges) {
      const std::int64_t size = x.spec.shape[axis];
      if (start < 0 || start > size || count < 0 || (step == 1 && count > size - start))
        fail_import(std::to_string(count) + " elements from " + std::to_string(start) + " do not fit an axis of " +
                    std::to_string(size));
      const std::int64_t stop = count == 0 ? start : start + (count - 1) * step + (step > 0 ? 1 : -1);
      if (count != size || step != 1) cuts = cuts.also(axis, start, stop, step);
      ++axis;
    }
    if (cuts.axes.empty()) return x;
    return x.known ? out.folded({x}, fold::slice(*x.known, ranges), x.spec.type) : apply(cuts, {x});
  }

  Value narrow(const Value& x, std::size_t axis, std::int64_t start, std::int64_t count) {
    std::vector<AxisRange> ranges = whole_ranges(x);
    ranges.at(axis) = {start, count, 1};
    return slice(x, ranges);
  }

  Value concat(const Values& parts, std::int64_t axis) {
    const int at = checked_axis(axis, parts[0]);
    std::vector<const Constant*> known;
    std::int64_t count = 0;
    for (const Value& each : parts) {
      known.push_back(each.known.get());
      count += each.known ? each.spec.elements() : 0;
    }
    if (folds(parts, {count}, parts[0].spec.type))
      return out.folded(parts, fold::concat(known, at), parts[0].spec.type);
    return apply(Concat{at}, parts);
  }

  Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode = PadMode::constant, double fill = 0) {
    Pad<> margins;
    margins.mode = mode;
    margins.value = fill;
    for (std::size_t i = 0; i < before.size(); ++i)
      if (before[i] != 0 || after[i] != 0) margins = margins.also(static_cast<int>(i), before[i], after[i]);
    if (margins.axes.empty()) return x;
    if (!x.known || x.spec.rank() != 1 || mode != PadMode::constant || is_float(x.spec.type))
      return apply(margins, {x});
    const Value filler = number(fill, x.spec.type);
    return concat({expand(filler, before), x, expand(filler, after)}, 0);
  }

  Value expand(const Value& x, const Dims& shape) {
    const Dims result = broadcast_dims(x.dims(), shape);
    if (result == x.dims()) return x;
    if (!is_float(x.spec.type) && folds({x}, result, x.spec.type))
      return out.folded({x}, fold::expand(*x.known, shape), x.spec.type);
    return apply(Expand(checked_shape(shape)), {x});
  }

  Value tile(const Value& x, const Dims& repeats) {
    const Shape<> times = checked_shape(repeats);
    if (!is_float(x.spec.type) && folds({x}, {x.spec.elements(), times.elements()}, x.spec.type))
      return out.folded({x}, fold::tile(*x.known, repeats), x.spec.type);
    return apply(Tile(times), {x});
  }

  Value gather(const Value& x, const Value& indices, int axis) {
    const std::int64_t each = x.spec.shape[axis] == 0 ? 0 : x.spec.elements() / x.spec.shape[axis];
    if (!is_float(x.spec.type) && folds({x, indices}, {each, indices.spec.elements()}, x.spec.type))
      return out.folded({x, indices}, fold::gather(*x.known, *indices.known, axis), x.spec.type);
    return apply(Gather{axis}, {x, indices});
  }

  Value cast(const Value& x, ElementType type) {
    if (x.spec.type == type) return x;
    if (folds({x}, x.dims(), type)) return out.folded({x}, fold::cast(*x.known, constant_kind(type)), type);
    const auto counted = bookkeeping({x}, x.dims(), type);
    return counted ? *counted : apply(Cast{type}, {x});
  }

  /// `function` is sum, mean, product, max or min.
  Value reduce(std::string_view function, const Value& x, const Dims& axes, bool keep_axes) {
    if (axes.empty()) return x;
    const bool logical = x.spec.type == ElementType::boolean;
    std::pair how{Reduction::sum, fold::Binary::add};
    if (function == "product") how = {Reduction::product, fold::Binary::multiply};
    if (function == "max")
      how =
          logical ? std::pair{Reduction::any, fold::Binary::logical_or} : std::pair{Reduction::max, fold::Binary::max};
    if (function == "min")
      how =
          logical ? std::pair{Reduction::all, fold::Binary::logical_and} : std::pair{Reduction::min, fold::Binary::min};
    if (function == "mean") {
      how.first = Reduction::mean;
    } else if (folds({x}, x.dims(), x.spec.type) && (x.spec.elements() > 0 || x.spec.rank() == 1)) {
      return out.folded({x}, fold::reduce(how.second, *x.known, axes, keep_axes), x.spec.type);
    }
    return apply(Reduce{how.first, to_axes(axes), keep_axes}, {x});
  }

  /// Replaces the operands on top of the stack with the result of the function `word`.
  void pointwise(std::string_view word, Values& stack) {
    const auto* const two = binary_word(word);
    const auto* const one = two != nullptr ? nullptr : unary_word(word);
    const std::size_t count = two != nullptr ? 2 : one != nullptr ? 1 : 3;
    if (stack.size() < count) fail_import("it has too few inputs");
    const Values x(stack.end() - static_cast<std::ptrdiff_t>(count), stack.end());
    stack.resize(stack.size() - count);
    Dims shape;
    for (const Value& each : x) shape = broadcast_dims(shape, each.dims());
    const bool predicate =
        two != nullptr ? facts(two->function).predicate : one != nullptr && facts(one->function).predicate;
    const ElementType type = predicate ? ElementType::boolean : x.back().spec.type;
    if (folds(x, shape, type) && (count == 3 || (count == 2 ? two->fold.has_value() : one->fold.has_value()))) {
      stack.push_back(out.folded(x,
                                 count == 3   ? fold::where(*x[0].known, *x[1].known, *x[2].known)
                                 : count == 2 ? fold::binary(*two->fold, *x[0].known, *x[1].known)
                                              : fold::unary(*one->fold, *x[0].known),
                                 type));
    } else if (word == "and" && shape.empty() && (x[0].known || x[1].known)) {
      const bool holds = truth(x[x[0].known ? 0 : 1]) == true;
      stack.push_back(holds ? x[x[0].known ? 1 : 0] : x[x[0].known ? 0 : 1]);
      stack.back().bounded = holds;
    } else if (const auto counted = bookkeeping(x, shape, type)) {
      stack.push_back(*counted);
    } else {
      stack.push_back(count == 3   ? apply(Where{}, x)
                      : count == 2 ? apply(Elementwise{two->function}, x)
                                   : apply(with_defaults(one->function), x));
    }
  }

 private:
  // Arithmetic on weights alone is work that the graph does, however few they are. With a size among the operands, the
  // "weight" is rather a scale for that size.
  [[nodiscard]] bool folds(const Values& operands, const Dims& shape, ElementType type) const {
    bool weight = false, size = !is_float(type);
    for (const Value& each : operands) {
      if (!each.known) return false;
      weight = weight || each.origin->role == Role::parameter;
      size = size || !each.origin->stored;
    }
    return (size || !weight) && out.may_fold(shape, type);
  }

  // A loop's counting is arithmetic on shapes too, though its values differ from trip to trip.
  std::optional<Value> bookkeeping(const Values& operands, const Dims& shape, ElementType type) {
    const auto foreseen = [](const Value& each) { return each.counter || each.known; };
    if (is_float(type) || !std::ranges::all_of(operands, foreseen) || !out.may_fold(shape, type)) return std::nullopt;
    Value result = out.free_node(operands, {{checked_shape(shape), type}})[0];
    result.counter = true;
    return result;
  }
};

}  // namespace flopwise::detail::tf
