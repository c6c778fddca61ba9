#pragma once
// Runs a graph on every set of fast kernels that this processor has, and compares with the reference kernels.

#include <gtest/gtest.h>

#include "flopwise/eigen/calibration/network_builder.hpp"
#include "flopwise/eigen/engine/prepare.hpp"
#include "flopwise/eigen/executor.hpp"
#include "kernels/host.hpp"

namespace against_reference {

using namespace flopwise;
using detail::calibration::NetworkBuilder;

inline void expect_reference_results(const Graph& graph, bool all_fast = true) {
  Executor<float> reference(graph);
  const auto values = [&](TensorId id) {
    return NdArray<float>(graph.tensor(id).spec, detail::cpu::engine::values_for_timing(graph, id));
  };
  for (TensorId id = 0; id < graph.tensors().size(); ++id)
    if (graph.tensor(id).is_weight()) reference.set(id, values(id));
  std::vector<NdArray<float>> inputs;
  for (const Port& port : graph.inputs()) inputs.push_back(values(port.tensor));
  const std::vector<NdArray<float>> expected = reference.run(inputs);

  for (const FastKernels* kernels : host::kernel_sets()) {
    const auto pass = detail::cpu::engine::prepare_pass(graph, *kernels);
    pass.run();
    pass.run();  // nothing is left over from the first
    for (const auto& step : pass.plan().steps) EXPECT_FALSE(all_fast && step.kernel == detail::cpu::Kernel::reference);
    for (std::size_t output = 0; output < expected.size(); ++output) {
      const std::vector<float> found = pass.read(graph.outputs()[output].tensor);
      ASSERT_EQ(std::ssize(found), expected[output].size());
      for (std::size_t i = 0; i < found.size(); ++i) {
        const float wanted = expected[output].data()[i];
        ASSERT_NEAR(found[i], wanted, 2e-4 * (1 + std::abs(wanted))) << kernels->name << ", element " << i;
      }
    }
  }
}

/// The first op takes all the inputs, and each later one the result before it.
inline void expect_chain(const std::vector<AnyOp>& ops, const std::vector<Shape<>>& shapes, bool all_fast = true) {
  SCOPED_TRACE(std::string(ops[0].name()) + " on " + to_string(shapes[0]));
  NetworkBuilder net;
  std::vector<TensorId> x;
  for (const Shape<>& shape : shapes) x.push_back(net.input(shape));
  for (const AnyOp& op : ops) x = {net.apply(op, x)};
  expect_reference_results(net.finish(x[0]), all_fast);
}

}  // namespace against_reference
