// The header of a GGUF file: its metadata and its table of tensors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/checkpoint.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/json.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/model/ggml_types.hpp"

namespace flopwise::detail::hub {

struct GgufFile : Checkpoint {
  /// By key. Long texts and long arrays, which only tokenizers have, are null.
  nlohmann::json metadata = nlohmann::json::object();
  bool has_all_data = true;
};

class GgufReader {
 public:
  explicit GgufReader(std::string_view bytes) : bytes_(bytes) {}

  GgufFile read() && {
    if (take(4) != "GGUF") refuse_file("the file is not in GGUF format");
    const std::uint64_t version = number(4);
    if (version == 2U << 24U || version == 3U << 24U)
      refuse_file("the GGUF file is big-endian; convert it with gguf-convert-endian");
    if (version != 2 && version != 3)
      refuse_file("the file is of GGUF version " + std::to_string(version) + ", but only 2 and 3 are known");
    const std::uint64_t tensors = count("tensors", most_tensors), keys = count("metadata keys", most_keys);
    for (std::uint64_t i = 0; i < keys; ++i) read_key();
    place_ = "tensor table";
    read_table(tensors);
    return std::move(file_);
  }

 private:
  static constexpr std::uint64_t most_keys = 1U << 16U, longest_name = 1024;
  // The largest vocabularies have a quarter of a million tokens, and twice as many merges.
  static constexpr std::uint64_t longest_array = 1U << 23U;
  // An array with a value for each layer is kept, while all that is kept stays small.
  static constexpr std::uint64_t longest_kept = 1024, most_kept = 1U << 17U;

