// A checkpoint's tensors as weights: packed values with their scales and zero points, and experts stacked.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/checkpoint.hpp"
#include "flopwise/import/hub/stored/places.hpp"
#include "flopwise/model/retype.hpp"

namespace flopwise::detail::hub {

struct StoredWeight {
  std::string name{};  ///< With `*` for the index of an expert.
  ElementType type = ElementType::float32;
  const char* format = "";
  Dim elements = 0;  ///< The weights that it stands for, however they are packed.
  Dim bytes = 0;     ///< With its scales and zero points.
  Dim row = 0;       ///< The length of its rows, if it is a matrix and that is known.
  /// It is packed in a way that the headers do not show, so `elements` counts only what holds the weights.
  bool opaque = false;
  bool is_scale = false;  ///< It is only scales, such as those of a cache.

  /// The format of `count` weights that take `size` of its bytes.
  [[nodiscard]] WeightFormat format_for(Dim count, Dim size) const {
    if (*format == 0 && bytes_of(Count(count), type) == size) return {type};
    return {type, {*format != 0 ? format : name_of(type).data(), size, count}};
  }
};

/// Tensors that a checkpoint saves although they follow from the config.
inline bool is_derived(std::string_view name) {
  for (const std::string_view end : {".attn.bias", ".attention.bias", ".masked_bias", "position_ids", "token_type_ids",
                                     "inv_freq", "rope_freqs.weight", "rope_factors_long.weight",
                                     "rope_factors_short.weight", "attn_rot_embd.weight", "coder.version"})
    if (name.ends_with(end)) return true;
  return false;
}

class WeightGrouper {
 public:
  /// `bits` is the width of a packed weight if a config gives it, and otherwise 0.
  static std::vector<StoredWeight> group(const std::vector<StoredTensor>& tensors, Dim bits) {
    std::vector<Group> groups;
    std::unordered_map<std::string, std::size_t> positions;
    for (const StoredTensor& tensor : tensors) {
      const auto [suffix, is_values] = suffix_of(tensor.name);
      std::string name = stacked(std::string_view(tensor.name).substr(0, tensor.name.size() - suffix.size()));
      const auto [entry, is_new] = positions.try_emplace(name, groups.size());
      if (is_new) groups.push_back({.name = std::move(name)});
      groups[entry->second].add(tensor, suffix, is_values);
    }
    std::vector<StoredWeight> weights;
    weights.reserve(groups.size());
    for (const Group& group : groups)
      if (group.bytes > 0) weights.push_back(group.weight(bits));
    return weights;
  }

 private:
  struct Group {
    std::string name{};
    const StoredTensor* values = nullptr;
    const StoredTensor* scales = nullptr;
    const StoredTensor* zeros = nullptr;
    std::string_view suffix{};
    std::string companions{};
    Dim elements = 0;
    Dim bytes = 0;

    void add(const StoredTensor& tensor, std::string_view end, bool is_values) {
      bytes += tensor.bytes;
      if (is_values) {
        values = &tensor;
        suffix = end;
        elements += tensor.elements;
        return;
      }
      if (end == ".qzeros") zeros = &tensor;
      if (end == ".scales") scales = &tensor;
      if (!has_word(companions, end)) companions.append(end).append(" ");
    }

    // The zero points of AWQ and GPTQ are packed as the weights are, and there is one for each scale.
    [[nodiscard]] Dim bits_by_zeros() const {
      const bool known = zeros != nullptr && scales != nullptr && scales->elements > 0;
      return known ? zeros->elements * bit_size(zeros->type) / scales->elements : 0;
    }

    [[nodiscard]] const char* format() const {
      if (suffix == ".qweight") return has_word(companions, ".g_idx") ? "GPTQ" : "AWQ";
      if (suffix == "_blocks") return "MXFP4";
      if (has_word(companions, ".weight.absmax") || has_word(companions, ".SCB")) return "bitsandbytes";
      const bool two_scales = has_word(companions, ".weight_scale_2") || has_word(companions, ".weight_global_scale");
      return two_scales ? "NVFP4" : values->format;
    }

