// Fits to a made-up engine, whose true times are known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "flopwise/eigen/fit.hpp"
#include "flopwise/flopwise.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/latency.hpp"

namespace device_fit_test {
namespace {

using namespace flopwise;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Graph stack_of(std::uint32_t layers, Dim width, Dim side) {
  const auto model = [&](auto x) {
    for (std::uint32_t i = 0; i < layers; ++i) x = x | Conv2D(width, 3, {.padding = 1});
    return x;
  };
  return trace(model, Shape{1, width, side, side});
}

Graph random_stack(std::mt19937& random) {
  const auto below = [&](std::uint32_t end) { return static_cast<std::uint32_t>(random() % end); };
  const std::uint32_t layers = 1 + below(6), width = 16 * (1 + below(4));
  return stack_of(layers, width, 8 + below(12));
}

// 50 us a pass, 20 us a layer, and 100 GFLOP/s.
double engine(const Graph& graph) {
  return 50e-6 + 20e-6 * static_cast<double>(graph.nodes().size()) + graph.total().flops().to_double() / 100e9;
}

// A factor within 5% of 1.
double noise(std::mt19937& random) { return 0.95 + 0.1 * static_cast<double>(random() % 1001) / 1000; }

Device fitted_on(int timings, std::mt19937& random) {
  DeviceFit fit;
  for (int i = 0; i < timings; ++i) {
    const Graph graph = random_stack(random);
    fit.add(graph, engine(graph) * noise(random));
  }
  return fit.fit().device;
}

TEST(DeviceFit, TenTimingsGiveTheTimeAndABandThatHoldsNineInTen) {
  std::mt19937 random(1);
  constexpr int fits = 20, checks = 20;
  int close = 0, covered = 0, narrow = 0;
  for (int i = 0; i < fits; ++i) {
    const Device device = fitted_on(10, random);
    for (int j = 0; j < checks; ++j) {
      const Graph graph = random_stack(random);
      const Latency latency = predict(graph, device);
      ASSERT_TRUE(latency.band && latency.band->holds(latency.seconds));
      close += std::abs(latency.seconds / engine(graph) - 1) < 0.1;
      covered += latency.band->holds(engine(graph) * noise(random));
      narrow += latency.band->high < 1.3 * latency.seconds;
    }
  }
  for (const int count : {close, covered, narrow}) EXPECT_GE(count, 0.9 * fits * checks);
}

TEST(DeviceFit, OneDisturbedTimingCountsForLittle) {
  std::mt19937 random(2);
  DeviceFit fit;
  for (int i = 0; i < 20; ++i) {
    const Graph graph = random_stack(random);
    fit.add(graph, engine(graph) * (i == 7 ? 5 : 1));
  }
  const Device device = fit.fit().device;
  for (int i = 0; i < 20; ++i) {
    const Graph graph = random_stack(random);
    EXPECT_NEAR(predict(graph, device).seconds / engine(graph), 1, 0.05);
  }
}

TEST(DeviceFit, TheUnitOfTimeDoesNotMatter) {
  const auto predicted = [](double scale) {
    std::mt19937 random(3);
    DeviceFit fit;
    for (int i = 0; i < 8; ++i) {
      const Graph graph = random_stack(random);
      fit.add(graph, scale * engine(graph));
    }
    return predict(stack_of(3, 32, 12), fit.fit().device).seconds / scale;
  };
  for (const double scale : {1e-4, 1e6}) EXPECT_NEAR(predicted(scale) / predicted(1), 1, 1e-6);
}

TEST(DeviceFit, WorkThatWasNeverTimedIsNotFreeAndIsCalledAGuess) {
  std::mt19937 random(4);
  const Device device = fitted_on(10, random);
  EXPECT_THAT(device.rates, testing::Each(testing::Gt(0)));
  EXPECT_THAT(predict(stack_of(3, 32, 12), device).notes, ElementsAre());

  // 2 x 1024 x 512 x 512 FLOPs take the engine 5.4 ms.
  const Graph unseen = trace(Linear(512), Shape{1024, 512});
  const Latency latency = predict(unseen, device);
  EXPECT_THAT(latency.notes, ElementsAre(HasSubstr("a guess, for work that no timing showed: 32-bit projection")));
  ASSERT_TRUE(latency.band);
  EXPECT_TRUE(latency.band->holds(engine(unseen)));
  EXPECT_GT(latency.band->high, 4 * latency.seconds);
}

TEST(DeviceFit, AnIncompletePredictionHasNoBand) {
  std::mt19937 random(5);
  GraphBuilder builder;
  builder.add_uncounted("unknown op", {builder.add_input("x", Shape{4})}, {std::nullopt}, {.source_op = "Mystery"});
  const Latency latency = predict(builder.graph(), fitted_on(8, random));
  EXPECT_FALSE(latency.complete);
  EXPECT_FALSE(latency.band);
}

TEST(DeviceFit, TheDeviceFileKeepsThePricesAndTheBand) {
  std::mt19937 random(6);
  Device device = fitted_on(10, random);
  const std::string good = device_json(device);
  EXPECT_EQ(parse_device(good), device);
  for (const auto& change : std::vector<std::array<std::string, 3>>{
           {"\"pass\": ", "\"pass\": -", "'pass' is out of range"},
           {"\"8-bit norm call\"", "\"8-bit norm\"", "'8-bit norm call' is missing"},
           {"\"format_version\": 2", "\"format_version\": 1", "'flop' is missing"},
           {"\"uncertainty\"", "\"uncertain\"", "the method timings has no 'uncertain'"},
           {"\"timed\": [", "\"timed\": [3,", "not the name of a rate"},
           {"\"timed\": [", "\"timed\": [\"pass\",", "do not fit together"},
           {"\"spread\": [", "\"spread\": [0,", "do not fit together"},
           {"\"spread\": [", "\"spread\": [null,", "not a number"},
       }) {
    const std::string bad = std::string(good).replace(good.find(change[0]), change[0].size(), change[1]);
    EXPECT_THAT([&] { parse_device(bad); }, ThrowsMessage<Error>(HasSubstr(change[2])));
  }
  device.uncertainty.spread.pop_back();
  EXPECT_THROW(device_json(device), Error);
  EXPECT_THROW(predict(stack_of(1, 16, 8), device), Error);
}

TEST(TimingChoice, PicksEachKindOfCandidateBeforeASecondOfOne) {
  // Thirty near twins, then two of another kind, then the same two again.
  TimingChoice choice;
  for (Dim side = 100; side < 130; ++side) choice.add(stack_of(2, 64, side));
  for (int repeat = 0; repeat < 2; ++repeat)
    for (const Dim side : {100, 101}) choice.add(trace(DepthwiseConv2D(5), Shape{1, 64, side, side}));
  const std::vector<std::size_t> two = choice.choose(2), all = choice.choose(100);
  ASSERT_EQ(two.size(), 2U);
  EXPECT_NE(two[0] < 30, two[1] < 30);
  EXPECT_THAT(std::vector(all.begin(), all.begin() + 2), testing::ElementsAreArray(two));
  EXPECT_EQ(all.size(), 32U);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 32U);
  EXPECT_THAT(TimingChoice().choose(3), ElementsAre());
  EXPECT_THAT([&] { choice.add(trace(Flatten{}, Shape{1, 2, 3})); }, ThrowsMessage<Error>(HasSubstr("does no work")));
}

}  // namespace
}  // namespace device_fit_test
