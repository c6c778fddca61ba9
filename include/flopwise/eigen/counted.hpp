// A scalar that computes real values and tallies the arithmetic that it takes.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <type_traits>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "flopwise/core/count.hpp"

namespace flopwise {

/// Executed operations by kind. A multiply-accumulate is one multiply and one add.
struct Operations {
  std::uint64_t adds = 0;
  std::uint64_t multiplies = 0;
  std::uint64_t divides = 0;
  std::uint64_t compares = 0;
  std::uint64_t transcendentals = 0;

  [[nodiscard]] constexpr Count flops() const {
    return Count(adds) + multiplies + divides + compares + transcendentals;
  }

  friend constexpr Operations operator-(const Operations& a, const Operations& b) {
    return {a.adds - b.adds, a.multiplies - b.multiplies, a.divides - b.divides, a.compares - b.compares,
            a.transcendentals - b.transcendentals};
  }
  friend constexpr bool operator==(const Operations&, const Operations&) = default;
};

namespace detail {

inline constinit thread_local Operations thread_operations{};

#ifdef _OPENMP
// While it lives, the parallel regions that this thread starts are run by this thread alone.
class WithoutOpenMP {
 public:
  // The first setting keeps Eigen from splitting a product. The second holds even where a region names its threads.
  WithoutOpenMP() {
    omp_set_num_threads(1);
    omp_set_max_active_levels(0);
  }
  WithoutOpenMP(const WithoutOpenMP&) = delete;
  WithoutOpenMP& operator=(const WithoutOpenMP&) = delete;
  ~WithoutOpenMP() {
    omp_set_num_threads(threads_);
    omp_set_max_active_levels(levels_);
  }

 private:
  int threads_ = omp_get_max_threads();
  int levels_ = omp_get_max_active_levels();
};
#endif

}  // namespace detail

/// The operations that `work()` does on `Counted` values in the calling thread. Calls may nest. Work that OpenMP
/// would share out, as in Eigen's large products, stays in this thread meanwhile.
template <class Function>
Operations count_operations(Function&& work) {
#ifdef _OPENMP
  const detail::WithoutOpenMP serial;
#endif
  const Operations before = detail::thread_operations;
  work();
  return detail::thread_operations - before;
}

/// The functions of `<cmath>` for `float`, `double` and `Counted` alike: a kernel writes `math::exp(x)`.
namespace math {

/// A `double` that tallies its arithmetic; see `count_operations`. Copying, converting, rounding and changing the
/// sign are free. `std::min` and `std::max` are one compare.
class Counted {
 public:
  constexpr Counted() = default;
  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr Counted(T number) : value_(static_cast<double>(number)) {}

  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr explicit operator T() const { return static_cast<T>(value_); }

  constexpr Counted operator+() const { return *this; }
  constexpr Counted operator-() const { return -value_; }

  friend Counted operator+(Counted a, Counted b) { return ++detail::thread_operations.adds, a.value_ + b.value_; }
  friend Counted operator-(Counted a, Counted b) { return ++detail::thread_operations.adds, a.value_ - b.value_; }
  friend Counted operator*(Counted a, Counted b) { return ++detail::thread_operations.multiplies, a.value_ * b.value_; }
  friend Counted operator/(Counted a, Counted b) { return ++detail::thread_operations.divides, a.value_ / b.value_; }
  Counted& operator+=(Counted other) { return *this = *this + other; }
  Counted& operator-=(Counted other) { return *this = *this - other; }
  Counted& operator*=(Counted other) { return *this = *this * other; }
  Counted& operator/=(Counted other) { return *this = *this / other; }

  friend bool operator==(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ == b.value_; }
  friend bool operator!=(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ != b.value_; }
  friend bool operator<(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ < b.value_; }
  friend bool operator<=(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ <= b.value_; }
  friend bool operator>(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ > b.value_; }
  friend bool operator>=(Counted a, Counted b) { return ++detail::thread_operations.compares, a.value_ >= b.value_; }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, Counted x) {
    return out << x.value_;
  }

