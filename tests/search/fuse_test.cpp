#include "flopwise/model/fuse.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "flopwise/flopwise.hpp"
#include "flopwise/zoo/resnet.hpp"

namespace {

using namespace flopwise;
using testing::ElementsAre;

std::vector<std::string_view> ops_of(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Node& node : graph.nodes()) names.push_back(node.op_name());
  return names;
}

class ListedValues final : public TensorData {
 public:
  explicit ListedValues(std::vector<double> values) : values_(std::move(values)) {}
  [[nodiscard]] bool read(std::span<double> values) const override {
    std::ranges::copy(values_, values.begin());
    return true;
  }

 private:
  std::vector<double> values_;
};

TensorId stored(GraphBuilder& builder, const Shape<>& shape, std::vector<double> values) {
  return builder.add_tensor("w", TensorSpec<>(shape), Role::parameter,
                            std::make_shared<ListedValues>(std::move(values)));
}

TensorId applied(GraphBuilder& builder, const AnyOp& op, std::vector<TensorId> inputs,
                 const std::vector<TensorId>& weights = {}) {
  const NodeId id = *builder.add(op, std::move(inputs), {}, weights);
  return builder.graph().nodes()[id].outputs[0];
}

std::vector<double> values_of(const Graph& graph, const WeightSlot& slot) {
  std::vector<double> values(static_cast<std::size_t>(slot.shape.elements()));
  EXPECT_TRUE(graph.tensor(slot.tensor).data->read(values));
  return values;
}

TEST(Fuse, ConvNormActivationIsOneLayerWithABias) {
  const Sequential block{Conv2D(8, 3, {.bias = false}), BatchNorm{}, ReLU{}};
  const Graph graph = fuse(trace(block, Shape{1, 3, 12, 12}));
  constexpr Dim inputs = 3 * 12 * 12, outputs = 8 * 10 * 10, weights = 8 * 3 * 3 * 3 + 8;
  EXPECT_THAT(ops_of(graph), ElementsAre("Conv2D", "ReLU"));
  EXPECT_EQ(graph.total(), (Cost{.macs = outputs * 27,
                                 .adds = outputs,
                                 .compares = outputs,
                                 .params = weights,
                                 .bytes_read = 4 * (inputs + weights),
                                 .bytes_written = 4 * outputs,
                                 .weight_bytes = 4 * weights}));
  EXPECT_EQ(memory_profile(graph).peak, 4 * (inputs + outputs));
  EXPECT_EQ(memory_profile(graph, {.in_place = true}).peak, 4 * (inputs + outputs));
  EXPECT_THAT(graph.notes(), ElementsAre(testing::HasSubstr("1 of 1 batch norms")));
  EXPECT_EQ(fuse(graph).total(), graph.total());
}

TEST(Fuse, ResNetKeepsItsMacsAndOneWeightOfFourForEachNormChannel) {
  const Graph plain = trace(zoo::resnet18(), Shape{1, 3, 224, 224});
  const Graph fused = fuse(plain);
  constexpr Dim channels = 5 * (64 + 128 + 256 + 512);
  EXPECT_EQ(fused.total().macs, plain.total().macs);
  EXPECT_EQ(fused.total().multiplies, 0);
  EXPECT_EQ(fused.total().params, 11'689'512 - channels);
  EXPECT_EQ(fused.total().buffers, 0);
  EXPECT_EQ(memory_profile(fused).peak, 4 * (64 * 112 * 112 + 64 * 56 * 56));
  for (const Node& node : fused.nodes()) EXPECT_TRUE(node.op_name() != "ReLU" || node.op.aliases()) << node.name;
}

TEST(Fuse, LeavesWhatAnEngineCannotFuse) {
  const auto unchanged = [](const auto& model) {
    const Graph graph = trace(model, Shape{2, 4, 4, 4});
    return fuse(graph).total() == graph.total();
  };
  const Conv2D conv(4, 1);
  EXPECT_TRUE(unchanged(Sequential{conv, BatchNorm{.training = true}}));
  EXPECT_TRUE(unchanged(Sequential{conv, BatchNorm{.layout = Layout::channels_last}}));
  EXPECT_TRUE(unchanged(Sequential{Linear(4), BatchNorm{}}));
  EXPECT_TRUE(unchanged(Sequential{MaxPool2D(2), ReLU{}, BatchNorm{}}));
  EXPECT_TRUE(unchanged(Sequential{conv, with_types({.activations = ElementType::int8}, ReLU{})}));
  EXPECT_TRUE(unchanged([&](auto x) {
    x = x | conv;
    return x + (x | BatchNorm{}) + (x | ReLU{});
  }));
  EXPECT_TRUE(unchanged([&](auto x) {
    x = x | conv;
    return std::array{x, x | ReLU{}};
  }));
}

TEST(Fuse, ANormAfterAnActivationStays) {
  const Sequential model{Conv2D(4, 1), ReLU{}, BatchNorm{}};
  EXPECT_THAT(ops_of(fuse(trace(model, Shape{1, 4, 4, 4}))), ElementsAre("Conv2D", "ReLU", "BatchNorm"));
}

