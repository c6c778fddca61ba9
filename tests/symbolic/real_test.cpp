#include <gmock/gmock.h>

#include <limits>
#include <random>
#include <vector>

#include "flopwise/symbolic.hpp"
#include "random_expression.hpp"

namespace real_test {

using namespace flopwise;
using testing::HasSubstr;
using testing::ThrowsMessage;

class RealSizes : public testing::Test {
 protected:
  const Expr w = symbol("w");
  const Expr g = symbol("g");
  const Expr s = symbol("s");
};

void expect_refusal(const Expr& e, const std::vector<RealBinding>& sizes, const char* message) {
  EXPECT_THAT([&] { return evaluate_real(e, sizes); }, ThrowsMessage<Error>(HasSubstr(message)));
  EXPECT_THAT([&] { return gradient(e, sizes); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST_F(RealSizes, EveryWayToWriteValuesIsAccepted) {
  const Dim side = 3;
  const Binding bound{"s", side};
  EXPECT_EQ(evaluate_real(Expr(7)), 7);
  EXPECT_EQ(evaluate_real(Expr(7), {}), 7);
  EXPECT_EQ(evaluate_real(w, {{"w", 0}}), 0);
  EXPECT_EQ(evaluate_real(w, {{"w", 0.5}}), 0.5);
  EXPECT_EQ(evaluate_real(w * s, {{"w", 32}, {"s", side}}), 96);
  EXPECT_EQ(evaluate_real(w * s, {{.name = "w", .value = 32}, bound}), 96);
  EXPECT_EQ(evaluate_real(w * s, {{"w", 32.5}, {"s", side}}), 97.5);
  EXPECT_EQ(evaluate_real(w * s, {{"s", Count(3)}, {"w", 32.5F}}), 97.5);
  EXPECT_EQ(evaluate_real(w * s, {{"w", 32.5}, bound}), 97.5);
  EXPECT_EQ(evaluate_real(s, std::vector{bound}), 3);
  std::vector<RealBinding> sizes{bound};
  sizes.emplace_back("w", 32);
  sizes.back().value += 0.5;
  EXPECT_EQ(evaluate_real(w * s, sizes), 97.5);
}

TEST_F(RealSizes, EvaluateRefusesAFraction) {
  const Formula dense = formula(Linear(w), Shape{1, 10});
  std::vector<RealBinding> sizes{{"w", 32.0}};
  EXPECT_EQ(evaluate(dense.macs, sizes), 320);
  EXPECT_EQ(evaluate(dense, sizes).macs, 320);
  sizes[0].value = 32.5;
  const auto refusal = ThrowsMessage<Error>(HasSubstr("w is given 32.5, but evaluate takes whole numbers"));
  EXPECT_THAT([&] { return evaluate(dense.macs, sizes); }, refusal);
  EXPECT_THAT([&] { return evaluate(dense, sizes); }, refusal);
  EXPECT_THAT(([&] { return evaluate(w, {{"w", 32.5}}); }), refusal);
  static_assert(!std::is_constructible_v<Count, double> && !std::is_constructible_v<Expr, double>);
}

TEST_F(RealSizes, AFractionLosesItsRounding) {
  const std::vector<std::pair<Expr, double>> cases{
      {w / 2, 33.5 / 2},
      {ceil_div(w, 32), 33.5 / 32},
      {floor_div(w - 3, 2) + 1, 33.5 / 2 - 1},  // at an even w, a window of 3 with stride 2 gives w/2 - 1
      {floor_div(100 - w, 4), (100 - 33.5) / 4},
      {w % 4, 0},
      {w * (w + 1) / 2, 33.5 * 34.5 / 2},
      {make_divisible(w, 8), 33.5},
      {make_divisible(w * 35 / 100, 8), 33.5 * 0.35},
      {make_divisible(w / 10, 8), 8},
      {minimum(w, s) + 2 * maximum(w, s), 33.5 + 2 * 225},
      {common_divisor(w, 7), 7},
      {w / s, 33.5 / 225},
      {ceil_div(w, s), 33.5 / 225},
      {s / g, 225 / 2.5},
      {ceil_div(w, g), 33.5 / 2.5},
      {s / (g - 3), 0},
      {w * ceil_div(s, 2) + s / 2 + common_divisor(s, 6), 33.5 * 113 + 112 + 3},
  };
  for (const auto& [e, expected] : cases)
    EXPECT_NEAR(evaluate_real(e, {{"w", 33.5}, {"g", 2.5}, {"s", 225.0}}), expected, 1e-11) << e;
}

TEST_F(RealSizes, WholeValuesGiveTheExactCount) {
  std::mt19937 sizes(2);
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Expr e = random_formulas::random_expression<Expr>(random, {w, g, s}, 3);
    std::array<Dim, 3> at{};
    for (Dim& size : at) size = static_cast<Dim>(sizes() % 24);
    random.seed(seed);
    const auto expected = static_cast<double>(random_formulas::random_expression(random, at, 3));
    const std::vector<RealBinding> values{{"w", static_cast<double>(at[0])}, {"g", at[1]}, {"s", at[2]}, {"x", 0.5}};
    ASSERT_EQ(evaluate_real(e + 2 * symbol("x"), values), expected + 1) << e;
  }
}

TEST_F(RealSizes, IntegersStayExactPastADoublesPrecision) {
  const Dim big = (Dim{1} << 60) + 3;
  EXPECT_EQ(evaluate_real(s % 8, {{"w", 0.5}, {"s", big}}), 3);
}

TEST_F(RealSizes, OnlyIntegersMustBeDivisible) {
  const Expr macs = formula(Conv2D(8, 1, {.groups = 2}), Shape{1, w, 1, s}).macs;
  EXPECT_EQ(evaluate_real(macs, {{"w", 32.5}, {"s", 1}}), 8 * 16.25);
  EXPECT_EQ(evaluate_real(macs, {{"w", 33.0}, {"s", 1}}), 8 * 16);
  expect_refusal(macs, {{"w", 33}, {"s", 1.5}}, "33 input channels are not divisible by 2 groups");
  EXPECT_THROW(static_cast<void>(evaluate(macs, {{"w", 33.0}, {"s", 1}})), Error);
  std::vector<RealBinding> moved{{"w", 34}, {"s", 1}};
  moved[0].value -= 1;
  EXPECT_EQ(evaluate_real(macs, moved), 8 * 16);

  const Expr halves = formula(MatMul{}, Shape{1, w}, Shape{w / 2 * 2, 1}).macs;
  EXPECT_EQ(evaluate_real(halves, {{"w", 33.0}}), 33);
  expect_refusal(halves, {{"w", 33}}, "the inner sizes 33 and 32 differ");
}

TEST_F(RealSizes, BoundsAndEquationsHoldAtFractionsToo) {
  const Formula conv = formula(Conv2D(w, 3), Shape{1, 1, s, s});
  EXPECT_EQ(evaluate_real(conv.macs, {{"w", 1.5}, {"s", 3.5}}), 9 * 1.5 * 1.5 * 1.5);
  EXPECT_EQ(evaluate_real(conv.params, {{"w", 1.5}}), 10 * 1.5);
  expect_refusal(conv.macs, {{"w", 0.5}, {"s", 3.5}}, "w >= 1 does not hold at w = 0.5");
  expect_refusal(conv.macs, {{"w", 1.5}, {"s", 2.75}}, "s >= 3 does not hold at s = 2.75");
  expect_refusal(conv.macs, {{"w", 1.5}, {"s", 2.0}}, "a window of 3");

  const Expr product = formula(MatMul{}, Shape{1, w}, Shape{3 * g, 1}).macs;
  EXPECT_DOUBLE_EQ(evaluate_real(product, {{"w", 3.3}, {"g", 1.1}}), 3.3);  // 3 * 1.1 is not 3.3 in doubles
  expect_refusal(product, {{"w", 3.4}, {"g", 1.1}}, "w = 3*g does not hold at w = 3.4, g = 1.1");

  const Expr sum = formula([](auto x, auto y) { return x + y; }, Shape{w}, Shape{g}).adds;
  EXPECT_EQ(evaluate_real(sum, {{"w", 2.5}, {"g", 2.5}}), 2.5);
  EXPECT_EQ(evaluate_real(sum, {{"w", 1}, {"g", 0.5}}), 0.5);
  EXPECT_EQ(evaluate_real(sum, {{"w", 2.5}, {"g", 1}}), 2.5);
  expect_refusal(sum, {{"w", 2.5}, {"g", 2}}, "do not broadcast");
}

TEST_F(RealSizes, MistakesAreNamed) {
  using Limits = std::numeric_limits<double>;
  expect_refusal(w, {{"w", Limits::quiet_NaN()}}, "w is given nan, but a size is a finite number");
  expect_refusal(w, {{"w", 1}, {"unused", Limits::infinity()}}, "unused is given inf");
  expect_refusal(w, {{"w", -0.25}}, "w is given -0.25, but a size is not negative");
  expect_refusal(w, {{"w", -1}}, "w is given -1, but a size is not negative");
  expect_refusal(w, {{"w", 1e19}}, "w is given 1e+19, but a size is below 2^63");
  expect_refusal(w, {{"w", 1.5}, {"w", 1.25}}, "w is given two values");
  expect_refusal(w * (g / 2) + s, {{"w", 1.5}}, "have no value");
  expect_refusal(w * maximum(g, s), {{"w", 0.0}, {"s", 1.5}}, "the symbol g has no value");
  Expr power = w;
  for (int i = 0; i < 5; ++i) power *= power;
  expect_refusal(power, {{"w", 1e12 + 0.5}}, "does not fit in a double");
}

}  // namespace real_test
