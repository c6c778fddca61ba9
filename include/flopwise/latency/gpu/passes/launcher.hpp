// Adds up the kernels that an op launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "flopwise/latency/device.hpp"
#include "flopwise/latency/gpu/kernel.hpp"
#include "flopwise/model/measured_op.hpp"

namespace flopwise::detail::gpu {

// The kinds of kernel that a report tells apart.
// clang-format off
enum class Part : std::uint8_t {
  linear, batched_product, convolution, depthwise, attention, experts, recurrent,
  elementwise, batch_norm, norm, softmax, reduction, max_pool, average_pool, copy, exchange, update, other,
};
inline constexpr std::array part_names{
  "linear", "batched product", "convolution", "depthwise", "attention", "experts", "recurrent",
  "elementwise", "batch norm", "norm", "softmax", "reduction", "max pool", "average pool", "copy", "exchange", "update",
  "other",
};
// clang-format on
inline constexpr std::size_t part_count = part_names.size();
static_assert(part_count == static_cast<std::size_t>(Part::other) + 1);

constexpr Part part_of(const Product& kernel) { return kernel.linear ? Part::linear : Part::batched_product; }
inline Part part_of(const Convolution& kernel) { return is_depthwise(kernel) ? Part::depthwise : Part::convolution; }
constexpr Part part_of(const Attention& /*kernel*/) { return Part::attention; }
constexpr Part part_of(const Experts& /*kernel*/) { return Part::experts; }
constexpr Part part_of(const AllReduce& /*kernel*/) { return Part::exchange; }
constexpr Part part_of(const Stream& kernel) {
  switch (kernel.kind) {
    case StreamKind::softmax: return Part::softmax;
    case StreamKind::layer_norm:
    case StreamKind::rms_norm: return Part::norm;
    case StreamKind::reduction:
    case StreamKind::global_pool: return Part::reduction;
    case StreamKind::transpose:
    case StreamKind::concat:
    case StreamKind::cast: return Part::copy;
    case StreamKind::batch_norm: return Part::batch_norm;
    case StreamKind::max_pool: return Part::max_pool;
    case StreamKind::average_pool: return Part::average_pool;
    default: return Part::elementwise;
  }
}

// What stands behind a kernel's time.
enum class Evidence : std::uint8_t {
  timed,    // Kernels like it were timed on this device.
  carried,  // On another device.
  none,
};

// Seconds by evidence and by part.
struct Breakdown {
  std::array<std::array<double, part_count>, 3> seconds{};
  double launches = 0;

  [[nodiscard]] double of(Evidence evidence, std::size_t part) const {
    return seconds[static_cast<std::size_t>(evidence)][part];
  }
  [[nodiscard]] double of(std::size_t part) const {
    return of(Evidence::timed, part) + of(Evidence::carried, part) + of(Evidence::none, part);
  }
};

// What a pass knows beyond the op that is being priced.
struct PassState {
  std::size_t reading = 0;  // That op's first input.
  bool reads_input = true;  // It is an input of the model.
  bool launched = false;    // An earlier op had a kernel.
  // The float8 products that follow each other and read one tensor, which a serving engine runs as one.
  std::size_t read = 0;
  double units = 0, seconds = 0;
};

// How a device runs one pass.
struct Run {
  const Device* device = nullptr;
  Execution engine = Execution::fused;
  bool keep_scores = false;
  bool resident = false;        // The weights are still in L2 from the last pass.
  bool cache_resident = false;  // So are keys and values, where they fit.
  bool has_host = true;         // Some kernel is there for cheap ops to be fused into.
  bool as_captured = false;     // The ops are those that PyTorch ran, so none is spelled out any further.
  bool spells_out_gelu = false;
  bool autocast = false;
  bool quantizes = false;      // Some products run in float8 on wider activations.
  PassState* state = nullptr;  // Null only in a backward pass.
};

inline Run run_on(const Device& device) {
  if (!device.gpu) fail("the device has the method gpu but no profile; get it from builtin_device or gpu_device");
  return {&device, device.engine, device.keep_scores};
}

// How a kernel's time differs from that of the kernel that stands for it.
struct Scaled {
  double factor = 1, launches = 1;
  bool guessed = false;
  bool as_pytorch = false;  // A serving engine has no kernel of its own for it.
};

class Launcher {
 public:
  // The run must outlive it. Each kernel is launched `runs` times.
  explicit Launcher(const Run& chosen, Breakdown* breakdown = nullptr, double runs = 1)
      : run_(&chosen), breakdown_(breakdown), runs_(runs) {}

