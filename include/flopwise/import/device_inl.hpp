// The definitions of what device.hpp declares.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "flopwise/latency/cpu/terms.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/generic_work.hpp"

namespace flopwise::detail::device_file {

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

template <class>
Device parse(std::string_view json, int newest_version) {
  const nlohmann::json file = nlohmann::json::parse(json, nullptr, false);
  if (file.is_discarded()) throw Error("damaged device file: it is cut short, or is not JSON");
  const auto version = static_cast<int>(number(file, "format_version", 1, 1e9, true));
  if (version > newest_version)
    throw Error("the device file has format version " + std::to_string(version) + " and this flopwise reads up to " +
                std::to_string(newest_version) + "; update flopwise, or calibrate again");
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

template <class>
std::string text_of(const Device& device, int version) {
  const std::vector<std::string> names = rate_names(device.method);
  if (names.size() != device.rates.size()) throw Error("the device's rates do not belong to its method");
  // Member by member, to keep this order.
  std::string text = "{\n  \"format_version\": " + std::to_string(version);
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

}  // namespace flopwise::detail::device_file
