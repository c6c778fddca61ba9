// Convolution and pooling.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/window_steps.hpp"
#include "flopwise/import/onnx/layout_rules.hpp"
#include "flopwise/import/onnx/math_rules.hpp"

namespace flopwise::detail::onnx {

enum class AutoPad : std::uint8_t { not_set, blank, same_upper, same_lower, valid };

inline AutoPad auto_pad(const OnnxNode& node) {
  return static_cast<AutoPad>(choice(node, "auto_pad", {"NOTSET", "", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}
inline bool is_same(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

inline Lengths spatial_lengths(const Value& x) {
  if (x.rank() < 3) fail_import("a tensor of " + shape_text(x) + " has no spatial axis");
  return x.lengths().part(2);
}
inline Dims spatial_dims(const Value& x) { return spatial_lengths(x).fixed(); }

/// The window as the attributes give it, without automatic padding.
inline Sliding stated_window(const OnnxNode& node, const Dims& kernel, std::size_t rank) {
  const auto list = [&](const char* name, std::size_t size, Dim usual) {
    const Dims values = node.integers(name);
    if (!values.empty() && values.size() != size)
      fail_import(std::string(name) + " must have " + std::to_string(size) + " entries");
    return values.empty() ? Dims(size, usual) : values;
  };
  if (kernel.size() != rank)
    fail_import("the kernel has " + std::to_string(kernel.size()) + " spatial axes and the input " +
                std::to_string(rank));
  const Dims pads = auto_pad(node) == AutoPad::valid ? Dims(2 * rank) : list("pads", 2 * rank, 0);
  const auto middle = pads.begin() + static_cast<std::ptrdiff_t>(rank);
  return {kernel,
          list("strides", rank, 1),
          list("dilations", rank, 1),
          {pads.begin(), middle},
          {middle, pads.end()},
          PaddingRule::given,
          Layout::channels_first,
          node.flag("ceil_mode")};
}

/// The elements that `count` windows span along an axis.
inline Count span_of(const Sliding& window, std::size_t axis, Dim count) {
  return (Count(count) - 1) * window.stride[axis] + (Count(window.kernel[axis]) - 1) * window.dilation[axis] + 1;
}

inline Sliding window_of(const OnnxNode& node, const Value& x, const Dims& kernel) {
  Sliding window = stated_window(node, kernel, spatial_lengths(x).size());
  const AutoPad mode = auto_pad(node);
  if (is_same(mode)) {
    window.rule = mode == AutoPad::same_upper ? same : same_lower;
    window.before = window.after = Dims(kernel.size(), 0);
  }
  // The specification's formula for VALID ignores ceil_mode, but onnxruntime and ONNX's shape inference both obey it.
  window.ceil = window.ceil && !is_same(mode);
  return window;
}

inline Value convolve(const OnnxNode& node, const Value& x, const Value& filter, const Value& bias) {
  return convolution(x, filter, bias, window_of(node, x, spatial_dims(filter)), node.integer("group", 1));
}

/// The activation that onnxruntime has fused into a convolution, if any.
inline Value fused_activation(const OnnxNode& node, const Value& y) {
  const Attribute* parameters = node.find("activation_params");
  return activate(y, node.text("activation", "Identity"),
                  parameters != nullptr ? parameters->reals : std::vector<double>{});
}

inline void lower_conv_transpose(OnnxNode& node) {
  const Value &x = node.input(0), &filter = node.input(1);
  const Lengths sizes = spatial_lengths(x);
  Sliding window = stated_window(node, spatial_dims(filter), sizes.size());
  Dims extra = node.integers("output_padding", Dims(sizes.size())), wanted = node.integers("output_shape");
  if (wanted.size() == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (extra.size() != sizes.size() || (!wanted.empty() && wanted.size() != sizes.size()))
    fail_import("output_padding and output_shape must have an entry for each spatial axis");
  const AutoPad mode = auto_pad(node);
  for (std::size_t i = 0; i < sizes.size() && (!wanted.empty() || is_same(mode)); ++i) {
    // SAME asks for a stride's worth of output for each input, which crops the same amount at any size.
    const Count excess = wanted.empty() ? span_of(window, i, 0) : span_of(window, i, sizes[i].fixed()) - wanted[i];
    const Dim total = (excess + extra[i]).to_int64();
    // An odd total has its larger half at the end for SAME_UPPER, and otherwise at the start.
    const Dim cropped = std::max<Dim>(total, 0);
    window.before[i] = mode == AutoPad::same_upper ? cropped / 2 : cropped - cropped / 2;
    window.after[i] = cropped - window.before[i];
    // Only a stated shape adds to the output: under SAME, a stride above the kernel leaves it shorter.
    if (total < 0 && !wanted.empty()) extra[i] = (Count(extra[i]) - total).to_int64();
  }
  node.output(transposed_convolution(x, filter, node.optional_input(2), window, extra, node.integer("group", 1)));
}

/// Each output's place in the flat input is the least of those in its window that hold the maximum.
inline Value max_positions(const Value& x, const Value& largest, const Sliding& window, bool column_major) {
  const Lengths sizes = spatial_lengths(x);
  Dims order = first_axes(x.rank());
  Lengths stored = x.lengths();
  if (column_major) {
    std::reverse(order.begin() + 2, order.end());
    std::reverse(stored.begin() + 2, stored.end());
  }
  Value values = x, places = permute(reshape(iota(x, x.element_length()), stored), order);
  // Each spatial axis becomes two, the windows and their taps. A tap on the padding is moved to the nearest element.
  for (std::size_t i = sizes.size(); i-- > 0;) {
    const Dim axis = static_cast<Dim>(i) + 2;
    const Value starts = unsqueeze(iota(x, largest.length(axis)), {1}), taps = iota(x, window.kernel[i]);
    const Value at =
        starts * whole(taps, window.stride[i]) + taps * whole(taps, window.dilation[i]) - whole(taps, window.before[i]);
    const Value inside = binary(Binary::minimum, binary(Binary::maximum, at, whole(at, 0)), whole(at, sizes[i] - 1));
    values = gather(values, inside, axis);
    places = gather(places, inside, axis);
  }
  Dims tap_axes;
  for (Dim i = 0; i < std::ssize(sizes); ++i) tap_axes.push_back(3 + 2 * i);
  const Value hits = binary(Binary::equal, values, unsqueeze(largest, tap_axes));
  return reduce(Reduction::min, where(hits, places, whole(places, x.element_length())), tap_axes, false);
}

inline void lower_max_pool(OnnxNode& node) {
  const Value& x = node.input(0);
  const Sliding window = window_of(node, x, node.integers("kernel_shape"));
  const Value y = pool(Pooling::max, x, window, false);
  node.output(y);
  if (node.wants(1))
    node.output(1, max_positions(x, y, window.spelled_out(spatial_lengths(x).samples()), node.flag("storage_order")));
}

inline Value average_pool(const OnnxNode& node, const Value& x) {
  return pool(Pooling::average, x, window_of(node, x, node.integers("kernel_shape")), node.flag("count_include_pad"));
}

inline void lower_average_pool(OnnxNode& node) { node.output(average_pool(node, node.input(0))); }

template <Pooling Kind>
void lower_global_pool(OnnxNode& node) {
  node.output(node.apply(GlobalPool{Kind}, {node.input(0)}));
}

inline void lower_lp_pool(OnnxNode& node) {
  const Value& x = node.input(0);
  const auto p = static_cast<double>(node.integer("p", 2));
  const Value powers = binary(Binary::pow, unary(Unary::abs, x), like(x, p));
  Value sums;
  if (node.op() == "GlobalLpPool") {
    sums = reduce(Reduction::sum, powers, axes_from(2, x.rank()), true);
  } else {
    const Sliding window = window_of(node, x, node.integers("kernel_shape"));
    sums = scaled(pool(Pooling::average, powers, window, true), static_cast<double>(element_count(window.kernel)));
  }
  node.output(binary(Binary::pow, sums, like(x, 1 / p)));
}

inline void lower_causal_conv(OnnxNode& node) {
  const Value &x = node.input(0), &filter = node.input(1);
  const Dim dilation = node.integer("dilation", 1), history = product(filter.dim(2) - 1, dilation);
  const Value padded =
      node.has_input(3) ? concat({node.input(3), x}, 2) : pad(x, {0, 0, history}, {0, 0, 0}, PadMode::constant, 0);
  const Value y = identical(x.length(2), 0) ? x
                                            : convolution(padded, filter, node.optional_input(2),
                                                          {{filter.dim(2)}, {1}, {dilation}, {0}, {0}}, x.dim(1));
  node.output(0, choice(node, "activation", {"none", "silu", "swish"}) == 0 ? y : swish(y, 1));
  node.output(1, narrow(padded, 2, x.length(2), history));
}

inline constexpr Rule window_rules[] = {
    {"Conv", [](OnnxNode& node) { node.output(convolve(node, node.input(0), node.input(1), node.optional_input(2))); }},
    {"ConvTranspose", lower_conv_transpose},
    {"CausalConvWithState", lower_causal_conv},
    {"MaxPool", lower_max_pool},
    {"AveragePool", lower_average_pool},
    {"LpPool", lower_lp_pool},
    {"GlobalLpPool", lower_lp_pool},
    {"GlobalAveragePool", lower_global_pool<Pooling::average>},
    {"GlobalMaxPool", lower_global_pool<Pooling::max>},
};

}  // namespace flopwise::detail::onnx
