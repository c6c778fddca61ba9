// Running combinations along an axis, beside `CumSum`.
#pragma once

#include "flopwise/ops/reduction.hpp"

namespace flopwise {

/// The running product along an axis.
struct CumProd {
  static constexpr const char* name = "CumProd";

  int axis = -1;
  bool exclusive = false;  ///< Leaves each element out of its own product.
  bool reverse = false;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return CumSum{axis}.shape(check, in);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements());
  }
};

}  // namespace flopwise
