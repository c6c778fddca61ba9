// Gives each axis of a file's inputs a number or a formula, by the rules that `InputBinder` has for numbers.
#pragma once

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "flopwise/import/formula/options.hpp"
#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/lower/declared.hpp"
#include "flopwise/symbolic/evaluate.hpp"

namespace flopwise::detail {

/// What is known of a symbol before the model is walked.
struct SymbolUse {
  bool leading = true;            ///< It is only on first axes, as a batch is.
  std::optional<Dim> declared{};  ///< The size that the file has in its place.
};

struct SymbolicInputs {
  std::vector<SymbolicShape> shapes;  ///< Of the inputs, and then of interior tensors that were given.
  std::vector<bool> as_declared;      ///< For each, whether the importer finds that shape by itself.
  std::map<std::string, SymbolUse> symbols;
};

class SymbolicBinder {
 public:
  SymbolicBinder(const std::vector<DeclaredInput>& declared, const FormulaOptions& options)
      : declared_(declared), options_(options), named_(options.dims), given_(declared.size()) {}

  SymbolicInputs bind() && {
    match_given_shapes();
    reserve_users_names();
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (given_[i] != nullptr) learn_from(declared_[i], given_[i]->shape);
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (const auto& axes = declared_[i].axes; given_[i] == nullptr && axes && !axes->empty())
        name_leading_axis(axes->front());
    for (std::size_t i = 0; i < declared_.size(); ++i)
      bound_.shapes.push_back({declared_[i].name, given_[i] != nullptr ? given_[i]->shape : complete(declared_[i])});
    if (options_.batch && !batch_used_) overrule_fixed_batch(*options_.batch);
    for (std::size_t i = 0; i < declared_.size(); ++i) note_uses(bound_.shapes[i], declared_[i].axes);
    for (const SymbolicShape* cut : interior_) {
      bound_.shapes.push_back(*cut);
      note_uses(*cut, std::nullopt);
    }
    for (const auto& [name, size] : options_.dims)
      if (!size.constant() && !axis_names_.contains(name))
        fail_import("--dim " + in_quotes(name) + " names no axis of the model's inputs");
    return std::move(bound_);
  }

 private:
  void match_given_shapes() {
    for (const SymbolicShape& input : options_.inputs) {
      if (input.name.empty()) continue;
      if (std::ranges::count(options_.inputs, input.name, &SymbolicShape::name) > 1)
        fail_import("--input gives " + in_quotes(input.name) + " twice");
      const auto found = std::ranges::find(declared_, input.name, &DeclaredInput::name);
      if (found == declared_.end())
        interior_.push_back(&input);
      else
        given_[static_cast<std::size_t>(found - declared_.begin())] = &input;
    }
    for (const SymbolicShape& input : options_.inputs) {
      if (!input.name.empty()) continue;
      const auto free = std::ranges::find(given_, nullptr);
      if (free == given_.end())
        fail_import("--input gives more shapes than the model has inputs (" + std::to_string(declared_.size()) + ")");
      *free = &input;
    }
  }

  void reserve_users_names() {
    const auto reserve = [&](const Expr& size) {
      for (std::string& name : symbols(size)) users_.insert(std::move(name));
    };
    for (const SymbolicShape& input : options_.inputs) std::ranges::for_each(input.shape, reserve);
    for (const auto& entry : options_.dims) reserve(entry.second);
    if (options_.batch) reserve(*options_.batch);
  }

  void learn_from(const DeclaredInput& input, const std::vector<Expr>& shape) {
    if (!input.axes) return;
    if (input.axes->size() != shape.size())
      fail_import("input " + in_quotes(input.name) + " has " + std::to_string(input.axes->size()) +
                  " axes, but --input gives " + std::to_string(shape.size()));
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const DeclaredAxis& axis = (*input.axes)[i];
      if (axis.size < 0 && !axis.name.empty()) named_.try_emplace(axis.name, shape[i]);
      if (axis.size < 0 && i == 0 && !usual_batch_) usual_batch_ = shape[i];
    }
  }

  void name_leading_axis(const DeclaredAxis& axis) {
    if (axis.size >= 0 || axis.name.empty() || !options_.batch) return;
    if (named_.try_emplace(axis.name, *options_.batch).second) batch_used_ = true;
  }

  /// A symbol for what the file calls `text`. Unless the user means that very name, it is unlike every other symbol.
  Expr new_symbol(const std::string& text, bool is_files_own) {
    std::string name;
    for (const char letter : text.substr(0, 64)) {
      const bool plain =
          static_cast<unsigned char>(letter) < 128 && std::isalnum(static_cast<unsigned char>(letter)) != 0;
      if (plain || letter == '_' || (!name.empty() && name.back() != '_')) name += plain ? letter : '_';
    }
    if (name.empty() || name.front() <= '9') name = "size_" + name;
    const auto is_taken = [&] {
      return (users_.contains(name) && !(is_files_own && name == text)) || made_.contains(name);
    };
    for (const std::string stem = name; is_taken();) name = stem + '_' + std::to_string(++suffix_);
    made_.insert(name);
    return symbol(name);
  }

  std::vector<Expr> complete(const DeclaredInput& input) {
    if (!input.axes)
      fail_import("input " + in_quotes(input.name) + " has no declared shape; set it with --input NAME=SHAPE");
    std::vector<Expr> shape;
    for (const DeclaredAxis& axis : *input.axes) {
      if (axis.size >= 0) {
        shape.emplace_back(axis.size);
      } else if (!axis.name.empty()) {
        if (!named_.contains(axis.name)) named_.emplace(axis.name, new_symbol(axis.name, true));
        shape.push_back(named_.at(axis.name));
      } else if (shape.empty()) {
        batch_used_ = true;
        if (options_.batch || !usual_batch_) usual_batch_ = options_.batch ? *options_.batch : new_symbol("B", false);
        shape.push_back(*usual_batch_);
      } else {
        shape.push_back(new_symbol(input.name + '_' + std::to_string(shape.size()), false));
      }
    }
    return shape;
  }

  /// With no open leading axis to fill, a batch replaces the leading size of the first input, wherever that leads.
  void overrule_fixed_batch(const Expr& batch) {
    std::optional<Expr> fixed;
    for (SymbolicShape& input : bound_.shapes) {
      if (input.shape.empty()) continue;
      if (!fixed) fixed = input.shape[0];
      if (identical(input.shape[0], *fixed)) input.shape[0] = batch;
    }
  }

  void note_uses(const SymbolicShape& input, const std::optional<std::vector<DeclaredAxis>>& axes) {
    bool as_declared = axes && std::ranges::count(options_.inputs, input.name, &SymbolicShape::name) == 0;
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      const DeclaredAxis axis = axes ? (*axes)[i] : DeclaredAxis{};
      axis_names_.insert(axis.name);
      as_declared = as_declared && input.shape[i].constant() == axis.size;
      for (const std::string& name : symbols(input.shape[i])) {
        SymbolUse& use = bound_.symbols[name];
        use.leading = use.leading && i == 0;
        if (axis.size > 0 && identical(input.shape[i], symbol(name))) use.declared = axis.size;
      }
    }
    bound_.as_declared.push_back(as_declared);
  }

  const std::vector<DeclaredInput>& declared_;
  const FormulaOptions& options_;
  std::map<std::string, Expr> named_;
  std::vector<const SymbolicShape*> given_, interior_;
  std::set<std::string> users_, made_, axis_names_;
  std::optional<Expr> usual_batch_;
  std::size_t suffix_ = 1;
  bool batch_used_ = false;
  SymbolicInputs bound_;
};

}  // namespace flopwise::detail
