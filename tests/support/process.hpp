#pragma once
// Runs another program as a user's shell would.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace support {

inline std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void write_text_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream(path, std::ios::binary) << text;
}

struct Finished {
  int status;  // -1 after a signal
  std::string out;
  std::string err;
};

inline Finished run_shell(const std::string& line) {
  const std::string stem = "process-" + std::to_string(getpid());
  const int result = std::system(("(" + line + ") >" + stem + ".out 2>" + stem + ".err </dev/null").c_str());
  Finished finished{WIFEXITED(result) ? WEXITSTATUS(result) : -1, text_of_file(stem + ".out"),
                    text_of_file(stem + ".err")};
  std::filesystem::remove(stem + ".out");
  std::filesystem::remove(stem + ".err");
  return finished;
}

#ifdef FLOPWISE_COMMAND
inline Finished command(const std::string& arguments) { return run_shell("'" FLOPWISE_COMMAND "' " + arguments); }
#endif

inline bool is_installed(const std::string& program) { return run_shell("command -v " + program).status == 0; }

}  // namespace support
