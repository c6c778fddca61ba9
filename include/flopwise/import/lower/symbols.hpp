// What the lowering tells an import for a formula.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/declared.hpp"
#include "flopwise/import/lower/length.hpp"
#include "flopwise/import/lower/site.hpp"
#include "flopwise/import/lower/value.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

/// An op's rules, run on symbols.
struct SymbolicRun {
  std::vector<Lengths> outputs{};
  Lengths own{};                   ///< The elements of each weight that it declares.
  std::vector<Attribute> marks{};  ///< They tie the node to its formulas, whatever is done to the graph later.
  Length further_flops = 0;        ///< Of one run at any sizes, beyond those at the sample.
  bool has_arithmetic = false;
};

class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  /// Is told the file's inputs before they are bound.
  virtual void declare(const std::vector<DeclaredInput>& inputs, const std::vector<InputShape>& given) = 0;
  /// A new graph begins, and `site` will say where in the file it is.
  virtual void begin(const Site& site) = 0;
  /// An input's shape, if it has symbols.
  virtual Lengths input(std::string_view name) = 0;
  virtual void output(std::string_view name, const Lengths& shape) = 0;

  /// Runs an op's rules. One with sizes among its settings holds only their samples, so its `results` are given.
  /// `trips` is the part of the node's runs that varies.
  virtual SymbolicRun run(const AnyOp& op, const Values& inputs, std::span<const Lengths> results, Length trips) = 0;

  /// The elements of a weight that the importer made. The first call for a tensor sets them.
  virtual Length weight_elements(TensorId weight, Length elements) = 0;

  /// Until this is called with null, comparisons limit no formula. Each inequality that comes out true, as it stands or
  /// turned round, adds to `margins` what it has to spare.
  virtual void divert_comparisons(Lengths* margins) = 0;

 protected:
  ~Symbols() = default;
};

/// While it lives, comparisons are only tried. What is concluded from them must be tested again afterwards.
class Probing {
 public:
  explicit Probing(Symbols* symbols) : symbols_(symbols) {
    if (symbols_ != nullptr) symbols_->divert_comparisons(&margins_);
  }
  Probing(const Probing&) = delete;
  Probing& operator=(const Probing&) = delete;
  ~Probing() {
    if (symbols_ != nullptr) symbols_->divert_comparisons(nullptr);
  }

  [[nodiscard]] const Lengths& margins() const { return margins_; }
  void forget() { margins_.clear(); }

 private:
  Symbols* symbols_;
  Lengths margins_;
};

}  // namespace flopwise::detail
