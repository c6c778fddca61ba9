// flopwise predict
#include "flopwise/latency/predict.hpp"

#include "flopwise/training/step.hpp"
#include "gpu_flags.hpp"
#include "invocation.hpp"
#include "latency_flags.hpp"
#include "token_times.hpp"
#include "training_flags.hpp"

namespace flopwise::cli {
namespace {

class PredictCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    model_.add_to(app);
    shown_.add_to(app);
    app.add_option("--device", device_,
                   "A GPU (a100, h100, h200, b200, l40s or rtx_pro_6000), or a file from \"flopwise calibrate\"")
        ->type_name("NAME|FILE");
    sheet_.add_to(app);
    gpu_.add_to(app);
    training_.add_to(app, true);
    app.add_flag("--flash-attention-2", flash_attention_2_, "Attention runs on that, not on the engine's own choice")
        ->excludes("--keep-scores");
  }

  Exit run() override {
    LatencyReportOptions options = shown_.options();
    const std::optional<TrainingOptions> train = training_.options();
    Device device = chosen_device();
    if (shown_.output.format() == "roofline" && device.method == DeviceMethod::timings)
      throw Error("a device that was fitted on timings has no roofline to plot");
    if (device.method != DeviceMethod::gpu &&
        (train || training_.engine() || training_.keeps_scores() || flash_attention_2_))
      throw UsageError(
          "--train, --engine and the flags for attention need a GPU: --device h100, or --multiprocessors with its data "
          "sheet");
    // A file is fused as the engine would: its paddings, spelled activations and quantized ops.
    const bool is_file = !is_built_in(model_.model) && !is_published_model(model_.model) && !is_live();
    if (device.method == DeviceMethod::gpu && is_file && !train && training_.engine() != Execution::pytorch)
      model_.fuse = true;
    auto loaded = std::make_shared<const Graph>(model_.load());
    sheet_.require_peaks_for(*loaded, device);
    device.engine = train ? train->engine : training_.engine().value_or(usual_engine(*loaded));
    device.keep_scores = training_.keeps_scores();
    device.flash_attention_2 = flash_attention_2_;
    describe(device, options);
    if (train) return predict_step(training_step(*loaded, *train), device, options);

    const Latency latency = predict(*loaded, device);
    if (device.method == DeviceMethod::kernels)
      note_reference_kernels(*loaded, latency, "that part is only a rough guess", options.notes);
    if (device.method == DeviceMethod::gpu)
      TokenTimes(model_, *loaded, latency, device).add_to(options);
    else if (loaded->facts().devices > 1)
      options.notes.emplace_back("The exchanges between devices are left out. Only the model of a GPU prices them.");
    shown_.deliver(loaded, latency, options);
    return completeness(*loaded);
  }

 private:
  [[nodiscard]] Device chosen_device() const {
    const bool has_sheet = !sheet_.peaks.empty() || !sheet_.bandwidth.empty() || gpu_.given();
    if (!device_.empty() && !has_sheet) return device_from_flag(device_);
    if (!device_.empty() || sheet_.peaks.empty() || sheet_.bandwidth.empty())
      throw UsageError(
          "give either --device FILE, which \"flopwise calibrate\" writes, or a GPU such as --device h100, or "
          "--peak-flops and --bandwidth");
    return gpu_.given() ? gpu_.device(sheet_) : sheet_.device();
  }

  [[nodiscard]] bool is_live() const { return Invocation::current().source(model_.model) != nullptr; }

  // A live module is run by PyTorch.
  [[nodiscard]] Execution usual_engine(const Graph& graph) const {
    return is_live() && detail::gpu::is_captured(graph) ? Execution::pytorch : Execution::fused;
  }

  static void describe(const Device& device, LatencyReportOptions& options) {
    options.roofline = device.roofline;
    options.device = device.name;
    options.basis = device.method == DeviceMethod::roofline ? "lower bound" : "predicted";
    if (device.method == DeviceMethod::roofline)
      options.notes = {"A lower bound: each layer takes its FLOPs at the peak, or its weights, state and the model's",
                       "inputs and outputs at the bandwidth. Real engines take longer."};
    if (device.method == DeviceMethod::timings)
      options.notes = {"The device was fitted on whole models, so the total is surer than its split into layers."};
    if (device.method != DeviceMethod::gpu) return;
    options.engine = name_of(device.engine);
    options.device += device.engine == Execution::fused ? ", fused engine" : ", PyTorch";
  }

  Exit predict_step(TrainingStep step, const Device& device, LatencyReportOptions options) const {
    const Latency latency = predict(step, device);
    const std::size_t missing = step.backward.missing.size();
    const auto trained = std::make_shared<const Graph>(std::move(step.graph));
    options.passes = "training steps";
    shown_.deliver(trained, latency, options);
    if (missing == 0) return completeness(*trained);
    complain(trained->name() + " is incomplete: " + detail::counted_noun(missing, "node") + " without a backward rule");
    return Exit::incomplete;
  }

  ModelFlags model_;
  LatencyFlags shown_;
  std::string device_;
  SheetFlags sheet_;
  GpuFlags gpu_;
  TrainingFlags training_;
  bool flash_attention_2_ = false;
};

Registered<PredictCommand> predict_command("predict",
                                           "Say how long a forward pass or a training step will take on a device");

}  // namespace
}  // namespace flopwise::cli
