// Every constraint of a search on an OFA-like space, as multiples of plain `try_cost` in the same run.
#include <flopwise/eigen/fit.hpp>
#include <flopwise/latency.hpp>

#include <cmath>
#include <string>

#include "ofa_space.hpp"
#include "turns.hpp"

namespace {

using namespace flopwise;
using ofa::Net;

using Limits = MeasuredBudget<TimeOn, BitOperations>;

constexpr Budget budget{.macs = 1'000'000'000, .peak_memory = 8 << 20, .memory = {.in_place = true}};

Limits limits_on(const Device& device) {
  return budget.limit("seconds", TimeOn(device), 0.01).limit("bit_operations", BitOperations{}, 50'000'000'000);
}

// One call for each candidate, as a search would make it.
[[gnu::noinline]] Result<Cost> plain(const Net& net) { return try_cost(net, net.image()); }
[[gnu::noinline]] Result<BudgetCheck> with_memory(const Net& net) { return check_budget(budget, net, net.image()); }
[[gnu::noinline]] double seconds(const Device& device, const Net& net) {
  return predict_seconds(device, net, net.image());
}
[[gnu::noinline]] Result<Limits::Check> together(const Limits& limits, const Net& net) {
  return check_budget(limits, net, net.image());
}
[[gnu::noinline]] Result<Limits::Check> remembered(BlockMemo<Limits>& memo, const Net& net) {
  return check_budget(memo, net, net.image());
}

Device data_sheet() {
  Device device{"data sheet", {1e11, 1e10}};
  device.peaks = {{ElementType::float16, 2e11}, {ElementType::int8, 4e11}, {ElementType::int4, 8e11}};
  return device;
}

// The times are made up: only the speed of the prediction is measured here.
Device fitted_device() {
  DeviceFit fit;
  for (const Net& net : ofa::draw(10, 2, {160, 224})) {
    const Graph graph = trace(net, net.image());
    fit.add(graph, 1e-5 * static_cast<double>(graph.nodes().size()) + 2e-11 * graph.total().macs.to_double());
  }
  return fit.fit().device;
}

bool agree(const Device& device, BlockMemo<Limits>& memo, const Net& net) {
  const Limits::Check all = *together(memo.plan(), net), looked_up = *remembered(memo, net);
  const double time = seconds(device, net);
  const auto near = [&](double other) { return std::abs(other - time) < 1e-12 * time; };
  return all.cost == *plain(net) && all.peak_memory == with_memory(net)->peak_memory && near(get<0>(all.values)) &&
         looked_up.cost == all.cost && looked_up.peak_memory == all.peak_memory && near(get<0>(looked_up.values)) &&
         get<1>(looked_up.values) == get<1>(all.values);
}

// There are too many candidates for the processor to learn their branches, or to keep their blocks in its first cache.
constexpr std::size_t candidates = 4096;

void add_rows(const std::string& name, const Device& device, const std::vector<Dim>& sides) {
  const auto add = [&](const std::string& work, auto way) {
    benchmark::RegisterBenchmark((name + "/" + work).c_str(), [=](benchmark::State& state) {
      const std::vector<Net> nets = ofa::draw(candidates, 1, sides);
      BlockMemo memo(limits_on(device));
      for (const Net& net : nets)
        if (!agree(device, memo, net)) return state.SkipWithError("two ways to the same figure disagree");
      turns::compare(
          state, nets, [&](const Net& net) { return way(device, memo, net); }, nets, plain);
      state.counters["blocks"] = static_cast<double>(memo.size());
    });
  };
  using Memo = BlockMemo<Limits>;
  add("budget_with_memory", [](const Device&, Memo&, const Net& net) { return with_memory(net); });
  add("predict_seconds", [](const Device& on, Memo&, const Net& net) { return seconds(on, net); });
  add("together", [](const Device&, Memo& memo, const Net& net) { return together(memo.plan(), net); });
  add("remembered", [](const Device&, Memo& memo, const Net& net) { return remembered(memo, net); });
}

}  // namespace

int main(int argc, char** argv) {
  add_rows("data_sheet", data_sheet(), {224});
  add_rows("fitted", fitted_device(), {224});
  add_rows("five_sides", data_sheet(), {160, 176, 192, 208, 224});
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
