#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flopwise::detail {

// A hash table from names that are not empty to values. <unordered_map> would add a tenth to the core's compile time.
template <class Value>
class NameTable {
 public:
  // The name's value, which starts as Value{}.
  Value& operator[](std::string_view name) {
    if (2 * used_ >= entries_.size()) grow();
    Entry& entry = place_of(name);
    if (entry.name.empty()) {
      entry.name = name;
      ++used_;
    }
    return entry.value;
  }

 private:
  struct Entry {
    std::string name;
    Value value{};
  };

  Entry& place_of(std::string_view name) {
    std::size_t at = std::hash<std::string_view>{}(name) % entries_.size();
    while (!entries_[at].name.empty() && entries_[at].name != name) at = (at + 1) % entries_.size();
    return entries_[at];
  }

  void grow() {
    for (Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size() + 64)))
      if (!entry.name.empty()) place_of(entry.name) = std::move(entry);
  }

  std::vector<Entry> entries_;
  std::size_t used_ = 0;
};

}  // namespace flopwise::detail
