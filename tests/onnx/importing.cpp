// Options, control flow, unknown ops and bad input, on models written here.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "flopwise/import.hpp"
#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace importing_tests {

using namespace flopwise;
using namespace onnx_writer;
using checks::imported;
using checks::output_shapes;
using checks::reasons;
using checks::refusal;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string two_layers = input("x", {"batch", "length", "4"}) + weight("w", {4, 6}) + weight("v", {6, 2}) +
                               node("MatMul", {"x", "w"}, {"h"}, named("/net/first/MatMul")) +
                               node("MatMul", {"h", "v"}, {"y"}, named("/net/second/MatMul")) + output("y");

TEST(OnnxOptions, BindAxes) {
  const std::string file = model(two_layers);
  EXPECT_EQ(imported(file, {.inputs = {{"", {3, 5, 4}}}}).total().macs, 3 * 5 * (4 * 6 + 6 * 2));
  EXPECT_EQ(imported(file, {.batch = 7, .dims = {{"length", 5}}}).total().macs, 7 * 5 * (4 * 6 + 6 * 2));
  const Graph assumed = imported(file, {.dims = {{"length", 5}}});
  EXPECT_EQ(assumed.total().params, 4 * 6 + 6 * 2);
  EXPECT_THAT(assumed.notes(), ElementsAre(HasSubstr("taken as 1")));
  EXPECT_THAT(refusal([&] { imported(file); }), HasSubstr("--dim length=N"));
}

TEST(OnnxOptions, CutTheGraph) {
  const std::string file = model(two_layers);
  for (const char* name : {"h", "/net/first/MatMul"})
    EXPECT_EQ(imported(file, {.inputs = {{"x", {1, 5, 4}}}, .outputs = {name}}).total().macs, 5 * 4 * 6);
  // The inputs before a cut need no shapes.
  EXPECT_EQ(imported(file, {.inputs = {{"h", {1, 9, 6}}}}).total().macs, 9 * 6 * 2);
  EXPECT_EQ(imported(file, {.inputs = {{"h", {1, 9, 6}}}, .dims = {{"length", 5}}}).total().macs, 9 * 6 * 2);
  EXPECT_THAT(refusal([&] { imported(file, {.inputs = {{"z", {1}}}}); }), HasSubstr("whose inputs are 'x'"));
  EXPECT_THAT(refusal([&] { imported(file, {.outputs = {"z"}}); }), HasSubstr("'z' names no tensor"));
}

TEST(OnnxOptions, SupplyTheLengthOfARangeOrASlice) {
  const std::string file =
      model(input("x", {"8", "4"}) + input("end", {"1"}, int64_type) + input("limit", {}, int64_type) +
            integers("zero", {}, {0}) + integers("one", {}, {1}) + integers("start", {1}, {0}) + weight("w", {4, 4}) +
            node("Slice", {"x", "start", "end"}, {"part"}) + node("Range", {"zero", "limit", "one"}, {"rows"}) +
            node("Gather", {"part", "rows"}, {"picked"}) + node("MatMul", {"picked", "w"}, {"y"}) + output("y"));
  EXPECT_FALSE(imported(file).total().complete);
  const Graph graph = imported(file, {.inputs = {{"part", {5, 4}}, {"rows", {3}}}});
  EXPECT_THAT(reasons(graph), testing::IsEmpty());
  EXPECT_EQ(graph.total().macs, 3 * 4 * 4);
  EXPECT_EQ(graph.total().flops(), 2 * 3 * 4 * 4);
}

TEST(OnnxOptions, AllThatFollowsFromAnUnknownShapeNamesIt) {
  const Graph graph =
      imported(model(input("x", {"8"}) + node("Mystery", {"x"}, {"places"}) + node("Transpose", {"places"}, {"rows"}) +
                     node("Neg", {"rows"}, {"y"}) + output("y")));
  EXPECT_THAT(reasons(graph), ElementsAre(HasSubstr("'Mystery'"), HasSubstr("'places'"), HasSubstr("'places'")));
}

TEST(OnnxShapes, ArithmeticIsFoldedAndFree) {
  const Graph graph =
      imported(model(input("x", {"2", "3", "4"}) + integers("two", {1}, {2}) + integers("open", {1}, {-1}) +
                     node("Shape", {"x"}, {"last"}, number("start", -1)) + node("Mul", {"last", "two"}, {"wide"}) +
                     node("Concat", {"open", "wide"}, {"shape"}, number("axis", 0)) +
                     node("Reshape", {"x", "shape"}, {"y"}) + output("y")));
  EXPECT_THAT(output_shapes(graph), ElementsAre(Integers{3, 8}));
  EXPECT_EQ(graph.total().flops(), 0);
  EXPECT_EQ(graph.nodes().size(), 4U);
}

