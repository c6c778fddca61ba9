// A graph in other element types. This header is not part of flopwise.hpp, which it would slow down.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/packed_reads.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise {
namespace detail {

// How one weight is to be stored.
struct WeightFormat {
  ElementType type = ElementType::float32;
  Packing packing{};
};

// By tensor id. A weight without a format gets the type of its kind.
using WeightFormats = std::vector<std::optional<WeightFormat>>;

class Retyper {
 public:
  Retyper(const Graph& graph, const ElementTypes& types, WeightFormats formats = {})
      : edit_(graph),
        types_(types),
        formats_(std::move(formats)),
        from_file_(std::ranges::any_of(graph.nodes(), [](const Node& node) { return !node.source_op.empty(); })),
        facts_(graph.tensors().size()) {
    formats_.resize(facts_.size());
    if (!types_.biases) types_.biases = types_.weights;
    for (const Port& port : graph.outputs()) facts_[port.tensor].use = Use::number;
  }

  Graph run() && {
    for (TensorId id = 0; id < facts_.size(); ++id)
      facts_[id].unscaled = edit_.tensors[id].is_weight() && holds_integers(id);
    for (const Node& node : edit_.nodes) follow_unscaled(node);
    for (NodeId id = edit_.nodes.size(); id-- > 0;) study(edit_.nodes[id]);
    for (const Node& node : edit_.nodes) follow_quantized(node);
    for (TensorId id = 0; id < facts_.size(); ++id) {
      if (edit_.tensors[id].producer != no_id) continue;
      formats_[id] ? change(id, formats_[id]->type, formats_[id]->packing) : change(id, stored_type(id));
    }
    for (Node& node : edit_.nodes) retype(node);
    return std::move(edit_).finish();
  }

 private:
  // What the readers of a tensor make of it. An index, a condition, a scale or a zero point is needed `exactly`.
  enum class Use : std::uint8_t { none, exactly, number };

  struct Facts {
    Use use = Use::none;
    bool quantized = false;  // Integers that stand for real numbers.
    bool unscaled = false;
    bool bias = false;
    bool changed = false;
  };

  static bool moves(const Node& node) {
    using Rearranging = OpList<Stack, Roll<>, BlockShuffle, Unfold<1>, Unfold<2>, Unfold<3>>;
    return is_view(node) || is_one_of(MovementOps{} + Rearranging{}, node);
  }
  static bool works_by_element(const Node& node) { return is_one_of(OpList<Pointwise, Elementwise>{}, node); }

  [[nodiscard]] bool holds_integers(TensorId id) const {
    return !is_float(edit_.spec(id).type) && edit_.spec(id).type != ElementType::boolean;
  }

  // Finds the integer weights and the sums of their products, up to the node that scales them.
  void follow_unscaled(const Node& node) {
    const bool carries = moves(node) || is_one_of(OpList<Cast, Gather>{}, node);
    bool unscaled = carries && !node.inputs.empty() && facts_[node.inputs[0]].unscaled;
    if (is_contraction(node)) {
      unscaled = holds_integers(node.outputs[0]);
      node.for_each_source([&](TensorId id) { unscaled = unscaled || awaits_scale(id); });
    }
    for (const TensorId id : node.outputs) facts_[id].unscaled = unscaled;
  }

  [[nodiscard]] bool awaits_scale(TensorId id) const { return facts_[id].unscaled && !holds_integers(id); }

  // Whether a node multiplies or divides unscaled numbers by its input `i`.
  [[nodiscard]] bool is_scale(const Node& node, std::size_t i) const {
    return (applies(node, Binary::multiply) || (i == 1 && applies(node, Binary::divide))) &&
           awaits_scale(node.inputs[1 - i]) && !facts_[node.inputs[i]].unscaled;
  }
  [[nodiscard]] bool is_scaled(const Node& node, std::size_t i) const { return i < 2 && is_scale(node, 1 - i); }

  [[nodiscard]] Use use_of_input(const Node& node, std::size_t i) const {
    if (node.folded()) return Use::none;
    const bool exact =
        i == 0 ? is_one_of(OpList<Embedding<>, OneHot, Where>{}, node)
               : is_one_of(OpList<Gather, Quantize, Dequantize>{}, node) || (i == 1 && node.as<Scatter>() != nullptr);
    if (exact || is_scale(node, i)) return Use::exactly;
    if (node.as<Cast>() != nullptr && edit_.spec(node.outputs[0]).type == ElementType::boolean) return Use::exactly;
    if (!moves(node) && !works_by_element(node) && !is_one_of(OpList<Cast, Gather>{}, node)) return Use::number;
    Use use = Use::none;
    for (const TensorId id : node.outputs)
      use = std::max(use, edit_.spec(id).type == ElementType::boolean ? Use::number : facts_[id].use);
    // Keras keeps the scales of a 4-bit kernel, which no node applies, by a node that nothing reads.
    const bool is_kept = use == Use::none && node.as<Identity>() != nullptr;
    return is_kept && edit_.tensors[node.inputs[0]].role == Role::buffer ? Use::exactly : use;
  }

