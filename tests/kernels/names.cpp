// Every op name that a report or the manual prints can be written in C++.
#include <gmock/gmock.h>

#include <cctype>
#include <fstream>
#include <set>
#include <sstream>

#include "cases/all.hpp"
#include "cases/spellings.hpp"

namespace op_spellings {
namespace {

using Names = std::set<std::string>;

std::string first_word(const std::string& text) { return text.substr(0, text.find_first_of("({<")); }

// The names of every function, and of the ops that the cases draw. Each type of op is required to have a case.
Names names_of_ops() {
  Names names;
  for (int i = 0; i <= UINT8_MAX; ++i) {
    names.insert(Pointwise{static_cast<Unary>(i)}.name());
    names.insert(Elementwise{static_cast<Binary>(i)}.name());
  }
  names.erase(detail::FunctionFacts{}.name);
  for (int i = 0; i <= static_cast<int>(Reduction::all); ++i) names.insert(Reduce{static_cast<Reduction>(i)}.name());

  const op_cases::Cases cases = op_cases::all_cases();
  op_cases::Draw draw(1);
  for (const op_cases::Case& entry : cases.list)
    for (int i = 0; i < 100; ++i) names.emplace(entry.draw(draw).op.name());
  return names;
}

// The words with a capital in the first column of each table, and in the lists of ops without arithmetic.
Names names_in_manual() {
  std::ifstream page(FLOPWISE_SOURCE_DIR "/docs/reference/ops.md");
  const std::string list = "No arithmetic:";
  Names names;
  for (std::string row; std::getline(page, row);) {
    if (row.starts_with(list))
      row.erase(0, list.size());
    else if (row.starts_with("| ") && !row.starts_with("| Op |"))
      row.erase(row.find('|', 1));
    else
      continue;
    for (char& c : row) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : ' ';
    std::istringstream words(row);
    for (std::string word; words >> word;)
      if (std::isupper(static_cast<unsigned char>(word[0])) != 0) names.insert(word);
  }
  return names;
}

Names without_spelling(Names names, const std::vector<Spelling>& spellings) {
  for (const Spelling& entry : spellings) names.erase(first_word(entry.text));
  return names;
}

TEST(EveryName, OfAnOpCanBeWritten) {
  EXPECT_EQ(without_spelling(names_of_ops(), all_spellings()), Names{}) << "add them to cases/spellings.hpp";
}

TEST(EveryName, InTheManualCanBeWritten) {
  EXPECT_EQ(without_spelling(names_in_manual(), all_spellings()), Names{}) << "add them to cases/spellings.hpp";
}

TEST(EveryName, WouldBeMissedWithoutItsSpelling) {
  std::vector<Spelling> fewer = all_spellings();
  const Names dropped{"ArgMin", "Exp", "GRU", "Less", "ReduceAll", "Tile"};
  std::erase_if(fewer, [&](const Spelling& entry) { return dropped.contains(first_word(entry.text)); });
  EXPECT_EQ(without_spelling(names_of_ops(), fewer), dropped);
  EXPECT_EQ(without_spelling(names_in_manual(), fewer), dropped);
}

TEST(EveryName, MakesANodeOfThatNameAndOneCostInEveryWay) {
  for (const Spelling& entry : all_spellings()) {
    SCOPED_TRACE(entry.text);
    const Graph graph = entry.graph();
    ASSERT_EQ(graph.nodes().size(), 1U);
    EXPECT_EQ(graph.nodes()[0].op_name(), first_word(entry.text));
    EXPECT_TRUE(visit_op(BuiltinOps{}, graph.nodes()[0], [](const auto&) {})) << "no kernel or rule would find it";
    EXPECT_TRUE(graph.total() == entry.at_compile_time);
    EXPECT_TRUE(evaluate(entry.in_symbols(), {{"batch", batch}}) == entry.at_compile_time);
  }
}

TEST(EveryName, OfAFamilyTakesSymbolsInItsOwnType) {
  const Expr n = symbol("n");
  const auto model = [&](auto x) {
    const auto [a, b] = x | SplitInto<2, Expr>({n, 2 * n}, 0);
    return std::array{call(Less{}, a | Exp{}, a | (x.ok() ? ReLU{} : GELU{})), b | ReduceMean(1)};
  };
  const Cost counted = evaluate(formula(model, Shape{3 * n, 5}), {{"n", 7}});
  EXPECT_EQ(counted.transcendentals, 7 * 5);
  EXPECT_EQ(counted.compares, 2 * 7 * 5);
  EXPECT_EQ(counted.adds, 14 * 5);
  EXPECT_EQ(counted.divides, 14);
}

}  // namespace
}  // namespace op_spellings
