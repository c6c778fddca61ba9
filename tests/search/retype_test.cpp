// Biases of their own type, and graphs in other types.
#include "flopwise/model/retype.hpp"

#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "flopwise/flopwise.hpp"
#include "flopwise/model/fuse.hpp"
#include "flopwise/symbolic.hpp"
#include "flopwise/zoo.hpp"

namespace retype_test {
namespace {

using namespace flopwise;
using enum ElementType;

constexpr ElementTypes integers{.weights = int8, .activations = int8, .biases = int32};

TEST(BiasType, IsHonouredByEveryRecorder) {
  constexpr auto model = with_types(integers, Sequential{Linear(8), LayerNorm{}, Linear(2, {.bias = false})});
  constexpr Shape input{1, 5};
  constexpr Dim bytes = (5 * 8 + 8 + 8 * 2) + 4 * (8 + 8);
  static_assert(cost(model, input).weight_bytes == bytes);
  EXPECT_EQ(cost(model, input).bytes_read, bytes + 5 + 8 + 8);
  EXPECT_EQ(*try_cost(model, input), cost(model, input));
  EXPECT_EQ(trace(model, input).total(), cost(model, input));
  EXPECT_EQ(evaluate(formula(model, Shape{symbol("B"), 5}).weight_bytes, {}), bytes);
  EXPECT_EQ(peak_memory(model, input), 8 + 8);
}

TEST(BiasType, FollowsTheWeightsUntilItIsSet) {
  const auto bytes = [](const auto& model) { return cost(model, Shape{1, 5}).weight_bytes; };
  const auto narrow = with_types({.weights = int8}, Linear(8));
  EXPECT_EQ(bytes(narrow), 40 + 8);
  EXPECT_EQ(bytes(with_types({.weights = float16}, narrow)), 40 + 8);
  EXPECT_EQ(bytes(with_types({.biases = int16}, narrow)), 40 + 2 * 8);
  EXPECT_EQ(bytes(with_types({.biases = int16}, Linear(8))), 4 * 40 + 2 * 8);
}

TEST(BiasType, IsThatOfTheBiasWhichANormBecomes) {
  const auto model = with_types(integers, Sequential{Conv2D(8, 3, {.bias = false}), BatchNorm{}});
  EXPECT_EQ(fuse(trace(model, Shape{1, 3, 5, 5})).total().weight_bytes, 8 * 27 + 4 * 8);
  EXPECT_EQ(cost(with_types(integers, Conv2D(8, 3)), Shape{1, 3, 5, 5}).weight_bytes, 8 * 27 + 4 * 8);
}

template <class Model>
void expect_as_traced(const Model& model, const TensorSpec<>& input) {
  const Graph plain = trace(model, input);
  for (const ElementTypes& types : {integers, ElementTypes{.weights = int4}, ElementTypes{bfloat16, float16, int8},
                                    ElementTypes{.activations = uint8, .biases = float64}}) {
    const Graph expected = trace(with_types(types, model), input);
    const Graph actual = retyped(plain, types);
    ASSERT_EQ(actual.nodes().size(), expected.nodes().size());
    for (NodeId id = 0; id < actual.nodes().size(); ++id)
      ASSERT_EQ(actual.nodes()[id].cost, expected.nodes()[id].cost) << actual.nodes()[id].name;
    for (TensorId id = 0; id < actual.tensors().size(); ++id)
      ASSERT_EQ(actual.tensor(id).spec.type, expected.tensor(id).spec.type) << actual.tensor(id).name;
    EXPECT_EQ(actual.statistic("integer_macs"), expected.statistic("integer_macs"));
    EXPECT_EQ(memory_profile(actual).peak, memory_profile(expected).peak);
    EXPECT_EQ(retyped(actual, {float32, float32, float32}).total(), plain.total());
  }
}

TEST(Retyped, EqualsTracingInThoseTypes) {
  const Shape image{1, 3, 224, 224};
  const TensorSpec<> tokens(Shape{1, 8}, int64);
  expect_as_traced(zoo::resnet18(), image);
  expect_as_traced(zoo::efficientnet_b0(), image);
  expect_as_traced(zoo::convnext_tiny(), image);
  expect_as_traced(zoo::vit_b_16(), image);
  expect_as_traced(zoo::bert_base(), tokens);
  expect_as_traced(zoo::gpt2({.cached = 5}), tokens);
  expect_as_traced(zoo::mixtral_8x7b({.cached = 5}), tokens);
  expect_as_traced(Sequential{Linear(4), Cast{float16}, Linear(3), Quantize{}, Dequantize{}, ArgMax{}}, Shape{2, 5});
}

// Writes a graph as an importer does: every type is explicit, and every node has a source op.
struct File {
  GraphBuilder builder;

