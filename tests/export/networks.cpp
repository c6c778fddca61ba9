// Whole networks: those of the zoo, Keras configs, and files with weights of their own.
#include <flopwise/import.hpp>
#include <flopwise/zoo.hpp>

#include "support/paths.hpp"
#include "trials.hpp"

namespace export_test::networks {
namespace {

Graph imported_again(const Graph& graph, const ExportOptions& options = {}, const ImportOptions& sizes = {}) {
  const std::string bytes = export_onnx_bytes(graph, options).bytes;
  return import_onnx(std::as_bytes(std::span(bytes)), sizes);
}

// Calls `visit(name, graph_at)`, where `graph_at(batch)` traces the network. The types are those of the real sizes.
template <class Visit>
void for_each_zoo_network(Visit visit) {
  const auto images = [&](const char* name, const auto& small, decltype(small) real, Dim side, Dim real_side = 224) {
    const Dim n = at_full_size() ? real_side : side;
    visit(name, [&](Dim batch) { return trace(at_full_size() ? real : small, Shape{batch, 3, n, n}); });
  };
  const auto tokens = [&](const char* name, const auto& small, decltype(small) real) {
    visit(name, [&](Dim batch) {
      return trace(at_full_size() ? real : small, TensorSpec<>({batch, at_full_size() ? 128 : 5}, ElementType::int64));
    });
  };
  const auto small_only = [&](const char* name, const auto& model) { tokens(name, model, model); };
  using namespace zoo;
  images("alexnet", alexnet({.width = 4, .hidden = 16, .classes = 10}), alexnet(), 63);
  images("vgg16", vgg16({.widths = {4, 8, 8, 8, 8}, .hidden = 16, .classes = 10}), vgg16(), 32);
  images("googlenet", googlenet({.width_percent = 6, .classes = 10}), googlenet(), 32);
  images("resnet18", resnet18({.widths = {4, 8, 8, 8}, .classes = 10}), resnet18(), 32);
  images("resnet50", resnet50({.widths = {4, 8, 8, 8}, .classes = 10}), resnet50(), 32);
  images("mobilenet_v2", mobilenet_v2({.width_percent = 10, .classes = 10}), mobilenet_v2(), 32);
  images("efficientnet_b0", efficientnet_b0({.width_percent = 10, .classes = 10}), efficientnet_b0(), 32);
  images("convnext_tiny", convnext_tiny({.widths = {4, 8, 8, 8}, .classes = 10}), convnext_tiny(), 32);
  images("vit_b_16", vit_b_16({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .classes = 10}), vit_b_16(), 32);
  images("swin_t", swin_t({.depths = {2, 2, 1, 1}, .width = 4, .heads = {1, 2, 2, 4}, .window = 3, .classes = 10}),
         swin_t(), 32);
  images("unet", unet({.width = 4}), unet(), 16, 256);
  images("retinanet", retinanet({.depths = {1, 1, 1, 1}, .widths = {4, 4, 4, 4}, .pyramid_width = 8, .classes = 2}),
         retinanet(), 40, 800);
  tokens("bert_base", bert_base({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .vocabulary = 11}), bert_base());
  tokens("gpt2", gpt2({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .vocabulary = 11}), gpt2());
  tokens("mamba_130m", mamba_130m({.layers = 2, .width = 8, .hidden = 12, .vocabulary = 11, .state = 4}), mamba_130m());
  small_only(
      "gpt2, decoding",
      gpt2({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .vocabulary = 11, .cached = 3, .last_token = true}));
  small_only(
      "llama3_8b",
      llama3_8b({.layers = 2, .width = 16, .heads = 4, .kv_heads = 2, .hidden = 12, .vocabulary = 11, .cached = 3}));
  small_only("mixtral_8x7b",
             mixtral_8x7b({.layers = 2, .width = 16, .heads = 4, .kv_heads = 2, .hidden = 12, .vocabulary = 11}));
}

// Seeded weights must keep the signal, through a hundred layers and more.
void expect_lively(const std::vector<NdArray<float>>& outputs, const std::string& name) {
  for (const NdArray<float>& output : outputs) {
    if (at_full_size())
      std::cout << name << ": the root mean square of an output is " << root_mean_square(output) << '\n';
    EXPECT_THAT(root_mean_square(output), testing::AllOf(testing::Gt(0.05), testing::Lt(10))) << name;
  }
}

TEST(ExportZoo, ImportsAgainToTheSameCountsAtAnyBatchSize) {
  for_each_zoo_network([](const char* name, const auto& graph_at) {
    const Graph one = graph_at(1), three = graph_at(3);
    expect_same_counts(three, imported_again(three), name);
    expect_same_counts(three, imported_again(one, {.open_batch = true}, {.batch = 3}), name);
    expect_same_counts(one, imported_again(three, {.open_batch = true}, {.batch = 1}), name);
  });
}

TEST(ExportZoo, GivesOurValuesInOnnxRuntime) {
  SKIP_WITHOUT_PEERS();
  Trials trials("export-zoo");
  for_each_zoo_network([&](const char* name, const auto& graph_at) {
    expect_lively(trials.add(name, graph_at(1), true), name);
    if (!at_full_size()) trials.add(name, graph_at(2), true, {.weights = WeightStorage::external, .seed = 5});
  });
  trials.expect_agreement();
}

TEST(ExportKeras, EveryReferenceConfigAgreesWithOnnxRuntimeAndImportsAgain) {
  SKIP_WITHOUT_PEERS();
  SKIP_WITHOUT_REFERENCE();
  Trials trials("export-keras");
  int configs = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(support::reference_dir / "tensorflow")) {
    const std::string name = file.path().filename().string();
    if (name == "expected.json" || !(name.ends_with(".json") || name.ends_with(".keras") || name.ends_with(".h5")))
      continue;
    Graph graph = import_model(file.path(), {.batch = 1});
    // The large networks take any image, and our executor is slow in a build for tests.
    const bool large = graph.total().macs > 100'000'000;
    if (large && !at_full_size()) graph = import_model(file.path(), {.inputs = {{"", {1, 32, 32, 3}}}});
    trials.pixels = std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.source_op == "Rescaling"; });
    trials.add(name, graph, true);
    expect_same_counts(graph, import_onnx(trials.last_model()), name);
    ++configs;
  }
  EXPECT_GE(configs, 11);
  trials.expect_agreement();
}

