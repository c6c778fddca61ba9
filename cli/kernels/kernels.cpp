// Compiled once for each instruction set, with FLOPWISE_KERNEL_SET naming the function and `Eigen` renamed.

#include "flopwise/eigen/engine/kernels.hpp"

namespace flopwise::host {

const FastKernels& FLOPWISE_KERNEL_SET() { return fast_kernels(); }

}  // namespace flopwise::host
