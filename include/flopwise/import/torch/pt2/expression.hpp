// Evaluates the expressions in an exported program. Sizes are in SymPy's long form, "Mul(Integer(2), Symbol('s0'))".
// Ranges, guards and the sizes of older files are in Python's, "2*s0". One grammar reads both.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <locale>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/torch/pt2/arithmetic.hpp"

namespace flopwise::detail::aten::pt2 {

/// Gives the value of a symbol, or throws. A guard's `L['x'].size()[2]` is one name.
using Lookup = std::function<Length(std::string_view name)>;

class Evaluation {
 public:
  Evaluation(std::string_view text, const Lookup& lookup) : text_(text), rest_(text), lookup_(lookup) {}

  Number run() && {
    const Number value = expression(0);
    skip_blanks();
    if (!rest_.empty()) refuse();
    return value;
  }

 private:
  struct Operator {
    std::string_view sign;
    int binding;
  };
  static constexpr int not_binding = 3, minus_binding = 9, most_depth = 500;
  /// A sign comes before any shorter one that it starts with.
  static constexpr Operator operators[] = {{"or", 1},  {"and", 2}, {"==", 4}, {"!=", 4}, {"<=", 4}, {">=", 4},
                                           {"<", 4},   {">", 4},   {"|", 5},  {"&", 6},  {"+", 7},  {"-", 7},
                                           {"**", 10}, {"*", 8},   {"//", 8}, {"/", 8},  {"%", 8}};

  /// Reads on while the operators bind more tightly than `weakest`.
  Number expression(int weakest) {
    if (++depth_ > most_depth)
      refuse_file("a size nests deeper than the limit of " + std::to_string(most_depth) + " levels");
    Number value = operand();
    for (;;) {
      skip_blanks();
      const Operator* next =
          std::ranges::find_if(operators, [&](const Operator& op) { return rest_.starts_with(op.sign); });
      if (next == std::end(operators) || next->binding <= weakest) break;
      rest_.remove_prefix(next->sign.size());
      value = apply_function(next->sign, {value, expression(next->sign == "**" ? minus_binding : next->binding)});
    }
    --depth_;
    return value;
  }

  Number operand() {
    if (take("-")) return negated(expression(minus_binding));
    if (take("~")) return apply_function("not", {expression(minus_binding)});
    if (take("not ")) return apply_function("not", {expression(not_binding)});
    // SymPy quotes the names of symbols and the digits of real numbers.
    if (take("(")) return enclosed(")");
    if (take("'")) return enclosed("'");
    if (!rest_.empty() && is_digit(rest_[0])) return literal();
    const std::string_view word = name();
    if (take("(")) return call(word);
    if (word == "True" || word == "true") return truth_number(true);
    if (word == "False" || word == "false") return truth_number(false);
    return lookup_(word);
  }

  Number enclosed(std::string_view end) {
    const Number value = expression(0);
    if (!take(end)) refuse();
    return value;
  }

  Number call(std::string_view function) {
    Numbers operands;
    do {
      if (!skip_keyword()) operands.push_back(expression(0));
    } while (take(","));
    if (!take(")")) refuse();
    return apply_function(function, operands);
  }

  /// Passes over an argument such as `integer=True`, which changes no value.
  bool skip_keyword() {
    skip_blanks();
    const std::size_t end = std::min(rest_.size(), rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
    if (end == 0 || !rest_.substr(end).starts_with('=') || rest_.substr(end).starts_with("==")) return false;
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_of(",)")));
    return true;
  }

  Number literal() {
    std::size_t end = 0;
    while (end < rest_.size() && (is_digit(rest_[end]) || rest_[end] == '.' || rest_[end] == 'e' ||
                                  ((rest_[end] == '-' || rest_[end] == '+') && rest_[end - 1] == 'e')))
      ++end;
    const std::string_view digits = cut(end);
    std::int64_t integer = 0;
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + end, integer);
    if (error == std::errc{} && stop == digits.data() + end) return Length(integer);
    std::istringstream in{std::string(digits)};
    in.imbue(std::locale::classic());
    double real = 0;
    if (!(in >> real) || !in.eof()) refuse();
    return real_number(real);
  }

  std::string_view name() {
    std::size_t end = 0;
    while (end < rest_.size()) {
      const char c = rest_[end];
      if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.')
        ++end;
      else if (rest_.substr(end).starts_with("()"))
        end += 2;
      else if (c == '[')
        end = std::min(rest_.find(']', end), rest_.size() - 1) + 1;
      else
        break;
    }
    if (end == 0) refuse();
    return cut(end);
  }

  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  std::string_view cut(std::size_t count) { return std::exchange(rest_, rest_.substr(count)).substr(0, count); }
  void skip_blanks() { cut(std::min(rest_.size(), rest_.find_first_not_of(' '))); }
  bool take(std::string_view sign) {
    skip_blanks();
    return rest_.starts_with(sign) && !cut(sign.size()).empty();
  }
  [[noreturn]] void refuse() const { throw Uncountable("the size " + in_quotes(text_) + " cannot be read"); }

  std::string_view text_, rest_;
  const Lookup& lookup_;
  int depth_ = 0;
};

/// Throws `Uncountable` for an expression that cannot be read, and `Error` for one that has no value at these sizes.
inline Number evaluate_expression(std::string_view text, const Lookup& lookup) {
  return Evaluation(text, lookup).run();
}

/// The name of the symbol that an expression is, or nothing if it is more than a symbol.
inline std::string_view plain_symbol(std::string_view text) {
  constexpr std::string_view opening = "Symbol('";
  if (text.starts_with(opening)) text = text.substr(opening.size(), text.find('\'', opening.size()) - opening.size());
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::all_of(text, is_plain) && !text.empty() && text[0] > '9' ? text : std::string_view{};
}

}  // namespace flopwise::detail::aten::pt2
