// A write that a signal ends. The draft is built in here, so that the signal comes at a known moment.
#include "../../cli/draft.cpp"  // NOLINT(bugprone-suspicious-include)

#include <gtest/gtest.h>

#include <filesystem>

#include "support/process.hpp"

namespace draft_test {
namespace {

namespace fs = std::filesystem;

TEST(DraftDeathTest, ASignalLeavesTheOldFileAndNoOther) {
  fs::remove_all("drafts");
  fs::create_directory("drafts");
  support::write_text_file("drafts/report", "old");
  const auto interrupted_write = [](int number) {
    static_cast<void>(std::signal(number, SIG_DFL));
    const flopwise::cli::Draft draft(fs::absolute("drafts/report"));
    support::write_text_file(draft.path(), "half of a new");
    static_cast<void>(std::raise(number));
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    EXPECT_EXIT(interrupted_write(number), testing::KilledBySignal(number), "");
    EXPECT_EQ(support::text_of_file("drafts/report"), "old");
    EXPECT_EQ(std::distance(fs::directory_iterator("drafts"), {}), 1);
  }
}

}  // namespace
}  // namespace draft_test
