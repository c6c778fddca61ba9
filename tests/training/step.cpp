// A training step's memory and FLOPs, against arithmetic on small models and against PyTorch's MemTracker.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <flopwise/model/fuse.hpp>
#include <flopwise/model/retype.hpp>
#include <flopwise/report.hpp>
#include <flopwise/zoo.hpp>

namespace training_step_test {
namespace {

using namespace flopwise;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr LinearOptions plain{.bias = false};

// 8 samples through 100 -> 50 -> 10, in float32.
Graph two_layers() {
  return trace(Sequential{scope("first", Linear(50, plain)), ReLU{}, scope("second", Linear(10, plain))},
               Shape{8, 100});
}
constexpr Dim first_weights = 100 * 50, second_weights = 50 * 10, all_weights = first_weights + second_weights;

// Four residual blocks of 16 -> 64 -> 16 on 1000 samples.
Graph four_blocks() {
  return trace(
      [](auto x) {
        for (int i = 1; i <= 4; ++i)
          x = x | scope("block", i, [](auto y) { return y + (y | Linear(64, plain) | ReLU{} | Linear(16, plain)); });
        return x;
      },
      Shape{1000, 16});
}

Graph small_llama(ElementType type = ElementType::bfloat16, Dim tokens = 64) {
  const auto model =
      zoo::llama3_8b({.layers = 2, .width = 32, .heads = 4, .kv_heads = 2, .hidden = 48, .vocabulary = 5000});
  return trace(with_types({type, type, type}, model), TensorSpec<>(Shape{1, tokens}, ElementType::int64));
}

Count phase_macs(const TrainingStep& step, StepPhase phase) {
  Count macs;
  for (const StepMoment& moment : step.moments)
    if (moment.phase == phase) macs += step.graph.nodes()[moment.node].cost.macs;
  return macs;
}

TEST(TrainingStep, ThePeakOfTwoLayers) {
  const TrainingStep step = training_step(two_layers());
  // The last gradient is the largest, so the peak comes when all of them are there.
  EXPECT_EQ(step.graph.nodes()[step.moments[step.peak_moment].node].name, "first/Linear");
  EXPECT_EQ(step.peak().weights, 4 * all_weights);
  EXPECT_EQ(step.peak().optimizer_state, 2 * 4 * all_weights);
  EXPECT_EQ(step.peak().gradients, 4 * all_weights);
  EXPECT_EQ(step.peak().activations, 4 * 8 * 100 + 8 * 8);  // the input and its labels
  EXPECT_EQ(step.peak().temporaries, 4 * 8 * 50);
  EXPECT_EQ(step.backward.total.macs, 8 * (first_weights + 2 * second_weights));
  EXPECT_EQ(step.flops(), step.graph.total().flops() + step.backward.total.flops() + 14 * all_weights);
}

TEST(TrainingStep, EachOptimizerHasItsState) {
  EXPECT_EQ(training_step(two_layers(), {Optimizer::sgd}).peak().optimizer_state, 0);
  EXPECT_EQ(training_step(two_layers(), {Optimizer::momentum}).peak().optimizer_state, 4 * all_weights);
  EXPECT_EQ(training_step(two_layers(), {Optimizer::momentum}).update_flops, 4 * all_weights);
}

TEST(TrainingStep, GradientsAppearOneByOne) {
  const TrainingStep step = training_step(two_layers());
  std::vector<Count> gradients;
  for (const StepMoment& moment : step.moments) gradients.push_back(moment.memory.gradients);
  const Count second = 4 * second_weights, both = 4 * all_weights;
  // Four nodes forward with the loss, the same backward, and the update.
  EXPECT_THAT(gradients, testing::ElementsAre(0, 0, 0, 0, 0, second, second, both, both));
}

TEST(TrainingStep, FrozenLayersHaveNoGradientOrState) {
  const TrainingStep step = training_step(two_layers(), {.frozen = {"^first"}});
  EXPECT_EQ(step.graph.total().params, all_weights);
  EXPECT_EQ(step.backward.total.params, second_weights);
  EXPECT_EQ(step.backward.total.macs, 8 * second_weights);
  EXPECT_EQ(step.peak().optimizer_state, 2 * 4 * second_weights);
}

TEST(TrainingStep, ATiedWeightIsFrozenAndCountedOnce) {
  const Graph graph = trace(zoo::gpt2({.layers = 1, .width = 8, .heads = 2, .hidden = 16, .vocabulary = 1000}),
                            TensorSpec<>(Shape{1, 4}, ElementType::int64));
  const Count params = graph.total().params;
  EXPECT_EQ(training_step(graph).moments.back().memory.gradients, 4 * params);
  EXPECT_EQ(training_step(graph, {.frozen = {"^embedding"}}).backward.total.params, params - (1000 + 1024) * 8);
}

TEST(TrainingStep, ALossOfTheModelsOwnIsKept) {
  const Graph graph =
      trace([](auto x, auto y) { return call(SquaredError{}, x | Linear(3), y); }, Shape{2, 5}, Shape{2, 3});
  EXPECT_EQ(training_step(graph).graph.nodes().size(), graph.nodes().size());
}

TEST(TrainingStep, AnOutputThatOnlyShowsHiddenStatesGetsNoLoss) {
  const Graph graph = trace(
      [](auto x) {
        const auto hidden = x | Linear(7);
        return std::array{hidden | Permute(1, 0), hidden | Linear(3), hidden | Linear(2)};
      },
      Shape{2, 5});
  EXPECT_THAT(training_step(graph).graph.notes(), testing::Contains(HasSubstr("on 2 of 3 outputs")));
}

TEST(TrainingStep, LayersAreInTrainingMode) {
  const TrainingStep step = training_step(trace(Sequential{Linear(4), BatchNorm{}, Dropout{}}, Shape{8, 2}));
  EXPECT_TRUE(step.graph.nodes()[1].as<BatchNorm>()->training);
  EXPECT_EQ(step.backward.nodes[2].saved_bytes, 8 * 4);  // a byte of mask for each element
  EXPECT_EQ(training_step(small_llama()).graph.total().state_bytes, 0);
}

TEST(TrainingStep, CheckpointsKeepTheirInputsAndRunAgain) {
  const TrainingStep whole = training_step(four_blocks());
  const TrainingStep step = training_step(four_blocks(), {.checkpoint = ""});
  const Count narrow = 4 * 1000 * 16, wide = 4 * 1000 * 64;
  const Count loss = narrow + (8 + 4) * 1000;  // the logits, the labels and a logarithm for each line
  EXPECT_EQ(whole.backward.total.saved_bytes, 4 * (narrow + wide) + loss);
  EXPECT_EQ(step.backward.total.saved_bytes, 4 * narrow + loss);
  // No gradient needs the result of a block's last layer.
  EXPECT_EQ(phase_macs(step, StepPhase::recompute), 4 * 1000 * 16 * 64);
  EXPECT_EQ(step.flops() - whole.flops(), 4 * (2 * 1000 * 16 * 64 + 1000 * 64));
  EXPECT_EQ(whole.peak().total() - step.peak().total(), 3 * wide);
  EXPECT_EQ(phase_macs(training_step(four_blocks(), {.checkpoint = "block[12]"}), StepPhase::recompute),
            2 * 1000 * 16 * 64);
}

TEST(TrainingStep, EachCallOfASharedBlockIsACheckpoint) {
  const Graph graph = trace(
      [](auto x) {
        const auto up = parameter(x, Shape{16, 64}), down = parameter(x, Shape{64, 16});
        for (int i = 0; i < 4; ++i)
          x = x | scope("shared", [&](auto y) { return y + call(MatMul{}, call(MatMul{}, y, up) | ReLU{}, down); });
        return x;
      },
      Shape{1000, 16});
  EXPECT_EQ(training_step(graph, {.checkpoint = "shared"}).backward.total.saved_bytes,
            training_step(four_blocks(), {.checkpoint = ""}).backward.total.saved_bytes);
}

TEST(TrainingStep, RepeatedBlocksAreNotStages) {
  const TrainingStep step = training_step(trace(zoo::resnet18(), Shape{1, 3, 32, 32}), {.checkpoint = ""});
  EXPECT_THAT(step.graph.notes(), testing::Contains(HasSubstr("recomputes 8 scopes")));
}

TEST(TrainingStep, LoraAdaptsTheFourProjections) {
  const Graph graph = small_llama();
  const TrainingStep step = training_step(graph, {.lora = 4});
  const Count adapters = 2 * 4 * (2 * (32 + 32) + 2 * (32 + 16));
  EXPECT_EQ(step.backward.total.params, adapters);
  EXPECT_EQ(step.graph.total().params, graph.total().params + adapters);
  EXPECT_EQ(step.graph.total().macs, graph.total().macs + 64 * adapters);
  EXPECT_EQ(step.peak().optimizer_state, 2 * 2 * adapters);
  EXPECT_EQ(training_step(graph, {.lora = 4, .lora_layers = "mlp/down"}).backward.total.params, 2 * 4 * (48 + 32));
}

TEST(TrainingStep, AutocastKeepsMastersAndCopies) {
  const Graph narrow = retyped(two_layers(), {.weights = ElementType::bfloat16});
  const TrainingStep step = training_step(narrow, {.autocast = ElementType::bfloat16});
  EXPECT_EQ(step.graph.total().weight_bytes, 4 * all_weights);
  EXPECT_EQ(step.peak().optimizer_state, 2 * 4 * all_weights);
  // At the loss: only the second layer's copy is still needed, with bfloat16 input, hidden units and logits.
  const auto at_loss = std::ranges::find(step.moments, StepPhase::backward, &StepMoment::phase)->memory;
  EXPECT_EQ(at_loss.weights, 4 * all_weights + 2 * second_weights);
  EXPECT_EQ(at_loss.activations, 4 * 8 * 100 + 8 * 8 + 2 * 8 * (100 + 50 + 10 + 1));
}

TEST(TrainingStep, OnlyUnfusedAttentionGrowsWithTheSquare) {
  const auto saved = [](Dim tokens, bool scores) {
    return training_step(small_llama(ElementType::float32, tokens), {.keep_scores = scores}).backward.total.saved_bytes;
  };
  EXPECT_EQ(saved(128, false), 2 * saved(64, false));
  EXPECT_EQ(saved(128, true) - 2 * saved(64, true), 2 * 4 * 4 * (128 * 128 - 2 * 64 * 64));  // layers, heads, bytes
  // Each visible pair has one more product of the head's size.
  EXPECT_EQ(training_step(small_llama()).recomputed.macs, 2 * 4 * (64 * 65 / 2) * 8);
  EXPECT_EQ(training_step(small_llama(), {.keep_scores = true}).recomputed_flops(), 0);
}

TEST(TrainingStep, PyTorchHoldsThreeFloat32CopiesOfTheLogits) {
  const Count logits = 64 * 5000;
  const StepMemory fused = training_step(small_llama()).peak();
  const StepMemory pytorch = training_step(small_llama(), {.engine = Execution::pytorch}).peak();
  EXPECT_EQ(fused.temporaries / logits, 2);
  EXPECT_EQ((pytorch.activations + pytorch.temporaries) / logits, 12);
}

TEST(TrainingStep, PyTorchKeepsAMaskAndRepeatedKeysForAWindow) {
  const auto saved = [](Dim window) {
    const MultiHeadAttention attention(4, {.kv_heads = 1, .causal = Causal::top_left, .window = window});
    return training_step(trace(attention, Shape{2, 100, 32}), {.engine = Execution::pytorch})
        .backward.total.saved_bytes;
  };
  EXPECT_EQ(saved(10) - saved(1000), 4 * 2 * 100 * (100 + 3 * 2 * 8));
}

TEST(TrainingStep, EachLevelOfShardingDividesOneMorePart) {
  const auto at_update = [](Sharding level) {
    const StepMemory memory = training_step(four_blocks(), {.shards = 8, .sharded = level}).moments.back().memory;
    return std::vector{memory.optimizer_state, memory.gradients, memory.weights};
  };
  const Count whole = 4 * 4 * 2 * 16 * 64;
  EXPECT_THAT(at_update(Sharding::optimizer), testing::ElementsAre(2 * whole / 8, whole, whole));
  EXPECT_THAT(at_update(Sharding::gradients), testing::ElementsAre(2 * whole / 8, whole / 8, whole));
  EXPECT_THAT(at_update(Sharding::weights), testing::ElementsAre(2 * whole / 8, whole / 8, whole / 8));
  // One of the four blocks is whole while it runs.
  EXPECT_EQ(training_step(four_blocks(), {.shards = 8, .sharded = Sharding::weights}).peak().weights,
            whole / 8 + whole / 4);
}

TEST(TrainingStep, RefusesWhatWouldBeASilentNoOp) {
  const auto refusal = [](const Graph& graph, const TrainingOptions& options, const char* words) {
    EXPECT_THAT([&] { static_cast<void>(training_step(graph, options)); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refusal(two_layers(), {.frozen = {"third"}}, "no trained weight");
  refusal(two_layers(), {.frozen = {"first", "third"}}, "no trained weight");
  refusal(fuse(two_layers()), {}, "fused for inference");
  refusal(two_layers(), {.frozen = {"."}}, "no weight to train");
  refusal(two_layers(), {.checkpoint = ""}, "no numbered blocks");
  refusal(two_layers(), {.checkpoint = "third"}, "no scope");
  refusal(two_layers(), {.lora = 4}, "beside attention");
  refusal(two_layers(), {.lora = 4, .lora_layers = "third"}, "no linear layer");
  refusal(two_layers(), {.lora = 0}, "at least 1");
  refusal(two_layers(), {.shards = 0}, "at least 1");
  refusal(two_layers(), {.autocast = ElementType::int8}, "float16 or bfloat16");
  refusal(retyped(two_layers(), {.weights = ElementType::int4}), {}, "is quantized");
  refusal(trace(zoo::gpt2({.layers = 1, .cached = 5}), TensorSpec<>(Shape{1, 1}, ElementType::int64)), {}, "no cache");
}

struct Triple {
  static constexpr const char* name = "Triple";
  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements());
  }
};
void backward_rule(const Triple& /*op*/, BackwardStep& step) { step.keep(1000); }

TEST(TrainingStep, AnOpWithoutARuleMakesItIncomplete) {
  const Graph graph = trace(Sequential{Linear(4), Triple{}}, Shape{2, 3});
  EXPECT_FALSE(training_step(graph).complete());
  EXPECT_FALSE(report(graph, {.train = TrainingOptions{}}).complete());
  EXPECT_THAT(to_string(report(graph, {.train = TrainingOptions{}})), testing::ContainsRegex("Total memory +>= "));
  const TrainingStep step = training_step<Triple>(graph);
  EXPECT_TRUE(step.complete());
  EXPECT_EQ(step.backward.nodes[1].saved_bytes, 4 * 1000);
}

TEST(TrainingStep, ReportsShowThePartsAndThePlot) {
  Graph graph = two_layers();
  graph.set_name("<b>&");
  const auto written = [&](Format format) {
    return to_string(report(graph, {.format = format, .train = TrainingOptions{}}));
  };
  const Count peak = 4 * 4 * all_weights + 4 * 8 * 150 + 8 * 8;
  EXPECT_EQ(report(graph, {.train = TrainingOptions{}}).totals().find("memory_bytes"), peak);
  EXPECT_THAT(written(Format::json), HasSubstr("\"optimizer_state\": 44000"));
  EXPECT_THAT(written(Format::table), HasSubstr("the step's peak: backward of first/Linear"));
  EXPECT_THAT(written(Format::html), HasSubstr("<svg id=\"step\""));
  EXPECT_THAT(written(Format::svg), HasSubstr("<title>&lt;b&gt;&amp;: memory over a training step"));
  EXPECT_THROW(static_cast<void>(report(graph, {.format = Format::svg})), Error);
}

TEST(LargestFitting, AgreesWithCountingUp) {
  std::mt19937 random(17);
  const auto below = [&](Dim end) { return std::uniform_int_distribution<Dim>(0, end - 1)(random); };
  for (int trial = 0; trial < 300; ++trial) {
    // A fixed part, a square, and a cache that stops growing at a window, in steps of a page.
    const Dim fixed = below(5000), square = below(2), window = 1 + below(900), page = 1 + below(40);
    const Dim longest = 1 + below(3000), limit = below(200'000);
    const auto bytes = [&](Dim size) {
      return fixed + square * size * size + 50 * (std::min(size, window) / page * page);
    };
    Dim expected = 0;
    while (expected < longest && bytes(expected + 1) <= limit) ++expected;
    int calls = 0;
    const FittingSize found = largest_fitting(limit, 1 + below(longest), [&](Dim size) -> std::optional<Count> {
      ++calls;
      return size <= longest ? std::optional<Count>(bytes(size)) : std::nullopt;
    });
    EXPECT_EQ(found.size, expected) << trial;
    EXPECT_EQ(found.bound, expected == longest ? FitBound::model : FitBound::memory) << trial;
    EXPECT_LE(calls, 120) << trial;
  }
  EXPECT_EQ(largest_fitting(10, 1, [](Dim) { return std::optional<Count>(7); }).bound, FitBound::none);
}

}  // namespace
}  // namespace training_step_test
