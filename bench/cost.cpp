// Counting search candidates, as multiples of a hand-written MAC formula in the same run.
#include <string>

#include "candidates.hpp"
#include "turns.hpp"

namespace {

using namespace flopwise;

template <class Net>
Shape<> image(const Net& net) {
  return {1, 3, net.side, net.side};
}

// One call for each candidate, as a search would make it.
template <class Net>
struct Ways {
  [[gnu::noinline]] static Dim by_hand(const Net& net) { return net.by_hand(); }
  [[gnu::noinline]] static Cost full(const Net& net) { return cost(net, image(net)); }
  [[gnu::noinline]] static Result<Cost> tried(const Net& net) { return try_cost(net, image(net)); }
  [[gnu::noinline]] static Count macs(const Net& net) { return count_macs(net, image(net)); }
  [[gnu::noinline]] static Count memory(const Net& net) { return peak_memory(net, image(net)); }
};

template <class Net, class Way, class Baseline>
void add(const std::string& name, Way way, Baseline baseline, bool spoiled = false) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    const auto sound = candidates::draw<Net>(false);
    const auto nets = candidates::draw<Net>(spoiled);
    for (std::size_t i = 0; i < nets.size(); ++i)
      if (Ways<Net>::full(sound[i]).macs != sound[i].by_hand() || Ways<Net>::macs(sound[i]) != sound[i].by_hand() ||
          Ways<Net>::tried(nets[i]).has_value() == spoiled)
        return state.SkipWithError("the model and the hand-written formula disagree");
    turns::compare(state, nets, way, sound, baseline);
  });
}

template <class Net>
void add_all(const std::string& name) {
  using W = Ways<Net>;
  add<Net>(name + "/cost:formula", W::full, W::by_hand);
  add<Net>(name + "/count_macs:formula", W::macs, W::by_hand);
  add<Net>(name + "/try_cost:cost", W::tried, W::full);
  add<Net>(name + "/refused:cost", W::tried, W::full, true);
  add<Net>(name + "/peak_memory:cost", W::memory, W::full);
}

}  // namespace

int main(int argc, char** argv) {
  add_all<candidates::ResNet>("resnet");
  add_all<candidates::LayeredResNet>("layered_resnet");
  add_all<candidates::MobileNet>("mobilenet");
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
