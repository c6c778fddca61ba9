// Linear attention and attention sinks, against the values that data/make_sequences.py recorded.
#include <gmock/gmock.h>

#include <flopwise/import/formula.hpp>
#include <string>

#include "onnx/checks.hpp"
#include "onnx/running.hpp"
#include "onnx/writer.hpp"

namespace onnx_sequence_tests {

using namespace flopwise;
using namespace onnx_writer;

// The totals of a model whose values are as recorded.
Total checked(const std::string& name) {
  const std::string path = FLOPWISE_TEST_DIR "/data/" + name + ".onnx";
  const Graph graph = import_onnx(path);
  EXPECT_THAT(checks::reasons(graph), testing::IsEmpty()) << name;
  const detail::MappedFile file(path);
  checks::StoredTensors given, expected;
  for (auto tensor : detail::onnx::read_model(file.bytes(), {}).graph.initializers) {
    const bool is_given = tensor.name.starts_with("given:"), is_expected = tensor.name.starts_with("expected:");
    tensor.name.remove_prefix(tensor.name.find(':') + 1);
    if (is_given || is_expected) (is_given ? given : expected).push_back(tensor);
  }
  EXPECT_EQ(expected.size(), graph.outputs().size()) << name;
  EXPECT_EQ(checks::first_difference(graph, given, expected), "") << name;
  return graph.total();
}

// There are 6 tokens, and a state is 2 x 3. Each result head reads one, and the delta rule each value head's.
TEST(OnnxSequences, LinearAttentionWithEachRule) {
  EXPECT_EQ(checked("linear_plain").macs, 6 * 4 * 6);
  EXPECT_EQ(checked("linear_gated").macs, 6 * 2 * 6);
  EXPECT_EQ(checked("linear_delta").macs, 6 * (2 + 2) * 6);
  EXPECT_EQ(checked("linear_gated_delta").macs, 6 * (4 + 4) * 6);
  // For each head: two products, the decay and its exp, the outer product, the correction and the scale.
  EXPECT_EQ(checked("linear_fused").flops(), 6 * 4 * (2 * 2 * 6 + 6 + 1 + 2 * 6 + 2 * 3 + 3));
}

// Two heads of size 8 see 6 pairs each. A sink adds four operations to each of their 3 softmaxes.
TEST(OnnxSequences, SinksOfGroupQueryAttention) {
  const Total learned = checked("head_sink"), zero = checked("smooth_softmax"), shown = checked("head_sink_scores");
  for (const Total& total : {learned, zero}) EXPECT_EQ(total.flops(), 2 * 6 * (2 * 16 + 6) + 2 * 3 * 4);
  EXPECT_EQ(learned.params, 2);
  EXPECT_EQ(zero.params, 0);
  EXPECT_EQ(shown.params, 2);
  EXPECT_EQ(shown.macs, 2 * 9 * 16);
}

std::string gated_delta(const std::string& length, const std::string& heads) {
  return model(input("q", {"B", length, "8"}) + input("v", {"B", length, "6"}) + input("g", {"B", length, "2"}) +
                   node("LinearAttention", {"q", "q", "v", "", "g", "g"}, {"y", "last"}, heads) + output("y"),
               29);
}

TEST(OnnxSequences, LinearAttentionIsOneNodeAndHasAFormula) {
  const std::string heads = number("q_num_heads", 2) + number("kv_num_heads", 2);
  EXPECT_EQ(checks::imported(gated_delta("100000", heads)).nodes().size(), 1U);
  const std::string file = gated_delta("T", heads);
  const ImportedFormula found =
      import_formula([&](const ImportOptions& sizes) { return checks::imported(file, sizes); });
  EXPECT_TRUE(identical(found.macs, symbol("B") * symbol("T") * 2 * 2 * 4 * 3)) << to_string(found.macs);
}

TEST(OnnxSequences, LinearAttentionRefusesHeadsThatDoNotFit) {
  const auto refusal = [](std::int64_t queries, std::int64_t keys, std::int64_t values) {
    const std::string heads =
        number("q_num_heads", queries) + number("kv_num_heads", keys) + number("v_num_heads", values);
    return checks::refusal([&] { checks::imported(gated_delta("3", heads)); });
  };
  EXPECT_THAT(refusal(0, 2, 0), testing::HasSubstr("the number of heads is 0"));
  EXPECT_THAT(refusal(2, 2, -2), testing::HasSubstr("the number of heads is -2"));
  EXPECT_THAT(refusal(4, 2, 4), testing::HasSubstr("must equal kv_num_heads"));
}

}  // namespace onnx_sequence_tests
