#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <vector>

#include "flopwise/symbolic.hpp"
#include "flopwise/zoo/mobilenet.hpp"
#include "flopwise/zoo/resnet.hpp"
#include "random_expression.hpp"

namespace gradient_test {

using namespace flopwise;
using testing::ElementsAre;
using testing::Pair;

class FormulaGradient : public testing::Test {
 protected:
  const Expr a = symbol("a");
  const Expr b = symbol("b");
  const Expr c = symbol("c");
};

double difference_quotient(const Expr& e, std::vector<RealBinding> sizes, std::size_t index, double step) {
  const double here = evaluate_real(e, sizes);
  sizes[index].value += step;
  return (evaluate_real(e, sizes) - here) / step;
}

void expect_derivatives(const Expr& e, const std::vector<Binding>& sizes) {
  const Gradient found = gradient(e, sizes);
  EXPECT_EQ(found.value, evaluate_real(e, sizes));
  for (const Binding& size : sizes) {
    const double expected = evaluate_real(derivative(e, symbol(size.name)), sizes);
    EXPECT_NEAR(found[size.name], expected, 1e-10 * (1 + std::abs(expected)))
        << e << " by " << size.name << " at " << size.value;
  }
}

TEST_F(FormulaGradient, GiveTheValueAndEverySlopeByName) {
  const Gradient found = gradient(a * a * b + 5 * a * ceil_div(c, 2), {{"a", 1.5}, {"b", 0.0}, {"c", 225}, {"d", 2}});
  EXPECT_EQ(found.value, 5 * 1.5 * 113);
  EXPECT_THAT(found.partials,
              ElementsAre(Pair("a", 5 * 113), Pair("b", 1.5 * 1.5), Pair("c", 5 * 1.5 / 2), Pair("d", 0)));
  EXPECT_THAT([&] { return found["e"]; }, testing::ThrowsMessage<Error>(testing::HasSubstr("e has no value")));
  EXPECT_EQ(gradient(a * a, {{"a", 3}})["a"], 6);
  EXPECT_EQ(gradient(7, {}).value, 7);
}

TEST_F(FormulaGradient, AgreeWithFiniteDifferencesWhereTheValueIsSmooth) {
  std::mt19937 sizes(3);
  int smooth = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const Expr e = random_formulas::random_expression<Expr>(random, {a, b, c}, 3);
    std::vector<RealBinding> at;
    for (const char* name : {"a", "b", "c"}) at.emplace_back(name, static_cast<double>(sizes() % 2400) / 100 + 0.003);
    const Gradient found = gradient(e, at);
    for (std::size_t i = 0; i < at.size(); ++i) {
      const double above = difference_quotient(e, at, i, 1e-5), below = difference_quotient(e, at, i, -1e-5);
      const double scale = 1 + std::abs(above) + 1e-4 * std::abs(found.value);
      if (std::abs(above - below) > 1e-2 * scale) continue;
      smooth += above != 0 ? 1 : 0;
      ASSERT_NEAR(found[at[i].name], (above + below) / 2, 1e-5 * scale) << e << " by " << at[i].name;
    }
  }
  EXPECT_GT(smooth, 500);
}

TEST_F(FormulaGradient, AgreeWithDerivativeAtWholeValues) {
  const std::vector<Expr> formulas{
      a * (a + 1) / 2 * ceil_div(b * c, 3),
      ceil_div(a / 2 * (b / 3), 4) * common_divisor(c, 6),
      minimum(a, b) * c,
      maximum(a, b) * maximum(a - c, 0),
      minimum(3 * a, a + 2 * b),
      maximum(a / 2, ceil_div(b, 3)) * a,
      formula([](auto x, auto y) { return x + y; }, Shape{a, 1}, Shape{a * b / b, c}).adds};
  std::mt19937 random(4);
  const auto size = [&] { return random() % 5 + 1; };  // few values, for many ties
  for (const Expr& e : formulas)
    for (int round = 0; round < 40; ++round) expect_derivatives(e, {{"a", size()}, {"b", size()}, {"c", size()}});
  for (Dim width = 9; width < 100; ++width) expect_derivatives(make_divisible(a, 8) * a, {{"a", width}});
  // At 8 three sides tie, and the width must be able to grow.
  EXPECT_EQ(gradient(make_divisible(a, 8), {{"a", 8}})["a"], 1);
}

