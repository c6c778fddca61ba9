// Choosing and reading the checkpoint in a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/hub/stored/folder.hpp"
#include "flopwise/import/hub/stored/safetensors.hpp"

namespace flopwise::detail::hub {

/// One file of each set of weights in a folder. Adapters and the projectors of vision towers are no models.
inline std::vector<std::string> weight_sets(const std::filesystem::path& folder, std::string_view extension) {
  std::vector<std::string> sets;
  std::string last;
  for (const std::string& name : names_ending(folder, extension)) {
    if (name.starts_with("adapter_") || name.find("mmproj") != std::string::npos) continue;
    const std::optional<ShardName> shard = shard_name(name);
    const std::string first = shard ? shard->of(1) : name;
    if (first != last) sets.push_back(name);
    last = first;
  }
  return sets;
}

inline std::filesystem::path only_set(const std::filesystem::path& folder, const std::vector<std::string>& sets) {
  if (sets.size() > 1)
    fail_import("the folder has " + std::to_string(sets.size()) + " sets of weights, such as " + in_quotes(sets[0]) +
                " and " + in_quotes(sets[1]) + "; name one file");
  return folder / sets.at(0);
}

/// The safetensors weights of a folder, if it has any. The usual names come first, in the order of transformers.
inline std::optional<Checkpoint> read_safetensors_folder(const std::filesystem::path& folder) {
  // A link whose target is gone counts as there, so that it is reported.
  const auto has = [&](const char* name) {
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(folder / name, ignored));
  };
  if (has("model.safetensors")) return Checkpoint{read_shard(folder / "model.safetensors")};
  if (has("model.safetensors.index.json")) return read_safetensors_index(folder / "model.safetensors.index.json");
  const std::vector<std::string> sets = weight_sets(folder, ".safetensors");
  if (sets.empty()) return std::nullopt;
  const std::filesystem::path file = only_set(folder, sets);
  const std::optional<ShardName> shards = shard_name(file);
  if (!shards) return Checkpoint{read_shard(file)};
  Checkpoint checkpoint;
  for (int number = 1; number <= shards->count; ++number) checkpoint.append(read_shard(folder / shards->of(number)));
  checkpoint.require_distinct_names();
  return checkpoint;
}

}  // namespace flopwise::detail::hub
