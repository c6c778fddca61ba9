// Quantized groups and padding under fuse: what is left of them, and that it computes what the graph did before.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstddef>
#include <flopwise/eigen.hpp>
#include <flopwise/flopwise.hpp>
#include <flopwise/latency.hpp>
#include <flopwise/model/fuse.hpp>
#include <flopwise/model/retype.hpp>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace fuse_quantized_test {
namespace {

using namespace flopwise;
using enum ElementType;
using testing::ElementsAre;

class Repeated final : public TensorData {
 public:
  explicit Repeated(std::vector<double> values) : values_(std::move(values)) {}
  [[nodiscard]] bool read(std::span<double> values) const override {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = values_[i % values_.size()];
    return true;
  }

 private:
  std::vector<double> values_;
};

// Writes a graph as an importer does. Scales are powers of two, so that all arithmetic is exact.
struct File {
  GraphBuilder builder;

  TensorId input(const Shape<>& shape, ElementType type = float32) { return builder.add_input("x", {shape, type}); }
  TensorId stored(const Shape<>& shape, ElementType type, std::vector<double> values, Role role = Role::parameter) {
    return builder.add_tensor("w", TensorSpec<>(shape, type), role, std::make_shared<Repeated>(std::move(values)));
  }
  TensorId scalar(ElementType type, double value) { return stored(Shape<>{}, type, {value}, Role::buffer); }
  const Node& node(const AnyOp& op, const std::vector<TensorId>& inputs, const std::vector<TensorId>& weights = {},
                   std::optional<ElementType> type = {}) {
    const NodeId id = *builder.add(op, inputs, {.source_op = "Op", .output_type = type}, weights);
    return builder.graph().nodes()[id];
  }
  TensorId operator()(const AnyOp& op, const std::vector<TensorId>& inputs, const std::vector<TensorId>& weights = {},
                      std::optional<ElementType> type = {}) {
    return node(op, inputs, weights, type).outputs[0];
  }

  TensorId quantize(TensorId x, double scale = 0.125) {
    return (*this)(Quantize{}, {x, scalar(float32, scale), scalar(int8, 3)});
  }
  TensorId dequantize(TensorId x, double scale = 0.125) {
    return (*this)(Dequantize{}, {x, scalar(float32, scale), scalar(int8, 3)});
  }
  TensorId qdq(TensorId x, double scale = 0.125) { return dequantize(quantize(x, scale), scale); }
  // With a scale for each position on the first axis.
  TensorId weight(const Shape<>& shape, ElementType type = int8) {
    const TensorId scales = stored(Shape{shape[0]}, float32, {0.25, 0.125, 0.5}, Role::buffer);
    return (*this)(Dequantize{{.axis = 0}}, {stored(shape, type, {1, -2, 3, 0, -1, 2, -3}), scales});
  }
  TensorId conv(TensorId x, Dim channels) {
    const TensorId filters = weight(Shape{4, channels, 3, 3});
    return (*this)(Conv2D(4, 3), {x}, {filters, weight(Shape{4}, int32)});
  }

  Graph finish(const std::vector<TensorId>& outputs) {
    for (const TensorId id : outputs) builder.add_output("y", id);
    return builder.graph();
  }
};

std::vector<std::string_view> ops_of(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Node& node : graph.nodes()) names.push_back(node.op_name());
  return names;
}

std::vector<double> results_of(const Graph& graph) {
  std::vector<NdArray<double>> inputs;
  for (const Port& port : graph.inputs()) {
    NdArray<double>& x = inputs.emplace_back(graph.tensor(port.tensor).spec);
    for (Dim i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i * 5 % 7 - 3);
  }
  std::vector<double> all;
  for (const NdArray<double>& y : Executor<double>(graph).run(inputs)) all.insert(all.end(), y.begin(), y.end());
  return all;
}

// Fuses, and checks all that holds for any graph.
Graph fused_alike(const Graph& graph) {
  Graph fused = fuse(graph);
  EXPECT_EQ(fused.total().macs, graph.total().macs);
  EXPECT_EQ(fused.total().params, graph.total().params);
  EXPECT_EQ(results_of(fused), results_of(graph));
  const Validation validation = validate(fused);
  EXPECT_TRUE(validation.ok()) << validation.message();
  EXPECT_EQ(fuse(fused).total(), fused.total());
  return fused;
}

