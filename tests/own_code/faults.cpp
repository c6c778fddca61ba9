// What a check says when code and description differ, and the report without a description.
#include <sstream>
#include <thread>

#include "data.hpp"

namespace own_code::faults {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// 40 inputs, a hidden layer, and 10 outputs.
struct Network {
  explicit Network(Dim hidden = 24) : w1(values(hidden, 40)), b1(values(hidden)), w2(values(10, hidden)) {}

  Matrix w1;
  Vector b1;
  Matrix w2;
  Vector b2 = values(10);
  Vector x = values(40);

  [[nodiscard]] Vector body() const {
    const Part part("body");
    return (w1 * x + b1).cwiseMax(0);
  }
  void head(const Vector& hidden) const {
    const Part part("head");
    static_cast<void>(Vector(w2 * hidden + b2));
  }
  void operator()() const { head(body()); }
};

constexpr auto body = scope("body", Sequential{Linear(24), ReLU{}});
constexpr auto head = scope("head", Linear(10));
constexpr Sequential model{body, head};
constexpr Shape input{1, 40};

template <class Printable>
std::string printed(const Printable& result) {
  std::ostringstream out;
  out << result;
  return out.str();
}

TEST(CodeCheck, AgreesPartByPart) {
  const CodeCheck check = check_code(Network(), model, input);
  EXPECT_TRUE(check.ok());
  ASSERT_EQ(check.parts.size(), 2U);
  EXPECT_EQ(check.find("body")->executed.macs, 24 * 40);
  EXPECT_EQ(check.find("head")->executed.macs, 10 * 24);
  EXPECT_EQ(check.find("tail"), nullptr);
  EXPECT_THAT(printed(check), HasSubstr("Every count agrees."));
}

TEST(CodeCheck, CatchesALayerThatTheDescriptionForgot) {
  const Network net;
  const Matrix extra = values(24, 24);
  const auto code = [&] {
    Vector hidden = net.body();
    {
      const Part part("neck");
      hidden = extra * hidden;
    }
    net.head(hidden);
  };
  const CodeCheck check = check_code(code, model, input);
  EXPECT_FALSE(check.ok());
  EXPECT_EQ(check.message(),
            "neck: the description lacks it; MACs: described 0, executed 576; additions: described 0, executed 552\n");
  EXPECT_THAT(printed(check), testing::ContainsRegex("neck +0 +576 +differs"));
}

TEST(CodeCheck, CatchesALayerThatTheCodeForgot) {
  EXPECT_EQ(check_code(Network(), Sequential{body, scope("gate", Tanh{}), head}, input).message(),
            "gate: the code lacks it; transcendentals: described 24, executed 0\n");
}

TEST(CodeCheck, CatchesAForgottenActivationOrBias) {
  EXPECT_EQ(check_code(Network(), Sequential{scope("body", Linear(24)), head}, input).message(),
            "body: compares: described 0, executed 24\n");
  EXPECT_EQ(check_code(Network(), Sequential{body, scope("head", Linear(10, {.bias = false}))}, input).message(),
            "head: additions: described 230, executed 240\n");
}

// The pool's first steps, which are taken off, are as many as the ReLU's comparisons.
TEST(CodeCheck, CatchesAForgottenReluAfterAPool) {
  const Matrix x = values(4, 6);
  const auto code = [&] { static_cast<void>(Matrix(x.colwise().maxCoeff().eval().cwiseMax(0))); };
  EXPECT_EQ(check_code(code, Sequential{MaxPool1D(4), ReLU{}}, Shape{1, 1, 24}).message(), "");
  EXPECT_EQ(check_code(code, MaxPool1D(4), Shape{1, 1, 24}).message(),
            "(top level): compares: described 18, executed 24\n");
}

TEST(CodeCheck, CatchesAResidualThatTheCodeForgotBesideASumFromZero) {
  const Network net;
  const auto code = [&] {
    Vector sum = Vector::Zero(40);
    sum += net.x.cwiseMax(0);
    sum += net.x;
  };
  const auto right = [](auto x) { return (x | ReLU{}) + x; };
  EXPECT_EQ(check_code(code, right, input).message(), "");
  EXPECT_FALSE(check_code(
                   code, [&](auto x) { return right(x) + x; }, input)
                   .ok());
}

TEST(CodeCheck, SaysSoIfAZeroMayBeABiasOrAStart) {
  const Network net;
  const auto code = [&] {
    Vector y(24);
    std::fill(y.begin(), y.end(), 0.0F);
    for (Dim k = 0; k < 40; ++k) y += net.w1.col(k) * net.x[k];
  };
  for (const bool bias : {false, true})
    EXPECT_THAT(check_code(code, Linear(24, {bias}), input).message(), HasSubstr("added to 24 zeros from memset or"));
}

// The 24 multiplies of this SiLU are as many as the MACs that are missing.
TEST(CodeCheck, GivesTheMacsOfCodeThatDiffersInTwoWays) {
  const Network net;
  const auto code = [&] {
    const Vector y = net.w1.leftCols(39) * net.x.head(39) + net.b1;
    static_cast<void>(Vector(y.array() * y.array().logistic()));
  };
  EXPECT_EQ(check_code(code, Sequential{Linear(24), SiLU{}}, input).executed().macs, 24 * 39);
}

TEST(CodeCheck, CatchesAWrongSize) {
  EXPECT_EQ(check_code(Network(25), model, input).message(),
            "body: MACs: described 960, executed 1,000; additions: described 960, executed 1,000; "
            "compares: described 24, executed 25\n"
            "head: MACs: described 240, executed 250; additions: described 240, executed 250\n");
}

// It works out the hidden layer again for each output.
TEST(CodeCheck, CatchesAWastefulKernel) {
  const Network net;
  const auto code = [&] {
    const auto hidden = [&](Dim unit) {
      const Part part("body");
      return std::max<Tracked>(net.w1.row(unit).dot(net.x) + net.b1[unit], 0);
    };
    for (Dim row = 0; row < 10; ++row) {
      const Vector again = Vector::NullaryExpr(24, hidden);
      const Part part("head");
      static_cast<void>(net.w2.row(row).dot(again) + net.b2[row]);
    }
  };
  const CodeCheck check = check_code(code, model, input);
  EXPECT_EQ(check.find("body")->executed.macs, 10 * 24 * 40);
  EXPECT_FALSE(check.find("body")->agrees());
  EXPECT_TRUE(check.find("head")->agrees());
}

TEST(CodeCheck, CountsUnpairedScopesAndRegionsTowardsThePartAroundThem) {
  const Network net;
  const auto code = [&] {
    const Part block("block", 2);
    net();
  };
  const auto finer =
      scope("block", 2, Sequential{scope("body", Sequential{scope("fc", Linear(24)), ReLU{}}), Linear(10)});
  const CodeCheck check = check_code(code, finer, input);
  EXPECT_EQ(check.message(), "");
  EXPECT_EQ(check.find("block2")->executed.macs, 10 * 24);
  EXPECT_EQ(check.find("block2/body")->executed.macs, 24 * 40);

  const Sequential misspelt{body, scope("haed", Linear(11))};
  EXPECT_THAT(check_code(net, misspelt, input).message(),
              HasSubstr("regions without a scope: head; scopes without a region: haed"));
}

struct Cube {
  static constexpr const char* name = "Cube";
  int multiplies = 2;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.multiplies = N(in[0].elements()) * N(multiplies);
  }
};
struct CubeWithKernel : Cube {};

