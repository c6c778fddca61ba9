#pragma once
// Lower triangles of small matrices, row after row. Plain loops keep a fit quick in a build without optimisation.

#include <cmath>
#include <cstddef>
#include <vector>

#include "flopwise/core/error.hpp"

namespace flopwise::detail::latency {

inline double dot_of(const double* a, const double* b, std::size_t count) {
  double sum = 0;
  for (const double* end = a + count; a != end; ++a, ++b) sum += *a * *b;
  return sum;
}

// a += factor * b
inline void add_multiple(double* a, double factor, const double* b, std::size_t count) {
  for (const double* end = b + count; b != end; ++a, ++b) *a += factor * *b;
}

// A lower triangular matrix, or one half of a symmetric one.
struct LowerTriangle {
  std::size_t size = 0;
  std::vector<double> values = std::vector<double>(size * (size + 1) / 2);

  [[nodiscard]] double* row(std::size_t i) { return values.data() + i * (i + 1) / 2; }
  [[nodiscard]] const double* row(std::size_t i) const { return values.data() + i * (i + 1) / 2; }

  // Adds weight * x x' to a symmetric matrix, where x is zero from `count` on.
  void add_square(const double* x, double weight, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
      if (x[i] != 0) add_multiple(row(i), weight * x[i], x, i + 1);
  }

  // Of a positive definite matrix L L', the inverse R of L. So R'R is the inverse of that matrix.
  [[nodiscard]] LowerTriangle inverse_root() const {
    LowerTriangle root = *this, inverse{size};
    for (std::size_t i = 0; i < size; ++i) {
      double* own = root.row(i);
      for (std::size_t j = 0; j < i; ++j) {
        const double* above = root.row(j);
        own[j] = (own[j] - dot_of(own, above, j)) / above[j];
      }
      own[i] = std::sqrt(own[i] - dot_of(own, own, i));
      if (!(own[i] > 0)) fail("the fit has no solution; the times may be too far apart");
      double* wanted = inverse.row(i);
      for (std::size_t j = 0; j < i; ++j) add_multiple(wanted, -own[j] / own[i], inverse.row(j), j + 1);
      wanted[i] = 1 / own[i];
    }
    return inverse;
  }

  // R x
  [[nodiscard]] std::vector<double> times(const std::vector<double>& x) const {
    std::vector<double> result(size);
    for (std::size_t i = 0; i < size; ++i) result[i] = dot_of(row(i), x.data(), i + 1);
    return result;
  }

  // R'R x
  [[nodiscard]] std::vector<double> squared_times(const std::vector<double>& x) const {
    std::vector<double> result(size);
    for (std::size_t i = 0; i < size; ++i) add_multiple(result.data(), dot_of(row(i), x.data(), i + 1), row(i), i + 1);
    return result;
  }

  // R'R
  [[nodiscard]] LowerTriangle squared() const {
    LowerTriangle result{size};
    for (std::size_t i = 0; i < size; ++i) result.add_square(row(i), 1, i + 1);
    return result;
  }
};

}  // namespace flopwise::detail::latency
