// The core among other people's names: the macros of <windows.h>, and three namespaces open at once.
#include <Eigen/Core>

#include <cstddef>
#include <vector>

// Eigen refuses these macros, so they come after it.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))

#include "network.hpp"

static_assert(min(1, 2) == 1 && max(1, 2.0) == 2, "the macros are still there");

using namespace std;
using namespace Eigen;
using namespace flopwise;

int main() {
  using flopwise::Sequential;  // Eigen has a legacy tag of this name.

  const vector<float> samples(32);
  const size_t side = samples.size(), width = 8, window = 5, one = 1;
  const Shape image{one, one, side, side};
  if (cost(network(width), image).macs != network_macs(8)) return 1;

  const Sequential model{Conv2D(width, window), ReLU{}, MaxPool2D(size_t{2}), Flatten{}, Linear(samples.size())};
  if (output_shape(model, image) != Shape{1, 32}) return 2;
  return trace(model, image).total() == cost(model, image) ? 0 : 3;
}
