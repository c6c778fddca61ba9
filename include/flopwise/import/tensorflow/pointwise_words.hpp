// The words of recipes: which library function each is, and how it is folded.
#pragma once

#include <optional>
#include <string_view>

#include "flopwise/import/lower/fold_arithmetic.hpp"
#include "flopwise/ops/functions.hpp"

namespace flopwise::detail::tf {

template <class Function, class Fold>
struct Word {
  std::string_view word;
  Function function;
  std::optional<Fold> fold{};
};

inline const Word<Binary, fold::Binary>* binary_word(std::string_view word) {
  using enum Binary;
  using Fold = fold::Binary;
  static constexpr Word<Binary, Fold> words[] = {{"+", add, Fold::add},
                                                 {"*", multiply, Fold::multiply},
                                                 {"-", subtract, Fold::subtract},
                                                 {"/", divide, Fold::divide},
                                                 {"floor_divide", floor_divide, Fold::floor_divide},
                                                 {"modulo", modulo, Fold::modulo},
                                                 {"remainder", remainder, Fold::remainder},
                                                 {"power", pow, Fold::power},
                                                 {"max", maximum, Fold::max},
                                                 {"min", minimum, Fold::min},
                                                 {"equal", equal, Fold::equal},
                                                 {"not_equal", not_equal, Fold::not_equal},
                                                 {"<", less, Fold::less},
                                                 {"<=", less_equal, Fold::less_equal},
                                                 {">", greater, Fold::greater},
                                                 {">=", greater_equal, Fold::greater_equal},
                                                 {"and", logical_and, Fold::logical_and},
                                                 {"or", logical_or, Fold::logical_or},
                                                 {"atan2", atan2},
                                                 {"squared_difference", squared_difference},
                                                 {"bit_and", bitwise_and},
                                                 {"bit_or", bitwise_or},
                                                 {"bit_xor", bitwise_xor},
                                                 {"shift_left", shift_left},
                                                 {"shift_right", shift_right}};
  for (const auto& entry : words)
    if (entry.word == word) return &entry;
  return nullptr;
}

inline const Word<Unary, fold::Unary>* unary_word(std::string_view word) {
  using enum Unary;
  using Fold = fold::Unary;
  static constexpr Word<Unary, Fold> words[] = {{"relu", relu},
                                                {"relu6", relu6},
                                                {"elu", elu},
                                                {"selu", selu},
                                                {"sigmoid", sigmoid},
                                                {"tanh", tanh},
                                                {"softplus", softplus},
                                                {"softsign", softsign},
                                                {"square", square},
                                                {"rsqrt", rsqrt},
                                                {"reciprocal", reciprocal, Fold::reciprocal},
                                                {"negate", negate, Fold::negate},
                                                {"abs", abs, Fold::abs},
                                                {"sign", sign, Fold::sign},
                                                {"floor", floor, Fold::floor},
                                                {"ceil", ceil, Fold::ceil},
                                                {"round", round, Fold::round},
                                                {"sqrt", sqrt, Fold::sqrt},
                                                {"exp", exp, Fold::exp},
                                                {"log", log, Fold::log},
                                                {"not", logical_not, Fold::logical_not},
                                                {"expm1", expm1},
                                                {"log1p", log1p},
                                                {"erf", erf},
                                                {"erfc", erfc},
                                                {"sin", sin},
                                                {"cos", cos},
                                                {"tan", tan},
                                                {"asin", asin},
                                                {"acos", acos},
                                                {"atan", atan},
                                                {"sinh", sinh},
                                                {"cosh", cosh},
                                                {"asinh", asinh},
                                                {"acosh", acosh},
                                                {"atanh", atanh},
                                                {"bit_not", bitwise_not},
                                                {"is_nan", is_nan},
                                                {"is_inf", is_inf},
                                                {"is_finite", is_finite}};
  for (const auto& entry : words)
    if (entry.word == word) return &entry;
  return nullptr;
}

}  // namespace flopwise::detail::tf
