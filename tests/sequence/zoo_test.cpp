// The transformers of the zoo: the tally against the graph, and their formulas.
#include <gtest/gtest.h>

#include <flopwise/symbolic.hpp>
#include <flopwise/zoo.hpp>

namespace {

using namespace flopwise;

// A tally counts equal blocks once and multiplies; a graph has every node.
TEST(TransformerZoo, TheTallyEqualsTheGraph) {
  const auto expect_equal = [](const auto& model, const Shape<>& input) {
    const Cost total = trace(model, input).total();
    EXPECT_EQ(cost(model, input), total);
    EXPECT_GT(total.macs, 0);
  };
  for (const Dim tokens : {Dim{1}, Dim{2048}, Dim{1} << 30})
    expect_equal(zoo::llama3_8b({.cached = 7}), Shape{2, tokens});
  expect_equal(zoo::llama3_8b({.layers = 1, .window = 4, .tied = true, .last_token = true}), Shape{2, 9});
  expect_equal(zoo::gpt2({.cached = 100}), Shape{3, 1});
  const auto twice = [](auto tokens) {
    const auto shared = share(tokens, zoo::llama3_8b({.layers = 3, .cached = std::nullopt}));
    return (tokens | shared) + (tokens | shared);
  };
  expect_equal(twice, Shape{1, 4});
}

TEST(TransformerZoo, WorksAtCompileTime) {
  constexpr Cost prefill = cost(zoo::llama3_8b(), Shape{1, 2048});
  static_assert(prefill.params == 8'030'261'248);
  EXPECT_EQ(prefill.state_bytes, Count(32) * 2 * 8 * 128 * 2048 * 4);
}

TEST(TransformerZoo, TheLastTokenSavesTheOtherLogits) {
  const Shape input{2, 10};
  EXPECT_EQ(output_shape(zoo::gpt2({.last_token = true}), input), (Shape{2, 1, 50257}));
  EXPECT_EQ(cost(zoo::gpt2(), input).macs - cost(zoo::gpt2({.last_token = true}), input).macs, 2 * 9 * 768 * 50257);
}

TEST(TransformerZoo, DecodingTokenByTokenCostsWhatPrefillDoes) {
  Count macs = 0;
  for (Dim cached = 0; cached < 9; ++cached)
    macs += cost(zoo::llama3_8b({.window = 5, .cached = cached}), Shape{2, 1}).macs;
  EXPECT_EQ(macs, cost(zoo::llama3_8b({.window = 5}), Shape{2, 9}).macs);
}

TEST(TransformerZoo, MixtralUsesTwoExpertsOfEight) {
  EXPECT_EQ(active_params(trace(zoo::mixtral_8x7b(), Shape{1, 1})), 46'702'792'704 - 45'097'156'608 / 8 * 6);
}

TEST(TransformerZoo, ViTHasAPositionForEachPatch) {
  EXPECT_EQ(cost(zoo::vit_b_16(), Shape{2, 3, 384, 160}).params, 86'567'656 + (24 * 10 - 14 * 14) * 768);
}

TEST(TransformerZoo, FormulaInBatchLengthAndWidth) {
  const Expr b = symbol("b");
  const Expr t = symbol("t");
  const Expr w = symbol("w");
  const Formula gpt = formula(zoo::gpt2<Expr>({.layers = 2, .width = w, .hidden = 4 * w}), Shape{b, t});
  EXPECT_TRUE(identical(gpt.macs, b * t * (2 * (12 * w * w + (t + 1) * w) + 50257 * w))) << to_string(gpt.macs);
  EXPECT_EQ(evaluate(gpt, {{"b", 3}, {"t", 7}, {"w", 24}}),
            cost(zoo::gpt2({.layers = 2, .width = 24, .hidden = 96}), Shape{3, 7}));
}

TEST(TransformerZoo, FormulasAgreeWithCounts) {
  const Expr b = symbol("b");
  const Expr t = symbol("t");
  const Expr w = symbol("w");
  const auto others = [](auto size) {
    return [size](auto x) {
      x = x | StreamingConv1D(size, 3) | LSTM(size, {.bidirectional = true}) | Quantize{} | Dequantize{};
      x = call(Einsum("bqd,bkd->bqk"), x, x);
      return call(CrossEntropy{}, x, x) + call(SquaredError{}, x, x);
    };
  };
  const Formula mixtral =
      formula(zoo::mixtral_8x7b<Expr>({.layers = 1, .width = w, .window = 6, .cached = 2}), Shape{b, t});
  const Formula rest = formula(others(w), Shape{b, 4, t});
  for (const Dim length : {1, 3, 11}) {
    EXPECT_EQ(evaluate(mixtral, {{"b", 1}, {"t", length}, {"w", 128}}),
              cost(zoo::mixtral_8x7b({.layers = 1, .width = 128, .window = 6, .cached = 2}), Shape{1, length}));
    EXPECT_EQ(evaluate(rest, {{"b", 2}, {"t", length}, {"w", 5}}), cost(others(5), Shape{2, 4, length}));
  }
}

}  // namespace
