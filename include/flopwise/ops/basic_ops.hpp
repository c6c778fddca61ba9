// The ops of convolutional and fully connected networks, and those that move data.
#pragma once

#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/resize.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/ops/source.hpp"
#include "flopwise/ops/typed.hpp"

namespace flopwise::detail {

using BasicOps =
    OpList<Pointwise, Elementwise, Conv<2>, BatchNorm, Linear<>, MatMul, Reshape<>, Permute, Conv<1>, Conv<3>,
           DepthwiseConv<1>, DepthwiseConv<2>, DepthwiseConv<3>, ConvTranspose<1>, ConvTranspose<2>, ConvTranspose<3>,
           Pool<1>, Pool<2>, Pool<3>, AdaptivePool<1>, AdaptivePool<2>, AdaptivePool<3>, GlobalPool, LayerNorm, RMSNorm,
           GroupNorm<>, InstanceNorm, LocalResponseNorm, PReLU, Dropout, TrainingDropout, Cast, Where, Reduce, Softmax,
           LogSoftmax, ArgMax, CumSum, TopK, Resize<>, Upsample, Identity, Flatten, Expand<>, Tile, Concat, Split<>,
           Slice<>, Pad<>, Triangle, Zeros<>, Parameter<>, Gather, Scatter, OneHot>;

}  // namespace flopwise::detail
