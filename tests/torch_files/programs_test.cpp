// Exported programs against FlopCounterMode, or against arithmetic on the sizes in fixtures/make.py.
#include <flopwise/eigen/executor.hpp>
#include <flopwise/import/formula.hpp>

#include "torch_files/fixtures.hpp"

namespace torch_files {

const Json& expected(const char* model) {
  static const Json all = Json::parse(std::ifstream(folder / "expected.json"));
  return all.at(model);
}
ImportOptions sized(const std::vector<Dim>& shape) { return {.inputs = {{"", shape}}}; }

constexpr int classifier_params = (4 * 27 + 4) + 2 * 4 + (5 * 4 + 5);
constexpr int decoder_params = 10 * 8 + 8 * 8;  // The head is tied, and the bias is frozen.

TEST_F(TorchFile, CountsAsPyTorchDoesInBothOpSets) {
  for (const auto& [model, params] : {std::pair("classifier", classifier_params), {"decoder", decoder_params}})
    for (const char* form : {"", "_core"})
      for (const Json& run : expected(model)) {
        SCOPED_TRACE(std::string(model) + form + run["input"].dump());
        const Graph graph = import_model(fixture(std::string(model) + form), sized(run["input"]));
        EXPECT_EQ(2 * macs_of(graph), run["flops"].get<Dim>());
        EXPECT_EQ(graph.total().params, params);
      }
}

TEST_F(TorchFile, ReadsTheOlderLayout) {
  const Graph graph = import_model(fixture("old"), {.batch = 2});
  EXPECT_EQ(2 * macs_of(graph), expected("classifier")[0]["flops"].get<Dim>());
  EXPECT_EQ(graph.total().params, classifier_params);
}

TEST_F(TorchFile, HasModulesAsScopes) {
  for (const char* name : {"classifier", "old"}) {
    const Graph graph = import_torch(fixture(name), {.batch = 2, .outputs = {"body/0"}});
    EXPECT_EQ(graph.name(), name);
    EXPECT_THAT(graph.nodes().back().name, testing::StartsWith("body/0/conv"));
    EXPECT_EQ(macs_of(graph), 2 * 4 * (4 * 5) * 27);
  }
}

TEST_F(TorchFile, RunsWithItsOwnWeights) {
  const Json& run = expected("classifier")[0];
  for (const char* name : {"classifier", "classifier_core"}) {
    NdArray<double> ones(Shape{2, 3, 9, 11});
    std::fill_n(ones.data(), 2 * 3 * 9 * 11, 1.0);
    const NdArray<double> output = Executor<double>(import_model(fixture(name), sized(run["input"]))).run({ones})[0];
    for (std::size_t i = 0; i < 10; ++i) EXPECT_NEAR(output.data()[i], run["output"][i].get<double>(), 1e-5) << name;
  }
}

TEST_F(TorchFile, FindsTiedWeightsWithoutTheirValues) {
  const Graph graph = import_model(fixture("decoder_meta"));
  EXPECT_EQ(graph.total().params, decoder_params);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("in their place: 'embed.weight'")));
  EXPECT_THAT(import_model(fixture("decoder")).notes(), Not(Contains(HasSubstr("tied"))));
}

TEST_F(TorchFile, CountsAWeightOnceThatIsListedTwice) {
  const auto same_name = [](Json& program) {
    program["graph_module"]["signature"]["input_specs"][0]["parameter"]["parameter_name"] = "head.weight";
  };
  EXPECT_EQ(import_model(edited("decoder", same_name)).total().params, decoder_params);
}

TEST_F(TorchFile, GivesMemoryOnlyToCopies) {
  EXPECT_EQ(memory_profile(import_model(fixture("views"), {.batch = 6})).peak, (3 * 6 * 4) * 4);
}

TEST_F(TorchFile, TakesOpenSizesFromTheExampleAndSaysSo) {
  const Graph graph = import_model(fixture("classifier"));
  EXPECT_EQ(2 * 2 * macs_of(graph), expected("classifier")[0]["flops"].get<Dim>());
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("was taken as 1; set it with --batch")));
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("taken from the program's example")));
  const Graph longer = import_model(fixture("decoder"), {.batch = 3, .dims = {{"tokens_1", 10}}});
  EXPECT_EQ(2 * macs_of(longer), expected("decoder")[1]["flops"].get<Dim>());
}

TEST_F(TorchFile, RefusesSizesThatItWasNotExportedFor) {
  EXPECT_THAT(refusal(fixture("classifier"), {.batch = 65}), HasSubstr("exported for at most 64"));
  EXPECT_THAT(refusal(fixture("classifier"), {.batch = 0}), HasSubstr("cannot be 0"));
  EXPECT_THAT(refusal(fixture("classifier"), sized({1, 3, 2, 9})), HasSubstr("exported for at least"));
  EXPECT_THAT(refusal(fixture("classifier"), sized({1, 4, 9, 9})), HasSubstr("was exported as 3 and cannot be 4"));
  EXPECT_THAT(refusal(fixture("decoder_meta"), {.batch = 8}), HasSubstr("with dynamic_shapes"));
  EXPECT_THAT(refusal(fixture("decoder"), sized({1, 7})), HasSubstr("a multiple of 2"));
  EXPECT_THAT(refusal(fixture("decoder"), sized({1, 102})), HasSubstr("at most 50"));
  EXPECT_THAT(refusal(fixture("decoder"), {.inputs = {{"image", {1, 6}}}}), HasSubstr("which has 'tokens'"));
  EXPECT_THAT(refusal(fixture("decoder"), {.dims = {{"T", 6}}}), HasSubstr("names no axis"));
}

