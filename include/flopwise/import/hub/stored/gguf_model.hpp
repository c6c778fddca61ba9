// Reading sizes from the metadata and the tensor table of a GGUF file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "flopwise/import/hub/stored/gguf.hpp"

namespace flopwise::detail::hub {

/// The metadata of one architecture, by keys without its prefix, and the tensors by name.
class GgufModel {
 public:
  GgufModel(const GgufFile& file, const std::string& architecture) : file_(file), prefix_(architecture + '.') {
    for (const StoredTensor& tensor : file.tensors) tensors_.emplace(tensor.name, &tensor);
  }

  [[nodiscard]] const nlohmann::json& value(std::string_view key) const {
    return json_member(file_.metadata, (prefix_ + std::string(key)).c_str());
  }

  /// A size that is the same in every layer which has it.
  [[nodiscard]] std::optional<Dim> find(std::string_view key) const {
    const nlohmann::json& given = value(key);
    if (given.is_null()) return std::nullopt;
    if (!given.is_array()) return as_size(given, key);
    Dim common = 0;
    for (const nlohmann::json& item : given) {
      const Dim size = as_size(item, key);
      if (size != 0 && common != 0 && size != common) refuse(key, "differs between layers, which is not supported");
      common = std::max(common, size);
    }
    return common;
  }

  [[nodiscard]] Dim size(std::string_view key) const {
    const std::optional<Dim> found = find(key);
    if (!found) refuse(key, "is missing");
    return *found;
  }

  [[nodiscard]] Dim quotient(std::string_view whole, std::string_view part) const {
    if (size(part) == 0 || size(whole) % size(part) != 0)
      refuse(whole, "is " + std::to_string(size(whole)) + ", which " + prefix_ + std::string(part) + " of " +
                        std::to_string(size(part)) + " does not divide");
    return size(whole) / size(part);
  }

  [[nodiscard]] Dim head_size() const {
    const std::optional<Dim> given = find("attention.key_length");
    const Dim keys = given ? *given : quotient("embedding_length", "attention.head_count");
    if (find("attention.value_length").value_or(keys) != keys)
      refuse("attention.value_length", "differs from the length of the keys, which is not supported");
    return keys;
  }

  /// Without the layers that predict further tokens, which `block_count` includes.
  [[nodiscard]] Dim layers() const {
    const Dim count = size("block_count") - find("nextn_predict_layers").value_or(0);
    if (count < 1 || count > std::ssize(file_.tensors))
      refuse("block_count", "gives " + std::to_string(count) + " layers, but the file has " +
                                std::to_string(file_.tensors.size()) + " tensors");
    return count;
  }

  [[nodiscard]] bool has(std::string_view tensor) const { return tensors_.contains(tensor); }
  [[nodiscard]] bool has(Dim layer, const char* tensor) const {
    return has("blk." + std::to_string(layer) + '.' + tensor);
  }
  [[nodiscard]] bool any_layer_has(std::string_view tensor) const {
    return std::ranges::any_of(file_.tensors,
                               [&](const StoredTensor& stored) { return stored.name.ends_with(tensor); });
  }

  [[nodiscard]] Dim rows(std::string_view tensor) const {
    const auto found = tensors_.find(tensor);
    if (found == tensors_.end() || found->second->shape.empty())
      refuse_file("the GGUF file has no matrix " + in_quotes(tensor));
    return found->second->shape.size() > 1 ? found->second->shape.front() : 1;
  }

  [[noreturn]] void refuse(std::string_view key, const std::string& fault) const {
    refuse_file("the GGUF key " + prefix_ + std::string(key) + ' ' + fault);
  }

 private:
  [[nodiscard]] Dim as_size(const nlohmann::json& given, std::string_view key) const {
    if (given.is_boolean()) return given.get<bool>() ? 1 : 0;
    if (!given.is_number_integer() || given.get<std::uint64_t>() >> 31U != 0) refuse(key, "is not a size");
    return given.get<Dim>();
  }

  const GgufFile& file_;
  std::string prefix_;
  std::unordered_map<std::string_view, const StoredTensor*> tensors_;
};

}  // namespace flopwise::detail::hub
