// Also run under ThreadSanitizer.
#include <gmock/gmock.h>

#include <flopwise/symbolic.hpp>

#include <future>
#include <vector>

#include "../../examples/evolution.hpp"

namespace {

using namespace flopwise;

std::vector<evolution::Candidate> found(const evolution::Settings& settings) {
  std::vector<evolution::Candidate> candidates;
  for (const auto& entry : evolution::search(settings)) candidates.push_back(entry.candidate);
  return candidates;
}

TEST(Threads, ASeedGivesTheSameFrontOnAnyNumberOfThreads) {
  const auto alone = found({.seed = 7, .generations = 3, .children = 24, .threads = 1});
  EXPECT_GT(alone.size(), 1U);
  EXPECT_TRUE(alone == found({.seed = 7, .generations = 3, .children = 24, .threads = 4}));
  EXPECT_FALSE(alone == found({.seed = 8, .generations = 3, .children = 24, .threads = 4}));
}

TEST(Threads, EveryNetworkOfTheFrontKeepsTheLimitsWithoutTheMemo) {
  evolution::Settings settings{.seconds = 0.021, .generations = 4, .children = 24, .threads = 2};
  const auto slowest = [&] {
    double seconds = 0;
    for (const evolution::Candidate& candidate : found(settings)) {
      const Graph graph = trace(evolution::network(candidate.genome), evolution::image(candidate.genome));
      EXPECT_EQ(graph.total().macs, candidate.macs);
      seconds = std::max(seconds, predict(graph, settings.device).seconds);
    }
    return seconds;
  };
  EXPECT_THAT(slowest(), testing::AllOf(testing::Gt(0), testing::Le(0.021)));
  settings.seconds = 1;
  EXPECT_GT(slowest(), 0.021);
}

TEST(Threads, OneFormulaIsReadByMany) {
  const Expr side = symbol("side");
  const Expr macs = formula(Conv2D(symbol("width"), 3, {.stride = 2}), Shape{1, 3, side, side}).macs;
  std::vector<std::future<Count>> results;
  for (Dim width = 1; width <= 4; ++width)
    results.push_back(std::async(std::launch::async, [&macs, width] {
      return evaluate(substitute(macs + macs, {{"width", width}}), {{"side", 21}});
    }));
  Dim width = 0;
  for (auto& result : results) EXPECT_EQ(result.get(), 2 * ++width * 10 * 10 * 27);
}

}  // namespace
