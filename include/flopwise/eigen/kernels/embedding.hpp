// Embeddings of tokens and positions.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/embedding.hpp"

namespace flopwise {

template <class S>
void kernel(const Embedding<>& /*op*/, KernelCall<S>& call) {
  const NdArray<S>& indices = call.input();
  const NdArray<S>& table = call.weight("weight");
  const Dim width = table.size(1);
  NdArray<S>& y = call.output(detail::joined(indices.shape(), Shape{width}));
  for (Dim i = 0; i < indices.size(); ++i)
    std::copy_n(table.data() + call.index(indices[i], table.size(0)) * width, width, y.data() + i * width);
}

namespace detail {

// The cosine and sine for one pair in a row of the input. Without tables they are worked out in double, which
// stands for a table that was prepared beforehand.
template <class S>
std::pair<S, S> rotation(const RotaryEmbedding<>& op, const KernelCall<S>& call, Dim row, Dim pair, Dim pairs) {
  const NdArray<S>& x = call.input();
  const Dim position = row % x.size(-2);
  if (call.inputs.size() == 1) {
    const double frequency = std::pow(op.options.base, -static_cast<double>(pair) / static_cast<double>(pairs));
    const double angle =
        (static_cast<double>(op.options.first_position.value) + static_cast<double>(position)) * frequency;
    return {static_cast<S>(std::cos(angle)), static_cast<S>(std::sin(angle))};
  }
  const auto entry = [&](const NdArray<S>& table) {
    const Dim item = table.rank() == 3 && table.size(0) > 1 ? row / x.shape().elements(1, x.rank() - 1) : 0;
    return table[(item * x.size(-2) + position) * pairs + pair];
  };
  return {entry(call.input(1)), entry(call.input(2))};
}

}  // namespace detail

template <class S>
void kernel(const RotaryEmbedding<>& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  const Dim width = y.size(-1);
  const Dim head_size = width / op.packed_heads<Dim>();
  const Dim pairs = op.rotated(y.shape()) / 2;
  for (Dim row = 0; row < y.lines(-1); ++row) {
    for (Dim pair = 0; pair < pairs; ++pair) {
      const auto [cosine, sine] = detail::rotation(op, call, row, pair, pairs);
      for (Dim head = row * width; head < (row + 1) * width; head += head_size) {
        S& a = y[head + (op.options.interleaved ? 2 * pair : pair)];
        S& b = y[head + (op.options.interleaved ? 2 * pair + 1 : pairs + pair)];
        const S turned = a * cosine - b * sine;
        b = a * sine + b * cosine;
        a = turned;
      }
    }
  }
}

}  // namespace flopwise
