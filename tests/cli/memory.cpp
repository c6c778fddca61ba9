// Total memory, what fits, and --train, against arithmetic and against peaks measured with PyTorch.
#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "support/paths.hpp"
#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace memory_command_test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

using support::command;

json document(const std::string& arguments) {
  const support::Finished run = command(arguments + " --format json");
  EXPECT_FALSE(run.out.empty()) << arguments << ": " << run.err;
  return json::parse(run.out);
}

// Llama 3 8B in bfloat16: 8,030,261,248 weights, and keys and values of 8 heads of 128 in 32 layers.
constexpr std::int64_t weights = 2 * 8'030'261'248, position = 2 * 2 * 32 * 8 * 128, gib = std::int64_t{1} << 30;
const std::string decoding = "llama3_8b --type bfloat16 --dim cached=";

TEST(MemoryCommand, TheTotalIsTheSumOfItsParts) {
  const json totals = document(decoding + "131072").at("totals");
  EXPECT_EQ(totals.at("memory_bytes"),
            weights + 131'073 * position + totals.at("peak_activation_bytes").get<std::int64_t>());
}

TEST(MemoryCommand, ANoteCountsTheWeightsThatDevicesCopy) {
  // GPT-2 is 768 wide. It has 1,024 positions, 25 norms of two weights, and 24 biases after a sum.
  static_assert(768 * (1024 + 25 * 2 + 24) == 843'264);
  EXPECT_THAT(command("gpt2 --input 1x4 --tensor-parallel 2").out, HasSubstr("a copy of 843,264 other weights"));
}

TEST(MemoryCommand, TheWeightsHaveACapOfTheirOwn) {
  EXPECT_EQ(command(decoding + "8 --max-weights " + std::to_string(weights)).status, 0);
  EXPECT_EQ(command(decoding + "8 --max-weights " + std::to_string(weights - 1)).status, 4);
}

TEST(MemoryCommand, OnlyTheCapOnTheTotalFailsOnWeightsAndCache) {
  const support::Finished passed = command(decoding + "131072 --max-memory 24GiB");
  EXPECT_EQ(passed.status, 0);
  EXPECT_THAT(passed.err, HasSubstr("total memory is 31.0 GiB"));
  EXPECT_THAT(document(decoding + "131072 --max-memory 24GiB").at("notes").dump(), HasSubstr("31.0 GiB"));
  EXPECT_EQ(command(decoding + "131072 --max-memory 32GiB").err, "");
  EXPECT_EQ(command(decoding + "131072 --max-total-memory 24GiB").status, 4);
  EXPECT_EQ(command(decoding + "131072 --max-total-memory 32GiB").status, 0);
  EXPECT_EQ(command(decoding + "1024,131072 --max-total-memory 24GiB").status, 4);
}

TEST(MemoryCommand, NoFilterLetsAModelFit) {
  for (const char* flags : {"--exclude Attention", "--scope 'block1$'", "--batch 4 --per-sample"})
    EXPECT_EQ(command(decoding + "131072 --max-total-memory 24GiB " + flags).status, 4) << flags;
  EXPECT_EQ(command("resnet18 --batch 32 --train adamw --per-sample --max-total-memory 500MiB").status, 4);
}

TEST(MemoryCommand, FilesKeepTheirLimitsAndTheirLoops) {
  SKIP_WITHOUT_REFERENCE();
  const auto file = [](const char* name) { return '\'' + (support::reference_dir / name).string() + '\''; };
  const json fit =
      document(file("onnx/gpt2.onnx") + " --dim sequence=128 --dim batch=2 --max-total-memory 8GiB").at("fit");
  EXPECT_EQ(fit.at("longest_context"), 1024);
  EXPECT_GT(fit.at("largest_batch"), 2);
  EXPECT_THAT(command(file("tensorflow/lenet_training_v1_batch8.meta") + " --train sgd").err,
              HasSubstr("has a backward pass of its own"));
  // Every product has two gradients: those on the carried state of the loops too.
  const json totals = document(file("tensorflow/lstm_keras3_while.pb") + " --batch 8 --train sgd").at("totals");
  EXPECT_EQ(totals.at("backward_macs"), 2 * totals.at("macs").get<std::int64_t>());
}

TEST(MemoryCommand, SaysTheLongestContextAndTheLargestBatch) {
  const json report = document(decoding + "4095 --max-total-memory 24GiB");
  const auto activations = report.at("totals").at("peak_activation_bytes").get<std::int64_t>();
  EXPECT_EQ(report.at("fit").at("longest_context"), (24 * gib - weights - activations) / position);
  EXPECT_EQ(report.at("fit").at("largest_batch"), (24 * gib - weights) / (4096 * position + activations));
  EXPECT_EQ(document(decoding + "1 --max-total-memory 8GiB").at("fit").at("longest_context"), 0);
}

TEST(MemoryCommand, AContextEndsWithTheTableOfPositions) {
  for (const auto& [model, positions] : {std::pair{"gpt2 --input 2x100", 1024}, {"bert_base", 512}}) {
    const json fit = document(model + std::string(" --max-total-memory 80GiB")).at("fit");
    EXPECT_EQ(fit.at("longest_context"), positions);
    EXPECT_EQ(fit.at("longest_context_bound"), "model");
  }
}

TEST(MemoryCommand, TheLargestBatchIsTheLastToPass) {
  const std::string file = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx'";
  for (const std::string& model : {file, file + " --train sgd", std::string("resnet18 --dim S=64 --train adamw")}) {
    const std::string capped = model + " --max-total-memory 300MiB";
    const json fit = document(capped).at("fit");
    EXPECT_FALSE(fit.contains("longest_context"));
    const auto batch = fit.at("largest_batch").get<int>();
    EXPECT_EQ(command(capped + " --batch " + std::to_string(batch) + ',').status, 0) << model;
    EXPECT_EQ(command(capped + " --batch " + std::to_string(batch + 1) + ',').status, 4) << model;
  }
}

TEST(MemoryCommand, TrainingFlagsNeedTrain) {
  for (const char* flags :
       {"--lora 8", "--checkpoint", "--autocast bfloat16", "--train adam", "--train sgd --lora 0",
        "--train sgd --sharded weights", "--train sgd --freeze '('", "--format svg", "--train sgd --fuse"})
    EXPECT_EQ(command(std::string("resnet18 ") + flags).status, 2) << flags;
  EXPECT_THAT(command("resnet18 --train sgd --checkpoint --format svg").out, testing::StartsWith("<svg"));
  EXPECT_THAT(command("diff resnet18 resnet50 --train sgd").out, HasSubstr("step_flops"));
}

// Each row's peak must be met to within `tolerance`.
template <class Flags>
void expect_peaks(const std::filesystem::path& rows, double tolerance, int least_rows, Flags flags_of) {
  std::ifstream lines(rows);
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const json row = json::parse(line);
    const std::string arguments =
        flags_of(row) + " --input " + row.at("input").dump() + " --type " + row.at("type").get<std::string>();
    const json totals = document(arguments).at("totals");
    EXPECT_NEAR(totals.at("memory_bytes").get<double>() / row.at("peak_bytes").get<double>(), 1, tolerance)
        << arguments;
    if (row.contains("params")) {
      EXPECT_EQ(totals.at("params"), row.at("params")) << arguments;
    }
  }
  EXPECT_GE(count, least_rows);
}

TEST(MemoryCommand, AStepPeaksAsMemTrackerSaw) {
  SKIP_WITHOUT_REFERENCE();
  expect_peaks(support::reference_dir / "training_memory.jsonl", 0.01, 27, [](const json& row) {
    return row.at("name").get<std::string>() + " --train " + row.at("optimizer").get<std::string>();
  });
}

TEST(MemoryCommand, AStepPeaksAsOnARealGpu) {
  SKIP_WITHOUT_REFERENCE();
  expect_peaks(support::reference_dir / "gpu/h200/training.jsonl", 0.1, 26, [](const json& row) {
    std::string flags = row.at("library") == "timm" ? "vit_b_16" : row.at("name").get<std::string>();
    if (row.contains("config")) {
      const std::map<std::string, std::string> classes{{"bert", "BertForMaskedLM"},
                                                       {"gpt2", "GPT2LMHeadModel"},
                                                       {"llama", "LlamaForCausalLM"},
                                                       {"qwen3", "Qwen3ForCausalLM"}};
      json config = row.at("config");
      config["architectures"] = json::array({classes.at(config.at("model_type"))});
      flags = "trained_config.json";
      support::write_text_file(flags, config.dump());
    }
    flags += row.at("optimizer") == "sgd_momentum" ? " --train momentum" : " --train adamw";
    if (row.value("autocast", false)) flags += " --autocast bfloat16";
    if (row.value("checkpointing", false)) flags += " --checkpoint";
    if (row.contains("lora_rank")) flags += " --lora " + row.at("lora_rank").dump();
    return flags + " --engine pytorch";
  });
}

}  // namespace
}  // namespace memory_command_test
#endif
