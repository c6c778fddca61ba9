// Named regions in users' own code, and what each of them executes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/eigen/tracked.hpp"

namespace flopwise {

/// Executed arithmetic, in terms that are the same for each of Eigen's ways to compute a product.
struct ArithmeticCounts {
  Count macs{};        ///< The multiplications of contractions.
  Count multiplies{};  ///< All others.
  Count additions{};   ///< All of them, those of contractions too: k - 1 for a dot product of length k.
  Count divides{};
  Count compares{};
  Count transcendentals{};

  /// Each field with the word for it. Not part of the interface.
  static constexpr auto kinds() {
    return std::array{std::pair{"MACs", &ArithmeticCounts::macs},
                      std::pair{"multiplies", &ArithmeticCounts::multiplies},
                      std::pair{"additions", &ArithmeticCounts::additions},
                      std::pair{"divides", &ArithmeticCounts::divides},
                      std::pair{"compares", &ArithmeticCounts::compares},
                      std::pair{"transcendentals", &ArithmeticCounts::transcendentals}};
  }

  constexpr ArithmeticCounts& operator+=(const ArithmeticCounts& other) {
    for (const auto& kind : kinds()) this->*kind.second += other.*kind.second;
    return *this;
  }
  friend constexpr bool operator==(const ArithmeticCounts&, const ArithmeticCounts&) = default;
};

/// One region of a `RegionCounts`.
struct RegionCount {
  std::string path{};  ///< The names from the top down, joined by "/". It is empty for the code outside all regions.
  ArithmeticCounts own{};  ///< Of all its visits, without the regions inside it.
};

namespace detail {

inline constexpr const char* top_level_name = "(top level)";

inline bool is_within(std::string_view path, std::string_view outer) {
  return outer.empty() || (path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '/'));
}

}  // namespace detail

/// What `count_regions` found.
struct RegionCounts {
  std::vector<RegionCount> regions{};  ///< In the order of their first visits, after the code outside them.

  /// The work of a region and those inside it, or by default of all the code. A path that is no region is an error.
  [[nodiscard]] ArithmeticCounts total(std::string_view path = {}) const {
    ArithmeticCounts sum;
    bool found = false;
    for (const RegionCount& region : regions) {
      if (!detail::is_within(region.path, path)) continue;
      sum += region.own;
      found = true;
    }
    if (!found) detail::fail("the code has no region \"" + std::string(path) + "\"");
    return sum;
  }
};

namespace detail {

// The own work of a region or a scope.
struct ObservedPart {
  std::string path{};
  Observed work{};
};

// While it lives, it books what this thread does to the region that is open.
class RegionLog {
 public:
  RegionLog() : outer_(std::exchange(innermost, this)) {}
  RegionLog(const RegionLog&) = delete;
  RegionLog& operator=(const RegionLog&) = delete;
  ~RegionLog() { innermost = outer_; }

  static RegionLog* current() { return innermost; }

  // Returns the region to go back to.
  std::uint32_t enter(std::string_view name) {
    const std::string& outer = regions_[open_].path;
    std::string path = outer + (outer.empty() || name.empty() ? "" : "/") + std::string(name);
    const auto [entry, is_new] = numbers_.emplace(path, static_cast<std::uint32_t>(regions_.size()));
    if (is_new) regions_.push_back({std::move(path), {}});
    return go_to(entry->second);
  }

  std::uint32_t go_to(std::uint32_t region) {
    regions_[open_].work += tracker_.take(region);
    return std::exchange(open_, region);
  }

  std::vector<ObservedPart> finish() && {
    go_to(0);
    if (tracker_.missed_some())
      fail(
          "another thread computed with flopwise::Tracked meanwhile, and its work cannot be counted: "
          "run the code in one thread");
    if (!tracker_.used()) fail("the code did no arithmetic on flopwise::Tracked: give it that scalar type");
    return std::move(regions_);
  }

 private:
  static inline thread_local RegionLog* innermost = nullptr;

  RegionLog* outer_;
  Tracker tracker_;
  std::vector<ObservedPart> regions_{ObservedPart{}};
  std::map<std::string, std::uint32_t> numbers_{{"", 0}};
  std::uint32_t open_ = 0;
};

template <class Code>
std::vector<ObservedPart> observe_regions(Code& code) {
  RegionLog log;
  count_operations(code);
  return std::move(log).finish();
}

inline ArithmeticCounts arithmetic_of(const Operations& done, Count macs) {
  return {macs, done.multiplies - macs, done.adds, done.divides, done.compares, done.transcendentals};
}

}  // namespace detail

/// Names the rest of a block of code that computes in the scalar `S`: `const Region<S> encoder("encoder");`. Regions
/// nest as scopes do, and `Region<S>("block", 2)` is named "block2". Unless `S` is `Tracked`, one compiles to nothing.
template <class S>
class [[maybe_unused]] Region {
 public:
  [[nodiscard]] constexpr explicit Region(std::string_view /*name*/, Dim /*index*/ = -1) {}
};

template <>
class Region<Tracked> {
 public:
  [[nodiscard]] explicit Region(std::string_view name, Dim index = -1) {
    if (log_ != nullptr) outer_ = log_->enter(std::string(name) + (index < 0 ? "" : std::to_string(index)));
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() {
    if (log_ != nullptr && log_ == detail::RegionLog::current()) log_->go_to(outer_);
  }

 private:
  detail::RegionLog* log_ = detail::RegionLog::current();
  std::uint32_t outer_ = 0;
};

/// Runs `code()`, which computes with `Tracked`, and gives the arithmetic of each of its regions. A multiplication is a
/// MAC if it ends in a sum of three products or more. An addition to zero is left out only where it starts a sum of
/// products. Make weights and state before the call.
template <class Code>
[[nodiscard]] RegionCounts count_regions(Code&& code) {
  RegionCounts counts;
  for (auto& [path, work] : detail::observe_regions(code))
    counts.regions.push_back({std::move(path), detail::arithmetic_of(work.operations, work.macs)});
  return counts;
}

}  // namespace flopwise
