// Kernels of matrix products.
#pragma once

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/matmul.hpp"

namespace flopwise {
namespace detail {

// NumPy's matmul: the axes before the last two broadcast, and a vector is a row on the left or a column on the right.
template <class S>
NdArray<S> matmul(const NdArray<S>& a, const NdArray<S>& b, bool transpose_a = false, bool transpose_b = false) {
  const auto matrix = [](const NdArray<S>& x, Dim index, bool transpose, bool left) {
    if (x.rank() == 1) return left ? x.matrix(1, x.size()) : x.matrix(x.size(), 1);
    const MatrixView<const S> stored = x.matrix(x.size(-2), x.size(-1), index);
    return transpose ? stored.transposed() : stored;
  };
  const Dim rows = matrix(a, 0, transpose_a, true).rows;
  const Dim cols = matrix(b, 0, transpose_b, false).cols;
  const Shape<> batch_a = axes_between(a.shape(), 0, a.rank() - 2);
  const Shape<> batch_b = axes_between(b.shape(), 0, b.rank() - 2);
  const Shape<> batch = common_shape(batch_a, batch_b);
  Shape<> shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(cols);
  NdArray<S> c(shape);
  for (Cursor at(batch); at; ++at)
    contract(c.matrix(rows, cols, at.flat()), matrix(a, at.in(batch_a), transpose_a, true),
             matrix(b, at.in(batch_b), transpose_b, false));
  return c;
}

}  // namespace detail

template <class S>
void kernel(const MatMul& op, KernelCall<S>& call) {
  call.output(detail::matmul(call.input(0), call.input(1), op.transpose_a, op.transpose_b));
}

template <class S>
void kernel(const Linear<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(x.shape().with(-1, op.units));
  const Dim rows = x.lines(-1);
  contract(y.matrix(rows, op.units), x.matrix(rows, x.size(-1)),
           call.weight("weight").matrix(op.units, x.size(-1)).transposed());
  if (NdArray<S>* bias = call.find_weight("bias"))
    for (Dim row = 0; row < rows; ++row) y.line(-1, row) += bias->array();
}

}  // namespace flopwise
