// Counts that follow from the shapes, among them those that other counters are known to get wrong.
#include <gtest/gtest.h>

#include <flopwise/flopwise.hpp>
#include <string>

namespace {

using namespace flopwise;

TEST(SequenceCounts, FusedAndGroupedAttention) {
  constexpr Shape x{1, 12, 64, 64};
  static_assert(cost(Attention(), x, x, x).macs == 6'291'456);
  EXPECT_EQ(cost(Attention(), x, x, x).bytes_read, 3 * x.elements() * 4);
  EXPECT_EQ(cost(Attention(), x, x, x).bytes_written, x.elements() * 4);
  for (const Dim groups : {1, 8, 32}) {
    const Shape kv{1, groups, 128, 64};
    EXPECT_EQ(cost(Attention(), Shape{1, 32, 128, 64}, kv, kv).macs, 67'108'864);
  }
}

TEST(SequenceCounts, AnAttentionLayerHasWeights) {
  const Cost layer = cost(MultiHeadAttention(1), Shape{1, 1000, 100});
  EXPECT_EQ(layer.macs, 240'000'000);
  EXPECT_EQ(layer.params, 40'400);
  const Cost cross =
      cost(MultiHeadAttention(4, {.kv_heads = 2, .head_size = 3, .bias = false}), Shape{1, 5, 10}, Shape{1, 7, 9});
  EXPECT_EQ(cross.params, 10 * 12 + 2 * 9 * 6 + 12 * 10);
  EXPECT_EQ(cross.macs, 5 * 10 * 12 + 2 * 7 * 9 * 6 + 4 * 5 * 7 * (3 + 3) + 5 * 12 * 10);
}

TEST(SequenceCounts, MasksLeaveTheVisiblePairs) {
  const auto pairs = [](const AttentionOptions<>& options, Dim queries, Dim keys) {
    return cost(Attention(options), Shape{queries, 1}, Shape{keys, 1}, Shape{keys, 1}).macs / 2;
  };
  EXPECT_EQ(pairs({Causal::top_left}, 8, 8), 36);
  EXPECT_EQ(pairs({Causal::top_left}, 2, 5), 3);
  EXPECT_EQ(pairs({Causal::bottom_right}, 2, 5), 9);
  EXPECT_EQ(pairs({Causal::top_left, 512}, 2048, 2048), 917'760);
  EXPECT_EQ(pairs({.window = 2}, 4, 4), 2 + 3 + 3 + 2);
  constexpr Dim huge = Dim{1} << 40;
  EXPECT_EQ(pairs({Causal::top_left}, huge, huge), Count(huge / 2) * (huge + 1));
}

TEST(SequenceCounts, TheCacheIsSizedByKeyValueHeads) {
  const auto step = [](const AttentionOptions<>& options) {
    const Shape kv{1, 8, 1, 128};
    return cost(with_types({.state = ElementType::float16}, Attention(options)), Shape{1, 32, 1, 128}, kv, kv);
  };
  constexpr Dim position = Dim{2} * 8 * 128 * 2;
  const Cost whole = step({.causal = Causal::top_left, .cached = 4095});
  EXPECT_EQ(whole.state_bytes, 16'777'216);
  EXPECT_EQ(whole.macs, 32 * 4096 * 2 * 128);
  EXPECT_EQ(whole.bytes_read, 4095 * position + Dim{32 + 8 + 8} * 128 * 4);
  EXPECT_EQ(whole.bytes_written, position + Dim{32} * 128 * 4);
  EXPECT_EQ(step({.causal = Causal::top_left, .window = 512, .cached = 4095}).state_bytes, 512 * position);
  EXPECT_EQ(step({}).state_bytes, 0);
}

TEST(SequenceCounts, RecurrentLayers) {
  constexpr Shape x{3, 5, 10};
  static_assert(cost(LSTM(20), x).macs == 36'000);
  static_assert(cost(GRU(20), x).macs == 27'000);
  EXPECT_EQ(cost(RNN(20, {.layers = 2, .bidirectional = true}), x).macs, 15 * 2 * (20 * (10 + 20) + 20 * (40 + 20)));
  EXPECT_EQ(output_shape(GRU(20), Shape{5, 10}), (Shape{5, 20}));
}

TEST(SequenceCounts, StreamsKeepState) {
  static_assert(cost(LSTM(20, {.layers = 2, .streaming = true}), Shape{3, 1, 10}).state_bytes == 2 * 2 * 3 * 20 * 4);
  constexpr Cost step = cost(StreamingConv1D(8, 3, {.dilation = 4}), Shape{1, 6, 1});
  static_assert(step.state_bytes == 6 * 2 * 4 * 4);
  EXPECT_EQ(step.macs * 100, cost(Conv1D(8, 3, {.padding = causal, .dilation = 4}), Shape{1, 6, 100}).macs);
}

TEST(SequenceCounts, OnlyActiveExpertsWork) {
  const MixtureOfExperts mixture(14'336, {.experts = 8, .active = 2});
  const Graph graph = trace(mixture, Shape{1, 4096});
  constexpr Dim expert = Dim{3} * 4096 * 14'336;
  EXPECT_EQ(graph.total().macs, 352'354'304);
  EXPECT_EQ(graph.total().params, 1'409'318'912);
  EXPECT_EQ(active_params(graph), 2 * expert + Dim{8} * 4096);
  for (const auto& [tokens, read] : {std::pair{1, 2}, {3, 6}, {4, 8}, {100, 8}})
    EXPECT_EQ(cost(mixture.experts, Shape{tokens, 4096}, Shape{tokens, 8}).bytes_read,
              4 * (read * expert + Dim{tokens} * (4096 + 8)));
}

TEST(SequenceCounts, AnEmbeddingReadsOnlyItsRows) {
  const Cost lookup = cost(Embedding(1000, 16), TensorSpec(Shape{2, 3}, ElementType::int64));
  EXPECT_EQ(lookup.params, 16'000);
  EXPECT_EQ(lookup.bytes_read, 6 * 8 + 6 * 16 * 4);
  EXPECT_EQ(lookup.bytes_written, 6 * 16 * 4);
}

TEST(SequenceCounts, IntegerMacsAreReportedApart) {
  const auto model = [](auto x) {
    return x | Quantize{} | with_types({.weights = ElementType::int8}, Linear(5)) | Dequantize{} | Linear(2);
  };
  const Graph graph = trace(model, Shape{3, 4});
  EXPECT_EQ(graph.total().macs, 3 * 4 * 5 + 3 * 5 * 2);
  EXPECT_EQ(graph.statistic("integer_macs"), Count(3 * 4 * 5));
}

TEST(SequenceCounts, EinsumRunsFromLeftToRight) {
  constexpr Einsum chain("ij,jk,k->i");
  static_assert(cost(chain, Shape{2, 3}, Shape{3, 5}, Shape{5}).macs == 2 * 3 * 5 + 2 * 5);
  EXPECT_EQ(cost(Einsum("k,jk,ij->i"), Shape{5}, Shape{3, 5}, Shape{2, 3}).macs, 3 * 5 + 2 * 3);
  EXPECT_EQ(output_shape(Einsum("ba...A"), Shape{2, 3, 4, 5}), (Shape{4, 5, 3, 2}));
}

TEST(SequenceCounts, EinsumTakesAnyNumberOfOperands) {
  std::string equation = "ij";
  for (int i = 1; i < 40; ++i) equation += ",ij";
  const auto power = [&](auto x) {
    const std::vector copies(40, x);
    return call(Einsum(equation + "->i"), copies);
  };
  EXPECT_EQ(cost(power, Shape{2, 3}).multiplies, 38 * 6);
  EXPECT_EQ(cost(power, Shape{2, 3}).macs, 6);
}

}  // namespace
