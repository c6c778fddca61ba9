// Appends to a sequence without copying all of it, so that a loop which fills one takes linear time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "flopwise/import/lower/lowering.hpp"

namespace flopwise::detail {

/// The levels of packs in an item of a sequence: 0 for a tensor.
inline int pack_depth(const Value& item) { return item.is_sequence() ? 1 + pack_depth(item.items()[0]) : 0; }

/// The result is packed: runs of its items are sequences of their own, which longer ones share. Only `append_item`,
/// `sequence_length` and `unpacked` may look into it.
inline Value append_item(const Value& sequence, const Value& item) {
  constexpr std::ptrdiff_t pack_size = 16;
  if (item.is_sequence()) throw Uncountable("sequences of sequences are not supported");
  Lowering& lowering = sequence.lowering();
  Values items = sequence.items();
  lowering.spend_bytes(items.size() * sizeof(Value));
  items.push_back(item);
  while (std::ssize(items) >= pack_size && pack_depth(items.end()[-pack_size]) == pack_depth(items.back())) {
    const auto first = items.end() - pack_size;
    Value pack({.lowering = &lowering, .items = Values(first, items.end())});
    items.erase(first, items.end());
    items.push_back(std::move(pack));
  }
  return Value({.lowering = &lowering, .items = std::move(items)});
}

inline std::size_t sequence_length(const Value& sequence) {
  const auto length_of = [](const Value* item) {
    std::size_t length = 1;
    for (; item->is_sequence(); item = item->items().data()) length *= item->items().size();
    return length;
  };
  std::size_t length = 0;
  for (const Value& item : sequence.items()) length += length_of(&item);
  return length;
}

inline void collect_items(const Value& value, Values& into) {
  if (!value.is_sequence()) return into.push_back(value);
  for (const Value& item : value.items()) collect_items(item, into);
}

/// A sequence with its tensors as its items. Any other value is given back.
inline Value unpacked(const Value& value) {
  if (!value || !value.is_sequence() || std::ranges::none_of(value.items(), &Value::is_sequence)) return value;
  Values items;
  collect_items(value, items);
  return value.lowering().sequence(std::move(items));
}

}  // namespace flopwise::detail
