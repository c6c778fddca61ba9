// What planning an arena takes and gives. `over_micro` is the time of the planner `best` over that of `tflite_micro`,
// and each `*_waste` is the per cent by which a plan is above the lower bound.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <ctime>
#include <flopwise/model/block_arena.hpp>
#include <random>
#include <vector>

namespace {

using namespace flopwise;

// The last moment of block `i` of `count`, which is born at moment `i`. `chance` is a random number.
using Death = Dim (*)(Dim i, Dim count, Dim chance);

Dim chain(Dim i, Dim /*count*/, Dim /*chance*/) { return i + 1; }
Dim skips(Dim i, Dim /*count*/, Dim chance) { return i + 1 + chance % 20; }
Dim long_skips(Dim i, Dim count, Dim /*chance*/) { return i % 300 == 0 ? count : i + 2; }
Dim training(Dim i, Dim count, Dim /*chance*/) { return std::max(count - i, i + 1); }
Dim window(Dim i, Dim count, Dim /*chance*/) { return i + count / 2; }
Dim any_life(Dim i, Dim count, Dim chance) { return i + chance % count; }
Dim all_alive(Dim /*i*/, Dim count, Dim /*chance*/) { return count; }

struct Planner {
  ArenaPlanner planner;
  double milliseconds = 1e99;  // of processor time, in the fastest turn
  double waste = 0;

  void take_turn(const std::vector<ArenaBlock>& blocks) {
    const std::clock_t start = std::clock();
    const ArenaPlan plan = plan_arena(blocks, {planner});
    milliseconds = std::min(milliseconds, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    waste = 100 * static_cast<double>(plan.bytes - plan.lower_bound) / static_cast<double>(plan.lower_bound);
  }
};

// The sizes are random, up to 100 kB.
void plan(benchmark::State& state, Death death) {
  const Dim count = state.range(0);
  std::mt19937 random(1);
  std::vector<ArenaBlock> blocks;
  for (Dim i = 0; i < count; ++i) {
    const auto bytes = static_cast<Dim>(1 + random() % 100'000);
    blocks.push_back({bytes, i, death(i, count, static_cast<Dim>(random()))});
  }
  Planner best{ArenaPlanner::best}, micro{ArenaPlanner::tflite_micro};
  for ([[maybe_unused]] auto turn : state) {
    best.take_turn(blocks);
    micro.take_turn(blocks);
  }
  state.counters["best_ms"] = best.milliseconds;
  state.counters["over_micro"] = best.milliseconds / micro.milliseconds;
  state.counters["best_waste"] = best.waste;
  state.counters["micro_waste"] = micro.waste;
}

void sizes(benchmark::internal::Benchmark* row) {
  row->Arg(100)->Arg(10'000)->Iterations(5)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(plan, chain, chain)->Apply(sizes);
BENCHMARK_CAPTURE(plan, skips, skips)->Apply(sizes);
BENCHMARK_CAPTURE(plan, long_skips, long_skips)->Apply(sizes);
BENCHMARK_CAPTURE(plan, training, training)->Apply(sizes);
BENCHMARK_CAPTURE(plan, window, window)->Apply(sizes);
BENCHMARK_CAPTURE(plan, any_life, any_life)->Apply(sizes);
BENCHMARK_CAPTURE(plan, all_alive, all_alive)->Apply(sizes);

}  // namespace
