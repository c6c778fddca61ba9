// Ratios of times within one run, and a count of allocations. Include it in one file of a program.
// Each row times its two sides in turns and keeps the best turn of each, which stands up to a busy machine.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <numeric>
#include <vector>

namespace turns {

inline std::size_t allocations = 0;

// The best time so far of each piece of a list of candidates. A piece is short enough to run uninterrupted.
class BestTimes {
 public:
  explicit BestTimes(std::size_t nets) : nets_(nets), best_((nets + piece - 1) / piece, 1e99) {}

  template <class Net, class Way>
  void take_turn(const std::vector<Net>& nets, const Way& way) {
    for (std::size_t first = 0; first < nets_; first += piece) {
      const auto start = std::chrono::steady_clock::now();
      for (std::size_t i = first, end = std::min(first + piece, nets_); i < end; ++i) {
        auto result = way(nets[i]);
        benchmark::DoNotOptimize(&result);
        benchmark::ClobberMemory();
      }
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
      best_[first / piece] = std::min(best_[first / piece], time.count());
    }
  }

  [[nodiscard]] double nanoseconds_each() const {
    return std::accumulate(best_.begin(), best_.end(), 0.0) / static_cast<double>(nets_);
  }

 private:
  static constexpr std::size_t piece = 256;

  std::size_t nets_;
  std::vector<double> best_;
};

template <class Net, class Way, class Baseline>
void compare(benchmark::State& state, const std::vector<Net>& nets, const Way& way,
             const std::vector<Net>& baseline_nets, const Baseline& baseline) {
  BestTimes best(nets.size()), best_baseline(baseline_nets.size());
  std::size_t allocated = 0;
  for ([[maybe_unused]] auto turn : state) {
    const std::size_t before = allocations;
    best.take_turn(nets, way);
    best_baseline.take_turn(baseline_nets, baseline);
    allocated += allocations - before;
  }
  state.counters["ns"] = best.nanoseconds_each();
  state.counters["ratio"] = best.nanoseconds_each() / best_baseline.nanoseconds_each();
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
