#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "flopwise/latency/predict.hpp"
#include "flopwise/search.hpp"
#include "flopwise/zoo.hpp"

namespace measures_test {
namespace {

using namespace flopwise;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using enum ElementType;

// On a 1x4x10x10 image: an int8 convolution, a ReLU, and a linear layer with int4 weights.
constexpr Dim conv_weights = 8 * 4 * 3 * 3, conv_macs = conv_weights * 8 * 8, hidden = 8 * 8 * 8;
constexpr Dim linear_macs = hidden * 10;
constexpr auto net = with_types({.weights = int8, .activations = int8}, [](auto x) {
  return x | keyed(BlockKey{"conv", 8, 3}, Sequential{Conv2D(8, 3, {.bias = false}), ReLU{}}) | Flatten{} |
         keyed(BlockKey{"head"}, with_types({.weights = int4}, Linear(10, {.bias = false})));
});
constexpr Shape image{1, 4, 10, 10};

template <class M, class Model = decltype(net)>
constexpr auto measured(const M& measure, const Model& model = net, const Shape<>& input = image) {
  return get<0>(assess(Measures{measure}, model, input).values);
}

static_assert(measured(BitOperations{}) == conv_macs * 8 * 8 + linear_macs * 8 * 4);
static_assert(measured(MacsByPrecision{}).of(int8, int4) == linear_macs);
static_assert(measured(PrunedMacs(0.25)) == (conv_macs + linear_macs) * 0.25);
static_assert(measured(EnergyTable({}).with(int8, {.mac = 2, .compare = 1})) == 2 * (conv_macs + linear_macs) + hidden);
static_assert(measured(TimeOn(Roofline{1, 1e9})) == 2 * (conv_macs + linear_macs) + hidden);
static_assert(check_budget(Budget{}.limit("bits", BitOperations{}, 1), net, image)->exceeded == "bits");

static_assert(measured(TimeOn(Roofline{1, 1}), repeat(0, ReLU{})) == 0);

// Their terms alone would be wrong numbers.
static_assert(!std::is_invocable_v<const TimeOn&, MeasuredOp<Pointwise>> &&
              !Measure<std::reference_wrapper<BlockTimes>>);

struct GenericRules {
  constexpr int operator()(const auto& /*op*/) const { return 1; }
  [[nodiscard]] constexpr Count block(const auto& /*block*/, auto sum) const { return sum + 100; }
  [[nodiscard]] constexpr Count result(auto sum) const { return 2 * sum; }
};
static_assert(measured(GenericRules{}) == 2 * (4 + 2 * 100));

// It says that its weights are no factor, so its MACs run in the type of its input.
struct SelfProduct : Linear<> {
  static constexpr bool macs_without_weights = true;
  using Linear::Linear;
};

TEST(Measures, AUsersOpHasTheSameTypesInAGraph) {
  Device sheet{"sheet", {1, 1e18}};
  sheet.peaks = {{float16, 4}};
  const auto model = with_types({.activations = float16}, SelfProduct(5, {.bias = false}));
  EXPECT_DOUBLE_EQ(predict_seconds(sheet, model, Shape{1, 3}), 2 * 15 / 4.0);
  EXPECT_DOUBLE_EQ(predict(trace(model, Shape{1, 3}), sheet).seconds, 2 * 15 / 4.0);
}

TEST(Measures, SeeEachOpWithItsShapesTypesAndCost) {
  std::vector<std::string> seen;
  const auto note = [&](const auto& op) {
    seen.push_back(std::string(op.name()) + " " + to_string(op.in[0].shape) + " " + to_string(op.out[0].shape) + " " +
                   std::string(name_of(op.types.other)) + " " + to_string(op.cost.macs));
    return op.is_view() ? 0 : 1;
  };
  const auto found = assess(Measures{note, BitOperations{}}, net, image);
  EXPECT_THAT(seen, ElementsAre("Conv2D 1x4x10x10 1x8x8x8 int8 18432", "ReLU 1x8x8x8 1x8x8x8 int8 0",
                                "Flatten 1x8x8x8 1x512 int8 0", "Linear 1x512 1x10 int4 5120"));
  EXPECT_EQ(get<0>(found.values), 3);
  EXPECT_EQ(found.cost.macs, conv_macs + linear_macs);
  EXPECT_EQ(found.peak_memory, 2 * hidden);
  EXPECT_EQ(found.total_memory(), conv_weights + linear_macs / 2 + 2 * hidden);
  EXPECT_EQ(assess(Measures<>().with({.in_place = true}), net, image).peak_memory, 400 + hidden);
}

TEST(Measures, PrecisionFollowsBothFactors) {
  const auto model = [](auto x) {
    const auto shared = share(x, with_types({.weights = int4}, Linear(6)));
    const auto y = x | shared | ReLU{} | shared;
    return call(MatMul{.transpose_b = true}, y, y);
  };
  const auto half = with_types({.activations = float16}, model);
  const PrecisionTotals macs = measured(MacsByPrecision{}, half, {5, 6});
  EXPECT_EQ(macs.size(), 2U);
  EXPECT_EQ(macs.of(float16, int4), 2 * 5 * 6 * 6);
  EXPECT_EQ(macs.of(float16, float16), 5 * 5 * 6);
  EXPECT_EQ(macs.of(int4, float16), 0);
  EXPECT_EQ(measured(BitOperations{}, half, {5, 6}), 360 * 16 * 4 + 150 * 16 * 16);
  // The shared weights are pruned once, and the product of two tensors stays whole.
  EXPECT_EQ(measured(PrunedMacs(0.5), half, {5, 6}), 180 + 150);
  EXPECT_EQ(measured(PrunedWeightBytes(0.5, 8), half, {5, 6}), 18 * (4 + 8) / 8 + 6 * 4 / 8);
}

TEST(Measures, CountsBeyond64BitsAreExact) {
  constexpr Dim wide = Dim{1} << 29;
  const Count macs = Count(wide) * wide * wide;
  EXPECT_EQ(measured(BitOperations{}, Linear(wide), {wide, wide}), macs * 32 * 32);
  EXPECT_EQ(measured(MacsByPrecision{}, Linear(wide), {wide, wide}).of(float32, float32), macs);
  EXPECT_DOUBLE_EQ(measured(TimeOn(Roofline{1, 1}), Linear(wide, {.bias = false}), {wide, wide}), std::pow(2.0, 88));
}

TEST(Measures, EnergyPricesBytesAndNamesAMissingType) {
  constexpr Dim read = 400 + conv_weights + hidden + hidden + linear_macs / 2, written = hidden + hidden + 10;
  EXPECT_EQ(measured(EnergyTable({.read = 3, .written = 5}).with(int8, {})), 3 * read + 5 * written);
  EXPECT_THAT([] { return measured(EnergyTable({}).with(float32, {.mac = 1})); },
              ThrowsMessage<Error>(HasSubstr("no prices for int8, in which Conv2D computes")));
  EXPECT_THROW(EnergyTable({.read = -1}), Error);
  EXPECT_THROW((void)EnergyTable({}).with(int8, {.mac = NAN}), Error);
}

TEST(Measures, ADensityMayDependOnTheOp) {
  const auto density = [](const auto& op) { return op.name() == "Linear" ? 0.125 : 1.0; };
  EXPECT_EQ(measured(PrunedMacs(density)), conv_macs + linear_macs / 8);
  EXPECT_EQ(measured(PrunedWeightBytes(density, 4)), conv_weights + linear_macs / 8 * (4 + 4) / 8);
  EXPECT_THAT([] { return measured(PrunedMacs(30)); }, ThrowsMessage<Error>(HasSubstr("from 0 to 1")));
}

TEST(Measures, BlockTimesAddUpAndNameWhatIsMissing) {
  BlockTimes times;
  times.add(BlockKey{"conv", 8, 3}, image, 0.5).add(BlockKey{"conv", 8, 3}, 4);
  EXPECT_THAT([&] { return measured(times); },
              ThrowsMessage<Error>(HasSubstr("no time for the block head() on 1x512")));
  times.add(BlockKey{"head"}, 0.25);
  EXPECT_EQ(measured(times), 0.5 + 0.25);
  EXPECT_EQ(measured(times, net, {1, 4, 12, 12}), 4 + 0.25);
  EXPECT_EQ(measured(times, keyed(BlockKey{"untimed"}, net)), 0.5 + 0.25);

  const Sequential with_loose_op{net, Softmax{}};
  EXPECT_THAT([&] { return measured(times, with_loose_op); }, ThrowsMessage<Error>(HasSubstr("in no keyed block")));
  EXPECT_EQ(measured(times.add_rest(8), with_loose_op), 0.5 + 0.25 + 8);
  EXPECT_EQ(measured(times.add(BlockKey{"whole"}, 16), keyed(BlockKey{"whole"}, net)), 16 + 8);
  EXPECT_THAT([&] { times.add(BlockKey{"head"}, 1); }, ThrowsMessage<Error>(HasSubstr("already has another time")));
  EXPECT_THROW(times.add(BlockKey{"other"}, -1), Error);
}

TEST(Measures, ABrokenModelIsAValueAndABrokenTableIsThrown) {
  const auto refused = try_assess(Measures{BlockTimes{}}, net, Shape{1, 4, 2, 2});
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().message(), try_cost(net, Shape{1, 4, 2, 2}).error().message());
  EXPECT_THROW((void)try_assess(Measures{BlockTimes{}}, net, image), Error);
}

TEST(Measures, ABudgetNamesTheFirstLimitThatIsPassed) {
  constexpr Dim bits = conv_macs * 64 + linear_macs * 32, total = conv_weights + linear_macs / 2 + 2 * hidden;
  constexpr double seconds = 2 * (conv_macs + linear_macs) + hidden;
  const auto check = [](Dim most_total, Dim most_bits, double most_seconds) {
    const auto budget = Budget{.total_memory = most_total}
                            .limit("bits", BitOperations{}, most_bits)
                            .limit("seconds", TimeOn(Roofline{1, 1e9}), most_seconds);
    return *check_budget(budget, net, image);
  };
  EXPECT_TRUE(check(total, bits, seconds).fits());
  EXPECT_EQ(check(total, bits, seconds).values, std::tuple(Count(bits), seconds));
  EXPECT_EQ(check(total - 1, bits - 1, seconds - 1).exceeded, "total_memory");
  EXPECT_EQ(check(total, bits - 1, seconds - 1).exceeded, "bits");
  EXPECT_EQ(check(total, bits, seconds - 1).exceeded, "seconds");
  EXPECT_EQ(check_budget(Budget{.total_memory = total - 1}, net, image)->exceeded, "total_memory");
  EXPECT_THROW(check(total, bits, NAN), Error);
  const auto not_a_number = Budget{}.limit(
      "odd", [](const auto& /*op*/) { return NAN; }, 1);
  EXPECT_EQ(check_budget(not_a_number, net, image)->exceeded, "odd");
}

TEST(Measures, TheLargestKnobKeepsALimitOnAMeasure) {
  const auto budget = Budget{}.limit("bits", BitOperations{}, 32 * 32 * 1000);
  const auto check = [&](Dim units) { return check_budget(budget, Linear(units), Shape{1, 30}); };
  EXPECT_EQ(largest_within({.high = 100}, check), 1000 / 30);
}

TEST(Measures, OnePassGivesWhatTheSeparateCallsDo) {
  const Device sheet{"sheet", {1e11, 1e9}};
  const auto expect_same = [&](const auto& model, const auto& input) {
    const Graph graph = trace(model, input);
    const auto found = assess(Measures{TimeOn(sheet)}, model, input);
    EXPECT_EQ(found.cost, graph.total());
    EXPECT_EQ(found.peak_memory, memory_profile(graph).peak);
    EXPECT_NEAR(get<0>(found.values) / predict(graph, sheet).seconds, 1, 1e-12);
  };
  expect_same(zoo::resnet50(), Shape{1, 3, 224, 224});
  expect_same(zoo::mobilenet_v2(), Shape{2, 3, 96, 96});
}

}  // namespace
}  // namespace measures_test
