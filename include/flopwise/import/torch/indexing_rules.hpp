// Ops that read or write at positions which a tensor gives.
#pragma once

#include <algorithm>
#include <optional>

#include "flopwise/import/torch/pointwise_rules.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/embedding.hpp"

namespace flopwise::detail::aten {

inline Value look_up(const Value& table, const Value& indices) {
  if (table.rank() != 2 || !table.lowering().is_weight(table)) return gather(table, indices, 0);
  note_overrun(table, indices, 0);
  return table.lowering().apply_all(Embedding<>(table.dim(0), table.dim(1)), {indices}, {table}, {}, table.type())[0];
}
inline void lower_embedding(Call& call) {
  const Value table = call.tensor("weight");
  call.result(look_up(table, call.tensor("indices")));
}

/// Each row that is looked up is added to its bag, or compared with it.
inline void lower_embedding_bag(Call& call) {
  const Value table = call.tensor("weight");
  Value rows = look_up(table, flat(call.tensor("indices")));
  if (call.has("per_sample_weights")) rows = rows * along_axis(call.tensor("per_sample_weights"), 0, 2);
  constexpr Dim mean = 1, largest = 2;
  const Dim mode = call.integer("mode");
  const Value empty = unforeseen(call.lowering(), call.shape(), call.type());
  const Value bags = overwritten(empty, rows, mode == largest ? Binary::maximum : Binary::add);
  call.result(mode == mean ? bags / 1 : bags);
}

/// The rows that are looked up are scaled down to a largest norm, in the table itself.
inline void lower_renormalize_rows(Call& call) {
  const Value table = call.tensor(), rows = gather(table, flat(call.tensor("indices")), 0);
  call.result(overwritten(table, rows / reduce(Reduction::l2, rows, {1}, true)));
}

inline void lower_index_select(Call& call) {
  const Value x = call.tensor();
  call.result(gather(x.rank() == 0 ? flat(x) : x, call.tensor("index"), call.integer("dim")));
}

inline void lower_gather(Call& call) {
  const Value x = call.tensor(), indices = call.tensor("index|indices");
  if (!call.has("dim") || x.rank() == 0) return call.result(gather(flat(x), indices, 0));
  const Dim axis = call.integer("dim");
  Lengths spread = call.shape();
  if (call.named("take_along")) spread[normal_axis(axis, spread.size())] = x.length(axis);
  const Value data = call.named("take_along") ? expand(x, spread) : x;
  call.result(gather_elements(data, expand(indices, call.shape()), axis));
}

inline bool is_mask(const Value& index) {
  return index && (index.type() == ElementType::boolean || index.type() == ElementType::uint8);
}

/// Tensors of integers between square brackets. They broadcast together.
struct Subscripts {
  Dims axes;
  Values indices;
  Lengths shape;

  explicit Subscripts(const Values& given) {
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      if (!given[axis]) continue;
      axes.push_back(static_cast<Dim>(axis));
      indices.push_back(given[axis]);
      shape = broadcast_lengths(shape, given[axis].lengths());
    }
    if (axes.empty()) fail_import("it has no index");
  }

  [[nodiscard]] bool adjacent() const { return axes.back() - axes.front() + 1 == std::ssize(axes); }
  /// The axes of `x`, with those that are indexed first.
  [[nodiscard]] Dims order(const Value& x) const {
    Dims rest = first_axes(x.rank());
    std::erase_if(rest, [&](Dim axis) { return std::ranges::count(axes, axis) > 0; });
    return joined({axes, rest});
  }
  /// The shape of what they address, with their own shape first.
  [[nodiscard]] Lengths addressed(const Value& x) const {
    Lengths sizes = shape;
    for (const Dim axis : part(order(x), axes.size())) sizes.push_back(x.length(axis));
    return sizes;
  }
  [[nodiscard]] Value tuples() const {
    Values spread;
    for (const Value& index : indices) spread.push_back(expand(cast(index, ElementType::int64), shape));
    return stack(spread, -1);
  }
};

/// Indices on adjacent axes put their shape in the place of those; others put it first.
inline void lower_index(Call& call) {
  const Value x = call.tensor();
  const Values given = call.tensors("indices");
  if (std::ranges::any_of(given, is_mask)) return call.result(rearranged(call.operands(), call.shape()));
  const Subscripts subscripts(given);
  if (subscripts.axes.size() == 1) return call.result(gather(x, subscripts.indices[0], subscripts.axes[0]));
  const Value front = permute(x, subscripts.order(x)), found = gather_nd(front, subscripts.tuples(), 0);
  const std::size_t own = subscripts.shape.size();
  const std::size_t before = own + static_cast<std::size_t>(subscripts.adjacent() ? subscripts.axes[0] : 0);
  call.result(permute(found, joined({axes_from(own, before), first_axes(own), axes_from(before, found.rank())})));
}

