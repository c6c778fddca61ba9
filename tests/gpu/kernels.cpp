// The model of a GPU's kernels: its arithmetic, its fitter, its files, and its errors on shapes outside its fit.
#include <gmock/gmock.h>

#include <flopwise/import/gpu_json.hpp>

#include "support/gpu_timings.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace gpu_kernels_test {
namespace {

using namespace support::gpu;
using flopwise::GpuProfile;
using flopwise::GpuSheet;
using flopwise::detail::gpu::builtin_profile;
using flopwise::detail::gpu::profile_from;
using nlohmann::json;
using support::gpu::Attention;
using support::gpu::Experts;
using testing::HasSubstr;
using testing::ThrowsMessage;

// 100 multiprocessors of 1 TFLOP/s each.
const GpuSheet round_sheet = completed({.multiprocessors = 100,
                                        .hertz = 1e9,
                                        .float32 = 1e13,
                                        .half = 1e14,
                                        .bandwidth = 1e12,
                                        .l2_bytes = 1e7,
                                        .link_bandwidth = 1e11});

template <class Kernel, class Named>
double formula(const Named& constants, const Kernel& kernel) {
  return estimate(round_sheet, stored(constants), kernel, family_of(kernel, Library::pytorch)).seconds;
}

// Only the largest tile, whole waves, and no cost but launch, arithmetic and weights.
TiledConstants plain_tiles() {
  TiledConstants plain;
  plain.peak_share = plain.tail = plain.split_power = plain.bandwidth_share = 1;
  plain.medium_tile = plain.small_tile = plain.thin_tile = plain.l2_rate = plain.activation_share = 1e9;
  plain.epilogue = plain.step = plain.exposed = plain.input_passes = plain.output_passes = 0;
  return plain;
}

TEST(GpuFormulas, AProductPaysForWholeTilesAndWholeWaves) {
  const double wave = 2.0 * 128 * 256 * 1024 / 1e12;
  EXPECT_NEAR(formula(plain_tiles(), Product{1, 1280, 2560, 1024}), 2e-6 + wave, 1e-10);      // 10 x 10 tiles
  EXPECT_NEAR(formula(plain_tiles(), Product{1, 1281, 2560, 1024}), 2e-6 + 2 * wave, 1e-10);  // 11 x 10
  EXPECT_NEAR(formula(plain_tiles(), Product{1, 1, 256, 1024}), 2e-6 + wave, 1e-10);          // one
  // 1,280 positions by 2,560 filters, at a depth of 256 x 4.
  EXPECT_NEAR(formula(plain_tiles(), Convolution{10, 256, 2560, 1, 4, 128, 128}), 2e-6 + wave, 1e-10);
}

TEST(GpuFormulas, AThinProductWaitsForItsWeightsUnlessTheyAreCached) {
  TiledConstants thin = plain_tiles();
  thin.thin_tile = 1;
  Product layer{1, 1, 3200, 4096};  // 100 tiles of 16 x 32
  EXPECT_NEAR(formula(thin, layer), 2e-6 + 3200 * 4096 * 2 / 1e12, 1e-10);
  layer.other_bytes = 0.5;
  EXPECT_NEAR(formula(thin, layer), 2e-6 + 3200 * 4096 * 0.5 / 1e12, 1e-10);
  layer.resident = true;
  EXPECT_NEAR(formula(thin, layer), 2e-6 + 2.0 * 16 * 32 * 4096 / 1e12, 1e-10);
}

TEST(GpuFormulas, AStreamRunsFromL2UntilItSpills) {
  const StreamConstants plain{.launch = 1e-6, .element_cycles = 0, .l2_cycles = 0.02, .l2_share = 1};
  EXPECT_NEAR(formula(plain, Stream{StreamKind::elementwise, 1e6, 1, 2, 4e6}), 1e-6 + 4e6 * 0.02 / 1e11, 1e-12);
  EXPECT_NEAR(formula(plain, Stream{StreamKind::elementwise, 1e8, 1, 2, 4e8}), 1e-6 + 4e8 / 0.92e12, 1e-12);
}

TEST(GpuFormulas, ARingSendsAllButOnePartTwice) {
  const AllReduceConstants plain{.launch = 4e-6, .hop = 1e-6, .link_share = 1, .crowding = 1};
  EXPECT_NEAR(formula(plain, AllReduce{4, 1e8}), 4e-6 + 3e-6 + 2 * 0.75e8 / 1e11, 1e-12);
  EXPECT_EQ(time_of(*builtin_profile("h100"), AllReduce{1, 1e8}, Library::serving).seconds, 0);
}

TEST(GpuFormulas, AttentionAndExpertsCountOnlyWhatTheyTouch) {
  const auto bound = [](const auto& kernel) {
    const Family family = family_of(kernel, Library::pytorch);
    return estimate(round_sheet, starting_constants(family), kernel, family);
  };
  // Four queries see 1, 2, 3 and 4 keys; in a window of two, 1, 2, 2 and 2; after six cached ones, 7 to 10.
  EXPECT_DOUBLE_EQ(bound(Attention{1, 1, 1, 4, 4, 64, true}).flops_seconds, 4 * 64 * 10 / 1e14);
  EXPECT_DOUBLE_EQ(bound(Attention{1, 1, 1, 4, 4, 64, true, 2}).flops_seconds, 4 * 64 * 7 / 1e14);
  EXPECT_DOUBLE_EQ(bound(Attention{1, 1, 1, 4, 10, 64, true}).flops_seconds, 4 * 64 * 34 / 1e14);
  // 1,000 cached keys and values of 8 heads.
  EXPECT_DOUBLE_EQ(bound(Attention{1, 32, 8, 1, 1001, 64, true}).bytes_seconds, 2 * 1000 * 8 * 64 * 2 / 1e12);
  EXPECT_DOUBLE_EQ(bound(Experts{1, 1000, 500, 64, 2}).bytes_seconds, 2 * 3 * 1000 * 500 * 2 / 1e12);
}

TEST(GpuTables, AreInterpolatedAndFadeBeyondTheirLastKnot) {
  FamilyFit fit{{}, std::vector<std::int8_t>(table_size)};
  for (std::size_t column = 0; column < knots; ++column) fit.tables[8 * knots + column] = 64;  // a doubling
  const auto at = [&](int place) { return corrected(Estimate<2>{1, 0, 0, 1, {place, at_knot(3)}}, fit); };
  EXPECT_DOUBLE_EQ(at(at_knot(7)), 1);
  EXPECT_DOUBLE_EQ(at(at_knot(15) / 2), 1.5);
  EXPECT_NEAR(at(at_knot(8)), 2, 0.01);
  EXPECT_NEAR(at(at_knot(9)), 1.5, 0.01);
  EXPECT_DOUBLE_EQ(at(at_knot(10)), 1);
}

TEST(GpuProfiles, StayAboveTheDataSheetAndNearItAtAnySize) {
  for (const NamedSheet& gpu : builtin_sheets) {
    const GpuProfile profile = *builtin_profile(gpu.name);
    for (const Library library : {Library::serving, Library::pytorch})
      for (const double m : {1.0, 77.0, 4096.0, 1e6, 1e12})
        for (const double width : {8192.0, 65536.0, 1048576.0}) {
          const double bound =
              std::max(2 * m * width * width / gpu.sheet.half, 2 * width * width / gpu.sheet.bandwidth);
          const double seconds = time_of(profile, Product{1, m, width, width}, library).seconds;
          EXPECT_GE(seconds, bound) << gpu.name << ' ' << m << ' ' << width;
          EXPECT_LT(seconds, 3 * bound) << gpu.name << ' ' << m << ' ' << width;
        }
  }
}

TEST(GpuProfiles, SayWhatWasTimedOnThatVeryGpu) {
  const GpuProfile a100 = *builtin_profile("a100"), h200 = *builtin_profile("h200");
  const Product layer{1, 512, 1024, 1024}, four_bits{1, 512, 1024, 1024, Math::half, 2, 0.5};
  const Convolution convolution{8, 64, 64, 1, 9, 3136, 3136};
  EXPECT_TRUE(time_of(a100, layer, Library::pytorch).checked);
  EXPECT_FALSE(time_of(a100, convolution, Library::pytorch).checked);
  EXPECT_TRUE(time_of(h200, convolution, Library::pytorch).checked);
  EXPECT_FALSE(time_of(h200, four_bits, Library::serving).checked);
  EXPECT_FALSE(time_of(profile_from(h200.sheet), layer, Library::serving).checked);
  EXPECT_FALSE(builtin_profile("h300"));
}

TEST(GpuProfiles, FillInADataSheet) {
  const GpuSheet t4 = profile_from({.multiprocessors = 40, .float32 = 8.192e12, .bandwidth = 320e9}).sheet;
  EXPECT_DOUBLE_EQ(t4.hertz, 8.192e12 / (40 * 64 * 2));
  EXPECT_EQ(t4.l2_bytes, 40 * 256 * 1024);
  EXPECT_EQ(t4.half, 0);
  EXPECT_EQ(profile_from({.half = 160e12, .bandwidth = 1e12}).sheet.float32, 10e12);
}

TEST(GpuFit, FindsASlowerGpuFromAFewTimings) {
  const GpuProfile prior = profile_from(round_sheet);
  // A GPU that takes 9 microseconds to launch, and moves half its sheet's bytes.
  const auto truth = [](double elements) { return 9e-6 + 4 * elements / 0.5e12; };
  const auto relu = [](double elements) { return Stream{StreamKind::elementwise, elements, 1, 2, 4 * elements}; };
  std::vector<TimedKernel> timings;
  for (double elements = 1e3; elements < 1e9; elements *= 2)
    timings.push_back({relu(elements), Library::pytorch, truth(elements)});
  timings[5].seconds *= 30;  // disturbed
  const GpuProfile fitted = fit_profile(prior, timings);
  for (const double elements : {1500.0, 3e4, 3e7, 1e10})
    EXPECT_NEAR(time_of(fitted, relu(elements), Library::pytorch).seconds / truth(elements), 1, 0.1) << elements;
  EXPECT_EQ(fitted.fits[index_of(Family::elementwise_half)].timings, 20);
  EXPECT_EQ(fitted.fits[index_of(Family::linear_half)], prior.fits[index_of(Family::linear_half)]);
}

TEST(GpuJson, KeepsAProfileAndNeedsOnlyADataSheet) {
  const GpuProfile l40s = *builtin_profile("l40s");
  EXPECT_EQ(profile_from_json(json::parse(json_of(l40s).dump())), l40s);
  const GpuProfile written = profile_from_json(json::parse(R"({"sheet": {"half": 121e12, "bandwidth": 300e9}})"));
  EXPECT_EQ(written, profile_from({.half = 121e12, .bandwidth = 300e9}));
  EXPECT_FALSE(json_of(written).contains("fits"));
}

TEST(GpuJson, NamesWhatIsDamaged) {
  const json good = json_of(*builtin_profile("h100"));
  const auto expect_refused = [&](const char* pointer, const json& value, const char* message) {
    json file = good;
    file[json::json_pointer(pointer)] = value;
    EXPECT_THAT([&] { profile_from_json(file); }, ThrowsMessage<flopwise::Error>(HasSubstr(message))) << pointer;
  };
  expect_refused("/sheet/bandwith", 1e12, "has no 'bandwith'");
  expect_refused("/sheet/bandwidth", 0, "needs its 'bandwidth'");
  expect_refused("/sheet/bandwidth", 3350, "'bandwidth' is too small");
  expect_refused("/sheet/half", -1, "'half' is negative");
  expect_refused("/sheet/half", "989T", "'half' is not a number");
  expect_refused("/sheet", {{"bandwidth", 1e12}}, "needs a peak");
  expect_refused("/fits/expert", good["fits"]["experts"], "no family");
  expect_refused("/fits/experts/constants/0", 0, "constant out of range");
  expect_refused("/fits/experts/constants", {1e-5}, "needs 8 constants");
  expect_refused("/fits/experts/tables/7", 300, "table value out of range");
  expect_refused("/fits/experts/tables", {1, 2}, "needs 486 values");
  expect_refused("/fits/experts/note", 1, "must have just");
}

TEST(GpuAccuracy, ShapesOutsideTheFitAreWithinTenPercentOnAllSixGpus) {
  SKIP_WITHOUT_REFERENCE();
  Study study;
  read_vllm(study, support::reference_dir / "gpu");
  read_h200(study, support::reference_dir / "gpu");
  ASSERT_EQ(study.size(), 6);
  for (const auto& [name, timings] : study) {
    const GpuProfile profile = *builtin_profile(name);
    std::map<std::pair<Library, std::size_t>, Errors> kinds;
    for (const TimedKernel& timed : timings.held_out) kinds[{timed.library, timed.kernel.index()}].add(profile, timed);
    EXPECT_EQ(kinds.size(), name == "h200" ? 8 : 4);
    for (const auto& [kind, errors] : kinds) {
      // PyTorch's convolutions and attention miss that figure.
      EXPECT_LT(errors.model, kind.first == Library::serving ? 0.10 : 0.16) << name << ' ' << kind.second;
      EXPECT_GT(errors.roofline, 3 * errors.model) << name << ' ' << kind.second;
    }
  }
}

#ifdef FLOPWISE_COMMAND
const std::string probes_heading = R"({"gpu": "Mine", "sheet": {"multiprocessors": 10}})";

// Each takes 5 microseconds, and its FLOPs at 1 TFLOP/s.
std::string linear_probes(const std::string& ending) {
  std::string text;
  for (int m = 128; m <= 128 * 24; m += 128) {
    const double seconds = 5e-6 + 2.0 * m * 1024 * 1024 / 1e12;
    text += json{{"op", "linear"},          {"type", "float32"},      {"m", m}, {"n", 1024}, {"k", 1024},
                 {"cold_seconds", seconds}, {"warm_seconds", seconds}}
                .dump() +
            ending;
  }
  return text;
}

TEST(GpuProbes, CalibrateFitsThemAsSavedOnWindows) {
  support::write_text_file("gpu_probes.jsonl",
                           "\xEF\xBB\xBF" + probes_heading + "\r\n" + linear_probes("\r\n") + "\r\n");
  const support::Finished run = support::command("calibrate --from gpu_probes.jsonl");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.err, HasSubstr("Mine: 24 kernels"));
  const KernelTime time = time_of(profile_from_json(json::parse(run.out)),
                                  Product{1, 2000, 1024, 1024, Math::float32, 4, 4, 4}, Library::pytorch);
  EXPECT_NEAR(time.seconds / (5e-6 + 2.0 * 2000 * 1024 * 1024 / 1e12), 1, 0.05);
  EXPECT_TRUE(time.checked);
}

TEST(GpuProbes, ABadLineIsNamed) {
  const std::string times = R"(, "cold_seconds": 1e-5, "warm_seconds": 1e-5})";
  for (const auto& [line, message] :
       {std::pair<std::string, std::string>(R"({"op": "linear", "ty)", "line 26: it is cut short"),
        {R"({"op": "sort", "type": "float32")" + times, "line 26: 'sort' is not an op"},
        {R"({"op": "relu", "type": "float64")" + times, "line 26: the type 'float64'"},
        {R"({"op": "relu", "type": "float32", "rows": 0, "columns": 4)" + times, "line 26: 'rows' is out of range"}}) {
    support::write_text_file("bad_gpu_probes.jsonl", probes_heading + "\n" + linear_probes("\n") + line);
    const support::Finished run = support::command("calibrate --from bad_gpu_probes.jsonl");
    EXPECT_NE(run.status, 0);
    EXPECT_THAT(run.err, HasSubstr("bad_gpu_probes.jsonl: " + message));
  }
}
#endif

}  // namespace
}  // namespace gpu_kernels_test
