// What every measurement shows beside its result: how far it is, and whether the machine was too noisy for it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "flopwise/latency/noise.hpp"

namespace flopwise::cli {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Writes to standard error: on a terminal one line that changes, and elsewhere a line for each tenth.
class Progress {
 public:
  /// Work that ends within `patience` seconds shows nothing.
  explicit Progress(double patience = 0) : patience_(patience) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (terminal_ && !shown_.empty()) std::cerr << "\r\x1b[K";
  }

  /// A step of unknown length, which is shown at once if it is known to be `slow`.
  void begin(const std::string& step, bool slow = false) {
    if ((!slow && watch_.seconds() < patience_) || std::exchange(shown_, step) == step) return;
    std::cerr << (terminal_ ? "\r\x1b[K" + step : step + '\n');
  }

  void show(const std::string& step, double done) {
    const int grain = terminal_ ? 1 : 10, percent = static_cast<int>(std::min(done, 1.0) * 100) / grain * grain;
    begin(step + ": " + std::to_string(percent) + '%');
  }

 private:
  double patience_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Stopwatch watch_;
  std::string shown_;
};

/// Watches this thread from now on.
class NoiseWatch {
 public:
  /// The warning, if there is one, about what was measured since.
  [[nodiscard]] std::optional<std::string> verdict(double fastest_pass, double median_pass) const {
    return detail::noise_warning({fastest_pass, median_pass, watch_.seconds(), running_seconds() - ran_before_});
  }

 private:
  static double running_seconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  }

  Stopwatch watch_;
  double ran_before_ = running_seconds();
};

}  // namespace flopwise::cli
