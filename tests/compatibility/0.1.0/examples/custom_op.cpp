// An op of your own is a struct with a name, a shape rule and a cost rule. Nothing is registered.
#include <flopwise/flopwise.hpp>

#include <iostream>

using namespace flopwise;

// A gated linear unit with a learned temperature: splits the last axis into a and b, and gives a / (1 + exp(t * b)).
struct TemperedGate {
  static constexpr const char* name = "TemperedGate";

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank_at_least(in[0], 1)) return {};
    const D features = in[0].shape[-1];
    check.divisible(features, 2, "{0} features do not split in two");
    return {in[0].shape.with(-1, floor_div(features, 2))};
  }

  template <class D>
  constexpr void weights(auto& own, Specs<D> in) const {
    own.param("temperature", Shape{floor_div(in[0].shape[-1], 2)});
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> /*in*/, Specs<D> out) const {
    const N outputs(out[0].elements());
    work.multiplies += outputs;
    work.transcendentals += outputs;
    work.adds += outputs;
    work.divides += outputs;
  }
};

// It counts at compile time, like any other.
static_assert(cost(TemperedGate{}, Shape{10, 64}).flops() == 4 * 10 * 32);

int main() {
  const Sequential model{Linear(256), TemperedGate{}, Linear(64)};
  const Cost total = cost(model, Shape{10, 64});
  std::cout << total.flops() << " FLOPs, " << total.params << " parameters\n";

  const auto refused = try_cost(scope("mlp", TemperedGate{}), Shape{10, 63});
  if (refused) return 1;
  std::cout << refused.error().message() << '\n';
}
