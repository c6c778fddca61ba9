// A cache of whole positions, in the order in which they came.
#pragma once

#include <algorithm>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/sequence_cache.hpp"

namespace flopwise {

template <class S>
void kernel(const SequenceCache<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& cache = call.weight("cache");
  const Dim earlier = op.cached, fresh = x.size(-2);
  for (Dim line = 0; fresh > 0 && line < x.lines(-2); ++line)
    for (Dim i = 0; i < fresh; ++i) cache.line(-2, line)[earlier + i] = x.line(-2, line)[i];
  std::copy(cache.begin(), cache.end(), call.output(x.shape().with(-2, earlier + fresh)).begin());
}

}  // namespace flopwise
