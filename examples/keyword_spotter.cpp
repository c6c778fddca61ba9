// A streaming int8 keyword spotter, held to a microcontroller's RAM and flash by the compiler, which also lays out its
// activations. Widen it to 256 channels, or name a smaller board, and the build stops. For a Cortex-M4:
//
//     arm-none-eabi-g++ -std=c++20 -Iinclude -mcpu=cortex-m4 -mthumb -Os -fno-exceptions -fno-rtti -Wno-psabi
//         -c examples/keyword_spotter.cpp
#include <array>
#include <cstddef>
#include <cstdio>
#include <flopwise/flopwise.hpp>
#include <flopwise/model/arena.hpp>

// What the board has left for the model, after the program's own code, stack and buffers.
#ifndef BOARD_RAM_KIB
#define BOARD_RAM_KIB 8
#endif
#ifndef BOARD_FLASH_KIB
#define BOARD_FLASH_KIB 64
#endif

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
constexpr auto arena = plan_arena({.alignment = 4}, spotter, step);

// State stays in RAM between calls, beside the arena of the call under way. Weights stay in flash.
constexpr Dim state_bytes = each_step.state_bytes.to_int64();
constexpr Dim ram = state_bytes + static_cast<Dim>(arena.bytes);
constexpr Dim flash = each_step.weight_bytes.to_int64();
static_assert(ram <= Dim{BOARD_RAM_KIB} * 1024, "the spotter needs more RAM than the board has");
static_assert(flash <= Dim{BOARD_FLASH_KIB} * 1024, "the spotter needs more flash than the board has");

constexpr Dim macs_per_second = each_step.macs.to_int64() * steps_per_second;

}  // namespace

// What the firmware's kernels work in. Each address is a constant, and no part of flopwise is in the program.
alignas(arena.alignment) std::array<std::byte, arena.bytes> activations;
constexpr std::byte* frames = &activations[arena.input_offset()];
constexpr std::byte* summary = &activations[arena.offset("GRU")];
constexpr std::byte* scores = &activations[arena.output_offset()];

int main() {
  const auto print = [](const char* what, Dim number) { std::printf("%-32s%8ld\n", what, static_cast<long>(number)); };
  print("Bytes of RAM", ram);
  print("  state", state_bytes);
  print("  arena", std::ssize(activations));
  print("Bytes of flash", flash);
  print("MACs for each second of audio", macs_per_second);
  print("Offset of the frames", frames - activations.data());
  print("Offset of the GRU's result", summary - activations.data());
  print("Offset of the scores", scores - activations.data());
}
