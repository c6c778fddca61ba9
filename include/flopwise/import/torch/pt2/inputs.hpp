// Gives a program's inputs their shapes, and from those its symbols their values.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/lower/given_values.hpp"
#include "flopwise/import/torch/pt2/guards.hpp"
#include "flopwise/import/torch/pt2/symbol_table.hpp"

namespace flopwise::detail::aten::pt2 {

class ProgramInputs {
 public:
  /// The graph's own inputs include its weights, which the signature tells apart.
  ProgramInputs(const Json& program, const ImportOptions& options, SymbolTable& symbols, Lowering& lowering)
      : program_(program),
        graph_(field(field(program, "graph_module"), "graph")),
        options_(options),
        symbols_(symbols),
        lowering_(lowering) {
    for (const Json& spec : list_of(field(field(field(program, "graph_module"), "signature"), "input_specs"))) {
      if (choice_of(spec).kind != "user_input") continue;
      const auto [kind, argument] = choice_of(field(choice_of(spec).value, "arg"));
      if (kind == "as_tensor") declare(text_of(field(argument, "name")));
      if (kind == "as_sym_int" && argument.contains("as_name"))
        integers_.push_back(text_of(field(argument, "as_name")));
    }
  }

  /// Sets every symbol that the inputs or the options tell, and notes what was assumed.
  void bind() && {
    const BoundInputs bound = bind_inputs(declared_, options_);
    check_names(bound);
    for (const std::string& note : bound.notes) lowering_.note(note);
    for (std::size_t i = 0; i < declared_.size(); ++i) {
      const Lengths open = options_.symbols != nullptr ? options_.symbols->input(declared_[i].name) : Lengths{};
      shapes_.push_back(open.empty() ? Lengths(bound.shapes[i]) : open);
    }
    for (const auto& [name, size] : options_.dims) define(name, size, "--dim");
    for (const std::string& name : integers_) bind_integer(name);
    // What the user set comes first, and a symbol by itself tells more than an expression in it.
    for (const bool is_example : {false, true})
      for (const bool is_plain : {true, false})
        for (const Axis& axis : axes_)
          if (bound.examples.contains(declared(axis).name) == is_example && symbol_of(*axis.size).empty() != is_plain)
            bind_axis(axis, is_example);
    state_assumptions();
  }

 private:
  struct Axis {
    std::size_t input, position;
    const Json* size;
  };
  /// PyTorch traces no size below 2, and so lets such a range start at 0 or 1 too.
  static constexpr std::int64_t least_traced = 2;

  static std::optional<std::int64_t> example_of(const Json& scalar) {
    const Json& hint = json_member(json_member(json_member(scalar, "as_expr"), "hint"), "as_int");
    return hint.is_null() ? std::nullopt : std::optional(integer_of(hint));
  }
  [[nodiscard]] const DeclaredAxis& declared(const Axis& axis) const {
    return declared_[axis.input].axes->at(axis.position);
  }

  void declare(const std::string& name) {
    std::vector<DeclaredAxis> axes;
    for (const Json& size : axes_in(field(entry_of(graph_, "tensor_values", name), "sizes"))) {
      lowering_.spend_bytes(name.size() + operand_bytes);
      axes_.push_back({declared_.size(), axes.size(), &size});
      if (expression_of(size) == nullptr) {
        axes.push_back({integer_of(choice_of(size).value)});
        if (axes.back().size < 0) refuse_malformed("input " + in_quotes(name) + " has a negative size");
        continue;
      }
      const std::string symbol = symbol_of(size);
      const bool may_be_one = axes.empty() && !symbol.empty() && symbols_.range(symbol).least <= least_traced;
      axes.push_back({-1, symbol.empty() ? name + '_' + std::to_string(axes.size()) : symbol,
                      may_be_one ? std::nullopt : example_of(size)});
    }
    declared_.push_back({name, std::move(axes)});
  }

  void check_names(const BoundInputs& bound) const {
    std::vector<std::string> names = integers_, quoted;
    for (const DeclaredInput& input : declared_) names.push_back(input.name), quoted.push_back(in_quotes(input.name));
    if (!bound.interior.empty())
      fail_import("--input " + in_quotes(bound.interior[0].name) + " names no input of the model, " +
                  (quoted.empty() ? "which has none" : "which has " + listed(quoted, ", ", 16)));
    check_value_names(names, options_);
    check_dim_names(declared_, options_, symbols_.names());
  }

  void define(const std::string& symbol, Length value, const std::string& source) {
    const auto [least, most] = symbols_.range(symbol);
    const auto refuse = [&](const char* side, std::int64_t limit) {
      fail_import(source + " makes " + in_quotes(symbol) + ' ' + std::to_string(value.sample()) +
                  ", but the program was exported for " + side + ' ' + std::to_string(limit));
    };
    if (least > least_traced && !require_at_least(value, *least)) refuse("at least", *least);
    if (most && !require_at_least(*most, value)) refuse("at most", *most);
    symbols_.set(symbol, value);
  }

