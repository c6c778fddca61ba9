// Finds sample sizes at which a file imports, and makes the formulas from that import.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/formula/of_config.hpp"
#include "flopwise/import/formula/options.hpp"
#include "flopwise/import/formula/recorder.hpp"
#include "flopwise/symbolic/evaluate.hpp"

namespace flopwise::detail {

template <class Deferred>
class FormulaSearch {
  using Recorder = SymbolRecorder<Deferred>;

 public:
  FormulaSearch(const ImportFunction& import, FormulaOptions options) : import_(import), options_(std::move(options)) {}

  /// Each failure that names a requirement tells how to choose the next sample.
  ImportedFormula run() && {
    const std::vector<DeclaredInput> declared = find_inputs();
    if (options_.last_token) fail_import("--last-token is for built-in models and configs that decode");
    inputs_ = SymbolicBinder(declared, options_).bind();
    declared_count_ = declared.size();
    if (inputs_.symbols.size() > most_symbols)
      refuse_file("its inputs have more than the limit of " + std::to_string(most_symbols) + " symbols");
    std::optional<std::string> first_failure;
    for (const auto& [unit, distinct] : {std::pair(64, true), std::pair(8, false), std::pair(4096, false)}) {
      Sample sample = first_sample(inputs_, unit, distinct);
      algebra::Conditions needs;
      for (bool again = true; again && needs.size() < most_repairs;) {
        Recorder recorder(inputs_.shapes, sample);
        if (const std::optional<Graph> graph = try_import(recorder)) return conclude(*graph, recorder);
        again = improve(sample, recorder.algebra(), needs);
      }
      first_failure = first_failure.value_or(failure_);
      if (inputs_.symbols.empty()) break;
    }
    fail_import(first_failure.value_or(failure_));
  }

 private:
  static constexpr std::size_t most_symbols = 256, most_repairs = 12;

  /// The next sample takes the same way through the model if it can. Otherwise it meets what earlier ones did not.
  bool improve(Sample& sample, const ShadowAlgebra& algebra, algebra::Conditions& needs) {
    const std::optional<algebra::Condition>& unmet = algebra.unmet();
    if (!unmet) return false;
    if (eliminate(*unmet, sample)) return needs.clear(), true;
    needs.push_back(*unmet);
    return repair(sample, algebra.way_to_unmet()) || repair(sample, needs);
  }

  /// A front end may know an input by another name than the user does.
  std::vector<DeclaredInput> find_inputs() {
    Recorder finder;
    ImportOptions options = plain_options();
    options.symbols = &finder;
    for (const SymbolicShape& input : options_.inputs) {
      options.inputs.push_back({input.name, {}});
      for (const Expr& size : input.shape)
        options.inputs.back().shape.push_back(size.constant().value_or(1).to_int64());
    }
    try {
      static_cast<void>(import_(options));
    } catch (FoundInputs& found) {
      for (std::size_t i = 0; i < options_.inputs.size(); ++i) options_.inputs[i].name = found.given.at(i).name;
      return std::move(found.declared);
    }
    fail_import("the importer must pass its options on");
  }

  [[nodiscard]] ImportOptions plain_options() const {
    ImportOptions options{.outputs = options_.outputs,
                          .signature = options_.signature,
                          .limits = options_.limits,
                          .values = options_.values};
    for (const auto& [name, size] : options_.dims)
      if (const auto number = size.constant()) options.dims[name] = number->to_int64();
    return options;
  }

  [[nodiscard]] ImportOptions options_at(const Sample& sample) const {
    ImportOptions options = plain_options();
    for (std::size_t i = 0; i < inputs_.shapes.size(); ++i) {
      if (inputs_.as_declared[i]) continue;
      options.inputs.push_back({inputs_.shapes[i].name, {}});
      for (const Expr& size : inputs_.shapes[i].shape)
        options.inputs.back().shape.push_back(value_at(polynomial_of(size), sample).to_int64());
    }
    return options;
  }

