#pragma once
// Picks the fast kernels at run time, so that an installed command assumes nothing of the processor.

#include <vector>

#include "flopwise/eigen/engine/kernel_set.hpp"

namespace flopwise::host {

const FastKernels& portable_kernels();
const FastKernels& avx2_kernels();
const FastKernels& avx512_kernels();

/// The sets that this processor can run, the fastest last.
inline std::vector<const FastKernels*> kernel_sets() {
  std::vector<const FastKernels*> sets{&portable_kernels()};
#if defined(FLOPWISE_X86_KERNELS)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(&avx2_kernels());
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) sets.push_back(&avx512_kernels());
#endif
  return sets;
}

inline const FastKernels& best_kernels() { return *kernel_sets().back(); }

}  // namespace flopwise::host
