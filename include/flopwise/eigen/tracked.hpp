// The counting scalar for users' own code.
#pragma once

#include <iosfwd>
#include <limits>
#include <type_traits>

#include "flopwise/eigen/counted.hpp"
#include "flopwise/eigen/tracking/tracker.hpp"

namespace flopwise {
namespace math {

/// A `Counted` that also knows where its value comes from, for `check_code` and `count_regions`. It takes 24 bytes.
///
/// Call functions such as `exp` without `std::`, or as `math::exp`. Work out constants in `float` or `double`, as in
/// `S(1.0 / 6)`, because `S(1) / S(6)` is a divide at each use. Whatever was made before the check is data, so weights
/// of zero and one cost what others do. Eigen's own functions count as its scalar code executes them, but `logistic()`,
/// `erf()` and `erfc()` count as the ops do.
class Tracked {
  using Lineage = detail::Lineage;
  using Tracker = detail::Tracker;

 public:
  constexpr Tracked() : Tracked(0) {}

  /// A number that is read from a variable, such as a weight, is no literal.
  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr Tracked(const T& number) : value_(number), lineage_(lineage_of(number, false)) {}

  /// A zero, or an `int` 1 or -1, that is written out in the code is a literal.
  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr Tracked(T&& number)  // NOLINT(bugprone-forwarding-reference-overload)
      : value_(number), lineage_(lineage_of(number, true)) {}

  // Eigen 5 would clear a trivially copyable scalar by its bytes, and the zeros would not know when they were made.
  constexpr Tracked(const Tracked& other) noexcept  // NOLINT(modernize-use-equals-default)
      : value_(other.value_), lineage_(other.lineage_) {}
  constexpr Tracked& operator=(const Tracked&) = default;

  constexpr explicit Tracked(Counted number) : value_(number) {}

  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr explicit operator T() const { return static_cast<T>(value_); }

  /// The value, to compute with.
  [[nodiscard]] Counted counted() const { return Tracker::note_use(), value_; }

  constexpr Tracked operator+() const { return *this; }
  constexpr Tracked operator-() const {
    Tracked negated = *this;
    negated.value_ = -value_;
    return negated;
  }

  friend Tracked operator+(const Tracked& a, const Tracked& b) { return {a.counted() + b.value_, &Tracker::add, a, b}; }
  friend Tracked operator-(const Tracked& a, const Tracked& b) {
    return {a.counted() - b.value_, &Tracker::subtract, a, b};
  }
  friend Tracked operator*(const Tracked& a, const Tracked& b) {
    return {a.counted() * b.value_, &Tracker::multiply, a, b};
  }
  friend Tracked operator/(const Tracked& a, const Tracked& b) { return Tracked(a.counted() / b.value_); }
  Tracked& operator+=(const Tracked& other) { return *this = *this + other; }
  Tracked& operator-=(const Tracked& other) { return *this = *this - other; }
  Tracked& operator*=(const Tracked& other) { return *this = *this * other; }
  Tracked& operator/=(const Tracked& other) { return *this = *this / other; }

  friend bool operator==(const Tracked& a, const Tracked& b) { return a.compared_with(b) == b.value_; }
  friend bool operator!=(const Tracked& a, const Tracked& b) { return a.compared_with(b) != b.value_; }
  friend bool operator<(const Tracked& a, const Tracked& b) { return a.compared_with(b) < b.value_; }
  friend bool operator<=(const Tracked& a, const Tracked& b) { return a.compared_with(b) <= b.value_; }
  friend bool operator>(const Tracked& a, const Tracked& b) { return a.compared_with(b) > b.value_; }
  friend bool operator>=(const Tracked& a, const Tracked& b) { return a.compared_with(b) >= b.value_; }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Tracked& x) {
    return out << x.value_;
  }

 private:
  using Step = Lineage (Tracker::*)(const Lineage&, const Lineage&);

  template <class T>
  static constexpr Lineage lineage_of(T number, bool written_out) {
    using Kind = Lineage::Kind;
    constexpr double huge = 1e9;  // the least that people write for infinity
    const auto value = static_cast<double>(number);
    if (value >= huge || value <= -huge) return {.kind = Kind::huge};
    if (std::is_constant_evaluated() || Tracker::current() == nullptr) return {};
    if (value == 0) return Tracker::current()->literal(written_out ? Kind::zero : Kind::read_zero);
    if (written_out && std::is_same_v<T, int> && value * value == 1) return Tracker::current()->literal(Kind::unit);
    return {};
  }

  Tracked(Counted result, Step step, const Tracked& a, const Tracked& b) : value_(result) {
    if (Tracker* tracker = Tracker::current()) lineage_ = (tracker->*step)(a.lineage_, b.lineage_);
  }

  [[nodiscard]] Counted compared_with(const Tracked& other) const {
    if (Tracker* tracker = Tracker::current()) tracker->compare(lineage_, other.lineage_);
    return counted();
  }

