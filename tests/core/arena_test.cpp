#include "flopwise/model/arena.hpp"

#include <gtest/gtest.h>

namespace {

TEST(Arena, ReusesTheLowestGapThatFits) {
  flopwise::detail::Liveness<flopwise::detail::Guarded<flopwise::Dim>> lives;
  const auto a = lives.allocate(30, 0), b = lives.allocate(10, 0);
  lives.use(a);
  lives.allocate(40, 0);  // `a` is dead, but its 30 bytes are too few
  const auto d = lives.allocate(20, 0);
  lives.allocate(10, 0);  // just fits between `d` and `b`
  lives.use(b);
  lives.use(d);
  const auto arena = first_fit(lives);
  EXPECT_EQ(arena.offsets, (std::vector<flopwise::Dim>{0, 30, 30 + 10, 0, 20}));
  EXPECT_EQ(arena.size, 30 + 10 + 40);
}

}  // namespace
