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

// `Sample` counts each network once and skips steps, to be quick. What it finds must be what a user gets.
void expect_public_results(const Table& table) {
  const Sample sample(table, {0, 1, 2, 3, 4, 5});
  const Rows timed{0, 1, 2, 3, 4};
  DeviceFit fit;
  for (const std::size_t row : timed) fit.add(table.graph(row), table.seconds[0][row]);
  const Device device = fit.fit().device;
  EXPECT_EQ(sample.fit(0, timed), device);
  EXPECT_EQ(sample.rates(0, timed), device.rates);
  const Latency latency = predict(table.graph(5), device);
  EXPECT_NEAR(sample.predict(5, device).total() / latency.seconds, 1, 1e-12);
  EXPECT_NEAR(sample.predict(5, device).band().high / latency.band.value().high, 1, 1e-12);
}

void expect_goals(const char* file, Goal from_10, Goal from_100) {
  constexpr std::size_t networks = 160;
  const Table table(support::reference_dir / "device_timings" / file);
  expect_public_results(table);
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
    EXPECT_GE(scores.spearman, goal.spearman) << timings;
    EXPECT_GE(scores.within_10_percent, goal.within_10_percent) << timings;
  }

  // A band needs eleven fits, so no more than fourteen columns have one.
  Scores banded;
  for (std::size_t column = 0; column < table.devices.size(); column += (table.devices.size() + 13) / 14)
    banded.add(sample.study(column, 10, networks - 10, 1, random));
  std::printf("%s: %.1f%% in a band of +%.0f%%\n", file, 100 * banded.covered, 100 * std::expm1(banded.log_width));
  EXPECT_GE(banded.covered, 0.9);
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

TEST(PublishedTimings, FiveChosenOnesBeatFiveRandomOnesOnFBNet) {
  SKIP_WITHOUT_REFERENCE();
  constexpr std::size_t candidates = 80, others = 60;
  const Table table(support::reference_dir / "device_timings/fbnet.csv");
  std::mt19937 random(1);
  const Rows rows = draw_rows(random, candidates + others, table.size());
  const Sample sample(table, rows);
  TimingChoice choice;
  for (std::size_t i = 0; i < candidates; ++i) choice.add(table.graph(rows[i]));
  const Rows chosen = choice.choose(5);
  Rows held_out(others);
  std::iota(held_out.begin(), held_out.end(), candidates);
  Scores by_choice, by_chance;
  for (std::size_t column = 0; column < table.devices.size(); ++column) {
    by_choice.add(sample.score_prices(column, chosen, held_out));
    by_chance.add(sample.score_prices(column, draw_rows(random, 5, candidates), held_out));
  }
  std::printf("Spearman %.3f by choice, %.3f by chance\n", by_choice.spearman, by_chance.spearman);
  EXPECT_GT(by_choice.spearman, by_chance.spearman);
}

}  // namespace
}  // namespace published_timings_test