  TensorId stored(const Shape<>& shape, ElementType type, Role role = Role::parameter) {
    return builder.add_tensor("w", TensorSpec<>(shape, type), role);
  }
  TensorId operator()(const AnyOp& op, const std::vector<TensorId>& inputs) {
    const NodeId id = *builder.add(op, inputs, {.source_op = "Op"});
    return builder.graph().nodes()[id].outputs[0];
  }
};

TEST(Retyped, LeavesTheIndicesAndMasksOfAFile) {
  File file;
  const TensorId ids = file.builder.add_input("ids", {Shape{6}, float32});
  const TensorId mask = file.stored(Shape{6, 1}, uint8, Role::buffer);
  const TensorId rows = file(Gather{}, {file.stored(Shape{10, 4}, float32), file(Cast{int32}, {ids})});
  const TensorId kept = file(Where{}, {file(Cast{boolean}, {mask}), rows, rows});
  const TensorId turned = file(Permute{1, 0}, {file.stored(Shape{3, 4}, float32)});
  const TensorId scores = file(Add{}, {file(MatMul{}, {kept, turned}), file.stored(Shape{3}, float32)});
  const TensorId best = file(ArgMax{}, {scores});
  file.builder.add_output("best", best);

  const Graph graph = retyped(file.builder.graph(), {.weights = int4, .activations = int16, .biases = int32});
  const auto type = [&](TensorId id) { return graph.tensor(id).spec.type; };
  EXPECT_THAT((std::array{type(ids), type(mask), type(rows), type(turned), type(scores), type(best)}),
              testing::ElementsAre(float32, uint8, int16, int4, int16, int64));
  EXPECT_EQ(graph.total().weight_bytes, 6 + (10 * 4 + 3 * 4) / 2 + 4 * 3);
  EXPECT_EQ(graph.statistic("integer_macs"), Count(6 * 4 * 3));
  EXPECT_EQ(graph.total().flops(), file.builder.graph().total().flops());
  EXPECT_THAT(graph.notes(), testing::ElementsAre(testing::HasSubstr("int4 weights, int32 biases, int16 activations")));
}

TEST(Retyped, ChangesQuantizedTensorsButNotTheirScales) {
  File file;
  const TensorId scale = file.stored(Shape<>{}, float32, Role::buffer);
  const TensorId x = file(Quantize{}, {file.builder.add_input("x", {Shape{2, 8}, float32}), scale});
  const TensorId product = file(MatMul{}, {x, file.stored(Shape{8, 4}, int8)});
  file.builder.add_output("y", file(Dequantize{}, {product, scale}));
  const Graph& graph = file.builder.graph();

  EXPECT_EQ(retyped(graph, {.weights = int4}).total().weight_bytes, 4 + 8 * 4 / 2);
  EXPECT_EQ(retyped(graph, {.weights = int4}).statistic("integer_macs"), Count(2 * 8 * 4));
  const Graph half = retyped(graph, {float16, float16});
  EXPECT_EQ(half.statistic("integer_macs"), std::nullopt);
  EXPECT_EQ(half.total().bytes_written, 2 * (2 * 8 + 2 * 4 + 2 * 4));
  EXPECT_THAT(retyped(graph, {}).notes(), testing::IsEmpty());
  EXPECT_THROW(static_cast<void>(retyped(graph, {.activations = boolean})), Error);
}

}  // namespace
}  // namespace retype_test
