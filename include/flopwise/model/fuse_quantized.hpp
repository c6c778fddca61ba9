// Makes one op on integer tensors of an op and the conversions around it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/quantized_paths.hpp"

namespace flopwise::detail {

// An op with what it is to take over. Nothing changes until `commit`.
class QuantizedGroup {
 public:
  QuantizedGroup(GraphEdit& edit, NodeId head)
      : edit_(edit), node_(edit.nodes[head]), position_(head), operands_(node_.inputs.size() + node_.weights.size()) {
    parts_.op = node_.op;
  }

  [[nodiscard]] bool is_empty() const { return parts_.before.empty() && parts_.after.empty(); }
  [[nodiscard]] TensorId result() const { return node_.outputs[0]; }
  // The node that alone reads the result so far, or null.
  [[nodiscard]] const Node* next() const { return follower(edit_, node_, result()); }

  // An input, or counting on from those a weight.
  TensorId& operand(std::size_t i) {
    return i < node_.inputs.size() ? node_.inputs[i] : node_.weights[i - node_.inputs.size()].tensor;
  }

  // Reads an operand as the integers that it comes from.
  void take_origin(std::size_t i, const Origin& origin) {
    const Node& conversion = edit_.nodes[origin.conversion];
    if (origin.carriers.empty()) operand(i) = conversion.inputs[0];
    parts_.before.push_back({origin.op, i, origin.shape, terms_of(conversion)});
    origins_.push_back(origin);
  }

  // Takes over the next node if it adds a stored bias.
  void take_bias() {
    const TensorId bias = second_operand(Binary::add);
    if (bias == no_id || !edit_.is_fixed(bias) || !is_list(edit_.spec(bias).shape)) return;
    const std::size_t term = add_term(Term::addend, bias);
    if (const auto origin = origin_of(edit_, bias)) take_origin(operands_ + term, *origin);
    parts_.after.push_back({.op = Add{}, .terms = {term}, .counted = true});
    advance();
  }

  // Takes over the next two nodes if they turn integer sums into real numbers.
  bool take_scale() {
    const Node* cast = next();
    if (cast == nullptr || cast->as<Cast>() == nullptr || !is_float(edit_.spec(cast->outputs[0]).type)) return false;
    const std::pair sums(result(), position_);
    advance();
    const TensorId scale = second_operand(Binary::multiply);
    if (scale == no_id || !is_list(edit_.spec(scale).shape)) {
      node_.outputs[0] = sums.first;
      position_ = sums.second;
      return false;
    }
    parts_.after.push_back({.op = Multiply{}, .terms = {add_term(Term::scale, scale)}});
    advance();
    return true;
  }

  // Writes every result as the integers that it becomes, or does nothing. A ReLU or clip on the way only narrows the
  // range at which they saturate.
  bool take_destinations() {
    const Node* clamp = node_.outputs.size() == 1 ? next() : nullptr;
    const auto* function = clamp != nullptr ? clamp->as<Pointwise>() : nullptr;
    if (function == nullptr || function->function > Unary::clip) clamp = nullptr;
    const NodeId position = clamp != nullptr ? edit_.sole_reader(result()) : position_;
    std::vector<Destination> found;
    for (const TensorId output : clamp != nullptr ? clamp->outputs : node_.outputs) {
      const auto destination = destination_of(edit_, node_, output);
      if (!destination || !(ends_at(*destination) || has_terms_before(destination->conversion, position))) return false;
      found.push_back(*destination);
    }
    if (clamp != nullptr) {
      parts_.after.push_back({.op = *function});
      advance();
    }
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Node& conversion = edit_.nodes[found[i].conversion];
      parts_.after.push_back({.op = conversion.op, .operand = i, .terms = terms_of(conversion)});
      if (found[i].carriers.empty()) node_.outputs[i] = conversion.outputs[0];
      if (ends_at(found[i])) position_ = found[i].conversion;
    }
    destinations_ = std::move(found);
    return true;
  }

