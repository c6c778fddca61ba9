// The fast transform against the sum that defines it.
#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "cases/running.hpp"

namespace fourier_tests {
namespace {

using namespace op_cases;

Values uneven(const Shape<>& shape) {
  Values values(shape);
  for (Dim i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i % 7) - 2.5;
  return values;
}

// The first `bins` of each of two lines of `length` points.
std::vector<double> by_definition(const Values& x, Dim length, Dim bins, bool real) {
  std::vector<double> pairs;
  for (Dim line = 0; line < 2; ++line) {
    for (Dim k = 0; k < bins; ++k) {
      std::complex<double> sum;
      for (Dim j = 0; j < length; ++j) {
        const Dim at = line * length + j;
        const double angle = -2 * std::numbers::pi * static_cast<double>(j * k) / static_cast<double>(length);
        sum += (real ? std::complex(x[at]) : std::complex(x[2 * at], x[2 * at + 1])) * std::polar(1.0, angle);
      }
      pairs.insert(pairs.end(), {sum.real(), sum.imag()});
    }
  }
  return pairs;
}

TEST(Fourier, GivesTheDefiningSumAndItsInverseUndoesIt) {
  for (Dim length = 1; length <= 30; ++length) {
    for (const bool real : {false, true}) {
      SCOPED_TRACE(std::to_string(length) + (real ? " real" : " complex"));
      const Values x = uneven(real ? Shape<>(2, length) : Shape<>(2, length, 2));
      const Values spectrum = outputs_of(Fourier{length, real}, {x})[0];
      EXPECT_THAT(list_of(spectrum), is_near(by_definition(x, length, real ? length / 2 + 1 : length, real)));
      EXPECT_THAT(list_of(outputs_of(Fourier{length, real, true}, {spectrum})[0]), is_near(list_of(x)));
    }
  }
}

TEST(Fourier, APowerOfTwoTakesFiveNLogN) {
  const auto model = [](auto x) { return x | Fourier{1024}; };
  EXPECT_EQ(cost(model, Shape(3, 1024, 2)).flops(), 3 * 5 * 1024 * 10);
  EXPECT_EQ(backward_cost({.input_gradients = true}, model, Shape(3, 1024, 2)).flops(), 3 * 5 * 1024 * 10);
}

}  // namespace
}  // namespace fourier_tests
