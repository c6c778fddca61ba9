// Formulas of files whose ops rearrange and sample. Each is worked out by hand beside it.
#include <gmock/gmock.h>

#include <flopwise/import/formula.hpp>

#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace spatial_file_formula_test {
namespace {

using namespace flopwise;
using namespace onnx_writer;
using testing::ElementsAre;

const Expr b = symbol("B"), h = symbol("H"), w = symbol("W");

ImportedFormula of_onnx(const std::string& graph) {
  const std::string file = model(graph + output("y"), 19);
  return import_formula([&](const ImportOptions& sizes) { return checks::imported(file, sizes); }, {});
}

MATCHER_P(Is, expected, "is " + to_string(Expr(expected))) { return identical(arg, expected); }

const std::string image = input("x", {"B", "4", "H", "W"});

TEST(SpatialFileFormula, BlocksScaleTheSides) {
  const ImportedFormula found =
      of_onnx(image + node("DepthToSpace", {"x"}, {"d"}, number("blocksize", 2)) + node("Relu", {"d"}, {"y"}));
  EXPECT_THAT(found.flops, Is(b * 4 * h * w));
  EXPECT_THAT(found.outputs.at(0).shape, ElementsAre(Is(b), Is(1), Is(h * 2), Is(w * 2)));
}

// A point takes 12 operations, and each of its 4 channels 8.
TEST(SpatialFileFormula, SamplingFollowsTheGrid) {
  const std::string grid = input("g", {"B", "H", "W", "2"});
  EXPECT_THAT(of_onnx(image + grid + node("GridSample", {"x", "g"}, {"y"})).flops, Is(b * h * w * (12 + 4 * 8)));
}

TEST(SpatialFileFormula, DeformConvHasTheMacsOfAConvolution) {
  const ImportedFormula found = of_onnx(image + input("o", {"B", "18", "H", "W"}) + weight("k", {8, 4, 3, 3}) +
                                        node("DeformConv", {"x", "k", "o"}, {"y"}, numbers("pads", {1, 1, 1, 1})));
  EXPECT_THAT(found.macs, Is(b * h * w * 8 * 36));
  EXPECT_THAT(found.params, Is(8 * 36));
}

// The image's sides are read from the input's shape. Each pixel is a patch of 2 channels and 2 taps.
TEST(SpatialFileFormula, Col2ImTakesSidesThatVary) {
  const ImportedFormula found =
      of_onnx(image + integers("flat", {3}, {0, 0, -1}) + integers("block", {2}, {1, 2}) +
              node("Reshape", {"x", "flat"}, {"p"}) + node("Shape", {"x"}, {"sides"}, number("start", 2)) +
              node("Col2Im", {"p", "sides", "block"}, {"y"}, numbers("pads", {0, 1, 0, 0})));
  EXPECT_THAT(found.flops, Is(b * 4 * h * w));
  EXPECT_THAT(found.outputs.at(0).shape, ElementsAre(Is(b), Is(2), Is(h), Is(w)));
}

// A frame of 16 takes 5 x 8 x 3 for half as many complex points, 10 for each of 9 bins, and 16 for the window.
TEST(SpatialFileFormula, FramesFollowTheSignal) {
  const ImportedFormula found = of_onnx(input("x", {"B", "W", "1"}) + integers("hop", {}, {4}) + weight("w", {16}) +
                                        node("STFT", {"x", "hop", "w"}, {"y"}));
  EXPECT_THAT(found.flops, Is(b * (floor_div(w - 16, 4) + 1) * (120 + 90 + 16)));
}

}  // namespace
}  // namespace spatial_file_formula_test