TEST(OnnxShapes, NodesMayComeInAnyOrder) {
  const Graph graph = imported(model(node("Relu", {"h"}, {"y"}) + node("MatMul", {"x", "w"}, {"h"}) +
                                     input("x", {"2", "4"}) + weight("w", {4, 3}) + output("y")));
  EXPECT_EQ(graph.total().flops(), 2 * (2 * 4 * 3) + 2 * 3);
}

TEST(OnnxScopes, ComeFromNamesAndMetadata) {
  const std::string modules = bytes_field(1, "pkg.torch.onnx.name_scopes") +
                              bytes_field(2, "['', 'blocks', 'blocks.0', 'blocks.0.act', 'relu_3']");
  const Graph graph =
      imported(model(input("x", {"2"}) + node("Relu", {"x"}, {"h"}, named("/stem/act/Relu")) +
                     node("Relu", {"h"}, {"y"}, named("node_relu_3") + bytes_field(9, modules)) + output("y")));
  EXPECT_EQ(checks::scope_of(graph, 0), "stem/act");
  EXPECT_EQ(checks::scope_of(graph, 1), "blocks/0/act");
}

TEST(OnnxWeights, RunningStatisticsAreBuffers) {
  const Graph graph =
      imported(model(input("x", {"1", "3", "2", "2"}) + weight("g", {3}) + weight("b", {3}) + weight("m", {3}) +
                     weight("v", {3}) + node("BatchNormalization", {"x", "g", "b", "m", "v"}, {"y"}) + output("y")));
  EXPECT_EQ(graph.total().params, 2 * 3);
  EXPECT_EQ(graph.total().buffers, 2 * 3);
}

const std::string mystery = input("x", {"2", "4"}) + weight("w", {4, 3}) +
                            node("Mystery", {"x"}, {"h"}, in_domain("acme")) + node("MatMul", {"h", "w"}, {"y"}) +
                            node("Relu", {"x"}, {"z"}) + output("y") + output("z");

TEST(OnnxUnknownOps, AreListedAndTheRestIsCounted) {
  const Graph graph = imported(model(mystery));
  EXPECT_THAT(reasons(graph), ElementsAre(HasSubstr("'acme.Mystery'"), HasSubstr("'h'")));
  EXPECT_EQ(graph.total().flops(), 2 * 4);
  EXPECT_EQ(graph.total().params, 4 * 3);
  const Graph with_shape = imported(model(mystery + declared("h", {"5", "4"})));
  EXPECT_EQ(reasons(with_shape).size(), 1U);
  EXPECT_EQ(with_shape.total().macs, 5 * 4 * 3);
}

TEST(OnnxUnknownOps, TakeAUsersMapping) {
  const std::string file = model(mystery);
  const OnnxMappings mappings{
      {"acme.Mystery", [](OnnxNode& node) { node.output(node.apply(ReLU{}, {node.input(0)})); }}};
  const Graph graph = import_onnx(std::as_bytes(std::span(file)), {}, mappings);
  EXPECT_TRUE(graph.total().complete);
  EXPECT_EQ(graph.total().flops(), 2 * 4 + 2 * (2 * 4 * 3) + 2 * 4);
}

std::string branches(const std::string& condition) {
  return model(condition + input("x", {"2", "4"}) + weight("w", {4, 4}) +
               node("If", {"c"}, {"y"},
                    subgraph("then_branch", node("Relu", {"x"}, {"a"}) + output("a")) +
                        subgraph("else_branch", node("MatMul", {"x", "w"}, {"b"}) + output("b"))) +
               output("y"));
}

TEST(OnnxIf, CountsTheBranchTakenOrElseTheDearer) {
  const Graph known = imported(branches(integers("c", {}, {1}, bool_type)));
  EXPECT_EQ(known.total().flops(), 2 * 4);
  EXPECT_TRUE(known.notes().empty());
  const Graph open = imported(branches(input("c", {}, bool_type)));
  EXPECT_EQ(open.total().flops(), 2 * (2 * 4 * 4));
  EXPECT_THAT(open.notes(), ElementsAre(HasSubstr("dearer branch (else)")));
}

std::string loop(const std::string& trips, const std::string& step = node("MatMul", {"h", "w"}, {"next"})) {
  const std::string body =
      input("i", {}) + input("go", {}) + input("h", {}) + step + output("go") + output("next") + output("i");
  return model(trips + input("x", {"2", "4"}) + weight("w", {4, 4}) +
               node("Loop", {"n", "", "x"}, {"y", "all"}, subgraph("body", body)) + output("y") + output("all"));
}

