// Single ops against what PyTorch gave for the same arguments.
#include <gtest/gtest.h>

#include <set>
#include <string>

#include "support/torch_cases.hpp"

namespace {

using namespace flopwise;
using support::TorchCase;

// Checked with the sequence ops.
bool is_sequence_case(const TorchCase& c) {
  static const std::set<std::string> ops{
      "einsum", "Embedding", "scaled_dot_product_attention", "MultiheadAttention", "RNN", "LSTM", "GRU"};
  return ops.contains(c.op());
}

// PyTorch refuses these, and flopwise does not: its layers declare no input size, and like TensorFlow and ONNX it
// takes `same` with a stride and any padding on a pool.
bool only_pytorch_refuses(const TorchCase& c) {
  const Shape<> input = c.input();
  if (c.has("in_channels") && c.arg("in_channels") != input[1]) return true;
  if (c.has("num_features") && c.arg("num_features") != input[1]) return true;
  if (c.has("in_features") && c.arg("in_features") != input[-1]) return true;
  if (c.has("normalized_shape") && c.arg("normalized_shape").back() != input[-1]) return true;
  if (c.has("padding") && c.arg("padding") == "same") return c.arg("stride", 1) > 1;
  return c.op().find("Pool") != std::string::npos && 2 * c.arg("padding", 0) > c.arg("kernel_size", 0);
}

TEST(TorchOps, AgreeInShapeWeightsAndMacs) {
  SKIP_WITHOUT_REFERENCE();
  int checked = 0;
  for (const TorchCase& c : support::torch_cases()) {
    if (c.refused() || is_sequence_case(c)) continue;
    SCOPED_TRACE(c.record.dump());
    std::optional<Graph> graph;
    EXPECT_NO_THROW(graph = support::trace_basic_case(c));
    ASSERT_TRUE(graph.has_value());
    EXPECT_EQ(graph->tensor(graph->outputs().at(0).tensor).spec.shape, c.output());
    EXPECT_EQ(graph->total().params, c.right("params"));
    EXPECT_EQ(graph->total().buffers, c.right("buffers"));
    EXPECT_EQ(2 * graph->total().macs, c.right("torch_forward"));
    ++checked;
  }
  EXPECT_GT(checked, 250);
}

TEST(TorchOps, RefuseTheSameArguments) {
  SKIP_WITHOUT_REFERENCE();
  int refused = 0;
  for (const TorchCase& c : support::torch_cases()) {
    if (!c.refused() || is_sequence_case(c)) continue;
    SCOPED_TRACE(c.record.dump());
    if (only_pytorch_refuses(c)) {
      EXPECT_NO_THROW(support::trace_basic_case(c));
    } else {
      EXPECT_THROW(support::trace_basic_case(c), Error);
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
}

}  // namespace
