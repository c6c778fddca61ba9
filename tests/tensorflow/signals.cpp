// Complex numbers, transforms, audio, and nodes whose cost or size the file does not tell.
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph_text.hpp"
#include "support/paths.hpp"

namespace tf_test {
namespace signal_tests {
namespace {

const std::filesystem::path folder = std::filesystem::path(FLOPWISE_TEST_DIR) / "fixtures";

// See fixtures/make_signals.py.
nlohmann::json recorded(const char* key) { return nlohmann::json::parse(std::ifstream(folder / "signals.json"))[key]; }

Graph expect_recorded_shapes(const char* group) {
  ImportOptions options;
  std::vector<Sizes> shapes;
  const nlohmann::json outputs = recorded(group);
  for (const auto& [name, shape] : outputs.items()) {
    options.outputs.push_back(name);
    shapes.push_back(shape.get<Sizes>());
  }
  Graph graph = import_tensorflow(folder / "signals.pb", options);
  EXPECT_EQ(output_shapes(graph), shapes);
  return graph;
}

TEST(TensorFlowSignals, CountedOpsHaveTensorFlowsShapes) {
  EXPECT_EQ(first_uncounted(expect_recorded_shapes("priced")), "");
}

TEST(TensorFlowSignals, UncountedOpsHaveTensorFlowsShapes) {
  EXPECT_FALSE(expect_recorded_shapes("unpriced").total().complete);
}

TEST(TensorFlowSignals, AComplexMacIsFourRealOnes) {
  const std::string w =
      node("w", "Const", "", attr("value", "tensor { dtype: DT_COMPLEX64 tensor_shape { " + axes({7, 2}) + "} }"));
  const Graph graph =
      read(input("z", {3, 7}, "COMPLEX64") + w + node("y", "MatMul", "z w", attr("T", "type: DT_COMPLEX64")));
  EXPECT_TRUE(graph.total().complete);
  EXPECT_EQ(graph.total().macs, 4 * (3 * 7 * 2));
  EXPECT_EQ(graph.total().params, 2 * (7 * 2));
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{3, 2}, {3, 2}}));
}

TEST(TensorFlowSignals, ComplexArithmeticIsCountedByItsParts) {
  const auto flops = [](const std::string& op, const std::string& inputs) {
    return read(input("z", {5}, "COMPLEX128") + node("y", op, inputs)).total().flops();
  };
  EXPECT_EQ(flops("AddV2", "z z"), 2 * 5);
  EXPECT_EQ(flops("Mul", "z z"), (4 + 2) * 5);
  EXPECT_EQ(flops("RealDiv", "z z"), (6 + 3 + 2) * 5);
  EXPECT_EQ(flops("ComplexAbs", "z"), (3 + 1) * 5);
  EXPECT_THAT(first_uncounted(read(input("z", {5}, "COMPLEX64") + node("y", "Tanh", "z"))), HasSubstr("complex"));
}

TEST(TensorFlowSignals, ATransformOverTwoAxesIsOneAlongEach) {
  EXPECT_EQ(read(input("z", {3, 8, 32}, "COMPLEX64") + node("y", "FFT2D", "z")).total().flops(),
            3 * 5 * (8 * 32) * (3 + 5));
}

TEST(TensorFlowSignals, TheAudioFrontEndHasTheManualsFormulas) {
  const Graph graph =
      read(input("wav", {}, "STRING") +
           node("a/x", "DecodeWav", "wav", attr("desired_samples", "i: 500") + attr("desired_channels", "i: 1")) +
           node("s/x", "AudioSpectrogram", "a/x", attr("window_size", "i: 100") + attr("stride", "i: 50")) +
           node("m/x", "Mfcc", "s/x a/x:1"));
  constexpr Dim frames = 9, bins = 65, transform = 5 * 64 * 6 + 10 * bins;
  EXPECT_TRUE(graph.total().complete);
  EXPECT_EQ(graph.total().params, 0);
  EXPECT_EQ(graph.total("a").flops(), 500);
  EXPECT_EQ(graph.total("s").flops(), frames * (100 + transform + 5 * bins));
  EXPECT_EQ(graph.total("m").flops(), frames * (5 * bins + 2 * 40 + 2 * 40 * 13));
}

