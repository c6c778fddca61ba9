// Products of matrices, and the quantized ops around them.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/torch/layout_rules.hpp"
#include "flopwise/import/torch/pointwise_rules.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/quantize.hpp"

namespace flopwise::detail::aten {

/// The weight is units x inputs. The bias may be absent.
inline Value dense(const Value& x, const Value& weight, const Value& bias = {}) {
  const bool layer = weight.rank() == 2 && !weight.varies() && weight.dim(0) > 0;
  const bool own_bias = bias && layer && bias.rank() == 1 && identical(bias.length(0), weight.length(0));
  const Value y = layer ? apply_layer(Linear<>(weight.dim(0), {own_bias}), x, {weight, own_bias ? bias : Value{}})
                        : matmul(x, weight, false, weight.rank() > 1);
  return bias && !own_bias ? y + bias : y;
}

inline void lower_linear(Call& call) {
  const Value x = call.tensor(), weight = call.tensor("weight");
  call.result(dense(x, weight, call.optional("bias")));
}

/// Below autograd, a linear layer is a product with its transposed weight.
inline Value product_of(const Call& call, Key left, Key right, const Value& term = {}) {
  const auto [a, transpose_a] = call.matrix(left);
  const auto [b, transpose_b] = call.matrix(right);
  if (transpose_b && !transpose_a && call.lowering().is_weight(b)) return dense(a, b, term);
  const Value y = widened_matmul(a, b, transpose_a, transpose_b);
  return term ? y + term : y;
}

inline void lower_matmul(Call& call) { call.result(product_of(call, 0, 1)); }

/// With a `beta` of 0 the first operand is not read.
inline void lower_added_product(Call& call) {
  const Value term = call.has("beta") && call.is_usual("beta", 0) ? Value{} : times(call, call.tensor(), "beta");
  const bool summed = call.named("addbmm") && !call.named("baddbmm");
  if (!summed && call.is_usual("alpha", 1)) return call.result(product_of(call, 1, 2, term));
  const Value products = product_of(call, 1, 2);
  const Value y = times(call, summed ? reduce(Reduction::sum, products, {0}, false) : products, "alpha");
  call.result(term ? y + term : y);
}

/// The fast path of a transformer layer applies its activation in the product's kernel.
inline void lower_activated_product(Call& call) {
  lower_added_product(call);
  call.result(unary(call.flag("use_gelu") ? Unary::gelu : Unary::relu, call.results()[0]));
}

inline void lower_outer(Call& call) {
  const Value column = unsqueeze(call.operand(0), {1});
  call.result(column * call.operand(1));
}

inline void lower_added_outer(Call& call) {
  const Value column = unsqueeze(call.operand(1), {1}), y = times(call, column * call.operand(2), "alpha");
  call.result(call.has("beta") && call.is_usual("beta", 0) ? y : y + times(call, call.operand(), "beta"));
}

inline void lower_vector_dot(Call& call) {
  call.result(reduce(Reduction::sum, combine(call, Binary::multiply, 0, 1), {call.integer("dim", -1)}, false));
}

inline void lower_kronecker(Call& call) {
  const Value column = unsqueeze(flat(stand_in(call.operand(0))), {1});
  call.result(column * flat(call.operand(1)));
}

inline void lower_cross(Call& call) {
  call.lowering().site().stands_in = true;
  const Value first = combine(call, Binary::multiply, 0, 1);
  call.result(first - combine(call, Binary::multiply, 0, 1));
}

/// The rows are the free axes of `x`, or with `summed_first` the columns are.
inline Value as_factor(const Value& x, const Dims& summed, bool summed_first) {
  Dims free = first_axes(x.rank()), inner;
  for (const Dim axis : summed) inner.push_back(axis_of(x, axis));
  std::erase_if(free, [&](Dim axis) { return std::ranges::count(inner, axis) > 0; });
  return as_matrix(permute(x, summed_first ? joined({inner, free}) : joined({free, inner})),
                   std::ssize(summed_first ? inner : free));
}

inline void lower_tensordot(Call& call) {
  const bool last = call.named("inner");
  const Value a = as_factor(call.tensor(0), last ? Dims{-1} : call.integers("dims_self"), false);
  call.result(matmul(a, as_factor(call.tensor(1), last ? Dims{-1} : call.integers("dims_other"), true)));
}

/// The first input meets the weight, and that product the second.
inline void lower_bilinear(Call& call) {
  const Values factors{call.tensor(0), call.tensor("weight"), call.tensor(1)};
  const Value y = call.apply(Einsum("...i,oij,...j->...o"), factors);
  call.result(call.has("bias") ? y + call.tensor("bias") : y);
}

/// The kernel of that layer and of its gradients. Each list names the axes that a factor or the result lacks.
inline void lower_trilinear(Call& call) {
  const std::size_t rank = call.traced(0).shape.size() + call.lengths("expand1").size();
  if (std::cmp_greater(rank, max_rank)) throw Uncountable(rank_rule);
  const auto labels = [&](Key absent) {
    std::string kept;
    for (const Dim axis : first_axes(rank))
      if (std::ranges::count(call.integers(absent), axis) == 0) kept += static_cast<char>('a' + axis);
    return kept;
  };
  const Einsum op(labels("expand1") + ',' + labels("expand2") + ',' + labels("expand3") + "->" + labels("sumdim"));
  call.result(call.apply(op, call.operands()));
}

/// The subscripts of an einsum, with a single "." for an ellipsis.
struct EinsumTerms {
  std::vector<std::string> operands{""};
  std::string output;

