// `flopwise predict` for a GPU, run as a user runs it, and held to networks that were timed on real ones.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/paths.hpp"
#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace gpu_command_test {
namespace {

using nlohmann::json;
using support::command;
using testing::HasSubstr;

json totals_of(const std::string& arguments) {
  const support::Finished run = command("predict " + arguments + " --format json");
  EXPECT_EQ(run.status, 0) << run.err;
  return json::parse(run.out)["totals"];
}

double seconds_of(const std::string& arguments) { return totals_of(arguments)["seconds"]; }

TEST(GpuCommand, NamesItsEngineAndItsLaunches) {
  const std::string text = command("predict resnet18 --device H100 --type bfloat16").out;
  EXPECT_THAT(text.substr(0, text.find('\n')), HasSubstr("(h100, fused engine)"));
  // Twenty convolutions, two pools and the classifier.
  EXPECT_THAT(text, HasSubstr("launch 23 kernels"));
  EXPECT_THAT(command("predict resnet18 --device h100 --engine pytorch").out, HasSubstr("(h100, PyTorch)"));
  EXPECT_THAT(command("predict resnet18 --device h100 --train sgd").out, HasSubstr("training steps/s"));
}

TEST(GpuCommand, GivesALanguageModelsTimesFromEitherPass) {
  const std::string model = "gpt2 --device a100 --type bfloat16 ";
  const json prompt = totals_of(model + "--input 4x300 --last-token");
  const json step = totals_of(model + "--input 4x1 --dim cached=300");
  for (const json& totals : {prompt, step}) {
    EXPECT_DOUBLE_EQ(totals["time_to_first_token_seconds"], prompt["seconds"]);
    EXPECT_NEAR(totals["tokens_per_second"].get<double>() * step["seconds"].get<double>(), 4, 1e-6);
  }
  EXPECT_TRUE(totals_of(model + "--input 1x1024").contains("tokens_per_second"));
  EXPECT_FALSE(totals_of("bert_base --device a100").contains("time_to_first_token_seconds"));
}

TEST(GpuCommand, SaysWhyATokensTimeIsMissing) {
  std::ofstream("no_logits.json") << R"({"model_type": "gpt2", "n_layer": 1,
    "architectures": ["GPT2ForSequenceClassification"]})";
  const support::Finished run = command("predict no_logits.json --dim cached=5 --device h100");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, HasSubstr("Decoding: "));
  EXPECT_THAT(run.out, HasSubstr("There is no time to the first token: "));
}

TEST(GpuCommand, ItsHeadingCannotBeMisread) {
  EXPECT_THAT(command("predict resnet18 --device h100").out, HasSubstr(" inferences/s"));
  EXPECT_THAT(command("predict resnet18 --device h100 --batch 2").out, HasSubstr(" passes/s"));
  // 46.7 G weights of 2 bytes, and 48 GB of memory.
  EXPECT_THAT(command("predict mixtral_8x7b --type bfloat16 --dim cached=8 --device l40s").out,
              HasSubstr("engine)\nThe model does not fit in this GPU's memory. Time to first token"));
}

// ResNet-18's first result has 64 x 112 x 112 floats, or 3.2 MB a sample, and the L40S has 48 GB.
TEST(GpuCommand, SaysFirstThatActivationsOrAStepDoNotFit) {
  const char* warning = "engine)\nThe model does not fit in this GPU's memory.";
  EXPECT_THAT(command("predict resnet18 --device l40s --batch 20000").out, HasSubstr(warning));
  EXPECT_THAT(command("predict resnet18 --device l40s --batch 5000").out, testing::Not(HasSubstr("does not fit")));
  EXPECT_THAT(command("predict resnet18 --device l40s --batch 20000 --train sgd").out, HasSubstr(warning));
}

TEST(GpuCommand, FusesAFileForAFusedEngine) {
  const std::string model = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx' --device h100";
  EXPECT_THAT(command("predict " + model).out, HasSubstr("fused: "));
  EXPECT_THAT(command("predict " + model + " --engine pytorch").out, testing::Not(HasSubstr("fused: ")));
}

