// Completion as bash does it, and the man page as groff reads it.
#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace completion_test {
namespace {

using support::command;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::UnorderedElementsAre;

// What the script offers for the last of the words. They are split as bash splits them, which is also at each "=".
std::vector<std::string> offered(const std::string& words) {
  std::filesystem::create_directory("completion");
  support::write_text_file("completion/resnet of mine.onnx", "");
  support::write_text_file("completion/press_tab.sh", R"sh(
    eval "$("$1" completion bash)"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _flopwise "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    for word in "${COMPREPLY[@]}"; do echo "$word"; done)sh");
  std::istringstream lines(
      support::run_shell("cd completion && bash press_tab.sh '" FLOPWISE_COMMAND "' " + words).out);
  std::vector<std::string> all;
  for (std::string line; std::getline(lines, line);) all.push_back(line);
  return all;
}

TEST(Completion, OffersSubcommandsModelsAndFiles) {
  EXPECT_THAT(offered("''"), IsSupersetOf({"predict", "gpt2", "resnet of mine.onnx"}));
  EXPECT_THAT(offered("diff resnet18 resn"), UnorderedElementsAre("resnet18", "resnet50", "resnet of mine.onnx"));
  EXPECT_THAT(offered("--dim T = 8 --fuse gp"), ElementsAre("gpt2"));
  EXPECT_THAT(offered("help pre"), ElementsAre("predict"));
  EXPECT_THAT(offered("gpt2 gp"), IsEmpty());
}

TEST(Completion, OffersTheFlagsOfTheSubcommand) {
  EXPECT_THAT(offered("gpt2 --max-m"), UnorderedElementsAre("--max-macs", "--max-memory"));
  EXPECT_THAT(offered("validate --m"), ElementsAre("--memory-limit"));
  EXPECT_THAT(offered("gpt2 --input"), ElementsAre("--input"));
}

TEST(Completion, OffersWhatAFlagTakes) {
  EXPECT_THAT(offered("gpt2 --convention ''"), UnorderedElementsAre("executed", "tensorflow", "pytorch", "fvcore"));
  EXPECT_THAT(offered("gpt2 --view = sc"), ElementsAre("scope"));
  EXPECT_THAT(offered("predict gpt2 --device h"), ElementsAre("h100", "h200"));
  EXPECT_THAT(offered("gpt2 --weight-type ''"), IsSupersetOf({"int8", "Q4_K"}));
  EXPECT_THAT(offered("gpt2 --type ''"), AllOf(Contains("bfloat16"), Not(Contains("Q4_K"))));
  EXPECT_THAT(offered("gpt2 --batch ''"), IsEmpty());
  EXPECT_THAT(command("__complete calibrate --from a.csv b").out, "files\n");
}

TEST(Completion, TheScriptPassesShellCheck) {
  if (!support::is_installed("shellcheck")) GTEST_SKIP() << "ShellCheck is not installed";
  const support::Finished check = command("completion bash | shellcheck -");
  EXPECT_EQ(check.status, 0) << check.out;
}

TEST(ManPage, RendersWithoutAWarning) {
  if (!support::is_installed("groff")) GTEST_SKIP() << "groff is not installed";
  const support::Finished page = command("man | groff -man -ww -Tutf8 -P-cbou -rLL=200n");
  EXPECT_EQ(page.err, "");
  for (const char* text : {"flopwise diff BEFORE AFTER [FLAGS]", "--train sgd|momentum|adamw", "\"[1, 3, 224, 224]\"",
                           "It needs --lora and --train.", "EXIT STATUS"})
    EXPECT_THAT(page.out, HasSubstr(text));
}

TEST(Help, EachDescriptionIsWholeSentences) {
  std::istringstream lines(command("man").out);
  int entries = 0;
  for (std::string line, term, text; std::getline(lines, line);) {
    if (line != ".TP" || !std::getline(lines, term) || !std::getline(lines, text)) continue;
    ++entries;
    EXPECT_THAT(text, AllOf(testing::EndsWith("."), Not(testing::ContainsRegex("[^.] It ")))) << term;
  }
  EXPECT_GT(entries, 100);
}

TEST(Help, TheShortFlagGivesEachFirstSentence) {
  EXPECT_THAT(command("count -h").out, AllOf(HasSubstr("The size of a named axis.\n"), Not(HasSubstr("--graph"))));
  EXPECT_THAT(command("count --help").out, AllOf(HasSubstr("The size of a named axis. A "), HasSubstr("--graph")));
}

}  // namespace
}  // namespace completion_test
#endif
