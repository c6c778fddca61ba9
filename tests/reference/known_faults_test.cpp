// Cases that other FLOP counters have been reported to get wrong, each with its neighbours.
#include <gtest/gtest.h>

#include <flopwise/flopwise.hpp>

namespace {

using namespace flopwise;

TEST(KnownFaults, TransposedConvolutionIsSizedFromItsInput) {
  for (const int stride : {1, 2, 5})
    EXPECT_EQ(cost(ConvTranspose2D(1, 2, {.stride = stride}), Shape{1, 3, 2, 2}).macs, 48);
  EXPECT_EQ(cost(ConvTranspose2D(384, 2, {.stride = 2}), Shape{6, 192, 30, 96}).macs, 5'096'079'360);
}

TEST(KnownFaults, GroupsDivideTheWork) {
  EXPECT_EQ(cost(DepthwiseConv2D(3, {.padding = 1}), Shape{1, 8, 8, 8}).macs, 4'608);
  for (const int groups : {1, 2, 4, 8})
    EXPECT_EQ(cost(Conv2D(8, 3, {.padding = 1, .groups = groups}), Shape{1, 8, 8, 8}).macs, 4'608 * 8 / groups);
}

TEST(KnownFaults, TransposesHoldInABatchedProduct) {
  EXPECT_EQ(cost(MatMul{.transpose_a = true}, Shape{2, 16, 25}, Shape{2, 16, 9}).macs, 7'200);
  EXPECT_EQ(cost(MatMul{.transpose_b = true}, Shape{2, 25, 16}, Shape{2, 9, 16}).macs, 7'200);
  EXPECT_EQ(cost(MatMul{true, true}, Shape{16, 25}, Shape{2, 9, 16}).macs, 7'200);
}

TEST(KnownFaults, MacsAndFlopsAreKeptApart) {
  const Cost product = cost(MatMul{}, Shape{25, 16}, Shape{16, 9});
  EXPECT_EQ(product.macs, 3'600);
  EXPECT_EQ(product.flops(), 7'200);
}

TEST(KnownFaults, LinearCountsEveryLeadingAxis) {
  for (const Shape<>& input : {Shape{1, 22528, 64}, Shape{22528, 64}, Shape{2, 11, 32, 32, 64}})
    EXPECT_EQ(cost(Linear(256), input).macs, 369'098'752);
}

TEST(KnownFaults, BroadcastingAlignsTheLastAxes) {
  const auto product = [](auto a, auto b) { return a * b; };
  EXPECT_EQ(cost(product, Shape{2, 3, 4}, Shape{4}).multiplies, 24);
  EXPECT_EQ(cost(product, Shape{8}, Shape{2, 8}).multiplies, 16);
  EXPECT_EQ(cost(product, Shape{5, 1}, Shape{1, 7}).multiplies, 35);
  EXPECT_FALSE(try_cost(product, Shape{2, 3, 4}, Shape{2}));
}

TEST(KnownFaults, TheBranchTakenIsCounted) {
  for (const bool condition : {false, true}) {
    const auto model = [=](auto a, auto b) { return (condition ? a - b : a * b) + b; };
    EXPECT_EQ(cost(model, Shape{3, 4}, Shape{3, 4}).flops(), 24);
  }
}

TEST(KnownFaults, TiedWeightsCountOnceAndWorkEveryTime) {
  const auto tied = [](auto x) {
    const auto table = parameter(x, Shape{50'000, 384});
    return call(MatMul{}, call(MatMul{.transpose_b = true}, x, table), table);
  };
  for (const Cost& total : {cost(tied, Shape{1, 384}), Cost(trace(tied, Shape{1, 384}).total())}) {
    EXPECT_EQ(total.params, 19'200'000);
    EXPECT_EQ(total.macs, 2 * 19'200'000);
  }
}

TEST(KnownFaults, CountsPass32Bits) {
  const Conv2D conv(4, 4, {.padding = same, .bias = false});
  EXPECT_EQ(cost(conv, Shape{1, 16, 1024, 1024}).flops(), 2'147'483'648);
  EXPECT_EQ(cost(conv, Shape{1 << 20, 16, 1024, 1024}).flops(), Dim{1} << 51);
}

TEST(KnownFaults, AnUnknownSizeIsNeverANumber) {
  EXPECT_EQ(cost(Linear(256), Shape{2, 73}).flops(), 75'264);
  EXPECT_EQ(cost(MatMul{}, Extents<dynamic, 16>{7}, Shape{16, 9}).flops(), 7 * 288);
  EXPECT_FALSE(try_cost(Linear(256), Shape{-1, 73}));
}

TEST(KnownFaults, LayerNormPaysForItsStatistics) {
  // Per element: mean, centring, variance (2), scaling, weight, bias. Per row: 3 divides, an add and a root.
  EXPECT_EQ(cost(LayerNorm{}, Shape{4, 64}).flops(), 4 * 64 * 7 + 4 * 5);
  EXPECT_EQ(cost(BatchNorm{}, Shape{4, 64}).flops(), 4 * 64 * 2);
}

TEST(KnownFaults, ResizeKeepsBatchAndChannels) {
  const Shape input{8, 3, 32, 32};
  const ResizeOptions linear{.mode = Interpolation::linear};
  EXPECT_EQ(output_shape(Resize(Shape{64, 64}), input).elements(), 98'304);
  EXPECT_EQ(output_shape(Upsample(2), input).elements(), 98'304);
  EXPECT_EQ(cost(Resize(Shape{64, 64}, linear), input).multiplies, 4 * 98'304);
  EXPECT_EQ(cost(Upsample(2, linear), input).multiplies, 4 * 98'304);
}

TEST(KnownFaults, QuantizedConvolutionIsCounted) {
  const auto conv = with_types({.weights = ElementType::int8}, Conv2D(3, 3, {.bias = false}));
  EXPECT_EQ(cost(conv, Shape{1, 2, 4, 4}).macs, 216);
  EXPECT_EQ(cost(conv, Shape{1, 2, 4, 4}).weight_bytes, 54);
}

}  // namespace
