// Calls, branches and loops.
#include "graph_text.hpp"

namespace tf_test {
namespace {

constexpr Dim square_product = 4 * 4 * 4;

std::string branches() {
  return function("once", "a", node("p", "MatMul", "a a"), "p:product:0") +
         function("twice", "a", node("p", "MatMul", "a a") + node("q", "MatMul", "p:product:0 a"), "q:product:0");
}

std::string if_on(const std::string& predicate) {
  return input("x", {4, 4}) + predicate + branches() +
         node("y", "If", "p x", calls("then_branch", "once") + calls("else_branch", "twice"));
}

TEST(TensorFlowFlow, IfTakesTheKnownBranchOrTheDearer) {
  EXPECT_EQ(read(if_on(ints("p", "1"))).total().macs, square_product);
  EXPECT_EQ(read(if_on(ints("p", "0"))).total().macs, 2 * square_product);
  EXPECT_THAT(read(if_on(ints("p", "1"))).notes(), testing::IsEmpty());
  const Graph open = read(if_on(input("p", {}, "BOOL")));
  EXPECT_EQ(open.total().macs, 2 * square_product);
  EXPECT_THAT(open.notes(), Contains(HasSubstr("'y' depends on data")));
  EXPECT_EQ(profiler_total(open), 0);
}

TEST(TensorFlowFlow, AListIsTrueUnlessItIsEmpty) {
  EXPECT_EQ(read(if_on(ints("p", "0, 0", {2}))).total().macs, square_product);
  EXPECT_EQ(read(if_on(ints("p", "", {0}))).total().macs, 2 * square_product);
}

TEST(TensorFlowFlow, CaseFallsToItsLastBranch) {
  const auto macs = [](const std::string& index) {
    return read(input("x", {4, 4}) + ints("i", index) + branches() +
                node("y", "Case", "i x", attr("branches", "list { func { name: 'once' } func { name: 'twice' } }")))
        .total()
        .macs;
  };
  EXPECT_EQ(macs("0"), square_product);
  EXPECT_EQ(macs("7"), 2 * square_product);
  EXPECT_EQ(macs("-1"), 2 * square_product);
}

TEST(TensorFlowFlow, LoweredConditionalRunsOneSideButTheProfilerCountsBoth) {
  const std::string sides = input("x", {4, 4}) + node("s", "Switch", "x p") + node("t", "MatMul", "s:1 s:1") +
                            node("f1", "MatMul", "s s") + node("f2", "MatMul", "f1 s") + node("m", "Merge", "t f2") +
                            node("y", "MatMul", "m x");
  const Graph taken = read(ints("p", "1") + sides);
  EXPECT_EQ(taken.total().macs, (1 + 1) * square_product);
  EXPECT_EQ(profiler_total(taken), 2 * 4 * square_product);
  EXPECT_EQ(read(input("p", {}, "BOOL") + sides).total().macs, (2 + 1) * square_product);
}

// A lowered conditional on `x` that ends in the Merge `name`. Its true side has `when_true` products, its false side
// one.
std::string lowered_if(const std::string& name, const std::string& x, const std::string& predicate, int when_true) {
  std::string text = node(name + "s", "Switch", x + " " + predicate), last = name + "s:1";
  for (int i = 0; i < when_true; ++i) {
    const std::string product = name + "t" + std::to_string(i);
    text += node(product, "MatMul", last + " " + last);
    last = product;
  }
  return text + node(name + "f", "MatMul", name + "s " + name + "s") + node(name, "Merge", last + " " + name + "f");
}

TEST(TensorFlowFlow, OnePredicateTakesOneSideEverywhere) {
  const std::string start = input("x", {4, 4}) + input("p", {}, "BOOL") + ints("one", "1") +
                            node("yes", "Equal", "one one") + node("q", "LogicalAnd", "yes p");
  for (const std::string same : {"p", "q"})
    EXPECT_EQ(read(start + lowered_if("a", "x", "p", 0) + lowered_if("y", "a", same, 4)).total().macs,
              (0 + 4) * square_product)
        << same;
}

TEST(TensorFlowFlow, AMisfitInALaterConditionalDoesNotDecideAnEarlierOne) {
  const std::string later = weight("w", {5, 5}) + node("s", "Switch", "a q") + node("t", "MatMul", "s:1 w") +
                            node("f", "MatMul", "s s") + node("y", "Merge", "t f");
  const Graph graph =
      read(input("x", {4, 4}) + input("p", {}, "BOOL") + input("q", {}, "BOOL") + lowered_if("a", "x", "p", 3) + later);
  EXPECT_EQ(graph.total().macs, (3 + 1) * square_product);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("a branch of 's' (then) was ruled out")));
}

TEST(TensorFlowFlow, PaddingWithDataGivesNoConstant) {
  const Graph graph = read(input("side", {}, "INT32") + ints("four", "4", {1}) + ints("ends", "0, 1", {1, 2}) +
                           node("shape", "PadV2", "four ends side") + node("y", "Fill", "shape side"));
  EXPECT_THAT(first_uncounted(graph), HasSubstr("y: its result depends on the values of 'shape'"));
}

// Carries a counter, its bound and a tensor.
std::string while_loop(const std::string& bound, const std::string& work,
                       const std::string& test = node("go", "Less", "i n")) {
  return input("x", {4, 4}) + ints("zero", "0") + bound + function("test", "i n h", test, "go:z:0") +
         function("trip", "i n h", ints("one", "1") + node("j", "AddV2", "i one:output:0") + work,
                  "j:z:0 n next:out:0") +
         node("loop", "While", "zero n x", calls("cond", "test") + calls("body", "trip")) +
         node("y", "Identity", "loop:2");
}

