// The list of all ops, by family.
#pragma once

#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/causal_conv.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/deform_conv.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/experts.hpp"
#include "flopwise/ops/fourier.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/loss.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/patches.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/quantize.hpp"
#include "flopwise/ops/rearrange.hpp"
#include "flopwise/ops/recurrent.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/resize.hpp"
#include "flopwise/ops/running.hpp"
#include "flopwise/ops/sampling.hpp"
#include "flopwise/ops/selective_scan.hpp"
#include "flopwise/ops/sequence_cache.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/ops/source.hpp"
#include "flopwise/ops/stft.hpp"
#include "flopwise/ops/typed.hpp"

namespace flopwise {
namespace detail {

using ElementwiseOps =
    OpList<Pointwise, Elementwise, Where, PReLU, Dropout, TrainingDropout, Cast, Quantize, Dequantize>;
using ConvolutionOps = OpList<Conv<2>, Conv<1>, Conv<3>, DepthwiseConv<1>, DepthwiseConv<2>, DepthwiseConv<3>,
                              ConvTranspose<1>, ConvTranspose<2>, ConvTranspose<3>>;
using ProductOps = OpList<Linear<>, MatMul, Einsum, Experts<>>;
using NormalizationOps = OpList<BatchNorm, LayerNorm, RMSNorm, GroupNorm<>, InstanceNorm, LocalResponseNorm>;
using MovementOps =
    OpList<Reshape<>, Permute, Identity, Flatten, Expand<>, Tile, Concat, Split<>, Slice<>, Pad<>, Triangle>;
using ResamplingOps = OpList<Pool<1>, Pool<2>, Pool<3>, AdaptivePool<1>, AdaptivePool<2>, AdaptivePool<3>, GlobalPool,
                             Resize<>, Upsample>;
using ReductionOps = OpList<Reduce, Softmax, LogSoftmax, ArgMax, CumSum, CumProd, TopK, Fourier>;
using IndexingOps = OpList<Gather, Scatter, OneHot, NonZero, Embedding<>>;
using SequenceOps = OpList<Attention<>, RotaryEmbedding<>, Recurrent<>, History>;
using ScanOps = OpList<SelectiveScan<>, LinearAttention<>, CausalConv1D, SequenceCache<>>;
using RearrangingOps = OpList<Squeeze, Unsqueeze, Stack, Roll<>, BlockShuffle>;
using PatchOps = OpList<Unfold<1>, Unfold<2>, Unfold<3>, Fold<1>, Fold<2>, Fold<3>, STFT>;
using SamplingOps = OpList<GridSample, RoIAlign, DeformConv<1>, DeformConv<2>, DeformConv<3>>;
using SourceOps = OpList<Zeros<>, RandomFill, Parameter<>, Buffer<>>;
using LossOps = OpList<CrossEntropy, SquaredError>;

}  // namespace detail

/// Every op type that the library's own graph nodes have, for `visit_op`. The named forms forward to these:
/// `Conv2D` to `Conv<2>`, `MaxPool2D` to `Pool<2>`, `ReLU` to `Pointwise`, `Add` to `Elementwise`.
using BuiltinOps = decltype(detail::ElementwiseOps{} + detail::ConvolutionOps{} + detail::ProductOps{} +
                            detail::NormalizationOps{} + detail::MovementOps{} + detail::ResamplingOps{} +
                            detail::ReductionOps{} + detail::IndexingOps{} + detail::SequenceOps{} +
                            detail::SourceOps{} + detail::LossOps{} + detail::ScanOps{} + detail::RearrangingOps{} +
                            detail::PatchOps{} + detail::SamplingOps{});

}  // namespace flopwise
