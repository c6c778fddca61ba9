// The tensors that no op makes: constants and variables. Their values are read only if a shape or the executor asks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwise/import/lower/encoding.hpp"
#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/tflite/buffer_uses.hpp"

namespace flopwise::detail::tflite {

/// A file, with all that does not depend on the options. The graph holds on to `owner`, which keeps the bytes alive.
struct Model {
  Model(std::string_view bytes, std::shared_ptr<const void> keeper, const ImportLimits& limits)
      : owner(std::move(keeper)), file(bytes, limits), outlines(outlines_of(file)), uses(file, outlines) {}

  std::shared_ptr<const void> owner;
  File file;
  std::vector<Outline> outlines;
  BufferUses uses;
};

inline bool has_scale(const Tensor& tensor) { return !tensor.quantization.bytes<float>(2).empty(); }

/// Whether the library's ops would take its values for other numbers than they stand for, or lack them.
inline bool hides_values(const Tensor& tensor) {
  const auto type = element_type(tensor.type);
  if (!type) return is_constant(tensor);
  return (!is_float(*type) && has_scale(tensor)) || tensor.sparsity || is_external(tensor);
}

/// The type of the two parts of a complex tensor. Nothing for any other.
inline std::optional<ElementType> part_type(TensorType type) {
  if (type != TensorType::complex64 && type != TensorType::complex128) return std::nullopt;
  return type == TensorType::complex64 ? ElementType::float32 : ElementType::float64;
}

/// A value for a tensor of any type. `make` is given a name and an element type: twice if the tensor is complex.
Value of_stored_type(Lowering& lowering, const Tensor& tensor, const Dims& shape, const auto& make) {
  using enum TensorType;
  if (const auto type = element_type(tensor.type)) return make(tensor.name, *type);
  if (tensor.type == string) return steps::text_value(lowering, shape);
  if (tensor.type == resource || tensor.type == variant) return lowering.handle();
  const std::optional<ElementType> part = part_type(tensor.type);
  if (!part)
    return lowering.unknown(tensor.name, "the element type of " + in_quotes(tensor.name) + " (" +
                                             (tensor.type == int2 ? "INT2" : std::to_string(int(tensor.type))) +
                                             ") is not supported");
  return steps::complex_value({make(tensor.name + ".real", *part), make(tensor.name + ".imag", *part)});
}

class StoredTensors {
 public:
  StoredTensors(const Model& model, Lowering& lowering) : model_(model), lowering_(lowering) {}

  /// No tensor for one that an op must make.
  Value find(const Tensor& tensor) {
    const bool empty = std::ranges::count(tensor.shape, 0) > 0;
    if (!tensor.variable && tensor.data.empty() && !is_external(tensor) && !empty) return {};
    Value& known = lowering_.remembered(&tensor);
    // The library has no type of two bits, but can be told the bytes of a weight.
    if (!known && tensor.type == TensorType::int2 && !tensor.variable) known = shared(tensor, ElementType::int4);
    if (!known)
      known = of_stored_type(lowering_, tensor, tensor.shape, [&](const std::string& name, ElementType type) {
        if (tensor.variable) return lowering_.stored(name, tensor.shape, type, Role::state);
        return element_type(tensor.type) ? shared(tensor, type)
                                         : lowering_.stored(name, tensor.shape, type, Role::buffer);
      });
    return known;
  }

  /// A filter is handed to the executor with its axes in another order. That is wrong for a reader of another kind.
  bool has_other_readers(const Tensor& tensor, std::string_view op) {
    if (!is_constant(tensor) || model_.uses.of(tensor) != BufferUse::layer) return false;
    const std::pair<std::string_view, Dims> reader{op.find("CONV") != std::string_view::npos ? op : "", tensor.shape};
    const auto& first = first_readers_.try_emplace(tensor.buffer, reader).first->second;
    return first != reader && !(first.first.empty() && reader.first.empty()) &&
           std::max(first.second.size(), tensor.shape.size()) > 3;
  }

