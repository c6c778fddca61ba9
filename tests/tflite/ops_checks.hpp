#pragma once
// Counts one op at a time.

#include <utility>

#include "tflite/counting.hpp"

namespace tflite_counting {

/// An input of an op: an activation of that shape, or a constant that holds `values`.
struct Operand {
  Ints shape{}, values{};
  Type type = Type::float32;
  bool constant = false;
};

inline Operand floats(Ints shape) { return {std::move(shape)}; }
inline Operand indices(Ints shape) { return {std::move(shape), {}, Type::int32}; }
inline Operand flags(Ints shape) { return {std::move(shape), {}, Type::boolean}; }
inline Operand table(Ints shape, Ints values) { return {std::move(shape), std::move(values), Type::int32, true}; }
inline Operand list(const Ints& values) { return table({static_cast<int>(values.size())}, values); }
inline Operand number(int value) { return table({}, {value}); }

/// The results are stored without shapes, so those of the graph are inferred.
inline Model one_op(const std::string& op, const std::vector<Operand>& operands, const Options& options = {},
                    const std::vector<Type>& results = {Type::float32}) {
  Model model;
  Subgraph& main = model.subgraph();
  Ints inputs;
  for (const Operand& each : operands) {
    const std::string name = "x" + std::to_string(inputs.size());
    inputs.push_back(each.constant ? model.constant(main, name, each.shape, each.values, each.type)
                                   : main.input(name, each.shape, each.type));
  }
  for (const Type type : results)
    main.outputs.push_back(main.tensor("y" + std::to_string(main.outputs.size()), {}, type));
  main.op(op, inputs, main.outputs, options);
  return model;
}

/// The shape of a result of a model that is expected to be counted in full.
inline Dims inferred(const Model& model, std::size_t result = 0) {
  const Graph graph = counted(model);
  EXPECT_TRUE(graph.total().complete);
  return result_shape(graph, result);
}

inline Total cost_of(const Model& model) { return counted(model).total(); }

/// Why the first uncounted node is that.
inline std::string obstacle_of(const Model& model) {
  const Graph graph = counted(model);
  return graph.uncounted().empty() ? "all is counted" : graph.uncounted()[0]->uncounted;
}

}  // namespace tflite_counting
