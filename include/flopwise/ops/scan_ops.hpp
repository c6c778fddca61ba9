#pragma once

#include "flopwise/ops/causal_conv.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/selective_scan.hpp"
#include "flopwise/ops/sequence_cache.hpp"

namespace flopwise::detail {

using ScanOps = OpList<SelectiveScan<>, LinearAttention<>, CausalConv1D, SequenceCache<>>;

}  // namespace flopwise::detail
