// Google Benchmark's results, tables of timings, and the report's formats.
#ifdef FLOPWISE_HAVE_BENCHMARK
#include <benchmark/benchmark.h>
#endif

#include <sstream>
#include <vector>

#include "flopwise/latency/utilisation.hpp"
#include "reports.hpp"

#ifdef FLOPWISE_COMMAND
namespace correlate_test::benchmarks {

json run(const std::string& name, double milliseconds, double flops, double bytes, const json& more = json::object()) {
  json entry{{"name", name},      {"run_name", name},    {"real_time", milliseconds}, {"cpu_time", milliseconds},
             {"time_unit", "ms"}, {"FLOPs/iter", flops}, {"bytes/iter", bytes}};
  entry.update(more);
  return entry;
}

std::string saved(const std::vector<json>& entries, const std::string& version = "") {
  json file{{"context", json::object()}, {"benchmarks", entries}};
  if (!version.empty()) file["context"]["library_version"] = version;
  write_text_file("benchmarks.json", file.dump(1));
  return "benchmarks.json";
}

#ifdef FLOPWISE_HAVE_BENCHMARK
// Each iteration claims 10 ms for 10 MFLOP and 4 MB.
void claim_work(benchmark::State& state, bool on_all_threads) {
  while (state.KeepRunning()) state.SetIterationTime(0.01);
  state.SetItemsProcessed(state.iterations() * 10'000'000);
  flopwise::Cost cost;
  cost.macs = 5'000'000;
  cost.bytes_read = 4'000'000;
  if (on_all_threads || state.thread_index() == 0) flopwise::add_counters(state, cost, {2e9, 1e12});
}

TEST(AddCounters, AgreesWithTheLibrarysOwnRateOnAnyThreads) {
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
  benchmark::RegisterBenchmark("all", claim_work, true)->Iterations(5)->UseManualTime()->Threads(1)->Threads(4);
  benchmark::RegisterBenchmark("first", claim_work, false)->Iterations(5)->UseManualTime()->Threads(4);
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  std::ostringstream text;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&text);
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  write_text_file("real.json", text.str());
  const json results = json::parse(text.str())["benchmarks"], rows = report_of("real.json")["rows"];
  ASSERT_EQ(results.size(), 3U);
  for (const json& result : results) {
    const double rate = real(result, "items_per_second");
    EXPECT_NEAR(real(result, "FLOP/s") / rate, 1, 1e-9);
    EXPECT_NEAR(real(result, "bytes/s") / rate, 0.4, 1e-9);
    EXPECT_NEAR(real(result, "share_of_peak") / rate, 1 / 2e9, 1e-18);
    EXPECT_EQ(result["intensity"], 2.5);
    const json row = entry_named(rows, result["name"]);
    EXPECT_EQ(row["flops"], 10'000'000);
    EXPECT_NEAR(real(row, "flops_per_second"), 1e9 * real(result, "threads"), 1);
  }
}
#else
TEST(AddCounters, AgreesWithTheLibrarysOwnRateOnAnyThreads) { GTEST_SKIP() << "Google Benchmark is not installed"; }
#endif

TEST(CorrelateBenchmarks, TakesMediansInAnyUnitAndLeavesOutFailures) {
  const auto aggregate = [](const char* name) { return json{{"aggregate_name", name}}; };
  const json report = report_of(saved(
      {run("a", 9, 4e6, 1e3), run("a", 2, 4e6, 1e3), run("a", 1, 4e6, 1e3), run("a", 4, 4e6, 1e3, aggregate("mean")),
       run("a", 3, 0, 0, aggregate("stddev")), run("b", 7, 8e6, 1e3, aggregate("mean")),
       run("b", 4, 8e6, 1e3, aggregate("median")), run("c", 6000, 12e6, 1e3, {{"time_unit", "us"}, {"cpu_time", 10}}),
       run("d", 0, 1, 1, {{"error_occurred", true}}), run("e", 0, 1, 1, {{"skipped", true}})}));
  ASSERT_EQ(report["rows"].size(), 3U);
  for (const json& row : report["rows"]) EXPECT_NEAR(real(row, "flops_per_second"), 2e9, 1) << row;
  EXPECT_NEAR(real(report["correlation"]["flops"], "pearson"), 1, 1e-12);
  EXPECT_TRUE(report["correlation"]["bytes"]["pearson"].is_null());
  EXPECT_THAT(report["notes"].dump(), testing::AllOf(HasSubstr("skip: 'd' and 1 more"), HasSubstr("CPU times of 'c'")));
}

// Four threads that each take 10 ms for 10 MFLOP, as these versions report them. Version 0.1.0 of flopwise wrote rates
// alone, four times too high.
TEST(CorrelateBenchmarks, KnowsHowEachVersionReportsThreads) {
  for (const auto& [version, milliseconds, rate] :
       {std::tuple("", 2.5, 16e9), {"v1.8.5", 2.5, 16e9}, {"v1.9.4", 10.0, 4e9}, {"v1.9.5", 10.0, 16e9}}) {
    json old = run("old/real_time/threads:4", milliseconds, 0, 0,
                   {{"threads", 4}, {"cpu_time", 0.1}, {"FLOP/s", rate}, {"bytes/s", rate / 10}, {"intensity", 40}});
    old.erase("FLOPs/iter");
    for (const json& row : report_of(saved({run("new", milliseconds, 1e7, 1e6, {{"threads", 4}}), old}, version))
                               .at("rows")
                               .get<std::vector<json>>()) {
      EXPECT_EQ(row["flops"], 10'000'000) << version;
      EXPECT_EQ(row["bytes"], 1'000'000);
      EXPECT_NEAR(real(row, "flops_per_second"), 4e9, 1) << version;
    }
  }
}

