// Running a model on a recorder: from the shapes that the user gave to its outputs.
#pragma once

#include <array>
#include <utility>

#include "flopwise/core/extents.hpp"
#include "flopwise/model/scope.hpp"

namespace flopwise {
namespace detail {

template <class D, class E>
FLOPWISE_INLINE constexpr TensorSpec<D> input_spec(const TensorSpec<E>& given, ElementType type) {
  static_assert(std::is_same_v<D, E> || std::is_same_v<E, Dim>, "symbolic sizes need formula(), not cost()");
  TensorSpec<D> spec = given.with(converted<D>(given.shape));
  if (!spec.explicit_type) spec.type = type;
  return spec;
}
template <class D, class E>
FLOPWISE_INLINE constexpr TensorSpec<D> input_spec(const Shape<E>& given, ElementType type) {
  return input_spec<D>(TensorSpec<E>(given), type);
}
template <class D, Dim... Sizes>
FLOPWISE_INLINE constexpr TensorSpec<D> input_spec(const Extents<Sizes...>& given, ElementType type) {
  return input_spec<D>(given.shape(), type);
}

}  // namespace detail

/// What describes a model's input: a `Shape`, `Extents`, or a `TensorSpec` to give its element type too.
template <class T>
concept ModelInput = requires(const T& given) {
  detail::input_spec<Dim>(given, ElementType::float32);
};

namespace detail {

struct InputRule {
  static constexpr std::string_view name = "input";

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if constexpr (!std::is_same_v<D, Dim>)
      for (const D& size : in[0].shape) check.at_least(size, D(0), "a tensor has a negative size");
    return in[0];
  }
};

template <class R>
FLOPWISE_INLINE constexpr Handle<R> open_input(R& recorder, const TensorSpec<typename R::Dimension>& spec) {
  enforce(recorder, InputRule{}, std::array{spec});
  auto usable = spec;
  if (recorder.failed()) usable.shape = usable.shape.placeholder(spec.rank());
  return {&recorder, usable, recorder.input(usable)};
}

// Visits the handles in what a model returns: a handle, or a range, pair or tuple of such.
template <class Outputs, class Visit>
FLOPWISE_INLINE constexpr void for_each_output(const Outputs& outputs, Visit&& visit) {
  if constexpr (TensorHandle<Outputs>) {
    visit(outputs);
  } else if constexpr (is_missing_return<Outputs>) {
    visit(outputs.output());
  } else if constexpr (requires { std::begin(outputs); }) {
    for (const auto& output : outputs) for_each_output(output, visit);
  } else {
    static_assert(
        requires { std::tuple_size<Outputs>::value; },
        "a model returns a tensor handle, or a range, pair or tuple of them");
    [&]<std::size_t... Index>(std::index_sequence<Index...>) { (for_each_output(get<Index>(outputs), visit), ...); }
    (std::make_index_sequence<std::tuple_size<Outputs>::value>{});
  }
}

template <class Model, class H, std::size_t... Index>
FLOPWISE_INLINE constexpr auto call_with(Model& model, const std::array<H, sizeof...(Index)>& inputs,
                                         std::index_sequence<Index...> /*indices*/) {
  return call(model, inputs[Index]...);
}

// Returns the model's outputs, after telling the recorder of them.
template <class R, class Model, class... Inputs>
FLOPWISE_INLINE constexpr auto run_model(R& recorder, Model& model, const Inputs&... given) {
  static_assert(sizeof...(Inputs) > 0, "give the model's input shape, such as Shape{1, 3, 224, 224}");
  const ElementType type = input_type(model, ElementType::float32);
  // Braces keep the inputs in order.
  std::array<Handle<R>, sizeof...(Inputs)> inputs{
      open_input(recorder, input_spec<typename R::Dimension>(given, type))...};
  auto outputs = call_with(model, inputs, std::index_sequence_for<Inputs...>{});
  for_each_output(outputs, [](const Handle<R>& output) { output.recorder().output(output.id); });
  if constexpr (is_missing_return<decltype(outputs)>)
    return outputs.output();
  else
    return outputs;
}

}  // namespace detail
}  // namespace flopwise
