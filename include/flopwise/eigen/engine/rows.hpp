#pragma once
// Normalization, softmax, reductions and resampling, over the rows of a matrix.

#include "flopwise/eigen/engine/elementwise.hpp"

namespace flopwise::detail::cpu::engine::FLOPWISE_ISA {

/// Folds a row into one packet. Lanes past its end hold `neutral`.
template <class Fold>
[[gnu::always_inline]] inline Packet fold_row(const float* in, Dim count, float start, float neutral, Fold fold) {
  Packet result = splat(start);
  Dim i = 0;
  for (; i + lanes <= count; i += lanes) result = fold(result, load(in + i));
  return i < count ? fold(result, load_few(in + i, count - i, neutral)) : result;
}

inline float sum_of(const float* in, Dim count) {
  return predux(fold_row(in, count, 0, 0, [](Packet sum, Packet x) { return padd(sum, x); }));
}

/// out = then(in x scale + shift)
inline void affine(const RowsCall& rows, const UnaryFunction& then) {
  const RowsCall call = rows;
  const Packet low = splat(then.low), high = splat(then.high);
  for (Dim row = 0; row < call.rows; ++row) {
    const float* in = call.in + row * call.columns;
    fill(call.out + row * call.columns, call.columns, [&](auto read, Dim i) {
      return clamp(pmadd(read(in + i), read(call.scale + i), read(call.shift + i)), low, high);
    });
  }
  if (then.curve != Curve::clamp) map(then, call.out, call.out, call.rows * call.columns);
}

/// LayerNorm of each row, or RMSNorm without `centre`.
inline void normalize(const RowsCall& rows, float epsilon, bool centre) {
  const RowsCall call = rows;
  const auto count = static_cast<float>(call.columns);
  for (Dim row = 0; row < call.rows; ++row) {
    const float* in = call.in + row * call.columns;
    const float mean = centre ? sum_of(in, call.columns) / count : 0;
    const Packet means = splat(mean);
    const float squares = predux(fold_row(
        in, call.columns, 0, mean, [&](Packet sum, Packet x) { return pmadd(psub(x, means), psub(x, means), sum); }));
    const Packet factor = splat(1 / __builtin_sqrtf(squares / count + epsilon));
    fill(call.out + row * call.columns, call.columns, [&](auto read, Dim i) {
      return pmadd(pmul(psub(read(in + i), means), factor), read(call.scale + i), read(call.shift + i));
    });
  }
}

/// The softmax of each row times `factor`, which is positive.
[[gnu::flatten]] inline void softmax(const RowsCall& rows, float factor) {
  const RowsCall call = rows;
  for (Dim row = 0; row < call.rows; ++row) {
    const float* in = call.in + row * call.columns;
    float* out = call.out + row * call.columns;
    const Packet largest = splat(
        predux_max(fold_row(in, call.columns, -unbounded, -unbounded, [](Packet a, Packet b) { return pmax(a, b); })));
    fill(out, call.columns,
         [&](auto read, Dim i) { return bounded_exp(pmul(psub(read(in + i), largest), splat(factor))); });
    const Packet inverse = splat(1 / sum_of(out, call.columns));
    fill(out, call.columns, [&](auto read, Dim i) { return pmul(read(out + i), inverse); });
  }
}

/// The mean of each column or, given a row of centres, the mean squared distance from them.
inline void column_means(const RowsCall& rows, const float* centres) {
  const RowsCall call = rows;
  const Packet share = splat(1 / static_cast<float>(call.rows));
  if (call.columns == 1 && centres == nullptr) {
    *call.out = sum_of(call.in, call.rows) / static_cast<float>(call.rows);
    return;
  }
  fill(call.out, call.columns, [](auto, Dim) { return splat(0); });
  // A few rows at a time: the input is read in order, and the running sums seldom.
  constexpr Dim block = 8;
  for (Dim top = 0; top < call.rows; top += block) {
    const Dim bottom = least(top + block, call.rows);
    fill(call.out, call.columns, [&](auto read, Dim i) {
      Packet sum = splat(0);
      for (Dim row = top; row < bottom; ++row) {
        const Packet x = read(call.in + row * call.columns + i);
        const Packet distance = centres != nullptr ? psub(x, read(centres + i)) : x;
        sum = centres != nullptr ? pmadd(distance, distance, sum) : padd(sum, x);
      }
      return pmadd(sum, share, read(call.out + i));
    });
  }
}

template <class Fold, class Finish>
inline void reduce_columns_with(const RowsCall call, float neutral, Fold fold, Finish finish) {
  if (call.columns == 1) {
    *call.out = finish(fold_row(call.in, call.rows, neutral, neutral, fold));
    return;
  }
  constexpr Dim block = 8;  // as for the means
  for (Dim top = 0; top < call.rows; top += block)
    fill(call.out, call.columns, [&](auto read, Dim i) {
      Packet result = top == 0 ? splat(neutral) : read(call.out + i);
      for (Dim row = top; row < least(top + block, call.rows); ++row)
        result = fold(result, read(call.in + row * call.columns + i));
      return result;
    });
}

/// The maximum, the minimum, or else the sum of each column.
inline void reduce_columns(Arithmetic how, const RowsCall& call) {
  if (how == Arithmetic::maximum)
    return reduce_columns_with(
        call, -unbounded, [](Packet a, Packet b) { return pmax(a, b); }, [](Packet x) { return predux_max(x); });
  if (how == Arithmetic::minimum)
    return reduce_columns_with(
        call, unbounded, [](Packet a, Packet b) { return pmin(a, b); }, [](Packet x) { return predux_min(x); });
  reduce_columns_with(
      call, 0, [](Packet a, Packet b) { return padd(a, b); }, [](Packet x) { return predux(x); });
}

inline void resample(const ResampleCall& rows) {
  const ResampleCall call = rows;
  if (call.taps == 1 && call.columns == 1) {
    for (Dim row = 0; row < call.rows; ++row) call.out[row] = call.in[call.sources[row]];
    return;
  }
  for (Dim row = 0; row < call.rows; ++row) {
    const Dim first = row * call.taps;
    const auto source = [&](Dim tap) { return call.in + call.sources[first + tap] * call.columns; };
    float* const out = call.out + row * call.columns;
    if (call.taps == 1) {
      fill(out, call.columns, [from = source(0)](auto read, Dim i) { return read(from + i); });
      continue;
    }
    fill(out, call.columns, [&](auto read, Dim i) {
      Packet sum = splat(0);
      for (Dim tap = 0; tap < call.taps; ++tap)
        sum = pmadd(read(source(tap) + i), splat(call.weights[first + tap]), sum);
      return sum;
    });
  }
}

}  // namespace flopwise::detail::cpu::engine::FLOPWISE_ISA
