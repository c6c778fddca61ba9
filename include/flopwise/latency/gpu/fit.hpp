// Fits a GPU's profile to timed kernels: first each formula's constants, then the tables of what they leave over.
// Both minimise the mean error, not its square, and are drawn towards a prior, so a few timings move them only a
// little.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "flopwise/latency/gpu/kernel.hpp"
#include "flopwise/latency/gpu/sparse_fit.hpp"

namespace flopwise::detail::gpu {

struct TimedKernel {
  std::variant<Product, Convolution, Attention, Experts, Stream, AllReduce> kernel;
  Library library = Library::pytorch;
  double seconds = 0;

  [[nodiscard]] Family family() const {
    return std::visit([&](const auto& shape) { return family_of(shape, library); }, kernel);
  }

  [[nodiscard]] KernelTime predicted(const GpuProfile& profile) const {
    return std::visit([&](const auto& shape) { return time_of(profile, shape, library); }, kernel);
  }
};

/// A timing with the GPU that it was taken on, so that one fit can serve several.
struct Sample {
  const GpuSheet* sheet;
  const TimedKernel* timed;

  /// Calls `use` with the formula's `Estimate`.
  template <class Use>
  auto with_estimate(const Constants& constants, Family family, const Use& use) const {
    return std::visit([&](const auto& shape) { return use(estimate(*sheet, constants, shape, family)); },
                      timed->kernel);
  }

