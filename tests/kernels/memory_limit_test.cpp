// The memory limit also holds for what kernels need beside their tensors.
#include <gmock/gmock.h>

#include <flopwise/eigen/validate.hpp>
#include <flopwise/flopwise.hpp>

namespace memory_limit_test {
namespace {

using namespace flopwise;

TEST(MemoryLimit, CountsThePositionsUnderAWindowThatDwarfsItsInput) {
  const auto run = [](Dim side) {
    return validate({.memory_limit = 1'000'000}, MaxPool2D(side, {.padding = side / 2}), Shape{1, 1, 1, 1});
  };
  EXPECT_TRUE(run(101).ok());  // 10,201 positions of 8 bytes
  EXPECT_THROW(static_cast<void>(run(1001)), MemoryLimitError);
  EXPECT_THROW(static_cast<void>(run(100'001)), MemoryLimitError);
}

TEST(MemoryLimit, BoundsTheOtherAxesOfAnEmptyTensor) {
  EXPECT_TRUE(validate(MaxPool2D(2), Shape{0, 1, 8, 8}).ok());
  EXPECT_THROW(static_cast<void>(validate(MaxPool2D(2), Shape{0, 1, 2, Dim{1} << 40})), MemoryLimitError);
}

}  // namespace
}  // namespace memory_limit_test