  // Makes a `Quantize` the op that gives integers in one scale from those in another: one multiply for each.
  void requantize() {
    parts_.after.push_back({.op = node_.op, .terms = terms_of(edit_.nodes[position_])});
    parts_.op = Pointwise{Unary::scale, 1};
    node_.inputs.resize(1);
  }

  // The group runs where the last node that it takes over did, since all its terms are there by then.
  void commit() && {
    for (const Origin& origin : origins_) carry_integers(edit_, origin);
    for (std::size_t i = 0; i < destinations_.size(); ++i) {
      const ElementType type = edit_.spec(edit_.nodes[destinations_[i].conversion].outputs[0]).type;
      set_type(edit_, node_.outputs[i], type);
      set_types(edit_, destinations_[i].carriers, type);
    }
    for (const TensorId output : node_.outputs) parts_.output_types.push_back(edit_.spec(output).type);
    node_.op = rescaled_op(parts_);
    edit_.recount(node_);
    edit_.replace(position_, std::move(node_));
    for (const Destination& destination : destinations_)
      if (destination.conversion != position_) skip_conversion(edit_, destination.carriers, destination.conversion);
  }

  // Lets the carriers of an origin work on its integers.
  static void carry_integers(GraphEdit& edit, const Origin& origin) {
    if (origin.carriers.empty()) return;
    Node first = edit.nodes[origin.carriers[0]];
    const TensorId integers = first.inputs[0] = edit.nodes[origin.conversion].inputs[0];
    edit.replace(origin.carriers[0], std::move(first));
    set_types(edit, origin.carriers, edit.spec(integers).type);
  }

  // Removes a `Quantize` whose input is integers by now. The last of the carriers before it gives its result.
  static void skip_conversion(GraphEdit& edit, const std::vector<NodeId>& carriers, NodeId conversion) {
    if (!carriers.empty()) {
      Node last = edit.nodes[carriers.back()];
      last.outputs = edit.nodes[conversion].outputs;
      edit.replace(carriers.back(), std::move(last));
    }
    edit.remove(conversion);
  }

 private:
  static void set_type(GraphEdit& edit, TensorId id, ElementType type) {
    edit.tensors[id].spec = {edit.spec(id).shape, type};
  }
  static void set_types(GraphEdit& edit, const std::vector<NodeId>& carriers, ElementType type) {
    for (const NodeId id : carriers) {
      set_type(edit, edit.nodes[id].outputs[0], type);
      edit.recount_bytes(edit.nodes[id]);
    }
  }

  [[nodiscard]] bool ends_at(const Destination& destination) const {
    return node_.outputs.size() == 1 && destination.carriers.empty();
  }

  [[nodiscard]] bool has_terms_before(NodeId conversion, NodeId position) const {
    const std::vector<TensorId>& inputs = edit_.nodes[conversion].inputs;
    return std::all_of(inputs.begin() + 1, inputs.end(), [&](TensorId id) {
      return edit_.tensors[id].producer == no_id || edit_.tensors[id].producer < position;
    });
  }

  // What the next node combines the result with by that function, if it keeps its shape; else `no_id`.
  [[nodiscard]] TensorId second_operand(Binary function) const {
    const Node* node = next();
    if (node == nullptr || !applies(*node, function) || edit_.spec(node->outputs[0]) != edit_.spec(result()))
      return no_id;
    return node->inputs[node->inputs[0] == result() ? 1 : 0];
  }

  void advance() {
    position_ = edit_.sole_reader(result());
    node_.outputs = edit_.nodes[position_].outputs;
  }

  std::size_t add_term(Term kind, TensorId id) {
    parts_.terms.push_back({kind, edit_.spec(id).shape});
    node_.weights.push_back({slot_name(kind), edit_.spec(id).shape, id});
    return parts_.terms.size() - 1;
  }

