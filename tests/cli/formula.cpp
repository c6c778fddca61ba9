// flopwise formula. The counts of ResNet-50 are torchvision's.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace formula_test {
namespace {

using testing::HasSubstr;

support::Finished run_formula(const std::string& arguments) {
  return support::run_shell("'" FLOPWISE_COMMAND "' formula " + arguments);
}

const std::string classifier = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx'";

TEST(FormulaCommand, PrintsFlopsMacsAndParams) {
  const auto [status, out, err] = run_formula("resnet50 --input Bx3xSxS");
  EXPECT_EQ(status, 0) << err;
  EXPECT_THAT(out, HasSubstr("FLOPs  = B*("));
  EXPECT_THAT(out, HasSubstr("MACs   = B*(" + std::to_string(64 * 3 * 7 * 7) + "*ceil(S/2)^2 + "));
  EXPECT_THAT(out, HasSubstr("Params = 25557032\n"));
  EXPECT_THAT(out, HasSubstr("Requires S >= 1\n"));
  EXPECT_THAT(run_formula("resnet50 --input 1x3x224x224 --batch n --format latex").out,
              HasSubstr(R"(\text{MACs} &= 4089184256 \, n \\)"));
}

// In each of GPT-2's 12 layers, a new token meets each cached one in two products of length 768.
TEST(FormulaCommand, ADecodeStepIsLinearInTheCache) {
  const auto report = nlohmann::json::parse(run_formula("gpt2 --input 1x1 --dim cached=C --format json").out);
  EXPECT_THAT(report.at("macs").get<std::string>(), testing::StartsWith(std::to_string(12 * 2 * 768) + "*C + "));
  EXPECT_EQ(report.at("requires"), nlohmann::json::array({"C <= 1023"}));
}

// A config that gives no sizes is GPT-2 itself.
TEST(FormulaCommand, AConfigHasTheFormulaOfItsZooModel) {
  std::ofstream("formula_config.json") << R"({"model_type": "gpt2"})";
  const std::string flags = " --input Bx4 --dim cached=C --last-token --format json";
  const auto config = nlohmann::json::parse(run_formula("formula_config.json" + flags).out);
  const auto built_in = nlohmann::json::parse(run_formula("gpt2" + flags).out);
  for (const char* key : {"flops", "macs", "params", "requires"}) EXPECT_EQ(config.at(key), built_in.at(key));
}

TEST(FormulaCommand, MistakesAreNamed) {
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"resnet5", 1, "did you mean resnet50"},
      {classifier + " --last-token", 2, "for built-in models"},
      {classifier + " --input Bx3", 1, "has 4 axes"},
      {"resnet50 --output fc", 2, "are for files"},
      {"resnet50 --input Bx3x0xS", 1, "stem/Conv2D: a window of 7"},
      {"resnet50 --input Bx3", 2, "takes 4 axes"},
      {"resnet50 --input B,3,a+b,S", 2, "cannot name a symbol"},
      {"resnet50 --dim cached=C", 2, "for models that decode"},
      {"gpt2 --dim past=C", 2, "cached=N"},
  };
  for (const auto& [arguments, status, message] : cases) {
    const support::Finished finished = run_formula(arguments);
    EXPECT_EQ(finished.status, status) << arguments;
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace formula_test
#endif
