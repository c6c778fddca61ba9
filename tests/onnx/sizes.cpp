// Sizes and values that a file does not tell: given values, upper bounds, missing shapes and built-in batches.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "flopwise/report.hpp"
#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace size_tests {

using namespace flopwise;
using namespace onnx_writer;
using checks::imported;
using checks::output_shapes;
using checks::reasons;
using checks::refusal;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The first branch takes any number of rows, and the second only two.
std::string by_rate(const std::string& rate) {
  const std::string any = node("MatMul", {"x", "narrow"}, {"a"}) + output("a");
  const std::string two = node("Reshape", {"x", "pair"}, {"r"}) + node("MatMul", {"r", "wide"}, {"b"}) + output("b");
  return model(rate + input("x", {"rows", "4"}) + weight("narrow", {4, 3}) + weight("wide", {4, 9}) +
               integers("pair", {2}, {2, 4}) + integers("low", {}, {8000}) + node("Equal", {"rate", "low"}, {"c"}) +
               node("If", {"c"}, {"y"}, subgraph("then_branch", any) + subgraph("else_branch", two)) + output("y"));
}
const std::string rate_input = input("rate", {}, int64_type);

TEST(OnnxValues, ChooseABranchAndStayInputs) {
  const Graph low = imported(by_rate(rate_input), {.batch = 2, .values = {{"rate", {8000}}}});
  EXPECT_EQ(low.total().macs, 2 * 4 * 3);
  EXPECT_EQ(low.inputs().size(), 2U);
  EXPECT_THAT(low.notes(), IsEmpty());
  EXPECT_EQ(imported(by_rate(rate_input), {.batch = 2, .values = {{"rate", {16000}}}}).total().macs, 2 * 4 * 9);
  EXPECT_THAT(imported(by_rate(rate_input), {.batch = 2}).notes(), ElementsAre(HasSubstr("--value rate=V")));
}

TEST(OnnxValues, ReplaceAnInputsDefault) {
  const std::string file = by_rate(rate_input + integers("rate", {}, {16000}));
  EXPECT_EQ(imported(file, {.batch = 2}).total().macs, 2 * 4 * 9);
  EXPECT_EQ(imported(file, {.batch = 2, .values = {{"rate", {8000}}}}).total().macs, 2 * 4 * 3);
}

TEST(OnnxValues, GiveAShapeAndTheLengthOfTheirInput) {
  const std::string file = model(input("x", {"24"}) + input("sizes", {"rank"}, int64_type) +
                                 node("Reshape", {"x", "sizes"}, {"y"}) + output("y"));
  EXPECT_THAT(output_shapes(imported(file, {.values = {{"sizes", {2, 3, 4}}}})), ElementsAre(Integers{2, 3, 4}));
}

TEST(OnnxValues, ThatPassTheEndOfATableAreNoted) {
  const std::string file =
      model(input("tokens", {"count"}, int64_type) + weight("table", {16, 4}) + integers("zero", {}, {0}) +
            integers("one", {}, {1}) + node("Size", {"tokens"}, {"n"}) + node("Range", {"zero", "n", "one"}, {"at"}) +
            node("Gather", {"table", "at"}, {"y"}) + output("y"));
  EXPECT_THAT(imported(file, {.dims = {{"count", 16}}}).notes(), IsEmpty());
  EXPECT_THAT(imported(file, {.dims = {{"count", 17}}}).notes(), ElementsAre(HasSubstr("the 16 entries of 'table'")));
}

TEST(OnnxValues, AreChecked) {
  const auto refused = [](const std::string& name, const std::vector<double>& values, int type = int64_type) {
    return refusal([&] { imported(by_rate(input("rate", {}, type)), {.values = {{name, values}}}); });
  };
  EXPECT_THAT(refused("sr", {1}), AllOf(HasSubstr("'sr' names no"), HasSubstr("'rate'")));
  EXPECT_THAT(refused("rate", {1, 2}), HasSubstr("gives 2 numbers, but the input (scalar) holds 1"));
  EXPECT_THAT(refused("rate", {0.5}), HasSubstr("int64, cannot hold"));
  EXPECT_THAT(refused("rate", {256}, uint8_type), HasSubstr("uint8, cannot hold"));
  EXPECT_THAT(refused("rate", {2}, bool_type), HasSubstr("cannot hold"));
}

