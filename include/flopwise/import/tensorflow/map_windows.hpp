// Convolutions and pooling, with their gradients.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

/// A window on the spatial axes, with its padding spelled out.
struct Sliding {
  Dims size, stride, dilation, before, after;
  bool channels_first = false;
};

template <int Rank>
PerAxis<Rank> per_axis(const Dims& sizes) {
  PerAxis<Rank> values;
  std::ranges::copy_n(sizes.begin(), Rank, values.values.begin());
  return values;
}

/// The options that convolutions and pools share.
template <class Options, int Rank>
Options window_options(const Sliding& window) {
  Options options;
  options.stride = per_axis<Rank>(window.stride);
  options.dilation = per_axis<Rank>(window.dilation);
  options.padding.before = per_axis<Rank>(window.before);
  options.padding.after = per_axis<Rank>(window.after);
  options.layout = window.channels_first ? Layout::channels_first : Layout::channels_last;
  if constexpr (requires { options.bias; }) options.bias = false;
  return options;
}

template <int Rank>
AnyOp convolution_op(const Sliding& window, std::int64_t filters, std::int64_t groups) {
  auto options = window_options<ConvOptions<Rank>, Rank>(window);
  options.groups = groups;
  return Conv<Rank>(filters, per_axis<Rank>(window.size), options);
}

/// Negative padding at the end stands for elements that no window reaches.
template <int Rank>
AnyOp transposed_op(const Sliding& window, std::int64_t filters, std::int64_t groups) {
  auto options = window_options<ConvTransposeOptions<Rank>, Rank>(window);
  options.groups = groups;
  for (int axis = 0; axis < Rank; ++axis) {
    options.output_padding[axis] = std::max<Dim>(-options.padding.after[axis], 0);
    options.padding.after[axis] += options.output_padding[axis];
  }
  return ConvTranspose<Rank>(filters, per_axis<Rank>(window.size), options);
}

template <int Rank>
AnyOp pool_op(const Sliding& window, Pooling kind) {
  auto options = window_options<PoolOptions<Rank>, Rank>(window);
  options.count_include_pad = false;
  return Pool<Rank>{kind, per_axis<Rank>(window.size), options};
}

inline Value convolve(Call& c, const Value& x, const Value& filter, const Sliding& window, std::int64_t filters,
                      std::int64_t groups) {
  return c.apply((window.size.size() == 2 ? convolution_op<2> : convolution_op<3>)(window, filters, groups), {x},
                 {filter});
}

inline Value pool(Call& c, Pooling kind, const Sliding& window) {
  return c.apply((window.size.size() == 2 ? pool_op<2> : pool_op<3>)(window, kind), {c[0]});
}

/// The spatial entries of a shape, or of an attribute with an entry for every axis.
inline Dims spatial(const Call& c, const Dims& all, std::size_t rank) {
  if (all.size() != rank || rank < 3)
    fail_import("a list of " + std::to_string(all.size()) + " does not fit the input's axes");
  return c.channels_first() ? part(all, 2) : part(all, 1, rank - 1);
}

inline std::int64_t channels(const Call& c, const Dims& shape) { return c.channels_first() ? shape[1] : shape.back(); }

inline std::int64_t reach(const Sliding& window, std::size_t axis) {
  return plus(times(window.size[axis] - 1, window.dilation[axis]), 1);
}

/// Spells out SAME, VALID or EXPLICIT padding for a window on `input`. SAME puts the odd element at the end.
inline Sliding sliding(const Call& c, const Dims& input, const Dims& size, const Dims& strides, Dims dilations) {
  if (dilations.empty()) dilations.assign(input.size(), 1);
  const Dims extent = spatial(c, input, input.size()), zeros(extent.size(), 0);
  Sliding window{size, spatial(c, strides, input.size()), spatial(c, dilations, input.size()), zeros, zeros};
  window.channels_first = c.channels_first();
  const std::string_view padding = c.def.text("padding");
  if (padding == "EXPLICIT") {
    window.before = spatial(c, every_other(c.def.integers("explicit_paddings"), 0), input.size());
    window.after = spatial(c, every_other(c.def.integers("explicit_paddings"), 1), input.size());
  } else if (padding != "SAME" && padding != "VALID") {
    fail_import("its padding " + in_quotes(padding) + " is not SAME, VALID or EXPLICIT");
  }
  for (std::size_t i = 0; i < extent.size(); ++i) {
    if (size[i] < 1 || window.stride[i] < 1 || window.dilation[i] < 1 || extent[i] < 0)
      fail_import("a window's size, stride and dilation must be positive");
    if (padding != "SAME") continue;
    const std::int64_t last_start = extent[i] == 0 ? 0 : (extent[i] - 1) / window.stride[i] * window.stride[i];
    const std::int64_t total = std::max<std::int64_t>(plus(last_start, reach(window, i)) - extent[i], 0);
    window.before[i] = total / 2;
    window.after[i] = total - total / 2;
  }
  return window;
}

