// The plan of ops that only rearrange: copies on the fast kernels, which give the reference kernels' values.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "flopwise/eigen/executor.hpp"
#include "flopwise/eigen/timing.hpp"
#include "flopwise/flopwise.hpp"
#include "flopwise/latency.hpp"
#include "kernels/host.hpp"

namespace rearranging_plan_test {
namespace {

using namespace flopwise;
using detail::cpu::Kernel;

// Gives the number of copies.
std::size_t expect_fast_and_equal(const Graph& graph) {
  const TensorId input = graph.inputs()[0].tensor;
  const NdArray<float> x(graph.tensor(input).spec, detail::cpu::engine::values_for_timing(graph, input));
  const NdArray<float> expected = Executor<float>(graph).run({x})[0];
  const auto pass = detail::cpu::engine::prepare_pass(graph, host::best_kernels());
  pass.run();
  for (const auto& step : pass.plan().steps) EXPECT_EQ(step.kernel, Kernel::copy);
  EXPECT_EQ(pass.read(graph.outputs()[0].tensor), std::vector<float>(expected.begin(), expected.end()));
  return pass.plan().steps.size();
}

// The op also gets an input that lies in another order in memory.
void expect_rearranged(const AnyOp& op, const Shape<>& shape, std::size_t inputs = 1) {
  SCOPED_TRACE(std::string(op.name()) + " on " + to_string(shape));
  for (const bool reversed : {false, true}) {
    Axes order;
    for (int axis = 0; axis < shape.rank(); ++axis) order.push_back(reversed ? shape.rank() - 1 - axis : axis);
    GraphBuilder builder;
    const auto apply = [&](const AnyOp& next, const std::vector<TensorId>& in) {
      const NodeId node = builder.add(next, in).value();
      return builder.graph().nodes()[node].outputs[0];
    };
    const Shape<> stored = Shape<>::generate(shape.rank(), [&](int axis) { return shape[order[axis]]; });
    std::vector<TensorId> parts{apply(Permute(order), {builder.add_input("x", stored)})};
    while (parts.size() < inputs) parts.push_back(apply(Roll(-1, 1), {parts.back()}));
    builder.add_output("y", apply(op, parts));
    expect_fast_and_equal(std::move(builder).finish());
  }
}

TEST(RearrangingPlan, CopiesGiveTheReferenceValues) {
  for (const int axis : {0, 1, 3, 4}) expect_rearranged(Stack{axis}, {2, 3, 1, 5}, 3);
  for (const Dim shift : {0, 2, -1, 19}) expect_rearranged(Roll(1, shift).also(-1, 3).also(0, 1), {2, 4, 3, 17});
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    for (const BlockOrder order : {BlockOrder::block_first, BlockOrder::channel_first})
      for (const bool to_space : {false, true})
        expect_rearranged(BlockShuffle{2, to_space, {order, layout}}, {3, 2, 8, 6, 12});
    for (const Padding<2> padding : {Padding<2>(0), Padding<2>(same), asymmetric({0, 2}, {1, 1})})
      expect_rearranged(Unfold({2, 3}, {{2, 1}, padding, {1, 2}, layout}), {2, 5, 7, 6});
    expect_rearranged(Unfold<1>(3, {.padding = causal, .layout = layout}), {2, 5, 4});
    expect_rearranged(Unfold<3>(2, {.stride = {1, 9, 2}, .layout = layout}), {2, 3, 3, 4, 5});
  }
}

TEST(RearrangingPlan, ViewsAreFreeAndAShuffleIsOneCopy) {
  const Shape image{2, 8, 3, 5};
  EXPECT_EQ(expect_fast_and_equal(trace(Sequential{Unsqueeze(0, 3), Squeeze(3)}, image)), 0U);
  EXPECT_EQ(expect_fast_and_equal(trace(PixelShuffle(2), image)), 1U);
  EXPECT_EQ(expect_fast_and_equal(trace(Roll(2, 1).also(3, 1), image)), 4U);
}

}  // namespace
}  // namespace rearranging_plan_test
