// A list of tensors in which one item stands for all, so that a loop which fills it need not be unrolled.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "flopwise/import/lower/stand_in_steps.hpp"

namespace flopwise::detail {

/// Whether the values of both are known, and are equal.
inline bool same_values(const Value& a, const Value& b) {
  if (!a.has_values() || !b.has_values()) return false;
  return a.facts().values == b.facts().values || a.facts().values->get() == b.facts().values->get();
}

struct TensorList {
  std::optional<Length> length{};
  std::optional<Lengths> declared{};  ///< The items' shape, if the file gives all of it.
  Value sample{};                     ///< The item last written.
  bool stacked = false;               ///< `sample` holds all the items, along its first axis.
  bool ragged = false;
  bool grows = false;
  Values components{};  ///< Of an optional.

  /// `given` is what the node that reads the list says of its items.
  [[nodiscard]] Lengths item_shape(const std::optional<Lengths>& given) const {
    if (ragged) throw Uncountable("the list's items differ in shape");
    if (is_tensor(sample)) return sample.lengths().part(stacked ? 1 : 0);
    if (!given && !declared) throw Uncountable("the shape of the list's items is not known");
    return given ? *given : *declared;
  }

  /// An item's values are kept as long as all items agree on them, for gradients read back shapes this way.
  void write(Value item, bool all_items) {
    if (is_tensor(sample) && is_tensor(item)) {
      ragged = ragged || sample.lengths().part(stacked ? 1 : 0) != item.lengths().part(all_items ? 1 : 0);
      if (!same_values(sample, item)) item = opaque(item);
    }
    if (all_items && item.rank() == 0) fail_import("a scalar cannot be split into a list");
    sample = std::move(item);
    stacked = all_items;
  }

  /// Any one item of a list that has been written.
  [[nodiscard]] Value item() const {
    if (sample.facts().list) return sample;
    const Lengths shape = item_shape({});
    return stacked ? steps::viewed(steps::narrow(opaque(steps::stand_in(sample)), 0, 0, 1), shape) : sample;
  }

  /// Items of a list that has been written, as one tensor of `shape`.
  [[nodiscard]] Value items(const Lengths& shape) const {
    if (!stacked) return steps::expand(opaque(steps::stand_in(sample)), shape);
    return identical(shape, sample.lengths()) ? sample : steps::picked(sample, shape);
  }
};

inline Value list_value(Lowering& lowering, TensorList list) {
  return Value({.lowering = &lowering, .list = std::make_shared<TensorList>(std::move(list))});
}

/// Null for any other value.
inline TensorList* list_in(const Value& value) { return value ? value.facts().list.get() : nullptr; }

inline Value with_length(const Value& list, std::optional<Length> length) {
  TensorList changed = *list_in(list);
  changed.length = length;
  return list_value(list.lowering(), std::move(changed));
}

// A list's length is forgotten in a loop that changes it, and so may be known once the loop is unrolled.

inline Length known_length(Lowering& lowering, std::optional<Length> length) {
  if (length) return *length;
  lowering.miss_values(true);
  throw Uncountable("the list's length depends on data");
}

inline Value length_value(Lowering& lowering, const TensorList& list) {
  if (list.length) return lowering.folded({}, Constant::scalar_of(*list.length), ElementType::int32);
  return opaque(steps::unforeseen(lowering, {}, ElementType::int32), true);
}

}  // namespace flopwise::detail
