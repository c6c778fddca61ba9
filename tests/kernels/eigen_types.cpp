// The counting scalar in users' Eigen code, and Eigen's types as shapes.
#include <thread>
#include <unsupported/Eigen/CXX11/Tensor>

#include "cases/running.hpp"

namespace op_cases {
namespace {

static_assert(std::is_same_v<extents_of<Eigen::Matrix<float, 25, 16>>, Extents<25, 16>>);
static_assert(std::is_same_v<extents_of<Eigen::Array<int, Eigen::Dynamic, 3>>, Extents<dynamic, 3>>);
static_assert(std::is_same_v<extents_of<const Eigen::Map<Eigen::Vector3f>&>, Extents<3, 1>>);
static_assert(std::is_same_v<extents_of<Eigen::TensorFixedSize<float, Eigen::Sizes<2, 3, 4>>>, Extents<2, 3, 4>>);
static_assert(std::is_same_v<extents_of<Eigen::Tensor<float, 2>>, Extents<dynamic, dynamic>>);
static_assert(cost(Linear(2), extents_of<Eigen::Matrix<float, Eigen::Dynamic, 16>>{5}).macs == 5 * 16 * 2);

TEST(EigenShapes, AreReadFromValues) {
  Eigen::MatrixXf matrix = Eigen::MatrixXf::Zero(4, 6);
  EXPECT_EQ(shape_of(matrix), Shape(4, 6));
  EXPECT_EQ(shape_of(matrix.transpose()), Shape(6, 4));
  EXPECT_EQ(shape_of(Eigen::Map<Eigen::ArrayXf>(matrix.data(), 5)), Shape(5, 1));
  EXPECT_EQ(shape_of(Eigen::Tensor<float, 3>(2, 3, 4)), Shape(2, 3, 4));
  EXPECT_EQ(shape_of(Eigen::TensorMap<Eigen::Tensor<float, 4, Eigen::RowMajor>>(matrix.data(), 1, 2, 3, 4)),
            Shape(1, 2, 3, 4));
  EXPECT_EQ(shape_of(Eigen::TensorFixedSize<float, Eigen::Sizes<2, 3>>().setZero()), Shape(2, 3));
  EXPECT_EQ(shape_of(Eigen::Tensor<float, 0>()), Shape<>());
}

TEST(CountingScalar, TalliesEachKindAndComputes) {
  Counted x = 3;
  const Operations done = count_operations([&] { x = std::max<Counted>(sqrt(x * x + 4 * 4) / 2 - 1, 0); });
  EXPECT_EQ(done, (Operations{.adds = 2, .multiplies = 1, .divides = 1, .compares = 1, .transcendentals = 1}));
  EXPECT_EQ(static_cast<double>(x), 1.5);
  EXPECT_EQ(count_operations([&] { x = floor(abs(-x)); }), Operations{});
  EXPECT_EQ(static_cast<int>(x), 1);
}

TEST(CountingScalar, RunsEigenExpressions) {
  const Eigen::MatrixX<Counted> a = Eigen::MatrixX<Counted>::Constant(5, 4, 2);
  const Eigen::MatrixX<Counted> b = Eigen::MatrixX<Counted>::Constant(4, 3, 3);
  Eigen::MatrixX<Counted> c = Eigen::MatrixX<Counted>::Ones(5, 3);
  EXPECT_EQ(count_operations([&] { c += a.lazyProduct(b); }), (Operations{.adds = 5 * 4 * 3, .multiplies = 5 * 4 * 3}));
  EXPECT_EQ(static_cast<double>(c(4, 2)), 1 + 4 * 2 * 3);
  EXPECT_EQ(count_operations([&] { c = (c.array() / 2).tanh().max(0).matrix(); }),
            (Operations{.divides = 15, .compares = 15, .transcendentals = 15}));
}

TEST(CountingScalar, CountsPerThread) {
  const auto multiply = [] { static_cast<void>(Counted(2) * 3); };
  Operations other;
  const Operations own = count_operations([&] { std::thread([&] { other = count_operations(multiply); }).join(); });
  EXPECT_EQ(own, Operations{});
  EXPECT_EQ(other, Operations{.multiplies = 1});
}

}  // namespace
}  // namespace op_cases
