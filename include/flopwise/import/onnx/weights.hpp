// Enters stored tensors in the graph. ONNX does not tell parameters, buffers and constants apart, so their readers do.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/onnx/scopes.hpp"
#include "flopwise/import/onnx/types.hpp"
#include "flopwise/import/onnx/values.hpp"

namespace flopwise::detail::onnx {

/// Where the file's bytes are. The graph holds on to `owner`, so that weights can be read later.
struct Storage {
  std::shared_ptr<const MappedFile> owner;
  std::filesystem::path folder;
};

/// See `WeightFacts` for both lists.
inline constexpr std::string_view layer_ops[] = {"Conv", "ConvTranspose", "Gemm", "LayerNormalization", "PRelu"};
inline constexpr std::string_view matrix_ops[] = {
    "MatMul",        "FusedMatMul",           "FusedGemm",           "FusedConv",
    "MatMulInteger", "ConvInteger",           "QLinearMatMul",       "QLinearConv",
    "QGemm",         "DynamicQuantizeMatMul", "MatMulIntegerToFloat"};

/// Enters an initializer or the value of a Constant node in the graph, without reading its values.
inline Value declare_stored(Lowering& lowering, const std::shared_ptr<const Storage>& storage, StoredTensor tensor,
                            std::string_view name, bool initializer) {
  const auto type = element_type(tensor.type);
  if (!type) return lowering.unknown(std::string(name), unsupported_type(tensor.type));
  lowering.weight_facts().layer_ops = layer_ops;
  lowering.weight_facts().matrix_ops = matrix_ops;
  lowering.weight_facts().module_of = module_of;
  tensor.name = name;
  const Dims shape = tensor.shape;
  const bool may_be_weight = holds_weights(*type) && (initializer || shape.size() > 1);
  // A large tensor in another file is never read in order to count, as that file may be absent.
  const bool at_hand = !tensor.external || (!may_be_weight && element_count(shape) <= small_constant);
  Value value = lowering.stored(
      std::string(name), shape, *type, may_be_weight ? Role::parameter : Role::constant,
      [storage, tensor = std::move(tensor)](const Arguments&) { return values_of(tensor, storage->folder); }, at_hand);
  // Optimizers turn Constant nodes into initializers. A single number among those is known by the name that it keeps.
  const bool literal = element_count(shape) == 1 && name.find("Constant") != std::string_view::npos;
  steps::decide_by_flow(value, initializer && !literal);
  if (initializer || !may_be_weight) return value;
  // A Constant node may as well hold a mask, so arithmetic on it is folded at any size.
  Value::Facts facts = value.facts();
  facts.foldable = value.has_values();
  return Value(std::move(facts));
}

}  // namespace flopwise::detail::onnx