  [[nodiscard]] const Run& run() const { return *run_; }
  [[nodiscard]] const GpuSheet& sheet() const { return profile().sheet; }
  [[nodiscard]] bool fused() const { return run_->engine == Execution::fused; }
  [[nodiscard]] double seconds() const { return seconds_; }

  template <class Kernel>
  void launch(const Kernel& kernel, const Scaled& scaled = {}) {
    launch_as(part_of(kernel), kernel, scaled);
  }

  template <class Kernel>
  void launch_as(Part part, const Kernel& kernel, const Scaled& scaled = {}) {
    const KernelTime time = time_of(profile(), kernel, scaled.as_pytorch ? Library::pytorch : library());
    if (run_->state != nullptr) run_->state->launched = true;
    seconds_ += runs_ * scaled.factor * time.seconds;
    if (breakdown_ == nullptr) return;
    const bool guessed = scaled.guessed || !is_typical(kernel);
    note(part,
         guessed        ? Evidence::none
         : time.checked ? Evidence::timed
                        : Evidence::carried,
         scaled.factor * time.seconds);
    breakdown_->launches += runs_ * scaled.launches * time.launches;
  }

  template <class Kernel>
  [[nodiscard]] double seconds_of(const Kernel& kernel) const {
    return time_of(profile(), kernel, library()).seconds;
  }

  // Time without a kernel of its own.
  void add(Part part, Evidence evidence, double seconds) {
    seconds_ += runs_ * seconds;
    if (breakdown_ != nullptr) note(part, evidence, seconds);
  }

  // The units that multiply these operands. Throws if the device has none. As in PyTorch, only convolutions take
  // float32 to TF32. A serving engine quantizes the activations for float8 weights, where it can.
  [[nodiscard]] Math math_for(const OperandTypes& types, bool convolves = false) const {
    const ElementType type = types.arithmetic();
    const int bits = bit_size(type);
    if (type == ElementType::float32) return convolves && sheet().tf32 > 0 ? Math::tf32 : Math::float32;
    if (bits == 16 && is_float(type) && has_peak(type))
      return types.other == ElementType::float8 && sheet().float8 > 0 && !convolves ? Math::byte : Math::half;
    if (bits == 8 && type != ElementType::boolean && (is_float(type) ? sheet().float8 : sheet().int8) > 0)
      return Math::byte;
    refuse(type);
  }

  [[nodiscard]] double peak_for(const OperandTypes& types, bool convolves) const {
    return peak_of(sheet(), math_for(types, convolves));
  }

 private:
  [[nodiscard]] const GpuProfile& profile() const { return *run_->device->gpu; }

  // A sheet has one peak for both 16-bit types, but an older GPU lacks bfloat16.
  [[nodiscard]] bool has_peak(ElementType type) const { return sheet().half > 0 && run_->device->peaks.contains(type); }

  [[nodiscard]] Library library() const { return fused() ? Library::serving : Library::pytorch; }

  void note(Part part, Evidence evidence, double seconds) {
    breakdown_->seconds[static_cast<std::size_t>(evidence)][static_cast<std::size_t>(part)] += runs_ * seconds;
  }

  [[noreturn]] FLOPWISE_COLD void refuse(ElementType type) const {
    std::string known = "float32";
    for (const ElementType each : {ElementType::float16, ElementType::bfloat16, ElementType::float8, ElementType::int8})
      if (run_->device->peaks.contains(each)) known.append(", ").append(flopwise::name_of(each));
    if (type == ElementType::int16) known += ". A quantized file must be fused first";
    fail(run_->device->name + " has no peak for products in " + std::string(flopwise::name_of(type)) + "; it has " +
         known);
  }

  const Run* run_;
  Breakdown* breakdown_;
  double runs_;
  double seconds_ = 0;
};

}  // namespace flopwise::detail::gpu
