// What an export writes, what it refuses, and what it leaves behind.
#include <flopwise/model/retype.hpp>
#include <numeric>
#include <set>

#include "keras/configs.hpp"
#include "trials.hpp"

namespace export_test::files {
namespace {

using support::text_of_file;
using support::write_text_file;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

struct Cube {
  static constexpr const char* name = "Cube";

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements()) * N(2);
  }
};

constexpr Sequential two_layers{scope("body", scope("hidden", Linear(32))), ReLU{}, scope("head", Linear(3))};
Graph small_graph() { return trace(two_layers, Shape{2, 16}); }

Graph imported(const std::string& bytes, const ImportOptions& options = {}) {
  return import_onnx(std::as_bytes(std::span(bytes)), options);
}

std::string refusal(const Graph& graph, const ExportOptions& options = {}) {
  return refusal_of([&] { export_onnx_bytes(graph, options); });
}

class ExportTo : public testing::Test {
 protected:
  static std::set<std::string> listing() {
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator("export-to")) names.insert(entry.path().filename());
    return names;
  }

  // The command, in the test's folder.
  static support::Finished command([[maybe_unused]] const std::string& arguments, const std::string& before = "") {
#ifdef FLOPWISE_COMMAND
    return support::run_shell("cd export-to && " + before + "'" FLOPWISE_COMMAND "' " + arguments);
#else
    return {-1, "", before};
#endif
  }

 private:
  void SetUp() override {
    fs::remove_all("export-to");
    fs::create_directory("export-to");
  }
};

TEST(Export, KeepsScopesAsNames) {
  const Graph again = imported(export_onnx_bytes(small_graph()).bytes);
  std::vector<std::string> scopes;
  for (const Node& node : again.nodes())
    if (node.cost.macs != 0) scopes.push_back(again.scopes()[node.scope].path);
  EXPECT_THAT(scopes, ElementsAre("body/hidden", "head"));
  EXPECT_EQ(again.total().macs, 2 * (16 * 32 + 32 * 3));
  EXPECT_EQ(again.total().params, 17 * 32 + 33 * 3);
}

TEST(Export, TheSeedAloneDecidesTheWeights) {
  const ExportedBytes first = export_onnx_bytes(small_graph(), {.seed = 1});
  EXPECT_EQ(first.bytes, export_onnx_bytes(small_graph(), {.seed = 1}).bytes);
  EXPECT_NE(first.bytes, export_onnx_bytes(small_graph(), {.seed = 2}).bytes);
  EXPECT_EQ(first.summary.model_bytes, first.bytes.size());
  EXPECT_THAT(first.summary.notes, ElementsAre(HasSubstr("from the seed 1, not trained")));
}

TEST(Export, WeightsThatAreLeftOutBecomeInputs) {
  const ExportedBytes model =
      export_onnx_bytes(trace(Linear(1000), Shape{1, 500}), {.weights = WeightStorage::omitted});
  EXPECT_LT(model.bytes.size(), 500U);
  const Graph again = imported(model.bytes);
  std::vector<Shape<>> shapes;
  for (const Port& port : again.inputs()) shapes.push_back(again.tensor(port.tensor).spec.shape);
  EXPECT_THAT(shapes, ElementsAre(Shape{1, 500}, Shape{1000, 500}, Shape{1000}));
  EXPECT_EQ(again.total().macs, 500 * 1000);
}

TEST(Export, NamesEveryNodeThatCannotBeWritten) {
  const Graph graph = trace(Sequential{scope("first", Cube{}), ReLU{}, scope("second", Cube{})}, Shape{4});
  EXPECT_THAT(refusal(graph), AllOf(HasSubstr("first/Cube (Cube): it is no op of the library"),
                                    HasSubstr("second/Cube"), testing::Not(HasSubstr("ReLU"))));
  EXPECT_THAT(refusal(Graph{}), HasSubstr("it has no outputs"));
}

TEST(Export, RefusesFilesWhoseValuesTheGraphLacks) {
  const auto looped = keras_configs::layer("ConvLSTM1D", "l", R"({"filters": 2, "kernel_size": [1], "strides": [1],
      "padding": "valid", "return_sequences": false})");
  EXPECT_THAT(refusal(keras_configs::on_input({1, 5, 4, 2}, looped)),
              HasSubstr("in a loop that was counted without being unrolled"));
  EXPECT_THAT(refusal(import_onnx(fs::path(FLOPWISE_SOURCE_DIR "/tests/onnx/data/nchwc.onnx"))),
              HasSubstr("imported with its cost, but not its values"));
}

