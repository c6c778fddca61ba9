// What the values of each tensor of an imported graph are used for in the end. weight_roles.hpp makes roles of that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwise/import/lower/data_flow.hpp"
#include "flopwise/import/lower/weight_facts.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/quantize.hpp"
#include "flopwise/ops/recurrent.hpp"
#include "flopwise/ops/stft.hpp"

namespace flopwise::detail {

/// A set of uses, as bits.
using Uses = unsigned;

namespace use {
inline constexpr Uses layer = 1;       ///< A layer's weight or bias, a factor of a contraction, or a table of rows.
inline constexpr Uses operand = 2;     ///< In other arithmetic on activations.
inline constexpr Uses angle = 4;       ///< Under a sine or cosine.
inline constexpr Uses auxiliary = 8;   ///< A scale, a zero point, a statistic, a position table or a window.
inline constexpr Uses passive = 16;    ///< Compared, overwritten, a first state, or returned.
inline constexpr Uses unknown = 32;    ///< Read by a node that is not counted.
inline constexpr Uses quantized = 64;  ///< It takes part in quantization. This goes with one of the others.
}  // namespace use

/// One pass over a graph, from its outputs back.
class TensorUses {
 public:
  TensorUses(const Graph& graph, const DataFlow& flow, const WeightFacts& known)
      : graph_(graph), flow_(flow), known_(known), uses_(graph.tensors().size()), rotates_(uses_.size()) {
    for (const Port& port : graph.outputs()) give(port.tensor, use::passive);
    for (NodeId id = graph.nodes().size(); id-- > 0;)
      if (!graph.nodes()[id].setup) visit(graph.nodes()[id], flow.action(id));
  }

  [[nodiscard]] Uses operator[](TensorId id) const { return uses_[id]; }

 private:
  using Action = DataFlow::Action;

  /// Sizes, indices and masks pass no use on. That also ends the way from a tensor's shape back to the tensor.
  void give(TensorId id, Uses uses) {
    const GraphTensor& tensor = graph_.tensor(id);
    const bool numbers = !tensor.known || is_float(tensor.spec.type) || is_narrow_integer(tensor);
    const bool wide_codes = bit_size(tensor.spec.type) == 32 && ((uses & use::quantized) != 0 || flow_[id].sums);
    if (numbers || wide_codes) uses_[id] |= uses;
  }
  void give_inputs(const Node& node, Uses uses, std::size_t first = 0) {
    for (std::size_t i = first; i < node.inputs.size(); ++i) give(node.inputs[i], uses);
  }

  /// Hands the use of a node's result to one of its inputs. A single number that is spread over a layer's operand, such
  /// as a fill value or an epsilon, is no weight of that layer.
  void pass(const Node& node, TensorId input, Uses uses) {
    const bool spread = (uses & use::layer) != 0 && graph_.tensor(input).spec.elements() == 1 &&
                        graph_.tensor(node.outputs[0]).spec.elements() > 1;
    give(input, spread ? (uses & ~use::layer) | use::operand : uses);
  }
  void pass_inputs(const Node& node, Uses uses) {
    for (const TensorId id : node.inputs) pass(node, id, uses);
  }

  static bool only(Uses uses, Uses kind) { return (uses & ~use::quantized) == kind; }
  /// What goes into a scale is auxiliary too.
  static Uses unless_auxiliary(Uses later, Uses uses) { return only(later, use::auxiliary) ? later : uses; }

  void visit(const Node& node, Action action) {
    Uses later = 0;
    for (const TensorId id : node.outputs) later |= uses_[id];
    switch (action) {
      case Action::folded: return visit_folded(node, later);
      case Action::moves: return pass_inputs(node, later);
      case Action::picks: return visit_gather(node.inputs[0], node.inputs[1], later);
      case Action::uncounted: return visit_uncounted(node);
      case Action::computes: return visit_computing(node, later);
    }
  }

  void visit_gather(TensorId table, TensorId indices, Uses later) {
    // Stored codes that pick from a palette are the weights, and the palette is their scale.
    if (flow_[indices].codes && flow_[table].stored && (later & use::quantized) != 0) {
      give(indices, later);
      return give(table, use::auxiliary);
    }
    // Rows that only an uncounted node reads may be those of a position table.
    const bool looks_up = flow_[indices].varies && flow_[table].stored && !only(later, use::unknown);
    give(table, looks_up ? unless_auxiliary(later, later | use::layer) : later);
  }

