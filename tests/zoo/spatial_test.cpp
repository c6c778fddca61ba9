// Swin, the U-Net and RetinaNet against real runs in PyTorch 2.16.0 with torchvision 0.29.2. MACs are half of
// FlopCounterMode's FLOPs, and the buffers leave out the batch norms' counters of batches.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <flopwise/zoo.hpp>
#include <vector>

namespace spatial_zoo_test {
namespace {

using namespace flopwise;
using ::testing::HasSubstr;

static_assert(cost(zoo::swin_t(), Shape{1, 3, 224, 224}).macs == 4'490'566'656);
static_assert(cost(zoo::unet(), Shape{1, 3, 256, 256}).macs == 12'071'206'912);
static_assert(cost(zoo::retinanet(), Shape{1, 3, 800, 800}).macs == 151'540'437'248);

struct PeerRun {
  Shape<> input;
  Dim macs;
  std::vector<Shape<>> outputs;
  Dim backward_macs = 0;  // If it was run, from the sum of all outputs.
};

void expect_runs(const auto& model, Dim params, Dim buffers, const std::vector<PeerRun>& runs) {
  for (const PeerRun& run : runs) {
    SCOPED_TRACE(to_string(run.input));
    const Graph graph = trace(model, run.input);
    const Cost total = graph.total();
    EXPECT_EQ(total.params, params);
    EXPECT_EQ(total.buffers, buffers);
    EXPECT_EQ(total.macs, run.macs);
    EXPECT_EQ(cost(model, run.input), total);
    std::vector<Shape<>> outputs;
    for (const Port& port : graph.outputs()) outputs.push_back(graph.tensor(port.tensor).spec.shape);
    EXPECT_EQ(outputs, run.outputs);
    if (run.backward_macs == 0) continue;
    const BackwardPass pass = backward_pass(graph);
    EXPECT_TRUE(pass.complete());
    EXPECT_EQ(pass.total.macs, run.backward_macs);
    EXPECT_EQ(pass.total.params, params);
  }
}

// Only at 224 do the windows fit without padding.
TEST(SpatialZoo, SwinIsTorchvisions) {
  expect_runs(zoo::swin_t(), 28'288'354, 28'812,
              {{{1, 3, 224, 224}, 4'490'566'656, {{1, 1000}}},
               {{2, 3, 256, 256}, 14'690'883'072, {{2, 1000}}},
               {{1, 3, 97, 301}, 3'161'717'760, {{1, 1000}}, 6'315'141'120},
               {{1, 3, 32, 32}, 518'717'184, {{1, 1000}}, 1'037'139'456}});
  // SwinTransformer([4, 4], 16, [1, 3, 2, 2], [1, 2, 4, 8], [4, 4], num_classes=10)
  expect_runs(zoo::swin_t({.depths = {1, 3, 2, 2}, .width = 16, .heads = {1, 2, 4, 8}, .window = 4, .classes = 10}),
              585'689, 2'048, {{{2, 3, 50, 70}, 20'279'808, {{2, 10}}, 40'246'272}});
  const auto params = [](const zoo::SwinOptions<>& o) { return cost(zoo::swin_t(o), Shape{1, 3, 224, 224}).params; };
  EXPECT_EQ(params({.depths = {2, 2, 18, 2}}), 49'606'258);
  EXPECT_EQ(params({.depths = {2, 2, 18, 2}, .width = 128, .heads = {4, 8, 16, 32}}), 87'768'224);
}

// The stages have 56, 28, 14 and 7 positions a side, so the shifted block of the last one has a single window.
TEST(SpatialZoo, SwinRollsOnlyWhereThereAreSeveralWindows) {
  const Graph graph = trace(zoo::swin_t(), Shape{1, 3, 224, 224});
  int rolls = 0;
  for (const Node& node : graph.nodes()) rolls += node.as<Roll<>>() != nullptr ? 1 : 0;
  EXPECT_EQ(rolls, 2 * (1 + 1 + 3));
}

// The peer has the layers of unet.py in mateuszbuda/brain-segmentation-pytorch.
TEST(SpatialZoo, UNetIsThatOfPyTorchHub) {
  expect_runs(zoo::unet(), 7'763'041, 5'888,
              {{{1, 3, 256, 256}, 12'071'206'912, {{1, 1, 256, 256}}},
               {{2, 3, 96, 160}, 5'658'378'240, {{2, 1, 96, 160}}, 11'290'214'400}});
  expect_runs(zoo::unet({.width = 8, .classes = 5}), 486'445, 1'472,
              {{{1, 1, 32, 48}, 17'768'448, {{1, 5, 32, 48}}, 35'426'304}});
}

// The backbone and the head of retinanet_resnet50_fpn(weights=None, weights_backbone=None).
TEST(SpatialZoo, RetinaNetIsTorchvisions) {
  expect_runs(zoo::retinanet(), 34'068'119, 53'120,
              {{{1, 3, 800, 800}, 151'540'437'248, {{1, 120'087, 91}, {1, 120'087, 4}}},
               {{1, 3, 224, 224}, 11'901'941'504, {{1, 9'441, 91}, {1, 9'441, 4}}},
               {{2, 3, 213, 331}, 34'999'928'064, {{2, 13'815, 91}, {2, 13'815, 4}}}});
  // RetinaNet on BackboneWithFPN(ResNet(Bottleneck, [1, 1, 2, 1]), ..., 32, LastLevelP6P7(32, 32))
  expect_runs(zoo::retinanet({.depths = {1, 1, 2, 1}, .pyramid_width = 32, .classes = 5}), 9'391'537, 22'400,
              {{{1, 3, 100, 75}, 325'206'464, {{1, 1'638, 5}, {1, 1'638, 4}}, 632'537'728},
               {{2, 3, 128, 128}, 1'187'638'080, {{2, 3'069, 5}, {2, 3'069, 4}}}});
}

TEST(SpatialZoo, RefusesWhatDescribesNoNetwork) {
  const auto refusal = [](const auto& model, const Shape<>& input = {1, 3, 64, 64}) {
    const auto result = try_cost(model, input);
    return result ? "accepted" : result.error().message();
  };
  EXPECT_THAT(refusal(zoo::swin_t({.width = 100})), HasSubstr("a width of 100 is not divisible by 3 heads"));
  EXPECT_THAT(refusal(zoo::swin_t({.window = 0})), HasSubstr("the window is 0"));
  EXPECT_THAT(refusal(zoo::swin_t(), Shape{3, 64}), HasSubstr("has 2 axes but needs 4"));
  EXPECT_THAT(refusal(zoo::unet({.levels = 17})), HasSubstr("1 to 16 levels, not 17"));
  EXPECT_THAT(refusal(zoo::unet(), {1, 3, 72, 64}), HasSubstr("a side of 72, which is no multiple of 16"));
  EXPECT_THAT(refusal(zoo::retinanet({.anchors = 0})), HasSubstr("not 0"));
  EXPECT_THAT(refusal(zoo::retinanet({.pyramid_width = -1})), HasSubstr("pyramid/level5"));
  EXPECT_THAT(refusal(zoo::retinanet(), Shape{3, 64}), HasSubstr("has 2 axes but needs 4"));
}

}  // namespace
}  // namespace spatial_zoo_test
