// Time to count a frozen ResNet-50 with its weights, beside the same graph without them.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "flopwise/import/tensorflow.hpp"
#include "flopwise/import/tensorflow/tensors.hpp"

namespace {

namespace tf = flopwise::detail::tf;

/// The file that FLOPWISE_RESNET50 names, or else a reference file.
std::filesystem::path resnet50(const char* reference_file) {
  if (const char* own = std::getenv("FLOPWISE_RESNET50")) return own;
#ifdef FLOPWISE_REFERENCE_DIR
  return std::filesystem::path(FLOPWISE_REFERENCE_DIR) / "tensorflow" / reference_file;
#else
  static_cast<void>(reference_file);
  return {};
#endif
}

std::string field(std::uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(number, bytes);
  return message;
}

/// Gives content to the float constants that have none. A later attribute of the same name replaces the earlier.
void write_with_weights(const std::filesystem::path& from, const std::filesystem::path& to) {
  const flopwise::detail::MappedFile file(from);
  std::ofstream out(to, std::ios::binary);
  for (const std::string_view bytes : tf::all_bytes(file.bytes(), 1)) {
    std::string node(bytes);
    const std::string tensor(tf::last_bytes(tf::read_node(bytes).find("value").value_or(""), 8));
    const auto count =
        static_cast<std::size_t>(flopwise::detail::element_count(*tf::read_shape(tf::last_bytes(tensor, 2))));
    if (tf::last_int(tensor, 1) == tf::dt_float && count > 1 && tf::last_bytes(tensor, 4).empty())
      node += field(5, field(1, "value") + field(2, field(8, tensor + field(4, std::string(4 * count, '\1')))));
    out << field(1, node);
  }
}

/// From opening the file to the total.
void frozen_resnet50(benchmark::State& state, const char* reference_file, bool with_weights) {
  const std::filesystem::path source = resnet50(reference_file);
  if (source.empty()) return state.SkipWithError("set FLOPWISE_RESNET50 to a frozen ResNet-50");
  const std::filesystem::path filled = "resnet50_with_weights.pb", path = with_weights ? filled : source;
  if (with_weights) write_with_weights(source, filled);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(flopwise::import_tensorflow(path).total());
  state.counters["file_MB"] = static_cast<double>(std::filesystem::file_size(path)) / 1e6;
  if (with_weights) std::filesystem::remove(filled);
}
BENCHMARK_CAPTURE(frozen_resnet50, keras2, "resnet50_tfkeras.pb", false)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(frozen_resnet50, keras2_weights, "resnet50_tfkeras.pb", true)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(frozen_resnet50, keras3, "resnet50_keras3.pb", false)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(frozen_resnet50, keras3_weights, "resnet50_keras3.pb", true)->Unit(benchmark::kMillisecond);

}  // namespace
