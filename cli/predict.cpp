// flopwise predict
#include "gpu_flags.hpp"
#include "latency_flags.hpp"
#include "model_page.hpp"
#include "prediction.hpp"
#include "training_flags.hpp"

namespace flopwise::cli {
namespace {

class PredictCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
Give --device, or a data sheet in --peak-flops and --bandwidth, which gives a lower bound. The flags for training, the
engine and attention need a GPU. For a causal language model on a GPU, the report also has the time to the first token
and the rate of decoding.

  flopwise predict resnet50 --device h100 --type bfloat16
  flopwise predict model.onnx --device device.json
  flopwise predict model.onnx --peak-flops 312T --bandwidth 2039GB/s)");
    model_.add_to(app);
    shown_.add_to(app, true);
    add_device_flag(app, device_, "The device to predict for.");
    sheet_.add_to(app);
    gpu_.add_to(app);
    training_.add_to(app, true);
    app.add_flag("--flash-attention-2", flash_attention_2_,
                 "Attention runs on FlashAttention 2, and not on the engine's own choice.")
        ->excludes("--keep-scores");
  }

  Exit run() override {
    const LatencyReportOptions options = shown_.options();
    const RunSettings settings{training_.options(), training_.engine(), training_.keeps_scores(), flash_attention_2_};
    const Device device = chosen_device();
    if (shown_.output.format() == "roofline" && device.method == DeviceMethod::timings)
      throw Error("a device that was fitted on timings has no roofline to plot");
    const auto result = std::make_shared<const Prediction>(predict_model(model_, device, settings, options));
    sheet_.require_peaks_for(*result->model, device);
    shown_.deliver(result->timed, result->latency, result->options,
                   [page = ModelPage(model_.model, result->model, result),
                    counted = ReportOptions{.depth = options.depth, .train = settings.train}](std::ostream& out) {
                     page.write(out, counted);
                   });
    if (result->without_backward == 0) return completeness(*result->timed);
    complain(result->timed->name() + " is incomplete: " + detail::counted_noun(result->without_backward, "node") +
             " without a backward rule");
    return Exit::incomplete;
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