  void visit_uncounted(const Node& node) {
    const bool layer = std::ranges::count(known_.layer_ops, node.source_op) > 0;
    const bool product = std::ranges::count(known_.matrix_ops, node.source_op) > 0;
    for (const TensorId id : node.inputs)
      give(id, layer || (product && long_axes(graph_.tensor(id)) > 1) ? use::layer : use::unknown);
  }

  /// A folded node has no op to go by. Beside quantized weights, the real numbers that it reads are their scales.
  void visit_folded(const Node& node, Uses later) {
    const bool dequantizes = std::ranges::any_of(node.inputs, [&](TensorId id) { return flow_[id].codes; });
    for (const TensorId id : node.inputs) {
      if (flow_[id].varies) continue;
      const bool scale = dequantizes && later != 0 && !flow_[id].codes;
      pass(node, id, scale ? use::auxiliary | use::quantized : later);
    }
  }

  void visit_computing(const Node& node, Uses later) {
    if (!node.weights.empty()) return visit_layer(node);
    if (node.inputs.empty()) return;
    const bool dequantizes = node.as<Dequantize>() != nullptr;
    if (dequantizes || node.as<Quantize>() != nullptr) {
      const bool unclear = (later & (use::layer | use::operand)) == 0;
      give(node.inputs[0], unless_auxiliary(later, dequantizes && unclear ? use::layer : later) | use::quantized);
      return give_inputs(node, use::auxiliary | use::quantized, 1);
    }
    if (node.as<RotaryEmbedding<>>() != nullptr || node.as<STFT>() != nullptr) {
      give(node.inputs[0], use::operand);
      return give_inputs(node, use::auxiliary, 1);
    }
    if (const auto* scatter = node.as<Scatter>(); scatter != nullptr) {
      give(node.inputs[0], use::passive);
      return give(node.inputs[2], later);
    }
    const auto function = DataFlow::binary_of(&node);
    if ((node.cost.macs != 0 || function == Binary::multiply) && only(later, use::angle) && scales_positions(node))
      return give_inputs(node, use::auxiliary);
    if (node.cost.macs != 0) return give_inputs(node, use::layer | integer_sums(node));
    if (function) return visit_binary(node, *function, later);
    const auto unary = DataFlow::unary_of(&node);
    if (unary == Unary::sin || unary == Unary::cos) return give_inputs(node, use::angle);
    if ((unary == Unary::sqrt || unary == Unary::rsqrt) && is_fixed_list(node.inputs[0]))
      return give_inputs(node, use::auxiliary);
    pass_inputs(node, arithmetic(node, later));
  }

  void visit_layer(const Node& node) {
    WeightList declared;
    node.op.rules().weights(declared, graph_.specs(node.inputs));
    for (std::size_t i = 0; i < node.weights.size(); ++i)
      give(node.weights[i].tensor,
           (declared.list[i].role == Role::parameter ? use::layer : use::auxiliary) | use::quantized);
    if (node.as<Recurrent<>>() == nullptr) return give_inputs(node, use::operand);
    give(node.inputs[0], use::operand);
    give_inputs(node, use::passive, 1);
  }

  void visit_binary(const Node& node, Binary function, Uses later) {
    const TensorId a = node.inputs[0], b = node.inputs[1];
    Uses uses = arithmetic(node, later);
    if (facts(function).predicate) return give_inputs(node, use::passive);
    if (function == Binary::add) {
      find_rotation(a, b);
      find_rotation(b, a);
      if (is_bias(a, b)) give(a, use::layer);
      if (is_bias(b, a)) give(b, use::layer);
      return pass_inputs(node, uses | integer_sums(node));
    }
    const auto set_aside = [&](TensorId main, TensorId aside) {
      pass(node, main, uses);
      give(aside, use::auxiliary | (flow_[main].sums || flow_[main].codes ? use::quantized : 0));
    };
    if (function == Binary::multiply) {
      if (is_scale(b, a) || is_rotary_table(node, b, a)) return set_aside(a, b);
      if (is_scale(a, b) || is_rotary_table(node, a, b)) return set_aside(b, a);
      // This is also how the scale of an activation is joined with that of a weight.
      if (only(later, use::unknown) && (is_varying_number(a) || is_varying_number(b))) uses = use::unknown;
    }
    // A list that is subtracted or divided by is a mean, a deviation or a zero point.
    const bool normalizes = function == Binary::subtract || function == Binary::divide;
    const bool zero_point = is_narrow_integer(graph_.tensor(b)) && flow_[b].stored;
    if (normalizes && (is_scale(b, a) || zero_point || (is_fixed_list(b) && graph_.tensor(b).spec.elements() > 1)))
      return set_aside(a, b);
    pass_inputs(node, uses);
  }

