// The TensorFlow ops that only rearrange, each as one op of the library.
#include <flopwise/eigen/executor.hpp>

#include "tensorflow/graph_text.hpp"

namespace tf_rearranging_test {
namespace {

using namespace tf_test;
using testing::ElementsAre;

// The result for an input that counts up from 1.
std::vector<double> values_of(const std::string& text, const std::string& op) {
  const Graph graph = read(text);
  EXPECT_EQ(graph.nodes().at(0).op_name(), op);
  EXPECT_EQ(graph.total().flops(), 0);
  EXPECT_EQ(profiler_total(graph), 0);
  NdArray<double> x(graph.tensor(graph.inputs()[0].tensor).spec);
  for (Dim i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i + 1);
  const NdArray<double> y = Executor<double>(graph).run({x})[0];
  return {y.begin(), y.end()};
}

TEST(TensorFlowRearranging, RollAddsUpTheShiftsOfAnAxis) {
  const std::string rolled = ints("s", "3, 1, -1", {3}) + ints("a", "1, 0, -1", {3}) + node("y", "Roll", "x s a");
  EXPECT_THAT(values_of(input("x", {2, 3}) + rolled, "Roll"), ElementsAre(5, 6, 4, 2, 3, 1));
}

TEST(TensorFlowRearranging, RollNeedNotKnowItsShift) {
  const Graph graph = read(input("x", {2, 3}) + input("s", {}, "INT32") + ints("a", "1") + node("y", "Roll", "x s a"));
  EXPECT_TRUE(graph.total().complete);
  EXPECT_THAT(output_shapes(graph), ElementsAre(Sizes{2, 3}));
}

TEST(TensorFlowRearranging, PackIsAStack) {
  EXPECT_THAT(values_of(input("x", {3}) + node("y", "Pack", "x x", attr("axis", "i: -1")), "Stack"),
              ElementsAre(1, 1, 2, 2, 3, 3));
}

// The sizes (2, 3) and (4, 5) are interleaved, and rolled by one.
TEST(TensorFlowRearranging, PackAndRollOfSizesAreFolded) {
  const Graph graph = read(input("x", {120}) + ints("a", "2, 3", {2}) + ints("b", "4, 5", {2}) + ints("n", "4", {1}) +
                           ints("one", "1") + ints("zero", "0") + node("p", "Pack", "a b", attr("axis", "i: 1")) +
                           node("f", "Reshape", "p n") + node("r", "Roll", "f one zero") + node("y", "Reshape", "x r"));
  EXPECT_THAT(output_shapes(graph), ElementsAre(Sizes{5, 2, 4, 3}));
}

// A row of three pixels of two channels; SAME pads its end.
TEST(TensorFlowRearranging, PatchesHaveTheirTapsBeforeTheirChannels) {
  const std::string ones = "list { i: [1, 1, 1, 1] }";
  const std::string window = attr("ksizes", "list { i: [1, 1, 2, 1] }") + attr("strides", ones) + attr("rates", ones);
  const auto patches = [&](const std::string& padding) {
    return node("y", "ExtractImagePatches", "x", window + attr("padding", "s: '" + padding + "'"));
  };
  EXPECT_THAT(values_of(input("x", {1, 1, 3, 2}) + patches("SAME"), "Unfold"),
              ElementsAre(1, 2, 3, 4, 3, 4, 5, 6, 5, 6, 0, 0));
  EXPECT_THAT(output_shapes(read(input("x", {1, 1, 1, 2}) + patches("VALID"))), ElementsAre(Sizes{1, 1, 0, 4}));
}

TEST(TensorFlowRearranging, DepthToSpaceKeepsTheLayout) {
  const std::string spread = node("y", "DepthToSpace", "x", attr("block_size", "i: 2"));
  EXPECT_THAT(values_of(input("x", {1, 1, 2, 4}) + spread, "DepthToSpace"), ElementsAre(1, 2, 5, 6, 3, 4, 7, 8));
}

}  // namespace
}  // namespace tf_rearranging_test
