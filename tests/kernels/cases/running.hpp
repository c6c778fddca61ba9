// Running one op on given values.
#pragma once

#include <gmock/gmock.h>

#include <flopwise/eigen.hpp>

namespace op_cases {

using namespace flopwise;
using Values = NdArray<double>;

inline Graph graph_of(const AnyOp& op, const std::vector<TensorSpec<>>& specs, const NodeInfo& info = {}) {
  GraphBuilder builder;
  std::vector<TensorId> inputs;
  for (const TensorSpec<>& spec : specs) inputs.push_back(builder.add_input("input", spec));
  const NodeId node = builder.add(op, inputs, info).value();
  for (const TensorId output : builder.graph().nodes()[node].outputs) builder.add_output("output", output);
  return std::move(builder).finish();
}

/// The op's outputs. Weights are in the order that it declares them.
inline std::vector<Values> outputs_of(const AnyOp& op, const std::vector<Values>& inputs,
                                      const std::vector<Values>& weights = {}) {
  std::vector<TensorSpec<>> specs;
  for (const Values& input : inputs) specs.push_back(input.spec());
  Executor<double> executor(graph_of(op, specs));
  for (std::size_t i = 0; i < weights.size(); ++i)
    executor.set(executor.graph().nodes()[0].weights.at(i).tensor, weights[i]);
  return executor.run(inputs);
}

inline std::vector<double> list_of(const Values& values) { return {values.begin(), values.end()}; }

inline auto is_near(const std::vector<double>& expected, double tolerance = 1e-9) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

/// 1, 2, 3 and so on.
inline Values counting_up(const Shape<>& shape) {
  Values values(shape);
  for (Dim i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i + 1);
  return values;
}

template <class Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}

}  // namespace op_cases
