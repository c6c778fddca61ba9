#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace flopwise::detail {

/// A hash map from names, in two flat arrays. `std::unordered_map` would add a tenth to the core's compile time, and
/// its list nodes would double the time of a large import. Adding a name invalidates pointers to the values.
/// By default the names' text must outlive the map; with `std::string` as the `Key`, the map keeps a copy.
template <class T, class Key = std::string_view>
class NameMap {
 public:
  using Entry = std::pair<Key, T>;

  void reserve(std::size_t count) {
    entries_.reserve(count);
    make_room(count);
  }

  [[nodiscard]] const T* find(std::string_view name) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[position(name, hash_of(name))];
    return slot.entry == 0 ? nullptr : &entries_[slot.entry - 1].second;
  }
  [[nodiscard]] T* find(std::string_view name) { return const_cast<T*>(std::as_const(*this).find(name)); }
  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != nullptr; }

  /// False, and changes nothing, if the name is there already.
  bool add(std::string_view name, T value) {
    make_room(entries_.size() + 1);
    const std::uint32_t hash = hash_of(name);
    Slot& slot = slots_[position(name, hash)];
    if (slot.entry != 0) return false;
    entries_.emplace_back(name, std::move(value));
    slot = {hash, static_cast<std::uint32_t>(entries_.size())};
    return true;
  }

  /// In the order of adding.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  struct Slot {
    std::uint32_t hash = 0, entry = 0;  // entries count from 1; 0 is a free slot
  };

  static std::uint32_t hash_of(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>{}(name));
  }

  [[nodiscard]] std::size_t position(std::string_view name, std::uint32_t hash) const {
    for (std::size_t at = hash;; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.entry == 0 || (slot.hash == hash && entries_[slot.entry - 1].first == name)) return at;
    }
  }

  /// Keeps at least half of the slots free, and their number a power of two.
  void make_room(std::size_t count) {
    if (2 * count <= slots_.size()) return;
    std::size_t size = 16;
    while (size < 2 * count) size *= 2;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size)))
      if (slot.entry != 0) slots_[position(entries_[slot.entry - 1].first, slot.hash)] = slot;
  }

  std::vector<Slot> slots_;
  std::vector<Entry> entries_;
};

}  // namespace flopwise::detail
