// The definitions of what device.hpp declares.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "flopwise/import/gpu_json.hpp"
#include "flopwise/import/io/replace_file.hpp"
#include "flopwise/latency/cpu/terms.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/fitted_prediction.hpp"
#include "flopwise/latency/generic_work.hpp"
#include "flopwise/latency/onnxruntime/terms.hpp"

namespace flopwise::detail::device_file {

// Version 2 has peaks by element type, and prices a device that was fitted on timings op by op.
inline std::vector<std::string> rate_names(DeviceMethod method, int version = 1) {
  if (method == DeviceMethod::timings && version == 1)
    return {latency::generic_term_names.begin(), latency::generic_term_names.end()};
  if (method == DeviceMethod::onnxruntime) return onnxruntime::term_names();
  std::vector<std::string> names;
  const std::size_t kernel_terms = version == 1 ? cpu::version_1_kernel_terms : cpu::kernel_terms;
  for (std::size_t term = 0; method == DeviceMethod::kernels && term < kernel_terms; ++term)
    names.push_back(cpu::kernel_term_name(term));
  for (std::size_t term = 0; method == DeviceMethod::timings && term < latency::op_terms; ++term)
    names.push_back(latency::term_name_of(term));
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

inline const nlohmann::json& list(const nlohmann::json& object, const char* key) {
  if (!field(object, key).is_array()) throw Error("damaged device file: '" + std::string(key) + "' is not a list");
  return object[key];
}

// A key that is misspelt, or in the wrong kind of file, would be ignored and give wrong times. Version 1 allows any
// other key.
inline void refuse_stray_keys(const nlohmann::json& file, int version, DeviceMethod method) {
  if (version == 1) {
    if (file.contains("peaks")) throw Error("the device file has 'peaks', which need \"format_version\": 2");
    return;
  }
  std::vector<std::string> known{"format_version", "name", "method"};
  if (method == DeviceMethod::roofline) known.insert(known.end(), {"peak_flops", "bandwidth", "peaks"});
  if (method == DeviceMethod::kernels)
    known.insert(known.end(), {"peak_flops", "bandwidth", "lanes", "panel_vectors", "rates"});
  if (method == DeviceMethod::timings) known.insert(known.end(), {"rates", "uncertainty"});
  if (method == DeviceMethod::onnxruntime)
    known.insert(known.end(), {"engine_version", "threads", "peak_flops", "bandwidth", "lanes", "rates"});
  if (method == DeviceMethod::gpu) known.insert(known.end(), {"sheet", "fits"});
  for (const auto& member : file.items())
    if (std::find(known.begin(), known.end(), member.key()) == known.end())
      throw Error("damaged device file: the method " + std::string(to_string(method)) + " has no '" + member.key() +
                  "'");
}

inline std::map<ElementType, double> read_peaks(const nlohmann::json& peaks) {
  if (!peaks.is_object()) throw Error("damaged device file: 'peaks' is not an object such as {\"int8\": 624e12}");
  std::map<ElementType, double> found;
  for (const auto& member : peaks.items()) {
    const std::optional<ElementType> type = parse_element_type(member.key());
    if (!type)
      throw Error("damaged device file: '" + member.key() + "' in 'peaks' is no element type, such as float16 or int8");
    found[*type] = number(peaks, member.key(), 1, 1e30, false);
  }
  return found;
}

inline FitUncertainty read_uncertainty(const nlohmann::json& object, const std::vector<std::string>& names) {
  FitUncertainty known{number(object, "noise", 1e-9, 1e6, false), number(object, "fastest", 0, 1e30, false),
                       number(object, "slowest", 0, 1e30, false)};
  for (const nlohmann::json& name : list(object, "timed")) {
    const auto place = std::find(names.begin(), names.end(), name.is_string() ? name.get<std::string>() : "");
    if (place == names.end()) throw Error("damaged device file: 'timed' has something that is not the name of a rate");
    known.timed.push_back(static_cast<std::size_t>(place - names.begin()));
  }
  for (const nlohmann::json& value : list(object, "spread")) {
    if (!value.is_number()) throw Error("damaged device file: 'spread' has something that is not a number");
    known.spread.push_back(value.get<double>());
  }
  if (!latency::is_whole(known)) throw Error("damaged device file: the parts of 'uncertainty' do not fit together");
  return known;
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
  for (const DeviceMethod known :
       {DeviceMethod::kernels, DeviceMethod::timings, DeviceMethod::onnxruntime, DeviceMethod::gpu})
    if (method == to_string(known)) device.method = known;
  if (method != to_string(device.method))
    throw Error("damaged device file: 'method' is not roofline, kernels, timings, onnxruntime or gpu");
  refuse_stray_keys(file, version, device.method);
  if (device.method == DeviceMethod::gpu) return gpu::device_of(device.name, gpu::profile_from_json(file));
  if (device.method != DeviceMethod::timings)
    device.roofline = {number(file, "peak_flops", 1, 1e30, false), number(file, "bandwidth", 1, 1e30, false)};
  if (device.method == DeviceMethod::kernels)
    device.unit = {static_cast<int>(number(file, "lanes", 1, 64, true)),
                   static_cast<int>(number(file, "panel_vectors", 2, 4, true))};
  if (device.method == DeviceMethod::onnxruntime) {
    device.engine_version = text(file, "engine_version");
    device.threads = static_cast<int>(number(file, "threads", 1, 1024, true));
    device.unit.lanes = static_cast<int>(number(file, "lanes", 1, 64, true));
  }
  const std::vector<std::string> names = rate_names(device.method, version);
  for (const std::string& name : names) device.rates.push_back(number(field(file, "rates"), name, 0, 1e9, false));
  if (!device.rates.empty() && *std::max_element(device.rates.begin(), device.rates.end()) == 0)
    throw Error("damaged device file: every rate is zero");
  if (file.contains("peaks")) device.peaks = read_peaks(file["peaks"]);
  if (version > 1 && file.contains("uncertainty")) device.uncertainty = read_uncertainty(file["uncertainty"], names);
  return device;
}

// Writes member by member, to keep their order.
class FileText {
 public:
  FileText(const Device& device, int version) : text_("{\n  \"format_version\": " + std::to_string(version)) {
    add("name", device.name);
    add("method", std::string(to_string(device.method)));
  }

  void add(const std::string& key, const nlohmann::json& value) {
    add_key(key);
    text_ += value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  // The members up to `close` are those of an object under `key`.
  void open(const std::string& key) {
    add_key(key);
    text_ += '{';
    indent_ = "    ";
  }
  void close() {
    text_ += "\n  }";
    indent_ = "  ";
  }

  [[nodiscard]] std::string finished() const { return text_ + "\n}\n"; }

 private:
  void add_key(const std::string& key) {
    text_ += (text_.ends_with('{') ? "\n" : ",\n") + indent_ + '"' + key + "\": ";
  }

  std::string text_;
  std::string indent_ = "  ";
};

inline std::string text_of_gpu(const Device& device) {
  if (!device.gpu) throw Error("the device has the method gpu but no profile");
  const nlohmann::json profile = gpu::json_of(*device.gpu);
  FileText file(device, 2);
  file.add("sheet", profile["sheet"]);
  if (profile.contains("fits")) file.add("fits", profile["fits"]);
  return file.finished();
}

template <class>
std::string text_of(const Device& device) {
  if (device.method == DeviceMethod::gpu) return text_of_gpu(device);
  const bool by_op = latency::priced_by_op(device), has_band = device.uncertainty != FitUncertainty{};
  if (!device.peaks.empty() && device.method != DeviceMethod::roofline)
    throw Error("only a data sheet has peaks by element type");
  if (has_band && !(by_op && latency::is_whole(device.uncertainty))) throw Error(latency::foreign_uncertainty);
  const bool newer_kernels =
      device.method == DeviceMethod::kernels && device.rates.size() > cpu::version_1_kernel_terms;
  const int version =
      by_op || newer_kernels || device.method == DeviceMethod::onnxruntime || !device.peaks.empty() ? 2 : 1;
  const std::vector<std::string> names = rate_names(device.method, version);
  if (names.size() != device.rates.size()) throw Error("the device's rates do not belong to its method");
  FileText file(device, version);
  if (device.method == DeviceMethod::onnxruntime) {
    file.add("engine_version", device.engine_version);
    file.add("threads", device.threads);
    file.add("lanes", device.unit.lanes);
  }
  if (device.method != DeviceMethod::timings) {
    file.add("peak_flops", device.roofline.peak_flops);
    file.add("bandwidth", device.roofline.bandwidth);
  }
  if (device.method == DeviceMethod::kernels) {
    file.add("lanes", device.unit.lanes);
    file.add("panel_vectors", device.unit.panel_vectors);
  }
  if (!names.empty()) {
    file.open("rates");
    for (std::size_t i = 0; i < names.size(); ++i) file.add(names[i], device.rates[i]);
    file.close();
  }
  if (!device.peaks.empty()) {
    nlohmann::json peaks;
    for (const auto& [type, peak] : device.peaks) peaks[std::string(name_of(type))] = peak;
    file.add("peaks", peaks);
  }
  if (has_band) {
    const FitUncertainty& known = device.uncertainty;
    nlohmann::json timed;
    for (const std::size_t term : known.timed) timed.push_back(names[term]);
    file.open("uncertainty");
    file.add("noise", known.noise);
    file.add("fastest", known.fastest);
    file.add("slowest", known.slowest);
    file.add("timed", timed);
    file.add("spread", known.spread);
    file.close();
  }
  return file.finished();
}

template <class>
Device load(const std::filesystem::path& path, int newest_version) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  std::error_code ignored;
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path, ignored))
    throw Error(path.string() + ": cannot open the device file; `flopwise calibrate -o FILE` writes one");
  std::string text(largest, '\0');
  file.read(text.data(), largest);
  text.resize(static_cast<std::size_t>(file.gcount()));
  try {
    return parse<void>(text, newest_version);
  } catch (const Error& error) {
    throw Error(path.string() + ": " + error.what());
  }
}

template <class>
void save(const std::string& text, const std::filesystem::path& path) {
  const std::string refusal = path.string() + ": cannot write the device file";
  if (std::error_code ignored; !std::filesystem::is_other(path, ignored))
    return replace_file(path, refusal, [&](std::ostream& out) { out << text; });
  // A pipe or a terminal is written to, and not replaced.
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) fail(refusal);
}

}  // namespace flopwise::detail::device_file
