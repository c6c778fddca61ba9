#pragma once
// The device file: JSON with a format version.

#include <filesystem>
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
template <class = void>
Device load(const std::filesystem::path& path, int newest_version);
template <class = void>
void save(const std::string& text, const std::filesystem::path& path);

}  // namespace detail::device_file

/// Reads the text of a device file. Throws an `Error` that says what is wrong with a damaged or newer one.
inline Device parse_device(std::string_view json) { return detail::device_file::parse(json, device_format_version); }

/// The text of a device file.
inline std::string device_json(const Device& device) { return detail::device_file::text_of(device); }

/// Reads a device file. An `Error` starts with the path.
inline Device load_device(const std::filesystem::path& path) {
  return detail::device_file::load(path, device_format_version);
}

/// Writes a device file beside `path` and then renames it, so that a reader sees the old file or the whole new one.
inline void save_device(const Device& device, const std::filesystem::path& path) {
  const std::string text = device_json(device);
  static_cast<void>(parse_device(text));  // never write what cannot be read back
  detail::device_file::save(text, path);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/device_inl.hpp"
#endif