/// A convolution as its forward pass sees it, which also describes its two gradients.
struct Convolution {
  Sliding window;
  std::int64_t groups = 1;
  std::int64_t outputs = 0;  ///< Channels.
  Dims filter;               ///< Taps, then input channels of one group, then all output channels.
};

inline Convolution describe_convolution(const Call& c, const Dims& input, Dims filter) {
  const std::size_t rank = c.def.op.starts_with("Conv3D") ? 5 : 4;
  if (input.size() != rank || filter.size() != rank)
    fail_import("its input (" + dims_text(input) + ") and filter (" + dims_text(filter) + ") need " +
                std::to_string(rank) + " axes");
  const std::int64_t given = channels(c, input), taken = filter[rank - 2];
  const bool depthwise = c.def.op.find("Depthwise") != std::string_view::npos;
  if (taken <= 0 || given <= 0 || (depthwise ? given != taken : given % taken != 0))
    fail_import("its input (" + dims_text(input) + ") has " + std::to_string(given) +
                " channels, but its filter takes " + std::to_string(taken));
  if (depthwise) filter = {filter[0], filter[1], 1, times(taken, filter[3])};
  return {sliding(c, input, part(filter, 0, rank - 2), c.def.integers("strides"), c.def.integers("dilations")),
          given / filter[rank - 2], filter.back(), filter};
}

/// The library's filters have their channels first, outputs before inputs. Only a graph that is executed notices.
inline const Value& library_filter(const Value& filter, const Convolution& conv) {
  const std::size_t taps = conv.filter.size() - 2;
  if (filter.origin->data)
    filter.origin->data->reorder(
        conv.filter, joined({axes_from(taps + 1, taps + 2), axes_from(taps, taps + 1), axes_from(0, taps)}));
  return filter;
}

inline Values lower_convolution(Call& c) {
  const Convolution conv = describe_convolution(c, c.dims(0), c.dims(1));
  if (c.def.op != "DepthwiseConv2dNative")
    return {convolve(c, c[0], library_filter(c[1], conv), conv.window, conv.outputs, conv.groups)};
  auto options = window_options<DepthwiseOptions<2>, 2>(conv.window);
  options.multiplier = c.dims(1)[3];
  return {c.apply(DepthwiseConv<2>(per_axis<2>(conv.window.size), options), {c[0]}, {library_filter(c[1], conv)})};
}

/// The padding after each axis with which the last of the windows in `result` ends exactly at the edge. It is negative
/// where a stride leaves elements unused.
inline Dims tight_padding(const Call& c, const Sliding& window, const Dims& input, const Dims& result) {
  const Dims extent = spatial(c, input, input.size()), positions = spatial(c, result, input.size());
  Dims after;
  for (std::size_t i = 0; i < extent.size(); ++i) {
    const std::int64_t end = plus(times(positions[i] - 1, window.stride[i]), reach(window, i));
    after.push_back(minus(end, plus(extent[i], window.before[i])));
    if (after[i] > window.after[i] || minus(window.after[i], after[i]) >= window.stride[i])
      fail_import("a gradient of " + dims_text(result) + " does not belong to an input of " + dims_text(input));
  }
  return after;
}

/// The gradient for the input is the transposed convolution, which is how Keras spells that layer too.
inline Values lower_input_gradient(Call& c) {
  const Dims gradient = c.dims(2, 4), filter = c.dims(1, 4);
  Dims input = c.integers(0);
  if (input.size() == 2)
    input =
        c.channels_first() ? joined({{gradient[0], filter[2]}, input}) : joined({{gradient[0]}, input, {filter[2]}});
  Convolution conv = describe_convolution(c, input, filter);
  conv.window.after = tight_padding(c, conv.window, input, gradient);
  const AnyOp op =
      (input.size() == 4 ? transposed_op<2> : transposed_op<3>)(conv.window, channels(c, input), conv.groups);
  return {c.apply(op, {c[2]}, {library_filter(c[1], conv)})};
}

/// The gradient for the filter is a convolution too: of the input with the gradient, summed over the batch, and with
/// stride and dilation exchanged.
inline Values lower_filter_gradient(Call& c) {
  const Dims input = c.dims(0), filter = c.integers(1), gradient = c.dims(2, input.size(), input.size());
  const Convolution conv = describe_convolution(c, input, filter);
  const std::size_t rank = input.size();
  const Dims extent = spatial(c, input, rank), space = c.channels_first() ? axes_from(2, rank) : axes_from(1, rank - 1);
  const std::int64_t channel_axis = c.channels_first() ? 1 : std::ssize(input) - 1, each = conv.filter[rank - 2];
  Sliding window{spatial(c, gradient, rank),
                 conv.window.dilation,
                 conv.window.stride,
                 conv.window.before,
                 tight_padding(c, conv.window, input, gradient),
                 true};
  Value x = c.permute(c[0], joined({{channel_axis, 0}, space}));
  x = c.permute(c.reshape(x, joined({{conv.groups, each, input[0]}, extent})),
                joined({{1, 0}, axes_from(2, rank + 1)}));
  x = c.reshape(x, joined({{each, times(conv.groups, input[0])}, extent}));
  for (std::size_t i = 0; i < extent.size(); ++i) {
    if (window.after[i] < 0) x = c.narrow(x, i + 2, 0, std::max<std::int64_t>(extent[i] + window.after[i], 0));
    window.after[i] = std::max<std::int64_t>(window.after[i], 0);
  }
  const Value sums =
      convolve(c, x, c.permute(c[2], joined({{channel_axis, 0}, space})), window, conv.outputs, conv.groups);
  return {c.reshape(c.permute(sums, joined({axes_from(2, rank), {0, 1}})), filter)};
}

