// Wiring, sharing, element types, scopes and graphs.
#include <tuple>
#include <variant>

#include "helpers.hpp"

namespace {

using namespace core_tests;
using namespace flopwise;
using testing::HasSubstr;

TEST(Model, TakesSeveralInputsAndOutputs) {
  const auto model = [](auto a, auto b) { return std::tuple{a | Linear(3), call(MatMul{}, a, b)}; };
  EXPECT_EQ(agreed_cost(model, Shape{2, 4}, Shape{4, 5}).macs, 2 * 4 * 3 + 2 * 4 * 5);
  EXPECT_EQ(output_shape(model, Shape{2, 4}, Shape{4, 5}), (std::array{Shape{2, 3}, Shape{2, 5}}));
}

TEST(Model, IsWiredAtRunTime) {
  const std::vector<std::variant<Linear<>, ReLU>> layers{Linear(6), ReLU{}, Linear(12)};
  const auto model = [&](auto x) {
    std::vector<decltype(x)> parts;
    for (const auto& part : x | layers | Split(3)) parts.insert(parts.end(), 7, part);
    return std::array{sum(parts), concat(parts)};
  };
  EXPECT_EQ(agreed_cost(model, Shape{1, 4}).adds, 6 + 12 + 20 * 4);
  EXPECT_EQ(output_shape(model, Shape{1, 4})[1], (Shape{1, 21 * 4}));
}

TEST(Model, MayHaveAMemberCalledName) {
  struct Named : Sequential<typed::Linear<3>> {
    const char* name = "mine";
  };
  EXPECT_EQ(cost(Named{}, Shape{1, 4}).macs, 4 * 3);
}

TEST(Share, CountsWeightsOnceAndWorkEveryTime) {
  const auto model = [](auto x) {
    const auto outer = share(x, [](auto y) { return y | repeat(2, share(y, Linear(4))) | BatchNorm{}; });
    const auto copy = outer;
    return x | outer | copy | Linear(4);
  };
  const Cost total = agreed_cost(model, Shape{1, 4});
  EXPECT_EQ(total.macs, 5 * 4 * 4);
  EXPECT_EQ(total.params, 2 * (4 * 4 + 4) + 2 * 4);
  EXPECT_EQ(total.weight_bytes, 4 * (total.params + 2 * 4));
}

TEST(Share, RefusesInputsThatNeedOtherWeights) {
  const auto model = [](auto x) { return x | repeat(2, share(x, Linear(3, {.bias = false}))); };
  EXPECT_EQ(refusal(model, Shape{1, 4}), "shared layer: has 9 weights here but 12 at its first use");
}

TEST(Parameter, IsAWeightAndNoActivation) {
  const auto model = [](auto x) {
    const auto table = parameter(x, Shape{4, 4});
    return call(MatMul{}, call(MatMul{}, x, table), table);
  };
  const Cost total = agreed_cost(with_types({.weights = ElementType::int8}, model), Shape{1, 4});
  EXPECT_EQ(total.params, 16);
  EXPECT_EQ(total.bytes_read, 2 * (4 * 4 + 16));
  EXPECT_EQ(peak_memory(model, Shape{1, 4}), 2 * 4 * 4);
}

TEST(ElementTypes, HoldForThePartTheyWrap) {
  const auto narrow = with_types({.weights = ElementType::int4, .activations = ElementType::int8}, Linear(3));
  const Cost total = agreed_cost(Sequential{narrow, Flatten{}, frozen(Linear(2))}, Shape{1, 5});
  EXPECT_EQ(total.weight_bytes, (15 + 1) / 2 + (3 + 1) / 2 + 4 * (6 + 2));
  EXPECT_EQ(total.bytes_written, 3 + 2 * 4);
  EXPECT_EQ(total.bytes_read, 5 * 4 + 3 + total.weight_bytes);
  EXPECT_EQ(total.buffers, 6 + 2);
  EXPECT_EQ(trace(narrow, Shape{1, 5}).statistic("integer_macs"), Count(15));
  EXPECT_EQ(cost(ReLU{}, TensorSpec(Shape{5}, ElementType::float16)).bytes_written, 5 * 2);
}

TEST(Traffic, OfDataMovementIsHonest) {
  const Shape x{2, 6};
  EXPECT_EQ(agreed_cost(Sequential{Identity{}, Reshape(3, -1), Flatten{0}, Dropout{}}, x), Cost{});
  EXPECT_EQ(cost(Permute(1, 0), x), (Cost{.bytes_read = 48, .bytes_written = 48}));
  EXPECT_EQ(cost(Slice(1, 0, 6, 3), x), (Cost{.bytes_read = 16, .bytes_written = 16}));
  EXPECT_EQ(cost(Pad(1, 1, 1), x), (Cost{.bytes_read = 48, .bytes_written = 64}));
  EXPECT_EQ(cost(ZerosLike{}, x), (Cost{.bytes_written = 48}));
}

TEST(Graph, FindsNodesAndTotalsScopes) {
  const int line = __LINE__ + 1;
  const auto inner = scope("block", 1, Sequential{Linear(3), Linear(2)});
  const Graph graph = trace(Sequential{scope(std::string("body"), inner), scope("body2", Linear(5))}, Shape{1, 4});
  const Node* node = graph.find("body/block1/Linear_2");
  ASSERT_NE(node, nullptr);
  EXPECT_EQ(node->as<Linear<>>()->units, 2);
  EXPECT_EQ(node->as<MatMul>(), nullptr);
  EXPECT_EQ(node->where.line, line);
  EXPECT_EQ(graph.total("body").macs, 4 * 3 + 3 * 2);
  EXPECT_THAT(error_of([&] { return graph.total("bod"); }), HasSubstr("no scope \"bod\""));
  EXPECT_NE(trace(typed::Conv2D<8, 1>{}, Shape{1, 1, 2, 2}).nodes()[0].as<Conv2D<>>(), nullptr);
}

TEST(Graph, PrunedMovesSharedWeightsToTheUseThatStays) {
  const auto model = [](auto x) {
    const auto layer = share(x, Linear(4, {.bias = false}));
    const auto cut_off = x | layer | Linear(4, {.bias = false}) | ZerosLike{};
    return (x | layer) + cut_off;
  };
  EXPECT_EQ(agreed_cost(model, Shape{1, 4}).macs, 3 * 16);
  const Total live = trace(model, Shape{1, 4}).pruned().total();
  EXPECT_EQ(live.macs, 16);
  EXPECT_EQ(live.params, 16);
}

struct Lookup {
  static constexpr const char* name = "Lookup";
  constexpr auto shape(auto&, auto in) const { return in[0]; }
  constexpr void cost(auto& work, auto in, auto) const { work.compares = in[0].elements(); }
  static void statistics(Statistics& named, auto in, auto) { named.add("lookups", in[0].elements()); }
};

TEST(CustomOp, HasItsOwnStatistics) {
  const Graph graph = trace(Sequential{Lookup{}, ReLU{}, Lookup{}}, Shape{7});
  EXPECT_EQ(graph.total().compares, 3 * 7);
  EXPECT_EQ(graph.statistic("lookups"), Count(2 * 7));
  EXPECT_EQ(graph.nodes()[1].statistics.find("lookups"), std::nullopt);
}

TEST(PeakMemory, FollowsTrueLastUses) {
  const Sequential chain{Linear(10), ReLU{}, Reshape(2, 5), Linear(1)};
  EXPECT_EQ(peak_memory(chain, Shape{1, 3}), 4 * (10 + 10));
  EXPECT_EQ(peak_memory({.in_place = true}, chain, Shape{1, 3}), 4 * (3 + 10));
  const Graph graph = trace(chain, Shape{1, 3});
  EXPECT_EQ(graph.nodes()[memory_profile(graph).peak_node].name, "ReLU");
  const auto read_later = [](auto x) { return x + (x | ReLU{}); };
  EXPECT_EQ(peak_memory({.in_place = true}, read_later, Shape{10}), 4 * (10 + 10));
  const auto kept = [](auto x) { return std::array{x, x | ReLU{}}; };
  EXPECT_EQ(peak_memory({.in_place = true}, kept, Shape{10}), 4 * (10 + 10));
  EXPECT_EQ(memory_profile(trace(kept, Shape{10}), {.in_place = true}).peak, 4 * (10 + 10));
  EXPECT_EQ(peak_memory(repeat(2000, ReLU{}), Shape{10}), 4 * (10 + 10));
  EXPECT_THAT(try_peak_memory(ReLU{}, Shape{Dim{1} << 60}).error().message(), HasSubstr("2^63 bytes"));
}

}  // namespace
