// flopwise time
#include "flopwise/eigen/timing.hpp"
#include "flopwise/import/device.hpp"
#include "kernels/host.hpp"
#include "latency_flags.hpp"

namespace flopwise::cli {
namespace {

class TimeCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    model_.add_to(app);
    shown_.add_to(app);
    add_seconds_flag(app, timing_.seconds, "Repeat for this long (default: 1)");
    app.add_option("--repeats", timing_.least_repeats, "And at least this often (default: 5)")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    app.add_option("--warm-up", timing_.warm_up, "Passes before those, which are not timed (default: 1)")
        ->type_name("N")
        ->check(CLI::Range(0, 1'000'000).description(""));
    app.add_option("--memory-limit", memory_, "Refuse a model that needs more (default: 8GB)")->type_name("BYTES");
    app.add_option("--device", device_, "Take peak and bandwidth from this file instead of measuring them")
        ->type_name("FILE");
  }

  Exit run() override {
    protect_input(device_, "the device file");
    LatencyReportOptions options = shown_.options();
    if (!memory_.empty()) timing_.max_bytes = parse_bytes(memory_, "--memory-limit").to_double();
    if (!device_.empty()) {
      const Device device = load_device(device_);
      options.roofline = {peak_flops_of(device, ElementType::float32), device.roofline.bandwidth};
    }
    const auto loaded = std::make_shared<const Graph>(model_.load());
    const Graph& graph = *loaded;
    const FastKernels& kernels = host::best_kernels();
    const Measurement timed = measure_latency(graph, kernels, timing_);
    if (options.roofline == Roofline{}) options.roofline = measure_roofline(kernels);
    options.device = std::string(kernels.name) + " kernels, float32, one thread";
    describe(timed, options);
    note_reference_kernels(graph, timed, "an engine would be faster", options.notes);
    shown_.deliver(loaded, timed, options);
    return completeness(graph);
  }

 private:
  static void describe(const Measurement& timed, LatencyReportOptions& options) {
    using detail::readable_seconds;
    const Roofline& peak = options.roofline;
    options.more_totals = {{"repeats", static_cast<double>(timed.repeats)},
                           {"fastest_pass_seconds", timed.fastest_pass},
                           {"median_pass_seconds", timed.median_pass},
                           {"activation_buffer_bytes", static_cast<double>(timed.activation_bytes)},
                           {"peak_flops", peak.peak_flops},
                           {"bandwidth", peak.bandwidth}};
    options.notes = {"Times are each kernel's fastest of " + detail::counted_noun(timed.repeats, "run") +
                         ". Whole passes: fastest " + readable_seconds(timed.fastest_pass) + ", median " +
                         readable_seconds(timed.median_pass) + '.',
                     "Activations share " + detail::readable_bytes(timed.activation_bytes) +
                         ". Bounds are by a peak of " + detail::three_digits(peak.peak_flops / 1e9) + " GFLOP/s and " +
                         detail::three_digits(peak.bandwidth / 1e9) + " GB/s from main memory."};
  }

  ModelFlags model_;
  LatencyFlags shown_;
  TimingOptions timing_;
  std::string memory_;
  std::string device_;
};

Registered<TimeCommand> time_command("time", "Run the forward pass on this machine, and time each layer");

}  // namespace
}  // namespace flopwise::cli
