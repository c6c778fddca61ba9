// Every set of fast kernels that this processor can run, against the reference kernels.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "against_reference.hpp"
#include "flopwise/eigen/calibrate.hpp"
#include "flopwise/eigen/timing.hpp"
#include "flopwise/flopwise.hpp"
#include "flopwise/latency.hpp"
#include "kernels/host.hpp"

namespace {

using namespace flopwise;
using namespace against_reference;
using detail::calibration::RandomChoices;

TEST(FastKernels, ProductsAtEveryEdgeOfATile) {
  RandomChoices random(1);
  for (const Dim columns : {1, 3, 4, 7, 8, 15, 16, 17, 33, 49, 64, 65, 81, 130})
    expect_chain({Linear(columns), Tanh{}}, {Shape{random.between(1, 31), random.between(1, 9)}});
  for (const Dim columns : {5, 70}) expect_chain({Linear(columns), ReLU{}}, {Shape{8, 600}});  // in chunks
  expect_chain({MatMul{}}, {Shape{2, 1, 5, 7}, Shape{3, 7, 18}});
  expect_chain({MatMul{true, true}}, {Shape{2, 7, 9}, Shape{3, 7}});
}

TEST(FastKernels, RandomWindows) {
  RandomChoices random(2);
  for (int round = 0; round < 24; ++round) {
    SCOPED_TRACE(round);
    const Layout layout = random.pick({Layout::channels_first, Layout::channels_last});
    const Dim groups = random.between(1, 2), channels = groups * random.pick<Dim>({1, 3, 9, 21});
    const PerAxis<2> kernel{random.between(1, 3), random.between(2, 3)},
        stride{random.between(1, 2), random.between(1, 3)};
    const Padding<2> padding = random.pick<Padding<2>>({0, same, {0, 1}});
    const Dim dilation = random.between(1, 2);
    const Shape image = layout == Layout::channels_first ? Shape{2, channels, 5, 6} : Shape{2, 5, 6, channels};
    const PoolOptions<2> pool{stride, padding, 1, random.chance(0.5), random.chance(0.5), layout};
    const std::array<std::vector<AnyOp>, 4> chains{
        {{Conv2D(groups * random.between(1, 18), kernel,
                 {stride, padding, dilation, groups, random.chance(0.5), layout}),
          BatchNorm{.layout = layout}, SiLU{}},
         {DepthwiseConv2D(kernel, {stride, padding, dilation, 1, true, layout}), BatchNorm{.layout = layout},
          HardSwish{}},
         {Pool<2>{random.pick({Pooling::max, Pooling::average}), kernel, pool}},
         {ConvTranspose2D(groups * random.between(1, 18), kernel,
                          {stride, padding, 0, dilation, groups, true, layout})}}};
    expect_chain(chains[static_cast<std::size_t>(round % 4)], {image});
  }
  expect_chain({Conv2D(6, 3, {.padding = 1})}, {Shape{1, 70, 2, 3}});  // taps in chunks
  expect_chain({Conv1D(5, 3, {.padding = causal}), AvgPool1D(2)}, {Shape{1, 4, 9}});
  expect_chain({Conv3D(5, 2, {.padding = 1}), MaxPool3D(2)}, {Shape{1, 2, 3, 4, 3}});
  expect_chain({DepthwiseConv2D(2, {.multiplier = 2}), AdaptiveAvgPool2D({2, 1})}, {Shape{1, 3, 5, 4}});
}

TEST(FastKernels, ActivationsNormsAndMeans) {
  for (const Dim width : {3, 37}) {
    const Shape shape{2, 4, 3, width};
    for (int i = 0; i < detail::unary_count; ++i) {
      Pointwise op = detail::with_defaults(static_cast<Unary>(i));
      if (op.a == 0) op.a = 2;
      const bool positive = op.function == Unary::sqrt || op.function == Unary::rsqrt || op.function == Unary::log;
      if (detail::cpu::function_of(op))
        expect_chain({Pointwise{positive ? Unary::sigmoid : Unary::scale, 6}, op}, {Shape{width}});
    }
    for (const double exponent : {3.0, 0.5, -0.5, -1.0})
      expect_chain({Sigmoid{}, Pointwise{Unary::power, exponent}}, {Shape{width}});
    for (const AnyOp& op :
         std::vector<AnyOp>{BatchNorm{}, BatchNorm{.training = true}, LayerNorm{}, LayerNorm{.axes = 2}, RMSNorm{},
                            GroupNorm(2), InstanceNorm{}, Softmax{}, Softmax{1}, GlobalAvgPool{},
                            Reduce{Reduction::mean, {0, 2}}, Reduce{Reduction::mean, {-1}, true}}) {
      SCOPED_TRACE(op.name());
      expect_chain({op}, {shape});
      expect_chain({Conv2D(18, 1), op}, {shape});  // now it lies channels-last
    }
  }
}

TEST(FastKernels, AttentionInEachForm) {
  const Shape heads{2, 2, 5, 6}, packed{1, 50, 8};
  expect_chain({Attention<>()}, {heads, Shape{2, 1, 19, 6}, Shape{2, 1, 19, 17}});
  expect_chain({Attention<>({.scale = 2})}, {heads, heads, heads, Shape{2, 1, 1, 5}});
  expect_chain({Attention<>({.causal = Causal::top_left, .heads = 2})}, {packed, packed, packed});
  expect_chain({Attention<>({.causal = Causal::top_left, .cached = 3})}, {heads, heads, heads});
  // The fast kernel has none of these options, so they take the reference one.
  for (const AttentionOptions<>& options : {AttentionOptions<>{.chunk = 2},
                                            {.sink = AttentionSink::learned},
                                            {.sink = AttentionSink::zero},
                                            {.cached = 3, .values_in_keys = true}})
    expect_chain({Attention<>(options)}, {heads, heads, heads}, false);
}

TEST(FastKernels, ViewsCopiesAndBroadcasts) {
  const Shape image{2, 6, 4, 17};
  expect_chain({Conv2D(6, 1), Reshape(2, 2, 3, 4, 17), Permute(0, 2, 1, 3, 4), Reshape(image), Conv2D(3, 1)}, {image});
  expect_chain({Slice(3, 1, 16, 2).also(1, 2, 5), Pad(2, 1, 2).also(3, 0, 1), ReLU{}, Flatten{}}, {image});
  expect_chain({Permute(1, 0), Flatten{0}}, {Shape{37, 19}});
  expect_chain({Concat{3}}, {image, Shape{2, 6, 4, 1}});
  for (const Binary function : {Binary::add, Binary::subtract, Binary::multiply, Binary::divide})
    for (const Shape<>& other : {image, Shape<>{}, Shape{17}, Shape{6, 1, 1}})
      expect_chain({Elementwise{function}}, {other, image});
  expect_chain({Conv2D(4, 1), CumSum{1}, Upsample(2), Conv2D(3, 1)}, {image}, false);
  expect_chain({Linear(3), ReLU{}}, {Shape{0, 4}});
  expect_chain({Concat{2}}, {Shape{2, 6, 0, 17}, image});
  expect_chain({MatMul{}}, {Shape{2, 0}, Shape{0, 3}}, false);
}

TEST(FastKernels, FusesOnlyWhatNothingElseNeeds) {
  const auto model = [](auto x) {
    const auto a = x | Conv2D(20, 1);
    const auto b = a | BatchNorm{};  // `a` is used again
    const auto early = b | Conv2D(20, 3, {.padding = 1, .groups = 2});
    const auto late = a | MaxPool2D(3, {.stride = 1, .padding = 1});  // not there yet when `early` is written
    const auto sum = ((((early + late) | Conv2D(20, 1)) + a) | BatchNorm{}) | ReLU{} | Sigmoid{};
    const auto parts = sum | Split({4, 16});
    const auto rows = parts[1] | Permute(0, 2, 3, 1);
    const auto product = call(MatMul{}, rows, parameter(x, Shape{16, 7})) + parameter(x, Shape{7});
    return std::array{product | GELU{}, call(Maximum{}, rows, parameter(x, Shape{16})),
                      (parts[0] | Conv2D(4, 1)) + parts[0], late};
  };
  expect_reference_results(trace(model, Shape{2, 3, 4, 5}), false);
}

TEST(Timing, AccountsForEveryKernelAndRefusesWhatDoesNotFit) {
  const Graph graph = trace(Sequential{Linear(64), ReLU{}, Linear(32), Linear(16)}, Shape{1, 100});
  const Measurement timed = measure_latency(graph, host::best_kernels(), {.seconds = 0, .least_repeats = 3});
  EXPECT_EQ(timed.repeats, 3U);
  EXPECT_GT(timed.nodes[0].seconds, 0);
  EXPECT_EQ(timed.nodes[1].seconds, 0);
  EXPECT_DOUBLE_EQ(timed.seconds, timed.nodes[0].seconds + timed.nodes[2].seconds + timed.nodes[3].seconds);
  EXPECT_EQ(timed.nodes[0].bytes, 4 * (100 + 100 * 64 + 64 + 64));
  EXPECT_EQ(timed.activation_bytes, 4 * (64 + 32));  // the last output reuses the first
  EXPECT_THAT([&] { measure_latency(graph, host::best_kernels(), {.max_bytes = 1e4}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the limit is")));
}

// Placed in order of birth these results take 112 floats, and with the largest first 128.
TEST(Timing, RunsInTheBestArena) {
  const Sequential chain{Linear(16), Linear(32), Linear(64), Linear(32), Linear(32), Linear(64)};
  const Graph graph = trace(chain, Shape{1, 100});
  EXPECT_EQ(measure_latency(graph, host::best_kernels(), {.seconds = 0}).activation_bytes, 4 * (64 + 32));
  expect_reference_results(graph);
}

TEST(Calibrate, TakesNeitherTheLuckiestVisitNorADisturbedOne) {
  detail::calibration::Visits visits;
  for (const double seconds : {30.0, 9.0, 11.0, 10.0, 25.0, 12.0, 28.0})
    visits.push_back({{seconds, 40 - seconds}, {seconds}});
  // Of seven, it is halfway from the second to the third.
  EXPECT_THAT(detail::calibration::calm_seconds(visits), testing::ElementsAre((10 + 11) / 2.0, (12 + 15) / 2.0));
  EXPECT_DOUBLE_EQ(detail::calibration::median_over_fastest(visits), 12.0 / 9);
}

TEST(Calibrate, GivesADeviceThatPredictsAndReportsProgress) {
  std::vector<double> progress;
  const Calibration result =
      calibrate(host::best_kernels(), {.seconds = 0.02, .progress = [&](double done) { progress.push_back(done); }});
  EXPECT_TRUE(std::is_sorted(progress.begin(), progress.end()));
  EXPECT_EQ(progress.back(), 1);
  EXPECT_EQ(result.device.unit, host::best_kernels().unit);
  EXPECT_GT(predict_seconds(result.device, Conv2D(64, 3), Shape{2, 64, 56, 56}),
            predict_seconds(result.device, Conv2D(64, 3), Shape{1, 64, 14, 14}));
}

}  // namespace
