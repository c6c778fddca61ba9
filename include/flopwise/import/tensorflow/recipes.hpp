// Ops that are a formula of pointwise functions: activations, their gradients, and weight updates.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

/// Calls `use` with each word of `text`.
inline void for_each_word(std::string_view text, const std::function<void(std::string_view)>& use) {
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    use(word);
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
}

/// Evaluates a formula in postfix notation, and gives what is left on the stack. A word is `$n` for input n, `=n` to
/// move the top of the stack there, a number, or a function that `LibraryOps::pointwise` knows.
inline Values follow_recipe(Call& c, std::string_view recipe) {
  Values stack;
  for_each_word(recipe, [&](std::string_view word) {
    const bool slot = word.size() > 1 && (word[0] == '$' || word[0] == '=');
    double number = 0;
    if (std::from_chars(word.data() + (slot ? 1 : 0), word.data() + word.size(), number).ec != std::errc{}) {
      c.pointwise(word, stack);
    } else if (!slot) {
      stack.push_back(c.number(number, c[0].spec.type));
    } else if (const auto input = static_cast<std::size_t>(number); word[0] == '$') {
      stack.push_back(c[input]);
    } else {
      c.in.resize(std::max(c.in.size(), input + 1));
      c.in[input] = stack.back();
      stack.pop_back();
    }
  });
  return stack;
}

inline Values lower_recipe(Call& c) { return follow_recipe(c, c.detail); }

/// The op is the function named in its table row, on all its inputs.
inline Values lower_function(Call& c) {
  Values stack = c.tensors();
  c.pointwise(c.detail, stack);
  return stack;
}

/// An update gives the variable itself, so that what reads it afterwards still reads a weight.
inline Values lower_update(Call& c) {
  const Value variable = c[0];
  follow_recipe(c, c.detail);
  return {variable};
}

/// With `use_nesterov`, the step looks ahead by one more application of the momentum.
inline Values lower_momentum(Call& c) {
  const bool keras = c.def.op == "ResourceApplyKerasMomentum", ahead = c.def.flag("use_nesterov");
  c.detail = ahead ? "$0 $3 $2 * $1 $4 * $3 + $4 * $2 * + -" : "$0 $1 $4 * $3 + $2 * -";
  if (keras) c.detail = ahead ? "$0 $1 $4 * $3 $2 * - $4 * $3 $2 * - +" : "$0 $1 $4 * $3 $2 * - +";
  return lower_update(c);
}

inline Values lower_adam(Call& c) {
  follow_recipe(c, "$9 $1 - 1 $6 - * $1 + =1 $9 square $2 - 1 $7 - * $2 + =2");
  if (c.def.flag("use_nesterov")) follow_recipe(c, "$9 1 $6 - * $6 $1 * + =1");
  c.detail = "$0 $1 $5 1 $4 - sqrt * 1 $3 - / * $2 sqrt $8 + / -";
  return lower_update(c);
}

inline Values lower_divide(Call& c) {
  c.detail = is_float(c[0].spec.type) && c.def.op == "TruncateDiv" ? "$0 $1 / =0 $0 abs floor $0 sign *" : "$0 $1 /";
  return lower_recipe(c);
}

inline Values lower_leaky_relu(Call& c) {
  return {c.apply(Pointwise{Unary::leaky_relu, c.def.real("alpha", 0.2)}, {c[0]})};
}

/// The first version of Select also takes a vector as its condition, to choose whole rows.
inline Values lower_select(Call& c) {
  Dims shape = c.dims(0);
  if (shape.size() == 1 && c.dims(1).size() > 1) shape.resize(c.dims(1).size(), 1);
  c.in[0] = c.reshape(c[0], shape);
  return follow_recipe(c, "$0 $1 $2 where");
}

inline Values lower_add_n(Call& c) {
  if (c.any(0).list) return {c.in[0]};
  Values stack = c.tensors();
  while (stack.size() > 1) c.pointwise("+", stack);
  return stack;
}

inline Values lower_fake_quant(Call& c) {
  Value low = c.number(c.def.real("min", -6), c[0].spec.type), high = c.number(c.def.real("max", 6), c[0].spec.type);
  if (c.in.size() >= 3) {
    low = c[1];
    high = c[2];
  }
  c.in = {c[0], low, high};
  return follow_recipe(c, "$2 $1 - 255 / =3 $0 $2 min $1 max $1 - $3 / round $3 * $1 +");
}

