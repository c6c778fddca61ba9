#include "user_timings.hpp"

#include <cmath>
#include <filesystem>
#include <numeric>

#include "flopwise/eigen/fit.hpp"
#include "gpu_probes.hpp"
#include "measured_file.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {
namespace {

// A benchmark has totals alone, so all its work is priced as one kind.
constexpr std::size_t benchmark_terms = detail::latency::OpWork{.kind = detail::latency::OpKind::product}.first_term();

detail::latency::TermAmounts terms_of_totals(const detail::CountedTime& row) {
  using namespace detail::latency;
  TermAmounts terms(op_terms);
  terms[benchmark_terms + static_cast<std::size_t>(OpAmount::flop)] = row.flops.to_double();
  terms[benchmark_terms + static_cast<std::size_t>(OpAmount::input_byte)] = row.bytes.to_double();
  terms[pass_term] = 1;
  return terms;
}

// Every op then pays what the benchmarks did for a FLOP and a byte. What else it may have is within those prices.
void price_all_kinds_alike(Device& device) {
  using namespace detail::latency;
  const std::vector<double> fitted = device.rates;
  for (std::size_t term = 0; term < pass_term; ++term) {
    const OpAmount amount = OpTerm(term).amount;
    const OpAmount paid = amount == OpAmount::flop ? amount : OpAmount::input_byte;
    const bool unpriced = amount == OpAmount::call || amount >= OpAmount::large_byte;
    device.rates[term] = unpriced ? 0 : fitted[benchmark_terms + static_cast<std::size_t>(paid)];
  }
}

// A fit of relative errors follows the typical layer, but a pass takes the sum of them all, and the overhead too.
void match_whole_passes(Device& device, const std::vector<detail::Measurements>& profiles) {
  double shift = 0;
  for (const detail::Measurements& profile : profiles) {
    double predicted = device.rates[detail::latency::pass_term];
    for (const detail::CountedTime& row : profile.counted)
      predicted += row.calls * std::inner_product(row.terms.begin(), row.terms.end(), device.rates.begin(), 0.0);
    shift += std::log((profile.counted_seconds() + profile.overhead.seconds()) / predicted);
  }
  for (double& rate : device.rates) rate *= std::exp(shift / static_cast<double>(profiles.size()));
}

void require_fittable(const detail::Measurements& found, const detail::Measurements& first, const std::string& path) {
  const auto kind_of = [](const detail::Measurements& file) { return std::pair(file.source, file.basis.substr(0, 3)); };
  if (kind_of(found) != kind_of(first))
    throw Error(path + ": one device cannot be fitted on " + found.basis + " and on " + first.basis);
  if (found.source == detail::MeasuredBy::table && !found.unmatched.list().empty())
    throw Error(path + ": " + found.unmatched.list()[0].name + ": " + found.unmatched.list()[0].reason);
}

}  // namespace

CLI::Option* UserTimings::add_to(CLI::App& app) {
  CLI::Option* from = app.add_option("--from", paths_,
                                     "Fit your own times instead of measuring. Give one or more files of the kinds "
                                     "that correlate reads, or the probes that flopwise.calibrate kept.");
  app.add_option("--model", models_, "The ONNX file of all onnxruntime profiles, or one for each in turn.")
      ->type_name("FILE")
      ->needs(from);
  return from->type_name("FILE");
}

void UserTimings::protect() const {
  for (const std::string& path : paths_) protect_input(path, "the timings");
  for (const std::string& model : models_) protect_model(model);
}

UserFit UserTimings::fit() const {
  if (auto gpu = fit_gpu_probes(paths_)) return std::move(*gpu);
  if (models_.size() > 1 && models_.size() != paths_.size())
    throw UsageError("give one --model for all profiles, or one for each");
  std::vector<detail::Measurements> files;
  std::vector<PlotPoint> points;
  std::vector<std::string> notes;
  DeviceFit fit;
  for (const std::string& path : paths_) {
    ModelFlags model;
    if (!models_.empty()) model.model = models_[models_.size() > 1 ? files.size() : 0];
    const detail::Measurements& found = files.emplace_back(read_measurements(path, model));
    require_fittable(found, files[0], path);
    for (const detail::CountedTime& row : found.counted) {
      if (!(row.seconds > 0) || row.flops + row.bytes == 0) continue;
      fit.add_work(row.terms.empty() ? terms_of_totals(row) : row.terms, row.seconds,
                   found.is_profile() ? path : row.op);
      points.push_back({.series = row.op, .label = row.name + ' ' + row.inputs});
    }
    for (const std::string& note : found.notes) notes.push_back(path + ": " + note);
    if (found.unmatched_share() > most_unmatched)
      notes.push_back(path + ": " + detail::with_decimals(100 * found.unmatched_share(), 1) +
                      "% of its time has no count, and is left out of the fit");
  }
  const std::string more = paths_.size() > 1 ? " and " + std::to_string(paths_.size() - 1) + " more" : "";
  try {
    Calibration result = fit.fit("fitted on " + std::filesystem::path(paths_[0]).filename().string() + more);
    const bool benchmarks = files[0].source == detail::MeasuredBy::benchmark;
    if (benchmarks) price_all_kinds_alike(result.device);
    if (files[0].is_profile()) match_whole_passes(result.device, files);
    for (const std::string& note : notes) complain("note: " + note);
    return {std::move(result), std::move(points), benchmarks ? "benchmark" : files[0].is_profile() ? "layer" : "row"};
  } catch (const Error& error) {
    throw Error(paths_[0] + more + ": " + error.what());
  }
}

}  // namespace flopwise::cli
