#include "draft.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <random>
#include <string>
#include <utility>

namespace flopwise::cli {
namespace {

std::atomic<const char*> draft_to_remove = nullptr, outer_draft_to_remove = nullptr;

// The process still ends by the signal, as its parent expects.
void remove_draft_and_die(int number) {
  if (const char* name = draft_to_remove.load()) unlink(name);
  if (const char* name = outer_draft_to_remove.load()) unlink(name);
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

Draft::Draft(std::filesystem::path target)
    : target_(std::move(target)),
      name_(target_.parent_path() / (".flopwise-" + std::to_string(std::random_device{}()) + ".tmp")),
      path_(name_) {
  outer_draft_to_remove = draft_to_remove.load();
  draft_to_remove = name_.c_str();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2, SIGABRT}) {
    // A signal that is ignored, as under nohup, stays so.
    struct sigaction present {};
    if (sigaction(number, nullptr, &present) != 0 || present.sa_handler != SIG_DFL) continue;
    static_cast<void>(std::signal(number, remove_draft_and_die));
    caught_signals_.push_back(number);
  }
#ifdef O_TMPFILE
  constexpr mode_t usual_permissions = 0666;  // less the umask
  nameless_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, usual_permissions);
  const std::string descriptor = "/proc/self/fd/" + std::to_string(nameless_);
  if (nameless_ >= 0 && access(descriptor.c_str(), W_OK) == 0) path_ = descriptor;
#endif
}

Draft::~Draft() {
  if (nameless_ >= 0) close(nameless_);
  unlink(name_.c_str());
  for (const int number : caught_signals_) static_cast<void>(std::signal(number, SIG_DFL));
  draft_to_remove = outer_draft_to_remove.load();
  outer_draft_to_remove = nullptr;
}

std::error_code Draft::publish() const {
  // A link cannot replace a file, so the draft gets its own name first.
  if (path_ != name_ && linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0)
    return {errno, std::generic_category()};
  std::error_code error;
  std::filesystem::rename(name_, target_, error);
  return error;
}

}  // namespace flopwise::cli
