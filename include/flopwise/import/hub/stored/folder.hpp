// Which files of a published model's folder hold its config and its weights.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"

namespace flopwise::detail::hub {

/// The names in a folder that end in `ending`, sorted. Hidden files, such as those that macOS adds, are left out.
inline std::vector<std::string> names_ending(const std::filesystem::path& folder, std::string_view ending) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (std::string name = entry->path().filename().string(); name.ends_with(ending) && !name.starts_with('.'))
      names.push_back(std::move(name));
  std::sort(names.begin(), names.end());
  return names;
}

/// As `model_format`. But a binary file with one of these endings goes to that reader, which can say what is wrong.
inline ModelFormat format_of_file(const std::filesystem::path& path, std::string_view bytes) {
  const bool is_marked = bytes.starts_with("GGUF") || is_safetensors(bytes) || bytes.starts_with("PK");
  if (is_marked || looks_like_text(bytes)) return model_format(bytes);
  if (path.extension() == ".gguf") return ModelFormat::gguf;
  return path.extension() == ".safetensors" ? ModelFormat::safetensors : model_format(bytes);
}

/// Whether a folder is a published language model. Keras has a config.json too, so its content decides.
inline bool is_hub_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto has = [&](const char* name) { return std::filesystem::is_regular_file(path / name, ignored); };
  if (!std::filesystem::is_directory(path, ignored) || has("saved_model.pb") || has("saved_model.pbtxt")) return false;
  if (has("config.json")) return json_format(MappedFile(path / "config.json").bytes()) == ModelFormat::hub_config;
  return !names_ending(path, ".safetensors").empty() || !names_ending(path, ".gguf").empty();
}

}  // namespace flopwise::detail::hub
