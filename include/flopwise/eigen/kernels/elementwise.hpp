// Kernels that work element by element.
#pragma once

#include "flopwise/eigen/kernels/functions.hpp"
#include "flopwise/ops/elementwise.hpp"

namespace flopwise {
namespace detail {

template <class S>
Shape<> common_shape(const std::vector<NdArray<S>>& arrays) {
  Shape<> shape;
  for (const NdArray<S>& x : arrays) shape = common_shape(shape, x.shape());
  return shape;
}

// The 8-bit and 4-bit formats have several variants, and keep their values.
inline double rounded_to(double value, ElementType type) {
  if (!is_float(type)) return as_whole(value, type);
  if (type == ElementType::float16) return static_cast<float>(Eigen::half(static_cast<float>(value)));
  if (type == ElementType::bfloat16) return static_cast<float>(Eigen::bfloat16(static_cast<float>(value)));
  return type == ElementType::float32 ? static_cast<float>(value) : value;
}

}  // namespace detail

template <class S>
void kernel(const Pointwise& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(x.shape());
  for (Dim i = 0; i < x.size(); ++i) y[i] = detail::apply(op, x[i], x.type());
}

template <class S>
void kernel(const Elementwise& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(detail::common_shape(call.inputs));
  const NdArray<S>& first = call.input();
  for (Cursor at(y.shape()); at; ++at) {
    S value = first[at.in(first.shape())];
    for (const NdArray<S>& x : std::span(call.inputs).subspan(1))
      value = detail::apply(op.function, value, x[at.in(x.shape())], y.type());
    y[at.flat()] = value;
  }
}

template <class S>
void kernel(const Where& /*op*/, KernelCall<S>& call) {
  NdArray<S>& y = call.output(detail::common_shape(call.inputs));
  const NdArray<S>& condition = call.input();
  for (Cursor at(y.shape()); at; ++at) {
    const NdArray<S>& x = call.input(detail::is_set(condition[at.in(condition.shape())]) ? 1 : 2);
    y[at.flat()] = x[at.in(x.shape())];
  }
}

template <class S>
void kernel(const PReLU& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const NdArray<S>& slope = call.weight("weight");
  NdArray<S>& y = call.output(x.shape());
  for (Cursor at(x.shape()); at; ++at) {
    const Dim channel = op.per_channel ? at[channel_axis(op.layout, x.rank())] : 0;
    y[at.flat()] = detail::apply(Binary::leaky, x[at.flat()], slope[channel]);
  }
}

template <class S>
void kernel(const Dropout& /*op*/, KernelCall<S>& call) {
  call.output(call.input().view(call.input().shape()));
}

template <class S>
void kernel(const TrainingDropout& op, KernelCall<S>& call) {
  const auto rate = static_cast<S>(op.rate);
  const auto scale = static_cast<S>(op.rate < 1 ? 1 / (1 - op.rate) : 0);
  for (S& value : call.output(call.input())) value = detail::pick(call.random() < rate, S(0), value * scale);
}

template <class S>
void kernel(const Cast& op, KernelCall<S>& call) {
  for (S& value : call.output(call.input()))
    value = static_cast<S>(detail::rounded_to(static_cast<double>(value), op.type));
}

}  // namespace flopwise
