#include "protected_inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <vector>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/onnx/external_data.hpp"
#include "invocation.hpp"

namespace flopwise::cli {
namespace {

namespace fs = std::filesystem;

// A terminal or a pipe may well be both read and written.
bool is_same_regular_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
}

void refuse_if_same(const UsedFile& output, const UsedFile& input) {
  if (is_same_regular_file(output.path, input.path))
    throw OverwritesInput(output.use + ' ' + output.path + " would overwrite " + input.use + ", which is an input" +
                          (output.path == input.path ? "" : " as " + input.path));
}

// Neither need exist yet.
bool is_same_destination(const std::string& a, const std::string& b) {
  std::error_code error;
  if (fs::exists(a, error)) return is_same_regular_file(a, b);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

void announce_output(const UsedFile& output) {
  if (output.path == "-") return;
  for (const UsedFile& input : Invocation::current().files_read) refuse_if_same(output, input);
  for (const UsedFile& other : Invocation::current().files_written)
    if (other.use != output.use && is_same_destination(other.path, output.path))
      throw UsageError(other.use + " and " + output.use + " both name " + output.path);
  Invocation::current().files_written.push_back(output);
}

// Calls `visit` on each entry of a folder. One that cannot be listed has none.
template <class Iterator, class Visit>
void for_each_entry(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (Iterator entry(folder, fs::directory_options::skip_permission_denied, error); !error && entry != Iterator{};
       entry.increment(error))
    visit(entry->path());
}

// The shards of a published model and their index. An index may name shards in folders of their own.
void protect_shards(const fs::path& folder) {
  const auto protect = [](const fs::path& part) {
    const std::string name = part.filename().string();
    if (name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json") || name.ends_with(".gguf"))
      protect_input(part.string(), "a part of the model");
  };
  for_each_entry<fs::directory_iterator>(folder, [&](const fs::path& entry) {
    protect(entry);
    for_each_entry<fs::directory_iterator>(entry, protect);
  });
}

// What a framework saves in a model's folder. Other files there, such as an earlier report, may be replaced.
void protect_folder(const fs::path& folder) {
  protect_shards(folder);
  const auto protect = [](const fs::path& part) { protect_input(part.string(), "a part of the model"); };
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt", "keras_metadata.pb", "fingerprint.pb", "config.json",
                           "metadata.json", "model.weights.h5", "model.weights.npz", "model.weights.json"})
    protect(folder / name);
  for (const char* name : {"variables", "assets", "assets.extra"})
    for_each_entry<fs::recursive_directory_iterator>(folder / name, protect);
}

// The weights of "model.ckpt.meta" are in "model.ckpt.index" and "model.ckpt.data-00000-of-00001".
void protect_checkpoint(const fs::path& meta_graph) {
  const std::string stem = meta_graph.stem().string();
  for_each_entry<fs::directory_iterator>(meta_graph.parent_path(), [&](const fs::path& file) {
    const std::string name = file.filename().string();
    if (name == stem + ".index" || name.starts_with(stem + ".data-")) protect_input(file.string(), "the checkpoint");
  });
}

// A model that is a link may have its data beside the link or beside the file.
void protect_external_data(const fs::path& model) {
  const detail::MappedFile file(model);
  if (model_format(file.bytes()) != ModelFormat::onnx) return;
  const fs::path real_folder = fs::canonical(model).parent_path();
  for (const std::string_view location : detail::onnx::external_data_locations(file.bytes()))
    for (const fs::path& folder : {model.parent_path(), real_folder})
      protect_input((folder / location).string(), "the model's external data");
}

}  // namespace

CLI::Option* add_output_file(CLI::App& app, const std::string& flag, std::string& path, const std::string& help) {
  return app.add_option(flag, path, help)->type_name("FILE")->each([flag](const std::string& given) {
    announce_output({given, flag});
  });
}

void declare_output(const std::string& path, const std::string& role) { announce_output({path, role}); }

void protect_input(const std::string& path, const std::string& role) {
  Invocation& run = Invocation::current();
  run.files_read.push_back({path, role});
  for (const UsedFile& output : run.files_written) refuse_if_same(output, run.files_read.back());
}

void protect_model(const std::string& path) {
  std::error_code ignored;
  const auto exists = [&](const UsedFile& output) { return fs::is_regular_file(output.path, ignored); };
  if (std::ranges::none_of(Invocation::current().files_written, exists)) return;
  if (fs::is_directory(path, ignored)) return protect_folder(path);
  protect_input(path, "the model");
  // A link may have the model's other parts beside it, or beside its target.
  for (const fs::path& file : {fs::absolute(path), fs::canonical(path, ignored)}) {
    if (file.stem() == "saved_model" || file.filename() == "config.json") protect_folder(file.parent_path());
    if (file.extension() == ".meta") protect_checkpoint(file);
    const bool has_shards = file.extension() == ".gguf" || file.filename().string().ends_with(".index.json");
    if (has_shards) protect_shards(file.parent_path());
  }
  protect_external_data(path);
}

}  // namespace flopwise::cli
