#include "gpu_probes.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "flopwise/import/gpu_json.hpp"
#include "flopwise/import/gpu_timings.hpp"
#include "flopwise/text/csv.hpp"

namespace flopwise::cli {
namespace {

// A file of JSON Lines. The first names the GPU, and each other is a timed op.
class GpuProbes {
 public:
  static bool are_in(const std::string& path) {
    // Looking into a pipe would take its start away from the other readers.
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return false;
    const std::string start = text_of(path, 1U << 14U);
    const std::size_t first = std::min(start.find_first_not_of(" \t\n"), start.size());
    return nlohmann::json::parse(start.substr(first, start.find('\n', first) - first), nullptr, false).contains("gpu");
  }

  explicit GpuProbes(const std::string& path) {
    constexpr std::size_t largest = std::size_t{16} << 20U;
    if (std::filesystem::file_size(path) > largest) throw Error("it is too large for timed kernels (over 16 MiB)");
    std::istringstream lines(text_of(path, largest));
    std::size_t number = 0;
    for (std::string line; std::getline(lines, line);) try {
        ++number;
        if (!detail::trimmed(line).empty()) read(nlohmann::json::parse(line, nullptr, false), number);
      } catch (const Error& error) {
        throw Error("line " + std::to_string(number) + ": " + error.what());
      }
    if (timings_.size() < fewest)
      throw Error("a fit needs " + std::to_string(fewest) + " timed kernels, and it has " +
                  std::to_string(timings_.size()));
  }

  [[nodiscard]] UserFit fit() const {
    const GpuProfile prior = detail::gpu::profile_from(measured_sheet());
    Calibration result{detail::gpu::device_of(*name_, detail::gpu::fit_profile(prior, timings_)), {}, {}, {}, {}};
    std::vector<double> flops, a_flop;
    for (const TimedKernel& timed : timings_) {
      result.measured.push_back(timed.seconds);
      flops.push_back(bound_of(timed, prior.sheet).first);
      if (flops.back() > 0) a_flop.push_back(timed.seconds / flops.back());
    }
    const double usual = a_flop.empty() ? 0 : detail::quantile_of(a_flop, 0.5);
    for (double& seconds : flops) seconds *= usual;
    result.predicted = cross_validated(prior);
    result.cross_validated = agreement(result.predicted, result.measured);
    result.flops_alone = agreement(flops, result.measured);
    return {std::move(result), points_, "kernel"};
  }

 private:
  using TimedKernel = detail::gpu::TimedKernel;
  static constexpr std::size_t fewest = 12, folds = 3;

  static std::string text_of(const std::string& path, std::size_t most) {
    std::string bytes(most, '\0');
    std::ifstream file(path, std::ios::binary);
    bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), static_cast<std::streamsize>(most)).gcount()));
    return detail::csv::plain_text(bytes);
  }

  void read(const nlohmann::json& row, std::size_t line) {
    if (!row.is_object()) throw Error("it is cut short, or is not a JSON object");
    if (name_) {
      timings_.push_back(detail::gpu::TimedOp::read(row));
      types_.push_back(row["type"].get<std::string>());
      points_.push_back({.series = row["op"].get<std::string>(), .label = "line " + std::to_string(line)});
      return;
    }
    if (!row["gpu"].is_string() || row.size() != 1 + row.count("sheet"))
      throw Error("it must have the GPU's name in 'gpu', and nothing else but its 'sheet'");
    name_ = row["gpu"].get<std::string>();
    if (row.contains("sheet")) sheet_ = detail::gpu::sheet_from_json(row["sheet"]);
  }

  // The seconds that its FLOPs and its bytes take at the sheet's rates.
  static std::pair<double, double> bound_of(const TimedKernel& timed, const GpuSheet& sheet) {
    return detail::gpu::Sample{&sheet, &timed}.with_estimate(
        detail::gpu::starting_constants(timed.family()), timed.family(),
        [](const auto& found) { return std::pair(found.flops_seconds, found.bytes_seconds); });
  }

  // A peak or a bandwidth that the file does not give is the best that was reached, over the share that kernels
  // usually reach. The fit makes up for what that misses.
  [[nodiscard]] GpuSheet measured_sheet() const {
    constexpr double rate = 1e12, usual_share = 0.8;
    GpuSheet trial = sheet_, reached;
    trial.float32 = trial.tf32 = trial.half = trial.float8 = trial.int8 = trial.bandwidth = rate;
    trial = detail::gpu::completed(trial);
    for (std::size_t i = 0; i < timings_.size(); ++i) {
      const auto [flops, bytes] = bound_of(timings_[i], trial);
      const std::string& type = types_[i];
      double& peak = type == "float32"  ? reached.float32
                     : type == "tf32"   ? reached.tf32
                     : type == "float8" ? reached.float8
                     : type == "int8"   ? reached.int8
                                        : reached.half;
      // Convolutions and attention may skip FLOPs, or run them on other units.
      if (std::holds_alternative<detail::gpu::Product>(timings_[i].kernel))
        peak = std::max(peak, flops * rate / timings_[i].seconds / usual_share);
      reached.bandwidth =
          std::max(reached.bandwidth, bytes * rate / timings_[i].seconds / detail::gpu::stream_bandwidth_share);
    }
    // Units that multiply float8 multiply int8 too.
    if (reached.int8 == 0) reached.int8 = reached.float8;
    GpuSheet sheet = sheet_;
    for (const detail::gpu::SheetField& field : detail::gpu::sheet_fields)
      if (sheet.*field.member == 0) sheet.*field.member = reached.*field.member;
    // Measured peaks have the power limit in them already.
    if (sheet.watts == 0 && sheet_.float32 + sheet_.half == 0)
      sheet.watts = std::max(detail::gpu::ample_watts, detail::gpu::completed(sheet).watts);
    return sheet;
  }

  // Each family's timings take turns in the folds, whatever their order in the file.
  [[nodiscard]] std::vector<double> cross_validated(const GpuProfile& prior) const {
    std::array<std::size_t, detail::gpu::family_count> seen{};
    std::vector<std::size_t> fold_of;
    for (const TimedKernel& timed : timings_) fold_of.push_back(seen[detail::gpu::index_of(timed.family())]++ % folds);
    std::vector<double> predicted(timings_.size());
    for (std::size_t fold = 0; fold < folds; ++fold) {
      std::vector<TimedKernel> rest;
      for (std::size_t i = 0; i < timings_.size(); ++i)
        if (fold_of[i] != fold) rest.push_back(timings_[i]);
      const GpuProfile profile = detail::gpu::fit_profile(prior, rest);
      for (std::size_t i = 0; i < timings_.size(); ++i)
        if (fold_of[i] == fold) predicted[i] = timings_[i].predicted(profile).seconds;
    }
    return predicted;
  }

  std::optional<std::string> name_;
  GpuSheet sheet_;
  std::vector<TimedKernel> timings_;
  std::vector<std::string> types_;
  std::vector<PlotPoint> points_;
};

}  // namespace

std::optional<UserFit> fit_gpu_probes(const std::vector<std::string>& paths) {
  const auto path = std::find_if(paths.begin(), paths.end(), GpuProbes::are_in);
  if (path == paths.end()) return std::nullopt;
  try {
    if (paths.size() > 1) throw Error("a GPU's timed kernels are fitted alone, without other files");
    return GpuProbes(*path).fit();
  } catch (const Error& error) {
    throw Error(*path + ": " + error.what());
  }
}

}  // namespace flopwise::cli
