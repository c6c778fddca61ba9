#pragma once
// Least squares with coefficients that cannot be negative: no kind of work saves time.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace flopwise::detail::calibration {

/// Times as sums of terms. Each row is weighted, so that its error can be relative.
class TimeEquations {
 public:
  explicit TimeEquations(std::size_t terms) : terms_(static_cast<Eigen::Index>(terms)) {}

  /// The error of this row is divided by `scale`.
  void add(std::span<const double> terms, double seconds, double scale) {
    for (const double term : terms) rows_.push_back(term / scale);
    targets_.push_back(seconds / scale);
  }

  [[nodiscard]] bool empty() const { return targets_.empty(); }

  /// Errors beyond `outlier` count in proportion, not squared (Huber). `ridge` shrinks each term after the first.
  [[nodiscard]] std::vector<double> solve(double outlier, double ridge) const {
    const auto count = static_cast<Eigen::Index>(targets_.size());
    const Eigen::Map<const Eigen::MatrixXd> rows(rows_.data(), terms_, count);
    std::vector<double> solution(static_cast<std::size_t>(terms_));
    Eigen::Map<Eigen::VectorXd> x(solution.data(), terms_);
    constexpr int reweightings = 8;
    for (int round = 0; round < reweightings; ++round) {
      Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(terms_, terms_);
      Eigen::VectorXd moments = Eigen::VectorXd::Zero(terms_);
      for (Eigen::Index i = 0; i < count; ++i) {
        const double target = targets_[static_cast<std::size_t>(i)];
        const double weight = round == 0 ? 1 : outlier / std::max(outlier, std::abs(rows.col(i).dot(x) - target));
        for (Eigen::Index j = 0; j < terms_; ++j)
          if (rows(j, i) != 0) gram.col(j) += weight * rows(j, i) * rows.col(i);
        moments += weight * target * rows.col(i);
      }
      for (Eigen::Index j = 1; j < terms_; ++j) gram(j, j) *= 1 + ridge;
      descend(gram, moments, x);
    }
    return solution;
  }

 private:
  /// Coordinate descent, which needs no scaling of the terms and does not mind if some are collinear.
  static void descend(const Eigen::MatrixXd& gram, const Eigen::VectorXd& moments, Eigen::Map<Eigen::VectorXd>& x) {
    constexpr int sweeps = 300;
    double progress = 1;
    for (int sweep = 0; sweep < sweeps && progress > 1e-10; ++sweep) {
      progress = 0;
      for (Eigen::Index j = 0; j < x.size(); ++j) {
        if (!(gram(j, j) > 0)) continue;
        const double next = std::max(0.0, x[j] + (moments[j] - gram.col(j).dot(x)) / gram(j, j));
        progress += gram(j, j) * (next - x[j]) * (next - x[j]);
        x[j] = next;
      }
    }
  }

  Eigen::Index terms_;
  std::vector<double> rows_, targets_;
};

}  // namespace flopwise::detail::calibration
