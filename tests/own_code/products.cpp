// One layer gives one count, however its product is written.
#include <functional>
#include <unsupported/Eigen/CXX11/Tensor>
#include <unsupported/Eigen/SpecialFunctions>

#include "data.hpp"

namespace own_code::products {
namespace {

// Each computes w x + b, for x with one sample in each column.
using Form = Matrix (*)(const Matrix& w, const Matrix& x, const Vector& b);

Matrix by_loops(const Matrix& w, const Matrix& x, const Vector& b, const std::function<Tracked(Dim)>& start,
                bool biased) {
  Matrix y(w.rows(), x.cols());
  for (Dim sample = 0; sample < x.cols(); ++sample) {
    for (Dim row = 0; row < w.rows(); ++row) {
      Tracked sum = start(row);
      for (Dim k = 0; k < w.cols(); ++k) sum += w(row, k) * x(k, sample);
      y(row, sample) = biased ? sum : sum + b[row];
    }
  }
  return y;
}

std::vector<std::pair<const char*, Form>> forms() {
  using M = const Matrix&;
  using V = const Vector&;
  return {
      {"product", [](M w, M x, V b) -> Matrix { return (w * x).colwise() + b; }},
      {"lazy", [](M w, M x, V b) -> Matrix { return w.lazyProduct(x).colwise() + b; }},
      {"onto the bias",
       [](M w, M x, V b) {
         Matrix y = b.replicate(1, x.cols());
         y.noalias() += w * x;
         return y;
       }},
      {"subtracted",
       [](M w, M x, V b) {
         Matrix y = b.replicate(1, x.cols());
         y.noalias() -= w * -x;
         return y;
       }},
      {"by columns",
       [](M w, M x, V b) {
         Matrix y(w.rows(), x.cols());
         for (Dim i = 0; i < x.cols(); ++i) y.col(i) = w * x.col(i) + b;
         return y;
       }},
      {"by columns, row-major",
       [](M w, M x, V b) {
         const Matrix rows = w.transpose();
         Matrix y = b.replicate(1, x.cols());
         for (Dim i = 0; i < x.cols(); ++i) y.col(i).noalias() += rows.transpose() * x.col(i);
         return y;
       }},
      {"by columns, of an expression",
       [](M w, M x, V b) {
         if (w.cols() == 1)
           return Matrix((w * x).colwise() + b);  // one use does not show Eigen's factor for what it is
         const Eigen::MatrixXf stored = w.cast<float>();
         Matrix y(w.rows(), x.cols());
         for (Dim i = 0; i < x.cols(); ++i) y.col(i) = stored.cast<Tracked>() * x.col(i) + b;
         return y;
       }},
      {"dot products",
       [](M w, M x, V b) -> Matrix {
         return Matrix::NullaryExpr(w.rows(), x.cols(), [&](Dim i, Dim j) { return w.row(i).dot(x.col(j)) + b[i]; });
       }},
      {"scaled columns",
       [](M w, M x, V b) {
         Matrix y = Matrix::Zero(w.rows(), x.cols());
         for (Dim k = 0; k < w.cols(); ++k) y.noalias() += w.col(k) * x.row(k);
         return Matrix(y.colwise() + b);
       }},
      {"tensor contraction",
       [](M w, M x, V b) -> Matrix {
         using View = Eigen::TensorMap<const Eigen::Tensor<Tracked, 2>>;
         const std::array axes{Eigen::IndexPair<int>(1, 0)};
         const Eigen::Tensor<Tracked, 2> y =
             View(w.data(), w.rows(), w.cols()).contract(View(x.data(), x.rows(), x.cols()), axes);
         return Eigen::Map<const Matrix>(y.data(), w.rows(), x.cols()).colwise() + b;
       }},
      {"loops from 0",
       [](M w, M x, V b) {
         return by_loops(
             w, x, b, [](Dim) { return 0; }, false);
       }},
      {"loops from 0.0F",
       [](M w, M x, V b) {
         return by_loops(
             w, x, b, [](Dim) { return 0.0F; }, false);
       }},
      {"loops from {}",
       [](M w, M x, V b) {
         return by_loops(
             w, x, b, [](Dim) { return Tracked{}; }, false);
       }},
      {"loops from the bias",
       [](M w, M x, V b) {
         return by_loops(
             w, x, b, [&](Dim i) { return b[i]; }, true);
       }},
  };
}

// The sizes reach Eigen's lazy, matrix-vector and blocked products, with and without remainders.
TEST(OwnCode, GivesOneCountForEveryFormOfAProduct) {
  const std::vector<std::array<Dim, 3>> sizes{{1, 1, 1},   {3, 2, 1},   {4, 3, 2},   {1, 40, 1},  {17, 9, 5},
                                              {9, 129, 1}, {5, 258, 2}, {30, 1, 30}, {9, 1100, 7}};
  for (const auto& size : sizes) {
    const Dim rows = size[0];
    const Dim depth = size[1];
    const Dim samples = size[2];
    const Matrix w = values(rows, depth, 1);
    const Matrix x = values(depth, samples, 2);
    const Vector b = values(rows, 1, 3);
    const Eigen::MatrixXd expected = w.cast<double>().lazyProduct(x.cast<double>()).colwise() + b.cast<double>();
    // Each output takes depth - 1 additions, and one for the bias.
    const ArithmeticCounts work{.macs = rows * depth * samples, .additions = rows * depth * samples};
    for (const auto& form : forms()) {
      SCOPED_TRACE(std::string(form.first) + " at " + to_string(Shape{rows, depth, samples}));
      Matrix y;
      const auto code = [&] { y = form.second(w, x, b); };
      const CodeCheck check = check_code(code, Linear(rows), Shape{samples, depth});
      EXPECT_EQ(check.message(), "");
      EXPECT_TRUE(check.executed() == work);
      EXPECT_TRUE(y.cast<double>() == expected);
      EXPECT_TRUE(depth < 3 || count_regions(code).total() == work) << count_regions(code);
    }
  }
}

TEST(OwnCode, CountsFixedSizeProducts) {
  const Eigen::Matrix<Tracked, 6, 7> w = values(6, 7);
  const Eigen::Vector<Tracked, 7> x = values(7);
  const auto code = [&] { static_cast<void>((w * x).eval()); };
  EXPECT_EQ(check_code(code, Linear(6, {.bias = false}), Shape{1, 7}).message(), "");
  EXPECT_TRUE((count_regions(code).total() == ArithmeticCounts{.macs = 6 * 7, .additions = 6 * 6}));
}

TEST(OwnCode, TakesWeightsThatAreConvertedOnTheWayAsData) {
  const Eigen::MatrixXi weight = Eigen::MatrixXi::Identity(20, 30);
  const Eigen::VectorXf bias = Eigen::VectorXf::Zero(20);
  const Eigen::VectorXi gain = Eigen::VectorXi::Ones(20);
  const Vector x = values(30);
  const auto code = [&] {
    const Vector y = weight.cast<Tracked>() * x;
    static_cast<void>((y.cwiseProduct(gain.cast<Tracked>()).eval(), (y + bias.cast<Tracked>()).eval()));
  };
  EXPECT_TRUE(
      (count_regions(code).total() == ArithmeticCounts{.macs = 20 * 30, .multiplies = 20, .additions = 20 * 30}));
}

TEST(OwnCode, TakesZerosThatWereMadeBeforeAsData) {
  const Matrix w = values(8, 8);
  const Vector x = values(8);
  const Vector bias = Vector::Zero(8);
  const auto code = [&] { static_cast<void>(Vector(w * x + bias)); };
  EXPECT_EQ(check_code(code, Linear(8), Shape{1, 8}).message(), "");
  EXPECT_FALSE(check_code(code, Linear(8, {.bias = false}), Shape{1, 8}).ok());
}

TEST(OwnCode, CountsWeightsThatAreComputedAsIntegers) {
  const Vector x = values(16);
  const RegionCounts counts = count_regions([&] {
    Tracked sum = 0;
    for (int i = 0; i < 16; ++i) sum += Tracked(i % 3 - 1) * x[i];
  });
  EXPECT_TRUE((counts.total() == ArithmeticCounts{.macs = 16, .additions = 15})) << counts;
}

// Eigen scales each block of the sums, so a long product takes more multiplies than one for each result.
TEST(OwnCode, TakesTheScaleOfAProductForNoMac) {
  for (const Dim depth : {30, 2000}) {
    const Matrix a = values(9, depth);
    const Matrix b = values(depth, 8);
    const auto outside = [&] { static_cast<void>(Matrix(Tracked(0.5) * (a * b))); };
    const auto inside = [&] { static_cast<void>(Matrix(a * (Tracked(0.5) * b))); };
    const Sequential model{Linear(8, {.bias = false}), Scale{0.5}};
    for (const CodeCheck& check :
         {check_code(outside, model, Shape{9, depth}), check_code(inside, model, Shape{9, depth})}) {
      EXPECT_EQ(check.executed().macs, 9 * depth * 8);
      EXPECT_TRUE(check.ok() || depth > 30) << check;
    }
  }
}

TEST(OwnCode, TakesEigensSigmoidAndTensorReductions) {
  const Matrix x = values(5, 7);
  const auto code = [&] {
    const Matrix gates = x.array().logistic();
    const Eigen::TensorMap<const Eigen::Tensor<Tracked, 2>> view(gates.data(), 5, 7);
    const Eigen::Tensor<Tracked, 1> means = view.mean(std::array{1});
  };
  EXPECT_EQ(check_code(code, Sequential{Sigmoid{}, ReduceMean(1)}, Shape{5, 7}).message(), "");
}

TEST(OwnCode, TakesAMaskThatIsAddedAsData) {
  const Vector x = values(8);
  Vector mask = Vector::Zero(8);
  mask.tail(4).setConstant(-1e9F);
  const auto model = [](auto a, auto b) { return (a + b) | ReduceMax(0); };
  EXPECT_EQ(check_code([&] { (x + mask).maxCoeff(); }, model, Shape{8}, Shape{8}).message(), "");
}

// ReLU and Clip give back the very zeros and ones that they compare with.
TEST(OwnCode, TakesALiteralThatWasPickedAsData) {
  const auto model = [](auto x) {
    const auto y = x | Linear(24, {.bias = false});
    return ((x | ReLU{}) + y) + (x | Clip{0, 1}) * y;
  };
  const Matrix w = values(24, 24);
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Vector x = values(24, 1, seed);
    const auto code = [&] {
      const Vector y = w * x;
      const Vector gate = x.cwiseMax(0).cwiseMin(1);
      static_cast<void>(Vector(x.cwiseMax(0) + y + gate.cwiseProduct(y)));
    };
    EXPECT_EQ(check_code(code, model, Shape{1, 24}).message(), "") << seed;
  }
}

TEST(OwnCode, CountsAHandWrittenClipAndMaskWhateverTheirInput) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Vector x = values(16, 1, seed);
    const RegionCounts counts = count_regions([&] {
      for (const Tracked& value : x) static_cast<void>((value > 1 ? Tracked(1) : value) * value);
      const Vector mask = (x.array() > 0).select(Vector::Ones(16), Vector::Zero(16));
      static_cast<void>(Vector(mask.cwiseProduct(x)));
    });
    EXPECT_TRUE((counts.total() == ArithmeticCounts{.multiplies = 32, .compares = 32})) << counts;
  }
}

