// Gives the inputs of a file their shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/lower/axis_sums.hpp"
#include "flopwise/import/lower/declared.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/lower/sizes.hpp"
#include "flopwise/import/lower/symbols.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail {

/// A batch other than the one that a file was exported at.
struct BatchChange {
  std::int64_t declared = 1, counted = 1;
  bool is_fixed = false;         ///< If not, the file leaves the batch open, and `declared` is 1.
  bool is_surely_batch = false;  ///< If not, the leading axis may be a length.
  std::vector<Dims> shapes{};    ///< Those of `ImportOptions::inputs`, at the declared batch.
  std::set<std::string> axes{};  ///< The names of the leading axes.

  /// The same options at the declared batch.
  [[nodiscard]] ImportOptions undone(ImportOptions options) const {
    if (options.batch == counted) options.batch = declared;
    for (std::size_t i = 0; i < std::min(shapes.size(), options.inputs.size()); ++i)
      options.inputs[i].shape = shapes[i];
    for (auto& [name, size] : options.dims)
      if (size == counted && axes.contains(name)) size = declared;
    return options;
  }
};

/// The outcome of `bind_inputs`.
struct BoundInputs {
  std::vector<Dims> shapes;                   ///< One for each declared input.
  std::vector<InputShape> interior;           ///< Given shapes whose names are not inputs: cuts, or else mistakes.
  std::map<std::string, std::int64_t> named;  ///< The size of every named axis.
  std::set<std::string> examples;             ///< The named axes that were left at their `example`.
  std::vector<std::string> notes;             ///< Assumptions that the report must state.
  bool overruled = false;                     ///< Whether a size that the file fixes was replaced.
  std::optional<BatchChange> batch_change;    ///< For `with_batch_checked`.
};

/// Binds dynamic axes. A whole shape comes first, then an axis's name, then the batch; a leading axis that is still
/// open becomes 1, with a note. A given shape may overrule fixed sizes too, since many models run at any size.
class InputBinder {
 public:
  InputBinder(const std::vector<DeclaredInput>& declared, const ImportOptions& options)
      : declared_(declared), options_(options), given_(declared.size()), targets_(options.inputs.size()) {}

  BoundInputs bind() && {
    if (options_.batch && *options_.batch < 0) fail_import("--batch must not be negative");
    match_given_shapes();
    take_shapes_of_values();
    take_named_sizes();
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (given_[i] != nullptr) learn_from(declared_[i], *given_[i]);
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (given_[i] == nullptr) name_leading_axis(declared_[i]);
    add_up_named_sums();
    for (std::size_t i = 0; i < declared_.size(); ++i)
      bound_.shapes.push_back(given_[i] != nullptr ? *given_[i] : complete(declared_[i]));
    refuse_open_axes();
    if (options_.batch && !batch_used_) overrule_fixed_batch();
    find_batch_change();
    merge_notes();
    return std::move(bound_);
  }

 private:
  void match_given_shapes() {
    if (options_.inputs.empty()) return;
    std::unordered_map<std::string_view, std::size_t> positions;
    for (std::size_t i = 0; i < declared_.size(); ++i) positions.emplace(declared_[i].name, i);
    const auto match = [&](std::size_t option, std::size_t input) {
      given_[input] = &options_.inputs[option].shape;
      targets_[option] = &declared_[input];
    };
    std::set<std::string_view> seen;
    for (std::size_t i = 0; i < options_.inputs.size(); ++i) {
      const InputShape& input = options_.inputs[i];
      if (std::ranges::any_of(input.shape, [](std::int64_t size) { return size < 0; }))
        fail_import("--input " + dims_text(input.shape) + " has a negative size");
      if (input.name.empty()) continue;
      if (!seen.insert(input.name).second) fail_import("--input gives " + in_quotes(input.name) + " twice");
      if (const auto found = positions.find(input.name); found != positions.end())
        match(i, found->second);
      else
        bound_.interior.push_back(input);
    }
    for (std::size_t i = 0, free = 0; i < options_.inputs.size(); ++i) {
      if (!options_.inputs[i].name.empty()) continue;
      while (free < given_.size() && given_[free] != nullptr) ++free;
      if (free == given_.size())
        fail_import("--input gives more shapes than the model has inputs (" + std::to_string(declared_.size()) + ")");
      match(i, free);
    }
  }

