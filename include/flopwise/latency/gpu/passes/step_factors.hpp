// Written by bench/gpu_networks.py --fit, from profiler traces of training steps on an H200. Do not edit it.
#pragma once

namespace flopwise::detail::gpu::step_factors {

inline constexpr double attention_backward_16 = 3.54;
inline constexpr double attention_backward_32 = 2.30;
inline constexpr double batch_norm_16 = 2.54;
inline constexpr double batch_norm_32 = 1.24;
inline constexpr double batch_norm_backward_16 = 2.12;
inline constexpr double batch_norm_backward_32 = 2.68;
inline constexpr double convolution_backward_16 = 1.76;
inline constexpr double convolution_backward_32 = 2.44;
inline constexpr double depthwise_backward_16 = 3.32;
inline constexpr double depthwise_backward_32 = 6.05;
inline constexpr double max_pool_backward = 2.71;
inline constexpr double norm_backward = 3.28;
inline constexpr double reduction_backward = 2.45;
inline constexpr double update = 1.47;

}  // namespace flopwise::detail::gpu::step_factors
