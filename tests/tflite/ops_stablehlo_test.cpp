#include "tflite/ops_checks.hpp"

namespace tflite_stablehlo_ops {

using namespace tflite_counting;

/// Adds subgraph 1, which applies each of the `ops` to two scalars.
Model with_body(Model model, const std::vector<std::string>& ops) {
  Subgraph& body = model.subgraph();
  const int a = body.input("a", {}), b = body.input("b", {});
  body.outputs = {b};
  for (const std::string& op : ops) body.outputs = {body.apply(op, {a, body.outputs[0]})};
  return model;
}

TEST(TfliteStablehlo, GatherPutsTheAxesOfItsSlicesAtTheOffsets) {
  const auto gathered = [](const Longs& offsets, const Longs& sizes) {
    return one_op("STABLEHLO_GATHER", {floats({9, 6, 8}), indices({7, 1, 5})},
                  {{0, offsets}, {1, Longs{0}}, {2, Longs{0}}, {3, std::int64_t{1}}, {4, sizes}});
  };
  EXPECT_EQ(inferred(gathered({0, 3}, {1, 2, 3})), (Dims{2, 7, 5, 3}));
  EXPECT_THAT(error_of(gathered({0, 4}, {1, 2, 3})), HasSubstr("do not place"));
  EXPECT_THAT(error_of(gathered({0, 3}, {1, 7, 3})), HasSubstr("do not fit"));
  EXPECT_THAT(error_of(gathered({0, 3}, {1, 2})), HasSubstr("needs 3"));
}

TEST(TfliteStablehlo, ScatterDoesWhatItsBodyDoes) {
  const Model model = one_op("STABLEHLO_SCATTER", {floats({5, 4}), indices({3, 1}), floats({3, 4})}, {{6, 1}});
  EXPECT_EQ(inferred(with_body(model, {})), (Dims{5, 4}));
  EXPECT_EQ(cost_of(with_body(model, {})).adds, 0);
  EXPECT_EQ(cost_of(with_body(model, {"STABLEHLO_ADD"})).adds, 3 * 4);
  EXPECT_THAT(obstacle_of(with_body(model, {"ADD", "MUL"})), HasSubstr("joins elements"));
  EXPECT_THAT(error_of(model), HasSubstr("subgraph 1"));
}

TEST(TfliteStablehlo, PadsBetweenElementsAndCrops) {
  const Options amounts{{0, Longs{1, -1}}, {1, Longs{2, 0}}, {2, Longs{0, 2}}};
  EXPECT_EQ(inferred(one_op("STABLEHLO_PAD", {floats({4, 3}), floats({})}, amounts)),
            (Dims{1 + 4 + 2, -1 + 3 + 2 * 2}));
  EXPECT_EQ(inferred(one_op("DILATE", {floats({4, 3}), list({1, 3}), floats({})})), (Dims{4, 3 + 2 * 2}));
}

TEST(TfliteStablehlo, ReducesEachWindow) {
  const Options window{{0, Longs{3, 2}}, {1, Longs{2, 1}}, {3, Longs{1, 2}}, {4, Longs{1, 1, 0, 0}}, {5, 1}};
  const Model general =
      with_body(one_op("STABLEHLO_REDUCE_WINDOW", {floats({7, 6}), floats({})}, window), {"STABLEHLO_MAXIMUM"});
  EXPECT_EQ(inferred(general), (Dims{(1 + 7 + 1 - 3) / 2 + 1, 6 - 2}));
  EXPECT_EQ(cost_of(general).compares, 4 * 4 * (3 * 2));

  const auto plain = [](int function, int stride) {
    return one_op("REDUCE_WINDOW", {floats({7}), floats({}), list({3}), list({stride}), list({1})}, {{0, function}});
  };
  EXPECT_EQ(cost_of(plain(1, 2)).adds, 3 * 3);
  EXPECT_THAT(obstacle_of(plain(7, 2)), HasSubstr("joins elements"));
  EXPECT_THAT(error_of(plain(1, 0)), HasSubstr("must be positive"));
}

TEST(TfliteStablehlo, ReducesAsItsBodyDoes) {
  const Model model = one_op("STABLEHLO_REDUCE", {floats({5, 4, 3}), floats({})}, {{0, Longs{0, 2}}, {1, 1}});
  EXPECT_EQ(inferred(with_body(model, {"STABLEHLO_MAXIMUM"})), Dims{4});
  EXPECT_EQ(cost_of(with_body(model, {"STABLEHLO_MAXIMUM"})).compares, 5 * 4 * 3);
  EXPECT_THAT(obstacle_of(with_body(model, {"ADD", "MUL"})), HasSubstr("joins elements"));
}

/// An op on an input and a stored weight.
Model layer(const std::string& op, const Ints& input, const Ints& weight, const Options& options) {
  Model model;
  Subgraph& main = model.subgraph();
  main.outputs = {main.apply(op, {main.input("x", input), model.zeros(main, "w", weight)}, options)};
  return model;
}

/// Of 2 x 9 positions x 4 channels, with a filter of 3 taps x `inputs` x 6 outputs. The result is positions x channels
/// x batch.
Model convolution(int inputs, Options options) {
  const auto axis = [](std::int64_t number) { return number; };
  options.insert({{5, axis(0)}, {6, axis(2)}, {7, Longs{1}}, {8, axis(1)}, {9, axis(2)}, {10, Longs{0}}});
  options.insert({{11, axis(2)}, {12, axis(1)}, {13, Longs{0}}});
  return layer("STABLEHLO_CONVOLUTION", {2, 9, 4}, {3, inputs, 6}, options);
}

TEST(TfliteStablehlo, ConvolvesInAnyLayout) {
  for (const int inputs : {4, 2}) {
    const Model strided = convolution(inputs, {{0, Longs{2}}, {1, Longs{1, 3}}, {3, Longs{2}}});
    EXPECT_EQ(inferred(strided), (Dims{(1 + 9 + 3 - 5) / 2 + 1, 6, 2}));
    EXPECT_EQ(cost_of(strided).macs, (5 * 6 * 2) * (3 * inputs));
    EXPECT_EQ(cost_of(strided).params, 3 * inputs * 6);
  }
  EXPECT_EQ(inferred(convolution(4, {{1, Longs{-2, 1}}})), (Dims{-2 + 9 + 1 - 2, 6, 2}));
  EXPECT_THAT(error_of(convolution(3, {})), HasSubstr("do not fit its filter"));
  EXPECT_THAT(error_of(convolution(4, {{7, Longs{2}}})), HasSubstr("each axis"));
  EXPECT_THAT(error_of(convolution(4, {{2, Longs{0}}})), HasSubstr("must be positive"));
}

TEST(TfliteStablehlo, ADilatedInputMakesATransposedConvolution) {
  for (const int inputs : {4, 2}) {
    const Model spread = convolution(inputs, {{1, Longs{1, 3}}, {2, Longs{2}}});
    EXPECT_EQ(inferred(spread), (Dims{1 + (9 + 8) + 3 - 2, 6, 2}));
    EXPECT_EQ(cost_of(spread).macs, (2 * 9) * (3 * inputs * 6));
    EXPECT_EQ(cost_of(spread).params, 3 * inputs * 6);
  }
  EXPECT_THAT(obstacle_of(convolution(4, {{0, Longs{2}}, {2, Longs{2}}})), HasSubstr("both strides"));
}

TEST(TfliteStablehlo, AProductHasTheBatchAndThenTheFreeAxes) {
  const auto product = [](const Longs& summed) {
    return layer("STABLEHLO_DOT_GENERAL", {5, 2, 3, 4}, {4, 7, 3, 2, 6},
                 {{0, Longs{1}}, {1, Longs{3}}, {2, Longs{2, 3}}, {3, summed}});
  };
  EXPECT_EQ(inferred(product({2, 0})), (Dims{2, 5, 7, 6}));
  EXPECT_EQ(cost_of(product({2, 0})).macs, (2 * 5 * 7 * 6) * (3 * 4));
  EXPECT_EQ(cost_of(product({2, 0})).params, 4 * 7 * 3 * 2 * 6);
  EXPECT_THAT(error_of(product({0, 2})), HasSubstr("that it pairs"));
  EXPECT_THAT(error_of(product({2, 3})), HasSubstr("each axis"));
}

}  // namespace tflite_stablehlo_ops