  /// The weights that no node of the graph reads: those of other branches and signatures.
  Values unread_weights() {
    walk_ended_ = true;
    std::vector<bool> read(lowering_.graph().tensors().size());
    for (const Node& node : lowering_.graph().nodes())
      node.for_each_source([&](TensorId id) { read[id] = read[id] || !node.setup; });
    Values unread;
    for (const Tensor* tensor : model_.uses.weights()) {
      const Value weight = find(*tensor);
      if (!is_tensor(weight) || !lowering_.is_weight(weight)) continue;
      if (const TensorId id = Lowering::entered(weight); id >= read.size() || !read[id]) unread.push_back(weight);
    }
    return unread;
  }

 private:
  static Count dense_bytes(const Tensor& tensor, ElementType type, Dim elements) {
    return bytes_of(Count(tensor.type == TensorType::int2 ? elements - elements / 2 : elements), type);
  }

  /// Tensors that share a buffer are views of one.
  Value shared(const Tensor& tensor, ElementType type) {
    const Dim elements = element_count(tensor.shape);
    if (std::ssize(tensor.shape) > max_rank) return lowering_.unknown(tensor.name, rank_rule);
    if (!tensor.sparsity && !is_external(tensor) && dense_bytes(tensor, type, elements) > std::ssize(tensor.data))
      refuse_file("the TensorFlow Lite file is damaged: tensor " + in_quotes(tensor.name) + " (" +
                  dims_text(tensor.shape) + ") has a buffer of only " + std::to_string(tensor.data.size()) + " bytes");
    Value& first = by_contents_[{BufferUses::contents_of(tensor), tensor.type, elements}];
    if (!first) first = declare(tensor, type, elements);
    return first.facts().dims == tensor.shape ? first : lowering_.view(first, tensor.shape);
  }

  Value declare(const Tensor& tensor, ElementType type, Dim elements) {
    const bool twin = model_.uses.counts_as_another(tensor), two_bits = tensor.type == TensorType::int2;
    BufferUse use = twin ? BufferUse::other : model_.uses.of(tensor);
    // Its readers would take an operand of wide integers for sizes, but its scale shows that it holds real numbers.
    const bool wide_codes = !holds_weights(type) && has_scale(tensor);
    if (use == BufferUse::operand && wide_codes && elements > 1) use = BufferUse::layer;
    const bool bulky =
        (holds_weights(type) || wide_codes) && elements > small_constant && !twin && use != BufferUse::first_state;
    // No reader will tell what an operand of another signature is. Most are the scales and offsets of norms.
    if (use == BufferUse::operand && walk_ended_ && bulky && (is_float(type) || has_scale(tensor)))
      use = BufferUse::layer;
    const Role role = use == BufferUse::layer ? Role::parameter : bulky ? Role::buffer : Role::constant;
    Folder load;
    if (!tensor.sparsity && !is_external(tensor) && type != ElementType::float8 && !two_bits)
      load = [owner = model_.owner, bytes = tensor.data, shape = tensor.shape, type](const Arguments&) {
        return decoded(bytes, shape, type);
      };
    // Were the widening of a short bias folded, no gradient would reach it.
    const bool widened = role == Role::parameter && is_float(type) && bit_size(type) == 16;
    Value value = lowering_.stored(tensor.name, tensor.shape, type, role, std::move(load), !widened);
    if (use == BufferUse::operand) steps::decide_by_flow(value);
    if (tensor.sparsity)
      steps::stored_in(value, "sparse", std::ssize(tensor.data));
    else if (two_bits)
      steps::stored_in(value, "int2", dense_bytes(tensor, type, elements).to_int64());
    // The first trip of a loop does the same work as the others, whatever it starts from.
    return use == BufferUse::first_state && is_float(type) && elements > 1 ? opaque(value) : value;
  }

  const Model& model_;
  Lowering& lowering_;
  std::map<std::tuple<BufferUses::Contents, TensorType, Dim>, Value> by_contents_;
  std::map<std::size_t, std::pair<std::string_view, Dims>> first_readers_;
  bool walk_ended_ = false;
};

}  // namespace flopwise::detail::tflite
