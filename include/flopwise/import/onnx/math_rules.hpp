// Pointwise functions, reductions and matrix products.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/onnx/node.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/running.hpp"

namespace flopwise::detail::onnx {

/// An op that is one `Unary` function: the attributes that are its constants, and their defaults.
struct UnaryOp {
  std::string_view op;
  Unary function;
  double a = 0, b = 0;
  std::string_view a_name{}, b_name{};  ///< Empty where no attribute sets the constant.
};

inline constexpr UnaryOp unary_ops[] = {
    {"Abs", Unary::abs},
    {"Acos", Unary::acos},
    {"Acosh", Unary::acosh},
    {"Asin", Unary::asin},
    {"Asinh", Unary::asinh},
    {"Atan", Unary::atan},
    {"Atanh", Unary::atanh},
    {"BitwiseNot", Unary::bitwise_not},
    {"Ceil", Unary::ceil},
    {"Celu", Unary::celu, 1, 0, "alpha"},
    {"Cos", Unary::cos},
    {"Cosh", Unary::cosh},
    {"Elu", Unary::elu, 1, 0, "alpha"},
    {"Erf", Unary::erf},
    {"Exp", Unary::exp},
    {"Expm1", Unary::expm1},
    {"Floor", Unary::floor},
    {"HardSigmoid", Unary::hard_sigmoid, 0.2, 0.5, "alpha", "beta"},
    {"HardSwish", Unary::hard_swish, 1.0 / 6, 0.5},
    {"IsNaN", Unary::is_nan},
    {"LeakyRelu", Unary::leaky_relu, 0.01, 0, "alpha"},
    {"Log", Unary::log},
    {"Log1p", Unary::log1p},
    {"Mish", Unary::mish},
    {"Neg", Unary::negate},
    {"Not", Unary::logical_not},
    {"Reciprocal", Unary::reciprocal},
    {"Relu", Unary::relu},
    {"Round", Unary::round},
    {"Selu", Unary::selu, 1.6732632423543772, 1.0507009873554805, "alpha", "gamma"},
    {"Shrink", Unary::shrink, 0.5, 0, "lambd", "bias"},
    {"Sigmoid", Unary::sigmoid},
    {"Sign", Unary::sign},
    {"Sin", Unary::sin},
    {"Sinh", Unary::sinh},
    {"Softplus", Unary::softplus},
    {"Softsign", Unary::softsign},
    {"Sqrt", Unary::sqrt},
    {"Tan", Unary::tan},
    {"Tanh", Unary::tanh},
    {"ThresholdedRelu", Unary::thresholded_relu, 1, 0, "alpha"},
};

inline void lower_unary(OnnxNode& node) {
  const UnaryOp& row = *std::ranges::find(unary_ops, node.op(), &UnaryOp::op);
  const auto constant = [&](std::string_view name, double usual) {
    return name.empty() ? usual : node.real(name, usual);
  };
  node.output(unary(row.function, node.input(0), constant(row.a_name, row.a), constant(row.b_name, row.b)));
}

/// An activation that a fused op names, with its constants in order.
inline Value activate(const Value& x, std::string_view name, const std::vector<double>& given) {
  if (name == "Identity") return x;
  if (name == "Clip" && given.size() == 2) return unary(Unary::clip, x, given[0], given[1]);
  const UnaryOp* row = std::ranges::find(unary_ops, name, &UnaryOp::op);
  if (row == std::end(unary_ops)) OnnxNode::give_up("the activation " + in_quotes(name) + " is not supported");
  return unary(row->function, x, given.empty() ? row->a : given[0], given.size() < 2 ? row->b : given[1]);
}

inline Value gelu(const Value& x, bool by_tanh) { return unary(by_tanh ? Unary::gelu_tanh : Unary::gelu, x); }
inline Value gelu(const OnnxNode& node) {
  return gelu(node.input(0), choice(node, "approximate", {"none", "tanh"}) == 1);
}
inline Value swish(const Value& x, double alpha) {
  return alpha == 1 ? unary(Unary::silu, x) : x * unary(Unary::sigmoid, scaled(x, alpha));
}

inline void lower_clip(OnnxNode& node) {
  Value y = node.input(0);
  const auto fixed = [&](std::size_t index) { return !node.has_input(index) || node.input(index).has_values(); };
  if (fixed(1) && fixed(2)) {
    // What it costs to clip an activation does not depend on the bounds.
    const auto bound = [&](std::size_t index) {
      return is_predictable(y) ? single_value(node, index).real_at(0) : single_value(node, index).shadowed_at(0).sample;
    };
    const double low = node.has_input(1) ? bound(1) : node.real("min", -HUGE_VAL);
    return node.output(unary(Unary::clip, y, low, node.has_input(2) ? bound(2) : node.real("max", HUGE_VAL)));
  }
  if (node.has_input(1)) y = binary(Binary::maximum, y, viewed(node.input(1), {}));
  node.output(node.has_input(2) ? binary(Binary::minimum, y, viewed(node.input(2), {})) : y);
}

inline void lower_is_inf(OnnxNode& node) {
  const Value& x = node.input(0);
  const bool negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true);
  node.output(negative && positive ? unary(Unary::is_inf, x)
                                   : binary(Binary::equal, x,
                                            like(x, positive   ? HUGE_VAL
                                                    : negative ? -HUGE_VAL
                                                               : std::nan(""))));
}

