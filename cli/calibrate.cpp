// flopwise calibrate
#include "flopwise/eigen/calibrate.hpp"

#include <iostream>
#include <sstream>

#include "flopwise/import/device.hpp"
#include "flopwise/report/text_table.hpp"
#include "invocation.hpp"
#include "kernels/host.hpp"
#include "latency_flags.hpp"
#include "measuring.hpp"
#include "onnxruntime_calibration.hpp"
#include "user_timings.hpp"

namespace flopwise::cli {
namespace {

class CalibrateCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
It writes a device file for --device, and says how well that predicts times which it was not fitted on. To measure a
GPU, call flopwise.calibrate in Python.

  flopwise calibrate -o device.json
  flopwise calibrate --from timings.csv -o device.json)");
    add_output_file(app, "-o", path_, "Write the device to this file instead of standard output.");
    CLI::Option* from = from_.add_to(app);
    add_seconds_flag(app, seconds_, "Measure for this many seconds. The default is 45.")->excludes(from);
    app.add_option("--name", name_, "What reports call the device.")->type_name("TEXT");
    add_output_file(app, "--plot", plot_, "Also write an SVG of cross-validated against measured times.");
    engine_.add_to(app, from);
  }

  Exit run() override {
    from_.protect();
    engine_.check();
    format_for("-o", path_, {"json"});
    format_for("--plot", plot_, {"svg"});
    for (const std::string& path : {path_, plot_}) refuse_hopeless(path);
    auto [result, points, noun] = from_.given() ? from_.fit() : UserFit{measure(), {}, "random network"};
    if (!name_.empty()) result.device.name = name_;
    write_output(path_, [text = device_json(result.device)](std::ostream& out) { out << text; });

    points.resize(result.measured.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      points[i].x = result.measured[i];
      points[i].y = result.predicted[i];
    }
    if (!plot_.empty()) write_output(plot_, [svg = predicted_measured_svg(points)](std::ostream& out) { out << svg; });
    std::ostringstream summary;
    summarise(summary, result, noun);
    if (Outcome* outcome = Invocation::current().outcome())
      outcome->rendering = [text = summary.str()](std::ostream& out, const Appearance&) { out << text; };
    else
      (path_.empty() || path_ == "-" ? std::cerr : std::cout) << summary.str();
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
    const NoiseWatch noise;
    Calibration result = measure_engine();
    if (const auto warning = noise.verdict(1, result.median_over_fastest)) complain("warning: " + *warning);
    // A machine that keeps changing its speed can show no other sign.
    constexpr double rough = 0.1;
    if (result.cross_validated.median_error > rough)
      complain("warning: The device is rough: its median error is " +
               detail::with_decimals(100 * result.cross_validated.median_error, 0) +
               "%. Calibrate again on a quieter machine, or give more --seconds.");
    return result;
  }

  [[nodiscard]] Calibration measure_engine() const {
    Progress shown;
    const auto progress = [&](double done) { shown.show("Measuring this machine", done); };
    if (engine_.is_onnxruntime()) {
      Calibration result = calibrate_onnxruntime(engine_, seconds_, progress);
      result.device.roofline = engine_.measured_roofline(std::min(1.0, seconds_));
      return result;
    }
    progress(0);
    return calibrate(host::best_kernels(), {seconds_, progress});
  }

  static void summarise(std::ostream& out, const Calibration& result, const std::string& noun) {
    const auto percent = [](double share) { return detail::with_decimals(100 * share, 1) + '%'; };
    detail::TextTable table(
        {{"Cross-validated", detail::CellKind::text}, {"Within 10%"}, {"Median error"}, {"Worst error"}});
    for (const auto& [name, found] :
         {std::pair("This device", result.cross_validated), {"FLOPs alone", result.flops_alone}})
      table.add_row({name, percent(found.within_10_percent), percent(found.median_error), percent(found.worst_error)});
    out << detail::printable(result.device.name) << ": " << detail::counted_noun(result.measured.size(), noun)
        << "\n\n";
    table.write_aligned(out);
  }

  std::string path_;
  UserTimings from_;
  EngineFlags engine_;
  std::string name_;
  std::string plot_;
  double seconds_ = CalibrationOptions{}.seconds;
};

Registered<CalibrateCommand> calibrate_command("calibrate",
                                               "Measure this machine, or fit your own timings, for predict");

}  // namespace
}  // namespace flopwise::cli