TEST(OnnxValues, AreNotNeededWhereOneBranchAloneFits) {
  const Graph graph = imported(by_rate(rate_input), {.batch = 5});
  EXPECT_EQ(graph.total().macs, 5 * 4 * 3);
  EXPECT_THAT(graph.notes(), ElementsAre(HasSubstr("(else) was ruled out")));
}

const std::string filtered =
    input("x", {"8", "4"}) + input("keep", {"8"}, bool_type) + weight("w", {4, 4}) + node("MatMul", {"x", "w"}, {"h"}) +
    node("Compress", {"h", "keep"}, {"kept"}, number("axis", 0)) + node("MatMul", {"kept", "w"}, {"y"}) + output("y");

TEST(OnnxBounds, AreCountedWithANote) {
  const Graph graph = imported(model(filtered));
  EXPECT_EQ(graph.total().macs, (8 + 8) * 4 * 4);
  EXPECT_THAT(graph.notes(),
              ElementsAre(AllOf(HasSubstr("upper bound"), HasSubstr("not exact"), HasSubstr("--input kept=Nx4"))));
}

TEST(OnnxBounds, GiveWayToASizeOfAnyTensorThatFollows) {
  for (const std::string name : {"kept", "y"})
    for (const ImportOptions& options :
         {ImportOptions{.inputs = {{name, {3, 4}}}}, ImportOptions{.dims = {{"n", 3}}}}) {
      const std::string named_size = bytes_field(13, value_info(name, {"n", "4"}));
      const Graph graph = imported(model(filtered + named_size), options);
      EXPECT_EQ(graph.total().macs, (8 + 3) * 4 * 4) << name;
      EXPECT_TRUE(graph.total().complete);
      EXPECT_THAT(graph.notes(), IsEmpty());
    }
  EXPECT_THAT(refusal([] { imported(model(filtered), {.inputs = {{"kept", {9, 4}}}}); }), HasSubstr("8 at most"));
  EXPECT_THAT(refusal([] { imported(model(filtered), {.inputs = {{"kept", {3}}}}); }), HasSubstr("--input kept=Nx4"));
}

TEST(OnnxBounds, MakeAnIncompleteTotalNoLowerBound) {
  const std::string file = model(filtered + node("Mystery", {"y"}, {"z"}) + output("z"));
  const Graph bounded = imported(file);
  EXPECT_TRUE(bounded.pruned().assumes_worst_case());
  EXPECT_THAT(to_string(report(bounded)),
              AllOf(HasSubstr("~ 256"), HasSubstr("no lower bounds"), testing::Not(HasSubstr(">="))));  // (8 + 8) 4 4
  const Graph sized = imported(file, {.inputs = {{"kept", {3, 4}}}});
  EXPECT_FALSE(sized.assumes_worst_case());
  EXPECT_THAT(to_string(report(sized)), AllOf(HasSubstr(">= 176"), testing::Not(HasSubstr("~"))));  // (8 + 3) 4 4
}

TEST(OnnxBounds, ShareOneNote) {
  std::string graph = input("x", {"2", "5"});
  for (int i = 0; i < 300; ++i) graph += node("NonZero", {"x"}, {"p" + std::to_string(i)});
  const Graph many = imported(model(graph + output("p0")));
  EXPECT_THAT(output_shapes(many), ElementsAre(Integers{2, 2 * 5}));
  EXPECT_THAT(many.notes(), ElementsAre(HasSubstr("299 other tensors")));
}

TEST(OnnxBounds, HoldForOpsThatHaveNoCost) {
  const auto suppressed = [](Dim limit) {
    return imported(model(input("boxes", {"2", "50", "4"}) + input("scores", {"2", "3", "50"}) +
                          integers("limit", {1}, {limit}) +
                          node("NonMaxSuppression", {"boxes", "scores", "limit"}, {"kept"}) +
                          node("Neg", {"kept"}, {"y"}) + output("y")));
  };
  EXPECT_THAT(output_shapes(suppressed(10)), ElementsAre(Integers{2 * 3 * 10, 3}));
  EXPECT_THAT(output_shapes(suppressed(Dim{1} << 62)), ElementsAre(Integers{2 * 3 * 50, 3}));
  EXPECT_EQ(reasons(suppressed(10)).size(), 1U);
  const Graph unique =
      imported(model(input("x", {"2", "5"}) + node("Unique", {"x"}, {"y", "", "where"}, number("axis", 1)) +
                     output("y") + output("where")),
               {.inputs = {{"y", {2, 3}}}});
  EXPECT_THAT(output_shapes(unique), ElementsAre(Integers{2, 3}, Integers{5}));
}