/// Two inputs, or for Sum, Max and Min any number.
inline Value combined(const OnnxNode& node, Binary function, bool variadic = false) {
  if (!variadic) return binary(function, node.input(0), node.input(1));
  Value y = node.input(0);
  for (std::size_t i = 1; i < node.inputs().size(); ++i) y = binary(function, y, node.input(i));
  return node.inputs().size() == 1 ? identity(y) : y;
}

template <Binary Function, bool Variadic = false>
void lower_binary(OnnxNode& node) {
  node.output(combined(node, Function, Variadic));
}

/// A square is a multiplication in every runtime.
inline void lower_pow(OnnxNode& node) {
  const Value &x = node.input(0), &exponent = node.input(1);
  const bool square = !x.has_values() && exponent.has_values() && identical(exponent.element_length(), 1) &&
                      exponent.rank() <= x.rank() && known_values(exponent).real_at(0) == 2;
  node.output(square ? unary(Unary::square, x) : combined(node, Binary::pow));
}

inline void reduce_as(OnnxNode& node, Reduction kind) {
  const Value& x = node.input(0);
  Dims axes = moved_list(node, "axes", 1).value_or(Dims{});
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = first_axes(x.rank());
  if (x.type() == ElementType::boolean)
    kind = kind == Reduction::max ? Reduction::any : kind == Reduction::min ? Reduction::all : kind;
  node.output(reduce(kind, x, axes, node.flag("keepdims", true)));
}

template <Reduction Kind>
void lower_reduce(OnnxNode& node) {
  reduce_as(node, Kind);
}

inline void lower_arg_max(OnnxNode& node) {
  const Value& x = node.input(0);
  node.output(node.apply(ArgMax{axis_of(x, node.integer("axis", 0)), node.flag("keepdims", true), node.op() == "ArgMin",
                                node.flag("select_last_index")},
                         {x}));
}

inline void lower_top_k(OnnxNode& node) {
  const Value& x = node.input(0);
  const int axis = axis_of(x, node.integer("axis", -1));
  const Dims* supplied = supplied_shape(node, 1);
  const Dim k = node.opset() < 10     ? node.integer("k")
                : supplied != nullptr ? (*supplied)[normal_axis(axis, supplied->size())]
                                      : input_integer(node, 1);
  const std::vector<Value> results = node.apply_all(TopK{k, axis, !node.flag("largest", true)}, {x});
  node.output(0, results[0]);
  node.output(1, results[1]);
}

inline void lower_cumulative_sum(OnnxNode& node) {
  const Value& x = node.input(0);
  const CumSum op{axis_of(x, input_integer(node, 1)), node.flag("exclusive"), node.flag("reverse")};
  if (x.rank() != 1) return node.output(node.apply(op, {x}));
  node.output(x.lowering().apply(
      op, {x}, [op](const Arguments& in) { return fold::running_sum(*in[0], op.exclusive, op.reverse); }));
}

inline void lower_cumulative_product(OnnxNode& node) {
  const Value& x = node.input(0);
  node.output(
      node.apply(CumProd{axis_of(x, input_integer(node, 1)), node.flag("exclusive"), node.flag("reverse")}, {x}));
}

inline Value hardmax(const Value& x, Dim axis) {
  const Value best = x.lowering().apply(ArgMax{axis_of(x, axis), true}, {x});
  return cast(binary(Binary::equal, best, along_axis(iota(x, x.length(axis)), axis, x.rank())), x.type());
}

/// Before opset 13, softmax and its kin took all the axes from `axis` on as one.
inline Value normalise_axis(const Value& x, Dim axis, Dim opset, Value (*function)(const Value&, Dim)) {
  if (opset >= 13 || normal_axis(axis, x.rank()) + 1 == x.rank()) return function(x, axis);
  return reshape(function(as_matrix(x, axis), 1), x.lengths());
}

template <Value (*Function)(const Value&, Dim)>
void lower_softmax(OnnxNode& node) {
  node.output(normalise_axis(node.input(0), node.integer("axis", node.opset() < 13 ? 1 : -1), node.opset(), Function));
}

