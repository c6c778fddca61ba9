#pragma once

#include <gmock/gmock.h>

#include <flopwise/flopwise.hpp>
#include <string>

namespace core_tests {

/// The text of the Error that a call throws.
std::string error_of(const auto& attempt) {
  try {
    static_cast<void>(attempt());
  } catch (const flopwise::Error& error) {
    return error.what();
  }
  return "no error";
}

/// The refusal of a model, after checking that the tally, its non-throwing form and the graph all give the same.
std::string refusal(const auto& model, const auto&... inputs) {
  const auto tried = flopwise::try_cost(model, inputs...);
  std::string text = tried ? "no error" : tried.error().message();
  EXPECT_EQ(error_of([&] { return flopwise::cost(model, inputs...); }), text);
  EXPECT_EQ(error_of([&] { return flopwise::trace(model, inputs...); }), text);
  return text;
}

/// The cost of a model, after checking that the graph has the same.
flopwise::Cost agreed_cost(const auto& model, const auto&... inputs) {
  const flopwise::Cost total = flopwise::cost(model, inputs...);
  EXPECT_TRUE(flopwise::trace(model, inputs...).total() == total);
  return total;
}

}  // namespace core_tests
