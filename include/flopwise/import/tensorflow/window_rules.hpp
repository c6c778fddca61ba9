// Convolutions and pooling, with their gradients.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "flopwise/import/lower/window_steps.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

/// The spatial entries of a shape, or of an attribute with an entry for every axis.
template <class List>
List spatial(const Call& c, const List& all, std::size_t rank) {
  if (all.size() != rank || rank < 3)
    fail_import("a list of " + std::to_string(all.size()) + " does not fit the input's axes");
  return c.channels_first() ? List(all.begin() + 2, all.end()) : List(all.begin() + 1, all.end() - 1);
}

inline Dim channels(const Call& c, const Lengths& shape) {
  return (c.channels_first() ? shape[1] : shape.back()).fixed();
}

inline Sliding sliding(const Call& c, const Lengths& input, const Dims& size, const Dims& strides,
                       const Dims& dilations) {
  Sliding window = Sliding::over(size, c.layout());
  window.stride = spatial(c, strides, input.size());
  if (!dilations.empty()) window.dilation = spatial(c, dilations, input.size());
  const std::string_view padding = c.def.text("padding");
  if (padding == "EXPLICIT") {
    window.before = spatial(c, every_other(c.def.integers("explicit_paddings"), 0), input.size());
    window.after = spatial(c, every_other(c.def.integers("explicit_paddings"), 1), input.size());
  } else if (padding != "SAME" && padding != "VALID") {
    fail_import("its padding " + in_quotes(padding) + " is not SAME, VALID or EXPLICIT");
  }
  window.rule = padding == "SAME" ? same : valid;
  if (std::ranges::min(joined({size, window.stride, window.dilation})) < 1)
    fail_import("a window's size, stride and dilation must be positive");
  return window;
}

/// A convolution as its forward pass sees it, which also describes its two gradients.
struct Convolution {
  Sliding window;
  Dim groups = 1;
  Dim outputs = 0;  ///< Channels.
  Dims filter;      ///< Taps, then input channels of one group, then all output channels.
};

inline Convolution describe_convolution(const Call& c, const Lengths& input, Dims filter) {
  const std::size_t rank = c.def.op.starts_with("Conv3D") ? 5 : 4;
  if (input.size() != rank || filter.size() != rank)
    fail_import("its input (" + lengths_text(input) + ") and filter (" + dims_text(filter) + ") need " +
                std::to_string(rank) + " axes");
  const Dim given = channels(c, input), taken = filter[rank - 2];
  const bool depthwise = c.def.op.find("Depthwise") != std::string_view::npos;
  if (taken <= 0 || given <= 0 || (depthwise ? given != taken : given % taken != 0))
    fail_import("its input (" + lengths_text(input) + ") has " + std::to_string(given) +
                " channels, but its filter takes " + std::to_string(taken));
  if (depthwise) filter = {filter[0], filter[1], 1, product(taken, filter[3])};
  return {sliding(c, input, part(filter, 0, rank - 2), c.def.integers("strides"), c.def.integers("dilations")),
          given / filter[rank - 2], filter.back(), filter};
}

/// The library's filters have their channels first, outputs before inputs. Only a graph that is executed notices.
inline const Value& library_filter(const Value& filter, const Convolution& conv) {
  const std::size_t taps = conv.filter.size() - 2;
  const auto inputs = static_cast<Dim>(taps);
  filter.lowering().read_as(filter, conv.filter, joined({{inputs + 1, inputs}, first_axes(taps)}));
  return filter;
}

inline Values lower_convolution(const Call& c) {
  const Convolution conv = describe_convolution(c, c.shape(0), c.dims(1));
  const AnyOp op = c.def.op == "DepthwiseConv2dNative" ? depthwise_op(conv.window, c[1].dim(3), false)
                                                       : convolution_op(conv.window, conv.outputs, conv.groups, false);
  return {c.apply(op, {c[0]}, {library_filter(c[1], conv)})};
}

inline Sliding gradient_window(const Call& c, const Sliding& forward, const Lengths& input, const Lengths& result,
                               Dims& unused) {
  const auto window = tight_window(forward, spatial(c, input, input.size()), spatial(c, result, input.size()), unused);
  if (!window)
    fail_import("a gradient of " + lengths_text(result) + " does not belong to an input of " + lengths_text(input));
  return *window;
}

/// The gradient for the input is the transposed convolution, which is how Keras spells that layer too.
inline Values lower_input_gradient(const Call& c) {
  const Dims filter = c.dims(1, 4);
  const Lengths gradient = c.shape(2, 4);
  Lengths input = c.sizes(0);
  if (input.size() == 2)
    input =
        c.channels_first() ? chained({{gradient[0], filter[2]}, input}) : chained({{gradient[0]}, input, {filter[2]}});
  const Convolution conv = describe_convolution(c, input, filter);
  Dims unused;
  const Sliding window = gradient_window(c, conv.window, input, gradient, unused);
  const AnyOp op = transposed_op(window, channels(c, input), unused, conv.groups, false);
  return {c.apply(op, {c[2]}, {library_filter(c[1], conv)})};
}