  std::vector<std::size_t> terms_of(const Node& conversion) {
    const bool scales = conversion.as<Elementwise>() == nullptr;
    std::vector<std::size_t> terms;
    for (std::size_t i = 1; i < conversion.inputs.size(); ++i)
      terms.push_back(add_term(scales && i == 1 ? Term::scale : Term::zero_point, conversion.inputs[i]));
    return terms;
  }

  GraphEdit& edit_;
  Node node_;
  NodeId position_;
  std::size_t operands_;  // How many inputs and weights the op itself has.
  Rescaling parts_;
  std::vector<Origin> origins_;
  std::vector<Destination> destinations_;
};

class QuantizedFuser {
 public:
  explicit QuantizedFuser(GraphEdit& edit) : edit_(edit) {}

  // Gives the end of the note that says what was fused.
  std::string run() && {
    for (NodeId id = 0; id < edit_.nodes.size(); ++id) {
      const Node& node = edit_.nodes[id];
      if (!edit_.is_live(id) || node.op.aliases() || node.outputs.empty() || node.as<Rescaling>() != nullptr ||
          edit_.is_fixed(node.outputs[0]))
        continue;
      if (is_contraction(node))
        fuse_contraction(id);
      else if (node.as<Quantize>() != nullptr)
        fuse_conversion(id);
      else if (has_integer_form(node) && !carries_values(node))
        fuse_other(id);
    }
    std::string note;
    if (integer_ops_ > 0) note += ", " + std::to_string(integer_ops_) + " integer ops";
    if (weight_only_ > 0) note += ", " + std::to_string(weight_only_) + " float products on quantized weights";
    return note.empty() ? note : note + "; converting inside an op is not counted as arithmetic";
  }

 private:
  // Normalizations, attention and recurrent layers run on floats between their conversions.
  static bool has_integer_form(const Node& node) {
    using Others = OpList<Pointwise, Elementwise, Where, PReLU, Reduce, Softmax, LogSoftmax, Concat, Split<>, Pad<>,
                          Stack, Unfold<1>, Unfold<2>, Unfold<3>>;
    return is_one_of(Others{} + ResamplingOps{}, node);
  }

  [[nodiscard]] ElementType stored_type(const Origin& origin) const {
    return edit_.spec(edit_.nodes[origin.conversion].inputs[0]).type;
  }

  // Whether an integer kernel can take the operand: an activation has one scale, and a weight may have one a channel.
  [[nodiscard]] bool suits_integer_kernel(const std::optional<Origin>& origin) const {
    const auto* op = origin ? origin->op.as<Dequantize>() : nullptr;
    if (op == nullptr || op->quantization.block > 0 || !is_quantized_type(stored_type(*origin))) return false;
    const Node& conversion = edit_.nodes[origin->conversion];
    return edit_.is_fixed(conversion.outputs[0]) || is_per_tensor(edit_, conversion);
  }

  void fuse_contraction(NodeId id) {
    const Node& node = edit_.nodes[id];
    if (node.inputs.size() + std::min<std::size_t>(node.weights.size(), 1) != 2) return;
    QuantizedGroup group(edit_, id);
    const TensorId left = group.operand(0);
    const TensorId right = group.operand(1);
    const std::optional<Origin> first = origin_of(edit_, left);
    const std::optional<Origin> second = origin_of(edit_, right);
    const bool product = !is_one_of(ConvolutionOps{}, node);

    if (is_quantized_type(edit_.spec(left).type) && is_quantized_type(edit_.spec(right).type) &&
        edit_.spec(group.result()).type == ElementType::int32) {
      // The file has the integer op already, and the steps around it spell out its zero points and scales.
      if (first) group.take_origin(0, *first);
      if (second) group.take_origin(1, *second);
      group.take_bias();
      if (group.take_scale()) {
        group.take_bias();
        group.take_destinations();
      }
      if (group.is_empty()) return;
      ++integer_ops_;
    } else if (suits_integer_kernel(first) && suits_integer_kernel(second)) {
      group.take_origin(0, *first);
      group.take_origin(1, *second);
      if (const auto bias = node.weights.size() > 1 ? origin_of(edit_, group.operand(2)) : std::nullopt)
        group.take_origin(2, *bias);
      group.take_bias();
      // Engines have an integer matrix product that gives floats, but no such convolution.
      if (!group.take_destinations() && !product) return;
      ++integer_ops_;
    } else if (product && second && edit_.is_fixed(right) && is_float(edit_.spec(left).type) &&
               second->op.as<Dequantize>() != nullptr) {
      group.take_origin(1, *second);
      ++weight_only_;
    } else {
      return;
    }
    std::move(group).commit();
  }