  enum Kind : std::uint8_t { u8, i8, u16, i16, u32, i32, f32, boolean, text, array, u64, i64, f64, kinds };
  static constexpr std::array<std::uint64_t, kinds> widths{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

  std::string_view take(std::uint64_t size) {
    if (size > largest_header - at_)
      refuse_file("the GGUF header is damaged, or larger than the limit of 100 MB: at byte " + std::to_string(at_) +
                  " it claims " + std::to_string(size) + " more");
    if (size > bytes_.size() - at_)
      refuse_file("the GGUF file is truncated: it ends at byte " + std::to_string(bytes_.size()) + ", in its " +
                  place_);
    at_ += size;
    return bytes_.substr(at_ - size, size);
  }

  std::uint64_t number(std::uint64_t width) { return little_endian(take(width)); }

  std::uint64_t count(const char* what, std::uint64_t limit) {
    const std::uint64_t claimed = number(8);
    if (claimed > limit)
      refuse_file("the GGUF header claims " + std::to_string(claimed) + ' ' + what + ", more than the limit of " +
                  std::to_string(limit));
    return claimed;
  }

  std::string name() { return std::string(take(count("bytes for a name", longest_name))); }

  Kind kind(const std::string& key) {
    const std::uint64_t code = number(4);
    if (code >= kinds)
      refuse_file("the GGUF key " + in_quotes(key) + " has the unknown value type " + std::to_string(code));
    return static_cast<Kind>(code);
  }

  nlohmann::json scalar(Kind type) {
    if (type == text) {
      const std::string_view value = take(number(8));
      return value.size() <= longest_name ? nlohmann::json(value) : nlohmann::json();
    }
    const std::uint64_t bits = number(widths[type]);
    const auto unused = static_cast<unsigned>(64 - 8 * widths[type]);
    switch (type) {
      case f32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
      case f64: return std::bit_cast<double>(bits);
      case boolean: return bits != 0;
      case i8:
      case i16:
      case i32:
      case i64: return static_cast<std::int64_t>(bits << unused) >> unused;
      default: return bits;
    }
  }

  // The format lets arrays nest, but llama.cpp reads no such file.
  nlohmann::json list(const std::string& key) {
    const Kind type = kind(key);
    if (type == array) refuse_file("the GGUF key " + in_quotes(key) + " is an array of arrays");
    const std::uint64_t size = count("elements for an array", type == text ? longest_array : largest_header);
    nlohmann::json values;
    if (type == text) {
      for (std::uint64_t i = 0; i < size; ++i) take(number(8));
    } else if (size > longest_kept || kept_ + size > most_kept) {
      take(size * widths[type]);
    } else {
      kept_ += size;
      for (std::uint64_t i = 0; i < size; ++i) values.push_back(scalar(type));
    }
    return values;
  }

  void read_key() {
    const std::string key = name();
    if (file_.metadata.contains(key)) refuse_file("the GGUF header has the key " + in_quotes(key) + " twice");
    const Kind type = kind(key);
    file_.metadata[key] = type == array ? list(key) : scalar(type);
  }

  StoredTensor read_tensor() {
    StoredTensor tensor{.name = name()};
    const std::string subject = "the tensor " + in_quotes(tensor.name);
    const std::uint64_t rank = number(4);
    if (rank > 4) refuse_file(subject + " claims " + std::to_string(rank) + " axes, but GGUF allows 4");
    for (std::uint64_t axis = 0; axis < rank; ++axis)
      tensor.shape.insert(tensor.shape.begin(), static_cast<Dim>(number(8)));
    tensor.elements = checked_elements(tensor);
    const std::uint64_t id = number(4);
    const auto* type = std::ranges::find(block_types, id, &BlockType::id);
    if (type == block_types.end()) refuse_file(subject + " has the unknown ggml type " + std::to_string(id));
    const Dim row = tensor.shape.empty() ? 1 : tensor.shape.back();
    if (row % type->elements != 0)
      refuse_file(subject + " has rows of " + std::to_string(row) + " elements, which " + type->name + "'s blocks of " +
                  std::to_string(type->elements) + " do not divide");
    tensor.type = type->nearest;
    tensor.format = type->elements > 1 ? type->name : "";
    tensor.bytes = tensor.elements / type->elements * type->bytes;
    return tensor;
  }

  [[nodiscard]] std::uint64_t alignment() const {
    const nlohmann::json& given = json_member(file_.metadata, "general.alignment");
    if (given.is_null()) return 32;
    const std::uint64_t value = given.is_number_integer() ? given.get<std::uint64_t>() : 0;
    if (!std::has_single_bit(value) || value > 1U << 30U)
      refuse_file("the GGUF header is wrong: general.alignment is no power of two up to 2^30");
    return value;
  }

  void read_table(std::uint64_t tensors) {
    const std::uint64_t step = alignment();
    std::vector<Extent> extents;
    for (std::uint64_t i = 0; i < tensors; ++i) {
      const StoredTensor& tensor = file_.tensors.emplace_back(read_tensor());
      const std::uint64_t offset = number(8);
      if (offset % step != 0 || offset >> 62U != 0)
        refuse_file("the header is wrong: the tensor " + in_quotes(tensor.name) + " cannot begin at byte " +
                    std::to_string(offset) + " of the data");
      extents.push_back({offset, offset + static_cast<std::uint64_t>(tensor.bytes), extents.size()});
    }
    file_.require_distinct_names();
    const std::uint64_t data = end_of_data(std::move(extents), file_.tensors);
    file_.has_all_data = data == 0 || bytes_.size() >= (at_ + step - 1) / step * step + data;
  }

  std::string_view bytes_;
  std::uint64_t at_ = 0;
  std::uint64_t kept_ = 0;
  const char* place_ = "metadata";
  GgufFile file_;
};

inline GgufFile read_gguf_part(const std::filesystem::path& path) {
  const MappedFile file(path);
  refuse_foreign_format(file.bytes());
  file.expect_reading_in_order();
  return GgufReader(file.bytes()).read();
}

/// The file at `path`, together with its other parts if it is split. Only the first part has the model's metadata.
inline GgufFile read_gguf(const std::filesystem::path& path) {
  GgufFile given = read_gguf_part(path);
  const nlohmann::json parts = json_member(given.metadata, "split.count");
  if (!parts.is_number_integer() || parts <= 1) return given;
  const std::optional<ShardName> names = shard_name(path);
  if (!names || parts != names->count)
    refuse_file("the file is one of " + parts.dump() + " parts, but its name does not end as in '-00001-of-" +
                std::to_string(100'000 + parts.get<std::uint64_t>() % 100'000).substr(1) +
                ".gguf', by which the others are found");
  GgufFile whole;
  for (int number = 1; number <= names->count; ++number) {
    const std::string name = names->of(number);
    GgufFile part =
        number == names->number ? std::exchange(given, {}) : read_part(path.parent_path() / name, read_gguf_part);
    if (json_member(part.metadata, "split.no") != number - 1 || json_member(part.metadata, "split.count") != parts)
      refuse_file(in_quotes(name) + " is not part " + std::to_string(number) + " of " + parts.dump() +
                  ", by its header");
    if (number == 1) whole.metadata = std::move(part.metadata);
    whole.has_all_data = whole.has_all_data && part.has_all_data;
    whole.append(std::move(part.tensors));
  }
  whole.require_distinct_names();
  const nlohmann::json& promised = json_member(whole.metadata, "split.tensors.count");
  if (promised.is_number_integer() && promised != whole.tensors.size())
    refuse_file("the parts hold " + std::to_string(whole.tensors.size()) + " tensors, but the first one says " +
                promised.dump());
  return whole;
}

}  // namespace flopwise::detail::hub
