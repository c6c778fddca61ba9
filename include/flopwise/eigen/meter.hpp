// Measuring the memory that is really held.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "flopwise/core/count.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {

/// A run would need more memory than its limit. Nothing past the limit has been allocated.
class MemoryLimitError : public Error {
 public:
  using Error::Error;
};

namespace detail {

[[noreturn]] inline void refuse_memory(const std::string& subject, Count needed, Count limit) {
  const auto amount = [](Count bytes) {
    return readable_bytes(bytes) + (bytes < 1024 ? "" : " (" + with_commas(bytes) + " bytes)");
  };
  throw MemoryLimitError(subject + " needs " + amount(needed) + " of memory, but the limit is " + amount(limit));
}

struct Meter {
  Count limit = -1;  // none if negative
  Count held = 0;
  Count peak = 0;
};

// Holds bytes on a meter for as long as it lives.
class Lease {
 public:
  Lease(std::shared_ptr<Meter> meter, Count bytes) : meter_(std::move(meter)), bytes_(bytes) {
    if (!meter_) return;
    const Count held = meter_->held + bytes;
    if (meter_->limit >= 0 && held > meter_->limit) refuse_memory("the run", held, meter_->limit);
    meter_->held = held;
    if (held > meter_->peak) meter_->peak = held;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (meter_) meter_->held -= bytes_;
  }

 private:
  std::shared_ptr<Meter> meter_;
  Count bytes_;
};

// While it lives, every NdArray that this thread allocates is held on a meter.
class Metering {
 public:
  explicit Metering(std::shared_ptr<Meter> meter) : meter_(std::move(meter)), outer_(std::exchange(innermost, this)) {}
  Metering(const Metering&) = delete;
  Metering& operator=(const Metering&) = delete;
  ~Metering() { innermost = outer_; }

  static std::shared_ptr<Meter> current() { return innermost != nullptr ? innermost->meter_ : nullptr; }

 private:
  static inline thread_local Metering* innermost = nullptr;
  std::shared_ptr<Meter> meter_;
  Metering* outer_;
};

}  // namespace detail
}  // namespace flopwise
