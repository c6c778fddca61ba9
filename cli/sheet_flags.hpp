// The flags that name a device, or describe it by its data sheet.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/import/device.hpp"
#include "flopwise/latency/graph_work.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {

/// The names that `builtin_device` takes.
inline std::vector<std::string> builtin_gpu_names() {
  std::vector<std::string> names;
  for (const auto& entry : detail::gpu::builtin_sheets) names.emplace_back(entry.name);
  return names;
}

/// Declares `--device`. `purpose` is the first sentence of its help.
inline CLI::Option* add_device_flag(CLI::App& app, std::string& device, const std::string& purpose) {
  return app
      .add_option("--device", device,
                  purpose + " Give a built-in GPU (" + joined(builtin_gpu_names()) +
                      ") or a device file, such as \"flopwise calibrate\" writes. A file that has a GPU's name needs "
                      "./ before it.")
      ->type_name("GPU|FILE");
}

/// `--device`: a built-in GPU, or else a device file, which no output may then replace.
inline Device device_from_flag(const std::string& given) {
  const std::string name = detail::in_lower_case(given);
  if (is_bare_word(given) || std::ranges::count(builtin_gpu_names(), name) > 0) return builtin_device(name);
  protect_input(given, "the device file");
  return load_device(given);
}

struct SheetFlags {
  std::vector<std::string> peaks;
  std::string bandwidth;

  void add_to(CLI::App& app) {
    app.add_option("--peak-flops", peaks,
                   "A data sheet's FLOP/s, in place of --device. Write 312T, or give peaks by element type as in "
                   "19.5T,int8=624T. A peak without a type is for all other types.")
        ->type_name("[TYPE=]RATE")
        ->allow_extra_args(false);
    app.add_option("--bandwidth", bandwidth, "That data sheet's bandwidth of memory, such as 2039GB/s.")
        ->type_name("RATE");
  }

  [[nodiscard]] Device device() const {
    Device sheet;
    double highest = 0;
    for (const auto& [name, value] : entries()) {
      double& peak = name.empty() ? sheet.roofline.peak_flops : sheet.peaks[parse_type(name, "--peak-flops")];
      if (peak > 0) throw UsageError("--peak-flops has two peaks " + (name.empty() ? "without a type" : "for " + name));
      peak = parse_peak(value);
      highest = std::max(highest, peak);
      sheet.name += (name.empty() ? "" : name + ' ') + detail::with_prefix(peak, "FLOP/s") + ", ";
    }
    if (sheet.roofline.peak_flops == 0) sheet.roofline.peak_flops = highest;
    sheet.roofline.bandwidth = parse_byte_rate(bandwidth, "--bandwidth");
    if (!(sheet.roofline.bandwidth > 0)) throw UsageError("--bandwidth must be above zero");
    sheet.name += detail::with_prefix(sheet.roofline.bandwidth, "B/s");
    return sheet;
  }

  /// Whether a peak was given without a type.
  [[nodiscard]] bool has_general_peak() const {
    return std::ranges::any_of(entries(), [](const Assignment& entry) { return entry.name.empty(); });
  }

  /// If every peak has a type, refuses a layer that computes in another one.
  void require_peak_for(const std::string& layer, ElementType type, const Device& sheet) const {
    if (peaks.empty() || sheet.method != DeviceMethod::roofline || detail::own_peak(sheet, type)) return;
    if (has_general_peak()) return;
    const std::string name(name_of(type));
    throw UsageError("--peak-flops has no peak for " + name + ", in which " + layer + " computes; add " + name +
                     "=RATE, or a RATE for all other types");
  }

  void require_peaks_for(const Graph& graph, const Device& sheet) const {
    for (const Node& node : graph.nodes())
      if (detail::latency::takes_time(node) && node.cost.flops() != 0)
        require_peak_for(node.name, detail::latency::arithmetic_type(graph, node), sheet);
  }

 private:
  // A comma between two digits groups them. Any other separates peaks.
  [[nodiscard]] std::vector<Assignment> entries() const {
    std::vector<Assignment> list;
    for (const std::string& text : peaks) {
      const auto digit_at = [&](std::size_t i) {
        return i < text.size() && std::isdigit(static_cast<unsigned char>(text[i])) != 0;
      };
      for (std::size_t start = 0, end = 0; end <= text.size(); ++end) {
        if (end < text.size() && (text[end] != ',' || (digit_at(end - 1) && digit_at(end + 1)))) continue;
        while (start < end && text[start] == ' ') ++start;
        list.push_back(split_assignment(std::string_view(text).substr(start, end - start)));
        start = end + 1;
      }
    }
    return list;
  }

  // Data sheets give integer peaks in OPS.
  static double parse_peak(std::string_view text) {
    if (text.ends_with("/s")) text.remove_suffix(2);
    const bool flops = detail::in_lower_case(text).find("flop") != std::string::npos;
    const double peak = parse_amount(text, flops ? "FLOP" : "OP", "--peak-flops").to_double();
    if (!(peak > 0)) throw UsageError("--peak-flops must be above zero");
    return peak;
  }
};

}  // namespace flopwise::cli
