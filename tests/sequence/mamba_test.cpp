// Mamba 130M against MambaForCausalLM of transformers 4.57.6, run on a CPU under the FlopCounterMode of torch 2.16.0.
// data/make.py prints the peer's figures.
#include <gtest/gtest.h>

#include <flopwise/conventions.hpp>
#include <flopwise/symbolic.hpp>
#include <flopwise/zoo.hpp>
#include <flopwise/zoo/mamba.hpp>

namespace mamba_tests {

using namespace flopwise;

// The MACs of all the convolutions for one output position.
constexpr Dim taps = Dim{24} * 1536 * 4;

// PyTorch pads both ends of a sequence by 3, and so computes 3 outputs that it drops.
TEST(Mamba, EqualsPyTorchOnAPrompt) {
  static_assert(cost(zoo::mamba_130m(), Shape{1, 64}).params == 129'135'360);
  for (const auto& [input, flops] : {std::pair{Shape{1, 64}, 16'513'597'440}, std::pair{Shape{2, 5}, 2'581'880'832}}) {
    const Graph graph = trace(zoo::mamba_130m(), input);
    EXPECT_EQ(count_as(Convention::pytorch, graph).flops, flops);
    EXPECT_EQ(graph.total().macs + input[0] * 3 * taps, flops / 2);
    EXPECT_EQ(cost(zoo::mamba_130m(), input), graph.total());
  }
}

// In a step, transformers writes the convolution as a product and a sum, which the counter does not see. It keeps 4
// frames, of which the oldest is never read again.
TEST(Mamba, EqualsPyTorchOnAStep) {
  const Graph step = trace(zoo::mamba_130m({.cached = 5}), Shape{2, 1});
  EXPECT_EQ(step.total().macs - 2 * taps, 515'432'448 / 2);
  EXPECT_EQ(count_as(Convention::pytorch, step).flops, 2 * step.total().macs);
  EXPECT_EQ(step.total().state_bytes, 4 * (1'179'648 + 294'912 / 4 * 3));
  EXPECT_EQ(cost(zoo::mamba_130m({.cached = 100'000}), Shape{2, 1}), step.total());
}

// The counter takes a convolution's weight gradient once for each of the 1536 groups, and its input gradient once.
TEST(Mamba, EqualsPyTorchBackward) {
  const Backward backward = backward_cost(zoo::mamba_130m({.cached = std::nullopt}), Shape{2, 5});
  EXPECT_EQ(backward_flops(Convention::pytorch, backward), 5'130'731'520 + 23'592'960 + 7'252'475'904 / 1537 * 2);
  EXPECT_EQ(backward.params, 129'135'360);
}

TEST(Mamba, Options) {
  const Shape input{2, 10};
  const Cost usual = cost(zoo::mamba_130m(), input);
  EXPECT_EQ(usual.macs - cost(zoo::mamba_130m({.last_token = true}), input).macs, 2 * 9 * 768 * 50280);
  EXPECT_EQ(cost(zoo::mamba_130m({.tied = false}), input).params - usual.params, 768 * 50280);
  EXPECT_EQ(cost(zoo::mamba_130m({.cached = std::nullopt}), input).state_bytes, 0);
  EXPECT_FALSE(try_cost(zoo::mamba_130m({.cached = -1}), input));
}

TEST(Mamba, ABlockIsAFewNodesAtAnyLength) {
  EXPECT_LT(trace(MambaMixer(1536), Shape{1, Dim{1} << 20, 768}).nodes().size(), 20U);
}

TEST(Mamba, FormulaIsLinearInTheLength) {
  const Expr b = symbol("b"), t = symbol("t"), w = symbol("w");
  const Formula found = formula(zoo::mamba_130m<Expr>({.layers = 2, .width = 16 * w, .hidden = 32 * w}), Shape{b, t});
  // Three wide projections, two of rank w, B, C and the scan of 16 each, and 4 taps.
  const Expr block = 32 * w * (3 * 16 * w + 2 * w + 3 * 16 + 4);
  EXPECT_TRUE(identical(found.macs, b * t * (2 * block + 50280 * 16 * w))) << to_string(found.macs);
  EXPECT_EQ(evaluate(found, {{"b", 3}, {"t", 7}, {"w", 2}}),
            cost(zoo::mamba_130m({.layers = 2, .width = 32, .hidden = 64}), Shape{3, 7}));
}

}  // namespace mamba_tests
