// The flags that choose what `time` and `calibrate` measure.
#pragma once

#include <string>
#include <thread>

#include "command.hpp"
#include "flopwise/eigen/calibration/peaks.hpp"
#include "kernels/host.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {

struct EngineFlags {
  std::string engine = "flopwise";
  std::string library;
  int threads = 1;

  /// None of the flags goes with `excluded`, if there is one.
  void add_to(CLI::App& app, CLI::Option* excluded = nullptr) {
    for (CLI::Option* option : {
             add_choice(app, "--engine", engine, {"flopwise", "onnxruntime"},
                        "What runs the model: flopwise's own kernels, or onnxruntime."),
             app.add_option("--threads", threads,
                            "The threads that onnxruntime may use for an op. The default is 1, and flopwise's own "
                            "kernels take no other number.")
                 ->type_name("N")
                 ->check(CLI::Range(1, 1024).description("")),
             app.add_option(
                    "--engine-library", library,
                    "The shared library of onnxruntime, such as libonnxruntime.so. By default it is searched for.")
                 ->type_name("FILE"),
         }) {
      option->group("Engine");
      if (excluded != nullptr) option->excludes(excluded);
    }
  }

  [[nodiscard]] bool is_onnxruntime() const { return engine == "onnxruntime"; }

  /// Call it before any long work.
  void check() const {
    if (!is_onnxruntime() && threads != 1)
      throw UsageError("flopwise's own kernels run on one thread; --threads " + std::to_string(threads) +
                       " needs --engine onnxruntime");
    if (!is_onnxruntime() && !library.empty()) throw UsageError("--engine-library needs --engine onnxruntime");
    protect_input(library, "the engine's library");
    if (const unsigned processors = std::thread::hardware_concurrency();
        processors > 0 && static_cast<unsigned>(threads) > processors)
      complain("note: This machine runs only " + std::to_string(processors) + " of the " + std::to_string(threads) +
               " threads at once, so they will wait for each other.");
  }

  /// This machine's roofline for so many threads. Each adds to the peak, but they share the bandwidth.
  [[nodiscard]] Roofline measured_roofline(double effort = 1) const {
    Roofline roofline = measure_roofline(host::best_kernels(), effort);
    roofline.peak_flops *= threads;
    return roofline;
  }

  /// Such as "onnxruntime 1.24.2, 2 threads".
  [[nodiscard]] std::string describe(const std::string& version) const {
    return engine + ' ' + version + ", " + (threads == 1 ? "one thread" : std::to_string(threads) + " threads");
  }
};

}  // namespace flopwise::cli
