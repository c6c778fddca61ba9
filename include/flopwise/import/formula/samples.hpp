// The sizes at which a file is imported for its formula. They only have to be sizes that the model accepts.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flopwise/import/formula/inputs.hpp"

namespace flopwise::detail {

using Sample = std::vector<Binding>;

inline Count value_at(const algebra::Polynomial& p, const Sample& sample) {
  return algebra::Evaluator(sample).value(p).value_or(0);
}

inline bool holds_at(const algebra::Test& test, algebra::Evaluator& values) {
  return holds(test.relation, values.value(test.a).value_or(0), values.value(test.b).value_or(0));
}

/// The first condition that the sample breaks, or null.
inline const algebra::Condition* first_broken(std::span<const algebra::Condition> conditions, const Sample& sample) {
  algebra::Evaluator values(sample);
  for (const algebra::Condition& condition : conditions)
    if (!holds_at(condition.test, values)) return &condition;
  return nullptr;
}

inline std::string sample_text(const Sample& sample) {
  std::string text;
  for (const auto& [name, value] : sample) text += (text.empty() ? "" : ", ") + name + " = " + to_string(value);
  return text;
}

/// A batch is 2, as 1 broadcasts and is squeezed away. Other sizes are multiples of `unit`, which many strides divide.
/// With `distinct` they differ, so that no comparison finds two symbols equal that need not be.
inline Sample first_sample(const SymbolicInputs& inputs, Dim unit, bool distinct) {
  Sample sample;
  Dim others = 0;
  for (const auto& [name, use] : inputs.symbols) {
    const Dim usual = use.leading ? 2 : unit * (distinct ? 1 + others++ % 4 : 1);
    sample.push_back({name, distinct && use.declared > 1 ? *use.declared : usual});
  }
  return sample;
}

inline std::vector<std::string> symbols_of(const algebra::Test& test) {
  std::vector<std::string> names;
  collect_symbols(test.a, names);
  collect_symbols(test.b, names);
  return names;
}

/// Sets the symbols in `names` to one value after another, until all the conditions hold.
inline bool move_to_fit(Sample& sample, const std::vector<std::string>& names, const std::vector<Count>& values,
                        std::span<const algebra::Condition> conditions) {
  Sample moved = sample;
  for (const Count value : values) {
    for (Binding& each : moved)
      if (std::ranges::count(names, each.name) > 0) each.value = value;
    if (first_broken(conditions, moved) != nullptr) continue;
    sample = std::move(moved);
    return true;
  }
  return false;
}

inline constexpr Dim scanned_sizes = 512;

/// Changes the symbols of the last of the `needs`, singly or together, so that the sample meets them all.
inline bool repair(Sample& sample, std::span<const algebra::Condition> needs) {
  const algebra::Test& last = needs.back().test;
  std::vector<Count> values;
  for (Dim size = 0; size < 2 * scanned_sizes; ++size) values.emplace_back(size < 62 ? 63 - size : size + 2);
  std::rotate(values.begin(), values.begin() + 62, values.end());
  for (Dim size = 4 * scanned_sizes; size <= 1 << 20; size *= 2) values.emplace_back(size);
  for (const algebra::Polynomial& side : {last.a, last.b})
    if (side.constant() > 0) values.push_back(side.offset());
  const std::vector<std::string> names = symbols_of(last);
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return move_to_fit(sample, {name}, values, needs); }) ||
         (names.size() > 1 && move_to_fit(sample, names, values, needs));
}

/// If an equation gives one symbol as a sum of others, as for a mask over past and new tokens: that symbol and the sum.
inline std::optional<Substitution> solved(const algebra::Test& test) {
  using namespace algebra;
  if (test.relation != Relation::equal) return std::nullopt;
  std::optional<Substitution> solution;
  for (const Polynomial& difference : {test.a - test.b, test.b - test.a})
    for (const algebra::Term& term : difference.terms()) {
      if (difference.denominator() != 1 || term.coefficient < 1 || term.factors.size() != 1 ||
          term.factors[0]->kind != Atom::Kind::symbol)
        continue;
      const Polynomial rest = (from_term(term.coefficient, term.factors) - difference).scaled(1, term.coefficient);
      std::vector<std::string> names;
      collect_symbols(rest, names);
      const std::string& name = term.factors[0]->name;
      if (names.empty() || rest.denominator() != 1 || !never_negative(rest) || std::ranges::count(names, name) > 0)
        continue;
      if (!solution || name > solution->name) solution = Substitution{name, ExprParts{rest}.whole()};
    }
  return solution;
}

/// Moves every symbol to about twice or half its value, within the conditions. Gives the condition that holds one in
/// place, if there is one.
inline const algebra::Condition* move_away(Sample& sample, std::span<const algebra::Condition> conditions) {
  Sample doubled = sample;
  for (Binding& each : doubled) each.value *= 2;
  if (first_broken(conditions, doubled) == nullptr) return sample = std::move(doubled), nullptr;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const Count value = sample[i].value;
    std::vector<Count> values;
    for (Dim step = 0; step < scanned_sizes; ++step) values.push_back(value * 2 + step);
    for (Dim step = 0; step < scanned_sizes && step < value / 2; ++step) values.push_back(value / 2 - step);
    if (move_to_fit(sample, {sample[i].name}, values, conditions)) continue;
    sample[i].value = value * 2;
    return first_broken(conditions, sample);
  }
  return nullptr;
}

}  // namespace flopwise::detail
