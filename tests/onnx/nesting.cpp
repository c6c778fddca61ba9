// Loops, branches and functions that are long or deep. Small limits show that the work does not grow with them.
#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace nesting_tests {

using namespace flopwise;
using namespace onnx_writer;
using checks::imported;
using checks::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Dim product_macs = Dim{2} * 4 * 4;
const std::string operands = input("h0", {"2", "4"}) + weight("w", {4, 4});

std::string at(const std::string& name, int level) { return name + std::to_string(level); }

/// A loop that takes `h` of a level and gives its `y`. The `step` does the same at the next level, and may read `i`.
std::string loop(int level, const std::string& trips, const std::string& step) {
  const int inner = level + 1;
  const std::string body = input(at("i", inner), {}) + input(at("go", inner), {}) + input(at("h", inner), {}) + step +
                           output(at("go", inner)) + output(at("y", inner));
  return node("Loop", {trips, "", at("h", level)}, {at("y", level)}, subgraph("body", body));
}
std::string product(int level) { return node("MatMul", {at("h", level), "w"}, {at("y", level)}); }

/// A loop that has a product on the trips on which the `condition` on `i1` makes `c` true.
Graph sometimes(Dim trips, const std::string& condition, const ImportOptions& options = {}) {
  const std::string choice = node("If", {"c"}, {"y1"},
                                  subgraph("then_branch", node("MatMul", {"h1", "w"}, {"p"}) + output("p")) +
                                      subgraph("else_branch", output("h1")));
  return imported(model(operands + integers("n", {}, {trips}) + integers("zero", {}, {0}) + integers("three", {}, {3}) +
                        integers("ten", {}, {10}) + loop(0, "n", condition + choice) + output("y0")),
                  options);
}

