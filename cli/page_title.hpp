// What the HTML page of a model is called.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "flopwise/text/strings.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::cli {

struct PageTitle {
  std::string name;
  std::string file{};  ///< The path below the folder that gave the name, if a folder did.
};

/// Whether a name has only numbers, signs and the words of a list, in any letter case.
inline bool has_only_words_of(std::string_view list, const std::string& name) {
  std::string words = detail::in_lower_case(name);
  std::ranges::replace_if(
      words, [](unsigned char letter) { return letter < 128 && (letter < 'a' || letter > 'z'); }, ' ');
  return std::ranges::all_of(detail::words_of(words),
                             [&](std::string_view word) { return word.empty() || detail::has_word(list, word); });
}

/// The file's name; or its folder's, where the name is one that a tool gives to every model. The folders that such
/// tools add are passed over: a format's, a version's number, and a snapshot in the Hugging Face cache. Links are not
/// followed, since that cache links each file to its hash.
inline PageTitle title_of_path(const std::filesystem::path& given) {
  constexpr std::string_view of_any_file =
      "model saved config graph net frozen inference weights checkpoint index of pytorch tf keras onnx safetensors "
      "ggml export exported converted optimized merged best final encoder decoder quantized quant float fp bf f int "
      "uint q";
  constexpr std::string_view of_any_folder = "model saved onnx tflite export exported snapshots checkpoint";
  const auto is_hash = [](const std::string& name) {
    return name.size() == 40 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  };
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(given, ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  const std::string own = (is_folder ? path.filename() : path.stem()).string();
  if (!is_folder && !has_only_words_of(of_any_file, own)) return {own};

  std::filesystem::path below;
  for (; path.has_filename(); path = path.parent_path()) {
    std::string name = path.filename().string();
    if (is_hash(name) || name == "snapshots") continue;
    if ((is_folder || !below.empty()) && !has_only_words_of(of_any_folder, name)) {
      // That cache keeps OWNER/NAME in models--OWNER--NAME.
      if (constexpr std::string_view cached = "models--"; name.starts_with(cached)) {
        name.erase(0, cached.size());
        if (const std::size_t dashes = name.find("--"); dashes != std::string::npos) name.replace(dashes, 2, "/");
      }
      return {name, below.generic_string()};
    }
    below = below.empty() ? path.filename() : path.filename() / below;
  }
  return {own};
}

}  // namespace flopwise::cli
