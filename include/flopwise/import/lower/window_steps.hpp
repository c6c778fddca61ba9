// Convolution, pooling and patches, as functions on an importer's tensors.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/deform_conv.hpp"
#include "flopwise/ops/patches.hpp"
#include "flopwise/ops/pooling.hpp"

namespace flopwise::detail::steps {

/// A sliding window, with an entry for each spatial axis in every list. It keeps the file's layout and padding rule, so
/// that the op is right for an input of any size.
struct Sliding {
  Dims kernel, stride, dilation, before, after;
  PaddingRule rule = PaddingRule::given;
  Layout layout = Layout::channels_first;
  bool ceil = false;

  /// A window that moves by one element and has no padding.
  static Sliding over(const Dims& kernel, Layout layout = Layout::channels_first) {
    const Dims ones(kernel.size(), 1), zeros(kernel.size(), 0);
    return {kernel, ones, ones, zeros, zeros, PaddingRule::given, layout};
  }

  /// The distance from the first tap to the last, inclusive.
  [[nodiscard]] Dim span(std::size_t axis) const { return plus(product(kernel[axis] - 1, dilation[axis]), 1); }

  /// The same window with the padding that its rule gives on an input whose spatial sizes are `extent`.
  [[nodiscard]] Sliding spelled_out(const Dims& extent) const {
    Sliding numbers = *this;
    numbers.rule = PaddingRule::given;
    for (std::size_t i = 0; i < extent.size() && rule != PaddingRule::given; ++i) {
      Checker<Dim> check;
      const WindowAxis<Dim> axis = slide(check, extent[i], {kernel[i], stride[i], dilation[i], rule, 0, 0}, false);
      if (!check.ok()) fail_import("a window's size, stride and dilation must be positive, and its span below 2^63");
      numbers.before[i] = axis.before;
      numbers.after[i] = axis.after;
    }
    return numbers;
  }
};

/// The window with the padding after each axis at which the last of its `places` ends exactly at the edge of `extent`.
/// Where a stride leaves elements unused, that padding is 0 and `unused` gains their number. Nothing if the window does
/// not have that many places.
inline std::optional<Sliding> tight_window(const Sliding& forward, const Lengths& extent, const Lengths& places,
                                           Dims& unused) {
  Sliding window = forward.spelled_out(extent.samples());
  for (std::size_t i = 0; i < extent.size(); ++i) {
    // The padding that a rule gives is the same for all sizes that the windows overhang by the same amount.
    const Dim overhang = ((places[i] - 1) * window.stride[i] + window.span(i) - extent[i]).fixed();
    const Dim after = minus(overhang, window.before[i]);
    if (after > window.after[i] || minus(window.after[i], after) >= window.stride[i]) return std::nullopt;
    window.after[i] = std::max<Dim>(after, 0);
    unused.push_back(minus(window.after[i], after));
  }
  return window;
}

template <int Rank>
PerAxis<Rank> per_axis(const Dims& values) {
  PerAxis<Rank> result;
  std::copy_n(values.begin(), Rank, result.values.begin());
  return result;
}

/// The op that `make.operator()<Rank>()` gives for a number of spatial axes.
template <class Make>
AnyOp with_rank(std::size_t axes, Make make) {
  switch (axes) {
    case 1: return make.template operator()<1>();
    case 2: return make.template operator()<2>();
    case 3: return make.template operator()<3>();
    default: throw Uncountable("only 1 to 3 spatial axes are supported");
  }
}

/// The options that all window ops share.
template <class Options, int Rank>
Options window_options(const Sliding& window) {
  Options options;
  options.stride = per_axis<Rank>(window.stride);
  options.dilation = per_axis<Rank>(window.dilation);
  options.padding.rule = window.rule;
  options.padding.before = per_axis<Rank>(window.before);
  options.padding.after = per_axis<Rank>(window.after);
  options.layout = window.layout;
  return options;
}

inline AnyOp convolution_op(const Sliding& window, Dim filters, Dim groups, bool bias) {
  return with_rank(window.kernel.size(), [&]<int Rank>() {
    auto options = window_options<ConvOptions<Rank>, Rank>(window);
    options.groups = groups;
    options.bias = bias;
    return Conv<Rank>(filters, per_axis<Rank>(window.kernel), options);
  });
}

inline AnyOp depthwise_op(const Sliding& window, Dim multiplier, bool bias) {
  return with_rank(window.kernel.size(), [&]<int Rank>() {
    auto options = window_options<DepthwiseOptions<Rank>, Rank>(window);
    options.multiplier = multiplier;
    options.bias = bias;
    return DepthwiseConv<Rank>(per_axis<Rank>(window.kernel), options);
  });
}

inline AnyOp transposed_op(const Sliding& window, Dim filters, const Dims& output_padding, Dim groups, bool bias) {
  return with_rank(window.kernel.size(), [&]<int Rank>() {
    auto options = window_options<ConvTransposeOptions<Rank>, Rank>(window);
    options.output_padding = per_axis<Rank>(output_padding);
    options.groups = groups;
    options.bias = bias;
    return ConvTranspose<Rank>(filters, per_axis<Rank>(window.kernel), options);
  });
}

inline void require_channels(const Value& x, const Sliding& window, Dim expected) {
  if (const Dim given = x.dim(window.layout == Layout::channels_first ? 1 : -1); given != expected)
    fail_import("the input, " + shape_text(x) + ", has " + std::to_string(given) + " channels, but the filter takes " +
                std::to_string(expected));
}

/// The filter is outputs x inputs of a group x taps. The bias may be absent.
inline Value convolution(const Value& x, const Value& filter, const Value& bias, const Sliding& window, Dim groups) {
  require_channels(x, window, product(filter.dim(1), groups));
  return apply_layer(convolution_op(window, filter.dim(0), groups, static_cast<bool>(bias)), x, {filter, bias});
}

/// The filter is inputs x outputs of a group x taps.
inline Value transposed_convolution(const Value& x, const Value& filter, const Value& bias, const Sliding& window,
                                    const Dims& output_padding, Dim groups) {
  require_channels(x, window, filter.dim(0));
  const Dim filters = product(filter.dim(1), groups);
  return apply_layer(transposed_op(window, filters, output_padding, groups, static_cast<bool>(bias)), x,
                     {filter, bias});
}

inline AnyOp deformed_op(const Sliding& window, Dim filters, Dim groups, Dim offset_groups, bool bias) {
  return with_rank(window.kernel.size(), [&]<int Rank>() {
    const auto o = window_options<PatchOptions<Rank>, Rank>(window);
    return DeformConv<Rank>(filters, per_axis<Rank>(window.kernel),
                            {o.stride, o.padding, o.dilation, groups, offset_groups, bias});
  });
}

/// As `convolution`, with the channels first. `sources` are the input, the offsets and perhaps a mask.
inline Value deformed_convolution(const Values& sources, const Value& filter, const Value& bias, const Sliding& window,
                                  Dim groups, Dim offset_groups) {
  require_channels(sources[0], window, product(filter.dim(1), groups));
  const AnyOp op = deformed_op(window, filter.dim(0), groups, offset_groups, static_cast<bool>(bias));
  return filter.lowering().apply_all(op, sources, bias ? Values{filter, bias} : Values{filter})[0];
}

inline Value unfold(const Value& x, const Sliding& window) {
  const auto make = [&]<int Rank>() {
    return Unfold<Rank>(per_axis<Rank>(window.kernel), window_options<PatchOptions<Rank>, Rank>(window));
  };
  return x.lowering().apply(with_rank(window.kernel.size(), make), {x});
}

/// Adds patches of batch x (channels, taps) x windows into images with these `sides`. The padding must be numbers.
inline Value fold_into(const Lengths& sides, const Value& x, const Sliding& window) {
  const auto make = [&]<int Rank>() {
    return Fold<Rank>(shape_from(sides.samples()), per_axis<Rank>(window.kernel),
                      window_options<PatchOptions<Rank>, Rank>(window));
  };
  const auto result = [&] {
    Length windows = 1;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const Length room = sides[i] + window.before[i] + window.after[i] - window.span(i);
      require_at_least(room, 0);
      windows *= divide_down(room, window.stride[i]) + 1;
    }
    require_equal(x.length(2), windows);
    return chained({{x.length(0), divide_exactly(x.length(1), element_count(window.kernel))}, sides});
  };
  return x.lowering().apply_sized(with_rank(window.kernel.size(), make), {x}, result)[0];
}

inline AnyOp pool_op(Pooling kind, const Sliding& window, bool count_padding) {
  const auto make = [&]<int Rank>() {
    auto options = window_options<PoolOptions<Rank>, Rank>(window);
    options.ceil_mode = window.ceil;
    options.count_include_pad = count_padding;
    return Pool<Rank>{kind, per_axis<Rank>(window.kernel), options};
  };
  return with_rank(window.kernel.size(), make);
}

inline Value pool(Pooling kind, const Value& x, const Sliding& window, bool count_padding) {
  return x.lowering().apply(pool_op(kind, window, count_padding), {x});
}

}  // namespace flopwise::detail::steps
