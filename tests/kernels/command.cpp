// flopwise validate, as a user runs it.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#ifdef FLOPWISE_COMMAND
namespace {

struct Finished {
  int status = -1;
  std::string text;  // standard output and error together
};

Finished run_validate(const std::string& arguments) {
  Finished result;
  FILE* pipe = popen(("'" FLOPWISE_COMMAND "' validate " + arguments + " 2>&1").c_str(), "r");
  if (pipe == nullptr) return result;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) result.text += static_cast<char>(c);
  const int status = pclose(pipe);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return result;
}

const std::string small_file = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx'";

TEST(ValidateCommand, PrintsTheTableAndNoProgressToAPipe) {
  const Finished result = run_validate(small_file);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.text, testing::StartsWith("Node"));
  EXPECT_THAT(result.text, testing::HasSubstr("Every count and shape agrees"));
}

TEST(ValidateCommand, WritesJson) {
  const auto one = nlohmann::json::parse(run_validate(small_file + " --format json --batch 1").text);
  const auto three = nlohmann::json::parse(run_validate(small_file + " --format json --batch 3").text);
  EXPECT_EQ(three.at("ok"), true);
  EXPECT_GT(one.at("predicted_flops").get<int>(), 0);
  EXPECT_EQ(three.at("executed_flops").get<int>(), 3 * one.at("predicted_flops").get<int>());
}

TEST(ValidateCommand, RefusesARunPastTheMemoryLimit) {
  const Finished large = run_validate("llama3_8b");
  EXPECT_EQ(large.status, 1);
  EXPECT_THAT(large.text,
              testing::AllOf(testing::HasSubstr("the limit is 2.00 GiB"), testing::HasSubstr("--memory-limit")));
  EXPECT_EQ(run_validate(small_file + " --memory-limit 1KiB").status, 1);
  EXPECT_EQ(run_validate(small_file + " --memory-limit lots").status, 2);
}

}  // namespace
#endif
