// The format-neutral parts of importing.
#include <gmock/gmock.h>

#include <functional>
#include <limits>
#include <string>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/lower/fold_arithmetic.hpp"
#include "flopwise/import/lower/order.hpp"
#include "onnx/checks.hpp"

namespace common_tests {

using namespace flopwise;
using namespace flopwise::detail;
using namespace std::string_literals;
using checks::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ModelFormat, IsRecognisedByContent) {
  const std::pair<std::string, ModelFormat> cases[] = {
      {"\x08\x07\x12\x07pytorch\x3a\x00"s, ModelFormat::onnx},
      {"\x08\x07\x12\x00\x1a\x00"s, ModelFormat::onnx},
      {"\x08\x07\x3a\x02\x0a\x00"s, ModelFormat::onnx},
      {"\x08\x01\x12\x84\x01\x0a\x02"s, ModelFormat::tensorflow},
      {"\x0a\x06\x0a\x01x\x12\x01y"s, ModelFormat::tensorflow},
      {"\xef\xbb\xbf# a graph\r\nnode {}", ModelFormat::tensorflow_text},
      {"\n {\"class_name\": \"Sequential\"}", ModelFormat::keras_json},
      {"PK\x03\x04....metadata.json", ModelFormat::keras_archive},
      {"\x1c\0\0\0TFL3"s, ModelFormat::tflite},
      {"\x89HDF\r\n\x1a\n", ModelFormat::keras_hdf5},
  };
  for (const auto& [bytes, format] : cases) EXPECT_EQ(model_format(bytes), format) << bytes;
}

TEST(ModelFormat, NamesWhatAForeignFileIs) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {" \n", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"},
      {"PK\x03\x04....archive/data.pkl", "PyTorch"},
      {"\x80\x02\x8a\x0a", "PyTorch"},
      {"tjgg\x03", "before GGUF"},
      {"<!DOCTYPE html>", "HTML"},
      {"ir_version: 8\n", "text form"},
      {"\x89PNG\r\n\x1a\n", "not an ONNX"},
  };
  for (const auto& entry : cases) EXPECT_THAT(refusal([&] { model_format(entry.first); }), HasSubstr(entry.second));
}

const std::vector<DeclaredInput> tokens{{"ids", {{{-1, "batch"}, {-1, "sequence"}}}},
                                        {"state", {{{2}, {-1, "batch"}, {8}}}}};

TEST(Binding, AShapeBindsItsAxesInTheOtherInputs) {
  const BoundInputs bound = bind_inputs(tokens, {.inputs = {{"", {3, 5}}}});
  EXPECT_THAT(bound.shapes, ElementsAre(Dims{3, 5}, Dims{2, 3, 8}));
  EXPECT_TRUE(bound.notes.empty());
}

TEST(Binding, AnOpenLeadingAxisIsOneAndSaysSo) {
  const BoundInputs bound = bind_inputs(tokens, {.dims = {{"sequence", 7}}});
  EXPECT_THAT(bound.shapes, ElementsAre(Dims{1, 7}, Dims{2, 1, 8}));
  EXPECT_THAT(bound.notes, ElementsAre(HasSubstr("'batch' is dynamic and was taken as 1")));
  EXPECT_THAT(bind_inputs(tokens, {.batch = 4, .dims = {{"sequence", 7}}}).shapes,
              ElementsAre(Dims{4, 7}, Dims{2, 4, 8}));
}

TEST(Binding, ABatchReplacesAFixedOneAndSaysSo) {
  const BoundInputs bound = bind_inputs({{"image", {{{1}, {3}}}}}, {.batch = 8});
  EXPECT_THAT(bound.shapes, ElementsAre(Dims{8, 3}));
  EXPECT_THAT(bound.notes, ElementsAre(HasSubstr("declared as 1x3")));
}

TEST(Binding, AnInputWithValuesNeitherGivesNorTakesTheBatch) {
  EXPECT_THAT(bind_inputs({{"sizes", {{{-1}}}}, {"x", {{{-1}, {4}}}}}, {.values = {{"sizes", {5, 6, 7}}}}).shapes,
              ElementsAre(Dims{3}, Dims{1, 4}));
  EXPECT_THAT(bind_inputs({{"flag", {{{1}}}}, {"x", {{{1}, {4}}}}}, {.batch = 8, .values = {{"flag", {1}}}}).shapes,
              ElementsAre(Dims{1}, Dims{8, 4}));
}