  /// In doublings.
  [[nodiscard]] double error(const FamilyFit& fit, Family family) const {
    const double seconds =
        with_estimate(fit.constants, family, [&](const auto& formula) { return corrected(formula, fit); });
    return std::log2(seconds / timed->seconds);
  }
};

/// The size of an error, rounded off where it is within the timings' noise. Squares weighted by its inverse add up to
/// it.
inline double loss(double doublings) { return std::sqrt(doublings * doublings + 0.04 * 0.04); }

/// How strongly a constant is drawn to its prior, a table's value to its prior, and that to its neighbours.
inline constexpr double constant_pull = 0.3, table_pull = 0.2, neighbour_pull = 1;

/// Levenberg and Marquardt's method, on the constants' logarithms.
inline void fit_constants(FamilyFit& fit, const Constants& prior, Family family, std::span<const Sample> samples) {
  const auto count =
      static_cast<std::size_t>(std::count_if(prior.begin(), prior.end(), [](double c) { return c > 0; }));
  const auto total_loss = [&](const FamilyFit& trial) {
    double sum = 0;
    for (const Sample& sample : samples) sum += loss(sample.error(trial, family));
    for (std::size_t i = 0; i < count; ++i)
      sum += constant_pull / 2 * std::pow(std::log2(trial.constants[i] / prior[i]), 2);
    return sum;
  };
  double best = total_loss(fit), damping = static_cast<double>(samples.size()) / 10;
  for (int round = 0, stalled = 0; round < 40 && stalled < 3; ++round) {
    constexpr double nudge = 0.03;
    std::vector<FamilyFit> nudged(count, fit);
    for (std::size_t i = 0; i < count; ++i) nudged[i].constants[i] *= std::exp2(nudge);
    SparseFit equations(count);
    for (const Sample& sample : samples) {
      const double error = sample.error(fit, family);
      equations.start_equation(-error, 1 / loss(error));
      for (std::size_t i = 0; i < count; ++i) equations.add_term(i, (sample.error(nudged[i], family) - error) / nudge);
    }
    for (std::size_t i = 0; i < count; ++i) {
      equations.start_equation(std::log2(prior[i] / fit.constants[i]), constant_pull);
      equations.add_term(i, 1);
      equations.start_equation(0, damping);
      equations.add_term(i, 1);
    }
    std::vector<double> step(count);
    equations.solve(step);
    FamilyFit trial = fit;
    for (std::size_t i = 0; i < count; ++i) trial.constants[i] *= std::exp2(std::clamp(step[i], -1.0, 1.0));
    const double reached = total_loss(trial);
    stalled = reached < best * 0.999 ? 0 : stalled + 1;
    damping *= reached < best ? 0.3 : 8;
    if (reached < best) best = reached, fit = trial;
  }
}

template <std::size_t Axes>
void add_table_equation(SparseFit& equations, const Estimate<Axes>& formula, double seconds,
                        const std::vector<double>& prior) {
  const Cell<Axes> cell(formula.place);
  std::vector<std::pair<std::size_t, double>> terms;
  const double trust = cell.trust / double{Cell<Axes>::full_trust};
  double target = octaves(seconds / formula.seconds);
  for (std::size_t table = 0; table < prior.size() / table_size; ++table) {
    const double down = cell.past[table_axes[table][0]] / double{knot_steps},
                 across = cell.past[table_axes[table][1]] / double{knot_steps};
    for (const std::size_t row : {0U, 1U})
      for (const std::size_t column : {0U, 1U})
        terms.emplace_back(cell.corner(table) + row * knots + column,
                           trust * (row == 1 ? down : 1 - down) * (column == 1 ? across : 1 - across));
  }
  for (const auto& [knot, share] : terms) target -= share * prior[knot];
  equations.start_equation(target, 1 / loss(target));
  for (const auto& [knot, share] : terms) equations.add_term(knot, share);
}

/// The unknowns are the changes to the prior's tables. Knots that no timing is near keep their prior values.
inline void fit_tables(FamilyFit& fit, const FamilyFit& prior, Family family, std::span<const Sample> samples) {
  std::vector<double> before(tables_of(family) * table_size), change(before.size());
  for (std::size_t i = 0; i < prior.tables.size(); ++i) before[i] = prior.tables[i] * table_unit;
  SparseFit equations(before.size());
  // Tables add up, so each of several is held more tightly than one alone.
  const auto tables = static_cast<double>(tables_of(family));
  for (const Sample& sample : samples)
    sample.with_estimate(fit.constants, family, [&](const auto& formula) {
      add_table_equation(equations, formula, sample.timed->seconds, before);
    });
  for (std::size_t knot = 0; knot < before.size(); ++knot) {
    equations.start_equation(0, table_pull * tables);
    equations.add_term(knot, 1);
    for (const std::size_t stride : {std::size_t{1}, knots}) {
      if (knot / stride % knots == knots - 1) continue;
      equations.start_equation(0, neighbour_pull * tables);
      equations.add_term(knot, 1);
      equations.add_term(knot + stride, -1);
    }
  }
  for (int round = 0; round < 4; ++round) {
    equations.solve(change);
    for (std::size_t i = 0; i < samples.size(); ++i) equations.set_weight(i, 1 / loss(equations.miss(i, change)));
  }
  fit.tables.clear();
  for (std::size_t i = 0; i < before.size(); ++i)
    fit.tables.push_back(
        static_cast<std::int8_t>(std::lround(std::clamp((before[i] + change[i]) / table_unit, -127.0, 127.0))));
}

inline FamilyFit fit_family(const FamilyFit& prior, Family family, std::span<const Sample> samples) {
  FamilyFit fit = prior;
  fit_constants(fit, prior.constants, family, samples);
  if (tables_of(family) > 0) fit_tables(fit, prior, family, samples);
  fit.timings = static_cast<int>(samples.size());
  return fit;
}

/// Fewer timings of a family do not check it, and are left out.
inline constexpr std::size_t fewest_timings = 4;

/// `prior`, with a new fit for each family that the samples show.
inline GpuProfile fit_profile(GpuProfile prior, std::span<const Sample> samples) {
  std::array<std::vector<Sample>, family_count> families;
  for (const Sample& sample : samples) families[index_of(sample.timed->family())].push_back(sample);
  for (std::size_t i = 0; i < family_count; ++i)
    if (families[i].size() >= fewest_timings)
      prior.fits[i] = fit_family(prior.fits[i], static_cast<Family>(i), families[i]);
  return prior;
}

/// The same for timings of the prior's own GPU.
inline GpuProfile fit_profile(const GpuProfile& prior, std::span<const TimedKernel> timings) {
  std::vector<Sample> samples;
  for (const TimedKernel& timed : timings) samples.push_back({&prior.sheet, &timed});
  return fit_profile(prior, samples);
}

}  // namespace flopwise::detail::gpu