inline void lower_index_put(Call& call) {
  const Value x = call.tensor(), values = call.operand("values");
  const Values given = call.tensors("indices");
  const auto combine = call.flag("accumulate") ? std::optional(Binary::add) : std::nullopt;
  if (std::ranges::any_of(given, is_mask)) {
    if (combine && values.element_length() == 1) throw Uncountable("the number of its sums depends on a mask");
    return call.result(overwritten(x, combine ? values : rearranged(call.operands(), values.lengths()), combine));
  }
  const Subscripts subscripts(given);
  const Lengths addressed = subscripts.addressed(x);
  if (subscripts.axes != first_axes(subscripts.axes.size()) || values.rank() > addressed.size()) {
    const Value updates = rearranged({values, subscripts.tuples()}, {addressed.elements()});
    return call.result(overwritten(x, updates, combine));
  }
  const Value tuples = subscripts.tuples();
  call.result(scatter_nd(x, tuples, expand(values, addressed), combine));
}

/// How an op such as `scatter_reduce` joins an update with what is there.
inline std::optional<Binary> combination_of(const Call& call) {
  const std::string_view word = call.text("reduce", call.named("_add") ? "add" : "");
  if (word.empty()) return std::nullopt;
  if (word == "amax" || word == "amin") return word == "amax" ? Binary::maximum : Binary::minimum;
  return word == "prod" || word == "multiply" ? Binary::multiply : Binary::add;
}

inline void scatter_into(Call& call, const Value& x, const Value& indices, const Value& updates) {
  const bool mean = call.text("reduce") == "mean";
  if (mean || !call.flag("include_self", true)) call.lowering().site().stands_in = true;
  const Value y = scatter_elements(x, indices, updates, call.integer("dim"), combination_of(call));
  call.result(mean ? y / 1 : y);
}

/// The source may be larger than the indices.
inline void lower_scatter(Call& call) {
  const Value x = call.tensor(), indices = call.tensor("index"), source = call.operand("src|value");
  if (x.rank() == 0 || indices.rank() != x.rank()) return call.result(overwritten(x, source, combination_of(call)));
  const Value updates = source.rank() == 0 ? expand(source, indices.lengths()) : slice(source, whole_ranges(indices));
  scatter_into(call, x, indices, updates);
}

inline void lower_index_update(Call& call) {
  const Value x = call.rank() == 0 ? flat(call.tensor()) : call.tensor(), list = call.tensor("index");
  const Dim axis = call.integer("dim");
  Lengths shape = x.lengths();
  shape[normal_axis(axis, x.rank())] = list.element_length();
  const Value indices = expand(along_axis(list, axis, x.rank()), shape);
  scatter_into(call, x, indices, expand(times(call, call.operand("source|value"), "alpha"), shape));
}

inline void lower_one_hot(Call& call) {
  const Lengths shape = call.shape();
  call.result(call.apply_sized(OneHot{shape.at(shape.size() - 1).sample()}, {call.tensor()}, shape));
}

/// Each element is compared with zero, unless it is a flag.
inline void lower_nonzero(Call& call) {
  const Value x = call.tensor();
  const Length count = call.shape().at(0);
  if (call.named("static")) call.lowering().site().stands_in = true;
  const Value rows = call.apply_sized(NonZero{count.sample()}, {x}, {x.rank(), count});
  if (call.rank() == 2) return call.result(permute(rows, {1, 0}));
  for (std::size_t axis = 0; axis < call.result_count(); ++axis) call.result(pick(rows, 0, axis), axis);
}

/// With a condition alone, `where` lists its positions.
inline void lower_where_or_nonzero(Call& call) { call.has(1) ? lower_where(call) : lower_nonzero(call); }

/// Each element adds to one bin. A histogram of real numbers first shifts and scales each to find that.
inline void lower_histogram(Call& call) {
  const Value x = call.tensor(), bins = unforeseen(call.lowering(), call.shape(), call.type());
  call.result(overwritten(bins, call.named("histc") ? (x + 0) * 1 : x, Binary::add));
}

inline constexpr Rule indexing_rules[] = {
    {"embedding", lower_embedding},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", lower_embedding_bag},
    {"embedding_renorm", lower_renormalize_rows},
    {"index_select", lower_index_select, Form::copy},
    {"gather take_along_dim", lower_gather, Form::copy},
    {"index _unsafe_index", lower_index, Form::copy},
    {"index_put _unsafe_index_put _index_put_impl", lower_index_put},
    {"scatter scatter_add scatter_reduce", lower_scatter},
    {"index_add index_copy index_fill index_reduce", lower_index_update},
    {"one_hot", lower_one_hot},
    {"nonzero nonzero_static nonzero_numpy argwhere", lower_nonzero},
    {"where", lower_where_or_nonzero},
    {"histc bincount", lower_histogram},
};

}  // namespace flopwise::detail::aten
