// Written by bench/gpu_networks.py --fit, from profiler traces of training steps on an H200. Do not edit it.
#pragma once

namespace flopwise::detail::gpu::step_factors {

inline constexpr double attention_backward_16 = 3.58;
inline constexpr double attention_backward_32 = 2.32;
inline constexpr double batch_norm_16 = 2.77;
inline constexpr double batch_norm_32 = 2.07;
inline constexpr double batch_norm_backward_16 = 2.31;
inline constexpr double batch_norm_backward_32 = 4.48;
inline constexpr double convolution_backward_16 = 1.58;
inline constexpr double convolution_backward_32 = 2.42;
inline constexpr double depthwise_backward_16 = 3.36;
inline constexpr double depthwise_backward_32 = 6.07;
inline constexpr double max_pool_backward = 1.92;
inline constexpr double norm_backward = 2.09;
inline constexpr double reduction_backward = 1.98;
inline constexpr double update = 1.44;

}  // namespace flopwise::detail::gpu::step_factors
