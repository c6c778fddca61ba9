// Totals at several sizes, from C++.
#include <sstream>

#include "graphs.hpp"

namespace report_test::sweeps {
namespace {

template <class Write>
std::string written(Write write) {
  std::ostringstream out;
  write(out);
  return out.str();
}

TEST(SweepReport, HasAPointForEachCombinationWithTheLastAxisFastest) {
  const Sweep result = sweep({{"batch", {1, 3}}, {"classes", {5, 10}}},
                             [](const std::vector<Dim>& sizes) { return small_graph(sizes[0], sizes[1]); });
  const Json points = Json::parse(written([&](std::ostream& out) { write_json(out, result); }))["points"];
  EXPECT_EQ(column(column(points, "sizes"), "classes"), Json({5, 10, 5, 10}));
  EXPECT_EQ(column(column(points, "totals"), "macs"), Json({800 + 150, 800 + 300, 3 * 950, 3 * 1100}));
  EXPECT_THAT(written([&](std::ostream& out) { write_csv(out, result); }), HasSubstr("\n3,5,5880,2850,"));
}

TEST(SweepReport, LowerBoundsAndNotesNameTheirPoints) {
  const Sweep result = sweep(
      {{"n", {1, 2}}}, [](const std::vector<Dim>& sizes) { return sizes[0] == 1 ? small_graph() : imported_graph(); });
  EXPECT_FALSE(result.complete());
  EXPECT_THAT(notes_of(result), testing::ElementsAre("At n=2: about dense"));
  EXPECT_THAT(written([&](std::ostream& out) { out << result; }), ContainsRegex("\n1 +1.96 k .*\n2 +>= 24 "));
}

TEST(SweepReport, CallsVariablesStateAndNotACache) {
  const auto with_variable = [](const std::vector<Dim>& sizes) {
    GraphBuilder builder;
    const TensorId input = builder.add_input("x", Shape{sizes[0], 4});
    builder.add_output("y", add_node(builder, Add{}, {input, builder.add_tensor("sum", Shape{4}, Role::state)}));
    return std::move(builder).finish();
  };
  const auto with_cache = [](const std::vector<Dim>& sizes) {
    return trace(GRU(4, {.streaming = true}), Shape{sizes[0], 1, 4});
  };
  const auto table_and_plot = [](const Sweep& result) {
    return Names{written([&](std::ostream& out) { out << result; }),
                 written([&](std::ostream& out) { write_svg(out, result); })};
  };
  EXPECT_THAT(table_and_plot(sweep({{"batch", {1, 2}}}, with_variable)),
              testing::Each(testing::AllOf(HasSubstr("State"), Not(HasSubstr("Cache")))));
  EXPECT_THAT(table_and_plot(sweep({{"batch", {1, 2}}}, with_cache)), testing::Each(HasSubstr("Cache")));
}

TEST(SweepReport, ThePlotKeepsASizeOfZeroAndEscapesNames) {
  const Sweep result =
      sweep({{awkward_name, {0, 1, 64}}}, [](const std::vector<Dim>& sizes) { return small_graph(sizes[0]); });
  const std::string svg = written([&](std::ostream& out) { write_svg(out, result); });
  EXPECT_THAT(svg, testing::AllOf(HasSubstr("=0: 0<"), HasSubstr("=64: 125,440<")));  // 64 times 1,960 FLOPs
  EXPECT_THAT(svg, Not(ContainsRegex("<script|<img|nan|inf")));
}

}  // namespace
}  // namespace report_test::sweeps
