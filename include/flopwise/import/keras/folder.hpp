// A Keras model as a folder: what `model.save(zipped=False)` writes, and what unzipping a .keras file gives.
#pragma once

#include <filesystem>
#include <system_error>

namespace flopwise::detail::keras {

inline bool is_keras_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto has = [&](const char* name) { return std::filesystem::exists(path / name, ignored); };
  return has("config.json") && !has("saved_model.pb") && !has("saved_model.pbtxt");
}

}  // namespace flopwise::detail::keras