  /// Arithmetic on fixed values only prepares them for their later use.
  [[nodiscard]] Uses arithmetic(const Node& node, Uses later) const {
    if (node.outputs.empty() || flow_[node.outputs[0]].varies) return unless_auxiliary(later, use::operand);
    const bool keeps_codes = is_whole_number(graph_.tensor(node.outputs[0]));
    if (keeps_codes || only(later, use::auxiliary)) return later;
    return later & ~use::quantized;
  }

  [[nodiscard]] Uses integer_sums(const Node& node) const { return flow_[node.outputs[0]].sums ? use::quantized : 0; }

  [[nodiscard]] bool is_fixed_list(TensorId id) const { return !flow_[id].varies && long_axes(graph_.tensor(id)) <= 1; }
  [[nodiscard]] bool is_varying_number(TensorId id) const {
    return flow_[id].varies && graph_.tensor(id).spec.elements() == 1;
  }

  [[nodiscard]] bool is_scale(TensorId factor, TensorId of) const {
    return (flow_[of].sums && !flow_[factor].sums) || (flow_[of].codes && flow_[factor].stored && !flow_[factor].codes);
  }

  /// Whether a list is added to the result of a layer, with an entry for each of its units. A product of two
  /// activations is no layer: the list that is added to one token's attention scores is a mask.
  [[nodiscard]] bool is_bias(TensorId term, TensorId sum) const {
    const Node* layer = flow_.writer(sum);
    const TensorSpec<>&list = graph_.tensor(term).spec, &result = graph_.tensor(sum).spec;
    if (layer == nullptr || layer->cost.macs == 0 || !is_fixed_list(term) || list.rank() == 0) return false;
    const auto is_stored = [&](TensorId id) { return flow_[id].stored; };
    if (layer->weights.empty() && std::ranges::none_of(layer->inputs, is_stored)) return false;
    return result.rank() > 1 && (result.shape[-1] == list.elements() || result.shape[1] == list.elements());
  }

  /// Whether a product is that of positions and stored frequencies.
  [[nodiscard]] bool scales_positions(const Node& node) const {
    return std::ranges::any_of(node.inputs, [&](TensorId id) { return flow_[id].counts; });
  }

  /// Exporters spell a rotary embedding out as `x * cosines + concat(-second half, first half) * sines`.
  void find_rotation(TensorId straight, TensorId turned) {
    const Node *first = flow_.writer(straight), *second = flow_.writer(turned);
    if (DataFlow::binary_of(first) != Binary::multiply || DataFlow::binary_of(second) != Binary::multiply) return;
    for (const TensorId id : second->inputs) {
      const Node* join = flow_.writer(id);
      if (join == nullptr || (join->as<Concat>() == nullptr && join->as<Stack>() == nullptr)) continue;
      if (DataFlow::unary_of(flow_.writer(join->inputs[0])) == Unary::negate)
        rotates_[first->outputs[0]] = rotates_[second->outputs[0]] = true;
    }
  }
  [[nodiscard]] bool is_rotary_table(const Node& product, TensorId table, TensorId x) const {
    return rotates_[product.outputs[0]] && flow_[table].stored && !flow_[x].stored;
  }

  const Graph& graph_;
  const DataFlow& flow_;
  const WeightFacts& known_;
  std::vector<Uses> uses_;
  std::vector<bool> rotates_;
};

}  // namespace flopwise::detail
