#pragma once
// Prepares the steps that read through a table of rows: resizing, padding with the input's own values, and gathers.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "flopwise/eigen/engine/job_context.hpp"
#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/eigen/kernels/resize.hpp"
#include "flopwise/ops/indexing.hpp"

namespace flopwise::detail::cpu::engine {

inline void resample_each(const FastKernels& kernels, const Step& step, ResampleCall call) {
  for (Dim i = 0; i < step.outer; ++i, call.in += step.width * step.columns, call.out += step.rows * step.columns)
    kernels.resample(call);
}

inline Job resample_job(const JobContext& context, const Step& step) {
  const Layer& layer = context.plan.layer(step);
  std::vector<std::int32_t> sources;
  std::vector<float> weights;
  const auto take = [&](Dim row) {
    sources.push_back(static_cast<std::int32_t>(std::clamp<Dim>(row, 0, step.width - 1)));
  };
  for (Dim row = 0; row < step.rows; ++row) {
    if (layer.kind == LayerKind::mirror) {
      take(padded_from(layer.options_as<PadMode>(), row - layer.start[step.axis], step.width));
      continue;
    }
    const auto& options = layer.options_as<ResizeOptions>();
    const double position = source_position(options.alignment, row, step.width, step.rows);
    const Dim first = step.taps == 1 ? static_cast<Dim>(nearest_position(options.rounding, position))
                                     : static_cast<Dim>(std::floor(position)) + 1 - step.taps / 2;
    for (Dim i = first; i < first + step.taps; ++i) {
      take(i);
      weights.push_back(
          static_cast<float>(neighbour_weight(options.mode, std::abs(position - static_cast<double>(i)))));
    }
  }
  return [&kernels = context.kernels, step, sources, weights, in = context.in(step), out = context.out(step)] {
    resample_each(kernels, step, {step.rows, step.columns, step.taps, in, sources.data(), weights.data(), out});
  };
}

/// Made-up values can give any index, so one that is outside the axis reads its start.
inline Dim row_at(float index, Dim rows) {
  if (!(std::abs(index) < 0x1p31F)) return 0;
  const Dim row = static_cast<Dim>(index) + (index <= -1 ? rows : 0);
  return row >= 0 && row < rows ? row : 0;
}

inline Job gather_job(const JobContext& context, const Step& step) {
  const Layer& layer = context.plan.layer(step);
  const float *const in = context.in(step), *const indices = context.in(step, 1);
  float* const out = context.out(step);
  if (layer.kind == LayerKind::gather && layer.options_as<Indexing>() == Indexing::elements)
    return [=] {
      Dim at = 0;
      for (Dim i = 0; i < step.outer; ++i)
        for (Dim row = 0; row < step.rows; ++row)
          for (Dim column = 0; column < step.columns; ++column, ++at)
            out[at] = in[(i * step.width + row_at(indices[at], step.width)) * step.columns + column];
    };
  return [=, &kernels = context.kernels,
          sources = std::vector<std::int32_t>(static_cast<std::size_t>(step.rows))]() mutable {
    for (std::size_t i = 0; i < sources.size(); ++i)
      sources[i] = static_cast<std::int32_t>(row_at(indices[i], step.width));
    resample_each(kernels, step, {step.rows, step.columns, 1, in, sources.data(), nullptr, out});
  };
}

}  // namespace flopwise::detail::cpu::engine
