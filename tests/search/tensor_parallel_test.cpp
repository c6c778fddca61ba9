// One device's share of a model. What is expected is the smaller model written by hand, or plain arithmetic.
#include "flopwise/model/tensor_parallel.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

#include "flopwise/flopwise.hpp"
#include "flopwise/model/backward.hpp"
#include "flopwise/model/fuse.hpp"
#include "flopwise/model/latent_attention.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/zoo/bert.hpp"
#include "flopwise/zoo/gpt2.hpp"
#include "flopwise/zoo/llama.hpp"

namespace tensor_parallel_test {
using namespace flopwise;
using testing::HasSubstr;

const Shape<> tokens{2, 5};
const Shape<> sequence{2, 5, 24};

std::string refusal(const Graph& graph, Dim devices) {
  try {
    static_cast<void>(tensor_parallel(graph, devices));
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

void expect_same(const Graph& split, const Graph& expected) {
  ASSERT_EQ(split.nodes().size(), expected.nodes().size());
  for (NodeId id = 0; id < split.nodes().size(); ++id)
    EXPECT_EQ(split.nodes()[id].cost, expected.nodes()[id].cost) << split.nodes()[id].name;
  EXPECT_EQ(memory_profile(split).peak, memory_profile(expected).peak);
}

Graph llama(Dim heads, Dim kv_heads, Dim hidden, Dim vocabulary, bool tied = false) {
  return trace(zoo::llama3_8b({.layers = 2,
                               .width = 24,
                               .heads = heads,
                               .kv_heads = kv_heads,
                               .hidden = hidden,
                               .vocabulary = vocabulary,
                               .head_size = 6,
                               .tied = tied,
                               .cached = 7}),
               tokens);
}

TEST(TensorParallel, ADeviceRunsANarrowerDecoder) {
  for (const bool tied : {false, true}) {
    expect_same(tensor_parallel(llama(8, 4, 40, 101, tied), 2), llama(4, 2, 20, 51, tied));
    expect_same(tensor_parallel(llama(8, 4, 40, 101, tied), 4), llama(2, 1, 10, 26, tied));
    // Two devices hold each key/value head.
    expect_same(tensor_parallel(llama(8, 4, 40, 101, tied), 8), llama(1, 1, 5, 13, tied));
  }
  expect_same(tensor_parallel(llama(8, 1, 40, 40), 4), llama(2, 1, 10, 10));
  expect_same(tensor_parallel(llama(8, 4, 24, 24), 4), llama(2, 1, 6, 6));
  EXPECT_EQ(backward_pass(tensor_parallel(llama(8, 4, 40, 101), 2)).total.flops(),
            backward_pass(llama(4, 2, 20, 51)).total.flops());
  expect_same(tensor_parallel(fuse(llama(8, 4, 40, 101)), 2), fuse(llama(4, 2, 20, 51)));
}

TEST(TensorParallel, OneDeviceHasItAll) {
  const Graph whole = tensor_parallel(llama(8, 4, 40, 101), 1);
  expect_same(whole, llama(8, 4, 40, 101));
  EXPECT_TRUE(whole.notes().empty());
}

TEST(TensorParallel, CountsTheExchanges) {
  Graph whole = llama(8, 4, 40, 101);
  whole.set_facts({.context = 99});
  const Graph graph = tensor_parallel(whole, 4);
  EXPECT_EQ(graph.statistic("all_reduces"), 1 + 2 * 2);
  EXPECT_EQ(graph.statistic("all_reduce_bytes"), 5 * (2 * 5 * 24 * 4));
  EXPECT_EQ(graph.find("block2/mlp/down/Linear")->statistics.find("all_reduces"), 1);
  EXPECT_EQ(graph.statistic("all_gathers"), 1);
  EXPECT_EQ(graph.statistic("all_gather_bytes"), 2 * 5 * 104 * 4);
  EXPECT_EQ(graph.facts().context, 99);
  EXPECT_THAT(graph.notes().at(0), HasSubstr("a copy of 120 other weights"));  // Five norms of 24.
}

TEST(TensorParallel, KeepsNormsPositionsAndTheBiasesOfSums) {
  const Graph gpt2 = tensor_parallel(trace(zoo::gpt2(), tokens), 4);
  const Dim block = (12 * 768 * 768 + 3 * 768 + 3072) / 4 + 2 * 768 + 4 * 768;
  EXPECT_EQ(gpt2.total().params, 12565 * 768 + 1024 * 768 + 12 * block + 2 * 768);
  const Graph bert = tensor_parallel(trace(zoo::bert_base(), tokens), 4);
  EXPECT_EQ(bert.total().params, (7631 + 512 + 2 + 2) * 768 + 12 * block + 769 * 768);
  EXPECT_EQ(bert.statistic("all_gathers"), std::nullopt);
}

TEST(TensorParallel, AStreamAsWideAsTheVocabularyIsNoLogits) {
  const auto encoder = [](Dim vocabulary, Dim hidden) {
    return trace(Sequential{Embedding(vocabulary, 24), [=](auto x) { return x + (x | GatedMLP(hidden)); }}, tokens);
  };
  expect_same(tensor_parallel(encoder(24, 40), 2), encoder(12, 20));
  const auto chooser = [](auto ids) { return ids | Embedding(50, 24) | GatedMLP(40) | Linear(50) | ArgMax{}; };
  EXPECT_THAT(refusal(trace(chooser, tokens), 2), HasSubstr("cannot split the vocabulary"));
}

TEST(TensorParallel, SplitsEachExpertAndCopiesTheRouter) {
  const auto mixture = [](Dim hidden, Dim shared) {
    return trace(MixtureOfExperts(hidden, {.experts = 6, .shared_hidden = shared, .shared_gate = true}), sequence);
  };
  const Graph graph = tensor_parallel(mixture(16, 40), 4);
  expect_same(graph, mixture(4, 10));
  EXPECT_EQ(active_params(graph), 3 * 24 * (2 * 4 + 10) + 24 * (6 + 1));
  EXPECT_EQ(graph.statistic("all_reduces"), 1);
  EXPECT_EQ(graph.nodes().back().statistics.find("all_reduce_bytes"), 2 * 5 * 24 * 4);
  EXPECT_EQ(refusal(mixture(18, 40), 4), "Experts: a hidden size of 18 cannot be split evenly over 4 devices");
}

TEST(TensorParallel, CopiesTheLatentAndItsCache) {
  for (const bool absorbed : {false, true}) {
    const auto latent = [&](Dim heads) {
      return trace(LatentAttention(heads, {.query_rank = 24, .kv_rank = 24, .cached = 9, .absorbed = absorbed}),
                   sequence);
    };
    expect_same(tensor_parallel(latent(8), 4), latent(2));
    expect_same(tensor_parallel(latent(8), 8), latent(1));
  }
}

TEST(TensorParallel, SplitsScansWithTheirStates) {
  const auto mamba = [](Dim channels) { return trace(MambaMixer(channels, {.streaming = true}), sequence); };
  const Graph first = tensor_parallel(mamba(48), 4);
  expect_same(first, mamba(12));
  EXPECT_EQ(first.statistic("all_reduces"), 2);
  EXPECT_EQ(first.statistic("all_reduce_bytes"), 2 * 5 * (2 + 16 + 16 + 24) * 4);

  const auto mamba2 = [](Dim heads, Dim groups) {
    return trace(Mamba2Mixer(heads, {.head_size = 4, .groups = groups, .streaming = true}), sequence);
  };
  expect_same(tensor_parallel(mamba2(8, 4), 2), mamba2(4, 2));
  const Graph second = tensor_parallel(mamba2(8, 1), 4);
  expect_same(second, mamba2(2, 1));
  EXPECT_EQ(second.statistic("all_reduce_bytes"), 2 * 5 * (1 + 24) * 4);  // The norm's sum of squares too.
  EXPECT_THAT(refusal(mamba2(12, 3), 2), HasSubstr("3 groups cannot be split evenly"));

  const auto delta = [](Dim heads, Dim values) {
    return trace(GatedDeltaNet(heads, {.value_heads = values, .streaming = true}), sequence);
  };
  expect_same(tensor_parallel(delta(4, 8), 2), delta(2, 4));
  expect_same(tensor_parallel(delta(4, 8), 8), delta(1, 1));
}

// Attention as files spell it: one projection that is taken apart, keys repeated for their groups, and heads that are
// folded into the batch.
Graph spelled_out(Dim heads, Dim kv_heads, bool slices) {
  const auto model = [=](auto x) {
    const auto fused = call(MatMul{}, x, parameter(x, Shape{24, (heads + 2 * kv_heads) * 6}));
    const auto parts = slices ? std::array{x, x, x} : fused | SplitInto<3>({heads * 6, kv_heads * 6, kv_heads * 6}, 2);
    const auto piece = [&](std::size_t i, Dim start, Dim count) {
      const auto y = slices ? fused | Slice(2, start * 6, (start + count) * 6) : parts.at(i);
      return y | Reshape(2, 5, count, 1, 6) | Permute(0, 2, 3, 1, 4) | Expand(Shape{2, count, heads / count, 5, 6}) |
             Reshape(2 * heads, 5, 6);
    };
    const auto queries = piece(0, 0, heads);
    const auto weights = call(MatMul{.transpose_b = true}, queries, piece(1, heads, kv_heads)) | Softmax{};
    return call(MatMul{}, weights, piece(2, heads + kv_heads, kv_heads)) | Reshape(2, heads, 5, 6) |
           Permute(0, 2, 1, 3) | Flatten{2} | Linear(24);
  };
  return trace(model, sequence);
}

TEST(TensorParallel, FollowsHeadsThroughReshapes) {
  for (const bool slices : {false, true}) {
    expect_same(tensor_parallel(spelled_out(8, 8, slices), 4), spelled_out(2, 2, slices));
    expect_same(tensor_parallel(spelled_out(8, 2, slices), 2), spelled_out(4, 1, slices));
    expect_same(tensor_parallel(spelled_out(8, 2, slices), 4), spelled_out(2, 1, slices));
    EXPECT_THAT(refusal(spelled_out(6, 6, slices), 4), HasSubstr("a size of 6 cannot be split evenly over 4"));
    EXPECT_THAT(refusal(spelled_out(2, 2, slices), 4), HasSubstr("fewer heads than devices"));
  }
}

// A cache of a fixed length that is an input, as exported decoders have.
TEST(TensorParallel, SplitsACacheThatIsGiven) {
  const auto decoder = [](Dim heads) {
    const auto model = [=](auto x, auto past) {
      const auto by_head = [&] { return x | Linear(heads * 6) | Reshape(2, 5, heads, 6) | Permute(0, 2, 1, 3); };
      const auto places = x | Zeros(Shape{5});
      const auto keys = call(Scatter{.axis = 2, .indexing = Indexing::slices}, past, places, by_head());
      return call(Attention<>(), by_head(), keys, keys) | Permute(0, 2, 1, 3) | Flatten{2} | Linear(24);
    };
    return trace(model, sequence, Shape{2, heads, 16, 6});
  };
  expect_same(tensor_parallel(decoder(8), 4), decoder(2));
}

TEST(TensorParallel, FollowsWeightsThatAreComputedOrShared) {
  const auto mlp = [](Dim hidden) {
    const auto model = [=](auto x) {
      const auto matrix = [&](Dim rows, Dim columns) {
        const auto blocks = parameter(x, Shape{rows, columns / 4, 4}) | Flatten{1};
        return call(Dequantize{{.axis = 1, .block = 4}}, blocks, buffer(x, Shape{rows, columns / 4})) | Permute(1, 0);
      };
      const auto up = matrix(hidden, 24), down = matrix(24, hidden);
      for (int use = 0; use < 2; ++use) x += call(MatMul{}, call(MatMul{}, x | RMSNorm{}, up) | ReLU{}, down);
      return x;
    };
    return trace(model, sequence);
  };
  expect_same(tensor_parallel(mlp(32), 4), mlp(8));
  EXPECT_THAT(refusal(mlp(24), 4), HasSubstr("a size of 6 cannot be split evenly"));  // Its blocks.
}

TEST(TensorParallel, SplitsExpertsThatAreBatchedProducts) {
  const auto experts = [](Dim hidden) {
    const auto model = [=](auto x) {
      const auto [gate, up] = call(MatMul{}, x, parameter(x, Shape{2, 24, 2 * hidden})) | SplitInto<2>(-1);
      return call(MatMul{}, (gate | SiLU{}) * up, parameter(x, Shape{2, hidden, 24}));
    };
    return trace(model, sequence);
  };
  expect_same(tensor_parallel(experts(32), 4), experts(8));
}

TEST(TensorParallel, RefusesSizesThatDoNotDivide) {
  EXPECT_EQ(refusal(llama(8, 4, 42, 101), 3),
            "block1/attention/Attention: 8 heads cannot be split evenly over 3 devices");
  EXPECT_THAT(refusal(llama(12, 3, 40, 101), 2), HasSubstr("3 key/value heads cannot be split evenly over 2"));
  EXPECT_THAT(refusal(llama(8, 4, 42, 101), 4), HasSubstr("a size of 42 cannot be split evenly over 4"));
  EXPECT_THAT(refusal(llama(8, 4, 40, 101), Dim{1} << 62), HasSubstr("8 heads cannot"));
  EXPECT_EQ(refusal(llama(8, 4, 40, 101), 0), "the number of devices is 0, but must be positive");
  EXPECT_THAT(refusal(trace(Sequential{Conv2D(8, 3), Flatten{}, Linear(8), ReLU{}, Linear(4)}, Shape{1, 3, 5, 5}), 2),
              HasSubstr("it has no attention, scan, MLP or experts"));
}

struct Mystery : Identity {
  static constexpr const char* name = "Mystery";
};

TEST(TensorParallel, NamesAnOpThatItCannotSplit) {
  const auto attention = [](auto x) {
    const auto y = x | Linear(24);
    return call(Attention<>({.heads = 4}), y | Mystery{}, y, y) | Linear(24);
  };
  EXPECT_EQ(refusal(trace(attention, sequence), 2),
            "cannot split Attention over 2 devices: there is no rule to split Mystery, at Mystery");
  const auto bare = [](auto x) { return call(Attention<>({.heads = 4}), x, x, x); };
  EXPECT_THAT(refusal(trace(bare, sequence), 2), HasSubstr("cannot split Attention"));

  const Graph graph =
      tensor_parallel(trace(Sequential{MultiHeadAttention(4), Linear(96), Mystery{}, Linear(24)}, sequence), 2);
  EXPECT_EQ(graph.nodes().back().cost.params, 97 * 24);
  EXPECT_THAT(graph.notes().back(), HasSubstr("there is no rule to split Mystery"));
}

}  // namespace tensor_parallel_test
