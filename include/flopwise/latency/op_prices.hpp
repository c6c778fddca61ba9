#pragma once
// The seconds of one op, on a data sheet or on a device that was fitted on timings. Neither needs a plan.

#include <algorithm>
#include <array>
#include <cstddef>

#include "flopwise/latency/device.hpp"
#include "flopwise/latency/op_work.hpp"

namespace flopwise::detail::latency {

inline constexpr const char* foreign_rates =
    "the device's rates do not belong to its method; get it from calibrate, DeviceFit or load_device";

// Whether `OpPrices` prices the device. One that version 0.1.0 fitted has fewer rates, which are those of a plan.
inline bool priced_by_op(const Device& device) {
  return device.method == DeviceMethod::timings && device.rates.size() == op_terms;
}

// It points into the device, which must outlive it.
class OpPrices {
 public:
  constexpr OpPrices() = default;
  explicit OpPrices(const Device& device) : rates_(device.rates.data()) {
    if (!priced_by_op(device)) fail(foreign_rates);
  }

  // What a pass takes besides its ops.
  [[nodiscard]] double once() const { return rates_[pass_term]; }

  template <class T>
  FLOPWISE_INLINE constexpr double operator()(const MeasuredOp<T>& op) const {
    return (*this)(work_of(op));
  }

  FLOPWISE_INLINE constexpr double operator()(const OpWork& work) const {
    if (work.is_idle()) return 0;
    const double* rate = rates_ + work.first_term();
    const auto part = [&](OpAmount amount) FLOPWISE_INLINE_LAMBDA {
      return rate[static_cast<std::size_t>(amount)] * work.amount(amount);
    };
    using enum OpAmount;
    double seconds = (part(call) + part(flop)) + (part(input_byte) + part(output_byte));
    if (has_filters(work.kind)) seconds += part(weight_byte);
    if (work.activation_bytes() > large_bytes) seconds += part(large_byte) + part(huge_byte);
    return seconds;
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
    if (device.peaks.empty()) return;
    for (const NamedType& named : element_type_names) {
      const double peak = peak_flops_of(device, named.type);
      require_usable({peak, device.roofline.bandwidth});
      per_flop_[type_slot(named.type)] = 1 / peak;
    }
  }

  FLOPWISE_INLINE constexpr double operator()(const CompulsoryWork& work) const {
    // The first is never negative, so neither is the result.
    return std::max(work.flops * per_flop_[type_slot(work.type)], work.bytes * per_byte_);
  }

 private:
  std::array<double, type_slots> per_flop_{};
  double per_byte_ = 0;
};

}  // namespace flopwise::detail::latency
