// The reference kernel of every op.
#pragma once

#include "flopwise/eigen/kernels/attention.hpp"
#include "flopwise/eigen/kernels/causal_conv.hpp"
#include "flopwise/eigen/kernels/conv.hpp"
#include "flopwise/eigen/kernels/deform_conv.hpp"
#include "flopwise/eigen/kernels/einsum.hpp"
#include "flopwise/eigen/kernels/elementwise.hpp"
#include "flopwise/eigen/kernels/embedding.hpp"
#include "flopwise/eigen/kernels/experts.hpp"
#include "flopwise/eigen/kernels/fourier.hpp"
#include "flopwise/eigen/kernels/indexing.hpp"
#include "flopwise/eigen/kernels/linear_attention.hpp"
#include "flopwise/eigen/kernels/loss.hpp"
#include "flopwise/eigen/kernels/matmul.hpp"
#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/eigen/kernels/normalization.hpp"
#include "flopwise/eigen/kernels/patches.hpp"
#include "flopwise/eigen/kernels/pooling.hpp"
#include "flopwise/eigen/kernels/quantize.hpp"
#include "flopwise/eigen/kernels/rearrange.hpp"
#include "flopwise/eigen/kernels/recurrent.hpp"
#include "flopwise/eigen/kernels/reduction.hpp"
#include "flopwise/eigen/kernels/resize.hpp"
#include "flopwise/eigen/kernels/sampling.hpp"
#include "flopwise/eigen/kernels/selective_scan.hpp"
#include "flopwise/eigen/kernels/sequence_cache.hpp"
#include "flopwise/eigen/kernels/stft.hpp"
#include "flopwise/ops/builtin.hpp"

#ifdef FLOPWISE_COMPILED
namespace flopwise {

// Kernels on any other scalar are compiled where they are used.
extern template NodeKernel<float> find_kernel(BuiltinOps, const Node&);
extern template NodeKernel<double> find_kernel(BuiltinOps, const Node&);
extern template NodeKernel<Counted> find_kernel(BuiltinOps, const Node&);

}  // namespace flopwise
#endif
