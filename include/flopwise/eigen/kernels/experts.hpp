// A mixture's experts, one token at a time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/eigen/kernels/functions.hpp"
#include "flopwise/ops/experts.hpp"

namespace flopwise {
namespace detail {

// The positions of the `count` highest scores, in one pass over all of them for each.
template <class S>
std::vector<Dim> best_experts(Strip<const S> scores, Dim count) {
  std::vector<Dim> chosen;
  std::vector<bool> taken(static_cast<std::size_t>(scores.size()));
  for (Dim round = 0; round < count; ++round) {
    Dim best = -1;
    for (Dim expert = 0; expert < scores.size(); ++expert) {
      const bool higher = scores[expert] > (best < 0 ? -infinity<S> : scores[best]);
      if (!taken[static_cast<std::size_t>(expert)] && (higher || best < 0)) best = expert;
    }
    taken[static_cast<std::size_t>(best)] = true;
    chosen.push_back(best);
  }
  return chosen;
}

// One row times an expert's matrix of experts x outputs x inputs, plus its bias if the op has one.
template <class S>
NdArray<S> through_expert(MatrixView<const S> x, KernelCall<S>& call, const std::string& name, Dim expert) {
  const NdArray<S>& weights = call.weight(name);
  NdArray<S> y(Shape{weights.size(1)});
  contract(y.matrix(1, y.size()), x, weights.matrix(weights.size(1), weights.size(2), expert).transposed());
  if (const NdArray<S>* bias = call.find_weight(name + "_bias"))
    for (Dim i = 0; i < y.size(); ++i) y[i] += (*bias)[expert * y.size() + i];
  return y;
}

}  // namespace detail

template <class S>
void kernel(const Experts<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input(0);
  const NdArray<S>& scores = call.input(1);
  NdArray<S>& y = call.output(x.shape());
  const Dim width = x.size(-1);
  NdArray<S> shares(Shape{op.options.active});
  for (Dim token = 0; token < x.lines(-1); ++token) {
    const std::vector<Dim> chosen = detail::best_experts<S>(scores.line(-1, token), op.options.active);
    Dim visit = 0;
    for (const Dim expert : chosen) shares[visit++] = scores.line(-1, token)[expert];
    detail::softmax_in_place(shares.array());
    visit = 0;
    for (const Dim expert : chosen) {
      const MatrixView<const S> row = x.matrix(1, width, token);
      NdArray<S> units = detail::through_expert(row, call, op.options.gated ? "gate" : "up", expert);
      for (S& unit : units) unit = detail::apply(op.options.activation, unit);
      for (Dim i = 0; op.options.squared && i < units.size(); ++i) units[i] = units[i] * units[i];
      if (op.options.gated) {
        const NdArray<S> up = detail::through_expert(row, call, "up", expert);
        for (Dim i = 0; i < units.size(); ++i) units[i] *= up[i];
      }
      const NdArray<S> result = detail::through_expert<S>(units.matrix(1, units.size()), call, "down", expert);
      for (Dim i = 0; i < width; ++i) y[token * width + i] += shares[visit] * result[i];
      ++visit;
    }
  }
}

}  // namespace flopwise
