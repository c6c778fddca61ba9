// ONNX's own node tests: a model of one op, or of its expansion, with inputs and the outputs that they give.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>

#include "onnx/checks.hpp"
#include "onnx/running.hpp"
#include "onnx/writer.hpp"
#include "support/paths.hpp"

namespace node_tests {

using namespace flopwise;
namespace onnx = detail::onnx;
namespace fs = std::filesystem;

std::string contents(const fs::path& path) { return std::string(detail::MappedFile(path).bytes()); }

struct NodeTest {
  explicit NodeTest(const fs::path& folder)
      : bytes(contents(folder / "model.onnx")), model(onnx::read_model(bytes, {})) {
    const auto load = [&](const std::vector<onnx::ValueInfo>& ports, const std::string& stem,
                          std::vector<std::string>& into) {
      for (const onnx::ValueInfo& port : ports) {
        const fs::path file = folder / "test_data_set_0" / (stem + std::to_string(into.size()) + ".pb");
        tensors_only = tensors_only && port.is_tensor && exists(file);
        if (!tensors_only) return;
        // Older tests store bfloat16 as uint16. A later field overrules an earlier one.
        into.push_back(contents(file) + onnx_writer::bytes_field(8, std::string(port.name)) +
                       onnx_writer::integer_field(2, static_cast<int>(port.type)));
      }
    };
    load(model.graph.inputs, "input_", inputs);
    load(model.graph.outputs, "output_", outputs);
  }

  /// The model without its declared output and interior shapes. Inputs of up to `small` elements become constants.
  [[nodiscard]] std::string rewritten(Dim small) const {
    std::string graph, rest;
    for (detail::ProtoReader file(bytes); file.next();) {
      const std::uint32_t field = file.field();
      if (field == 8 || field == 25) {
        rest += onnx_writer::bytes_field(field, std::string(file.bytes()));
      } else if (field == 7) {
        for (detail::ProtoReader part(file.bytes()); part.next();) {
          const std::uint32_t kind = part.field();
          const std::string message(part.bytes());
          if (kind < 11 || kind > 13) graph += onnx_writer::bytes_field(kind, message);
        }
      } else {
        file.skip();
      }
    }
    for (const std::string& input : inputs) {
      const onnx::StoredTensor tensor = onnx::read_tensor(input);
      onnx_writer::Strings axes;
      for (const Dim size : tensor.shape) axes.push_back(std::to_string(size));
      graph += detail::element_count(tensor.shape) <= small
                   ? onnx_writer::bytes_field(5, input)
                   : onnx_writer::input(std::string(tensor.name), axes, static_cast<int>(tensor.type));
    }
    for (const onnx::ValueInfo& output : model.graph.outputs) graph += onnx_writer::output(std::string(output.name));
    return onnx_writer::integer_field(1, 8) + onnx_writer::bytes_field(7, graph) + rest;
  }

  std::string bytes;
  onnx::FileModel model;
  std::vector<std::string> inputs, outputs;  // TensorProtos
  bool tensors_only = true;
};

struct Tally {
  int tests = 0, complete = 0, reproduced = 0;
};

/// Not if the outputs are random, come from a rolled loop, or are cast to less than the executor rounds to.
bool has_comparable_values(const std::string& name, const Graph& graph) {
  static const std::set<std::string> exempt{
      // Exact ties, which float32 and float64 break differently.
      "test_dynamicquantizelinear", "test_dynamicquantizelinear_expanded",
      // In some releases of ONNX these outputs are not onnxruntime's, which the importer follows.
      "test_resize_downsample_scales_linear_align_corners", "test_resize_downsample_scales_cubic_align_corners",
      "test_maxunpool_export_with_output_shape",
      "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"};
  const auto inexact = [&](const Node& node) {
    const ElementType type = graph.tensor(node.outputs.at(0)).spec.type;
    const bool narrow = is_float(type) ? bit_size(type) < 16 : bit_size(type) < 8 && node.source_op.starts_with("Cast");
    return narrow || node.as<RandomFill>() != nullptr || node.runs != 1;
  };
  return !exempt.contains(name) && std::ranges::none_of(graph.nodes(), inexact);
}

void check(const fs::path& folder, Tally& tally) {
  const NodeTest test(folder);
  if (!test.tensors_only) {
    checks::refusal([&] { checks::imported(test.bytes); });  // anything but a crash or another exception
    return;
  }
  ++tally.tests;
  checks::StoredTensors given, stored;
  for (const std::string& input : test.inputs) given.push_back(onnx::read_tensor(input));
  for (const std::string& output : test.outputs) stored.push_back(onnx::read_tensor(output));
  bool reproduced = false;
  // Without constants the kernels run; with them, much is folded.
  for (const Dim small : {-1, 64}) {
    const std::string file = test.rewritten(small);
    const Graph graph = checks::imported(file);
    ASSERT_EQ(graph.outputs().size(), test.outputs.size());
    const bool bounded = std::ranges::any_of(
        graph.notes(), [](const std::string& note) { return note.find("upper bound") != std::string::npos; });
    for (std::size_t i = 0; i < test.outputs.size(); ++i) {
      const GraphTensor& result = graph.tensor(graph.outputs()[i].tensor);
      if (!result.known) continue;
      const onnx::StoredTensor& expected = stored[i];
      if (bounded)
        EXPECT_THAT(checks::shape_of(graph, graph.outputs()[i]), testing::Pointwise(testing::Ge(), expected.shape));
      else
        EXPECT_EQ(checks::shape_of(graph, graph.outputs()[i]), expected.shape);
      EXPECT_EQ(name_of(result.spec.type), name_of(onnx::element_type(expected.type).value_or(result.spec.type)));
    }
    if (!graph.total().complete) continue;
    if (small > 0) ++tally.complete;
    const bool seen = reproduced && std::ranges::none_of(graph.nodes(), &Node::folded);
    if (seen || bounded || !has_comparable_values(folder.filename().string(), graph)) continue;
    const std::string difference = checks::first_difference(graph, given, stored);
    EXPECT_EQ(difference, "");
    reproduced = difference.empty();
  }
  if (reproduced) ++tally.reproduced;
}

TEST(OnnxNodeTests, HaveTheRightShapesAndValues) {
  SKIP_WITHOUT_ONNX_TESTDATA();
  const char* other = std::getenv("FLOPWISE_ONNX_NODE_TESTS");
  const std::set<fs::path> folders(
      fs::directory_iterator(other != nullptr ? other : support::onnx_testdata_dir / "node"), {});
  Tally tally;
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder.filename().string());
    EXPECT_EQ(checks::refusal([&] { check(folder, tally); }), "(not refused)");
  }
  std::cout << tally.complete << " of " << tally.tests << " tensor-only tests are complete; values agree in "
            << tally.reproduced << "\n";
  EXPECT_GT(tally.tests, 0);
  EXPECT_GE(tally.complete * 10, tally.tests * 9);
}

}  // namespace node_tests
