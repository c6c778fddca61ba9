#include <gmock/gmock.h>

#include <flopwise/zoo.hpp>
#include <string>

namespace {

using namespace flopwise;

template <class Model, class... Inputs>
void expect_refusal(const char* text, const Model& model, const Inputs&... inputs) {
  const auto result = try_cost(model, inputs...);
  ASSERT_FALSE(result) << text;
  EXPECT_THAT(result.error().message(), testing::HasSubstr(text));
}

TEST(SequenceErrors, MalformedEinsum) {
  for (const auto& [equation, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"ij,j2->i", "character 5 of the equation is no letter"},
           {"ij,jk-ik", "character 6 "},
           {"ij,jk->i->k", "character 9 "},
           {"i..j,jk", "character 2 "},
           {"...i...,jk", "two ellipses"},
           {"", "the equation has 1 operands but there are 2 inputs"},
           {"ij,jk,kl", "the equation has 3 operands"},
           {"ij->i,j", "Einsum"},
           {"ij,j", "operand 2 has 1 labels but 2 axes"},
           {"abcdefghijk...,jk", "operand 1 has 11 labels but 2 axes"},
           {"ij,jk->iz", "output axis 1 is in no operand"},
           {"ij,jk->ii", "output axis 1 is repeated"},
           {"ij,jk->abcdefghi", "more than 8 axes"},
           {"ii,jk", "repeats has sizes 2 and 3"},
           {"ij,kj", "sizes 3 and 4 do not broadcast"}})
    expect_refusal(text, Einsum(equation), Shape{2, 3}, Shape{3, 4});
}

TEST(SequenceErrors, Scans) {
  const Shape x{1, 5, 12}, b{1, 5, 4}, state{1, 12, 4};
  expect_refusal("the state size is 0", SelectiveScan(0), x, x, b, b);
  expect_refusal("12 channels are not divisible by 5 heads", SelectiveScan(4, {.heads = 5}), x, x, b, b);
  expect_refusal("the number of groups is 0", SelectiveScan(4, {.groups = 0}), x, x, b, b);
  expect_refusal("there are 12 step sizes where 3 are needed", SelectiveScan(4, {.heads = 3}), x, x, b, b);
  expect_refusal("C has width 12, but the groups times the state size is 4", SelectiveScan(4), x, x, b, x);
  expect_refusal("an input has 6 steps but the first 5", SelectiveScan(4), x, x, b, Shape{1, 6, 4});
  expect_refusal("the initial state has size 5 where it needs 12", SelectiveScan(4), x, x, b, b, b);
  expect_refusal("keeps its own state", SelectiveScan(4, {.streaming = true}), x, x, b, b, state);
  expect_refusal("past 2^63", SelectiveScan(INT64_MAX, {.groups = 2}), x, x, b, b);
  expect_refusal("the number of heads is 0", LinearAttention(0), x, x, x);
  expect_refusal("has 3 inputs, but with these options takes 4", LinearAttention(2, {.gated = true}), x, x, x);
  expect_refusal("the keys have width 12 but need 6", LinearAttention(2, {.key_heads = 1}), x, x, x);
  expect_refusal("3 query heads are not divisible by 2 value heads", LinearAttention(3, {.key_heads = 2}), x, x, x);
  expect_refusal("sizes 6 and 2 do not broadcast", LinearAttention(2, {.gated = true}), x, x, x, b);
  expect_refusal("there are 4 rates for 1 value heads", LinearAttention(1, {.delta = true}), x, x, x, b);
  expect_refusal("only the gated delta rule has a chunk", LinearAttention(2, {.chunk = 4}), x, x, x);
  expect_refusal("the kernel size is 0", CausalConv1D(0), x);
  expect_refusal("2^63 elements or more", CausalConv1D(INT64_MAX), x);
  expect_refusal("cached positions is -1", SequenceCache(-1), x);
  expect_refusal("past 2^63", SequenceCache(INT64_MAX), x);
}

