#include "flopwise/latency/cpu/strided_view.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace {

using namespace flopwise;
using detail::cpu::StridedView;

Dim offset_of(const StridedView& view, Dim index) {
  Dim offset = 0;
  for (int axis = view.rank() - 1; axis >= 0; index /= view.shape[axis--])
    offset += index % view.shape[axis] * view.strides[axis];
  return offset;
}

TEST(StridedView, AReshapeThatIsFreeKeepsEveryElementInPlace) {
  std::mt19937 random(8);
  const auto factorised = [&] {
    std::array<Dim, 4> sizes{1, 1, 1, 1};
    for (const Dim factor : {2, 2, 3, 3}) sizes[random() % 4] *= factor;
    return Shape<>(sizes);
  };
  int free = 0;
  for (int round = 0; round < 400; ++round) {
    detail::cpu::AxisOrder order;
    std::swap(order.axes[random() % 4], order.axes[random() % 4]);
    const StridedView view = dense_view(factorised(), order, 0);
    const auto result = reshaped(view, factorised());
    ASSERT_TRUE(result || !view.dense_in({}));
    free += result && !view.dense_in({}) ? 1 : 0;
    for (Dim i = 0; result && i < 36; ++i) ASSERT_EQ(offset_of(*result, i), offset_of(view, i));
  }
  EXPECT_GT(free, 5);
}

}  // namespace
