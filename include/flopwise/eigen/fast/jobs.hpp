#pragma once
// Turns each step of a plan into a call with its pointers resolved and its weights packed.

#include <numeric>

#include "flopwise/eigen/fast/contraction_jobs.hpp"

namespace flopwise::detail::fast {

inline Job window_job(const Workshop& shop, const Step& step) {
  const TapTable& table = shop.table(step, shop.plan.in(step), shop.plan.out(step));
  float* const padding = shop.pool.take(step.width);
  WindowCall call{.kind = WindowKind::sum,
                  .pixels = step.rows,
                  .channels = step.width,
                  .tap_count = step.taps,
                  .in = shop.in(step),
                  .taps = {table.pixels.data(), padding},
                  .weights = table.shares.data(),
                  .out = shop.out(step),
                  .then = step.then};
  if (step.kernel == Kernel::depthwise) {
    const ChannelMap map = shop.folded(step);
    float* const by_tap = shop.pool.take(step.taps * step.width);
    shop.kernels.copy(step.taps, step.width, {scaled_weights(shop, step, map.scale).data(), 1, step.taps}, by_tap,
                      step.width);
    call.kind = WindowKind::weighted;
    call.weights = by_tap;
    call.bias = shop.pool.keep(map.shift);
  } else if (shop.plan.layer(step).kind == LayerKind::max_pool) {
    call.kind = WindowKind::maximum;
    std::fill_n(padding, step.width, -unbounded);
  }
  return [call, window = shop.kernels.window,
          scratch = std::vector<const float*>(static_cast<std::size_t>(step.taps * window_pixels))]() mutable {
    call.scratch = scratch.data();
    window(call);
  };
}

inline RowsCall rows_call(const Workshop& shop, const Step& step, const ChannelMap& map = {}) {
  return {step.rows, step.columns, shop.in(step), shop.out(step), shop.pool.keep(map.scale), shop.pool.keep(map.shift)};
}

inline Job mean_job(const Workshop& shop, const Step& step) {
  return [first = rows_call(shop, step), outer = step.outer, means = shop.kernels.column_means] {
    for (Dim i = 0; i < outer; ++i)
      means({first.rows, first.columns, first.in + i * first.rows * first.columns, first.out + i * first.columns},
            nullptr);
  };
}

/// Takes each group's statistics from those of its channels, and then applies them as BatchNorm would.
inline Job group_norm_job(const Workshop& shop, const Step& step) {
  const Layer& layer = shop.plan.layer(step);
  const RowsCall own = rows_call(shop, step, shop.own_map(layer, step.columns));
  const Dim channels = step.columns, group = channels / layer.groups;
  const auto spread_over_groups = [=](float* values) {
    for (float* first = values; first != values + channels; first += group)
      std::fill_n(first, group, std::accumulate(first, first + group, 0.0F) / static_cast<float>(group));
  };
  return [=, &kernels = shop.kernels, samples = step.outer, epsilon = layer.number, shift = shop.pool.take(channels),
          scale = shop.pool.take(channels)] {
    for (Dim sample = 0; sample < samples; ++sample) {
      const Dim offset = sample * own.rows * channels;
      kernels.column_means({own.rows, channels, own.in + offset, shift}, nullptr);
      spread_over_groups(shift);
      kernels.column_means({own.rows, channels, own.in + offset, scale}, shift);
      spread_over_groups(scale);
      for (Dim i = 0; i < channels; ++i) {
        scale[i] = own.scale[i] / std::sqrt(scale[i] + epsilon);
        shift[i] = own.shift[i] - shift[i] * scale[i];
      }
      kernels.affine({own.rows, channels, own.in + offset, own.out + offset, scale, shift}, {});
    }
  };
}

inline Job combine_job(const Workshop& shop, const Step& step) {
  const LoopNest nest(shop.plan.out(step), shop.plan.in(step, 0), shop.plan.in(step, 1));
  return [nest, a = shop.in(step, 0), b = shop.in(step, 1), out = shop.out(step), combine = shop.kernels.combine,
          how = shop.plan.layer(step).arithmetic] {
    const auto &columns = nest.loops[0], &rows = nest.loops[1];
    for (Dim turn = 0, turns = nest.count(2); turn < turns; ++turn) {
      const auto at = nest.offsets(2, turn);
      combine(how, rows.size, columns.size, {a + at[1], rows.strides[1], columns.strides[1]},
              {b + at[2], rows.strides[2], columns.strides[2]}, out + at[0]);
    }
  };
}

inline Job copy_job(const Workshop& shop, const Step& step) {
  if (step.in.empty())
    return [out = shop.out(step), count = shop.plan.out(step).shape.elements(), value = shop.plan.layer(step).number,
            combine = shop.kernels.combine] {
      const float zero = 0;
      combine(Arithmetic::add, 1, count, {&value, 0, 0}, {&zero, 0, 0}, out);
    };
  LoopNest nest(shop.plan.out(step), shop.plan.in(step), shop.plan.in(step));
  nest.pair_for_transposing();
  return [nest, in = shop.in(step), out = shop.out(step), copy = shop.kernels.copy] {
    const auto &columns = nest.loops[0], &rows = nest.loops[1];
    for (Dim turn = 0, turns = nest.count(2); turn < turns; ++turn) {
      const auto at = nest.offsets(2, turn);
      copy(rows.size, columns.size, {in + at[1], rows.strides[1], columns.strides[1]}, out + at[0], rows.strides[0]);
    }
  };
}

inline Job reference_job(const Workshop& shop, const Step& step) {
  std::vector<ReferenceInput> in;
  std::vector<float*> out;
  for (const std::size_t view : step.in)
    in.push_back({shop.data(shop.plan.views[view]), shop.plan.buffers[shop.plan.views[view].buffer].fixed});
  for (const std::size_t view : step.out) out.push_back(shop.data(shop.plan.views[view]));
  return shop.sources.reference(shop.plan.layer(step).node, std::move(in), std::move(out));
}

inline Job make_job(const Workshop& shop, const Step& step) {
  const FastKernels& kernels = shop.kernels;
  const Layer& layer = shop.plan.layer(step);
  switch (step.kernel) {
    case Kernel::convolution:
    case Kernel::projection: return convolution_job(shop, step);
    case Kernel::transposed: return transposed_job(shop, step);
    case Kernel::matmul: return matmul_job(shop, step);
    case Kernel::attention: return AttentionJob(shop, step);
    case Kernel::depthwise:
    case Kernel::pool: return window_job(shop, step);
    case Kernel::mean: return mean_job(shop, step);
    case Kernel::group_norm: return group_norm_job(shop, step);
    case Kernel::combine: return combine_job(shop, step);
    case Kernel::copy: return copy_job(shop, step);
    case Kernel::affine:
      return [&kernels, call = rows_call(shop, step, shop.batch_norm(layer, step.columns)), then = step.then] {
        kernels.affine(call, then);
      };
    case Kernel::normalize:
      return [&kernels, call = rows_call(shop, step, shop.own_map(layer, step.columns)), epsilon = layer.number,
              centre = layer.kind == LayerKind::layer_norm] { kernels.normalize(call, epsilon, centre); };
    case Kernel::softmax: return [&kernels, call = rows_call(shop, step)] { kernels.softmax(call, 1); };
    case Kernel::map:
      return [&kernels, then = step.then, in = shop.in(step), out = shop.out(step),
              count = shop.plan.out(step).shape.elements()] { kernels.map(then, in, out, count); };
    case Kernel::reference: break;
  }
  return reference_job(shop, step);
}

}  // namespace flopwise::detail::fast
