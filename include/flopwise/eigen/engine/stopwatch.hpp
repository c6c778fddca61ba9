#pragma once
// Timing on a machine that is doing other things too. Whatever interferes only adds time, and seldom hits the same
// kernel in every pass, so each kernel's fastest run is the steadiest estimate of what it takes.

#include <chrono>
#include <ctime>
#include <numeric>

#include "flopwise/eigen/engine/pass.hpp"

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace flopwise::detail::cpu::engine {

inline double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Stands still while another program has the processor, on systems that have such a clock.
inline double thread_seconds() {
#if defined(CLOCK_THREAD_CPUTIME_ID)
  if (timespec now{}; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0)
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
#endif
  return wall_seconds();
}

/// Made-up weights can make values dwindle, and on x86 subnormal numbers are many times slower than others.
class FlushSubnormals {
#if defined(__SSE__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | 0x8040U); }  // flush to zero, and denormals are zero
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

struct Laps {
  std::vector<double> fastest;  // of each step
  std::vector<double> passes;   // by the thread's clock

  /// Runs and times one more pass.
  void add(const Pass& pass) {
    [[maybe_unused]] const FlushSubnormals flushed;
    constexpr double tick = 1e-9, long_step = 2e-4;
    fastest.resize(pass.jobs().size(), INFINITY);
    const double start = thread_seconds();
    for (std::size_t i = 0; i < fastest.size(); ++i) {
      // A long step may be interrupted in every pass, and can afford the system call.
      const auto clock = fastest[i] > long_step ? thread_seconds : wall_seconds;
      const double before = clock();
      pass.jobs()[i]();
      fastest[i] = std::min(fastest[i], std::max(clock() - before, tick));
    }
    passes.push_back(thread_seconds() - start);
  }

  [[nodiscard]] double seconds() const { return std::accumulate(fastest.begin(), fastest.end(), 0.0); }
};

template <class Work>
double fastest_of(int repeats, Work work) {
  double best = INFINITY;
  for (int i = 0; i < repeats; ++i) {
    const double start = thread_seconds();
    work();
    best = std::min(best, std::max(thread_seconds() - start, 1e-9));
  }
  return best;
}

}  // namespace flopwise::detail::cpu::engine
