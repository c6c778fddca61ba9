#pragma once
// The seconds of one op, on a data sheet or on a device that was fitted on timings. Neither needs a plan.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "flopwise/latency/device.hpp"
#include "flopwise/latency/op_work.hpp"

namespace flopwise::detail::latency {

inline constexpr const char* foreign_rates =
    "the device's rates do not belong to its method; get it from calibrate, fit_device or load_device";

// Whether `OpPrices` prices the device. One that version 0.1.0 fitted has fewer rates, which are those of a plan.
inline bool priced_by_op(const Device& device) {
  return device.method == DeviceMethod::timings && device.rates.size() == op_rates;
}

// It points into the device, which must outlive it.
class OpPrices {
 public:
  constexpr OpPrices() = default;
  explicit OpPrices(const Device& device) : rates_(device.rates.data()) {
    if (!priced_by_op(device)) fail(foreign_rates);
  }

  // What a pass takes besides its ops.
  [[nodiscard]] double once() const { return rates_[op_rates - 1]; }

  template <class T>
  FLOPWISE_INLINE constexpr double operator()(const MeasuredOp<T>& op) const {
    const OpWork work = work_of(op);
    const double* rate = rates_ + static_cast<std::size_t>(work.kind) * op_amounts;
    return rate[0] * work.amounts[0] + rate[1] * work.amounts[1] + rate[2] * work.amounts[2] +
           rate[3] * work.amounts[3];
  }

 private:
  const double* rates_ = nullptr;
};

class SheetPrices {
 public:
  constexpr SheetPrices() = default;
  explicit constexpr SheetPrices(const Roofline& sheet) {
    require_usable(sheet);
    per_flop_.fill(1 / sheet.peak_flops);
    per_byte_ = 1 / sheet.bandwidth;
  }
  explicit SheetPrices(const Device& device) : SheetPrices(device.roofline) {
    for (const TypePeak& peak : device.peaks) {
      require_usable({peak.peak_flops, device.roofline.bandwidth});
      per_flop_[slot_of(peak.type)] = 1 / peak.peak_flops;
    }
  }

  FLOPWISE_INLINE constexpr double operator()(const CompulsoryWork& work) const {
    // The first is never negative, so neither is the result.
    return std::max(work.flops * per_flop_[slot_of(work.type)], work.bytes * per_byte_);
  }

 private:
  static constexpr std::size_t widths = 5, families = 5;

  // The high byte of a type is its family. Its width is 4, 8, 16, 32 or 64.
  FLOPWISE_INLINE static constexpr std::size_t slot_of(ElementType type) {
    const auto code = static_cast<unsigned>(type);
    return (code >> 8U) * widths + static_cast<std::size_t>(std::countr_zero(code)) - 2;
  }

  std::array<double, families * widths> per_flop_{};
  double per_byte_ = 0;
};

}  // namespace flopwise::detail::latency