TEST(Fuse, SharedWeightsAreCopiedOnlyForDifferentNorms) {
  const auto one_norm = [](auto x) {
    const auto block = share(x, Sequential{Linear(4), BatchNorm{}});
    return x | repeat(2, block);
  };
  const auto two_norms = [](auto x) {
    const auto layer = share(x, Linear(4));
    return x | repeat(2, Sequential{layer, BatchNorm{}});
  };
  EXPECT_EQ(fuse(trace(one_norm, Shape{1, 4})).total().params, 4 * 4 + 4);
  EXPECT_EQ(fuse(trace(two_norms, Shape{1, 4})).total().params, 2 * (4 * 4 + 4));
}

TEST(Fuse, FoldsValuesThroughASeparateBiasAndViewsOfWeights) {
  GraphBuilder builder;
  const auto per_channel = [&](double a, double b) { return stored(builder, Shape{2}, {a, b}); };
  TensorId x = builder.add_input("x", Shape{1, 2});
  x = applied(builder, Linear(2, {.bias = false}), {x}, {stored(builder, Shape{2, 2}, {1, 2, 3, 4})});
  x = applied(builder, Add{}, {x, per_channel(10, 20)});
  const TensorId scale = applied(builder, Identity{}, {per_channel(6, 2)});
  x = applied(builder, BatchNorm{.epsilon = 1}, {x},
              {scale, per_channel(1, -1), per_channel(4, 8), per_channel(3, 15)});
  builder.add_output("y", x);

  const Graph graph = fuse(builder.graph());
  ASSERT_THAT(ops_of(graph), ElementsAre("Linear"));
  EXPECT_EQ(graph.total().params, 2 * 2 + 2);
  EXPECT_EQ(graph.tensor(graph.outputs()[0].tensor).producer, 0U);
  // The factors are 6 / sqrt(3 + 1) and 2 / sqrt(15 + 1).
  EXPECT_THAT(values_of(graph, graph.nodes()[0].weights[0]), ElementsAre(1 * 3, 2 * 3, 3 * 0.5, 4 * 0.5));
  EXPECT_THAT(values_of(graph, graph.nodes()[0].weights[1]), ElementsAre((10 - 4) * 3 + 1, (20 - 8) * 0.5 - 1));
}

TEST(Fuse, FoldsANormSpelledInPlainOps) {
  const auto model = [](auto x) {
    const auto per_channel = [&] { return parameter(x, Shape{8, 1, 1}); };
    const auto factor = per_channel() * ((per_channel() + 1e-5) | Pointwise{Unary::rsqrt});
    return (per_channel() + factor * ((x | Conv2D(8, 3, {.bias = false})) - per_channel())) | ReLU{};
  };
  const Shape input{1, 3, 10, 10};
  EXPECT_EQ(fuse(trace(model, input)).total(), fuse(trace(Sequential{Conv2D(8, 3), ReLU{}}, input)).total());
}

TEST(Fuse, AScaleAloneAddsNoBiasAndOnlyChannelsFold) {
  const auto scaled_by = [](const Shape<>& scale) {
    const auto model = [&](auto x) { return (x | Conv2D(8, 3, {.bias = false})) * parameter(x, scale); };
    return fuse(trace(model, Shape{1, 3, 10, 10})).total();
  };
  EXPECT_EQ(scaled_by(Shape{8, 1, 1}).flops(), 2 * 8 * 8 * 8 * 27);
  EXPECT_EQ(scaled_by(Shape{8}).multiplies, 8 * 8 * 8);
}

TEST(Fuse, AGateOnItsOwnInputIsAnActivation) {
  const auto model = [](auto x) {
    x = x | Linear(100);
    return x * (x | Sigmoid{});
  };
  const Graph plain = trace(model, Shape{1, 10});
  const Graph fused = fuse(plain);
  EXPECT_EQ(fused.total().flops(), plain.total().flops());
  EXPECT_EQ(fused.total().bytes_written, 4 * 100);
  EXPECT_EQ(memory_profile(fused).peak, 4 * (10 + 100));
}

TEST(Fuse, ScalesEachFilterOfAGroupedTransposedConvolution) {
  GraphBuilder builder;
  TensorId x = builder.add_input("x", Shape{1, 4, 3});
  x = applied(builder, ConvTranspose1D(4, 1, {.groups = 2, .bias = false}), {x},
              {stored(builder, Shape{4, 2, 1}, std::vector<double>(8, 1))});
  applied(builder, BatchNorm{.shift = false, .epsilon = 0}, {x},
          {stored(builder, Shape{4}, {2, 3, 5, 7}), stored(builder, Shape{4}, {0, 0, 0, 0}),
           stored(builder, Shape{4}, {1, 1, 1, 1})});
  const Graph graph = fuse(builder.graph());
  EXPECT_THAT(values_of(graph, graph.nodes()[0].weights[0]), ElementsAre(2, 3, 2, 3, 5, 7, 5, 7));
}

}  // namespace
