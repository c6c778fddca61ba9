// What belongs to a step, and which tensors are its inputs and weights.
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph_text.hpp"
#include "support/paths.hpp"

namespace tf_test {
namespace step_tests {
namespace {

std::string dense_after(const std::string& x) { return weight("w", {6, 5}) + node("y", "MatMul", x + " w"); }

TEST(TensorFlowWeights, AFrozenGraphThatKeepsVariablesStillHasItsConstantsAsWeights) {
  const std::string counter = node("step", "VariableV2", "", shaped({}, "INT64"));
  const Total counted = read(input("x", {2, 6}) + dense_after("x") + counter).total();
  EXPECT_EQ(counted.params, 6 * 5);
  EXPECT_EQ(counted.buffers, 1);
  const std::string bias = node("b", "VariableV2", "", shaped({5})) + weight("b/first", {5}) +
                           node("b/Assign", "Assign", "b b/first") + node("z", "BiasAdd", "y b");
  EXPECT_EQ(read(input("x", {2, 6}) + dense_after("x") + bias).total().params, 6 * 5 + 5);
}

TEST(TensorFlowSetup, AnAssignedInputIsNoSetupIfWorkWaitsForIt) {
  const std::string start =
      input("x", {2, 6}) + node("v", "VariableV2", "", shaped({2, 6})) + node("put", "Assign", "v x");
  const Graph fed = read(start + dense_after("put"));
  EXPECT_EQ(fed.total().macs, 2 * 6 * 5);
  EXPECT_EQ(fed.total().params, 6 * 5);
  EXPECT_EQ(fed.inputs().size(), 1U);
  const Graph set_once = read(start + dense_after("v"));
  EXPECT_EQ(set_once.total().macs, 2 * 6 * 5);
  EXPECT_EQ(set_once.inputs().size(), 0U);
}

TEST(TensorFlowSetup, APlaceholderWithDefaultIsAnInputUnlessItLiesInsideTheModel) {
  const auto with_default = [](const std::string& name, const std::string& usual) {
    return node(name, "PlaceholderWithDefault", usual, shaped({-1, 6}));
  };
  const std::string text = weight("usual", {3, 6}) + with_default("x", "usual") + node("r", "Relu", "x") +
                           with_default("inside", "r") + dense_after("inside");
  EXPECT_EQ(read(text).total().flops(), 3 * (6 + 2 * 6 * 5));
  EXPECT_EQ(read(text).total().params, 6 * 5);
  EXPECT_EQ(read(text, {.batch = 7}).total().flops(), 7 * (6 + 2 * 6 * 5));
  EXPECT_EQ(read(text, {.inputs = {{"", {4, 6}}}}).total().flops(), 4 * (6 + 2 * 6 * 5));
}

TEST(TensorFlowSetup, AFrozenRecurrentModelIsRightWithoutNamingItsOutput) {
  SKIP_WITHOUT_REFERENCE();
  const std::filesystem::path folder = support::reference_dir / "tensorflow";
  int checked = 0;
  for (const nlohmann::json& entry : nlohmann::json::parse(std::ifstream(folder / "expected.json"))) {
    const std::string file = entry["file"];
    if (!file.starts_with("lstm_") || !file.ends_with(".pb")) continue;
    ImportOptions options;
    for (const auto& [name, shape] : entry["inputs"].items()) options.inputs.push_back({name, shape.get<Sizes>()});
    EXPECT_EQ(import_tensorflow(folder / file, options).total().macs, entry["macs"].get<Dim>()) << file;
    ++checked;
  }
  EXPECT_GE(checked, 4);
}

TEST(TensorFlowSetup, OnlyADeadEndBeforeARecurrentLoopIsATrialStep) {
  const std::string loop =
      ints("zero", "0") + ints("three", "3") + ints("open", "-1") +
      node("rnn/TensorArrayUnstack/list", "TensorListFromTensor", "x open") +
      function("test", "i n h l", node("go", "Less", "i n"), "go:z:0") +
      function("trip", "i n h l", ints("one", "1") + node("j", "AddV2", "i one:output:0") + node("p", "MatMul", "h h"),
               "j:z:0 n p:product:0 l") +
      node("rnn/while", "While", "zero three x rnn/TensorArrayUnstack/list",
           calls("cond", "test") + calls("body", "trip"));
  const Graph graph = read(input("x", {4, 4}) + loop + node("rnn/cell/trial", "MatMul", "x x") +
                           node("rnn/result", "MatMul", "rnn/while:2 x") + node("head", "MatMul", "x x"));
  EXPECT_EQ(graph.total().macs, (3 + 1 + 1) * 64);
  EXPECT_EQ(graph.setup_total().macs, 64);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("trial step")));
}

TEST(TensorFlowSetup, PlaceholdersThatFreezingLeavesAreNoInputs) {
  const Graph graph =
      read(input("x", {4, 4}) + node("y", "MatMul", "x x") + input("unused_control_flow_input", {-1, -1}) +
           node("unused_control_flow_input_1", "Placeholder", "",
                attr("dtype", "type: DT_FLOAT") + attr("shape", "shape { unknown_rank: true }")));
  EXPECT_EQ(graph.total().macs, 64);
  EXPECT_EQ(graph.inputs().size(), 1U);
  EXPECT_EQ(graph.outputs().size(), 1U);
}

TEST(TensorFlowWeights, WhatDividesAnIntegerProductIsAScale) {
  const auto to = [](const std::string& type) { return attr("DstT", "type: DT_" + type); };
  const std::string start =
      input("x", {1, 2, 4}, "INT8") + input("range", {1, 2, 1}) + weight("scales", {6}) +
      node("w", "Const", "", attr("value", "tensor { dtype: DT_INT8 tensor_shape { " + axes({4, 6}) + "} }"));
  const std::string end =
      node("real", "Cast", "p", to("FLOAT")) + node("both", "Mul", "range scales") + node("y", "RealDiv", "real both");
  for (const std::string& product : {node("p", "BatchMatMulV3", "x w", attr("Tout", "type: DT_INT32")),
                                     node("a", "Cast", "x", to("FLOAT")) + node("b", "Cast", "w", to("FLOAT")) +
                                         node("p", "BatchMatMulV2", "a b")}) {
    const Total total = read(std::string(start).append(product).append(end)).total();
    EXPECT_EQ(total.params, 4 * 6);
    EXPECT_EQ(total.buffers, 6);
  }
}

// A conditional on `x` that ends in the Merge `name`, with a Relu on its false side and `work` on its true side.
std::string conditional(const std::string& name, const std::string& x, const std::string& work) {
  return input(name + "p", {}, "BOOL") + node(name + "s", "Switch", x + " " + name + "p") +
         node(name + "f", "Relu", name + "s") + work + node(name, "Merge", name + "f " + name + "t");
}

TEST(TensorFlowFlow, AChainOfConditionalsTakesLinearWork) {
  constexpr int count = 300;
  std::string text = input("c0", {8});
  for (int i = 1; i <= count; ++i) {
    const std::string name = "c" + std::to_string(i);
    text += conditional(name, "c" + std::to_string(i - 1), node(name + "t", "Sigmoid", name + "s:1"));
  }
  EXPECT_EQ(read(text, {.limits = {.nodes = 40 * count}}).total().flops(), count * 3 * 8);
}

TEST(TensorFlowFlow, CallsThatDoubleAtEachLevelMeetTheLimitBeforeAnyIsWalked) {
  // Walking would first come to the innermost node, which does not fit.
  std::string text = input("x", {2, 3}) + function("f0", "a", node("p", "MatMul", "a a"), "p:product:0");
  for (int level = 1; level <= 40; ++level) {
    const std::string inner = "f" + std::to_string(level - 1);
    text += function("f" + std::to_string(level), "a", node("p", inner, "a") + node("q", inner, "p:r0:0"), "q:r0:0");
  }
  EXPECT_THAT(refusal(text + node("y", "f40", "x")), HasSubstr("more than the limit"));
}

TEST(TensorFlowSetup, ABatchThatIsBuiltIntoAReshapeIsReplaced) {
  const std::string text =
      input("x", {1, 12}) + ints("shape", "1, -1, 6", {3}) + node("r", "Reshape", "x shape") + dense_after("r");
  EXPECT_EQ(output_shapes(read(text, {.batch = 4})), (std::vector<Sizes>{{4, 2, 5}}));
}

TEST(TensorFlowFlow, ASideThatGivesAnotherShapeIsJudgedWithWhatFollows) {
  const std::string tiled = ints("times", "4, 1", {2}) + node("ct", "Tile", "cs:1 times");
  EXPECT_EQ(read(input("x", {2, 6}) + conditional("c", "x", tiled) + dense_after("c")).total().macs, 8 * 6 * 5);
  const std::string widened = ints("times", "1, 4", {2}) + node("ct", "Tile", "cs:1 times");
  EXPECT_EQ(read(input("x", {2, 6}) + conditional("c", "x", widened) + dense_after("c")).total().macs, 2 * 6 * 5);
}

}  // namespace
}  // namespace step_tests
}  // namespace tf_test
