// Finds the main layer of each kernel. The engine names a fused node after a node or tensor that it replaces, with an
// ending of its own, or gives it a new name. A name is only a hint: the op and the shapes must agree.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/onnx/profile/kernels.hpp"
#include "flopwise/import/onnx/profile/layers.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::onnx::profile {

/// Ops of the engine, and the ops of a model of which each has exactly one.
struct Fusion {
  std::string_view ops, cores;
  bool is_product = false;
  bool has_prelude = false;  ///< Other layers of it come before the core.
};

inline constexpr Fusion fusions[] = {
    {"Conv FusedConv QLinearConv NhwcConv NhwcFusedConv ConvInteger", "Conv FusedConv QLinearConv ConvInteger", true},
    {"Gemm FusedGemm QGemm MatMul FusedMatMul QLinearMatMul MatMulInteger MatMulIntegerToFloat DynamicQuantizeMatMul "
     "MatMulNBits",
     "MatMul Gemm FusedMatMul FusedGemm MatMulInteger QLinearMatMul", true},
    {"Gelu BiasGelu", "Erf Gelu", false, true},
    {"FastGelu", "Tanh Erf Gelu", false, true},
    {"QuickGelu", "Sigmoid"},
    {"HardSigmoid", "HardSwish"},
    {"LayerNormalization SkipLayerNormalization EmbedLayerNormalization SimplifiedLayerNormalization "
     "SkipSimplifiedLayerNormalization",
     "LayerNormalization SimplifiedLayerNormalization RMSNormalization Sqrt", false, true},
    {"BiasSoftmax", "Softmax", false, true},
    {"Upsample", "Resize"},
    {"NhwcMaxPool", "MaxPool"},
    {"Split", "Slice Gather"},
};

inline Fusion fusion_of(std::string_view op) {
  constexpr std::string_view quantized = "QLinear";
  for (const Fusion& fusion : fusions)
    if (has_word(fusion.ops, op)) return fusion;
  return {op, op.starts_with(quantized) ? op.substr(quantized.size()) : op};
}

/// Whether two shapes have as many elements, or would without the channels that fill up a block of the engine's.
inline bool fits(const Dims& ran, const Shape<>& own, std::size_t padded_from = 1) {
  constexpr Dim largest_block = 16;
  double elements = 1;
  bool padded = std::ssize(ran) == own.rank() && ran.size() == 4;
  for (std::size_t axis = 0; axis < ran.size(); ++axis) {
    elements *= static_cast<double>(ran[axis]);
    const Dim more = padded ? ran[axis] - own[static_cast<int>(axis)] : 0;
    const bool fills = axis >= padded_from && axis <= 1 && more > 0 && more < largest_block && ran[axis] % 8 == 0;
    padded = padded && (more == 0 || fills);
  }
  return padded || elements == static_cast<double>(own.elements());
}

class Cores {
 public:
  Cores(const Graph& graph, const Layers& layers, const std::vector<Kernel>& kernels)
      : graph_(graph),
        layers_(layers),
        kernels_(kernels),
        cores_(kernels.size(), no_id),
        owners_(layers.size(), no_id) {
    for (std::size_t index = 0; index < layers.size(); ++index) {
      if (layers[index].repeats) continue;
      by_name_[layers[index].name].push_back(index);
      by_op_[layers[index].op].push_back(index);
    }
    for (const GraphTensor& tensor : graph.tensors())
      if (tensor.producer != no_id) by_tensor_.emplace(tensor.name, layers.layer_of(tensor.producer));
    // Surer ways go first, so that a looser one cannot take their layers.
    for (const auto find : {&Cores::by_own_name, &Cores::by_hint, &Cores::by_shape})
      for (std::size_t kernel = 0; kernel < kernels.size(); ++kernel)
        if (cores_[kernel] == no_id) claim(kernel, (this->*find)(kernels[kernel]));
  }

  /// For each kernel its layer, and for each layer its kernel, or `no_id`.
  [[nodiscard]] const std::vector<std::size_t>& cores() const { return cores_; }
  [[nodiscard]] const std::vector<std::size_t>& owners() const { return owners_; }

 private:
  // These bound the search for one kernel.
  static constexpr std::size_t longest_fusion = 16, most_tries = 1024, longest_name = 1024;

  void claim(std::size_t kernel, std::size_t layer) {
    if (layer == no_id) return;
    cores_[kernel] = layer;
    owners_[layer] = kernel;
    // One Split stands for several slices of a tensor.
    if (kernels_[kernel].op != "Split" || layers_[layer].op == "Split" || layers_[layer].producers.empty()) return;
    std::size_t missing = kernels_[kernel].outputs.size() - 1;
    for (const std::size_t sibling : layers_[layers_[layer].producers[0]].readers) {
      if (missing == 0 || owners_[sibling] != no_id || !has_word("Slice Gather", layers_[sibling].op)) continue;
      owners_[sibling] = kernel;
      --missing;
    }
  }

