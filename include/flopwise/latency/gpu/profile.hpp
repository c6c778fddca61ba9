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

/// A GPU, as `profile_from`, `builtin_gpu` or a calibration describes it.
struct GpuProfile {
  GpuSheet sheet{};  ///< with its defaults filled in
  std::array<detail::gpu::FamilyFit, detail::gpu::family_count> fits{};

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

}  // namespace detail::gpu

/// A GPU that is known by its data sheet alone, with fits that are carried over from the measured ones. Throws an
/// `Error` for a sheet without a peak or a bandwidth.
inline GpuProfile profile_from(const GpuSheet& sheet) {
  GpuProfile profile{detail::gpu::completed(sheet)};
  detail::gpu::load(profile, detail::gpu::common_products_fits, detail::gpu::common_products_tables);
  detail::gpu::load(profile, detail::gpu::common_rest_fits, detail::gpu::common_rest_tables);
  return profile;
}

/// The profile of `a100`, `h100`, `h200`, `b200`, `l40s` or `rtx_pro_6000`, and nothing for another name.
inline std::optional<GpuProfile> builtin_gpu(std::string_view name) {
  namespace gpu = detail::gpu;
  struct Stored {
    std::span<const gpu::StoredFit> fits;
    std::span<const std::int8_t> tables;
    double launch_ratio;
  };
  const std::array<Stored, gpu::builtin_sheets.size()> stored{
      {{gpu::a100_fits, gpu::a100_tables, gpu::a100_launch_ratio},
       {gpu::h100_fits, gpu::h100_tables, gpu::h100_launch_ratio},
       {gpu::h200_fits, gpu::h200_tables, gpu::h200_launch_ratio},
       {gpu::b200_fits, gpu::b200_tables, gpu::b200_launch_ratio},
       {gpu::l40s_fits, gpu::l40s_tables, gpu::l40s_launch_ratio},
       {gpu::rtx_pro_6000_fits, gpu::rtx_pro_6000_tables, gpu::rtx_pro_6000_launch_ratio}}};
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (gpu::builtin_sheets[i].name != name) continue;
    GpuProfile profile = profile_from(gpu::builtin_sheets[i].sheet);
    // What is carried over from the H200 starts sooner or later, as this GPU's smallest linear layers do.
    for (gpu::FamilyFit& fit : profile.fits) fit.constants[0] *= stored[i].launch_ratio;
    gpu::load(profile, stored[i].fits, stored[i].tables);
    return profile;
  }
  return std::nullopt;
}

}  // namespace flopwise
