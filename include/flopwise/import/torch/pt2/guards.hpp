// The conditions on sizes under which PyTorch traced a program, such as "L['x'].size()[2] % 2 == 0". Some stand for a
// branch in the model's Python, and many only for a choice inside PyTorch, so one that fails is stated, not refused.
#pragma once

#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/torch/pt2/expression.hpp"
#include "flopwise/import/torch/pt2/schema.hpp"

namespace flopwise::detail::aten::pt2 {

/// The shape of each input. An integer input has its value as its one entry.
using InputSizes = std::map<std::string, Dims>;

/// The value of `L['pair'][0].size()[2]`, whose input the graph calls `pair_0`.
inline Length guarded_size(std::string_view source, const InputSizes& inputs) {
  constexpr std::string_view size_call = ".size()[";
  const std::size_t end = source.rfind(size_call);
  std::size_t axis = 0;
  if (end != std::string_view::npos)
    std::from_chars(source.data() + end + size_call.size(), source.data() + source.size(), axis);
  std::string name;
  for (const char c : source.substr(0, end).substr(source.starts_with("L[") ? 2 : 0))
    if (c != '\'' && c != ']')
      name += c == '[' || c == '.' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto input = inputs.find(name);
  if (input == inputs.end() || axis >= input->second.size()) throw Uncountable("it is no size of an input");
  return input->second[axis];
}

/// Nothing for a guard on something other than sizes. PyTorch traces as if no size were 1, and guards that too,
/// though the program runs at 1.
inline std::optional<bool> guard_holds(const std::string& guard, const InputSizes& inputs) {
  if (guard.ends_with(" != 1") || guard.ends_with(" > 1") || guard.ends_with(" >= 2")) return std::nullopt;
  try {
    return evaluate_expression(guard, [&](std::string_view source) { return guarded_size(source, inputs); }).holds();
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// What the report is to say of the guards, if anything.
inline std::optional<std::string> guards_note(const Json& program, const InputSizes& inputs, bool for_formula) {
  const Json& guards = json_member(program, "guards_code");
  if (guards.is_null()) return std::nullopt;
  bool any = false;
  for (const Json& guard : list_of(guards)) {
    const std::optional<bool> holds = guard_holds(text_of(guard), inputs);
    if (holds == false)
      return "the sizes break the program's guard " + in_quotes(text_of(guard)) +
             "; the exported graph was counted, but the model may take another way at these sizes";
    any = any || holds;
  }
  if (!any || !for_formula) return std::nullopt;
  return "the program's guards on sizes hold; they are not among the requirements, and a count checks them";
}

}  // namespace flopwise::detail::aten::pt2
