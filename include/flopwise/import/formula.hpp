// Closed formulas for a model file. Needs protozero and nlohmann-json.
#pragma once

#include <filesystem>

#include "flopwise/import.hpp"
#include "flopwise/import/formula/options.hpp"
#include "flopwise/symbolic/evaluate.hpp"
#include "flopwise/symbolic/text.hpp"

namespace flopwise {

namespace detail {

template <class = void>
ImportedFormula formula_of_import(const ImportFunction& import, const FormulaOptions& options);

}  // namespace detail

/// The formulas of a model that is imported in a way of one's own: from bytes, or with `OnnxMappings`. `import` is
/// called several times, and must pass its options on.
inline ImportedFormula import_formula(const ImportFunction& import, const FormulaOptions& options = {}) {
  return detail::formula_of_import(import, options);
}

/// What a model file costs, as formulas in the sizes of its inputs. Each axis that the file leaves open is a symbol,
/// unless `options` give it a number. A formula equals the count of `import_model` at all sizes that meet its
/// requirements, which `evaluate` checks. Where there is no such formula, `Error` names the node that fixes a size.
inline ImportedFormula import_formula(const std::filesystem::path& path, const FormulaOptions& options = {}) {
  return import_formula([&](const ImportOptions& sizes) { return import_model(path, sizes); }, options);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/formula_inl.hpp"
#endif
