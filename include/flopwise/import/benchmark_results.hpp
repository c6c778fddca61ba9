// Reads the JSON of Google Benchmark, for benchmarks that call `add_counters`.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/trace_events.hpp"
#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/measurements.hpp"
#include "flopwise/latency/utilisation.hpp"

namespace flopwise::detail::benchmark_results {

using nlohmann::json;

/// How a version of the library reports a benchmark on several threads.
struct ThreadRules {
  bool real_time_of_one_thread = false;  ///< From 1.9.0. Before, it is divided by the iterations of all threads.
  bool rates_divide_time = false;        ///< From 1.9.5, a rate is by the threads' mean time, not by their sum.
  bool assumed = false;
};

/// Files name their version from 1.8.4 on. A build from a commit gives 0.0.0 or a hash, and is taken to be recent.
inline ThreadRules thread_rules(const json& context) {
  std::string_view text = text_member(context, "library_version");
  if (text.empty()) return {};
  if (text.starts_with('v')) text.remove_prefix(1);
  std::array<int, 3> version{};
  for (std::size_t i = 0; i < version.size(); ++i) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), version[i]);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    if (error != std::errc{} || version[0] == 0 || (i < 2 && !text.starts_with('.'))) return {true, true, true};
    if (i < 2) text.remove_prefix(1);
  }
  return {version >= std::array{1, 9, 0}, version >= std::array{1, 9, 5}};
}

/// The entries of one benchmark at one set of arguments.
struct Benchmark {
  std::string name;
  std::vector<const json*> repetitions{}, medians{}, means{};
  bool failed = false;

  /// The median is taken over these. A file may hold aggregates alone.
  [[nodiscard]] const std::vector<const json*>& runs() const {
    return !repetitions.empty() ? repetitions : !medians.empty() ? medians : means;
  }
  [[nodiscard]] bool has_option(const char* option) const { return (name + '/').find(option) != std::string::npos; }
  [[nodiscard]] bool uses_real_time() const { return has_option("/real_time/") || has_option("/manual_time/"); }
};

inline std::vector<Benchmark> benchmarks_in(const json& entries) {
  std::vector<Benchmark> list;
  std::map<std::string, std::size_t> places;
  for (const json& entry : entries) {
    const std::string_view aggregate = text_member(entry, "aggregate_name");
    if (!aggregate.empty() && aggregate != "median" && aggregate != "mean") continue;
    const std::string name(text_member(entry, entry.contains("run_name") ? "run_name" : "name"));
    if (name.empty()) fail_import("a benchmark has no name");
    const std::string key = name + ' ' + json_member(entry, "family_index").dump();
    const auto [place, added] = places.try_emplace(key, list.size());
    if (added) list.push_back({name});
    Benchmark& own = list[place->second];
    if (json_member(entry, "error_occurred") == true || json_member(entry, "skipped") == true)
      own.failed = true;
    else
      (aggregate.empty() ? own.repetitions : aggregate == "median" ? own.medians : own.means).push_back(&entry);
  }
  return list;
}

inline double seconds_member(const json& run, const char* clock) {
  const std::string_view unit = text_member(run, "time_unit");
  const double size = unit == "ns" ? 1e-9 : unit == "us" ? 1e-6 : unit == "ms" ? 1e-3 : unit == "s" ? 1 : 0;
  if (size == 0) fail_import(in_quotes(text_member(run, "name")) + " has the unknown time unit " + in_quotes(unit));
  return size * time_member(run, clock);
}

inline double threads_of(const json& run) {
  const json& threads = json_member(run, "threads");
  return threads.is_number() && threads.get<double>() > 1 ? threads.get<double>() : 1;
}

/// A counter times `factor`, which must give a count.
inline Count count_member(const json& run, const char* name, double factor) {
  const json& member = json_member(run, name);
  const double value = member.is_number() ? member.get<double>() * factor : -1;
  if (!(value >= 0 && value < 9e18))
    fail_import("the \"" + std::string(name) + "\" of " + in_quotes(text_member(run, "name")) + " gives no count");
  return std::llround(value);
}

