// The inputs whose values `--value` gives.
#pragma once

#include <cmath>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail {

/// Refuses a `--value` that names none of the model's inputs.
inline void check_value_names(const std::vector<std::string>& inputs, const ImportOptions& options) {
  if (options.values.empty()) return;
  const std::unordered_set<std::string> names(inputs.begin(), inputs.end());
  for (const auto& entry : options.values) {
    if (names.contains(entry.first)) continue;
    std::vector<std::string> quoted;
    for (const std::string& name : inputs) quoted.push_back(in_quotes(name));
    fail_import("--value " + in_quotes(entry.first) + " names no numeric input of the model, " +
                (inputs.empty() ? "which has none" : "which has " + listed(quoted, ", ", 16)));
  }
}

/// The numbers as a constant of that shape and type. Refuses any that the type cannot hold.
inline Constant given_constant(const std::string& name, const std::vector<double>& numbers, const TensorSpec<>& spec) {
  const Dims shape(spec.shape.begin(), spec.shape.end());
  if (std::ssize(numbers) != spec.elements())
    fail_import("--value " + in_quotes(name) + " gives " + std::to_string(numbers.size()) +
                (numbers.size() == 1 ? " number" : " numbers") + ", but the input (" + dims_text(shape) + ") holds " +
                std::to_string(spec.elements()));
  Constant values = as_type({Constant::Kind::float64, shape, {}, numbers}, spec.type);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    if (values.is_real() ? std::isfinite(values.real_at(i)) != std::isfinite(numbers[i])
                         : values.real_at(i) != numbers[i])
      fail_import("--value " + in_quotes(name) + " gives a number that the input's type, " +
                  std::string(name_of(spec.type)) + ", cannot hold");
  return values;
}

/// An input of the model. If `--value` gives its values, they decide shapes, branches and loops as a constant's do.
inline Value model_input(Lowering& lowering, const std::string& name, const TensorSpec<>& spec,
                         const ImportOptions& options) {
  Value input = lowering.input(name, spec);
  const auto given = options.values.find(name);
  if (given == options.values.end()) return input;
  return lowering.with_values(input, given_constant(name, given->second, spec));
}

}  // namespace flopwise::detail
