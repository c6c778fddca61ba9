// The kernel of deformable convolution, at any rank.
#pragma once

#include <vector>

#include "flopwise/eigen/kernels/conv.hpp"
#include "flopwise/eigen/kernels/sampling.hpp"
#include "flopwise/ops/deform_conv.hpp"

namespace flopwise {
namespace detail {

// Interpolates the taps of one window of one image into `patch`, which is channels x taps and holds zeros.
template <class S>
void deformed_patch(const ConvPlan& plan, Dim offset_groups, const KernelCall<S>& call, Dim image, const Cursor& window,
                    MatrixView<S> patch) {
  const NdArray<S>&x = call.input(0), &offsets = call.input(1);
  const int rank = x.rank() - 2;
  const Dim pixels = x.shape().elements(2, x.rank()), windows = offsets.shape().elements(2, x.rank());
  const Dim channels = x.size(1) / offset_groups;
  Shape<> all_taps(offset_groups);
  for (const WindowAxis<Dim>& axis : plan.axes) all_taps.push_back(axis.kernel);
  std::vector<AxisTaps<S>> axes;
  Neighbourhood<S> neighbours;
  for (Cursor tap(all_taps); tap; ++tap) {
    const Dim number = image * all_taps.elements() + tap.flat();
    axes.clear();
    for (int i = 0; const WindowAxis<Dim>& axis : plan.axes) {
      const Dim usual = window[i] * axis.stride + tap[i + 1] * axis.dilation - axis.before;
      const S position = static_cast<S>(usual) + offsets[(number * rank + i++) * windows + window.flat()];
      axes.push_back(taps_around(position, axis.input, Interpolation::linear, PadMode::constant));
    }
    neighbours.place(axes);
    for (Dim channel = tap[0] * channels; channel < (tap[0] + 1) * channels; ++channel) {
      S& value = patch(channel, tap.flat() % patch.cols);
      neighbours.add_to(value, x.data() + (image * x.size(1) + channel) * pixels);
      if (call.inputs.size() > 2) value *= call.input(2)[number * windows + window.flat()];
    }
  }
}

// Each group's filters times its part of the patches.
template <class S>
void run_deformed(const ConvPlan& plan, Dim groups, Dim offset_groups, KernelCall<S>& call) {
  constexpr Dim tile = 64;  // windows at a time, which bounds the memory for patches
  const Taps taps(plan.axes);
  const NdArray<S>&x = call.input(), &weight = call.weight("weight");
  const Dim filters = weight.size(0) / groups, depth = weight.size(1) * taps.per_window();
  NdArray<S>& y = call.output(joined({x.size(0), weight.size(0)}, taps.windowed_sides()));
  for (Dim image = 0; image < x.size(0); ++image) {
    for (Cursor window(taps.windowed_sides()); window;) {
      const Dim first = window.flat(), count = minimum(tile, taps.windows() - first);
      NdArray<S> patches(Shape<>(count, groups, depth));
      for (Dim i = 0; i < count; ++i, ++window)
        deformed_patch(plan, offset_groups, call, image, window, patches.matrix(x.size(1), taps.per_window(), i));
      for (Dim group = 0; group < groups; ++group)
        contract(y.matrix(filters, taps.windows(), image * groups + group).block(0, first, filters, count),
                 weight.matrix(filters, depth, group),
                 patches.matrix(count, groups * depth).block(0, group * depth, count, depth).transposed());
    }
  }
  if (NdArray<S>* bias = call.find_weight("bias"))
    for (Dim position = 0; position < y.lines(1); ++position) y.line(1, position) += bias->array();
}

}  // namespace detail

template <int Rank, class S>
void kernel(const DeformConv<Rank>& op, KernelCall<S>& call) {
  detail::run_deformed(detail::plan_of(op.plain(), call.input().shape()), op.options.groups, op.options.offset_groups,
                       call);
}

}  // namespace flopwise
