// A layer's dtype policy: the types that it stores and computes in, and how it is quantized.
#pragma once

#include <string>
#include <string_view>

#include "flopwise/import/keras/classes.hpp"

namespace flopwise::detail::keras {

struct Policy {
  ElementTypes types{};
  std::string mode{};       // such as "int8" or "gptq/4/128"; empty unless it is quantized
  Dim amax_history = 1024;  // for "float8"
};

// A policy map gives layers their policies by path. Such a path may lack the models around the layer.
inline const Json& mapped_policy(const Json& map, const std::string& path) {
  const Json* chosen = &member(map, "default_policy");
  std::size_t longest = 0;
  for (const auto& [key, policy] : map.at("policy_map").get_ref<const Json::object_t&>()) {
    if (key.find_first_of("*+?[(|\\^${") != std::string::npos)
      throw Uncountable("its 'dtype' is chosen by the pattern " + in_quotes(key) + ", which has no mapping");
    if (key.size() <= longest || !("/" + path).ends_with("/" + key)) continue;
    longest = key.size();
    chosen = &policy;
  }
  return *chosen;
}

// `dtype` is a name such as "int8_from_mixed_bfloat16", a policy, or a map of policies in which `path` is looked up.
inline Policy policy_from(const Json& dtype, const std::string& path) {
  const Json& config = member(dtype, "config");
  if (dtype.is_object() && is_marked_custom(dtype)) throw Uncountable("its 'dtype' is a custom policy");
  if (config.contains("policy_map")) {
    Policy policy = policy_from(mapped_policy(config, path), path);
    if (!policy.types.weights) policy.types = policy_from(member(config, "default_policy"), path).types;
    return policy;
  }
  Policy policy{.mode = text_of(member(config, "mode"))};
  if (config.contains("amax_history_length")) policy.amax_history = size_of(config.at("amax_history_length"));
  std::string name = policy.mode.empty() ? policy_of(dtype) : text_of(member(config, "source_name"));
  if (const std::size_t from = name.find("_from_"); from != std::string::npos) {
    policy.mode = name.substr(0, from);
    name.erase(0, from + std::string_view("_from_").size());
  }
  const bool mixed = name.starts_with("mixed_");
  const auto type = parse_element_type(name.substr(mixed ? 6 : 0));
  if (!type && !name.empty() && !has_word("None _infer string", name))
    throw Uncountable(unknown_key("dtype", Json(name)));
  if (type && is_float(*type)) policy.types = {mixed ? ElementType::float32 : *type, *type};
  return policy;
}

}  // namespace flopwise::detail::keras