/// The gradient for the filter is a convolution too: of the input with the gradient, summed over the batch, and with
/// stride and dilation exchanged.
inline Values lower_filter_gradient(const Call& c) {
  const Lengths input = c.shape(0), gradient = c.shape(2, input.size(), input.size());
  const Dims filter = c.integers(1);
  const Convolution conv = describe_convolution(c, input, filter);
  const std::size_t rank = input.size();
  const Dims extent = spatial(c, input, rank).fixed(),
             space = c.channels_first() ? axes_from(2, rank) : axes_from(1, rank - 1);
  const Dim channel_axis = c.channels_first() ? 1 : std::ssize(input) - 1, each = conv.filter[rank - 2];
  Dims unused;
  Sliding window = gradient_window(c, conv.window, input, gradient, unused);
  window.kernel = spatial(c, gradient, rank).fixed();
  window.layout = Layout::channels_first;
  std::swap(window.stride, window.dilation);
  Value x = permute(c[0], joined({{channel_axis, 0}, space}));
  x = permute(reshape(x, chained({{conv.groups, each, input[0]}, extent})), joined({{1, 0}, axes_from(2, rank + 1)}));
  x = reshape(x, chained({{each, conv.groups * input[0]}, extent}));
  for (std::size_t i = 0; i < extent.size(); ++i)
    x = narrow(x, static_cast<Dim>(i) + 2, 0, std::max<Dim>(extent[i] - unused[i], 0));
  const Value taps = permute(c[2], joined({{channel_axis, 0}, space}));
  const Value sums = c.apply(convolution_op(window, conv.outputs, conv.groups, false), {x}, {taps});
  return {reshape(permute(sums, joined({axes_from(2, rank), {0, 1}})), filter)};
}

/// The V2 ops take window and strides as their last two inputs.
inline Dims pool_setting(const Call& c, std::string_view name) {
  return c.def.op.ends_with("V2") ? c.integers(c.in.size() - (name == "ksize" ? 2 : 1)) : c.def.integers(name);
}

inline Sliding pool_window(const Call& c, const Lengths& input) {
  return sliding(c, input, spatial(c, pool_setting(c, "ksize"), input.size()), pool_setting(c, "strides"), {});
}

inline Values lower_pool(const Call& c) {
  const Lengths input = c.shape(0, 4, 5);
  const Dims size = pool_setting(c, "ksize");
  const bool largest = c.def.op.starts_with("Max");
  if (size.size() == input.size() && !c.channels_first() && size.back() != 1) {
    const Lengths groups =
        chained({input.part(0, input.size() - 1), {divide_exactly(input.back(), size.back()), size.back()}});
    return {reduce(largest ? Reduction::max : Reduction::mean, reshape(c[0], groups), {-1}, false)};
  }
  const Value pooled = pool(largest ? Pooling::max : Pooling::average, c[0], pool_window(c, input), false);
  if (c.def.op != "MaxPoolWithArgmax") return {pooled};
  return {pooled, cast(stand_in(pooled), c.type("Targmax", dt_int64))};
}

/// Finds each window's maximum again, and adds the window's gradient there.
inline Values lower_max_pool_gradient(const Call& c) {
  const Value winners = pool(Pooling::max, c[0], pool_window(c, c.shape(0, 4, 5)), false);
  const Value places = cast(stand_in(winners), ElementType::int32);
  return {add_at(zeros(c.lowering, c.shape(0), c[2].type()), places, c[2])};
}

/// Adds an equal share of a window's gradient to each of its elements.
inline Values lower_average_pool_gradient(const Call& c) {
  const Lengths input = c.sizes(0);
  const Dim taps = element_count(pool_window(c, input).kernel);
  return {spread_over(expand(c[1] / static_cast<double>(taps), chained({{taps}, c.shape(1)})), input)};
}

/// The windows of an image, with the taps as an axis before the channels.
inline Value patches(const Call& c, const Dims& size) {
  const Lengths input = c.shape(0, 4, 4);
  const Sliding window = sliding(c, input, size, c.def.integers("strides"), c.def.integers("rates"));
  Lengths shape{input[0], 0, 0, element_count(size), input[3]};
  for (std::size_t i = 0; i < 2; ++i) {
    const Length room =
        window.rule == same ? input[i + 1] - 1 : input[i + 1] + window.before[i] + window.after[i] - window.span(i);
    shape[i + 1] = room < 0 ? 0 : divide_down(room, window.stride[i]) + 1;
  }
  // A window that is larger than the image gives no patches, which `Unfold` would refuse.
  return shape[1].sample() == 0 || shape[2].sample() == 0 ? picked(c[0], shape) : reshape(unfold(c[0], window), shape);
}

inline Values lower_patches(const Call& c) {
  const Value all = patches(c, spatial(c, c.def.integers("ksizes"), 4));
  return {reshape(all, chained({all.lengths().part(0, 3), {all.lengths().part(3).elements()}}))};
}

/// Grey-scale dilation: the largest sum of a pixel and its tap.
inline Values lower_dilation(const Call& c) {
  const Dims filter = c.dims(1, 3, 3), size = part(filter, 0, 2);
  const Value taps = patches(c, size);
  return {reduce(Reduction::max, taps + reshape(c[1], {element_count(size), filter[2]}), {3}, false)};
}

inline constexpr Rule window_rules[] = {
    {"Conv2D Conv3D DepthwiseConv2dNative", lower_convolution},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", lower_input_gradient},
    {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", lower_filter_gradient},
    {"MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax AvgPool AvgPool3D", lower_pool},
    {"MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", lower_max_pool_gradient},
    {"AvgPoolGrad AvgPool3DGrad", lower_average_pool_gradient},
    {"ExtractImagePatches", lower_patches},
    {"Dilation2D", lower_dilation},
};

}  // namespace flopwise::detail::tf