// These have the layers that the reference configs lack.
TEST(ExportKeras, OurOwnConfigsAgreeWithOnnxRuntime) {
  SKIP_WITHOUT_PEERS();
  Trials trials("export-layers");
  std::vector<std::string> refused;
  for (const auto& model :
       nlohmann::json::parse(std::ifstream(FLOPWISE_SOURCE_DIR "/tests/keras/fixtures/models.json"))) {
    const std::string name = model["name"];
    const Graph graph = import_keras_json(model["config"].dump(), {.batch = 2});
    if (refusal_of([&] { export_onnx_bytes(graph); }) != "no error") {
      refused.push_back(name);
      continue;
    }
    trials.add(name, graph, false);
    // ONNX does not say what is trained, so a frozen batch norm and a constant factor come back as parameters.
    const int more = name.starts_with("spatial") ? 2 * 5 : name.starts_with("rearranged") ? 3 * 4 * 5 : 0;
    const Cost again = import_onnx(trials.last_model()).total();
    EXPECT_EQ(again.macs, graph.total().macs) << name;
    EXPECT_EQ(again.params, graph.total().params + more) << name;
  }
  // They have masks, a ConvLSTM or extract_patches.
  EXPECT_THAT(refused, testing::ElementsAre("attention_keras", "attention_tf_keras", "recurrent_keras",
                                            "recurrent_tf_keras", "network_operations_keras"));
  trials.expect_agreement();
}

TEST(ExportFiles, KeepTheirOwnWeights) {
  SKIP_WITHOUT_PEERS();
  SKIP_WITHOUT_REFERENCE();
  Trials trials("export-files");
  for (const char* name : {"onnx/tiny_lenet.onnx", "onnx/tiny_transformer.onnx", "tensorflow/tiny_cnn_tfkeras.pb"}) {
    const Graph graph = import_model(support::reference_dir / name);
    EXPECT_THAT(export_onnx_bytes(graph).summary.notes, testing::Not(testing::Contains(testing::HasSubstr("seed"))))
        << name;
    trials.add(name, graph, false);
    expect_same_counts(graph, import_onnx(trials.last_model()), name);
  }
  trials.expect_agreement();
}

}  // namespace
}  // namespace export_test::networks
