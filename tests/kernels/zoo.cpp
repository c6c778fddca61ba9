// Every network of the zoo, at a small size.
#include <flopwise/model/memory_profile.hpp>
#include <flopwise/zoo.hpp>

#include "cases/running.hpp"

namespace op_cases {
namespace {

void expect_valid(const Graph& graph) {
  const Validation result = validate(graph);
  EXPECT_TRUE(result.ok()) << result.message();
  EXPECT_EQ(result.executed_flops(), graph.total().flops());
  EXPECT_EQ(result.peak_activation_bytes, memory_profile(graph).peak);
}

constexpr Shape<> small_image{1, 3, 32, 32};
constexpr TensorSpec<> few_tokens{{2, 5}, ElementType::int64};

TEST(ZooValidates, AlexNet) {
  expect_valid(trace(zoo::alexnet({.width = 2, .hidden = 8, .classes = 5}), Shape{1, 3, 63, 63}));
}
TEST(ZooValidates, VGG) {
  expect_valid(trace(zoo::vgg16({.widths = {1, 2, 3, 4, 5}, .hidden = 8, .classes = 5}), small_image));
}
TEST(ZooValidates, GoogLeNet) { expect_valid(trace(zoo::googlenet({.width_percent = 3, .classes = 5}), small_image)); }
TEST(ZooValidates, ResNet18) {
  expect_valid(trace(zoo::resnet18({.widths = {2, 3, 4, 5}, .classes = 5}), small_image));
}
TEST(ZooValidates, ResNet50) {
  expect_valid(trace(zoo::resnet50({.widths = {2, 3, 4, 5}, .classes = 5}), small_image));
}
TEST(ZooValidates, MobileNet) {
  expect_valid(trace(zoo::mobilenet_v2({.width_percent = 5, .classes = 5}), Shape{1, 3, 16, 16}));
}
TEST(ZooValidates, EfficientNet) {
  expect_valid(trace(zoo::efficientnet_b0({.width_percent = 5, .classes = 5}), Shape{1, 3, 16, 16}));
}
TEST(ZooValidates, ConvNeXt) {
  expect_valid(trace(zoo::convnext_tiny({.widths = {2, 3, 4, 5}, .classes = 5}), small_image));
}
TEST(ZooValidates, ViT) {
  expect_valid(trace(zoo::vit_b_16({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .classes = 5}), small_image));
}
TEST(ZooValidates, Bert) {
  expect_valid(
      trace(zoo::bert_base({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .vocabulary = 11}), few_tokens));
}
TEST(ZooValidates, GPT2) {
  expect_valid(
      trace(zoo::gpt2({.layers = 2, .width = 8, .heads = 2, .hidden = 12, .vocabulary = 11, .cached = 3}), few_tokens));
}
TEST(ZooValidates, Llama) {
  expect_valid(
      trace(zoo::llama3_8b(
                {.layers = 2, .width = 16, .heads = 4, .kv_heads = 2, .hidden = 12, .vocabulary = 11, .cached = 3}),
            few_tokens));
}
TEST(ZooValidates, Mixtral) {
  expect_valid(
      trace(zoo::mixtral_8x7b({.layers = 2, .width = 16, .heads = 4, .kv_heads = 2, .hidden = 12, .vocabulary = 11}),
            few_tokens));
}

}  // namespace
}  // namespace op_cases
