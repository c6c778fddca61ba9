#include "prediction.hpp"

#include "flopwise/latency/predict.hpp"
#include "flopwise/training/step.hpp"
#include "invocation.hpp"
#include "latency_flags.hpp"
#include "token_times.hpp"

namespace flopwise::cli {
namespace {

void describe_device(const Device& device, LatencyReportOptions& options) {
  options.roofline = device.roofline;
  options.device = device.name;
  options.basis = device.method == DeviceMethod::roofline ? "lower bound" : "predicted";
  if (device.method == DeviceMethod::roofline)
    options.notes = {
        "A lower bound: each layer takes its FLOPs at the peak, or its weights, state and the model's inputs and "
        "outputs at the bandwidth. Real engines take longer."};
  if (device.method == DeviceMethod::timings)
    options.notes = {"The device was fitted on whole models, so the total is surer than its split into layers."};
  if (device.method != DeviceMethod::gpu) return;
  options.engine = name_of(device.engine);
  options.device += device.engine == Execution::fused ? ", fused engine" : ", PyTorch";
}

// Among the notes, it is easily missed.
void lead_with_lack_of_memory(const Latency& latency, LatencyReportOptions& shown) {
  for (const std::string& note : latency.notes)
    if (note.starts_with(detail::gpu::does_not_fit))
      shown.summary = detail::gpu::does_not_fit + std::string(" in this GPU's memory.") +
                      (shown.summary.empty() ? "" : " ") + shown.summary;
}

}  // namespace

Prediction predict_model(ModelFlags flags, Device device, const RunSettings& settings, LatencyReportOptions shown,
                         std::shared_ptr<const Graph> loaded) {
  const bool is_gpu = device.method == DeviceMethod::gpu;
  if (!is_gpu && (settings.train || settings.engine || settings.keep_scores || settings.flash_attention_2))
    throw UsageError(
        "--train, --engine and the flags for attention need a GPU: --device h100, or --multiprocessors with its data "
        "sheet");
  // A file is fused as the engine would: its paddings, spelled activations and quantized ops.
  const bool is_live = Invocation::current().source(flags.model) != nullptr;
  const bool is_file = !is_built_in(flags.model) && !is_published_model(flags.model) && !is_live;
  if (is_gpu && is_file && !settings.train && settings.engine != Execution::pytorch && !flags.fuse) {
    flags.fuse = true;
    loaded = nullptr;
  }
  if (!loaded) loaded = std::make_shared<const Graph>(flags.load());
  // A live module is run by PyTorch.
  const Execution usual = is_live && loaded->facts().captured ? Execution::pytorch : Execution::fused;
  device.engine = settings.train ? settings.train->engine : settings.engine.value_or(usual);
  device.keep_scores = settings.keep_scores;
  device.flash_attention_2 = settings.flash_attention_2;
  describe_device(device, shown);

  if (settings.train) {
    TrainingStep step = training_step(*loaded, *settings.train);
    const Latency latency = predict(step, device);
    shown.passes = "training steps";
    lead_with_lack_of_memory(latency, shown);
    return {loaded, std::make_shared<const Graph>(std::move(step.graph)), latency, shown, step.backward.missing.size()};
  }
  const Latency latency = predict(*loaded, device);
  if (device.method == DeviceMethod::kernels)
    note_reference_kernels(*loaded, latency, "that part is only a rough guess", shown.notes);
  if (is_gpu)
    TokenTimes(flags, *loaded, latency, device).add_to(shown);
  else if (loaded->facts().devices > 1)
    shown.notes.emplace_back("The exchanges between devices are left out. Only the model of a GPU prices them.");
  lead_with_lack_of_memory(latency, shown);
  return {loaded, loaded, latency, shown};
}

}  // namespace flopwise::cli