/// The form that exporters give a fully connected layer is a `Linear`.
inline Value gemm(const OnnxNode& node) {
  const Value &a = node.input(0), &b = node.input(1);
  const double alpha = node.real("alpha", 1), beta = node.real("beta", 1);
  const Value c = beta != 0 ? node.optional_input(2) : Value{};
  if ((a.rank() != 2 && node.opset() < 29) || b.rank() != 2)
    fail_import("it takes two matrices, but has " + shape_text(a) + " and " + shape_text(b));
  const bool transpose_a = node.flag("transA"), transpose_b = node.flag("transB");
  const bool plain = alpha == 1 && !transpose_a && transpose_b && a.lowering().is_weight(b) &&
                     (!c || (beta == 1 && c.lengths() == Lengths{b.length(0)}));
  if (plain && require_equal(a.length(-1), b.length(1)) && b.dim(0) > 0)
    return apply_layer(Linear<>(b.dim(0), {static_cast<bool>(c)}), a, {b, c});
  const Value y = scaled(matmul(a, b, transpose_a, transpose_b), alpha);
  return c ? y + scaled(c, beta) : y;
}

inline void lower_grouped_matmul(OnnxNode& node) {
  const Value& groups = node.input(2);
  const Value rows = unsqueeze(node.input(0), {1, 2});
  const Value y = squeeze(matmul(rows, gather(node.input(1), groups, 0), false, node.flag("transB")), {2});
  node.output(node.has_input(3) ? y + gather(node.input(3), groups, 0) : y);
}

inline constexpr Rule math_rules[] = {
    {"Clip", lower_clip},
    {"IsInf", lower_is_inf},
    {"Gelu", [](OnnxNode& node) { node.output(gelu(node)); }},
    {"GeGLU", [](OnnxNode& node) { node.output(gelu(node) * node.input(1)); }},
    {"Swish", [](OnnxNode& node) { node.output(swish(node.input(0), node.real("alpha", 1))); }},
    {"SwiGLU", [](OnnxNode& node) { node.output(swish(node.input(0), node.real("alpha", 1)) * node.input(1)); }},
    {"Add", lower_binary<Binary::add>},
    {"Sub", lower_binary<Binary::subtract>},
    {"Mul", lower_binary<Binary::multiply>},
    {"Div", lower_binary<Binary::divide>},
    {"Pow", lower_pow},
    {"Mod",
     [](OnnxNode& node) { node.output(combined(node, node.flag("fmod") ? Binary::remainder : Binary::modulo)); }},
    {"PRelu", lower_binary<Binary::leaky>},
    {"Sum", lower_binary<Binary::add, true>},
    {"Max", lower_binary<Binary::maximum, true>},
    {"Min", lower_binary<Binary::minimum, true>},
    {"Mean",
     [](OnnxNode& node) {
       node.output(
           unary(Unary::divide_by, combined(node, Binary::add, true), static_cast<double>(node.inputs().size())));
     }},
    {"Equal", lower_binary<Binary::equal>},
    {"Less", lower_binary<Binary::less>},
    {"LessOrEqual", lower_binary<Binary::less_equal>},
    {"Greater", lower_binary<Binary::greater>},
    {"GreaterOrEqual", lower_binary<Binary::greater_equal>},
    {"And", lower_binary<Binary::logical_and>},
    {"Or", lower_binary<Binary::logical_or>},
    {"Xor", lower_binary<Binary::logical_xor>},
    {"BitwiseAnd", lower_binary<Binary::bitwise_and>},
    {"BitwiseOr", lower_binary<Binary::bitwise_or>},
    {"BitwiseXor", lower_binary<Binary::bitwise_xor>},
    {"BitShift",
     [](OnnxNode& node) {
       node.output(combined(
           node, choice(node, "direction", {"LEFT", "RIGHT"}) == 0 ? Binary::shift_left : Binary::shift_right));
     }},
    {"Where", [](OnnxNode& node) { node.output(where(node.input(0), node.input(1), node.input(2))); }},
    {"ReduceSum", lower_reduce<Reduction::sum>},
    {"ReduceMean", lower_reduce<Reduction::mean>},
    {"ReduceMax", lower_reduce<Reduction::max>},
    {"ReduceMin", lower_reduce<Reduction::min>},
    {"ReduceProd", lower_reduce<Reduction::product>},
    {"ReduceSumSquare", lower_reduce<Reduction::sum_of_squares>},
    {"ReduceL1", lower_reduce<Reduction::l1>},
    {"ReduceL2", lower_reduce<Reduction::l2>},
    {"ReduceLogSum", lower_reduce<Reduction::log_sum>},
    {"ReduceLogSumExp", lower_reduce<Reduction::log_sum_exp>},
    {"ArgMax", lower_arg_max},
    {"ArgMin", lower_arg_max},
    {"TopK", lower_top_k},
    {"CumSum", lower_cumulative_sum},
    {"CumProd", lower_cumulative_product},
    {"Softmax", lower_softmax<softmax>},
    {"LogSoftmax", lower_softmax<log_softmax>},
    {"Hardmax", lower_softmax<hardmax>},
    {"MatMul", [](OnnxNode& node) { node.output(matmul(node.input(0), node.input(1))); }},
    {"Gemm", [](OnnxNode& node) { node.output(gemm(node)); }},
    {"Einsum", [](OnnxNode& node) { node.output(node.apply(Einsum(node.text("equation")), all_inputs(node))); }},
    {"GroupedMatMul", lower_grouped_matmul},
};

}  // namespace flopwise::detail::onnx