TEST(Binding, MistakesNameTheAxisAndTheFlag) {
  const std::pair<ImportOptions, const char*> cases[] = {
      {{}, "--dim sequence=N"},
      {{.inputs = {{"ids", {3}}}}, "has 2 axes"},
      {{.inputs = {{"ids", {1, 1}}, {"ids", {1, 2}}}}, "twice"},
      {{.inputs = {{"", {1, 1}}, {"", {2, 1, 8}}, {"", {1}}}}, "more shapes"},
      {{.inputs = {{"ids", {3, 5}}}, .batch = 2}, "contradicts"},
      {{.dims = {{"sequence", -1}}}, "negative"},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(refusal([&] { bind_inputs(tokens, entry.first); }), HasSubstr(entry.second));
  EXPECT_THAT(refusal([] { check_dim_names(tokens, {.dims = {{"seq", 1}}}); }), HasSubstr("'batch', 'sequence'"));
}

TEST(Order, ALongReversedChainNeedsNoRecursion) {
  constexpr std::size_t length = 100'000;
  Dependencies chain;
  for (std::size_t node = 0; node < length; ++node) {
    chain.add_node();
    if (node + 1 < length) chain.add_producer(node + 1);
  }
  const auto order = execution_order(chain, [](std::size_t) { return ""s; });
  ASSERT_EQ(order.size(), length);
  EXPECT_TRUE(std::is_sorted(order.rbegin(), order.rend()));
}

// Expected values are Python's and NumPy's.
TEST(Fold, SlicesAsPython) {
  const Constant digits = Constant::list({0, 1, 2, 3, 4});
  const auto sliced = [&](Dim start, Dim end, Dim step) {
    return fold::slice(digits, std::array{clamped_range(5, start, end, step)}).integers;
  };
  constexpr Dim most = std::numeric_limits<Dim>::max(), least = std::numeric_limits<Dim>::min();
  EXPECT_EQ(sliced(1, most, 2), (Dims{1, 3}));
  EXPECT_EQ(sliced(-1, least, -2), (Dims{4, 2, 0}));
  EXPECT_EQ(sliced(most, least, least), (Dims{4}));
  EXPECT_EQ(sliced(3, 1, 1), Dims{});
}

TEST(Fold, DividesAsCOrAsPython) {
  const auto of = [](Binary function) {
    return fold::binary(function, Constant::list({-7, 7}), Constant::scalar(2)).integers;
  };
  EXPECT_EQ(of(Binary::divide), (Dims{-3, 3}));
  EXPECT_EQ(of(Binary::floor_divide), (Dims{-4, 3}));
  EXPECT_EQ(of(Binary::remainder), (Dims{-1, 1}));
  EXPECT_EQ(of(Binary::modulo), (Dims{1, 1}));
  EXPECT_THAT(refusal([] { fold::binary(Binary::divide, Constant::scalar(1), Constant::scalar(0)); }),
              HasSubstr("zero"));
}

TEST(Fold, RoundsFloat32AsARuntimeDoes) {
  // In float64 the product of 10 and float32's 0.7 is 6.9999998.
  const Constant scale = fold::cast(Constant::real(0.7, Constant::Kind::float64), Constant::Kind::float32);
  EXPECT_EQ(fold::binary(Binary::multiply, scale, Constant::real(10)).integer_at(0), 7);
}

TEST(Fold, MovesAndReducesAMatrix) {
  const Constant matrix = fold::reshape(Constant::list({1, 2, 3, 4, 5, 6}), {2, 3});
  EXPECT_EQ(fold::permute(matrix, {1, 0}).integers, (Dims{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(fold::gather(matrix, Constant::list({-1, 0}), 1).integers, (Dims{3, 1, 6, 4}));
  EXPECT_EQ(fold::concat(std::array{&matrix, &matrix}, 1), fold::tile(matrix, {1, 2}));
  EXPECT_EQ(fold::reduce(Binary::multiply, matrix, {0}, false), Constant::list({4, 10, 18}));
  const Constant start = Constant::scalar(10), step = Constant::scalar(-3);
  EXPECT_EQ(fold::range_length(start, Constant::scalar(3), step, Constant::Kind::float64).fixed(), 3);
  EXPECT_EQ(fold::range(start, step, 3), Constant::list({10, 7, 4}));
  EXPECT_THAT(refusal([&] { fold::gather(matrix, Constant::scalar(2), 0); }), HasSubstr("out of range"));
}

}  // namespace common_tests
