// The ops that rearrange, cut patches and sample, as a model uses them: names, errors, memory, gradients, conventions.
#include <gtest/gtest.h>

#include <flopwise/conventions.hpp>
#include <flopwise/model/fuse.hpp>
#include <flopwise/model/memory_profile.hpp>
#include <flopwise/model/retype.hpp>
#include <flopwise/zoo.hpp>

#include "cases/running.hpp"

namespace spatial_counts {
namespace {

using namespace op_cases;
using testing::HasSubstr;

constexpr Dim huge = INT64_MAX;

std::string refusal(const AnyOp& op, const std::vector<TensorSpec<>>& inputs) {
  return error_of([&] { graph_of(op, inputs); });
}

Shape<> shape_after(const AnyOp& op, const std::vector<TensorSpec<>>& inputs) {
  const Graph graph = graph_of(op, inputs);
  return graph.tensor(graph.outputs()[0].tensor).spec.shape;
}

TEST(SpatialOps, SqueezeAndUnsqueezeAreViews) {
  EXPECT_EQ(shape_after(Squeeze(0, -1), {Shape{1, 3, 1, 1}}), (Shape{3, 1}));
  EXPECT_EQ(shape_after(Unsqueeze(0, -1), {Shape{2, 3}}), (Shape{1, 2, 3, 1}));
  constexpr Sequential views{Unsqueeze(1), Squeeze(1)};
  static_assert(cost(views, Shape{2, 3}) == Cost{});
  static_assert(peak_memory(views, Shape{2, 3}) == 2 * 3 * 4);
  static_assert(cost([](auto x) { return call(Stack{}, std::array{x, x, x}); }, Shape{5}).bytes_written == 3 * 5 * 4);
}

TEST(SpatialOps, RefuseBadOptionsAndInputs) {
  const Shape image{1, 4, 6, 6};
  EXPECT_THAT(refusal(Squeeze(1), {image}), HasSubstr("an axis of size 4 cannot be squeezed"));
  EXPECT_THAT(refusal(Squeeze(Axes{}), {image}), HasSubstr("no axis is named"));
  EXPECT_THAT(refusal(Unsqueeze(0, 1, 2, 3, 4), {image}), HasSubstr("more than 8 axes"));
  EXPECT_THAT(refusal(Unsqueeze(0, -6), {image}), HasSubstr("named twice"));
  EXPECT_THAT(refusal(Stack{}, {image, Shape{1, 4, 6, 5}}), HasSubstr("sizes 6 and 5 differ"));
  EXPECT_THAT(refusal(Roll(4, 1), {image}), HasSubstr("axis 4 is out of range"));
  EXPECT_THAT(refusal(PixelShuffle(0), {image}), HasSubstr("the side of a block is 0"));
  EXPECT_THAT(refusal(PixelShuffle(3), {image}), HasSubstr("4 channels are not divisible by the 9 elements"));
  EXPECT_THAT(refusal(SpaceToDepth(4), {image}), HasSubstr("side of 6 is not divisible into blocks of 4"));
  EXPECT_THAT(refusal(DepthToSpace(huge), {image}), HasSubstr("past 2^63"));
  EXPECT_THAT(refusal(Unfold(7), {image}), HasSubstr("a window of 7 is larger"));
  EXPECT_THAT(refusal(Unfold(Dim{1} << 40, {.padding = same}), {image}), HasSubstr("past 2^63"));
  EXPECT_THAT(refusal(Fold(Shape{6, 6}, 3), {Shape{1, 18, 15}}), HasSubstr("15 patches, but the image has 16"));
  EXPECT_THAT(refusal(Fold(Shape{6, 6}, 3), {Shape{1, 10, 16}}), HasSubstr("not divisible by the 9 taps"));
  EXPECT_THAT(refusal(Fold(Shape{6}, 3), {Shape{1, 9, 4}}), HasSubstr("1 sides are given for 2 spatial axes"));
  EXPECT_THAT(refusal(STFT(3), {Shape{9}}), HasSubstr("the hop is 0"));
  EXPECT_THAT(refusal(STFT(8, {.window_length = 9}), {Shape{99}}), HasSubstr("the window length is 9"));
  EXPECT_THAT(refusal(STFT(8), {Shape{99}, Shape{6}}), HasSubstr("the window has 6 elements"));
  EXPECT_THAT(refusal(STFT(8), {Shape{4}}), HasSubstr("4 samples, but its padding needs 5"));
  EXPECT_THAT(refusal(STFT(8, {.center = false}), {Shape{7}}), HasSubstr("a frame of 8 is longer"));
  EXPECT_THAT(refusal(STFT(huge), {Shape{huge}}), HasSubstr("past 2^63"));
  EXPECT_THAT(refusal(GridSample{}, {image, Shape{1, 2, 2, 3}}), HasSubstr("has 3 coordinates but needs 2"));
  EXPECT_THAT(refusal(GridSample{}, {image, Shape{2, 2, 2, 2}}), HasSubstr("batch sizes 1 and 2"));
  EXPECT_THAT(refusal(RoIAlign(7, -1), {image, Shape{3, 5}}), HasSubstr("the sampling ratio is -1"));
  EXPECT_THAT(refusal(RoIAlign(7, 2), {image, Shape{3, 4}}), HasSubstr("a box has 4 numbers but needs 5"));
  EXPECT_THAT(refusal(RoIAlign(7, huge), {image, Shape{3, 5}}), HasSubstr("does not fit in 128 bits"));
  EXPECT_THAT(refusal(DeformConv2D(8, 3), {image, Shape{1, 9, 4, 4}}), HasSubstr("have 9 channels but need 18"));
  EXPECT_THAT(refusal(DeformConv2D(8, 3), {image, Shape{1, 18, 6, 6}}), HasSubstr("side of 6 where the output has 4"));
  EXPECT_THAT(refusal(DeformConv2D(8, 3, {.offset_groups = 3}), {image, Shape{1, 54, 4, 4}}),
              HasSubstr("not divisible by 3 offset groups"));
}

TEST(Buffers, AreStoredButNeitherTrainedNorActivations) {
  const auto model = [](auto x) { return x * buffer(x, Shape{100}) + parameter(x, Shape{100}); };
  const Shape input{2, 100};
  const Cost total = cost(model, input);
  EXPECT_EQ(total.buffers, 100);
  EXPECT_EQ(total.params, 100);
  EXPECT_EQ(total.weight_bytes, 200 * 4);
  EXPECT_EQ(trace(model, input).total(), total);
  EXPECT_EQ(peak_memory(model, input), 2 * 200 * 4);  // an op's input and its output
  EXPECT_EQ(memory_profile(trace(model, input)).peak, 2 * 200 * 4);
  const Backward backward = backward_cost(model, input);
  EXPECT_EQ(backward.params, 100);
  EXPECT_EQ(backward.multiplies, 0);
  const auto twice = [&](auto x) { return x | repeat(2, share(x, model)); };
  EXPECT_EQ(cost(twice, input).buffers, 100);
}

Backward gradients(const auto& op, const auto&... inputs) {
  return backward_cost({.input_gradients = true}, op, inputs...);
}

TEST(SpatialGradients, OfMovesAddOnlyWhereAValueWasUsedTwice) {
  const Shape image{1, 4, 6, 6};
  EXPECT_EQ(gradients(Sequential{PixelShuffle(2), Roll(2, 1), Unsqueeze(0), Squeeze(0), Stack{}}, image).flops(), 0);
  EXPECT_EQ(gradients(Unfold(3), image).flops(), 4 * 9 * 16);
  EXPECT_EQ(gradients(Fold(Shape{6, 6}, 3), Shape{1, 36, 16}).flops(), 0);
}

// A real transform of 16 points is a complex one of 8, which takes 5 x 8 x 3, and 10 operations for each of 9 bins.
TEST(SpatialGradients, OfTransformsRunThemBackwards) {
  constexpr int line = 5 * 8 * 3 + 9 * 10;
  EXPECT_EQ(gradients(RealFFT(16), Shape{3, 16}).flops(), 3 * line);
  EXPECT_EQ(gradients(InverseRealFFT(16), Shape{9, 2}).flops(), line - 10 + 16);
  const STFT op(16, {.hop = 8, .center = false});  // 3 frames of 32 samples
  EXPECT_EQ(gradients(op, Shape{32}).flops(), 3 * (line + 16));
  const Backward fixed = gradients([&](auto x) { return call(op, x, buffer(x, Shape{16})); }, Shape{32});
  EXPECT_EQ(fixed.flops(), 3 * (line + 2 * 16));
  EXPECT_EQ(fixed.saved_bytes, 0);
  const Backward learned = gradients([&](auto x) { return call(op, x, parameter(x, Shape{16})); }, Shape{32});
  EXPECT_EQ(learned.flops(), 3 * (line + 4 * 16));
  EXPECT_EQ(learned.saved_bytes, 32 * 4);
}

// 10 points on 3 channels. A point's weights take 2 x 4 + 4 operations, and each value 8 for each gradient. Each
// coordinate then sums 4 products, and is scaled.
TEST(SpatialGradients, OfGridSampleGoToTheInputAndTheGrid) {
  const Shape image{1, 3, 6, 6}, grid{1, 2, 5, 2};
  const Backward input = gradients([&](auto x) { return call(GridSample{}, x, buffer(x, grid)); }, image);
  EXPECT_EQ(input.flops(), 10 * 12 + 30 * 8);
  EXPECT_EQ(input.saved_bytes, 0);
  const Backward both = gradients(GridSample{}, image, grid);
  EXPECT_EQ(both.flops(), 10 * 12 + 2 * 30 * 8 + 20 * 9);
  EXPECT_EQ(both.saved_bytes, (108 + 20) * 4);
  EXPECT_EQ(gradients(GridSample{Interpolation::nearest}, image, grid).flops(), 20 * 2 + 30);
}

TEST(SpatialGradients, OfRoIAlignGoToTheImageAlone) {
  const Backward backward = gradients(RoIAlign(1, 1, {.aligned = true}), Shape{1, 3, 6, 6}, Shape{1, 5});
  EXPECT_EQ(backward.flops(), 12 + 2 * 4 + 4 + 3 * (1 + 8));  // the box, two coordinates, four weights, the channels
  EXPECT_EQ(backward.bytes_written, 108 * 4);
  EXPECT_EQ(backward.saved_bytes, 5 * 4);
}

// 16 windows of 9 taps are 144 points, and on 4 channels 576 values. A point's weights take 2 x 3 + 4 operations.
TEST(SpatialGradients, OfDeformConvAreTwoContractionsAndTheSampling) {
  const Shape image{1, 4, 6, 6}, offsets{1, 18, 4, 4}, mask{1, 9, 4, 4};
  const DeformConv2D op(8, 3);
  const Backward weights = backward_cost(op, image, offsets);
  EXPECT_EQ(weights.macs, 8 * 576);
  EXPECT_EQ(weights.params, 8 * 4 * 9 + 8);
  EXPECT_EQ(weights.flops() - 2 * weights.macs, 8 * 16 + 144 * 10 + 576 * 8);
  const Backward all = gradients(op, image, offsets, mask);
  EXPECT_EQ(all.macs, 2 * 8 * 576);
  EXPECT_EQ(all.flops() - 2 * all.macs, 8 * 16 + 144 * 10 + 3 * 576 * 8 + 288 * 8 + 576 * 4);
  EXPECT_EQ(all.saved_bytes, (144 + 288 + 144) * 4);
}

TEST(SpatialConventions, EveryToolHasAFigure) {
  const Shape image{2, 4, 6, 6};
  const auto under = [](Convention convention, const Graph& graph) {
    const ConventionCount count = count_as(convention, graph);
    EXPECT_TRUE(count.complete);
    return count.flops;
  };
  for (const Interpolation mode : {Interpolation::nearest, Interpolation::linear, Interpolation::cubic}) {
    const Graph sampled = graph_of(GridSample{mode}, {image, Shape{2, 5, 7, 2}});
    EXPECT_EQ(under(Convention::fvcore, sampled), 4 * 2 * 4 * 5 * 7);
    EXPECT_EQ(under(Convention::pytorch, sampled), 0);
    EXPECT_EQ(under(Convention::tensorflow, sampled), sampled.total().flops());
  }
  const Graph deformed = graph_of(DeformConv2D(8, 3), {image, Shape{2, 18, 4, 4}});
  EXPECT_EQ(under(Convention::fvcore, deformed), 2 * 8 * 16 * 4 * 9);
  EXPECT_EQ(under(Convention::pytorch, deformed), 2 * 2 * 8 * 16 * 4 * 9);
  EXPECT_EQ(under(Convention::tensorflow, deformed), deformed.total().flops());
  EXPECT_EQ(under(Convention::tensorflow, graph_of(STFT(8, {.center = false}), {Shape{12}, Shape{8}})), 3 * 8);
  EXPECT_EQ(under(Convention::tensorflow, graph_of(Fold(Shape{6, 6}, 3), {Shape{1, 9, 16}})), 0);
  EXPECT_EQ(under(Convention::fvcore, graph_of(RoIAlign(2, 2), {image, Shape{3, 5}})), 0);
}

// The norm becomes a bias, and the activation writes no tensor of its own.
TEST(SpatialFusing, ANormFoldsIntoADeformableConvolution) {
  const Sequential model{DeformConv2D(8, 3, {.bias = false}), BatchNorm{}, ReLU{}};
  const Graph fused = fuse(trace(model, Shape{1, 4, 6, 6}, Shape{1, 18, 4, 4}));
  EXPECT_EQ(fused.total().params, 8 * 4 * 9 + 8);
  EXPECT_EQ(fused.total().buffers, 0);
  EXPECT_EQ(fused.total().bytes_written, 8 * 16 * 4);
  const Validation result = validate(fused);
  EXPECT_TRUE(result.ok()) << result.message();
}

TEST(SpatialRetyping, GivesWhatTracingInThoseTypesDoes) {
  const auto model = [](auto x) {
    x = x | PixelShuffle(2) | Roll(2, 1) | Unfold(3) | Fold(Shape{6, 6}, 3);
    x = call(DeformConv2D(8, 3), x, buffer(x, Shape{1, 18, 4, 4}));
    return call(Stack{}, x, call(GridSample{}, x, parameter(x, Shape{1, 4, 4, 2}))) | Squeeze(1);
  };
  const ElementTypes half{.weights = ElementType::float16, .activations = ElementType::float16};
  const Shape image{1, 8, 3, 3};
  EXPECT_EQ(retyped(trace(model, image), half).total(), trace(with_types(half, model), image).total());
}

TEST(SpatialZooValidates, AtSmallSizes) {
  const Shape image{1, 3, 36, 20};
  for (const Graph& graph :
       {trace(zoo::swin_t({.depths = {2, 2, 2, 2}, .width = 2, .heads = {1, 2, 2, 4}, .window = 3, .classes = 5}),
              image),
        trace(zoo::unet({.levels = 2, .width = 2}), image),
        trace(zoo::retinanet({.depths = {1, 1, 1, 1}, .widths = {1, 2, 2, 3}, .pyramid_width = 3, .classes = 2}),
              image)}) {
    const Validation result = validate(graph);
    EXPECT_TRUE(result.ok()) << result.message();
    EXPECT_EQ(result.executed_flops(), graph.total().flops());
    EXPECT_EQ(result.peak_activation_bytes, memory_profile(graph).peak);
  }
}

}  // namespace
}  // namespace spatial_counts