/// The V2 ops take window and strides as their last two inputs.
inline Dims pool_setting(const Call& c, std::string_view name) {
  return c.def.op.ends_with("V2") ? c.integers(c.in.size() - (name == "ksize" ? 2 : 1)) : c.def.integers(name);
}

inline Sliding pool_window(const Call& c, const Dims& input) {
  return sliding(c, input, spatial(c, pool_setting(c, "ksize"), input.size()), pool_setting(c, "strides"), {});
}

inline Values lower_pool(Call& c) {
  const Dims input = c.dims(0, 4, 5), size = pool_setting(c, "ksize");
  if (size.size() == input.size() && !c.channels_first() && size.back() != 1) {
    const Dims split =
        joined({part(input, 0, input.size() - 1), {exact_quotient(input.back(), size.back()), size.back()}});
    return {c.reduce(c.detail, c.reshape(c[0], split), {-1}, false)};
  }
  const Value pooled = pool(c, c.detail == "max" ? Pooling::max : Pooling::average, pool_window(c, input));
  if (c.def.op != "MaxPoolWithArgmax") return {pooled};
  return {pooled, c.cast(pooled, c.type("Targmax", dt_int64))};
}

/// Finds each window's maximum again, and adds the window's gradient there.
inline Values lower_max_pool_gradient(Call& c) {
  const Value winners = pool(c, Pooling::max, pool_window(c, c.dims(0, 4, 5)));
  return {c.add_at(c.zeros(c.dims(0), c[2].spec.type), c.cast(winners, ElementType::int32), c[2])};
}

/// Adds an equal share of a window's gradient to each of its elements.
inline Values lower_average_pool_gradient(Call& c) {
  const Dims input = c.integers(0);
  const std::int64_t taps = element_count(pool_window(c, input).size);
  Values share{c[1], c.number(static_cast<double>(taps), c[1].spec.type)};
  c.pointwise("/", share);
  const Value shares = c.expand(share[0], joined({{taps}, c.dims(1)}));
  return {c.add_at(c.zeros(input, c[1].spec.type), c.positions(shares.dims()), shares)};
}

/// The windows of an image, with the taps as an axis before the channels.
inline Value patches(Call& c, const Dims& size) {
  const Dims input = c.dims(0, 4, 4);
  const Sliding window = sliding(c, input, size, c.def.integers("strides"), c.def.integers("rates"));
  Dims shape{input[0], 0, 0, element_count(size), input[3]};
  for (std::size_t i = 0; i < 2; ++i) {
    const std::int64_t room = minus(plus(input[i + 1], plus(window.before[i], window.after[i])), reach(window, i));
    shape[i + 1] = room < 0 ? 0 : room / window.stride[i] + 1;
  }
  return c.picked(c[0], shape);
}

inline Values lower_patches(Call& c) {
  const Value all = patches(c, spatial(c, c.def.integers("ksizes"), 4));
  return {c.reshape(all, joined({part(all.dims(), 0, 3), {element_count(part(all.dims(), 3))}}))};
}

/// Grey-scale dilation: the largest sum of a pixel and its tap.
inline Values lower_dilation(Call& c) {
  const Dims filter = c.dims(1, 3, 3), size = part(filter, 0, 2);
  Values sum{patches(c, size), c.reshape(c[1], {element_count(size), filter[2]})};
  c.pointwise("+", sum);
  return {c.reduce("max", sum[0], {3}, false)};
}

inline std::span<const Mapping> window_mappings() {
  static constexpr Mapping mappings[] = {
      {"Conv2D Conv3D DepthwiseConv2dNative", lower_convolution},
      {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", lower_input_gradient},
      {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", lower_filter_gradient},
      {"MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax", lower_pool, "max"},
      {"AvgPool AvgPool3D", lower_pool, "mean"},
      {"MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", lower_max_pool_gradient},
      {"AvgPoolGrad AvgPool3DGrad", lower_average_pool_gradient},
      {"ExtractImagePatches", lower_patches},
      {"Dilation2D", lower_dilation},
  };
  return mappings;
}

}  // namespace flopwise::detail::tf
