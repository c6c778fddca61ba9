// Decides what each stored tensor is: ONNX does not tell parameters, buffers and constants apart.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "flopwise/core/name_map.hpp"
#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/import/onnx/types.hpp"
#include "flopwise/import/onnx/values.hpp"

namespace flopwise::detail::onnx {

/// Where the file's bytes are. The graph holds on to `owner`, so that weights can be read later.
struct Storage {
  std::shared_ptr<const MappedFile> owner;
  std::filesystem::path folder;
};

/// What a stored tensor is, and whether its bytes each hold two 4-bit values.
struct WeightUse {
  Role role = Role::constant;
  bool nibbles = false;
};
using WeightUses = NameMap<WeightUse>;

/// The roles that follow from the input of an op at which a tensor arrives.
inline WeightUses weight_uses(const FileGraph& graph) {
  struct Slots {
    std::string_view op, roles;  // a letter an input: parameter, buffer, or '-' for no verdict; capital if packed
  };
  static constexpr Slots table[] = {
      {"Conv", "-pp"},
      {"ConvTranspose", "-pp"},
      {"FusedConv", "-pp"},
      {"Gemm", "-pp"},
      {"MatMul", "-p"},
      {"BatchNormalization", "-ppbb"},
      {"LayerNormalization", "-pp"},
      {"InstanceNormalization", "-pp"},
      {"RNN", "-ppp"},
      {"GRU", "-ppp"},
      {"LSTM", "-ppp"},
      {"DynamicQuantizeLSTM", "-ppp---pbbbb"},
      {"PRelu", "-p"},
      {"QuantizeLinear", "-bb"},
      {"DequantizeLinear", "pbb"},
      {"MatMulInteger", "-pbb"},
      {"ConvInteger", "-pbb"},
      {"QLinearConv", "-bbpbbbbp"},
      {"QLinearMatMul", "-bbpbbbb"},
      {"QGemm", "-bbpbbpbb"},
      {"DynamicQuantizeMatMul", "-pbbp"},
      {"MatMulIntegerToFloat", "-pbbbbp"},
      {"MatMulNBits", "-PbB-p"},
      {"RotaryEmbedding", "-bbb"},
      {"GroupQueryAttention", "-------bb"},
  };
  WeightUses uses;
  for (const FileNode& node : graph.nodes) {
    const auto* slots = std::ranges::find(table, node.op, &Slots::op);
    if (slots == std::end(table)) continue;
    const auto bits = std::ranges::find(node.attributes, "bits", &Attribute::name);
    const bool four_bits = bits == node.attributes.end() || bits->integers == Dims{4};
    for (std::size_t i = 0; i < std::min(node.inputs.size(), slots->roles.size()); ++i) {
      const char role = slots->roles[i];
      if (role == '-') continue;
      uses.add(node.inputs[i], {role == 'p' || role == 'P' ? Role::parameter : Role::buffer, role < 'a' && four_bits});
    }
  }
  // PyTorch's exporter stores equal weights once, and passes the others through Identity.
  for (const FileNode& node : graph.nodes)
    if (node.op == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1)
      if (const WeightUse* use = uses.find(node.outputs[0])) uses.add(node.inputs[0], *use);
  return uses;
}

/// Where its use does not tell, an initializer of floats or of quantized integers is a parameter. All else is a
/// constant.
inline WeightUse role_of(const StoredTensor& tensor, std::string_view name, bool initializer, const WeightUses& uses) {
  const Encoding type = encoding_of(tensor.type);
  if (const WeightUse* use = uses.find(name)) {
    const bool trained = use->role == Role::parameter;
    if (type.is_real() || type.bits <= 8 || trained) return *use;
  }
  const auto element = element_type(tensor.type);
  return {initializer && element && holds_weights(*element) ? Role::parameter : Role::constant};
}

/// Enters a stored tensor in the graph, without reading its values.
inline Value declare_stored(Lowering& lowering, const std::shared_ptr<const Storage>& storage, StoredTensor tensor,
                            std::string_view name, WeightUse use) {
  if (use.nibbles && tensor.type == DataType::uint8 && !tensor.shape.empty() && !tensor.sparse) {
    tensor.type = DataType::uint4;
    tensor.shape.back() = element_count(Dims{tensor.shape.back(), 2});
  }
  const auto type = element_type(tensor.type);
  if (!type) return lowering.unknown(std::string(name), unsupported_type(tensor.type));
  tensor.name = name;
  // A large tensor in another file is never read in order to count, as that file may be absent.
  const bool at_hand =
      !tensor.external || (use.role == Role::constant && element_count(tensor.shape) <= small_constant);
  const Dims shape = tensor.shape;
  return lowering.stored(
      std::string(name), shape, *type, use.role,
      [storage, tensor = std::move(tensor)](const Arguments&) { return values_of(tensor, storage->folder); }, at_hand);
}

}  // namespace flopwise::detail::onnx
