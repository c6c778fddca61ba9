// Options, what cannot be counted, and damaged files.
#include "tflite/counting.hpp"

namespace tflite_files {

using namespace tflite_counting;
using testing::Contains;

struct TfliteFile : TfliteModel {
  int x = main.input("x", {1, 4});

  /// A custom op with a result of 1x6, and a layer after it.
  Graph after_custom_op() {
    const int made = main.tensor("made", {1, 6});
    main.op("FlexErf", {x}, {made});
    return ending_in("FULLY_CONNECTED", {made, weight({2, 6})});
  }
};

TEST_F(TfliteFile, CustomOpGoesOnWithItsStoredShapeWhileThatHolds) {
  const Graph graph = after_custom_op();
  ASSERT_EQ(graph.uncounted().size(), 1);
  EXPECT_EQ(graph.uncounted()[0]->source_op, "CUSTOM:FlexErf");
  EXPECT_EQ(graph.total().macs, 12);
  EXPECT_EQ(counted(model, {.batch = 3}).total().macs, 0);
  EXPECT_EQ(counted(model, {.inputs = {{"x", {3, 4}}, {"made", {3, 6}}}}).total().macs, 3 * 12);
}

TEST_F(TfliteFile, CustomOpMayGiveComplexNumbers) {
  const int spectrum = main.tensor("spectrum", {1, 6}, Type::complex64);
  main.op("FlexFFT", {x}, {spectrum});
  const Graph graph = ending_in("FULLY_CONNECTED", {main.apply("COMPLEX_ABS", {spectrum}), weight({2, 6})});
  EXPECT_EQ(graph.uncounted().size(), 1);
  EXPECT_EQ(graph.total().macs, 12);
}

TEST_F(TfliteFile, StoredShapeThatDoesNotFitIsNoFaultOfTheFile) {
  after_custom_op();
  main.at(1).shape = {1, 1};
  main.at(1).signature = {1, -1};
  const Graph graph = counted(model);
  EXPECT_EQ(graph.uncounted().size(), 2);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("set it with --input made=1xN")));
}

TEST_F(TfliteFile, FreeAxesMustBeGiven) {
  main.at(x).signature = {-1, -1};
  main.outputs = {main.apply("TANH", {x})};
  EXPECT_THAT(error_of(model), HasSubstr("is dynamic; set it with --input"));
  EXPECT_EQ(result_shape(counted(model, {.inputs = {{"", {2, 9}}}})), (Dims{2, 9}));
  EXPECT_THAT(error_of(model, {.inputs = {{"y", {2, 9}}}}), HasSubstr("whose inputs are 'x'"));
}

TEST_F(TfliteFile, BatchInAReshapeIsReplaced) {
  ending_in("FULLY_CONNECTED", {main.apply("RESHAPE", {x, model.integers(main, {1, 2, 2})}), weight({3, 2})});
  const Graph graph = counted(model, {.batch = 5});
  EXPECT_EQ(graph.total().macs, 5 * 2 * 3 * 2);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("a batch of 1 built in, which was replaced by 5")));
}

TEST_F(TfliteFile, BatchInASliceIsRefused) {
  ending_in("SLICE", {x, model.integers(main, {0, 0}), model.integers(main, {1, 2})});
  EXPECT_THAT(error_of(model, {.batch = 5}), HasSubstr("has a fixed batch of 1 built in"));
}

TEST_F(TfliteFile, IsCutAtNodesAndTensors) {
  const int hidden = main.tensor("net/act/Relu;net/dense/MatMul;net/dense/BiasAdd");
  main.op("FULLY_CONNECTED", {x, weight({6, 4})}, {hidden});
  EXPECT_EQ(ending_in("FULLY_CONNECTED", {hidden, weight({2, 6})}).total("net/dense").macs, 24);
  EXPECT_EQ(counted(model, {.outputs = {"net/dense/BiasAdd"}}).total().params, 24);
  EXPECT_EQ(counted(model, {.inputs = {{main.at(hidden).name, {3, 6}}}}).total().macs, 3 * 12);
  EXPECT_THAT(error_of(model, {.outputs = {"z"}}), HasSubstr("names no tensor or node"));
}

