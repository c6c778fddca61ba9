#pragma once
// Turns each step of a plan into a call with its pointers resolved and its weights packed.

#include <numeric>

#include "flopwise/eigen/engine/contraction_jobs.hpp"
#include "flopwise/eigen/engine/recurrent_job.hpp"
#include "flopwise/eigen/engine/resampling_jobs.hpp"

namespace flopwise::detail::cpu::engine {

inline Job window_job(const JobContext& context, const Step& step) {
  const TapTable& table = context.table(step, context.plan.in(step), context.plan.out(step));
  float* const padding = context.pool.take(step.width);
  WindowCall call{.kind = WindowKind::sum,
                  .pixels = step.rows,
                  .channels = step.width,
                  .tap_count = step.taps,
                  .in = context.in(step),
                  .taps = {table.pixels.data(), padding},
                  .weights = table.shares.data(),
                  .out = context.out(step),
                  .then = step.then};
  if (step.kernel == Kernel::depthwise) {
    const ChannelMap map = context.folded(step);
    float* const by_tap = context.pool.take(step.taps * step.width);
    context.kernels.copy(step.taps, step.width, {scaled_weights(context, step, map.scale).data(), 1, step.taps}, by_tap,
                         step.width);
    call.kind = WindowKind::weighted;
    call.weights = by_tap;
    call.bias = context.pool.keep(map.shift);
  } else if (context.plan.layer(step).kind == LayerKind::max_pool) {
    call.kind = WindowKind::maximum;
    std::fill_n(padding, step.width, -unbounded);
  }
  return [call, window = context.kernels.window,
          scratch = std::vector<const float*>(static_cast<std::size_t>(step.taps * window_pixels))]() mutable {
    call.scratch = scratch.data();
    window(call);
  };
}

inline RowsCall rows_call(const JobContext& context, const Step& step, const ChannelMap& map = {}) {
  return {step.rows,
          step.columns,
          context.in(step),
          context.out(step),
          context.pool.keep(map.scale),
          context.pool.keep(map.shift)};
}

inline Job mean_job(const JobContext& context, const Step& step) {
  return [first = rows_call(context, step), outer = step.outer, means = context.kernels.column_means] {
    for (Dim i = 0; i < outer; ++i)
      means({first.rows, first.columns, first.in + i * first.rows * first.columns, first.out + i * first.columns},
            nullptr);
  };
}

inline Job reduce_job(const JobContext& context, const Step& step) {
  return [first = rows_call(context, step), outer = step.outer, how = step.arithmetic,
          reduce = context.kernels.reduce_columns] {
    for (Dim i = 0; i < outer; ++i)
      reduce(how,
             {first.rows, first.columns, first.in + i * first.rows * first.columns, first.out + i * first.columns});
  };
}

/// Takes each group's statistics from those of its channels, and then applies them as BatchNorm would.
inline Job group_norm_job(const JobContext& context, const Step& step) {
  const Layer& layer = context.plan.layer(step);
  const RowsCall own = rows_call(context, step, context.own_map(layer, step.columns));
  const Dim channels = step.columns, group = channels / layer.groups;
  const auto spread_over_groups = [=](float* values) {
    for (float* first = values; first != values + channels; first += group)
      std::fill_n(first, group, std::accumulate(first, first + group, 0.0F) / static_cast<float>(group));
  };
  return [=, &kernels = context.kernels, samples = step.outer, epsilon = layer.number,
          shift = context.pool.take(channels), scale = context.pool.take(channels)] {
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

inline Job combine_job(const JobContext& context, const Step& step) {
  const LoopNest nest(context.plan.out(step), context.plan.in(step, 0), context.plan.in(step, 1));
  return [nest, a = context.in(step, 0), b = context.in(step, 1), out = context.out(step),
          combine = context.kernels.combine, how = step.arithmetic] {
    const auto &columns = nest.loops[0], &rows = nest.loops[1];
    for (Dim turn = 0, turns = nest.count(2); turn < turns; ++turn) {
      const auto at = nest.offsets(2, turn);
      combine(how, rows.size, columns.size, {a + at[1], rows.strides[1], columns.strides[1]},
              {b + at[2], rows.strides[2], columns.strides[2]}, out + at[0]);
    }
  };
}

inline Job ternary_job(const JobContext& context, const Step& step) {
  const Plan& plan = context.plan;
  const LoopsOver<4> nest(plan.out(step), plan.in(step, 0), plan.in(step, 1), plan.in(step, 2));
  const auto &columns = nest.loops[0], &rows = nest.loops[1];
  const auto operand = [&](std::size_t i) {
    return Strided{context.in(step, i), rows.strides[i + 1], columns.strides[i + 1]};
  };
  const TernaryCall first{step.ternary, rows.size,         columns.size,  operand(0),    operand(1),
                          operand(2),   context.out(step), step.then.low, step.then.high};
  return [nest, first, ternary = context.kernels.ternary] {
    for (Dim turn = 0, turns = nest.count(2); turn < turns; ++turn) {
      const auto at = nest.offsets(2, turn);
      TernaryCall call = first;
      call.out += at[0];
      call.a.data += at[1];
      call.b.data += at[2];
      call.c.data += at[3];
      ternary(call);
    }
  };
}

inline Job copy_job(const JobContext& context, const Step& step) {
  if (step.in.empty())
    return [out = context.out(step), count = context.plan.out(step).shape.elements(),
            value = context.plan.layer(step).number, combine = context.kernels.combine] {
      const float zero = 0;
      combine(Arithmetic::add, 1, count, {&value, 0, 0}, {&zero, 0, 0}, out);
    };
  LoopNest nest(context.plan.out(step), context.plan.in(step), context.plan.in(step));
  nest.pair_for_transposing();
  return [nest, in = context.in(step), out = context.out(step), copy = context.kernels.copy] {
    const auto &columns = nest.loops[0], &rows = nest.loops[1];
    for (Dim turn = 0, turns = nest.count(2); turn < turns; ++turn) {
      const auto at = nest.offsets(2, turn);
      copy(rows.size, columns.size, {in + at[1], rows.strides[1], columns.strides[1]}, out + at[0], rows.strides[0]);
    }
  };
}

inline Job reference_job(const JobContext& context, const Step& step) {
  std::vector<ReferenceInput> in;
  std::vector<float*> out;
  for (const std::size_t view : step.in)
    in.push_back({context.data(context.plan.views[view]), context.plan.buffers[context.plan.views[view].buffer].fixed});
  for (const std::size_t view : step.out) out.push_back(context.data(context.plan.views[view]));
  return context.sources.reference(context.plan.layer(step).node, std::move(in), std::move(out));
}

inline Job make_job(const JobContext& context, const Step& step) {
  const FastKernels& kernels = context.kernels;
  const Layer& layer = context.plan.layer(step);
  switch (step.kernel) {
    case Kernel::convolution:
    case Kernel::projection: return convolution_job(context, step);
    case Kernel::transposed: return transposed_job(context, step);
    case Kernel::matmul: return matmul_job(context, step);
    case Kernel::attention: return AttentionJob(context, step);
    case Kernel::depthwise:
    case Kernel::pool: return window_job(context, step);
    case Kernel::mean: return mean_job(context, step);
    case Kernel::group_norm: return group_norm_job(context, step);
    case Kernel::combine: return combine_job(context, step);
    case Kernel::copy: return copy_job(context, step);
    case Kernel::recurrent: return RecurrentJob(context, step);
    case Kernel::resample: return resample_job(context, step);
    case Kernel::gather: return gather_job(context, step);
    case Kernel::reduce: return reduce_job(context, step);
    case Kernel::ternary: return ternary_job(context, step);
    case Kernel::affine:
      return [&kernels, call = rows_call(context, step, context.batch_norm(layer, step.columns)), then = step.then] {
        kernels.affine(call, then);
      };
    case Kernel::normalize:
      return [&kernels, call = rows_call(context, step, context.own_map(layer, step.columns)), epsilon = layer.number,
              centre = layer.kind == LayerKind::layer_norm] { kernels.normalize(call, epsilon, centre); };
    case Kernel::softmax: return [&kernels, call = rows_call(context, step)] { kernels.softmax(call, 1); };
    case Kernel::map:
      return [&kernels, then = step.then, in = context.in(step), out = context.out(step),
              count = context.plan.out(step).shape.elements()] { kernels.map(then, in, out, count); };
    case Kernel::reference: break;
  }
  return reference_job(context, step);
}

}  // namespace flopwise::detail::cpu::engine
