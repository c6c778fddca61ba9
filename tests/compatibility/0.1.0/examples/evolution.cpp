// Evolutionary search for a MobileNet that fits a microcontroller's MAC, flash, SRAM and latency limits, on all cores.
// The same seed gives the same networks with any number of threads. The objective is a proxy, not accuracy.
//
//   evolution [--seed N] [--threads N] [--generations N] [--children N] [--milliseconds N] [--device FILE]
#include "evolution.hpp"

#include <flopwise/import/device.hpp>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

namespace {

using namespace evolution;

std::size_t number(const std::string& text) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) throw Error('"' + text + "\" is not a whole number");
  return value;
}

Settings read_settings(const std::vector<std::string>& words) {
  Settings settings{.threads = std::max(std::thread::hardware_concurrency(), 1U)};
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    if (i + 1 == words.size()) throw Error(flag + " needs a value");
    if (flag == "--seed")
      settings.seed = number(words[i + 1]);
    else if (flag == "--threads")
      settings.threads = std::max<std::size_t>(number(words[i + 1]), 1);
    else if (flag == "--generations")
      settings.generations = number(words[i + 1]);
    else if (flag == "--children")
      settings.children = number(words[i + 1]);
    else if (flag == "--milliseconds")
      settings.seconds = static_cast<double>(number(words[i + 1])) / 1e3;
    else if (flag == "--device")
      settings.device = load_device(words[i + 1]);
    else
      throw Error("there is no flag " + flag);
  }
  return settings;
}

void print(const Candidate& candidate) {
  std::printf("%6.1f %6.1f %6.0f %5.0f %5.1f %5d ", candidate.score, candidate.macs.to_double() / 1e6,
              candidate.flash.to_double() / 1024, candidate.sram.to_double() / 1024, candidate.seconds * 1e3,
              candidate.genome.side);
  for (const Stage& stage : candidate.genome.stages)
    for (std::size_t b = 0; b < stage.depth; ++b)
      std::printf("%ck%de%d", b == 0 ? ' ' : ',', stage.blocks[b].kernel, stage.blocks[b].expansion);
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  const Settings settings = read_settings({argv + 1, argv + argc});
  const auto start = std::chrono::steady_clock::now();
  const Front front = search(settings);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (front.empty()) throw Error("no candidate keeps the limits");

  const Budget& budget = settings.budget;
  std::printf("Limits: %.0f M MACs, %.0f KiB of flash, %.0f KiB of SRAM, %.0f ms %s\n", budget.macs->to_double() / 1e6,
              budget.weight_bytes->to_double() / 1024, budget.peak_memory->to_double() / 1024, settings.seconds * 1e3,
              settings.device.method == DeviceMethod::roofline ? "(a lower bound from a data sheet)" : "(predicted)");
  std::printf("From a Pareto front of %zu networks. The score is a proxy, not accuracy.\n\n", front.size());
  std::printf(" score  MMACs  flash  SRAM    ms  side  kernel and expansion of each block\n");
  const std::size_t shown = std::min<std::size_t>(front.size(), 8);
  for (std::size_t row = 1; row <= shown; ++row) print(front[row * front.size() / shown - 1].candidate);
  const std::size_t candidates = settings.generations * settings.children;
  std::printf("\n%zu candidates, %.0f a second, threads: %zu\n", candidates,
              static_cast<double>(candidates) / elapsed.count(), settings.threads);
} catch (const std::exception& error) {
  std::fprintf(stderr, "evolution: %s\n", error.what());
  return 1;
}
