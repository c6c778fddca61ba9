#include <flopwise/eigen.hpp>
#include <iostream>

using namespace flopwise;

struct Cube {
  static constexpr const char* name = "Cube";

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>&, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D>) const {
    work.multiplies = N(in[0].elements()) * N(3);  // Wrong: a cube takes two.
  }
};

template <class S>
void kernel(const Cube&, KernelCall<S>& call) {
  const auto x = call.input().array();
  call.output(call.input().shape()).array() = x * x * x;
}

int main() {
  const Sequential model{Linear(10), Cube{}};
  std::cout << validate<Cube>(model, Shape{1, 4}).message();

  Executor<Counted> executor(trace(Cube{}, Shape{1, 2}), {}, OpList<Cube>{});
  const auto outputs = executor.run({NdArray<Counted>({1, 2}, {2, 3})});
  std::cout << outputs[0][0] << ' ' << outputs[0][1] << '\n';
}