TEST_F(FormulaGradient, AShareThatASymbolDividesIsNotRounded) {
  expect_derivatives(a * (a / b), {{"a", 12}, {"b", 3}});
  EXPECT_THAT(gradient(a / b, {{"a", 13}, {"b", 4}}).partials, ElementsAre(Pair("a", 1 / 4.0), Pair("b", -3 / 4.0)));
}

TEST_F(FormulaGradient, AtATieEachSymbolHasTheSlopeThatHoldsAsItGrows) {
  const std::vector<RealBinding> at{{"a", 2.5}, {"b", 2.5}, {"c", 2.5}};
  for (const Expr& e : {maximum(a, b) * c, minimum(a, b), minimum(maximum(a, b), maximum(a, c)),
                        maximum(a * b, c * c) - minimum(2 * a - b, c), maximum(minimum(a, 9) * b, b * c)}) {
    const Gradient found = gradient(e, at);
    for (std::size_t i = 0; i < at.size(); ++i)
      EXPECT_NEAR(found[at[i].name], difference_quotient(e, at, i, 1e-6), 1e-4) << e << " by " << at[i].name;
  }
}

// Each level reads the one before it twice, so there are 2^200 paths to the first.
TEST_F(FormulaGradient, RepeatedTermsAreVisitedOnce) {
  Expr level = a;
  for (int i = 0; i < 200; ++i) level = maximum(level * b, level * c);
  const Gradient apart = gradient(level, {{"a", 1.5}, {"b", 1}, {"c", 0.5}});
  EXPECT_EQ(apart.value, 1.5);
  EXPECT_THAT(apart.partials, ElementsAre(Pair("a", 1), Pair("b", 200 * 1.5), Pair("c", 0)));
  EXPECT_THAT(gradient(level, {{"a", 1.5}, {"b", 1}, {"c", 1}}).partials,
              ElementsAre(Pair("a", 1), Pair("b", 200 * 1.5), Pair("c", 200 * 1.5)));
}

TEST_F(FormulaGradient, ResNet50) {
  const Expr side = symbol("S");
  const Expr macs = formula(zoo::resnet50<Expr>({.widths = {a, b, c, symbol("d")}}), Shape{1, 3, side, side}).macs;
  expect_derivatives(macs, {{"S", 225}, {"a", 64}, {"b", 128}, {"c", 256}, {"d", 512}});

  const std::vector<RealBinding> at{{"a", 60.5}, {"b", 120.25}, {"c", 250.5}, {"d", 500.75}, {"S", 225}};
  const Gradient found = gradient(macs, at);
  // The MACs are quadratic in each width, so a central difference is exact.
  for (std::size_t i = 0; i < 4; ++i)
    EXPECT_DOUBLE_EQ(found[at[i].name],
                     (difference_quotient(macs, at, i, 1) + difference_quotient(macs, at, i, -1)) / 2);
  // The last stage has one layer at a side of 15, and the rest at 8: the shortcut from 4c channels, then three
  // convolutions of 9 d^2, three of 4 d^2 that widen and two that narrow. The classifier reads 4d features.
  EXPECT_DOUBLE_EQ(found["d"], 15 * 15 * 4 * 250.5 + 8 * 8 * (16 * 250.5 + 2 * 47 * 500.75) + 4 * 1000);
}

TEST_F(FormulaGradient, MobileNetsRoundedWidthsHaveASlope) {
  const Expr macs = formula(zoo::mobilenet_v2<Expr>({.width_percent = a}), Shape{1, 3, 224, 224}).macs;
  const std::vector<RealBinding> at{{"a", 75.5}};
  const double slope = gradient(macs, at)["a"];
  EXPECT_NEAR(slope, difference_quotient(macs, at, 0, 1e-5), slope * 1e-5);
  // At 50% and 100% nearly every width is a multiple of 8 as it is, so the chord is close to the slope between.
  const auto count = [](Dim percent) {
    return cost(zoo::mobilenet_v2({.width_percent = percent}), Shape{1, 3, 224, 224}).macs.to_double();
  };
  EXPECT_NEAR(slope, (count(100) - count(50)) / 50, slope * 0.1);
}

}  // namespace gradient_test
