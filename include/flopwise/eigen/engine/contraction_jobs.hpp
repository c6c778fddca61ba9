#pragma once
// Prepares the steps that are contractions.

#include "flopwise/eigen/engine/job_context.hpp"
#include "flopwise/latency/cpu/kernel_work.hpp"

namespace flopwise::detail::cpu::engine {

/// The weights as [output channel][input channel of its group][tap], times each output channel's scale.
inline std::vector<float> scaled_weights(const JobContext& context, const Step& step, const std::vector<float>& scale) {
  std::vector<float> weights;
  if (step.matrix == none) {
    weights = context.sources.weight(context.plan.layer(step).node, "weight");
  } else {
    const StridedView& matrix = context.plan.views[step.matrix];
    const std::vector<float> values = context.sources.value(context.plan.buffers[matrix.buffer].value);
    weights.resize(static_cast<std::size_t>(step.width * step.columns));
    context.kernels.copy(step.width, step.columns,
                         {values.data() + matrix.offset, matrix.strides[1], matrix.strides[0]}, weights.data(),
                         step.columns);
  }
  const std::size_t depth = weights.size() / scale.size();
  if (step.norm_layer != none)
    for (std::size_t channel = 0; channel < scale.size(); ++channel)
      for (std::size_t i = 0; i < depth; ++i) weights[channel * depth + i] *= scale[channel];
  return weights;
}

inline Job convolution_job(const JobContext& context, const Step& step) {
  const Dim groups = context.plan.layer(step).groups, columns = step.width / groups, channels = step.columns / groups;
  const ChannelMap map = context.folded(step);
  const std::vector<float> weights = scaled_weights(context, step, map.scale);
  const Tiling tiling = tile(context.kernels.unit, columns, channels, step.taps);
  float* const packed = context.pool.take(groups * tiling.packed_size);
  for (Dim group = 0; group < groups; ++group)
    context.kernels.pack({tiling, weights.data() + group * columns * channels * step.taps, channels * step.taps,
                          step.taps, 1, packed + group * tiling.packed_size});
  GemmCall first{.tiling = tiling,
                 .rows = step.rows,
                 .in = context.in(step),
                 .in_stride = step.columns,
                 .weights = packed,
                 .bias = context.pool.keep(map.shift),
                 .residual = step.residual == none ? nullptr : context.data(context.plan.views[step.residual]),
                 .out = context.out(step),
                 .out_stride = step.width,
                 .then = step.then};
  if (step.kernel == Kernel::convolution)
    first.taps = {context.table(step, context.plan.in(step), context.plan.out(step)).pixels.data(),
                  context.pool.take(channels)};
  return [first, groups, gemm = context.kernels.gemm] {
    for (Dim group = 0; group < groups; ++group) {
      GemmCall call = first;
      call.in += group * call.tiling.channels;
      call.weights += group * call.tiling.packed_size;
      call.bias += group * call.tiling.columns;
      call.out += group * call.tiling.columns;
      if (call.residual != nullptr) call.residual += group * call.tiling.columns;
      gemm(call);
    }
  };
}

/// Each input pixel is multiplied out to a whole window, which is then added to the pixels under it.
inline Job transposed_job(const JobContext& context, const Step& step) {
  constexpr Dim block = 8 * tile_rows;
  const Dim groups = context.plan.layer(step).groups, width = step.width / groups, channels = step.columns / groups;
  const Dim taps = step.taps, rows = step.rows, all = step.width;
  const std::vector<float> stored = context.sources.weight(context.plan.layer(step).node, "weight");
  std::vector<float> weights(stored.size());  // from [input][output][tap] to [input][tap][output]
  for (Dim i = 0; i < step.columns; ++i)
    context.kernels.copy(taps, width, {stored.data() + i * width * taps, 1, taps}, weights.data() + i * width * taps,
                         width);
  const Tiling tiling = tile(context.kernels.unit, taps * width, channels, 1);
  float* const packed = context.pool.take(groups * tiling.packed_size);
  for (Dim group = 0; group < groups; ++group)
    context.kernels.pack({tiling, weights.data() + group * channels * taps * width, 1, taps * width, 0,
                          packed + group * tiling.packed_size});
  const GemmCall first{.tiling = tiling,
                       .in = context.in(step),
                       .in_stride = step.columns,
                       .weights = packed,
                       .out = context.pool.take(block * taps * width),
                       .out_stride = taps * width};
  const std::int32_t* targets = context.table(step, context.plan.out(step), context.plan.in(step)).pixels.data();
  return [=, &kernels = context.kernels, out = context.out(step), bias = context.pool.keep(context.folded(step).shift),
          pixels = context.plan.out(step).shape.elements() / all] {
    kernels.copy(pixels, all, {bias, 0, 1}, out, all);
    for (Dim top = 0; top < rows; top += block) {
      for (Dim group = 0; group < groups; ++group) {
        GemmCall call = first;
        call.rows = std::min(block, rows - top);
        call.in += top * call.in_stride + group * channels;
        call.weights += group * tiling.packed_size;
        kernels.gemm(call);
        for (Dim i = 0; i < call.rows * taps; ++i) {
          const Dim target = targets[top * taps + i];
          if (target < 0) continue;
          float* const sums = out + target * all + group * width;
          kernels.combine(Arithmetic::add, 1, width, {sums}, {call.out + i * width}, sums);
        }
      }
    }
  };
}

/// The axes before the last two, stretched to those of `like`.
inline StridedView batch_axes(const StridedView& view, const StridedView& like) {
  const auto leading = [](const Shape<>& shape) {
    Shape<> result;
    for (int axis = 0; axis + 2 < shape.rank(); ++axis) result.push_back(shape[axis]);
    return result;
  };
  return broadcast({leading(view.shape), view.strides}, leading(like.shape));
}

inline Job matmul_job(const JobContext& context, const Step& step) {
  const StridedView &a = context.plan.in(step, 0), &b = context.plan.in(step, 1), &out = context.plan.out(step);
  const LoopNest nest(batch_axes(out, out), batch_axes(a, out), batch_axes(b, out));
  const Tiling tiling = tile(context.kernels.unit, step.width, step.columns, 1);
  const PackCall pack{tiling,
                      context.data(b),
                      b.strides[b.rank() - 1],
                      b.strides[b.rank() - 2],
                      0,
                      context.pool.take(tiling.packed_size)};
  const GemmCall gemm{.tiling = tiling,
                      .rows = step.rows,
                      .in = context.data(a),
                      .in_stride = a.strides[a.rank() - 2],
                      .weights = pack.to,
                      .out = context.data(out),
                      .out_stride = step.width};
  return [=, &kernels = context.kernels] {
    for (Dim turn = 0; turn < nest.count(0); ++turn) {
      const auto offsets = nest.offsets(0, turn);
      PackCall packing = pack;
      GemmCall call = gemm;
      call.out += offsets[0];
      call.in += offsets[1];
      packing.from += offsets[2];
      kernels.pack(packing);
      kernels.gemm(call);
    }
  };
}

/// A head at a time, and in it a few queries at a time. Pairs that a causal mask hides are computed too.
class AttentionJob {
 public:
  AttentionJob(const JobContext& context, const Step& step)
      : kernels_(&context.kernels),
        layer_(context.plan.layer(step)),
        to_scores_(tile(kernels_->unit, step.taps, step.columns, 1)),
        to_output_(tile(kernels_->unit, step.width, step.taps, 1)),
        packed_keys_(context.pool.take(to_scores_.packed_size)),
        packed_values_(context.pool.take(to_output_.packed_size)),
        scores_(context.pool.take(attention_rows * step.taps)) {
    const auto part = [&](const StridedView& view) { return Part{view, context.data(view)}; };
    query_ = part(context.plan.in(step, 0));
    keys_ = part(context.plan.in(step, 1));
    values_ = part(context.plan.in(step, 2));
    out_ = part(context.plan.out(step));
    if (step.in.size() > 3) mask_ = part(broadcast(context.plan.in(step, 3), out_.view.shape.with(3, step.taps)));
  }

