// The arena of a file, and its offline plan, against what TensorFlow Lite Micro took and against small sums.
#include <gmock/gmock.h>

#include <flopwise/import.hpp>
#include <flopwise/model/arena.hpp>
#include <flopwise/model/retype.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "support/paths.hpp"
#include "support/process.hpp"
#include "support/tflite_builder.hpp"

namespace micro_arena_test {

using namespace flopwise;
using namespace tflite_builder;
using testing::Contains;
using testing::HasSubstr;

constexpr ArenaOptions micro{ArenaPlanner::tflite_micro};

GraphArena arena_of(std::span<const std::byte> bytes, const ArenaOptions& options, const ImportOptions& sizes = {}) {
  return plan_arena(import_tflite(bytes, sizes), options);
}
GraphArena arena_of(const Model& model, const ArenaOptions& options, const ImportOptions& sizes = {}) {
  const std::string bytes = model.bytes();
  return arena_of(std::as_bytes(std::span(bytes)), options, sizes);
}

PlannedTflite planned(const Model& model, const ArenaOptions& options = {}) {
  const std::string bytes = model.bytes();
  return with_offline_plan(std::as_bytes(std::span(bytes)), options);
}
std::string refusal_of(const Model& model, const ArenaOptions& options = {}) {
  try {
    static_cast<void>(planned(model, options));
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}

// Float rows of 48, 32, 48 and 64 elements, each made from the one before: 192, 128, 192 and 256 bytes.
// Micro puts the fourth at 0, the third at 256, the first at 0, and the second above them all, at 448.
constexpr Dim micro_bytes = 448 + 128, last_two = 192 + 256;

struct MicroArena : testing::Test {
  Model model;
  Subgraph& main = model.subgraph();

  MicroArena() {
    int x = main.input("x", {1, 48});
    for (const int width : {32, 48, 64}) {
      const int weights = model.zeros(main, "w", {width, main.at(x).shape[1]});
      const int y = main.tensor("y" + std::to_string(width), {1, width});
      main.op("FULLY_CONNECTED", {x, weights, -1}, {y});
      x = y;
    }
    main.outputs = {x};
  }

  void append(const std::string& op, const Ints& operands, const Ints& shape) {
    Ints inputs = main.outputs;
    inputs.insert(inputs.end(), operands.begin(), operands.end());
    main.outputs = {main.tensor("last", shape)};
    main.op(op, inputs, main.outputs);
  }

  void give_offsets(Ints offsets) {
    offsets.insert(offsets.begin(), {0, 0, static_cast<std::int32_t>(offsets.size())});
    const auto* start = reinterpret_cast<const char*>(offsets.data());
    model.metadata["OfflineMemoryAllocation"] = model.buffer({start, start + 4 * offsets.size()});
  }
};

TEST_F(MicroArena, OurPlanClosesTheGapThatMicroLeaves) {
  EXPECT_EQ(arena_of(model, micro).bytes, micro_bytes);
  const GraphArena best = arena_of(model, {});
  EXPECT_EQ(best.bytes, last_two);
  EXPECT_EQ(best.lower_bound, last_two);
  EXPECT_EQ(best.tflite_micro_bytes, micro_bytes);
}

TEST_F(MicroArena, AReshapeIsACopyAndAMeanAsksForScratch) {
  append("RESHAPE", {model.integers(main, {8, 8})}, {8, 8});
  EXPECT_EQ(arena_of(model, micro).lower_bound, 256 + 256);
  append("MEAN", {model.integers(main, {1})}, {8});
  const GraphArena arena = arena_of(model, micro);
  EXPECT_EQ(std::ranges::count(arena.blocks, true, &ArenaBlock::scratch), 2);
}

TEST_F(MicroArena, AVariablesHandleTakesNoBlock) {
  const int handle = main.tensor("handle", {}, Type::resource);
  main.op("VAR_HANDLE", {}, {handle}, {{1, std::string("state")}});
  main.op("ASSIGN_VARIABLE", {handle, main.outputs[0]}, {});
  EXPECT_EQ(arena_of(model, micro).blocks.size(), 4);
}

TEST_F(MicroArena, ACopyCarriesOurPlanAndTheSameModel) {
  model.metadata["other"] = model.buffer("kept");
  const PlannedTflite copy = planned(model);
  EXPECT_EQ(arena_of(copy.bytes, micro).bytes, last_two);
  EXPECT_EQ(import_tflite(copy.bytes).total().macs, 48 * 32 + 32 * 48 + 48 * 64);
  // A second plan replaces the first. At this alignment the last two rows take 256 bytes each.
  EXPECT_EQ(arena_of(with_offline_plan(copy.bytes, {.alignment = 256}).bytes, {micro.planner, 256}).bytes, 2 * 256);
}

TEST_F(MicroArena, AFilesOwnOffsetsAreFollowedByMicroAlone) {
  give_offsets({1024, -1, -1, -1, -1, -1, -1});
  EXPECT_EQ(arena_of(model, micro).bytes, 1024 + 192);
  EXPECT_EQ(arena_of(model, {}).bytes, last_two);
  give_offsets({1024, -1});
  EXPECT_EQ(arena_of(model, micro).bytes, micro_bytes);
  EXPECT_THAT(arena_of(model, micro).notes, Contains(HasSubstr("offline plan is damaged")));
}

TEST_F(MicroArena, AFilesPlanThatOverlapsIsReplaced) {
  give_offsets(Ints(7, 0));
  EXPECT_EQ(arena_of(model, micro).bytes, 256);
  EXPECT_THAT(arena_of(model, micro).notes, Contains(HasSubstr("overlaps tensors")));
  EXPECT_EQ(arena_of(planned(model).bytes, micro).bytes, last_two);
}

TEST_F(MicroArena, APlanOfAnotherAlignmentIsReplaced) {
  const PlannedTflite wide = with_offline_plan(planned(model).bytes, {.alignment = 256});
  for (const ArenaBlock& block : arena_of(wide.bytes, micro).blocks) EXPECT_EQ(block.offset % 256, 0);
  EXPECT_EQ(wide.arena.tflite_micro_bytes, last_two);
  EXPECT_THAT(arena_of(model, {micro.planner, 1}).notes, Contains(HasSubstr("Micro itself aligns to 16")));
}

TEST_F(MicroArena, ACutOrRetypedModelHasBlocksOfItsOwn) {
  const auto says_so = Contains(HasSubstr("not the blocks that Micro gives the file"));
  const GraphArena first_layer = arena_of(model, {}, {.outputs = {"y32"}});
  EXPECT_EQ(first_layer.bytes, 192 + 128);
  EXPECT_THAT(first_layer.notes, says_so);

  append("RESHAPE", {model.integers(main, {8, 8})}, {8, 8});
  const std::string bytes = model.bytes();
  const Graph graph = import_tflite(std::as_bytes(std::span(bytes)));
  EXPECT_EQ(plan_arena(retyped(graph, {ElementType::int8, ElementType::float32})).bytes, 256 + 256);
  const GraphArena narrow = plan_arena(retyped(graph, {.activations = ElementType::int8}));
  EXPECT_EQ(narrow.bytes, 48 + 64);
  EXPECT_THAT(narrow.notes, says_so);
}

TEST_F(MicroArena, AnotherBatchHasItsOwnSizes) {
  const GraphArena arena = arena_of(model, micro, {.batch = 3});
  EXPECT_EQ(arena.bytes, 3 * micro_bytes);
  EXPECT_THAT(arena.notes, Contains(HasSubstr("Micro cannot resize")));
}

TEST_F(MicroArena, StoredShapesThatAreTooSmallGetNoPlan) {
  main.at(main.outputs[0]).shape = {1, 1};
  EXPECT_THAT(arena_of(model, micro).notes, Contains(HasSubstr("too small")));
  EXPECT_TRUE(arena_of(model, {}).too_small);
  EXPECT_THAT(refusal_of(model), HasSubstr("'y64' is stored as"));
}

TEST_F(MicroArena, ACustomKernelMayAskForMore) {
  append("Mine", {}, {1, 4});
  EXPECT_FALSE(arena_of(model, micro).complete);
  give_offsets({0, -1, -1, -1, -1, -1, -1, -1});
  EXPECT_THAT(refusal_of(model), HasSubstr("compiled for the offline plan"));
}

TEST_F(MicroArena, AnAlignmentBelowMicrosGetsNoPlan) {
  EXPECT_THAT(refusal_of(model, {.alignment = 8}), HasSubstr("at least 16"));
}

TEST(MicroArenaOfReference, IsMetToTheByteAndOursIsNearTheBound) {
  SKIP_WITHOUT_REFERENCE();
  const auto folder = support::reference_dir / "tflite";
  int planned_files = 0;
  for (const auto& record : nlohmann::json::parse(std::ifstream(folder / "expected.json"))) {
    if (!record.contains("micro_arena_bytes")) continue;
    SCOPED_TRACE(record["file"]);
    ++planned_files;
    const auto path = folder / record["file"].get<std::string>();
    const Graph graph = import_model(path);
    const Dim head = record["micro_arena_bytes"], bound = record["liveness_peak_bytes"];
    EXPECT_EQ(plan_arena(graph, micro).bytes, head);
    const GraphArena best = plan_arena(graph);
    EXPECT_TRUE(best.complete);
    EXPECT_EQ(best.lower_bound, bound);
    EXPECT_LE(best.bytes, std::min(head, bound + bound / 50));
    if (record["micro_runs"])
      EXPECT_EQ(arena_of(with_offline_plan(path).bytes, micro).bytes, best.bytes);
    else
      EXPECT_THROW(static_cast<void>(with_offline_plan(path)), Error);
  }
  EXPECT_GT(planned_files, 0);
}

#ifdef FLOPWISE_COMMAND
// Runs check_micro.py, which fails unless both arenas and all outputs agree.
struct RealMicro : testing::Test {
  std::string python;

  void SetUp() override {
    const char* peer = std::getenv("FLOPWISE_PEER_PYTHON");
    if (peer == nullptr) GTEST_SKIP() << "FLOPWISE_PEER_PYTHON is not set";
    python = std::string("'") + peer + "' -B ";
#if !defined(__linux__) || !defined(__x86_64__)
    GTEST_SKIP() << "TensorFlow Lite Micro is published for x86-64 Linux alone";
#endif
  }

  [[nodiscard]] std::string checked(const std::string& arguments) const {
    const support::Finished run =
        support::run_shell(python + "'" FLOPWISE_TEST_DIR "/check_micro.py' '" FLOPWISE_COMMAND "' " + arguments);
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    return run.out;
  }
};

TEST_F(RealMicro, RunsOurOwnModelsInBothArenas) {
  EXPECT_THAT(checked("--networks 12"), testing::Not(HasSubstr(", 0 made smaller")));
}

TEST_F(RealMicro, RunsPublishedModelsInTheSmallerArena) {
  SKIP_WITHOUT_REFERENCE();
  std::string files;
  for (const char* name : {"mlperf_wake_words", "micro_lstm", "micro_svdf", "unet_int8", "offline_plan_int8",
                           "streaming_float32", "packed_int4", "signatures_float32"})
    files += " '" + (support::reference_dir / "tflite" / name).string() + ".tflite'";
  EXPECT_THAT(checked(files), HasSubstr("mlperf_wake_words.tflite: 73728 -> 55296"));
}
#endif

}  // namespace micro_arena_test
