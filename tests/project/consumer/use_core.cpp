#include <flopwise/flopwise.hpp>

#include <cstdio>

using namespace flopwise;

static_assert(cost(MatMul{}, Shape{25, 16}, Shape{16, 9}).macs == 25 * 16 * 9);

int main(int argc, char**) {
  std::puts("flopwise " FLOPWISE_VERSION);
  return cost(Linear(9), Shape{argc, 16}).macs == argc * 16 * 9 ? 0 : 1;
}
