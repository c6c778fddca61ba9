#pragma once

#include "flopwise/ops/deform_conv.hpp"
#include "flopwise/ops/patches.hpp"
#include "flopwise/ops/rearrange.hpp"
#include "flopwise/ops/sampling.hpp"
#include "flopwise/ops/source.hpp"
#include "flopwise/ops/stft.hpp"

namespace flopwise::detail {

using SpatialOps =
    OpList<Squeeze, Unsqueeze, Stack, Roll<>, BlockShuffle, Unfold<1>, Unfold<2>, Unfold<3>, Fold<1>, Fold<2>, Fold<3>,
           GridSample, RoIAlign, DeformConv<1>, DeformConv<2>, DeformConv<3>, STFT, Buffer<>>;

}  // namespace flopwise::detail
