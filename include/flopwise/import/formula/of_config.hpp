// The formulas of a model that a config describes, which come straight from the zoo.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/formula/options.hpp"
#include "flopwise/import/lower/config_step.hpp"
#include "flopwise/symbolic/formula.hpp"

namespace flopwise::detail {

/// Each axis that has a name is that symbol, unless `options` say otherwise.
template <class E = Expr>
ImportedFormula formula_of_config(const ModelConfig& config, const FormulaOptions& options) {
  if (!options.outputs.empty())
    fail_import("the formula of a config is that of the whole model, so it takes no --output");
  std::vector<ConfigInput<E>> inputs;
  for (const ConfigInput<Dim>& usual : usual_inputs(config, false)) {
    ConfigInput<E>& input = inputs.emplace_back(ConfigInput<E>{usual.name, usual.axes, {}, usual.tokens});
    for (std::size_t axis = 0; axis < usual.axes.size(); ++axis)
      input.shape.push_back(usual.axes[axis].empty() ? E(usual.shape[axis]) : symbol(usual.axes[axis]));
  }
  const ConfigStep<E> step(config, std::move(inputs), options);
  const Formula total = step.run([](const auto& model, const auto&... specs) { return formula(model, specs...); });
  ImportedFormula found{.model = config.architecture,
                        .flops = total.flops(),
                        .macs = total.macs,
                        .params = total.params,
                        .notes = step.notes()};
  std::erase(found.notes, untyped_config_note);
  for (const ConfigInput<E>& input : step.inputs()) found.inputs.push_back({input.name, input.shape});
  return found;
}

}  // namespace flopwise::detail
