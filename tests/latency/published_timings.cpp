// The fit against times that were measured on real devices. bench/device_fit.cpp has many more draws and networks.
#include <gtest/gtest.h>

#include "flopwise/latency.hpp"
#include "support/fit_study.hpp"
#include "support/paths.hpp"

namespace published_timings_test {
namespace {

using namespace support::timed;

struct Goal {
  double spearman, within_10_percent;
};

// One draw on each device column, scored on few networks, is this far from the mean of many.
constexpr Goal slack{0.02, 0.04};

void expect_goals(const char* file, Goal from_10, Goal from_100) {
  constexpr std::size_t networks = 160;
  const Table table(support::reference_dir / "device_timings" / file);
  std::mt19937 random(1);
  const Sample sample(table, draw_rows(random, networks, table.size()));
  for (const auto& [timings, goal] : {std::pair(std::size_t{10}, from_10), {100, from_100}}) {
    Scores scores;
    for (std::size_t column = 0; column < table.devices.size(); ++column) {
      const Rows members = draw_rows(random, networks, networks);
      scores.add(sample.score_prices(column, std::span(members).first(timings), std::span(members).subspan(timings)));
    }
    std::printf("%s, %zu timings: Spearman %.3f, %.1f%% within 10%%\n", file, timings, scores.spearman,
                100 * scores.within_10_percent);
    EXPECT_GE(scores.spearman, goal.spearman - slack.spearman) << timings;
    EXPECT_GE(scores.within_10_percent, goal.within_10_percent - slack.within_10_percent) << timings;
  }

  // A band needs eleven fits, so only every third column has one.
  Scores banded;
  for (std::size_t column = 0; column < table.devices.size(); column += 3)
    banded.add(sample.study(column, 10, networks - 10, 1, random));
  std::printf("%s: %.1f%% in a band of +%.0f%%\n", file, 100 * banded.covered, 100 * std::expm1(banded.log_width));
  EXPECT_GE(banded.covered, 0.9 - slack.within_10_percent);
  EXPECT_LT(banded.log_width, std::log(1.4));
}

TEST(PublishedTimings, FBNet) {
  SKIP_WITHOUT_REFERENCE();
  expect_goals("fbnet.csv", {0.90, 0.90}, {0.94, 0.94});
}

TEST(PublishedTimings, OnceForAll) {
  SKIP_WITHOUT_REFERENCE();
  expect_goals("ofa.csv", {0.89, 0.83}, {0.91, 0.89});
}

}  // namespace
}  // namespace published_timings_test
