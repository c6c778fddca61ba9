// Running the command as a program does, and how it ends.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace flopwise::cli {

/// The command's exit status.
enum class Exit { complete = 0, error = 1, usage = 2, incomplete = 3, over_budget = 4 };

/// A mistake on the command line, which ends in `Exit::usage`. Any other exception ends in `Exit::error`.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs the subcommand that the words name. Whatever goes wrong becomes one line on standard error.
Exit run_and_report(std::vector<std::string> words);

}  // namespace flopwise::cli
