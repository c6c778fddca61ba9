#include "onnxruntime_timing.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/export.hpp"
#include "flopwise/import/onnx.hpp"
#include "flopwise/import/onnx/profile/join.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/text/escape.hpp"
#include "invocation.hpp"
#include "measuring.hpp"
#include "onnxruntime/layer_times.hpp"
#include "onnxruntime/session.hpp"

namespace flopwise::cli {
namespace ort {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code ignored;
    if (!std::filesystem::is_directory(folder_, ignored) || mkdtemp(path_.data()) == nullptr)
      throw Error("cannot make a folder in " + folder_ + "; set TMPDIR to one that can be written");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  std::string folder_ =
      std::getenv("TMPDIR") != nullptr && *std::getenv("TMPDIR") != '\0' ? std::getenv("TMPDIR") : "/tmp";
  std::string path_ = folder_ + "/flopwise-XXXXXX";
};

// Whether MODEL is an ONNX file, and the graph is all of it.
bool is_whole_onnx_file(const ModelFlags& model) {
  std::error_code ignored;
  if (is_built_in(model.model) || Invocation::current().source(model.model) != nullptr || !model.outputs.empty() ||
      !model.input_layers.empty() || !model.values.empty() || !model.tensor_parallel.empty() ||
      !std::filesystem::is_regular_file(model.model, ignored))
    return false;
  return model_format(detail::MappedFile(model.model).bytes()) == ModelFormat::onnx;
}

class EngineRun {
 public:
  EngineRun(const Graph& graph, const EngineFlags& engine) : graph_(graph), engine_(engine), library_(engine.library) {}

  EngineTiming time(const ModelFlags& model, const TimingOptions& options) {
    refuse_beyond(options.max_bytes);
    std::string unfit;
    try {
      if (is_whole_onnx_file(model)) load_file(model.model);
    } catch (const Refusal& refusal) {
      unfit = refusal.what();
      session_.reset();
    }
    if (!session_) load_export(unfit);
    const std::string profile = finish_profile();
    for (int i = 1; i < options.warm_up; ++i) session_->run();
    EngineTiming result = time_passes(options);
    session_.reset();
    give_layers_their_times(profile, result.timed);
    return result;
  }

 private:
  [[nodiscard]] double weight_bytes() const {
    const Total total = graph_.total();
    return sizeof(float) * (total.params + total.buffers).to_double();
  }

  // While a model is loaded, its weights are held as the file, as read, and as packed.
  void refuse_beyond(double limit) const {
    const double needed =
        3 * weight_bytes() + (memory_profile(graph_).peak + 2 * graph_.total().state_bytes).to_double();
    if (needed > limit)
      throw Error("timing " + graph_.name() + " in onnxruntime needs about " + detail::three_digits(needed / 1e9) +
                  " GB of memory, and the limit is " + detail::three_digits(limit / 1e9) + " GB; raise --memory-limit");
  }

  void open() {
    progress_.begin("Loading " + detail::printable(graph_.name()) + " in onnxruntime", weight_bytes() > slow_bytes);
    session_.emplace(library_, model_, engine_.threads, scratch_.file("profile"));
  }

  // Ones are a full mask and a valid token. Where a table has a single row, only zeros will do.
  void run_first_pass() {
    try {
      session_->fill_inputs(1);
      first_pass_ = session_->run();
    } catch (const Refusal&) {
      session_->fill_inputs(0);
      first_pass_ = session_->run();
    }
  }

  void load_file(const std::string& path) {
    model_ = {.path = path};
    open();
    for (Input& input : session_->inputs()) {
      const auto port = std::ranges::find(graph_.inputs(), input.name, &Port::name);
      if (port == graph_.inputs().end() || !graph_.tensor(port->tensor).known)
        throw Refusal("it has no values for " + input.name);
      const Shape<>& shape = graph_.tensor(port->tensor).spec.shape;
      input.sizes.assign(shape.begin(), shape.end());
    }
    run_first_pass();
    notes_.emplace_back("onnxruntime ran the file itself, on made-up inputs.");
  }