TEST(OnnxLoop, IsItsBodyTimesItsTrips) {
  for (const Dim trips : {1, 3, 1'000'000}) {
    const Graph graph = imported(loop(integers("n", {}, {trips})));
    EXPECT_TRUE(graph.total().complete);
    EXPECT_EQ(graph.total().macs, trips * 2 * 4 * 4);
    EXPECT_EQ(graph.total().params, 4 * 4);
    EXPECT_THAT(output_shapes(graph), ElementsAre(Integers{2, 4}, Integers{trips}));
  }
}

TEST(OnnxLoop, FollowsShapesThatGrow) {
  const Graph graph =
      imported(loop(integers("n", {}, {40}),
                    node("MatMul", {"h", "w"}, {"p"}) + node("Concat", {"p", "x"}, {"next"}, number("axis", 0))));
  EXPECT_EQ(graph.total().macs, (40 * 41 / 2) * 2 * 4 * 4);
}

TEST(OnnxLoop, FollowsItsCounterThroughAnyOpThatFolds) {
  const std::string sizes = integers("zero", {1}, {0}) + integers("one", {1}, {1}) + integers("two", {1}, {2}) +
                            node("Add", {"i", "one"}, {"j"});
  const std::string use = node("Slice", {"tall", "zero", "rows"}, {"part"}) + node("MatMul", {"part", "w"}, {"p"}) +
                          node("Identity", {"h"}, {"next"});
  const auto macs = [&](const std::string& rows) {
    const Graph graph = imported(loop(integers("n", {}, {20}) + input("tall", {"400", "4"}), sizes + rows + use));
    EXPECT_THAT(reasons(graph), testing::IsEmpty());
    return graph.total().macs;
  };
  EXPECT_EQ(macs(node("Pow", {"j", "two"}, {"rows"})), (20 * 21 * 41 / 6) * 4 * 4);
  EXPECT_EQ(macs(node("Concat", {"one", "j"}, {"pair"}, number("axis", 0)) +
                 node("Split", {"pair"}, {"first", "rows"}, number("num_outputs", 2))),
            (20 * 21 / 2) * 4 * 4);
}

TEST(OnnxLoop, NestedLoopsOfAlikeTripsAreNotWalkedTripByTrip) {
  std::string step = node("MatMul", {"h0", "w"}, {"next0"});
  for (int level = 0; level < 3; ++level) {
    const std::string inner = std::to_string(level), outer = level == 2 ? "" : std::to_string(level + 1);
    const std::string body = input("i" + inner, {}) + input("go" + inner, {}) + input("h" + inner, {}) + step +
                             output("go" + inner) + output("next" + inner);
    step = node("Loop", {"n", "", "h" + outer}, {"next" + outer}, subgraph("body", body));
  }
  const Graph graph = imported(loop(integers("n", {}, {900}), step), {.limits = {.nodes = 5000}});
  EXPECT_EQ(graph.total().macs, Dim{900} * 900 * 900 * 900 * 2 * 4 * 4);
}

TEST(OnnxLoop, WithTripsThatDependOnDataIsIncomplete) {
  const Graph graph = imported(loop(input("n", {}, int64_type)));
  EXPECT_THAT(reasons(graph), Contains(HasSubstr("trips depends on data")));
  EXPECT_EQ(graph.total().macs, 2 * 4 * 4);
}

TEST(OnnxBadInput, GetsOneLineThatNamesTheCause) {
  const std::string x = input("x", {"2", "4"}), good = model(x + node("Relu", {"x"}, {"y"}) + output("y"));
  std::string nested;
  for (int depth = 0; depth < 70; ++depth) nested = node("If", {"x"}, {"y"}, subgraph("then_branch", nested));
  const std::pair<std::string, const char*> cases[] = {
      {good.substr(0, good.size() / 2), "truncated"},
      {model(x + node("Add", {"x", "b"}, {"a"}) + node("Relu", {"a"}, {"b"})), "cycle"},
      {model(x + node("Add", {"x", "lost\nname"}, {"y"})), "'lost?name' is read, but no node"},
      {model(x + output("y")), "'y' is read"},
      {model(x + node("Relu", {"x"}, {"y"}) + node("Relu", {"x"}, {"y"})), "written twice"},
      {model(x + weight("w", {5, 3}) + node("MatMul", {"x", "w"}, {"y"}, named("fc"))), "node 'fc' (MatMul)"},
      {model(x + weight("w", {-4, 3}) + node("MatMul", {"x", "w"}, {"y"})), "negative"},
      {model(x + node("Concat", {"x"}, {"y"})), "attribute 'axis'"},
      {model(x + node("Add", {"x"}, {"y"})), "input 1 is missing"},
      {model(x + integers("s", {2}, {8}) + node("Reshape", {"x", "s"}, {"y"})), "fewer values"},
      {model(x + node("Add", {"x", "x"}, {"y"}), 6), "opset 6"},
      {model(x + nested), "deeper than the limit of 64"},
      {model(x + node("Self", {"x"}, {"y"}, in_domain("local")), 18,
             function("Self", {"a"}, {"b"}, {node("Self", {"a"}, {"b"}, in_domain("local"))})),
       "deeper than the limit of 64"},
  };
  for (const auto& entry : cases) {
    const std::string message = refusal([&] { imported(entry.first); });
    EXPECT_THAT(message, HasSubstr(entry.second));
    EXPECT_EQ(message.find('\n'), std::string::npos);
  }
  for (std::size_t size = 0; size < good.size(); ++size)
    EXPECT_NE(refusal([&] { imported(good.substr(0, size)); }), "(not refused)") << size;
}

