// Which gradients are charged and what is kept for them, in cases small enough to work out by eye.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <flopwise/conventions.hpp>
#include <string>
#include <vector>

namespace {

using namespace flopwise;

constexpr BackwardOptions to_the_inputs{.input_gradients = true};
constexpr Shape five_rows{5, 7};

TEST(Backward, TransposedConvolutionIsSizedFromItsInput) {
  const ConvTranspose2D layer(384, 2, {.stride = 2});
  const Shape x{6, 192, 30, 96};
  EXPECT_EQ(cost(layer, x).macs, 5'096'079'360);
  EXPECT_EQ(backward_cost(layer, x).macs, 5'096'079'360);
}

TEST(Backward, GroupsDivideTheWeightGradientToo) {
  const Shape x{1, 8, 8, 8};
  EXPECT_EQ(backward_cost(to_the_inputs, Conv2D(8, 3, {.padding = 1, .groups = 8}), x).macs, 9'216);
  EXPECT_EQ(backward_cost(to_the_inputs, DepthwiseConv2D(3, {.padding = 1}), x).macs, 9'216);
}

TEST(Backward, TrainingKeepsEveryInputThatInferenceFrees) {
  const auto model = [](auto x) {
    const auto layer = share(x, Linear(1024));
    for (int i = 0; i < 100; ++i) x = x | layer;
    return x;
  };
  const Shape x{10240, 1024};
  constexpr Dim mebibyte = 1 << 20;
  EXPECT_EQ(peak_memory(model, x), 80 * mebibyte);
  EXPECT_EQ(backward_cost(model, x).saved_bytes, 4'000 * mebibyte);
}

TEST(Backward, TheInputHasNoGradientUnlessAsked) {
  const Backward weights_only = backward_cost(Linear(3), five_rows);
  EXPECT_EQ(weights_only.macs, 5 * 7 * 3);
  EXPECT_EQ(weights_only.adds, 5 * 3);
  EXPECT_EQ(weights_only.params, 7 * 3 + 3);
  EXPECT_EQ(weights_only.bytes_read, 4 * (5 * 3 + 5 * 7));
  EXPECT_EQ(weights_only.bytes_written, 4 * (7 * 3 + 3));
  EXPECT_EQ(backward_cost(to_the_inputs, Linear(3), five_rows).macs, 2 * 5 * 7 * 3);
  EXPECT_EQ(backward_cost(Softmax{}, five_rows).flops(), 0);
}

TEST(Backward, AFrozenLayerOnlyPassesOnAGradientThatIsNeeded) {
  const Backward head = backward_cost(Sequential{frozen(Linear(3)), Linear(2)}, five_rows);
  EXPECT_EQ(head.macs, 5 * 3 * 2);
  EXPECT_EQ(head.params, 3 * 2 + 2);
  EXPECT_EQ(head.saved_bytes, 4 * 5 * 3);
  const Backward stem = backward_cost(Sequential{Linear(3), frozen(Linear(2))}, five_rows);
  EXPECT_EQ(stem.macs, 5 * 7 * 3 + 5 * 3 * 2);
  EXPECT_EQ(stem.adds, 5 * 3);
  EXPECT_EQ(stem.saved_bytes, 4 * 5 * 7);
}

TEST(Backward, ASharedWeightHasOneGradientThatEveryUseAddsTo) {
  const Backward three_uses = backward_cost(
      [](auto x) {
        const auto layer = share(x, Linear(7, {.bias = false}));
        for (int use = 0; use < 3; ++use) x = x | layer;
        return x;
      },
      five_rows);
  EXPECT_EQ(three_uses.macs, (3 + 2) * 5 * 7 * 7);
  EXPECT_EQ(three_uses.adds, 2 * 7 * 7);
  EXPECT_EQ(three_uses.params, 7 * 7);
}

TEST(Backward, AParameterIsTrainedThroughAnyOp) {
  const Backward product = backward_cost(
      [](auto x) {
        return call(MatMul{}, x, parameter(x, Shape{7, 3}));
      },
      five_rows);
  EXPECT_EQ(product.macs, 5 * 7 * 3);
  EXPECT_EQ(product.params, 7 * 3);
  EXPECT_EQ(product.saved_bytes, 4 * 5 * 7);
}

TEST(Backward, ABranchThatReachesNoOutputIsFree) {
  const auto model = [](auto x) {
    static_cast<void>(x | Linear(100));
    return x | Linear(3);
  };
  EXPECT_EQ(backward_cost(model, five_rows).macs, 5 * 7 * 3);
  EXPECT_EQ(backward_cost(model, five_rows).params, 7 * 3 + 3);
}

TEST(Backward, GradientsAddWhereBranchesMeet) {
  const auto residual = [](auto x) { return x + (x | Linear(7, {.bias = false})); };
  EXPECT_EQ(backward_cost(residual, five_rows).adds, 0);
  EXPECT_EQ(backward_cost(to_the_inputs, residual, five_rows).adds, 5 * 7);
}

TEST(Backward, ATensorIsKeptOnceInItsOwnType) {
  // ReLU keeps its output, which is also what the second layer keeps, behind a reshape.
  const Sequential model{Linear(3), ReLU{}, Flatten{}, Linear(2)};
  const Shape x{5, 2, 7};
  EXPECT_EQ(backward_cost(model, x).saved_bytes, 4 * (5 * 2 * 7 + 5 * 2 * 3));
  EXPECT_EQ(backward_cost(with_types({.activations = ElementType::float16}, model), x).saved_bytes,
            2 * (5 * 2 * 7 + 5 * 2 * 3));
}

TEST(Backward, IndicesHaveNoGradient) {
  const Backward lookup = backward_cost(to_the_inputs, Embedding(10, 4), TensorSpec(Shape{2, 3}, ElementType::int64));
  EXPECT_EQ(lookup.flops(), 2 * 3 * 4);
  EXPECT_EQ(lookup.saved_bytes, 8 * 2 * 3);
}

TEST(Backward, OnlyOtherToolsCountMaskedPairs) {
  const Shape x{1, 1, 8, 3};
  const Backward causal = backward_cost(to_the_inputs, Attention({.causal = Causal::top_left}), x, x, x);
  EXPECT_EQ(causal.macs, 4 * 36 * 3);
  EXPECT_EQ(backward_flops(Convention::pytorch, causal), 2 * 4 * 64 * 3);
}

// y = x x, without rules of its own for training or for other tools.
struct BareSquare {
  static constexpr const char* name = "BareSquare";

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements());
  }
};

struct RuledSquare : BareSquare {};

void backward_rule(const RuledSquare& /*op*/, BackwardStep& step) {
  step.work.multiplies = Count(step.in[0].elements()) * 2;
  step.keep_input(0);
}

Reading convention_rule(const RuledSquare& /*op*/, Convention /*convention*/, const Graph& /*graph*/,
                        const Node& /*node*/) {
  return {0, "skips squares"};
}

TEST(CustomRules, AMissingRuleIsReported) {
  const Sequential model{Linear(3), BareSquare{}};
  const Graph graph = trace(model, five_rows);
  EXPECT_THAT(backward_pass<BareSquare>(graph).missing, ::testing::ElementsAre(1));
  EXPECT_THAT([&] { static_cast<void>(backward_cost<BareSquare>(model, five_rows)); },
              ::testing::Throws<Error>(::testing::Property(&Error::what, ::testing::HasSubstr("no backward rule"))));
  for (const Convention convention : all_conventions)
    EXPECT_EQ(count_as<BareSquare>(convention, graph).complete, convention == Convention::executed);
}

TEST(CustomRules, NoRuleIsNeededWhereNoGradientPasses) {
  EXPECT_EQ(backward_cost<BareSquare>(Sequential{BareSquare{}, Linear(3)}, five_rows).macs, 5 * 7 * 3);
}

TEST(CustomRules, GivenRulesAreFollowed) {
  const Sequential model{Linear(3), RuledSquare{}};
  const Backward backward = backward_cost<RuledSquare>(model, five_rows);
  EXPECT_EQ(backward.multiplies, 2 * 5 * 3);
  EXPECT_EQ(backward.saved_bytes, 4 * (5 * 7 + 5 * 3));
  const ConventionCount pytorch = count_as<RuledSquare>(Convention::pytorch, trace(model, five_rows));
  EXPECT_TRUE(pytorch.complete);
  EXPECT_EQ(pytorch.flops, 2 * 5 * 7 * 3);
  EXPECT_STREQ(pytorch.nodes[1].why, "skips squares");
}

template <class T>
concept HasBackwardRule = requires(const T& op, BackwardStep& step) {
  backward_rule(op, step);
};

template <class... Ops>
constexpr bool all_have_backward_rules(OpList<Ops...> /*ops*/) {
  return (HasBackwardRule<Ops> && ...);
}

static_assert(all_have_backward_rules(BuiltinOps{}));
static_assert(!all_have_backward_rules(OpList<RuledSquare, BareSquare>{}));

}  // namespace
