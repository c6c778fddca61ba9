// Lists of sizes in --batch and --dim. The MACs of ResNet-18 are torchvision's.
#include <gmock/gmock.h>

#include <string>
#include <tuple>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace sweep_command_test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using support::command;

TEST(SweepCommand, SeveralListsGiveTheirProduct) {
  // The stem has 64 filters of 3x7x7 at a stride of 2.
  std::string expected;
  for (const int batch : {1, 8})
    for (const int side : {32, 64, 96})
      expected += "batch=" + std::to_string(batch) + " S=" + std::to_string(side) +
                  " macs=" + std::to_string(batch * (side / 2) * (side / 2) * 64 * 3 * 7 * 7) + '\n';
  EXPECT_EQ(command("resnet18 --batch 1,8 --dim S=32,64,96 --scope ^stem --statistics macs").out, expected);
  // The head maps each token's 768 values to 50,257.
  EXPECT_EQ(command("gpt2 --input 1xn --dim n=2,4 --dim cached=7 --scope ^head --statistics macs").out,
            "n=2 macs=" + std::to_string(2 * 768 * 50257) + "\nn=4 macs=" + std::to_string(4 * 768 * 50257) + '\n');
}

TEST(SweepCommand, AFileAtEachSizeIsAsIfCountedAlone) {
  const std::string file = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx' --statistics flops --batch ";
  EXPECT_EQ(command(file + "2,5").out, "batch=2 " + command(file + "2").out + "batch=5 " + command(file + "5").out);
}

TEST(SweepCommand, WritesEveryFormat) {
  const std::string start = "resnet18 --batch 1,2 --format ";
  EXPECT_THAT(command(start + "table").out, HasSubstr("3.63 G"));
  EXPECT_THAT(command(start + "markdown").out, HasSubstr("| 3,628,146,688 |"));
  EXPECT_THAT(command(start + "csv").out, StartsWith("batch,flops,macs,"));
  EXPECT_THAT(command(start + "json").out, HasSubstr("\"macs\": 3628146688"));
  EXPECT_THAT(command(start + "svg").out, StartsWith("<svg"));
}

TEST(SweepCommand, ABudgetHoldsAtEveryPoint) {
  EXPECT_EQ(command("resnet18 --batch 1,2,4 --max-macs 8G").status, 0);
  const support::Finished over = command("resnet18 --batch 1,4,8,2 --max-macs 4G");
  EXPECT_EQ(over.status, 4);
  EXPECT_THAT(over.err, HasSubstr("at 2 of 4 points, first at batch=4: 7,256,293,376 MACs"));
  EXPECT_THAT(over.out, HasSubstr("Peak activations"));
}

TEST(SweepCommand, RefusalsNameTheirCause) {
  for (const auto& [arguments, status, words] : {
           std::tuple("compare alexnet --batch 1,2", 2, "only \"flopwise count\" sweeps"),
           {"diff alexnet vgg16 --dim S=224,256", 2, "only \"flopwise count\" sweeps"},
           {"alexnet --batch 1,2 --view layer", 2, "takes no --view"},
           {"alexnet --batch 1,2 --format html", 2, "not as html"},
           {"alexnet --format svg", 2, "svg plots a sweep"},
           {"alexnet --batch 1,024", 2, "thousands"},
           {"alexnet --batch 1,,2", 2, "not a whole number"},
           {"alexnet --batch $(seq -s, 40) --dim S=$(seq -s, 224 249)", 2, "limit of 1,000"},
           {"alexnet --dim S=224,4", 1, "at S=4: "},
       }) {
    const support::Finished run = command(arguments);
    EXPECT_EQ(run.status, status) << arguments;
    EXPECT_EQ(run.out, "") << arguments;
    EXPECT_THAT(run.err, HasSubstr(words));
  }
}

}  // namespace
}  // namespace sweep_command_test
#endif
