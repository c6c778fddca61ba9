// What the model knows of one GPU: its data sheet, and fitted numbers for each family of kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "flopwise/latency/gpu/family.hpp"
#include "flopwise/latency/gpu/sheet.hpp"
#include "flopwise/latency/gpu/tables/a100.hpp"
#include "flopwise/latency/gpu/tables/b200.hpp"
#include "flopwise/latency/gpu/tables/common_products.hpp"
#include "flopwise/latency/gpu/tables/common_rest.hpp"
#include "flopwise/latency/gpu/tables/h100.hpp"
#include "flopwise/latency/gpu/tables/h200.hpp"
#include "flopwise/latency/gpu/tables/l40s.hpp"
#include "flopwise/latency/gpu/tables/rtx_pro_6000.hpp"

namespace flopwise {

/// What a `Device` knows of a GPU. `builtin_device`, `gpu_device` and a calibration make one.
struct GpuProfile {
  GpuSheet sheet{};                                                      ///< with its defaults filled in
  std::array<detail::gpu::FamilyFit, detail::gpu::family_count> fits{};  ///< Not part of the interface.

  friend bool operator==(const GpuProfile&, const GpuProfile&) = default;
};

namespace detail::gpu {

/// A stored fit without constants keeps the numbers that the profile has, and only says how many timings they rest on.
inline void load(GpuProfile& profile, std::span<const StoredFit> fits, std::span<const std::int8_t> tables) {
  for (const StoredFit& stored : fits) {
    FamilyFit& fit = profile.fits[index_of(stored.family)];
    fit.timings = stored.timings;
    if (stored.constants == Constants{}) continue;
    const std::span<const std::int8_t> own = tables.first(tables_of(stored.family) * table_size);
    fit.constants = stored.constants;
    fit.tables.assign(own.begin(), own.end());
    tables = tables.subspan(own.size());
  }
}

/// A GPU that is known by its data sheet alone, with fits that are carried over from the measured ones. Throws an
/// `Error` for a sheet without a peak or a bandwidth.
inline GpuProfile profile_from(const GpuSheet& sheet) {
  GpuProfile profile{completed(sheet)};
  load(profile, common_products_fits, common_products_tables);
  load(profile, common_rest_fits, common_rest_tables);
  return profile;
}

/// The profile of `a100`, `h100`, `h200`, `b200`, `l40s` or `rtx_pro_6000`, and nothing for another name.
inline std::optional<GpuProfile> builtin_profile(std::string_view name) {
  struct Stored {
    std::span<const StoredFit> fits;
    std::span<const std::int8_t> tables;
    double launch_ratio;
  };
  const std::array<Stored, builtin_sheets.size()> stored{
      {{a100_fits, a100_tables, a100_launch_ratio},
       {h100_fits, h100_tables, h100_launch_ratio},
       {h200_fits, h200_tables, h200_launch_ratio},
       {b200_fits, b200_tables, b200_launch_ratio},
       {l40s_fits, l40s_tables, l40s_launch_ratio},
       {rtx_pro_6000_fits, rtx_pro_6000_tables, rtx_pro_6000_launch_ratio}}};
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (builtin_sheets[i].name != name) continue;
    GpuProfile profile = profile_from(builtin_sheets[i].sheet);
    // What is carried over from the H200 starts sooner or later, as this GPU's smallest linear layers do.
    for (FamilyFit& fit : profile.fits) fit.constants[0] *= stored[i].launch_ratio;
    load(profile, stored[i].fits, stored[i].tables);
    return profile;
  }
  return std::nullopt;
}

}  // namespace detail::gpu
}  // namespace flopwise
