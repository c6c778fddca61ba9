// The settings that change a layer's values and none of its counts, and that no mapping follows.
#pragma once

#include <algorithm>
#include <string_view>

#include "flopwise/import/keras/settings.hpp"

namespace flopwise::detail::keras {

// Whether it is, or holds, anything but None, False and 0.
inline bool holds_something(const Json& value) {
  if (value.is_array()) return std::any_of(value.begin(), value.end(), holds_something);
  return !value.is_null() && value != false && value != 0;
}

// Whether the ops of such a layer only stand in for it. `kind` is as in `LayerCall`; `wrapped`, if a layer calls it.
inline bool has_settings_without_effect(const Settings& settings, std::string_view kind, bool wrapped) {
  const auto has = [&](std::string_view key) { return holds_something(settings.option(key)); };
  std::string_view keys =
      "mask mask_zero query_mask value_mask key_mask attention_mask causal use_causal_mask is_causal sliding_window "
      "constant_values on_value off_value crop_to_aspect_ratio pad_to_aspect_ratio align_corners rms_scaling";
  while (!keys.empty())
    if (has(take_word(keys))) return true;
  // Keras gives such a sequence last step first, and only `Bidirectional` turns it round again.
  if (has("go_backwards") && ((has("return_sequences") && !wrapped) || kind.starts_with("Conv"))) return true;
  return kind == "dotproductattention" && has("scale");
}

}  // namespace flopwise::detail::keras
