// Seeded random networks, counted in every way that there is.
#include <algorithm>

#include "helpers.hpp"

namespace {

using namespace flopwise;

struct RandomNet {
  std::uint64_t seed;

  constexpr auto operator()(auto x) const {
    std::uint64_t state = seed;
    const auto pick = [&](int low, int high) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      return low + static_cast<int>((state >> 33) % static_cast<unsigned>(high - low + 1));
    };
    for (int layer = 0; layer < 8; ++layer) {
      const int kind = pick(0, 5);
      const int size = pick(1, 3);
      const int stride = pick(1, 2);
      const auto type = size == 1 ? ElementType::int4 : ElementType::float16;
      const int filters = 2 * pick(1, 4);
      const Conv2D conv(filters, size, {.stride = stride, .padding = size / 2, .groups = pick(1, 2)});
      if (kind == 0) x = x | with_types({.weights = type}, conv);
      if (kind == 1) x = x + (x | BatchNorm{} | GELU{});
      if (kind == 2) x = x | MaxPool2D(size, {.stride = stride, .ceil_mode = true});
      if (kind == 3) x = concat(std::array{x, x | LayerNorm{}});
      if (kind == 4) x = x | repeat(2, share(x, DepthwiseConv2D(size, {.padding = same})));
      if (kind == 5) x = x * (x | GlobalAvgPool{});
    }
    return x | Flatten{} | Linear(5);
  }
};

constexpr Shape<> property_input(std::uint64_t seed, Dim batch) { return {batch, 3 + seed % 2, 9 + seed % 5, 12}; }

TEST(Property, TallyEqualsGraphAndIsLinearInBatch) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const RandomNet net{seed};
    const Shape<> input = property_input(seed, 1);
    const auto tried = try_cost(net, input);
    if (!tried) {
      ++refused;
      EXPECT_EQ(core_tests::error_of([&] { return trace(net, input); }), tried.error().message());
      continue;
    }
    const Graph graph = trace(net, input);
    ASSERT_TRUE(graph.total() == *tried);
    const MemoryOptions options{.in_place = seed % 3 == 0};
    EXPECT_EQ(peak_memory(options, net, input), memory_profile(graph, options).peak);
    const Cost seven = try_cost(net, property_input(seed, 7)).value();
    EXPECT_EQ(seven.flops(), 7 * tried->flops());
    EXPECT_EQ(seven.bytes_written, 7 * tried->bytes_written);
    EXPECT_EQ(seven.params, tried->params);
  }
  EXPECT_GT(refused, 20);
  EXPECT_LT(refused, 200);
}

constexpr Cost property_cost(std::uint64_t seed) {
  const auto tried = try_cost(RandomNet{seed}, property_input(seed, 2));
  return tried ? *tried : Cost{};
}
template <std::uint64_t Seed>
constexpr Cost at_compile_time = property_cost(Seed);

TEST(Property, CompileTimeEqualsRunTime) {
  const auto expected = []<std::size_t... Seed>(std::index_sequence<Seed...>) {
    return std::array{at_compile_time<Seed>...};
  }
  (std::make_index_sequence<16>{});
  for (std::uint64_t seed = 0; seed < expected.size(); ++seed)
    EXPECT_TRUE(property_cost(seed) == expected[seed]) << seed;
  EXPECT_LT(std::count(expected.begin(), expected.end(), Cost{}), 8);
}

}  // namespace
