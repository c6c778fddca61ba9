#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <random>
#include <sstream>

#include "flopwise/symbolic.hpp"
#include "random_expression.hpp"

namespace {

using namespace flopwise;
using random_formulas::random_expression;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Algebra : public testing::Test {
 protected:
  const Expr a = symbol("a");
  const Expr b = symbol("b");
  const Expr c = symbol("c");
};

TEST_F(Algebra, EqualFormulasHaveOneForm) {
  const std::vector<std::pair<Expr, Expr>> pairs{
      {(a + b) * (a - b), a * a - b * b},
      {a * b - b * a, 0},
      {floor_div(6 * a + 7, 3), 2 * a + 2},
      {floor_div(2 * a + 1, 4), a / 2},
      {floor_div(a - 1, 2) + 1, ceil_div(a, 2)},
      {ceil_div(ceil_div(ceil_div(a, 2), 2), 3), ceil_div(a, 12)},
      {floor_div(a / 2 + b, 3), (a + 2 * b) / 6},
      {a * (a + 1) / 2 + a * (a - 1) / 2, a * a},
      {a * (a + 1) * (a + 2) / 6 * 6, a * (a + 1) * (a + 2)},
      {(a * a - b * b) / (a + b), a - b},
      {ceil_div(a * b, b), a},
      {4 * (a + 1) * b / (2 * (a + 1) * c), 2 * b / c},
      {maximum(a, b), maximum(b, a)},
      {maximum(2 * a + 1, 2 * b + 1), 2 * maximum(a, b) + 1},
      {minimum(minimum(a, b), b), minimum(a, b)},
      {minimum(a + b, a), a},
      {maximum(ceil_div(a, 2), 0), ceil_div(a, 2)},
      {common_divisor(6 * a + 4, 6), 2},
  };
  for (const auto& [left, right] : pairs) EXPECT_TRUE(identical(left, right)) << left << " and " << right;
  EXPECT_FALSE(identical(a / 2 * 2, a));
}

TEST_F(Algebra, SimplifyingNeverChangesAValue) {
  std::mt19937 sizes(1);
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const Expr e = random_expression<Expr>(random, {a, b, c}, 3);
    for (int round = 0; round < 4; ++round) {
      std::array<Dim, 3> at{};
      for (Dim& size : at) size = static_cast<Dim>(sizes() % 24);
      random.seed(seed);
      const Dim expected = random_expression(random, at, 3);
      ASSERT_EQ(evaluate(e, {{"a", at[0]}, {"b", at[1]}, {"c", at[2]}}), expected) << e;
      ASSERT_EQ(evaluate(substitute(e, {{"a", at[0]}, {"b", a + at[1]}}), {{"a", 0}, {"c", at[2]}}), expected) << e;
    }
  }
}

TEST_F(Algebra, MakeDivisibleAgreesOnBothTypes) {
  const Expr rounded = make_divisible(a, 8);
  for (Dim width = 0; width < 200; ++width) EXPECT_EQ(evaluate(rounded, {{"a", width}}), make_divisible(width, 8));
}

TEST_F(Algebra, OnlyDecidableComparisonsAnswer) {
  EXPECT_TRUE(a + b == b + a);
  EXPECT_TRUE(a != a + 1);
  EXPECT_TRUE(a < a + 1);
  EXPECT_THAT([&] { return a == b; }, ThrowsMessage<Error>(HasSubstr("cannot compare a with b")));
  EXPECT_THAT([&] { return a > 1; }, ThrowsMessage<Error>(HasSubstr("cannot compare a with 1")));
}

TEST_F(Algebra, CountsPast64BitsAreExactAndPast128AnError) {
  const Count big = Dim{1} << 40;
  EXPECT_EQ(evaluate(a * a * a + 1, {{"a", big}}), big * big * big + 1);
  EXPECT_THAT([&] { return evaluate(a * a * a * a, {{"a", big}}); }, ThrowsMessage<Error>(HasSubstr("128 bits")));
}

TEST_F(Algebra, SubstitutesAllAtOnce) {
  EXPECT_EQ(substitute(a * a + b, {{"a", b}, {"b", a}}), b * b + a);
  EXPECT_EQ(substitute(ceil_div(a, 32), {{"a", 64 * c}}), 2 * c);
  EXPECT_THAT(symbols(c * minimum(b / 2, a)), testing::ElementsAre("a", "b", "c"));
}

