// flopwise correlate
#include <filesystem>
#include <optional>

#include "flopwise/report/correlation_report.hpp"
#include "measured_file.hpp"
#include "output_flags.hpp"
#include "sheet_flags.hpp"

namespace flopwise::cli {
namespace {

class CorrelateCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.add_option("FILE", path_,
                   "Google Benchmark's JSON, a table of timings, an onnxruntime profile or a PyTorch profiler trace")
        ->required()
        ->type_name("");
    add_model(app, "MODEL,--model", model_.model, "The ONNX file of an onnxruntime profile");
    add_profile_size_flags(app, model_);
    app.add_option("--device", device_, "For its roofline: a built-in GPU, or a file from \"flopwise calibrate\"")
        ->type_name("NAME|FILE");
    sheet_.add_to(app);
    add_choice(app, "--sort", order_, {"lost", "roof", "time"},
               "What comes first: the most time above the roofline's, the least share of the roof, or the most time");
    app.add_option("--top", top_, "Show this many rows of a table, or with 0 all (default: 15)")->type_name("N");
    output_.add_to(app, {"table", "json", "csv", "markdown", "svg", "roofline"},
                   "What to write (svg plots FLOPs against time, roofline is an SVG too)");
  }

  Exit run() override {
    protect_input(path_, "the timings");
    const std::string usual = output_.format();
    const auto top = static_cast<std::size_t>(top_ == "0" ? 0 : parse_size(top_, "--top"));
    const std::optional<Device> device = roof();
    detail::Measurements measured = read_measurements(path_, model_);
    const double unmatched = measured.unmatched_share();
    detail::Correlation found = detail::correlate(std::move(measured), device);
    if (order_ != "lost")
      std::ranges::stable_sort(found.rows, {}, [&](const detail::RatedTime& row) {
        return order_ == "time" ? -row.total_seconds() : row.seconds > 0 ? row.share_of_roof() : INFINITY;
      });
    const std::string name = std::filesystem::path(path_).filename().string();
    output_.deliver([report = detail::CorrelationReport(name, std::move(found), top), usual](std::ostream& out,
                                                                                             const Appearance& as) {
      const std::string& format = as.format.empty() ? usual : as.format;
      if (format == "json") return report.write_json(out);
      if (format == "csv") return report.write_csv(out);
      if (format == "markdown") return report.write_markdown(out);
      if (format == "svg") return report.write_flops_time_svg(out);
      if (format == "roofline") return report.write_roofline_svg(out);
      report.write_table(out);
    });
    if (unmatched <= most_unmatched) return Exit::complete;
    complain(detail::with_decimals(100 * unmatched, 1) + "% of the time in " + path_ + " has no count");
    return Exit::incomplete;
  }

 private:
  [[nodiscard]] std::optional<Device> roof() const {
    const bool sheet = !sheet_.peaks.empty() || !sheet_.bandwidth.empty();
    if (!sheet && device_.empty()) return std::nullopt;
    if (sheet && (!device_.empty() || sheet_.peaks.empty() || sheet_.bandwidth.empty()))
      throw UsageError("for a roofline give either --device, or --peak-flops and --bandwidth");
    Device device = sheet ? sheet_.device() : device_from_flag(device_);
    if (!(device.roofline.peak_flops > 0 && device.roofline.bandwidth > 0))
      throw Error(device_ + " was fitted on timings, so it has no roofline; give --peak-flops and --bandwidth");
    if (device.name.empty()) device.name = device_;
    return device;
  }

  std::string path_;
  ModelFlags model_;
  std::string device_;
  SheetFlags sheet_;
  std::string order_ = "lost";
  std::string top_ = "15";
  OutputFlags output_;
};

Registered<CorrelateCommand> correlate_command("correlate", "Set your own timings or profile against their counts");

}  // namespace
}  // namespace flopwise::cli
