// flopwise predict
#include "flopwise/latency/predict.hpp"

#include "flopwise/import/device.hpp"
#include "latency_flags.hpp"

namespace flopwise::cli {
namespace {

class PredictCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    model_.add_to(app);
    shown_.add_to(app);
    app.add_option("--device", device_, "A file from \"flopwise calibrate\"")->type_name("FILE");
    app.add_option("--peak-flops", peak_, "Or a data sheet's FLOP/s, such as 312T, for a lower bound")
        ->type_name("RATE");
    app.add_option("--bandwidth", bandwidth_, "With its bytes/s, such as 2039GB/s")->type_name("RATE");
  }

  Exit run() override {
    LatencyReportOptions options = shown_.options();
    const Device device = chosen_device();
    if (shown_.output.format() == "roofline" && device.method == DeviceMethod::timings)
      throw Error("a device that was fitted on timings has no roofline to plot");
    const Graph graph = model_.load();
    const Latency latency = predict(graph, device);
    options.roofline = device.roofline;
    options.device = device.name;
    options.basis = device.method == DeviceMethod::roofline ? "lower bound" : "predicted";
    if (device.method == DeviceMethod::roofline)
      options.notes = {"A lower bound: each layer takes its FLOPs at the peak, or its weights, state and the model's",
                       "inputs and outputs at the bandwidth. Real engines take longer."};
    if (device.method == DeviceMethod::timings)
      options.notes = {"The device was fitted on whole models, so the total is surer than its split into layers."};
    if (device.method == DeviceMethod::kernels)
      note_reference_kernels(graph, latency, "that part is only a rough guess", options.notes);
    shown_.write(LatencyReport(graph, latency, options));
    return completeness(graph);
  }

 private:
  static double rate(std::string_view given, std::string_view unit, const std::string& flag) {
    if (given.ends_with("/s")) given.remove_suffix(2);
    if (given.ends_with("FLOPS") || given.ends_with("FLOPs")) given.remove_suffix(1);
    const double value = parse_amount(given, unit, flag).to_double();
    if (!(value > 0)) throw UsageError(flag + " must be above zero");
    return value;
  }

  [[nodiscard]] Device chosen_device() const {
    if (!device_.empty() && peak_.empty() && bandwidth_.empty()) return load_device(device_);
    if (!device_.empty() || peak_.empty() || bandwidth_.empty())
      throw UsageError(
          "give either --device FILE, which \"flopwise calibrate\" writes, or --peak-flops and --bandwidth");
    const Roofline sheet{rate(peak_, "FLOP", "--peak-flops"), rate(bandwidth_, "B", "--bandwidth")};
    return {detail::with_prefix(sheet.peak_flops, "FLOP/s") + ", " + detail::with_prefix(sheet.bandwidth, "B/s"),
            sheet};
  }

  ModelFlags model_;
  LatencyFlags shown_;
  std::string device_;
  std::string peak_;
  std::string bandwidth_;
};

Registered<PredictCommand> predict_command("predict", "Say how long the forward pass will take on a device");

}  // namespace
}  // namespace flopwise::cli
