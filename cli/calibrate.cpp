// flopwise calibrate
#include "flopwise/eigen/calibrate.hpp"

#include <unistd.h>

#include <iostream>

#include "flopwise/eigen/fit.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/latency/timings_csv.hpp"
#include "flopwise/report/text_table.hpp"
#include "kernels/host.hpp"
#include "latency_flags.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

class CalibrateCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    add_output_file(app, "-o", path_, "Write the device to this file instead of standard output");
    CLI::Option* from =
        app.add_option("--from", from_, "Fit your own times instead: a CSV of model, input, milliseconds");
    from->type_name("FILE");
    add_seconds_flag(app, seconds_, "Measure for this long (default: 45)")->excludes(from);
    app.add_option("--name", name_, "What reports call the device")->type_name("TEXT");
    add_output_file(app, "--plot", plot_, "Also write an SVG of cross-validated against measured times");
  }

  Exit run() override {
    protect_input(from_, "the timings");
    format_for("-o", path_, {"json"});
    format_for("--plot", plot_, {"svg"});
    for (const std::string& path : {path_, plot_}) refuse_hopeless(path);
    std::vector<PlotPoint> points;
    Calibration result = from_.empty() ? measure() : fit(points);
    if (!name_.empty()) result.device.name = name_;
    const std::string text = device_json(result.device);
    write_output(path_, [&](std::ostream& out) { out << text; });

    points.resize(result.measured.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      points[i].x = result.measured[i];
      points[i].y = result.predicted[i];
    }
    if (!plot_.empty()) write_output(plot_, [&](std::ostream& out) { out << predicted_measured_svg(points); });
    summarise(path_.empty() || path_ == "-" ? std::cerr : std::cout, result);
    return Exit::complete;
  }

 private:
  // Before the measuring, not after it.
  static void refuse_hopeless(const std::string& path) {
    if (path.empty() || path == "-") return;
    std::error_code ignored;
    if (!std::filesystem::is_directory(std::filesystem::absolute(path).parent_path(), ignored))
      throw Error("cannot write " + path + ": its folder does not exist");
    if (std::filesystem::is_directory(path, ignored)) throw Error("cannot write " + path + ": it is a folder");
  }

  [[nodiscard]] Calibration measure() const {
    const bool terminal = isatty(STDERR_FILENO) != 0;
    int shown = -1;
    const auto progress = [&](double done) {
      const int step = terminal ? 1 : 10, percent = static_cast<int>(done * 100) / step * step;
      if (std::exchange(shown, percent) == percent) return;
      std::cerr << "Measuring this machine: " << percent << '%' << (terminal && percent < 100 ? '\r' : '\n');
    };
    progress(0);
    return calibrate(host::best_kernels(), {seconds_, progress});
  }

  // A file is looked for beside the table first.
  [[nodiscard]] Graph load(const TimingRow& row) const {
    ModelFlags flags;
    flags.inputs = row.inputs;
    if (row.batch) flags.batch = std::to_string(*row.batch);
    std::error_code ignored;
    const std::string lowered = detail::in_lower_case(row.model);
    for (const ZooEntry& entry : zoo_entries())
      if (entry.name == lowered) return flags.load(lowered);
    const std::filesystem::path beside = std::filesystem::path(from_).parent_path() / row.model;
    return flags.load(std::filesystem::exists(beside, ignored) ? beside.string() : row.model);
  }

  static double batch_of(const Graph& graph) {
    for (const Port& port : graph.inputs())
      if (const GraphTensor& input = graph.tensor(port.tensor); input.known && input.spec.rank() > 0)
        return static_cast<double>(input.spec.shape[0]);
    throw Error("the time is per sample, but the model has no input with a batch axis");
  }

  Calibration fit(std::vector<PlotPoint>& points) const try {
    std::error_code ignored;
    std::ifstream file(from_, std::ios::binary);
    if (!file || std::filesystem::is_directory(from_, ignored)) throw Error("cannot open it as a file");
    constexpr std::size_t largest = std::size_t{8} << 20U;
    std::string text(largest, '\0');
    if (file.read(text.data(), largest)) throw Error("it is too large for a table of timings (over 8 MiB)");
    text.resize(static_cast<std::size_t>(file.gcount()));

    DeviceFit fit;
    const TimingTable table = parse_timing_table(text);
    for (const TimingRow& row : table.rows) {
      try {
        const Graph graph = load(row);
        fit.add(graph, row.seconds * (row.per_sample ? batch_of(graph) : 1), detail::in_lower_case(row.model));
        points.push_back({.series = graph.name(), .label = "row " + std::to_string(row.line)});
      } catch (const OverwritesInput&) {
        throw;
      } catch (const std::runtime_error& error) {
        throw Error("row " + std::to_string(row.line) + ": " + error.what());
      }
    }
    Calibration result = fit.fit("fitted on " + std::filesystem::path(from_).filename().string());
    for (const std::string& note : table.notes) complain("note: " + from_ + ": " + note);
    return result;
  } catch (const Error& error) {
    throw Error(from_ + ": " + error.what());
  }

  void summarise(std::ostream& out, const Calibration& result) const {
    const auto percent = [](double share) { return detail::with_decimals(100 * share, 1) + '%'; };
    detail::TextTable table(
        {{"Cross-validated", detail::CellKind::text}, {"Within 10%"}, {"Median error"}, {"Worst error"}});
    for (const auto& [name, found] :
         {std::pair("This device", result.cross_validated), {"FLOPs alone", result.flops_alone}})
      table.add_row({name, percent(found.within_10_percent), percent(found.median_error), percent(found.worst_error)});
    out << detail::printable(result.device.name) << ": "
        << detail::counted_noun(result.measured.size(), from_.empty() ? "random network" : "row") << "\n\n";
    table.write_aligned(out);
  }

  std::string path_;
  std::string from_;
  std::string name_;
  std::string plot_;
  double seconds_ = CalibrationOptions{}.seconds;
};

Registered<CalibrateCommand> calibrate_command("calibrate",
                                               "Measure this machine, or fit your own timings, for predict");

}  // namespace
}  // namespace flopwise::cli