  // Passes what is known of a node's results back to its sources.
  void study(const Node& node) {
    const auto* rescaling = node.as<Rescaling>();
    const bool on_numbers = is_contraction(node) || rescaling != nullptr;
    const Facts result = node.outputs.empty() ? Facts{} : facts_[node.outputs[0]];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Facts& facts = facts_[node.inputs[i]];
      const Use use = use_of_input(node, i);
      facts.use = std::max(facts.use, use);
      const bool carried =
          moves(node) || (i == 0 && node.as<Gather>() != nullptr) || (facts.unscaled && node.as<Cast>() != nullptr);
      facts.quantized |= (on_numbers && use != Use::exactly) || (carried && result.quantized) || is_scaled(node, i) ||
                         (i == 0 && node.as<Dequantize>() != nullptr);
      const bool converted = i == 0 && is_one_of(OpList<Quantize, Dequantize, Cast>{}, node);
      facts.bias |= from_file_ && ((result.bias && (moves(node) || converted)) || adds_bias(node, i));
    }
    if (!node.op) return;
    WeightList declared;
    node.op.rules().weights(declared, edit_.specs(node.inputs));
    const std::size_t own = node.weights.size() - (rescaling != nullptr ? rescaling->terms.size() : 0);
    for (std::size_t i = 0; i < node.weights.size(); ++i) {
      Facts& facts = facts_[node.weights[i].tensor];
      const bool number = i < own || declared.list.at(i).is_bias;
      facts.use = std::max(facts.use, number ? Use::number : Use::exactly);
      facts.quantized |= number;
      facts.bias |= declared.list.at(i).is_bias;
    }
  }

  // Files often add a bias in a node of its own. That of an einsum may span several axes.
  [[nodiscard]] bool adds_bias(const Node& node, std::size_t i) const {
    if (!applies(node, Binary::add) || !edit_.is_fixed(node.inputs[i]) || edit_.is_fixed(node.inputs[1 - i]))
      return false;
    const NodeId source = edit_.producer(node.inputs[1 - i]);
    return is_list(edit_.spec(node.inputs[i]).shape) ||
           (source != no_id && (edit_.nodes[source].as<Einsum>() != nullptr || is_scale(edit_.nodes[source], 1)));
  }

  void follow_quantized(const Node& node) {
    if (!node.op || is_one_of(OpList<ArgMax, TopK, NonZero, Cast>{}, node)) return;
    const bool from_quantized =
        !node.inputs.empty() && holds_integers(node.inputs[0]) &&
        (facts_[node.inputs[0]].quantized || edit_.tensors[node.inputs[0]].role == Role::parameter);
    if (!from_quantized && !is_contraction(node) && node.as<Quantize>() == nullptr && node.as<Rescaling>() == nullptr)
      return;
    for (const TensorId id : node.outputs) facts_[id].quantized = true;
  }

  // Whether the tensor holds numbers that the model computes with, rather than indices, sizes or a mask.
  [[nodiscard]] bool is_quantity(TensorId id) const {
    const GraphTensor& tensor = edit_.tensors[id];
    if (!tensor.known) return false;
    if (!from_file_) return tensor.is_weight() || tensor.role == Role::state || !tensor.spec.explicit_type;
    if (facts_[id].use == Use::exactly || tensor.spec.type == ElementType::boolean) return false;
    return is_float(tensor.spec.type) || !tensor.spec.explicit_type || facts_[id].quantized ||
           (tensor.role == Role::parameter && (is_quantized_type(tensor.spec.type) || facts_[id].bias));
  }

  [[nodiscard]] std::optional<ElementType> weight_type(TensorId id) const {
    return facts_[id].bias ? types_.biases : types_.weights;
  }

  [[nodiscard]] std::optional<ElementType> stored_type(TensorId id) const {
    if (edit_.tensors[id].is_weight()) return weight_type(id);
    return edit_.tensors[id].role == Role::state ? types_.state : types_.activations;
  }

  void change(TensorId id, std::optional<ElementType> type, const Packing& packing = {}) {
    if (type && is_quantity(id)) set_type(id, *type, packing);
  }