TEST(OnnxBadInput, MeetsTheLimits) {
  const std::string growing =
      loop(integers("n", {}, {1'000'000}), node("Concat", {"h", "x"}, {"next"}, number("axis", 0)));
  EXPECT_THAT(refusal([&] { imported(growing, {.limits = {.nodes = 100}}); }), HasSubstr("limit of 100 nodes"));
  // A huge constant has a shape, and costs no memory.
  const Graph huge =
      imported(model(integers("s", {2}, {1 << 30, 1 << 30}) + node("ConstantOfShape", {"s"}, {"y"}) + output("y")));
  EXPECT_THAT(output_shapes(huge), ElementsAre(Integers{1 << 30, 1 << 30}));
}

TEST(OnnxFiles, ExternalDataStaysInsideTheModelsFolder) {
  const std::filesystem::path root = "external_data", folder = root / "model";
  std::filesystem::remove_all(root);
  std::filesystem::create_directories(folder);
  const std::string eight("\x08\0\0\0\0\0\0\0", 8);
  std::ofstream(folder / "inside.data") << eight;
  std::ofstream(root / "outside.data") << eight;
  std::filesystem::create_symlink("../outside.data", folder / "link.data");
  const auto with_location = [&](const std::string& location) {
    std::ofstream(folder / "m.onnx") << model(input("x", {"2", "4"}) + weight("s", {1}, int64_type, location) +
                                              node("Reshape", {"x", "s"}, {"y"}) + output("y"));
    return import_model(folder / "m.onnx");
  };
  EXPECT_THAT(output_shapes(with_location("inside.data")), ElementsAre(Integers{8}));
  EXPECT_THAT(reasons(with_location("absent.data")), ElementsAre(HasSubstr("is absent")));
  for (const std::string& location :
       {std::string("../outside.data"), std::string("link.data"), absolute(root / "outside.data").string()})
    EXPECT_THAT(refusal([&] { with_location(location); }), HasSubstr("outside the model's folder"));
}

TEST(OnnxFiles, ValuesAmongLargeWeightsStayReadable) {
  constexpr Dim side = 1536;
  const std::string ones(side * side * 4, '\x01');
  std::ofstream("large_model.onnx", std::ios::binary)
      << model(input("x", {"2", "768"}) + bytes_field(5, tensor("w", {side, side}) + bytes_field(9, ones)) +
               integers("s", {2}, {1, side}) + node("Reshape", {"x", "s"}, {"h"}) + node("MatMul", {"h", "w"}, {"y"}) +
               output("y"));
  const Graph graph = import_model("large_model.onnx");
  std::filesystem::remove("large_model.onnx");
  EXPECT_EQ(graph.total().macs, side * side);
  std::vector<double> sizes(2);

  const auto stored = std::ranges::find(graph.tensors(), "s", &GraphTensor::name);
  ASSERT_TRUE(stored != graph.tensors().end() && stored->data->read(sizes));
  EXPECT_THAT(sizes, ElementsAre(1, side));
}

TEST(OnnxFiles, TryImportGivesTheErrorAsAValue) {
  const auto missing = try_import_model("no_such_model.onnx");
  ASSERT_FALSE(missing);
  EXPECT_THAT(missing.error().message(), HasSubstr("'no_such_model.onnx': no such file"));
  std::ofstream("empty_model.onnx").flush();
  EXPECT_THAT(try_import_model("empty_model.onnx").error().message(), HasSubstr("empty"));
}

}  // namespace importing_tests
