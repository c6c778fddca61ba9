// The models in data/, against what onnxruntime computed from them. See data/make.py and data/make_quantized.py.
#include <gmock/gmock.h>

#include <filesystem>

#include "onnx/checks.hpp"
#include "onnx/running.hpp"

namespace fixture_tests {

using namespace flopwise;

TEST(OnnxFixtures, HaveTheRightCountsAndValues) {
  const std::pair<const char*, Dim> cases[] = {
      {"classifier", 8 * 8 * 4 * 27 + 64 * 10},
      {"fused_conv", 3 * 3 * 3 * 18 + 27 * 4},
      {"fused_encoder", 6 * 8 * 24 + 2 * (2 * 3 * 3 * 8) + 6 * 8 * 8},
      {"masked_attention", 6 * 8 * 24 + 2 * (2 * 3 * 3 * 8) + 2 * (2 * 3 * 5 * 8)},
      {"fused_decoder", 32 * 96 + 2 * (4 * 4 * 16)},
      {"fused_quantized", 2 * 2 * 3 * 18 + 3 * 5 + 5 * 2},
      {"quantized_lstm", 3 * 2 * 4 * (2 + 1)},
      {"block_products", 2 * 48 * 5 + 2 * 5 * 7},
      {"block_table", 3 * 32 * 6},
      {"block_table_centred", 0},
      {"shared_buffer", 4 * (4 + 5) * (8 + 8)},
      {"odd_windows", 3 * 3 * 2 * 2},
      {"qonnx_integers", 0},
      {"qonnx_thresholds", 0},
      {"functions", 2 * (2 * 4 * 4)},
      {"loop", 3 * (2 * 4 * 4)},
      {"scan", 5 * (2 * 3 * 4)},
  };
  for (const auto& [name, macs] : cases) {
    SCOPED_TRACE(name);
    const std::filesystem::path path = std::string(FLOPWISE_TEST_DIR "/data/") + name + ".onnx";
    const Graph graph = import_onnx(path);
    EXPECT_THAT(checks::reasons(graph), testing::IsEmpty());
    EXPECT_EQ(graph.total().macs, macs);

    const detail::MappedFile file(path);
    checks::StoredTensors given, expected;
    for (auto tensor : detail::onnx::read_model(file.bytes(), {}).graph.initializers) {
      auto* list = tensor.name.starts_with("given:")      ? &given
                   : tensor.name.starts_with("expected:") ? &expected
                                                          : nullptr;
      tensor.name.remove_prefix(tensor.name.find(':') + 1);
      if (list != nullptr) list->push_back(tensor);
    }
    ASSERT_EQ(expected.size(), graph.outputs().size());
    EXPECT_EQ(checks::first_difference(graph, given, expected), "");
  }
}

TEST(OnnxFixtures, FourBitWeightsCountAsElementsNotBytes) {
  const Graph graph = import_onnx(FLOPWISE_TEST_DIR "/data/fused_decoder.onnx");
  EXPECT_EQ(graph.total().params, 32 + 32 * 96);
  EXPECT_EQ(graph.total().weight_bytes, 32 * 96 / 2 + 4 * (32 + 192 + 2 * 8 * 8));
}

TEST(OnnxFixtures, BlockPaddingIsStoredButIsNoParameter) {
  const Total total = import_onnx(FLOPWISE_TEST_DIR "/data/block_products.onnx").total();
  EXPECT_EQ(total.params, 48 * 5 + 5 * 7);
  EXPECT_EQ(total.buffers, 10 + 10 + 3);
  EXPECT_EQ(total.weight_bytes, 5 * 2 * 16 + 4 * 10 + 5 + 18 + 4 * 3);
}

TEST(OnnxFixtures, APackedTableThatIsReadInTwoShapesCountsOnce) {
  const Total total = import_onnx(FLOPWISE_TEST_DIR "/data/block_table.onnx").total();
  EXPECT_EQ(total.params, 6 * 32);
  EXPECT_EQ(total.buffers, 12 + 12);
  EXPECT_EQ(total.weight_bytes, 6 * 16 + 4 * 12 + 6);
}

TEST(OnnxFixtures, BlockedLayoutCountsAsTheModelThatItWasSavedFrom) {
  const Graph graph = import_onnx(FLOPWISE_TEST_DIR "/data/nchwc.onnx");
  EXPECT_THAT(checks::reasons(graph), testing::IsEmpty());
  EXPECT_EQ(graph.total().macs, 4 * 4 * (20 * 3 + 20 * 9 + 16 * 20) + 2 * 2 * 16 * 16 + 4 * 4 * 5 * 16);
  EXPECT_EQ(graph.total().params, 20 * 3 + 20 + 20 * 9 + 16 * 20 + 16 * 16 + 5 * 16);
  EXPECT_THAT(checks::output_shapes(graph), testing::ElementsAre(std::vector<Dim>{1, 5, 4, 4}));
  EXPECT_THAT(graph.notes(), testing::Contains(testing::HasSubstr("pad NCHWc filters")));
}

}  // namespace fixture_tests
