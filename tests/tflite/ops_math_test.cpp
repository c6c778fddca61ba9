#include "tflite/ops_checks.hpp"

namespace tflite_math_ops {

using namespace tflite_counting;

TEST(TflitePointwise, BroadcastsAndCountsAFusedActivation) {
  const Model model = one_op("ADD", {floats({4, 1, 3}), floats({5, 1})}, {{0, 1}});
  EXPECT_EQ(inferred(model), (Dims{4, 5, 3}));
  EXPECT_EQ(cost_of(model).adds, 4 * 5 * 3);
  EXPECT_EQ(cost_of(model).compares, 4 * 5 * 3);
  EXPECT_EQ(cost_of(one_op("ADD_N", {floats({7}), floats({7}), floats({7})})).adds, 2 * 7);
  EXPECT_THAT(error_of(one_op("MUL", {floats({4}), floats({5})})), HasSubstr("(MUL)"));
  EXPECT_THAT(error_of(one_op("MUL", {floats({4})})), HasSubstr("lacks input 1"));
}

TEST(TflitePointwise, Selects) {
  EXPECT_EQ(inferred(one_op("SELECT", {flags({2}), floats({2, 3}), floats({2, 3})})), (Dims{2, 3}));
  EXPECT_EQ(inferred(one_op("SELECT", {flags({1}), floats({}), floats({1})})), Dims{});
  EXPECT_EQ(inferred(one_op("SELECT_V2", {flags({3}), floats({2, 1}), floats({})})), (Dims{2, 3}));
}

TEST(TfliteMath, Reduces) {
  const Model twice = one_op("SUM", {floats({2, 4, 3}), list({1, -2})});
  EXPECT_EQ(inferred(twice), (Dims{2, 3}));
  EXPECT_EQ(cost_of(twice).adds, 2 * 4 * 3);
  EXPECT_EQ(inferred(one_op("MEAN", {floats({2, 4, 3}), list({1, 2})}, {{0, 1}})), (Dims{2, 1, 1}));
  EXPECT_EQ(inferred(one_op("ARG_MAX", {floats({2, 4, 3}), number(1)}, {}, {Type::int64})), (Dims{2, 3}));
  EXPECT_EQ(inferred(one_op("TOPK_V2", {floats({2, 9}), number(4)}, {}, {Type::float32, Type::int32}), 1),
            (Dims{2, 4}));
  EXPECT_EQ(cost_of(one_op("CUMSUM", {floats({2, 9}), number(1)})).adds, 2 * 9);
}

TEST(TfliteMath, ResizesAndScatters) {
  for (const char* op : {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"})
    EXPECT_EQ(inferred(one_op(op, {floats({1, 4, 6, 3}), list({9, 5})})), (Dims{1, 9, 5, 3}));
  EXPECT_EQ(inferred(one_op("SCATTER_ND", {indices({4, 1}), floats({4, 6}), list({5, 6})})), (Dims{5, 6}));
  EXPECT_EQ(inferred(one_op("UNSORTED_SEGMENT_MAX", {floats({4, 6}), indices({4}), number(3)})), (Dims{3, 6}));
  EXPECT_EQ(inferred(one_op("SEGMENT_SUM", {floats({4, 6}), list({0, 0, 1, 1})})), (Dims{2, 6}));
}

TEST(TfliteMath, SizesThatDependOnDataGoOnAtTheirBound) {
  const Graph segments = counted(one_op("SEGMENT_SUM", {floats({4, 6}), indices({4})}));
  EXPECT_EQ(result_shape(segments), (Dims{4, 6}));
  EXPECT_TRUE(segments.assumes_worst_case());
  const Graph found = counted(one_op("WHERE", {flags({4, 6})}, {}, {Type::int64}));
  EXPECT_EQ(result_shape(found), (Dims{4 * 6, 2}));
  EXPECT_TRUE(found.assumes_worst_case());
}

TEST(TfliteMath, AnOpWithoutAFormulaIsListedAndHasItsShapes) {
  const Operand text{{3, 1}, {}, Type::string}, words{{5}, {}, Type::string};
  const std::pair<Model, Dims> cases[] = {
      {one_op("NON_MAX_SUPPRESSION_V4", {floats({12, 4}), floats({12}), number(5), floats({}), floats({})}, {},
              {Type::int32, Type::int32}),
       {5}},
      {one_op("UNIQUE", {floats({7})}, {}, {Type::float32, Type::int32}), {7}},
      {one_op("MULTINOMIAL", {floats({2, 9}), number(3)}, {}, {Type::int64}), {2, 3}},
      {one_op("EQUAL", {text, words}, {}, {Type::boolean}), {3, 5}}};
  for (const auto& [model, shape] : cases) {
    const Graph graph = counted(model);
    EXPECT_EQ(graph.uncounted().size(), 1U);
    EXPECT_EQ(result_shape(graph), shape);
  }
}

using TfliteNorm = TfliteModel;

TEST_F(TfliteNorm, AnEpsilonIsNoBiasWhateverItsAxes) {
  const int sum = main.apply("ADD", {main.input("energy", {1, 1, 1}), weight({1, 1, 1})});
  EXPECT_EQ(ending_in("LOGISTIC", {sum}).total().params, 1);
  main.ops.pop_back();
  EXPECT_EQ(ending_in("RSQRT", {sum}).total().params, 0);
}

TEST_F(TfliteNorm, ItsScaleIsAParameterInAnotherSignatureToo) {
  Subgraph& other = model.subgraph();
  const int scaled = other.apply("MUL", {other.input("x", {1, 64}), model.zeros(other, "scale", {64})});
  other.outputs = {other.apply("MUL", {scaled, model.zeros(other, "half", {1})})};
  EXPECT_EQ(ending_in("MUL", {main.input("x", {1, 16}), weight({16})}).total().params, 16 + 64);
}

using TfliteSpectrum = TfliteModel;

TEST_F(TfliteSpectrum, HasHalfTheBinsAndOneMore) {
  const int frames = main.input("frames", {5, 1, 400});
  const int spectrum = main.apply("RFFT2D", {frames, model.integers(main, {1, 512})}, {}, Type::complex64);
  const int rows = main.apply("RESHAPE", {spectrum, model.integers(main, {5, -1})}, {}, Type::complex64);
  const Graph graph = ending_in("COMPLEX_ABS", {rows});
  EXPECT_EQ(result_shape(graph), (Dims{5, 512 / 2 + 1}));
  EXPECT_EQ(graph.total().transcendentals, 5 * 257);
  EXPECT_TRUE(graph.total().complete);
}

}  // namespace tflite_math_ops