  explicit EinsumTerms(std::string_view equation) {
    const std::size_t arrow = std::min(equation.find("->"), equation.size());
    const auto append = [](std::string& term, char c) {
      if (c != ' ' && (c != '.' || !term.ends_with('.'))) term += c;
    };
    for (const char c : equation.substr(0, arrow)) c == ',' ? operands.push_back({}) : append(operands.back(), c);
    for (const char c : equation.substr(std::min(arrow + 2, equation.size()))) append(output, c);
    if (arrow < equation.size()) return;
    for (const char c : equation)
      if (c != ',' && std::ranges::count(equation, c) == 1) append(output, c);
    std::ranges::sort(output);
    if (equation.find('.') != std::string_view::npos) output.insert(0, ".");
  }

  /// The labels of `term` that the output or another operand has.
  [[nodiscard]] std::string still_needed(const std::string& term) const {
    std::string kept;
    for (const char c : term) {
      const auto has = [c](const std::string& other) { return other.find(c) != std::string::npos; };
      if (!has(kept) && (has(output) || std::ranges::any_of(operands, has))) kept += c;
    }
    return kept;
  }

  static std::string spelled(const std::string& terms) {
    std::string text;
    for (const char c : terms) text.append(c == '.' ? 3 : 1, c);
    return text;
  }
};

/// With opt_einsum installed, PyTorch is given a path: pairs of positions in a list that each product joins at its end.
inline void lower_einsum(Call& call) {
  Values factors = call.tensors("tensors");
  const Dims path = call.integers("path");
  if (path.empty()) return call.result(call.apply(Einsum(call.text("equation")), factors));
  EinsumTerms terms(call.text("equation"));
  if (terms.operands.size() != factors.size() || path.size() + 2 != 2 * factors.size())
    fail_import("its path does not fit its operands");
  for (std::size_t step = 0; step < path.size(); step += 2) {
    Values pair;
    std::vector<std::string> labels;
    for (const Dim at : {std::max(path[step], path[step + 1]), std::min(path[step], path[step + 1])}) {
      pair.push_back(factors[normal_axis(at, factors.size())]);
      labels.push_back(terms.operands[normal_axis(at, factors.size())]);
      terms.operands.erase(terms.operands.begin() + static_cast<Dim>(normal_axis(at, factors.size())));
      factors.erase(factors.begin() + static_cast<Dim>(normal_axis(at, factors.size())));
    }
    terms.operands.push_back(factors.empty() ? terms.output : terms.still_needed(labels[1] + labels[0]));
    const std::string equation = EinsumTerms::spelled(labels[1] + ',' + labels[0] + "->" + terms.operands.back());
    factors.push_back(call.apply(Einsum(equation), {pair[1], pair[0]}));
  }
  call.result(factors[0]);
}

/// Multiplies by the scales of a product of quantized factors, and adds its bias.
inline Value rescaled(const Call& call, Value y) {
  for (const Key key : {"scale_a", "scale_b", "scales"})
    if (call.has(key)) y = y * rearranged({call.tensor(key)}, {});
  return call.has("bias") ? y + rearranged({call.tensor("bias")}, {}) : y;
}

inline void lower_scaled_product(Call& call) {
  const Value y = call.named("pack") ? matmul(call.tensor(0), call.tensor(1), false, true) : product_of(call, 0, 1);
  call.result(rescaled(call, cast(y, call.type())));
}

/// Offsets cut a matrix into groups, each of which meets one matrix of the other factor. However they fall, the work
/// is that of one product of matrices. Every group is taken to be read.
inline void lower_grouped_product(Call& call) {
  Value a = call.tensor(0), b = call.tensor(1);
  Value& stacked = a.rank() > b.rank() ? a : b;
  if (a.rank() != b.rank()) stacked = selected(copy_of(stand_in(stacked)), 0, 0);
  const Value y = rescaled(call, cast(matmul(a, b), call.type()));
  call.result(y.rank() == call.rank() ? y : rearranged({y}, call.shape()));
}

/// Substitution takes a product and a difference for each element beside the diagonal and each right-hand side.
inline void lower_triangular_solve(Call& call) {
  const Value matrix = stand_in(call.tensor()), sides = call.tensor("B");
  const Length count = divide_down(call.shape().elements() * (matrix.length(-1) - 1), 2);
  const Value known = picked(sides, {count}), rest = known - picked(matrix, {count}) * known;
  const Value solved = rearranged({rest, sides}, call.shape());
  call.result(call.flag("unitriangular") ? solved : solved / 1);
}

inline void lower_quantize(Call& call) {
  call.result(call.apply(Quantize{call.type(), {.zero_point = 1}}, {stand_in(call.tensor())}));
}
inline void lower_dequantize(Call& call) {
  const Value x = call.tensor();
  call.result(is_float(x.type()) ? x : call.apply(Dequantize{{.zero_point = 1}}, {stand_in(x)}));
}
inline void lower_fake_quantize(Call& call) {
  const Value codes = call.apply(Quantize{ElementType::int8, {.zero_point = 1}}, {stand_in(call.tensor())});
  call.result(call.apply(Dequantize{{.zero_point = 1}}, {codes}));
}

inline constexpr Rule product_rules[] = {
    {"linear", lower_linear},
    {"mm bmm mv dot vdot matmul linalg_matmul _int_mm", lower_matmul},
    {"addmm addmv baddbmm addbmm _sparse_addmm", lower_added_product},
    {"_addmm_activation", lower_activated_product},
    {"outer ger", lower_outer},
    {"addr", lower_added_outer},
    {"linalg_vecdot", lower_vector_dot},
    {"kron", lower_kronecker},
    {"cross linalg_cross", lower_cross},
    {"tensordot inner", lower_tensordot},
    {"bilinear", lower_bilinear},
    {"_trilinear", lower_trilinear},
    {"einsum", lower_einsum, Form::several_kernels},
    {"_scaled_mm _weight_int8pack_mm", lower_scaled_product},
    {"linalg_solve_triangular", lower_triangular_solve},
    {"_grouped_mm _scaled_grouped_mm transformers.grouped_mm_fallback", lower_grouped_product},
    {"quantize_per_tensor quantize_per_channel quantized_decomposed.quantize_per_tensor "
     "quantized_decomposed.quantize_per_channel",
     lower_quantize},
    {"dequantize quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel",
     lower_dequantize},
    {"fake_quantize_per_tensor_affine fake_quantize_per_channel_affine fake_quantize_per_tensor_affine_cachemask "
     "fake_quantize_per_channel_affine_cachemask _fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
     lower_fake_quantize},
};

}  // namespace flopwise::detail::aten
