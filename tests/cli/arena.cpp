// --arena, and the copy of a .tflite file that export writes.
#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "support/process.hpp"
#include "support/tflite_builder.hpp"

#ifdef FLOPWISE_COMMAND
namespace arena_command_test {
namespace {

using support::command;
using testing::HasSubstr;

// Float rows of 48, 32, 48 and 64 elements. The last two take 448 bytes, and Micro puts the second's 128 above them.
// The weights take 4 * (48 * 32 + 32 * 48 + 48 * 64) = 24,576 bytes.
class ArenaCommand : public testing::Test {
  void SetUp() override {
    tflite_builder::Model model;
    auto& main = model.subgraph();
    main.outputs = {main.input("x", {1, 48})};
    for (const int width : {32, 48, 64}) {
      const int x = main.outputs[0], weights = model.zeros(main, "w", {width, main.at(x).shape[1]});
      main.outputs = {main.tensor("y" + std::to_string(width), {1, width})};
      main.op("FULLY_CONNECTED", {x, weights, -1}, main.outputs);
    }
    support::write_text_file("rows.tflite", model.bytes());
    main.at(main.outputs[0]).shape = {1, 1};
    main.at(main.outputs[0] - 2).shape = {1, 1};
    support::write_text_file("stale.tflite", model.bytes());
    std::filesystem::remove("planned.tflite");
  }
};

TEST_F(ArenaCommand, TheCapOnTheTotalUsesTheArena) {
  const std::string capped = "rows.tflite --max-total-memory " + std::to_string(24'576 + 448);
  EXPECT_EQ(command(capped).status, 0);
  EXPECT_EQ(command(capped + " --arena best").status, 0);
  EXPECT_EQ(command(capped + " --arena tflite-micro").status, 4);
  EXPECT_EQ(command(capped + " --arena best --arena-alignment 256").status, 4);
}

TEST_F(ArenaCommand, TheArenaHasACapOfItsOwn) {
  EXPECT_EQ(command("rows.tflite --arena tflite-micro --max-arena 576").status, 0);
  EXPECT_EQ(command("rows.tflite --arena tflite-micro --max-arena 575").status, 4);
  EXPECT_EQ(command("rows.tflite --arena best --batch 1,2 --max-arena 575").status, 4);
  EXPECT_EQ(command("rows.tflite --max-arena 575").status, 2);
  const support::Finished peak_alone = command("rows.tflite --arena tflite-micro --max-memory 448");
  EXPECT_EQ(peak_alone.status, 0);
  EXPECT_THAT(peak_alone.err, HasSubstr("--max-arena"));
}

TEST_F(ArenaCommand, AnArenaOfStoredShapesThatAreTooSmallMeetsNoCap) {
  EXPECT_EQ(command("stale.tflite --arena tflite-micro --statistics arena_bytes,memory_bytes").out,
            "arena_bytes=" + std::to_string(192 + 128) + "\nmemory_bytes=" + std::to_string(24'576 + 448) + '\n');
  EXPECT_EQ(command("stale.tflite --arena best --max-arena 400").status, 3);
}

TEST_F(ArenaCommand, ExportWritesThePlanIntoACopy) {
  EXPECT_THAT(command("export rows.tflite -o planned.tflite").err, HasSubstr("saves 128 bytes"));
  EXPECT_EQ(command("planned.tflite --arena tflite-micro --statistics arena_bytes").out, "arena_bytes=448\n");
  EXPECT_EQ(command("rows.tflite --arena tflite-micro --statistics arena_bytes").out, "arena_bytes=576\n");
}

TEST_F(ArenaCommand, SaysWhatFlashMustHold) {
  const std::string size = std::to_string(std::filesystem::file_size("rows.tflite"));
  std::string note = command("rows.tflite --arena best").out;
  std::erase(note, ',');
  EXPECT_THAT(note, HasSubstr("the whole file which has " + size + " bytes"));
}

TEST_F(ArenaCommand, RefusesWhatItCannotPlan) {
  const char* of_onnx = "export '" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx' -o planned.tflite";
  for (const char* arguments :
       {"rows.tflite --arena smallest", "rows.tflite --arena-alignment 24", "rows.tflite --arena best --train sgd",
        "rows.tflite --arena best -o planned.tflite", "export rows.tflite -o rows.tflite",
        "export rows.tflite --batch 2 -o planned.tflite", "export resnet18 -o planned.tflite",
        "export . -o planned.tflite", "export -o planned.tflite", of_onnx,
        "export rows.tflite --arena best -o planned.cc", "export rows.tflite --arena best -o planned.onnx"})
    EXPECT_EQ(command(arguments).status, 2) << arguments;
  EXPECT_FALSE(std::filesystem::exists("planned.tflite"));
}

}  // namespace
}  // namespace arena_command_test
#endif