TEST_F(TorchFile, StatesAGuardThatTheSizesBreak) {
  EXPECT_THAT(import_model(fixture("guarded"), {.batch = 9}).notes(), IsEmpty());
  EXPECT_THAT(import_model(fixture("guarded"), {.batch = 8}).notes(),
              Contains(HasSubstr("(L['x'].size()[0] % 3) == 0")));
}

TEST_F(TorchFile, GivesFormulas) {
  const Expr b = symbol("B"), t = symbol("T"), h = symbol("H"), w = symbol("W");
  for (const std::string form : {"", "_core"}) {
    const ImportedFormula text = import_formula(fixture("decoder" + form), {.inputs = {{"", {b, t}}}});
    EXPECT_EQ(evaluate(text.macs, {{"B", 7}, {"T", 90}}), 7 * 90 * (8 * 8 + 2 * 90 * 8 + 8 * 10));
    EXPECT_THROW(static_cast<void>(evaluate(text.macs, {{"B", 7}, {"T", 91}})), Error);
    EXPECT_THROW(static_cast<void>(evaluate(text.macs, {{"B", 7}, {"T", 102}})), Error);
    const ImportedFormula image = import_formula(fixture("classifier" + form), {.inputs = {{"", {b, 3, h, w}}}});
    EXPECT_EQ(2 * evaluate(image.macs, {{"B", 5}, {"H", 20}, {"W", 14}}),
              expected("classifier")[1]["flops"].get<Dim>());
  }
  EXPECT_THROW(import_formula(fixture("decoder_meta"), {.batch = b}), Error);
}

TEST_F(TorchFile, CountsTheDearerBranchUnlessSizesDecide) {
  const Graph graph = import_model(fixture("branches"), {.batch = 4});
  EXPECT_EQ(macs_of(graph), 2 * 4 * 16);
  EXPECT_TRUE(graph.assumes_worst_case());
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("the dearer branch (false)")));
  EXPECT_EQ(macs_of(import_model(fixture("branches"), {.batch = 5})), 3 * 5 * 16);
}

TEST_F(TorchFile, CountsEachTripOfAScanOrAMap) {
  EXPECT_EQ(macs_of(import_model(fixture("loops"), {.batch = 1000})), 2 * 1000 * 16);
  EXPECT_EQ(evaluate(import_formula(fixture("loops"), {.batch = symbol("n")}).macs, {{"n", 77}}), 2 * 77 * 16);
  const Total endless = import_model(fixture("endless"), {.batch = 3}).total();
  EXPECT_FALSE(endless.complete);
  EXPECT_EQ(endless.macs, 3 * 16);
}

TEST_F(TorchFile, TakesASizeThatDependsOnDataAtItsBound) {
  const Graph bounded = import_model(fixture("selects"), {.batch = 20});
  EXPECT_EQ(macs_of(bounded), 20 * 16);
  EXPECT_TRUE(bounded.assumes_worst_case());
  EXPECT_THAT(bounded.notes(), Contains(HasSubstr("--dim u0=N")));
  const Graph given = import_model(fixture("selects"), {.batch = 20, .dims = {{"u0", 3}}});
  EXPECT_EQ(macs_of(given), 3 * 16);
  EXPECT_FALSE(given.assumes_worst_case());
}

TEST_F(TorchFile, ListsWhatNeedsASizeWithoutABound) {
  const Graph open = import_model(fixture("counts"), {.batch = 5});
  EXPECT_EQ(open.total().macs, 5 * 16);
  ASSERT_EQ(open.uncounted().size(), 2);
  EXPECT_THAT(open.uncounted()[1]->uncounted, HasSubstr("--dim u0=N"));
  EXPECT_EQ(macs_of(import_model(fixture("counts"), {.batch = 5, .dims = {{"u0", 7}}})), (5 + 7) * 16);
}

TEST_F(TorchFile, ListsAnOpThatItDoesNotKnowAndGoesOn) {
  const auto rename = [](Json& program) { graph_in(program)["nodes"][0]["target"] = "torch.ops.mine.stem.default"; };
  const Graph graph = import_model(edited("classifier", rename));
  ASSERT_EQ(graph.uncounted().size(), 1);
  EXPECT_EQ(graph.uncounted()[0]->source_op, "mine.stem");
  EXPECT_EQ(graph.total().macs, 4 * 5);
}

}  // namespace torch_files
