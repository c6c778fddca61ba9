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

}  // namespace tflite_stablehlo_ops
