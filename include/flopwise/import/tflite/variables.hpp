// Resource variables: state that a model reads and assigns by name.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

inline bool is_variable_op(std::string_view op) { return has_word("VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", op); }

class Variables {
 public:
  Values lower(const Call& c) {
    if (c.op.name == "VAR_HANDLE") return {handle_of(c)};
    const auto found = by_handle_.find(&c.any(0).facts());
    if (found == by_handle_.end()) throw Uncountable("the file does not tell which variable it means");
    Variable& variable = *found->second;
    const bool reads = c.op.name == "READ_VARIABLE";
    if (!variable.state)
      variable.state = c.lowering.stored(variable.name, reads ? c.output().shape : c[1].dims(),
                                         reads ? c.output_type() : c[1].type(), Role::state);
    // A read copies, so that its result outlasts an assignment.
    if (reads) return {cast(variable.state, c.output_type())};
    if (c[1].lengths() != variable.state.lengths())
      throw Uncountable("it changes the shape of a variable from " + shape_text(variable.state) + " to " +
                        shape_text(c[1]));
    return c.lowering.by_products({variable.state, c[1]}, {});
  }

 private:
  struct Variable {
    std::string name;
    Value handle, state;
  };

  Value handle_of(const Call& c) {
    const std::string_view name = c.options.bytes(1);
    c.lowering.spend_bytes(name.size() + c.options.bytes(0).size());
    Variable& variable = by_name_[{c.options.bytes(0), name}];
    if (!variable.handle) {
      variable = {name.empty() ? "variable" : std::string(name), c.lowering.handle(), {}};
      by_handle_[&variable.handle.facts()] = &variable;
    }
    return variable.handle;
  }

  std::map<std::pair<std::string_view, std::string_view>, Variable> by_name_;  // with its container
  std::unordered_map<const void*, Variable*> by_handle_;
};

}  // namespace flopwise::detail::tflite
