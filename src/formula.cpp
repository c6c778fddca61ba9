#include "flopwise/import/formula.hpp"
#include "flopwise/import/formula_inl.hpp"

namespace flopwise::detail {

template ImportedFormula formula_of_import<>(const ImportFunction&, const FormulaOptions&);

}  // namespace flopwise::detail
