// The description side of a check, for every op.
#include "data.hpp"
#include "kernels/cases/all.hpp"

namespace own_code::every_op {
namespace {

TEST(CodeCheck, MeasuresEveryOpAsItsRuleCountsIt) {
  const auto spare = [] { static_cast<void>(Tracked(2) / 3); };
  for (const op_cases::Case& entry : op_cases::all_cases().list) {
    op_cases::Draw draw(1);
    for (int accepted = 0; accepted < 3;) {
      const op_cases::Sample sample = entry.draw(draw);
      GraphBuilder builder;
      std::vector<TensorId> inputs;
      for (const TensorSpec<>& spec : sample.inputs) inputs.push_back(builder.add_input("input", spec));
      if (!builder.add(sample.op, inputs)) continue;
      ++accepted;
      const Cost counted = builder.graph().total();
      const CodeCheck check = check_code(spare, builder.graph());
      EXPECT_THAT(check.message(), testing::Not(testing::HasSubstr("kernel"))) << entry.row.op;
      EXPECT_EQ(check.described().macs, counted.macs) << entry.row.op;
      // The running product starts from a one.
      if (entry.row.op.find("Prod") == std::string::npos) {
        EXPECT_EQ(check.described().multiplies, counted.multiplies) << entry.row.op;
      }
    }
  }
}

}  // namespace
}  // namespace own_code::every_op
