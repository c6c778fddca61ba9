// How far a size can grow before a model no longer fits in a memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "flopwise/core/count.hpp"
#include "flopwise/core/dim.hpp"

namespace flopwise {

/// The greatest size that `largest_fitting` tries.
inline constexpr Dim most_fitting_size = Dim{1} << 30;

/// What keeps a size from growing.
enum class Bound : std::uint8_t {
  memory,
  model,  ///< It takes no greater size, as when its table of positions ends.
  none,   ///< Even `most_fitting_size` fits.
};

/// What `largest_fitting` returns.
struct Fitting {
  Dim size = 0;  ///< 0 if none fits.
  Bound bound = Bound::memory;
};

/// What fits in a memory. Each size is sought with all others as they are. One that the model lacks is absent.
struct MemoryFit {
  Count memory_bytes{};
  std::optional<Fitting> context{};  ///< In positions, cached and new.
  std::optional<Fitting> batch{};
};

/// The greatest size from 1 up at which `bytes_at(size)` is at most `limit`. That function gives a
/// `std::optional<Count>` which never falls as the size grows, and is empty where the model takes no such size.
/// `start` is a size that it takes. Memory is nearly linear in a size, so a few calls are enough; at worst it is 120.
template <class BytesAt>
[[nodiscard]] Fitting largest_fitting(Count limit, Dim start, BytesAt&& bytes_at) {
  struct Sample {
    Dim size = 0;
    double bytes = 0;
  };
  Fitting found{0, Bound::none};
  Dim too_large = most_fitting_size + 1;
  Sample older;
  Sample newer;
  Dim size = std::clamp<Dim>(start, 1, most_fitting_size);
  for (int call = 1;; ++call) {
    const std::optional<Count> bytes = bytes_at(size);
    if (bytes && *bytes <= limit) {
      found.size = size;
    } else {
      too_large = size;
      found.bound = bytes ? Bound::memory : Bound::model;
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
