// A file that is being written, and leaves no trace unless it is finished.
#pragma once

#include <filesystem>
#include <system_error>
#include <vector>

namespace flopwise::cli {

/// A new file in the target's folder. Where the system allows, it has no name until it is published, so that not even
/// SIGKILL leaves it behind. Elsewhere it is removed by the destructor, or by a signal that ends the process.
/// A second one may be made while it lives, and must end first.
class Draft {
 public:
  explicit Draft(std::filesystem::path target);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Where to write.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Puts the file in the target's place, in one step.
  [[nodiscard]] std::error_code publish() const;

 private:
  std::filesystem::path target_;
  std::filesystem::path name_;  // beside the target
  std::filesystem::path path_;  // that name, or one for the descriptor
  int nameless_ = -1;
  std::vector<int> caught_signals_;
};

}  // namespace flopwise::cli
