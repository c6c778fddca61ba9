// Remembering blocks from one candidate to the next.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "flopwise/search/budget.hpp"
#include "flopwise/search/remembering.hpp"

namespace flopwise {

/// A table of the blocks that `keyed` marks, for one set of `Measures` or one budget. Pass it in their place to
/// `assess`, `try_assess` or `check_budget`: a block is then worked out once for each input shape, and looked up after.
/// The results equal those without a memo, and sums of floating-point numbers do so to rounding.
///
/// It takes no lock: give each thread a memo of its own. A copy starts with no blocks.
template <class Plan>
class BlockMemo {
 public:
  explicit BlockMemo(Plan plan, const BlockMemoOptions& options = {}) : plan_(std::move(plan)), table_(options) {}

  /// The measures or the budget.
  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// How many blocks it knows.
  [[nodiscard]] std::size_t size() const { return table_.size(); }

  /// How often a block had to run. If that stays far above `size()`, some block cannot be remembered.
  [[nodiscard]] std::size_t misses() const { return table_.runs; }

  /// `assess`, with blocks looked up.
  template <class Model, ModelInput... Inputs>
  [[nodiscard]] FLOPWISE_FLATTEN friend auto assess(BlockMemo& memo, Model&& model, const Inputs&... inputs) {
    return memo.template run<true>(nullptr, memo.measures(), model, inputs...);
  }

  /// `try_assess`, with blocks looked up.
  template <class Model, ModelInput... Inputs>
  FLOPWISE_FLATTEN friend auto try_assess(BlockMemo& memo, Model&& model, const Inputs&... inputs) {
    const auto run = [&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
      return memo.template run<false>(kept, memo.measures(), model, inputs...);
    };
    return detail::keeping_fault<decltype(run(nullptr))>(run);
  }

  /// `check_budget`, with blocks looked up.
  template <class Model, ModelInput... Inputs>
  FLOPWISE_FLATTEN friend auto check_budget(BlockMemo& memo, Model&& model, const Inputs&... inputs) {
    const auto run = [&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
      return memo.plan().judge(memo.template run<false>(kept, memo.measures(), model, inputs...));
    };
    return detail::keeping_fault<decltype(run(nullptr))>(run);
  }

 private:
  [[nodiscard]] const auto& measures() const {
    if constexpr (requires { plan_.measures(); })
      return plan_.measures();
    else
      return plan_;
  }

  template <bool Throws, class... Ms, class Model, class... Inputs>
  FLOPWISE_STAGE auto run(std::optional<Fault>* kept, const Measures<Ms...>& chosen, Model& model,
                          const Inputs&... inputs) {
    using Recorder = detail::Remembering<Throws, Ms...>;
    typename Recorder::Storage storage;
    Recorder recorder(table_, storage, chosen, sizeof...(Inputs), kept);
    return detail::run_measures(recorder, chosen, model, inputs...);
  }

  Plan plan_;
  detail::BlockTable table_;
};

BlockMemo(const Budget&, const BlockMemoOptions& = {})->BlockMemo<MeasuredBudget<>>;

}  // namespace flopwise
