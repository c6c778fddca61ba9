// The command, run as a user runs it. The counts of ResNet-18 are torchvision's.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace count_test {
namespace {

namespace fs = std::filesystem;
using support::Finished;
using testing::HasSubstr;
using testing::StartsWith;

#ifdef FLOPWISE_COMMAND
const std::string program = "'" FLOPWISE_COMMAND "' ";
#else
const std::string program;
#endif
const std::string classifier = "'" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx' ";

Finished command(const std::string& arguments) { return support::run_shell(program + arguments); }

std::string line_of(const std::string& name, long long value) { return name + '=' + std::to_string(value) + '\n'; }

class Count : public testing::Test {
  void SetUp() override {
    if (program.empty()) GTEST_SKIP() << "the command is not built";
    fs::remove_all("out");
    fs::create_directory("out");
  }
};

constexpr long long resnet18_macs = 1'814'073'344;

TEST_F(Count, IsTheDefaultSubcommand) {
  const Finished plain = command("resnet18");
  EXPECT_EQ(plain.status, 0);
  EXPECT_EQ(plain.err, "");
  EXPECT_THAT(plain.out, HasSubstr("1,814,073,344"));
  EXPECT_EQ(command("count resnet18").out, plain.out);
  EXPECT_THAT(command("--depth 1 resnet18").out, HasSubstr("\nstage4 "));
}

TEST_F(Count, HelpAndList) {
  EXPECT_THAT(command("--help").out, HasSubstr("Exit status"));
  EXPECT_THAT(command("help count").out, HasSubstr("--max-memory"));
  EXPECT_THAT(command("--version").out, StartsWith("flopwise "));
  EXPECT_EQ(command("").status, 2);
  EXPECT_THAT(command("list --format csv").out,
              testing::ContainsRegex("\nresnet18,1x3x224x224,[0-9]+,1814073344,11689512,"));
}

TEST_F(Count, TakesShapesAsPeopleTypeThem) {
  for (const std::string shape : {"2x3x224x224", "2X3X224X224", "2,3,224,224", "[2, 3, 224, 224]", "(2,3,224,224,)",
                                  "2 3 224 224", "2×3×224×224", "input=2 x 3 x 224 x 224"})
    EXPECT_EQ(command("--input '" + shape + "' resnet18 --statistics macs").out, line_of("macs", 2 * resnet18_macs))
        << shape;
}

TEST_F(Count, FlagsReachTheModel) {
  constexpr long long head = 512 * 1000;
  constexpr long long stem = 112 * 112 * 64 * (3 * 7 * 7);
  constexpr long long weights = 11'689'512 + 9600;
  constexpr long long cache_row = 32 * 2 * 8 * 128;  // layers, keys and values, heads, their width
  const std::vector<std::pair<std::string, std::string>> cases{
      {"resnet18 --batch 3 --statistics macs", line_of("macs", 3 * resnet18_macs)},
      {"resnet18 --batch 3 --per-sample --statistics macs", line_of("macs", resnet18_macs)},
      {"resnet18 --scope head --statistics macs", line_of("macs", head)},
      {"resnet18 --exclude head --exclude stem --statistics macs", line_of("macs", resnet18_macs - head - stem)},
      {"resnet18 --output stem --statistics macs", line_of("macs", stem)},
      {"resnet18 --convention pytorch --backward --statistics flops,backward_flops",
       line_of("flops", 2 * resnet18_macs) + line_of("backward_flops", 2 * (2 * resnet18_macs - stem))},
      {"resnet18 --fuse --statistics buffers,multiplies", "buffers=0\nmultiplies=0\n"},
      {"resnet18 --type float16 --weight-type int8 --statistics weight_bytes,peak_activation_bytes",
       line_of("weight_bytes", weights) + line_of("peak_activation_bytes", 2 * (2 * 64 * 112 * 112))},
      // AlexNet has 61,100,840 parameters, of which 10,344 are biases.
      {"alexnet --type int8 --bias-type int32 --statistics weight_bytes",
       line_of("weight_bytes", 61'100'840 + 3 * 10'344)},
      {"llama3_8b --dim cached=99 --cache-type int8 --statistics state_bytes", line_of("state_bytes", 100 * cache_row)},
      {"gpt2 --input 1x8 --last-token --scope ^head --statistics macs", line_of("macs", 768 * 50257)},
  };
  for (const auto& [arguments, expected] : cases) EXPECT_EQ(command(arguments).out, expected) << arguments;
}

TEST_F(Count, SaysThatTheTypeOfAMissingCacheChangesNothing) {
  const auto is_noted = HasSubstr("keeps no cache");
  EXPECT_THAT(command("alexnet --cache-type int8").out, is_noted);
  EXPECT_THAT(command(classifier + "--cache-type int8").out, is_noted);
  EXPECT_THAT(command("alexnet --type int8").out, testing::Not(is_noted));
  EXPECT_THAT(command("gpt2 --dim cached=9 --cache-type int8").out, testing::Not(is_noted));
}

TEST_F(Count, AMistakeIsOneLineWithItsStatus) {
  struct Case {
    std::string arguments;
    int status;
    std::string words;
  };
  for (const Case& c : std::vector<Case>{
           {"resnet5O", 1, "did you mean resnet50?"},
           {"MobileNetV2", 1, "did you mean mobilenet_v2?"},
           {"lsit", 1, "did you mean list?"},
           {"dif resnet18 resnet50", 2, "did you mean diff?"},
           {"\"$(printf 'a\\033[2J\\nb')\"", 1, R"(a\x1b[2J\x0ab)"},
           {"missing.onnx", 1, "missing.onnx"},
           {"count", 2, "give a MODEL"},
           {"resnet18 --formt json", 2, "did you mean --format?"},
           {"resnet18 --view scopes", 2, "did you mean scope?"},
           {"resnet18 --type bfloat", 2, "did you mean bfloat16?"},
           {"resnet18 --input 1x3x-4x4", 2, "\"-4\" is not a whole number"},
           {"resnet18 --input 1x3xx4", 2, "lacks a size"},
           {"resnet18 --input 3x224x224", 2, "takes 4 axes"},
           {"alexnet --input 1x3x4x4", 1, "Conv2D"},
           {"resnet18 --batch 99999999999999999999", 2, "too large"},
           {"resnet18 --batch ''", 2, "--batch"},
           {"resnet18 --dim cached=4", 2, "no dimension \"cached\""},
           {"resnet18 --scope '('", 2, "not a valid regular expression"},
           {"resnet18 --max-flops 1,5G", 2, "not an amount"},
           {"resnet18 --max-flops ''", 2, "empty"},
           {"resnet18 --max-flops 1e99", 2, "too large"},
           {"resnet18 --statistics flop", 2, "did you mean flops?"},
           {classifier + "--last-token", 2, "file is counted as it is"},
           {classifier + "--input_layer imgae", 1, "which has image"},
           {"diff resnet18", 2, "AFTER"},
       }) {
    const Finished run = command(c.arguments);
    EXPECT_EQ(run.status, c.status) << c.arguments;
    EXPECT_EQ(run.out, "") << c.arguments;
    EXPECT_THAT(run.err, testing::AllOf(StartsWith("flopwise: "), HasSubstr(c.words))) << c.arguments;
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
  }
}

TEST_F(Count, BudgetsAreExact) {
  // The peak is 2 * 64 * 112 * 112 floats: 6.125 MiB.
  for (const std::string within :
       {"--max-macs 1,814,073,344", "--max-params 11.689512M", "--max-flops 4GFLOPs --max-memory 6.125MiB"})
    EXPECT_EQ(command("resnet18 " + within).status, 0) << within;
  for (const std::string over :
       {"--max-macs 1.814073343e9", "--max-params 11_689_511", "--max-flops 3G", "--max-memory 6.4MB"}) {
    const Finished run = command("resnet18 " + over);
    EXPECT_EQ(run.status, 4) << over;
    EXPECT_THAT(run.err, HasSubstr("more than " + over));
    EXPECT_THAT(run.out, HasSubstr("Total"));
  }
}

TEST_F(Count, AFileWithAnUnknownOpEndsInStatus3) {
  EXPECT_EQ(command(classifier).status, 0);
  EXPECT_THAT(command(classifier).out, HasSubstr("Note: "));  // the batch that it took
  EXPECT_THAT(command(classifier + "--format csv").err, HasSubstr("note: "));

  std::string bytes = support::text_of_file(FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx");
  const std::size_t op_type = bytes.find("\x22\x04Relu");  // field 4 of a node, 4 bytes long
  ASSERT_NE(op_type, std::string::npos);
  support::write_text_file("out/odd.onnx", bytes.replace(op_type + 2, 4, "Hmm!"));
  const Finished run = command("out/odd.onnx");
  EXPECT_EQ(run.status, 3);
  EXPECT_THAT(run.out, testing::AllOf(HasSubstr("Incomplete: "), HasSubstr("Hmm!")));
  EXPECT_EQ(command("out/odd.onnx --max-flops 1G").status, 3);
  EXPECT_EQ(command("out/odd.onnx --max-flops 1").status, 4);
  EXPECT_EQ(command("out/odd.onnx --scope ^features --exclude Hmm --max-memory 1G").status, 3);
  EXPECT_EQ(command("compare out/odd.onnx").status, 3);
  EXPECT_EQ(command("validate out/odd.onnx").status, 3);
  EXPECT_EQ(command("diff out/odd.onnx " + classifier).status, 3);
}

TEST_F(Count, TheOldScriptsFlagsWork) {
  const Finished modern = command(classifier + "--input image=2x3x8x8 --view scope");
  ASSERT_EQ(modern.status, 0);
  for (const std::string old :
       {"--input_layer=image --input_shape_override=2,3,8,8 --input_binary=true --graph=",
        "--input_binary --batch_size 2 --graph_def ", "--input_tensor image:0 --batch_size=2 --meta_graph="})
    EXPECT_EQ(command(old + classifier + "--cmd scope").out, modern.out) << old;
  EXPECT_EQ(command("resnet18 --statistics weight_parameters").out, line_of("weight_parameters", 11'689'512));
}

TEST_F(Count, DiffOfTwoNetworks) {
  const Finished run = command("diff resnet18 resnet50");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, HasSubstr("+13,867,520"));  // 25,557,032 - 11,689,512 parameters
}

TEST_F(Count, CompareShowsEveryConvention) {
  const Finished run = command("compare resnet18");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, testing::ContainsRegex("Linear +1,025,000 +1,025,000 +1,024,000 +512,000\n"));
  EXPECT_THAT(run.out, testing::ContainsRegex("pytorch +-1,000 +leaves out the bias +Linear\n"));
}

TEST_F(Count, TheEndingOfTheFileChoosesTheFormat) {
  const auto written = [](const std::string& arguments, const std::string& file) {
    EXPECT_EQ(command(arguments + " -o " + file).status, 0) << arguments;
    return support::text_of_file(file);
  };
  const std::string predict = "predict --peak-flops 1T --bandwidth 1GB/s " + classifier;
  const std::vector<std::string> subcommands{classifier, "compare " + classifier, "validate " + classifier,
                                             predict,    "formula alexnet",       "list"};
  for (const std::string& arguments : subcommands)
    EXPECT_THAT(written(arguments, "out/a.json"), StartsWith("{\n  \"format_version\": 1,")) << arguments;
  EXPECT_THAT(written(predict, "out/a.svg"), HasSubstr("<svg"));
  EXPECT_THAT(written("formula alexnet", "out/a.tex"), HasSubstr("\\begin{align*}"));
  EXPECT_THAT(written("list", "out/a.txt"), StartsWith("Name"));
  EXPECT_THAT(written("list --format csv", "out/a.html"), StartsWith("name,input,"));
}

TEST_F(Count, AnEndingThatCannotBeHonouredIsRefused) {
  for (const std::string arguments : {"diff alexnet vgg16", "compare alexnet", "time alexnet", "validate alexnet"}) {
    const Finished run = command(arguments + " -o out/a.html");
    EXPECT_EQ(run.status, 2) << arguments;
    EXPECT_THAT(run.err, HasSubstr("asks for html"));
  }
  EXPECT_TRUE(fs::is_empty("out"));
}

TEST_F(Count, WritesThroughLinksAndKeepsPermissions) {
  constexpr fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  support::write_text_file("out/real", "old");
  fs::permissions("out/real", secret);
  fs::create_symlink("real", "out/link.json");
  EXPECT_EQ(command("alexnet -o out/link.json").out, "");
  EXPECT_TRUE(fs::is_symlink("out/link.json"));
  EXPECT_THAT(support::text_of_file("out/real"), StartsWith("{\n  \"format_version\": 1,"));
  EXPECT_EQ(fs::status("out/real").permissions(), secret);
}

TEST_F(Count, AFailedWriteLeavesTheOldFileWhole) {
  support::write_text_file("out/kept", "old");
  // The limit on file size stands in for a full disk.
  const Finished full = support::run_shell("ulimit -f 1; " + program + "resnet18 --format json -o out/kept");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("cannot write out/kept: File too large"));
  EXPECT_EQ(command("nothing -o out/kept").status, 1);
  EXPECT_EQ(support::text_of_file("out/kept"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator("out"), {}), 1);
  EXPECT_THAT(command("alexnet -o out/missing/report").err, HasSubstr("No such file or directory"));
  EXPECT_THAT(command("alexnet -o out").err, HasSubstr("Is a directory"));
}

TEST_F(Count, WritesToPipesAndDescriptors) {
  const std::string expected = line_of("macs", resnet18_macs);
  const std::string start = program + "resnet18 --statistics macs ";
  EXPECT_EQ(support::run_shell(start + "-o /dev/stdout | cat").out, expected);
  EXPECT_EQ(support::run_shell("echo first; " + start + "-o /dev/stdout").out, "first\n" + expected);
  EXPECT_EQ(support::run_shell("mkfifo out/pipe; " + start + "-o out/pipe & timeout 60 cat out/pipe").out, expected);
  EXPECT_TRUE(fs::is_fifo("out/pipe"));
  EXPECT_EQ(support::run_shell(start + ">&-").status, 1);
}

}  // namespace
}  // namespace count_test