template <class S>
void kernel(const CubeWithKernel& /*op*/, KernelCall<S>& call) {
  call.output(call.input().shape()).array() = call.input().array().cube();
}

TEST(CodeCheck, TakesOpsOfYourOwn) {
  const Vector x = values(5);
  const auto code = [&] { static_cast<void>(x.array().cube().eval()); };
  EXPECT_EQ(check_code(code, Cube{}, Shape{5}).message(), "");
  EXPECT_EQ(check_code(code, CubeWithKernel{}, Shape{5}).message(), "");
  EXPECT_THAT(check_code(code, Cube{3}, Shape{5}).message(),
              HasSubstr("described 15, executed 10; Cube has no kernel"));
  // The code agrees with the kernel, but the budget would be held to the rule.
  EXPECT_THAT(check_code(code, CubeWithKernel{{1}}, Shape{5}).message(),
              HasSubstr("the kernel of Cube differs from its cost rule: multiplies: predicted 5, executed 10"));
}

TEST(CodeCheck, FindsTheKernelOfAnOpThatIsKeptAsAnother) {
  const Vector x = values(12);
  const auto code = [&] { static_cast<void>(std::min_element(x.begin(), x.end())); };
  EXPECT_EQ(check_code(code, ArgMin{}, Shape{1, 12}).message(), "");
}

