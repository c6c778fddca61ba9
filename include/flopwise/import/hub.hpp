// Published language models: Hugging Face configs and folders, safetensors and GGUF. Needs nlohmann-json.
#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/hub/stored/folder.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise {
namespace detail::hub {

template <class = void>
Graph graph_of_path(const std::filesystem::path& path, const ImportOptions& options);
template <class = void>
Graph graph_of_bytes(std::string_view bytes, const ImportOptions& options);

}  // namespace detail::hub

/// Whether a file or folder is one for `import_hub`. Throws `Error` for a file that is no model at all.
inline bool is_hub_model(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return detail::hub::is_hub_folder(path);
  const ModelFormat format = detail::hub::format_of_file(path, detail::MappedFile(path).bytes());
  return format == ModelFormat::hub_config || format == ModelFormat::safetensors ||
         format == ModelFormat::safetensors_index || format == ModelFormat::gguf;
}

/// The graph of a `config.json`, a model's folder, a GGUF file, or a safetensors file or index. No weights are read:
/// their sizes come from the headers. Throws `Error` for bad files or options, and for a config of an unknown model
/// type.
///
/// Safetensors alone, and GGUF of an unknown architecture, give parameters and bytes on one uncounted node.
inline Graph import_hub(const std::filesystem::path& path, const ImportOptions& options = {}) {
  return detail::hub::graph_of_path(path, options);
}

/// The same for one file's content: the text of a config, a safetensors file, or a GGUF file up to its tensor table.
inline Graph import_hub_bytes(std::string_view bytes, const ImportOptions& options = {}) {
  return detail::hub::graph_of_bytes(bytes, options);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/hub_inl.hpp"
#endif
