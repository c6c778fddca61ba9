// The closed form for the pairs of chunked attention, against counting them one by one.
#include <gtest/gtest.h>

#include "kernels/cases/sequence.hpp"

namespace chunk_tests {

using namespace flopwise;

TEST(ChunkedAttention, HasThePairsOfItsMaskAtAllSmallSizes) {
  constexpr Dim sizes = 8;
  for (const Causal alignment : {Causal::none, Causal::top_left, Causal::bottom_right}) {
    for (Dim i = 0; i < 5 * sizes * sizes * sizes; ++i) {
      const Dim queries = i % sizes, fresh = i / sizes % sizes, cached = i / (sizes * sizes) % sizes;
      AttentionOptions<> options{.causal = alignment, .chunk = 1 + i / (sizes * sizes * sizes)};
      if (cached > 0) options.cached = cached;
      if (cached > 0 && alignment == Causal::bottom_right && queries > fresh) continue;
      ASSERT_EQ(cost(Attention(options), Shape{queries, 1}, Shape{fresh, 1}, Shape{fresh, 1}).macs,
                2 * op_cases::visible_pairs(options, queries, cached + fresh))
          << queries << " queries, " << cached << " + " << fresh << " keys, chunks of " << Dim(*options.chunk);
    }
  }
}

TEST(ChunkedAttention, CountsPast64Bits) {
  const Dim chunk = Dim{1} << 40;
  const Shape x{3 * chunk + 2, 1};
  EXPECT_EQ(cost(Attention({.causal = Causal::top_left, .chunk = chunk}), x, x, x).macs,
            Count(3) * chunk * (chunk + 1) + 2 * 3);
}

}  // namespace chunk_tests