TEST(OwnCode, LetsAReductionStartFromItsNeutralElementOrItsFirstTerm) {
  const Vector x = values(12);
  const auto eigen = [&] {
    const Vector e = (x.array() - x.maxCoeff()).exp();
    static_cast<void>(Vector(e / e.sum()));
  };
  const auto loops = [&] {
    Tracked largest = -1e30F;
    Tracked sum = 0;
    Vector e(x.size());
    for (const Tracked& value : x) largest = std::max(largest, value);
    for (Dim i = 0; i < x.size(); ++i) sum += e[i] = exp(x[i] - largest);
    e /= sum;
  };
  const ArithmeticCounts work{.additions = 12 + 11, .divides = 12, .compares = 11, .transcendentals = 12};
  for (const CodeCheck& check :
       {check_code(eigen, Softmax{}, Shape{1, 12}), check_code(loops, Softmax{}, Shape{1, 12})}) {
    EXPECT_EQ(check.message(), "");
    EXPECT_TRUE(check.executed() == work);
  }
}

TEST(OwnCode, AgreesOnAHandWrittenReluWhateverItsInput) {
  const auto model = [](auto x) { return ((x | ReLU{}) + x) | Reduce{Reduction::sum}; };
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Vector x = values(16, 1, seed);
    const auto code = [&] {
      Tracked sum = 0;
      for (const Tracked& value : x) sum += (value > 0 ? value : Tracked(0)) + value;
    };
    EXPECT_EQ(check_code(code, model, Shape{16}).message(), "") << seed;
  }
}

