#include "measured_file.hpp"

#ifdef FLOPWISE_HAVE_ZLIB
#include <zlib.h>
#endif

#include <filesystem>
#include <fstream>
#include <memory>

#include "flopwise/import/benchmark_results.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/onnx/profile/input_shapes.hpp"
#include "flopwise/import/onnx/profile/join.hpp"
#include "flopwise/import/onnx/reader.hpp"
#include "flopwise/import/torch/profiler/reader.hpp"
#include "flopwise/latency/timings_csv.hpp"
#include "protected_inputs.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

// The first character that is neither white space nor a part of an encoding.
char first_sign_of(std::string_view text) {
  const std::size_t at = text.find_first_not_of(std::string_view(" \t\r\n\xEF\xBB\xBF\xFF\xFE\0", 10));
  return at == std::string_view::npos ? ' ' : text[at];
}

// Appends all that `read(buffer, size)` gives, up to the limit for that kind of file.
std::string read_within_limit(const auto& read) {
  constexpr std::size_t piece = std::size_t{1} << 20U, largest_table = 8 * piece, largest_json = 2048 * piece;
  std::string text;
  for (std::size_t got = piece; got == piece;) {
    text.resize(text.size() + piece);
    got = read(text.data() + text.size() - piece, piece);
    text.resize(text.size() - piece + got);
    if (text.size() == largest_table && first_sign_of(text) != '{' && first_sign_of(text) != '[')
      throw Error("it is too large for a table of timings (over 8 MiB)");
    if (text.size() == largest_json) throw Error("it is too large (over 2 GiB); profile fewer steps");
  }
  return text;
}

std::string measured_bytes(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw Error("cannot open it as a file");
#ifdef FLOPWISE_HAVE_ZLIB
  // It reads a file that is not compressed as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw Error("cannot open it as a file");
  return read_within_limit([&](char* buffer, std::size_t size) {
    const int got = gzread(file.get(), buffer, static_cast<unsigned>(size));
    int fault = Z_OK;
    gzerror(file.get(), &fault);
    if (fault != Z_OK) throw Error(fault == Z_BUF_ERROR ? "the file is truncated" : "the file is damaged");
    return static_cast<std::size_t>(got);
  });
#else
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot open it as a file");
  return read_within_limit([&](char* buffer, std::size_t size) {
    const auto got = static_cast<std::size_t>(file.read(buffer, static_cast<std::streamsize>(size)).gcount());
    if (file.tellg() <= std::streampos(static_cast<std::streamoff>(size)) &&
        std::string_view(buffer, got).starts_with("\x1F\x8B"))
      throw Error("this build has no zlib; unpack the file with gunzip");
    return got;
  });
#endif
}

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

double samples_in(const Graph& graph) {
  for (const Port& port : graph.inputs())
    if (const GraphTensor& input = graph.tensor(port.tensor); input.known && input.spec.rank() > 0)
      return static_cast<double>(input.spec.shape[0]);
  throw Error("the time is per sample, but the model has no input with a batch axis");
}

void add_table_row(detail::Measurements& found, const TimingRow& row, const Graph& graph) {
  const double seconds = row.seconds * (row.per_sample ? samples_in(graph) : 1);
  if (!graph.uncounted().empty())
    return found.unmatched.add("row " + std::to_string(row.line), "the model has layers that cannot be counted",
                               seconds);
  detail::CountedTime& counted = found.counted.emplace_back(detail::counted_work(graph));
  counted.terms = detail::latency::terms_of(graph);
  counted.name = row.model;
  counted.op = detail::in_lower_case(row.model);
  counted.seconds = seconds;
  for (const Port& port : graph.inputs()) {
    const Shape<>& shape = graph.tensor(port.tensor).spec.shape;
    counted.inputs += (counted.inputs.empty() ? "" : " ") + detail::dims_text(detail::Dims(shape.begin(), shape.end()));
  }
}

detail::Measurements measured_in_table(std::string_view text, const std::string& path) {
  const TimingTable table = parse_timing_table(text);
  detail::Measurements found{
      .source = detail::MeasuredBy::table, .basis = "whole passes in a table", .notes = table.notes};
  for (const TimingRow& row : table.rows) {
    try {
      add_table_row(found, row, model_of_row(row, path));
    } catch (const OverwritesInput&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw Error("row " + std::to_string(row.line) + ": " + error.what());
    }
  }
  return found;
}

bool is_onnx(std::string_view bytes) try { return model_format(bytes) == ModelFormat::onnx; } catch (const Error&) {
  return false;
}

// Without a flag that gives sizes, the open axes of the model get those of the profile.
detail::Measurements measured_in_profile(std::string_view text, const std::string& path, ModelFlags model) {
  namespace onnx = detail::onnx;
  const onnx::profile::Profile profile = onnx::profile::read_profile(text);
  if (model.model.empty()) throw UsageError(path + " is a profile of onnxruntime: give its ONNX file with --model");
  const detail::MappedFile file(model.model);
  if (!is_onnx(file.bytes())) throw Error(model.model + " is no ONNX file; --model is the file that onnxruntime ran");
  if (model.inputs.empty() && model.batch.empty() && model.dims.empty())
    for (const InputShape& input :
         onnx::profile::input_shapes(profile, onnx::read_model(file.bytes(), {}, &file).graph))
      model.inputs.push_back(input.name + '=' + detail::dims_text(input.shape));
  return onnx::profile::join(profile, model.load());
}

detail::Measurements measured_in(std::string text, const std::string& path, const ModelFlags& model) {
  const char sign = first_sign_of(text);
  if (sign == ' ') throw Error("the file is empty");
  if (sign != '{' && sign != '[') return measured_in_table(text, path);
  // PowerShell saves a program's output as UTF-16.
  if (text.find('\0') < 4) text = detail::csv::plain_text(text);
  if (sign == '[') return measured_in_profile(text, path, model);
  if (text.find("\"traceEvents\"") != std::string::npos) return detail::aten::profiler::read_trace(text);
  return detail::benchmark_results::read_results(text);
}

}  // namespace

void add_profile_size_flags(CLI::App& app, ModelFlags& flags) {
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    app.add_option(name, value, help)->type_name(kind)->allow_extra_args(false)->group("The model of a profile");
  };
  add("--input", flags.inputs, "[NAME=]SHAPE",
      "An input's shape. The default is that in the profile. Repeat the flag for several inputs.");
  add("--batch", flags.batch, "N", "The size of the leading axis.");
  add("--dim", flags.dims, "NAME=N", "The size of a named axis. Repeat the flag for several names.");
  add("--value", flags.values, "NAME=V", "The value of a small input. Repeat the flag for several inputs.");
}

detail::Measurements read_measurements(const std::string& path, const ModelFlags& model) try {
  detail::Measurements found = measured_in(measured_bytes(path), path, model);
  const bool sized = !model.inputs.empty() || !model.batch.empty() || !model.dims.empty() || !model.values.empty();
  if (found.source != detail::MeasuredBy::onnxruntime && (sized || !model.model.empty()))
    throw UsageError("a model and its sizes are only for a profile of onnxruntime, and " + path + " is none");
  if (found.counted_seconds() > 0) return found;
  const std::vector<detail::UncountedTime>& rest = found.unmatched.list();
  const auto longest = std::ranges::max_element(rest, {}, &detail::UncountedTime::seconds);
  throw Error("none of its time could be matched with a count" +
              (rest.empty() ? "" : "; the most is in " + longest->name + ": " + longest->reason));
} catch (const Error& error) {
  throw Error(path + ": " + error.what());
}

}  // namespace flopwise::cli
