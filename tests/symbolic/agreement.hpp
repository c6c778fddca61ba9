// The property behind the formula tests: evaluated, a formula is what counting gives, be that a cost or a refusal.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "flopwise/symbolic.hpp"

namespace agreement {

using namespace flopwise;

/// Every field as text, or the error's text after "refused: ".
inline std::string outcome(const std::function<Cost()>& count) {
  try {
    const Cost cost = count();
    std::string text;
    Cost::for_each_field([&](const char* name, Count n) { text += name + ("=" + to_string(n)) + " "; }, cost);
    return text;
  } catch (const Error& error) {
    return "refused: " + error.message();
  }
}

inline bool refused(const std::string& text) { return text.starts_with("refused"); }

struct Range {
  Dim low;
  Dim high;
  Dim step = 1;
};

inline void compare(const std::vector<Range>& ranges, int rounds,
                    const std::function<Formula(const std::vector<Expr>&)>& symbolic,
                    const std::function<Cost(const std::vector<Dim>&)>& concrete) {
  std::vector<Expr> unknowns;
  while (unknowns.size() < ranges.size()) unknowns.push_back(symbol("n" + std::to_string(unknowns.size())));
  const Formula closed = symbolic(unknowns);
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<Dim> sizes;
    std::vector<Binding> bindings;
    for (const auto& [low, high, step] : ranges) {
      sizes.push_back(low + static_cast<Dim>(random()) % ((high - low) / step + 1) * step);
      bindings.push_back({to_string(unknowns[bindings.size()]), sizes.back()});
    }
    const std::string expected = outcome([&] { return concrete(sizes); });
    ASSERT_EQ(outcome([&] { return evaluate(closed, bindings); }), expected) << testing::PrintToString(sizes);
    accepted += refused(expected) ? 0 : 1;
  }
  EXPECT_GT(accepted, 0);
}

/// `build(n)` gives a model and its input from a list of sizes, which are symbols once and then drawn from the ranges.
template <class Build>
void expect_agreement(const char* label, const std::vector<Range>& ranges, int rounds, Build build) {
  SCOPED_TRACE(label);
  compare(
      ranges, rounds,
      [&](const std::vector<Expr>& n) {
        const auto [model, input] = build(n);
        return formula(model, input);
      },
      [&](const std::vector<Dim>& n) {
        const auto [model, input] = build(n);
        return cost(model, input);
      });
}

}  // namespace agreement
