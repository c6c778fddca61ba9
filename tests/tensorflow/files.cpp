// Encodings, inputs and outputs, variables, and bad input.
#include <fstream>
#include <random>

#include "flopwise/import/tensorflow/text_format.hpp"
#include "graph_text.hpp"

namespace tf_test {
namespace {

const std::string two_layers = input("x", {-1, 8}) + weight("w1", {8, 4}) + node("hidden", "MatMul", "x w1") +
                               weight("w2", {4, 5}) + node("y", "MatMul", "hidden w2");

TEST(TensorFlowText, EveryLegalSpelling) {
  const Graph graph = read(
      "\xEF\xBB\xBF# a comment { \r\n"
      "node: < name: \"\\x78\"; op: 'Place' \"holder\", attr: [{key: 'dtype' value: {type: 1}},\r\n"
      "  {key: '\\163hape' value <shape {dim: [{size: 0x3}, {size: 010}] unknown_rank: False}>}] >,\r\n"
      "node { op: 'Const' name: 'w#\\u00e9\\U0001F600\\'' # trailing\n device: '/cpu:0' [some.extension] { a: -inf b: "
      "[] }\n"
      "  attr { value { tensor { dtype: DT_FLOAT_REF float_val: [1.5f, -.5e-3, 1E+400, inf, -Infinity, nan, 3]\n"
      "  tensor_shape { dim { size: 5 } dim { size: 8 name: 'k' } } } } key: 'value' } };\n"
      "node{name:'y'op:'MatMul'input:['x:0','w#\xC3\xA9\\ud83d\\ude00\\47']attr{key:'transpose_b'value{b:t}}}versions{"
      "producer:-1}");
  EXPECT_EQ(graph.total().macs, 3 * 8 * 5);
}

TEST(TensorFlowText, AnEmptyAxisIsAnAxis) {
  const Graph graph =
      read(node("x", "Placeholder", "", attr("shape", "shape { dim {} dim { size: 2 } }")) + node("y", "Relu", "x"));
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{0, 2}}));
}

TEST(TensorFlowInputs, BatchCutsAndOutputs) {
  EXPECT_THAT(read(two_layers).notes(), Contains(HasSubstr("taken as 1")));
  EXPECT_THAT(read(two_layers).notes(), Contains(HasSubstr("frozen graph")));
  EXPECT_EQ(read(two_layers, {.batch = 3}).total().macs, 3 * (8 * 4 + 4 * 5));
  EXPECT_EQ(read(two_layers, {.inputs = {{"x:0", {2, 8}}}, .outputs = {"hidden:0"}}).total().macs, 2 * 8 * 4);
  const Graph cut = read(two_layers, {.inputs = {{"hidden", {7, 4}}}});
  EXPECT_EQ(cut.total().macs, 7 * 4 * 5);
  EXPECT_EQ(cut.total().params, 4 * 5);
  ASSERT_EQ(cut.inputs().size(), 1U);
  EXPECT_EQ(cut.inputs()[0].name, "hidden");
}

TEST(TensorFlowInputs, UnsortedNodesAndInputPipelines) {
  const std::string pipeline = node("y", "MatMul", "next:1 w") + weight("w", {8, 4}) + node("data", "IteratorV2") +
                               node("next", "IteratorGetNext", "data",
                                    attr("output_types", "list { type: [DT_STRING, DT_FLOAT] }") +
                                        attr("output_shapes", "list { shape {} shape { " + axes({-1, 8}) + "} }"));
  EXPECT_EQ(read(pipeline, {.batch = 6}).total().macs, 6 * 8 * 4);
}

TEST(TensorFlowInputs, OpenShapesInOldGraphs) {
  const std::string text = input("x", {}) + input("keep_prob", {}) + node("y", "Mul", "x keep_prob");
  EXPECT_THAT(refusal(text + "versions { producer: 21 }"), HasSubstr("input 'x' has no declared shape"));
  EXPECT_EQ(read(text + "versions { producer: 22 }").total().flops(), 1);
  EXPECT_EQ(read(text, {.inputs = {{"", {2, 3}}}}).total().flops(), 2 * 3);
}

