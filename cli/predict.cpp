// flopwise predict
#include "flopwise/latency/predict.hpp"

#include "flopwise/import/device.hpp"
#include "latency_flags.hpp"
#include "sheet_flags.hpp"

namespace flopwise::cli {
namespace {

class PredictCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    model_.add_to(app);
    shown_.add_to(app);
    app.add_option("--device", device_, "A file from \"flopwise calibrate\"")->type_name("FILE");
    sheet_.add_to(app);
  }

  Exit run() override {
    protect_input(device_, "the device file");
    LatencyReportOptions options = shown_.options();
    const Device device = chosen_device();
    if (shown_.output.format() == "roofline" && device.method == DeviceMethod::timings)
      throw Error("a device that was fitted on timings has no roofline to plot");
    const auto loaded = std::make_shared<const Graph>(model_.load());
    const Graph& graph = *loaded;
    sheet_.require_peaks_for(graph, device);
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
    shown_.deliver(loaded, latency, options);
    return completeness(graph);
  }

 private:
  [[nodiscard]] Device chosen_device() const {
    if (!device_.empty() && sheet_.peaks.empty() && sheet_.bandwidth.empty()) return load_device(device_);
    if (!device_.empty() || sheet_.peaks.empty() || sheet_.bandwidth.empty())
      throw UsageError(
          "give either --device FILE, which \"flopwise calibrate\" writes, or --peak-flops and --bandwidth");
    return sheet_.device();
  }

  ModelFlags model_;
  LatencyFlags shown_;
  std::string device_;
  SheetFlags sheet_;
};

Registered<PredictCommand> predict_command("predict", "Say how long the forward pass will take on a device");

}  // namespace
}  // namespace flopwise::cli
