// From ops to kernels: what each engine launches, and that models, graphs and measures agree.
#include <gmock/gmock.h>

#include <string>

#include "flopwise/import/device.hpp"
#include "flopwise/latency.hpp"
#include "flopwise/model/tensor_parallel.hpp"
#include "flopwise/search.hpp"
#include "flopwise/training/step.hpp"
#include "flopwise/zoo/llama.hpp"

namespace gpu_passes_test {
namespace {

using namespace flopwise;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr ElementType half = ElementType::bfloat16;
constexpr ElementTypes halves{half, half, half};
constexpr ElementTypes float8_weights{ElementType::float8, half, half};

// Two equal convolutions, one that differs only in its bias, and one only in its stride.
auto convolutions(const ElementTypes& types) {
  const Conv2D plain(64, 3, {.padding = 1, .bias = false});
  return with_types(types, Sequential{plain, BatchNorm{}, ReLU{}, plain, Conv2D(64, 3, {.padding = 1}), ReLU{},
                                      Conv2D(64, 3, {.stride = 2, .padding = 1, .bias = false})});
}

auto decoder(const ElementTypes& types, Dim cached = 0) {
  return with_types(types, zoo::llama3_8b({.layers = 3, .cached = cached}));
}

TensorSpec<> tokens(Dim batch, Dim count) { return {Shape{batch, count}, ElementType::int64}; }

double seconds_in(const Latency& latency, const std::string& kernel) {
  for (const auto& [name, seconds] : latency.by_kernel)
    if (name == kernel) return seconds;
  return 0;
}

template <class Model>
void expect_one_time(const Device& device, const Model& model, const TensorSpec<>& input) {
  const Latency latency = predict(trace(model, input), device);
  double rows = 0;
  for (const NodeLatency& node : latency.nodes) rows += node.seconds;
  ASSERT_GT(latency.seconds, 0);
  EXPECT_NEAR(rows / latency.seconds, 1, 1e-9);
  EXPECT_NEAR(predict_seconds(device, model, input) / latency.seconds, 1, 1e-9);
  for (const double share : {0.999, 1.001}) {
    const auto budget = Budget{}.limit("seconds", TimeOn(device), share * latency.seconds);
    EXPECT_EQ(check_budget(budget, model, input)->fits(), share > 1);
  }
}

TEST(GpuPasses, AModelItsGraphAndABudgetHaveOneTime) {
  for (const Execution engine : {Execution::fused, Execution::pytorch}) {
    const Device device = builtin_device("h100", engine);
    for (const Dim batch : {1, 64}) {
      expect_one_time(device, convolutions({}), Shape{batch, 64, 56, 56});
      expect_one_time(device, convolutions(halves), Shape{batch, 64, 56, 56});
      expect_one_time(device, decoder(halves), tokens(batch, 100));
      expect_one_time(device, decoder(float8_weights, 500), tokens(batch, 1));
    }
  }
}

// Both take far longer than a pass whose weights stay in the cache, which alone would have them priced as a whole.
TEST(GpuPasses, ALongPassInABudgetIsPricedAsAWhole) {
  const Device device = builtin_device("h100");
  const auto sums = [](auto x) { return x + x + x; };
  const Shape<> gibibyte{16384, 16384};
  // With no kernel to be fused into, each sum reads and writes its tensors.
  EXPECT_GT(std::get<0>(assess(Measures{TimeOn(device)}, sums, gibibyte).values), 2 * 2 * 0x1p30 / 3350e9);
  expect_one_time(device, sums, gibibyte);
  expect_one_time(device, decoder(float8_weights), tokens(8, 1000));
}

TEST(GpuPasses, EachEngineLaunchesItsOwnKernels) {
  const Graph images = trace(convolutions(halves), Shape{8, 64, 56, 56});
  EXPECT_EQ(predict(images, builtin_device("h200")).launches, 4);
  // A bias and two ReLUs, and the three kernels of a batch norm in 16 bits.
  EXPECT_EQ(predict(images, builtin_device("h200", Execution::pytorch)).launches, 4 + 1 + 2 + 3);

  // The lookup, the last norm and the logits. A layer has two norms, two rotations, attention and the gate, beside its
  // seven products. In float8, queries, keys and values are one product, and so are the gate's two inputs.
  const auto launches = [](const ElementTypes& types, Execution engine) {
    return predict(trace(decoder(types), tokens(1, 512)), builtin_device("h200", engine)).launches;
  };
  EXPECT_EQ(launches(halves, Execution::fused), 3 + 3 * (6 + 7));
  EXPECT_EQ(launches(float8_weights, Execution::fused), 3 + 3 * (6 + 4));
  // In transformers a norm is eight kernels and a rotation five. The activation and the two sums run alone.
  EXPECT_EQ(launches(halves, Execution::pytorch), 1 + 8 + 1 + 3 * (2 * 8 + 2 * 5 + 2 + 7 + 3));
}

TEST(GpuPasses, AnOpWithNothingToFuseIntoIsAKernel) {
  const Latency latency = predict(trace(ReLU{}, Shape{1 << 14, 1 << 14}), builtin_device("h100"));
  EXPECT_EQ(latency.launches, 1);
  // 1 GiB in and 1 GiB out, at 3,350 GB/s.
  EXPECT_NEAR(latency.seconds / (0x1p31 / 3350e9), 1.15, 0.15);
}

TEST(GpuPasses, NoFusingBeatsTheBytesOfInputsAndOutputs) {
  const Device device = builtin_device("h100");
  const Shape<> large{1 << 13, 1 << 13};
  EXPECT_GT(predict(trace([](auto a, auto b) { return a + b; }, large, large), device).seconds, 3 * 0x1p28 / 3350e9);
  const auto outer = [](auto a, auto b) { return (a | Linear(1)) - b; };
  EXPECT_GT(predict(trace(outer, Shape{1 << 13, 4}, Shape{1 << 13}), device).seconds, 0x1p28 / 3350e9);
}

TEST(GpuPasses, PositionsBeyondAWindowCostNothing) {
  for (const Execution engine : {Execution::fused, Execution::pytorch}) {
    const auto at = [&](Dim cached) {
      const auto model = with_types(halves, zoo::llama3_8b({.layers = 1, .window = 4096, .cached = cached}));
      return predict_seconds(builtin_device("h100", engine), model, tokens(8, 1));
    };
    EXPECT_DOUBLE_EQ(at(32000), at(4095));
  }
}

TEST(GpuPasses, ASecondTokenOnALongCacheReadsNoMore) {
  const auto attention = [](Dim count) {
    return seconds_in(predict(trace(decoder(halves, 8000), tokens(32, count)), builtin_device("h100")), "attention");
  };
  EXPECT_LT(attention(2), 1.5 * attention(1));
}

TEST(GpuPasses, IntegerProductsAreAGuessButNoSlowerThanWiderOnes) {
  const auto in = [](ElementType type) {
    return predict(trace(with_types({type, type}, Linear(3072)), Shape{8192, 768}), builtin_device("h100"));
  };
  const Latency integers = in(ElementType::int8);
  EXPECT_LT(integers.seconds, in(half).seconds);
  EXPECT_DOUBLE_EQ(integers.guessed_seconds, integers.seconds);
}

TEST(GpuPasses, AnEmptyBatchTakesNoTime) {
  EXPECT_EQ(predict_seconds(builtin_device("h100"), convolutions(halves), Shape{0, 64, 56, 56}), 0);
}

TEST(GpuPasses, ATypeThatTheGpuLacksIsRefused) {
  const auto in = [](ElementType type) { return trace(convolutions({type, type}), Shape{1, 64, 8, 8}); };
  const auto refusal = [&](const char* name, ElementType type) -> std::string {
    try {
      static_cast<void>(predict(in(type), builtin_device(name)));
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal("a100", ElementType::float8), HasSubstr("a100 has no peak for products in float8"));
  EXPECT_THAT(refusal("h100", ElementType::float64), HasSubstr("float64"));
  EXPECT_THAT(refusal("h100", ElementType::int32), HasSubstr("int32"));
  EXPECT_THAT(refusal("h100", ElementType::int4), HasSubstr("int4"));
  EXPECT_EQ(refusal("h100", ElementType::float8), "");
  EXPECT_THROW(static_cast<void>(builtin_device("h300")), Error);
}

TEST(GpuPasses, SaysWhatWasNeverChecked) {
  const Graph images = trace(convolutions(halves), Shape{8, 64, 56, 56});
  EXPECT_THAT(predict(images, builtin_device("a100")).notes, Contains(HasSubstr("from others: convolution (100%)")));
  EXPECT_THAT(predict(images, builtin_device("h200")).notes, Not(Contains(HasSubstr("Never checked"))));
  const Latency sorted = predict(trace(CumSum{}, Shape{1000, 1000}), builtin_device("h200"));
  EXPECT_DOUBLE_EQ(sorted.guessed_seconds, sorted.seconds);
  EXPECT_GT(sorted.seconds, 0);
}

TEST(GpuPasses, ExchangesTakeAtLeastTheirBytesOverTheLink) {
  const Graph whole = trace(decoder(halves), tokens(1, 4096));
  const Latency latency = predict(tensor_parallel(whole, 4), builtin_device("h100"));
  // Two sums a layer and one after the lookup, of 4096 x 4096 values; then each device gets three quarters of the
  // logits.
  const double bytes = 2 * (7 * 4096.0 * 4096 + 0.75 * 4096 * 128256);
  EXPECT_GT(seconds_in(latency, "exchange"), 0.7 * bytes / 450e9);
  EXPECT_LT(seconds_in(latency, "exchange"), 3 * bytes / 450e9);
  EXPECT_EQ(seconds_in(predict(whole, builtin_device("h100")), "exchange"), 0);
}

TEST(GpuPasses, AStepHasTwoGradientsForEachProduct) {
  const Graph graph = trace(decoder(halves), tokens(4, 1024));
  const Device device = builtin_device("h200");
  const auto step = [&](const TrainingOptions& options) { return predict(training_step(graph, options), device); };
  const Latency full = step({}), adapted = step({.lora = 8}), recomputed = step({.checkpoint = ""});
  const double forward = seconds_in(full, "linear");
  EXPECT_NEAR(seconds_in(full, "linear backward") / forward, 2, 0.2);
  EXPECT_NEAR(seconds_in(adapted, "linear backward") / forward, 1, 0.2);
  EXPECT_GT(seconds_in(recomputed, "linear"), 1.3 * forward);
  // AdamW reads four tensors and writes three.
  EXPECT_GT(seconds_in(full, "update"), 7 * graph.total().weight_bytes.to_double() / 4800e9);
  EXPECT_LT(seconds_in(adapted, "update"), seconds_in(full, "update") / 100);
  double rows = 0;
  for (const NodeLatency& node : full.nodes) rows += node.seconds;
  EXPECT_NEAR(rows / full.seconds, 1, 1e-9);
  EXPECT_THROW(static_cast<void>(predict(training_step(graph), Device{"sheet", {1e12, 1e12}})), Error);
}

TEST(GpuPasses, AGpuSurvivesItsFile) {
  for (const Device& device : {builtin_device("l40s"), gpu_device("L4", {.float32 = 30.3e12, .bandwidth = 300e9})})
    EXPECT_EQ(parse_device(device_json(device)), device);
}

}  // namespace
}  // namespace gpu_passes_test
