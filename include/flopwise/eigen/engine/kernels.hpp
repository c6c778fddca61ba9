#pragma once

#include "flopwise/eigen/engine/gemm.hpp"
#include "flopwise/eigen/engine/rows.hpp"
#include "flopwise/eigen/engine/window.hpp"

#define FLOPWISE_QUOTE_TOKEN(token) #token
#define FLOPWISE_QUOTE(macro) FLOPWISE_QUOTE_TOKEN(macro)

namespace flopwise {
inline namespace FLOPWISE_ISA {

/// The fast kernels for the instruction set that this file is compiled for; pass `-O2 -march=native` for the best.
/// A template, so that only the files which call it pay for compiling the table.
template <class = void>
const FastKernels& fast_kernels() {
  namespace here = detail::cpu::engine::FLOPWISE_ISA;
  static constexpr FastKernels kernels{FLOPWISE_QUOTE(FLOPWISE_ISA),
                                       {here::lanes, here::panel_vectors},
                                       here::pack,
                                       here::gemm,
                                       here::window,
                                       here::map,
                                       here::combine,
                                       here::copy,
                                       here::affine,
                                       here::normalize,
                                       here::softmax,
                                       here::column_means,
                                       here::reduce_columns,
                                       here::ternary,
                                       here::resample};
  return kernels;
}

}  // namespace FLOPWISE_ISA
}  // namespace flopwise

#undef FLOPWISE_QUOTE
#undef FLOPWISE_QUOTE_TOKEN
