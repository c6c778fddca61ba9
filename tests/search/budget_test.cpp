#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>
#include <vector>

#include "flopwise/search.hpp"

namespace {

using namespace flopwise;
using testing::HasSubstr;
using testing::ThrowsMessage;

// 4 groups, so that three widths in four are refused, as are sides below 5.
constexpr Result<BudgetCheck> check_conv(const Budget& budget, Dim width, Dim side) {
  return check_budget(budget, Conv2D(width, 5, {.groups = 4, .bias = false}), Shape{1, 8, side, side});
}

static_assert(largest_within({.high = 64}, [](Dim width) { return check_conv({.params = 1000}, width, 5); }) == 20);

TEST(Budget, ReachingALimitFitsAndPassingItIsNamed) {
  constexpr Dim params = 12 * 2 * 25, macs = params * 6 * 6, peak = 4 * (8 * 10 * 10 + 12 * 6 * 6);
  const Budget exact{2 * macs, macs, params, 4 * params, peak};
  EXPECT_TRUE(check_conv(exact, 12, 10)->fits());
  EXPECT_EQ(check_conv(exact, 12, 10)->peak_memory, Count(peak));
  EXPECT_EQ(check_conv({}, 12, 10)->peak_memory, std::nullopt);
  const std::vector<std::pair<std::optional<Count> Budget::*, const char*>> limits{
      {&Budget::flops, "flops"},
      {&Budget::macs, "macs"},
      {&Budget::params, "params"},
      {&Budget::weight_bytes, "weight_bytes"},
      {&Budget::peak_memory, "peak_memory"}};
  for (const auto& [limit, name] : limits) {
    Budget tight = exact;
    *(tight.*limit) -= 1;
    EXPECT_EQ(check_conv(tight, 12, 10)->exceeded, name);
  }
}

TEST(Budget, BisectionAgreesWithTryingEveryValue) {
  std::mt19937 random(1);
  const auto below = [&](Dim limit) { return static_cast<Dim>(random()) % limit; };
  for (int round = 0; round < 100; ++round) {
    const Budget budget{.flops = below(200'000), .params = below(3000), .peak_memory = below(20'000)};
    const Knob knob{.low = below(6), .high = 30 + below(30), .step = 1 + 2 * below(2)};
    const auto check = [&](Dim n) { return round % 2 == 0 ? check_conv(budget, n, 7) : check_conv(budget, 4, n); };
    std::optional<Dim> expected;
    for (Dim n = knob.low; n <= knob.high; n += knob.step)
      if (const auto result = check(n); result && result->fits()) expected = n;
    EXPECT_EQ(largest_within(knob, check), expected) << round;
  }
}

TEST(Budget, KnobsReachTheLargestSize) {
  EXPECT_EQ(largest_within({.low = 0, .high = INT64_MAX}, [](Dim) { return true; }), INT64_MAX);
  EXPECT_EQ(largest_within({}, [](Dim) { return false; }), std::nullopt);
  // Most of these sides give a tensor of 2^63 elements or more.
  const auto by_side = [](Dim side) { return check_conv({.macs = 200 * 96 * 96}, 4, side); };
  EXPECT_EQ(largest_within({.high = INT64_MAX, .longest_gap = 8}, by_side), 100);
}

TEST(Budget, MistakesAreErrorsRatherThanNothingFits) {
  const auto by_width = [](Dim width) { return check_conv({}, width, 8); };
  const auto odd_widths = [&] { return largest_within({.low = 1, .high = 99, .step = 2}, by_width); };
  const auto no_step = [&] { return largest_within({.step = 0}, by_width); };
  EXPECT_THAT(odd_widths, ThrowsMessage<Error>(HasSubstr("not divisible by 4 groups")));
  EXPECT_THAT(no_step, ThrowsMessage<Error>(HasSubstr("positive step")));
}

TEST(Pareto, KeepsExactlyThePointsThatNoneBeats) {
  using Front = ParetoFront<int, 3, Count>;
  std::mt19937 random(2);
  std::vector<Front::Scores> points;
  std::array<Front, 2> halves;
  for (int i = 0; i < 200; ++i) {
    const auto a = random() % 9, b = random() % 9;
    points.push_back({a, b, 16 - a - b + random() % 5});
    halves[points.size() % 2].insert(points.back(), i);
  }
  halves[0].merge(halves[1]);
  std::set<Front::Scores> expected;
  for (const auto& p : points) {
    const auto beats = [&](const auto& q) { return q != p && q[0] <= p[0] && q[1] <= p[1] && q[2] <= p[2]; };
    if (std::ranges::none_of(points, beats)) expected.insert(p);
  }
  std::vector<Front::Scores> kept;
  for (const auto& [scores, index] : halves[0]) {
    EXPECT_EQ(scores, points[static_cast<std::size_t>(index)]);
    kept.push_back(scores);
  }
  EXPECT_EQ(kept, std::vector(expected.begin(), expected.end()));
}

TEST(Pareto, TheFirstOfEqualsStaysAndNaNIsRefused) {
  ParetoFront<char> front;
  EXPECT_TRUE(front.insert({1, 2}, 'a'));
  EXPECT_FALSE(front.insert({1, 2}, 'b'));
  EXPECT_THROW(front.insert({0, std::nan("")}, 'c'), Error);
  ASSERT_EQ(front.size(), 1U);
  EXPECT_EQ(front[0].candidate, 'a');
}

}  // namespace