  void load_export(const std::string& unfit) try {
    constexpr double most_in_memory = 1e9;
    progress_.begin("Exporting " + detail::printable(graph_.name()), weight_bytes() > slow_bytes);
    ExportSummary summary;
    if (weight_bytes() > most_in_memory) {
      model_ = {.path = scratch_.file("model.onnx")};
      summary = export_onnx(graph_, model_.path);
    } else {
      ExportedBytes written = export_onnx_bytes(graph_);
      model_ = {.bytes = std::move(written.bytes)};
      summary = std::move(written.summary);
    }
    exported_ = true;
    open();
    run_first_pass();
    notes_.emplace_back("onnxruntime ran flopwise's export of the model, on made-up inputs.");
    if (!unfit.empty()) notes_.push_back("It could not run the file itself: " + unfit);
    if (std::ranges::any_of(graph_.nodes(), [](const Node& node) { return node.source_op.ends_with("Integer"); }))
      notes_.emplace_back("The export spells dynamic quantization out, and is slower than a file with its weights.");
    for (const std::string& note : summary.notes)
      if (!note.starts_with("In the graph")) notes_.push_back("In the export: " + note);
  } catch (const Error& error) {
    const std::string engine = "onnxruntime " + library_.version();
    if (!unfit.empty())
      throw Error(engine + " cannot run " + graph_.name() + ": " + unfit + "; nor its export: " + error.what());
    if (exported_) throw Error(engine + " cannot run the export of " + graph_.name() + ": " + error.what());
    throw;
  }

  // Profiling slows each kernel, so it ends before the passes that are timed, and warms the engine up for them.
  std::string finish_profile() {
    constexpr double enough_seconds = 0.2;
    constexpr int most = 6;
    for (int pass = 0; pass < most && (pass < Session::settling_passes || pass * first_pass_ < enough_seconds);
         ++pass) {
      progress_.begin("Profiling");
      session_->run();
    }
    return session_->end_profile();
  }

  EngineTiming time_passes(const TimingOptions& options) {
    constexpr std::size_t most_repeats = 100'000;
    std::vector<double> passes;
    const NoiseWatch noise;
    const Stopwatch watch;
    for (double done = 0; done < 1;) {
      passes.push_back(session_->run());
      const double time_spent = passes.size() < most_repeats ? watch.seconds() / options.seconds : 1;
      done = std::min(time_spent, static_cast<double>(passes.size()) / options.least_repeats);
      progress_.show("Timing", done);
    }
    const double fastest = detail::quantile_of(passes, 0), median = detail::quantile_of(passes, 0.5);
    EngineTiming result{{{.seconds = fastest, .complete = graph_.uncounted().empty()}, passes.size(), fastest, median},
                        engine_.describe(library_.version()) + (exported_ ? ", exported" : ", the file itself"),
                        noise.verdict(fastest, median)};
    result.timed.notes = notes_;
    return result;
  }

  void give_layers_their_times(const std::string& profile_path, Latency& latency) const {
    namespace profile = detail::onnx::profile;
    for (const Node& node : graph_.nodes())
      latency.nodes.push_back({.flops = node.setup ? 0 : node.cost.flops().to_double()});
    try {
      const profile::Profile kernels = profile::read_profile(detail::MappedFile(profile_path).bytes());
      if (!exported_) return share_out(profile::join(kernels, graph_), {}, graph_, latency);
      const Graph ran =
          model_.path.empty() ? import_onnx(std::as_bytes(std::span(model_.bytes))) : import_onnx(model_.path);
      share_out(profile::join(kernels, ran), originals_of(ran, graph_), graph_, latency);
    } catch (const Error&) {
      latency.unplaced_seconds = latency.seconds;
      latency.notes.emplace_back("Only the total has a time, as the kernels of the profile do not match the layers.");
    }
  }

  static constexpr double slow_bytes = 3e8;

  const Graph& graph_;
  const EngineFlags& engine_;
  Library library_;
  ScratchFolder scratch_;
  Progress progress_{2};
  OnnxModel model_;
  std::optional<Session> session_;
  std::vector<std::string> notes_;
  bool exported_ = false;
  double first_pass_ = 0;
};

}  // namespace
}  // namespace ort

void refuse_for_onnxruntime(const ModelFlags& model) {
  if (model.fuse) throw UsageError("onnxruntime fuses a model by itself, so leave out --fuse");
  for (const std::string* type :
       {&model.all_types, &model.weight_type, &model.bias_type, &model.activation_type, &model.cache_type})
    if (!type->empty() && parse_element_type(*type) != ElementType::float32)
      throw UsageError("onnxruntime would run float32 in place of " + *type +
                       ", as --type and its kin convert no values; time an ONNX file of that type");
}

EngineTiming time_in_onnxruntime(const Graph& graph, const ModelFlags& model, const EngineFlags& engine,
                                 const TimingOptions& options) {
  return ort::EngineRun(graph, engine).time(model, options);
}

}  // namespace flopwise::cli
