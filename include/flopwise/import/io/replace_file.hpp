// Writes a file beside its place, and moves it there only when it is whole.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <string>
#include <system_error>

#include "flopwise/core/error.hpp"

namespace flopwise::detail {

/// Throws `Error` if the file cannot be written, with the cause after `refusal`. Then, or if `fill` throws, nothing has
/// changed. A link is followed.
inline void replace_file(const std::filesystem::path& path, const std::string& refusal,
                         const std::function<void(std::ostream&)>& fill) {
  namespace fs = std::filesystem;
  const auto cannot = [&](const std::string& cause) { fail(refusal + ": " + cause); };
  const auto last_cause = [] { return std::generic_category().message(errno != 0 ? errno : EIO); };
  std::error_code error, ignored;
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) cannot(error.message());
  const fs::file_status old = fs::status(target, ignored);
  if (!target.has_filename() || (fs::exists(old) && !fs::is_regular_file(old))) cannot("it is no regular file");
  const fs::path draft = target.parent_path() / (".flopwise-" + std::to_string(std::random_device{}()) + ".tmp");
  try {
    std::ofstream file(draft, std::ios::binary);
    if (!file) cannot(last_cause());
    if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
    fill(file);
    file.close();
    if (!file) cannot(last_cause());
    fs::rename(draft, target, error);
    if (error) cannot(error.message());
  } catch (...) {
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace flopwise::detail