  Counted value_;
  Lineage lineage_{};
};

/// These cost what they do on `Counted`.
///@{
inline Tracked abs(const Tracked& x) { return Tracked(abs(x.counted())); }
inline Tracked floor(const Tracked& x) { return Tracked(floor(x.counted())); }
inline Tracked ceil(const Tracked& x) { return Tracked(ceil(x.counted())); }
inline Tracked trunc(const Tracked& x) { return Tracked(trunc(x.counted())); }
inline Tracked round(const Tracked& x) { return Tracked(round(x.counted())); }
inline Tracked rint(const Tracked& x) { return Tracked(rint(x.counted())); }
inline Tracked sqrt(const Tracked& x) { return Tracked(sqrt(x.counted())); }
inline Tracked exp(const Tracked& x) { return Tracked(exp(x.counted())); }
inline Tracked expm1(const Tracked& x) { return Tracked(expm1(x.counted())); }
inline Tracked log(const Tracked& x) { return Tracked(log(x.counted())); }
inline Tracked log1p(const Tracked& x) { return Tracked(log1p(x.counted())); }
inline Tracked log2(const Tracked& x) { return Tracked(log2(x.counted())); }
inline Tracked erf(const Tracked& x) { return Tracked(erf(x.counted())); }
inline Tracked erfc(const Tracked& x) { return Tracked(erfc(x.counted())); }
inline Tracked sin(const Tracked& x) { return Tracked(sin(x.counted())); }
inline Tracked cos(const Tracked& x) { return Tracked(cos(x.counted())); }
inline Tracked tan(const Tracked& x) { return Tracked(tan(x.counted())); }
inline Tracked asin(const Tracked& x) { return Tracked(asin(x.counted())); }
inline Tracked acos(const Tracked& x) { return Tracked(acos(x.counted())); }
inline Tracked atan(const Tracked& x) { return Tracked(atan(x.counted())); }
inline Tracked sinh(const Tracked& x) { return Tracked(sinh(x.counted())); }
inline Tracked cosh(const Tracked& x) { return Tracked(cosh(x.counted())); }
inline Tracked tanh(const Tracked& x) { return Tracked(tanh(x.counted())); }
inline Tracked asinh(const Tracked& x) { return Tracked(asinh(x.counted())); }
inline Tracked acosh(const Tracked& x) { return Tracked(acosh(x.counted())); }
inline Tracked atanh(const Tracked& x) { return Tracked(atanh(x.counted())); }
inline Tracked copysign(const Tracked& x, const Tracked& y) { return Tracked(copysign(x.counted(), y.counted())); }
inline Tracked pow(const Tracked& x, const Tracked& y) { return Tracked(pow(x.counted(), y.counted())); }
inline Tracked atan2(const Tracked& x, const Tracked& y) { return Tracked(atan2(x.counted(), y.counted())); }
inline Tracked fmod(const Tracked& x, const Tracked& y) { return Tracked(fmod(x.counted(), y.counted())); }
inline Tracked modulo(const Tracked& x, const Tracked& y) { return Tracked(modulo(x.counted(), y.counted())); }
inline Tracked exp2(const Tracked& x) { return Tracked(exp2(x.counted())); }
inline Tracked log10(const Tracked& x) { return Tracked(log10(x.counted())); }
inline Tracked cbrt(const Tracked& x) { return Tracked(cbrt(x.counted())); }
inline Tracked fabs(const Tracked& x) { return Tracked(fabs(x.counted())); }
inline Tracked nearbyint(const Tracked& x) { return Tracked(nearbyint(x.counted())); }
inline Tracked hypot(const Tracked& x, const Tracked& y) { return Tracked(hypot(x.counted(), y.counted())); }
inline Tracked fmax(const Tracked& x, const Tracked& y) { return x < y || std::isnan(double(x)) ? y : x; }
inline Tracked fmin(const Tracked& x, const Tracked& y) { return y < x || std::isnan(double(x)) ? y : x; }
inline Tracked fma(const Tracked& x, const Tracked& y, const Tracked& z) { return x * y + z; }
inline bool isnan(const Tracked& x) { return isnan(x.counted()); }
inline bool isinf(const Tracked& x) { return isinf(x.counted()); }
inline bool isfinite(const Tracked& x) { return isfinite(x.counted()); }
///@}

}  // namespace math

using math::Tracked;

}  // namespace flopwise

template <>
struct std::numeric_limits<flopwise::Tracked> : flopwise::detail::CountingLimits<flopwise::Tracked> {};

template <>
struct Eigen::NumTraits<flopwise::Tracked> : flopwise::detail::CountingTraits<flopwise::Tracked> {};

template <>
struct Eigen::internal::erf_impl<flopwise::Tracked> {
  static flopwise::Tracked run(const flopwise::Tracked& x) { return flopwise::math::erf(x); }
};

template <>
struct Eigen::internal::erfc_impl<flopwise::Tracked> {
  static flopwise::Tracked run(const flopwise::Tracked& x) { return flopwise::math::erfc(x); }
};

// Eigen 5 would add two comparisons to each.
template <>
struct Eigen::internal::scalar_logistic_op<flopwise::Tracked> {
  flopwise::Tracked operator()(const flopwise::Tracked& x) const { return 1 / (1 + flopwise::math::exp(-x)); }
};

// What `cast` converts is data. But Eigen's tensor reductions get the zero that they start from by casting an `int`.
template <class Old>
requires std::is_arithmetic_v<Old>
struct Eigen::internal::cast_impl<Old, flopwise::Tracked> {
  static flopwise::Tracked run(const Old& x) {
    if constexpr (std::is_same_v<Old, int>)
      if (x == 0) return 0;
    return flopwise::Tracked(flopwise::Counted(x));
  }
};
