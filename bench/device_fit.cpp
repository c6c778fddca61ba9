// How well `DeviceFit` does on the timings that HELP published, which FLOPWISE_REFERENCE_DIR must hold.
//
//   device_fit [SEED [FBNet|OFA]]

#include <cstdio>
#include <string>

#include "flopwise/latency.hpp"
#include "support/fit_study.hpp"
#include "support/paths.hpp"

namespace {

using namespace support::timed;

constexpr std::size_t held_out = 1000;

void print(const std::string& what, const Scores& found) {
  std::printf("  %-46s Spearman %.3f, %5.1f%% within 10%%, %5.1f%% in a band of +%.0f%%\n", what.c_str(),
              found.spearman, 100 * found.within_10_percent, 100 * found.covered, 100 * std::expm1(found.log_width));
  std::fflush(stdout);
}

Rows all_rows(const Table& table) {
  Rows rows(table.size());
  std::iota(rows.begin(), rows.end(), std::size_t{0});
  return rows;
}

int draws_for(std::size_t timings) { return timings < 100 ? 20 : 5; }

/// The prior was chosen on the first, third, fifth column and so on.
void random_draws(const Table& table, const Sample& sample, std::mt19937& random) {
  for (const std::size_t timings : {5U, 10U, 20U, 100U}) {
    Scores all, unused;
    double least_covered = 1;
    for (std::size_t column = 0; column < table.devices.size(); ++column) {
      const Scores found = sample.study(column, timings, held_out, draws_for(timings), random);
      all.add(found);
      if (column % 2 == 1) unused.add(found);
      least_covered = std::min(least_covered, found.covered);
    }
    print(std::to_string(timings) + " random timings", all);
    print("  columns that did not shape the prior", unused);
    std::printf("    the least covered column has %.1f%% in the band\n", 100 * least_covered);
  }
}

void other_spellings(const Table& table, std::mt19937& random) {
  for (const auto& [what, spelling] :
       {std::pair("no batch norms or shuffles", Spelling{.folded = true}), {"at batch 32", Spelling{.batch = 32}}}) {
    const Sample sample(table, all_rows(table), spelling);
    for (const std::size_t timings : {10U, 100U}) {
      Scores all;
      for (std::size_t column = 0; column < table.devices.size(); ++column)
        all.add(sample.study(column, timings, held_out, draws_for(timings), random));
      print(std::to_string(timings) + " random timings, " + what, all);
    }
  }
}

/// Each draw is of 500 candidates to choose from, and of other networks to score on.
void chosen_timings(const Table& table, const Sample& sample, std::mt19937& random) {
  constexpr std::size_t candidates = 500;
  constexpr std::array<std::size_t, 3> counts{5, 10, 20};
  std::array<Scores, counts.size()> scores{};
  for (int draw = 0; draw < draws_for(10); ++draw) {
    const Rows rows = draw_rows(random, candidates + held_out, table.size());
    TimingChoice choice;
    for (std::size_t i = 0; i < candidates; ++i) choice.add(table.graph(rows[i]));
    Rows chosen = choice.choose(counts.back());
    for (std::size_t& position : chosen) position = rows[position];
    for (std::size_t i = 0; i < counts.size(); ++i)
      for (std::size_t column = 0; column < table.devices.size(); ++column)
        scores[i].add(sample.score(sample.fit(column, std::span(chosen).first(counts[i])), column,
                                   std::span(rows).last(held_out)));
  }
  for (std::size_t i = 0; i < counts.size(); ++i) print(std::to_string(counts[i]) + " chosen timings", scores[i]);
}

/// Fits on one space and predicts the other, on the devices that timed both.
void across(const Table& from, const Sample& timed, const Table& to, const Sample& other, std::mt19937& random) {
  for (const std::size_t timings : {10U, 100U}) {
    Scores all;
    for (std::size_t column = 0; column < from.devices.size(); ++column) {
      std::string name = from.devices[column];
      if (name.starts_with("titanxp"))
        name.insert(5, "_");
      else if (name.starts_with("titan_xp"))
        name.erase(5, 1);
      const auto same =
          static_cast<std::size_t>(std::find(to.devices.begin(), to.devices.end(), name) - to.devices.begin());
      for (int draw = 0; same < to.devices.size() && draw < draws_for(timings); ++draw) {
        const Device device = timed.fit(column, draw_rows(random, timings, timed.size()));
        all.add(other.score(device, same, draw_rows(random, held_out, other.size())));
      }
    }
    print(std::to_string(timings) + " random timings, predicting the other space", all);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  // Not an error, so that a run of all benchmarks goes on.
  if (support::reference_dir.empty()) return std::puts("skipped: FLOPWISE_REFERENCE_DIR is not set"), 0;
  const std::string seed = argc > 1 ? argv[1] : "1";
  if (seed.empty() || seed.size() > 9 || seed.find_first_not_of("0123456789") != std::string::npos)
    throw Error("the seed is a whole number of up to nine digits");
  if (argc > 2 && std::string(argv[2]) != "FBNet" && std::string(argv[2]) != "OFA")
    throw Error("the space is FBNet or OFA");
  const std::filesystem::path folder = support::reference_dir / "device_timings";
  const std::array tables{Table(folder / "fbnet.csv"), Table(folder / "ofa.csv")};
  const std::array samples{Sample(tables[0], all_rows(tables[0])), Sample(tables[1], all_rows(tables[1]))};
  for (std::size_t space = 0; space < tables.size(); ++space) {
    const std::string name = space == 0 ? "FBNet" : "OFA";
    if (argc > 2 && name != argv[2]) continue;
    std::mt19937 random(static_cast<std::uint32_t>(std::stoul(seed)));
    std::printf("%s, the mean of %zu device columns\n", name.c_str(), tables[space].devices.size());
    random_draws(tables[space], samples[space], random);
    other_spellings(tables[space], random);
    chosen_timings(tables[space], samples[space], random);
    across(tables[space], samples[space], tables[1 - space], samples[1 - space], random);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "device_fit: %s\n", error.what());
  return 1;
}
