// The names of one graph, and its nodes' arguments.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/torch/pt2/plan.hpp"

namespace flopwise::detail::aten::pt2 {

using Names = std::vector<const std::string*>;

/// The names of the tensors in an argument, with null for each None.
inline void append_names(const Json& argument, Names& to) {
  const auto [kind, value] = choice_of(argument);
  if (kind == "as_none") to.push_back(nullptr);
  if (kind == "as_tensor") to.push_back(&text_of(value.is_object() ? field(value, "name") : value));
  if (kind == "as_optional_tensor") append_names(value, to);
  if (kind == "as_tensors")
    for (const Json& item : list_of(value)) to.push_back(&text_of(field(item, "name")));
  if (kind == "as_optional_tensors")
    for (const Json& item : list_of(value)) append_names(item, to);
}
inline Names names_in(const Json& arguments) {
  Names all;
  for (const Json& argument : list_of(arguments)) append_names(argument, all);
  return all;
}
inline Names tensor_names_in(const Json& arguments) {
  Names all = names_in(arguments);
  std::erase(all, nullptr);
  return all;
}

class Frame {
 public:
  Frame(const Json& graph, SymbolTable& symbols) : graph_(graph), symbols_(symbols) {}

  [[nodiscard]] const Json& graph() const { return graph_; }
  [[nodiscard]] const Json& meta(const std::string& name) const { return entry_of(graph_, "tensor_values", name); }

  void define(const std::string& name, TensorIndex index) {
    if (!tensors_.emplace(name, index).second) refuse_malformed(in_quotes(name) + " is defined twice");
  }
  [[nodiscard]] TensorIndex tensor(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) refuse_malformed(in_quotes(name) + " is read before it is defined");
    return found->second;
  }
  [[nodiscard]] Indices outputs() const {
    Indices all;
    for (const std::string* name : tensor_names_in(field(graph_, "outputs"))) all.push_back(tensor(*name));
    return all;
  }

  /// The graph's entry for an argument such as "as_sym_int", or the number in it. Null for any other argument.
  [[nodiscard]] const Json* scalar(const Json& argument) const {
    const auto [kind, value] = choice_of(argument);
    const char* table = scalar_table(kind);
    return table != nullptr && !kind.ends_with('s') ? &scalar_in(table, value) : nullptr;
  }

  /// Records that a Python number is the value of a tensor, as `item` makes it.
  void define_item(const Json& number, TensorIndex source) { items_.emplace(&number, source); }

  /// A scalar whose value is not known becomes `none`, and sets `obstacle`.
  Argument argument(const std::string& name, const Json& json, std::string& obstacle) {
    Argument result = unnamed(json, name, obstacle);
    result.name = name;
    return result;
  }

 private:
  using Kind = Argument::Kind;

  static const char* scalar_table(std::string_view kind) {
    return kind.starts_with("as_sym_int")     ? "sym_int_values"
           : kind.starts_with("as_sym_float") ? "sym_float_values"
           : kind.starts_with("as_sym_bool")  ? "sym_bool_values"
                                              : nullptr;
  }
  [[nodiscard]] const Json& scalar_in(const char* table, const Json& value) const {
    return choice_of(value).kind == "as_name" ? entry_of(graph_, table, text_of(choice_of(value).value)) : value;
  }

  static Argument integer(Length value) { return {.kind = Kind::integer, .integer = value}; }
  static Argument real(double value) { return {.kind = Kind::real, .real = value}; }
  static Argument text(const Json& value) { return {.kind = Kind::text, .text = text_of(value)}; }
  template <class Convert>
  static Argument list(const Json& values, Convert convert) {
    Argument all{.kind = Kind::list};
    for (const Json& value : list_of(values)) all.items.push_back(convert(value));
    return all;
  }
  static Argument integers(const Json& values) {
    return list(values, [](const Json& value) { return integer(integer_of(value)); });
  }

  Argument unnamed(const Json& json, std::string_view name, std::string& obstacle) {
    const std::string_view kind = choice_of(json).kind;
    const Json& value = choice_of(json).value;
    if (kind == "as_tensor" || kind == "as_tensors" || kind.starts_with("as_optional_tensor")) {
      Names names;
      append_names(json, names);
      Argument all{.kind = Kind::list};
      for (const std::string* each : names)
        all.items.push_back(each != nullptr ? tensor_argument({}, tensor(*each)) : Argument{});
      return kind.ends_with('s') || all.items.size() != 1 ? all : all.items[0];
    }
    if (const char* table = scalar_table(kind)) {
      const auto one = [&](const Json& each) { return symbolic(scalar_in(table, each), name, obstacle); };
      return kind.ends_with('s') ? list(value, one) : one(value);
    }
    if (kind == "as_int" || kind == "as_bool") return integer(integer_of(value));
    if (kind == "as_ints" || kind == "as_bools") return integers(value);
    if (kind == "as_int_lists") return list(value, integers);
    if (kind == "as_float") return real(real_of(value));
    if (kind == "as_floats") return list(value, [](const Json& each) { return real(real_of(each)); });
    if (kind == "as_complex") return real(real_of(field(value, "real")));
    if (kind == "as_string" || kind == "as_operator") return text(value);
    if (kind == "as_strings") return list(value, text);
    return {};
  }

  Argument symbolic(const Json& number, std::string_view name, std::string& obstacle) {
    // In `x * y.item()` the value decides nothing, and the op takes the tensor just as well.
    if (const auto item = items_.find(&number);
        item != items_.end() && (name == "other" || name == "min" || name == "max"))
      return tensor_argument({}, item->second);
    try {
      const std::string* expression = expression_of(number);
      // No count depends on a real factor such as 1/sqrt(length), so it is no reason to fix that length.
      if (const Number plain = symbols_.sample(number); plain.is_real() || expression == nullptr)
        return plain.is_real() ? real(plain.real().sample) : integer(plain.integer());
      return integer(symbols_.value(number).integer());
    } catch (const Uncountable& unknown) {
      if (obstacle.empty()) obstacle = unknown.message();
      return {};
    }
  }

  const Json& graph_;
  SymbolTable& symbols_;
  std::unordered_map<std::string_view, TensorIndex> tensors_;  ///< The names point into the JSON.
  std::unordered_map<const Json*, TensorIndex> items_;
};

}  // namespace flopwise::detail::aten::pt2
