#include "tflite/ops_checks.hpp"

namespace tflite_layout_ops {

using namespace tflite_counting;

TEST(TfliteLayout, Reshapes) {
  EXPECT_EQ(inferred(one_op("RESHAPE", {floats({2, 6}), list({3, -1})})), (Dims{3, 4}));
  EXPECT_EQ(inferred(one_op("RESHAPE", {floats({2, 6})}, {{0, Ints{-1, 2}}})), (Dims{6, 2}));
  EXPECT_EQ(inferred(one_op("RESHAPE", {floats({1, 1})}, {{0, Ints{0}}})), Dims{});
  EXPECT_EQ(inferred(one_op("RESHAPE", {floats({2, 0}), list({0, -1})})), (Dims{0, 2}));
  EXPECT_EQ(inferred(one_op("SQUEEZE", {floats({1, 2, 1})})), Dims{2});
  EXPECT_EQ(inferred(one_op("SQUEEZE", {floats({1, 2, 1})}, {{0, Ints{-1}}})), (Dims{1, 2}));
  EXPECT_EQ(inferred(one_op("EXPAND_DIMS", {floats({2, 3}), number(-2)})), (Dims{2, 1, 3}));
  EXPECT_THAT(error_of(one_op("RESHAPE", {floats({2, 6}), list({5, 2})})), HasSubstr("12 elements"));
}

TEST(TfliteLayout, JoinsAndSplits) {
  const std::vector two{Type::float32, Type::float32};
  EXPECT_EQ(inferred(one_op("CONCATENATION", {floats({2, 3}), floats({2, 4})}, {{0, -1}})), (Dims{2, 3 + 4}));
  EXPECT_EQ(inferred(one_op("PACK", {floats({4, 3}), floats({4, 3})}, {{0, 2}, {1, 1}})), (Dims{4, 2, 3}));
  EXPECT_EQ(inferred(one_op("UNPACK", {floats({4, 2, 3})}, {{0, 2}, {1, 1}}, two), 1), (Dims{4, 3}));
  EXPECT_THAT(error_of(one_op("UNPACK", {floats({4, 5, 3})}, {{0, 2}, {1, 1}}, two)), HasSubstr("2 results built in"));
  EXPECT_EQ(inferred(one_op("SPLIT", {number(1), floats({4, 6})}, {{0, 2}}, two), 1), (Dims{4, 3}));
  EXPECT_EQ(inferred(one_op("SPLIT_V", {floats({4, 6}), list({1, -1}), number(1)}, {{0, 2}}, two), 1), (Dims{4, 5}));
}

TEST(TfliteLayout, PadsAndBlocks) {
  for (const char* op : {"PAD", "MIRROR_PAD"})
    EXPECT_EQ(inferred(one_op(op, {floats({4, 6}), table({2, 2}, {1, 2, 0, 3})})), (Dims{1 + 4 + 2, 6 + 3}));
  const Operand block = list({2, 3}), margins = table({2, 2}, {0, 0, 1, 0});
  EXPECT_EQ(inferred(one_op("SPACE_TO_BATCH_ND", {floats({2, 6, 8, 4}), block, margins})), (Dims{2 * 6, 3, 3, 4}));
  EXPECT_EQ(inferred(one_op("BATCH_TO_SPACE_ND", {floats({12, 3, 3, 4}), block, margins})), (Dims{2, 6, 8, 4}));
  EXPECT_EQ(inferred(one_op("SPACE_TO_DEPTH", {floats({1, 6, 8, 3})}, {{0, 2}})), (Dims{1, 3, 4, 12}));
  EXPECT_EQ(inferred(one_op("DEPTH_TO_SPACE", {floats({1, 3, 4, 12})}, {{0, 2}})), (Dims{1, 6, 8, 3}));
  EXPECT_EQ(inferred(one_op("TILE", {floats({2, 3}), list({2, 4})})), (Dims{4, 12}));
}

TEST(TfliteLayout, Lookups) {
  const Operand x = floats({2, 5, 3});
  EXPECT_EQ(inferred(one_op("GATHER", {x, indices({2, 4})}, {{0, 1}})), (Dims{2, 2, 4, 3}));
  EXPECT_EQ(inferred(one_op("GATHER", {x, indices({2, 4})}, {{0, -2}, {1, -1}})), (Dims{2, 4, 3}));
  EXPECT_EQ(inferred(one_op("GATHER_ND", {x, indices({7, 2})})), (Dims{7, 3}));
  EXPECT_EQ(inferred(one_op("ONE_HOT", {indices({2, 4}), number(6), floats({}), floats({})}, {{0, 1}})),
            (Dims{2, 6, 4}));
  EXPECT_EQ(inferred(one_op("MATRIX_DIAG", {x})), (Dims{2, 5, 3, 3}));
}

TEST(TfliteLayout, TheResultFollowsFromEveryInput) {
  for (const Model& model : {one_op("MATRIX_SET_DIAG", {floats({2, 5, 3}), floats({2, 3})}),
                             one_op("REVERSE_SEQUENCE", {floats({2, 5, 3}), indices({2})}, {{0, 1}, {1, 0}})}) {
    const Graph graph = counted(model).pruned();
    bool reads_second = false;
    for (const Node& node : graph.nodes())
      node.for_each_source([&](TensorId id) { reads_second = reads_second || id == graph.inputs()[1].tensor; });
    EXPECT_TRUE(reads_second);
    EXPECT_EQ(result_shape(graph), (Dims{2, 5, 3}));
  }
}

TEST(TfliteSlices, MasksMeanPythonsIndexing) {
  const auto sliced = [](const Ints& begin, const Ints& end, const Ints& steps, const Options& masks) {
    return inferred(one_op("STRIDED_SLICE", {floats({4, 6, 8}), list(begin), list(end), list(steps)}, masks));
  };
  EXPECT_EQ(sliced({1, -5}, {100, -1}, {1, 3}, {}), (Dims{3, 2, 8}));                             // [1:100, -5:-1:3]
  EXPECT_EQ(sliced({0, 4}, {0, 0}, {1, -2}, {{0, 1}, {1, 3}}), (Dims{4, 3, 8}));                  // [:, 4::-2]
  EXPECT_EQ(sliced({0, 0, 1}, {0, 0, 2}, {1, 1, 1}, {{2, 1}, {3, 2}, {4, 4}}), (Dims{4, 6, 1}));  // [..., None, 1]
}

TEST(TfliteSlices, OffsetsAloneGiveTheLength) {
  const auto sliced = [](const Operand& begin, const Ints& spans, const Ints& steps) {
    return one_op("STRIDED_SLICE", {floats({4, 8}), begin, list(spans), list(steps)}, {{5, 1}});
  };
  EXPECT_EQ(inferred(sliced(list({1, 2}), {2, 5}, {1, 2})), (Dims{2, 3}));
  EXPECT_EQ(inferred(sliced(indices({2}), {2, -5}, {1, -2})), (Dims{2, 3}));
  EXPECT_THAT(obstacle_of(sliced(indices({2}), {5, 1}, {1, 1})), HasSubstr("past the end"));
}

/// A slice of 4 x 6 x 8 at a position that is an input of the model.
struct TfliteSliceAt : TfliteModel {
  int x = main.input("x", {4, 6, 8}), position = main.input("position", {}, Type::int32);