  /// The number of the values that `--value` gives is the shape of an input without one, or its only open size.
  void take_shapes_of_values() {
    for (std::size_t i = 0; i < declared_.size() && !options_.values.empty(); ++i) {
      const auto values = options_.values.find(declared_[i].name);
      if (values == options_.values.end() || given_[i] != nullptr) continue;
      const std::int64_t count = std::ssize(values->second);
      Dims shape = declared_[i].axes ? sizes_of(declared_[i]) : count == 1 ? Dims{} : Dims{-1};
      const auto open = std::ranges::count(shape, -1);
      if (declared_[i].axes && (open != 1 || std::ranges::count(shape, 1) + 1 != std::ssize(shape))) continue;
      std::ranges::replace(shape, -1, count);
      given_[i] = &(shapes_of_values_[i] = std::move(shape));
    }
  }

  void take_named_sizes() {
    for (const auto& [name, size] : options_.dims) {
      if (size < 0) fail_import("--dim " + in_quotes(name) + " must not be negative");
      bound_.named[name] = size;
    }
  }

  void learn_from(const DeclaredInput& input, const Dims& shape) {
    if (!input.axes) return;
    if (input.axes->size() != shape.size())
      fail_import("input " + in_quotes(input.name) + " has " + std::to_string(input.axes->size()) + " axes (" +
                  declared_text(input) + "), but --input gives " + dims_text(shape));
    bool overruled = false;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const DeclaredAxis& axis = (*input.axes)[i];
      overruled = overruled || (axis.size >= 0 && axis.size != shape[i]);
      if (axis.size < 0 && !axis.name.empty()) bound_.named.try_emplace(axis.name, shape[i]);
      if (axis.size < 0 && i == 0 && !given_batch_ && !options_.values.contains(input.name)) given_batch_ = shape[i];
    }
    if (overruled) note_overruled(input, shape);
  }

  /// Named leading axes are settled before the rest, because the same name may recur further in, as in a recurrent
  /// state.
  void name_leading_axis(const DeclaredInput& input) {
    if (!input.axes || input.axes->empty()) return;
    const DeclaredAxis& axis = input.axes->front();
    if (axis.example && !options_.batch) return;
    if (axis.size < 0 && !axis.name.empty() && !bound_.named.contains(axis.name))
      bound_.named[axis.name] = leading_size("axis " + in_quotes(axis.name), std::nullopt);
  }

  /// An open axis that is named by a sum of other axes follows from them. While one of those is open, the error asks
  /// for that one alone.
  void add_up_named_sums() {
    std::set<std::string_view> plain, sums;
    for (const DeclaredInput& input : declared_)
      for (std::size_t i = 0; input.axes && i < input.axes->size(); ++i) {
        const std::string& name = (*input.axes)[i].name;
        if ((*input.axes)[i].size < 0 && !name.empty())
          (name.find('+') == std::string::npos ? plain : sums).insert(name);
      }
    std::size_t noted = 0;
    for (const std::string_view name : sums) {
      const std::optional<AxisSum> sum = bound_.named.contains(std::string(name)) ? std::nullopt : axis_sum(name);
      if (!sum || !std::ranges::all_of(sum->axes, [&](const std::string& axis) { return plain.contains(axis); }))
        continue;
      if (!std::ranges::all_of(sum->axes, [&](const std::string& axis) { return bound_.named.contains(axis); })) {
        open_names_.emplace(name);
        continue;
      }
      std::int64_t size = sum->number;
      for (const std::string& axis : sum->axes) size = plus(size, bound_.named.at(axis));
      bound_.named.emplace(name, size);
      // Some exporters write "+ 1" for any number of new tokens.
      if (sum->number != 0 && noted++ < most_notes)
        bound_.notes.push_back("axis " + in_quotes(name) + " was taken as " + std::to_string(size) +
                               ", as its name says; set it with " + flag_text("--dim", name, "N"));
    }
  }

  std::int64_t leading_size(const std::string& what, std::optional<std::int64_t> usual) {
    batch_used_ = true;
    if (options_.batch) return *options_.batch;
    if (assumed_++ < most_notes)
      bound_.notes.push_back(what + " is dynamic and was taken as " + std::to_string(usual.value_or(1)) +
                             "; set it with --batch");
    return usual.value_or(1);
  }

  /// A size that stays open is -1, and is kept for `refuse_open_axes`.
  Dims complete(const DeclaredInput& input) {
    const std::string name = in_quotes(input.name);
    if (!input.axes) {
      open_.push_back("input " + name + " has no declared shape");
      flags_.push_back(flag_text("--input", input.name, "SHAPE"));
      return {};
    }
    Dims shape;
    std::vector<std::string> labels, names;
    for (const DeclaredAxis& axis : *input.axes) {
      if (axis.size >= 0) {
        shape.push_back(axis.size);
      } else if (const auto named = bound_.named.find(axis.name); named != bound_.named.end()) {
        shape.push_back(named->second);
      } else if (axis.example) {
        shape.push_back(bound_.named[axis.name] = *axis.example);
        bound_.examples.insert(axis.name);
      } else if (shape.empty()) {
        shape.push_back(leading_size("the leading axis of input " + name, given_batch_));
      } else {
        if (!open_names_.contains(axis.name)) {
          labels.push_back(axis.name.empty() ? std::to_string(shape.size()) : in_quotes(axis.name));
          if (!axis.name.empty()) names.push_back(*open_names_.insert(axis.name).first);
        }
        shape.push_back(-1);
      }
    }
    if (labels.empty()) return shape;
    open_.push_back((labels.size() == 1 ? "axis " : "axes ") + listed(labels, ", ") + " of input " + name + " (" +
                    declared_text(input) + (labels.size() == 1 ? ") is dynamic" : ") are dynamic"));
    const bool all_named = names.size() == labels.size();
    if (!all_named) flags_.push_back(input_flag(input.name, shape));
    for (std::size_t i = 0; all_named && i < names.size(); ++i) flags_.push_back(flag_text("--dim", names[i], "N"));
    if (open_.size() == 1 && labels.size() == 1)
      only_remedy_ = (all_named ? flags_[0] + " or " : "") + flag_text("--input", input.name, "SHAPE") + " of " +
                     axes_text(shape.size()) + ", as in " + input_flag(input.name, shape);
    return shape;
  }

  /// One error names them all, so that one more run is enough.
  void refuse_open_axes() const {
    if (open_.empty()) return;
    if (open_.size() == 1 && !only_remedy_.empty()) fail_import(open_[0] + "; set it with " + only_remedy_);
    fail_import(listed(open_, "; ") + (flags_.size() == 1 ? "; set it with " : "; set them with ") +
                listed(flags_, " "));
  }

  /// The first leading axis that is not what the file fixes tells the change. Without one, the first open one does.
  void find_batch_change() {
    std::optional<BatchChange>& change = bound_.batch_change;
    for (std::size_t i = 0; i < declared_.size() && !(change && change->is_fixed); ++i) {
      if (bound_.shapes[i].empty() || !declared_[i].axes) continue;
      const std::int64_t declared = declared_[i].axes->front().size, counted = bound_.shapes[i][0];
      if (declared > 0 && counted > 0 && declared != counted)
        change = {declared, counted, true, declared == 1 || options_.batch == counted};
      else if (declared < 0 && counted > 1 && !change)
        change = {1, counted};
    }
    if (!change) return;
    for (const DeclaredInput& input : declared_)
      if (input.axes && !input.axes->empty() && !input.axes->front().name.empty())
        change->axes.insert(input.axes->front().name);
    for (std::size_t i = 0; i < options_.inputs.size(); ++i) {
      Dims& shape = change->shapes.emplace_back(options_.inputs[i].shape);
      const DeclaredInput* input = targets_[i];
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const DeclaredAxis was = input != nullptr && input->axes ? (*input->axes)[axis] : DeclaredAxis{};
        const bool is_batch =
            was.size < 0 ? axis == 0 || change->axes.contains(was.name) : was.size == change->declared;
        if (is_batch && shape[axis] == change->counted) shape[axis] = change->declared;
      }
    }
  }

  void merge_notes() {
    if (assumed_ > most_notes)
      bound_.notes.push_back(std::to_string(assumed_ - most_notes) +
                             " more leading axes are dynamic and were taken so");
    if (overruled_ > most_notes)
      bound_.notes.push_back(std::to_string(overruled_ - most_notes) + " more inputs were not counted as declared");
  }

  /// With no dynamic leading axis to fill, a batch can only mean to replace the fixed one: that of the first input.
  void overrule_fixed_batch() {
    std::optional<std::int64_t> fixed;
    for (std::size_t i = 0; i < declared_.size(); ++i) {
      Dims& shape = bound_.shapes[i];
      if (shape.empty() || options_.values.contains(declared_[i].name)) continue;
      if (!fixed) fixed = shape[0];
      if (shape[0] != *fixed || shape[0] == *options_.batch) continue;
      if (given_[i] != nullptr || (*declared_[i].axes)[0].size < 0)
        fail_import("--batch " + std::to_string(*options_.batch) + " contradicts the shape " + dims_text(shape) +
                    " given to input " + in_quotes(declared_[i].name));
      shape[0] = *options_.batch;
      note_overruled(declared_[i], shape);
    }
  }

  void note_overruled(const DeclaredInput& input, const Dims& shape) {
    bound_.overruled = true;
    if (overruled_++ < most_notes)
      bound_.notes.push_back("input " + in_quotes(input.name) + " is declared as " + declared_text(input) +
                             " and was counted as " + dims_text(shape));
  }

  static Dims sizes_of(const DeclaredInput& input) {
    Dims sizes;
    if (input.axes)
      for (const DeclaredAxis& axis : *input.axes) sizes.push_back(std::max<std::int64_t>(axis.size, -1));
    return sizes;
  }
  static std::string declared_text(const DeclaredInput& input) { return dims_text(sizes_of(input)); }

  static constexpr std::size_t most_notes = 8;  ///< Of one kind. One more counts the rest.

  const std::vector<DeclaredInput>& declared_;
  const ImportOptions& options_;
  std::vector<const Dims*> given_;
  std::vector<const DeclaredInput*> targets_;  ///< The input that each `--input` is for, or null.
  std::map<std::size_t, Dims> shapes_of_values_;
  std::vector<std::string> open_, flags_;  ///< What is still open, and what would set it.
  std::set<std::string> open_names_;
  std::string only_remedy_;
  std::size_t assumed_ = 0, overruled_ = 0;
  std::optional<std::int64_t> given_batch_;
  bool batch_used_ = false;
  BoundInputs bound_;
};

