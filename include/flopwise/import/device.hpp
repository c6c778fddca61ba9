#pragma once
// The device file: JSON with a format version.

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "flopwise/latency/device.hpp"

namespace flopwise {

/// The newest version of the device files that this library reads and writes. A device that version 1 can hold is
/// written as that, so that older releases open it.
inline constexpr int device_format_version = 2;

namespace detail::device_file {

template <class = void>
Device parse(std::string_view json, int newest_version);
template <class = void>
std::string text_of(const Device& device);

}  // namespace detail::device_file

/// Reads the text of a device file. Throws an `Error` that says what is wrong with a damaged or newer one.
inline Device parse_device(std::string_view json) { return detail::device_file::parse(json, device_format_version); }

/// The text of a device file.
inline std::string device_json(const Device& device) { return detail::device_file::text_of(device); }

/// Reads a device file. An `Error` starts with the path.
inline Device load_device(const std::filesystem::path& path) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  std::error_code ignored;
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path, ignored))
    throw Error(path.string() + ": cannot open the device file; `flopwise calibrate -o FILE` writes one");
  std::string text(largest, '\0');
  file.read(text.data(), largest);
  text.resize(static_cast<std::size_t>(file.gcount()));
  try {
    return parse_device(text);
  } catch (const Error& error) {
    throw Error(path.string() + ": " + error.what());
  }
}

/// Writes a device file beside `path` and then renames it, so that a reader sees the old file or the whole new one.
inline void save_device(const Device& device, const std::filesystem::path& path) {
  const std::string text = device_json(device);
  static_cast<void>(parse_device(text));  // never write what cannot be read back
  std::error_code failure;
  // A link keeps pointing at its file, and a pipe or a device is not replaced.
  const std::filesystem::path target =
      std::filesystem::is_regular_file(path, failure) ? std::filesystem::canonical(path) : path;
  const bool special = std::filesystem::is_other(path, failure);
  std::filesystem::path draft = target;
  if (!special) draft += "." + std::to_string(std::random_device{}()) + ".tmp";
  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  failure.clear();
  if (file && !special) std::filesystem::rename(draft, target, failure);
  if (file && !failure) return;
  const std::string cause = failure ? ": " + failure.message() : "";
  if (!special) std::filesystem::remove(draft, failure);
  throw Error(path.string() + ": cannot write the device file" + cause);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/device_inl.hpp"
#endif