  int at(int value) { return model.integer(main, value); }
  int after(int distance) { return main.apply("ADD", {position, at(distance)}, {}, Type::int32); }
  int pack(const Ints& entries) { return main.apply("PACK", entries, {}, Type::int32); }
  Graph strided(const Ints& begin, const Ints& end, const Options& masks = {}) {
    return ending_in("STRIDED_SLICE", {x, pack(begin), pack(end), model.integers(main, {1, 1})}, masks);
  }
};

TEST_F(TfliteSliceAt, RunsToTheEndOfOtherAxes) {
  const Graph graph = ending_in("SLICE", {x, pack({at(1), position, at(0)}), model.integers(main, {-1, 2, -1})});
  EXPECT_EQ(result_shape(graph), (Dims{4 - 1, 2, 8}));
  EXPECT_TRUE(graph.total().complete);
  EXPECT_FALSE(graph.assumes_worst_case());
}

TEST_F(TfliteSliceAt, AnIndexCostsTheSameAnywhere) {
  const Graph graph = strided({at(1), position}, {at(3), after(1)}, {{4, 2}});
  EXPECT_EQ(result_shape(graph), (Dims{3 - 1, 8}));
  EXPECT_FALSE(graph.assumes_worst_case());
}

TEST_F(TfliteSliceAt, ARangeOfKnownSpanIsABound) {
  const Graph graph = strided({at(0), after(1)}, {at(4), after(4)});
  EXPECT_EQ(result_shape(graph), (Dims{4, 4 - 1, 8}));
  EXPECT_TRUE(graph.assumes_worst_case());
}

TEST_F(TfliteSliceAt, ALengthThatDependsOnItIsNotGuessed) {
  EXPECT_FALSE(strided({at(0), position}, {at(4), at(6)}).total().complete);
}

TEST_F(TfliteSliceAt, NorIsTheRestOfItsAxis) {
  const int sizes = model.integers(main, {-1, -1, -1});
  EXPECT_FALSE(ending_in("SLICE", {x, pack({at(0), position, at(0)}), sizes}).total().complete);
}

}  // namespace tflite_layout_ops
