// The arena of a model that is written in C++: as a constant, and from its graph.
#include <gmock/gmock.h>

#include <array>
#include <memory>

#include "arena/checks.hpp"
#include "arena/random_network.hpp"
#include "flopwise/model/arena.hpp"
#include "flopwise/model/fuse.hpp"
#include "flopwise/zoo/mobilenet.hpp"

namespace arena_models {
using namespace flopwise;
using namespace arena_checks;
using testing::HasSubstr;

constexpr ElementTypes int8{.weights = ElementType::int8, .activations = ElementType::int8};

// No result overlaps a tensor that is still to be read, by the graph's nodes alone.
void expect_no_value_lost(const Graph& graph, const GraphArena& arena) {
  std::vector<TensorId> owner(static_cast<std::size_t>(arena.bytes), no_id);
  const auto memory = [&](TensorId id) {
    if (arena.offsets[id] == unplaced) return std::span<TensorId>();
    const Dim bytes = graph.tensor(id).bytes().to_int64();
    if (arena.offsets[id] + bytes > arena.bytes) throw Error(graph.tensor(id).name + " ends beyond the arena");
    return std::span(owner.data() + arena.offsets[id], static_cast<std::size_t>(bytes));
  };
  const auto write = [&](TensorId id) { std::ranges::fill(memory(id), graph.tensor(id).storage); };
  const auto read = [&](TensorId id) {
    EXPECT_EQ(std::ranges::count(memory(id), graph.tensor(id).storage), std::ssize(memory(id)))
        << graph.tensor(id).name;
  };
  for (const Port& port : graph.inputs()) write(port.tensor);
  for (const Node& node : graph.nodes()) {
    std::ranges::for_each(node.inputs, read);
    std::ranges::for_each(node.outputs, write);
    if (!arena.options.in_place || !node.op.in_place()) std::ranges::for_each(node.inputs, read);
  }
  for (const Port& port : graph.outputs()) read(port.tensor);
}

template <std::size_t Capacity>
void expect_same(const ModelArena<Capacity>& constant, const Graph& graph, const ArenaOptions& options) {
  const GraphArena arena = plan_arena(graph, options);
  EXPECT_EQ(static_cast<Dim>(constant.bytes), arena.bytes);
  EXPECT_EQ(static_cast<Dim>(constant.lower_bound), arena.lower_bound);
  std::vector<ArenaBlock> blocks(constant.blocks().begin(), constant.blocks().end());
  std::erase_if(blocks, [](const ArenaBlock& block) { return block.bytes == 0; });
  EXPECT_TRUE(blocks == arena.blocks);
  for (TensorId id = 0; id < graph.tensors().size(); ++id) {
    if (!graph.tensor(id).is_activation()) continue;
    EXPECT_EQ(constant.block(graph.tensor(id).name).offset, arena.offsets[id]) << graph.tensor(id).name;
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i)
    EXPECT_EQ(constant.output(i).offset, arena.offsets[graph.outputs()[i].tensor]);
}

TEST(ArenaOfAModel, SizesAnArrayAndGivesConstantOffsets) {
  // Tensors of 64, 32, 32 and 64 bytes.
  static constexpr Sequential chain{Linear(8), scope("middle", Linear(8)), Linear(16)};
  static constexpr Shape input{1, 16};
  static constexpr auto arena = plan_arena(chain, input);
  static_assert(sizeof(std::array<std::byte, arena.bytes>) == 64 + 32 && arena.alignment == 16);
  static_assert(arena.offset("middle") == arena.offset("middle/Linear"));
  static_assert(arena.offset("input") == arena.input_offset() && arena.offset("Linear_2") == arena.output_offset());
  static_assert(plan_arena({.alignment = 64}, chain, input).bytes == 64 + 64);
  static_assert(plan_arena(micro, chain, input).bytes == 64 + 32 + 32);
  expect_same(arena, trace(chain, input), {});
}

TEST(ArenaOfAModel, OnlyBestSharesViewsAndOverwrites) {
  static constexpr Sequential view{Reshape(4, 4)};
  static_assert(plan_arena(view, Shape{1, 16}).bytes == 64 && plan_arena(micro, view, Shape{1, 16}).bytes == 2 * 64);
  constexpr auto bytes = [](ArenaPlanner planner, bool in_place) {
    return plan_arena({.planner = planner, .in_place = in_place}, ReLU{}, Shape{1, 16}).bytes;
  };
  static_assert(bytes(ArenaPlanner::best, false) == 2 * 64 && bytes(ArenaPlanner::best, true) == 64);
  EXPECT_EQ(bytes(ArenaPlanner::tflite_micro, true), 2U * 64);
}

TEST(ArenaOfAModel, MicroAddsTheScratchOfItsKernels) {
  // Beside the input and the output, a mean has an int32 for each result, each axis of the input and each reduced axis.
  constexpr auto mean = with_types(int8, GlobalAvgPool{});
  static_assert(plan_arena({ArenaPlanner::tflite_micro, 1}, mean, Shape{1, 8, 5, 5}).bytes ==
                200 + 8 + 4 * (8 + 4 + 2));
  EXPECT_EQ(plan_arena({.alignment = 1}, mean, Shape{1, 8, 5, 5}).bytes, 200U + 8);
}

// MLPerf Tiny's keyword spotter. TensorFlow Lite Micro plans 16,000 bytes for its file.
TEST(ArenaOfAModel, EqualsMicrosForAConvertedModel) {
  static constexpr auto spotter = with_types(int8, [](auto x) {
    x = x | Conv2D(64, {10, 4}, {.stride = 2, .padding = same});
    for (int i = 0; i < 4; ++i) x = x | Conv2D(64, 3, {.padding = same, .groups = 64}) | Conv2D(64, 1);
    return x | AvgPool2D({25, 5}) | Flatten{} | Linear(12) | Softmax{};
  });
  constexpr auto arena = plan_arena(micro, spotter, Shape{1, 1, 49, 10});
  EXPECT_EQ(arena.bytes, 16'000U);
}

TEST(ArenaOfAModel, EqualsItsGraphsWithWeightsScratchAndSeveralPorts) {
  static constexpr auto model = with_types(int8, [](auto x, auto unread) {
    const auto [left, right] = x | scope("a/b", 12, SplitInto<2>{1});
    const auto table = parameter(x, Shape{1, 4 * 36}) | Reshape(1, 4, 6, 6);
    const auto y = (left + table) | with_types({.weights = ElementType::int4}, Conv2D(4, 1)) | ConvTranspose2D(4, 1);
    const auto sequence = call(Add{}, y, right, left) | Dropout{} | Reshape(1, 4, 36);
    return std::array{sequence | LSTM(5) | ReduceMean({1}), y | Flatten{}, y, unread};
  });
  static constexpr Shape x{1, 8, 6, 6}, unread{7};
  const Graph graph = trace(model, x, unread);
  static constexpr ArenaOptions overwriting{.alignment = 4, .in_place = true};
  static constexpr auto ours = plan_arena(overwriting, model, x, unread), theirs = plan_arena(micro, model, x, unread);
  expect_same(ours, graph, overwriting);
  expect_same(theirs, graph, micro);
  expect_no_value_lost(graph, plan_arena(graph, overwriting));
  // One for the 4-bit filter, the transposed convolution and the sum, four for the LSTM and three for the mean.
  EXPECT_EQ(std::ranges::count_if(theirs.blocks(), &ArenaBlock::scratch), 1 + 1 + 1 + 4 + 3);
  EXPECT_EQ(ours.block("Parameter").offset, unplaced);
  static_assert(ours.offset("input_2") == ours.output_offset(3) && ours.output_offset(1) == ours.output_offset(2));
}

TEST(ArenaOfAModel, FitsAZooModelInAConstant) {
  static constexpr Shape image{1, 3, 96, 96};
  static constexpr auto arena = plan_arena(zoo::mobilenet_v2(), image);
  expect_same(arena, trace(zoo::mobilenet_v2(), image), {});
  EXPECT_EQ(Count(static_cast<Dim>(arena.bytes)), peak_memory(zoo::mobilenet_v2(), image));
}

TEST(ArenaOfAModel, RandomNetworksKeepEveryPromise) {
  const Shape image{1, 3, 3, 3};
  int saved = 0;
  for (std::uint64_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RandomNetwork network{seed};
    const Graph graph = trace(network, image);
    const Dim alignment = Dim{1} << seed % 7;
    const ArenaOptions theirs{ArenaPlanner::tflite_micro, alignment},
        ours{ArenaPlanner::best, alignment, seed % 2 == 0};
    for (const ArenaOptions& options : {theirs, ours}) {
      const GraphArena arena = plan_arena(graph, options);
      expect_sound(arena, alignment);
      expect_no_value_lost(graph, arena);
      expect_same(plan_arena(options, network, image), graph, options);
      EXPECT_LE(arena.bytes, arena.tflite_micro_bytes);
      saved += arena.bytes < arena.tflite_micro_bytes ? 1 : 0;
    }
    EXPECT_EQ(Count(plan_arena(graph, {.alignment = 1}).lower_bound), memory_profile(graph).peak);
  }
  EXPECT_GE(saved, 10);
}

// The search on this network runs to its end, which must be within the compiler's limit and the same at run time.
TEST(ArenaOfAModel, AFullSearchIsAConstantToo) {
  static constexpr Shape image{1, 3, 20, 20};
  static constexpr RandomNetwork network{143, 16};
  static constexpr auto arena = plan_arena(network, image);
  static_assert(arena.bytes > arena.lower_bound);
  const Graph graph = trace(network, image);
  expect_same(arena, graph, {});
  EXPECT_EQ(plan_arena(graph, {.thorough = true}).bytes, static_cast<Dim>(arena.lower_bound));
  EXPECT_EQ(plan_arena({.thorough = true}, network, image).bytes, arena.lower_bound);
}

TEST(ArenaOfAModel, RefusesWhatItLacks) {
  const Sequential chain{Linear(8), Linear(8)};
  const auto arena = plan_arena(chain, Shape{1, 4});
  const auto says = [](const char* text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { return arena.block("Linear_3"); }, says("no tensor or scope \"Linear_3\""));
  EXPECT_THAT([&] { return arena.input(1); }, says("no input 1"));
  EXPECT_THAT([&] { return arena.output(1); }, says("no output 1"));
  EXPECT_THAT([&] { return plan_arena<2>(chain, Shape{1, 4}).bytes; }, says("raise N"));
  EXPECT_THAT([&] { return plan_arena({.alignment = 3}, chain, Shape{1, 4}).bytes; }, says("a power of two"));
  EXPECT_THAT([&] { return plan_arena(ReLU{}, Shape{Dim{1} << 61}).bytes; }, says("2^63"));
}

TEST(ArenaOfAGraph, FusingKeepsTheBlocksOfAFile) {
  Graph graph = trace(Sequential{Linear(8), ReLU{}}, Shape{1, 4});
  graph.set_arena_needs(std::make_shared<const detail::ArenaNeeds>(
      detail::ArenaNeeds{.blocks = {{160, 0, 1}, {320, 1, 1}}, .labels = {{"in"}, {"out"}}}));
  EXPECT_EQ(plan_arena(fuse(graph)).bytes, 160 + 320);
}

TEST(ArenaOfAGraph, IsIncompleteWithAnUncountedNode) {
  GraphBuilder builder;
  const TensorId input = builder.add_input("x", Shape{1, 4});
  builder.add_uncounted("it has no rule", {input}, {std::nullopt}, {.source_op = "Sort"});
  const GraphArena arena = plan_arena(std::move(builder).finish());
  EXPECT_EQ(arena.bytes, 16);
  EXPECT_FALSE(arena.complete);
  EXPECT_THAT(arena.notes, testing::Contains(HasSubstr("uncounted")));
}

}  // namespace arena_models