TEST_F(Algebra, DerivativesLookThroughRounding) {
  EXPECT_EQ(derivative(a * a * a * b + 5 * a + c, a), 3 * a * a * b + 5);
  EXPECT_EQ(derivative(8 * ceil_div(a, 4) * ceil_div(a, 4), a), 4 * ceil_div(a, 4));
  EXPECT_EQ(evaluate_real(derivative(a * (a + 1) / 2, a), {{"a", 3}}), 3.5);
  // A grouped convolution's a * a / b has the slopes 2 a / b and -a a / (b b).
  EXPECT_EQ(evaluate(derivative(a * (a / b), a), {{"a", 12}, {"b", 3}}), 8);
  EXPECT_EQ(evaluate(derivative(a * (a / b), b), {{"a", 12}, {"b", 3}}), -16);
  EXPECT_EQ(derivative(common_divisor(a, 6), a), 0);
}

TEST_F(Algebra, TheSlopeOfAMinimumOrMaximumIsThatOfItsNextStep) {
  for (const Expr& e : {minimum(a, b), maximum(a, b), minimum(3 * a, a + 2 * b), maximum(a - b, 0) * c}) {
    for (Dim n = 0; n < 9; ++n) {
      const auto at = [](Dim size) { return std::vector<Binding>{{"a", size}, {"b", 4}, {"c", 7}}; };
      EXPECT_EQ(evaluate(derivative(e, a), at(n)), evaluate(e, at(n + 1)) - evaluate(e, at(n))) << e << " at " << n;
    }
  }
}

TEST_F(Algebra, Prints) {
  const std::vector<std::tuple<Expr, std::string, std::string>> cases{
      {0, "0", "0"},
      {3 - a * a - 2 * b, "-a^2 - 2*b + 3", R"(-a^{2} - 2 \, b + 3)"},
      {a * b + a * c, "a*(b + c)", R"(a \, \left(b + c\right))"},
      {(a * a + a) / 2 + b, "(a^2 + a + 2*b)/2", R"(\frac{a^{2} + a + 2 \, b}{2})"},
      {ceil_div(a, 2), "ceil(a/2)", R"(\left\lceil \frac{a}{2} \right\rceil)"},
      {(a + 1) / (2 * b), "floor((a + 1)/(2*b))", R"(\left\lfloor \frac{a + 1}{2 \, b} \right\rfloor)"},
      {minimum(a, b) * (b + c) + 1, "min(a, b)*(b + c) + 1", R"(\min\left(a, b\right) \, \left(b + c\right) + 1)"},
      {symbol("kv_heads12"), "kv_heads12", R"(\mathit{kv\_heads}_{12})"},
  };
  for (const auto& [e, text, latex] : cases) {
    EXPECT_EQ((std::ostringstream{} << e).str(), text);
    EXPECT_EQ(to_latex(e), latex);
  }
}

TEST_F(Algebra, MistakesAreNamed) {
  const std::vector<std::pair<std::function<Expr()>, const char*>> cases{
      {[&] {
         return evaluate(a * (b / 2), {{"a", 0}});
       },
       "the symbol b has no value"},
      {[&] { return evaluate(a + b); }, "the symbols a, b have no value"},
      {[&] {
         return evaluate(a, {{"a", -1}});
       },
       "a is given -1"},
      {[&] {
         return substitute(a, {{"a", -1}});
       },
       "a is given -1"},
      {[&] {
         return evaluate(substitute(maximum(a, 0), {{"a", b - 5}}), {{"b", 3}});
       },
       "is given -2"},
      {[&] {
         return evaluate(a, {{"a", 1}, {"a", 2}});
       },
       "a is given two values"},
      {[&] { return evaluate(derivative(a / 2, a)); }, "1/2 is not whole"},
      {[&] { return derivative(a, 2 * a); }, "2*a is not"},
      {[&] { return a / 0; }, "divided by 0"},
      {[] { return symbol(""); }, "cannot name a symbol"},
      {[] { return symbol("2a"); }, "cannot name a symbol"},
      {[] { return symbol("a+b"); }, "cannot name a symbol"},
  };
  for (const auto& [run, message] : cases) EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr(message)));
}

}  // namespace
