// Peaks by element type and prices by op: a graph takes what its model takes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "flopwise/flopwise.hpp"
#include "flopwise/latency.hpp"
#include "flopwise/zoo.hpp"

namespace by_op_test {
namespace {

using namespace flopwise;
using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

// Memory takes no time.
const Device sheet{.name = "sheet", .roofline = {10, 1e30}, .peaks = {{float16, 100}, {int8, 1000}}};

template <class Model, class... Inputs>
void expect_seconds(double seconds, const Device& device, const Model& model, const Inputs&... inputs) {
  EXPECT_NEAR(predict_seconds(device, model, inputs...), seconds, 1e-12 * seconds);
  EXPECT_NEAR(predict(trace(model, inputs...), device).seconds, seconds, 1e-12 * seconds);
}

TEST(TypePeaks, AnOpRunsAtThePeakOfItsWiderOperand) {
  for (const auto& [weights, activations, peak] : {std::tuple(float32, float32, 10.0),
                                                   {float16, float16, 100},
                                                   {int8, int8, 1000},
                                                   {int8, uint8, 1000},  // signedness does not matter
                                                   {int4, float16, 100},
                                                   {int8, float32, 10},
                                                   {float16, int8, 100},
                                                   {bfloat16, bfloat16, 10},  // it has no peak of its own
                                                   {int4, int4, 10}}) {
    SCOPED_TRACE(std::string(name_of(weights)) + " on " + std::string(name_of(activations)));
    expect_seconds(2 * 3 * 7 * 5 / peak, sheet, with_types({weights, activations}, Linear(5, {.bias = false})),
                   TensorSpec(Shape{3, 7}, activations));
  }
}

TEST(TypePeaks, WeightsThatAreNoFactorDoNotSetTheType) {
  // The sinks are float32, but the products are of float16 tensors.
  const auto model = [](auto x) { return call(Attention({.sink = AttentionSink::learned}), x, x, x); };
  const TensorSpec input(Shape{1, 2, 6, 4}, float16);
  expect_seconds(cost(model, input).flops().to_double() / 100, sheet, model, input);
}

TEST(TypePeaks, NotesSayWhichPeaksWereUsed) {
  // 2 x 8 x 6 FLOPs in int8, then 2 x 6 x 24 in float32.
  const Sequential model{with_types({int8, int8}, Linear(6, {.bias = false})), Linear(24, {.bias = false})};
  const Graph graph = trace(model, TensorSpec(Shape{1, 8}, int8));
  EXPECT_THAT(
      predict(graph, sheet).notes,
      testing::UnorderedElementsAre(HasSubstr("25.0% of the FLOPs are in int8, at 1 kFLOP/s."),
                                    HasSubstr("75.0% of the FLOPs are in float32, at 10 FLOP/s: the general peak")));
  EXPECT_THAT(predict(graph, {"one peak", {10, 10}}).notes, ElementsAre());
  EXPECT_THROW(predict(graph, {.name = "", .roofline = {10, 10}, .peaks = {{int8, 0}}}), Error);
}

// Charges one second for each unit of the term of that name.
Device charging(const std::string& name) {
  Device device{.name = "", .method = DeviceMethod::timings};
  for (std::size_t term = 0; term < detail::latency::op_terms; ++term)
    device.rates.push_back(detail::latency::term_name_of(term) == name ? 1 : 0);
  return device;
}

TEST(OpPrices, EachTermIsWhatItsNameSays) {
  const Sequential model{Conv2D(32, 3, {.padding = 1, .bias = false}),
                         ReLU{},
                         DepthwiseConv2D(3, {.padding = 1, .bias = false}),
                         Conv2D(24, 1, {.bias = false}),
                         GlobalAvgPool{},
                         Flatten{},
                         Linear(16, {.bias = false})};
  constexpr double pixels = 64 * 64;
  for (const auto& [name, amount] : {std::pair("pass", 1.0),
                                     {"32-bit convolution flop", 2 * pixels * 32 * 3 * 9},
                                     {"32-bit convolution input_byte", 4 * pixels * 3},
                                     {"32-bit convolution output_byte", 4 * pixels * 32},
                                     {"32-bit convolution weight_byte", 4 * 32 * 3 * 9},
                                     {"32-bit convolution large_byte", 4 * pixels * (3 + 32) - 256 * 1024},
                                     {"32-bit convolution huge_byte", 0},
                                     {"32-bit clamp call", 1},
                                     {"32-bit depthwise flop", 2 * pixels * 32 * 9},
                                     {"32-bit ragged_projection flop", 2 * pixels * 24 * 32},
                                     {"32-bit projection flop", 2 * 16 * 24},
                                     {"32-bit pool input_byte", 4 * pixels * 24},
                                     {"32-bit copy call", 0},  // Flatten is a view
                                     {"8-bit convolution flop", 0}}) {
    SCOPED_TRACE(name);
    expect_seconds(amount, charging(name), model, Shape{1, 3, 64, 64});
  }
  expect_seconds(2 * 5 * 16, charging("8-bit projection flop"), with_types({int8, int8}, Linear(16, {.bias = false})),
                 TensorSpec(Shape{1, 5}, int8));
}

template <class Model>
void expect_agreement(const Model& model, const TensorSpec<>& input) {
  // No two prices are alike, so a mix-up of two shows.
  Device fitted = charging("");
  std::iota(fitted.rates.begin(), fitted.rates.end(), 1.0);
  Device balanced = sheet;
  balanced.roofline.bandwidth = 20;
  for (const ElementTypes& types : {ElementTypes{},
                                    {.weights = int8, .activations = float16, .state = int8},
                                    {.weights = int8, .activations = int8, .biases = int32},
                                    {.activations = float16}}) {
    const auto typed = with_types(types, model);
    const Graph graph = trace(typed, input);
    for (const Device& device : {balanced, fitted})
      EXPECT_NEAR(predict(graph, device).seconds / predict_seconds(device, typed, input), 1, 1e-12);
  }
}

TEST(OpPrices, AModelAndItsGraphAgreeInEveryType) {
  const TensorSpec tokens(Shape{2, 5}, int64);
  expect_agreement(zoo::efficientnet_b0(), Shape{1, 3, 64, 64});
  expect_agreement(zoo::convnext_tiny(), Shape{1, 3, 64, 64});
  expect_agreement(zoo::mixtral_8x7b({.layers = 2}), tokens);
  expect_agreement(zoo::gpt2({.layers = 2, .cached = 9}), tokens);
  expect_agreement(zoo::mamba_130m({.layers = 2}), tokens);
}

}  // namespace
}  // namespace by_op_test
