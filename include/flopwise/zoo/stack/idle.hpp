// A part of a model that does not run in this step, but whose weights are in memory all the same.
#pragma once

#include "flopwise/model/share.hpp"

namespace flopwise::zoo::detail {

// Runs the shape rules, and gives the model of `anchor` a bare parameter or buffer for each weight, in the same scope.
template <class X>
struct IdleRecorder {
  using Dimension = typename X::Dimension;
  struct Id {};
  static constexpr bool inlined = false;

  X anchor;
  flopwise::detail::Context& context;  // NOLINT(*-avoid-const-or-ref-data-members): scopes are set through it

  [[nodiscard]] constexpr bool failed() const { return !anchor.ok(); }
  [[nodiscard]] constexpr auto checker() const { return anchor.recorder().checker(); }

  template <class T, class In>
  constexpr void refuse(const T& op, const In& in, const Checker<Dimension>& check) const {
    anchor.recorder().refuse(op, in, check);
  }

  template <class T, class In, class InIds, class Out, class OutIds>
  constexpr void record(const T& op, const In& in, const InIds& /*in_ids*/, const Out& /*out*/, OutIds& /*out_ids*/) {
    if constexpr (!flopwise::detail::LacksWeights<T>) op.weights(*this, Specs<Dimension>(in));
  }

  constexpr void param(const char* /*name*/, const Shape<Dimension>& shape) const { parameter(anchor, shape); }
  constexpr void bias(const char* name, const Shape<Dimension>& shape) const { param(name, shape); }
  constexpr void buffer(const char* /*name*/, const Shape<Dimension>& shape) const {
    call(Buffer<Dimension>{shape}, anchor);
  }
  static constexpr void state(const char* /*name*/, const Shape<Dimension>& /*shape*/) {}
};

// Counts the weights that `layer` would have on an input of this shape, and nothing else. Gives its result's shape.
// `anchor` is any tensor of the model.
template <class X, class Layer, class E = typename X::Dimension>
constexpr Shape<E> idle(const X& anchor, const TensorSpec<E>& input, const Layer& layer) {
  IdleRecorder<X> recorder{anchor, anchor.recorder().context};
  return call(layer, flopwise::detail::Handle<IdleRecorder<X>>{&recorder, input}).shape();
}

}  // namespace flopwise::zoo::detail
