// The ONNX ops that are one op of the library each.
#include <gmock/gmock.h>

#include <flopwise/conventions.hpp>
#include <flopwise/eigen/executor.hpp>

#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace onnx_spatial_test {
namespace {

using namespace flopwise;
using namespace onnx_writer;
using testing::ElementsAre;
using Sizes = std::vector<Dim>;

Graph graph_of(const std::string& parts) { return checks::imported(model(parts + output("y"), 19)); }

Strings ops_of(const Graph& graph) {
  Strings names;
  for (const Node& entry : graph.nodes()) names.emplace_back(entry.op_name());
  return names;
}

void expect_ops(const std::string& parts, const Strings& names, const Sizes& result) {
  const Graph graph = graph_of(parts);
  EXPECT_EQ(ops_of(graph), names);
  EXPECT_THAT(checks::output_shapes(graph), ElementsAre(result));
  EXPECT_TRUE(count_as(Convention::tensorflow, graph).complete);
}

TEST(OnnxSpatial, EachIsOneOp) {
  const std::string image = input("x", {"2", "8", "4", "6"}), block = number("blocksize", 2);
  expect_ops(image + node("DepthToSpace", {"x"}, {"y"}, block), {"DepthToSpace"}, {2, 2, 8, 12});
  expect_ops(image + node("DepthToSpace", {"x"}, {"y"}, block + text("mode", "CRD")), {"PixelShuffle"}, {2, 2, 8, 12});
  expect_ops(image + node("SpaceToDepth", {"x"}, {"y"}, block), {"SpaceToDepth"}, {2, 32, 2, 3});
  expect_ops(image + input("g", {"2", "5", "7", "2"}) + node("GridSample", {"x", "g"}, {"y"}), {"GridSample"},
             {2, 8, 5, 7});
  expect_ops(image + input("b", {"3", "4"}) + input("i", {"3"}, int64_type) +
                 node("RoiAlign", {"x", "b", "i"}, {"y"}, number("sampling_ratio", 2) + number("output_width", 5)),
             {"RoIAlign"}, {3, 8, 1, 5});
  expect_ops(
      image + integers("a", {1}, {1}) + node("Unsqueeze", {"x", "a"}, {"u"}) + node("Squeeze", {"u", "a"}, {"y"}),
      {"Unsqueeze", "Squeeze"}, {2, 8, 4, 6});
  expect_ops(input("x", {"2", "40", "1"}) + integers("hop", {}, {8}) + weight("w", {16}) +
                 node("STFT", {"x", "hop", "w"}, {"y"}),
             {"Squeeze", "STFT"}, {2, 4, 9, 2});
}

TEST(OnnxSpatial, TheWindowOfAnStftIsNotTrained) {
  const Graph graph = graph_of(input("x", {"2", "40", "1"}) + integers("hop", {}, {8}) + weight("w", {16}) +
                               node("STFT", {"x", "hop", "w"}, {"y"}));
  EXPECT_EQ(graph.total().params, 0);
  EXPECT_EQ(graph.total().buffers, 16);
  EXPECT_EQ(backward_pass(graph).total.flops(), 0);
}

TEST(OnnxSpatial, DeformConvOwnsItsWeights) {
  const Graph graph =
      graph_of(input("x", {"1", "4", "6", "6"}) + input("o", {"1", "36", "4", "4"}) +
               input("m", {"1", "18", "4", "4"}) + weight("w", {8, 2, 3, 3}) + weight("b", {8}) +
               node("DeformConv", {"x", "w", "o", "b", "m"}, {"y"}, number("group", 2) + number("offset_group", 2)));
  EXPECT_THAT(ops_of(graph), ElementsAre("DeformConv2D"));
  EXPECT_EQ(graph.total().macs, 8 * 16 * 2 * 9);
  EXPECT_EQ(graph.total().params, 8 * 2 * 9 + 8);
  EXPECT_THAT(detail::pytorch_reading(graph, graph.nodes()[0]).why, testing::HasSubstr("sampling"));
}

// Three windows of two taps on a line of three with one pixel of padding before it: (pad, a), (a, b), (b, c).
TEST(OnnxSpatial, Col2ImAddsOverlappingPatches) {
  const Graph graph = graph_of(input("x", {"1", "2", "3"}) + integers("image", {1}, {3}) + integers("block", {1}, {2}) +
                               node("Col2Im", {"x", "image", "block"}, {"y"}, numbers("pads", {1, 0})));
  EXPECT_THAT(ops_of(graph), ElementsAre("Fold"));
  EXPECT_EQ(graph.total().flops(), 6);
  const auto y = Executor<double>(graph).run({NdArray<double>({1, 2, 3}, {1, 2, 3, 10, 20, 30})})[0];
  EXPECT_THAT(std::vector<double>(y.begin(), y.end()), ElementsAre(10 + 2, 20 + 3, 30));
}

// Pixel p of channel c moves to channel 2 p + c.
TEST(OnnxSpatial, BlocksOfAConstantAreFolded) {
  const Graph graph = graph_of(input("x", {"24"}) + integers("c", {1, 2, 2, 2}, {1, 2, 1, 1, 3, 4, 1, 1}) +
                               integers("flat", {1}, {8}) + node("SpaceToDepth", {"c"}, {"d"}, number("blocksize", 2)) +
                               node("Reshape", {"d", "flat"}, {"s"}) + node("Reshape", {"x", "s"}, {"y"}));
  EXPECT_THAT(checks::output_shapes(graph), ElementsAre(Sizes{1, 3, 2, 4, 1, 1, 1, 1}));
}

TEST(OnnxSpatial, AWeightStaysOneThroughAShuffle) {
  const Graph graph =
      graph_of(input("x", {"1", "2", "6", "6"}) + weight("w", {5, 8, 1, 1}) +
               node("DepthToSpace", {"w"}, {"k"}, number("blocksize", 2)) + node("Conv", {"x", "k"}, {"y"}));
  EXPECT_EQ(graph.total().params, 40);
  EXPECT_EQ(graph.total().macs, 5 * 25 * 2 * 4);
}

}  // namespace
}  // namespace onnx_spatial_test
