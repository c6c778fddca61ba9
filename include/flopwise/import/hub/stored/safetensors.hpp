// The headers of safetensors files, and the index of a sharded checkpoint.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/checkpoint.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/json.hpp"
#include "flopwise/import/io/mapped_file.hpp"

namespace flopwise::detail::hub {

struct SafetensorsType {
  std::string_view name;
  ElementType type;
  int bits;
  const char* format = "";  ///< For one that is no `ElementType`.
};

inline const SafetensorsType& safetensors_type(const nlohmann::json& name, const std::string& subject) {
  using enum ElementType;
  static constexpr std::array<SafetensorsType, 22> types{{{"F64", float64, 64},
                                                          {"F32", float32, 32},
                                                          {"F16", float16, 16},
                                                          {"BF16", bfloat16, 16},
                                                          {"F8_E4M3", float8, 8},
                                                          {"F8_E5M2", float8, 8},
                                                          {"F8_E8M0", float8, 8},
                                                          {"F8_E4M3FNUZ", float8, 8},
                                                          {"F8_E5M2FNUZ", float8, 8},
                                                          {"F6_E2M3", float8, 6, "F6_E2M3"},
                                                          {"F6_E3M2", float8, 6, "F6_E3M2"},
                                                          {"F4", float4, 4},
                                                          {"I64", int64, 64},
                                                          {"I32", int32, 32},
                                                          {"I16", int16, 16},
                                                          {"I8", int8, 8},
                                                          {"U64", uint64, 64},
                                                          {"U32", uint32, 32},
                                                          {"U16", uint16, 16},
                                                          {"U8", uint8, 8},
                                                          {"BOOL", boolean, 8},
                                                          {"C64", float64, 64, "C64"}}};
  if (!name.is_string()) refuse_file("the header is wrong: " + subject + " has no dtype");
  for (const SafetensorsType& type : types)
    if (type.name == name.get_ref<const std::string&>()) return type;
  refuse_file(subject + " has the unknown dtype " + in_quotes(name.get_ref<const std::string&>()));
}

inline Dims whole_numbers(const nlohmann::json& entry, const char* key, const std::string& subject) {
  const nlohmann::json& list = json_member(entry, key);
  const auto is_size = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && item.get<std::uint64_t>() >> 63U == 0;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size))
    refuse_file("the header is wrong: the \"" + std::string(key) + "\" of " + subject + " is no list of sizes");
  return list.get<Dims>();
}

/// The tensors of one file. It must be as long as its header says, unless it is known to be the header alone.
inline std::vector<StoredTensor> safetensors_table(std::string_view bytes, bool header_only = false) {
  refuse_foreign_format(bytes);
  if (bytes.size() < 9) refuse_file("the safetensors file is truncated: it ends before its header");
  if (bytes[8] != '{') refuse_file("the file is not in safetensors format");
  const std::uint64_t length = little_endian(bytes.substr(0, 8));
  if (length > largest_header)
    refuse_file("the safetensors header claims " + std::to_string(length) + " bytes, more than the limit of 100 MB");
  if (length > bytes.size() - 8)
    refuse_file("the safetensors file is truncated: its header claims " + std::to_string(length) + " bytes, but only " +
                std::to_string(bytes.size() - 8) + " follow");
  const nlohmann::json header =
      parse_json(bytes.substr(8, length), "the safetensors header", {8, "the safetensors header nests too deeply"});

  std::vector<StoredTensor> tensors;
  std::vector<Extent> extents;
  for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (name == "__metadata__") continue;
    const std::string subject = "the tensor " + in_quotes(name);
    const SafetensorsType& type = safetensors_type(json_member(entry, "dtype"), subject);
    StoredTensor tensor{name, whole_numbers(entry, "shape", subject), type.type, type.format};
    tensor.elements = checked_elements(tensor);
    tensor.bytes = (tensor.elements * type.bits + 7) / 8;
    const Dims span = whole_numbers(entry, "data_offsets", subject);
    if (span.size() != 2 || span[1] - span[0] != tensor.bytes)
      refuse_file("the header is wrong: " + subject + " needs " + std::to_string(tensor.bytes) +
                  " bytes for its shape and type, but its data_offsets " +
                  (span.size() == 2 ? "span " + std::to_string(span[1] - span[0]) : "are not two numbers"));
    extents.push_back({static_cast<std::uint64_t>(span[0]), static_cast<std::uint64_t>(span[1]), tensors.size()});
    tensors.push_back(std::move(tensor));
  }
  const std::uint64_t needed = end_of_data(std::move(extents), tensors), present = bytes.size() - 8 - length;
  if (!header_only && needed > present)
    refuse_file("the safetensors file is truncated: its header describes " + std::to_string(needed) +
                " bytes of tensors, but only " + std::to_string(present) + " follow");
  return tensors;
}

inline std::vector<StoredTensor> read_shard(const std::filesystem::path& path, bool header_only = false) {
  return read_part(path, [&](const std::filesystem::path& file) {
    return safetensors_table(MappedFile(file).bytes(), header_only);
  });
}

/// Only the name is judged. The file may be a link that leads anywhere, as those of Hugging Face's cache do.
inline void require_inside_folder(const std::string& name) {
  const std::filesystem::path path(name);
  const bool climbs = std::any_of(path.begin(), path.end(), [](const auto& step) { return step == ".."; });
  if (name.empty() || path.has_root_path() || climbs || name.find_first_of(std::string_view("\\\0", 2)) != name.npos)
    refuse_file("the index names the shard " + in_quotes(name) + ", which is outside its folder");
}

/// The shards that an index names. The Python package marks an index whose shards it cut off after their headers.
inline Checkpoint read_safetensors_index(const std::filesystem::path& path) {
  const MappedFile file(path);
  refuse_foreign_format(file.bytes());
  if (file.bytes().size() > largest_header) refuse_file("the safetensors index is larger than the limit of 100 MB");
  const nlohmann::json index =
      parse_json(file.bytes(), "the safetensors index", {16, "the safetensors index nests too deeply"});
  const nlohmann::json& map = json_member(index, "weight_map");
  if (!map.is_object() || map.empty()) refuse_file("the safetensors index has no \"weight_map\" of tensors");
  std::map<std::string, std::vector<std::string_view>> promised;
  for (const auto& [tensor, shard] : map.get_ref<const nlohmann::json::object_t&>()) {
    if (!shard.is_string()) refuse_file("the index gives no file name for the tensor " + in_quotes(tensor));
    promised[shard.get_ref<const std::string&>()].emplace_back(tensor);
  }
  for (const auto& entry : promised) require_inside_folder(entry.first);

  const bool headers_only = json_member(json_member(index, "metadata"), "flopwise_headers_only") == true;
  Checkpoint checkpoint;
  for (const auto& [shard, names] : promised) {
    std::vector<StoredTensor> tensors = read_shard(path.parent_path() / shard, headers_only);
    std::unordered_set<std::string_view> held;
    for (const StoredTensor& tensor : tensors) held.insert(tensor.name);
    for (const std::string_view name : names)
      if (!held.contains(name))
        refuse_file("the index puts the tensor " + in_quotes(name) + " in " + in_quotes(shard) + ", which lacks it");
    checkpoint.append(std::move(tensors));
  }
  checkpoint.require_distinct_names();
  return checkpoint;
}

}  // namespace flopwise::detail::hub
