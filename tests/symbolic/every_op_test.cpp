// Every op of the library, on the random cases that its kernel is tested with, with symbols for its inputs' sizes.
#include <map>

#include "agreement.hpp"
#include "kernels/cases/all.hpp"

namespace {

using namespace flopwise;

Cost cost_of_op(const AnyOp& op, const std::vector<TensorSpec<>>& inputs) {
  GraphBuilder builder;
  std::vector<TensorId> ids;
  for (const TensorSpec<>& spec : inputs) ids.push_back(builder.add_input("input", spec));
  static_cast<void>(builder.add(op, ids).value());
  return builder.graph().total();
}

Formula formula_of_op(const AnyOp& any, const std::vector<TensorSpec<Expr>>& inputs) {
  detail::FormulaRecorder recorder;
  const std::vector<detail::NoId> ids(inputs.size());
  const auto apply = [&](const auto& op) { detail::apply_op(recorder, op, inputs, ids); };
  EXPECT_TRUE(visit_op(BuiltinOps{}, Node{.op = any}, apply)) << any.name();
  return std::move(recorder).finish();
}

// The length of index tuples decides the output's rank, so it cannot be a symbol.
bool decides_rank(const op_cases::Sample& sample, std::size_t input, int axis) {
  const auto* gather = sample.op.as<Gather>();
  const auto* scatter = sample.op.as<Scatter>();
  const bool tuples = (gather != nullptr && gather->indexing == Indexing::tuples) ||
                      (scatter != nullptr && scatter->indexing == Indexing::tuples);
  return tuples && input == 1 && axis == sample.inputs[1].rank() - 1;
}

// With `tied`, axes of one size share a symbol, so that most other sizes are accepted too; else most are refused.
void compare_op(const op_cases::Sample& sample, bool tied, op_cases::Draw& draw) {
  std::map<std::string, Dim> sizes;
  std::vector<TensorSpec<Expr>> unknown;
  for (const TensorSpec<>& spec : sample.inputs) {
    unknown.push_back(spec.with(Shape<Expr>::generate(spec.rank(), [&](int axis) {
      if (decides_rank(sample, unknown.size(), axis)) return Expr(spec.shape[axis]);
      const std::string name = "n" + std::to_string(tied ? spec.shape[axis] : std::ssize(sizes));
      sizes[name] = spec.shape[axis];
      return symbol(name);
    })));
  }
  const Formula closed = formula_of_op(sample.op, unknown);
  for (int round = 0; round < 3; ++round) {
    std::vector<Binding> bindings;
    for (const auto& [name, size] : sizes)
      bindings.push_back({name, round > 0 && draw.flag() ? draw.size(0, 40) : size});
    std::vector<TensorSpec<>> inputs;
    std::string shapes;
    for (const TensorSpec<Expr>& spec : unknown) {
      inputs.push_back(spec.with(
          Shape<>::generate(spec.rank(), [&](int axis) { return evaluate(spec.shape[axis], bindings).to_int64(); })));
      shapes += " " + to_string(inputs.back().shape);
    }
    const std::string found = agreement::outcome([&] { return evaluate(closed, bindings); });
    // An einsum that broadcasts a symbol has another plan, and its formula says so.
    if (found.starts_with("refused: Einsum: in a formula only a written 1") && shapes.find('1') != std::string::npos)
      continue;
    ASSERT_EQ(found, agreement::outcome([&] { return cost_of_op(sample.op, inputs); })) << "inputs" << shapes;
  }
}

TEST(Formula, EveryOpAgreesWithCost) {
  for (const op_cases::Case& entry : op_cases::all_cases().list) {
    SCOPED_TRACE(entry.row.op);
    op_cases::Draw draw(1);
    const int wanted = entry.section.find("unctions of") != std::string::npos ? 2 : 12;
    int compared = 0;
    for (int tries = 0; compared < wanted && tries < 1000; ++tries) {
      const op_cases::Sample sample = entry.draw(draw);
      if (agreement::refused(agreement::outcome([&] { return cost_of_op(sample.op, sample.inputs); }))) continue;
      EXPECT_NO_THROW(compare_op(sample, ++compared % 2 == 0, draw));
    }
    EXPECT_EQ(compared, wanted);
  }
}

}  // namespace
