#pragma once
#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/lower/declared.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail {

/// The outcome of `bind_inputs`.
struct BoundInputs {
  std::vector<Dims> shapes;                   ///< One for each declared input.
  std::vector<InputShape> interior;           ///< Given shapes whose names are not inputs: cuts, or else mistakes.
  std::map<std::string, std::int64_t> named;  ///< The size of every named axis.
  std::vector<std::string> notes;             ///< Assumptions that the report must state.
  bool overruled = false;                     ///< Whether a size that the file fixes was replaced.
};

/// Binds dynamic axes. A whole shape comes first, then an axis's name, then the batch; a leading axis that is still
/// open becomes 1, with a note. A given shape may overrule fixed sizes too, since many models run at any size.
class InputBinder {
 public:
  InputBinder(const std::vector<DeclaredInput>& declared, const ImportOptions& options)
      : declared_(declared), options_(options), given_(declared.size()) {}

  BoundInputs bind() && {
    if (options_.batch && *options_.batch < 0) fail_import("--batch must not be negative");
    match_given_shapes();
    take_named_sizes();
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (given_[i] != nullptr) learn_from(declared_[i], *given_[i]);
    for (std::size_t i = 0; i < declared_.size(); ++i)
      if (given_[i] == nullptr) name_leading_axis(declared_[i]);
    for (std::size_t i = 0; i < declared_.size(); ++i)
      bound_.shapes.push_back(given_[i] != nullptr ? *given_[i] : complete(declared_[i]));
    if (options_.batch && !batch_used_) overrule_fixed_batch();
    return std::move(bound_);
  }

 private:
  void match_given_shapes() {
    for (const InputShape& input : options_.inputs) {
      if (std::ranges::any_of(input.shape, [](std::int64_t size) { return size < 0; }))
        fail_import("--input " + dims_text(input.shape) + " has a negative size");
      if (input.name.empty()) continue;
      if (std::ranges::count(options_.inputs, input.name, &InputShape::name) > 1)
        fail_import("--input gives " + in_quotes(input.name) + " twice");
      const auto found = std::ranges::find(declared_, input.name, &DeclaredInput::name);
      if (found == declared_.end())
        bound_.interior.push_back(input);
      else
        given_[static_cast<std::size_t>(found - declared_.begin())] = &input.shape;
    }
    for (const InputShape& input : options_.inputs) {
      if (!input.name.empty()) continue;
      const auto free = std::ranges::find(given_, nullptr);
      if (free == given_.end())
        fail_import("--input gives more shapes than the model has inputs (" + std::to_string(declared_.size()) + ")");
      *free = &input.shape;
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
      if (axis.size < 0 && i == 0 && !given_batch_) given_batch_ = shape[i];
    }
    if (overruled) note_overruled(input, shape);
  }

  /// Named leading axes are settled before the rest, because the same name may recur further in, as in a recurrent
  /// state.
  void name_leading_axis(const DeclaredInput& input) {
    if (!input.axes || input.axes->empty()) return;
    const DeclaredAxis& axis = input.axes->front();
    if (axis.size < 0 && !axis.name.empty() && !bound_.named.contains(axis.name))
      bound_.named[axis.name] = leading_size("axis " + in_quotes(axis.name), std::nullopt);
  }

  std::int64_t leading_size(const std::string& what, std::optional<std::int64_t> usual) {
    batch_used_ = true;
    if (options_.batch) return *options_.batch;
    bound_.notes.push_back(what + " is dynamic and was taken as " + std::to_string(usual.value_or(1)) +
                           "; set it with --batch");
    return usual.value_or(1);
  }

  Dims complete(const DeclaredInput& input) {
    const std::string name = in_quotes(input.name), flag = "--input " + name.substr(1, name.size() - 2) + "=SHAPE";
    if (!input.axes) fail_import("input " + name + " has no declared shape; set it with " + flag);
    Dims shape;
    for (const DeclaredAxis& axis : *input.axes) {
      if (axis.size >= 0) {
        shape.push_back(axis.size);
      } else if (const auto named = bound_.named.find(axis.name); named != bound_.named.end()) {
        shape.push_back(named->second);
      } else if (shape.empty()) {
        shape.push_back(leading_size("the leading axis of input " + name, given_batch_));
      } else {
        const std::string label = in_quotes(axis.name), dim = label.substr(1, label.size() - 2);
        fail_import("axis " + (axis.name.empty() ? std::to_string(shape.size()) : label) + " of input " + name + " (" +
                    declared_text(input) + ") is dynamic; set it with " +
                    (axis.name.empty() ? "" : "--dim " + dim + "=N or ") + flag);
      }
    }
    return shape;
  }

  /// With no dynamic leading axis to fill, a batch can only mean to replace the fixed one: that of the first input.
  void overrule_fixed_batch() {
    std::optional<std::int64_t> fixed;
    for (std::size_t i = 0; i < declared_.size(); ++i) {
      Dims& shape = bound_.shapes[i];
      if (shape.empty()) continue;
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
    bound_.notes.push_back("input " + in_quotes(input.name) + " is declared as " + declared_text(input) +
                           " and was counted as " + dims_text(shape));
  }

  static std::string declared_text(const DeclaredInput& input) {
    Dims sizes;
    if (input.axes)
      for (const DeclaredAxis& axis : *input.axes) sizes.push_back(axis.size);
    return dims_text(sizes);
  }

  const std::vector<DeclaredInput>& declared_;
  const ImportOptions& options_;
  std::vector<const Dims*> given_;
  std::optional<std::int64_t> given_batch_;
  bool batch_used_ = false;
  BoundInputs bound_;
};

/// Refuses a `--dim` that names no axis of the `declared` inputs, nor one of the `other_names` in the file.
inline void check_dim_names(const std::vector<DeclaredInput>& declared, const ImportOptions& options,
                            std::vector<std::string> other_names = {}) {
  if (options.dims.empty()) return;
  std::string listed;
  for (const DeclaredInput& input : declared)
    for (const DeclaredAxis& axis : input.axes.value_or(std::vector<DeclaredAxis>{})) {
      if (axis.name.empty()) continue;
      if (listed.find(in_quotes(axis.name)) == std::string::npos)
        listed += (listed.empty() ? "" : ", ") + in_quotes(axis.name);
      other_names.push_back(axis.name);
    }
  for (const auto& [name, size] : options.dims)
    if (std::ranges::find(other_names, name) == other_names.end())
      fail_import("--dim " + in_quotes(name) + " names no axis of the model, " +
                  (listed.empty() ? "whose inputs have no named axes" : "whose inputs have " + listed));
}

/// The shapes of a file's inputs under `options`; see `InputBinder`.
inline BoundInputs bind_inputs(const std::vector<DeclaredInput>& declared, const ImportOptions& options) {
  return InputBinder(declared, options).bind();
}

}  // namespace flopwise::detail
