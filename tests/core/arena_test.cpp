#include "flopwise/model/arena.hpp"

#include <gtest/gtest.h>

namespace arena_test {
using namespace flopwise;

TEST(Arena, RoundsSizesUp) { EXPECT_EQ(plan_arena({{10, 0, 1}, {40, 1, 2}}).bytes, 16 + 48); }

}  // namespace arena_test
