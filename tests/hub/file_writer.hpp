// Writes the headers of GGUF and safetensors files, by their specifications.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace file_writer {

inline std::string number(std::uint64_t value, int bytes = 8) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

inline std::string text(const std::string& value) { return number(value.size()) + value; }

inline std::filesystem::path write(const std::filesystem::path& path, const std::string& content) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

struct GgmlType {
  std::uint64_t id, elements, bytes;
};
inline constexpr GgmlType f32{0, 1, 4}, f16{1, 1, 2}, q8_0{8, 32, 34}, q4_k{12, 256, 144}, q6_k{14, 256, 210};

struct Gguf {
  std::string metadata{}, table{};
  std::uint64_t keys = 0, tensors = 0, data = 0;

  Gguf& raw(const std::string& key, std::uint64_t type, const std::string& value) {
    metadata += text(key) + number(type, 4) + value;
    ++keys;
    return *this;
  }
  Gguf& set(const std::string& key, std::uint64_t value) { return raw(key, 4, number(value, 4)); }
  Gguf& set(const std::string& key, const std::string& value) { return raw(key, 8, text(value)); }
  Gguf& words(const std::string& key, std::uint64_t count) {
    std::string list = number(8, 4) + number(count);
    for (std::uint64_t i = 0; i < count; ++i) list += text("t" + std::to_string(i));
    return raw(key, 9, list);
  }

  /// The fastest axis comes first.
  Gguf& tensor(const std::string& name, const std::vector<std::uint64_t>& shape, const GgmlType& type) {
    std::uint64_t elements = 1;
    table += text(name) + number(shape.size(), 4);
    for (const std::uint64_t size : shape) {
      table += number(size);
      elements *= size;
    }
    table += number(type.id, 4) + number(data);
    data += (elements / type.elements * type.bytes + 31) / 32 * 32;
    ++tensors;
    return *this;
  }

  [[nodiscard]] std::string header(std::uint64_t version = 3) const {
    return "GGUF" + number(version, 4) + number(tensors) + number(keys) + metadata + table;
  }
};

struct Safetensors {
  std::string entries{};
  std::uint64_t data = 0;

  Safetensors& tensor(const std::string& name, const std::string& type, const std::vector<std::uint64_t>& shape) {
    std::uint64_t bytes = type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
    std::string sizes;
    for (const std::uint64_t size : shape) {
      sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
      bytes *= size;
    }
    entries += (entries.empty() ? "\"" : ",\"") + name + R"(":{"dtype":")" + type + R"(","shape":[)" + sizes +
               R"(],"data_offsets":[)" + std::to_string(data) + ',' + std::to_string(data + bytes) + "]}";
    data += bytes;
    return *this;
  }

  [[nodiscard]] std::string file() const { return text('{' + entries + '}') + std::string(data, '\0'); }
};

}  // namespace file_writer
