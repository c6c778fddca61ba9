// The sizes that a config's "quantization_config" gives to weights, for when there is no checkpoint to read them from.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/places.hpp"
#include "flopwise/import/io/json.hpp"
#include "flopwise/model/retype.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::hub {

/// How a method stores a matrix of [outputs, inputs]. One scale serves a tile of it; a side of 0 is the whole length.
struct QuantizationScheme {
  const char* format = "";
  ElementType type = ElementType::int4;
  Dim bits = 4;
  Dim tile_outputs = 1;
  Dim tile_inputs = 0;
  Dim tile_bits = 16;        ///< Of a tile's scale and zero point.
  Dim bytes_per_input = 0;   ///< GPTQ keeps the group of each input.
  Dim bytes_per_matrix = 0;  ///< Further scales and tables.
  Dim flat_block = 0;        ///< If set, a scale serves so many elements, whatever their rows.
  bool nested = false;       ///< Each 256 scales have a float32 scale of their own.
  bool head = false;         ///< An untied head is quantized too.
  bool experts_only = false;

  [[nodiscard]] Count bytes(Dim outputs, Dim inputs) const {
    const auto along = [](Dim length, Dim side) { return side > 0 ? ceil_div(Count(length), side) : Count(1); };
    const Count elements = Count(outputs) * inputs;
    const Count tiles =
        flat_block > 0 ? ceil_div(elements, flat_block) : along(outputs, tile_outputs) * along(inputs, tile_inputs);
    return ceil_div(elements * bits, 8) + ceil_div(tiles * tile_bits, 8) + (nested ? ceil_div(tiles, 256) * 4 : 0) +
           Count(inputs) * bytes_per_input + bytes_per_matrix;
  }
};

