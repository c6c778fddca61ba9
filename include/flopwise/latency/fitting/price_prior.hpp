#pragma once
// What is believed of an engine's prices before any timing: their logarithms are jointly normal. The belief is loose
// about how calls, FLOPs and bytes compare, and firmer that similar ops pay alike. So a few timings move whole groups
// of prices, many timings move single ones, and work that was never timed follows its group.

#include <array>
#include <cmath>
#include <vector>

#include "flopwise/latency/fitting/triangle.hpp"
#include "flopwise/latency/graph_work.hpp"

namespace flopwise::detail::latency {

constexpr bool is_ragged(OpKind kind) { return kind >= OpKind::ragged_convolution && has_filters(kind); }

constexpr OpKind without_raggedness(OpKind kind) {
  return is_ragged(kind) ? static_cast<OpKind>(static_cast<std::size_t>(kind) - ragged_offset) : kind;
}

enum class KindFamily { dense, depthwise, elementwise, gathering };

constexpr KindFamily family_of_kind(OpKind kind) {
  if (without_raggedness(kind) == OpKind::depthwise) return KindFamily::depthwise;
  return kind <= OpKind::product ? KindFamily::dense
         : kind < OpKind::pool   ? KindFamily::elementwise
                                 : KindFamily::gathering;
}

// The likeliest price of a term, in FLOPs of a convolution.
constexpr double usual_price(std::size_t term) {
  constexpr double pass = 2e6;
  constexpr std::array<double, op_amounts> usual{7e5, 1, 2, 3, 2, 0.5, 1};
  if (term == pass_term) return pass;
  const OpTerm parts(term);
  const double price = usual[static_cast<std::size_t>(parts.amount)];
  const KindFamily family = family_of_kind(parts.kind);
  if (parts.amount == OpAmount::call) return price;
  if (parts.amount == OpAmount::flop)
    return price * (family == KindFamily::depthwise ? 1.5 : family == KindFamily::elementwise ? 0.5 : 1);
  // Many engines fuse the plain elementwise ops, whose bytes then stay in registers.
  if (family == KindFamily::elementwise) return price * (parts.kind == OpKind::curve ? 3 : 0.2);
  return price * (family == KindFamily::gathering ? 2 : 1);
}

// The covariance of two prices' logarithms. Each line is a factor that some prices share, with its deviation.
constexpr double price_covariance(std::size_t first, std::size_t second) {
  double sum = 0;
  const auto share = [&](bool shared, double deviation) { sum += shared ? deviation * deviation : 0; };
  share(true, 10);  // the speed of the device
  const auto is_call = [](std::size_t term) { return term == pass_term || OpTerm(term).amount == OpAmount::call; };
  const bool calls = is_call(first) && is_call(second);
  share(calls, 3);
  if (first == pass_term || second == pass_term) return share(first == second, 1.2), sum;

  const OpTerm a(first), b(second);
  const bool amount = a.amount == b.amount, kind = without_raggedness(a.kind) == without_raggedness(b.kind);
  share(amount && !calls, 1.8);
  share(amount && family_of_kind(a.kind) == family_of_kind(b.kind), 0.6);
  share(kind, 0.2);
  share(kind && amount, calls ? 0.3 : a.amount == OpAmount::flop ? 0.4 : 1);
  share(first == second, 0.15);
  if (is_call(first) || is_call(second)) return sum;

  const bool ragged = is_ragged(a.kind) && is_ragged(b.kind), precision = a.precision == b.precision;
  share(ragged, 0.5);
  share(ragged && kind, 0.5);
  share(ragged && kind && amount, 1);
  share(precision, 0.7);
  share(precision && amount, 0.35);
  share(precision && kind, 0.25);
  return sum;
}

// The belief about the terms that some models have. Vectors "of the terms" have an entry for each of those.
struct PricePrior {
  std::vector<std::size_t> terms;
  std::vector<double> usual;
  LowerTriangle root, precision;  // The inverse of the covariance is `precision`, or R'R of `root`.

  explicit PricePrior(const std::vector<TermAmounts>& models) {
    std::vector<char> present(op_terms);
    for (const TermAmounts& model : models)
      for (std::size_t term = 0; term < op_terms; ++term)
        present[term] = static_cast<char>(present[term] != 0 || model[term] > 0);
    for (std::size_t term = 0; term < op_terms; ++term)
      if (present[term] != 0) terms.push_back(term);
    LowerTriangle covariance{terms.size()};
    for (std::size_t i = 0; i < terms.size(); ++i) {
      usual.push_back(usual_price(terms[i]));
      for (std::size_t j = 0; j <= i; ++j) covariance.row(i)[j] = price_covariance(terms[i], terms[j]);
    }
    root = covariance.inverse_root();
    precision = root.squared();
  }

  [[nodiscard]] std::vector<double> of_the_terms(const TermAmounts& model) const {
    std::vector<double> amounts;
    amounts.reserve(terms.size());
    for (const std::size_t term : terms) amounts.push_back(model[term]);
    return amounts;
  }
};

// Each term's share of the time that these amounts take at these prices.
inline std::vector<double> shares_at(std::vector<double> amounts, const std::vector<double>& prices) {
  const double total = dot_of(amounts.data(), prices.data(), prices.size());
  const double* price = prices.data();
  for (double& amount : amounts) amount *= *price++ / total;
  return amounts;
}

}  // namespace flopwise::detail::latency
