// The ops of a model that onnxruntime has saved in its blocked layout, NCHWc. Their tensors keep the shape NCHW, but
// with the channels padded to whole blocks of 8 or 16. Only the zeros in a filter tell which channels are padding.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/onnx/window_rules.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::onnx {

/// The channels of a filter without their padding.
struct TrueChannels {
  Dim outputs = 0, inputs = 0;
};

/// How many lanes at the end of the last block hold only zeros. `values` are runs of `run` elements, and `lane_of`
/// gives the lane of a position in the last `tail` elements of each. A block of nothing but zeros is no padding.
template <class LaneOf>
Dim empty_lanes(const std::vector<double>& values, Dim run, Dim tail, Dim block, LaneOf lane_of) {
  Dim used = 0;
  for (Dim end = run; end <= std::ssize(values); end += run)
    for (Dim at = end - tail; at < end && used < block; ++at)
      if (values[static_cast<std::size_t>(at)] != 0) used = std::max(used, lane_of(at) + 1);
  return used == 0 ? 0 : block - used;
}

/// A filter is stored as output blocks x input blocks x taps x input lanes x output lanes; with fewer inputs than a
/// block, as output blocks x inputs x taps x output lanes. The file does not state the block's size, but read with
/// the wrong one, a filter shows less padding than it has. Inputs are padded only from multiples of 4.
inline TrueChannels true_channels(const Value& filter) {
  constexpr Dim largest_read = Dim{1} << 24, elements_a_step = 1024;
  const Dim outputs = filter.dim(0), inputs = filter.dim(1), elements = filter.elements();
  const SharedRef<TensorData> contents = stored_contents(filter).first;
  std::vector<double> values(contents && elements <= largest_read ? static_cast<std::size_t>(elements) : 0);
  filter.lowering().spend_step(values.size() / elements_a_step);
  if (values.empty() || !contents->read(values)) {
    filter.lowering().note("the values of some NCHWc filters were not read, so their padded channels are counted too");
    return {outputs, inputs};
  }
  TrueChannels found{outputs, inputs};
  for (const Dim block : {8, 16}) {
    if (outputs % block != 0) continue;
    const Dim each_block = elements / outputs * block;
    const auto output_lane = [=](Dim at) { return at % block; };
    found.outputs = std::min(found.outputs, outputs - empty_lanes(values, elements, each_block, block, output_lane));
    if (inputs % block != 0) continue;
    const auto input_lane = [=](Dim at) { return at / block % block; };
    const Dim empty = empty_lanes(values, each_block, each_block / inputs * block, block, input_lane);
    found.inputs = std::min(found.inputs, inputs - empty / 4 * 4);
  }
  return found;
}

inline Value first_channels(const Value& x, Dim axis, Dim count) {
  return !x || x.dim(axis) <= count ? x : narrow(x, axis, 0, count);
}

/// The result is padded again, since other ops of the file may depend on its shape.
inline void lower_nchwc_conv(OnnxNode& node) {
  const Value &x = node.input(0), &padded = node.input(1), bias = node.optional_input(2);
  if (x.rank() != 4 || padded.rank() != 4) fail_import("the input and the filter must have four axes");
  const Dim groups = node.integer("group", 1);
  const bool depthwise = groups > 1 && padded.dim(1) == 1;
  TrueChannels channels = groups == 1 || depthwise ? true_channels(padded) : TrueChannels{padded.dim(0), padded.dim(1)};
  channels.inputs = std::min(channels.inputs, x.dim(1));
  if (depthwise) channels.outputs = std::min(channels.outputs, x.dim(1));
  const Dim true_groups = depthwise ? channels.outputs : groups;

  const Value filter = first_channels(first_channels(padded, 0, channels.outputs), 1, channels.inputs);
  count_only(padded, filter.elements());
  if (bias) count_only(bias, channels.outputs);
  if (filter.elements() < padded.elements())
    x.lowering().note("the channels that pad NCHWc filters, which hold only zeros, were not counted");
  const Value input = first_channels(x, 1, product(channels.inputs, true_groups));
  Value y = convolution(input, filter, first_channels(bias, 0, channels.outputs),
                        window_of(node, x, spatial_dims(filter)), true_groups);
  if (node.has_input(3)) y = y + first_channels(node.input(3), 1, channels.outputs);
  y = fused_activation(node, y);
  const Dim padding = padded.dim(0) - channels.outputs;
  node.output(padding == 0 ? y : pad(y, Dims(4), {0, padding, 0, 0}, PadMode::constant, 0));
}

inline void lower_reorder_input(OnnxNode& node) {
  node.output(node.flag("channels_last") ? move_axis(node.input(0), -1, 1) : identity(node.input(0)));
}

inline void lower_reorder_output(OnnxNode& node) {
  const Value y = first_channels(identity(node.input(0)), 1, node.integer("channels"));
  node.output(node.flag("channels_last") ? move_axis(y, 1, -1) : y);
}

inline void lower_nchwc_upsample(OnnxNode& node) {
  const Dims scales = node.integers("scales");
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1) fail_import("scales must be 1, 1 and two factors");
  constexpr Alignment alignments[] = {Alignment::asymmetric, Alignment::half_pixel, Alignment::align_corners};
  const ResizeOptions options{
      choice(node, "mode", {"nearest", "linear"}) == 0 ? Interpolation::nearest : Interpolation::linear,
      alignments[choice(node, "coordinate_transformation_mode", {"asymmetric", "half_pixel", "align_corners"})],
      NearestRounding::down};
  node.output(node.apply(Upsample({scales[2], scales[3]}, options), {node.input(0)}));
}

inline constexpr Rule nchwc_rules[] = {
    {"com.microsoft.nchwc.Conv", lower_nchwc_conv},
    {"com.microsoft.nchwc.ReorderInput", lower_reorder_input},
    {"com.microsoft.nchwc.ReorderOutput", lower_reorder_output},
    {"com.microsoft.nchwc.Upsample", lower_nchwc_upsample},
    {"com.microsoft.nchwc.MaxPool", lower_max_pool},
    {"com.microsoft.nchwc.AveragePool", lower_average_pool},
    {"com.microsoft.nchwc.GlobalMaxPool", lower_global_pool<Pooling::max>},
    {"com.microsoft.nchwc.GlobalAveragePool", lower_global_pool<Pooling::average>},
};

}  // namespace flopwise::detail::onnx
