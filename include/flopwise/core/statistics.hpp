#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/count.hpp"

namespace flopwise {

/// Named counts beside those of `Cost`. One that was never added is absent, not zero.
class Statistics {
 public:
  struct Entry {
    std::string name;
    Count value;
  };

  /// Adds to the statistic of that name, which starts at zero.
  void add(std::string_view name, Count value) {
    for (Entry& entry : entries_) {
      if (entry.name != name) continue;
      entry.value += value;
      return;
    }
    entries_.push_back({std::string(name), value});
  }

  [[nodiscard]] std::optional<Count> find(std::string_view name) const {
    for (const Entry& entry : entries_)
      if (entry.name == name) return entry.value;
    return std::nullopt;
  }

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace flopwise
