#pragma once
// Fits the built-in GPUs, and writes their numbers as headers.

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/gpu_timings.hpp"

namespace fit_gpus {

using namespace support::gpu;
using flopwise::GpuProfile;

inline std::string four_digits(double value) {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%.4g", value));
  return text.data();
}

/// As the headers will hold it, so that the errors that are printed are those of what ships.
inline GpuProfile rounded(GpuProfile profile) {
  for (FamilyFit& fit : profile.fits)
    for (double& constant : fit.constants) constant = std::stod(four_digits(constant));
  return profile;
}

/// One fit of each family over every GPU but `without`. Large linear layers on the P4 and P100 fall to a fraction of
/// their speed on small ones, as on no later GPU, and are left out.
inline GpuProfile fit_common(const Study& study, const std::string& without = "") {
  GpuProfile start;
  for (std::size_t i = 0; i < family_count; ++i) start.fits[i].constants = starting_constants(static_cast<Family>(i));
  std::vector<Sample> samples;
  for (const auto& [name, timings] : study)
    for (const TimedKernel& timed : timings.fitted)
      if (name != without && !(name.starts_with("Tesla_P") && timed.family() == Family::linear_float32))
        samples.push_back({&timings.sheet, &timed});
  GpuProfile common = rounded(fit_profile(start, samples));
  for (FamilyFit& fit : common.fits) fit.timings = 0;
  // No timings show convolutions without tensor cores, so they are priced as the products that they amount to.
  common.fits[index_of(Family::convolution_float32)] = {common.fits[index_of(Family::linear_float32)].constants,
                                                        std::vector<std::int8_t>(most_tables * table_size)};
  return common;
}

/// `profile` with the fits of `source` from the family `first` on.
inline GpuProfile with_fits_from(GpuProfile profile, const GpuProfile& source, Family first) {
  for (std::size_t i = index_of(first); i < family_count; ++i) profile.fits[i] = source.fits[i];
  return profile;
}

inline GpuProfile with_sheet(GpuProfile profile, const flopwise::GpuSheet& sheet) {
  profile.sheet = sheet;
  return profile;
}

/// A family that only this GPU has timings of is in the common fit already, and is not fitted twice.
inline GpuProfile fit_gpu(const Study& study, const std::string& name, const GpuProfile& common) {
  std::array<bool, family_count> shared{};
  for (const auto& [other, timings] : study)
    for (const TimedKernel& timed : timings.fitted) shared[index_of(timed.family())] |= other != name;
  GpuProfile prior = with_sheet(common, study.at(name).sheet);
  std::vector<TimedKernel> own;
  for (const TimedKernel& timed : study.at(name).fitted) {
    if (shared[index_of(timed.family())])
      own.push_back(timed);
    else
      ++prior.fits[index_of(timed.family())].timings;
  }
  return rounded(fit_profile(prior, own));
}

/// The median time of the smallest 16-bit linear layers.
inline double launch_floor(const Timings& timings) {
  std::vector<double> seconds;
  for (const TimedKernel& timed : timings.fitted)
    if (const auto* layer = std::get_if<Product>(&timed.kernel);
        timed.family() == Family::serving_linear_half && layer->m <= 128 && layer->n <= 512 && layer->k <= 128)
      seconds.push_back(timed.seconds);
  std::sort(seconds.begin(), seconds.end());
  return seconds.at(seconds.size() / 2);
}

/// Appends `word`, on a new line if it would pass the 120th column.
inline void append_wrapped(std::string& text, const std::string& word) {
  if (text.size() - text.rfind('\n') + word.size() > 120) text += "\n  ";
  text += word;
}

/// Writes the fits of `profile`, but only the count of timings for those that `base` has too.
inline void write_header(const std::filesystem::path& folder, const std::string& name, const GpuProfile& profile,
                         const GpuProfile& base, double launch_ratio) {
  std::string fits, tables;
  for (std::size_t i = 0; i < family_count; ++i) {
    const FamilyFit& fit = profile.fits[i];
    const bool own = fit.constants != base.fits[i].constants || fit.tables != base.fits[i].tables;
    if (!own && fit.timings == 0) continue;
    fits += "\n{Family::" + std::string(family_names[i]) + ", " + std::to_string(fit.timings) + ", {";
    for (const double constant : fit.constants)
      if (own && constant > 0) append_wrapped(fits, four_digits(constant) + ",");
    append_wrapped(fits, "}},");
    if (!own || fit.tables.empty()) continue;
    tables += "\n/* " + std::string(family_names[i]) + " */ ";
    for (const std::int8_t value : fit.tables) append_wrapped(tables, std::to_string(value) + ",");
  }
  std::ofstream file(folder / (name + ".hpp"));
  file << "// Written by bench/fit_gpus.cpp. Fitted on timings from NVIDIA's AIConfigurator (Apache-2.0), NeuSight "
          "(MIT) and an\n"
          "// H200 of our own: docs/benchmarks.md has the credit.\n"
          "#pragma once\n\n#include <cstdint>\n\n#include \"flopwise/latency/gpu/family.hpp\"\n\n"
          "namespace flopwise::detail::gpu {\n\n// clang-format off\n";
  if (launch_ratio > 0)
    file << "inline constexpr double " << name << "_launch_ratio = " << four_digits(launch_ratio) << ";\n\n";
  file << "inline constexpr StoredFit " << name << "_fits[]{" << fits << "\n};\n\ninline constexpr std::int8_t " << name
       << "_tables[]{" << tables << "\n};\n// clang-format on\n\n}  // namespace flopwise::detail::gpu\n";
  if (!file.flush()) throw flopwise::Error((folder / (name + ".hpp")).string() + ": cannot write it");
}

}  // namespace fit_gpus
