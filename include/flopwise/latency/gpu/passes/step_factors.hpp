// Written by bench/gpu_networks.py --fit, from profiler traces of training steps on an H200. Do not edit it.
#pragma once

namespace flopwise::detail::gpu::step_factors {

inline constexpr double attention_backward_16 = 2.5;
inline constexpr double attention_backward_32 = 2.5;
inline constexpr double batch_norm_16 = 1.5;
inline constexpr double batch_norm_32 = 1.5;
inline constexpr double batch_norm_backward_16 = 2.5;
inline constexpr double batch_norm_backward_32 = 2.5;
inline constexpr double convolution_backward_16 = 2;
inline constexpr double convolution_backward_32 = 2;
inline constexpr double depthwise_backward_16 = 2;
inline constexpr double depthwise_backward_32 = 2;
inline constexpr double max_pool_backward = 2;
inline constexpr double norm_backward = 2;
inline constexpr double reduction_backward = 1;
inline constexpr double update = 1;

}  // namespace flopwise::detail::gpu::step_factors