TEST(CorrelateBenchmarks, RanksByTheRooflineInEveryFormat) {
  const std::string file =
      saved({run("fast", 1.25, 1e6, 1e3), run("<slow>|=,", 10, 2e6, 1e3), run("copy", 0.8, 0, 1e4)});
  const std::string sheet = file + " --peak-flops 1G --bandwidth 100MB/s";
  const json rows = report_of(sheet)["rows"];
  EXPECT_EQ(rows[0]["name"], "<slow>|=,");
  EXPECT_NEAR(real(rows[0], "share_of_roofline"), 0.2, 1e-12);
  EXPECT_NEAR(real(rows[0], "lost_seconds"), 0.008, 1e-12);
  EXPECT_EQ(rows[1]["limit"], "memory");
  EXPECT_EQ(report_of(sheet + " --sort roof")["rows"][0]["name"], "copy");  // 12.5% of the bandwidth
  EXPECT_THAT(command("correlate " + file).out, HasSubstr("best rates seen here, 800 MFLOP/s and 12.5 MB/s"));
  EXPECT_THAT(command("correlate " + sheet + " --format csv").out, HasSubstr("\n\"<slow>|=,\",matched,"));
  EXPECT_THAT(command("correlate " + sheet + " --format markdown").out, HasSubstr("\\|=, | 10.0 ms | 200 MFLOP/s"));
  for (const char* plot : {"svg", "roofline"})
    EXPECT_THAT(command("correlate " + sheet + " --format " + plot).out, HasSubstr("<title>&lt;slow&gt;"));
}

TEST(CorrelateBenchmarks, ReadsAFileAsPowerShellSavesIt) {
  std::string wide = "\xFF\xFE";
  for (const char c : support::text_of_file(saved({run("a", 2, 4e6, 1e3)}))) wide += {c, '\0'};
  write_text_file("wide.json", wide);
  EXPECT_EQ(report_of("wide.json")["rows"], report_of("benchmarks.json")["rows"]);
}

TEST(CorrelateBenchmarks, SaysWhatIsWrongInOneLine) {
  json plain = run("plain", 1, 0, 0);
  plain.erase("FLOPs/iter");
  EXPECT_DOUBLE_EQ(real(report_of(saved({run("a", 3, 1, 1), plain}), 3)["totals"], "unmatched_share"), 0.25);
  expect_one_line("correlate " + saved({plain}), 1, "call flopwise::add_counters");
  expect_one_line("correlate " + saved({run("a", 1, 1, 1, {{"time_unit", "h"}})}), 1, "unknown time unit 'h'");
  expect_one_line("correlate " + saved({run("a", -1, 1, 1)}), 1, "is no time");
  expect_one_line("correlate " + saved({run("a", 1, 1, 1)}) + " -o benchmarks.json", 2, "would overwrite");
  expect_one_line("correlate benchmarks.json --bandwidth 1GB/s", 2, "--peak-flops and --bandwidth");
  expect_one_line("correlate benchmarks.json --batch 2", 2, "only for a profile of onnxruntime");
  write_text_file("cut.json", support::text_of_file("benchmarks.json").substr(0, 60));
  expect_one_line("correlate cut.json", 1, "cut.json: the file is truncated");
  write_text_file("other.json", "{}");
  expect_one_line("correlate other.json", 1, "is neither");
}

TEST(CalibrateFromBenchmarks, PricesEveryOpAsTheyRan) {
  std::vector<json> entries;
  for (int i = 1; i <= 8; ++i) {
    const double flops = 1e8 * i * i, bytes = 3e7 * (1 + i * 5 % 7);
    entries.push_back(run("case" + std::to_string(i), 1e3 * (flops / 1e10 + bytes / 5e9), flops, bytes));
  }
  ASSERT_EQ(command("calibrate --from " + saved(entries) + " -o benchmarked.json").status, 0);
  const json count = json::parse(command("mobilenet_v2 --format json").out)["totals"];
  const double expected =
      real(count, "flops") / 1e10 + (real(count, "bytes_read") + real(count, "bytes_written")) / 5e9;
  EXPECT_NEAR(predicted_seconds("mobilenet_v2 --device benchmarked.json") / expected, 1, 0.05);
}

TEST(CorrelateTable, CountsEachModelAtItsInput) {
  write_text_file("passes.csv", "model,input,ms/sample\nalexnet,4x3x224x224,5\n");
  const json row = report_of("passes.csv")["rows"].at(0);
  EXPECT_EQ(row["flops"], json::parse(command("alexnet --batch 4 --format json").out)["totals"]["flops"]);
  EXPECT_DOUBLE_EQ(real(row, "seconds"), 0.02);
}

}  // namespace correlate_test::benchmarks
#endif
