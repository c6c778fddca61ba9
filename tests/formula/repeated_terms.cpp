// Text stays short where a formula repeats its terms.
#include <gmock/gmock.h>

#include <flopwise/symbolic.hpp>

namespace repeated_terms_test {
namespace {

using namespace flopwise;

// Each block halves the side, doubles it again, and adds its input.
Expr flops_of_blocks(int blocks) {
  const auto model = [blocks](auto x) {
    for (int block = 0; block < blocks; ++block) x = x + (x | Conv2D(4, 3, {.stride = 2, .padding = 1}) | Upsample(2));
    return x;
  };
  return formula(model, Shape{1, 4, symbol("S"), symbol("S")}).flops();
}

TEST(RepeatedTerms, AreWrittenOutWhileThatIsShort) {
  EXPECT_THAT(to_string(flops_of_blocks(2)), testing::Not(testing::HasSubstr("where")));
  EXPECT_THAT(formula_texts({flops_of_blocks(2)}).names, testing::IsEmpty());
}

TEST(RepeatedTerms, AreNamedSoThatTheTextGrowsLinearly) {
  const Expr flops = flops_of_blocks(40);
  EXPECT_LT(to_string(flops).size(), 40U * 200);
  EXPECT_LT(to_latex(flops).size(), 40U * 400);
  EXPECT_THAT(symbols(flops), testing::ElementsAre("S"));
  const FormulaTexts texts = formula_texts({flops});
  EXPECT_THAT(texts.names.at(0), testing::Pair("t1", "ceil(S/2)"));
  EXPECT_THAT(texts.names.at(1), testing::Pair("t2", "broadcast(S, 2*t1)"));
  for (const std::string& requirement : texts.requirements) EXPECT_LT(requirement.size(), 80U);
}

}  // namespace
}  // namespace repeated_terms_test
