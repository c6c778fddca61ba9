// Ratios of times within one run, and a count of allocations. Include it in one file of a program.
// Each row times its two sides in turns and keeps the best turn of each, which stands up to a busy machine.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

namespace turns {

inline std::size_t allocations = 0;

template <class Net, class Way>
double nanoseconds_each(const std::vector<Net>& nets, const Way& way) {
  const auto start = std::chrono::steady_clock::now();
  for (const Net& net : nets) {
    auto result = way(net);
    benchmark::DoNotOptimize(&result);
    benchmark::ClobberMemory();
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(nets.size());
}

template <class Net, class Way, class Baseline>
void compare(benchmark::State& state, const std::vector<Net>& nets, const Way& way,
             const std::vector<Net>& baseline_nets, const Baseline& baseline) {
  double best = 1e99;
  double best_baseline = 1e99;
  std::size_t allocated = 0;
  for ([[maybe_unused]] auto turn : state) {
    const std::size_t before = allocations;
    best = std::min(best, nanoseconds_each(nets, way));
    best_baseline = std::min(best_baseline, nanoseconds_each(baseline_nets, baseline));
    allocated += allocations - before;
  }
  state.counters["ns"] = best;
  state.counters["ratio"] = best / best_baseline;
  state.counters["allocations"] = static_cast<double>(allocated);
}

}  // namespace turns

// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++turns::allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
