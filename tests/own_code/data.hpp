#pragma once

#include <gmock/gmock.h>

#include <flopwise/eigen/check_code.hpp>
#include <flopwise/flopwise.hpp>
#include <random>

namespace own_code {

using namespace flopwise;
using Matrix = Eigen::MatrixX<Tracked>;
using Vector = Eigen::VectorX<Tracked>;
using Part = Region<Tracked>;

/// Seeded values from -1, 0, 1 and 2, as quantized weights have them: most look like the literals that are set aside.
inline Matrix values(Dim rows, Dim columns = 1, unsigned seed = 1) {
  std::mt19937 engine(seed);
  return Matrix::NullaryExpr(rows, columns, [&] { return Tracked(static_cast<int>(engine() % 4) - 1); });
}

}  // namespace own_code
