// No attribute is ignored in silence.
#include <flopwise/import/tensorflow/rules.hpp>
#include <fstream>

#include "graph_text.hpp"
#include "support/paths.hpp"

namespace tf_test {
namespace attribute_tests {
namespace {

namespace tf = flopwise::detail::tf;

// Each line of the file is an op of TensorFlow 2.19 and its attributes; see fixtures/make_signals.py.
TEST(TensorFlowAttributes, EveryOneInTheRegistryIsAccountedFor) {
  constexpr std::string_view without_rules =
      "Placeholder PlaceholderV2 Const HostConst VarHandleOp Variable VariableV2 IteratorGetNext IteratorGetNextSync "
      "PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While StatelessWhile Enter RefEnter "
      "Switch RefSwitch Merge RefMerge";
  std::ifstream registry(std::filesystem::path(FLOPWISE_TEST_DIR) / "fixtures/op_attributes.txt");
  int checked = 0;
  for (std::string line; std::getline(registry, line);) {
    const std::vector<std::string_view> words = detail::words_of(line);
    if (tf::find_op(words[0]) == nullptr && !detail::has_word(without_rules, words[0])) continue;
    ++checked;
    for (std::size_t i = 1; i < words.size(); ++i)
      EXPECT_TRUE(tf::is_attribute_read(words[0], words[i]).has_value()) << words[0] << ' ' << words[i];
  }
  EXPECT_GT(checked, 400);
}

TEST(TensorFlowAttributes, AnUnknownOneLeavesAnyKindOfNodeUncounted) {
  const std::string novel = attr("novel", "i: 1"), x = input("x", {4, 4}), product = node("p", "MatMul", "n n");
  const std::string callee = function("f", "a", node("r", "Relu", "a"), "r:activations:0");
  for (const std::string& text : {
           x + node("n", "Relu", "x", novel),
           x + node("n", "Transpose", "x x", novel),
           x + node("n", "Identity", "x", novel),
           x + node("n", "NoOp", "", novel),
           x + callee + node("n", "PartitionedCall", "x", calls("f", "f") + novel),
           x + ints("yes", "1") + node("n", "Switch", "x yes", novel),
           x + node("n", "Merge", "x", novel),
           node("n", "Placeholder", "", shaped({4, 4}) + novel) + product,
           node("n", "VariableV2", "", shaped({4, 4}) + novel) + product,
           node("n", "Const", "", attr("value", "tensor { dtype: DT_FLOAT }") + novel),
       })
    EXPECT_THAT(first_uncounted(read(text)), HasSubstr("n: its attribute 'novel' is not known")) << text;
  EXPECT_EQ(first_uncounted(read(x + node("n", "Relu", "x", attr("_remark", "i: 1")))), "");
}

TEST(TensorFlowAttributes, OneOfAnotherOpOrWithAnUnknownValueIsNotPassedOver) {
  const auto pool = [](const std::string& more) {
    const std::string ones = "list { i: [1, 1, 1, 1] }";
    return first_uncounted(read(
        input("x", {1, 4, 4, 4}) +
        node("y", "MaxPool", "x", attr("ksize", ones) + attr("strides", ones) + attr("padding", "s: 'SAME'") + more)));
  };
  EXPECT_EQ(pool(""), "");
  EXPECT_THAT(pool(attr("dilations", "list { i: [1, 2, 2, 1] }")), HasSubstr("'dilations'"));
  EXPECT_THAT(pool(attr("data_format", "s: 'NCHW_VECT_C'")), HasSubstr("'data_format' is 'NCHW_VECT_C'"));
  EXPECT_THAT(pool(attr("data_format", "placeholder: 'format'")), HasSubstr("left to its function's caller"));
}

TEST(TensorFlowAttributes, ThoseThatChangeTheWorkAreHonoured) {
  const std::string start = input("x", {3, 4}) + input("s", {});
  const auto flops = [&](const std::string& op, const std::string& inputs, const std::string& key, bool on) {
    return read(start + node("y", op, inputs, attr(key, on ? "b: true" : "b: false"))).total().flops();
  };
  // The smallest and the largest element; a square and a sum.
  EXPECT_EQ(flops("QuantizeAndDequantizeV2", "x s s", "range_given", false),
            flops("QuantizeAndDequantizeV2", "x s s", "range_given", true) + 2 * 12);
  EXPECT_EQ(flops("ApplyAdagrad", "x x s x", "update_slots", true),
            flops("ApplyAdagrad", "x x s x", "update_slots", false) + 2 * 12);
  const Graph unequal =
      read(start + input("other", {5}) + node("y", "Equal", "x other", attr("incompatible_shape_error", "b: false")),
           {.outputs = {"y"}});
  EXPECT_EQ(output_shapes(unequal), std::vector<Sizes>{Sizes{}});
}

}  // namespace
}  // namespace attribute_tests
}  // namespace tf_test
