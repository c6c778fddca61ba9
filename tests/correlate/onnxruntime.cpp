// A real profile of onnxruntime, which fused and renamed most layers of its model. data/make.py writes both.
#include <vector>

#include "reports.hpp"

#ifdef FLOPWISE_COMMAND
namespace correlate_test::ort {

const std::string folder = FLOPWISE_TEST_DIR "/data/";
const std::string model = " --model '" + folder + "small.onnx'";
const std::string profile = "'" + folder + "profile.json'";

json events() { return json::parse(support::text_of_file(folder + "profile.json")); }

std::string saved(const json& changed) {
  write_text_file("changed.json", changed.dump());
  return "changed.json";
}

TEST(CorrelateProfile, GivesEachKernelTheLayersFusedIntoIt) {
  const json report = report_of(profile + model), &rows = report["rows"];
  constexpr int pixels = 2 * 16 * 8 * 8;                                      // The batch of 2 is found in the profile.
  EXPECT_EQ(entry_named(rows, "conv1")["flops"], pixels * (2 * 27 + 2 + 1));  // with its batch norm and ReLU
  EXPECT_EQ(entry_named(rows, "conv2")["flops"], pixels * (2 * 16 + 1 + 1));  // with the skip and a ReLU
  EXPECT_EQ(entry_named(rows, "conv2")["bytes"], 4 * (pixels + 16 * 16 + pixels));
  EXPECT_EQ(entry_named(rows, "dense")["flops"], 2 * 12 * (2 * 16 + 1));
  EXPECT_EQ(entry_named(rows, "gelu_erf")["flops"], 2 * 12 * 5);
  EXPECT_EQ(entry_named(rows, "root")["op"], "LayerNormalization");
  EXPECT_EQ(report["totals"]["flops"],
            json::parse(command("'" + folder + "small.onnx' --batch 2 --format json").out)["totals"]["flops"]);
  EXPECT_EQ(report["totals"]["unmatched_share"], 0);
  EXPECT_THAT(entry_named(report["overhead"], "ReorderOutput").dump(), HasSubstr("layout"));
}

TEST(CorrelateProfile, TakesTheMedianOfTheWarmRunsOfOneShape) {
  json changed = events();
  const std::vector<int> microseconds{5, 900, 30, 10, 20};  // at batch 1, then cold, then warm
  std::size_t run = 0;
  for (json& event : changed)
    if (event["name"] == "r1_nchwc_kernel_time") event["dur"] = microseconds.at(run++);
  const json report = report_of(saved(changed) + model);
  EXPECT_DOUBLE_EQ(real(entry_named(report["rows"], "conv1"), "seconds"), 20e-6);
  EXPECT_EQ(report["passes"], 3);
  EXPECT_THAT(report["notes"].dump(), HasSubstr("1 run unlike the last"));
}

TEST(CorrelateProfile, CountsEachTripOfALoopAndItsTimeOnce) {
  json changed = json::parse(support::text_of_file(folder + "loop.json"));
  for (json& event : changed) event["dur"] = event["name"] == "loop_kernel_time" ? 100 : 10;
  const json report = report_of(saved(changed) + " --model '" + folder + "loop.onnx'");
  EXPECT_EQ(entry_named(report["rows"], "step")["calls"], 3);
  EXPECT_EQ(report["totals"]["flops"], 3 * 2 * (2 * 3 * 8) * 8 * 8);
  EXPECT_NEAR(real(report["totals"], "seconds"), 100e-6, 1e-12);
}

TEST(CorrelateProfile, NeedsNoNames) {
  json changed = events();
  for (json& event : changed)
    if (event["cat"] == "Node")
      event["name"] = "node" + event["args"]["node_index"].get<std::string>() + "_kernel_time";
  EXPECT_EQ(report_of(saved(changed) + model)["rows"], report_of(profile + model)["rows"]);
}

TEST(CorrelateProfile, AKernelWithoutALayerIsUnmatched) {
  json changed = events();
  for (json& event : changed) {
    if (event["cat"] == "Node") event["dur"] = 10;
    if (event["name"] == "Gelu_kernel_time") event["args"]["op_name"] = "Novel";
  }
  EXPECT_NEAR(real(report_of(saved(changed) + model, 3)["totals"], "unmatched_share"), 1.0 / 8, 1e-12);
}

TEST(CorrelateProfile, SaysWhatIsWrongInOneLine) {
  expect_one_line("correlate " + profile, 2, "give its ONNX file with --model");
  expect_one_line("correlate " + profile + " --model '" + folder + "longer.onnx'", 1,
                  "no kernel runs this one's MatMul 'extra'");
  expect_one_line("correlate " + profile + model + " --batch 3", 1, "another model, or of other input sizes");
  expect_one_line("correlate " + profile + " --model " + profile, 1, "is no ONNX file");
  write_text_file("cut.json", support::text_of_file(folder + "profile.json").substr(0, 5000));
  expect_one_line("correlate cut.json" + model, 1, "the file is truncated");
  expect_one_line("correlate " + saved(json::array()) + model, 1, "no run of onnxruntime");
  json on_gpu = events();
  for (json& event : on_gpu) event["args"]["provider"] = "CUDAExecutionProvider";
  expect_one_line("correlate " + saved(on_gpu) + model, 1, "launching kernels");
}

TEST(CalibrateFromProfile, PredictsTheWholePassWithItsOverhead) {
  ASSERT_EQ(command("calibrate --from " + profile + model + " -o profiled.json").status, 0);
  EXPECT_NEAR(predicted_seconds("'" + folder + "small.onnx' --batch 2 --device profiled.json") /
                  real(report_of(profile + model)["totals"], "seconds"),
              1, 1e-3);
}

}  // namespace correlate_test::ort
#endif
