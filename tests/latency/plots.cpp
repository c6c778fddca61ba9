#include "flopwise/report/plots.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace {

using namespace flopwise;
using testing::HasSubstr;
using testing::Not;

TEST(Plots, StateTheirFiguresAndKeepTextAsText) {
  const std::vector<PlotPoint> points{{1, 1.05, "<b>", "a&b"}, {10, 20, "<b>"}, {100, 100, "c"}, {0, 5, "left out"}};
  const std::string svg = predicted_measured_svg(points, "</svg>");
  EXPECT_THAT(svg, HasSubstr("67% of 3 within 10%"));
  EXPECT_THAT(svg, testing::AllOf(HasSubstr("&lt;b&gt;"), HasSubstr("a&amp;b"), Not(HasSubstr("left out"))));
  EXPECT_EQ(svg.find("</svg>"), svg.size() - 7);
  EXPECT_THAT(flops_time_svg({{1e9, 0.01}, {2e9, 0.02}}), HasSubstr("Pearson 1.000, Spearman 1.000"));
  EXPECT_THAT(flops_time_svg({{1e9, 0.01}, {2e9, 0.02}}), HasSubstr("100 GFLOP/s"));
}

TEST(Plots, TheRoofTurnsAtTheRidge) {
  // The ridge, 10 FLOPs a byte, is in the middle of the axis: (96 + 620) / 2.
  EXPECT_THAT(roofline_svg({}, {1e11, 1e10}), HasSubstr("L358 "));
}

TEST(Plots, AnyPointsCanBeScatteredUnderTitlesThatStayText) {
  const std::string svg =
      scatter_svg({{2e6, 3e-3, "", "one"}}, {.title = "a<b", .x = "Work", .x_unit = "MAC", .y_unit = "s"});
  EXPECT_THAT(svg, testing::AllOf(HasSubstr(">a&lt;b<"), HasSubstr(">Work<"), HasSubstr("one: 2 MMAC, 3 ms")));
}

TEST(Plots, NoPointsOrOneGiveNoBrokenNumber) {
  for (const std::vector<PlotPoint>& points : {std::vector<PlotPoint>{}, {{3, 3}}, {{3, 3}, {3, 3}, {NAN, INFINITY}}})
    for (const std::string& svg :
         {flops_time_svg(points), predicted_measured_svg(points), roofline_svg(points, {9, 1})})
      EXPECT_THAT(svg, testing::AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

}  // namespace
