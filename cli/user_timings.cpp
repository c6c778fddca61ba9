#include "user_timings.hpp"

#include <filesystem>
#include <fstream>

#include "flopwise/eigen/fit.hpp"
#include "flopwise/latency/timings_csv.hpp"
#include "model_flags.hpp"
#include "protected_inputs.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

// A file is looked for beside the table first.
Graph model_of_row(const TimingRow& row, const std::string& path) {
  ModelFlags flags;
  flags.inputs = row.inputs;
  if (row.batch) flags.batch = std::to_string(*row.batch);
  std::error_code ignored;
  const std::string lowered = detail::in_lower_case(row.model);
  for (const ZooEntry& entry : zoo_entries())
    if (entry.name == lowered) return flags.load(lowered);
  const std::filesystem::path beside = std::filesystem::path(path).parent_path() / row.model;
  return flags.load(std::filesystem::exists(beside, ignored) ? beside.string() : row.model);
}

double batch_of(const Graph& graph) {
  for (const Port& port : graph.inputs())
    if (const GraphTensor& input = graph.tensor(port.tensor); input.known && input.spec.rank() > 0)
      return static_cast<double>(input.spec.shape[0]);
  throw Error("the time is per sample, but the model has no input with a batch axis");
}

}  // namespace

CLI::Option* UserTimings::add_to(CLI::App& app) {
  return app.add_option("--from", path_, "Fit your own times instead: a CSV of model, input, milliseconds")
      ->type_name("FILE");
}

void UserTimings::protect() const { protect_input(path_, "the timings"); }

UserFit UserTimings::fit() const try {
  const std::string& path = path_;
  std::vector<PlotPoint> points;
  std::error_code ignored;
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path, ignored)) throw Error("cannot open it as a file");
  constexpr std::size_t largest = std::size_t{8} << 20U;
  std::string text(largest, '\0');
  if (file.read(text.data(), largest)) throw Error("it is too large for a table of timings (over 8 MiB)");
  text.resize(static_cast<std::size_t>(file.gcount()));

  DeviceFit fit;
  const TimingTable table = parse_timing_table(text);
  for (const TimingRow& row : table.rows) {
    try {
      const Graph graph = model_of_row(row, path);
      fit.add(graph, row.seconds * (row.per_sample ? batch_of(graph) : 1), detail::in_lower_case(row.model));
      points.push_back({.series = graph.name(), .label = "row " + std::to_string(row.line)});
    } catch (const OverwritesInput&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw Error("row " + std::to_string(row.line) + ": " + error.what());
    }
  }
  Calibration result = fit.fit("fitted on " + std::filesystem::path(path).filename().string());
  for (const std::string& note : table.notes) complain("note: " + path + ": " + note);
  return {std::move(result), std::move(points)};
} catch (const Error& error) {
  throw Error(path_ + ": " + error.what());
}

}  // namespace flopwise::cli
