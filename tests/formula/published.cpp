// Formulas of others' files, against plain imports of them at other sizes.
#include <gmock/gmock.h>

#include <filesystem>
#include <flopwise/import/formula.hpp>
#include <map>
#include <random>
#include <set>
#include <string>

#include "support/paths.hpp"

namespace published_formula_test {
namespace {

using namespace flopwise;

std::set<std::string> symbols_in(const ImportedFormula& found) {
  std::set<std::string> names;
  for (const SymbolicShape& input : found.inputs)
    for (const Expr& size : input.shape)
      for (const std::string& name : symbols(size)) names.insert(name);
  return names;
}

/// Compares at up to `wanted` random sizes that meet the formula's requirements, and gives their number.
int compare_with_counts(const std::filesystem::path& file, const ImportedFormula& found, int wanted) {
  constexpr Dim sizes[] = {1, 3, 5, 7, 12, 33, 50, 96, 97, 160};
  std::mt19937 random(11);
  int compared = 0;
  for (int attempt = 0; attempt < 200 && compared < wanted; ++attempt) {
    std::vector<Binding> bindings;
    for (const std::string& name : symbols_in(found)) bindings.push_back({name, sizes[random() % std::size(sizes)]});
    Count flops;
    try {
      flops = evaluate(found.flops, bindings);
    } catch (const Error&) {
      continue;
    }
    ImportOptions options;
    for (const SymbolicShape& input : found.inputs) {
      options.inputs.push_back({input.name, {}});
      for (const Expr& size : input.shape) options.inputs.back().shape.push_back(evaluate(size, bindings).to_int64());
    }
    const Total total = import_model(file, options).total();
    EXPECT_EQ(flops, total.flops()) << file;
    EXPECT_EQ(evaluate(found.macs, bindings), total.macs) << file;
    EXPECT_EQ(evaluate(found.params, bindings), total.params) << file;
    ++compared;
  }
  return compared;
}

TEST(PublishedFormulas, EveryReferenceFileWithAnOpenAxisHasOne) {
  SKIP_WITHOUT_REFERENCE();
  int with_symbols = 0;
  for (const char* folder : {"onnx", "tensorflow"})
    for (const auto& entry : std::filesystem::directory_iterator(support::reference_dir / folder)) {
      const std::filesystem::path& file = entry.path();
      if (file.filename() == "expected.json" || file.stem().has_extension()) continue;
      SCOPED_TRACE(file);
      const ImportedFormula found = import_formula(file);
      if (symbols_in(found).empty()) continue;
      ++with_symbols;
      EXPECT_EQ(compare_with_counts(file, found, 3), 3);
    }
  EXPECT_GE(with_symbols, 40);
}

// Nearly every mapping of an ONNX op meets a symbol here.
TEST(PublishedFormulas, ThoseOfOnnxsNodeTestsAreExactOrNameANode) {
  SKIP_WITHOUT_ONNX_TESTDATA();
  int exact = 0;
  for (const auto& entry : std::filesystem::directory_iterator(support::onnx_testdata_dir / "node")) {
    const std::filesystem::path file = entry.path() / "model.onnx";
    const auto graph = try_import_model(file);
    if (!graph || !graph->total().complete || graph->inputs().empty()) continue;
    const Shape<>& first = graph->tensor(graph->inputs()[0].tensor).spec.shape;
    if (first.rank() == 0) continue;
    // The last size of the first input becomes a symbol wherever an input has it.
    FormulaOptions options;
    for (const Port& port : graph->inputs()) {
      options.inputs.push_back({port.name, {}});
      for (const Dim size : graph->tensor(port.tensor).spec.shape)
        options.inputs.back().shape.push_back(size == first[-1] ? symbol("n") : Expr(size));
    }
    try {
      exact += compare_with_counts(file, import_formula(file, options), 2) > 0 ? 1 : 0;
    } catch (const Error& error) {
      EXPECT_THAT(error.message(), testing::HasSubstr("node '")) << file;
    }
  }
  EXPECT_GE(exact, 500);
}

}  // namespace
}  // namespace published_formula_test
