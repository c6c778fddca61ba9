// The tensorflow convention on the library's own ops. Each figure is the sum of TensorFlow 2.19.1's statistics over
// the nodes of the like layer of Keras 3.15.1, traced at that shape.
#include <flopwise/flopwise.hpp>

#include "graph_text.hpp"

namespace tf_test {
namespace {

Count profiled(const AnyOp& op, const std::vector<Shape<>>& shapes) {
  GraphBuilder builder;
  std::vector<TensorId> inputs;
  for (const Shape<>& shape : shapes) inputs.push_back(builder.add_input("x", shape));
  static_cast<void>(builder.add(op, inputs).value());
  return profiler_total(builder.graph());
}

TEST(KerasLowering, PointwiseOpsAndReductions) {
  const std::vector<std::pair<AnyOp, Dim>> cases{{ReLU{}, 0},
                                                 {Sigmoid{}, 0},
                                                 {SiLU{}, 2000},
                                                 {GELU{}, 4000},
                                                 {GELUTanh{}, 7000},
                                                 {Mish{}, 1000},
                                                 {CELU{}, 5000},
                                                 {HardSwish{}, 3000},
                                                 {Clip{}, 2000},
                                                 {PReLU{true}, 3100},
                                                 {Softmax{}, 5000},
                                                 {Softmax{0}, 5002},
                                                 {LogSoftmax{}, 0},
                                                 {Linear(7), 14000 + 70},
                                                 {BatchNorm{}, 2600},
                                                 {BatchNorm{.scale = false}, 2500},
                                                 {LayerNorm{}, 9040},
                                                 {LayerNorm{.scale = false}, 7050},
                                                 {LayerNorm{.shift = false}, 8040},
                                                 {RMSNorm{}, 4030},
                                                 {Reduce{Reduction::sum, {1}}, 990},
                                                 {Reduce{Reduction::mean, {1}}, 1000},
                                                 {Reduce{Reduction::max, {1}}, 0},
                                                 {Reduce{Reduction::l2, {1}}, 1990},
                                                 {Reduce{Reduction::log_sum_exp, {1}}, 2010},
                                                 {ArgMax{}, 2990},
                                                 {Embedding(9, 7), 2000}};
  for (const auto& [op, flops] : cases) EXPECT_EQ(profiled(op, {Shape{10, 100}}), flops) << op.name();
  EXPECT_EQ(profiled(SquaredError{}, {Shape{10, 100}, Shape{10, 100}}), 3009);
}

TEST(KerasLowering, Images) {
  const std::vector<std::pair<AnyOp, Dim>> cases{{Conv2D(7, 3), 80640 + 896},
                                                 {Conv2D(7, 3, {.dilation = 3}), 45360 + 224},
                                                 {Conv2D(7, 3, {.padding = same, .dilation = 3}), 181440 + 1400},
                                                 {DepthwiseConv2D(3), 11520 + 640},
                                                 {ConvTranspose2D(7, 3, {.stride = 2}), 138915 + 6174},
                                                 {ConvTranspose2D(7, 3, {.dilation = 3}), 322560 + 3584},
                                                 {MaxPool2D(3), 810},
                                                 {AvgPool2D(3, {.padding = same}), 1440},
                                                 {GlobalAvgPool{}, 1000},
                                                 {GlobalMaxPool{}, 0},
                                                 {AdaptiveAvgPool2D(5), 90 + 1800 + 2400 + 900 + 1200},
                                                 {GroupNorm(1), 6038},
                                                 {Upsample(2), 2}};
  for (const auto& [op, flops] : cases) EXPECT_EQ(profiled(op, {Shape{2, 5, 10, 10}}), flops) << op.name();
  EXPECT_EQ(profiled(Conv2D(10, 3, {.groups = 5}), {Shape{2, 10, 10, 10}}), 1280);
  EXPECT_EQ(profiled(Conv3D(7, 3, {.dilation = 3}), {Shape{2, 5, 10, 10, 10}}), 816480 + 896);
  EXPECT_EQ(profiled(ConvTranspose3D(7, 3, {.stride = 2}), {Shape{2, 5, 10, 10, 10}}), 129654);
}

TEST(KerasLowering, Sequences) {
  EXPECT_EQ(profiled(Attention<>(), {Shape{2, 3, 11, 5}, Shape{2, 3, 17, 5}, Shape{2, 3, 17, 5}}), 1122 + 5610);
  EXPECT_EQ(profiled(Einsum("btw,whd->bthd"), {Shape{2, 11, 13}, Shape{13, 3, 5}}), 8580);
  EXPECT_EQ(profiled(Einsum("bhwc,wc->bh"), {Shape{2, 8, 6, 4}, Shape{6, 4}}), 0);
}

}  // namespace
}  // namespace tf_test
