// The table that maps ONNX's ops onto the library's.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "flopwise/import/onnx/attention_rules.hpp"
#include "flopwise/import/onnx/block_rules.hpp"
#include "flopwise/import/onnx/control_rules.hpp"
#include "flopwise/import/onnx/fourier_rules.hpp"
#include "flopwise/import/onnx/fused_attention_rules.hpp"
#include "flopwise/import/onnx/fused_rules.hpp"
#include "flopwise/import/onnx/layout_rules.hpp"
#include "flopwise/import/onnx/list_rules.hpp"
#include "flopwise/import/onnx/loss_rules.hpp"
#include "flopwise/import/onnx/math_rules.hpp"
#include "flopwise/import/onnx/nchwc_rules.hpp"
#include "flopwise/import/onnx/norm_rules.hpp"
#include "flopwise/import/onnx/patch_rules.hpp"
#include "flopwise/import/onnx/qonnx_rules.hpp"
#include "flopwise/import/onnx/quantized_rules.hpp"
#include "flopwise/import/onnx/recurrent_rules.hpp"
#include "flopwise/import/onnx/resize_rules.hpp"
#include "flopwise/import/onnx/sampling_rules.hpp"
#include "flopwise/import/onnx/shape_rules.hpp"
#include "flopwise/import/onnx/window_rules.hpp"

namespace flopwise::detail::onnx {

/// The last version of the standard operator set that the rules follow.
inline constexpr std::int64_t newest_opset = 29;

inline const RuleTable& rule_table() {
  static const RuleTable table = [] {
    RuleTable all;
    for (const auto family : std::initializer_list<std::span<const Rule>>{
             attention_rules, block_rules, control_rules, fourier_rules, fused_attention_rules, fused_rules,
             layout_rules, list_rules, loss_rules, math_rules, nchwc_rules, norm_rules, patch_rules, quantized_rules,
             recurrent_rules, resize_rules, sampling_rules, shape_rules, window_rules})
      for (const Rule& rule : family) all.emplace(rule.op, rule.lower);
    for (const UnaryOp& row : unary_ops) all.emplace(row.op, lower_unary);
    static std::deque<std::string> joined_keys;  // the table only views its keys
    for (const std::string_view domain : qonnx_domains)
      for (const Rule& rule : qonnx_rules)
        all.emplace(joined_keys.emplace_back(std::string(domain) + '.' + std::string(rule.op)), rule.lower);
    return all;
  }();
  return table;
}

}  // namespace flopwise::detail::onnx
