// Ops along axes: reductions, norms, running sums, selecting and sorting.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "flopwise/import/torch/pointwise_rules.hpp"
#include "flopwise/ops/running.hpp"

namespace flopwise::detail::aten {

/// PyTorch lets a single number have an axis.
inline Value with_an_axis(const Value& x) { return x.rank() == 0 ? flat(x) : x; }

/// None that is named means all.
inline Dims reduced_axes(const Call& call, const Value& x) {
  const Dims axes = call.integers("dim");
  return axes.empty() ? first_axes(x.rank()) : axes;
}

inline Value reduced(const Call& call, Reduction kind, const Value& given) {
  const Value x = with_an_axis(given);
  return reduce(kind, x, reduced_axes(call, x), call.flag("keepdim"));
}

template <Reduction Kind>
void lower_reduction(Call& call) {
  call.result(reduced(call, Kind, call.operand()));
}

inline void lower_sum_of_numbers(Call& call) {
  const Value x = call.operand();
  call.result(reduced(call, Reduction::sum, where(unary(Unary::is_nan, x), like(x, 0), x)));
}

inline void lower_sum_to_size(Call& call) {
  const Value x = call.tensor();
  const Lengths kept = chained({Lengths(x.rank() - call.rank(), 1), call.shape()});
  Dims axes = first_axes(x.rank());
  std::erase_if(axes, [&](Dim axis) { return x.length(axis) == kept[static_cast<std::size_t>(axis)]; });
  call.result(reduce(Reduction::sum, x, axes, true));
}

inline void lower_count_nonzero(Call& call) {
  const Value x = call.tensor(), flags = binary(Binary::not_equal, x, like(x, 0));
  call.result(reduced(call, Reduction::sum, cast(flags, call.type())));
}

inline Value position_of_extreme(const Call& call, const Value& x) {
  const Value lines = call.has("dim") ? with_an_axis(x) : flat(x);
  return call.apply(ArgMax{axis_of(lines, call.integer("dim")), true, call.named("min")}, {lines});
}
inline void lower_argmax(Call& call) { call.result(position_of_extreme(call, call.tensor())); }

/// With a second tensor it works on each element. With an axis it also gives positions, in the same pass.
template <Reduction Kind, Binary Function>
void lower_extreme(Call& call) {
  if (call.is_tensor("other")) return lower_binary<Function>(call);
  const Value x = with_an_axis(call.tensor());
  if (!call.needs(1)) return call.result(reduced(call, Kind, x));
  const Value places = position_of_extreme(call, x);
  call.result(gather_elements(x, places, call.integer("dim")));
  call.result(places, 1);
}

inline void lower_both_extremes(Call& call) {
  const Value x = call.tensor();
  call.result(reduced(call, Reduction::min, x));
  call.result(reduced(call, Reduction::max, x), 1);
}

inline void lower_variance(Call& call) {
  const Value x = with_an_axis(call.tensor());
  const Dims axes = reduced_axes(call, x);
  const Value mean = reduce(Reduction::mean, x, axes, true);
  double count = -call.real("correction", call.flag("unbiased", true) ? 1 : 0), all = 1;
  for (const Dim axis : axes) all *= static_cast<double>(x.length(axis).sample());
  count += all;
  const Value variance = reduce(Reduction::sum_of_squares, x - mean, axes, call.flag("keepdim")) / count;
  call.result(call.named("std") ? root(variance) : variance);
  call.result(mean, 1);
}

inline Value vector_norm(const Value& x, double order, const Dims& axes, bool keep_axes) {
  if (order == 2 || order == 1) return reduce(order == 2 ? Reduction::l2 : Reduction::l1, x, axes, keep_axes);
  const Value sizes = unary(Unary::abs, x);
  if (std::isinf(order)) return reduce(order > 0 ? Reduction::max : Reduction::min, sizes, axes, keep_axes);
  if (order == 0) return reduce(Reduction::sum, cast(sizes > 0, x.type()), axes, keep_axes);
  return unary(Unary::power, reduce(Reduction::sum, unary(Unary::power, sizes, order), axes, keep_axes), 1 / order);
}

inline void lower_norm(Call& call) {
  const Value x = with_an_axis(call.operand());
  const Dims axes = reduced_axes(call, x);
  const bool of_matrix = call.named("matrix") || (call.named("linalg_norm") && axes.size() == 2);
  if (of_matrix && call.has("ord") && call.text("ord") != "fro")
    throw Uncountable("of the norms of a matrix, only Frobenius's is supported");
  call.result(
      vector_norm(x, call.real("ord|p", 2), call.has("dim") || !of_matrix ? axes : Dims{-2, -1}, call.flag("keepdim")));
}

inline void lower_cosine_similarity(Call& call) {
  const Dims axis{call.integer("dim", 1)};
  const Lengths shape = broadcast_lengths(call.traced(0).shape, call.traced(1).shape);
  const auto direction = [&](Key key) {
    const Value x = with_an_axis(expand(call.operand(key), shape)), least = like(x, call.real("eps", 1e-8));
    return x / binary(Binary::maximum, vector_norm(x, 2, axis, true), least);
  };
  const Value first = direction(0);
  call.result(reduce(Reduction::sum, first * direction(1), axis, false));
}

inline void lower_distance(Call& call) {
  call.result(vector_norm(flat(combine(call, Binary::subtract, 0, 1)), call.real("p", 2), {0}, false));
}

inline void lower_pairwise_distance(Call& call) {
  const Value a = call.operand(0), gaps = a - call.operand(1);
  call.result(vector_norm(gaps + call.real("eps", 1e-6), call.real("p", 2), {-1}, call.flag("keepdim")));
}

inline void lower_all_distances(Call& call) {
  const Value a = unsqueeze(call.tensor(0), {-2});
  call.result(vector_norm(a - unsqueeze(call.tensor(1), {-3}), call.real("p", 2), {-1}, false));
}

template <class Op>
void lower_along_axis(Call& call) {
  const Value x = with_an_axis(call.operand());
  call.result(call.apply(Op{axis_of(x, call.integer("dim"))}, {x}));
}

inline void lower_running_log_sum(Call& call) {
  const Value x = with_an_axis(stand_in(call.tensor()));
  call.result(unary(Unary::log, call.apply(CumSum{axis_of(x, call.integer("dim"))}, {unary(Unary::exp, x)})));
}

inline void lower_running_extreme(Call& call) {
  const Value x = stand_in(call.tensor());
  call.result(binary(Binary::maximum, x, x));
}

inline void lower_difference(Call& call) {
  const Dim axis = call.integer("dim", -1);
  if (call.integer("n", 1) == 0) return call.result(call.tensor());
  Values parts{call.optional("prepend"), call.tensor(), call.optional("append")};
  std::erase_if(parts, [](const Value& part) { return !part; });
  Value x = parts.size() == 1 ? parts[0] : concat(parts, axis);
  for (Dim round = call.integer("n", 1); round > 0 && x.length(axis) > 0; --round) {
    const Value later = narrow(x, axis, 1, x.length(axis) - 1);
    x = later - narrow(x, axis, 0, x.length(axis) - 1);
  }
  call.result(x);
}

inline void lower_top(Call& call) {
  const Value x = with_an_axis(call.tensor());
  const TopK op{call.integer("k"), axis_of(x, call.integer("dim", -1)), !call.flag("largest", true)};
  const Values found = call.lowering().apply_all(op, {x});
  call.result(found[0]);
  call.result(found[1], 1);
}

/// One compare for each element of `x` and each halving of a list of that `length`, as merging and bisection take.
inline Value compared_by_halves(const Value& x, Dim length) {
  const auto rounds = static_cast<Dim>(std::bit_width(static_cast<std::uint64_t>(std::max<Dim>(length, 1) - 1)));
  const Value lists = expand(unsqueeze(flat(stand_in(x)), {0}), {std::max<Dim>(rounds, 1), x.element_length()});
  return rounds == 0 ? lists : reduce(Reduction::max, lists, {0}, false);
}

inline void give_all_from(Call& call, const Value& source) {
  for (std::size_t place = 0; place < call.result_count(); ++place)
    if (place == 0 || call.needs(place)) call.result(picked(source, call.shape(place)), place);
}

/// How many compares a sort takes depends on data. A merge sort bounds them.
inline void lower_sort(Call& call) {
  const Value x = with_an_axis(call.tensor());
  const bool whole = !call.has("dim") && (call.named("unique") || call.named("median"));
  const Dim length = whole ? x.elements() : x.dim(call.integer("dim", call.named("msort") ? 0 : -1));
  call.lowering().note("a sort of n elements is counted as n ceil(log2 n) compares");
  give_all_from(call, compared_by_halves(x, length));
}

inline void lower_unique_consecutive(Call& call) {
  const Value x = stand_in(call.tensor());
  give_all_from(call, binary(Binary::not_equal, x, x));
}

inline void lower_bisection(Call& call) {
  const Value table = call.tensor("sorted_sequence|boundaries");
  const Value sought = rearranged(call.operands(), call.shape());
  call.result(compared_by_halves(sought, plus(table.dim(-1), 1)));
}

inline void lower_is_in(Call& call) {
  const Value x = unsqueeze(call.is_tensor(0) ? call.tensor(0) : call.number(call.real(0), call.traced(1).type), {-1});
  const Value among = flat(call.is_tensor(1) ? call.tensor(1) : call.number(call.real(1), x.type()));
  const Value found = reduce(Reduction::any, binary(Binary::equal, x, among), {-1}, false);
  call.result(call.flag("invert") ? unary(Unary::logical_not, found) : found);
}

inline void lower_trace_of_matrix(Call& call) {
  const Value x = stand_in(call.tensor());
  call.result(reduce(Reduction::sum, picked(x, {smaller(x.length(0), x.length(1))}), {0}, false));
}

inline constexpr Rule reduction_rules[] = {
    {"sum", lower_reduction<Reduction::sum>},
    {"mean", lower_reduction<Reduction::mean>},
    {"prod", lower_reduction<Reduction::product>},
    {"amax", lower_reduction<Reduction::max>},
    {"amin", lower_reduction<Reduction::min>},
    {"any _is_any_true", lower_reduction<Reduction::any>},
    {"all _is_all_true", lower_reduction<Reduction::all>},
    {"logsumexp special_logsumexp", lower_reduction<Reduction::log_sum_exp>},
    {"max", lower_extreme<Reduction::max, Binary::maximum>},
    {"min", lower_extreme<Reduction::min, Binary::minimum>},
    {"aminmax", lower_both_extremes},
    {"argmax argmin", lower_argmax},
    {"nansum", lower_sum_of_numbers},
    {"sum_to_size", lower_sum_to_size},
    {"count_nonzero", lower_count_nonzero},
    {"var std var_mean std_mean", lower_variance},
    {"norm linalg_vector_norm linalg_norm linalg_matrix_norm frobenius_norm", lower_norm},
    {"cosine_similarity", lower_cosine_similarity},
    {"dist", lower_distance},
    {"pairwise_distance", lower_pairwise_distance},
    {"cdist _cdist_forward _euclidean_dist", lower_all_distances},
    {"softmax _softmax _safe_softmax special_softmax", lower_along_axis<Softmax>},
    {"log_softmax _log_softmax special_log_softmax", lower_along_axis<LogSoftmax>},
    {"cumsum", lower_along_axis<CumSum>},
    {"cumprod", lower_along_axis<CumProd>},
    {"logcumsumexp _logcumsumexp", lower_running_log_sum},
    {"cummax cummin", lower_running_extreme},
    {"diff", lower_difference},
    {"topk", lower_top},
    {"sort argsort msort median nanmedian kthvalue mode _unique _unique2 unique_dim", lower_sort},
    {"unique_consecutive", lower_unique_consecutive},
    {"searchsorted bucketize", lower_bisection},
    {"isin", lower_is_in},
    {"trace", lower_trace_of_matrix},
};

}  // namespace flopwise::detail::aten
