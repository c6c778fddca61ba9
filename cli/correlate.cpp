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
    app.footer(R"(
Time is matched if it has a count, and the rates are over that time. It is overhead if it is known to be no work of the
model, as views, allocation and copies between host and GPU are. All other time is unmatched. If that is more than 5%,
the report is written and the exit status is 3. If no time is matched, that is an error.

"Of roof" is a row's time at the roofline over its measured time. "Lost" is what a pass would gain if that row ran at
the roofline. Without --device or a data sheet, the roofline is the best FLOP/s and bytes/s among the rows.

  flopwise correlate trace.json --device h200
  flopwise correlate profile.json --model model.onnx
  flopwise correlate results.json -o flops.svg)");
    app.add_option("FILE", path_,
                   "Google Benchmark's JSON, a table of timings, an onnxruntime profile or a PyTorch profiler trace.")
        ->required()
        ->type_name("FILE");
    add_model(app, "--model", model_.model, "The ONNX file that an onnxruntime profile was taken of.")
        ->type_name("FILE")
        ->group("The model of a profile");
    add_profile_size_flags(app, model_);
    add_device_flag(app, device_, "The device whose roofline the rows are held against.");
    sheet_.add_to(app);
    add_choice(app, "--sort", order_, {"lost", "roof", "time"},
               "Which rows come first: those with the most lost time, the least share of the roof, or the most time.");
    app.add_option("--top", top_,
                   "Show this many rows of a table, or with 0 all. The default is 15. JSON and CSV always have all.")
        ->type_name("N");
    output_.add_to(app, {"table", "json", "csv", "markdown", "svg", "roofline"},
                   "The format svg plots FLOPs against time, and roofline is an SVG of the rows under the roofline.");
  }

  Exit run() override {
    protect_input(path_, "the timings");
    const std::string usual = output_.format();
    const auto top = static_cast<std::size_t>(top_ == "0" ? 0 : parse_size(top_, "--top"));
    const std::optional<Device> device = roof();
    detail::Measurements measured = read_measurements(path_, model_);
    for (const detail::CountedTime& row : measured.counted)
      if (device && row.type && row.flops != 0) sheet_.require_peak_for(row.name, *row.type, *device);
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
