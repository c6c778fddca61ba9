// Formulas of small files. Every expected formula is worked out by hand beside it.
#include <gmock/gmock.h>

#include <flopwise/import/formula.hpp>
#include <random>
#include <span>
#include <string>

#include "onnx/checks.hpp"
#include "onnx/writer.hpp"
#include "support/process.hpp"
#include "tensorflow/graph_text.hpp"

namespace file_formula_test {
namespace {

using namespace flopwise;
using namespace onnx_writer;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

const Expr b = symbol("B"), t = symbol("T"), h = symbol("H"), w = symbol("W");

ImportedFormula of_onnx(const std::string& graph, const FormulaOptions& options = {}) {
  const std::string file = model(graph);
  return import_formula([&](const ImportOptions& sizes) { return checks::imported(file, sizes); }, options);
}
std::string refusal(const std::string& graph, const FormulaOptions& options = {}) {
  return checks::refusal([&] { of_onnx(graph, options); });
}
ImportedFormula of_tensorflow(const std::string& text, const FormulaOptions& options = {}) {
  return import_formula([&](const ImportOptions& sizes) { return tf_test::read(text, sizes); }, options);
}
ImportedFormula of_keras(const std::string& shape, const std::string& layers, const FormulaOptions& options) {
  const std::string config = R"({"class_name": "Sequential", "config": {"name": "m", "layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": )" +
                             shape + "}}, " + layers + "]}}";
  support::write_text_file("formula.json", config);
  return import_formula("formula.json", options);
}

MATCHER_P(Is, expected, "is " + to_string(Expr(expected))) { return identical(arg, expected); }

/// `size` is the scalar size of an axis of `tensor`, and `sizes` the same as a list of one.
std::string size_of(const std::string& tensor, int axis) {
  return integers("axis", {}, {axis}) + integers("zero", {1}, {0}) + node("Shape", {tensor}, {"shape"}) +
         node("Gather", {"shape", "axis"}, {"size"}) + node("Unsqueeze", {"size", "zero"}, {"sizes"});
}

const std::string convolution =
    weight("k", {8, 3, 3, 3}) +
    node("Conv", {"x", "k"}, {"y"}, numbers("strides", {2, 2}) + text("auto_pad", "SAME_UPPER"));

TEST(FileFormula, NamedAxesAreSymbolsAndSamePaddingStaysARule) {
  const ImportedFormula found = of_onnx(input("x", {"B", "3", "H", "W"}) + convolution + output("y"));
  EXPECT_THAT(found.macs, Is(b * 8 * 27 * ceil_div(h, 2) * ceil_div(w, 2)));
  EXPECT_THAT(found.params, Is(8 * 27));
  EXPECT_THAT(found.outputs.at(0).shape, testing::ElementsAre(Is(b), Is(8), Is(ceil_div(h, 2)), Is(ceil_div(w, 2))));
}

TEST(FileFormula, OptionsGiveNumbersAndOtherSymbols) {
  const std::string open = input("x", {"batch size", "3", "H", "W"}) + convolution + output("y");
  EXPECT_THAT(symbols(of_onnx(open).macs), testing::ElementsAre("H", "W", "batch_size"));
  EXPECT_THAT(of_onnx(open, {.batch = 5, .dims = {{"H", 2 * t}, {"W", 4}}}).macs, Is(5 * 8 * 27 * t * 2));
  EXPECT_THAT(refusal(open, {.dims = {{"Q", t}}}), HasSubstr("'Q' names no axis"));
  const std::string fixed = input("x", {"1", "3", "32", "32"}) + convolution + output("y");
  EXPECT_THAT(of_onnx(fixed).macs, Is(8 * 27 * 16 * 16));
  EXPECT_THAT(of_onnx(fixed, {.inputs = {{"", {b, 3, 2 * h, 2 * h}}}}).macs, Is(b * 8 * 27 * h * h));
}

TEST(FileFormula, SizesTravelAsData) {
  // x.reshape(-1, T, 2) and then its product with its transpose: 4 B matrices of T x 2 x T.
  const ImportedFormula found = of_onnx(
      input("x", {"B", "T", "8"}) + size_of("x", 1) + integers("rest", {1}, {-1}) + integers("two", {1}, {2}) +
      node("Concat", {"rest", "sizes", "two"}, {"target"}, number("axis", 0)) +
      node("Reshape", {"x", "target"}, {"heads"}) + node("Transpose", {"heads"}, {"keys"}, numbers("perm", {0, 2, 1})) +
      node("MatMul", {"heads", "keys"}, {"y"}) + output("y"));
  EXPECT_THAT(found.macs, Is(4 * b * t * 2 * t));
}

TEST(FileFormula, SizesWorkedOutInFloatingPointAreExactOrFixed) {
  // A row of floor(T / divisor * factor) zeros goes through a ReLU.
  const auto graph = [](const std::string& op) {
    return input("x", {"T"}) + size_of("x", 0) + integers("whole", {1}, {3}) +
           node("Cast", {"sizes"}, {"real"}, number("to", float_type)) +
           node("Cast", {"whole"}, {"three"}, number("to", float_type)) + node("Div", {"real", "three"}, {"third"}) +
           node(op, op == "Mul" ? Strings{"third", "three"} : Strings{"third"}, {"rounded"}) +
           node("Cast", {"rounded"}, {"count"}, number("to", int64_type)) + integers("first", {1}, {0}) +
           node("Slice", {"x", "first", "count"}, {"front"}, named("cut")) + node("Relu", {"front"}, {"y"}) +
           output("y");
  };
  EXPECT_THAT(of_onnx(graph("Ceil")).flops, Is(ceil_div(t, 3)));
  EXPECT_THAT(of_onnx(graph("Floor")).flops, Is(t / 3));
  EXPECT_THAT(refusal(graph("Mul")), HasSubstr("node 'cut' (Slice) fixes the size"));
}

TEST(FileFormula, ABakedSizeIsRefusedWithItsNode) {
  const std::string graph = input("x", {"B", "3", "H", "W"}) + convolution + integers("target", {2}, {0, 8 * 16 * 16}) +
                            node("Reshape", {"y", "target"}, {"flat"}, named("flatten")) + output("flat");
  EXPECT_THAT(refusal(graph), AllOf(HasSubstr("node 'flatten' (Reshape) fixes the size"), HasSubstr("H, W")));
  EXPECT_THAT(of_onnx(graph, {.dims = {{"H", 32}, {"W", 32}}}).macs, Is(b * 8 * 27 * 16 * 16));
}

TEST(FileFormula, ANodeThatCannotBeCountedLeavesNoFormula) {
  EXPECT_THAT(refusal(input("x", {"T"}) + node("Mystery", {"x"}, {"y"}, named("odd")) + output("y")),
              HasSubstr("node 'odd' cannot be counted"));
}

TEST(FileFormula, AxesThatMustAgreeBecomeOneSymbol) {
  const ImportedFormula found = of_onnx(input("past", {"P"}) + input("new", {"T"}) + input("mask", {"P + T"}) +
                                        node("Concat", {"past", "new"}, {"all"}, number("axis", 0)) +
                                        node("Mul", {"all", "mask"}, {"y"}) + output("y"));
  EXPECT_THAT(found.flops, Is(symbol("P") + t));
  EXPECT_THAT(found.inputs.at(2).shape.at(0), Is(symbol("P") + t));
  EXPECT_EQ(evaluate(found.flops, {{"P", 0}, {"T", 5}}), 5);
}

TEST(FileFormula, ASampleIsFoundForWhatTheModelRequires) {
  // A table of 20 positions bounds T from above, and rows of 7 need a multiple.
  const ImportedFormula found =
      of_onnx(input("x", {"1", "T"}) + size_of("x", 1) + weight("table", {20}) + integers("rows", {2}, {-1, 7}) +
              node("Slice", {"table", "zero", "sizes"}, {"front"}) + node("Add", {"x", "front"}, {"sum"}) +
              node("Reshape", {"sum", "rows"}, {"y"}) + output("y"));
  EXPECT_THAT(found.flops, Is(t));
  EXPECT_THAT(requirements(found.flops), AllOf(Contains("T <= 20"), Contains("7 divides T")));
  EXPECT_THROW(static_cast<void>(evaluate(found.flops, {{"T", 21}})), Error);
}

TEST(FileFormula, SlicesOfAnOpenAxisHaveTheLengthOfPythons) {
  std::mt19937 random(7);
  const auto any = [&](const Integers& choices) { return choices[random() % choices.size()]; };
  const Integers places{0, 1, 3, 20, 90, -1, -2, -20, -90, INT64_MAX, -INT64_MAX};
  int compared = 0;
  for (int round = 0; round < 150; ++round) {
    const Dim start = any(places), end = any(places), step = any({1, 1, 2, 3, -1, -2});
    const Expr flops = of_onnx(input("x", {"1", "T"}) + integers("start", {1}, {start}) + integers("end", {1}, {end}) +
                               integers("axes", {1}, {1}) + integers("step", {1}, {step}) +
                               node("Slice", {"x", "start", "end", "axes", "step"}, {"part"}) +
                               node("Relu", {"part"}, {"y"}) + output("y"))
                           .flops;
    for (const Dim size : {1, 2, 5, 19, 21, 40, 63, 89, 91, 200}) {
      const auto placed = [&](Dim at, Dim lowest) {
        return std::clamp<Dim>(at < 0 ? at + size : at, lowest, step > 0 ? size : size - 1);
      };
      Dim taken = 0;
      for (Dim at = placed(start, 0); step > 0 ? at < placed(end, 0) : at > placed(end, -1); at += step) ++taken;
      if (checks::refusal([&] { static_cast<void>(evaluate(flops, {{"T", size}})); }) != "(not refused)") continue;
      EXPECT_EQ(evaluate(flops, {{"T", size}}), taken) << start << ':' << end << ':' << step << " of " << size;
      ++compared;
    }
  }
  EXPECT_GT(compared, 1000);
}

TEST(FileFormula, ABranchOnASizeLimitsTheFormula) {
  const ImportedFormula found =
      of_onnx(input("x", {"1", "T"}) + size_of("x", 1) + integers("few", {}, {10}) +
              node("Greater", {"size", "few"}, {"long"}) +
              node("If", {"long"}, {"y"},
                   subgraph("then_branch", node("Relu", {"x"}, {"a"}) + output("a")) +
                       subgraph("else_branch", node("Identity", {"x"}, {"c"}) + output("c"))) +
              output("y"));
  EXPECT_THAT(found.flops, Is(t));
  EXPECT_THAT(requirements(found.flops), Contains("T >= 11"));
}

TEST(FileFormula, TheDearerBranchIsDearerWhereTheFormulaHolds) {
  // T comparisons on one side, and 40 on the other.
  const ImportedFormula found =
      of_onnx(input("x", {"1", "T"}) + input("other", {"1", "40"}) + input("c", {}, bool_type) +
              node("If", {"c"}, {"y"},
                   subgraph("then_branch", node("Relu", {"x"}, {"a"}) + output("a")) +
                       subgraph("else_branch", node("Relu", {"other"}, {"d"}) + output("d"))) +
              output("y"));
  EXPECT_EQ(evaluate(found.flops, {{"T", 41}}), 41);
  EXPECT_THROW(static_cast<void>(evaluate(found.flops, {{"T", 39}})), Error);
}

TEST(FileFormula, ALoopOverAnOpenAxisRunsThatManyTimes) {
  const std::string body = input("i", {}, int64_type) + input("go", {}, bool_type) + input("state", {"B", "8"}) +
                           node("Identity", {"go"}, {"again"}) + node("MatMul", {"state", "k"}, {"next"}) +
                           output("again") + output("next");
  const ImportedFormula found =
      of_onnx(input("x", {"B", "T"}) + input("first", {"B", "8"}) + size_of("x", 1) + weight("k", {8, 8}) +
              node("Loop", {"size", "", "first"}, {"y"}, subgraph("body", body)) + output("y"));
  EXPECT_THAT(found.macs, Is(t * b * 64));
  EXPECT_THAT(found.params, Is(64));
}

TEST(FileFormula, AMappingOfOnesOwnFixesOnlyTheSizesThatItReads) {
  const auto with = [](Dim axis) {
    const std::string file = model(input("x", {"B", "4"}) + node("Mine", {"x"}, {"y"}, named("own")) + output("y"));
    const OnnxMappings mappings{
        {"Mine", [axis](OnnxNode& own) { own.output(own.apply(Linear(own.input(0).dim(axis)), {own.input(0)})); }}};
    return import_formula(
        [&](const ImportOptions& sizes) { return import_onnx(std::as_bytes(std::span(file)), sizes, mappings); });
  };
  EXPECT_THAT(with(1).macs, Is(b * 16));
  EXPECT_THAT(checks::refusal([&] { with(0); }), HasSubstr("node 'own' (Mine) fixes the size"));
}

TEST(FileFormula, TensorFlowsOpenAxesAreSymbols) {
  using tf_test::attr;
  const std::string graph =
      tf_test::input("x", {-1, -1, -1, 3}) + tf_test::weight("k", {3, 3, 3, 8}) +
      tf_test::node("y", "Conv2D", "x k", attr("strides", "list { i: [1, 2, 2, 1] }") + attr("padding", "s: 'SAME'"));
  EXPECT_THAT(of_tensorflow(graph).macs, Is(b * 8 * 27 * ceil_div(symbol("x_1"), 2) * ceil_div(symbol("x_2"), 2)));
}

TEST(FileFormula, ALoopEndsByTheComparisonThatFailsFirst) {
  // As tf.scan without a first value: one counter starts at 0 and one at 1, and both must stay below the length.
  using tf_test::calls, tf_test::function, tf_test::ints;
  const std::string test = tf_test::node("a", "Less", "i n") + tf_test::node("b", "Less", "j n") +
                           tf_test::node("go", "LogicalAnd", "a:z:0 b:z:0");
  const std::string trip = ints("one", "1") + tf_test::node("k", "AddV2", "i one:output:0") +
                           tf_test::node("l", "AddV2", "j one:output:0") + tf_test::node("p", "MatMul", "h h");
  const std::string graph =
      tf_test::input("x", {1, -1}) + tf_test::input("h", {4, 4}) + ints("zero", "0") + ints("one", "1") +
      tf_test::node("n", "Size", "x") + function("test", "i j n h", test, "go:z:0") +
      function("trip", "i j n h", trip, "k:z:0 l:z:0 n p:product:0") +
      tf_test::node("loop", "While", "zero one n h", calls("cond", "test") + calls("body", "trip")) +
      tf_test::node("y", "Relu", "loop:3");
  EXPECT_EQ(evaluate(of_tensorflow(graph).macs, {{"x_1", 1000}}), 999 * 64);
}

TEST(FileFormula, KerasWeightsFollowTheSizes) {
  const ImportedFormula found = of_keras("[null, 8, 8, 3]", R"({"class_name": "Flatten", "config": {"name": "f"}},
      {"class_name": "Dense", "config": {"name": "d", "units": 10}})",
                                         {.inputs = {{"", {b, h, w, 3}}}});
  EXPECT_THAT(found.macs, Is(b * h * w * 3 * 10));
  EXPECT_THAT(found.params, Is(h * w * 3 * 10 + 10));
}

TEST(FileFormula, AKerasRecurrentLayerRunsOverAnOpenAxis) {
  const ImportedFormula found =
      of_keras("[null, null, 3]", R"({"class_name": "LSTM", "config": {"name": "r", "units": 5}})",
               {.inputs = {{"", {b, t, 3}}}});
  EXPECT_THAT(found.macs, Is(b * t * 4 * 5 * (3 + 5)));
}

}  // namespace
}  // namespace file_formula_test
