// The inlined path, which only an optimised build takes. It must agree with a graph, which counts in 128 bits
// throughout.
#include "network.hpp"

using namespace flopwise;

namespace {

// A model that calls itself cannot be inlined whole.
template <class X>
X hourglass(X x, Dim width, int depth) {
  if (depth == 0) return x;
  const auto inner = [&](X y) { return hourglass(y, width, depth - 1); };
  x = x | Conv2D(width, 3, {.padding = 1}) | BatchNorm{} | with_types({.activations = ElementType::int4}, ReLU{});
  return x + (x | inner);
}

}  // namespace

// This copies an op whose list of sizes is empty, which must draw no warning.
AnyOp halves(int axis) { return Split<>(2, axis); }

int main(int argc, char** /*argv*/) {
  if (!fits(8, network_macs(8)) || try_cost(network(8 * argc), Shape{1, 1, 32, 32})->macs != network_macs(8)) return 1;
  for (int bits = 0; bits < 31; ++bits) {
    const Dim width = (Dim{argc} << bits) - 1;
    const auto model = [&](auto x) { return hourglass(x, width, 3); };
    const Shape<> input{3, 2, 101, 1001};
    const auto tried = try_cost(model, input);
    if (tried.has_value() != (width > 0 && bits < 30)) return 2;  // from 2^30 on, a filter has 9 * 2^60 weights
    if (tried && (*tried != trace(model, input).total() || *tried != cost(model, input))) return 3;
  }
}
