// One TensorFlow node, as its mapping sees it: its attributes and its inputs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/call_steps.hpp"
#include "flopwise/import/lower/slicing_steps.hpp"
#include "flopwise/import/tensorflow/kinds.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise::detail::tf {

struct Call {
  Lowering& lowering;
  const NodeDef& def;
  const Values& in;
  bool recorded_shapes_hold = false;  ///< The inputs are ones that the file's `_output_shapes` were inferred for.
  const Dims* given_shape = nullptr;  ///< What `--input` says of its first output.
  bool doubtful = false;              ///< No rule for its shapes is to be trusted.

  [[nodiscard]] const Value& any(std::size_t i) const {
    if (i >= in.size()) fail_import("it has only " + std::to_string(in.size()) + " inputs");
    return in[i];
  }
  [[nodiscard]] const Value& operator[](std::size_t i) const {
    if (!is_tensor(any(i))) throw Uncountable("input " + std::to_string(i) + " is not a tensor of numbers");
    return in[i];
  }
  /// The inputs from `first` on, without the last `but`.
  [[nodiscard]] Values tensors(std::size_t first = 0, std::size_t but = 0) const {
    Values values{(*this)[first]};
    for (std::size_t i = first + 1; i + but < in.size(); ++i) values.push_back((*this)[i]);
    return values;
  }
  /// The values of input `i`, which are required to be `count` if that is given.
  [[nodiscard]] Lengths sizes(std::size_t i, std::optional<std::size_t> count = {}) const {
    return input_lengths(*this, i, count);
  }
  [[nodiscard]] Length size(std::size_t i) const { return sizes(i, 1)[0]; }
  [[nodiscard]] std::optional<Length> size_if_known(std::size_t i) const {
    return (*this)[i].has_values() ? std::optional(size(i)) : std::nullopt;
  }
  /// The same as plain numbers, which no formula can vary.
  [[nodiscard]] Dims integers(std::size_t i, std::optional<std::size_t> count = {}) const {
    return sizes(i, count).fixed();
  }
  [[nodiscard]] Dim integer(std::size_t i) const { return integers(i, 1)[0]; }
  [[nodiscard]] std::optional<Dim> integer_if_known(std::size_t i) const {
    return (*this)[i].has_values() ? std::optional(integer(i)) : std::nullopt;
  }
  /// The value of an input that matters only to the executor; 0 if it is not one known number.
  [[nodiscard]] double level(std::size_t i) const { return i < in.size() ? level_of(in[i]) : 0; }
  /// The shape of input `i`, which is required to have from `least` to `most` axes.
  [[nodiscard]] Lengths shape(std::size_t i, std::size_t least = 0, std::size_t most = max_rank) const {
    const Value& x = (*this)[i];
    if (x.rank() < least || x.rank() > most)
      fail_import("input " + std::to_string(i) + " (" + shape_text(x) + ") has the wrong number of axes");
    return x.lengths();
  }
  [[nodiscard]] Dims dims(std::size_t i, std::size_t least = 0, std::size_t most = max_rank) const {
    return shape(i, least, most).fixed();
  }
  [[nodiscard]] ElementType type(std::string_view attribute, std::int64_t otherwise = dt_float) const {
    const auto found = element_type(def.data_type(attribute, otherwise));
    if (!found) throw Uncountable("its element type is not a real number's");
    return *found;
  }
  [[nodiscard]] bool channels_first() const { return def.text("data_format").starts_with("NC"); }
  [[nodiscard]] Layout layout() const { return channels_first() ? Layout::channels_first : Layout::channels_last; }

  [[nodiscard]] Value apply(const AnyOp& op, const Values& inputs, const Values& weights = {}) const {
    return lowering.apply_all(op, inputs, weights)[0];
  }
  /// A folded list of integers that was worked out from the inputs, of the type of the first.
  [[nodiscard]] Value list(Dims values) const {
    return lowering.folded(in, Constant::list(std::move(values)), (*this)[0].type());
  }
};

/// For each output, its shape if its rank is known. A size that is not known is negative.
using OutputShapes = std::vector<std::optional<Dims>>;

/// The shape of input `i`, be it of numbers or of text, with at least that many axes.
inline Dims shape_of(const Call& c, std::size_t i, std::size_t least = 0) {
  const Value tensor = shaped_like(c.any(i));
  if (!tensor || tensor.rank() < least) throw Uncountable("the shape of an input is not known");
  return tensor.dims();
}

/// A row of the table of ops.
struct Rule {
  std::string_view ops;  ///< Their names, between spaces.
  Values (*lower)(const Call&);
};

}  // namespace flopwise::detail::tf
