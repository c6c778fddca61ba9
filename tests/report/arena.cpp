// The arena in each format of a report.
#include "report/graphs.hpp"

namespace report_test {
namespace {

// Float rows of 48, 32, 48 and 64 elements. Micro puts the second above the last two, which is never needed.
Graph chain_with_a_gap() { return trace(Sequential{Linear(32), Linear(48), Linear(64)}, Shape{1, 48}); }
constexpr int last_two_rows = 4 * (48 + 64), with_the_gap = last_two_rows + 4 * 32;
constexpr int chain_weights = 4 * (49 * 32 + 33 * 48 + 49 * 64);

TEST(ArenaReport, TakesThePeaksPlaceInTheTotal) {
  const Json json = Json::parse(
      text_of(chain_with_a_gap(), {.format = Format::json, .arena = ArenaOptions{ArenaPlanner::tflite_micro}}));
  EXPECT_EQ(json["totals"]["peak_activation_bytes"], last_two_rows);
  EXPECT_EQ(json["totals"]["arena_bytes"], with_the_gap);
  EXPECT_EQ(json["totals"]["arena_lower_bound_bytes"], last_two_rows);
  EXPECT_EQ(json["totals"]["memory_bytes"], chain_weights + with_the_gap);
  EXPECT_EQ(json["arena"]["blocks"][1]["offset"], last_two_rows);
  EXPECT_THAT(json["notes"].dump(), HasSubstr("bookkeeping"));
  EXPECT_FALSE(Json::parse(text_of(chain_with_a_gap(), {.format = Format::json}))["totals"].contains("arena_bytes"));
}

TEST(ArenaReport, GivesTheBoundAndTheSaving) {
  const std::string table = text_of(chain_with_a_gap(), {.arena = ArenaOptions{}});
  EXPECT_THAT(table, ContainsRegex("Arena +448 B +448 "));
  EXPECT_THAT(table, ContainsRegex("Lower bound +448 B +448 +no plan is smaller"));
  EXPECT_THAT(table, HasSubstr("ours saves 128 bytes (22.2%)"));
}

TEST(ArenaReport, ListsEachBlock) {
  const ArenaOptions wide{ArenaPlanner::tflite_micro, 256};
  const std::string csv = text_of(chain_with_a_gap(), {.view = View::arena, .format = Format::csv, .arena = wide});
  EXPECT_THAT(csv, testing::StartsWith("name,kind,offset,bytes,first,last"));
  for (const char* row : {"tensor,256,256,0,1", "tensor,0,256,1,2", "tensor,256,256,2,3", "tensor,0,256,3,3"})
    EXPECT_THAT(csv, HasSubstr(row));
}

TEST(ArenaReport, AnUncountedNodeLeavesItIncompleteAndNamesStayText) {
  const Graph graph = imported_graph(awkward_name);
  EXPECT_EQ(Json::parse(text_of(graph, {.format = Format::json, .arena = ArenaOptions{}}))["arena"]["complete"], false);
  const std::string picture = text_of(graph, {.format = Format::svg, .arena = ArenaOptions{}});
  EXPECT_THAT(picture, HasSubstr("Arena, incomplete"));
  EXPECT_THAT(picture, testing::Not(HasSubstr("<img")));
}

}  // namespace
}  // namespace report_test