 private:
  double value_ = 0;
};

using std::abs, std::floor, std::ceil, std::trunc, std::round, std::rint, std::copysign;
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh;
using std::cbrt, std::exp2, std::fabs, std::fma, std::fmax, std::fmin, std::hypot, std::log10, std::nearbyint;
using std::cos, std::cosh, std::sin, std::sinh, std::tan, std::tanh;
using std::erf, std::erfc, std::exp, std::expm1, std::log, std::log1p, std::log2, std::pow, std::sqrt;
using std::fmod, std::isfinite, std::isinf, std::isnan;

/// These functions are free.
///@{
inline Counted abs(Counted x) { return std::abs(double(x)); }
inline Counted fabs(Counted x) { return abs(x); }
inline Counted nearbyint(Counted x) { return std::nearbyint(double(x)); }
inline Counted floor(Counted x) { return std::floor(double(x)); }
inline Counted ceil(Counted x) { return std::ceil(double(x)); }
inline Counted trunc(Counted x) { return std::trunc(double(x)); }
inline Counted round(Counted x) { return std::round(double(x)); }
inline Counted rint(Counted x) { return std::rint(double(x)); }
inline Counted copysign(Counted x, Counted y) { return std::copysign(double(x), double(y)); }
///@}

/// These are one transcendental each.
///@{
inline Counted sqrt(Counted x) { return ++detail::thread_operations.transcendentals, std::sqrt(double(x)); }
inline Counted exp(Counted x) { return ++detail::thread_operations.transcendentals, std::exp(double(x)); }
inline Counted expm1(Counted x) { return ++detail::thread_operations.transcendentals, std::expm1(double(x)); }
inline Counted log(Counted x) { return ++detail::thread_operations.transcendentals, std::log(double(x)); }
inline Counted log1p(Counted x) { return ++detail::thread_operations.transcendentals, std::log1p(double(x)); }
inline Counted log2(Counted x) { return ++detail::thread_operations.transcendentals, std::log2(double(x)); }
inline Counted exp2(Counted x) { return ++detail::thread_operations.transcendentals, std::exp2(double(x)); }
inline Counted log10(Counted x) { return ++detail::thread_operations.transcendentals, std::log10(double(x)); }
inline Counted cbrt(Counted x) { return ++detail::thread_operations.transcendentals, std::cbrt(double(x)); }
inline Counted erf(Counted x) { return ++detail::thread_operations.transcendentals, std::erf(double(x)); }
inline Counted erfc(Counted x) { return ++detail::thread_operations.transcendentals, std::erfc(double(x)); }
inline Counted sin(Counted x) { return ++detail::thread_operations.transcendentals, std::sin(double(x)); }
inline Counted cos(Counted x) { return ++detail::thread_operations.transcendentals, std::cos(double(x)); }
inline Counted tan(Counted x) { return ++detail::thread_operations.transcendentals, std::tan(double(x)); }
inline Counted asin(Counted x) { return ++detail::thread_operations.transcendentals, std::asin(double(x)); }
inline Counted acos(Counted x) { return ++detail::thread_operations.transcendentals, std::acos(double(x)); }
inline Counted atan(Counted x) { return ++detail::thread_operations.transcendentals, std::atan(double(x)); }
inline Counted sinh(Counted x) { return ++detail::thread_operations.transcendentals, std::sinh(double(x)); }
inline Counted cosh(Counted x) { return ++detail::thread_operations.transcendentals, std::cosh(double(x)); }
inline Counted tanh(Counted x) { return ++detail::thread_operations.transcendentals, std::tanh(double(x)); }
inline Counted asinh(Counted x) { return ++detail::thread_operations.transcendentals, std::asinh(double(x)); }
inline Counted acosh(Counted x) { return ++detail::thread_operations.transcendentals, std::acosh(double(x)); }
inline Counted atanh(Counted x) { return ++detail::thread_operations.transcendentals, std::atanh(double(x)); }
inline Counted pow(Counted x, Counted y) {
  return ++detail::thread_operations.transcendentals, std::pow(double(x), double(y));
}
inline Counted hypot(Counted x, Counted y) {
  return ++detail::thread_operations.transcendentals, std::hypot(double(x), double(y));
}
inline Counted atan2(Counted x, Counted y) {
  return ++detail::thread_operations.transcendentals, std::atan2(double(x), double(y));
}
///@}

/// These are one compare each.
///@{
inline Counted fmax(Counted x, Counted y) {
  return ++detail::thread_operations.compares, std::fmax(double(x), double(y));
}
inline Counted fmin(Counted x, Counted y) {
  return ++detail::thread_operations.compares, std::fmin(double(x), double(y));
}
inline bool isnan(Counted x) { return ++detail::thread_operations.compares, std::isnan(double(x)); }
inline bool isinf(Counted x) { return ++detail::thread_operations.compares, std::isinf(double(x)); }
inline bool isfinite(Counted x) { return ++detail::thread_operations.compares, std::isfinite(double(x)); }
///@}

/// This is one multiply and one add.
inline Counted fma(Counted x, Counted y, Counted z) { return x * y + z; }

/// The remainder with the sign of `x`: one divide.
inline Counted fmod(Counted x, Counted y) {
  return ++detail::thread_operations.divides, std::fmod(double(x), double(y));
}

/// The remainder with the sign of `y`: one divide.
///@{
template <class T>
requires std::is_floating_point_v<T> T modulo(T x, T y) {
  const T rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
inline Counted modulo(Counted x, Counted y) {
  return ++detail::thread_operations.divides, modulo(double(x), double(y));
}
///@}

}  // namespace math

using math::Counted;

namespace detail {

template <class S>
struct CountingLimits : std::numeric_limits<double> {
  static constexpr bool is_iec559 = false;
  static constexpr S min() noexcept { return std::numeric_limits<double>::min(); }
  static constexpr S max() noexcept { return std::numeric_limits<double>::max(); }
  static constexpr S lowest() noexcept { return std::numeric_limits<double>::lowest(); }
  static constexpr S epsilon() noexcept { return std::numeric_limits<double>::epsilon(); }
  static constexpr S infinity() noexcept { return std::numeric_limits<double>::infinity(); }
  static constexpr S quiet_NaN() noexcept { return std::numeric_limits<double>::quiet_NaN(); }
};

template <class S>
struct CountingTraits : Eigen::GenericNumTraits<S> {
  // Eigen evaluates a cheap subexpression again at each use rather than store it. Here nothing is that cheap.
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = 8, MulCost = 8 };

  static constexpr S dummy_precision() { return 1e-12; }
};

}  // namespace detail
}  // namespace flopwise

template <>
struct std::numeric_limits<flopwise::Counted> : flopwise::detail::CountingLimits<flopwise::Counted> {};

template <>
struct Eigen::NumTraits<flopwise::Counted> : flopwise::detail::CountingTraits<flopwise::Counted> {};

// Eigen's SpecialFunctions would put a polynomial in the place of these, and we would count its terms.
namespace Eigen::internal {

template <class Scalar>
struct erf_impl;
template <class Scalar>
struct erfc_impl;

template <>
struct erf_impl<flopwise::Counted> {
  static flopwise::Counted run(flopwise::Counted x) { return flopwise::math::erf(x); }
};

template <>
struct erfc_impl<flopwise::Counted> {
  static flopwise::Counted run(flopwise::Counted x) { return flopwise::math::erfc(x); }
};

}  // namespace Eigen::internal