  void fuse_other(NodeId id) {
    const Node& node = edit_.nodes[id];
    if (!is_float(edit_.spec(node.outputs[0]).type)) return;
    std::vector<std::pair<std::size_t, Origin>> origins;
    std::size_t next = 0;
    bool fits = true;
    node.for_each_source([&](TensorId source) {
      const std::size_t i = next++;
      if (!fits || !is_float(edit_.spec(source).type)) return;
      const std::optional<Origin> origin = origin_of(edit_, source);
      fits = suits_integer_kernel(origin);
      if (fits) origins.emplace_back(i, *origin);
    });
    if (!fits || origins.empty()) return;
    QuantizedGroup group(edit_, id);
    for (const auto& [i, origin] : origins) group.take_origin(i, origin);
    if (!group.take_destinations()) return;
    ++integer_ops_;
    std::move(group).commit();
  }

  // A `Quantize` that no op took over, of values that were only dequantized and carried.
  void fuse_conversion(NodeId id) {
    const Node& node = edit_.nodes[id];
    const std::optional<Origin> origin = origin_of(edit_, node.inputs[0]);
    if (!suits_integer_kernel(origin) || !is_quantized_type(edit_.spec(node.outputs[0]).type)) return;
    if (!undoes(node, edit_.nodes[origin->conversion])) {
      QuantizedGroup group(edit_, id);
      group.requantize();
      group.take_origin(0, *origin);
      std::move(group).commit();
    } else if (origin->carriers.empty()) {
      Node view = node;
      view.op = Identity{};
      view.inputs = {edit_.nodes[origin->conversion].inputs[0]};
      edit_.recount(view);
      edit_.replace(id, std::move(view));
      return;
    } else {
      QuantizedGroup::carry_integers(edit_, *origin);
      QuantizedGroup::skip_conversion(edit_, origin->carriers, id);
    }
    ++integer_ops_;
  }

  // Whether quantizing gives back the integers that were dequantized.
  [[nodiscard]] bool undoes(const Node& quantize, const Node& dequantize) const {
    const Quantize& op = *quantize.as<Quantize>();
    if (std::isfinite(op.lowest) || std::isfinite(op.highest)) return false;
    const Quantization& to = op.quantization;
    const Quantization& from = dequantize.as<Dequantize>()->quantization;
    const auto same_value = [&](TensorId a, TensorId b) {
      if (a == b) return true;
      const auto values = edit_.values(a);
      return values && values == edit_.values(b);
    };
    return edit_.spec(quantize.outputs[0]).type == edit_.spec(dequantize.inputs[0]).type &&
           is_per_tensor(edit_, quantize) && is_per_tensor(edit_, dequantize) && to.scale == from.scale &&
           to.zero_point == from.zero_point &&
           std::equal(quantize.inputs.begin() + 1, quantize.inputs.end(), dequantize.inputs.begin() + 1,
                      dequantize.inputs.end(), same_value);
  }

  GraphEdit& edit_;
  std::size_t integer_ops_ = 0;
  std::size_t weight_only_ = 0;
};

}  // namespace flopwise::detail
