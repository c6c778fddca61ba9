// time and calibrate on onnxruntime, with the real library of the peers' Python.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace onnxruntime_command_test {
namespace {

using nlohmann::json;
using support::Finished;
using testing::HasSubstr;

const std::string classifier = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx'";

Finished in_environment(const std::string& variables, const std::string& arguments) {
  return support::run_shell("env -i " + variables + " '" FLOPWISE_COMMAND "' " + arguments);
}

void expect_one_line(const Finished& run, const std::string& message) {
  EXPECT_NE(run.status, 0) << message;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr(message));
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
}

TEST(OnnxruntimeFlags, MistakesGetOneLine) {
  const std::string time = "time " + classifier;
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {time + " --threads 2", "--threads 2 needs --engine onnxruntime"},
           {"calibrate --threads 2", "--threads 2 needs --engine onnxruntime"},
           {time + " --engine-library x.so", "--engine-library needs --engine onnxruntime"},
           {time + " --engine onnxruntime --threads 0", "--threads"},
           {time + " --engine onnxruntime --type int8", "would run float32 in place of int8"},
           {time + " --engine onnxruntime --engine-library absent.so", "--engine-library absent.so: "},
           {"calibrate --engine onnxruntime --engine-library " + classifier, "classifier.onnx: "},
           {"calibrate --engine onnxruntime --from times.csv", "excludes"}})
    expect_one_line(support::command(arguments), message);
}

TEST(OnnxruntimeFlags, WithoutTheLibraryItSaysHowToGetIt) {
  const Finished run = in_environment("", "time " + classifier + " --engine onnxruntime --seconds 0.001");
  if (run.status == 0) GTEST_SKIP() << "onnxruntime is on the loader's path";
  expect_one_line(run, "pip install onnxruntime");
}

class Onnxruntime : public testing::Test {
 protected:
  void SetUp() override {
    const char* python = std::getenv("FLOPWISE_PEER_PYTHON");
    if (python == nullptr) GTEST_SKIP() << "FLOPWISE_PEER_PYTHON is not set";
    prefix_ = support::run_shell("'" + std::string(python) + "' -c 'import sys; print(sys.prefix, end=\"\")'").out;
    support::write_text_file("peaks.json", R"({"format_version": 1, "name": "", "method": "roofline",
                                               "peak_flops": 1e11, "bandwidth": 1e10})");
  }

  [[nodiscard]] Finished run(const std::string& arguments) const {
    return in_environment("VIRTUAL_ENV='" + prefix_ + "'", arguments);
  }

  [[nodiscard]] json report(const std::string& arguments) const {
    const Finished finished = run(arguments + " --format json");
    EXPECT_EQ(finished.status, 0) << finished.err;
    return json::parse(finished.out);
  }

  [[nodiscard]] json timed(const std::string& model) const {
    return report("time " + model + " --engine onnxruntime --seconds 0.001 --repeats 3 --device peaks.json");
  }

  static std::set<std::string> fused_layers(const json& times) {
    std::set<std::string> names;
    for (const json& layer : times["layers"])
      if (layer["kernel"] == "fused" && layer["flops"] == 0) names.insert(layer["name"].get<std::string>());
    return names;
  }

 private:
  std::string prefix_;
};

TEST_F(Onnxruntime, RunsAFileItselfAndItsLayersAddUpToAWholePass) {
  const json times = timed(classifier + " --threads 2");
  EXPECT_THAT(times["device"].get<std::string>(), HasSubstr("2 threads, the file itself"));
  EXPECT_GE(times["totals"]["repeats"], 3);
  const double pass = times["totals"]["fastest_pass_seconds"];
  double layers = 0;
  for (const json& layer : times["layers"]) layers += layer["seconds"].get<double>();
  EXPECT_NEAR(times["totals"]["seconds"].get<double>(), pass, 1e-6 * pass);
  EXPECT_NEAR(layers, pass, 1e-6 * pass);
  expect_one_line(run("time " + classifier + " --engine onnxruntime --memory-limit 10"), "--memory-limit");
}

TEST_F(Onnxruntime, AFileWithoutItsWeightsIsExported) {
  ASSERT_EQ(support::command("export " + classifier + " --weights external -o bare.onnx").status, 0);
  ASSERT_TRUE(std::filesystem::remove("bare.onnx.data"));
  const json times = timed("bare.onnx");
  EXPECT_THAT(times["device"].get<std::string>(), HasSubstr("one thread, exported"));
  EXPECT_THAT(times["notes"].dump(), HasSubstr("It could not run the file itself"));
}

TEST_F(Onnxruntime, ACalibratedDeviceFusesWhatTheEngineDoes) {
  const Finished calibration = run("calibrate --engine onnxruntime --seconds 0.1 -o engine.json");
  ASSERT_EQ(calibration.status, 0) << calibration.err;
  EXPECT_THAT(calibration.err, HasSubstr("Measuring this machine: 100%"));
  const json device = json::parse(support::text_of_file("engine.json"));
  EXPECT_EQ(device["method"], "onnxruntime");
  EXPECT_EQ(device["threads"], 1);

  const std::string model = "mobilenet_v2 --input 1x3x32x32";
  const json predicted = report("predict " + model + " --device engine.json"), measured = timed(model);
  EXPECT_EQ(predicted["device"].get<std::string>() + ", exported", measured["device"]);
  EXPECT_GT(predicted["totals"]["seconds"], 0);
  // 52 batch norms, 35 activations and 10 sums.
  EXPECT_EQ(fused_layers(measured).size(), 97U);
  EXPECT_EQ(fused_layers(predicted), fused_layers(measured));
}

}  // namespace
}  // namespace onnxruntime_command_test
#endif
