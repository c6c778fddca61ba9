#include "hdf5_guard.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/keras/containers.hpp"

namespace flopwise::cli {
namespace {

// A sound file takes milliseconds. The clock's limit is generous, since a disk or a machine may be slow.
constexpr rlim_t reader_processor_seconds = 1;
constexpr unsigned reader_clock_seconds = 60;
constexpr rlim_t reader_extra_bytes = rlim_t{1} << 30U;

// The child's answer ends in one of these, so that half of one is never taken for the whole.
constexpr std::string_view config_mark{"\0config", 7};
constexpr std::string_view error_mark{"\0error", 6};

void lower_limit(decltype(RLIMIT_CPU) resource, rlim_t most) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

// The child enforces its own limits, so it ends even if its parent is killed.
void confine_this_process() {
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_CPU, reader_processor_seconds);
  // The limit is on top of what is mapped already, which under a sanitizer is terabytes.
  if (rlim_t pages = 0; std::ifstream("/proc/self/statm") >> pages)
    lower_limit(RLIMIT_AS, pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE)) + reader_extra_bytes);
  sigset_t none{};
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // An embedding program, such as Python, may have handlers that would report a crash or go on after it.
  for (const int number : {SIGALRM, SIGXCPU, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    static_cast<void>(std::signal(number, SIG_DFL));
  alarm(reader_clock_seconds);
}

// It leaves by _exit, so that neither HDF5's handlers nor the parent's buffers run a second time.
[[noreturn]] void answer_as_child(const std::string& path, int pipe_end) noexcept {
  const int out = fcntl(pipe_end, F_DUPFD, STDERR_FILENO + 1);  // the pipe may have taken a closed standard stream
  confine_this_process();
  std::string answer;
  try {
    answer = detail::keras::config_in_hdf5(path).append(config_mark);
  } catch (const Error& error) {
    answer = std::string(error.what()).append(error_mark);
  } catch (const std::exception&) {
    _exit(1);
  }
  for (std::string_view rest = answer; !rest.empty();) {
    const ssize_t written = write(out, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  _exit(0);
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 1U << 16U> block{};
  for (;;) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count > 0) text.append(block.data(), static_cast<std::size_t>(count));
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

std::string config_from_child(const std::string& path) {
  const auto cannot_start = [] {
    return Error("cannot start a process to read the HDF5 file: " + std::generic_category().message(errno));
  };
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw cannot_start();
  const pid_t child = fork();
  if (child < 0) throw cannot_start();
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) answer_as_child(path, ends[1]);
  std::string answer = read_to_end(ends[0]);
  close(ends[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }

  if (answer.ends_with(config_mark)) return answer.erase(answer.size() - config_mark.size());
  if (answer.ends_with(error_mark)) throw Error(answer.erase(answer.size() - error_mark.size()));
  const int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const bool stopped = cause == SIGKILL || cause == SIGXCPU || cause == SIGALRM;
  throw Error(std::string("the HDF5 file is damaged: the HDF5 library ") +
              (stopped ? "did not finish reading it within the time limit" : "crashed while reading it"));
}

}  // namespace

std::optional<std::string> config_if_hdf5(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return std::nullopt;
  if (model_format(detail::MappedFile(path).bytes()) != ModelFormat::keras_hdf5) return std::nullopt;
  return config_from_child(path);
}

}  // namespace flopwise::cli
