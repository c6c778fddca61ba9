// The time of one kernel on a GPU, as inside a running network: weights and caches come from main memory, and
// activations from L2 while they fit.
#pragma once

#include "flopwise/core/inlining.hpp"
#include "flopwise/latency/gpu/attention.hpp"
#include "flopwise/latency/gpu/convolutions.hpp"
#include "flopwise/latency/gpu/products.hpp"
#include "flopwise/latency/gpu/profile.hpp"
#include "flopwise/latency/gpu/streams.hpp"

namespace flopwise::detail::gpu {

struct KernelTime {
  double seconds = 0;
  double launches = 0;
  Family family{};
  bool checked = false;  ///< kernels like this one were timed on this very device
};

/// The family that prices a kernel: its own, unless only the other library was timed on this device. Both libraries
/// call cuBLAS for 16-bit linear layers, and their attention is alike in speed.
inline Family pricing_family(const GpuProfile& profile, Family own) {
  if (profile.fits[index_of(own)].timings > 0) return own;
  const Family other = own == Family::linear_half           ? Family::serving_linear_half
                       : own == Family::serving_linear_half ? Family::linear_half
                       : own == Family::serving_attention   ? Family::attention_half
                       : own == Family::serving_decoding    ? Family::decoding_half
                                                            : own;
  return profile.fits[index_of(other)].timings > 0 ? other : own;
}

/// `Kernel` is a `Product`, `Convolution`, `Attention`, `Experts`, `Stream` or `AllReduce`.
template <class Kernel>
FLOPWISE_FLATTEN KernelTime time_of(const GpuProfile& profile, const Kernel& kernel, Library library) {
  const Family family = pricing_family(profile, family_of(kernel, library));
  const FamilyFit& fit = profile.fits[index_of(family)];
  auto formula = estimate(profile.sheet, fit.constants, kernel, family);
  return {corrected(formula, fit), formula.launches, family, fit.timings > 0 && is_typical(kernel)};
}

/// Whether a network with so few bytes of weights finds them in L2 on its next pass. They share the cache with
/// everything else, and the timings show it only up to a sixth of its size.
constexpr bool weights_stay_in_l2(const GpuSheet& sheet, double bytes) { return 6 * bytes <= sheet.l2_bytes; }

/// The constants from which a family's fit starts. Their number is that of the formula's own.
inline Constants starting_constants(Family family) {
  if (family < Family::depthwise_float32) return stored(TiledConstants{});
  if (family < Family::attention_float32) return stored(DepthwiseConstants{});
  if (family < Family::experts) return stored(AttentionConstants{});
  if (family == Family::experts) return stored(ExpertsConstants{});
  return family == Family::all_reduce ? stored(AllReduceConstants{}) : stored(StreamConstants{});
}

}  // namespace flopwise::detail::gpu
