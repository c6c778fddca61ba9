// The table of all mappings, and how an op's name leads to one.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>

#include "flopwise/import/torch/complex_rules.hpp"
#include "flopwise/import/torch/gradient_rules.hpp"
#include "flopwise/import/torch/indexing_rules.hpp"
#include "flopwise/import/torch/layout_rules.hpp"
#include "flopwise/import/torch/loss_rules.hpp"
#include "flopwise/import/torch/norm_rules.hpp"
#include "flopwise/import/torch/optimizer_rules.hpp"
#include "flopwise/import/torch/pointwise_rules.hpp"
#include "flopwise/import/torch/product_rules.hpp"
#include "flopwise/import/torch/recurrent_rules.hpp"
#include "flopwise/import/torch/reduction_rules.hpp"
#include "flopwise/import/torch/source_rules.hpp"
#include "flopwise/import/torch/transformer_rules.hpp"
#include "flopwise/import/torch/vision_rules.hpp"
#include "flopwise/import/torch/window_rules.hpp"

namespace flopwise::detail::aten {

inline const std::unordered_map<std::string_view, const Rule*>& rule_table() {
  static const auto table = [] {
    std::unordered_map<std::string_view, const Rule*> all;
    const std::span<const Rule> families[] = {complex_rules,   gradient_rules,    indexing_rules,  layout_rules,
                                              loss_rules,      norm_rules,        optimizer_rules, product_rules,
                                              pointwise_rules, recurrent_rules,   reduction_rules, source_rules,
                                              vision_rules,    transformer_rules, window_rules};
    for (const std::span<const Rule> family : families)
      for (const Rule& rule : family)
        for (const std::string_view name : words_of(rule.names)) all.emplace(name, &rule);
    return all;
  }();
  return table;
}

inline bool is_foreach(std::string_view op) { return op.starts_with("aten._foreach_"); }

/// The name under which the table has an op: "add" for "aten.add_" and "aten._foreach_add_". Those of other libraries
/// keep their prefix.
inline std::string_view base_name(std::string_view op) {
  for (const std::string_view prefix : {"aten._foreach_", "aten."})
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  if (op.ends_with('_') && !op.ends_with("__")) op.remove_suffix(1);
  return op;
}

/// Null if there is none. A view's rule also serves its copying form, such as `permute_copy`.
inline const Rule* find_rule(std::string_view op) {
  const auto& table = rule_table();
  const std::string_view name = base_name(op), copy = "_copy";
  if (const auto found = table.find(name); found != table.end()) return found->second;
  const auto view = name.ends_with(copy) ? table.find(name.substr(0, name.size() - copy.size())) : table.end();
  return view != table.end() && view->second->form == Form::view ? view->second : nullptr;
}

}  // namespace flopwise::detail::aten