/// Refuses a `--dim` that names no axis of the `declared` inputs, nor one of the `other_names` in the file.
inline void check_dim_names(const std::vector<DeclaredInput>& declared, const ImportOptions& options,
                            const std::vector<std::string>& other_names = {}) {
  if (options.dims.empty()) return;
  std::set<std::string> names;
  std::vector<std::string> quoted;
  for (const DeclaredInput& input : declared)
    for (const DeclaredAxis& axis : input.axes.value_or(std::vector<DeclaredAxis>{}))
      if (!axis.name.empty() && names.insert(axis.name).second) quoted.push_back(in_quotes(axis.name));
  names.insert(other_names.begin(), other_names.end());
  for (const auto& [name, size] : options.dims)
    if (!names.contains(name))
      fail_import("--dim " + in_quotes(name) + " names no axis of the model, " +
                  (quoted.empty() ? "whose inputs have no named axes" : "whose inputs have " + listed(quoted, ", ")));
}

/// The shapes of a file's inputs under `options`; see `InputBinder`.
inline BoundInputs bind_inputs(const std::vector<DeclaredInput>& declared, const ImportOptions& options) {
  if (options.symbols != nullptr) options.symbols->declare(declared, options.inputs);
  return InputBinder(declared, options).bind();
}

}  // namespace flopwise::detail
