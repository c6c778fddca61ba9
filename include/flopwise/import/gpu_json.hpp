// A GPU's profile as JSON: its data sheet under "sheet" and, if it was measured, its fitted numbers under "fits".
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "flopwise/core/error.hpp"
#include "flopwise/latency/gpu/kernel.hpp"
#include "flopwise/text/escape.hpp"

namespace flopwise::detail::gpu {

[[noreturn]] inline void refuse_file(const std::string& fault) {
  throw Error("damaged device file: " + printable(fault));
}

inline nlohmann::json json_of(const GpuSheet& sheet) {
  nlohmann::json object = nlohmann::json::object();
  for (const SheetField& field : sheet_fields)
    if (sheet.*field.member != 0) object[std::string(field.name)] = sheet.*field.member;
  return object;
}

/// Throws an `Error` for an unknown key, which would otherwise leave a misspelt figure at its default.
inline GpuSheet sheet_from_json(const nlohmann::json& object) {
  if (!object.is_object()) throw Error(R"('sheet' is not an object such as {"half": 989e12, "bandwidth": 3350e9})");
  GpuSheet sheet;
  for (const auto& member : object.items()) {
    const auto field = std::find_if(sheet_fields.begin(), sheet_fields.end(),
                                    [&](const SheetField& known) { return known.name == member.key(); });
    if (field == sheet_fields.end()) {
      std::string names;
      for (const SheetField& known : sheet_fields) names += (names.empty() ? "" : ", ") + std::string(known.name);
      throw Error("a GPU's 'sheet' has no '" + printable(member.key()) + "'; its keys are " + names);
    }
    if (!member.value().is_number()) throw Error("a GPU's '" + member.key() + "' is not a number");
    sheet.*field->member = member.value().get<double>();
  }
  return sheet;
}

inline std::size_t constants_of(Family family) {
  const Constants start = starting_constants(family);
  return static_cast<std::size_t>(std::find(start.begin(), start.end(), 0.0) - start.begin());
}

inline FamilyFit fit_from_json(const nlohmann::json& object, Family family) {
  const std::string name = "the fit '" + std::string(name_of(family)) + "'";
  if (!object.is_object() || object.size() != 3 || !object.contains("timings") || !object.contains("constants") ||
      !object.contains("tables"))
    refuse_file(name + " must have just 'timings', 'constants' and 'tables'");
  const nlohmann::json &timings = object["timings"], &constants = object["constants"], &tables = object["tables"];
  const auto within = [](const nlohmann::json& value, double least, double most) {
    return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
  };
  if (!timings.is_number_integer() || !within(timings, 0, 1e9)) refuse_file(name + " has no count of 'timings'");
  FamilyFit fit{{}, {}, timings.get<int>()};
  if (!constants.is_array() || constants.size() != constants_of(family))
    refuse_file(name + " needs " + std::to_string(constants_of(family)) + " constants");
  // No fit strays this far from where it started.
  const Constants start = starting_constants(family);
  for (std::size_t i = 0; i < constants.size(); ++i) {
    if (!within(constants[i], start[i] * 1e-6, start[i] * 1e6)) refuse_file(name + " has a constant out of range");
    fit.constants[i] = constants[i].get<double>();
  }
  if (!tables.is_array() || (!tables.empty() && tables.size() != tables_of(family) * table_size))
    refuse_file(name + " needs " + std::to_string(tables_of(family) * table_size) + " values in 'tables'");
  for (const nlohmann::json& value : tables) {
    if (!value.is_number_integer() || !within(value, -127, 127)) refuse_file(name + " has a table value out of range");
    fit.tables.push_back(value.get<std::int8_t>());
  }
  return fit;
}

/// Reads "sheet" and "fits" from a device file's object, whose other keys are the caller's. A family without a fit gets
/// that of `profile_from`.
inline GpuProfile profile_from_json(const nlohmann::json& file) {
  if (!file.is_object() || !file.contains("sheet")) throw Error("not a whole device file: 'sheet' is missing");
  GpuProfile profile = profile_from(sheet_from_json(file["sheet"]));
  if (!file.contains("fits")) return profile;
  if (!file["fits"].is_object()) refuse_file("'fits' is not an object");
  for (const auto& member : file["fits"].items()) {
    const auto name = std::find(family_names.begin(), family_names.end(), member.key());
    if (name == family_names.end()) refuse_file("'" + member.key() + "' in 'fits' is no family of kernels");
    const auto family = static_cast<Family>(name - family_names.begin());
    profile.fits[index_of(family)] = fit_from_json(member.value(), family);
  }
  return profile;
}

/// An object with "sheet", and with "fits" if any differ from those of `profile_from`.
inline nlohmann::json json_of(const GpuProfile& profile) {
  nlohmann::json file{{"sheet", json_of(profile.sheet)}};
  const GpuProfile common = profile_from(profile.sheet);
  for (std::size_t i = 0; i < family_count; ++i) {
    const FamilyFit& fit = profile.fits[i];
    if (fit == common.fits[i]) continue;
    nlohmann::json constants;
    for (std::size_t c = 0; c < constants_of(static_cast<Family>(i)); ++c) constants.push_back(fit.constants[c]);
    file["fits"][std::string(family_names[i])] = {
        {"timings", fit.timings}, {"constants", constants}, {"tables", fit.tables}};
  }
  return file;
}

}  // namespace flopwise::detail::gpu
