#include <gmock/gmock.h>

#include "agreement.hpp"
#include "flopwise/zoo.hpp"

namespace {

using namespace flopwise;
using agreement::expect_agreement;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Formula, OpsWithSymbolicOptionsAgreeWithCost) {
  const auto check = [](const char* label, auto make_model) {
    expect_agreement(label, {{0, 3}, {0, 6}, {0, 9}, {0, 6}, {0, 4}}, 150, [&]<class D>(const std::vector<D>& n) {
      return std::pair{make_model(n[3], n[4]), Shape{n[0], n[1], n[2]}};
    });
  };
  check("conv", [](auto a, auto b) { return scope("stage", 2, Conv1D(a, 3, {.stride = 2, .groups = b})); });
  check("transposed", [](auto a, auto b) { return ConvTranspose1D(a, 3, {.stride = 2, .padding = 2, .groups = b}); });
  check("linear", [](auto a, auto b) { return Sequential{frozen(Linear(a)), GroupNorm(b)}; });
  check("4 bits", [](auto a, auto) { return with_types({ElementType::int4, ElementType::int4}, Linear(a)); });
  check("reshape", [](auto a, auto b) { return Sequential{Reshape(a, -1, b), Linear(3)}; });
  check("expand", [](auto a, auto b) { return Expand(Shape{a, b}); });
  check("slice and pad", [](auto a, auto b) { return Sequential{Slice(2, b, a, 2), Pad(1, a, b - 3)}; });
  check("resize", [](auto a, auto) { return Resize(Shape{a}, {.mode = Interpolation::linear}); });
  check("split", [](auto a, auto b) { return Split({a, b}); });
  check("recurrent", [](auto a, auto) { return LSTM(a, {.bidirectional = true}); });
  check("parameter", [](auto a, auto b) {
    return [=](auto x) { return (x | ZerosLike{}) + parameter(x, Shape{a, b}); };
  });
  check("share", [](auto a, auto) {
    return [=](auto x) {
      const auto layer = share(x, Linear(a));
      return x | repeat(2, layer);
    };
  });
}

// `make_model(w, v)` takes two sizes.
template <class Make>
void check_vision_model(const char* label, Make make_model) {
  expect_agreement(label, {{1, 9}, {8, 300}, {8, 300}, {1, 200}, {1, 200}}, 8, [&]<class D>(const std::vector<D>& n) {
    return std::pair{make_model(n[3], n[4]), Shape{n[0], 3, n[1], n[2]}};
  });
}

TEST(Formula, VisionNetworksAgreeWithCost) {
  check_vision_model("alexnet", []<class D>(D w, D v) { return zoo::alexnet<D>({.width = w, .hidden = v}); });
  check_vision_model("vgg16", []<class D>(D w, D v) { return zoo::vgg16<D>({.widths = {w, v, 2 * w, v + 1, 64}}); });
  check_vision_model("googlenet", []<class D>(D, D v) { return zoo::googlenet<D>({.classes = v}); });
  check_vision_model("resnet18", []<class D>(D w, D v) { return zoo::resnet18<D>({.widths = {w, v, v, 3 * w}}); });
  check_vision_model("resnet50", []<class D>(D w, D v) { return zoo::resnet50<D>({.widths = {w, v, v, 3 * w}}); });
  check_vision_model("mobilenet", []<class D>(D w, D) { return zoo::mobilenet_v2<D>({.width_percent = w}); });
  check_vision_model("efficientnet", []<class D>(D w, D) { return zoo::efficientnet_b0<D>({.width_percent = w}); });
  check_vision_model("convnext", []<class D>(D w, D v) { return zoo::convnext_tiny<D>({.widths = {w, v, v, w}}); });
}

// `make_model(n)` takes sizes: n[2] heads, of n[3] features each, n[4] hidden units, n[5] cached tokens, a window n[6].
template <class Make>
void check_language_model(const char* label, Make make_model) {
  const std::vector<agreement::Range> ranges{{1, 3}, {1, 40}, {2, 6, 2}, {2, 8, 2}, {1, 50}, {0, 30}, {1, 40}};
  expect_agreement(label, ranges, 12, [&]<class D>(const std::vector<D>& n) {
    return std::pair{make_model(n), TensorSpec(Shape{n[0], n[1]}, ElementType::int64)};
  });
}