namespace quantization_rules {

using Json = nlohmann::json;
using Scheme = std::optional<QuantizationScheme>;

inline Dim number(const Json& given, const char* key, Dim usual) {
  if (given.is_null()) return usual;
  if (!given.is_number_integer() || given < -1 || given > 1 << 24)
    fail_import(std::string("\"") + key + "\" in \"quantization_config\" is not a size");
  return given.get<Dim>();
}

inline Dim setting(const Json& config, const char* key, Dim usual) {
  return number(json_member(config, key), key, usual);
}

inline std::string word(const Json& config, const char* key) {
  const Json& given = json_member(config, key);
  return given.is_string() ? in_lower_case(given.get_ref<const std::string&>()) : "";
}

inline ElementType integers(Dim bits) { return bits <= 4 ? ElementType::int4 : ElementType::int8; }

inline void set_tile(QuantizationScheme& scheme, const Json& config, const char* key) {
  const Json& block = json_member(config, key);
  if (!block.is_array() || block.size() != 2)
    fail_import(std::string("\"") + key + "\" in \"quantization_config\" is not two sizes");
  scheme.tile_outputs = number(block[0], key, 0);
  scheme.tile_inputs = number(block[1], key, 0);
}

inline Scheme fp8(const Json& config) {
  QuantizationScheme scheme{"FP8", ElementType::float8, 8, 0, 0, 32};
  if (!json_member(config, "weight_block_size").is_null()) set_tile(scheme, config, "weight_block_size");
  scheme.bytes_per_matrix = word(config, "activation_scheme") == "static" ? 4 : 0;
  return scheme;
}

// Each group has a float16 scale and a packed zero point.
inline Scheme grouped(const Json& config, bool gptq) {
  const auto is_set = [&](const char* key) { return !json_member(config, key).empty(); };
  if (gptq && (is_set("dynamic") || is_set("modules_in_block_to_quantize"))) return std::nullopt;
  const Dim bits = setting(config, "bits", setting(config, "w_bit", 4));
  const Dim group = setting(config, "group_size", setting(config, "q_group_size", 128));
  return QuantizationScheme{.format = gptq ? "GPTQ" : "AWQ",
                            .type = integers(bits),
                            .bits = bits,
                            .tile_inputs = group,
                            .tile_bits = 16 + bits,
                            .bytes_per_input = gptq ? 4 : 0,
                            .head = json_member(config, "lm_head") == true};
}

// A 4-bit matrix keeps its table of 16 values, and with double quantization one of 256 for its 8-bit scales.
inline Scheme bitsandbytes(const Json& config) {
  const auto is_on = [&](const char* key) { return json_member(config, key) == true; };
  if (is_on("load_in_8bit")) return QuantizationScheme{"bitsandbytes", ElementType::int8, 8, 1, 0, 32};
  if (!is_on("load_in_4bit")) return std::nullopt;
  const bool twice = is_on("bnb_4bit_use_double_quant");
  return QuantizationScheme{.format = "bitsandbytes",
                            .tile_bits = twice ? 8 : 32,
                            .bytes_per_matrix = twice ? (16 + 256) * 4 : 16 * 4,
                            .flat_block = 64,
                            .nested = twice};
}

inline constexpr QuantizationScheme nvfp4{"NVFP4", ElementType::float4, 4, 1, 16, 8, 0, 8};

// Only one group of settings for all linear layers is understood.
inline Scheme compressed_tensors(const Json& config, Dim scale_bits) {
  const Json& groups = json_member(config, "config_groups");
  const std::string layout = word(config, "format");
  if (!groups.is_object() || groups.size() != 1 || !layout.ends_with("quantized")) return std::nullopt;
  if (json_member(groups.front(), "targets") != Json::array({"Linear"})) return std::nullopt;
  const std::string sparsity = word(json_member(config, "sparsity_config"), "format");
  if (!sparsity.empty() && sparsity != "dense") return std::nullopt;
  const Json &weights = json_member(groups.front(), "weights"),
             &inputs = json_member(groups.front(), "input_activations");
  const bool real = word(weights, "type") == "float", packed = layout == "pack-quantized";
  const std::string strategy = word(weights, "strategy");
  const Dim bits = setting(weights, "num_bits", 8);
  QuantizationScheme scheme{"compressed-tensors", real ? ElementType::float8 : integers(bits), packed ? bits : 8};
  scheme.tile_bits = scale_bits + (json_member(weights, "symmetric") == false ? scheme.bits : 0);
  scheme.bytes_per_input = word(weights, "actorder") == "group" ? 4 : 0;
  scheme.bytes_per_matrix = (packed ? 16 : 0) + (json_member(inputs, "dynamic") == false ? scale_bits / 8 : 0);
  if (real && bits == 4) {
    scheme = strategy == "tensor_group" ? nvfp4 : QuantizationScheme{"MXFP4", ElementType::float4, 4, 1, 32, 8};
    if (strategy == "tensor_group" && inputs.is_null()) scheme.bytes_per_matrix = 4;
  } else if (strategy == "block") {
    set_tile(scheme, weights, "block_structure");
  } else if (has_word("tensor channel group", strategy)) {
    scheme.tile_outputs = strategy == "tensor" ? 0 : 1;
    scheme.tile_inputs = strategy == "group" ? setting(weights, "group_size", 128) : 0;
  } else {
    return std::nullopt;
  }
  scheme.head = true;
  return scheme;
}

inline Scheme scheme_of(const Json& config, ElementType plain) {
  const std::string method = word(config, "quant_method"), algorithm = word(config, "quant_algo");
  if (method == "fp8") return fp8(config);
  if (method == "fbgemm_fp8") return QuantizationScheme{"FP8", ElementType::float8, 8, 1, 0, 32};
  if (method == "awq" || method == "gptq") return grouped(config, method == "gptq");
  if (method == "mxfp4")
    return QuantizationScheme{"MXFP4", ElementType::float4, 4, 1, 32, 8, 0, 0, 0, false, false, true};
  if (method == "compressed-tensors") return compressed_tensors(config, bit_size(plain));
  if (method == "modelopt" && algorithm == "nvfp4") return nvfp4;
  if (method == "modelopt" && algorithm == "fp8")
    return QuantizationScheme{"FP8", ElementType::float8, 8, 0, 0, 32, 0, 4};
  return method == "bitsandbytes" || method.empty() ? bitsandbytes(config) : std::nullopt;
}

}  // namespace quantization_rules

/// The modules that a method leaves alone. Their names may have wildcards, or be simple regular expressions.
class SkippedModules {
 public:
  SkippedModules(const nlohmann::json& config, bool two_stacks) {
    for (const char* key :
         {"modules_to_not_convert", "llm_int8_skip_modules", "ignore", "ignored_layers", "exclude_modules"})
      for (const nlohmann::json& entry : json_member(config, key)) {
        if (!entry.is_string())
          fail_import(std::string("\"") + key + "\" in \"quantization_config\" is no list of names");
        add(entry.get<std::string>(), two_stacks);
      }
  }

  [[nodiscard]] bool has(const Place& weight) const {
    for (const Dim layer : {Dim{-1}, weight.layer})
      if (const auto found = by_layer_.find(layer); found != by_layer_.end())
        for (const Place& skipped : found->second)
          if (covers(skipped, weight)) return true;
    return false;
  }

  /// The first name that could not be placed, if there is one.
  [[nodiscard]] const std::string& unknown() const { return unknown_; }

 private:
  static bool covers(const Place& skipped, const Place& weight) {
    const bool in_mlp = weight.part == Part::shared_experts || weight.part == Part::routed_experts;
    const bool whole_mlp = skipped.part == Part::mlp && skipped.roles.empty();
    return (skipped.side == Side::only || skipped.side == weight.side) &&
           (skipped.part == Part::none || skipped.part == weight.part || (whole_mlp && in_mlp)) &&
           (skipped.roles.empty() || has_word(skipped.roles, weight.roles));
  }

