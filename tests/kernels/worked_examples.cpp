// The kernels' values on examples that are small enough to work out by hand.
#include <cmath>
#include <numbers>

#include "cases/running.hpp"

namespace op_cases {
namespace {

struct Worked {
  AnyOp op;
  std::vector<Values> inputs;
  std::vector<double> expected;
  std::vector<Values> weights{};
  std::size_t output = 0;
};

void check_worked(const std::vector<Worked>& examples) {
  for (const Worked& example : examples)
    EXPECT_THAT(list_of(outputs_of(example.op, example.inputs, example.weights).at(example.output)),
                is_near(example.expected))
        << example.op.name() << ", example " << &example - examples.data();
}

Values listed(const std::vector<double>& values) { return {Shape<>(values.size()), values}; }
Values signal_of(const std::vector<double>& values) { return {Shape<>(1, 1, values.size()), values}; }
Values whole(const Shape<>& shape, const std::vector<double>& values, ElementType type = ElementType::int64) {
  return {{shape, type}, values};
}

TEST(WorkedExamples, Products) {
  const Values a = counting_up({2, 3});
  const Values x = signal_of({1, 2, 3, 4});
  const Values pair = signal_of({10, 1});
  check_worked({
      {MatMul{}, {a, counting_up({3, 2})}, {1 + 6 + 15, 2 + 8 + 18, 4 + 15 + 30, 8 + 20 + 36}},
      {MatMul{false, true}, {a, a}, {14, 32, 32, 77}},
      {MatMul{true, false}, {a, listed({1, 10})}, {41, 52, 63}},
      {MatMul{}, {listed({1, 10}), counting_up({2, 2, 1})}, {21, 43}},
      {MatMul{}, {counting_up({2, 1, 1, 1}), counting_up({3, 1, 1})}, {1, 2, 3, 2, 4, 6}},
      {Linear(2), {a}, {14.5, 31, 32.5, 76}, {a, listed({0.5, -1})}},
      {Conv1D(1, 2, {.padding = same, .bias = false}), {x}, {12, 23, 34, 40}, {pair}},
      {Conv1D(1, 2, {.padding = same_lower, .bias = false}), {x}, {1, 12, 23, 34}, {pair}},
      {Conv1D(1, 2, {.padding = causal, .dilation = 2, .bias = false}), {x}, {1, 2, 13, 24}, {pair}},
      {DepthwiseConv1D(1, {.multiplier = 2, .bias = false}),
       {Values({1, 2, 1}, {1, 10})},
       {1, 2, 30, 40},
       {counting_up({4, 1, 1})}},
      {ConvTranspose1D(1, 2, {.bias = false}), {x}, {10, 21, 32, 43, 4}, {pair}},
      {ConvTranspose1D(1, 2, {.padding = same, .bias = false}), {x}, {10, 21, 32, 43}, {pair}},
  });
}

TEST(WorkedExamples, Pools) {
  const Values x = signal_of({1, 2, 3, 4, 5});
  const Values last({1, 2, 2}, {1, 10, 3, 30});
  check_worked({
      {MaxPool1D(2, {.ceil_mode = true}), {x}, {2, 4, 5}},
      {MaxPool1D(2, {.padding = 1}), {signal_of({-1, -2})}, {-1, -2}},
      {AvgPool1D(2, {.ceil_mode = true}), {x}, {1.5, 3.5, 5}},
      {AvgPool1D(2, {.padding = 1}), {x}, {0.5, 2.5, 4.5}},
      {AvgPool1D(2, {.padding = 1, .count_include_pad = false}), {x}, {1, 2.5, 4.5}},
      {AdaptiveAvgPool1D(3), {x}, {1.5, 3, 4.5}},
      {AdaptiveMaxPool2D({1, 2}), {counting_up({1, 1, 2, 3})}, {5, 6}},
      {AdaptiveAvgPool1D(1, {Layout::channels_last}), {last}, {2, 20}},
      {GlobalAvgPool{}, {last}, {5.5, 16.5}},
      {GlobalMaxPool({.layout = Layout::channels_last}), {last}, {3, 30}},
  });
}

TEST(WorkedExamples, Normalization) {
  constexpr Layout first = Layout::channels_first;
  constexpr Layout last = Layout::channels_last;
  const Values x({1, 2, 2}, {1, 3, 10, 30});
  const std::vector<Values> stored{listed({2, 3}), listed({1, -1}), listed({1, 10}), listed({3, 24})};
  const std::vector<Values> learned{stored[0], stored[1]};
  const double deviation = std::sqrt((100 + 64 + 1 + 361) / 4.0);  // of x, about its mean of 11
  check_worked({
      {BatchNorm{.epsilon = 1}, {x}, {1, 3, -1, 11}, stored},
      {BatchNorm{.layout = last, .epsilon = 1}, {x}, {1, -7 * 0.6 - 1, 10, 11}, stored},
      {BatchNorm{.training = true, .epsilon = 0}, {x}, {-1, 3, -4, 2}, stored},
      {BatchNorm{.training = true, .layout = last, .epsilon = 0}, {x}, {-1, -4, 3, 2}, stored},
      {InstanceNorm{true, true, true, first, 1}, {x}, {1, 3, -1, 11}, stored},
      {InstanceNorm{.epsilon = 0}, {x}, {-1, 1, -1, 1}},
      {InstanceNorm{.layout = last, .epsilon = 0}, {x}, {-1, -1, 1, 1}},
      {GroupNorm(2, {.layout = last, .epsilon = 0}), {x}, {-1, -4, 3, 2}, learned},
      {GroupNorm(1, {false, false, first, 0}), {x}, {-10 / deviation, -8 / deviation, -1 / deviation, 19 / deviation}},
      {LayerNorm{.epsilon = 0}, {x}, {-1, 2, -1, 2}, learned},
      {LayerNorm{2, false, false, 0}, {x}, {-10 / deviation, -8 / deviation, -1 / deviation, 19 / deviation}},
      {RMSNorm{.epsilon = 0}, {listed({1, 7})}, {2 / 5.0, 21 / 5.0}, {stored[0]}},
      {LocalResponseNorm{3, 3, 1, 2}, {counting_up({1, 3, 1})}, {1 / 7.0, 2 / 16.0, 3 / 15.0}},
      {LocalResponseNorm{2, 2, 2, 0, last}, {counting_up({1, 1, 3})}, {1 / 25.0, 2 / 169.0, 3 / 81.0}},
      {PReLU{true}, {Values({1, 2, 2}, {-1, 1, -1, -2})}, {-2, 1, -3, -6}, {stored[0]}},
      {PReLU{true, last}, {Values({1, 2, 2}, {-1, 1, -1, -2})}, {-2, 1, -2, -6}, {stored[0]}},
  });
}

TEST(WorkedExamples, AlongAxes) {
  const Values a = counting_up({2, 3});
  const Values x = listed({3, -4});
  const Values ties = listed({2, 7, 1, 7, 1});
  const Values logs({2, 2}, {0, 1000, std::log(3.0), 1000});
  check_worked({
      {Reduce{Reduction::sum, 0}, {a}, {5, 7, 9}},
      {Reduce{Reduction::sum, {0, -1}}, {counting_up({2, 2, 2})}, {1 + 2 + 5 + 6, 3 + 4 + 7 + 8}},
      {Reduce{Reduction::mean, 1}, {a}, {2, 5}},
      {Reduce{Reduction::max}, {x}, {3}},
      {Reduce{Reduction::min}, {x}, {-4}},
      {Reduce{Reduction::product}, {x}, {-12}},
      {Reduce{Reduction::sum_of_squares}, {x}, {25}},
      {Reduce{Reduction::l1}, {x}, {7}},
      {Reduce{Reduction::l2}, {x}, {5}},
      {Reduce{Reduction::log_sum}, {a}, {std::log(21.0)}},
      {Reduce{Reduction::log_sum_exp, 0}, {logs}, {std::log(4.0), 1000 + std::log(2.0)}},
      {Reduce{Reduction::any, 1}, {Values({2, 2}, {0, 1, 0, 0})}, {1, 0}},
      {Reduce{Reduction::all, 1}, {Values({2, 2}, {0, 1, 1, 1})}, {0, 1}},
      {Softmax{0}, {logs}, {0.25, 0.5, 0.75, 0.5}},
      {LogSoftmax{0}, {logs}, {std::log(0.25), std::log(0.5), std::log(0.75), std::log(0.5)}},
      {ArgMax{}, {ties}, {1}},
      {ArgMax{.smallest = true, .last_of_equals = true}, {ties}, {4}},
      {CumSum{0}, {a}, {1, 2, 3, 5, 7, 9}},
      {CumSum{1, true, true}, {a}, {5, 3, 0, 11, 6, 0}},
      {TopK{3}, {ties}, {7, 7, 2}},
      {TopK{3, 0, true}, {ties}, {2, 4, 0}, {}, 1},
  });
}

TEST(WorkedExamples, Resizing) {
  constexpr Interpolation linear = Interpolation::linear;
  const Values x = signal_of({0, 12});
  check_worked({
      {Upsample(2), {x}, {0, 0, 12, 12}},
      {Upsample(2, {.layout = Layout::channels_last}), {x}, {0, 12, 0, 12}},
      {Upsample(0.5, {.rounding = NearestRounding::half_down}), {x}, {0}},
      {Upsample(0.5), {x}, {12}},
      {Upsample(2, {linear}), {x}, {0, 3, 9, 12}},
      {Upsample(2, {linear, Alignment::align_corners}), {x}, {0, 4, 8, 12}},
      {Upsample(2, {linear, Alignment::asymmetric}), {x}, {0, 6, 12, 12}},
      {Resize<>({1, 3}, {linear, Alignment::asymmetric}), {counting_up({1, 1, 2, 3})}, {1, 2, 3}},
      {Resize<>({1, 1}, {linear}), {counting_up({1, 1, 2, 2})}, {2.5}},
      // Halfway, the cubic's weights are -3, 19, 19 and -3 thirty-seconds.
      {Resize<>(Shape<>(1), {Interpolation::cubic}), {signal_of({32, 64, 0, 320})}, {-3 + 38 - 30}},
  });
}

TEST(WorkedExamples, Copies) {
  const Values a = counting_up({2, 3});
  const Values x = listed({1, 2, 3});
  Pad<> nines(0, -1, 1);
  nines.value = 9;
  check_worked({
      {Permute(1, 0), {a}, {1, 4, 2, 5, 3, 6}},
      {Permute(2, 0, 1), {counting_up({2, 2, 2})}, {1, 3, 5, 7, 2, 4, 6, 8}},
      {Expand<>({2, 2}), {counting_up({2, 1})}, {1, 1, 2, 2}},
      {Tile({2, 2}), {counting_up({1, 2})}, {1, 2, 1, 2, 1, 2, 1, 2}},
      {Concat{}, {a, Values({2, 1}, {8, 9})}, {1, 2, 3, 8, 4, 5, 6, 9}},
      {Split<>({1, 2}), {a}, {2, 3, 5, 6}, {}, 1},
      {Slice(1, 2, -1, -2).also(0, 1, 2), {a}, {6, 4}},
      {Slice(0, 1, 3, INT64_MAX), {x}, {2}},
      {nines, {x}, {2, 3, 9}},
      {Pad(0, 3, 2, PadMode::reflect), {x}, {2, 3, 2, 1, 2, 3, 2, 1}},
      {Pad(0, 2, 2, PadMode::symmetric), {x}, {2, 1, 1, 2, 3, 3, 2}},
      {Pad(0, 2, 1, PadMode::edge), {x}, {1, 1, 1, 2, 3, 3}},
      {Pad(0, 2, 1, PadMode::wrap), {x}, {2, 3, 1, 2, 3, 1}},
      {Triangle{true, 1}, {a}, {0, 2, 3, 0, 0, 6}},
      {Triangle{false}, {a}, {1, 0, 0, 4, 5, 0}},
      {Zeros<>(Shape<>(2), 7), {}, {7, 7}},
      {Parameter<>(Shape<>(3)), {}, {1, 2, 3}, {x}},
      {Where{}, {Values({2, 1}, {1, 0}), x, listed({9})}, {1, 2, 3, 9, 9, 9}},
      {Cast{ElementType::uint8}, {listed({2.9, 257, -1})}, {2, 1, 255}},
      {Cast{ElementType::boolean}, {listed({0, -0.5})}, {0, 1}},
      {Cast{ElementType::float16}, {listed({2049, 0.5})}, {2048, 0.5}},
  });
}

TEST(WorkedExamples, Indexing) {
  const Values a = counting_up({2, 3});
  const Values picks = whole({2, 1}, {2, 0});
  check_worked({
      {Gather{1}, {a, whole(Shape<>(2), {-1, 0})}, {3, 1, 6, 4}},
      {Gather{0}, {a, whole({}, {1})}, {4, 5, 6}},
      {Gather{1, Indexing::slices, 1}, {a, picks}, {3, 4}},
      {Gather{1, Indexing::elements}, {a, picks}, {3, 4}},
      {Gather{0, Indexing::tuples}, {a, whole({2, 2}, {1, 2, 0, 1})}, {6, 2}},
      {Gather{0, Indexing::tuples}, {a, whole({1, 1}, {1})}, {4, 5, 6}},
      {Gather{0, Indexing::tuples, 1}, {a, picks}, {3, 4}},
      {Scatter{1}, {a, picks, Values({2, 1}, {8, 9})}, {1, 2, 8, 9, 5, 6}},
      {Scatter{0, Indexing::slices, Binary::add}, {a, whole(Shape<>(2), {0, 0}), a}, {6, 9, 12, 4, 5, 6}},
      {OneHot{3, 0, 5, 1}, {whole(Shape<>(3), {-1, 0, 7})}, {1, 5, 1, 1, 1, 1, 5, 1, 1}},
  });
  EXPECT_THAT(error_of([&] {
                outputs_of(Gather{1, Indexing::elements}, {a, whole({3, 1}, {0, 0, 0})});
              }),
              testing::HasSubstr("the data has size 2 on an axis where the indices have 3"));
}

// At x = -log 3 and log 3, where exp(x) is 1/3 and 3.
TEST(WorkedExamples, Activations) {
  const double t = std::log(3.0);
  const std::vector<Values> x{listed({-t, t})};
  const std::vector<Values> wide{listed({-7, -1.5, 0, 2.5, 7})};
  const double normal_below_one = 0.8413447460685429;
  const double approximated = 0.5 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * 1.044715));
  check_worked({
      {ReLU{}, wide, {0, 0, 0, 2.5, 7}},
      {ReLU6{}, wide, {0, 0, 0, 2.5, 6}},
      {Clip(-2, 1), wide, {-2, -1.5, 0, 1, 1}},
      {LeakyReLU(0.1), wide, {-0.7, -0.15, 0, 2.5, 7}},
      {Pointwise{Unary::thresholded_relu, 2.5}, wide, {0, 0, 0, 0, 7}},
      {Pointwise{Unary::shrink, 2, 1}, wide, {-6, 0, 0, 1.5, 6}},
      {Pointwise{Unary::sign}, wide, {-1, -1, 0, 1, 1}},
      {Pointwise{Unary::round}, wide, {-7, -2, 0, 2, 7}},
      {Pointwise{Unary::subtract_from, 1}, wide, {8, 2.5, 1, -1.5, -6}},
      {Pointwise{Unary::logical_not}, wide, {0, 0, 1, 0, 0}},
      {HardSigmoid{}, wide, {0, 0.25, 0.5, 5.5 / 6, 1}},
      {HardSwish{}, wide, {0, -0.375, 0, 2.5 * 5.5 / 6, 7}},
      {Softsign{}, wide, {-7 / 8.0, -0.6, 0, 2.5 / 3.5, 7 / 8.0}},
      {ELU(3), x, {-2, t}},
      {SELU(3, 2), x, {-4, 2 * t}},
      {CELU(0.5), x, {-4 / 9.0, t}},
      {Sigmoid{}, x, {0.25, 0.75}},
      {SiLU{}, x, {-0.25 * t, 0.75 * t}},
      {Tanh{}, x, {-0.8, 0.8}},
      {Softplus{}, x, {std::log(4 / 3.0), std::log(4.0)}},
      {Mish{}, x, {-t * 7 / 25, t * 15 / 17}},
      {GELU{}, {listed({1, -1})}, {normal_below_one, normal_below_one - 1}},
      {GELUTanh{}, {listed({1, -1})}, {approximated, approximated - 1}},
      {Pointwise{Unary::rsqrt}, {listed({4})}, {0.5}},
      {Pointwise{Unary::power, 3}, {listed({2})}, {8}},
      {Pointwise{Unary::is_finite}, {listed({1, NAN, INFINITY})}, {1, 0, 0}},
      {Pointwise{Unary::bitwise_not}, {whole({}, {5}, ElementType::uint8)}, {250}},
  });
}

