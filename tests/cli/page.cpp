// The HTML page as the command writes it: its title, and its times. tests/report/page.cpp uses it in a browser.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "support/process.hpp"

namespace page_test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::HasSubstr;

#ifdef FLOPWISE_COMMAND
const std::string program = "'" FLOPWISE_COMMAND "' ";
#else
const std::string program;
#endif
const std::string classifier = FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx";

std::string output_of(const std::string& arguments, const std::string& folder = ".") {
  const support::Finished run = support::run_shell("(cd " + folder + " && " + program + arguments + ')');
  EXPECT_EQ(run.status, 0) << arguments << ": " << run.err;
  return run.out;
}

// Each layer is its name, op, shape, position, scope, whether it is hidden, and then its figures.
Json layers_of(const std::string& page) {
  const std::size_t start = page.find('{', page.find("<script id=\"data\""));
  return Json::parse(page.substr(start, page.find("</script>", start) - start))["layers"];
}

class CommandPage : public testing::Test {
  void SetUp() override {
    if (program.empty()) GTEST_SKIP() << "the command is not built";
  }
};

TEST_F(CommandPage, IsTitledByTheFileOrItsFolder) {
  fs::remove_all("titles");
  const std::string snapshot = "models--us--net/snapshots/" + std::string(40, 'a');
  for (const auto& [path, header] : std::map<std::string, std::string>{
           {"digits/lenet5.onnx", "<h1>lenet5</h1><p>"},
           {"digits/model.onnx", "<h1>digits</h1><p>model.onnx</p>"},
           {"v1.5 <b>/onnx/Model_FP16.onnx", "<h1>v1.5 &lt;b&gt;</h1><p>onnx/Model_FP16.onnx</p>"},
           {"served/3/model.onnx", "<h1>served</h1><p>3/model.onnx</p>"},
           {snapshot + "/model.onnx", "<h1>us/net</h1><p>model.onnx</p>"}}) {
    const fs::path file = "titles/" + path;
    fs::create_directories(file.parent_path());
    fs::create_symlink(classifier, file);
    EXPECT_THAT(output_of("'" + file.string() + "' --format html"), HasSubstr(header));
  }
  EXPECT_THAT(output_of("model.onnx --format html", "titles/digits"), HasSubstr("<title>digits - flopwise"));
  EXPECT_THAT(output_of("alexnet --format html"), HasSubstr("<h1>alexnet</h1>"));
}

// A GPU's engine fuses the file first, but the counts stay those of the file.
TEST_F(CommandPage, HasTheTimesOfPredictAndTheCountsOfCount) {
  for (const std::string flags : {"", " --train sgd"}) {
    const std::string model = "'" + classifier + "'" + flags;
    const Json predicted = Json::parse(output_of("predict " + model + " --device h100 --format json"));
    std::map<std::string, double> expected;
    for (const Json& layer : predicted["layers"])
      if (layer["seconds"] > 0) expected[layer["name"].dump() + layer["op"].dump()] = layer["seconds"];
    ASSERT_GT(expected.size(), 1U);

    for (const std::string subcommand : {"count ", "predict "}) {
      const std::string page = output_of(subcommand + model + " --device h100 --format html");
      std::map<std::string, double> shown;
      long long flops = 0;
      for (const Json& layer : layers_of(page)) {
        if (layer[6][0] > 0) shown[layer[0].dump() + layer[1].dump()] += layer[6][0].get<double>();
        flops += std::stoll(layer[6][1].get<std::string>());
      }
      EXPECT_EQ(shown, expected) << subcommand << flags;
      EXPECT_THAT(page, HasSubstr("<svg id=\"roofline\""));
      EXPECT_THAT(page, HasSubstr("The host must launch"));
      if (subcommand != "count ") continue;
      EXPECT_EQ("flops=" + std::to_string(flops) + '\n', output_of(model + " --statistics flops"));
    }
  }
}

// Three turns of a product and a ReLU, which share their names, and a stack of the results.
TEST_F(CommandPage, GivesEachTurnOfALoopItsOwnTime) {
  const Json layers =
      layers_of(output_of("'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/loop.onnx' --device h100 --format html"));
  ASSERT_EQ(layers.size(), 3U * 2 + 1);
  for (const std::size_t product : {0U, 2U, 4U}) EXPECT_GT(layers[product][6][0], 0) << layers[product];
}

// No GPU was timed on convolutions in int8.
TEST_F(CommandPage, SaysBesideTheTimeHowMuchOfItIsAGuess) {
  EXPECT_THAT(output_of("alexnet --type int8 --device h100 --format html"),
              testing::ContainsRegex("<dd class=\"exact\">predicted, [0-9]+% of it a guess</dd>"));
}

// ResNet-18 has 1,814,073,344 MACs and 11,689,512 parameters in torchvision.
TEST_F(CommandPage, OpensWithEachBudgetThatIsMissed) {
  const support::Finished over =
      support::run_shell(program + "resnet18 --max-macs 1.5G --max-params 11M --max-flops 4G --format html");
  EXPECT_EQ(over.status, 4);
  EXPECT_THAT(over.out, HasSubstr("</header>\n<section id=\"budget\"><h2>Over budget</h2>\n"
                                  "<p>1,814,073,344 MACs are 314,073,344 more than --max-macs 1.5G.</p>\n"
                                  "<p>11,689,512 params are 689,512 more than --max-params 11M.</p>\n</section>"));
  EXPECT_THAT(output_of("resnet18 --max-macs 2G --format html"), testing::Not(HasSubstr("Over budget")));
}

TEST_F(CommandPage, ADeviceIsNeverIgnored) {
  for (const std::string model : {"alexnet", "alexnet --view layer", "alexnet --view scope --depth 1"})
    EXPECT_EQ(output_of(model + " --device h100"),
              output_of(model) + '\n' + output_of("predict " + model + " --device h100"));
  for (const std::string flags :
       {"--backward", "--format json", "--batch 1,2", "--scope x", "--per-sample", "--statistics flops"}) {
    const support::Finished run = support::run_shell(program + "alexnet --device h100 " + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr("--device"));
  }
}

}  // namespace
}  // namespace page_test
