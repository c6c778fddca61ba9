// Natural ways to write a layer: each works, or is refused, and none is read as something else.
#include <variant>

#include "helpers.hpp"

namespace spelling_tests {

using namespace core_tests;
using namespace flopwise;
using testing::HasSubstr;

constexpr Shape ten{2, 5};

// Of ten elements, by the formulas of docs/reference/ops.md.
constexpr bool is_relu(const Cost& c) { return c.compares == 10 && c.flops() == 10; }
constexpr bool is_leaky(const Cost& c) { return c.compares == 10 && c.multiplies == 10 && c.flops() == 20; }
constexpr bool is_gelu(const Cost& c) { return c.multiplies == 30 && c.transcendentals == 10 && c.flops() == 50; }

constexpr auto chosen(int choice) { return choice == 0 ? ReLU{} : choice == 1 ? GELU{} : LeakyReLU(0.2); }

static_assert(is_relu(cost(chosen(0), ten)) && is_gelu(cost(chosen(1), ten)) && is_leaky(cost(chosen(2), ten)));

// PyTorch's defaults. ThresholdedReLU has that of ONNX.
static_assert(LeakyReLU{}.a == 0.01 && ELU{}.a == 1 && CELU{}.a == 1 && ThresholdedReLU{}.a == 1);
static_assert(Clip{}.a == -1 && Clip{}.b == 1 && Shrink{}.a == 0.5 && Shrink{}.b == 0);
static_assert(SELU{}.a == 1.6732632423543772 && SELU{}.b == 1.0507009873554805);
static_assert(HardSigmoid{}.a == 1.0 / 6 && HardSigmoid{}.b == 0.5 && HardSwish{}.a == 1.0 / 6 && HardSwish{}.b == 0.5);

TEST(Activation, IsChosenByAConditional) {
  EXPECT_TRUE(is_relu(agreed_cost(chosen(0), ten)));
  EXPECT_TRUE(is_gelu(agreed_cost(chosen(1), ten)));
  EXPECT_TRUE(is_leaky(try_cost(chosen(2), ten).value()));
  const Graph graph = trace(chosen(2), ten);
  EXPECT_EQ(graph.nodes()[0].op_name(), "LeakyReLU");
  EXPECT_EQ(graph.nodes()[0].as<Pointwise>()->a, 0.2);
}

TEST(Activation, ThatWasChosenCountsAmongOtherLayers) {
  const auto model = [](auto x) {
    const auto layer = share(x, Sequential{Linear(5, {.bias = false}), chosen(0)});
    return call(layer, x) | layer | chosen(0) | Linear(3, {.bias = false});
  };
  const Cost counted = agreed_cost(model, ten);
  EXPECT_EQ(counted.flops(), 2 * (2 * 50 + 30) + 3 * 10);
  EXPECT_EQ(counted.params, 25 + 15);
  EXPECT_EQ(count_macs(model, ten), 2 * 50 + 30);
}

TEST(Activation, IsHeldInAVariableOrAList) {
  auto held = GELU{};
  held = ReLU{};
  EXPECT_TRUE(is_relu(agreed_cost(held, ten)));
  Pointwise any = ReLU{};
  any = GELU{};
  EXPECT_TRUE(is_gelu(agreed_cost(any, ten)));
  const std::vector<Pointwise> list{ReLU{}, GELU{}, chosen(2)};
  EXPECT_EQ(agreed_cost(list, ten).flops(), 10 + 50 + 20);
  const std::variant<ReLU, GELU> either = ReLU{};
  EXPECT_EQ(either.index(), 0U);
}

// The result of a test is boolean, which the shape rule takes from the type.
static_assert(!std::is_convertible_v<ReLU, IsNaN> && !std::is_assignable_v<ReLU&, IsNaN>);

constexpr Shape image{2, 4, 6, 8};

static_assert(output_shape(Permute({0, 2, 1}), Shape{2, 3, 4}) == Shape{2, 4, 3});
static_assert(output_shape(Permute({0}), Shape{2}) == Shape{2});
static_assert(output_shape(Reshape({4, -1}), image) == Shape{4, 96});
static_assert(output_shape(Reshape({-1}), image) == Shape{384});
static_assert(output_shape(ReduceMean({2, 3}), image) == Shape{2, 4});
static_assert(output_shape(ReduceMean({2}), image) == Shape{2, 4, 8});
static_assert(output_shape(ReduceMean(2, {.keep_dims = true}), image) == Shape{2, 4, 1, 8});
static_assert(output_shape(ArgMin{.axis = 1, .keep_dims = true}, image) == Shape{2, 1, 6, 8});
static_assert(!std::is_constructible_v<ReduceMean, int, int>);

// The constructors that refuse PyTorch's arguments take none of these.
static_assert(Conv2D(3, 5, {}).kernel[0] == 5 && Conv2D(3, 5, {2}).options.stride[0] == 2);
static_assert(Conv2D(3, {5, 1}, ConvOptions<2>{.groups = 3}).options.groups == 3);
static_assert(Linear(3, {}).options.bias && !Linear(3, LinearOptions{false}).options.bias);
static_assert(BatchNorm{true}.training && BatchNorm{.training = true}.training && !BatchNorm{}.training);

// These are warned of, and keep the meaning that they had.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static_assert(BatchNorm{.training = 1}.training && !InstanceNorm{0}.scale);
#pragma GCC diagnostic pop

TEST(Split, IntoAFixedNumberOfPartsCanBeUnpacked) {
  const auto gated = [](auto x) {
    const auto [value, gate] = x | SplitInto<2>(-1);
    const auto [few, many] = (value * gate) | SplitInto<2>({1, 3});
    return std::array{few, many};
  };
  EXPECT_EQ(agreed_cost(gated, image).multiplies, 2 * 4 * 6 * 4);
  EXPECT_EQ(output_shape(gated, image), (std::array{Shape{2, 1, 6, 4}, Shape{2, 3, 6, 4}}));
  EXPECT_EQ(trace(gated, image).nodes()[0].as<Split<>>()->parts, 2);
  EXPECT_THAT(refusal(SplitInto<3>(), image), HasSubstr("size 4 is not divisible into 3 equal parts"));
}

TEST(Normalization, SaysThatItTakesNoSize) {
  const Shape tokens{1, 8, 768};
  EXPECT_THAT(refusal(LayerNorm{768}, tokens), HasSubstr("768 is read as a number of axes: give no size"));
  EXPECT_THAT(refusal(RMSNorm{768}, tokens), HasSubstr("768 is read as a number of axes: give no size"));
}

TEST(Model, ThatReturnsNothingMayRunForItsEffects) {
  Shape<> seen;
  const auto model = [&](auto x) {
    x | scope("look", [&](auto y) { seen = (y | Linear(3)).shape(); });
    return x;
  };
  EXPECT_EQ(agreed_cost(model, ten).macs, 2 * 5 * 3);
  EXPECT_EQ(seen, (Shape{2, 3}));
}

}  // namespace spelling_tests
