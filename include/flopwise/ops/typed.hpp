// The descriptors that hold sizes, spelled in types. They only forward.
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

}  // namespace flopwise::typed

namespace flopwise::detail {

template <class Options>
inline constexpr Options defaults{};

// nvcc garbles a template argument of class type on its way to the host compiler. There a window has one side for all
// its axes, and options are the name of a constant.
#ifdef __NVCC__
template <int Rank>
using Sides = Dim;
template <class Options>
using Given = const Options&;
template <class Base, const auto& Options, Dim... Sizes>
struct OfOptions : Base {
  using Forwards = Base;
  FLOPWISE_INLINE constexpr OfOptions() : Base{Sizes..., Options} {}
};
#else
template <int Rank>
using Sides = PerAxis<Rank>;
template <class Options>
using Given = Options;
template <class Base, auto Options, auto... Sizes>
using OfOptions = typed::Of<Base, Sizes..., Options>;
#endif

}  // namespace flopwise::detail

namespace flopwise::typed {

/// Each is the op of the same name in `flopwise`, with its arguments as template arguments: `typed::Conv2D<64, 3>` is
/// `Conv2D(64, 3)`. Options follow the sizes, with their type written out: `typed::Conv2D<64, 3, ConvOptions<2>{.stride
/// = 2}>`.
///
/// nvcc cannot pass a template argument of class type. There these take one side for all axes, and their options as the
/// name of a `constexpr` variable.
///@{
template <Dim Filters, detail::Sides<1> Kernel,
          detail::Given<ConvOptions<1>> Options = detail::defaults<ConvOptions<1>>>
using Conv1D = detail::OfOptions<flopwise::Conv1D<>, Options, Filters, Kernel>;
template <Dim Filters, detail::Sides<2> Kernel,
          detail::Given<ConvOptions<2>> Options = detail::defaults<ConvOptions<2>>>
using Conv2D = detail::OfOptions<flopwise::Conv2D<>, Options, Filters, Kernel>;
template <Dim Filters, detail::Sides<3> Kernel,
          detail::Given<ConvOptions<3>> Options = detail::defaults<ConvOptions<3>>>
using Conv3D = detail::OfOptions<flopwise::Conv3D<>, Options, Filters, Kernel>;
template <Dim Filters, detail::Sides<1> Kernel,
          detail::Given<ConvTransposeOptions<1>> Options = detail::defaults<ConvTransposeOptions<1>>>
using ConvTranspose1D = detail::OfOptions<flopwise::ConvTranspose1D<>, Options, Filters, Kernel>;
template <Dim Filters, detail::Sides<2> Kernel,
          detail::Given<ConvTransposeOptions<2>> Options = detail::defaults<ConvTransposeOptions<2>>>
using ConvTranspose2D = detail::OfOptions<flopwise::ConvTranspose2D<>, Options, Filters, Kernel>;
template <Dim Filters, detail::Sides<3> Kernel,
          detail::Given<ConvTransposeOptions<3>> Options = detail::defaults<ConvTransposeOptions<3>>>
using ConvTranspose3D = detail::OfOptions<flopwise::ConvTranspose3D<>, Options, Filters, Kernel>;
template <detail::Sides<1> Kernel, detail::Given<DepthwiseOptions<1>> Options = detail::defaults<DepthwiseOptions<1>>>
using DepthwiseConv1D = detail::OfOptions<flopwise::DepthwiseConv1D, Options, Kernel>;
template <detail::Sides<2> Kernel, detail::Given<DepthwiseOptions<2>> Options = detail::defaults<DepthwiseOptions<2>>>
using DepthwiseConv2D = detail::OfOptions<flopwise::DepthwiseConv2D, Options, Kernel>;
template <detail::Sides<3> Kernel, detail::Given<DepthwiseOptions<3>> Options = detail::defaults<DepthwiseOptions<3>>>
using DepthwiseConv3D = detail::OfOptions<flopwise::DepthwiseConv3D, Options, Kernel>;

template <detail::Sides<1> Kernel, detail::Given<PoolOptions<1>> Options = detail::defaults<PoolOptions<1>>>
using MaxPool1D = detail::OfOptions<flopwise::MaxPool1D, Options, Kernel>;
template <detail::Sides<2> Kernel, detail::Given<PoolOptions<2>> Options = detail::defaults<PoolOptions<2>>>
using MaxPool2D = detail::OfOptions<flopwise::MaxPool2D, Options, Kernel>;
template <detail::Sides<3> Kernel, detail::Given<PoolOptions<3>> Options = detail::defaults<PoolOptions<3>>>
using MaxPool3D = detail::OfOptions<flopwise::MaxPool3D, Options, Kernel>;
template <detail::Sides<1> Kernel, detail::Given<PoolOptions<1>> Options = detail::defaults<PoolOptions<1>>>
using AvgPool1D = detail::OfOptions<flopwise::AvgPool1D, Options, Kernel>;
template <detail::Sides<2> Kernel, detail::Given<PoolOptions<2>> Options = detail::defaults<PoolOptions<2>>>
using AvgPool2D = detail::OfOptions<flopwise::AvgPool2D, Options, Kernel>;
template <detail::Sides<3> Kernel, detail::Given<PoolOptions<3>> Options = detail::defaults<PoolOptions<3>>>
using AvgPool3D = detail::OfOptions<flopwise::AvgPool3D, Options, Kernel>;
template <detail::Sides<1> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveMaxPool1D = detail::OfOptions<flopwise::AdaptiveMaxPool1D, Options, Sizes>;
template <detail::Sides<2> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveMaxPool2D = detail::OfOptions<flopwise::AdaptiveMaxPool2D, Options, Sizes>;
template <detail::Sides<3> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveMaxPool3D = detail::OfOptions<flopwise::AdaptiveMaxPool3D, Options, Sizes>;
template <detail::Sides<1> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveAvgPool1D = detail::OfOptions<flopwise::AdaptiveAvgPool1D, Options, Sizes>;
template <detail::Sides<2> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveAvgPool2D = detail::OfOptions<flopwise::AdaptiveAvgPool2D, Options, Sizes>;
template <detail::Sides<3> Sizes, detail::Given<AdaptivePoolOptions> Options = detail::defaults<AdaptivePoolOptions>>
using AdaptiveAvgPool3D = detail::OfOptions<flopwise::AdaptiveAvgPool3D, Options, Sizes>;

template <Dim Units, detail::Given<LinearOptions> Options = detail::defaults<LinearOptions>>
using Linear = detail::OfOptions<flopwise::Linear<>, Options, Units>;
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
template <Dim Factor, detail::Given<ResizeOptions> Options = detail::defaults<ResizeOptions>>
using Upsample = detail::OfOptions<flopwise::Upsample, Options, Factor>;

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
