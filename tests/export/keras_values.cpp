// A Keras config is read for its counts, which many settings do not change. An export must follow those, or refuse.
#include "keras/configs.hpp"
#include "trials.hpp"

namespace export_test::keras_values {
namespace {

using keras_configs::called;
using keras_configs::functional;
using keras_configs::graph_of;
using keras_configs::input;
using keras_configs::Json;
using keras_configs::layer;
using keras_configs::on_input;
using keras_configs::operation;
using keras_configs::tensor;

// Of the exported file, on the input 1, 3.
void expect_values(const Json& entry, const std::vector<float>& wanted, const std::vector<Json>& args = {tensor("x")}) {
  const std::string bytes = export_onnx_bytes(graph_of(functional({input("x", {1, 2}), called(entry, args)}))).bytes;
  Executor<float> executor(import_onnx(std::as_bytes(std::span(bytes))));
  const NdArray<float> y = executor.run({NdArray<float>(Shape{1, 2}, {1, 3})}).at(0);
  EXPECT_THAT(std::vector<float>(y.begin(), y.end()), testing::Pointwise(testing::FloatNear(1e-6F), wanted)) << entry;
}

TEST(ExportKerasValues, ConstantsAreThoseOfTheConfig) {
  expect_values(layer("Rescaling", "l", R"({"scale": [2, 10], "offset": -1})"), {1 * 2 - 1, 3 * 10 - 1});
  expect_values(layer("Normalization", "l", R"({"axis": [-1], "mean": [5, 0], "variance": 4})"), {-2, 1.5});
  expect_values(layer("ReLU", "l", R"({"max_value": 2, "negative_slope": 0.5, "threshold": 0})"), {1, 2});
  expect_values(operation("Clip", R"({"x_min": 1.5, "x_max": 2.5})"), {1.5, 2.5});
  expect_values(operation("Subtract"), {7 - 1, 7 - 3}, {7, tensor("x")});
}

// The mean is 2, the variance 1 and the mean square 5.
TEST(ExportKerasValues, NormalizationsKeepTheirEpsilon) {
  expect_values(layer("LayerNormalization", "l", R"({"axis": [-1], "epsilon": 3, "center": false, "scale": false})"),
                {-0.5, 0.5});
  expect_values(
      layer("GroupNormalization", "l", R"({"groups": 1, "axis": -1, "epsilon": 3, "center": false, "scale": false})"),
      {-0.5, 0.5});
  expect_values(operation("RMSNorm", R"({"axis": -1, "epsilon": 11})"), {0.25, 0.75});
}

TEST(ExportKerasValues, SettingsThatTheGraphLacksAreRefused) {
  const auto expect_only_plain = [](const auto& graph_with, const char* key, const Json& value) {
    EXPECT_EQ(refusal_of([&] { export_onnx_bytes(graph_with(key, Json())); }), "no error") << key;
    const Graph graph = graph_with(key, value);
    EXPECT_TRUE(graph.total().complete) << key;
    EXPECT_THAT(refusal_of([&] { export_onnx_bytes(graph); }), testing::HasSubstr("its cost, but not its values"))
        << key;
  };
  const auto configured = [](const keras_configs::Sizes& shape, const Json& entry) {
    return [=](const char* key, const Json& value) {
      Json changed = entry;
      changed["config"][key] = value;
      return on_input(shape, changed);
    };
  };
  const auto attention = [](const char* key, const Json& value) {
    const Json entry = layer("MultiHeadAttention", "l",
                             R"({"num_heads": 2, "key_dim": 2, "value_dim": 2, "use_bias": true,
                                 "attention_axes": [1]})");
    return graph_of(functional({input("x", {1, 4, 4}), called(entry, {tensor("x"), tensor("x")}, {{key, value}})}));
  };
  expect_only_plain(attention, "use_causal_mask", true);
  expect_only_plain(attention, "attention_mask", tensor("x"));
  const Json rnn =
      layer("SimpleRNN", "l", R"({"units": 2, "activation": "tanh", "use_bias": true, "return_sequences": true})");
  expect_only_plain(configured({1, 4, 4}, rnn), "go_backwards", true);
  expect_only_plain(configured({1, 4}, layer("Embedding", "l", R"({"input_dim": 5, "output_dim": 2})")), "mask_zero",
                    true);
  const auto resizing = configured({1, 4, 6, 1}, layer("Resizing", "l", R"({"height": 3, "width": 3})"));
  expect_only_plain(resizing, "crop_to_aspect_ratio", true);
  expect_only_plain(resizing, "interpolation", "bicubic");
}

}  // namespace
}  // namespace export_test::keras_values