inline std::span<const Mapping> recipe_mappings() {
  constexpr auto function = lower_function, recipe = lower_recipe, update = lower_update;
  static constexpr Mapping mappings[] = {
      {"Add AddV2", function, "+"},
      {"Sub", function, "-"},
      {"Mul", function, "*"},
      {"RealDiv Div TruncateDiv", lower_divide},
      {"FloorDiv", function, "floor_divide"},
      {"FloorMod", function, "modulo"},
      {"Mod TruncateMod", function, "remainder"},
      {"Pow", function, "power"},
      {"Maximum", function, "max"},
      {"Minimum", function, "min"},
      {"Equal", function, "equal"},
      {"NotEqual", function, "not_equal"},
      {"Less", function, "<"},
      {"LessEqual", function, "<="},
      {"Greater", function, ">"},
      {"GreaterEqual", function, ">="},
      {"LogicalAnd", function, "and"},
      {"LogicalOr", function, "or"},
      {"LogicalNot", function, "not"},
      {"BitwiseAnd", function, "bit_and"},
      {"BitwiseOr", function, "bit_or"},
      {"BitwiseXor", function, "bit_xor"},
      {"Invert", function, "bit_not"},
      {"LeftShift", function, "shift_left"},
      {"RightShift", function, "shift_right"},
      {"Neg", function, "negate"},
      {"Abs", function, "abs"},
      {"Sign", function, "sign"},
      {"Floor", function, "floor"},
      {"Ceil", function, "ceil"},
      {"Round Rint", function, "round"},
      {"Square", function, "square"},
      {"Sqrt", function, "sqrt"},
      {"Rsqrt", function, "rsqrt"},
      {"Reciprocal Inv", function, "reciprocal"},
      {"Exp", function, "exp"},
      {"Log", function, "log"},
      {"Erf", function, "erf"},
      {"Sin", function, "sin"},
      {"Cos", function, "cos"},
      {"Tan", function, "tan"},
      {"Asin", function, "asin"},
      {"Acos", function, "acos"},
      {"Atan", function, "atan"},
      {"Sinh", function, "sinh"},
      {"Cosh", function, "cosh"},
      {"Tanh", function, "tanh"},
      {"Asinh", function, "asinh"},
      {"Acosh", function, "acosh"},
      {"Atanh", function, "atanh"},
      {"IsNan", function, "is_nan"},
      {"IsInf", function, "is_inf"},
      {"Relu", function, "relu"},
      {"Relu6", function, "relu6"},
      {"Elu", function, "elu"},
      {"Selu", function, "selu"},
      {"Sigmoid", function, "sigmoid"},
      {"Softplus", function, "softplus"},
      {"Softsign", function, "softsign"},
      {"SelectV2", function, "where"},
      {"Select", lower_select},
      {"LeakyRelu", lower_leaky_relu},
      {"AddN AccumulateNV2", lower_add_n},

      {"SquaredDifference", function, "squared_difference"},
      {"Expm1", function, "expm1"},
      {"Log1p", function, "log1p"},
      {"Erfc", function, "erfc"},
      {"Atan2", function, "atan2"},
      {"IsFinite", function, "is_finite"},
      {"ClipByValue", recipe, "$0 $2 min $1 max"},
      {"DivNoNan", recipe, "$1 0 equal 0 $0 $1 / where"},
      {"MulNoNan", recipe, "$1 0 equal 0 $0 $1 * where"},
      {"Xdivy", recipe, "$0 0 equal 0 $0 $1 / where"},
      {"Xlogy", recipe, "$0 0 equal 0 $0 $1 log * where"},
      {"Xlog1py", recipe, "$0 0 equal 0 $0 $1 log1p * where"},
      {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2 "
       "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
       lower_fake_quant},

      // These take the incoming gradient and then the forward input, or for Elu and Selu its output.
      {"ReluGrad", recipe, "$1 0 > $0 0 where"},
      {"Relu6Grad", recipe, "$1 0 > $1 6 < and $0 0 where"},
      {"LeakyReluGrad", recipe, "$1 0 > $0 $0 0.2 * where"},
      {"EluGrad", recipe, "$1 0 < $1 1 + $0 * $0 where"},
      {"SeluGrad", recipe, "$1 0 < $1 1.7580993 + 1.050701 where $0 *"},
      {"SoftplusGrad", recipe, "$0 $1 negate exp 1 + /"},
      {"SoftsignGrad", recipe, "$0 $1 abs 1 + square /"},
      // These take the forward output and then the incoming gradient.
      {"SigmoidGrad", recipe, "$1 $0 * 1 $0 - *"},
      {"TanhGrad", recipe, "$1 1 $0 square - *"},
      {"SqrtGrad", recipe, "$1 0.5 * $0 /"},
      {"RsqrtGrad", recipe, "$1 -0.5 * $0 * $0 square *"},
      {"ReciprocalGrad InvGrad", recipe, "$1 negate $0 square *"},

      {"AssignAdd AssignAddVariableOp", update, "$0 $1 +"},
      {"AssignSub AssignSubVariableOp", update, "$0 $1 -"},
      {"ApplyGradientDescent ResourceApplyGradientDescent", update, "$0 $2 $1 * -"},
      {"ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum", lower_momentum},
      {"ApplyAdam ResourceApplyAdam", lower_adam},
      {"ApplyAdaMax ResourceApplyAdaMax", update, "$0 $4 1 $3 - / $8 $1 - 1 $5 - * $1 + $6 $2 * $8 abs max $7 + / * -"},
      {"ApplyAdagrad ResourceApplyAdagrad", update, "$0 $3 $2 * $1 $3 square + rsqrt * -"},
      {"ApplyAdagradV2 ResourceApplyAdagradV2", update, "$0 $4 $2 * $1 $4 square + sqrt $3 + / -"},
      {"ApplyAdadelta ResourceApplyAdadelta", update,
       "$2 $5 + sqrt $1 $4 * $6 square 1 $4 - * + $5 + rsqrt * $6 * =6 $0 $6 $3 * - $2 $4 * $6 square 1 $4 - * +"},
      {"ApplyRMSProp ResourceApplyRMSProp", update, "$0 $2 $5 * $7 $3 * $7 square $1 - 1 $4 - * $1 + $6 + sqrt / + -"},
      {"ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", update,
       "$8 square $2 - 1 $5 - * $2 + =2 $8 $1 - 1 $5 - * $1 + =1 $0 $3 $6 * $8 $4 * $2 $1 square - $7 + sqrt / + -"},
  };
  return mappings;
}

}  // namespace flopwise::detail::tf