// These sums of products are no MACs to the cost rules.
TEST(OwnCode, LeavesItToTheDescriptionWhichProductsAreMacs) {
  const Vector x = values(32);
  const Vector gain = values(32, 1, 2);
  const auto code = [&] { static_cast<void>(Vector(x.cwiseProduct(gain) * (1 / sqrt(x.squaredNorm() / 32 + 1e-6)))); };
  const CodeCheck check = check_code(code, RMSNorm{}, Shape{1, 32});
  EXPECT_EQ(check.message(), "");
  EXPECT_EQ(check.executed().macs, 0);
  EXPECT_EQ(check.executed().multiplies, 3 * 32);
}

template <class S>
Operations operations_of_erf() {
  Eigen::ArrayX<S> x = Eigen::ArrayX<S>::Constant(5, 0.5);
  const Operations done = count_operations([&] { x = x.erf().erfc(); });
  EXPECT_DOUBLE_EQ(static_cast<double>(x[4]), std::erfc(std::erf(0.5)));
  return done;
}

template <class S>
Operations operations_of_c_functions() {
  S x = 8;
  const Operations done = count_operations([&] {
    x = fma(fmin(fmax(cbrt(x), S(-1)), S(5)), hypot(S(3), S(4)), fabs(-log10(S(100))) + nearbyint(exp2(S(0.1))));
  });
  EXPECT_DOUBLE_EQ(static_cast<double>(x), 2 * 5 + 2 + 1);
  return done;
}

TEST(CountingScalar, HasTheFunctionsOfC) {
  const Operations expected{.adds = 2, .multiplies = 1, .compares = 2, .transcendentals = 4};
  EXPECT_EQ(operations_of_c_functions<Counted>(), expected);
  EXPECT_EQ(operations_of_c_functions<Tracked>(), expected);
}

TEST(CountingScalar, TakesEigensErfAsOneFunction) {
  EXPECT_EQ(operations_of_erf<Counted>(), Operations{.transcendentals = 10});
  EXPECT_EQ(operations_of_erf<Tracked>(), Operations{.transcendentals = 10});
}

}  // namespace
}  // namespace own_code::products