TEST(OnnxBounds, ThatANodeDoesNotFitAreNoError) {
  const std::string file = model(filtered + integers("three", {2}, {3, 4}) + node("Reshape", {"y", "three"}, {"z"}));
  EXPECT_THAT(reasons(imported(file)), ElementsAre(HasSubstr("upper bound of 'kept'")));
  EXPECT_THAT(reasons(imported(file, {.inputs = {{"kept", {3, 4}}}})), IsEmpty());
}

TEST(OnnxKnownShapes, OutliveNodesThatCannotBeCounted) {
  const Graph graph =
      imported(model(input("x", {"6", "4", "4"}) + weight("w", {6, 2}) + node("Mystery", {"x"}, {"places", "updates"}) +
                     node("ScatterND", {"x", "places", "updates"}, {"h"}) + node("Det", {"h"}, {"d"}) +
                     node("MatMul", {"d", "w"}, {"y"}) + output("y")));
  EXPECT_EQ(reasons(graph).size(), 3U);
  EXPECT_EQ(graph.total().macs, 6 * 2);
}

TEST(OnnxMissingSizes, OfInputsAreAllInOneError) {
  const std::string file = model(input("ids", {"batch", "tokens"}) + input("mask", {"batch", "tokens"}) +
                                 input("past", {"batch", "2", "old", "8"}) + input("my state", {"2", "?", "8"}));
  EXPECT_THAT(refusal([&] { imported(file); }),
              testing::EndsWith("set them with --dim tokens=N --dim old=N --input 'my state=2xNx8'"));
}

TEST(OnnxMissingSizes, FollowFromANameThatIsASum) {
  const auto with_mask = [](const std::string& length) {
    return model(input("mask", {"1", length}) + input("ids", {"1", "new"}) + input("past", {"1", "old"}) +
                 output("mask"));
  };
  const ImportOptions both{.dims = {{"new", 3}, {"old", 40}}};
  const Graph summed = imported(with_mask("old + new"), both);
  EXPECT_THAT(output_shapes(summed), ElementsAre(Integers{1, 43}));
  EXPECT_THAT(summed.notes(), IsEmpty());
  EXPECT_THAT(refusal([&] { imported(with_mask("old + new")); }), testing::EndsWith("with --dim new=N --dim old=N"));

  const Graph stepped = imported(with_mask("old+1"), both);
  EXPECT_THAT(output_shapes(stepped), ElementsAre(Integers{1, 41}));
  EXPECT_THAT(stepped.notes(), ElementsAre(HasSubstr("--dim old+1=N")));
  EXPECT_THAT(output_shapes(imported(with_mask("old+1"), {.dims = {{"new", 3}, {"old", 40}, {"old+1", 43}}})),
              ElementsAre(Integers{1, 43}));
  for (const char* other : {"old + memory", "old +", "old + -1", "old*2 + new"})
    EXPECT_THAT(refusal([&] { imported(with_mask(other), both); }), HasSubstr("is dynamic")) << other;
}

TEST(OnnxMissingSizes, InsideAreAllInOneNote) {
  // The second length is behind the first. The third follows from the first's shape, so it is not missing.
  const std::string file =
      model(input("x", {"16"}, int64_type) + integers("zero", {}, {0}) + integers("one", {}, {1}) +
            node("ReduceMax", {"x"}, {"a"}, number("keepdims", 0)) + node("Range", {"zero", "a", "one"}, {"first"}) +
            node("Gather", {"x", "first"}, {"g"}) + node("ReduceSum", {"g"}, {"b"}, number("keepdims", 0)) +
            node("Range", {"zero", "b", "one"}, {"second"}) + node("Size", {"first"}, {"c"}) +
            node("Range", {"zero", "c", "one"}, {"third"}) + output("second") + output("third"));
  EXPECT_THAT(imported(file).notes(), ElementsAre(AllOf(HasSubstr("'second' (1 axis)"), Not(HasSubstr("third")),
                                                        testing::EndsWith("--input first=N --input second=N"))));
  const Graph given = imported(file, {.inputs = {{"first", {7}}, {"second", {9}}}});
  EXPECT_TRUE(given.total().complete);
  EXPECT_THAT(output_shapes(given), ElementsAre(Integers{9}, Integers{7}));
}