TEST(Formula, TransformersAgreeWithCost) {
  expect_agreement("vit", {{1, 3}, {8, 96, 8}, {4, 48, 4}, {1, 4}}, 24, []<class D>(const std::vector<D>& n) {
    return std::pair{zoo::vit_b_16<D>({.layers = 2, .width = n[2], .heads = n[3]}), Shape{n[0], 3, n[1], n[1]}};
  });
  check_language_model("bert", []<class D>(const std::vector<D>& n) {
    return zoo::bert_base<D>({.layers = 2, .width = n[2] * n[3], .heads = n[2], .hidden = n[4], .positions = 32});
  });
  check_language_model("gpt2", []<class D>(const std::vector<D>& n) {
    return zoo::gpt2<D>({.layers = 2, .width = 6 * n[3], .heads = n[2], .positions = 50, .cached = n[5]});
  });
  check_language_model("llama", []<class D>(const std::vector<D>& n) {
    return zoo::llama3_8b<D>(
        {.layers = 2, .width = n[2] * n[3], .heads = n[2], .kv_heads = 2, .window = n[6], .cached = n[5]});
  });
  check_language_model("mixtral", []<class D>(const std::vector<D>& n) {
    return zoo::mixtral_8x7b<D>({.layers = 2, .hidden = n[4], .experts = n[3], .active = n[2], .last_token = true});
  });
}

TEST(Formula, ResNet50HasOneTermForEachResolution) {
  const Expr side = symbol("S");
  const auto model = zoo::resnet50<Expr>({.widths = {symbol("a"), symbol("b"), symbol("c"), symbol("d")}});
  const Expr macs = formula(model, Shape{symbol("B"), 3, side, side}).macs;
  EXPECT_EQ(evaluate(macs, {{"B", 1}, {"S", 224}, {"a", 64}, {"b", 128}, {"c", 256}, {"d", 512}}), 4'089'184'256);
  EXPECT_THAT(to_string(macs), testing::StartsWith("B*(147*a*ceil(S/2)^2 + ceil(S/4)^2*("));
  EXPECT_LT(to_string(macs).size(), 200U);
  EXPECT_THAT(requirements(macs), testing::UnorderedElementsAre("S >= 1", "a >= 1", "b >= 1", "c >= 1", "d >= 1"));
}

TEST(Formula, RequirementsStayWithAllThatIsComputedFromIt) {
  const Expr width = symbol("width");
  const Expr side = symbol("side");
  const Formula conv = formula(Sequential{MaxPool2D(2), Conv2D(8, 3, {.groups = 4})}, Shape{1, width, side, side});
  EXPECT_THAT(requirements(conv.flops()), ElementsAre("4 divides width", "side >= 6"));
  const Expr other = formula(Linear(symbol("units")), Shape{1, 2}).macs;
  for (const Expr& e : {conv.flops(), other + conv.macs / 2, derivative(conv.macs, side)})
    EXPECT_THAT(
        [&] {
          return evaluate(e, {{"width", 30}, {"side", 56}, {"units", 1}});
        },
        ThrowsMessage<Error>("Conv2D: 30 input channels are not divisible by 4 groups (input 1x30x28x28)"));
  EXPECT_THAT([&] { return substitute(conv, {{"side", 5}}); }, ThrowsMessage<Error>(HasSubstr("a window of 3")));
  EXPECT_THAT(requirements(substitute(conv.macs, {{"width", 4 * symbol("k")}})), ElementsAre("side >= 6"));
  EXPECT_THAT(requirements(formula(Slice(0, width, side), Shape{9}).macs), ElementsAre("side >= width", "side <= 9"));
  // The weights do not depend on the side, so it need not be given.
  EXPECT_EQ(evaluate(conv.params, {{"width", 8}}), 8 * 2 * 9 + 8);
}

TEST(Formula, AnEinsumHoldsOnlyWhereItsPlanDoes) {
  const Expr n = symbol("n");
  const Expr both = formula(Einsum("i,i->"), Shape{n}, Shape{symbol("m")}).macs;
  EXPECT_EQ(evaluate(both, {{"n", 5}, {"m", 5}}), 5);
  EXPECT_THROW(static_cast<void>(evaluate(both, {{"n", 5}, {"m", 1}})), Error);
  const Expr one = formula(Einsum("i,i->"), Shape{n}, Shape{1}).adds;
  EXPECT_EQ(evaluate(one, {{"n", 5}}), 5);
  EXPECT_THROW(static_cast<void>(evaluate(one, {{"n", 1}})), Error);
}

TEST(Formula, ARuleBrokenAtEverySizeIsAnErrorAtOnce) {
  const Expr n = symbol("n");
  EXPECT_THAT(
      [&] {
        return formula(scope("head", MatMul{}), Shape{2, n}, Shape{n + 1, 2});
      },
      ThrowsMessage<Error>("head/MatMul: the inner sizes n and n + 1 differ (inputs 2 x n, (n + 1) x 2)"));
  EXPECT_THAT(
      [&] {
        return formula(Conv2D(8, 3), Shape{n, 3});
      },
      ThrowsMessage<Error>("Conv2D: the input has 2 axes but needs 4 (input n x 3)"));
}

}  // namespace