TEST(Export, RefusesAnOpenBatchWhereSamplesMeet) {
  const auto expect_only_fixed = [](const auto& model, const char* words) {
    const Graph graph = trace(model, Shape{2, 6});
    EXPECT_EQ(refusal(graph), "no error");
    EXPECT_THAT(refusal(graph, {.open_batch = true}), AllOf(HasSubstr("cannot be left open"), HasSubstr(words)));
  };
  expect_only_fixed(Softmax{.axis = 0}, "works along it");
  expect_only_fixed(Reshape(Shape{3, 4}), "no axis of");
  expect_only_fixed([](auto x) { return call(MatMul{.transpose_b = true}, x, x); }, "combines different samples");
  EXPECT_THAT(refusal(trace(ReLU{}, Shape<>{}), {.open_batch = true}), HasSubstr("no input has a first axis"));
}

// Types say what a model would cost, and come without scales. So the values are those of the model in float32.
TEST(Export, TypesThatOnlyCountAreWrittenAsFloat32WithANote) {
  const std::string plain = export_onnx_bytes(small_graph()).bytes;
  for (const ElementType type : {ElementType::int8, ElementType::int4, ElementType::bfloat16, ElementType::float64}) {
    const ElementTypes types{.weights = type, .activations = type};
    for (const Graph& graph : {trace(with_types(types, two_layers), Shape{2, 16}), retyped(small_graph(), types)}) {
      const ExportedBytes model = export_onnx_bytes(graph);
      EXPECT_TRUE(model.bytes == plain) << name_of(type);
      EXPECT_THAT(model.summary.notes, Contains(HasSubstr(std::string(name_of(type)) + " are written as float32")));
    }
  }
}

TEST(Export, SaysWhereIntegersLoseTheirFractions) {
  const auto notes = [](const auto& model) {
    return export_onnx_bytes(trace(model, TensorSpec<>({1, 4}, ElementType::uint8))).summary.notes;
  };
  EXPECT_THAT(notes(Scale(0.3)), ElementsAre(HasSubstr("Fractions are cut off at Scale")));
  EXPECT_THAT(notes(Sequential{Cast{ElementType::float32}, Scale(0.3)}), ElementsAre());
}

// Pixels of 0 to 255 come out of the factor with a root mean square of 0.58.
TEST(Export, SeededWeightsExpectInputsThatTheModelRescales) {
  const Graph graph = trace(Sequential{Scale(1.0 / 255), Linear(256)}, Shape{1, 256});
  NdArray<float> pixels(Shape{1, 256});
  std::iota(pixels.begin(), pixels.end(), 0.0F);
  EXPECT_NEAR(root_mean_square(Executor<float>(with_seeded_weights(graph)).run({pixels}).at(0)), 0.58, 0.1);
}

TEST_F(ExportTo, ExternalDataHoldsTheLargeWeights) {
  const ExportSummary summary = export_onnx(small_graph(), "export-to/m.onnx", {.weights = WeightStorage::external});
  EXPECT_THAT(listing(), ElementsAre("m.onnx", "m.onnx.data"));
  // Only the first matrix has 1 KiB.
  EXPECT_EQ(fs::file_size("export-to/m.onnx.data"), 4U * 16 * 32);
  EXPECT_EQ(summary.data_bytes, 4U * 16 * 32);
  EXPECT_EQ(summary.model_bytes, fs::file_size("export-to/m.onnx"));
  EXPECT_THAT(refusal(small_graph(), {.weights = WeightStorage::external}), HasSubstr("need a file of their own"));
}

// 2^29 weights are 2 GiB, one byte more than protobuf takes. None is drawn before the refusal.
TEST(Export, AModelPastTwoGibibytesNeedsExternalData) {
  const Graph graph = trace(Linear(1 << 14, {.bias = false}), Shape{1, 1 << 15});
  EXPECT_THAT(refusal(graph), HasSubstr("need a file of their own"));
  EXPECT_EQ(refusal(graph, {.weights = WeightStorage::omitted}), "no error");
}