  [[nodiscard]] bool has_shape_of(const Kernel& kernel, const Layer& layer) const {
    if (kernel.outputs.empty()) return false;
    // The core of a norm that is spelled out has one element for each row.
    const auto shape_at_core = [&](Dims shape) {
      if (layer.op == "Sqrt" && kernel.op != "Sqrt" && !shape.empty()) shape.back() = 1;
      return shape;
    };
    bool output = false, input = layer.cost.macs == 0 || !fusion_of(kernel.op).is_product;
    for (const NodeId id : layer.nodes) {
      const Node& node = graph_.nodes()[id];
      for (const TensorId tensor : node.outputs)
        for (const Operand& ran : kernel.outputs)
          output = output || fits(shape_at_core(ran.shape), graph_.tensor(tensor).spec.shape);
      input = input || (node.cost.macs > 0 && has_factors_of(kernel, node));
    }
    return output && input;
  }

  [[nodiscard]] bool has_factors_of(const Kernel& kernel, const Node& node) const {
    if (kernel.inputs.empty() || node.inputs.empty()) return false;
    const Dims& ran = kernel.inputs[0].shape;
    if (kernel.op.ends_with("Conv") && kernel.inputs.size() > 1 && ran.size() > 2 && !node.weights.empty() &&
        kernel.inputs[1].shape.size() == ran.size() && !fits(kernel.inputs[1].shape, node.weights[0].shape, 0))
      return false;
    // The engine folds padding into a convolution.
    const std::size_t before = layers_.producer_of(node.inputs[0]);
    return fits(ran, graph_.tensor(node.inputs[0]).spec.shape) || (before != no_id && layers_[before].op == "Pad");
  }

  [[nodiscard]] bool suits(const Kernel& kernel, std::size_t index, std::string_view ops) const {
    const Layer& layer = layers_[index];
    return owners_[index] == no_id && (layer.op == kernel.op || has_word(ops, layer.op)) &&
           (!layer.counted || has_shape_of(kernel, layer));
  }

  std::size_t first_to_suit(const Kernel& kernel, std::list<std::size_t>& candidates) const {
    const std::string_view ops = fusion_of(kernel.op).cores;
    auto next = candidates.begin();
    for (std::size_t tries = 0; next != candidates.end() && tries < most_tries;) {
      if (suits(kernel, *next, ops)) return *next;
      if (owners_[*next] != no_id) {
        next = candidates.erase(next);
      } else {
        ++next;
        ++tries;
      }
    }
    return no_id;
  }

  std::size_t by_own_name(const Kernel& kernel) {
    const auto named = by_name_.find(kernel.name);
    return named == by_name_.end() ? no_id : first_to_suit(kernel, named->second);
  }

  /// The longest start of the name that the model has leads to the core, or to a later layer of the same kernel.
  std::size_t by_hint(const Kernel& kernel) {
    constexpr std::string_view prefix = "fused ";
    std::string_view name = std::string_view(kernel.name).substr(0, longest_name);
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    for (; !name.empty(); name = name.substr(0, name.find_last_of("/_") == name.npos ? 0 : name.find_last_of("/_"))) {
      if (const auto tensor = by_tensor_.find(name); tensor != by_tensor_.end())
        if (const std::size_t core = core_before(kernel, tensor->second); core != no_id) return core;
      if (const auto named = by_name_.find(name); named != by_name_.end() && !named->second.empty())
        if (const std::size_t core = core_before(kernel, named->second.front()); core != no_id) return core;
    }
    return no_id;
  }

  [[nodiscard]] std::size_t core_before(const Kernel& kernel, std::size_t last) const {
    std::vector<std::size_t> chain{last};
    for (std::size_t i = 0; i < chain.size() && i < longest_fusion; ++i) {
      const Layer& layer = layers_[chain[i]];
      if (suits(kernel, chain[i], fusion_of(kernel.op).cores)) return chain[i];
      if (owners_[chain[i]] == no_id && layer.cost.macs == 0)
        chain.insert(chain.end(), layer.producers.begin(), layer.producers.end());
    }
    // In its blocked layout the engine scales channels by a convolution with a filter of one element for each.
    const bool scales = kernel.op == "Conv" && kernel.inputs.size() > 1 && kernel.inputs[1].shape.size() == 4 &&
                        kernel.inputs[1].shape == Dims{kernel.inputs[1].shape[0], 1, 1, 1};
    for (const std::size_t index : chain)
      if (scales && suits(kernel, index, "BatchNormalization Mul")) return index;
    return no_id;
  }

  /// The first free layer of the same work.
  std::size_t by_shape(const Kernel& kernel) {
    std::size_t first = first_to_suit(kernel, by_op_[kernel.op]);
    for (const std::string_view op : words_of(fusion_of(kernel.op).cores))
      first = std::min(first, first_to_suit(kernel, by_op_[op]));
    return first;
  }

  const Graph& graph_;
  const Layers& layers_;
  const std::vector<Kernel>& kernels_;
  std::vector<std::size_t> cores_, owners_;
  std::unordered_map<std::string_view, std::list<std::size_t>> by_name_, by_op_;
  std::unordered_map<std::string_view, std::size_t> by_tensor_;
};

}  // namespace flopwise::detail::onnx::profile
