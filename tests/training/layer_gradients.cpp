// The backward rules of activations, normalizations, pools and losses against executed gradient kernels.
#include <gtest/gtest.h>

#include <cstddef>
#include <flopwise/eigen/gradients/elementwise.hpp>
#include <flopwise/eigen/gradients/loss.hpp>
#include <flopwise/eigen/gradients/normalization.hpp>
#include <flopwise/eigen/gradients/pooling.hpp>
#include <vector>

#include "gradient_check.hpp"

namespace layer_gradients {

using namespace gradient_check;

// Moves values from between -1 and 1 to between `low` and `high`.
void stretch(Values& values, double low, double high) {
  for (Counted& value : values) value = low + (static_cast<double>(value) + 1) / 2 * (high - low);
}

Domain between(double low, double high, std::size_t input = 0) {
  return {[=](KernelCall<Counted>& call) { stretch(call.inputs[input], low, high); }};
}

class LayerGradients : public GradientCheck {
 protected:
  Layout layout() { return coin() ? Layout::channels_first : Layout::channels_last; }
  Shape<> any_shape(int rank, Dim least = 1) {
    return Shape<>::generate(rank, [&](int) { return draw(least, 4); });
  }
  Shape<> image(Layout order, Dim channels, const Shape<>& sides) {
    const Shape batch{draw(1, 2)};
    return order == Layout::channels_first ? detail::joined(detail::joined(batch, Shape{channels}), sides)
                                           : detail::joined(detail::joined(batch, sides), Shape{channels});
  }

