// Count, sizes and shapes.
#include <random>
#include <sstream>

#include "helpers.hpp"

namespace {

using namespace core_tests;
using namespace flopwise;
using testing::HasSubstr;

__extension__ using Native = __int128;

Count from_native(Native value) {
  return Count(static_cast<Dim>(value >> 64)) * (Count(UINT64_MAX) + 1) + static_cast<std::uint64_t>(value);
}

TEST(Count, AgreesWithTheCompilersIntegers) {
  std::mt19937_64 random(7);
  const auto draw = [&] {
    return (Native{static_cast<Dim>(random())} * (Native{1} << 64) + random()) >> random() % 128;
  };
  for (int i = 0; i < 5000; ++i) {
    const Native a = draw();
    const Native b = draw();
    const Count x = from_native(a);
    const Count y = from_native(b);
    Native native = 0;
    Count result;
    const auto agrees = [&](bool overflow, bool native_overflow) {
      return overflow == native_overflow && (overflow || result == from_native(native));
    };
    ASSERT_TRUE(agrees(sum_overflows(x, y, result), __builtin_add_overflow(a, b, &native)));
    ASSERT_TRUE(agrees(difference_overflows(x, y, result), __builtin_sub_overflow(a, b, &native)));
    ASSERT_TRUE(agrees(product_overflows(x, y, result), __builtin_mul_overflow(a, b, &native)));
    ASSERT_EQ(x < y, a < b);
    ASSERT_EQ(x.to_double(), static_cast<double>(a));
    if (b == 0) continue;
    ASSERT_EQ(x / y, from_native(a / b));
    ASSERT_EQ(x % y, from_native(a % b));
  }
}

struct Computed {
  detail::Narrow narrow;
  detail::Wide wide;
};

// A random expression of the kind that a cost rule may hold, in both number types.
Computed random_expression(std::mt19937_64& random, int depth) {
  const auto kind = random() % 8;
  if (depth == 0 || kind == 0) {
    const auto bits = static_cast<Dim>(random() >> (random() % 4 == 0 ? 0 : 1));
    const Dim size = bits >> (random() % 2 == 0 ? random() % 64 : 52);
    return {size, size};
  }
  const Computed a = random_expression(random, depth - 1);
  if (kind == 1) return {ceil_div(a.narrow, 3), ceil_div(a.wide, 3)};
  if (kind == 2) {
    const auto type = random() % 2 == 0 ? ElementType::int4 : ElementType::float64;
    return {detail::bytes_of(a.narrow, type), detail::bytes_of(a.wide, type)};
  }
  const Computed b = random_expression(random, depth - 1);
  if (kind == 3) return {a.narrow - b.narrow, a.wide - b.wide};
  if (kind < 6) return {a.narrow + b.narrow, a.wide + b.wide};
  return {a.narrow * b.narrow, a.wide * b.wide};
}

TEST(NarrowNumber, IsExactWheneverItsBoundIsBelowTheLimit) {
  std::mt19937_64 random(11);
  int trusted = 0;
  for (int i = 0; i < 30000; ++i) {
    const auto [narrow, wide] = random_expression(random, 1 + i % 4);
    if (narrow.bound() >= detail::Narrow::limit || wide.overflow != 0) continue;
    ++trusted;
    ASSERT_EQ(Count(narrow.value()), wide.value) << i;
    ASSERT_LE(wide.value, Count(narrow.bound()) * detail::Narrow::most_terms) << i;
  }
  EXPECT_GT(trusted, 10000);
  EXPECT_LT(trusted, 25000);
}

TEST(NarrowNumber, OfVeryManyTermsCannotWrapUnseen) {
  detail::Narrow sum = Dim{1} << 50;
  for (int doubling = 0; doubling < 14; ++doubling) sum += sum;
  EXPECT_EQ(sum.value(), 0U);
  EXPECT_GE(sum.bound(), detail::Narrow::limit);
}

TEST(Count, PrintsAndFailsAtItsLimits) {
  const Count lowest = Count(INT64_MIN) * (Count(UINT64_MAX) + 1);
  std::ostringstream out;
  out << lowest << ' ' << -(lowest + 1) << ' ' << Count(1'000'000'000'000'000'000) * 100 + 7;
  EXPECT_EQ(out.str(),
            "-170141183460469231731687303715884105728 170141183460469231731687303715884105727 100000000000000000007");
  EXPECT_THAT(error_of([&] { return lowest - 1; }), HasSubstr("128 bits"));
  EXPECT_THAT(error_of([&] { return lowest / -1; }), HasSubstr("128 bits"));
  EXPECT_THAT(error_of([] { return Count(1) / 0; }), HasSubstr("zero"));
  EXPECT_THAT(error_of([] { return (Count(INT64_MAX) + 1).to_int64(); }), HasSubstr("64 bits"));
}

static_assert(floor_div(7, 2) == 3 && floor_div(-7, 2) == -4 && floor_div(INT64_MIN, -1) == 0 && floor_div(1, 0) == 0);
static_assert(ceil_div(7, 2) == 4 && ceil_div(-7, 2) == -3 && ceil_div(INT64_MAX, 2) == Dim{1} << 62);
// torchvision's _make_divisible gives these.
static_assert(make_divisible(3) == 8 && make_divisible(9) == 16 && make_divisible(11) == 16 &&
              make_divisible(17) == 16 && make_divisible(18) == 24 && make_divisible(35) == 32 &&
              make_divisible(36) == 40);

static_assert(Shape{}.rank() == 0 && Shape{}.elements() == 1 && Shape{2, 3, 5}[-1] == 5);
static_assert(Shape{2, 3, 5, 7}.elements(1, 3) == 3 * 5 && Shape{2, 3} != Shape{2, 3, 1});
static_assert(Shape{0, 5}.possible() && !Shape{-2, -3}.possible() && !Shape{0, Dim{1} << 40, Dim{1} << 40}.possible());
static_assert(Extents<dynamic, 3, dynamic>{2, std::size_t{5}}.shape() == Shape{2, 3, 5});
static_assert(Factor(1.0 / 3).denominator == 3 && Factor(0.1F).denominator == 10 && Factor(2.5).numerator == 5);

TEST(Shape, CountsItsElementsAtEveryRankAndWidth) {
  for (int rank = 1; rank <= max_rank; ++rank) {
    for (int bits = 1; bits < 64; ++bits) {
      const Dim size = INT64_MAX >> (63 - bits);
      const Shape<> shape(std::vector<Dim>(static_cast<std::size_t>(rank), size));
      Native elements = 1;
      for (int axis = 0; axis < rank && elements <= INT64_MAX; ++axis) elements *= size;
      ASSERT_EQ(shape.possible(), elements <= INT64_MAX) << shape;
      ASSERT_TRUE(!shape.possible() || shape.elements() == elements) << shape;
    }
  }
}

TEST(Shape, RefusesAxesThatItLacks) {
  EXPECT_EQ(error_of([] { return Shape{2, 3}[2]; }), "a shape of rank 2 has no axis 2");
  EXPECT_THAT(refusal(ReLU{}, Shape<>(std::vector<int>(9, 1))), HasSubstr("more than 8 axes"));
}

}  // namespace
