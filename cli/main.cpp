// The flopwise command. All its work is in the other files here, which the Python module links too.
#include <algorithm>
#include <csignal>

#include "command_line.hpp"

int main(int argc, char** argv) {
  // A file that grows past its limit is then a failed write like any other, and is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return static_cast<int>(flopwise::cli::run_and_report({argv + std::min(argc, 1), argv + argc}));
}
