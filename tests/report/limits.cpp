// Patterns and lists of notes that would take too long to run or to read.
#include <flopwise/report/notes.hpp>
#include <flopwise/text/pattern.hpp>
#include <regex>

#include "graphs.hpp"

namespace report_test::limits {
namespace {

using detail::NamePattern;

TEST(Patterns, MatchAsTheStandardLibrarysSearchDoes) {
  for (const char* pattern : {"^stem", "v$", "a|^b|c$", "\\bconv\\b", "\\Bon", "^(?!.*head)", "(?=.*1)conv", "o{2,}",
                              "[(|)]", "\\(", "(a*)*b", "s.*?/", "[[:digit:]]/", "^$", "x|"})
    for (const std::string name : {"", "stem/conv", "b1/conv1", "head/pool", "my_conv(1)", "aab", "\xC3\xA9\nv"})
      EXPECT_EQ(NamePattern(pattern).found_in(name), std::regex_search(name, std::regex(pattern)))
          << pattern << " in " << name;
}

// A search that was not linear would run out of steps, and throw.
TEST(Patterns, AreLinearWithoutLookahead) {
  for (const char* pattern : {"a.*z", "(a+)+z", "(a|aa)*z", "^(?!.*a)"})
    EXPECT_FALSE(NamePattern(pattern).found_in(std::string(16'000, 'a'))) << pattern;
}

TEST(Patterns, PastALimitAreRefused) {
  const auto fails_with = [](const char* words) { return testing::ThrowsMessage<Error>(HasSubstr(words)); };
  const auto nested = [](std::size_t depth) { return std::string(depth, '(') + 'a' + std::string(depth, ')'); };
  EXPECT_TRUE(NamePattern(nested(100)).found_in("a"));
  EXPECT_THAT([&] { NamePattern{nested(101)}; }, fails_with("deeper than the limit"));
  for (const std::string& pattern : {std::string(100'000, 'a'), std::string(100'000, '|'), std::string("(a?){30000}"),
                                     std::string("((a{50}){50}){50}"), 'a' + std::string(100'000, '*')})
    EXPECT_THAT([&] { NamePattern{pattern}; }, fails_with("longer than the limit"));
  EXPECT_THAT([] { static_cast<void>(NamePattern("(?=.*z)").found_in(std::string(16'000, 'a'))); },
              fails_with("steps on the name"));

  std::string names = "first";
  for (int i = 0; i < 500; ++i) names += "|encoder/layer_" + std::to_string(i) + "/attention";
  EXPECT_TRUE(NamePattern(names).found_in("model/encoder/layer_499/attention/query"));
}

TEST(ManyInputs, EachReachesADrawnNodeThroughThoseThatAreNot) {
  constexpr std::size_t inputs = 100;
  GraphBuilder builder;
  TensorId sum = builder.add_input("x0", Shape{1, 4});
  for (std::size_t i = 1; i < inputs; ++i)
    sum = add_node(builder, Add{}, {sum, builder.add_input("x" + std::to_string(i), Shape{1, 4})});
  builder.add_output("y", add_node(builder, ReLU{}, {sum}));
  const std::string dot = text_of(std::move(builder).finish(), {.format = Format::dot, .scope = "ReLU"});
  for (std::size_t i = 1; i <= inputs; ++i) EXPECT_THAT(dot, HasSubstr(" n" + std::to_string(i) + " -> n0;"));
}

TEST(ManyNotes, OfOneKindDoNotBuryAnother) {
  Graph graph = small_graph();
  for (int i = 0; i < 200; ++i) graph.add_note("the loop 'block" + std::to_string(i) + "' is counted once");
  graph.add_note("the batch is taken as 1");
  for (const Format format : {Format::table, Format::markdown, Format::html, Format::dot})
    EXPECT_THAT(text_of(graph, {.format = format}),
                testing::AllOf(HasSubstr("block2"), Not(HasSubstr("block3")), HasSubstr("197 more notes"),
                               HasSubstr("the batch is taken as 1")));
  EXPECT_EQ(json_of(graph)["notes"].size(), 201U);
}

}  // namespace
}  // namespace report_test::limits
