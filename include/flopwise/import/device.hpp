#pragma once
// The device file: JSON with a format version.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>

#include "flopwise/latency/cpu/terms.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/generic_work.hpp"

namespace flopwise {

/// The version of the device files that this library writes, and the newest that it reads.
inline constexpr int device_format_version = 1;

namespace detail::device_file {

inline std::vector<std::string> rate_names(DeviceMethod method) {
  if (method == DeviceMethod::timings) return {latency::generic_term_names.begin(), latency::generic_term_names.end()};
  std::vector<std::string> names;
  for (std::size_t term = 0; method == DeviceMethod::kernels && term < cpu::kernel_terms; ++term)
    names.push_back(cpu::kernel_term_name(term));
  return names;
}

inline const nlohmann::json& field(const nlohmann::json& object, const std::string& key) {
  if (!object.is_object() || !object.contains(key)) throw Error("not a whole device file: '" + key + "' is missing");
  return object[key];
}

inline double number(const nlohmann::json& object, const std::string& key, double least, double most, bool whole) {
  const nlohmann::json& value = field(object, key);
  if (!value.is_number() || (whole && !value.is_number_integer()))
    throw Error("damaged device file: '" + key + "' is not a " + (whole ? "whole number" : "number"));
  if (!(value.get<double>() >= least && value.get<double>() <= most))
    throw Error("damaged device file: '" + key + "' is out of range (" + value.dump() + ")");
  return value.get<double>();
}

inline std::string text(const nlohmann::json& object, const std::string& key) {
  if (!field(object, key).is_string()) throw Error("damaged device file: '" + key + "' is not text");
  return object[key].get<std::string>();
}

}  // namespace detail::device_file

/// Reads the text of a device file. Throws an `Error` that says what is wrong with a damaged or newer one.
inline Device parse_device(std::string_view json) {
  using namespace detail::device_file;
  const nlohmann::json file = nlohmann::json::parse(json, nullptr, false);
  if (file.is_discarded()) throw Error("damaged device file: it is cut short, or is not JSON");
  const auto version = static_cast<int>(number(file, "format_version", 1, 1e9, true));
  if (version > device_format_version)
    throw Error("the device file has format version " + std::to_string(version) + " and this flopwise reads up to " +
                std::to_string(device_format_version) + "; update flopwise, or calibrate again");
  const std::string method = text(file, "method");
  Device device{text(file, "name")};
  for (const DeviceMethod known : {DeviceMethod::kernels, DeviceMethod::timings})
    if (method == to_string(known)) device.method = known;
  if (method != to_string(device.method))
    throw Error("damaged device file: 'method' is not roofline, kernels or timings");
  if (device.method != DeviceMethod::timings)
    device.roofline = {number(file, "peak_flops", 1, 1e30, false), number(file, "bandwidth", 1, 1e30, false)};
  if (device.method == DeviceMethod::kernels)
    device.unit = {static_cast<int>(number(file, "lanes", 1, 64, true)),
                   static_cast<int>(number(file, "panel_vectors", 2, 4, true))};
  for (const std::string& name : rate_names(device.method))
    device.rates.push_back(number(field(file, "rates"), name, 0, 1e9, false));
  if (!device.rates.empty() && *std::max_element(device.rates.begin(), device.rates.end()) == 0)
    throw Error("damaged device file: every rate is zero");
  return device;
}

/// The text of a device file.
inline std::string device_json(const Device& device) {
  const std::vector<std::string> names = detail::device_file::rate_names(device.method);
  if (names.size() != device.rates.size()) throw Error("the device's rates do not belong to its method");
  // Member by member, to keep this order.
  std::string text = "{\n  \"format_version\": " + std::to_string(device_format_version);
  const auto member = [&](const std::string& lead, const std::string& key, const nlohmann::json& value) {
    text += lead + '"' + key + "\": " + value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  member(",\n  ", "name", device.name);
  member(",\n  ", "method", std::string(to_string(device.method)));
  if (device.method != DeviceMethod::timings) {
    member(",\n  ", "peak_flops", device.roofline.peak_flops);
    member(",\n  ", "bandwidth", device.roofline.bandwidth);
  }
  if (device.method == DeviceMethod::kernels) {
    member(",\n  ", "lanes", device.unit.lanes);
    member(",\n  ", "panel_vectors", device.unit.panel_vectors);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    member(i == 0 ? ",\n  \"rates\": {\n    " : ",\n    ", names[i], device.rates[i]);
  return text + (names.empty() ? "\n}\n" : "\n  }\n}\n");
}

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
