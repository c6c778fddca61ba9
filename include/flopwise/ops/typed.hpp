// The descriptors that hold sizes, spelled in types: `typed::Conv2D<64, 3>` is `Conv2D(64, 3)`. They only forward.
// Options follow the sizes, with their type written out: `typed::Conv2D<64, 3, ConvOptions<2>{.stride = 2}>`.
#pragma once

#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/resize.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise::typed {

/// Any op as a type: `Of<MyOp, 3, 4>{}` is `MyOp(3, 4)`.
template <class Base, auto... Arguments>
struct Of : Base {
  using Forwards = Base;
  FLOPWISE_INLINE constexpr Of() : Base{Arguments...} {}
};

/// The op of the same name in `flopwise`, with its arguments as template arguments.
///@{
template <Dim Filters, PerAxis<1> Kernel, ConvOptions<1> Options = ConvOptions<1>{}>
using Conv1D = Of<flopwise::Conv1D<>, Filters, Kernel, Options>;
template <Dim Filters, PerAxis<2> Kernel, ConvOptions<2> Options = ConvOptions<2>{}>
using Conv2D = Of<flopwise::Conv2D<>, Filters, Kernel, Options>;
template <Dim Filters, PerAxis<3> Kernel, ConvOptions<3> Options = ConvOptions<3>{}>
using Conv3D = Of<flopwise::Conv3D<>, Filters, Kernel, Options>;
template <Dim Filters, PerAxis<1> Kernel, ConvTransposeOptions<1> Options = ConvTransposeOptions<1>{}>
using ConvTranspose1D = Of<flopwise::ConvTranspose1D<>, Filters, Kernel, Options>;
template <Dim Filters, PerAxis<2> Kernel, ConvTransposeOptions<2> Options = ConvTransposeOptions<2>{}>
using ConvTranspose2D = Of<flopwise::ConvTranspose2D<>, Filters, Kernel, Options>;
template <Dim Filters, PerAxis<3> Kernel, ConvTransposeOptions<3> Options = ConvTransposeOptions<3>{}>
using ConvTranspose3D = Of<flopwise::ConvTranspose3D<>, Filters, Kernel, Options>;
template <PerAxis<1> Kernel, DepthwiseOptions<1> Options = DepthwiseOptions<1>{}>
using DepthwiseConv1D = Of<flopwise::DepthwiseConv1D, Kernel, Options>;
template <PerAxis<2> Kernel, DepthwiseOptions<2> Options = DepthwiseOptions<2>{}>
using DepthwiseConv2D = Of<flopwise::DepthwiseConv2D, Kernel, Options>;
template <PerAxis<3> Kernel, DepthwiseOptions<3> Options = DepthwiseOptions<3>{}>
using DepthwiseConv3D = Of<flopwise::DepthwiseConv3D, Kernel, Options>;

template <PerAxis<1> Kernel, PoolOptions<1> Options = PoolOptions<1>{}>
using MaxPool1D = Of<flopwise::MaxPool1D, Kernel, Options>;
template <PerAxis<2> Kernel, PoolOptions<2> Options = PoolOptions<2>{}>
using MaxPool2D = Of<flopwise::MaxPool2D, Kernel, Options>;
template <PerAxis<3> Kernel, PoolOptions<3> Options = PoolOptions<3>{}>
using MaxPool3D = Of<flopwise::MaxPool3D, Kernel, Options>;
template <PerAxis<1> Kernel, PoolOptions<1> Options = PoolOptions<1>{}>
using AvgPool1D = Of<flopwise::AvgPool1D, Kernel, Options>;
template <PerAxis<2> Kernel, PoolOptions<2> Options = PoolOptions<2>{}>
using AvgPool2D = Of<flopwise::AvgPool2D, Kernel, Options>;
template <PerAxis<3> Kernel, PoolOptions<3> Options = PoolOptions<3>{}>
using AvgPool3D = Of<flopwise::AvgPool3D, Kernel, Options>;
template <PerAxis<1> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveMaxPool1D = Of<flopwise::AdaptiveMaxPool1D, Sizes, Options>;
template <PerAxis<2> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveMaxPool2D = Of<flopwise::AdaptiveMaxPool2D, Sizes, Options>;
template <PerAxis<3> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveMaxPool3D = Of<flopwise::AdaptiveMaxPool3D, Sizes, Options>;
template <PerAxis<1> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveAvgPool1D = Of<flopwise::AdaptiveAvgPool1D, Sizes, Options>;
template <PerAxis<2> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveAvgPool2D = Of<flopwise::AdaptiveAvgPool2D, Sizes, Options>;
template <PerAxis<3> Sizes, AdaptivePoolOptions Options = AdaptivePoolOptions{}>
using AdaptiveAvgPool3D = Of<flopwise::AdaptiveAvgPool3D, Sizes, Options>;

template <Dim Units, LinearOptions Options = LinearOptions{}>
using Linear = Of<flopwise::Linear<>, Units, Options>;
template <Dim Groups>
using GroupNorm = Of<flopwise::GroupNorm<>, Groups>;
template <Dim Channels>
using LocalResponseNorm = Of<flopwise::LocalResponseNorm, Channels>;
template <Dim... Sizes>
using Reshape = Of<flopwise::Reshape<>, Sizes...>;
template <int... Axes>
using Permute = Of<flopwise::Permute, Axes...>;
template <int Axis, Dim Start, Dim Stop, Dim Step = 1>
using Slice = Of<flopwise::Slice<>, Axis, Start, Stop, Step>;
template <int Axis, Dim Before, Dim After, PadMode Mode = PadMode::constant>
using Pad = Of<flopwise::Pad<>, Axis, Before, After, Mode>;
template <Dim Parts, int Axis = 1>
using Split = Of<flopwise::Split<>, Parts, Axis>;
template <Dim Factor, ResizeOptions Options = ResizeOptions{}>
using Upsample = Of<flopwise::Upsample, Factor, Options>;

template <Dim... Sizes>
struct Resize : flopwise::Resize<> {
  using Forwards = flopwise::Resize<>;
  constexpr Resize() : Forwards(Shape<>(Sizes...)) {}
};
template <Dim... Sizes>
struct Zeros : flopwise::Zeros<> {
  using Forwards = flopwise::Zeros<>;
  constexpr Zeros() : Forwards{Shape<>(Sizes...)} {}
};
///@}

}  // namespace flopwise::typed