TEST(FuseQuantized, AConvolutionWithItsReluIsOneOpOnIntegers) {
  File file;
  const TensorId x = file.dequantize(file.input(Shape{1, 2, 6, 6}, int8));
  const Graph fused = fused_alike(file.finish({file.quantize(file(ReLU{}, {file.conv(x, 2)}))}));
  constexpr Dim inputs = 2 * 6 * 6, outputs = 4 * 4 * 4, filters = 4 * 2 * 3 * 3;
  // Four int32 biases, a scale for each filter and each bias, and a scale and a zero point at both ends.
  constexpr Dim stored = filters + 4 * 4 + 4 * (4 + 4) + 2 * (4 + 1);
  EXPECT_THAT(ops_of(fused), ElementsAre("Conv2D"));
  EXPECT_EQ(fused.total(), (Cost{.macs = outputs * 18,
                                 .adds = outputs,
                                 .params = filters + 4,
                                 .buffers = 4 + 4 + 2 * 2,
                                 .bytes_read = inputs + stored,
                                 .bytes_written = outputs,
                                 .weight_bytes = stored}));
  EXPECT_EQ(fused.statistic("integer_macs"), Count(outputs * 18));
  EXPECT_EQ(memory_profile(fused).peak, inputs + outputs);
  EXPECT_THAT(fused.notes(), ElementsAre(testing::HasSubstr("1 integer ops")));
  EXPECT_EQ(retyped(fused, {.weights = int4, .biases = int32}).total().weight_bytes, stored - filters / 2);
  EXPECT_EQ(retyped(fused, {float16, float16}).statistic("integer_macs"), std::nullopt);
}

TEST(FuseQuantized, ADequantizeStaysOnlyForItsFloatReaders) {
  const auto residual = [](bool float_reader) {
    File file;
    const TensorId x = file.dequantize(file.input(Shape{1, 4, 3, 3}, int8));
    const TensorId sum = file.quantize(file(Add{}, {x, file.qdq(file.conv(x, 4), 0.5)}), 0.25);
    return fused_alike(float_reader ? file.finish({sum, file(Tanh{}, {x})}) : file.finish({sum}));
  };
  EXPECT_THAT(ops_of(residual(false)), ElementsAre("Conv2D", "Add"));
  EXPECT_THAT(ops_of(residual(true)), ElementsAre("Dequantize", "Conv2D", "Add", "Tanh"));
}

TEST(FuseQuantized, MovementCarriesIntegersBetweenOps) {
  File file;
  TensorId x = file.dequantize(file.input(Shape{1, 4, 4, 4}, int8));
  x = file.qdq(file(MaxPool2D(2), {x}));
  const std::vector<TensorId> halves = file.node(Split(2), {x}).outputs;
  const TensorId left = file.qdq(halves[0]);
  const TensorId right = file.qdq(file(Sigmoid{}, {file.qdq(halves[1])}), 1.0 / 64);
  x = file.qdq(file(Concat{}, {left, right}), 1.0 / 32);
  x = file.qdq(file(Flatten{}, {file(AvgPool2D(2), {x})}), 1.0 / 32);
  x = file(MatMul{}, {x, file(Permute{1, 0}, {file.weight(Shape{3, 4})})});
  x = file.quantize(file(Add{}, {x, file.weight(Shape{3}, int32)}), 1.0 / 16);

  const Graph fused = fused_alike(file.finish({x}));
  EXPECT_THAT(ops_of(fused),
              ElementsAre("MaxPool2D", "Split", "Sigmoid", "Concat", "AvgPool2D", "Flatten", "Permute", "MatMul"));
  for (const Node& node : fused.nodes()) EXPECT_EQ(fused.tensor(node.outputs[0]).spec.type, int8) << node.name;
  EXPECT_EQ(fused.nodes().back().cost.adds, 3);
  EXPECT_EQ(fused.statistic("integer_macs"), Count(3 * 4));
}

TEST(FuseQuantized, AChangeOfScaleKeepsNoFloats) {
  File file;
  const TensorId x = file.qdq(file.dequantize(file.input(Shape{10}, int8)));
  const Graph fused = fused_alike(file.finish({file.quantize(x, 0.5)}));
  EXPECT_EQ(fused.total().multiplies, 10);
  EXPECT_EQ(memory_profile(fused).peak, 10 + 10);
}

TEST(FuseQuantized, OnlyAMatrixProductGivesFloatsFromIntegers) {
  File file;
  const TensorId x = file.dequantize(file.input(Shape{1, 2, 3, 3}, int8));
  const TensorId product = file(MatMul{}, {x, file.weight(Shape{3, 5})});
  const TensorId norm = file.quantize(file(LayerNorm{.scale = false, .shift = false}, {x}));
  const Graph fused = fused_alike(file.finish({product, file.conv(x, 2), norm}));
  EXPECT_EQ(fused.statistic("integer_macs"), Count(2 * 3 * 3 * 5));
  EXPECT_EQ(std::ranges::count(ops_of(fused), "Quantize"), 1);
}

