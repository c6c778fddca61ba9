// The table that maps TensorFlow Lite's ops onto the library's.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>

#include "flopwise/import/tflite/complex_rules.hpp"
#include "flopwise/import/tflite/layer_rules.hpp"
#include "flopwise/import/tflite/layout_rules.hpp"
#include "flopwise/import/tflite/math_rules.hpp"
#include "flopwise/import/tflite/pointwise_rules.hpp"
#include "flopwise/import/tflite/recurrent_rules.hpp"
#include "flopwise/import/tflite/stablehlo_product_rules.hpp"
#include "flopwise/import/tflite/stablehlo_rules.hpp"

namespace flopwise::detail::tflite {

/// Null for an op without a mapping.
inline const Rule* find_rule(std::string_view op) {
  static const auto table = [] {
    std::unordered_map<std::string_view, const Rule*> all;
    for (const auto family : std::initializer_list<std::span<const Rule>>{complex_rules, layer_rules, math_rules,
                                                                          pointwise_rules, recurrent_rules, shape_rules,
                                                                          stablehlo_product_rules, stablehlo_rules})
      for (const Rule& rule : family)
        for (const std::string_view name : words_of(rule.ops)) all.emplace(name, &rule);
    static constexpr Rule move{"", lower_move};
    for (const Rule& rule : moving_rules)
      for (const std::string_view name : words_of(rule.ops)) all.emplace(name, &move);
    return all;
  }();
  const auto found = table.find(op);
  return found != table.end() ? found->second : nullptr;
}

}  // namespace flopwise::detail::tflite