TEST(CodeCheck, RefusesWorkThatItCannotSee) {
  const auto other_scalar = [] { static_cast<void>(Counted(2) * 3); };
  EXPECT_THAT([&] { return count_regions(other_scalar); },
              ThrowsMessage<Error>(HasSubstr("no arithmetic on flopwise::Tracked")));
  const Network net;
  const auto threaded = [&] {
    net();
    std::thread(net).join();
  };
  EXPECT_THAT([&] { return check_code(threaded, model, input); }, ThrowsMessage<Error>(HasSubstr("another thread")));
  EXPECT_THAT([&] { return check_code({.memory_limit = 1000}, net, model, input); },
              ThrowsMessage<MemoryLimitError>(HasSubstr("body/Linear")));
}

TEST(RegionCounts, ReportWithoutADescription) {
  const Network net;
  const RegionCounts counts = count_regions([&] {
    for (int step = 0; step < 2; ++step) {
      const Part part("net");
      net();
    }
    static_cast<void>(net.x.sum() / 40);
  });
  EXPECT_EQ(counts.total("net").macs, 2 * (24 * 40 + 10 * 24));
  EXPECT_THAT([&] { return counts.total("ne"); }, ThrowsMessage<Error>(HasSubstr("no region \"ne\"")));
  EXPECT_EQ(printed(counts),
            "Region        MACs  multiplies  additions  divides  compares  transcendentals\n"
            "-----------  -----  ----------  ---------  -------  --------  ---------------\n"
            "(top level)      0           0         39        1         0                0\n"
            "net/body     1,920           0      1,920        0        48                0\n"
            "net/head       480           0        480        0         0                0\n"
            "-----------  -----  ----------  ---------  -------  --------  ---------------\n"
            "Total        2,400           0      2,439        1        48                0\n");
}

TEST(RegionCounts, TakeNoGateOrBlendForAMac) {
  const Network net;
  const Vector gate = values(24, 1, 5);
  const RegionCounts counts = count_regions([&] {
    const Vector candidate = net.w1 * net.x + net.b1;
    const Vector gated = candidate + gate.cwiseProduct(net.b1);
    static_cast<void>(Vector(gate.cwiseProduct(gated) + (1 - gate.array()).matrix().cwiseProduct(net.b1)));
  });
  EXPECT_EQ(counts.total().macs, 24 * 40);
  EXPECT_EQ(counts.total().multiplies, 3 * 24);
}

TEST(RegionCounts, CountAProductThatEndsInSeveralSumsOnce) {
  const Vector x = values(10);
  const RegionCounts counts = count_regions([&] {
    const Vector squares = x.cwiseProduct(x);
    for (Dim first = 0; first + 5 <= 10; ++first) static_cast<void>(squares.segment(first, 5).sum());
  });
  EXPECT_EQ(counts.total().macs + counts.total().multiplies, 10);
  EXPECT_GE(counts.total().multiplies, 0);
}

static_assert(std::is_empty_v<Region<float>> && std::is_trivially_destructible_v<Region<float>>);

}  // namespace
}  // namespace own_code::faults
