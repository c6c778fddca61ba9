#include <gmock/gmock.h>

#include <array>
#include <optional>
#include <random>
#include <vector>

#include "flopwise/latency/predict.hpp"
#include "flopwise/search.hpp"

namespace block_memo_test {
namespace {

using namespace flopwise;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

enum class Kind {
  chain,
  residual,
  activation,
  view,
  identity,
  half,
  nested,
  sum,
  fork,
  second,
  captures,
  shared,
  loose
};
constexpr unsigned kinds = static_cast<unsigned>(Kind::loose) + 1;

// A step reads tensors that are this far from the end of the list of all so far.
struct Step {
  Kind kind;
  Dim width;
  std::size_t first, second;
};

// A network that is wired at run time, from blocks of every form that a memo must tell apart.
struct Wired {
  std::vector<Step> steps;
  std::size_t second_output = 0;

  template <class X>
  std::array<X, 2> operator()(const X& image, const X& other) const {
    std::vector<X> made{other, image};
    const auto back = [&](std::size_t distance) { return made[made.size() - 1 - distance % made.size()]; };
    const auto tied = share(image, Linear(4));
    for (const Step& step : steps) {
      const X a = back(step.first), b = back(step.second);
      const BlockKey key{"block", step.kind, step.width};
      const Conv2D conv(step.width, 1);
      const auto chain = keyed(BlockKey{"chain", step.width}, Sequential{Conv2D(5 * step.width, 1), ReLU{}, conv});
      const auto add = [&](const auto& layer, const auto&... xs) { made.push_back(keyed(key, layer)(xs...)); };
      switch (step.kind) {
        case Kind::chain: made.push_back(a | chain); break;
        case Kind::residual: add([&](X x) { return x + (x | conv | Conv2D(x.shape()[1], 1)); }, a); break;
        case Kind::activation: add(Sequential{ReLU{}, BatchNorm{}}, a); break;
        case Kind::view: add([&](X x) { return (step.width > 2 ? x | conv : x) | Reshape(1, -1, 4, 4); }, a); break;
        case Kind::identity: add([](X x) { return x; }, a); break;
        case Kind::half: add(with_types({.activations = ElementType::float16}, conv), a); break;
        case Kind::nested: add([&](X x) { return x | chain | ReLU{} | chain; }, a); break;
        case Kind::sum: add([&](X x, X y) { return call(Concat{}, x | ReLU{}, y | ReLU{}) | conv; }, a, b); break;
        case Kind::second: add([](X /*unread*/, X y) { return y | ReLU{}; }, a, b); break;
        case Kind::captures: add([&](X x) { return (x | conv) + (b | conv); }, a); break;
        case Kind::shared: add([&](X x) { return x | conv | tied; }, a); break;
        case Kind::loose: made.push_back(a | (step.width > 2 ? Pointwise{Unary::relu} : Pointwise{Unary::tanh})); break;
        case Kind::fork:
          for (const X& y : keyed(key, [&](X x) { return std::array{x | conv, x, x | ReLU{}}; })(a)) made.push_back(y);
      }
    }
    return {back(0), back(second_output)};
  }
};

// Half of the networks are mostly plain chains, which a memo treats apart.
Wired draw(std::mt19937& random) {
  const bool plain = random() % 2 == 0;
  const auto distance = [&]() -> std::size_t { return random() % (plain ? 8 : 2) == 0 ? random() % 6 : 0; };
  Wired net{std::vector<Step>(random() % 9), distance()};
  for (Step& step : net.steps)
    step = {static_cast<Kind>(random() % (plain && random() % 8 != 0 ? 3 : kinds)), Dim{1} << random() % 3, distance(),
            random() % 4};
  return net;
}

// With these peaks, some ops are bound by their arithmetic and others by their bytes.
constexpr Measures all{BitOperations{}, MacsByPrecision{}, TimeOn(Roofline{1e9, 1e9})};
using Memo = BlockMemo<std::remove_const_t<decltype(all)>>;

// Returns how many of the networks were sound.
int expect_plain_results(Memo& memo, unsigned seed, int networks, const Shape<>& image = {1, 2, 4, 4}) {
  std::mt19937 random(seed);
  int sound = 0;
  for (int round = 0; round < networks; ++round) {
    SCOPED_TRACE(round);
    const Wired net = draw(random);
    const auto plain = try_assess(memo.plan(), net, image, image), found = try_assess(memo, net, image, image);
    EXPECT_EQ(found.has_value(), plain.has_value());
    if (!found && !plain) {
      EXPECT_EQ(found.error().message(), plain.error().message());
    }
    if (!found || !plain) continue;
    ++sound;
    EXPECT_EQ(found->cost, plain->cost);
    EXPECT_EQ(found->peak_memory, plain->peak_memory);
    EXPECT_EQ(get<0>(found->values), get<0>(plain->values));
    EXPECT_TRUE(get<1>(found->values) == get<1>(plain->values));
    EXPECT_NEAR(get<2>(found->values), get<2>(plain->values), 1e-12 * get<2>(plain->values));
  }
  return sound;
}

TEST(BlockMemo, GivesThePlainResultsOnRandomNetworks) {
  for (const bool in_place : {false, true}) {
    Memo memo(all.with({.in_place = in_place}));
    EXPECT_GT(expect_plain_results(memo, 1, 1500), 1200);
    EXPECT_LT(memo.misses(), 1500U);
  }
}

TEST(BlockMemo, ThePlainResultsAreThoseOfTheGraph) {
  std::mt19937 random(2);
  const Device sheet{"sheet", {1e9, 1e9}};
  const Shape image{1, 2, 4, 4};
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    const Wired net = draw(random);
    const MemoryOptions memory{.in_place = round % 2 == 0};
    const auto found = try_assess(all.with(memory), net, image, image);
    if (!found) continue;
    const Graph graph = trace(net, image, image);
    EXPECT_EQ(found->cost, graph.total());
    EXPECT_EQ(found->peak_memory, memory_profile(graph, memory).peak);
    EXPECT_NEAR(get<2>(found->values), predict(graph, sheet).seconds, 1e-12 * get<2>(found->values));
  }
}

TEST(BlockMemo, AFullTableAndHugeCountsChangeNothing) {
  Memo small(all, {.most_blocks = 5});
  EXPECT_GT(expect_plain_results(small, 3, 200), 150);
  EXPECT_EQ(small.size(), 5U);
  Memo memo(all);
  for (const int power : {46, 50, 52, 54})
    EXPECT_GT(expect_plain_results(memo, 4, 100, {Dim{1} << power, 2, 4, 4}), 20);
}

TEST(BlockMemo, TheCheckingModeAcceptsWholeKeys) {
  Memo memo(all.with({.in_place = true}), {.check = true});
  EXPECT_GT(expect_plain_results(memo, 5, 400), 300);
}

TEST(BlockMemo, ALongModelOutgrowsTheRoomOnTheStack) {
  const Step chain{Kind::chain, 1, 0, 0}, loose{Kind::loose, 1, 0, 0};
  Wired net{std::vector(900, chain), 500};
  net.steps[100] = loose;
  const Shape image{1, 2, 4, 4};
  const Graph graph = trace(net, image, image);
  Memo memo(all);
  for (const auto& found :
       {try_assess(all, net, image, image), try_assess(memo, net, image, image), try_assess(memo, net, image, image)}) {
    EXPECT_EQ(found->cost, graph.total());
    EXPECT_EQ(found->peak_memory, memory_profile(graph).peak);
    EXPECT_NEAR(get<2>(found->values) / predict(graph, Device{"sheet", {1e9, 1e9}}).seconds, 1, 1e-12);
  }
}

TEST(BlockMemo, ABlockRunsOnceForEachInputAndSetting) {
  int runs = 0;
  const auto block = keyed(BlockKey{"block"}, [&](auto x) { return ++runs, x | Linear(8, {.bias = false}); });
  const Sequential model{block, block, block, with_types({.weights = ElementType::int8}, block), frozen(block)};
  BlockMemo memo(Budget{.weight_bytes = 4 * 24 + 3 * 4 * 64 + 64});
  for (int round = 0; round < 3; ++round) {
    const auto check = check_budget(memo, model, Shape{1, 3});
    EXPECT_TRUE(check->fits());
    EXPECT_EQ(check->cost.params, 24 + 3 * 64);
  }
  EXPECT_EQ(runs, 4);
  EXPECT_EQ(memo.size(), 4U);
  EXPECT_EQ(memo.misses(), 4U);
  EXPECT_EQ(check_budget(memo, model, Shape{1, 4})->exceeded, "weight_bytes");
}

TEST(BlockMemo, TheCheckingModeNamesAKeyThatLeavesSomethingOut) {
  const auto block = [](Dim kernel, Unary activation) {
    return keyed(BlockKey{"conv", 8}, Sequential{Conv2D(8, kernel, {.padding = kernel / 2}), Pointwise{activation}});
  };
  for (const auto& other : {block(5, Unary::relu), block(3, Unary::silu), block(0, Unary::relu)}) {
    BlockMemo memo(Budget{}, {.check = true});
    EXPECT_TRUE(check_budget(memo, block(3, Unary::relu), Shape{1, 3, 9, 9}));
    EXPECT_THAT(
        [&] {
          return check_budget(memo, other, Shape{1, 3, 9, 9});
        },
        ThrowsMessage<Error>(AllOf(HasSubstr("the key conv(8) leaves something out"), HasSubstr("differ"))));
  }
}

TEST(BlockMemo, ATensorThatLeavesABlockSidewaysIsRefused) {
  const auto model = [](auto x) {
    std::optional<decltype(x)> skip;
    const auto y = x | keyed(BlockKey{"down"}, [&](auto z) { return skip = z | ReLU{}, *skip | ReLU{}; });
    return y + skip.value_or(x);
  };
  BlockMemo memo(Budget{});
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(
        [&] {
          return check_budget(memo, model, Shape{1, 3});
        },
        ThrowsMessage<Error>(HasSubstr("the block down() hands out a tensor")));
}

TEST(BlockMemo, RemembersTheTimesOfATable) {
  BlockTimes times;
  times.add(BlockKey{"layer", 4}, 0.5).add(BlockKey{"layer", 6}, Shape{1, 4}, 2);
  const auto layer = [](Dim units) { return keyed(BlockKey{"layer", units}, Linear(units)); };
  BlockMemo memo(Measures{times});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(get<0>(assess(memo, Sequential{layer(4), layer(4), layer(6)}, Shape{1, 4}).values), 3);
    EXPECT_THAT(
        [&] {
          return assess(memo, Sequential{layer(4), layer(6), layer(6)}, Shape{1, 4});
        },
        ThrowsMessage<Error>(HasSubstr("no time for the block layer(6) on 1x6")));
  }
}

}  // namespace
}  // namespace block_memo_test