TEST(GpuCommand, TakesADataSheetFromFlagsOrAFile) {
  std::ofstream("h100") << R"({"format_version": 2, "name": "mine", "method": "gpu", "sheet": {"multiprocessors": 58,
    "float32": 30e12, "half": 120e12, "bandwidth": 300e9, "l2_bytes": 48e6}})";
  const std::string model = "resnet18 --type float16 ";
  const double from_file = seconds_of(model + "--device ./h100");
  EXPECT_DOUBLE_EQ(seconds_of(model + "--peak-flops 30T,float16=120T --bandwidth 300GB/s --multiprocessors 58 "
                                      "--l2-cache 48MB"),
                   from_file);
  EXPECT_LT(seconds_of(model + "--device h100"), from_file);
}

TEST(GpuCommand, RefusesInOneLine) {
  for (const auto& [flags, cause] : std::vector<std::pair<std::string, std::string>>{
           {"--device a100 --type float8", "no peak for products in float8"},
           {"--peak-flops 1T,float16=4T,bfloat16=2T --bandwidth 1TB/s --multiprocessors 9", "one peak for float16"},
           {"--device h100 --view arena", "\"arena\" is not one of"},
           {"--peak-flops float16=4T --bandwidth 1TB/s --multiprocessors 9 --type bfloat16",
            "no peak for products in bfloat16; it has float32, float16\n"},
           {"--device h300", "there are a100, h100"},
           {"--peak-flops 1T --bandwidth 1TB/s --train sgd", "need a GPU"},
           {"--peak-flops 1T --bandwidth 1TB/s --engine pytorch", "need a GPU"},
           {"--device h100 --multiprocessors 100", "give either"}}) {
    const support::Finished run = command("predict resnet18 " + flags);
    EXPECT_THAT(run.status, testing::AnyOf(1, 2)) << flags;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1);
  }
}

// The mean error over the rows of a file of the H200 for which `flags_of` gives any flags.
template <class FlagsOf>
double mean_error(const std::string& name, const char* key, FlagsOf flags_of) {
  std::ifstream file(support::reference_dir / "gpu/h200" / name);
  double sum = 0, count = 0;
  for (std::string line; std::getline(file, line);) {
    const json row = json::parse(line);
    const std::string flags = flags_of(row);
    if (flags.empty()) continue;
    std::string shape;
    for (const json& size : row["input"]) shape += (shape.empty() ? "" : "x") + size.dump();
    const std::string common = " --device h200 --type " + row["type"].get<std::string>() + " --input ";
    sum += std::abs(seconds_of(std::string(flags).append(common).append(shape)) / row[key].get<double>() - 1);
    ++count;
  }
  EXPECT_GE(count, 6);
  return sum / count;
}

std::string config_of(const json& row) {
  std::ofstream("gpu_config.json") << row["config"];
  return "gpu_config.json";
}

// These are samples, to be quick. bench/gpu_networks.py takes every row.
TEST(GpuCommand, PredictsTimedInference) {
  SKIP_WITHOUT_REFERENCE();
  const auto flags_of = [](const json& row) -> std::string {
    const std::string name = row["name"];
    if (name == "llama3_1b") return config_of(row) + " --engine pytorch --last-token";
    return name == "resnet18" || name == "mobilenet_v2" ? name + " --engine pytorch" : "";
  };
  EXPECT_LT(mean_error("inference.jsonl", "kernel_seconds", flags_of), 0.12);
}

TEST(GpuCommand, PredictsTimedTraining) {
  SKIP_WITHOUT_REFERENCE();
  const auto flags_of = [](const json& row) -> std::string {
    const std::string name = row["name"];
    if (name != "resnet50" && name != "llama3_1b") return "";
    return (name == "resnet50" ? name : config_of(row)) + " --engine pytorch --train " +
           (row["optimizer"] == "sgd_momentum" ? "momentum" : "adamw") +
           (row.value("autocast", false) ? " --autocast bfloat16" : "") +
           (row.contains("lora_rank") ? " --lora " + row["lora_rank"].dump() : "") +
           (row.value("checkpointing", false) ? " --checkpoint" : "");
  };
  EXPECT_LT(mean_error("training.jsonl", "kernel_seconds", flags_of), 0.12);
}

TEST(GpuCommand, PredictsTimedServing) {
  SKIP_WITHOUT_REFERENCE();
  const auto flags_of = [](const json& row) -> std::string {
    if (row["name"] != "llama3_1b") return "";
    return config_of(row) + " --last-token --flash-attention-2 --dim cached=" + row["cached"].dump();
  };
  EXPECT_LT(mean_error("serving.jsonl", "seconds", flags_of), 0.1);
}

}  // namespace
}  // namespace gpu_command_test
#endif
