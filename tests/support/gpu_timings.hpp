#pragma once
// The published timings of kernels on GPUs, and which of their shapes are held out of every fit.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <flopwise/import/gpu_timings.hpp>
#include <flopwise/text/csv.hpp>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace support::gpu {

using namespace flopwise::detail::gpu;
// The ops of these names may be in view too.
using flopwise::detail::gpu::Attention;
using flopwise::detail::gpu::Experts;

struct Timings {
  flopwise::GpuSheet sheet;
  std::vector<TimedKernel> fitted, held_out;
};

/// By the GPU's name.
using Study = std::map<std::string, Timings>;

/// One shape in five, by FNV-1a of its sizes alone, so that it is held out on every GPU and in every type.
inline bool is_held_out(const std::string& sizes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : sizes) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return (hash >> 20U) % 5 == 0;
}

inline std::ifstream opened(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw flopwise::Error(path.string() + ": cannot open it");
  return file;
}

/// Calls `read` with the cells of each row below the heading and with their numbers. It returns the kernel, whose sizes
/// are from the column `first_size` up to the last, which has its time.
template <class Read>
void read_vllm(Study& study, const std::filesystem::path& path, std::size_t first_size, const Read& read) {
  std::ostringstream text;
  text << opened(path).rdbuf();
  for (const auto& row : flopwise::detail::csv::split_rows(text.str(), ',')) {
    if (row.line == 1) continue;
    Timings& timings = study[row.cells[0]];
    if (timings.sheet.bandwidth == 0)
      timings.sheet = flopwise::detail::gpu::builtin_profile(row.cells[0]).value().sheet;
    std::vector<double> numbers;
    std::string sizes;
    for (std::size_t i = first_size; i < row.cells.size(); ++i) {
      numbers.push_back(std::strtod(row.cells[i].c_str(), nullptr));
      if (i + 1 < row.cells.size() && numbers.back() > 0) sizes += row.cells[i] + ',';
    }
    (is_held_out(sizes) ? timings.held_out : timings.fitted)
        .push_back({read(row.cells, numbers, timings.sheet), Library::serving, numbers.back()});
  }
}

/// AIConfigurator replays a CUDA graph without flushing L2. The graph of a linear layer has six copies of its weights.
inline void read_vllm(Study& study, const std::filesystem::path& folder) {
  read_vllm(study, folder / "vllm_linear.csv", 2, [](const auto& cells, const auto& size, const auto& sheet) {
    const double bytes = cells[1] == "float8" ? 1 : 2;
    return Product{1,
                   size[0],
                   size[1],
                   size[2],
                   bytes == 1 ? Math::byte : Math::half,
                   2,
                   bytes,
                   2,
                   true,
                   false,
                   weights_stay_in_l2(sheet, size[1] * size[2] * bytes)};
  });
  read_vllm(study, folder / "vllm_attention.csv", 2, [](const auto&, const auto& size, const auto& sheet) {
    Attention attention{size[0], size[3], size[4], size[1], size[1] + size[2], size[5], true};
    attention.resident =
        4 * attention.batch * attention.keys * attention.kv_heads * attention.head_size <= sheet.l2_bytes;
    return attention;
  });
  read_vllm(study, folder / "vllm_experts.csv", 1, [](const auto& cells, const auto& size, const auto&) {
    return Experts{size[0], size[1], size[2], size[3], size[4], true, Math::half, 2, cells[6] == "balanced"};
  });
  read_vllm(study, folder / "vllm_all_reduce.csv", 1, [](const auto&, const auto& size, const auto&) {
    return AllReduce{size[0], 2 * size[1]};
  });
}

inline void read_h200(Study& study, const std::filesystem::path& folder) {
  Timings& timings = study["h200"];
  timings.sheet = flopwise::detail::gpu::builtin_profile("h200").value().sheet;
  std::ifstream file = opened(folder / "h200/kernels.jsonl");
  for (std::string line; std::getline(file, line);) {
    const nlohmann::json row = nlohmann::json::parse(line);
    std::string sizes;
    for (const auto& member : row.items())
      if (member.value().is_number_integer() && member.key() != "kernels") sizes += member.value().dump() + ',';
    (is_held_out(sizes) ? timings.held_out : timings.fitted).push_back(TimedOp::read(row));
  }
}

/// NeuSight's times include the host's, some 30 to 100 microseconds, so only those of half a millisecond or more are
/// kept. Its convolutions, which wait 400 microseconds for the host, are left out.
inline Study read_neusight(const std::filesystem::path& folder) {
  const nlohmann::json sheets = nlohmann::json::parse(opened(folder / "neusight_setup.json")).at("devices");
  std::ostringstream text;
  text << opened(folder / "neusight_ops.csv").rdbuf();
  Study study;
  for (const auto& row : flopwise::detail::csv::split_rows(text.str(), ',')) {
    const auto cell = [&](std::size_t column) { return std::strtod(row.cells[column].c_str(), nullptr); };
    std::string name = row.cells[0], sizes;
    const std::string& op = row.cells[1];
    if (row.line == 1 || cell(12) < 5e-4 || op == "conv") continue;
    std::replace(name.begin(), name.end(), ' ', '_');
    const auto figure = [&](const char* key) { return sheets.at(name).at(key).get<double>(); };
    Timings& timings = study[name];
    timings.sheet = completed({.multiprocessors = figure("Num_Sm"),
                               .hertz = figure("Freq") * 1e6,
                               .float32 = figure("SingleFLOPs") * 1e9,
                               .bandwidth = figure("Mem_Bw") * 1e9,
                               .l2_bytes = figure("L2Cache") * mebibyte});
    const TimedKernel timed{
        Product{cell(2), cell(3), cell(4), cell(5), Math::float32, 4, 4, 4, op == "linear", op == "linear"},
        Library::pytorch, cell(12) - 30e-6};

    for (std::size_t i = 2; i < 12; ++i) sizes += row.cells[i] + ',';
    (is_held_out(sizes) ? timings.held_out : timings.fitted).push_back(timed);
  }
  return study;
}

/// Mean errors, as shares of the measured times.
struct Errors {
  double count = 0, flops = 0, roofline = 0, formula = 0, model = 0;

  /// FLOPs alone are at the data sheet's peak, and the roofline has every byte cross the memory bus or the link.
  void add(const flopwise::GpuProfile& profile, const TimedKernel& timed) {
    const KernelTime time = timed.predicted(profile);
    const auto include = [&](double& mean, double seconds) {
      mean += (std::abs(seconds / timed.seconds - 1) - mean) / count;
    };
    ++count;
    include(model, time.seconds);
    const Constants& constants = profile.fits[index_of(time.family)].constants;
    Sample{&profile.sheet, &timed}.with_estimate(constants, time.family,
                                                 [&](const auto& found) { include(formula, found.seconds); });
    flopwise::GpuSheet without_cache = profile.sheet;
    without_cache.l2_bytes = 1;
    TimedKernel cold = timed;
    if (auto* product = std::get_if<Product>(&cold.kernel)) product->resident = false;
    if (auto* attention = std::get_if<Attention>(&cold.kernel)) attention->resident = false;
    Sample{&without_cache, &cold}.with_estimate(constants, time.family, [&](const auto& found) {
      include(flops, found.flops_seconds);
      include(roofline, std::max(found.flops_seconds, found.bytes_seconds));
    });
  }
};

}  // namespace support::gpu
