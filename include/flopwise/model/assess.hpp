// Cost, peak memory and any number of measures, in one pass over a model.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "flopwise/model/measuring.hpp"

namespace flopwise {

/// What `assess` gives.
template <class... Values>
struct Assessment {
  Cost cost{};
  Count peak_memory{};             ///< Bytes of activations; see `peak_memory`.
  std::tuple<Values...> values{};  ///< The result of each measure, in their order.

  /// Weights, state and the peak of activations together.
  [[nodiscard]] constexpr Count total_memory() const { return cost.weight_bytes + cost.state_bytes + peak_memory; }

  friend bool operator==(const Assessment&, const Assessment&) = default;
};

namespace detail {

template <class... Ms>
using AssessmentBy = Assessment<ResultOf<Ms>...>;

// Runs a model on a recorder that is, or extends, a `Measuring`.
template <class Recorder, class... Ms, class Model, class... Inputs>
FLOPWISE_INLINE constexpr AssessmentBy<Ms...> run_measures(Recorder& recorder, const Measures<Ms...>& measures,
                                                           Model& model, const Inputs&... inputs) {
  static_assert(sizeof...(Inputs) <= most_measured_inputs, "a model that is assessed has at most 64 inputs");
  run_model(recorder, model, inputs...);
  if (recorder.failed()) return {};
  recorder.close();
  AssessmentBy<Ms...> found{recorder.total(), recorder.peak()};
  for_each_in_tuples([&](auto& value, const auto& measure, const auto& sum)
                         FLOPWISE_INLINE_LAMBDA { value = result_of(measure, sum, model, inputs...); },
                     found.values, measures.list, recorder.finish());
  return found;
}

template <bool Throws, class... Ms, class Model, class... Inputs>
FLOPWISE_STAGE constexpr AssessmentBy<Ms...> run_assessment(std::optional<Fault>* kept, const Measures<Ms...>& measures,
                                                            Model& model, const Inputs&... inputs) {
  using Recorder = Measuring<Throws, true, Ms...>;
  typename Recorder::Storage storage;
  Recorder recorder(storage, measures, sizeof...(Inputs), kept);
  return run_measures(recorder, measures, model, inputs...);
}

}  // namespace detail

/// A model's cost, its peak memory and the result of each measure, from one pass. Models of up to 768 tensors allocate
/// nothing. A broken rule stops the compiler, or at run time throws `Error`. A model may have at most 64 inputs.
template <class... Ms, class Model, ModelInput... Inputs>
[[nodiscard]] FLOPWISE_FLATTEN constexpr auto assess(const Measures<Ms...>& measures, Model&& model,
                                                     const Inputs&... inputs) {
  return detail::run_assessment<true>(nullptr, measures, model, inputs...);
}

/// `assess`, with the model's error as a value. What a measure throws, such as for a hole in its table, is no fault of
/// the candidate and passes through.
template <class... Ms, class Model, ModelInput... Inputs>
FLOPWISE_FLATTEN constexpr auto try_assess(const Measures<Ms...>& measures, Model&& model, const Inputs&... inputs) {
  return detail::keeping_fault<detail::AssessmentBy<Ms...>>([&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
    return detail::run_assessment<false>(kept, measures, model, inputs...);
  });
}

}  // namespace flopwise
