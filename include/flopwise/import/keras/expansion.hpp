// How much work a config asks for, found before any of it is done. A model that is called twice by a model that is
// called twice, and so on, is a small file.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flopwise/import/keras/classes.hpp"
#include "flopwise/import/lower/limits.hpp"

namespace flopwise::detail::keras {

// About how many values there are to walk in a layer's entry, without the layers inside it.
inline double own_values(const Json& value) {
  double count = value.is_string() ? 1 + static_cast<double>(value.get_ref<const std::string&>().size()) / 16 : 1;
  if (!value.is_structured()) return count;
  for (const Json& item : value)
    if (&item != &member(value, "layers")) count += own_values(item);
  return count;
}

// The steps that one call of a layer comes to. The first call of an entry is one step, since the size of the file
// bounds it. Where an entry is `repeated`, a large one counts as several.
inline double expanded_steps(const Json& layer, bool repeated) {
  constexpr double values_in_a_step = 64;
  const Json& config = member(layer, "config");
  const double calls = static_cast<double>(std::max<std::size_t>(member(layer, "inbound_nodes").size(), 1));
  double steps = repeated ? std::max(1.0, own_values(layer) / values_in_a_step / calls) : 1;
  for (const Json& inner : member(config, "layers")) {
    const std::size_t count = std::max<std::size_t>(member(inner, "inbound_nodes").size(), 1);
    steps += static_cast<double>(count) * expanded_steps(inner, repeated || count > 1);
  }
  const bool mirrored = config.contains("merge_mode") && member(config, "backward_layer").is_null();
  for (const char* key : {"layer", "backward_layer", "activation"})
    if (const Json& inner = member(config, key); inner.is_object())
      steps += (mirrored ? 2 : 1) * expanded_steps(inner, repeated || mirrored);
  return steps;
}

inline void check_expansion(const Json& model, const ImportLimits& limits) {
  check_node_count(static_cast<std::size_t>(std::min(expanded_steps(model, false), 1e18)), limits);
}

}  // namespace flopwise::detail::keras
