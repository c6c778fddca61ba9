#include <flopwise/flopwise.hpp>
#include <flopwise/latency.hpp>

#include <cstdio>

using namespace flopwise;

constexpr auto net(Dim width) { return Sequential{Conv2D(width, 3), ReLU{}, Conv2D(width, 3), GlobalAvgPool{}}; }
constexpr Shape image{1, 1, 49, 10};

// An 80 MHz microcontroller, in cycles for each operation.
constexpr CycleDevice board{.hertz = 80e6, .mac = 2, .divide = 14};
static_assert(board.seconds(cost(net(16), image)) < 0.020);

int main() {
  // A data sheet. load_device("device.json"), from <flopwise/import.hpp>, reads a calibrated device.
  const Device sheet{"10 GFLOP/s, 2 GB/s", {10e9, 2e9}};
  Dim width = 8;
  while (predict_seconds(sheet, net(width + 8), image) <= 0.001) width += 8;
  std::printf("no width above %d can run in 1 ms\n", static_cast<int>(width));
}