  template <int Rank>
  void check_pools() {
    for (int round = 0; round < rounds; ++round) {
      const Pooling kind = round % 2 == 0 ? Pooling::max : Pooling::average;
      PerAxis<Rank> window = 1, stride = 1, outputs = 1;
      PoolOptions<Rank> options{.ceil_mode = coin(), .count_include_pad = coin(), .layout = layout()};
      Shape<> sides;
      for (std::size_t axis = 0; axis < Rank; ++axis) {
        window.values[axis] = draw(2, Rank == 3 ? 2 : 3);
        stride.values[axis] = draw(1, 3);
        options.dilation.values[axis] = draw(1, 2);
        outputs.values[axis] = draw(1, 7 - Rank);
        sides.push_back(Rank == 3 ? draw(3, 4) : draw(5, 7));
      }
      if (coin()) options.stride = stride;
      options.padding = round % 3 == 0 ? Padding<Rank>(same) : Padding<Rank>(PerAxis<Rank>(draw(0, 1)));
      const Shape<> x = image(options.layout, draw(1, 2), sides);
      check(Pool<Rank>{kind, window, options}, {x});
      check(AdaptivePool<Rank>{kind, outputs, {options.layout}}, {x});
      check(GlobalPool{kind, {coin(), options.layout}}, {x});
    }
  }
};

// Wide enough to reach every branch of a function, and within where it is smooth.
Domain domain_of(Unary function) {
  switch (function) {
    case Unary::reciprocal:
    case Unary::rsqrt:
    case Unary::power:
    case Unary::sqrt:
    case Unary::log:
    case Unary::log1p: return between(0.3, 3);
    case Unary::acosh: return between(1.2, 3);
    case Unary::tan:
    case Unary::asin:
    case Unary::acos:
    case Unary::atanh: return between(-0.9, 0.9);
    case Unary::relu6: return between(-4, 10);
    default: return between(-4, 4);
  }
}

TEST_F(LayerGradients, EveryFunctionOfOneElement) {
  for (int i = 0; i < detail::unary_count; ++i) {
    const auto function = static_cast<Unary>(i);
    if (detail::facts(function).predicate || function == Unary::bitwise_not) continue;
    check(detail::with_defaults(function), {Shape{draw(2, 3), 12}}, domain_of(function));
    check(Pointwise{function, 0.4, 0.7}, {any_shape(3, 2)}, domain_of(function));
  }
  check(Pointwise{Unary::thresholded_relu, -2}, {Shape{24}}, between(-4, 4));
}

TEST_F(LayerGradients, EveryFunctionOfTwoElements) {
  for (int i = 0; i <= static_cast<int>(Binary::leaky); ++i) {
    const Elementwise op{static_cast<Binary>(i)};
    const bool divides = detail::facts(op.function).divides != 0;
    const Domain domain = op.function == Binary::pow ? between(0.3, 3) : divides ? between(0.2, 0.7, 1) : Domain{};
    const Shape<> x = any_shape(3, 2);
    check(op, {x, x}, domain);
    check(op, {x, Shape{x[1], 1}}, domain);
    check(op, {Shape{x[2]}, x}, domain);
    check(op, {x.with(0, 1), x.with(2, 1)}, domain);
  }
  for (const Binary function : {Binary::add, Binary::multiply, Binary::maximum, Binary::minimum})
    check(Elementwise{function}, {Shape{3, 4}, Shape{4}, Shape{3, 4}, Shape{3, 1}});
}

TEST_F(LayerGradients, Selections) {
  const auto to_flags = [](KernelCall<Counted>& call) {
    for (Counted& value : call.inputs[0]) value = value > 0 ? 1 : 0;
  };
  check(Where{}, {Shape{3, 4}, Shape{3, 4}, Shape{4}}, {to_flags, 1});
  check(Where{}, {Shape{4}, Shape<>{}, Shape{2, 3, 4}}, {to_flags, 1});
  for (int round = 0; round < 6; ++round)
    check(PReLU{.per_channel = round % 2 == 1, .layout = layout()}, {any_shape(2 + round / 2, 2)});
}

TEST_F(LayerGradients, Normalizations) {
  const Domain variances{[](KernelCall<Counted>& call) {
    if (Values* stored = call.find_weight("running_var")) stretch(*stored, 0.3, 2);
  }};
  for (int round = 0; round < 16; ++round) {
    const bool scale = (round & 1) != 0, shift = (round & 2) != 0, stored = (round & 4) != 0;
    const Layout order = layout();
    const Dim groups = draw(1, 3);
    const Shape<> x = image(order, groups * draw(1, 2), any_shape(static_cast<int>(draw(1, 2)), 3));
    check(BatchNorm{round >= 8, scale, shift, stored, order, 0.01}, {x}, variances);
    check(InstanceNorm{scale, shift, stored, order, 0.01}, {x}, variances);
    check(GroupNorm(groups, {scale, shift, order, 0.01}), {x});
    check(LayerNorm{1 + round / 8, scale, shift, 0.01}, {x});
    check(RMSNorm{1 + round / 8, scale, 0.01}, {x});
    check(LocalResponseNorm{1 + round % 5, 0.8, 0.75, 1.5, order}, {x});
  }
}

TEST_F(LayerGradients, Pools) {
  check_pools<1>();
  check_pools<2>();
  check_pools<3>();
}

TEST_F(LayerGradients, Softmax) {
  for (int round = 0; round < rounds; ++round) {
    const int rank = 1 + round % 3;
    const auto axis = static_cast<int>(draw(-rank, rank - 1));
    check(Softmax{axis}, {any_shape(rank, 2)});
    check(LogSoftmax{axis}, {any_shape(rank, 2)});
  }
}

TEST_F(LayerGradients, Losses) {
  for (int round = 0; round < 9; ++round) {
    const auto reduction = static_cast<LossReduction>(round % 3);
    const Shape<> x = any_shape(1 + round / 3, 2);
    const auto axis = static_cast<int>(draw(0, x.rank() - 1));
    const auto to_probabilities = [&](KernelCall<Counted>& call) {
      Values& target = call.inputs[1];
      for (Dim line = 0; line < target.lines(axis); ++line) detail::softmax_in_place(target.line(axis, line));
    };
    const auto to_classes = [&](KernelCall<Counted>& call) {
      for (Counted& value : call.inputs[1]) value = draw(0, x[axis] - 1);
    };
    const Shape<> lines = detail::joined(detail::axes_between(x, 0, axis), detail::axes_between(x, axis + 1, x.rank()));
    check(CrossEntropy{axis, reduction}, {x, x}, {to_probabilities});
    check(CrossEntropy{axis - x.rank(), reduction}, {x, lines}, {to_classes, 2});
    check(SquaredError{reduction}, {x, x});
  }
}

}  // namespace layer_gradients
