// That validation can fail, and says why.
#include <sstream>

#include "cases/running.hpp"

namespace users_library {

using namespace flopwise;

// x x x, with faults to order in its rule or its kernel.
struct Cube {
  static constexpr const char* name = "Cube";

  enum class Flaw { none, formula, extra_operation, wrong_kind, shape, scratch };
  Flaw flaw = Flaw::none;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements()) * N(2) + N(flaw == Flaw::formula ? 1 : 0);
  }
};

template <class S>
void kernel(const Cube& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(op.flaw == Cube::Flaw::shape ? Shape<>(x.size()) : x.shape());
  for (Dim i = 0; i < x.size(); ++i) y[i] = op.flaw == Cube::Flaw::wrong_kind ? x[i] * x[i] + x[i] : x[i] * x[i] * x[i];
  if (op.flaw == Cube::Flaw::extra_operation) y[0] += S(0);
  if (op.flaw == Cube::Flaw::scratch) y[0] = NdArray<S>(Shape<>(Dim{1} << 40))[0];
}

}  // namespace users_library

namespace op_cases {
namespace {

using testing::HasSubstr;
using users_library::Cube;

Graph around_cube(Cube::Flaw flaw) {
  return trace(Sequential{Linear(3), scope("mine", Cube{flaw}), Softmax{}}, Shape{2, 5});
}

TEST(Validate, TakesAUsersKernel) {
  const Validation result = validate<Cube>(around_cube(Cube::Flaw::none));
  EXPECT_TRUE(result.ok()) << result.message();
  EXPECT_EQ(result.executed_flops(), 6 * (2 * 5 + 1) + 6 * 2 + 6 * 5);
  EXPECT_TRUE(validate<Cube>(Cube{}, Shape{2, 2}).ok());
}

TEST(Validate, NamesTheNodeAndBothNumbers) {
  const std::vector<std::pair<Cube::Flaw, std::string>> flaws{
      {Cube::Flaw::formula, "multiplies: predicted 13, executed 12"},
      {Cube::Flaw::extra_operation, "adds: predicted 0, executed 1"},
      {Cube::Flaw::wrong_kind, "adds: predicted 0, executed 6; multiplies: predicted 12, executed 6"},
      {Cube::Flaw::shape, "output shape: predicted 2x3, executed 6"}};
  for (const auto& [flaw, text] : flaws) {
    const Validation result = validate<Cube>(around_cube(flaw));
    EXPECT_FALSE(result.ok());
    EXPECT_EQ(result.message(), "mine/Cube: " + text + "\n");
    EXPECT_EQ(result.count(Verdict::agrees), 2U);
  }
}

TEST(Validate, ReportsANodeWithoutAKernelAndGoesOn) {
  const Graph graph = around_cube(Cube::Flaw::none);
  const Validation result = validate(graph);
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.message(), "mine/Cube: not validated: Cube has no kernel\n");
  EXPECT_EQ(result.count(Verdict::agrees), 2U);
  EXPECT_EQ(error_of([&] { Executor<double>(graph).run(); }), "mine/Cube: Cube has no kernel");
}

TEST(Validate, RefusesARunPastTheMemoryLimit) {
  // The input, the weight, the bias and the output, at 8 bytes each.
  const Count needed = 8 * (5 + 5 * 3 + 3 + 3);
  EXPECT_TRUE(validate({.memory_limit = needed}, Linear(3), Shape{1, 5}).ok());
  EXPECT_EQ(error_of([&] {
              return validate({.memory_limit = needed - 1}, Linear(3), Shape{1, 5});
            }),
            "running model needs 208 B of memory, but the limit is 207 B");
  EXPECT_THROW(static_cast<void>(validate(ReLU{}, Shape{1 << 30, 1 << 30})), MemoryLimitError);
  EXPECT_THAT(error_of([] { return validate<Cube>(around_cube(Cube::Flaw::scratch)); }),
              HasSubstr("mine/Cube: the run needs 8"));
}

TEST(Validate, HoldsOneLayersWeightsAtATime) {
  const Sequential model{Linear(10), Linear(10), Linear(10)};
  EXPECT_TRUE(validate({.memory_limit = 8 * (10 + 110 + 10)}, model, Shape{1, 10}).ok());
}

TEST(Validate, RunsALoopsBodyAsOftenAsItTurns) {
  for (const int runs : {0, 1, 7}) {
    const Validation result = validate(graph_of(ReLU{}, {Shape{2, 3}}, {.runs = runs}));
    EXPECT_TRUE(result.ok()) << result.message();
    EXPECT_EQ(result.executed_flops(), 6 * runs);
  }
}

Graph partly_counted() {
  GraphBuilder builder;
  const auto output = [&](NodeId node) { return builder.graph().nodes()[node].outputs[0]; };
  const TensorId x = builder.add_input("x", Shape{2, 3});
  builder.add_uncounted("it saves", {x}, {}, {.name = "saver", .setup = true});
  const TensorId sizes = output(builder.add_folded({x}, {Shape<>(3)}, {.source_op = "Shape"}));
  const TensorId y =
      output(builder.add_uncounted("no rule", {x}, {Shape{2, 3}}, {.name = "odd\x1b", .source_op = "Odd"}));
  const TensorId sum = output(builder.add(Add{}, {y, sizes}).value());
  builder.add_output("z", output(builder.add_uncounted("no shape", {sum}, {std::nullopt}, {.source_op = "NonZero"})));
  return std::move(builder).finish();
}

TEST(Validate, WritesUnknownCountsAsUnknown) {
  std::vector<std::string> seen;
  const Validation result =
      validate(partly_counted(), {.progress = [&](const NodeCheck& node) { seen.push_back(node.op); }});
  EXPECT_THAT(seen, testing::ElementsAre("Odd", "Add", "NonZero"));
  std::ostringstream table;
  write_table(table, result);
  EXPECT_THAT(table.str(), testing::ContainsRegex(R"(odd\\x1b +Odd +\? +- +not validated: no rule)"));
  EXPECT_THAT(table.str(), testing::ContainsRegex("Add +Add +6 +6 +agrees"));
  EXPECT_THAT(table.str(), HasSubstr("Of 3 nodes: 1 in agreement, 0 in disagreement, 2 not validated."));
  std::ostringstream json;
  write_json(json, result);
  EXPECT_THAT(json.str(), HasSubstr(R"("predicted": null, "executed": null, "problem": "no rule")"));
}

}  // namespace
}  // namespace op_cases
