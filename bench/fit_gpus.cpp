// Fits the built-in GPUs on published timings, and prints the errors on the shapes that took no part in the fit.
//
//   fit_gpus [DATA_FOLDER [HEADER_FOLDER]]
//
// With include/flopwise/latency/gpu/tables as the second folder, it also rewrites the built-in numbers.
#include "fit_gpus.hpp"

#include <exception>
#include <map>

namespace fit_gpus {
namespace {

// Fewer rows than the families: related ones are reported together.
std::string group_of(Family family) {
  if (family == Family::serving_attention || family == Family::serving_decoding) return "serving_attention";
  if (family >= Family::elementwise_float32) return "streams";
  std::string name(name_of(family));
  if (family >= Family::attention_half && family <= Family::decoding_half) return "attention_half";
  if (name.starts_with("flash2")) return "flash2_attention";
  return name.ends_with("_ragged") ? name.substr(0, name.rfind('_')) : name;
}

void print_heading(const char* title) {
  std::printf("\n%s\n%-22s %-22s %6s %7s %9s %8s %6s\n", title, "GPU", "Kernels", "Shapes", "FLOPs", "Roofline",
              "Formula", "Model");
}

void print_errors(const std::string& name, const GpuProfile& profile, const std::vector<TimedKernel>& timings) {
  std::map<std::string, Errors> groups;
  for (const TimedKernel& timed : timings) groups[group_of(timed.family())].add(profile, timed);
  for (const auto& [group, errors] : groups)
    std::printf("%-22s %-22s %6.0f %6.0f%% %8.0f%% %7.1f%% %5.1f%%\n", name.c_str(), group.c_str(), errors.count,
                100 * errors.flops, 100 * errors.roofline, 100 * errors.formula, 100 * errors.model);
}

// The families that other GPUs have timings of too, by a fit that never saw this GPU.
void print_from_data_sheet(const Study& study, const std::string& name) {
  Study related = study;
  std::array<bool, family_count> own{}, others{};
  for (const auto& [gpu, timings] : study)
    for (const TimedKernel& timed : timings.fitted) (gpu == name ? own : others)[index_of(timed.family())] = true;
  const auto unshared = [&](const TimedKernel& timed) {
    return !own[index_of(timed.family())] || !others[index_of(timed.family())];
  };
  for (auto& entry : related)
    std::erase_if(entry.second.fitted, unshared), std::erase_if(entry.second.held_out, unshared);
  print_errors(name, with_sheet(fit_common(related, name), study.at(name).sheet), related.at(name).held_out);
}

void run(const std::filesystem::path& data, const std::filesystem::path& headers) {
  Study study = read_neusight(data);
  read_vllm(study, data);
  read_h200(study, data);
  const GpuProfile common = fit_common(study);
  if (!headers.empty()) {
    const GpuProfile products = with_fits_from(common, {}, Family::attention_float32);
    write_header(headers, "common_products", products, {}, 0);
    write_header(headers, "common_rest", common, products, 0);
  }
  print_heading("Mean error on held-out shapes");
  for (const auto& [name, timings] : study) {
    const GpuProfile profile = fit_gpu(study, name, common);
    print_errors(name, profile, timings.held_out);
    if (!headers.empty() && flopwise::detail::gpu::builtin_profile(name))
      write_header(headers, name, profile, common, launch_floor(timings) / launch_floor(study.at("h200")));
  }
  print_heading("The same from the data sheet alone, with the GPU held out too");
  for (const auto& entry : study) print_from_data_sheet(study, entry.first);
}

}  // namespace
}  // namespace fit_gpus

int main(int argc, char** argv) try {
  if (argc > 3) throw flopwise::Error("usage: fit_gpus [DATA_FOLDER [HEADER_FOLDER]]");
  if (argc > 1) return fit_gpus::run(argv[1], argc == 3 ? argv[2] : ""), 0;
#ifdef FLOPWISE_REFERENCE_DIR
  fit_gpus::run(FLOPWISE_REFERENCE_DIR "/gpu", "");
#else
  std::puts("Skipped: name the folder of the timings, or set FLOPWISE_REFERENCE_DIR.");
#endif
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "fit_gpus: %s\n", error.what()));
  return 1;
}
