// Measuring the memory that is really held.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "flopwise/core/count.hpp"

namespace flopwise::detail {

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
    if (meter_->limit >= 0 && held > meter_->limit)
      fail("it needs " + to_string(held) + " bytes of memory, but the limit is " + to_string(meter_->limit));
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

}  // namespace flopwise::detail
