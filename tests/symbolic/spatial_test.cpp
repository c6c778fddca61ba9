// The networks and ops that rearrange and sample, with symbols in their inputs and in their settings.
#include <flopwise/zoo.hpp>
#include <type_traits>
#include <utility>

#include "agreement.hpp"

namespace spatial_formula_test {
namespace {

using namespace flopwise;
using agreement::expect_agreement;

template <class List>
using DimIn = typename std::remove_cvref_t<List>::value_type;

// The sizes take in images that need padding, and stages with a single window along one axis or both.
TEST(SpatialFormula, NetworksAgreeWithCost) {
  expect_agreement("swin", {{1, 3}, {2, 120}, {2, 120}, {2, 8}}, 40, [](const auto& n) {
    return std::pair{zoo::swin_t<DimIn<decltype(n)>>(
                         {.depths = {2, 2, 1, 2}, .width = n[3], .heads = {1, 2, 2, 16}, .window = 3, .classes = n[0]}),
                     Shape{n[0], 3, n[1], n[2]}};
  });
  expect_agreement("unet", {{1, 3}, {4, 64, 4}, {8, 64, 8}, {1, 8}}, 20, [](const auto& n) {
    return std::pair{zoo::unet<DimIn<decltype(n)>>({.levels = 3, .width = n[3]}), Shape{n[0], 3, n[1], n[2]}};
  });
  expect_agreement("retinanet", {{1, 3}, {1, 300}, {1, 300}, {1, 8}, {1, 8}}, 20, [](const auto& n) {
    return std::pair{zoo::retinanet<DimIn<decltype(n)>>(
                         {.depths = {1, 1, 1, 1}, .pyramid_width = n[3], .anchors = n[0], .classes = n[4]}),
                     Shape{n[0], 3, n[1], n[2]}};
  });
}

// torchvision's MACs at these sizes.
TEST(SpatialFormula, OneFormulaOfSwinServesAllSizes) {
  const Formula swin = formula(zoo::swin_t(), Shape{1, 3, symbol("H"), symbol("W")});
  EXPECT_EQ(evaluate(swin, {{"H", 224}, {"W", 224}}).macs, 4'490'566'656);
  EXPECT_EQ(evaluate(swin, {{"H", 97}, {"W", 301}}).macs, 3'161'717'760);
}

TEST(SpatialFormula, SettingsMayBeSymbols) {
  expect_agreement("images", {{1, 6}, {1, 9}, {1, 6}}, 60, [](const auto& n) {
    using D = DimIn<decltype(n)>;
    const auto model = [filters = n[2]](auto x) {
      const auto shape = x.shape();
      x = x | Roll(2, shape[2]) | Unfold(3, {.padding = 1}) | Fold(Shape{shape[2], shape[3]}, 3, {.padding = 1});
      const auto offsets = buffer(x, Shape{1, 18 * shape[1], shape[2], shape[3]});
      return call(DeformConv2D<D>(filters, 3, {.padding = 1, .groups = 2, .offset_groups = shape[1]}), x, offsets);
    };
    return std::pair{model, Shape{1, n[0], n[1], 5}};
  });
  expect_agreement("signals", {{1, 4}, {1, 99}}, 30, [](const auto& n) {
    const auto model = [](auto x) {
      const STFT frames(16, {.hop = 5, .layout = Layout::channels_last});
      return call(frames, x, buffer(x, Shape{16})) | InverseRealFFT(16) | RealFFT(16) | FFT(9) | InverseFFT(9);
    };
    return std::pair{model, Shape{n[0], n[1]}};
  });
}

}  // namespace
}  // namespace spatial_formula_test
