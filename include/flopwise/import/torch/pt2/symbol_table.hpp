// The values of a program's symbols, and of the sizes that are made of them.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/torch/pt2/expression.hpp"
#include "flopwise/import/torch/pt2/schema.hpp"

namespace flopwise::detail::aten::pt2 {

/// The values that a symbol may have.
struct Range {
  std::optional<std::int64_t> least{}, most{};
};

/// The text of a size or another scalar, or null if it is a plain number.
inline const std::string* expression_of(const Json& scalar) {
  const auto [kind, value] = choice_of(scalar);
  return kind == "as_expr" ? &text_of(field(value, "expr_str")) : nullptr;
}

/// The name of the symbol that a size or another scalar is, or nothing.
inline std::string symbol_of(const Json& scalar) {
  const std::string* text = expression_of(scalar);
  return std::string(text != nullptr ? plain_symbol(*text) : "");
}

/// Symbols that were taken at their upper bounds, with those bounds.
using Guesses = std::map<std::string, std::int64_t>;

class SymbolTable {
 public:
  explicit SymbolTable(const Json& program) : ranges_(field(program, "range_constraints")) {}

  [[nodiscard]] Range range(const std::string& symbol) const {
    const auto end = [&](const char* name) -> std::optional<std::int64_t> {
      // Older files write infinity or the ends of int64 for no limit.
      const Json& value = json_member(json_member(ranges_, symbol.c_str()), name);
      if (value.is_null() || std::abs(real_of(value)) > 0x1p61) return std::nullopt;
      return integer_of(value);
    };
    return {end("min_val"), end("max_val")};
  }
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : ranges_.items()) all.push_back(entry.key());
    return all;
  }

  [[nodiscard]] bool knows(std::string_view symbol) const { return values_.contains(symbol); }
  [[nodiscard]] Length value_of(std::string_view known) const { return values_.find(known)->second; }
  void set(const std::string& symbol, Length value) { values_.emplace(symbol, value); }
  /// The same for a size that depends on data. Each use of it is listed in `take_guesses`.
  void guess(const std::string& name, Length bound) {
    set(name, bound);
    guessed_.insert(name);
  }
  /// The guesses that were used since this was last called.
  Guesses take_guesses() { return std::exchange(used_, {}); }

  /// The value of a size or another scalar. Throws `Uncountable` if one of its symbols has none.
  Number value(const Json& scalar) { return value(scalar, with_shadows_, false); }
  /// The same without a shadow, for a number that no count depends on.
  Number sample(const Json& scalar) { return value(scalar, samples_, true); }

  Lengths shape(const Json& tensor) {
    Lengths lengths;
    for (const Json& size : axes_in(field(tensor, "sizes"))) lengths.push_back(value(size).integer());
    element_count(lengths.samples());
    return lengths;
  }
  Dims samples(const Json& sizes) {
    Dims numbers;
    for (const Json& size : axes_in(sizes)) numbers.push_back(sample(size).integer().sample());
    return numbers;
  }

 private:
  struct Outcome {
    std::optional<Number> number{};
    std::string obstacle{};  ///< Why there is no number.
    Guesses guesses{};
  };
  /// A program repeats a few texts many times, and may refer to one place any number of times. Both kinds of key point
  /// into its JSON.
  struct Memo {
    std::unordered_map<std::string_view, Outcome> by_text;
    std::unordered_map<const std::string*, const Outcome*> by_place;
  };

  Number value(const Json& scalar, Memo& memo, bool plain) {
    const std::string* text = expression_of(scalar);
    if (text == nullptr) {
      const auto [kind, number] = choice_of(scalar);
      return kind == "as_float" ? real_number(real_of(number)) : Length(integer_of(number));
    }
    const Outcome*& outcome = memo.by_place[text];
    if (outcome == nullptr) {
      const auto known = memo.by_text.find(*text);
      outcome = known != memo.by_text.end() ? &known->second : &(memo.by_text[*text] = evaluate(*text, plain));
    }
    if (!outcome->number) throw Uncountable(outcome->obstacle);
    used_.insert(outcome->guesses.begin(), outcome->guesses.end());
    return *outcome->number;
  }

  [[nodiscard]] Outcome evaluate(const std::string& text, bool plain) const {
    constexpr std::size_t most_guesses = 32;   // A note has room for no more.
    constexpr std::size_t most_symbols = 256;  // Algebra on long formulas takes quadratic time.
    std::size_t symbols = 0;
    Outcome outcome;
    const auto lookup = [&](std::string_view symbol) -> Length {
      const auto known = values_.find(symbol);
      if (known == values_.end())
        throw Uncountable("it needs " + in_quotes(symbol) + ", which depends on data and has no bound; give it with " +
                          flag_text("--dim", symbol, "N"));
      if (guessed_.contains(known->first) && outcome.guesses.size() < most_guesses)
        outcome.guesses.emplace(known->first, known->second.sample());
      if (plain) return known->second.sample();
      return ++symbols > most_symbols ? known->second.fixed() : known->second;
    };
    try {
      outcome.number = evaluate_expression(text, lookup);
    } catch (const Uncountable& unknown) {
      outcome.obstacle = unknown.message();
    }
    return outcome;
  }

  const Json& ranges_;
  std::map<std::string, Length, std::less<>> values_;
  std::set<std::string> guessed_;
  Guesses used_;
  Memo with_shadows_, samples_;
};

}  // namespace flopwise::detail::aten::pt2
