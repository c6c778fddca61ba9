// Runs the rules of each op that an import applies on symbols too, and adds up the formulas.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/formula/algebra.hpp"
#include "flopwise/import/lower/symbols.hpp"
#include "flopwise/ops/builtin.hpp"
#include "flopwise/symbolic/checker.hpp"

namespace flopwise::detail {

/// Lists the elements of each weight that an op declares.
struct WeightElements {
  std::vector<Expr> each;

  void param(const char* /*name*/, const Shape<Expr>& shape) { each.push_back(shape.elements()); }
  void bias(const char* name, const Shape<Expr>& shape) { param(name, shape); }
  void buffer(const char* name, const Shape<Expr>& shape) { param(name, shape); }
  void state(const char* name, const Shape<Expr>& shape) { param(name, shape); }
};

/// Ends an import that was only to find the file's inputs. It is no `Error`, so that no importer catches it.
struct FoundInputs {
  std::vector<DeclaredInput> declared;
  std::vector<InputShape> given;
};

// A template, so that only a program which asks for a file's formula compiles every op on `Expr`.
template <class Deferred = void>
class SymbolRecorder final : public Symbols {
  using Polynomial = algebra::Polynomial;

 public:
  /// One that throws `FoundInputs`.
  SymbolRecorder() : algebra_({}), finds_inputs_(true) {}
  SymbolRecorder(const std::vector<SymbolicShape>& inputs, Sample sample) : algebra_(std::move(sample)) {
    for (const SymbolicShape& input : inputs)
      if (const Lengths shape = lengths_of(input.shape); shape.vary()) inputs_.emplace(input.name, shape);
  }
  SymbolRecorder(const SymbolRecorder&) = delete;
  SymbolRecorder& operator=(const SymbolRecorder&) = delete;
  ~SymbolRecorder() = default;

  [[nodiscard]] const ShadowAlgebra& algebra() const { return algebra_; }
  [[nodiscard]] const std::vector<SymbolicShape>& outputs() const { return outputs_; }

  /// Whether that shape has symbols, and no input of the graph took it.
  [[nodiscard]] bool left_unused(const std::string& name) const {
    return inputs_.contains(name) && !taken_.contains(name);
  }

  struct Sums {
    Polynomial flops, macs;
  };
  /// Nodes without a mark cost the same at all sizes.
  [[nodiscard]] Sums sums(const Graph& graph) const {
    Count flops = 0, macs = 0;
    Sums varying;
    for (const Node& node : graph.nodes()) {
      if (node.setup) continue;
      const Attribute* mark = node.attribute(mark_name);
      if (mark == nullptr) {
        flops += node.cost.flops();
        macs += node.cost.macs;
        continue;
      }
      const auto& [work, trips] = marked_.at(static_cast<std::size_t>(mark->ints.at(0)));
      const Polynomial runs = ShadowAlgebra::formula_of(trips).scaled(node.runs / trips.sample());
      varying = {varying.flops + work.flops * runs, varying.macs + work.macs * runs};
    }
    return {varying.flops + flops, varying.macs + macs};
  }

  [[nodiscard]] Polynomial params(const Graph& graph) const {
    Polynomial all = graph.total().params;
    for (const auto& [id, elements] : weights_)
      if (graph.tensor(id).role == Role::parameter && graph.tensor(id).owner != no_id)
        all = all + ShadowAlgebra::formula_of(elements) - Count(elements.sample());
    return all;
  }

  void declare(const std::vector<DeclaredInput>& inputs, const std::vector<InputShape>& given) override {
    if (finds_inputs_) throw FoundInputs{inputs, given};
  }

  void begin(const Site& site) override {
    algebra_.begin(site);
    taken_.clear();
    outputs_.clear();
    weights_.clear();
  }

  Lengths input(std::string_view name) override {
    const auto found = inputs_.find(name);
    if (found == inputs_.end()) return {};
    taken_.insert(found->first);
    return found->second;
  }

  void output(std::string_view name, const Lengths& shape) override {
    outputs_.push_back({std::string(name), {}});
    for (const Length& size : shape) outputs_.back().shape.push_back(expr_of(size));
  }

  SymbolicRun run(const AnyOp& op, const Values& inputs, std::span<const Lengths> results, Length trips) override {
    Rules rules;
    for (const Value& input : inputs) rules.in.push_back(spec_of(input.lengths(), input.sample_spec()));
    for (const Lengths& shape : results) rules.out.push_back(spec_of(shape, {}));
    if (!visit_op(Later<BuiltinOps, Deferred>{}, Node{.op = op}, [&](const auto& known) { run_rules(known, rules); }))
      run_on_numbers(op, inputs, rules);
    SymbolicRun run;
    if (!rules.fits) return run;
    for (const TensorSpec<Expr>& spec : rules.out) run.outputs.push_back(lengths_of(spec.shape));
    run.own = lengths_of(rules.own.each);
    const Work<Expr>& work = rules.work;
    const Sums once{polynomial_of(work.macs * 2 + work.adds + work.multiplies + work.divides + work.compares +
                                  work.transcendentals),
                    polynomial_of(work.macs)};
    run.has_arithmetic = !once.flops.zero();
    if (!run.has_arithmetic || (once.flops.constant() && !trips.varies())) return run;
    run.further_flops = algebra_.length_of(once.flops - value_at(once.flops, algebra_.sample()));
    run.marks.push_back({mark_name, {std::ssize(marked_)}});
    marked_.emplace_back(once, trips);
    return run;
  }

