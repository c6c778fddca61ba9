// What one run of a subcommand remembers, beside its flags.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "embedding.hpp"

namespace flopwise::cli {

/// A file that the command reads or writes.
struct UsedFile {
  std::string path;
  std::string use;  ///< An input's role, or an output's flag.
};

/// While it lives, it is this thread's `current` one.
class Invocation {
 public:
  /// A run of the command itself.
  Invocation() = default;
  /// A run inside another program.
  Invocation(const ModelSources& sources, Outcome& outcome) : sources_(&sources), outcome_(&outcome) {}
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() { innermost() = outer_; }

  static Invocation& current() { return *innermost(); }

  /// Where results go if they are not to be printed, or else null.
  [[nodiscard]] Outcome* outcome() const { return outcome_; }

  /// The source that a word in the place of MODEL stands for, or else null.
  [[nodiscard]] const ModelSource* source(const std::string& word) const {
    return sources_ != nullptr && sources_->contains(word) ? &sources_->at(word) : nullptr;
  }

  std::vector<UsedFile> files_read;
  std::vector<UsedFile> files_written;

 private:
  static Invocation*& innermost() {
    thread_local Invocation* invocation = nullptr;
    return invocation;
  }

  const ModelSources* sources_ = nullptr;
  Outcome* outcome_ = nullptr;
  Invocation* outer_ = std::exchange(innermost(), this);
};

}  // namespace flopwise::cli
