// Branches, loops, variables and signatures.
#include <flopwise/model/arena.hpp>

#include "tflite/counting.hpp"

namespace tflite_control {

using namespace tflite_counting;
using testing::Contains;

struct TfliteControl : TfliteModel {
  int x = main.input("x", {1, 4});

  /// Adds a subgraph that takes 4 features through `hidden` to 4.
  void add_network(int hidden) {
    Subgraph& graph = model.subgraph();
    const int wide = graph.apply("FULLY_CONNECTED", {graph.input("in", {1, 4}), model.zeros(graph, "up", {hidden, 4})});
    graph.outputs = {graph.apply("FULLY_CONNECTED", {wide, model.zeros(graph, "down", {4, hidden})})};
  }

  /// `for (i = 0; i < end; i += step) x = w x`, where the loop is handed `w`.
  Graph loop(int end, int step, const Ints& counter_shape = {}) {
    const auto carried = [&](Subgraph& graph) {
      return Ints{graph.input("i", counter_shape, Type::int32), graph.input("h", {1, 4}), graph.input("w", {4, 4})};
    };
    Subgraph &test = model.subgraph(), &body = model.subgraph();
    test.outputs = {test.apply("LESS", {carried(test)[0], model.integer(test, end)}, {}, Type::boolean)};
    const Ints in = carried(body);
    body.outputs = {body.apply("ADD", {in[0], model.integer(body, step)}, {}, Type::int32),
                    body.apply("FULLY_CONNECTED", {in[1], in[2]}), in[2]};
    const Ints out{main.tensor("last", {}, Type::int32), main.tensor("y"), main.tensor("same")};
    main.op("WHILE", {model.constant(main, "zero", counter_shape, Ints{0}, Type::int32), x, weight({4, 4})}, out,
            {{0, 1}, {1, 2}});
    main.outputs = {out[1]};
    return counted(model, {.limits = {.nodes = 2'000}});
  }
};

TEST_F(TfliteControl, LoopIsItsBodyTimesItsTrips) {
  const Graph graph = loop(1'000'000, 3);
  EXPECT_EQ(graph.total().macs, 333'334 * 16);
  EXPECT_EQ(graph.total().params, 16);
}

TEST_F(TfliteControl, BoundThatIgnoresALongerInputIsNoted) {
  main.input("sequence", {1, 7});
  loop(7, 1);
  const auto noted = Contains(HasSubstr("has its bound built in"));
  EXPECT_THAT(counted(model, {.inputs = {{"sequence", {1, 14}}}}).notes(), noted);
  EXPECT_THAT(counted(model, {.batch = 2}).notes(), testing::Not(noted));
}

TEST_F(TfliteControl, CounterMayBeAListOfOne) { EXPECT_EQ(loop(1'000'000, 1, {1}).total().macs, 16'000'000); }

TEST_F(TfliteControl, StableHloLoopIsTheSame) {
  loop(7, 1);
  main.ops[0].name = "STABLEHLO_WHILE";
  EXPECT_EQ(counted(model).total().macs, 7 * 16);
}

TEST_F(TfliteControl, ProductOfAListsEarlierRowsGrowsWithEachTrip) {
  loop(5, 1);
  // The carried `w` becomes a list of 5 rows, which the body writes as the converter spells that.
  main.ops[0].inputs[2] = main.input("list", {5, 4});
  Subgraph& body = model.subgraphs[2];
  const int i = body.inputs[0], list = body.inputs[2], next = body.outputs[0];
  const auto pair = [&](int first, int second) {
    const int one = body.apply("RESHAPE", {first, model.integers(body, {1})}, {}, Type::int32);
    return body.apply("CONCATENATION", {one, model.integers(body, {second})}, {}, Type::int32);
  };
  body.ops.back().inputs[1] = model.zeros(body, "w", {4, 4});
  const int before = body.apply("SLICE", {list, model.integers(body, {0, 0}), pair(i, -1)});
  const int after = body.apply("SLICE", {list, pair(next, 0), model.integers(body, {-1, -1})});
  body.outputs[2] = body.apply("CONCATENATION", {before, body.outputs[1], after});
  EXPECT_EQ(counted(model).total().macs, 5 * 16);
  body.apply("FULLY_CONNECTED", {before, model.zeros(body, "v", {3, 4})});
  EXPECT_EQ(counted(model).total().macs, 5 * 16 + (0 + 1 + 2 + 3 + 4) * 12);
}

TEST_F(TfliteControl, LoopThatStandsStillIsIncomplete) { EXPECT_FALSE(loop(5, 0).total().complete); }
TEST_F(TfliteControl, LoopThatRunsAwayIsIncomplete) { EXPECT_FALSE(loop(5, -1, {1}).total().complete); }

TEST_F(TfliteControl, LoopThatIsFollowedTripByTripIsExactIfItEndsAndElseIncomplete) {
  loop(11, 1);
  model.subgraphs[1].ops[0].name = "NOT_EQUAL";
  const ImportOptions options{.limits = {.nodes = 10'000}};
  EXPECT_EQ(counted(model, options).total().macs, 11 * 16);
  // Now the counter steps over its end.
  Subgraph& body = model.subgraphs[2];
  body.ops[0].inputs[1] = model.integer(body, 2);
  EXPECT_FALSE(counted(model, options).total().complete);
  // And a result that grows rules out one trip for all.
  body.outputs[1] = body.apply("CONCATENATION", {body.outputs[1], model.zeros(body, "row", {1, 4})});
  EXPECT_FALSE(counted(model, options).total().complete);
}

TEST_F(TfliteControl, BranchIsTheDearerUnlessItsConditionIsGiven) {
  add_network(2);
  add_network(9);
  const Graph graph = ending_in("IF", {main.input("flag", {}, Type::boolean), x}, {{0, 1}, {1, 2}});
  EXPECT_EQ(graph.total().macs, 8 * 9);
  EXPECT_TRUE(graph.assumes_worst_case());
  const Graph given = counted(model, {.values = {{"flag", {1}}}});
  EXPECT_EQ(given.total().macs, 8 * 2);
  EXPECT_EQ(given.total().params, 8 * (2 + 9));
}

TEST_F(TfliteControl, WhatTheCheaperBranchMayCostIsSaid) {
  add_network(2);
  Subgraph& other = model.subgraph();
  other.outputs = {other.apply("TILE", {other.input("in", {1, 4}), model.integers(other, {100, 1})})};
  Graph graph = ending_in("IF", {main.input("flag", {}, Type::boolean), x}, {{0, 1}, {1, 2}});
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("has a larger result")));
  // As from a format whose blocks follow from the nodes.
  graph.set_arena_needs({});
  EXPECT_FALSE(plan_arena(graph).complete);
}

TEST_F(TfliteControl, CaseIsTheDearestUnlessItsIndexIsGiven) {
  for (const int hidden : {2, 9, 3}) add_network(hidden);
  EXPECT_EQ(ending_in("STABLEHLO_CASE", {main.input("i", {}, Type::int32), x}, {{0, Ints{1, 2, 3}}}).total().macs,
            8 * 9);
  EXPECT_EQ(counted(model, {.values = {{"i", {0}}}}).total().macs, 8 * 2);
  EXPECT_EQ(counted(model, {.values = {{"i", {-1}}}}).total().macs, 8 * 3);
}

TEST_F(TfliteControl, CompositeIsItsDecomposition) {
  add_network(3);
  EXPECT_EQ(ending_in("STABLEHLO_COMPOSITE", {x}, {{0, "odml.thing"}, {1, 1}}).total().macs, 8 * 3);
}

TEST_F(TfliteControl, RecursionIsRefused) {
  main.outputs = {main.apply("STABLEHLO_COMPOSITE", {x}, {{1, 0}})};
  EXPECT_THAT(error_of(model), HasSubstr("subgraph 0 calls itself"));
  main.ops[0].options[1] = 7;
  EXPECT_THAT(error_of(model), HasSubstr("names subgraph 7, but has 1"));
}

TEST_F(TfliteControl, RecursionThroughABranchOrALoopIsRefused) {
  Subgraph& other = model.subgraph();
  other.outputs = {other.apply("STABLEHLO_COMPOSITE", {other.input("in", {1, 4})}, {{1, 0}})};
  main.outputs = {main.apply(
      "IF", {main.apply("CAST", {main.apply("SUM", {x, model.integers(main, {0, 1})})}, {}, Type::boolean), x},
      {{0, 1}, {1, 1}})};
  EXPECT_THAT(error_of(model), HasSubstr("subgraph 0 calls itself"));
  main.ops.back() = {"WHILE", {x}, main.outputs, {{0, 1}, {1, 1}}};
  EXPECT_THAT(error_of(model), HasSubstr("subgraph 0 calls itself"));
}

TEST_F(TfliteControl, CallsThatDoubleAtEachLevelAreRefused) {
  for (int level = 1; level <= 40; ++level) {
    Subgraph& caller = model.subgraphs.back();
    const int once = caller.apply("STABLEHLO_COMPOSITE", caller.inputs, {{1, level}});
    caller.outputs = {caller.apply("STABLEHLO_COMPOSITE", {once}, {{1, level}})};
    Subgraph& called = model.subgraph();
    called.outputs = {called.input("in", {1, 4})};
  }
  EXPECT_THAT(error_of(model), HasSubstr("more than the limit of 2000000 nodes"));
}

TEST_F(TfliteControl, AnyDamagedWordGivesAGraphOrOneLine) {
  loop(3, 1);
  const std::string bytes = model.bytes();
  int refused = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    const std::string message =
        error_of(std::string(bytes).replace(at, 4, "\xf0\xff\xff\x7f"), {.limits = {.nodes = 500}});
    EXPECT_EQ(message.find('\n'), std::string::npos) << at;
    refused += message != "no error" ? 1 : 0;
  }
  // At the least, each tensor's shape, name and buffer, and the offset of its table.
  EXPECT_GT(refused, 4 * std::ssize(main.tensors));
}

TEST_F(TfliteControl, VariableIsStateAndItsInitializerIsSetup) {
  Subgraph& first = model.subgraph();
  const Options name{{1, "history"}};
  const int start = first.apply("EXP", {model.zeros(first, "zeros", {3, 4})});
  first.op("ASSIGN_VARIABLE", {first.apply("VAR_HANDLE", {}, name, Type::resource), start}, {});
  main.op("CALL_ONCE", {}, {}, {{0, 1}});
  const int handle = main.apply("VAR_HANDLE", {}, name, Type::resource);
  const int sum = main.apply("ADD", {main.apply("READ_VARIABLE", {handle}), x});
  main.op("ASSIGN_VARIABLE", {handle, sum}, {});
  main.outputs = {sum};
  const Total total = counted(model).total();
  EXPECT_TRUE(total.complete);
  EXPECT_EQ(total.flops(), 12);
  EXPECT_EQ(total.state_bytes, 4 * 12);
  EXPECT_EQ(total.weight_bytes, 0);
}

TEST_F(TfliteControl, SignatureChoosesTheSubgraphAndNamesItsPorts) {
  main.outputs = {x};
  add_network(3);
  model.signatures = {{"pass", 0}, {"encode", 1, {{"features", model.subgraphs[1].inputs[0]}}}};
  EXPECT_THAT(counted(model).notes(), Contains(HasSubstr("'pass' was counted, and --signature chooses another")));
  EXPECT_EQ(counted(model, {.inputs = {{"features", {5, 4}}}, .signature = "encode"}).total().macs, 5 * 8 * 3);
  EXPECT_THAT(error_of(model, {.signature = "decode"}), HasSubstr("which has 'pass', 'encode'"));
}

}  // namespace tflite_control