TEST_F(TfliteFile, UnknownTypeLeavesItsReaderUncounted) {
  const Graph graph = ending_in("FULLY_CONNECTED", {x, weight({3, 4}, Type{99})});
  ASSERT_EQ(graph.uncounted().size(), 1);
  EXPECT_THAT(graph.uncounted()[0]->uncounted, HasSubstr("(99) is not supported"));
}

TEST_F(TfliteFile, WeightsInAnotherFileAreCounted) {
  const int matrix = main.add({.name = "w", .shape = {3, 4}, .external_buffer = 1});
  EXPECT_EQ(ending_in("FULLY_CONNECTED", {x, matrix}).total().params, 12);
}

TEST_F(TfliteFile, NamesEachDamage) {
  const int matrix = weight({3, 4});
  ending_in("FULLY_CONNECTED", {x, matrix});
  const auto after = [&](const auto& damage) {
    Model copy = model;
    damage(copy.subgraphs[0]);
    return error_of(copy);
  };
  EXPECT_THAT(after([&](Subgraph& g) { g.at(matrix).shape = {4, 4}; }), HasSubstr("has a buffer of only 48 bytes"));
  EXPECT_THAT(after([&](Subgraph& g) { g.at(matrix).shape = {4, 3}; }), HasSubstr("(FULLY_CONNECTED): "));
  EXPECT_THAT(after([&](Subgraph& g) { g.at(matrix).buffer = 9; }), HasSubstr("names buffer 9"));
  EXPECT_THAT(after([&](Subgraph& g) { g.at(matrix).buffer = 0; }), HasSubstr("is read before any op makes it"));
  EXPECT_THAT(after([&](Subgraph& g) { g.ops[0].inputs[0] = 40; }), HasSubstr("names tensor 40"));
  EXPECT_THAT(after([&](Subgraph& g) { g.ops[0].outputs[0] = -2; }), HasSubstr("names tensor -2"));
  EXPECT_THAT(after([&](Subgraph& g) { g.inputs[0] = -1; }), HasSubstr("names tensor -1"));
  EXPECT_THAT(after([&](Subgraph& g) { g.outputs[0] = 3; }), HasSubstr("names tensor 3, but has 3"));
  EXPECT_THAT(after([&](Subgraph& g) { g.ops[0].inputs[0] = g.outputs[0]; }), HasSubstr("before any op makes it"));
  EXPECT_THAT(after([&](Subgraph& g) { g.ops[0].inputs = {x}; }), HasSubstr("it lacks input 1"));
  model.signatures = {{"run", 0, {{"in", 8}}}};
  EXPECT_THAT(error_of(model), HasSubstr("names tensor 8"));
  model.signatures = {{"run", 1}};
  EXPECT_THAT(error_of(model), HasSubstr("names subgraph 1"));
  model.metadata = {{"note", 2}};
  EXPECT_THAT(error_of(model), HasSubstr("names buffer 2"));
}

TEST_F(TfliteFile, BufferPastTheFlatBufferMustLieInTheFile) {
  ending_in("FULLY_CONNECTED", {x, weight({3, 4})});
  const auto error_with = [&](std::uint64_t offset, std::uint64_t size) {
    model.buffers_past[1] = {offset, size};
    std::string bytes = model.bytes();
    bytes.resize(2048);
    return error_of(bytes);
  };
  EXPECT_EQ(error_with(2000, 48), "no error");
  EXPECT_THAT(error_with(2001, 48), HasSubstr("a buffer of 48 bytes at 2001 passes its end at 2048"));
  EXPECT_THAT(error_with(2000, 47), HasSubstr("has a buffer of only 47 bytes"));
  // The sums of these wrap around.
  EXPECT_THAT(error_with(2000, ~std::uint64_t{0}), HasSubstr("passes its end"));
  EXPECT_THAT(error_with(~std::uint64_t{0}, 48), HasSubstr("passes its end"));
}

TEST_F(TfliteFile, EveryTruncationIsAnError) {
  ending_in("FULLY_CONNECTED", {x, weight({3, 4})});
  const std::string bytes = model.bytes();
  for (std::size_t size = 8; size < bytes.size(); ++size)
    EXPECT_THAT(error_of(bytes.substr(0, size)), HasSubstr("cut short")) << size;
  for (std::size_t size = 0; size < 8; ++size) EXPECT_NE(error_of(bytes.substr(0, size)), "no error") << size;
}

}  // namespace tflite_files
