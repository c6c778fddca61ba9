#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <flopwise/zoo.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/paths.hpp"

namespace {

using namespace flopwise;
using ::testing::HasSubstr;

constexpr Shape imagenet{1, 3, 224, 224};

static_assert(cost(zoo::resnet50(), imagenet).params == 25'557'032);
static_assert(cost(zoo::efficientnet_b0(), imagenet).params == 5'288'548);

struct VisionNetwork {
  std::string name;
  Dim params, macs;  // From torchvision 0.25 and PyTorch's FlopCounterMode.
  Dim features;      // What the classifier reads.
  Graph (*graph)(const Shape<>& input, Dim classes);
  Cost (*tally)(const Shape<>& input);
};

#define VISION_NETWORK(name, params, macs, features)                                                     \
  VisionNetwork {                                                                                        \
#name, params, macs, features,                                                                         \
        [](const Shape<>& input, Dim classes) { return trace(zoo::name({.classes = classes}), input); }, \
        [](const Shape<>& input) { return cost(zoo::name(), input); } \
  }

class VisionZoo : public ::testing::TestWithParam<VisionNetwork> {};

INSTANTIATE_TEST_SUITE_P(, VisionZoo,
                         ::testing::Values(VISION_NETWORK(alexnet, 61'100'840, 714'188'480, 4096),
                                           VISION_NETWORK(vgg16, 138'357'544, 15'470'264'320, 4096),
                                           VISION_NETWORK(googlenet, 6'624'904, 1'498'376'192, 1024),
                                           VISION_NETWORK(resnet18, 11'689'512, 1'814'073'344, 512),
                                           VISION_NETWORK(resnet50, 25'557'032, 4'089'184'256, 2048),
                                           VISION_NETWORK(mobilenet_v2, 3'504'872, 300'774'272, 1280),
                                           VISION_NETWORK(efficientnet_b0, 5'288'548, 385'814'752, 1280),
                                           VISION_NETWORK(convnext_tiny, 28'589'128, 4'455'531'264, 768)),
                         [](const auto& test) { return test.param.name; });

void PrintTo(const VisionNetwork& network, std::ostream* out) { *out << network.name; }

TEST_P(VisionZoo, HasTorchvisionsCounts) {
  const Cost total = GetParam().tally(imagenet);
  EXPECT_EQ(total.params, GetParam().params);
  EXPECT_EQ(total.macs, GetParam().macs);
}

TEST_P(VisionZoo, MatchesTheReferenceFile) {
  SKIP_WITHOUT_REFERENCE();
  for (const auto& entry : nlohmann::json::parse(std::ifstream(support::reference_dir / "torch_networks.json"))) {
    if (entry.at("name") != GetParam().name) continue;
    const Cost total = GetParam().tally(Shape<>(entry.at("inputs").at(0).get<std::vector<Dim>>()));
    EXPECT_EQ(total.params, entry.at("params").get<Dim>());
    EXPECT_EQ(2 * total.macs, entry.at("torch_forward").get<Dim>());
    return;
  }
  FAIL() << "the reference file lacks this network";
}

TEST_P(VisionZoo, TakesAnyBatchAndImageSize) {
  for (const Shape<>& image : {Shape{1, 3, 97, 131}, Shape{1, 3, 384, 255}}) {
    const Cost one = GetParam().tally(image);
    const Cost five = GetParam().tally(image.with(0, 5));
    EXPECT_EQ(one.params, GetParam().params);
    EXPECT_EQ(five.params, GetParam().params);
    EXPECT_EQ(five.flops(), 5 * one.flops());
    EXPECT_EQ(GetParam().graph(image, 1000).total(), one);
  }
}

TEST_P(VisionZoo, ClassesChangeOnlyTheClassifier) {
  const Cost total = GetParam().graph(imagenet, 10).total();
  EXPECT_EQ(total.params, GetParam().params - 990 * (GetParam().features + 1));
  EXPECT_EQ(total.macs, GetParam().macs - 990 * GetParam().features);
}

TEST(VisionZooSizes, TwiceTheSideIsFourTimesTheConvolutions) {
  constexpr Dim classifier = 2048 * 1000;
  EXPECT_EQ(cost(zoo::resnet50(), Shape{1, 3, 448, 448}).macs, 4 * (4'089'184'256 - classifier) + classifier);
}

// The parameter counts that torchvision publishes for the other members of each family.
TEST(VisionZooSizes, OptionsGiveTheRestOfEachFamily) {
  const auto params = [](const auto& model) { return cost(model, imagenet).params; };
  EXPECT_EQ(params(zoo::vgg16({.depths = {1, 1, 2, 2, 2}})), 132'863'336);
  EXPECT_EQ(params(zoo::vgg16({.depths = {2, 2, 4, 4, 4}})), 143'667'240);
  EXPECT_EQ(params(zoo::resnet18({.depths = {3, 4, 6, 3}})), 21'797'672);
  EXPECT_EQ(params(zoo::resnet50({.depths = {3, 4, 23, 3}})), 44'549'160);
  EXPECT_EQ(params(zoo::resnet50({.depths = {3, 8, 36, 3}})), 60'192'808);
  EXPECT_EQ(params(zoo::efficientnet_b0({.depth_percent = 110})), 7'794'184);
  EXPECT_EQ(params(zoo::efficientnet_b0({.depth_percent = 120, .width_percent = 110})), 9'109'994);
  EXPECT_EQ(params(zoo::efficientnet_b0({.depth_percent = 140, .width_percent = 120})), 12'233'232);
  EXPECT_EQ(params(zoo::convnext_tiny({.depths = {3, 3, 27, 3}})), 50'223'688);
  EXPECT_EQ(params(zoo::convnext_tiny({.depths = {3, 3, 27, 3}, .widths = {128, 256, 512, 1024}})), 88'591'464);
}

// timm's mobilenetv2_050 and mobilenetv2_140.
TEST(VisionZooSizes, MobileNetRoundsItsWidths) {
  EXPECT_EQ(cost(zoo::mobilenet_v2({.width_percent = 50}), imagenet).params, 1'968'680);
  EXPECT_EQ(cost(zoo::mobilenet_v2({.width_percent = 140}), imagenet).params, 6'108'776);
}

TEST(VisionZooSizes, SettingsThatDescribeNoNetworkAreRefused) {
  const auto refusal = [](const auto& model) {
    const auto result = try_cost(model, imagenet);
    return result ? "accepted" : result.error().message();
  };
  EXPECT_THAT(refusal(zoo::resnet18({.depths = {2, 0, 2, 2}})), HasSubstr("not 0"));
  EXPECT_THAT(refusal(zoo::resnet18({.widths = {64, 64, 64, Dim{1} << 62}})), HasSubstr("not 4611686018427387904"));
  EXPECT_THAT(refusal(zoo::mobilenet_v2({.width_percent = -50})), HasSubstr("not -50"));
  EXPECT_THAT(refusal(zoo::mobilenet_v2({.depth_percent = 0})), HasSubstr("not 0"));
  EXPECT_THAT(refusal(zoo::resnet18({.classes = 0})), HasSubstr("head/Linear"));
}

}  // namespace
