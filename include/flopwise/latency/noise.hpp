// When a machine is too noisy to measure on.
#pragma once

#include <cmath>
#include <optional>
#include <string>

namespace flopwise::detail {

struct NoiseSigns {
  double fastest_pass = 0, median_pass = 0;  ///< Of the same work, in seconds.
  double elapsed = 0;                        ///< Seconds that the measurement took.
  double running = 0;                        ///< Those in which its thread had a processor.
};

/// Passing disturbances spread the passes. A steady rival slows them all alike, but takes the processor away. Neither
/// sign counts if it is as short as an interrupt or a time slice.
inline std::optional<std::string> noise_warning(const NoiseSigns& signs) {
  constexpr double most_spread = 0.15, most_waiting = 0.15, interrupt = 2e-5, time_slice = 0.02;
  const auto percent = [](double share) { return std::to_string(std::llround(100 * share)) + '%'; };
  const double spread = signs.median_pass - signs.fastest_pass, waiting = signs.elapsed - signs.running;
  std::string sign;
  if (waiting > time_slice && waiting > most_waiting * signs.elapsed)
    sign = "the measurement waited for a processor " + percent(waiting / signs.elapsed) + " of the time";
  else if (spread > interrupt && spread > most_spread * signs.fastest_pass)
    sign = "the median pass took " + percent(spread / signs.fastest_pass) + " longer than the fastest";
  else
    return std::nullopt;
  return "The machine is too noisy to measure well: " + sign + ". Stop other work, or give more --seconds.";
}

}  // namespace flopwise::detail
