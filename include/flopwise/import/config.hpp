// A Hugging Face config.json as options of the zoo's general models. Needs nlohmann-json.
#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

#include "flopwise/import/hub/reading.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/model_config.hpp"
#include "flopwise/zoo/stack.hpp"

namespace flopwise {

/// The model that the text of a config describes. Throws `Error` if the config is malformed, and if it has a model
/// type, a head or a key that shapes the network in a way that is not known.
inline ModelConfig parse_model_config(std::string_view text) {
  return detail::hub::read_config(detail::hub::parse_config(text));
}

/// The same from a file, or from the `config.json` of a folder.
inline ModelConfig read_model_config(const std::filesystem::path& path) {
  std::error_code ignored;
  const detail::MappedFile file(std::filesystem::is_directory(path, ignored) ? path / "config.json" : path);
  return parse_model_config(file.bytes());
}

}  // namespace flopwise
