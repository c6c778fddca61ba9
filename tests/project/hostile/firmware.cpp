// What a microcontroller would do: no exceptions, no heap, and on 32-bit ARM no __int128.
#include "network.hpp"

using namespace flopwise;

static_assert(cost(network(8), Shape{1, 1, 32, 32}).macs == network_macs(8));

constexpr Dim big = Dim{1} << 24;
static_assert(cost(MatMul{}, Shape{big, big}, Shape{big, big}).macs / big / big == big, "2^72 must not wrap");

bool fits(int width, long long limit) {
  const auto counted = try_cost(network(width), Shape{1, 1, 32, 32});
  return counted && counted->macs <= limit;
}
