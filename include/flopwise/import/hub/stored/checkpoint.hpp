// The tensors of a checkpoint, as its headers list them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/core/count.hpp"
#include "flopwise/core/element_type.hpp"
#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail::hub {

/// The limit that the safetensors library puts on a header. GGUF headers, with their tokenizers, are a tenth of it.
inline constexpr std::uint64_t largest_header = 100'000'000;
/// No tensor has this many elements, and below it no sum of sizes overflows.
inline constexpr Dim most_elements = Dim{1} << 40;
inline constexpr std::size_t most_tensors = std::size_t{1} << 19;

struct StoredTensor {
  std::string name{};
  Dims shape{};                             ///< The slowest axis first.
  ElementType type = ElementType::float32;  ///< For a block format, the nearest plain type.
  const char* format = "";                  ///< The name of a block format.
  Dim elements = 0;
  Dim bytes = 0;
};

struct Checkpoint {
  std::vector<StoredTensor> tensors{};
  std::vector<std::string> notes{};

  /// Refuses a name that occurs twice.
  void require_distinct_names() const {
    std::vector<std::string_view> names;
    names.reserve(tensors.size());
    for (const StoredTensor& tensor : tensors) names.emplace_back(tensor.name);
    std::sort(names.begin(), names.end());
    if (const auto twice = std::adjacent_find(names.begin(), names.end()); twice != names.end())
      refuse_file("the tensor " + in_quotes(*twice) + " is stored twice");
  }

  void append(std::vector<StoredTensor> more) {
    if (tensors.size() + more.size() > most_tensors)
      refuse_file("the checkpoint has more than the limit of " + std::to_string(most_tensors) + " tensors");
    for (StoredTensor& tensor : more) tensors.push_back(std::move(tensor));
  }
};

inline Dim checked_elements(const StoredTensor& tensor) {
  Dim elements = 1, nonzero = 1;
  for (const Dim size : tensor.shape) {
    if (size < 0 || size > most_elements / nonzero)
      refuse_file("the tensor " + in_quotes(tensor.name) + " claims 2^40 elements or more, which no model has");
    nonzero *= std::max<Dim>(size, 1);
    elements *= size;
  }
  return elements;
}

/// Where a tensor lies in the data of its file.
struct Extent {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::size_t tensor = 0;
};

/// Refuses tensors that share bytes, and gives the end of the last one.
inline std::uint64_t end_of_data(std::vector<Extent> extents, const std::vector<StoredTensor>& tensors) {
  std::sort(extents.begin(), extents.end(),
            [](const Extent& a, const Extent& b) { return a.begin != b.begin ? a.begin < b.begin : a.end < b.end; });
  for (std::size_t i = 1; i < extents.size(); ++i)
    if (extents[i].begin < extents[i - 1].end)
      refuse_file("the header is wrong: the tensors " + in_quotes(tensors[extents[i - 1].tensor].name) + " and " +
                  in_quotes(tensors[extents[i].tensor].name) + " overlap");
  return extents.empty() ? 0 : extents.back().end;
}

/// A file name such as "model-00002-of-00005.gguf", taken apart.
struct ShardName {
  std::string stem{};
  std::string extension{};
  int number = 0;
  int count = 0;

  [[nodiscard]] std::string of(int shard) const {
    const auto padded = [](int value) { return std::to_string(100'000 + value).substr(1); };
    return stem + '-' + padded(shard) + "-of-" + padded(count) + extension;
  }
};

inline std::optional<ShardName> shard_name(const std::filesystem::path& path) {
  constexpr std::string_view form = "-00000-of-00000";
  const std::string stem = path.stem().string();
  if (stem.size() < form.size()) return std::nullopt;
  const std::string tail = stem.substr(stem.size() - form.size());
  const auto fits = [](char given, char wanted) {
    return wanted == '0' ? given >= '0' && given <= '9' : given == wanted;
  };
  if (!std::equal(tail.begin(), tail.end(), form.begin(), fits)) return std::nullopt;
  return ShardName{stem.substr(0, stem.size() - form.size()), path.extension().string(), std::stoi(tail.substr(1, 5)),
                   std::stoi(tail.substr(10))};
}

/// Runs `read` on one of a model's several files, whose name any message then has.
template <class Read>
auto read_part(const std::filesystem::path& path, Read read) {
  const std::string name = in_quotes(path.filename().string());
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    refuse_file("the shard " + name + " is missing from " +
                in_quotes(path.has_parent_path() ? path.parent_path().string() : "."));
  try {
    return read(path);
  } catch (const Error& error) {
    refuse_file(name + ": " + error.what());
  }
}

}  // namespace flopwise::detail::hub
