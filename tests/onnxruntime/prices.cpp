// What a device of onnxruntime charges for, and when a machine counts as noisy.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/latency.hpp"
#include "flopwise/latency/noise.hpp"
#include "onnxruntime/probe_file.hpp"

namespace onnxruntime_prices_test {
namespace {

using namespace flopwise;
using testing::HasSubstr;

// One unit of the named work takes a second, and all else is free.
Device charging(const std::string& term, int threads = 1) {
  Device device{.name = "", .roofline = {1, 1}, .method = DeviceMethod::onnxruntime, .unit = {.lanes = 8}};
  for (const std::string& name : detail::onnxruntime::term_names()) device.rates.push_back(name == term ? 1 : 0);
  EXPECT_EQ(std::ranges::count(device.rates, 1), 1) << term;
  device.engine_version = "1.2.3";
  device.threads = threads;
  return device;
}

double amount(const std::string& term, const Graph& graph, int threads = 1) {
  return predict(graph, charging(term, threads)).seconds;
}

Graph convolution(Dim channels, Dim filters, Dim kernel, Dim padding = 0) {
  return trace(Conv2D(filters, kernel, {.padding = padding}), Shape{1, channels, 6, 6});
}

TEST(OnnxruntimePrices, ChannelsArePaddedToBlocksOrStayPlain) {
  // 36 pixels, 12 channels padded to 16, and 20 filters in 3 blocks.
  EXPECT_EQ(amount("blocked_projection fma", convolution(12, 20, 1)), 36 * 16 * 3);
  EXPECT_EQ(amount("reorder_input element", convolution(12, 20, 1)), 36 * 12);
  EXPECT_EQ(amount("reorder_output element", convolution(12, 20, 1)), 36 * 20);
  // Three channels are read as they lie.
  EXPECT_EQ(amount("blocked_stem fma", convolution(3, 8, 3)), 16 * 9 * 3);
  EXPECT_EQ(amount("reorder_input element", convolution(3, 8, 3)), 0);
  // Ten are no multiple of four, so their 4 x 4 windows are copied into a matrix.
  EXPECT_EQ(amount("plain_convolution unfolded", convolution(10, 8, 3)), 16 * 9 * 10);
  EXPECT_EQ(amount("reorder_output element", convolution(10, 8, 3)), 0);
}

TEST(OnnxruntimePrices, TapsInThePaddingAreSkipped) {
  // Along each axis the two outer outputs have 2 taps inside, and the four others 3.
  EXPECT_DOUBLE_EQ(amount("blocked_convolution fma", convolution(8, 8, 3, 1)), 16 * 16 * 8);
}

TEST(OnnxruntimePrices, TheBusiestThreadSetsTheTime) {
  EXPECT_EQ(amount("blocked_projection fma", convolution(8, 64, 1), 2), 36 * 8 * 4);
  // Five blocks are a set of four and a set of one, and each thread gets a set.
  EXPECT_EQ(amount("blocked_projection fma", convolution(8, 40, 1), 2), 36 * 8 * 4);
  EXPECT_EQ(amount("product fma", trace(Linear(128), Shape{64, 32}), 2), 64 * 32 * 64);
  // This one is too small to share.
  EXPECT_EQ(amount("product fma", trace(Linear(32), Shape{8, 32}), 2), 8 * 32 * 32);
}

TEST(OnnxruntimePrices, AConvolutionTakesInWhatFollowsIt) {
  const auto block = [](auto x) {
    const auto first = x | Conv2D(8, 1);
    return ((first | Conv2D(8, 1) | BatchNorm{}) + first) | ReLU{};
  };
  const Shape image{1, 8, 6, 6};
  const Device device = charging("session node");
  const Latency latency = predict(trace(block, image), device);
  EXPECT_EQ(std::ranges::count(latency.nodes, "fused", &NodeLatency::kernel), 3);
  EXPECT_EQ(latency.seconds, 4);  // two convolutions, and a reordering at each end
  EXPECT_EQ(predict_seconds(device, block, image), 4);
}

TEST(OnnxruntimePrices, SpelledOutPatternsAreOneKernel) {
  const auto gelu = [](auto x) { return (x * (x | DivideBy(1.4142) | Pointwise{Unary::erf} | Shift(1))) | Scale(0.5); };
  const Graph graph = trace(gelu, Shape{1, 5, 8});
  EXPECT_EQ(amount("gelu element", graph), 40);
  EXPECT_EQ(amount("session node", graph), 1);
  // A sum joins a norm only if nothing else reads it.
  const auto after = [](auto x) { return (x + (x | ReLU{})) | LayerNorm{}; };
  const auto before = [](auto x) {
    const auto sum = x + (x | ReLU{});
    return (sum | LayerNorm{}) + sum;
  };
  EXPECT_EQ(amount("skip_layer_norm element", trace(after, Shape{1, 5, 8})), 40);
  EXPECT_EQ(amount("skip_layer_norm element", trace(before, Shape{1, 5, 8})), 0);
}

TEST(OnnxruntimePrices, WorkThatNoProbeHasIsAGuess) {
  const Device device = charging("session node");
  const Latency latency = predict(trace(Sequential{ReLU{}, Pointwise{Unary::sin}}, Shape{4}), device);
  EXPECT_EQ(latency.seconds, 2);
  EXPECT_EQ(latency.guessed_seconds, 1);
  EXPECT_THAT(latency.notes, testing::Contains(HasSubstr("Sin")));
  EXPECT_EQ(predict(trace(ReLU{}, TensorSpec(Shape{4}, ElementType::float16)), device).guessed_seconds, 1);
}

TEST(OnnxruntimePrices, TheDeviceFileKeepsTheEngineAndItsThreads) {
  const Device device = charging("product fma", 3);
  std::string text = device_json(device);
  EXPECT_EQ(parse_device(text), device);
  EXPECT_THAT(predict(convolution(8, 8, 1), device).notes, testing::Contains(HasSubstr("1.2.3 on 3 threads")));
  text.replace(text.find("\"threads\": 3"), 12, "\"threads\": 0");
  EXPECT_THROW(parse_device(text), Error);
}

// onnxruntime would keep one copy of them, and so make memory look as fast as a cache.
TEST(OnnxruntimeProbes, NoTwoWeightsAreEqual) {
  cli::ort::ProbeFile file;
  const cli::ort::Value result = file.linear(file.linear(file.input({1, 8}), 8), 8);
  const std::string model = std::move(file).finish(result);
  const Graph graph = import_onnx(std::as_bytes(std::span(model)));
  std::set<std::vector<double>> weights;
  for (const GraphTensor& tensor : graph.tensors()) {
    std::vector<double> values(static_cast<std::size_t>(tensor.spec.elements()));
    if (tensor.role == Role::parameter && tensor.data->read(values)) weights.insert(values);
  }
  EXPECT_EQ(weights.size(), 4U);  // two matrices and two biases
}

TEST(Noise, IsASpreadOfThePassesOrTimeWithoutAProcessor) {
  EXPECT_EQ(detail::noise_warning({0.010, 0.011, 1, 0.95}), std::nullopt);
  EXPECT_THAT(detail::noise_warning({0.010, 0.013, 1, 1}).value_or(""), HasSubstr("30% longer"));
  EXPECT_THAT(detail::noise_warning({0.010, 0.010, 1, 0.5}).value_or(""), HasSubstr("a processor 50% of the time"));
  // Microseconds and one time slice are no sign of a rival.
  EXPECT_EQ(detail::noise_warning({2e-6, 4e-6, 0.02, 0.01}), std::nullopt);
}

}  // namespace
}  // namespace onnxruntime_prices_test
