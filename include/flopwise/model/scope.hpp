// Wrappers that set something for a part of a model: its name, its element types, whether it is trained.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "flopwise/model/call.hpp"

namespace flopwise {
namespace detail {

template <class First, class... Rest>
FLOPWISE_INLINE constexpr auto& recorder_of(const First& first, const Rest&... /*rest*/) {
  if constexpr (TensorHandle<First>) {
    return first.recorder();
  } else {
    if (std::begin(first) == std::end(first)) fail("a layer is applied to an empty range of tensors");
    return (*std::begin(first)).recorder();
  }
}

// Sets a variable until the end of the block, also if the model throws.
template <class T>
class Setting {
 public:
  FLOPWISE_INLINE constexpr Setting(T& variable, const T& value) : variable_(&variable), before_(variable) {
    variable = value;
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  FLOPWISE_INLINE constexpr ~Setting() { *variable_ = before_; }

 private:
  T* variable_;
  T before_;
};

// A std::string is owned, so that a temporary one is safe. Anything else is only viewed.
template <class Name>
using StoredName = std::conditional_t<std::is_same_v<Name, std::string>, std::string, std::string_view>;

template <class Name, class Layer>
struct Scoped {
  Name label;
  Dim index;
  SourceLine where;
  Layer layer;

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    Context& context = recorder_of(xs...).context;
    const ScopeFrame frame{label, index, where, context.scope};
    Setting<const ScopeFrame*> inside(context.scope, &frame);
    return call(layer, xs...);
  }
};

template <class Layer>
struct Typed {
  ElementTypes types;
  Layer layer;

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    Context& context = recorder_of(xs...).context;
    Setting<Precision> inside(context.precision, overridden(context.precision, types));
    return call(layer, xs...);
  }
};

template <class Layer>
struct Frozen {
  Layer layer;

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    Setting<bool> inside(recorder_of(xs...).context.frozen, true);
    return call(layer, xs...);
  }
};

// The type of a model's inputs: that of the activations, as set by the wrappers around the whole model.
template <class Model>
FLOPWISE_INLINE constexpr ElementType input_type(const Model& /*model*/, ElementType outer) {
  return outer;
}
template <class Layer>
FLOPWISE_INLINE constexpr ElementType input_type(const Typed<Layer>& model, ElementType outer) {
  return input_type(model.layer, model.types.activations.value_or(outer));
}
template <class Name, class Layer>
FLOPWISE_INLINE constexpr ElementType input_type(const Scoped<Name, Layer>& model, ElementType outer) {
  return input_type(model.layer, outer);
}
template <class Layer>
FLOPWISE_INLINE constexpr ElementType input_type(const Frozen<Layer>& model, ElementType outer) {
  return input_type(model.layer, outer);
}

}  // namespace detail

/// Names a part of a model, for reports and errors, and notes the source line. Scopes nest.
template <class Name, class Layer>
FLOPWISE_INLINE constexpr auto scope(Name name, Layer layer, SourceLine where = SourceLine::here()) {
  return detail::Scoped<detail::StoredName<Name>, Layer>{std::move(name), -1, where, std::move(layer)};
}

/// A numbered scope, which builds no string: `scope("stage", 2, layer)` is named "stage2".
template <class Name, detail::Integer Index, class Layer>
FLOPWISE_INLINE constexpr auto scope(Name name, Index index, Layer layer, SourceLine where = SourceLine::here()) {
  return detail::Scoped<detail::StoredName<Name>, Layer>{std::move(name), static_cast<Dim>(index), where,
                                                         std::move(layer)};
}

/// Sets the element types of a model or a part of it: `with_types({.weights = ElementType::int8}, layer)`.
/// Around a whole model, the activation type is also that of the inputs. No conversion is charged at the borders.
template <class Layer>
FLOPWISE_INLINE constexpr auto with_types(const ElementTypes& types, Layer layer) {
  return detail::Typed<Layer>{types, std::move(layer)};
}

/// A part of a model that is not trained: its weights count as `buffers`, and need no gradient.
template <class Layer>
FLOPWISE_INLINE constexpr auto frozen(Layer layer) {
  return detail::Frozen<Layer>{std::move(layer)};
}

}  // namespace flopwise
