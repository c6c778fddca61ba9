// Every op, over random shapes and options: kernel against cost rule against documented formula.
#include <gtest/gtest.h>

#include <cstdlib>
#include <flopwise/eigen.hpp>
#include <fstream>
#include <iterator>

#include "cases/all.hpp"
#include "cases/page.hpp"

namespace op_cases {
namespace {

// The graph of one accepted sample, whose symbols gain x and y.
Graph draw_graph(const Case& entry, Draw& draw, Sample& sample) {
  for (int tries = 1;; ++tries) {
    sample = entry.draw(draw);
    GraphBuilder builder;
    std::vector<TensorId> inputs;
    for (const TensorSpec<>& spec : sample.inputs) inputs.push_back(builder.add_input("input", spec));
    const Result<NodeId> added = builder.add(sample.op, inputs);
    if (!added && tries < 200) continue;
    const Node& node = builder.graph().nodes()[added.value()];
    sample.symbols.emplace_back("x", sample.inputs.empty() ? 0 : sample.inputs[0].elements());
    sample.symbols.emplace_back("y",
                                node.outputs.empty() ? 0 : builder.graph().tensor(node.outputs[0]).spec.elements());
    return std::move(builder).finish();
  }
}

// Each case has its own seed, so that adding one leaves the others' draws alone.
Draw draw_for(const Case& entry) {
  unsigned seed = 0;
  for (const char c : entry.row.op) seed = seed * 31 + static_cast<unsigned char>(c);
  return Draw(seed);
}

// Functions of elements have few options, and rows that stand for three ranks have many.
int draws_of(const Case& entry) {
  if (entry.section.find("unctions of") != std::string::npos) return 15;
  return entry.row.op.find("1D") != std::string::npos ? 150 : 60;
}

std::string first_fault(const Row& row, const Sample& sample, const Graph& graph) {
  std::string fault = validate(graph).message();
  for (const Column& column : columns) {
    const Dim written = FormulaReader::evaluate(row.*column.formula, sample.symbols);
    const Count counted = graph.nodes()[0].cost.*column.count;
    if (counted != written)
      fault += std::string(column.title) + ": the row gives " + std::to_string(written) + ", the rule " +
               to_string(counted) + "\n";
  }
  if (fault.empty()) return fault;
  for (const TensorSpec<>& spec : sample.inputs) fault += "input " + to_string(spec.shape) + "\n";
  for (const auto& [name, value] : sample.symbols) fault += name + " = " + std::to_string(value) + "\n";
  return fault;
}

// The names of the types that no case draws.
template <class... Ops>
std::vector<std::string> uncovered(OpList<Ops...> /*types*/, const Cases& cases) {
  std::array<bool, sizeof...(Ops)> seen{};
  for (const Case& entry : cases.list) {
    Draw draw = draw_for(entry);
    Sample sample;
    for (int i = 0; i < std::min(draws_of(entry), 20); ++i) {
      draw_graph(entry, draw, sample);
      std::size_t at = 0;
      ((seen[at++] |= sample.op.as<Ops>() != nullptr), ...);
    }
  }
  const std::array<std::string, sizeof...(Ops)> names{testing::internal::GetTypeName<Ops>()...};
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < seen.size(); ++i)
    if (!seen[i]) missing.push_back(names[i]);
  return missing;
}

TEST(EveryOp, ExecutesWhatItsRuleAndItsRowPredict) {
  int total = 0;
  for (const Case& entry : all_cases().list) {
    Draw draw = draw_for(entry);
    std::string fault;
    for (int i = 0; i < draws_of(entry) && fault.empty(); ++i, ++total) {
      try {
        Sample sample;
        const Graph graph = draw_graph(entry, draw, sample);
        fault = first_fault(entry.row, sample, graph);
      } catch (const std::exception& error) {
        fault = error.what();
      }
      EXPECT_TRUE(fault.empty()) << entry.row.op << ", draw " << i << ":\n" << fault;
    }
  }
  EXPECT_GE(total, 5000);
  RecordProperty("cases", total);
}

TEST(EveryOp, HasACase) { EXPECT_EQ(uncovered(BuiltinOps{}, all_cases()), std::vector<std::string>{}); }

TEST(EveryOp, WouldBeMissedWithoutACase) {
  Cases cases;
  add_resize_cases(cases);
  EXPECT_EQ(uncovered(OpList<Upsample, Softmax>{}, cases), std::vector<std::string>{"flopwise::Softmax"});
}

TEST(EveryOp, IsInTheDocs) {
  const std::string path = FLOPWISE_SOURCE_DIR "/docs/reference/ops.md";
  std::ifstream file(path);
  const std::string page(std::istreambuf_iterator<char>(file), {});
  const std::string marker = "<!-- generated -->\n";
  ASSERT_NE(page.find(marker), std::string::npos);
  const std::string expected = page.substr(0, page.find(marker)) + marker + tables_of(all_cases());
  if (std::getenv("FLOPWISE_UPDATE_DOCS") != nullptr)
    std::ofstream(path) << expected;
  else
    EXPECT_EQ(page, expected) << "./dev docs rewrites the page";
}

}  // namespace
}  // namespace op_cases
