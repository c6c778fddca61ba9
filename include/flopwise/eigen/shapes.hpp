// Eigen's types as shapes. Only the axes count, not the storage order; a vector is a matrix of one column or row.
#pragma once

#include <Eigen/Core>
#include <type_traits>
#include <utility>

#include "flopwise/core/extents.hpp"

namespace flopwise {

/// Rows x columns of a matrix, array, map or expression.
template <class Derived>
Shape<> shape_of(const Eigen::EigenBase<Derived>& x) {
  return Shape<>(x.rows(), x.cols());
}

/// The sizes of an `Eigen::Tensor`, `TensorFixedSize`, `TensorMap` or `TensorRef`.
template <class T>
requires requires(const T& x) { x.dimension(0), T::NumIndices; }
Shape<> shape_of(const T& x) {
  static_assert(T::NumIndices <= max_rank, "a shape has at most 8 axes");
  // The index is signed for some of these types and unsigned for others; a byte converts to both.
  return Shape<>::generate(T::NumIndices,
                           [&](int axis) { return static_cast<Dim>(x.dimensions()[static_cast<std::uint8_t>(axis)]); });
}

namespace detail {

constexpr Dim eigen_size(int size) { return size == Eigen::Dynamic ? dynamic : size; }

template <class T>
requires requires { T::RowsAtCompileTime; }
auto eigen_extents() -> Extents<eigen_size(T::RowsAtCompileTime), eigen_size(T::ColsAtCompileTime)>;

// A tensor's `Dimensions` is `Sizes<...>` if they are fixed, and otherwise tells only the rank.
template <template <std::ptrdiff_t...> class Sizes, std::ptrdiff_t... Each, std::size_t... Axis>
auto tensor_extents(const Sizes<Each...>* fixed, std::index_sequence<Axis...>) -> Extents<Each...>;
template <std::size_t... Axis>
auto tensor_extents(const void* other, std::index_sequence<Axis...>) -> Extents<(static_cast<void>(Axis), dynamic)...>;

template <class T>
requires requires { T::NumIndices; }
auto eigen_extents() -> decltype(tensor_extents(std::declval<const typename T::Dimensions*>(),
                                                std::make_index_sequence<std::size_t{T::NumIndices}>{}));

}  // namespace detail

/// The `Extents` of an Eigen type. Those of a partly fixed one take the other sizes:
/// `extents_of<Eigen::Matrix<float, Eigen::Dynamic, 16>>{rows}`.
template <class T>
using extents_of = decltype(detail::eigen_extents<std::remove_cvref_t<T>>());

}  // namespace flopwise
