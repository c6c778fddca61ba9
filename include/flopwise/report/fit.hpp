// How far a size can grow before a model no longer fits in a memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "flopwise/core/count.hpp"
#include "flopwise/core/dim.hpp"

namespace flopwise {

/// What keeps a size from growing.
enum class FitBound : std::uint8_t {
  memory,
  model,  ///< It takes no greater size, as when its table of positions ends.
  none,   ///< Even 2^30 fits, which is the greatest size that is tried.
};

/// What `largest_fitting` returns.
struct FittingSize {
  Dim size = 0;  ///< 0 if none fits.
  FitBound bound = FitBound::memory;
};

/// What fits in a memory. Each size is sought with all others as they are. One that the model lacks is absent.
struct MemoryFit {
  Count memory_bytes{};
  std::optional<FittingSize> context{};  ///< In positions, cached and new.
  std::optional<FittingSize> batch{};
};

/// The greatest size from 1 up at which `bytes_at(size)` is at most `limit`. That function gives a
/// `std::optional<Count>` which never falls as the size grows, and is empty where the model takes no such size.
/// `start` is a size that it takes. Memory is nearly linear in a size, so a few calls are enough; at worst it is 120.
template <class BytesAt>
[[nodiscard]] FittingSize largest_fitting(Count limit, Dim start, BytesAt&& bytes_at) {
  struct Sample {
    Dim size = 0;
    double bytes = 0;
  };
  constexpr Dim greatest = Dim{1} << 30;
  FittingSize found{0, FitBound::none};
  Dim too_large = greatest + 1;
  Sample older;
  Sample newer;
  Dim size = std::clamp<Dim>(start, 1, greatest);
  for (int call = 1;; ++call) {
    const std::optional<Count> bytes = bytes_at(size);
    if (bytes && *bytes <= limit) {
      found.size = size;
    } else {
      too_large = size;
      found.bound = bytes ? FitBound::memory : FitBound::model;
    }
    if (found.size + 1 == too_large) return found;
    if (bytes) {
      older = newer;
      newer = {size, bytes->to_double()};
    }
    // The line through the last two samples says where to look. Every third guess grows or halves the range instead.
    double guess = std::min(16.0 * static_cast<double>(std::max<Dim>(found.size, 1)),
                            static_cast<double>(found.size + too_large) / 2);
    if (bytes && older.size != 0 && call % 3 != 1) {
      const double slope = (newer.bytes - older.bytes) / static_cast<double>(newer.size - older.size);
      guess = slope > 0 ? static_cast<double>(size) + (limit.to_double() - newer.bytes) / slope : guess;
    }
    size = static_cast<Dim>(std::clamp(guess, static_cast<double>(found.size + 1), static_cast<double>(too_large - 1)));
  }
}

}  // namespace flopwise