std::string dense_after(const std::string& x) { return weight("w", {2, 5}) + node("y", "MatMul", x + " w"); }

TEST(TensorFlowSignals, RecordedShapesAreUsedOnlyForTheInputsThatTheyWereInferredFor) {
  const std::string text =
      input("x", {3, 4}) +
      node("odd", "Custom", "x", attr("_output_shapes", "list { shape { " + axes({3, 2}) + "} }")) + dense_after("odd");
  EXPECT_EQ(read(text).total().macs, 3 * 2 * 5);
  EXPECT_FALSE(read(text).total().complete);
  EXPECT_EQ(read(text, {.inputs = {{"x", {3, 9}}}}).total().macs, 0);
}

TEST(TensorFlowSignals, WhereGoesOnAtItsBoundOrAtTheGivenSize) {
  const std::string text = input("x", {3, 4}) + node("r", "Relu", "x") + node("at", "Where", "r") +
                           node("f", "Cast", "at", attr("DstT", "type: DT_FLOAT")) + dense_after("f");
  const Graph bounded = read(text), given = read(text, {.inputs = {{"at", {7, 2}}}});
  EXPECT_EQ(bounded.total().macs, 12 * 2 * 5);
  EXPECT_THAT(bounded.notes(), Contains(HasSubstr("--input at=Nx2")));
  EXPECT_EQ(given.total().macs, 7 * 2 * 5);
  EXPECT_EQ(given.total().compares, 12 + 12);
  EXPECT_THAT(given.notes(), testing::Not(Contains(HasSubstr("upper bound"))));
}

TEST(TensorFlowSignals, AMisfitAtAnUpperBoundIsNotFatal) {
  const Graph graph =
      read(input("x", {3, 4}) + node("at", "Where", "x") + input("k", {5, 2}, "INT64") + node("y", "AddV2", "at k"));
  EXPECT_THAT(first_uncounted(graph), HasSubstr("y: with sizes at their upper bounds"));
}

TEST(TensorFlowSignals, EveryMissingShapeIsNamedInOneRunAndCanBeGivenInAFunction) {
  const std::string body = node("one", "Custom", "a") + node("r", "Relu", "one:out:0") +
                           node("two", "Custom", "r:activations:0") + weight("w", {2, 5}) +
                           node("p", "MatMul", "two:out:0 w:output:0");
  const std::string text =
      input("x", {3}) + function("f", "a", body, "p:product:0") + node("y", "PartitionedCall", "x", calls("f", "f"));
  EXPECT_THAT(read(text).notes(), Contains(HasSubstr("--input one=SHAPE --input two=SHAPE")));
  const Graph given = read(text, {.inputs = {{"one", {6}}, {"two", {4, 2}}}});
  EXPECT_EQ(given.total().flops(), 6 + 2 * (4 * 2 * 5));
  EXPECT_THAT(refusal(text, {.inputs = {{"gone", {6}}}}), HasSubstr("'gone' names no node"));
}

TEST(TensorFlowSignals, AGivenValueDecidesASize) {
  const std::string text = input("n", {2}, "INT32") + input("v", {}) + node("x", "Fill", "n v") + dense_after("x");
  EXPECT_FALSE(read(text).total().complete);
  EXPECT_EQ(read(text, {.values = {{"n:0", {6, 2}}}}).total().macs, 6 * 2 * 5);
  EXPECT_THAT(refusal(text, {.values = {{"x", {1}}}}), HasSubstr("names no numeric input"));
}

TEST(TensorFlowWeights, TheVariablesOfAFrozenLayerAreBuffers) {
  for (const nlohmann::json& entry : recorded("frozen_layers")) {
    const Total total = import_tensorflow(folder / entry["file"].get<std::string>()).total();
    EXPECT_EQ(total.params, entry["params"].get<Dim>()) << entry;
    EXPECT_EQ(total.buffers, entry["buffers"].get<Dim>()) << entry;
  }
}

}  // namespace
}  // namespace signal_tests
}  // namespace tf_test