TEST(SequenceErrors, LayersAroundScansAndLatents) {
  const Shape x{1, 5, 12};
  expect_refusal("MambaMixer: the input has 2 axes but needs 3", MambaMixer(24), Shape{5, 12});
  expect_refusal("MambaMixer: the step rank is 0", MambaMixer(24, {.step_rank = 0}), x);
  expect_refusal("Mamba2Mixer: 4 heads are not divisible by 3 groups", Mamba2Mixer(4, {.groups = 3}), x);
  expect_refusal("past 2^63", Mamba2Mixer(INT64_MAX), x);
  expect_refusal("3 value heads are not divisible by 2 key heads", GatedDeltaNet(2, {.value_heads = 3}), x);
  expect_refusal("past 2^63", GatedDeltaNet(INT64_MAX), x);
  expect_refusal("LatentAttention: the key/value rank is 0", LatentAttention(2, {.kv_rank = 0}), x);
  expect_refusal("3 elements of a head cannot be rotated in pairs", LatentAttention(2, {.rotary_size = 3}), x);
  expect_refusal("past 2^63", LatentAttention(2, {.cached = INT64_MAX}), x);
  expect_refusal("shared_gate is set without shared_hidden", MixtureOfExperts(4, {.shared_gate = true}), x);
  expect_refusal("only MixtureOfExperts has shared experts", Experts(4, {.shared_hidden = 4}), x, Shape{1, 5, 8});
}

TEST(SequenceErrors, Attention) {
  const Shape x{1, 5, 12};
  expect_refusal("MultiHeadAttention: the width 12 is not divisible by 5 heads", MultiHeadAttention(5), x);
  expect_refusal("the number of heads is 0", MultiHeadAttention(0), x);
  expect_refusal("4 query heads are not divisible by 3 key/value heads", MultiHeadAttention(4, {.kv_heads = 3}), x);
  expect_refusal("3 elements of a head cannot be rotated in pairs", MultiHeadAttention(4, {.rotary_base = 100}), x);
  expect_refusal("at least 2 axes", MultiHeadAttention(4), Shape{12});
  expect_refusal("the window is 0", Attention({.window = 0}), x, x, x);
  expect_refusal("the chunk is 0", Attention({.chunk = 0}), x, x, x);
  expect_refusal("both a window and a chunk", Attention({.window = 2, .chunk = 2}), x, x, x);
  expect_refusal("past 2^63", Attention({.chunk = INT64_MAX}), x, x, x);
  expect_refusal("a key of size 12 cannot hold a value of 13", Attention({.values_in_keys = true}), x, x,
                 Shape{1, 5, 13});
  expect_refusal("cached positions is -1", Attention({.cached = -1}), x, x, x);
  expect_refusal("past 2^63", Attention({.cached = INT64_MAX}), x, x, x);
  expect_refusal("there are 5 keys but 4 values", Attention(), x, x, Shape{1, 4, 12});
  expect_refusal("the mask has size 2 where the scores have 1", Attention(), x, x, x, Shape{2, 5, 5});
}

TEST(SequenceErrors, Experts) {
  const Shape x{3, 8};
  expect_refusal("there are 4 experts, so 5 cannot be active", MixtureOfExperts(8, {.experts = 4, .active = 5}), x);
  expect_refusal("active experts is 0", MixtureOfExperts(8, {.active = 0}), x);
}

TEST(SequenceErrors, RecurrentLayersAndStreams) {
  const Shape x{2, 5, 3};
  expect_refusal("cannot have 0 layers", GRU(4, {.layers = 0}), x);
  expect_refusal("only an LSTM has a projection", GRU(4, {.projection = 2}), x);
  expect_refusal("a stream can only run forward", GRU(4, {.bidirectional = true, .streaming = true}), x);
  expect_refusal("an initial state has size 3 where it needs 4", Recurrent(Cell::rnn, 4), x, Shape{1, 2, 3});
  expect_refusal("3 new frames are not divisible by the stride 2", StreamingConv1D(4, 3, {.stride = 2}), x);
  expect_refusal("takes no padding", StreamingConv1D(4, 3, {.padding = 1}), x);
}

TEST(SequenceErrors, ScalesAndTargets) {
  expect_refusal("sizes 3 and 2 do not broadcast", Quantize{}, Shape{2, 3}, Shape{2});
  expect_refusal("the scales have size 1 but need 2", Quantize{.quantization = {.block = 2}}, Shape{2, 3}, Shape{2, 1});
  expect_refusal("the target has size 3 where the prediction has 2", CrossEntropy{}, Shape{2, 3}, Shape{3});
  expect_refusal("the target has 1 axes but needs 2", SquaredError{}, Shape{2, 1}, Shape{2});
}

TEST(SequenceErrors, Networks) {
  expect_refusal("has 1024 positions, but the sequence needs 1025", zoo::gpt2({.cached = 1024}), Shape{1, 1});
  expect_refusal("input is batch x tokens", zoo::llama3_8b(), Shape{8});
  expect_refusal("block1/attention/MultiHeadAttention", zoo::llama3_8b({.heads = 24}), Shape{1, 8});
  expect_refusal("side of 230 is not divisible by the patch 16", zoo::vit_b_16(), Shape{1, 3, 224, 230});
}

}  // namespace
