// Limits on a model.
#pragma once

#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "flopwise/model/assess.hpp"
#include "flopwise/model/counting.hpp"
#include "flopwise/search/knob.hpp"

namespace flopwise {

template <class... Ms>
class MeasuredBudget;

/// Limits that a model must keep all at once. One that is not set does not apply; reaching a limit is within it.
struct Budget {
  std::optional<Count> flops{};
  std::optional<Count> macs{};
  std::optional<Count> params{};
  std::optional<Count> weight_bytes{};  ///< What flash must hold.
  std::optional<Count> peak_memory{};   ///< Bytes of activations; see `peak_memory`.
  MemoryOptions memory{};
  std::optional<Count> total_memory{};  ///< Weights, state and the peak of activations together.

  /// This budget and a limit on a measure: `budget.limit("seconds", TimeOn(device), 0.02)`. Calls can be chained.
  /// The name is only viewed, so give a literal.
  template <Measure M>
  [[nodiscard]] constexpr MeasuredBudget<M> limit(const char* name, M measure, const detail::ResultOf<M>& most) const;
};

/// How a model stands against a budget.
struct BudgetCheck {
  Cost cost{};
  std::optional<Count> peak_memory{};  ///< Given if memory has a limit and the limits on the cost are kept.
  std::string_view exceeded{};         ///< The name of the first limit that is passed; empty if none is.

  [[nodiscard]] constexpr bool fits() const { return exceeded.empty(); }
};

/// The same for a budget with measures. It always has the `peak_memory`.
template <class... Values>
struct MeasuredBudgetCheck : BudgetCheck {
  std::tuple<Values...> values{};  ///< The result of each measure, in the order of their limits.
};

namespace detail {

FLOPWISE_INLINE constexpr void hold(BudgetCheck& check, std::string_view name, const std::optional<Count>& limit,
                                    const Count& used) {
  if (check.fits() && limit && used > *limit) check.exceeded = name;
}

FLOPWISE_INLINE constexpr void hold_cost(BudgetCheck& check, const Budget& budget) {
  if (budget.flops) hold(check, "flops", budget.flops, check.cost.flops());
  hold(check, "macs", budget.macs, check.cost.macs);
  hold(check, "params", budget.params, check.cost.params);
  hold(check, "weight_bytes", budget.weight_bytes, check.cost.weight_bytes);
}

template <class... Values>
FLOPWISE_INLINE constexpr void hold_memory(BudgetCheck& check, const Budget& budget,
                                           const Assessment<Values...>& found) {
  check.peak_memory = std::optional(found.peak_memory);
  hold(check, "peak_memory", budget.peak_memory, found.peak_memory);
  if (budget.total_memory) hold(check, "total_memory", budget.total_memory, found.total_memory());
}

template <class Value>
struct MeasureLimit {
  std::string_view name;
  Value most;
};

}  // namespace detail

/// A budget with limits on measures, as `Budget::limit` makes it.
template <class... Ms>
class MeasuredBudget {
 public:
  using Check = MeasuredBudgetCheck<detail::ResultOf<Ms>...>;

  constexpr MeasuredBudget(const Budget& budget, Ms... measures, detail::MeasureLimit<detail::ResultOf<Ms>>... limits)
      : budget_(budget), measures_(std::move(measures)...), limits_(limits...) {
    measures_.memory = budget.memory;
  }

  /// This budget and one more limit.
  template <Measure M>
  [[nodiscard]] constexpr MeasuredBudget<Ms..., M> limit(const char* name, M measure,
                                                         const detail::ResultOf<M>& most) const {
    if (name == nullptr || *name == 0) detail::fail("a limit needs a name");
    // NOLINTNEXTLINE(misc-redundant-expression)
    if (!(most <= most)) detail::fail("a limit is not a number");
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return MeasuredBudget<Ms..., M>(budget_, get<Index>(measures_.list)..., std::move(measure),
                                      get<Index>(limits_)..., detail::MeasureLimit<detail::ResultOf<M>>{name, most});
    }
    (std::index_sequence_for<Ms...>{});
  }

  [[nodiscard]] constexpr const Budget& budget() const { return budget_; }
  [[nodiscard]] constexpr const Measures<Ms...>& measures() const { return measures_; }

  /// Holds what `assess` gave for `measures()` against the limits. A result that is not a number passes its limit.
  FLOPWISE_INLINE constexpr Check judge(const detail::AssessmentBy<Ms...>& found) const {
    Check check{{found.cost}, found.values};
    detail::hold_cost(check, budget_);
    detail::hold_memory(check, budget_, found);
    detail::for_each_in_tuples(
        [&](const auto& value, const auto& allowed) FLOPWISE_INLINE_LAMBDA {
          if (check.fits() && !(value <= allowed.most)) check.exceeded = allowed.name;
        },
        check.values, limits_);
    return check;
  }

 private:
  Budget budget_;
  Measures<Ms...> measures_;
  std::tuple<detail::MeasureLimit<detail::ResultOf<Ms>>...> limits_;
};

template <Measure M>
constexpr MeasuredBudget<M> Budget::limit(const char* name, M measure, const detail::ResultOf<M>& most) const {
  return detail::Later<MeasuredBudget<>, detail::DeferredBy<M>>(*this).limit(name, std::move(measure), most);
}

/// Holds a model against a budget, in one pass. A model that breaks a rule gives the error as a value, as in
/// `try_cost`.
template <class Model, ModelInput... Inputs>
constexpr Result<BudgetCheck> check_budget(const Budget& budget, Model&& model, const Inputs&... inputs) {
  if (!budget.peak_memory && !budget.total_memory) {
    const Result<Cost> counted = try_cost(model, inputs...);
    if (!counted) return counted.error();
    BudgetCheck check{*counted};
    detail::hold_cost(check, budget);
    return check;
  }
  const auto found = try_assess(Measures<>().with(budget.memory), model, inputs...);
  if (!found) return found.error();
  BudgetCheck check{found->cost};
  detail::hold_cost(check, budget);
  if (check.fits()) detail::hold_memory(check, budget, *found);
  return check;
}

/// The same for a budget with measures, which gives a `MeasuredBudgetCheck`.
template <class... Ms, class Model, ModelInput... Inputs>
constexpr Result<typename MeasuredBudget<Ms...>::Check> check_budget(const MeasuredBudget<Ms...>& budget, Model&& model,
                                                                     const Inputs&... inputs) {
  const auto found = try_assess(budget.measures(), model, inputs...);
  if (!found) return found.error();
  return budget.judge(*found);
}

}  // namespace flopwise
