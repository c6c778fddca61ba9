#pragma once

#include <cstddef>
#include <utility>

#include "flopwise/model/call.hpp"

namespace flopwise {
namespace detail {

template <std::size_t Index, class Layer>
struct Slot {
  Layer layer;  // no initializer, or asking whether a Sequential has a default constructor would not compile
};

template <class Indices, class... Layers>
struct Slots;
template <std::size_t... Indices, class... Layers>
struct Slots<std::index_sequence<Indices...>, Layers...> : Slot<Indices, Layers>... {};

template <std::size_t Index, class Layer>
FLOPWISE_INLINE constexpr const Layer& layer_at(const Slot<Index, Layer>& slot) {
  return slot.layer;
}

}  // namespace detail

/// Layers applied one after another. It is itself a model; the first layer may take several inputs.
template <class... Layers>
class Sequential {
 public:
  constexpr Sequential() = default;
  FLOPWISE_INLINE constexpr Sequential(Layers... layers) requires(sizeof...(Layers) > 0)
      : slots_{{std::move(layers)}...} {}

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    return from<0>(xs...);
  }

 private:
  template <std::size_t Index, class X, class... Rest>
  FLOPWISE_INLINE constexpr auto from(const X& x, const Rest&... rest) const {
    if constexpr (Index == sizeof...(Layers))
      return x;
    else
      return from<Index + 1>(call(detail::layer_at<Index>(slots_), x, rest...));
  }

  detail::Slots<std::index_sequence_for<Layers...>, Layers...> slots_;
};

template <class... Layers>
Sequential(Layers...) -> Sequential<Layers...>;

namespace detail {

template <class Layer>
struct Repeated {
  Dim times;
  Layer layer;

  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(X x) const {
    require(x, times >= 0, "a layer cannot be repeated {0} times", times);
    for (Dim done = 0; done < times && x.ok(); ++done) x = call(layer, x);
    return x;
  }
};

}  // namespace detail

/// A layer applied `times` times in a row, each time with weights of its own unless it is shared.
template <class Layer>
FLOPWISE_INLINE constexpr auto repeat(Size<Dim> times, Layer layer) {
  return detail::Repeated<Layer>{times, std::move(layer)};
}

namespace typed {

/// `repeat`, spelled in types.
template <Dim Times, class Layer>
struct Repeat : detail::Repeated<Layer> {
  constexpr Repeat() : detail::Repeated<Layer>{Times, Layer{}} {}
};

}  // namespace typed
}  // namespace flopwise