    [[nodiscard]] StoredWeight weight(Dim given_bits) const {
      if (elements == 0)
        return {.name = name, .type = ElementType::uint8, .elements = bytes, .bytes = bytes, .is_scale = true};
      StoredWeight result{suffix == "_blocks" || suffix.empty() ? name : name + ".weight", values->type, format(),
                          elements, bytes};
      const std::string_view kind = result.format;
      const bool named_packed = suffix == ".qweight" || suffix == ".weight_packed";
      const bool nibbles =
          has_word(companions, ".weight.absmax") ||
          (values->type == ElementType::uint8 && (suffix == ".weight_packed" || kind == "MXFP4" || kind == "NVFP4"));
      const bool words = !is_float(values->type) && bit_size(values->type) > 8 && (named_packed || !companions.empty());
      if (!nibbles && !words) {
        result.row = values->shape.size() > 1 ? values->shape.back() : 0;
        result.opaque = named_packed || (!is_float(values->type) && values->type != ElementType::int8 &&
                                         *values->format == 0 && !is_derived(values->name) && values->shape.size() > 1);
        return result;
      }
      const Dim bits = nibbles ? 4 : bits_by_zeros() > 0 ? bits_by_zeros() : given_bits;
      result.opaque = bits < 1 || bits > 8;
      if (result.opaque) return result;
      result.elements = elements * bit_size(values->type) / bits;
      const bool real = nibbles && kind != "bitsandbytes";
      result.type = real ? ElementType::float4 : bits <= 4 ? ElementType::int4 : ElementType::int8;
      return result;
    }
  };

  // The end of a name that says what the tensor is to its module, and whether it holds the values themselves.
  static std::pair<std::string_view, bool> suffix_of(std::string_view name) {
    static const std::vector<std::string_view> values = words_of(".weight .qweight .weight_packed _blocks");
    static const std::vector<std::string_view> companions = words_of(
        ".qzeros .scales .g_idx .biases .SCB .weight_format .weight_scale .weight_scale_inv .weight_scale_2 "
        ".weight_zero_point .weight_g_idx .weight_shape .weight_global_scale .input_scale .input_global_scale "
        ".input_zero_point .k_scale .v_scale .weight.absmax .weight.quant_map .weight.nested_absmax "
        ".weight.nested_quant_map .weight.quant_state.bitsandbytes__nf4 .weight.quant_state.bitsandbytes__fp4 "
        "_scales _scale_inv");
    for (const std::string_view end : values)
      if (name.ends_with(end)) return {end, true};
    for (const std::string_view end : companions)
      if (name.ends_with(end)) return {end, false};
    return {"", true};
  }

  static std::string stacked(std::string_view name) {
    for (const std::string_view experts : {".experts.", ".ffn_gate.", ".ffn_up.", ".ffn_down."}) {
      const std::size_t found = name.find(experts);
      if (found == std::string_view::npos) continue;
      const std::size_t begin = found + experts.size(), end = std::min(name.size(), name.find('.', begin));
      if (as_index(name.substr(begin, end - begin)))
        return std::string(name.substr(0, begin)).append("*").append(name.substr(end));
    }
    return std::string(name);
  }
};

/// A graph's tensor for a stored weight.
inline GraphTensor tensor_for(const StoredWeight& weight, Role role) {
  const bool matrix = weight.row > 0 && weight.elements % weight.row == 0;
  const Shape<> shape = matrix ? Shape<>(weight.elements / weight.row, weight.row) : Shape<>(weight.elements);
  const WeightFormat format = weight.format_for(weight.elements, weight.bytes);
  return {.name = weight.name, .spec = {shape, format.type}, .role = role, .packing = format.packing};
}

}  // namespace flopwise::detail::hub