/// Names a few, and counts the rest.
inline std::string some_of(const std::vector<std::string>& names) {
  return in_quotes(names[0]) + (names.size() > 1 ? " and " + std::to_string(names.size() - 1) + " more" : "");
}

class Reader {
 public:
  explicit Reader(const json& file) : rules_(thread_rules(json_member(file, "context"))) {
    for (const Benchmark& benchmark : benchmarks_in(json_member(file, "benchmarks"))) read(benchmark);
  }

  Measurements finish() && {
    if (found_.counted.empty())
      fail_import(found_.unmatched.list().empty()
                      ? "no benchmark in it ran without an error"
                      : "no benchmark in it has counts; call flopwise::add_counters in each");
    note("Left out, for an error or a skip: ", failed_, ".");
    note("The real and CPU times of ", waiting_, " differ by over 10%. These rates are by the real time.");
    note("The counts of ", recovered_, " are worked back from rates, supposing that every thread set them.");
    note("The time of ", threaded_,
         std::string(" is the real time over the iterations of all threads, so the rates are of all together.") +
             (rules_.assumed ? " The library's version is unclear, and taken to be 1.9.5 or later." : ""));
    return std::move(found_);
  }

 private:
  void read(const Benchmark& benchmark) {
    if (benchmark.failed) failed_.push_back(benchmark.name);
    if (benchmark.failed || benchmark.runs().empty()) return;
    const json& first = *benchmark.runs()[0];
    const double threads = threads_of(first), seconds = median(benchmark, "real_time");
    if (!(seconds > 0)) return failed_.push_back(benchmark.name);
    CountedTime row{.name = benchmark.name,
                    .op = benchmark.name.substr(0, benchmark.name.find('/')),
                    .seconds = rules_.real_time_of_one_thread ? seconds / threads : seconds};
    if (first.contains(flops_counter)) {
      row.flops = count_member(first, flops_counter, 1);
      row.bytes = count_member(first, bytes_counter, 1);
    } else if (first.contains("FLOP/s") && first.contains("bytes/s") && first.contains("intensity")) {
      // Version 0.1.0 wrote only rates, and each thread added its own.
      const double clock = seconds_member(first, benchmark.uses_real_time() ? "real_time" : "cpu_time");
      const double factor = clock / threads / (rules_.rates_divide_time ? threads : 1);
      row.flops = count_member(first, "FLOP/s", factor);
      row.bytes = count_member(first, "bytes/s", factor);
      recovered_.push_back(benchmark.name);
    } else {
      return found_.unmatched.add(benchmark.name, "it does not call add_counters", row.seconds);
    }
    if (threads > 1) threaded_.push_back(benchmark.name);
    if (threads == 1 && !benchmark.uses_real_time() && std::abs(median(benchmark, "cpu_time") - seconds) > seconds / 10)
      waiting_.push_back(benchmark.name);
    found_.counted.push_back(std::move(row));
  }

  static double median(const Benchmark& benchmark, const char* clock) {
    std::vector<double> seconds;
    for (const json* run : benchmark.runs()) seconds.push_back(seconds_member(*run, clock));
    return quantile_of(std::move(seconds), 0.5);
  }

  void note(const char* before, const std::vector<std::string>& names, const std::string& after) {
    if (!names.empty()) found_.notes.push_back(before + some_of(names) + after);
  }

  ThreadRules rules_;
  Measurements found_{MeasuredBy::benchmark, "real time in Google Benchmark, the median of any repetitions"};
  std::vector<std::string> failed_, waiting_, recovered_, threaded_;
};

inline Measurements read_results(std::string_view text) {
  const json file = parse_json(text, "the file", {.depth = 32, .too_deep = "the JSON is nested too deeply"});
  if (!json_member(file, "benchmarks").is_array())
    fail_import("this JSON is neither Google Benchmark's, nor an onnxruntime profile, nor a PyTorch profiler trace");
  return Reader(file).finish();
}

}  // namespace flopwise::detail::benchmark_results