TEST(WorkedExamples, Combinations) {
  const std::vector<Values> pair{whole(Shape<>(3), {-7, 7, 2}), whole({}, {2})};
  check_worked({
      {Add{}, {counting_up({2, 1}), listed({10, 20}), listed({100})}, {111, 121, 112, 122}},
      {Subtract{}, pair, {-9, 5, 0}},
      {Divide{}, pair, {-3, 3, 1}},
      {Divide{}, {listed({7}), listed({2})}, {3.5}},
      {Minimum{}, pair, {-7, 2, 2}},
      {Elementwise{Binary::floor_divide}, pair, {-4, 3, 1}},
      {Elementwise{Binary::modulo}, pair, {1, 1, 0}},
      {Elementwise{Binary::remainder}, pair, {-1, 1, 0}},
      {Elementwise{Binary::squared_difference}, pair, {81, 25, 0}},
      {Elementwise{Binary::bitwise_xor}, pair, {-5, 5, 0}},
      {Elementwise{Binary::shift_left}, pair, {-28, 28, 8}},
      {Elementwise{Binary::shift_right}, pair, {-2, 1, 0}},
      {Elementwise{Binary::less_equal}, pair, {1, 0, 1}},
      {Elementwise{Binary::greater}, pair, {0, 1, 0}},
  });
}

TEST(WorkedExamples, TrainingDropoutKeepsItsShareAndScalesIt) {
  const Values y = outputs_of(TrainingDropout{0.75}, {listed(std::vector<double>(2000, 1))})[0];
  EXPECT_THAT(list_of(y), testing::Each(testing::AnyOf(0.0, 4.0)));
  EXPECT_NEAR(y.array().mean(), 1, 0.15);  // four standard deviations
}

}  // namespace
}  // namespace op_cases
