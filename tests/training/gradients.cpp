// The contractions' backward rules against executed gradient kernels, and those against finite differences.
#include <gtest/gtest.h>

#include <flopwise/eigen/gradients/attention.hpp>
#include <flopwise/eigen/gradients/einsum.hpp>
#include <flopwise/eigen/gradients/linear_attention.hpp>
#include <flopwise/eigen/gradients/products.hpp>
#include <flopwise/eigen/gradients/selective_scan.hpp>
#include <flopwise/flopwise.hpp>
#include <map>
#include <string>
#include <vector>

#include "gradient_check.hpp"

namespace {

using namespace gradient_check;

class Gradients : public GradientCheck {
 protected:
  template <int Rank>
  void check_convolutions() {
    for (int round = 0; round < rounds / Rank; ++round) {
      const Dim groups = draw(1, 3);
      const Layout layout = coin() ? Layout::channels_first : Layout::channels_last;
      PerAxis<Rank> window = 1;
      PerAxis<Rank> stride = 1;
      PerAxis<Rank> dilation = 1;
      PerAxis<Rank> extra = 0;
      Shape<> x{draw(1, 2)};
      if (layout == Layout::channels_first) x.push_back(groups * draw(1, 2));
      for (std::size_t axis = 0; axis < Rank; ++axis) {
        window.values[axis] = draw(1, Rank == 1 ? 3 : 2);
        stride.values[axis] = draw(1, 2);
        dilation.values[axis] = draw(1, 2);
        extra.values[axis] = draw(0, stride.values[axis] - 1);
        x.push_back(Rank == 1 ? draw(5, 7) : draw(3, 6 - Rank));
      }
      if (layout == Layout::channels_last) x.push_back(groups * draw(1, 2));
      const Padding<Rank> given = PerAxis<Rank>(Rank == 3 ? 0 : draw(0, 1));
      const Padding<Rank> padding = coin() ? given : Padding<Rank>(same);
      check(Conv<Rank>(groups * draw(1, 2), window, {stride, padding, dilation, groups, coin(), layout}), {x});
      check(ConvTranspose<Rank>(groups * draw(1, 2), window, {stride, given, extra, dilation, groups, coin(), layout}),
            {x});
      check(DepthwiseConv<Rank>(window,
                                {.stride = stride, .padding = padding, .multiplier = draw(1, 2), .layout = layout}),
            {x});
    }
  }
};

TEST_F(Gradients, Convolutions) {
  check_convolutions<1>();
  check_convolutions<2>();
  check_convolutions<3>();
}

TEST_F(Gradients, Linear) {
  for (int round = 0; round < rounds; ++round)
    check(Linear(draw(1, 4), {.bias = coin()}), {Shape<>::generate(1 + round % 3, [&](int) { return draw(1, 4); })});
}

TEST_F(Gradients, MatMul) {
  for (int round = 0; round < rounds; ++round) {
    const MatMul op{.transpose_a = round % 2 == 1, .transpose_b = round % 4 > 1};
    const Dim inner = draw(1, 4);
    const auto operand = [&](bool inner_first) {
      Shape<> shape = Shape<>::generate(static_cast<int>(draw(0, 2)), [&](int) { return coin() ? 1 : 2; });
      const Dim outer = draw(1, 4);
      return detail::joined(shape, inner_first ? Shape{inner, outer} : Shape{outer, inner});
    };
    check(op, {operand(op.transpose_a), operand(!op.transpose_b)});
  }
  check(MatMul{}, {Shape{3}, Shape{2, 3, 4}});
  check(MatMul{}, {Shape{2, 4, 3}, Shape{3}});
  check(MatMul{}, {Shape{3}, Shape{3}});
}

TEST_F(Gradients, Attention) {
  for (int round = 0; round < rounds; ++round) {
    const Dim kv_heads = draw(1, 2);
    const Dim heads = kv_heads * draw(1, 2);
    const Dim queries = draw(2, 3);
    const Dim keys = draw(2, 4);
    const Dim key_size = draw(1, 3);
    AttentionOptions<> options{.causal = static_cast<Causal>(round % 3), .softcap = coin() ? 1.5 : 0};
    if (coin()) (coin() ? options.window : options.chunk) = draw(2, 3);
    options.sink = static_cast<AttentionSink>(round / 4);
    if (round % 2 == 1) {
      options.heads = heads;
      options.kv_heads = kv_heads;
    }
    const auto tensor = [&](Dim count, Dim positions, Dim size) {
      const Dim batch = draw(1, 2);
      return options.heads ? Shape{batch, positions, count * size} : Shape{batch, count, positions, size};
    };
    std::vector shapes{tensor(heads, queries, key_size), tensor(kv_heads, keys, key_size),
                       tensor(kv_heads, keys, draw(1, 3))};
    if (round % 4 > 1) shapes.emplace_back(coin() ? heads : 1, queries, keys);
    check(Attention(options), shapes);
  }
}

TEST_F(Gradients, CausalConvolution) {
  for (int round = 0; round < rounds; ++round)
    check(CausalConv1D(draw(1, 4), {.bias = coin()}), {Shape{draw(1, 2), draw(1, 4), draw(1, 3)}});
}

TEST_F(Gradients, SelectiveScan) {
  for (int round = 0; round < 8; ++round) {
    const Dim batch = draw(1, 2), steps = draw(2, 3), state = draw(2, 3), groups = draw(1, 2);
    const Dim heads = groups * draw(1, 2), channels = heads * (round % 2 + 1);
    SelectiveScanOptions<> options{.groups = groups, .skip = round < 4};
    if (round % 2 == 1) options.heads = heads;
    const Shape b{batch, steps, groups * state};
    std::vector<Shape<>> shapes{Shape{batch, steps, channels}, Shape{batch, steps, heads}, b, b};
    if (round % 4 > 1) shapes.emplace_back(batch, channels, state);
    check(SelectiveScan(state, options), shapes);
  }
}

TEST_F(Gradients, LinearAttention) {
  for (int round = 0; round < rounds; ++round) {
    const Dim batch = draw(1, 2), steps = draw(2, 3), key_size = draw(2, 3), value_size = draw(1, 2);
    const Dim key_heads = draw(1, 2), value_heads = key_heads * draw(1, 2);
    const Dim heads = coin() ? key_heads : value_heads * draw(1, 2);
    LinearAttentionOptions<> options{round % 2 == 1, round % 4 > 1, key_heads, value_heads};
    if (coin()) options.scale = 1;
    std::vector<Shape<>> shapes;
    for (const Dim width : {heads * key_size, key_heads * key_size, value_heads * value_size})
      shapes.emplace_back(batch, steps, width);
    if (options.gated) shapes.emplace_back(batch, steps, value_heads * (coin() ? key_size : 1));
    if (options.delta) shapes.emplace_back(batch, steps, coin() ? value_heads : 1);
    if (round >= 4) shapes.emplace_back(batch, value_heads, key_size, value_size);
    check(LinearAttention(heads, options), shapes);
  }
}

TEST_F(Gradients, Einsum) {
  for (const std::string equation : {"ij,jk->ki", "bij,bjk->bik", "i,j->ij", "ij,ij->ij", "ij,j->ij", "ii,ij->j",
                                     "ijk,j->i", "ij->j", "i,i->", "ij,jk,kl->il", "i,j,ij->", "bi,ijk,bj->bk"}) {
    SCOPED_TRACE(equation);
    std::map<char, Dim> sizes;
    std::vector<Shape<>> shapes(1);
    for (const char label : equation.substr(0, equation.find('-'))) {
      if (label == ',')
        shapes.emplace_back();
      else
        shapes.back().push_back(sizes.emplace(label, draw(2, 4)).first->second);
    }
    check(Einsum(equation), shapes);
  }
  check(Einsum("...ij,...jk->...ik"), {Shape{2, 1, 2, 3}, Shape{3, 3, 2}});
}

}  // namespace
