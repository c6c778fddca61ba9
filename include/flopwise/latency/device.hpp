#pragma once
// The ways to describe a device: a data sheet, cycles for each kind of operation, a calibrated profile, and a GPU.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/core/cost.hpp"
#include "flopwise/core/element_type.hpp"
#include "flopwise/latency/gpu/profile.hpp"
#include "flopwise/training/options.hpp"

namespace flopwise {

/// A data sheet's two numbers.
struct Roofline {
  double peak_flops = 0;  ///< FLOP/s
  double bandwidth = 0;   ///< bytes/s

  friend constexpr bool operator==(const Roofline&, const Roofline&) = default;
};

namespace detail {

constexpr double bytes_moved(const Cost& cost) { return cost.bytes_read.to_double() + cost.bytes_written.to_double(); }

constexpr void require_positive(double value, const char* complaint) {
  if (!(value > 0 && value < 1e300)) fail(complaint);
}

constexpr void require_usable(const Roofline& device) {
  require_positive(device.peak_flops, "a device's peak FLOP/s must be a number above zero");
  require_positive(device.bandwidth, "a device's bandwidth must be a number above zero");
}

}  // namespace detail

/// The least time that a kernel of this cost can take, if all its bytes cross that bandwidth.
constexpr double roofline_seconds(const Cost& cost, const Roofline& device) {
  detail::require_usable(device);
  return std::max(cost.flops().to_double() / device.peak_flops, detail::bytes_moved(cost) / device.bandwidth);
}

/// A processor without caches or overlap, such as a microcontroller: the cycles that each operation takes.
struct CycleDevice {
  double hertz = 0;
  double mac = 1, add = 1, multiply = 1, divide = 1, compare = 1, transcendental = 1;
  double byte_read = 0, byte_written = 0;

  /// The cycles that this cost takes.
  [[nodiscard]] constexpr double cycles(const Cost& cost) const {
    return mac * cost.macs.to_double() + add * cost.adds.to_double() + multiply * cost.multiplies.to_double() +
           divide * cost.divides.to_double() + compare * cost.compares.to_double() +
           transcendental * cost.transcendentals.to_double() + byte_read * cost.bytes_read.to_double() +
           byte_written * cost.bytes_written.to_double();
  }

  /// The same as a time.
  [[nodiscard]] constexpr double seconds(const Cost& cost) const {
    detail::require_positive(hertz, "a device's clock rate must be a number above zero");
    return cycles(cost) / hertz;
  }
};

/// The vector registers that a set of fast kernels was compiled for.
struct VectorUnit {
  int lanes = 16;         ///< floats in a register
  int panel_vectors = 4;  ///< registers across one tile of a contraction

  friend constexpr bool operator==(const VectorUnit&, const VectorUnit&) = default;
};

/// Where a device's predictions come from.
enum class DeviceMethod {
  roofline,     ///< a data sheet: a lower bound
  kernels,      ///< `calibrate`: flopwise's fast kernels on one machine
  timings,      ///< `DeviceFit`: the user's own engine
  onnxruntime,  ///< `flopwise calibrate --engine onnxruntime`: its CPU provider on one machine
  gpu,          ///< `builtin_device` or `gpu_device`: the model of a GPU
};

/// The name that device files and reports use.
constexpr std::string_view to_string(DeviceMethod method) {
  constexpr std::array names{"roofline", "kernels", "timings", "onnxruntime", "gpu"};
  return names[static_cast<std::size_t>(method)];
}

/// How far the predictions of a fitted device may be off. `predict` makes a band of it.
struct FitUncertainty {
  double noise = 0;                  ///< half the width of the narrowest band, as a logarithm; zero if there is no band
  double fastest = 0, slowest = 0;   ///< of the timings, in seconds
  std::vector<std::size_t> timed{};  ///< the places in `Device::rates` of the work that the timings showed
  std::vector<double> spread{};      ///< a lower triangle, by rows, that turns shares of that work into errors

