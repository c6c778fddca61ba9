// Weighted least squares over sparse rows, by conjugate gradients.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace flopwise::detail::gpu {

/// Equations of the form: the sum of some unknowns, each times a factor, should be `target`.
class SparseFit {
 public:
  explicit SparseFit(std::size_t unknowns) : unknowns_(unknowns) {}

  void start_equation(double target, double weight) {
    equations_.push_back({terms_.size(), terms_.size(), target, weight});
  }

  void add_term(std::size_t unknown, double factor) {
    terms_.push_back({unknown, factor});
    ++equations_.back().end;
  }

  void set_weight(std::size_t equation, double weight) { equations_[equation].weight = weight; }

  [[nodiscard]] double miss(std::size_t equation, const std::vector<double>& values) const {
    return left_side(equations_[equation], values) - equations_[equation].target;
  }

  /// Moves `values` to the least weighted sum of squared misses. Every unknown must have an equation.
  void solve(std::vector<double>& values) const {
    std::vector<double> diagonal(unknowns_), descent(unknowns_), direction(unknowns_), bent(unknowns_);
    for (const Equation& equation : equations_) {
      spread(equation, equation.target - left_side(equation, values), descent);
      for (std::size_t i = equation.begin; i < equation.end; ++i)
        diagonal[terms_[i].unknown] += equation.weight * terms_[i].factor * terms_[i].factor;
    }
    double first = 0, last = 0;
    for (int step = 0; step < 60; ++step) {
      double size = 0;
      for (std::size_t i = 0; i < unknowns_; ++i) size += descent[i] * descent[i] / diagonal[i];
      if (step == 0) first = size;
      if (!(size > 1e-6 * first)) return;
      for (std::size_t i = 0; i < unknowns_; ++i)
        direction[i] = descent[i] / diagonal[i] + (step == 0 ? 0 : size / last * direction[i]);
      last = size;
      bent.assign(unknowns_, 0);
      for (const Equation& equation : equations_) spread(equation, left_side(equation, direction), bent);
      const double length = size / std::inner_product(direction.begin(), direction.end(), bent.begin(), 0.0);
      for (std::size_t i = 0; i < unknowns_; ++i) {
        values[i] += length * direction[i];
        descent[i] -= length * bent[i];
      }
    }
  }

 private:
  struct Term {
    std::size_t unknown;
    double factor;
  };
  struct Equation {
    std::size_t begin, end;
    double target, weight;
  };

  [[nodiscard]] double left_side(const Equation& equation, const std::vector<double>& values) const {
    double sum = 0;
    for (std::size_t i = equation.begin; i < equation.end; ++i) sum += terms_[i].factor * values[terms_[i].unknown];
    return sum;
  }

  void spread(const Equation& equation, double amount, std::vector<double>& sums) const {
    for (std::size_t i = equation.begin; i < equation.end; ++i)
      sums[terms_[i].unknown] += equation.weight * amount * terms_[i].factor;
  }

  std::size_t unknowns_;
  std::vector<Term> terms_;
  std::vector<Equation> equations_;
};

}  // namespace flopwise::detail::gpu
