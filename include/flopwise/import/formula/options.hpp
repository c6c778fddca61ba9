// What `import_formula` takes and gives.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/symbolic/expr.hpp"

namespace flopwise {

/// Imports one model, with the options that it is given.
using ImportFunction = std::function<Graph(const ImportOptions&)>;

/// An input or output of a model file, with numbers and formulas for its sizes.
struct SymbolicShape {
  std::string name;  ///< In options, empty for the next input that is not given by name.
  std::vector<Expr> shape;
};

/// The fields mean what those of `ImportOptions` do, but a size may be a formula.
struct FormulaOptions {
  std::vector<SymbolicShape> inputs{};
  std::optional<Expr> batch{};
  std::map<std::string, Expr> dims{};
  std::vector<std::string> outputs{};
  std::string signature{};
  ImportLimits limits{};
  std::map<std::string, std::vector<double>> values{};
  bool last_token = false;
};

/// The formulas of a model file. Each of the three carries all the requirements on the symbols.
struct ImportedFormula {
  std::string model{};
  std::vector<SymbolicShape> inputs{};
  std::vector<SymbolicShape> outputs{};
  Expr flops{};
  Expr macs{};
  Expr params{};
  std::vector<std::string> notes{};  ///< Assumptions, as in `Graph::notes`.
};

}  // namespace flopwise
