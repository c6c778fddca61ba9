// A streaming int8 keyword spotter, held to a microcontroller's RAM and flash by the compiler.
// Widen it to 256 channels and the build stops.
#include <flopwise/flopwise.hpp>
#include <iostream>

namespace {

using namespace flopwise;

constexpr Dim channels = 64;
constexpr Dim keywords = 12;

// Each call takes 20 ms of audio: 2 new frames of 40 mel bands.
constexpr Shape step{1, 40, 2};
constexpr Dim steps_per_second = 50;

constexpr auto network = [](auto x) {
  x = x | StreamingConv1D(channels, 4, {.stride = 2}) | ReLU{};
  for (const Dim dilation : {1, 2, 4, 8, 16})
    x += x | StreamingConv1D(channels, 3, {.dilation = dilation, .groups = channels}) | Conv1D(channels, 1) | ReLU{};
  return x | Permute(0, 2, 1) | GRU(48, {.streaming = true}) | Linear(keywords) | Softmax{};
};

constexpr auto spotter = with_types({ElementType::int8, ElementType::int8, ElementType::int8}, network);
constexpr Cost each_step = cost(spotter, step);
constexpr Count activations = peak_memory(spotter, step);

// State stays in RAM between calls, beside the activations of the call under way. Weights stay in flash.
constexpr Count ram = each_step.state_bytes + activations;
static_assert(ram <= 8 * 1024, "the spotter needs more than 8 KiB of RAM");
static_assert(each_step.weight_bytes <= 64 * 1024, "the spotter needs more than 64 KiB of flash");

}  // namespace

int main() {
  std::cout << "RAM:   " << ram << " bytes (" << each_step.state_bytes << " of state, " << activations
            << " of activations)\n"
            << "Flash: " << each_step.weight_bytes << " bytes\n"
            << "Work:  " << each_step.macs * steps_per_second << " MACs for each second of audio\n";
}
