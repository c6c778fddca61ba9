// Exports of real networks, against the counts and shapes that onnxruntime and PyTorch gave.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "onnx/checks.hpp"
#include "onnx/running.hpp"
#include "support/paths.hpp"

namespace reference_tests {

using namespace flopwise;

TEST(OnnxReference, EveryExportIsCountedExactly) {
  SKIP_WITHOUT_REFERENCE();
  const auto entries = nlohmann::json::parse(std::ifstream(support::reference_dir / "onnx/expected.json"));
  ASSERT_FALSE(entries.empty());
  for (const auto& entry : entries) {
    SCOPED_TRACE(entry["file"].get<std::string>() + " " + entry["inputs"].dump());
    ImportOptions options;
    for (const auto& input : entry["inputs"].items())
      options.inputs.push_back({input.key(), input.value().get<std::vector<Dim>>()});
    const Graph graph = import_onnx(support::reference_dir / "onnx" / entry["file"].get<std::string>(), options);
    EXPECT_THAT(checks::reasons(graph), testing::IsEmpty());
    EXPECT_EQ(graph.total().macs, entry["macs"].get<Dim>());
    std::map<std::string, Dim> by_op;
    for (const Node& node : graph.nodes())
      if (node.cost.macs != 0) by_op[node.source_op] += node.cost.macs.to_int64();
    EXPECT_EQ(nlohmann::json(by_op).dump(), entry["macs_by_op"].dump());
    ASSERT_EQ(graph.outputs().size(), entry["outputs"].size());
    for (const Port& port : graph.outputs())
      EXPECT_EQ(checks::shape_of(graph, port), entry["outputs"][port.name].get<std::vector<Dim>>());
    // The file's weights, less the few single numbers that are literals, such as an epsilon or the bounds of a Clip.
    const Count stored = entry["weights"].get<Dim>() + entry.value("int8_weights", Dim{0});
    if (!entry.contains("int8_weights")) {
      EXPECT_LE(graph.total().params + graph.total().buffers, stored);
      EXPECT_GE(graph.total().params + graph.total().buffers, stored - 8);
    }
  }
}

TEST(OnnxReference, TheTinyModelsRun) {
  SKIP_WITHOUT_REFERENCE();
  for (const std::string name : {"tiny_lenet", "tiny_transformer"}) {
    const std::filesystem::path folder = support::reference_dir / "onnx";
    const Graph graph = import_onnx(folder / (name + ".onnx"));
    const detail::MappedFile input(folder / (name + ".input.pb")), output(folder / (name + ".output.pb"));
    auto given = detail::onnx::read_tensor(input.bytes());
    given.name = graph.inputs()[0].name;
    EXPECT_EQ(checks::first_difference(graph, {given}, {detail::onnx::read_tensor(output.bytes())}), "") << name;
  }
}

#ifdef FLOPWISE_COMMAND
TEST(OnnxReference, TheTinyModelsValidate) {
  SKIP_WITHOUT_REFERENCE();
  for (const char* name : {"tiny_lenet.onnx", "tiny_transformer.onnx"}) {
    const std::string command =
        "'" FLOPWISE_COMMAND "' validate '" + (support::reference_dir / "onnx" / name).string() + "'";
    EXPECT_EQ(std::system(command.c_str()), 0) << name;
  }
}
#endif

}  // namespace reference_tests