  void operator()() const {
    const Shape<>& shape = out_.view.shape;
    const Dim shared = shape[1] / keys_.view.shape[1];  // query heads to a key head
    for (Dim sample = 0; sample < shape[0]; ++sample) {
      for (Dim head = 0; head < shape[1]; ++head) {
        if (head % shared == 0) {
          kernels_->pack({to_scores_, keys_.at(sample, head / shared, 0), keys_.view.strides[2], keys_.view.strides[3],
                          0, packed_keys_});
          kernels_->pack({to_output_, values_.at(sample, head / shared, 0), values_.view.strides[3],
                          values_.view.strides[2], 0, packed_values_});
        }
        for (Dim top = 0; top < shape[2]; top += attention_rows)
          attend(sample, head, top, std::min(attention_rows, shape[2] - top));
      }
    }
  }

 private:
  struct Part {
    StridedView view;
    float* data = nullptr;

    [[nodiscard]] float* at(Dim sample, Dim head, Dim token) const {
      return data + sample * view.strides[0] + head * view.strides[1] + token * view.strides[2];
    }
  };

  void attend(Dim sample, Dim head, Dim top, Dim rows) const {
    const Dim keys = to_scores_.columns;
    float factor = layer_.number;
    kernels_->gemm({.tiling = to_scores_,
                    .rows = rows,
                    .in = query_.at(sample, head, top),
                    .in_stride = query_.view.strides[2],
                    .weights = packed_keys_,
                    .out = scores_,
                    .out_stride = keys});
    if (mask_.data != nullptr) {
      kernels_->combine(Arithmetic::multiply, 1, rows * keys, {scores_}, {&factor, 0, 0}, scores_);
      kernels_->combine(Arithmetic::add, rows, keys, {scores_, keys},
                        {mask_.at(sample, head, top), mask_.view.strides[2], mask_.view.strides[3]}, scores_);
      factor = 1;
    }
    for (Dim row = 0; layer_.heads.diagonal >= 0 && row < rows; ++row) {
      const Dim seen = std::min(keys, layer_.heads.diagonal + top + row + 1);
      std::fill_n(scores_ + row * keys + seen, keys - seen, -unbounded);
    }
    kernels_->softmax({rows, keys, scores_, scores_}, factor);
    kernels_->gemm({.tiling = to_output_,
                    .rows = rows,
                    .in = scores_,
                    .in_stride = keys,
                    .weights = packed_values_,
                    .out = out_.at(sample, head, top),
                    .out_stride = out_.view.strides[2]});
  }

  const FastKernels* kernels_;
  Layer layer_;
  Tiling to_scores_, to_output_;
  float *packed_keys_, *packed_values_, *scores_;
  Part query_, keys_, values_, out_, mask_;
};

}  // namespace flopwise::detail::cpu::engine