TEST(TensorFlowInputs, Signatures) {
  const auto signature = [](const std::string& key, const std::string& output) {
    return "signature_def { key: '" + key +
           "' value { inputs { key: 'in' value { name: 'x:0' } } outputs { key: 'out' value { name: '" + output +
           "' } } } }";
  };
  const auto saved = [&](const std::string& signatures) {
    return "meta_graphs { meta_info_def { tags: 'train' } } meta_graphs { meta_info_def { tags: 'serve' } graph_def "
           "{ " +
           two_layers + "}" + signatures + "}";
  };
  const std::string both = saved(signature("features", "hidden:0") + signature("serving_default", "y:0"));
  EXPECT_EQ(read(both, {.inputs = {{"in", {2, 8}}}}).total().macs, 2 * (8 * 4 + 4 * 5));
  EXPECT_EQ(read(both, {.signature = "features"}).total().macs, 8 * 4);
  EXPECT_THAT(refusal(both, {.signature = "other"}), HasSubstr("from 'features', 'serving_default'"));
  EXPECT_EQ(read(saved(signature("features", "hidden:0"))).total().macs, 8 * 4);
}

TEST(TensorFlowVariables, InitializersAndSaversAreSetup) {
  const Graph graph =
      read(input("x", {2, 8}) + node("w", "VariableV2", "", shaped({8, 4})) + ints("shape", "8, 4", {2}) +
           node("random", "RandomUniform", "shape") + weight("scale", {}) + node("scaled", "Mul", "random scale") +
           node("w/Assign", "Assign", "w scaled") + node("init", "NoOp", "^w/Assign") + input("path", {}, "STRING") +
           node("save", "SaveV2", "path w") + node("y", "MatMul", "x w"));
  EXPECT_EQ(graph.total().flops(), 2 * 2 * 8 * 4);
  EXPECT_EQ(graph.setup_total().flops(), 8 * 4);
  EXPECT_EQ(graph.total().params, 8 * 4);
  EXPECT_EQ(graph.inputs().size(), 1U);
  EXPECT_EQ(graph.outputs().size(), 1U);
}

// The nodes of a large file are copied out of it, but for the values of its constants.
TEST(TensorFlowInputs, ALargeFile) {
  const std::string megabytes(std::size_t{4} * 1100 * 1000, '?');
  std::string order = "0";
  for (int i = 1; i < 600; ++i) order += ", " + std::to_string(i);
  const std::string text = input("x", {2, 1100}) +
                           node("w", "Const", "",
                                attr("value", "tensor { dtype: DT_FLOAT tensor_shape { " + axes({1100, 1000}) +
                                                  "} tensor_content: '" + megabytes + "' }")) +
                           node("y", "MatMul", "x w") + ints("order", order, {600}) + ints("axis", "0") +
                           node("last", "Max", "order axis") + node("range", "Range", "axis last last");
  std::ofstream("large.pb", std::ios::binary) << detail::tf::TextTranslator(text).translate(detail::tf::Holds::graph);
  const Graph graph = import_tensorflow("large.pb", {.outputs = {"y", "range"}});
  std::filesystem::remove("large.pb");
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{2, 1000}, {1}}));
  std::vector<double> values(std::size_t{1100} * 1000);
  ASSERT_TRUE(graph.tensor(graph.find("y")->inputs[1]).data->read(values));
  EXPECT_EQ(values.back(), static_cast<double>(std::bit_cast<float>(0x3F3F3F3FU)));
}

TEST(TensorFlowOps, FusedOps) {
  const Graph gru =
      read(input("x", {7, 2, 3}) + input("h", {2, 2, 5}) + input("c", {}) + weight("w", {2 * 3 * 5 * (3 + 5 + 2)}) +
           node("y", "CudnnRNN", "x h c w", attr("rnn_mode", "s: 'gru'") + attr("direction", "s: 'bidirectional'")));
  EXPECT_EQ(gru.total().macs, 7 * 2 * 2 * 3 * 5 * (3 + 5));
  EXPECT_EQ(output_shapes(gru), (std::vector<Sizes>{{7, 2, 10}}));
  const Graph dense = read(input("x", {2, 8}) + weight("w", {8, 4}) + weight("b", {4}) +
                           node("y", "_FusedMatMul", "x w b", attr("fused_ops", "list { s: ['BiasAdd', 'Relu'] }")));
  EXPECT_EQ(dense.total().flops(), 2 * 4 * (2 * 8 + 1 + 1));
  const Graph norm =
      read(input("x", {1, 2, 2, 4}) + weight("v", {4}) + node("y", "BatchNormWithGlobalNormalization", "x v v v v"));
  EXPECT_EQ(norm.total().flops(), 2 * 2 * 2 * 4);
}

TEST(TensorFlowOps, FiltersAreReadInTheLibrarysLayout) {
  const std::string text =
      input("x", {1, 1, 2, 1}) +
      node(
          "w", "Const", "",
          attr("value", "tensor { dtype: DT_FLOAT tensor_shape { " + axes({1, 2, 1, 2}) + "} float_val: [1, 2, 3] }")) +
      node("y", "Conv2D", "x w", attr("strides", "list { i: [1, 1, 1, 1] }") + attr("padding", "s: 'VALID'"));
  const Graph graph = read(text);
  std::vector<double> values(4);
  ASSERT_TRUE(graph.tensor(graph.find("y")->weights[0].tensor).data->read(values));
  EXPECT_EQ(values, (std::vector<double>{1, 3, 2, 3}));  // the last listed value repeats
}

