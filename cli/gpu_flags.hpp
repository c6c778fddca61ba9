// The flags that make a data sheet that of a GPU.
#pragma once

#include <string>

#include "sheet_flags.hpp"

namespace flopwise::cli {

class GpuFlags {
 public:
  void add_to(CLI::App& app) {
    count_ = app.add_option("--multiprocessors", multiprocessors_,
                            "The data sheet is that of a GPU with so many SMs. The result is then a prediction, and "
                            "not a lower bound. A peak without a type is that of float32 without tensor cores, and "
                            "TF32 is taken to run at half the bfloat16 peak.")
                 ->type_name("N");
    app.add_option("--l2-cache", cache_, "The size of that GPU's L2 cache.")->type_name("BYTES")->needs(count_);
    app.add_option("--link-bandwidth", link_, "That GPU's bandwidth to another one, in one direction.")
        ->type_name("RATE")
        ->needs(count_);
    app.add_option("--watts", watts_,
                   "The power limit of that GPU's board. One of under 150 W is slower, and without this flag a card "
                   "with under 650 GB/s is taken to be such a one.")
        ->type_name("W")
        ->check(CLI::Range(1.0, 1e4).description(""))
        ->needs(count_);
  }

  [[nodiscard]] bool given() const { return count_->count() > 0; }

  /// The GPU that has the peaks and the bandwidth of `flags`. TF32 is taken to run at half the 16-bit peak if the GPU
  /// has bfloat16, since the two came together. A peak for bfloat16 serves float16 too, but older GPUs have only
  /// float16.
  [[nodiscard]] Device device(const SheetFlags& flags) const {
    const Device plain = flags.device();
    const auto peak = [&](ElementType type) { return detail::own_peak(plain, type).value_or(0); };
    using enum ElementType;
    for (const auto& [one, other] : {std::pair(float16, bfloat16), std::pair(float8, int8)})
      if (peak(one) > 0 && peak(other) > 0 && peak(one) != peak(other))
        throw UsageError("a GPU has one peak for " + std::string(name_of(one)) + " and " + std::string(name_of(other)) +
                         "; give only that of the model's type");
    GpuSheet sheet{.multiprocessors = static_cast<double>(parse_size(multiprocessors_, "--multiprocessors")),
                   .float32 = peak(float32),
                   .tf32 = peak(bfloat16) / 2,
                   .half = std::max(peak(float16), peak(bfloat16)),
                   .float8 = peak(float8),
                   .int8 = peak(int8),
                   .bandwidth = plain.roofline.bandwidth,
                   .watts = watts_};
    if (sheet.multiprocessors == 0) throw UsageError("--multiprocessors must be at least 1");
    if (sheet.float32 == 0 && flags.has_general_peak()) sheet.float32 = plain.roofline.peak_flops;
    if (!cache_.empty()) sheet.l2_bytes = parse_bytes(cache_, "--l2-cache").to_double();
    if (!link_.empty()) sheet.link_bandwidth = parse_byte_rate(link_, "--link-bandwidth");
    if (!link_.empty() && !(sheet.link_bandwidth > 0)) throw UsageError("--link-bandwidth must be above zero");
    Device gpu = gpu_device("a GPU of " + plain.name, sheet);
    if (peak(bfloat16) == 0) gpu.peaks.erase(bfloat16);
    return gpu;
  }

 private:
  std::string multiprocessors_, cache_, link_;
  double watts_ = 0;
  CLI::Option* count_ = nullptr;
};

}  // namespace flopwise::cli
