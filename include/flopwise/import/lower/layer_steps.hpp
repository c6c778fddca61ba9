// The library's layers, as functions on an importer's tensors. All are channels-first; a bias may be absent.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/pooling.hpp"

namespace flopwise::detail::steps {

/// A sliding window, with an entry for each spatial axis in every list.
struct Sliding {
  Dims kernel, stride, dilation, before, after;
  bool ceil = false;
};

template <int Rank>
PerAxis<Rank> per_axis(const Dims& values) {
  PerAxis<Rank> result;
  std::copy_n(values.begin(), Rank, result.values.begin());
  return result;
}

template <int Rank>
Padding<Rank> padding_of(const Sliding& window) {
  Padding<Rank> padding;
  padding.before = per_axis<Rank>(window.before);
  padding.after = per_axis<Rank>(window.after);
  return padding;
}

/// The op that `make.operator()<Rank>()` gives for the window's number of axes.
template <class Make>
AnyOp with_rank(const Sliding& window, Make make) {
  switch (window.kernel.size()) {
    case 1: return make.template operator()<1>();
    case 2: return make.template operator()<2>();
    case 3: return make.template operator()<3>();
    default: throw Uncountable("only 1 to 3 spatial axes are supported");
  }
}

inline Value apply_layer(const AnyOp& op, const Value& x, std::vector<Value> weights) {
  std::erase_if(weights, [](const Value& weight) { return !weight; });
  return x.lowering().apply_all(op, {x}, weights, {}, accumulator_of(x))[0];
}

inline void require_channels(const Value& x, Dim expected) {
  if (x.dim(1) != expected)
    fail_import("the input, " + dims_text(x.dims()) + ", has " + std::to_string(x.dim(1)) +
                " channels, but the filter takes " + std::to_string(expected));
}

inline Value convolution(const Value& x, const Value& filter, const Value& bias, const Sliding& window, Dim groups) {
  require_channels(x, product(filter.dim(1), groups));
  const auto make = [&]<int Rank>() {
    return Conv<Rank>(filter.dim(0), per_axis<Rank>(window.kernel),
                      {per_axis<Rank>(window.stride), padding_of<Rank>(window), per_axis<Rank>(window.dilation), groups,
                       static_cast<bool>(bias)});
  };
  return apply_layer(with_rank(window, make), x, {filter, bias});
}

inline Value transposed_convolution(const Value& x, const Value& filter, const Value& bias, const Sliding& window,
                                    const Dims& output_padding, Dim groups) {
  require_channels(x, filter.dim(0));
  const auto make = [&]<int Rank>() {
    return ConvTranspose<Rank>(product(filter.dim(1), groups), per_axis<Rank>(window.kernel),
                               {per_axis<Rank>(window.stride), padding_of<Rank>(window), per_axis<Rank>(output_padding),
                                per_axis<Rank>(window.dilation), groups, static_cast<bool>(bias)});
  };
  return apply_layer(with_rank(window, make), x, {filter, bias});
}

inline Value pool(Pooling kind, const Value& x, const Sliding& window, bool count_padding) {
  const auto make = [&]<int Rank>() {
    return Pool<Rank>{kind,
                      per_axis<Rank>(window.kernel),
                      {per_axis<Rank>(window.stride), padding_of<Rank>(window), per_axis<Rank>(window.dilation),
                       window.ceil, count_padding}};
  };
  return x.lowering().apply(with_rank(window, make), {x});
}

/// Whether a weight holds one value for each position of the axes of `x` from `first` on.
inline bool spans_last_axes(const Value& weight, const Value& x, std::size_t first) {
  const auto trimmed = [](Dims dims) {
    dims.erase(dims.begin(), std::ranges::find_if(dims, [](Dim size) { return size != 1; }));
    return dims;
  };
  return !weight ||
         trimmed(weight.dims()) == trimmed({x.dims().begin() + static_cast<std::ptrdiff_t>(first), x.dims().end()});
}

/// Over the axes from `axis` on. A scale or bias that only broadcasts to them is applied apart.
inline Value layer_norm(const Value& x, const Value& scale, const Value& bias, Dim axis, double epsilon) {
  const std::size_t first = normal_axis(axis, x.rank());
  const int axes = static_cast<int>(x.rank() - first);
  if (spans_last_axes(scale, x, first) && spans_last_axes(bias, x, first))
    return apply_layer(LayerNorm{axes, true, static_cast<bool>(bias), epsilon}, x, {scale, bias});
  const Value y = apply_layer(LayerNorm{axes, false, false, epsilon}, x, {}) * scale;
  return bias ? y + bias : y;
}

inline Value rms_norm(const Value& x, const Value& scale, Dim axis, double epsilon) {
  const std::size_t first = normal_axis(axis, x.rank());
  const int axes = static_cast<int>(x.rank() - first);
  if (spans_last_axes(scale, x, first)) return apply_layer(RMSNorm{axes, true, epsilon}, x, {scale});
  return apply_layer(RMSNorm{axes, false, epsilon}, x, {}) * scale;
}

}  // namespace flopwise::detail::steps