TEST_F(ExportTo, AFailureLeavesTheOldFileAndNoOther) {
  write_text_file("export-to/m.onnx", "old");
  fs::create_directory("export-to/m.onnx.data");
  const auto failure = [](const Graph& graph, const char* path, WeightStorage weights = WeightStorage::automatic) {
    return refusal_of([&] { export_onnx(graph, path, {.weights = weights}); });
  };
  EXPECT_THAT(failure(trace(Cube{}, Shape{4}), "export-to/m.onnx"), HasSubstr("Cube"));
  EXPECT_THAT(failure(trace(Cube{}, Shape{4}), "export-to/new.onnx"), HasSubstr("Cube"));
  EXPECT_THAT(failure(small_graph(), "export-to/m.onnx", WeightStorage::external), HasSubstr("no regular file"));
  EXPECT_THAT(failure(small_graph(), "export-to/absent/m.onnx"), HasSubstr("cannot write export-to/absent/m.onnx"));
  EXPECT_THAT(failure(small_graph(), ""), HasSubstr("cannot write"));
  EXPECT_THAT(listing(), ElementsAre("m.onnx", "m.onnx.data"));
  EXPECT_EQ(text_of_file("export-to/m.onnx"), "old");
}

#ifdef FLOPWISE_COMMAND
TEST_F(ExportTo, TheCommandWritesWhatCountReads) {
  export_onnx(small_graph(), "export-to/m.onnx");
  ASSERT_EQ(command("export m.onnx --open-batch --weights external -o open.onnx").status, 0);
  EXPECT_THAT(listing(), ElementsAre("m.onnx", "open.onnx", "open.onnx.data"));
  EXPECT_EQ(command("open.onnx --batch 5 --statistics macs").out,
            "macs=" + std::to_string(5 * (16 * 32 + 32 * 3)) + '\n');

  // The weights are the file's own, whatever the seed.
  const support::Finished piped = command("export m.onnx --seed 9 -o -");
  EXPECT_EQ(piped.err, "");
  EXPECT_TRUE(piped.out == command("export m.onnx -o -").out);
  EXPECT_EQ(imported(piped.out).total().params, 17 * 32 + 33 * 3);

  // torchvision gives these MACs for ResNet-18.
  EXPECT_THAT(command("export resnet18 --weights none -o resnet.onnx").err, HasSubstr("The weights are left out"));
  EXPECT_EQ(command("resnet.onnx --statistics macs").out, "macs=1814073344\n");
}

TEST_F(ExportTo, TheCommandRefusesInOneLineAndLeavesNothing) {
  export_onnx(small_graph(), "export-to/m.onnx", {.weights = WeightStorage::external});
  fs::rename("export-to/m.onnx", "export-to/in.onnx");
  fs::create_symlink("in.onnx", "export-to/link.onnx");
  const std::string model = text_of_file("export-to/in.onnx"), data = text_of_file("export-to/m.onnx.data");
  write_text_file("export-to/cut.onnx", model.substr(0, 100));
  const auto expect_refusal = [](const std::string& arguments, int status, const char* words, const char* before = "") {
    const support::Finished run = command("export " + arguments, before);
    EXPECT_EQ(run.status, status) << arguments;
    EXPECT_THAT(run.err, HasSubstr(words)) << arguments;
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
    EXPECT_EQ(run.out, "") << arguments;
    EXPECT_THAT(listing(), ElementsAre("cut.onnx", "in.onnx", "link.onnx", "m.onnx.data")) << arguments;
  };
  expect_refusal("in.onnx -o in.onnx", 2, "would overwrite the model");
  expect_refusal("in.onnx -o link.onnx", 2, "would overwrite the model");
  expect_refusal("in.onnx -o m.onnx", 2, "would overwrite the model's external data");
  expect_refusal("in.onnx", 2, "-o");
  expect_refusal("in.onnx -o out.json", 2, "json");
  expect_refusal("in.onnx -o out.onnx --seed many", 2, "--seed");
  expect_refusal("in.onnx -o out.onnx --weights inside", 2, "--weights");
  expect_refusal("in.onnx -o out.onnx --type int8", 2, "converts no values");
  expect_refusal("in.onnx -o - --weights external", 1, "need a file of their own");
  expect_refusal("cut.onnx -o out.onnx", 1, "truncated");
  expect_refusal("'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/nchwc.onnx' -o out.onnx", 1, "cannot export");
  // A full disk, once the model is written and its data is half so.
  expect_refusal("in.onnx -o out.onnx --weights external", 1, "cannot write out.onnx.data", "ulimit -f 3 && ");
  EXPECT_TRUE(text_of_file("export-to/in.onnx") == model && text_of_file("export-to/m.onnx.data") == data);
}
#endif

}  // namespace
}  // namespace export_test::files