  void add(const std::string& entry, bool two_stacks) {
    std::string name = entry;
    for (const char* wildcard : {"re:", "^", "$", "\\d+", "[0-9]+", "\\"}) replace_all(name, wildcard, "*");
    const std::vector<std::string_view> steps = words_of(name, ".*");
    if (steps.empty() || is_in_tower(name) || is_in_prediction_layer(name)) return;
    Place place = place_of_name(name, two_stacks);
    // Only a fused module holds the gate too.
    if (place.roles == "up gate" && name.find("gate_up") == std::string::npos && steps.back() != "Wi")
      place.roles = "up";
    const std::string last = in_lower_case(steps.back());
    const bool names_container = part_of_module(steps.back()) || (place.layer >= 0 && as_index(last));
    if (name.find_first_of("()[]|+?") == std::string::npos && (!place.roles.empty() || names_container)) {
      std::vector<Place>& list = by_layer_[place.layer];
      const auto equals = [&](const Place& other) {
        return other.side == place.side && other.part == place.part && other.roles == place.roles;
      };
      if (std::ranges::none_of(list, equals)) list.push_back(place);
    } else if (unknown_.empty() && last.find("norm") == std::string::npos && last.find("embed") == std::string::npos &&
               !has_word("bias dt_bias d sinks", last)) {
      unknown_ = entry;
    }
  }

  std::map<Dim, std::vector<Place>> by_layer_;
  std::string unknown_;
};

/// The config's description of its quantization, or null. MLX has a key of its own.
inline const nlohmann::json& quantization_of(const nlohmann::json& config) {
  for (const nlohmann::json* level : {&config, &json_member(config, "text_config")})
    for (const char* key : {"quantization_config", "compression_config", "quantization"})
      if (const nlohmann::json& found = json_member(*level, key); !found.empty()) return found;
  return no_json();
}

/// The width of a packed weight, or 0 if the config gives none.
inline Dim packed_bits(const nlohmann::json& quantization) {
  const nlohmann::json& groups = json_member(quantization, "config_groups");
  const bool one_group = groups.is_object() && groups.size() == 1;
  const nlohmann::json& bits =
      one_group ? json_member(json_member(groups.front(), "weights"), "num_bits") : json_member(quantization, "bits");
  return bits.is_number_integer() ? bits.get<Dim>() : 0;
}

/// The graph with the matrices of its blocks as the method stores them. All else is of the type `plain`.
inline Graph with_quantization(const Graph& graph, const nlohmann::json& quantization, ElementType plain) {
  const std::string method = quantization_rules::word(quantization, "quant_method");
  const auto scheme = quantization_rules::scheme_of(quantization, plain);
  if (!scheme || scheme->bits < 1 || scheme->bits > 8) {
    Graph result = Retyper(graph, {plain, plain, plain}).run();
    result.add_note("The size of weights under this quantization_config" +
                    (method.empty() ? "" : " (" + in_quotes(method) + ")") + " is not known, so they are counted " +
                    "unquantized, as " + std::string(name_of(plain)) +
                    ". The model's folder gives the true bytes, and --weight-type sets a type.");
    return result;
  }
  const std::vector<GraphWeight> weights = weights_of(graph);
  const SkippedModules skipped(quantization, has_two_stacks(weights));
  WeightFormats formats(graph.tensors().size());
  Count elements = 0, bytes = 0;
  for (const auto& [id, place, shape, is_factor] : weights) {
    const bool chosen = scheme->experts_only ? place.part == Part::routed_experts
                        : place.layer >= 0   ? !has_word("router share", place.roles)
                                             : scheme->head && place.roles == "head";
    if (!is_factor || !chosen || skipped.has(place)) continue;
    const Count size = scheme->bytes(shape[-2], shape[-1]) * shape.elements(0, shape.rank() - 2);
    formats[id] = WeightFormat{scheme->type, {scheme->format, size.to_int64(), shape.elements()}};
    elements += shape.elements();
    bytes += size;
  }
  Graph result = Retyper(graph, {plain, plain, plain}, std::move(formats)).run();
  result.add_note("By quantization_config, " + with_commas(elements) + " weights are " + scheme->format + " at " +
                  with_decimals(8 * bytes.to_double() / std::max(1.0, elements.to_double()), 2) +
                  " bits each with their scales, and the others " + std::string(name_of(plain)) +
                  ". The model's folder gives the bytes as stored.");
  if (!skipped.unknown().empty())
    result.add_note("quantization_config skips the module " + in_quotes(skipped.unknown()) +
                    ", which was not recognised, so too many weights may be counted as quantized.");
  return result;
}

}  // namespace flopwise::detail::hub
