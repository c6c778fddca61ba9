// The one primitive whose code differs by scalar.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/error.hpp"

namespace flopwise {

/// A matrix anywhere in memory, row-major unless its steps say otherwise. `S` is const for one that is only read.
template <class S>
struct MatrixView {
  using Plain = Eigen::Matrix<std::remove_const_t<S>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

  S* data = nullptr;
  Dim rows = 0;
  Dim cols = 0;
  Dim row_step = cols;
  Dim col_step = 1;

  S& operator()(Dim row, Dim col) const { return data[row * row_step + col * col_step]; }

  [[nodiscard]] MatrixView transposed() const { return {data, cols, rows, col_step, row_step}; }
  [[nodiscard]] MatrixView block(Dim row, Dim col, Dim height, Dim width) const {
    return {height == 0 || width == 0 ? data : &(*this)(row, col), height, width, row_step, col_step};
  }

  /// The same elements, for Eigen's expressions.
  [[nodiscard]] auto eigen() const {
    return Eigen::Map<std::conditional_t<std::is_const_v<S>, const Plain, Plain>, Eigen::Unaligned, Steps>(
        data, rows, cols, Steps(row_step, col_step));
  }

  operator MatrixView<const S>() const requires(!std::is_const_v<S>) { return {data, rows, cols, row_step, col_step}; }
};

/// `c += a b`, in one multiply and one add for each term. `c` must not overlap the others.
///
/// Eigen's blocked product also scales by a factor of one, which a counting scalar would tally. So only the built-in
/// types take it.
template <class S>
void contract(MatrixView<S> c, MatrixView<const std::type_identity_t<S>> a,
              MatrixView<const std::type_identity_t<S>> b) {
  if (a.cols != b.rows || c.rows != a.rows || c.cols != b.cols) detail::fail("the matrices of a product do not fit");
  if (c.rows == 0 || c.cols == 0 || a.cols == 0) return;
  if constexpr (std::is_floating_point_v<S>)
    c.eigen().noalias() += a.eigen() * b.eigen();
  else
    c.eigen() += a.eigen().lazyProduct(b.eigen());
}

}  // namespace flopwise
