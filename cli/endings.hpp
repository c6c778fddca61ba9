// What the ending of a file's name promises of its content.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::cli {

/// The format that an ending stands for, in any letter case, whether flopwise writes it or not. It is empty for an
/// ending that promises nothing, such as ".txt".
inline std::string format_of_ending(const std::string& path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> other_names{
      {{"md", "markdown"}, {"htm", "html"}, {"gv", "dot"}, {"tex", "latex"}, {"yml", "yaml"}}};
  constexpr std::string_view own_names =
      " json csv markdown dot html svg latex"                                  // what some subcommand writes
      " pdf ps eps png jpg jpeg gif bmp tif tiff webp avif heic ico svgz"      // pictures
      " xlsx xls xlsm ods numbers docx doc odt rtf pptx ppt odp epub rst"      // documents
      " tsv xml yaml toml jsonl ndjson ipynb parquet feather arrow"            // data
      " db sqlite npy npz mat pkl pickle zip gz tgz bz2 xz zst tar 7z"         // binary data and archives
      " onnx ort pb pbtxt h5 hdf5 keras tflite pt pt2 pth safetensors gguf ";  // models
  const std::size_t dot = path.find_last_of("./ ");
  if (dot == std::string::npos || path[dot] != '.') return "";
  const std::string ending = detail::in_lower_case(path.substr(dot + 1));
  for (const auto& [other, format] : other_names)
    if (ending == other) return std::string(format);
  return own_names.find(' ' + ending + ' ') == std::string_view::npos ? "" : ending;
}

/// The one of `formats` that the ending of a flag's file asks for, or else the first. An ending that promises another
/// format is a `UsageError`, which ends in `advice`.
inline std::string format_for(const std::string& flag, const std::string& path, const std::vector<std::string>& formats,
                              const std::string& advice = "change the ending") {
  std::string format = format_of_ending(path);
  if (format.empty()) return formats.front();
  if (std::ranges::count(formats, format) == 0)
    throw UsageError(flag + ' ' + path + " asks for " + format + ", but only " + joined(formats) +
                     " can be written here; " + advice);
  return format;
}

}  // namespace flopwise::cli