TEST(FuseQuantized, QuantizedWeightsAloneLeaveFloatArithmetic) {
  File file;
  const TensorId x = file.input(Shape{1, 8});
  const Graph fused = fused_alike(file.finish({file(MatMul{}, {x, file.weight(Shape{8, 6}, int4)})}));
  EXPECT_EQ(fused.statistic("integer_macs"), std::nullopt);
  EXPECT_EQ(fused.total().bytes_read, 4 * 8 + 8 * 6 / 2 + 4 * 8);
}

// As QLinearConv is imported, after a Pad with the zero point.
TEST(FuseQuantized, AnIntegerOpKeepsNeitherCentredOperandsNorSums) {
  File file;
  Pad pad = Pad(2, 1, 0).also(3, 0, 1);
  pad.value = 5;
  TensorId x = file(pad, {file.input(Shape{1, 2, 4, 4}, int8)});
  x = file(Subtract{}, {x, file.scalar(int8, 5)}, {}, int16);
  const TensorId filters = file.stored(Shape{3, 2, 3, 3}, int8, {1, -2, 3, 4});
  x = file(Conv2D(3, 3), {x}, {filters, file.stored(Shape{3}, int32, {7, -9})}, int32);
  x = file(Cast{float32}, {x});
  x = file(Multiply{}, {x, file.stored(Shape{3, 1, 1}, float32, {0.25, 0.125}, Role::buffer)});
  const Graph fused = fused_alike(file.finish({file.quantize(x, 1)}));
  EXPECT_THAT(ops_of(fused), ElementsAre("Conv2D"));
  EXPECT_EQ(memory_profile(fused).peak, 2 * 4 * 4 + 3 * 3 * 3);
  EXPECT_EQ(fused.statistic("integer_macs"), Count(3 * 3 * 3 * 18));
}

TEST(FuseQuantized, TheRooflineSeesIntegerTraffic) {
  File file;
  const TensorId x = file.dequantize(file.input(Shape{1, 8}, int8));
  const Graph fused = fuse(file.finish({file.quantize(file(MatMul{}, {x, file.weight(Shape{8, 6})}))}));
  Device device;
  device.roofline = {.peak_flops = 1e30, .bandwidth = 1};
  EXPECT_DOUBLE_EQ(predict(fused, device).seconds, 8 + 8 * 6 + 4 * 8 + 2 * (4 + 1) + 6);
}

TEST(FusePadding, ReachesAConvolutionThroughConversions) {
  File file;
  const TensorId x = file.dequantize(file.input(Shape{1, 2, 4, 4}, int8));
  const TensorId padded = file.qdq(file(Pad(2, 0, 1).also(3, 2, 1), {x}));
  const Graph fused = fused_alike(file.finish({file.quantize(file.conv(padded, 2))}));
  EXPECT_THAT(ops_of(fused), ElementsAre("Identity", "Conv2D"));
  EXPECT_EQ(memory_profile(fused).peak, 2 * 4 * 4 + 4 * 3 * 5);
}

TEST(FusePadding, FoldsOnlyWhereTheResultIsTheSame) {
  const auto folds = [](const auto&... layers) {
    return std::ranges::count(ops_of(fused_alike(trace(Sequential{layers...}, Shape{1, 2, 5, 5}))), "Pad") == 0;
  };
  const Pad pad = Pad(2, 0, 1).also(3, 1, 1);
  Pad ones = pad;
  ones.value = 1;
  EXPECT_TRUE(folds(pad, pad, Conv2D(2, 3, {.stride = 2, .padding = 1})));
  EXPECT_TRUE(folds(pad, DepthwiseConv2D(2, {.stride = 2, .padding = same})));
  EXPECT_TRUE(folds(Pad(1, 1, 1), Conv2D(2, 3, {.layout = Layout::channels_last})));
  EXPECT_TRUE(folds(pad, AvgPool2D(2, {.count_include_pad = false})));
  EXPECT_TRUE(folds(ReLU{}, pad, MaxPool2D(3, {.stride = 2})));
  EXPECT_FALSE(folds(pad, MaxPool2D(3)));
  EXPECT_FALSE(folds(ReLU{}, Pad(2, 2, 0), MaxPool2D(2)));
  EXPECT_FALSE(folds(pad, AvgPool2D(3, {.padding = 1, .count_include_pad = false})));
  EXPECT_FALSE(folds(ones, Conv2D(2, 3)));
  EXPECT_FALSE(folds(Pad(1, 1, 1), Conv2D(2, 3)));
  EXPECT_FALSE(folds(Pad(2, -1, 1), Conv2D(2, 3)));
  EXPECT_FALSE(folds(Pad(2, 1, 1, PadMode::reflect), Conv2D(2, 3)));
  EXPECT_FALSE(folds(pad, ConvTranspose2D(2, 3)));
}

}  // namespace
}  // namespace fuse_quantized_test
