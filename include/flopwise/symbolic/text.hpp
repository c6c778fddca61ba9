// Several formulas as text, with one list of names for the terms that they repeat.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/symbolic/evaluate.hpp"

namespace flopwise {

/// How formulas are written.
enum class Notation : std::uint8_t { plain, latex };

/// See `formula_texts`.
struct FormulaTexts {
  std::vector<std::string> formulas;
  std::vector<std::string> requirements;  ///< Of the first formula. They are always plain text.
  /// Each name with the term that it stands for, which uses only earlier names. Empty unless the text needs them.
  std::vector<std::pair<std::string, std::string>> names;
};

/// The text of formulas. Where writing every term out would double it from layer to layer, repeated terms get names.
inline FormulaTexts formula_texts(const std::vector<Expr>& formulas, Notation notation = Notation::plain) {
  using namespace detail::algebra;
  const std::vector<Test> tests = formulas.empty() ? std::vector<Test>{} : detail::plainest_tests(formulas[0]);
  std::vector<Polynomial> all;
  for (const Expr& formula : formulas) all.push_back(detail::polynomial_of(formula));
  for (const Test& test : tests) all.insert(all.end(), {test.a, test.b});
  const TermNames names(all);
  const Printer print(notation == Notation::latex, &names);
  FormulaTexts texts{.formulas = {}, .requirements = {}, .names = print.definitions()};
  for (const Expr& formula : formulas) texts.formulas.push_back(print(detail::polynomial_of(formula)));
  for (const Test& test : tests) texts.requirements.push_back(text_of(test, Printer(false, &names)));
  return texts;
}

}  // namespace flopwise
