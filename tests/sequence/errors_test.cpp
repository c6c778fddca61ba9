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

TEST(SequenceErrors, Attention) {
  const Shape x{1, 5, 12};
  expect_refusal("MultiHeadAttention: the width 12 is not divisible by 5 heads", MultiHeadAttention(5), x);
  expect_refusal("the number of heads is 0", MultiHeadAttention(0), x);
  expect_refusal("4 query heads are not divisible by 3 key/value heads", MultiHeadAttention(4, {.kv_heads = 3}), x);
  expect_refusal("3 elements of a head cannot be rotated in pairs", MultiHeadAttention(4, {.rotary_base = 100}), x);
  expect_refusal("at least 2 axes", MultiHeadAttention(4), Shape{12});
  expect_refusal("the window is 0", Attention({.window = 0}), x, x, x);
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
