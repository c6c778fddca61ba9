// Runs imported graphs on the executor, against stored outputs.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "flopwise/eigen/executor.hpp"
#include "flopwise/import/lower/fold_arithmetic.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/import/onnx/types.hpp"
#include "flopwise/import/onnx/values.hpp"

namespace checks {

using StoredTensors = std::vector<flopwise::detail::onnx::StoredTensor>;

/// Empty if the graph gives the `expected` outputs on the `given` inputs, which it finds by name.
inline std::string first_difference(const flopwise::Graph& graph, const StoredTensors& given,
                                    const StoredTensors& expected) {
  using namespace flopwise;
  std::vector<NdArray<double>> inputs;
  for (const Port& port : graph.inputs())
    for (const auto& tensor : given)
      if (tensor.name == port.name)
        inputs.emplace_back(graph.tensor(port.tensor).spec,
                            detail::fold::cast(detail::onnx::values_of(tensor), detail::Constant::Kind::float64).reals);
  const std::vector<NdArray<double>> outputs = Executor<double>(graph).run(inputs);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const detail::Constant values = detail::onnx::values_of(expected[i]);
    const NdArray<double>& result = outputs.at(i);
    if (!(result.shape() == Shape<>(values.shape)))
      return "output " + std::to_string(i) + " is " + to_string(result.shape());
    // The executor computes in float64, whatever the type of a tensor.
    const double tolerance = !is_float(result.type()) ? 0 : bit_size(result.type()) < 32 ? 2e-2 : 2e-4;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double got = result[static_cast<Dim>(k)], wanted = values.real_at(k);
      if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
      if (std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted))) continue;
      return "output " + std::to_string(i) + ", element " + std::to_string(k) + ": " + std::to_string(got) + ", not " +
             std::to_string(wanted);
    }
  }
  return "";
}

}  // namespace checks
