// Counting a model without keeping a graph: at compile time, or in a search loop.
#pragma once

#include <optional>

#include "flopwise/core/result.hpp"
#include "flopwise/model/run.hpp"
#include "flopwise/model/tally.hpp"

namespace flopwise {
namespace detail {

template <bool Throws, bool MacsOnly, class Model, class... Inputs>
FLOPWISE_STAGE constexpr Cost run_tally(std::optional<Fault>* kept, Model& model, const Inputs&... inputs) {
  ExactSlot exact;
  Tally<Throws, MacsOnly> tally(exact, kept);
  run_model(tally, model, inputs...);
  return tally.failed() ? Cost{} : tally.total();
}

struct ShapesOnly : Recording<true>, IgnoresShares {
  using Id = NoId;

  static constexpr Id input(const TensorSpec<>& /*spec*/) { return {}; }
  static constexpr void output(Id /*id*/) {}
  static constexpr void record(const auto&... /*op_and_tensors*/) {}
};

template <class T>
concept FixedSize = requires {
  std::tuple_size<T>::value;
};

}  // namespace detail

/// What a model, or a single op, costs on inputs of these shapes. It counts every op that the model applies,
/// whether or not that feeds an output. A broken rule stops the compiler, or at run time throws `Error`.
template <class Model, ModelInput... Inputs>
[[nodiscard]] FLOPWISE_FLATTEN constexpr Cost cost(Model&& model, const Inputs&... inputs) {
  return detail::run_tally<true, false>(nullptr, model, inputs...);
}

/// `cost` for a search, which meets invalid candidates all the time: the first error is returned, and nothing is
/// thrown or allocated for it.
template <class Model, ModelInput... Inputs>
FLOPWISE_FLATTEN constexpr Result<Cost> try_cost(Model&& model, const Inputs&... inputs) {
  return detail::keeping_fault<Cost>([&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
    return detail::run_tally<false, false>(kept, model, inputs...);
  });
}

/// `cost(...).macs` alone, with every shape check, in less time.
template <class Model, ModelInput... Inputs>
[[nodiscard]] FLOPWISE_FLATTEN constexpr Count count_macs(Model&& model, const Inputs&... inputs) {
  return detail::run_tally<true, true>(nullptr, model, inputs...).macs;
}

/// `count_macs`, with the error as a value.
template <class Model, ModelInput... Inputs>
FLOPWISE_FLATTEN constexpr Result<Count> try_count_macs(Model&& model, const Inputs&... inputs) {
  return detail::keeping_fault<Count>([&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
    return detail::run_tally<false, true>(kept, model, inputs...).macs;
  });
}

/// `cost`, spelled in types: `cost_v<Net, Extents<1, 3, 224, 224>>`.
template <class Model, class... Inputs>
inline constexpr Cost cost_v = cost(Model{}, Inputs{}...);

/// The shape of a model's output. For several outputs, a list of their shapes: a `std::array` if the model returns
/// an array, pair or tuple of handles, else a `SmallVector`.
template <class Model, ModelInput... Inputs>
[[nodiscard]] constexpr auto output_shape(Model&& model, const Inputs&... inputs) {
  detail::ShapesOnly recorder;
  const auto outputs = detail::run_model(recorder, model, inputs...);
  using Outputs = std::remove_const_t<decltype(outputs)>;
  if constexpr (TensorHandle<Outputs>) {
    return outputs.shape();
  } else if constexpr (detail::FixedSize<Outputs>) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return std::array{get<Index>(outputs).shape()...};
    }
    (std::make_index_sequence<std::tuple_size<Outputs>::value>{});
  } else {
    SmallVector<detail::Later<Shape<>, detail::DeferredBy<Model>>> shapes;
    detail::for_each_output(outputs, [&](const auto& output) { shapes.push_back(output.shape()); });
    return shapes;
  }
}

}  // namespace flopwise
