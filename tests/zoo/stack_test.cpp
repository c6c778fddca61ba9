// The general decoder, encoder and encoder-decoder: against the networks that they span, and on each recorder.
#include <gtest/gtest.h>

#include <flopwise/zoo.hpp>

namespace stack_test {

using namespace flopwise;
using zoo::FeedForward;
using zoo::Mixer;

constexpr zoo::StackOptions<> small(const zoo::LayerPattern& pattern = {}) {
  return {.layers = 7,
          .width = 16,
          .heads = 4,
          .hidden = 24,
          .vocabulary = 10,
          .pattern = pattern,
          .window = 3,
          .chunk = 4,
          .latent = {.kv_rank = 6, .head_size = 4, .rotary_size = 2, .value_size = 4},
          .scan = {.heads = 4, .head_size = 2, .state = 3},
          .cached = 5};
}

TEST(Stack, IsALlamaAtCompileTime) {
  constexpr auto llama = zoo::decoder({.kv_heads = 8, .hidden = 14336, .vocabulary = 128256, .cached = 100});
  constexpr Cost step = cost(llama, Shape{2, 8});
  static_assert(step.params == 8'030'261'248);
  EXPECT_EQ(step, cost(zoo::llama3_8b({.cached = 100}), Shape{2, 8}));
}

TEST(Stack, IsABert) {
  const auto bert =
      zoo::encoder({.layers = 12,
                    .width = 768,
                    .heads = 12,
                    .hidden = 3072,
                    .vocabulary = 30522,
                    .embedding = {.positions = 512, .token_types = 2, .norm = true},
                    .norm = {.rms = false, .place = zoo::NormPlace::after_sum, .last = false},
                    .attention = {.bias = true, .rotary_base = std::nullopt},
                    .mlp = {.activation = GELU{}, .gated = false, .bias = true},
                    .head = {.predicts = zoo::HeadOutput::states, .pooler = zoo::DenseStyle{.activation = Tanh{}}}});
  EXPECT_EQ(cost(bert, Shape{2, 9}), cost(zoo::bert_base(), Shape{2, 9}));
}

// A tally counts a run of equal blocks once and multiplies; a graph has every node.
TEST(Stack, TheTallyEqualsTheGraph) {
  const zoo::LayerKind sliding{Mixer::sliding_attention}, latent{Mixer::latent_attention, FeedForward::experts};
  for (const zoo::LayerPattern& pattern : std::vector<zoo::LayerPattern>{
           {},
           {sliding, sliding, {}},
           {latent, {Mixer::chunked_attention}, latent, latent},
           {{Mixer::mamba, FeedForward::none}, {Mixer::mamba2}, {Mixer::gated_delta_net}, {Mixer::none}}})
    for (const bool first : {true, false}) {
      zoo::StackOptions<> options = small(pattern);
      options.norm.first = first;
      EXPECT_EQ(cost(zoo::decoder(options), Shape{2, 3}), Cost(trace(zoo::decoder(options), Shape{2, 3}).total()));
    }
  for (const bool encoded : {false, true}) {
    const auto model = zoo::encoder_decoder({small(), small(), true, encoded});
    EXPECT_EQ(cost(model, Shape{2, 9}, Shape{2, 3}), Cost(trace(model, Shape{2, 9}, Shape{2, 3}).total()));
  }
}

TEST(Stack, ALatentCacheNeedNotBeExpanded) {
  zoo::StackOptions<> options = small({{Mixer::latent_attention}});
  const Cost expanded = cost(zoo::decoder(options), Shape{2, 3});
  options.latent.expands_cache = false;
  const Cost kept = cost(zoo::decoder(options), Shape{2, 3});
  // Layers, batch, cached positions, rank, heads, and the sizes of a key and a value.
  EXPECT_EQ(expanded.macs - kept.macs, 7 * 2 * 5 * 6 * 4 * (4 + 4));
  EXPECT_EQ(kept.state_bytes, 7 * 2 * (5 + 3) * (6 + 2) * 4);
  EXPECT_EQ(kept.state_bytes, expanded.state_bytes);
}

TEST(Stack, RefusesWhatDescribesNoNetwork) {
  const auto refusal = [](auto change) {
    zoo::StackOptions<> options = small({{Mixer::sliding_attention}});
    change(options);
    const auto result = try_cost(zoo::decoder(options), Shape{1, 2});
    return result ? std::string("accepted") : result.error().message();
  };
  using Options = zoo::StackOptions<>;
  EXPECT_NE(refusal([](Options& o) { o.window.reset(); }).find("no window is set"), std::string::npos);
  EXPECT_NE(refusal([](Options& o) { o.heads = 0; }).find("heads is 0"), std::string::npos);
  EXPECT_NE(refusal([](Options& o) { o.width = 18; }).find("18 is not divisible by 4"), std::string::npos);
  EXPECT_NE(refusal([](Options& o) { o.layers = 0; }).find("must be from 1"), std::string::npos);
}

}  // namespace stack_test