  void bind_integer(const std::string& name) {
    const Json& scalar = entry_of(graph_, "sym_int_values", name);
    const std::string symbol = symbol_of(scalar);
    if (symbol.empty()) return;
    if (const auto given = options_.values.find(name); given != options_.values.end()) {
      const Dim value = given_constant(name, given->second, spec_of({}, ElementType::int64)).integer_at(0);
      if (symbols_.knows(symbol) && symbols_.value(scalar).integer() != value)
        fail_import("--value " + in_quotes(name) + " contradicts what is given for " + in_quotes(symbol));
      define(symbol, value, "--value");
    } else if (!symbols_.knows(symbol)) {
      const std::optional<std::int64_t> example = example_of(scalar);
      if (!example)
        fail_import("input " + in_quotes(name) + " is an integer; set it with " + flag_text("--value", name, "N"));
      define(symbol, *example, "the example");
      assumed_.push_back(in_quotes(name) + " = " + std::to_string(*example));
      flags_.push_back(flag_text("--value", name, "N"));
    }
    sizes_[name] = {symbols_.sample(scalar).integer().sample()};
  }

  void bind_axis(const Axis& axis, bool is_example) {
    const std::string& input = declared_[axis.input].name;
    const std::string place = "axis " + std::to_string(axis.position) + " of input " + in_quotes(input);
    lowering_.site() = {.name = input, .source_op = "input"};
    Length& size = shapes_[axis.input][axis.position];
    const std::string* text = expression_of(*axis.size);
    if (text == nullptr) {
      if (require_equal(size, declared(axis).size)) return;
      fail_import(place + " was exported as " + std::to_string(declared(axis).size) + " and cannot be " +
                  std::to_string(size.sample()) + "; export the model at that size, or with dynamic_shapes");
    }
    const bool is_new = solve(*text, size, place);
    const Length value = symbols_.value(*axis.size).integer();
    if (is_example) size = value;
    // The program's expressions were simplified for positive sizes.
    if (!require_at_least(size, 1)) fail_import(place + " cannot be 0");
    if (!require_equal(size, value))
      fail_import(place + " is " + std::to_string(size.sample()) + ", but the other sizes make it " +
                  std::to_string(value.sample()));
    if (!is_example || !is_new) return;
    assumed_.push_back(in_quotes(declared(axis).name) + " = " + std::to_string(size.sample()));
    flags_.push_back(flag_text("--dim", declared(axis).name, "N"));
  }

  /// An input's size is `step * symbol + start`. If that symbol has no value yet, this gives it one and returns true.
  bool solve(const std::string& text, Length size, const std::string& place) {
    std::set<std::string> open;
    const auto at = [&](Length trial) {
      return evaluate_expression(text,
                                 [&](std::string_view symbol) {
                                   if (symbols_.knows(symbol)) return symbols_.value_of(symbol);
                                   open.emplace(symbol);
                                   return trial;
                                 })
          .integer();
    };
    const Length first = at(1), step = at(2) - first, start = first - step;
    if (open.empty()) return false;
    if (open.size() > 1 || step < 1)
      fail_import(place + " does not tell " + in_quotes(*open.begin()) + "; set it with " +
                  flag_text("--dim", *open.begin(), "N"));
    if (!require_divisible(size - start, step))
      fail_import(place + " is " + std::to_string(size.sample()) + ", but was exported as a multiple of " +
                  std::to_string(step.sample()) +
                  (start.sample() == 0 ? "" : ", plus " + std::to_string(start.sample())));
    define(*open.begin(), divide_down(size - start, step), place);
    return true;
  }

  void state_assumptions() {
    if (!assumed_.empty())
      lowering_.note("dynamic sizes were taken from the program's example: " + listed(assumed_, ", ", 8) +
                     "; set them with " + listed(flags_, " ", 8));
    for (std::size_t i = 0; i < declared_.size(); ++i) sizes_[declared_[i].name] = shapes_[i].samples();
    if (const auto note = guards_note(program_, sizes_, options_.symbols != nullptr)) lowering_.note(*note);
  }

  const Json &program_, &graph_;
  const ImportOptions& options_;
  SymbolTable& symbols_;
  Lowering& lowering_;
  std::vector<DeclaredInput> declared_;
  std::vector<std::string> integers_;
  std::vector<Axis> axes_;
  std::vector<Lengths> shapes_;
  InputSizes sizes_;
  std::vector<std::string> assumed_, flags_;
};

}  // namespace flopwise::detail::aten::pt2
