// Published models, built from the layers, against their classes in transformers 5.17 on PyTorch 2.10's meta tensors.
// There, a cache's size is that of the cache object, and visible pairs are counted in the real masks.
#include <gtest/gtest.h>

#include <flopwise/conventions.hpp>
#include <flopwise/flopwise.hpp>
#include <flopwise/symbolic.hpp>

namespace large_model_tests {

using namespace flopwise;

auto deepseek_v3(Dim cached, bool absorbed) {
  return [=](auto tokens) {
    auto x = tokens | Embedding(129280, 7168);
    for (int layer = 0; layer < 61; ++layer) {
      x += x | RMSNorm{} | LatentAttention(128, {.query_rank = 1536, .cached = cached, .absorbed = absorbed});
      x += layer < 3 ? x | RMSNorm{} | GatedMLP(18432)
                     : x | RMSNorm{} | MixtureOfExperts(2048, {.experts = 256, .active = 8, .shared_hidden = 2048});
    }
    return x | RMSNorm{} | Linear(129280, {.bias = false});
  };
}

TEST(LargeModels, DeepSeekV3) {
  const Graph graph = trace(deepseek_v3(120, false), Shape{2, 16});
  EXPECT_EQ(graph.total().params, 671'026'404'352);
  EXPECT_EQ(active_params(graph), 37'552'282'624);
  // The products with weights, then those of attention.
  EXPECT_EQ(graph.total().macs, 1'417'605'545'984 + 10'274'078'720);
  EXPECT_EQ(count_as(Convention::pytorch, graph).flops, 2 * (1'417'605'545'984 + 10'873'733'120));
  EXPECT_EQ(graph.total().state_bytes, Count(4) * 9'556'992);
}

// Absorbed, only the new tokens meet the weights, and a pair takes 576 + 512 MACs instead of 192 + 128.
TEST(LargeModels, DeepSeekV3Decoding) {
  const Cost expanding = cost(deepseek_v3(20000, false), Shape{3, 1});
  const Cost absorbed = cost(deepseek_v3(20000, true), Shape{3, 1});
  EXPECT_EQ(expanding.macs, 61'514'484'350'976 + 149'921'095'680);
  EXPECT_EQ(absorbed.macs, 109'873'790'976 + 149'921'095'680 / (192 + 128) * (576 + 512));
  EXPECT_EQ(absorbed.params, expanding.params);
  for (const Cost& step : {expanding, absorbed}) EXPECT_EQ(step.state_bytes, Count(4) * 2'108'265'408);
}

TEST(LargeModels, TheAttentionOfLlama4Maverick) {
  struct Case {
    Dim batch, tokens, cached, visible_macs, dense_macs, cache;
  };
  for (const Case& peer : {Case{1, 8692, 0, 17'059'567'042'560, 37'134'760'673'280, 817'594'368},
                           Case{3, 1, 20000, 11'373'281'280, 16'432'865'280, 3'286'573'056},
                           Case{2, 16, 120, 2'021'130'240, 2'139'095'040, 26'738'688}}) {
    const auto layers = [&](auto q, auto kv) {
      for (int layer = 1; layer <= 48; ++layer) {
        Attention attend({.causal = Causal::bottom_right, .cached = peer.cached});
        if (layer % 4 != 0) attend.options.chunk = 8192;
        q = call(attend, q, kv, kv);
      }
      return q;
    };
    const Graph graph = trace(layers, Shape{peer.batch, 40, peer.tokens, 128}, Shape{peer.batch, 8, peer.tokens, 128});
    EXPECT_EQ(graph.total().macs, peer.visible_macs);
    EXPECT_EQ(count_as(Convention::pytorch, graph).flops, 2 * peer.dense_macs);
    EXPECT_EQ(graph.total().state_bytes, 4 * peer.cache);
  }
}

// The peer's MACs leave out the scan, which has one for each element of its state.
TEST(LargeModels, CodestralMamba) {
  const auto model = [](auto tokens) {
    auto x = tokens | Embedding(32768, 4096);
    for (int layer = 0; layer < 64; ++layer) x += x | RMSNorm{} | Mamba2Mixer(128, {.groups = 8, .streaming = true});
    return x | RMSNorm{} | Linear(32768, {.bias = false});
  };
  const Graph graph = trace(model, Shape{1, 1000});
  const Count scans = Count(64) * 1000 * 8192 * 128;
  EXPECT_EQ(graph.total().params, 7'285'403'648);
  EXPECT_EQ(graph.total().macs - scans, 7'149'715'456'000);
  EXPECT_EQ(count_as(Convention::pytorch, graph).flops - 2 * scans, 2 * 7'149'723'320'320);
  EXPECT_EQ(graph.total().state_bytes, Count(4) * 69'074'944);
}

// A step reads the cache once: only the keys' own chunk, and for latent attention no values beside the keys.
TEST(LargeModels, AStepReadsOnlyWhatItSees) {
  const Shape x{1, 1, 1, 8};
  const auto read = [&](const AttentionOptions<>& options) { return cost(Attention(options), x, x, x).bytes_read / 4; };
  EXPECT_EQ(read({.cached = 23, .chunk = 10}), 3 * 8 + 3 * (8 + 8));
  EXPECT_EQ(read({.cached = 23, .values_in_keys = true}), 3 * 8 + 23 * 8);
  EXPECT_EQ(read({.sink = AttentionSink::learned}), 3 * 8 + 1);
}

// A cache with a window of 10 holds 9 earlier keys, so no product can be taken with more.
TEST(LargeModels, PyTorchMultipliesOnlyWithKeysThatAreStillCached) {
  const Shape x{1, 1, 2, 8};
  const Graph graph = trace(Attention({.causal = Causal::bottom_right, .window = 10, .cached = 23}), x, x, x);
  EXPECT_EQ(count_as(Convention::pytorch, graph).flops, 2 * 2 * (9 + 2) * (8 + 8));
}

template <class D>
auto hybrid(const D& heads, const D& size, const D& cached) {
  return [=](auto x) {
    x = x | Mamba2Mixer<D>(2 * heads, {.head_size = size, .state = size, .groups = 2, .streaming = true});
    x = x | GatedDeltaNet<D>(heads, {.value_heads = 2 * heads, .key_size = size, .streaming = true});
    for (const bool absorbed : {false, true})
      x = x | LatentAttention<D>(heads, {.query_rank = size, .kv_rank = size, .cached = cached, .absorbed = absorbed});
    x = x | MultiHeadAttention<D>(heads, {.head_size = size,
                                          .causal = Causal::bottom_right,
                                          .cached = cached,
                                          .chunk = size,
                                          .sink = AttentionSink::learned});
    return x | MixtureOfExperts<D>(size, {.gated = false, .shared_hidden = size, .shared_gate = true});
  };
}

TEST(LargeModels, EveryLayerHasAFormula) {
  const Formula found =
      formula(hybrid(symbol("h"), symbol("s"), symbol("c")), Shape{symbol("b"), symbol("t"), symbol("w")});
  for (const Dim t : {1, 4, 11})
    EXPECT_EQ(evaluate(found, {{"h", 3}, {"s", 5}, {"c", 2 * t}, {"b", 2}, {"t", t}, {"w", 6}}),
              cost(hybrid<Dim>(3, 5, 2 * t), Shape{2, t, 6}));
}

}  // namespace large_model_tests