  // As in a trace, an integer type that is not explicit stands for real numbers.
  void set_type(TensorId id, ElementType type, const Packing& packing) {
    GraphTensor& tensor = edit_.tensors[id];
    if (tensor.spec.type == type && !tensor.packing && !packing) return;
    tensor.packing = packing;
    if (is_float(tensor.spec.type) && !tensor.is_weight() && tensor.role != Role::state)
      tensor.spec.explicit_type = false;
    tensor.spec.type = type;
    facts_[id].changed = true;
  }

  void retype(Node& node) {
    for (const TensorId id : node.outputs) {
      const GraphTensor& tensor = edit_.tensors[id];
      if (tensor.storage != id) {
        const GraphTensor& viewed = edit_.tensors[tensor.storage];
        if (facts_[tensor.storage].changed) set_type(id, viewed.spec.type, viewed.packing);
      } else if (from_file_ && edit_.is_fixed(id) && !is_one_of(OpList<Dequantize, Cast, Quantize>{}, node)) {
        // What is rearranged or computed from stored tensors stays of their type.
        if (node.op && facts_[node.inputs[0]].changed)
          change(id, edit_.spec(node.inputs[0]).type, edit_.tensors[node.inputs[0]].packing);
      } else if (node.as<Quantize>() != nullptr && edit_.is_fixed(id)) {
        change(id, weight_type(id));
      } else {
        change(id, stored_type(id));
      }
    }
    bool changed = std::ranges::any_of(node.outputs, [&](TensorId id) { return facts_[id].changed; });
    if (changed) name_result_type(node);
    node.for_each_source([&](TensorId id) { changed = changed || facts_[id].changed; });
    if (!changed || !node.op || node.cost.bytes_read + node.cost.bytes_written == 0) return;
    edit_.recount_bytes(node);
    if (const auto bytes = packed_bytes_read(node, edit_.tensors)) node.cost.bytes_read = *bytes;
  }

  void name_result_type(Node& node) const {
    const ElementType type = edit_.spec(node.outputs[0]).type;
    if (node.as<Rescaling>() != nullptr) return;
    if (node.as<Cast>() != nullptr) node.op = Cast{type};
    if (const auto* op = node.as<Quantize>()) {
      Quantize converted = *op;
      converted.type = type;
      node.op = converted;
    }
  }

  GraphEdit edit_;
  ElementTypes types_;
  WeightFormats formats_;
  bool from_file_;
  std::vector<Facts> facts_;
};

// The blocks of a TensorFlow Lite file follow no weight's type, except that a packed one is unpacked into scratch.
inline bool keeps_arena_blocks(const Graph& before, const Graph& after) {
  return std::ranges::equal(before.tensors(), after.tensors(), [](const GraphTensor& a, const GraphTensor& b) {
    return a.spec.type == b.spec.type || (a.is_weight() && bit_size(a.spec.type) >= 8 && bit_size(b.spec.type) >= 8);
  });
}

}  // namespace detail

/// What the model would cost in other element types, with a note that says so. Bytes moved, weight bytes, activation
/// memory and the statistic "integer_macs" follow; the counts of arithmetic stay.
///
/// Floating-point and quantized weights, activations and state change. Indices, sizes, masks, scales and zero points do
/// not, nor does a kind of tensor whose type is not set; but biases follow the weights, and a weight that gets a type
/// loses its `packing`. For a graph from `trace` the result is that of tracing `with_types(types, model)`, except that
/// it also overrides a `with_types` inside the model.
///
/// No value is converted and no node is added. Call `fuse` first, since it finds quantized ops by their types.
[[nodiscard]] inline Graph retyped(const Graph& graph, const ElementTypes& types) {
  std::string list;
  for (const auto& [kind, type] : {std::pair{"weights", types.weights}, std::pair{"biases", types.biases},
                                   std::pair{"activations", types.activations}, std::pair{"state", types.state}})
    if (type) list.append(list.empty() ? "" : ", ").append(name_of(*type)).append(" ").append(kind);
  if (list.empty()) return graph;
  if (types.weights == ElementType::boolean || types.biases == ElementType::boolean ||
      types.activations == ElementType::boolean || types.state == ElementType::boolean)
    detail::fail("a model cannot be counted in bool, which holds no numbers");
  Graph result = detail::Retyper(graph, types).run();
  result.add_note("counted as if it had " + list + "; indices, masks and scales keep their types, and no conversion " +
                  "is added");
  if (graph.arena_needs() && detail::keeps_arena_blocks(graph, result)) result.set_arena_needs(graph.arena_needs());
  return result;
}

}  // namespace flopwise
