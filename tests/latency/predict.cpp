#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "flopwise/eigen/fit.hpp"
#include "flopwise/flopwise.hpp"
#include "flopwise/latency.hpp"

namespace {

using namespace flopwise;
using detail::cpu::Term;

auto block_of_width(Dim width) {
  return [=](auto x) {
    x = x | Conv2D(width, 3, {.padding = 1}) | BatchNorm{} | ReLU{};
    const auto y = x | DepthwiseConv2D(3, {.padding = 1}) | Conv2D(width, 1) | BatchNorm{};
    return (x + y) | ReLU{} | GlobalAvgPool{} | Flatten{} | Linear(10);
  };
}

Device charging_only(Term term) {
  Device device{"test", {1, 1}, DeviceMethod::kernels, {16, 4}, std::vector<double>(detail::cpu::kernel_terms)};
  device.rates[static_cast<std::size_t>(term)] = 1;
  return device;
}

TEST(Predict, FusesNormsResidualsAndActivationsAndKeepsTheirFlops) {
  const Graph graph = trace(block_of_width(32), Shape{1, 3, 6, 6});
  const Latency latency = predict(graph, charging_only(Term::call));
  std::vector<std::string_view> kernels;
  double flops = 0;
  for (const NodeLatency& node : latency.nodes) {
    kernels.push_back(node.kernel);
    flops += node.flops;
  }
  EXPECT_THAT(kernels, testing::ElementsAre("convolution", "fused", "fused", "depthwise", "projection", "fused",
                                            "fused", "fused", "mean", "", "projection"));
  EXPECT_EQ(flops, graph.total().flops().to_double());
  EXPECT_EQ(latency.seconds, 5 + 1);  // and a copy of the image to channels-last
}

TEST(Predict, RunsQuantizedTensorsOnTheKernelsOfRealOnes) {
  const auto network = [](auto x) {
    x = x | Linear(8) | ReLU{};
    return (x / (x | Sigmoid{})) | ReduceMean({1});
  };
  const auto kernels = [&](ElementType type) {
    const Graph graph = trace(with_types({type, type}, network), Shape{1, 4, 8});
    std::vector<std::string_view> names;
    for (const NodeLatency& node : predict(graph, charging_only(Term::call)).nodes) names.push_back(node.kernel);
    return names;
  };
  EXPECT_THAT(kernels(ElementType::float32), testing::Not(testing::Contains("reference")));
  for (const ElementType type : {ElementType::int8, ElementType::uint8, ElementType::int16})
    EXPECT_EQ(kernels(type), kernels(ElementType::float32));
  EXPECT_THAT(kernels(ElementType::int64), testing::Contains("reference"));
}

TEST(Predict, CountsWholeTiles) {
  // 10 rows are two tiles of 6, and 40 columns are three registers of 16.
  EXPECT_EQ(predict_seconds(charging_only(Term::product), Linear(40), Shape{10, 7}), 2 * 3 * 7);
  EXPECT_EQ(predict_seconds(charging_only(Term::product_of_one_row), Linear(40), Shape{13, 7}), 3 * 7);
}

TEST(Predict, TheRooflineChargesOnlyTrafficThatNoEngineAvoids) {
  const Sequential model{Linear(100, {.bias = false}), ReLU{}, Linear(2, {.bias = false})};
  const Graph graph = trace(model, Shape{1, 10});
  EXPECT_DOUBLE_EQ(predict(graph, {"slow memory", {1e30, 4}}).seconds, 10 + 10 * 100 + 100 * 2 + 2);
  EXPECT_DOUBLE_EQ(predict(graph, {"slow core", {1, 1e30}}).seconds, 2 * 10 * 100 + 100 + 2 * 100 * 2);
  const auto tied = [](auto x) { return call(MatMul{}, x, parameter(x, Shape{10, 7})); };
  EXPECT_DOUBLE_EQ(predict_seconds({"slow memory", {1e30, 4}}, tied, Shape{1, 10}), 10 + 10 * 7 + 7);
  EXPECT_THROW(predict(graph, Device{}), Error);
  EXPECT_THROW(predict(graph, {"no rates", {1, 1}, DeviceMethod::kernels}), Error);
}

TEST(Predict, AModelAndItsGraphAgree) {
  Device kernels = charging_only(Term::call), timings{"", {}, DeviceMethod::timings};
  std::iota(kernels.rates.begin(), kernels.rates.end(), 1.0);
  timings.rates.assign(detail::latency::generic_term_names.size(), 2);
  const Shape image{2, 3, 90, 70};
  for (const Device& device : {kernels, timings, Device{"", {100, 10}}})
    EXPECT_DOUBLE_EQ(predict_seconds(device, block_of_width(24), image),
                     predict(trace(block_of_width(24), image), device).seconds);
}

TEST(Predict, AnUncountedNodeMakesItIncomplete) {
  GraphBuilder builder;
  builder.add_uncounted("unknown op", {builder.add_input("x", Shape{4})}, {std::nullopt}, {.source_op = "Mystery"});
  EXPECT_FALSE(predict(builder.graph(), charging_only(Term::call)).complete);
  EXPECT_THROW(DeviceFit().add(builder.graph(), 1), Error);
}

TEST(DeviceFit, LearnsAnEngineThatIsSlowAtDepthwiseConvolution) {
  const auto engine = [](const Graph& graph) {
    double seconds = 0;
    for (const Node& node : graph.nodes())
      seconds += node.cost.flops().to_double() * (node.op_name() == "DepthwiseConv2D" ? 3e-10 : 1e-11);
    return seconds;
  };
  DeviceFit fit;
  for (Dim i = 0; i < 24; ++i) {
    if (i == 4) {
      EXPECT_THAT([&] { static_cast<void>(fit.fit()); },
                  testing::ThrowsMessage<Error>(testing::HasSubstr("there are 4")));
    }
    const Graph graph = trace(block_of_width(16 << (i % 6)), Shape{1, 3, 16 + 4 * i, 32});
    fit.add(graph, engine(graph));
    fit.add(graph, engine(graph));  // a repeat is no new case
  }
  const Calibration result = fit.fit();
  EXPECT_EQ(result.cross_validated.count, 48U);
  EXPECT_GT(result.cross_validated.within_10_percent, 0.9);
  EXPECT_LT(result.flops_alone.within_10_percent, 0.5);
  const Graph unseen = trace(block_of_width(96), Shape{2, 3, 40, 40});
  EXPECT_NEAR(predict(unseen, result.device).seconds / engine(unseen), 1, 0.1);
}

}  // namespace
