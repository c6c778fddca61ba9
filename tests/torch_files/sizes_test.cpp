// Expressions against Python's own answers, and views against PyTorch's rule for them.
#include <flopwise/import/torch/pt2/aliasing.hpp>
#include <flopwise/import/torch/pt2/expression.hpp>

#include "torch_files/fixtures.hpp"

namespace torch_files {

namespace pt2 = flopwise::detail::aten::pt2;

Dim at_seven(const std::string& text) {
  return pt2::evaluate_expression(text, [](std::string_view) { return 7; }).integer().sample();
}

TEST(TorchSizes, FollowPython) {
  const std::pair<const char*, Dim> cases[] = {
      {"Add(FloorDiv(Add(Symbol('s0', positive=True, integer=True), Integer(-10)), Integer(2)), Integer(9))", 7},
      {"TruncToInt(Mul(Float('-1.5', precision=53), ToFloat(Symbol('s0'))))", -10},
      {"CeilToInt(IntTrueDiv(Symbol('s0'), Integer(2)))", 4},
      {"Max(Integer(1), Integer(9), Pow(Symbol('s0'), Integer(2)))", 49},
      {"PythonMod(Integer(-3), Symbol('s0'))", 4},
      {"CeilDiv(s0, 3) + s0 // -2", -1},
      {"20 - s0 - 2*3**2 % 5", 10},
      {"-s0**2", -49},
      {"round(2.5) + round(s0 / 2) + math.floor(1e-1*s0*10)", 13},
      {"(L['x'].size()[2] % 2) != 0 and not s0 >= 8", 1},
      {"StrictLessThan(Symbol('s0'), Integer(7))", 0},
      {"GreaterThan(Symbol('s0'), Integer(7))", 1},
  };
  for (const auto& [text, value] : cases) EXPECT_EQ(at_seven(text), value) << text;
  for (const char* text : {"", "s0 +", "(s0", "s0 s0", "Gamma(s0)", "1.2.3"})
    EXPECT_THROW(at_seven(text), flopwise::detail::Uncountable) << text;
  for (const char* text : {"s0 // 0", "s0 / 0", "s0**63", "1**99999999999", "FloorDiv(s0)"})
    EXPECT_THROW(at_seven(text), Error) << text;
}

TEST(TorchSizes, TellWhetherAReshapeIsAView) {
  const pt2::Strided whole{{2, 3, 4}, {12, 4, 1}}, turned{{3, 2, 4}, {4, 12, 1}}, sliced{{2, 3, 2}, {12, 4, 1}};
  EXPECT_TRUE(pt2::is_reshapable(whole, {4, 1, 6}));
  EXPECT_TRUE(pt2::is_reshapable(turned, {3, 2, 2, 2}));
  EXPECT_FALSE(pt2::is_reshapable(turned, {3, 8}));
  EXPECT_TRUE(pt2::is_reshapable(sliced, {6, 2}));
  EXPECT_FALSE(pt2::is_reshapable(sliced, {2, 6}));
  EXPECT_FALSE(pt2::is_reshapable({{3, 4}, {0, 1}}, {12}));
}

}  // namespace torch_files