  friend bool operator==(const FitUncertainty&, const FitUncertainty&) = default;
};

/// What `predict` needs to know of a machine. `Device{"A100", {312e12, 2039e9}}` is a data sheet; `calibrate` and
/// `DeviceFit` fill in the rest.
struct Device {
  std::string name;
  Roofline roofline{};  ///< zero in a device fitted on timings, which do not show it
  DeviceMethod method = DeviceMethod::roofline;
  VectorUnit unit{};            ///< of the kernels that were measured
  std::vector<double> rates{};  ///< seconds for each unit of each kind of work; their order may change between versions
  std::map<ElementType, double> peaks{};  ///< a data sheet's FLOP/s for element types that have a peak of their own
  FitUncertainty uncertainty{};           ///< of a device fitted on timings
  std::string engine_version{};           ///< of the onnxruntime that was measured
  int threads = 1;                        ///< that it ran on
  std::optional<GpuProfile> gpu{};
  /// These three say how a GPU is used. They are no part of a device file.
  Execution engine = Execution::fused;
  bool keep_scores = false;        ///< Attention is spelled out as two products and a softmax.
  bool flash_attention_2 = false;  ///< It runs on FlashAttention 2, and not on the engine's own choice.

  friend bool operator==(const Device&, const Device&) = default;
};

namespace detail::gpu {

inline Device device_of(std::string name, GpuProfile profile, Execution engine = Execution::fused) {
  Device device{std::move(name), {profile.sheet.float32, profile.sheet.bandwidth}, DeviceMethod::gpu};
  const GpuSheet& sheet = profile.sheet;
  using enum ElementType;
  for (const auto& [type, peak] :
       {std::pair(float16, sheet.half), {bfloat16, sheet.half}, {float8, sheet.float8}, {int8, sheet.int8}})
    if (peak > 0) device.peaks[type] = peak;
  device.gpu = std::move(profile);
  device.engine = engine;
  return device;
}

}  // namespace detail::gpu

/// A GPU that is known by its data sheet alone: `gpu_device("L4", {.half = 121e12, .bandwidth = 300e9})`. Its kernels
/// are priced with fits that are carried over from the measured GPUs. Throws `Error` for a sheet without a peak or a
/// bandwidth.
inline Device gpu_device(std::string name, const GpuSheet& sheet, Execution engine = Execution::fused) {
  return detail::gpu::device_of(std::move(name), detail::gpu::profile_from(sheet), engine);
}

/// The GPU "a100", "h100", "h200", "b200", "l40s" or "rtx_pro_6000". Throws `Error` for another name.
inline Device builtin_device(std::string_view name, Execution engine = Execution::fused) {
  if (std::optional<GpuProfile> profile = detail::gpu::builtin_profile(name))
    return detail::gpu::device_of(std::string(name), std::move(*profile), engine);
  std::string known;
  for (const auto& entry : detail::gpu::builtin_sheets) known.append(known.empty() ? "" : ", ").append(entry.name);
  detail::fail("there is no built-in device \"" + std::string(name) + "\"; there are " + known);
}

namespace detail {

// Signed and unsigned integers of one width run on the same units, so one's peak serves the other.
inline std::optional<double> own_peak(const Device& device, ElementType type) {
  constexpr unsigned signedness = 0x100;
  auto found = device.peaks.find(type);
  if (found == device.peaks.end() && !is_float(type))
    found = device.peaks.find(static_cast<ElementType>(static_cast<unsigned>(type) ^ signedness));
  return found == device.peaks.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace detail

/// A data sheet's FLOP/s for arithmetic in `type`: its own peak, that of its signed or unsigned twin, or else
/// `roofline.peak_flops`.
inline double peak_flops_of(const Device& device, ElementType type) {
  return detail::own_peak(device, type).value_or(device.roofline.peak_flops);
}

}  // namespace flopwise
