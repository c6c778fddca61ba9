// The recorder that sums formulas.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/model/run.hpp"
#include "flopwise/model/share.hpp"
#include "flopwise/symbolic/checker.hpp"
#include "flopwise/symbolic/evaluate.hpp"

namespace flopwise {
namespace detail {

class FormulaRecorder {
 public:
  using Dimension = Expr;
  using Id = NoId;
  static constexpr bool inlined = false;

  Context context;

  [[nodiscard]] static constexpr bool failed() { return false; }
  [[nodiscard]] Checker<Expr> checker() { return Checker<Expr>(findings_); }

  template <class T, class List>
  void refuse(const T& op, const List& in, const Checker<Expr>& /*check*/) {
    refuse(op_name(op), Specs<Expr>(in));
  }

  template <class Rule, class List>
  void accept(const Rule& rule, const List& in) {
    keep_open(op_name(rule), Specs<Expr>(in));
  }

  static Id input(const TensorSpec<Expr>& /*spec*/) { return {}; }
  static void output(Id /*id*/) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  void record(const T& op, const In& in, const InIds& /*in_ids*/, const Out& out, OutIds& /*out_ids*/) {
    const auto own = weight_totals<Expr>(op, Specs<Expr>(in), context.precision, context.frozen);
    add(op_name(op), Specs<Expr>(in), measure(op, Specs<Expr>(in), Specs<Expr>(out), own));
  }

  std::size_t new_share() { return shares_.add(); }
  std::size_t enter_share(std::size_t id) { return shares_.enter(id); }
  void leave_share(std::size_t id, std::size_t outer) {
    const auto& entry = shares_.leave(id, outer);
    if (!checker().equal(entry.seen, entry.first, share_mismatch)) refuse("shared layer", {});
    keep_open("shared layer", {});
  }

  [[nodiscard]] Formula finish() && {
    const Expr required = ExprParts{{}, std::make_shared<const algebra::Conditions>(std::move(conditions_))}.whole();
    Formula::for_each_field([&](const char*, Expr& field) { field += required; }, total_);
    return total_;
  }

 private:
  void add(std::string_view layer, Specs<Expr> in, Formula cost) {
    keep_open(layer, in);
    shares_.discount(cost);
    total_ += cost;
  }

  void place(algebra::Condition& condition, std::string_view layer, Specs<Expr> in) const {
    condition.layer = locate({}, layer, {}, context.scope).path();
    for (const TensorSpec<Expr>& spec : in) {
      condition.inputs.emplace_back();
      for (const Expr& size : spec.shape) condition.inputs.back().push_back(polynomial_of(size));
    }
  }

  void keep_open(std::string_view layer, Specs<Expr> in) {
    for (algebra::Condition& condition : findings_.open) {
      place(condition, layer, in);
      keep(conditions_, std::move(condition));
    }
    findings_.open.clear();
  }

  [[noreturn]] void refuse(std::string_view layer, Specs<Expr> in) const {
    algebra::Condition condition = findings_.broken.value_or(algebra::Condition{});
    place(condition, layer, in);
    if (findings_.broken) fail(condition.message());
    fail(locate(findings_.violation, layer, {}, context.scope).message() + condition.inputs_text());
  }

  Findings findings_;
  algebra::Conditions conditions_;
  ShareBook<Expr> shares_;
  Formula total_;
};

}  // namespace detail

/// What a model costs, as closed formulas in the symbols among its sizes and its inputs' shapes: `formula(model,
/// Shape{symbol("batch"), 3, 224, 224}).macs`. A rule that is broken whatever the symbols are throws `Error`; one that
/// depends on them stays with each field, and `evaluate` checks it.
///
/// Kernel sizes, strides, ranks and depths cannot be symbols. A model that branches on a symbolic size is an error. A
/// formula does not enforce the limit of 2^63 elements in a tensor.
template <class Model, ModelInput... Inputs>
[[nodiscard]] Formula formula(Model&& model, const Inputs&... inputs) {
  detail::FormulaRecorder recorder;
  detail::run_model(recorder, model, inputs...);
  return std::move(recorder).finish();
}

}  // namespace flopwise
