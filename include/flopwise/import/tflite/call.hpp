// One operator of a TensorFlow Lite file, as its mapping sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/lower/call_steps.hpp"
#include "flopwise/import/lower/stand_in_steps.hpp"
#include "flopwise/import/tflite/file.hpp"

namespace flopwise::detail::tflite {

using namespace steps;

/// A complex tensor is a sequence of its two parts, and text is a handle. The caller casts each result to the type that
/// the file stores for it, and makes all nodes of a mapping one kernel, so a mapping need not care for either.
struct Call {
  Lowering& lowering;
  const Subgraph& subgraph;
  const Operator& op;
  const Table& options;  ///< Those of `op`.
  const Values& in;      ///< With no tensor for an optional input that was left out.
  const File* file = nullptr;

  [[nodiscard]] bool has(std::size_t i) const { return i < in.size() && in[i]; }
  /// An input of any kind.
  [[nodiscard]] const Value& any(std::size_t i) const {
    if (!has(i)) fail_import("it lacks input " + std::to_string(i));
    return in[i];
  }
  [[nodiscard]] const Value& operator[](std::size_t i) const {
    if (!is_tensor(any(i))) throw Uncountable("input " + std::to_string(i) + " is not a tensor of real numbers");
    return in[i];
  }
  /// No tensor if the input was left out.
  [[nodiscard]] Value optional(std::size_t i) const { return has(i) ? (*this)[i] : Value{}; }
  /// All inputs, of which there is at least one.
  [[nodiscard]] Values tensors() const {
    Values values{(*this)[0]};
    for (std::size_t i = 1; i < in.size(); ++i) values.push_back((*this)[i]);
    return values;
  }
  /// Input `i`, which is required to have from `least` to `most` axes.
  [[nodiscard]] const Value& ranked(std::size_t i, std::size_t least, std::size_t most) const {
    const Value& x = (*this)[i];
    if (x.rank() < least || x.rank() > most)
      fail_import("input " + std::to_string(i) + " (" + shape_text(x) + ") has the wrong number of axes");
    return x;
  }

  /// The values of input `i`, which are required to be `count` if that is given.
  [[nodiscard]] Lengths sizes(std::size_t i, std::optional<std::size_t> count = {}) const {
    return input_lengths(*this, i, count);
  }
  [[nodiscard]] Length size(std::size_t i) const { return sizes(i, 1)[0]; }
  /// The same as plain numbers, which no formula can vary.
  [[nodiscard]] Dims integers(std::size_t i, std::optional<std::size_t> count = {}) const {
    return sizes(i, count).fixed();
  }
  [[nodiscard]] Dim integer(std::size_t i) const { return integers(i, 1)[0]; }

  /// What the file stores of an input or an output. Its type is right, but its shape may not be.
  [[nodiscard]] const Tensor& input(std::size_t i) const { return listed_tensor(op.inputs, i, "input"); }
  [[nodiscard]] const Tensor& output(std::size_t i = 0) const { return listed_tensor(op.outputs, i, "output"); }
  [[nodiscard]] ElementType output_type(std::size_t i = 0) const {
    const auto type = element_type(output(i).type);
    if (!type) throw Uncountable("its result's element type is not a real number's");
    return *type;
  }

  [[nodiscard]] Value apply(const AnyOp& library_op, const Values& inputs) const {
    return lowering.apply(library_op, inputs);
  }

  /// `x` after the activation that a field of the options names.
  [[nodiscard]] Value activated(const Value& x, int field) const {
    switch (const auto code = options.scalar<std::uint8_t>(field)) {
      case 0: return x;
      case 1: return unary(Unary::relu, x);
      case 2: return unary(Unary::clip, x, -1, 1);
      case 3: return unary(Unary::relu6, x);
      case 4: return unary(Unary::tanh, x);
      default: throw Uncountable("its fused activation " + std::to_string(code) + " is not supported");
    }
  }

 private:
  [[nodiscard]] const Tensor& listed_tensor(const Dims& list, std::size_t i, const char* noun) const {
    if (i >= list.size() || list[i] == absent) fail_import("it lacks " + std::string(noun) + ' ' + std::to_string(i));
    return subgraph.tensor(list[i]);
  }
};

/// A row of the table of ops.
struct Rule {
  std::string_view ops;  ///< Their names, between spaces.
  Values (*lower)(const Call&);
};

}  // namespace flopwise::detail::tflite
