// A fused graph on the executor. The rules of fusing are tested in tests/search.
#include <gtest/gtest.h>

#include <flopwise/eigen.hpp>
#include <flopwise/model/fuse.hpp>

namespace {

TEST(FusedGraph, ExecutesWhatItCounts) {
  using namespace flopwise;
  const auto model = [](auto x) {
    x = x | Conv2D(4, 3, {.bias = false}) | BatchNorm{} | HardSwish{};
    x = (x + (x | DepthwiseConv2D(3, {.padding = 1}) | BatchNorm{})) | ReLU{};
    x = x | Conv2D(2, 1);
    x = x * (x | Sigmoid{});
    return x | Flatten{} | Linear(3, {.bias = false}) | BatchNorm{} | Sigmoid{};
  };
  const Graph graph = fuse(trace(model, Shape{2, 2, 5, 5}));
  ASSERT_EQ(graph.total().buffers, 0);
  const auto validation = validate(graph);
  EXPECT_TRUE(validation.ok()) << validation.message();
}

}  // namespace
