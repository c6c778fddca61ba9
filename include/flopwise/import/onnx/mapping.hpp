// What a mapping of an ONNX op sees, be it the library's or a user's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/value.hpp"
#include "flopwise/import/onnx/file.hpp"

namespace flopwise {
namespace detail::onnx {

class Frame;

// All that needs the whole of `Lowering`. node.hpp defines them.
template <class = void>
std::vector<Dim> known_integers(const ImportedTensor& tensor);
template <class = void>
std::vector<ImportedTensor> add_op(Lowering& lowering, const AnyOp& op, const std::vector<ImportedTensor>& inputs,
                                   const std::vector<ImportedTensor>& weights);

}  // namespace detail::onnx

/// One node of an ONNX file, as a mapping sees it. The mapping reads its inputs and attributes, applies library ops,
/// and sets its outputs. The shapes of all inputs are known, or the mapping is not called.
class OnnxNode {
 public:
  /// What the importer knows about a node. Not part of the interface.
  struct Context {
    const detail::onnx::FileNode& node;
    std::span<const detail::onnx::Attribute> attributes;
    std::int64_t opset;
    detail::Lowering& lowering;
    detail::onnx::Frame& frame;
    std::vector<ImportedTensor> inputs, outputs;
    const detail::Dims* given_shape;  ///< The first output's, if `--input` supplies it.
    bool took_given_shape = false;
    std::uint64_t read_attributes = 0;  ///< A bit for each of the first 64. No op has that many.

    void mark_read(std::size_t index) { read_attributes |= index < 64 ? std::uint64_t{1} << index : 0; }
    [[nodiscard]] bool was_read(std::size_t index) const { return index < 64 && (read_attributes >> index & 1U) != 0; }
  };
  explicit OnnxNode(Context& context) : context_(context) {}
  [[nodiscard]] Context& context() const { return context_; }

  /// The op type, such as "Conv".
  [[nodiscard]] std::string_view op() const { return context_.node.op; }
  /// The version of the operator set of the op's domain.
  [[nodiscard]] std::int64_t opset() const { return context_.opset; }

  /// All inputs, with an empty handle for an optional one that is left out.
  [[nodiscard]] const std::vector<ImportedTensor>& inputs() const { return context_.inputs; }
  [[nodiscard]] bool has_input(std::size_t index) const { return index < inputs().size() && inputs()[index]; }
  /// An input that must be there.
  [[nodiscard]] const ImportedTensor& input(std::size_t index) const {
    if (!has_input(index)) detail::fail_import("input " + std::to_string(index) + " is missing");
    return inputs()[index];
  }
  /// An optional input, or an empty handle.
  [[nodiscard]] ImportedTensor optional_input(std::size_t index) const {
    return has_input(index) ? inputs()[index] : ImportedTensor{};
  }
  /// The values of an input such as a shape or a list of axes. If they depend on data, the node is left uncounted.
  [[nodiscard]] std::vector<Dim> input_integers(std::size_t index) const {
    return detail::onnx::known_integers(input(index));
  }

  /// The attribute of that name, if the node has it.
  [[nodiscard]] const detail::onnx::Attribute* find(std::string_view name) const {
    for (std::size_t i = 0; i < context_.attributes.size(); ++i)
      if (context_.attributes[i].name == name) {
        context_.mark_read(i);
        return &context_.attributes[i];
      }
    return nullptr;
  }
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  /// An integer attribute. Without a fallback it must be there.
  [[nodiscard]] Dim integer(std::string_view name, std::optional<Dim> fallback = {}) const {
    const auto* found = find(name);
    if (found == nullptr && fallback) return *fallback;
    if (found == nullptr || found->integers.size() != 1) refuse_attribute(name, "an integer");
    return found->integers[0];
  }
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  [[nodiscard]] double real(std::string_view name, double fallback) const {
    const auto* found = find(name);
    if (found != nullptr && found->reals.size() != 1) refuse_attribute(name, "a float");
    return found != nullptr ? found->reals[0] : fallback;
  }
  [[nodiscard]] std::string_view text(std::string_view name, std::string_view fallback = {}) const {
    const auto* found = find(name);
    if (found != nullptr && found->strings.size() != 1) refuse_attribute(name, "a string");
    return found != nullptr ? found->strings[0] : fallback;
  }
  [[nodiscard]] std::vector<Dim> integers(std::string_view name, std::vector<Dim> fallback = {}) const {
    const auto* found = find(name);
    if (found != nullptr) return found->integers;
    return fallback;
  }

  /// Adds a library op, or one's own, to the graph and gives its first output. `weights` fill the op's weight slots,
  /// in the order in which it declares them.
  ImportedTensor apply(const AnyOp& op, const std::vector<ImportedTensor>& inputs,
                       const std::vector<ImportedTensor>& weights = {}) const {
    return apply_all(op, inputs, weights).at(0);
  }
  /// The same, giving all outputs.
  std::vector<ImportedTensor> apply_all(const AnyOp& op, const std::vector<ImportedTensor>& inputs,
                                        const std::vector<ImportedTensor>& weights = {}) const {
    return detail::onnx::add_op(context_.lowering, op, inputs, weights);
  }

  [[nodiscard]] std::size_t output_count() const { return context_.outputs.size(); }
  /// Whether the file names that output.
  [[nodiscard]] bool wants(std::size_t index) const {
    return index < output_count() && !context_.node.outputs[index].empty();
  }
  /// Sets an output. One that the file does not name is dropped.
  void output(std::size_t index, ImportedTensor value) const {
    if (index < output_count()) context_.outputs[index] = std::move(value);
  }
  /// Sets the first output.
  void output(ImportedTensor value) const { output(0, std::move(value)); }

  /// Leaves the node uncounted, for a reason that the report shows.
  [[noreturn]] static void give_up(const std::string& reason) { throw detail::Uncountable(reason); }

 private:
  [[noreturn]] static void refuse_attribute(std::string_view name, const char* kind) {
    detail::fail_import("attribute " + detail::in_quotes(name) + " must be " + kind);
  }

  Context& context_;
};

/// Mappings for one's own ONNX ops, by `DOMAIN.OP`, or by `OP` in the standard domain. They take precedence over the
/// library's mappings and over the file's functions. An attribute that one of them does not read is ignored.
using OnnxMappings = std::map<std::string, std::function<void(OnnxNode&)>, std::less<>>;

}  // namespace flopwise
