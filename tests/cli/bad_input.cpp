// Mistakes and damage cost the user one line, and never a file.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace bad_input_test {
namespace {

namespace fs = std::filesystem;
using support::Finished;
using support::text_of_file;
using support::write_text_file;
using testing::HasSubstr;
using testing::StartsWith;

Finished command(const std::string& arguments) {
  return support::run_shell("cd bad_input && '" FLOPWISE_COMMAND "' " + arguments);
}

void expect_refusal(const std::string& arguments, int status, const std::string& words) {
  const Finished run = command(arguments);
  EXPECT_EQ(run.status, status) << arguments;
  EXPECT_THAT(run.err, HasSubstr(words)) << arguments;
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
}

// Protobuf fields that are numbered below 16, and shorter than 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}
std::string field(int number, int value) { return {static_cast<char>(number << 3), static_cast<char>(value)}; }

// x (1x2) times w (2x2), whose values are in "weights.data".
std::string model_with_external_data() {
  const std::string axes = field(1, field(1, 1)) + field(1, field(1, 2));
  const std::string input = field(1, "x") + field(2, field(1, field(1, 1) + field(2, axes)));
  const std::string node = field(1, "x") + field(1, "w") + field(2, "y") + field(4, "MatMul");
  const std::string weight = field(1, 2) + field(1, 2) + field(2, 1) + field(8, "w") +
                             field(13, field(1, "location") + field(2, "weights.data")) + field(14, 1);
  return field(1, 8) + field(7, field(1, node) + field(5, weight) + field(11, input) + field(12, field(1, "y"))) +
         field(8, field(2, 17));
}

class BadInput : public testing::Test {
  void SetUp() override {
    fs::remove_all("bad_input");
    fs::create_directory("bad_input");
    write_text_file("bad_input/m.onnx", model_with_external_data());
    write_text_file("bad_input/weights.data", std::string(16, '\0'));
  }
};

TEST_F(BadInput, NoSubcommandWritesOverItsModelByAnyName) {
  fs::create_symlink("m.onnx", "bad_input/soft");
  fs::create_hard_link("bad_input/m.onnx", "bad_input/hard");
  for (const std::string start : {"m.onnx", "diff alexnet m.onnx", "compare soft", "validate m.onnx", "time m.onnx",
                                  "predict m.onnx --peak-flops 1T --bandwidth 1G", "m.onnx --batch 1,2"})
    for (const std::string output : {"m.onnx", "../bad_input/./m.onnx", "soft", "hard", "weights.data"})
      expect_refusal(std::string(start).append(" -o ").append(output), 2, "would overwrite the model");
  EXPECT_EQ(text_of_file("bad_input/m.onnx"), model_with_external_data());
  EXPECT_EQ(text_of_file("bad_input/weights.data"), std::string(16, '\0'));

  write_text_file("bad_input/earlier", "a report");
  EXPECT_EQ(command("m.onnx --statistics macs -o earlier").status, 0);
  EXPECT_EQ(text_of_file("bad_input/earlier"), "macs=4\n");
}

TEST_F(BadInput, ThePartsOfAFolderAreInputsButAReportInItIsNot) {
  fs::create_directories("bad_input/saved/variables");
  for (const std::string part : {"saved_model.pb", "variables/variables.index", "config.json"}) {
    write_text_file("bad_input/saved/" + part, "kept");
    expect_refusal("saved --format json -o saved/" + part, 2, "would overwrite a part of the model");
    EXPECT_EQ(text_of_file("bad_input/saved/" + part), "kept");
  }
  fs::create_symlink("saved/saved_model.pb", "bad_input/linked.pb");
  expect_refusal("linked.pb -o saved/variables/variables.index", 2, "would overwrite a part of the model");
  write_text_file("bad_input/saved/report.json", "{}");
  EXPECT_THAT(command("saved -o saved/report.json").err, testing::Not(HasSubstr("overwrite")));
}

TEST_F(BadInput, DevicesTimingsAndTheirModelsAreInputs) {
  write_text_file("bad_input/device.json", "{}");
  write_text_file("bad_input/times.csv", "model,ms\nm.onnx,1\n");
  expect_refusal("predict alexnet --device device.json -o device.json", 2, "would overwrite the device file");
  expect_refusal("time alexnet --device device.json -o ./device.json", 2, "would overwrite the device file");
  expect_refusal("calibrate --from times.csv --plot times.csv", 2, "would overwrite the timings");
  expect_refusal("calibrate --from times.csv -o weights.data", 2, "would overwrite the model's external data");
  expect_refusal("calibrate --from times.csv -o new --plot ./new", 2, "both name");
}

TEST_F(BadInput, EndingsAreReadInAnyCaseAndForeignOnesRefused) {
  EXPECT_EQ(command("m.onnx -o a.JSON").status, 0);
  EXPECT_THAT(text_of_file("bad_input/a.JSON"), StartsWith("{"));
  EXPECT_EQ(command("m.onnx -o a.Htm").status, 0);
  EXPECT_THAT(text_of_file("bad_input/a.Htm"), StartsWith("<!DOCTYPE html>"));
  expect_refusal("m.onnx -o b.pdf", 2, "asks for pdf");
  expect_refusal("list -o b.XLSX", 2, "asks for xlsx");
  expect_refusal("m.onnx -o b.onnx", 2, "asks for onnx");
  expect_refusal("calibrate --plot b.png", 2, "asks for png");
  expect_refusal("calibrate -o b.yaml", 2, "asks for yaml");
  EXPECT_EQ(std::distance(fs::directory_iterator("bad_input"), {}), 4);
}

TEST_F(BadInput, BitsAreNotBytes) {
  const auto predict = [](const std::string& rate) { return "predict m.onnx --peak-flops 1T --bandwidth " + rate; };
  for (const std::string rate : {"100Gb/s", "100Gbps", "100gbps", "100Gbit/s", "12.5GB/s", "12.5GBps", "12.5G"})
    EXPECT_THAT(command(predict(rate)).out, HasSubstr("12.5 GB/s")) << rate;
  expect_refusal(predict("100gb/s"), 2, "bits or bytes");
  for (const std::string flag : {"m.onnx --max-memory", "time m.onnx --memory-limit", "validate m.onnx --memory-limit"})
    expect_refusal(flag + " 8Gb", 2, "bits or bytes");
  // The peak is the input and the output, of two floats each.
  EXPECT_EQ(command("m.onnx --max-memory 128bit").status, 0);
  EXPECT_EQ(command("m.onnx --max-memory 120bits").status, 4);
  EXPECT_EQ(command("m.onnx --max-memory 0.016kb").status, 0);
}

TEST_F(BadInput, TypeFlagsApplyToAFileAndAreChecked) {
  // The model has four weights, and two values each in its input and its output.
  const std::string start = "m.onnx --statistics weight_bytes,peak_activation_bytes ";
  EXPECT_EQ(command(start + "--type float16").out, "weight_bytes=8\npeak_activation_bytes=8\n");
  EXPECT_EQ(command(start + "--weight-type int4").out, "weight_bytes=2\npeak_activation_bytes=16\n");
  expect_refusal(start + "--bias-type int31", 2, "--bias-type");
}

TEST_F(BadInput, AValueIsNumbersOrTruths) {
  expect_refusal("m.onnx --value 16000", 2, "NAME=V");
  expect_refusal("m.onnx --value x=1,two", 2, "\"two\" is not a number");
  expect_refusal("m.onnx --value x=nan", 2, "is not a number");
  expect_refusal("alexnet --value x=true", 2, "--value is for files");
}

TEST_F(BadInput, APatternPastTheLimitsIsOneShortLine) {
  const Finished run = command("alexnet --scope '" + std::string(20'000, '(') + std::string(20'000, ')') + "'");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("deeper than the limit of 100"));
  EXPECT_LT(run.err.size(), 300U);
}

#ifdef FLOPWISE_HAVE_HDF5
// The bytes that are changed describe the attribute and the heap that holds its text, which HDF5 trusts.
TEST_F(BadInput, AChangedByteInAnH5FileGivesACountOrOneLine) {
  const std::string sound = text_of_file(FLOPWISE_SOURCE_DIR "/tests/keras/fixtures/tiny.h5");
  const std::size_t attribute = sound.find("model_config"), heap = sound.find("GCOL");
  ASSERT_NE(attribute, std::string::npos);
  ASSERT_NE(heap, std::string::npos);
  int refused = 0;
  for (const std::size_t at : {attribute - 5, attribute - 3, attribute - 1, attribute + 16, attribute + 22,
                               attribute + 30, attribute + 51, attribute + 62, heap + 9, heap + 24, heap + 27}) {
    std::string damaged = sound;
    damaged[at] = static_cast<char>(~damaged[at]);
    write_text_file("bad_input/damaged.h5", damaged);
    const Finished run = command("damaged.h5");
    EXPECT_THAT(run.status, testing::AnyOf(0, 1)) << at;
    EXPECT_EQ(std::ranges::count(run.err, '\n'), run.status) << run.err;
    refused += run.status;
  }
  EXPECT_GT(refused, 0);
}
#endif

}  // namespace
}  // namespace bad_input_test
#endif
