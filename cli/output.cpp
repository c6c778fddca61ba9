// Writing a report to a file without ever leaving half of one.
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <optional>
#include <system_error>

#include "command.hpp"
#include "draft.hpp"
#include "flopwise/core/error.hpp"
#include "flopwise/text/escape.hpp"
#include "invocation.hpp"

namespace flopwise::cli {
namespace {

[[noreturn]] void cannot_write(const std::string& path, int cause) {
  throw Error("cannot write " + path + ": " + std::generic_category().message(cause != 0 ? cause : EIO));
}

// The regular file, new or old, that a path leads to through its links. None for a device, a pipe, or a name for an
// open descriptor such as /dev/stdout, whose file is not ours to replace.
std::optional<std::filesystem::path> replaceable_file(const std::string& given) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  std::error_code ignored;  // opening the file reports the cause
  fs::path path = fs::absolute(given);
  for (int links = 0; links < most_links; ++links) {
    const std::string folder = fs::weakly_canonical(path.parent_path(), ignored).string();
    if (folder.starts_with("/proc/") || folder == "/dev/fd") return std::nullopt;
    const fs::file_status status = fs::symlink_status(path, ignored);
    if (!fs::exists(status) || fs::is_regular_file(status)) return path;
    if (!fs::is_symlink(status)) return std::nullopt;
    path = path.parent_path() / fs::read_symlink(path);
  }
  cannot_write(given, ELOOP);
}

void fill_file(std::ofstream file, const std::string& name, const std::function<void(std::ostream&)>& write) {
  if (!file) cannot_write(name, errno);
  write(file);
  file.close();
  if (!file) cannot_write(name, errno);
}

}  // namespace

void write_output(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty() || path == "-") {
    write(std::cout);
    if (!std::cout.flush()) cannot_write("to standard output", errno);
    return;
  }
  const auto target = replaceable_file(path);
  if (!target) return fill_file(std::ofstream(path, std::ios::binary | std::ios::app), path, write);

  std::error_code error;
  const auto old = std::filesystem::status(*target, error);
  if (std::filesystem::exists(old) && access(target->c_str(), W_OK) != 0) cannot_write(path, errno);
  // A draft handles signals, which all threads share.
  static std::recursive_mutex drafting;
  const std::lock_guard one_thread_at_a_time(drafting);
  const Draft draft(*target);
  fill_file(std::ofstream(draft.path(), std::ios::binary), path, [&](std::ostream& out) {
    if (std::filesystem::exists(old)) std::filesystem::permissions(draft.path(), old.permissions(), error);
    write(out);
  });
  if (const std::error_code failure = draft.publish()) cannot_write(path, failure.value());
}

bool names_replaceable_file(const std::string& path) { return path != "-" && replaceable_file(path).has_value(); }

void complain(const std::string& message) {
  if (Outcome* outcome = Invocation::current().outcome())
    return outcome->messages.push_back(detail::printable(message));
  std::cerr << "flopwise: " << detail::printable(message) << '\n';
}

}  // namespace flopwise::cli