TEST(OnnxNesting, ABranchOnTheCounterIsExactAtAnyNumberOfTrips) {
  for (const Dim trips : {16, 17, 64, 1000, 1'000'000'000})
    EXPECT_EQ(sometimes(trips, node("Equal", {"i1", "zero"}, {"c"})).total().macs, product_macs) << trips;
}

TEST(OnnxNesting, TripsAreGroupedByComparisonsAndRemainders) {
  const std::string every_third = node("Mod", {"i1", "three"}, {"m"}) + node("Equal", {"m", "zero"}, {"third"});
  const std::string late =
      node("Mul", {"i1", "three"}, {"t"}) + node("Sub", {"t", "ten"}, {"u"}) + node("Greater", {"u", "ten"}, {"late"});
  const std::string near_end = node("Sub", {"n", "i1"}, {"left"}) + node("LessOrEqual", {"left", "ten"}, {"end"});
  const std::pair<std::string, bool (*)(Dim, Dim)> cases[] = {
      {every_third + node("Not", {"third"}, {"c"}), [](Dim i, Dim) { return i % 3 != 0; }},
      {every_third + late + node("And", {"third", "late"}, {"c"}), [](Dim i, Dim) { return i % 3 == 0 && 3 * i > 20; }},
      {late + near_end + node("Xor", {"late", "end"}, {"c"}),
       [](Dim i, Dim n) { return (3 * i > 20) != (n - i <= 10); }},
      {node("Cast", {"i1"}, {"c"}, number("to", bool_type)), [](Dim i, Dim) { return i != 0; }},
  };
  for (const auto& [condition, holds] : cases)
    for (const Dim trips : {100'000, 100'001, 100'002}) {
      Dim products = 0;
      for (Dim i = 0; i < trips; ++i) products += holds(i, trips) ? 1 : 0;
      const Graph graph = sometimes(trips, condition, {.limits = {.nodes = 2000}});
      EXPECT_EQ(graph.total().macs, products * product_macs);
      EXPECT_THAT(graph.notes(), testing::IsEmpty());
    }
}

TEST(OnnxNesting, AConditionThatCannotBeGroupedIsUnrolledOrStated) {
  const std::string square = node("Mul", {"i1", "i1"}, {"s"}) + node("Less", {"s", "ten"}, {"c"});
  EXPECT_EQ(sometimes(500, square).total().macs, 4 * product_macs);
  EXPECT_THAT(sometimes(1'000'000'000, square).notes(), ElementsAre(HasSubstr("too many to follow")));
}

TEST(OnnxNesting, ACarriedCounterGroupsTripsToo) {
  const std::string body = input("i", {}) + input("go", {}) + input("k", {}) + input("h", {}) +
                           node("Add", {"k", "two"}, {"next"}) + node("Less", {"k", "hundred"}, {"c"}) +
                           node("If", {"c"}, {"y"},
                                subgraph("then_branch", node("MatMul", {"h", "w"}, {"p"}) + output("p")) +
                                    subgraph("else_branch", output("h"))) +
                           output("go") + output("next") + output("y");
  const Graph graph = imported(
      model(operands + integers("n", {}, {50'000'000}) + integers("two", {}, {2}) + integers("hundred", {}, {100}) +
            node("Loop", {"n", "", "two", "h0"}, {"last", "out"}, subgraph("body", body)) + output("out")));
  EXPECT_EQ(graph.total().macs, 49 * product_macs);  // k is 2, 4, ..., 98
}

TEST(OnnxNesting, AnInnerLoopMayRunUpToTheOuterCounter) {
  const std::string file =
      model(operands + integers("n", {}, {70}) + loop(0, "n", loop(1, "i1", product(2))) + output("y0"));
  EXPECT_EQ(imported(file).total().macs, 70 * 69 / 2 * product_macs);
}

TEST(OnnxNesting, DeepLoopsDoNotDoubleTheWork) {
  for (const Dim trips : {2, 16, 17}) {
    constexpr int depth = 20;
    std::string step = product(depth);
    Count macs = product_macs;
    for (int level = depth; level-- > 0; macs *= trips) step = loop(level, "n", step);
    const std::string file = model(operands + integers("n", {}, {trips}) + step + output("y0"));
    EXPECT_EQ(imported(file, {.limits = {.nodes = 200'000}}).total().macs, macs) << trips;
  }
}

TEST(OnnxNesting, EarlyExitsDoNotDoubleTheWork) {
  constexpr int depth = 30;
  std::string rest = node("Identity", {at("h", depth)}, {at("y", depth)});
  for (int level = depth; level-- > 0;)
    rest = node("MatMul", {at("h", level), "w"}, {at("h", level + 1)}) +
           node("If", {"done"}, {at("y", level)},
                subgraph("then_branch", output(at("h", level + 1))) +
                    subgraph("else_branch", rest + output(at("y", level + 1))));
  const std::string file = model(operands + input("done", {}, bool_type) + rest + output("y0"));
  EXPECT_EQ(imported(file, {.limits = {.nodes = 5000}}).total().macs, depth * product_macs);
}

TEST(OnnxNesting, ATrialIsNotChargedToTheGraph) {
  std::string chain;
  for (int i = 0; i < 80; ++i) chain += node("MatMul", {at("h", i), "w"}, {at("h", i + 1)});
  const std::string file = model(
      operands + input("c", {}, bool_type) +
      node("If", {"c"}, {"y"}, subgraph("then_branch", chain + output("h80")) + subgraph("else_branch", output("h0"))) +
      output("y"));
  EXPECT_EQ(imported(file, {.limits = {.nodes = 100}}).total().macs, 80 * product_macs);
}

TEST(OnnxNesting, AppendingToASequenceIsLinearAndKeepsTheOrder) {
  constexpr Dim trips = 1000;
  const std::string body = input("i", {}) + input("go", {}) + input("list", {}) +
                           node("SequenceLength", {"list"}, {"length"}) +
                           node("SequenceInsert", {"list", "length"}, {"longer"}) + output("go") + output("longer");
  const std::string file = model(integers("n", {}, {trips}) + integers("zero", {}, {0}) + integers("one", {}, {1}) +
                                 integers("k", {}, {777}) + node("SequenceEmpty", {}, {"none"}) +
                                 node("Loop", {"n", "", "none"}, {"all"}, subgraph("body", body)) +
                                 node("ConcatFromSequence", {"all"}, {"y"}, number("axis", 0) + number("new_axis", 1)) +
                                 node("SequenceAt", {"all", "k"}, {"item"}) +
                                 node("Range", {"zero", "item", "one"}, {"z"}) + output("y") + output("z"));
  EXPECT_THAT(checks::output_shapes(imported(file, {.limits = {.nodes = 5 * trips}})),
              ElementsAre(Integers{trips}, Integers{777}));
}

/// Each function calls the one before it twice.
std::string doubling(int depth, const std::string& leaf) {
  std::string functions = function("F0", {"a"}, {"b"}, {leaf});
  for (int level = 0; level < depth; ++level)
    functions += function(at("F", level + 1), {"a"}, {"b"},
                          {node(at("F", level), {"a"}, {"m"}, in_domain("local")),
                           node(at("F", level), {"m"}, {"b"}, in_domain("local"))});
  return model(input("x", {"2"}) + node(at("F", depth), {"x"}, {"y"}, in_domain("local")) + output("y"), 18, functions);
}

TEST(OnnxNesting, FunctionsThatMultiplyMeetTheLimits) {
  const std::string relu = node("Relu", {"a"}, {"b"});
  const ImportOptions small{.limits = {.bytes = 1 << 20}};
  EXPECT_EQ(imported(doubling(8, relu), small).total().flops(), 256 * 2);
  EXPECT_THAT(refusal([&] { imported(doubling(40, relu), small); }), HasSubstr("limit of 2000000 nodes"));
  for (const std::string& leaf :
       {node("Relu", {"a"}, {"b"}, named(std::string(5000, 'n'))), node("Sum", Strings(500, "a"), {"b"})})
    EXPECT_THAT(refusal([&] { imported(doubling(8, leaf), small); }), HasSubstr("limit of 1048576 bytes"));
}

TEST(OnnxNesting, ManyAssumptionsMakeFewNotes) {
  std::string graph;
  for (int i = 0; i < 500; ++i) graph += input(at("x", i), {at("n", i), "4"});
  const Graph many = imported(model(graph));
  EXPECT_EQ(many.notes().size(), 9U);
  EXPECT_THAT(many.notes().back(), HasSubstr("492 more"));
}

}  // namespace nesting_tests
