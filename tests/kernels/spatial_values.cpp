// The kernels that rearrange, cut patches and sample, against what PyTorch and torchvision gave. The results are
// recorded by fixtures/make_spatial.py, with the versions.
#include <gtest/gtest.h>

#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "cases/running.hpp"

namespace spatial_values {
namespace {

using namespace op_cases;

// The inputs, the weights and the result of a case.
std::vector<Values> recorded(const std::string& name) {
  static const auto cases = nlohmann::json::parse(std::ifstream(FLOPWISE_TEST_DIR "/fixtures/spatial.json"));
  std::vector<Values> tensors;
  for (const auto& tensor : cases.at(name))
    tensors.emplace_back(Shape<>(tensor.at("shape").get<std::vector<Dim>>()),
                         tensor.at("values").get<std::vector<double>>());
  return tensors;
}

void expect_equal(const Values& found, const Values& expected) {
  EXPECT_EQ(found.shape(), expected.shape());
  EXPECT_THAT(list_of(found), is_near(list_of(expected), 1e-6));
}

void expect_recorded(const std::string& name, const AnyOp& op, int weights = 0) {
  SCOPED_TRACE(name);
  const std::vector<Values> all = recorded(name);
  const auto result = all.end() - 1;
  expect_equal(outputs_of(op, {all.begin(), result - weights}, {result - weights, result})[0], *result);
}

Values through(const AnyOp& op, const Values& x) { return outputs_of(op, {x})[0]; }

TEST(SpatialValues, RearrangeAsPyTorch) {
  expect_recorded("pixel_shuffle", PixelShuffle(2));
  expect_recorded("pixel_unshuffle", PixelUnshuffle(3));
  expect_recorded("roll", Roll(1, -4).also(-1, 7));
  expect_recorded("stack", Stack{-2});
}

// The second example in the documentation of tf.nn.space_to_depth: a block's pixels follow one another.
TEST(SpatialValues, SpaceToDepthAsTensorFlow) {
  const BlockShuffleOptions last{.layout = Layout::channels_last};
  expect_equal(through(SpaceToDepth(2, last), counting_up({1, 2, 2, 3})), counting_up({1, 1, 1, 12}));
  expect_equal(through(DepthToSpace(2, last), counting_up({1, 1, 1, 12})), counting_up({1, 2, 2, 3}));
  // With the channels first, channel c of pixel p is 4 c + p + 1.
  expect_equal(through(SpaceToDepth(2), counting_up({1, 2, 2, 2})), Values({1, 8, 1, 1}, {1, 5, 2, 6, 3, 7, 4, 8}));
}

TEST(SpatialValues, PatchesAsPyTorch) {
  const PatchOptions<2> options{.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}};
  expect_recorded("unfold", Unfold({2, 3}, options));
  expect_recorded("fold", Fold(Shape{4, 7}, {2, 3}, options));
}

// The pixels are (1, 2), (3, 4) and (5, 6), and the middle one is in both windows.
TEST(SpatialValues, PatchesWithTheChannelsLast) {
  const PatchOptions<1> last{.layout = Layout::channels_last};
  const Values patches({1, 2, 4}, {1, 2, 3, 4, 3, 4, 5, 6});
  expect_equal(through(Unfold<1>(2, last), counting_up({1, 3, 2})), patches);
  expect_equal(through(Fold<1>(Shape{3}, 2, last), patches), Values({1, 3, 2}, {1, 2, 6, 8, 5, 6}));
}

TEST(SpatialValues, ShortTimeTransformAsPyTorch) {
  expect_recorded("stft", STFT(8));
  expect_recorded("stft_window", STFT(12, {.hop = 5, .window_length = 7}));
  expect_recorded("stft_short", STFT(8, {.window_length = 5, .pad_mode = PadMode::constant}));
  expect_recorded("stft_both_sides", STFT(6, {.center = false, .normalized = true, .onesided = false}));
  expect_recorded("stft_odd", STFT(9, {.hop = 4, .onesided = false}));
  const std::vector<Values> usual = recorded("stft");
  expect_equal(through(STFT(8, {.layout = Layout::channels_last}), usual[0]), through(Permute(0, 2, 1, 3), usual[1]));
}

TEST(SpatialValues, GridSampleAsPyTorch) {
  using enum Interpolation;
  using enum GridPadding;
  for (const auto& [mode, mode_name] : {std::pair{nearest, "nearest"}, {linear, "bilinear"}, {cubic, "bicubic"}})
    for (const auto& [padding, name] : {std::pair{zeros, "zeros"}, {border, "border"}, {reflection, "reflection"}})
      for (const bool corners : {false, true})
        expect_recorded(std::string("grid_") + mode_name + "_" + name + (corners ? "_1" : "_0"),
                        GridSample{mode, padding, corners});
  expect_recorded("grid_volume", GridSample{});
}

TEST(SpatialValues, AbsurdPositionsReadNothingOutsideTheImage) {
  using Limits = std::numeric_limits<double>;
  const Values grid({1, 4, 1}, {1e300, -1e300, Limits::infinity(), Limits::quiet_NaN()});
  const auto sampled = [&](const GridSample& op) { return outputs_of(op, {counting_up({1, 1, 3}), grid})[0]; };
  EXPECT_THAT(list_of(sampled({Interpolation::nearest})), is_near({0, 0, 0, 0}));
  const Values edges = sampled({Interpolation::linear, GridPadding::border});
  EXPECT_EQ(edges[0], 3);
  EXPECT_EQ(edges[1], 1);
}

TEST(SpatialValues, RoIAlignAsTorchvision) {
  expect_recorded("roi_align_0", RoIAlign({2, 3}, 2, {.spatial_scale = 0.5}));
  expect_recorded("roi_align_1", RoIAlign({2, 3}, 2, {.spatial_scale = 0.5, .aligned = true}));
}

TEST(SpatialValues, DeformConvAsTorchvision) {
  expect_recorded("deform", DeformConv2D(3, 2), 2);
  expect_recorded(
      "deform_groups",
      DeformConv2D(
          4, 2,
          {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2, .offset_groups = 3, .bias = false}),
      1);
}

// 5 x 5 x 3 windows are more than one tile.
TEST(SpatialValues, DeformConvWithoutOffsetsIsAConvolution) {
  const Values x = counting_up({2, 2, 6, 6, 4});
  const std::vector<Values> weights{counting_up({3, 2, 2, 2, 2}), counting_up(Shape{3})};
  expect_equal(outputs_of(DeformConv3D(3, 2), {x, Values(Shape{2, 24, 5, 5, 3})}, weights)[0],
               outputs_of(Conv3D(3, 2), {x}, weights)[0]);
}

}  // namespace
}  // namespace spatial_values