  /// Nothing, if the model does not fit the sample or cannot be counted in full. The cause is kept.
  std::optional<Graph> try_import(Recorder& recorder) {
    const ShadowAlgebra& algebra = recorder.algebra();
    ImportOptions options = options_at(algebra.sample());
    options.symbols = &recorder;
    std::string cause;
    try {
      Graph graph = import_(options);
      const std::vector<const Node*> uncounted = graph.uncounted();
      if (uncounted.empty()) return graph;
      cause = "there is no formula, as node " + in_quotes(uncounted[0]->name) +
              " cannot be counted: " + uncounted[0]->uncounted;
      if (!algebra.unmet()) refuse_file(cause);
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      cause = error.message();
      if (algebra.unmet())
        cause = refusal(*algebra.unmet());
      else if (!algebra.sample().empty())
        cause += " (tried with " + sample_text(algebra.sample()) + ")";
    }
    failure_ = std::move(cause);
    return std::nullopt;
  }

  /// Replaces a symbol that the model requires to equal a sum of others.
  bool eliminate(const algebra::Condition& equation, Sample& sample) {
    const std::optional<Substitution> solution = solved(equation.test);
    if (!solution) return false;
    for (SymbolicShape& input : inputs_.shapes)
      for (Expr& size : input.shape) size = ExprParts{polynomial_of(substitute(size, {*solution}))}.whole();
    inputs_.symbols.erase(solution->name);
    std::erase_if(sample, [&](const Binding& each) { return each.name == solution->name; });
    equations_.push_back(equation);
    equations_.back().test = {algebra::Relation::equal, polynomial_of(symbol(solution->name)),
                              polynomial_of(solution->value)};
    return true;
  }

  static std::string refusal(const algebra::Condition& condition) {
    const std::vector<std::string> names = symbols_of(condition.test);
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
    const std::string cure = names.size() == 1 ? "; give " + list + " a number" : "; give numbers to " + list;
    if (condition.rule == fixing_rule)
      return condition.layer + " fixes the size, as it can be counted only for a known " + text_of(condition.test.a) +
             cure;
    return condition.layer + " fixes the size, as it needs " + text_of(condition.test) + cure;
  }

  ImportedFormula conclude(const Graph& graph, const Recorder& recorder) {
    for (std::size_t i = declared_count_; i < inputs_.shapes.size(); ++i)
      if (recorder.left_unused(inputs_.shapes[i].name))
        fail_import("the shape of " + in_quotes(inputs_.shapes[i].name) + " depends on data, and must be numbers");
    const ShadowAlgebra& algebra = recorder.algebra();
    Sample other = algebra.sample();
    if (const algebra::Condition* pin = move_away(other, algebra.conditions())) fail_import(refusal(*pin));

    algebra::Conditions conditions = equations_;
    conditions.insert(conditions.end(), algebra.conditions().begin(), algebra.conditions().end());
    const auto required = std::make_shared<const algebra::Conditions>(without_implied_limits(std::move(conditions)));
    const auto [flops, macs] = recorder.sums(graph);
    ImportedFormula formula{.model = graph.name(),
                            .inputs = inputs_.shapes,
                            .outputs = recorder.outputs(),
                            .flops = ExprParts{flops, required}.whole(),
                            .macs = ExprParts{macs, required}.whole(),
                            .params = ExprParts{recorder.params(graph), required}.whole()};
    // A plain import at other sizes is a cheap check on every mapping that the file uses.
    const Graph second = import_(options_at(other));
    verify(formula, graph, algebra.sample());
    verify(formula, second, other);
    for (const std::string& note : graph.notes()) {
      const bool general = std::ranges::count(second.notes(), note) > 0;
      formula.notes.push_back(general ? note : "with " + sample_text(algebra.sample()) + ", " + note);
    }
    if (algebra.used_reals())
      formula.notes.emplace_back("sizes that the file works out in floating point are taken to stay below 2^24");
    return formula;
  }

  static void verify(const ImportedFormula& formula, const Graph& graph, const Sample& sample) {
    const Total total = graph.total();
    if (!total.complete || evaluate(formula.flops, sample) != total.flops() ||
        evaluate(formula.macs, sample) != total.macs || evaluate(formula.params, sample) != total.params)
      fail_import("there is no formula: the one that was found differs from the count with " + sample_text(sample));
  }

  const ImportFunction& import_;
  FormulaOptions options_;
  SymbolicInputs inputs_;
  std::size_t declared_count_ = 0;
  algebra::Conditions equations_;
  std::string failure_;
};

template <class Deferred>
ImportedFormula formula_of_import(const ImportFunction& import, const FormulaOptions& options) {
  try {
    return FormulaSearch<Deferred>(import, options).run();
  } catch (const FoundConfig& found) {
    return formula_of_config<Later<Expr, Deferred>>(found.config, options);
  }
}

}  // namespace flopwise::detail