const std::string squaring = node("next", "MatMul", "h h");

TEST(TensorFlowFlow, WhileIsItsBodyTimesItsTrips) {
  for (const Dim trips : {0, 1, 2, 3, 300, 2'000'000'000}) {
    const Graph graph = read(while_loop(ints("n", std::to_string(trips)), squaring));
    EXPECT_TRUE(graph.total().complete);
    EXPECT_EQ(graph.total().flops(), 2 * trips * square_product);  // counting the trips is free
    EXPECT_LT(graph.nodes().size(), 5U);
    EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{4, 4}}));
  }
}

TEST(TensorFlowFlow, AConditionThatMayHoldAgainIsFollowedTripByTrip) {
  EXPECT_EQ(read(while_loop(ints("n", "11"), squaring, node("go", "NotEqual", "i n"))).total().macs,
            11 * square_product);
}

TEST(TensorFlowFlow, TheLastCountIsKnownAfterTheLoop) {
  const Graph graph =
      read(while_loop(ints("n", "5"), squaring) + node("shape", "Pack", "loop loop") + node("z", "Fill", "shape zero"),
           {.outputs = {"z"}});
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{5, 5}}));
}

TEST(TensorFlowFlow, NestedLoopsMultiply) {
  const std::string inner = function(
      "inner", "i n h", ints("one", "1") + node("j", "AddV2", "i one:output:0") + squaring, "j:z:0 n next:out:0");
  const auto macs = [&](const std::string& bound) {
    return read(inner + while_loop(ints("n", "6"), ints("zero", "0") +
                                                       node("w", "While", "zero:output:0 " + bound + " h",
                                                            calls("cond", "test") + calls("body", "inner")) +
                                                       node("next", "Identity", "w:output:2")))
        .total()
        .macs;
  };
  EXPECT_EQ(macs("n"), 6 * 6 * square_product);
  EXPECT_EQ(macs("i"), (0 + 1 + 2 + 3 + 4 + 5) * square_product);
}

TEST(TensorFlowFlow, AGrowingTensorIsFollowedTripByTrip) {
  const Graph graph =
      read(while_loop(ints("n", "3"), weight("w", {4, 4}) + node("p", "MatMul", "h w:output:0") + ints("axis", "0") +
                                          node("next", "ConcatV2", "h p:product:0 axis:output:0")));
  EXPECT_EQ(graph.total().macs, (4 + 8 + 16) * 4 * 4);
  EXPECT_EQ(graph.total().params, 4 * 4);
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{32, 4}}));
}

TEST(TensorFlowFlow, TripsThatDependOnDataAreNeverPassedOffAsKnown) {
  const Graph open = read(while_loop(input("n", {}, "INT32"), squaring));
  EXPECT_THAT(first_uncounted(open), HasSubstr("loop: the number of trips depends on data"));
  EXPECT_EQ(open.total().macs, square_product);

  const std::string at_most_nine = ints("nine", "9") + node("a", "Less", "i nine:output:0") + node("b", "Less", "i n") +
                                   node("go", "LogicalAnd", "a:z:0 b:z:0");
  const Graph bounded = read(while_loop(input("n", {}, "INT32"), squaring, at_most_nine));
  EXPECT_EQ(bounded.total().macs, 9 * square_product);
  EXPECT_THAT(bounded.notes(), Contains(HasSubstr("its bound of 9 trips")));
}

TEST(TensorFlowFlow, AConstantThatPassesThroughALoopOnDataIsStillKnown) {
  const std::string on_data = ints("k", "0") + node("top", "ArgMax", "h k:output:0") +
                              node("most", "Max", "top:output:0 k:output:0") + node("go", "Less", "i most:output:0");
  const Graph graph = read(while_loop(ints("n", "7"), squaring, on_data) + node("shape", "Pack", "loop:1 loop:1") +
                               node("z", "Fill", "shape zero"),
                           {.outputs = {"z"}});
  EXPECT_EQ(graph.uncounted().size(), 1U);
  EXPECT_EQ(output_shapes(graph), (std::vector<Sizes>{{7, 7}}));
}

TEST(TensorFlowFlow, EndlessLoopsAndRecursionMeetALimit) {
  EXPECT_THAT(first_uncounted(read(while_loop(ints("n", "0"), squaring, node("go", "GreaterEqual", "i n")))),
              HasSubstr("has no bound"));
  const ImportOptions small{.limits = {.nesting = 8, .nodes = 500}};
  EXPECT_THAT(refusal(while_loop(ints("n", "-1"), squaring, node("go", "NotEqual", "i n")), small),
              HasSubstr("limit of 500 nodes"));
  EXPECT_THAT(
      refusal(input("x", {4}) + function("f", "a", node("again", "f", "a"), "again:r0:0") + node("y", "f", "x"), small),
      HasSubstr("limit of 8"));
}

TEST(TensorFlowFlow, AFunctionsWeightCountsOnceAndItsWorkAtEveryCall) {
  const Graph graph =
      read(input("x", {4, 4}) +
           function("f", "a", weight("w", {4, 4}) + node("dense/p", "MatMul", "a w:output:0"), "dense/p:product:0") +
           node("first/call", "PartitionedCall", "x", calls("f", "f")) + node("second", "f", "first/call"));
  EXPECT_EQ(graph.total().params, 4 * 4);
  EXPECT_EQ(graph.total("first/dense").macs, square_product);
  EXPECT_EQ(graph.total("second/dense").macs, square_product);
}

}  // namespace
}  // namespace tf_test