TEST(TensorFlowOps, WhatCannotBeCountedIsListedAndTheRestIsCounted) {
  const std::string text = two_layers + node("odd", "Frobnicate", "y") + node("after", "Relu", "odd");
  EXPECT_EQ(first_uncounted(read(text)), "odd: TensorFlow op 'Frobnicate' is not supported");
  EXPECT_EQ(read(text).uncounted().size(), 2U);
  EXPECT_EQ(read(text).total().macs, 8 * 4 + 4 * 5);
  EXPECT_TRUE(read(text, {.inputs = {{"odd", {3}}}}).total().complete);
  EXPECT_THAT(first_uncounted(read(two_layers + input("s", {2}, "INT32") + node("r", "Reshape", "y s"))),
              HasSubstr("r: its result depends on the values of 's'"));
}

TEST(TensorFlowBadInput, OneLineNamesTheCause) {
  std::string deep = "node ";
  for (int i = 0; i < 200; ++i) deep += "{ a ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"{\"class_name\": 1}", "Keras model"},
      {"versions { producer: 1 }", "no TensorFlow nodes"},
      {two_layers.substr(0, two_layers.size() - 3), "line 5: expected '}' at the end of the file"},
      {"node {\n name: 'a\n' }", "line 2: a string is not closed"},
      {"node { name: '\\q' }", "invalid escape"},
      {"node { name { } }", "'name' is not a message"},
      {input("x", {1}, "FLOT"), "'DT_FLOT' is not a TensorFlow data type"},
      {deep, "nest deeper than 100"},
      {node("a", "Relu", "b") + node("b", "Relu", "a"), "cycle"},
      {node("a", "Merge", "b b") + node("b", "NextIteration", "a"), "cycle"},
      {node("a", "Relu", "gone"), "'a' reads 'gone'"},
      {two_layers + node("a", "Relu", "y:3"), "'y' has no output 3"},
      {two_layers + node("y", "Relu", "x"), "two nodes are named 'y'"},
      {two_layers + node("a", "MatMul", "y y"), "node 'a' (MatMul): the inner sizes 5 and 1 differ"},
      {two_layers + node("a", "Conv2D", "y"), "node 'a' (Conv2D): it has only 1 inputs"},
      {two_layers + node("a", "PartitionedCall", "y", calls("f", "lost")), "'lost', which the file does not define"},
      {input("x", {1, -1}), "axis 1 of input 'x' (1x?) is dynamic; set it with --input x=SHAPE"},
      {weight("w", {Dim{1} << 40, Dim{1} << 40}), "has more than 2^63 elements"},
      {ints("i", "1, 2, 3", {2}), "more values than its shape"},
  };
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(refusal(bytes), HasSubstr(cause));
    EXPECT_THAT(refusal(bytes), testing::Not(HasSubstr("\n")));
  }
  EXPECT_THAT(refusal(two_layers, {.outputs = {"hid"}}), HasSubstr("names no node of the graph; there is 'hidden'"));
}

TEST(TensorFlowBadInput, TheNonThrowingImportReturnsTheError) {
  EXPECT_THAT(try_import_tensorflow("absent.pb").error().message(), HasSubstr("no such file"));
  EXPECT_THAT(try_import_tensorflow(FLOPWISE_TEST_DIR).error().message(), HasSubstr("holds no saved_model.pb"));
  EXPECT_EQ(try_import_tensorflow(std::as_bytes(std::span(two_layers)))->total().macs, 8 * 4 + 4 * 5);
}

// `refusal` lets through anything but an Error, and the sanitizers watch the rest.
TEST(TensorFlowBadInput, DamagedFilesAreRefusedOrCounted) {
  std::ostringstream file;
  file << std::ifstream(FLOPWISE_TEST_DIR "/fixtures/conv3d_frozen.pb", std::ios::binary).rdbuf();
  const std::string intact = file.str();
  ASSERT_EQ(refusal(intact), "accepted");
  EXPECT_THAT(refusal(intact.substr(0, intact.size() / 2)), HasSubstr("truncated"));
  std::mt19937 random(7);
  int refused = 0;
  for (int i = 0; i < 200; ++i) {
    std::string damaged = intact;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    refused += refusal(damaged) != "accepted" ? 1 : 0;
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace tf_test