TEST(OnnxMissingSizes, CanBeGivenInASubgraphOrByAValue) {
  const std::string part = node("Slice", {"x", "start", "end"}, {"part"}) + node("MatMul", {"part", "w"}, {"p"});
  const std::string file = model(input("x", {"8", "4"}) + input("end", {"1"}, int64_type) +
                                 integers("start", {1}, {0}) + weight("w", {4, 4}) + integers("c", {}, {1}, bool_type) +
                                 node("If", {"c"}, {"y"}, subgraph("then_branch", part + output("p"))) + output("y"));
  EXPECT_THAT(imported(file).notes(), ElementsAre(AllOf(HasSubstr("--input part=Nx4"), HasSubstr("--value end=V"))));
  EXPECT_EQ(imported(file, {.inputs = {{"part", {5, 4}}}}).total().macs, 5 * 4 * 4);
  EXPECT_EQ(imported(file, {.values = {{"end", {6}}}}).total().macs, 6 * 4 * 4);
}

// Every row of `h` meets every other.
std::string pairwise(const std::string& batch, const Integers& target) {
  return model(input("x", {batch, "24"}) + integers("target", {3}, target) + node("Reshape", {"x", "target"}, {"h"}) +
               node("Transpose", {"h"}, {"t"}, numbers("perm", {0, 2, 1})) + node("MatMul", {"h", "t"}, {"y"}) +
               output("y"));
}

TEST(OnnxFixedBatch, IsReplacedInReshapes) {
  for (const Integers& target : {Integers{2, -1, 4}, Integers{2, 6, 4}})
    for (const ImportOptions& options :
         {ImportOptions{.batch = 5}, ImportOptions{.inputs = {{"", {5, 24}}}, .batch = 5}}) {
      const Graph graph = imported(pairwise("2", target), options);
      EXPECT_EQ(graph.total().macs, 5 * 6 * 6 * 4);
      EXPECT_THAT(output_shapes(graph), ElementsAre(Integers{5, 6, 6}));
      EXPECT_THAT(graph.notes(), Contains(HasSubstr("replaced by 5")));
    }
  EXPECT_EQ(imported(pairwise("1", {1, -1, 4}), {.inputs = {{"x", {8, 24}}}}).total().macs, 8 * 6 * 6 * 4);
}

TEST(OnnxFixedBatch, IsNamedWhereItCannotBeReplaced) {
  const std::string x = input("x", {"1", "4"}) + weight("w", {4, 4}) + node("MatMul", {"h", "w"}, {"y"}) + output("y");
  for (const std::string& fixing : {integers("first", {}, {0}) + node("Gather", {"x", "first"}, {"h"}),
                                    weight("token", {1, 4}) + node("Concat", {"x", "token"}, {"c"}, number("axis", 1)) +
                                        node("Split", {"c"}, {"h", "rest"}, number("axis", 1))})
    EXPECT_THAT(refusal([&] { imported(model(x + fixing), {.batch = 3}); }), HasSubstr("fixed batch of 1"));
  EXPECT_THAT(refusal([] { imported(pairwise("n", {1, 6, 4}), {.batch = 3}); }), HasSubstr("fits a batch of 1"));
}

TEST(OnnxFixedBatch, MayBeMixedByTheModelItself) {
  const Graph graph = imported(
      model(input("x", {"2", "4"}) + node("Transpose", {"x"}, {"t"}) + node("MatMul", {"x", "t"}, {"y"}) + output("y")),
      {.batch = 7});
  EXPECT_EQ(graph.total().macs, 7 * 7 * 4);
}

}  // namespace size_tests
