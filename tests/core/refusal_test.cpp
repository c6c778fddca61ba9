// Bad input, and counts at the edge of each integer width.
#include "helpers.hpp"

namespace {

using namespace core_tests;
using namespace flopwise;
using testing::HasSubstr;
using testing::StartsWith;

TEST(Refusal, NamesLayerRuleAndValues) {
  const auto stage = scope("stage", 2, Conv2D(8, 3, {.groups = 4}));
  EXPECT_EQ(refusal(stage, Shape{1, 30, 56, 56}),
            "stage2/Conv2D: 30 input channels are not divisible by 4 groups (input 1x30x56x56)");
  EXPECT_EQ(refusal(Add{}, Shape{2, 3}, Shape{2}), "Add: sizes 3 and 2 do not broadcast (inputs 2x3, 2)");
  EXPECT_THAT(refusal(Add{}, Shape{2}), HasSubstr("has 1 inputs but needs 2"));
  EXPECT_THAT(refusal(repeat(-1, ReLU{}), Shape{2}), HasSubstr("repeated -1 times"));
}

TEST(Refusal, CoversEveryBadConvolution) {
  const Shape x{1, 4, 8, 8};
  constexpr Dim huge = INT64_MAX;
  for (const auto& [op, input, words] : std::vector<std::tuple<Conv2D<>, Shape<>, std::string>>{
           {Conv2D(0, 3), x, "filters is 0"},
           {Conv2D(4, 0), x, "window size is 0"},
           {Conv2D(4, 3, {.stride = 0}), x, "stride is 0"},
           {Conv2D(4, 3, {.padding = -1}), x, "padding is -1"},
           {Conv2D(4, 3, {.groups = 0}), x, "groups is 0"},
           {Conv2D(4, 9), x, "window of 9 is larger than the padded input of 8"},
           {Conv2D(4, 3, {.padding = huge}), x, "past 2^63"},
           {Conv2D(4, 3, {.dilation = huge}), x, "past 2^63"},
           {Conv2D(4, INT64_MIN), x, "must be positive"},
           {Conv2D(huge, 3), x, "2^63 elements"},
           {Conv2D(4, Dim{1} << 32, {.padding = same}), x, "weight"},
           {Conv2D(4, 3), Shape{4, 8, 8}, "3 axes but needs 4"},
           {Conv2D(4, 3), Shape{1, 4, -8, -8}, "negative size"},
           {Conv2D(4, 3), Shape{huge, 4, 8, 8}, "2^63 elements"}})
    EXPECT_THAT(refusal(op, input), HasSubstr(words));
}

struct Watched {
  static constexpr const char* name = "Watched";
  int* calls;
  auto shape(auto&, auto in) const { return ++*calls, in[0]; }
  void cost(auto&, auto, auto) const {}
};

TEST(TryCost, KeepsTheFirstErrorAndRunsOn) {
  int calls = 0;
  bool ok = true;
  const auto result = try_cost(
      [&](auto x) {
        x = x | scope(std::string("a name too long to be stored inline"), Linear(0));
        while (x.shape()[3] > 1) x = x | MaxPool2D(2);
        ok = x.ok();
        return (x | Watched{&calls} | Linear(-1) | Split(3))[2];
      },
      Shape{1, 3, 64, 64});
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().path(), "a name too long to be stored inline/Linear");
  EXPECT_FALSE(ok);
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(error_of([&] { return result.value(); }), result.error().message());
  EXPECT_THAT(try_cost(scope(std::string(500, 'x'), Linear(0)), Shape{1}).error().message(), StartsWith("...xx"));
}

TEST(TryCost, GivesTheCauseWhenTheModelTripsAfterIt) {
  const auto model = [](auto x) {
    x = x | Linear(0);
    return concat(std::vector(static_cast<std::size_t>(x.shape()[1] / 4), x));
  };
  EXPECT_EQ(try_cost(model, Shape{1, 8}).error().path(), "Linear");
}

static_assert(!try_cost(Linear(0), Shape{1}) && try_count_macs(Linear(3), Shape{2}).value() == 6);
static_assert(cost(Conv2D(4, 3), Shape{0, 2, 8, 8}).flops() == 0);

TEST(LargeCounts, StayExactAcrossEveryWidth) {
  for (const int bits : {10, 14, 17, 20, 21, 22, 26, 30}) {
    const Dim n = (Dim{1} << bits) - 1;
    for (const Dim times : {1, 5, 4200}) {
      const auto model = repeat(times, Linear(n));
      const Cost total = cost(model, Shape{n, n});
      EXPECT_EQ(total.macs, Count(n) * n * n * times);
      EXPECT_EQ(total.bytes_read, (Count(n) * n * 2 + n) * 4 * times);
      EXPECT_EQ(count_macs(model, Shape{n, n}), total.macs);
    }
  }
}

TEST(LargeCounts, Past128BitsAreRefused) {
  const Dim side = Dim{1} << 31;
  const auto model = repeat(20, Conv2D(1, side, {.padding = same}));
  EXPECT_THAT(try_cost(model, Shape{1, 1, side, side}).error().message(),
              HasSubstr("Conv2D: a count does not fit in 128 bits"));
  EXPECT_THAT(error_of([&] { return trace(model, Shape{1, 1, side, side}).total(); }), HasSubstr("128 bits"));
}

}  // namespace
