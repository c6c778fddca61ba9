// flopwise time
#include "flopwise/eigen/timing.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/text/word_list.hpp"
#include "kernels/host.hpp"
#include "latency_flags.hpp"
#include "measuring.hpp"
#include "onnxruntime_timing.hpp"

namespace flopwise::cli {
namespace {

class TimeCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
A node that cannot be counted is skipped, and the exit status is then 3.

  flopwise time resnet18 --view layer
  flopwise time model.onnx --engine onnxruntime --threads 2)");
    model_.add_to(app);
    shown_.add_to(app);
    add_seconds_flag(app, timing_.seconds, "Repeat the pass for this many seconds. The default is 1.");
    app.add_option("--repeats", timing_.least_repeats, "Repeat the pass at least this often. The default is 5.")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    app.add_option("--warm-up", timing_.warm_up, "The passes that run first and are not timed. The default is 1.")
        ->type_name("N")
        ->check(CLI::Range(0, 1'000'000).description(""));
    app.add_option("--memory-limit", memory_, "Refuse a model that needs more memory than this. The default is 8GB.")
        ->type_name("BYTES");
    app.add_option("--device", device_,
                   "Take the float32 peak and the bandwidth from this device file instead of measuring them.")
        ->type_name("FILE");
    engine_.add_to(app);
  }

  Exit run() override {
    protect_input(device_, "the device file");
    engine_.check();
    if (engine_.is_onnxruntime()) refuse_for_onnxruntime(model_);
    LatencyReportOptions options = shown_.options();
    if (!memory_.empty()) timing_.max_bytes = parse_bytes(memory_, "--memory-limit").to_double();
    if (!device_.empty()) {
      const Device device = load_device(device_);
      options.roofline = {peak_flops_of(device, ElementType::float32), device.roofline.bandwidth};
    }
    const auto loaded = std::make_shared<const Graph>(model_.load());
    const Graph& graph = *loaded;
    const EngineTiming result =
        engine_.is_onnxruntime() ? time_in_onnxruntime(graph, model_, engine_, timing_) : time_own_kernels(graph);
    if (options.roofline == Roofline{}) options.roofline = engine_.measured_roofline();
    options.device = result.device;
    describe(result, options);
    note_reference_kernels(graph, result.timed, "an engine would be faster", options.notes);
    // These formats have no notes.
    if (result.noise && !detail::has_word("table markdown json", shown_.output.format()))
      complain("warning: " + *result.noise);
    shown_.deliver(loaded, result.timed, options);
    return completeness(graph);
  }

 private:
  [[nodiscard]] EngineTiming time_own_kernels(const Graph& graph) const {
    const FastKernels& kernels = host::best_kernels();
    const NoiseWatch noise;
    const Measurement timed = measure_latency(graph, kernels, timing_);
    return {timed, std::string(kernels.name) + " kernels, float32, one thread",
            noise.verdict(timed.fastest_pass, timed.median_pass)};
  }

  void describe(const EngineTiming& result, LatencyReportOptions& options) const {
    using detail::readable_seconds;
    const Measurement& timed = result.timed;
    const Roofline& peak = options.roofline;
    const std::string runs = detail::counted_noun(timed.repeats, "run"), median = readable_seconds(timed.median_pass);
    const std::string bounds = "Bounds are by a peak of " + detail::three_digits(peak.peak_flops / 1e9) +
                               " GFLOP/s and " + detail::three_digits(peak.bandwidth / 1e9) + " GB/s from main memory.";
    options.more_totals = {{"repeats", static_cast<double>(timed.repeats)},
                           {"fastest_pass_seconds", timed.fastest_pass},
                           {"median_pass_seconds", timed.median_pass},
                           {"threads", engine_.threads},
                           {"peak_flops", peak.peak_flops},
                           {"bandwidth", peak.bandwidth}};
    if (engine_.is_onnxruntime()) {
      options.notes = {"The time is the fastest whole pass of " + runs + ". The median is " + median + '.', bounds};
    } else {
      options.more_totals.emplace_back("activation_buffer_bytes", static_cast<double>(timed.activation_bytes));
      options.notes = {"Times are each kernel's fastest of " + runs + ". Whole passes: fastest " +
                           readable_seconds(timed.fastest_pass) + ", median " + median + '.',
                       "Activations share " + detail::readable_bytes(timed.activation_bytes) + ". " + bounds};
    }
    if (result.noise) options.notes.insert(options.notes.begin(), *result.noise);
  }

  ModelFlags model_;
  LatencyFlags shown_;
  EngineFlags engine_;
  TimingOptions timing_;
  std::string memory_;
  std::string device_;
};

Registered<TimeCommand> time_command("time", "Run the forward pass on this machine, and time each layer");

}  // namespace
}  // namespace flopwise::cli