  void divert_comparisons(Lengths* margins) override { algebra_.divert_comparisons(margins); }

  Length weight_elements(TensorId weight, Length elements) override {
    return weights_.try_emplace(weight, elements).first->second;
  }

 private:
  static constexpr const char* mark_name = "flopwise.formula";

  /// What goes into an op's rules, and comes out.
  struct Rules {
    std::vector<TensorSpec<Expr>> in, out;
    WeightElements own;
    Work<Expr> work;
    bool fits = true;
  };

  static Expr expr_of(const Length& size) { return ExprParts{ShadowAlgebra::formula_of(size)}.whole(); }

  static TensorSpec<Expr> spec_of(const Lengths& lengths, const TensorSpec<>& sample) {
    TensorSpec<Expr> spec;
    for (const Length& size : lengths) spec.shape.push_back(expr_of(size));
    spec.type = sample.type;
    spec.explicit_type = sample.explicit_type;
    return spec;
  }

  template <class List>
  Lengths lengths_of(const List& sizes) {
    Lengths lengths;
    for (const Expr& size : sizes) lengths.push_back(algebra_.length_of(polynomial_of(size)));
    return lengths;
  }

  template <class T>
  void run_rules(const T& op, Rules& rules) {
    Findings findings;
    Checker<Expr> check(findings);
    if (rules.out.empty()) {
      const auto out = infer(op, check, Specs<Expr>(rules.in), {});
      rules.out.assign(out.data(), out.data() + out.size());
    } else {
      for (const TensorSpec<Expr>& spec : rules.out) check.possible(spec.shape);
    }
    settle(findings, check.ok(), rules);
    if (!rules.fits) return;
    declare_weights(op, rules.own, Specs<Expr>(rules.in));
    op.cost(rules.work, Specs<Expr>(rules.in), Specs<Expr>(rules.out));
  }

  void settle(Findings& findings, bool ok, Rules& rules) {
    for (algebra::Condition& condition : findings.open) {
      condition.layer = algebra_.place();
      rules.fits = rules.fits && algebra_.require(std::move(condition));
    }
    rules.fits = rules.fits && ok;
    for (TensorSpec<Expr>& spec : rules.out)
      for (int axis = 0; rules.fits && axis < spec.rank(); ++axis)
        spec.shape = spec.shape.with(axis, ExprParts{without_broadcast(polynomial_of(spec.shape[axis]))}.whole());
  }

  /// Sizes that broadcast are required to be equal if they are at the sample, so the simpler stands for both.
  [[nodiscard]] Polynomial without_broadcast(const Polynomial& size) const {
    const algebra::Atom* atom = size.lone_atom();
    if (atom == nullptr || atom->kind != algebra::Atom::Kind::broadcast) return size;
    const Polynomial left = without_broadcast(atom->left), right = without_broadcast(atom->right);
    if (value_at(left, algebra_.sample()) != value_at(right, algebra_.sample())) return size;
    const auto rounding = [](const Polynomial& p) {
      return std::ranges::count_if(p.terms(), [](const algebra::Term& term) {
        return !term.factors.empty() && term.factors.back()->kind != algebra::Atom::Kind::symbol;
      });
    };
    return rounding(right) < rounding(left) ? right : left;
  }

  /// A user's op is not compiled on symbols, so its inputs are fixed.
  void run_on_numbers(const AnyOp& op, const Values& inputs, Rules& rules) {
    std::vector<TensorSpec<>> in;
    for (const Value& input : inputs) in.push_back(input.spec());
    Checker<Dim> check;
    const std::vector<TensorSpec<>> out = op.rules().infer(check, in, {});
    rules.fits = check.ok();
    if (!rules.fits) return;
    for (const TensorSpec<>& spec : out) rules.out.push_back(spec_of(Dims(spec.shape.begin(), spec.shape.end()), spec));
    WeightList declared;
    op.rules().weights(declared, in);
    for (const DeclaredWeight& weight : declared.list) rules.own.each.emplace_back(weight.shape.elements());
    const BasicCost<Wide> cost = op.rules().measure(in, out, {});
    rules.work.macs = Count(cost.macs.value);
    rules.work.adds = Count(cost.flops().value) - Count(cost.macs.value) * 2;
  }

  ShadowAlgebra algebra_;
  bool finds_inputs_ = false;
  std::map<std::string, Lengths, std::less<>> inputs_;
  std::set<std::string> taken_;
  std::vector<SymbolicShape> outputs_;
  std::vector<std::pair<Sums, Length>> marked_;  ///< The work of one run, and the trips that vary among its runs.
  std::map<TensorId, Length> weights_;
};

}  // namespace flopwise::detail
