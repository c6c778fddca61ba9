// How each op name that a report prints is written in C++. To add an op, add one SPELLING line.
#pragma once

#include <array>
#include <flopwise/flopwise.hpp>
#include <flopwise/symbolic.hpp>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

namespace op_spellings {

using namespace flopwise;

/// One expression, and what it gives when it is counted in each way.
struct Spelling {
  std::string text;
  Cost at_compile_time;
  std::function<Graph()> graph;
  std::function<Formula()> in_symbols;  ///< With the symbol "batch" as the first size of each input.
};

/// The first size of every input.
inline constexpr Dim batch = 2;

inline constexpr std::array line{Shape{batch, 4, 6}};
inline constexpr std::array column{Shape{batch, 4, 1}};
inline constexpr std::array image{Shape{batch, 4, 6, 6}};
inline constexpr std::array volume{Shape{batch, 4, 6, 6, 6}};
inline constexpr std::array two_squares{Shape{batch, 4, 4}, Shape{batch, 4, 4}};
inline constexpr std::array three_squares{Shape{batch, 4, 4}, Shape{batch, 4, 4}, Shape{batch, 4, 4}};
inline constexpr std::array four_squares{two_squares[0], two_squares[0], two_squares[0], two_squares[0]};

template <class Layer, class Inputs>
consteval Cost compiled_cost(const Layer& layer, const Inputs& inputs) {
  return std::apply([&](const auto&... shapes) { return cost(layer, shapes...); }, inputs);
}

inline Shape<Expr> with_symbol(const Shape<>& shape) { return Shape<Expr>(shape).with(0, symbol("batch")); }

// Most names differ from one of three ops only in a field. Tracing them as that op saves half a minute of compiling.
template <class Layer>
auto plain(const Layer& layer) {
  if constexpr (std::is_base_of_v<Pointwise, Layer> || std::is_base_of_v<Elementwise, Layer> ||
                std::is_base_of_v<Reduce, Layer>)
    return typename Layer::Forwards(layer);
  else
    return layer;
}

template <class Layer, std::size_t Count, std::size_t... Index>
Spelling spelling(const char* text, const Cost& compiled, const Layer& layer, const std::array<Shape<>, Count>& inputs,
                  std::index_sequence<Index...> /*indices*/) {
  return {text, compiled, [=] { return trace(layer, inputs[Index]...); },
          [=] { return formula(layer, with_symbol(inputs[Index])...); }};
}

// The text comes from the expression itself, so that a name cannot be listed without compiling.
#define SPELLING(inputs, ...)                                                            \
  spelling(#__VA_ARGS__, compiled_cost(__VA_ARGS__, inputs), plain(__VA_ARGS__), inputs, \
           std::make_index_sequence<(inputs).size()>{})

inline std::vector<Spelling> functions_of_one() {
  return {
      SPELLING(line, ReLU{}),
      SPELLING(line, ReLU6{}),
      SPELLING(line, Clip(0, 1)),
      SPELLING(line, LeakyReLU(0.1)),
      SPELLING(line, ThresholdedReLU{}),
      SPELLING(line, ELU{}),
      SPELLING(line, SELU{}),
      SPELLING(line, CELU{}),
      SPELLING(line, GELU{}),
      SPELLING(line, GELUTanh{}),
      SPELLING(line, Sigmoid{}),
      SPELLING(line, SiLU{}),
      SPELLING(line, Tanh{}),
      SPELLING(line, Softplus{}),
      SPELLING(line, Softsign{}),
      SPELLING(line, Mish{}),
      SPELLING(line, HardSigmoid{}),
      SPELLING(line, HardSwish{}),
      SPELLING(line, Shrink{}),
      SPELLING(line, Shift(1)),
      SPELLING(line, SubtractFrom(1)),
      SPELLING(line, Scale(0.5)),
      SPELLING(line, DivideBy(3)),
      SPELLING(line, Square{}),
      SPELLING(line, Reciprocal{}),
      SPELLING(line, Rsqrt{}),
      SPELLING(line, Power(3)),
      SPELLING(line, Negate{}),
      SPELLING(line, Abs{}),
      SPELLING(line, Sign{}),
      SPELLING(line, Floor{}),
      SPELLING(line, Ceil{}),
      SPELLING(line, Round{}),
      SPELLING(line, Sqrt{}),
      SPELLING(line, Exp{}),
      SPELLING(line, Expm1{}),
      SPELLING(line, Log{}),
      SPELLING(line, Log1p{}),
      SPELLING(line, Erf{}),
      SPELLING(line, Erfc{}),
      SPELLING(line, Sin{}),
      SPELLING(line, Cos{}),
      SPELLING(line, Tan{}),
      SPELLING(line, Asin{}),
      SPELLING(line, Acos{}),
      SPELLING(line, Atan{}),
      SPELLING(line, Sinh{}),
      SPELLING(line, Cosh{}),
      SPELLING(line, Asinh{}),
      SPELLING(line, Acosh{}),
      SPELLING(line, Atanh{}),
      SPELLING(line, BitwiseNot{}),
      SPELLING(line, Not{}),
      SPELLING(line, IsNaN{}),
      SPELLING(line, IsInf{}),
      SPELLING(line, IsFinite{}),
  };
}

inline std::vector<Spelling> functions_of_two() {
  return {
      SPELLING(two_squares, Add{}),          SPELLING(two_squares, Subtract{}),
      SPELLING(two_squares, Multiply{}),     SPELLING(two_squares, Divide{}),
      SPELLING(two_squares, FloorDivide{}),  SPELLING(two_squares, Modulo{}),
      SPELLING(two_squares, Remainder{}),    SPELLING(two_squares, Maximum{}),
      SPELLING(two_squares, Minimum{}),      SPELLING(two_squares, Pow{}),
      SPELLING(two_squares, Atan2{}),        SPELLING(two_squares, SquaredDifference{}),
      SPELLING(two_squares, BitwiseAnd{}),   SPELLING(two_squares, BitwiseOr{}),
      SPELLING(two_squares, BitwiseXor{}),   SPELLING(two_squares, ShiftLeft{}),
      SPELLING(two_squares, ShiftRight{}),   SPELLING(two_squares, Equal{}),
      SPELLING(two_squares, NotEqual{}),     SPELLING(two_squares, Less{}),
      SPELLING(two_squares, LessEqual{}),    SPELLING(two_squares, Greater{}),
      SPELLING(two_squares, GreaterEqual{}), SPELLING(two_squares, And{}),
      SPELLING(two_squares, Or{}),           SPELLING(two_squares, Xor{}),
  };
}

inline std::vector<Spelling> windows() {
  return {
      SPELLING(line, Conv1D(4, 3)),
      SPELLING(line, DepthwiseConv1D(3)),
      SPELLING(line, ConvTranspose1D(4, 3)),
      SPELLING(line, MaxPool1D(2)),
      SPELLING(line, AvgPool1D(2)),
      SPELLING(line, AdaptiveMaxPool1D(2)),
      SPELLING(line, AdaptiveAvgPool1D(2)),
      SPELLING(image, Conv2D(4, 3)),
      SPELLING(image, DepthwiseConv2D(3)),
      SPELLING(image, ConvTranspose2D(4, 3)),
      SPELLING(image, MaxPool2D(2)),
      SPELLING(image, AvgPool2D(2)),
      SPELLING(image, AdaptiveMaxPool2D(2)),
      SPELLING(image, AdaptiveAvgPool2D(2)),
      SPELLING(volume, Conv3D(4, 3)),
      SPELLING(volume, DepthwiseConv3D(3)),
      SPELLING(volume, ConvTranspose3D(4, 3)),
      SPELLING(volume, MaxPool3D(2)),
      SPELLING(volume, AvgPool3D(2)),
      SPELLING(volume, AdaptiveMaxPool3D(2)),
      SPELLING(volume, AdaptiveAvgPool3D(2)),
      SPELLING(image, GlobalMaxPool{}),
      SPELLING(image, GlobalAvgPool{}),
      SPELLING(image, Resize({8, 8})),
      SPELLING(image, Upsample(2)),
  };
}

inline std::vector<Spelling> layers() {
  return {
      SPELLING(line, Linear(3)),
      SPELLING(two_squares, MatMul{}),
      SPELLING(image, BatchNorm{}),
      SPELLING(image, InstanceNorm{}),
      SPELLING(image, GroupNorm(2)),
      SPELLING(image, LayerNorm{}),
      SPELLING(image, RMSNorm{}),
      SPELLING(image, LocalResponseNorm{}),
      SPELLING(image, PReLU{}),
      SPELLING(image, Dropout{}),
      SPELLING(image, TrainingDropout{}),
      SPELLING(image, Cast{}),
      SPELLING(image, Quantize{}),
      SPELLING(image, Dequantize{}),
      SPELLING(two_squares, CrossEntropy{}),
      SPELLING(two_squares, SquaredError{}),
  };
}

inline std::vector<Spelling> along_axes() {
  return {
      SPELLING(image, ReduceSum{}),
      SPELLING(image, ReduceMean({2, 3})),
      SPELLING(image, ReduceMax(-1)),
      SPELLING(image, ReduceMin({1})),
      SPELLING(image, ReduceProduct(1, {.keep_dims = true})),
      SPELLING(image, ReduceSumOfSquares(1)),
      SPELLING(image, ReduceL1(1)),
      SPELLING(image, ReduceL2(1)),
      SPELLING(image, ReduceLogSum(1)),
      SPELLING(image, ReduceLogSumExp(1)),
      SPELLING(image, ReduceAny(1)),
      SPELLING(image, ReduceAll(1)),
      SPELLING(image, Softmax{}),
      SPELLING(image, LogSoftmax{}),
      SPELLING(image, ArgMax{.axis = 1}),
      SPELLING(image, ArgMin{.axis = 1}),
      SPELLING(image, CumSum{}),
      SPELLING(image, CumProd{}),
      SPELLING(image, TopK{2}),
  };
}

inline std::vector<Spelling> movements() {
  return {
      SPELLING(line, Identity{}),
      SPELLING(line, Flatten{}),
      SPELLING(line, Reshape(-1, 6)),
      SPELLING(line, Permute({0, 2, 1})),
      SPELLING(line, Expand(Shape{3, 1, 1, 1})),
      SPELLING(line, Tile(Shape{1, 2, 2})),
      SPELLING(line, Split(2)),
      SPELLING(line, Slice(1, 0, 2)),
      SPELLING(line, Pad(2, 1, 1)),
      SPELLING(line, Triangle{}),
      SPELLING(line, Roll(1, 2)),
      SPELLING(line, Unsqueeze(1)),
      SPELLING(column, Squeeze(-1)),
      SPELLING(two_squares, Stack{}),
      SPELLING(line, Zeros(Shape{3, 3})),
      SPELLING(line, Parameter(Shape{3, 3})),
      SPELLING(line, Buffer(Shape{3, 3})),
      SPELLING(line, RandomFill(Shape{3, 3})),
      SPELLING(line, OneHot{5}),
      SPELLING(line, NonZero{3}),
      SPELLING(two_squares, Concat{}),
      SPELLING(two_squares, Gather{}),
      SPELLING(three_squares, Where{}),
      SPELLING(three_squares, Scatter{}),
  };
}

inline std::vector<Spelling> sequences() {
  return {
      SPELLING(three_squares, Attention{}),
      SPELLING(two_squares, Einsum("bij,bjk->bik")),
      SPELLING(two_squares, Experts(6, {.experts = 4})),
      SPELLING(image, RotaryEmbedding{}),
      SPELLING(line, Embedding(10, 4)),
      SPELLING(line, RNN(3)),
      SPELLING(line, LSTM(3)),
      SPELLING(line, GRU(3)),
      SPELLING(line, History(2)),
      SPELLING(line, CausalConv1D(4)),
      SPELLING(line, SequenceCache(3)),
      SPELLING(four_squares, SelectiveScan(4)),
      SPELLING(three_squares, LinearAttention(2)),
  };
}

inline std::vector<Spelling> signals_and_images() {
  static constexpr std::array complex_line{Shape{batch, 6, 2}};
  static constexpr std::array signal{Shape{batch, 32}};
  static constexpr std::array image_and_grid{image[0], Shape{batch, 3, 3, 2}};
  static constexpr std::array image_and_boxes{image[0], Shape{batch, 5}};
  static constexpr std::array line_and_offsets{line[0], Shape{batch, 1, 6}};
  static constexpr std::array image_and_offsets{image[0], Shape{batch, 2, 6, 6}};
  static constexpr std::array volume_and_offsets{volume[0], Shape{batch, 3, 6, 6, 6}};
  return {
      SPELLING(complex_line, FFT(6)),
      SPELLING(complex_line, InverseFFT(6)),
      SPELLING(line, RealFFT(6)),
      SPELLING(complex_line, InverseRealFFT(10)),
      SPELLING(signal, STFT(8)),
      SPELLING(line_and_offsets, DeformConv1D(3, 1)),
      SPELLING(image_and_offsets, DeformConv2D(3, 1)),
      SPELLING(volume_and_offsets, DeformConv3D(3, 1)),
      SPELLING(image_and_grid, GridSample{}),
      SPELLING(image_and_boxes, RoIAlign(2, 2)),
      SPELLING(image, PixelShuffle(2)),
      SPELLING(image, PixelUnshuffle(2)),
      SPELLING(image, SpaceToDepth(2)),
      SPELLING(image, DepthToSpace(2)),
      SPELLING(image, Unfold(3)),
      SPELLING(line, Fold(Shape{3, 4}, 2)),
  };
}

inline std::vector<Spelling> all_spellings() {
  std::vector<Spelling> all;
  for (const auto family :
       {functions_of_one, functions_of_two, windows, layers, along_axes, movements, sequences, signals_and_images})
    for (Spelling& entry : family()) all.push_back(std::move(entry));
  return all;
}

#undef SPELLING

}  // namespace op_spellings
