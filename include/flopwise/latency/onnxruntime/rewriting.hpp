// What onnxruntime's graph optimisers make of a graph before it chooses layouts: which nodes it works out at load,
// which run on integers, and which patterns become one kernel.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/latency/onnxruntime/terms.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::onnxruntime {

using Convolutions = OpList<Conv<2>, DepthwiseConv<2>, Conv<1>, DepthwiseConv<1>, Conv<3>, DepthwiseConv<3>>;

template <class List>
bool is_one_of(List list, const Node& node) {
  return visit_op(list, node, [](const auto& /*op*/) {});
}

inline bool is_function(const Node& node, std::initializer_list<Unary> functions) {
  const auto* op = node.as<Pointwise>();
  return op != nullptr && std::find(functions.begin(), functions.end(), op->function) != functions.end();
}

/// The operation of two operands that a node is in ONNX, where a number is an operand too.
inline std::optional<Binary> operation_of(const Node& node) {
  if (const auto* op = node.as<Elementwise>()) return op->function;
  if (is_function(node, {Unary::shift})) return Binary::add;
  if (is_function(node, {Unary::subtract_from})) return Binary::subtract;
  if (is_function(node, {Unary::scale})) return Binary::multiply;
  if (is_function(node, {Unary::divide_by})) return Binary::divide;
  if (is_function(node, {Unary::power, Unary::square})) return Binary::pow;
  return std::nullopt;
}

class Rewriting {
 public:
  struct Fate {
    bool runs = false;                ///< False if it is no part of a pass, or is worked out at load.
    NodeId host = no_id;              ///< The node whose kernel does its work, if that is another.
    std::optional<Kernel> pattern{};  ///< The kernel of the pattern that it hosts.
    bool on_integers = false;
  };
  std::vector<Fate> fates;  ///< In the graph's order.

  /// `unsigned_only` is for x86, whose integer kernels take no signed activations.
  Rewriting(const Graph& graph, bool unsigned_only)
      : fates(graph.nodes().size()),
        graph_(graph),
        unsigned_only_(unsigned_only),
        origins_(graph.tensors().size()),
        readers_(graph.tensors().size()),
        varies_(graph.tensors().size()) {
    std::iota(origins_.begin(), origins_.end(), TensorId{0});
    for (NodeId id = 0; id < fates.size(); ++id) {
      if (changes_nothing(node(id)))
        origins_[node(id).outputs[0]] = origin(node(id).inputs[0]);
      else if (is_live(node(id)))
        node(id).for_each_source([&](TensorId source) { readers_[origin(source)].push_back(id); });
    }
    for (const Port& port : graph.outputs()) readers_[origin(port.tensor)].push_back(no_id);
    fold_constants(false);
    for (NodeId id = 0; id < fates.size(); ++id)
      if (fates[id].runs) find_integer_kernel(id);
    for (NodeId id = 0; id < fates.size(); ++id) absorb_dequantizer(id);
    fold_constants(true);
    for (const auto find : {&Rewriting::find_activation, &Rewriting::find_norm, &Rewriting::find_product,
                            &Rewriting::find_skip, &Rewriting::find_padding})
      for (NodeId id = 0; id < fates.size(); ++id)
        if (is_free(id) && !node(id).inputs.empty()) (this->*find)(id);
  }

  [[nodiscard]] const Node& node(NodeId id) const { return graph_.nodes()[id]; }
  [[nodiscard]] const Shape<>& shape(TensorId id) const { return graph_.tensor(id).spec.shape; }
  /// The tensor that this one is, once the nodes that change nothing are gone.
  [[nodiscard]] TensorId origin(TensorId id) const { return origins_[id]; }
  [[nodiscard]] bool varies(TensorId id) const { return varies_[id] != 0; }
  /// Whether a node runs, and is not yet part of another's kernel.
  [[nodiscard]] bool is_free(NodeId id) const { return id != no_id && fates[id].runs && fates[id].host == no_id; }
  [[nodiscard]] NodeId producer(TensorId id) const { return graph_.tensor(origin(id)).producer; }
  /// None if the tensor has several readers, or is returned.
  [[nodiscard]] NodeId only_reader(TensorId id) const {
    return readers_[origin(id)].size() == 1 ? readers_[origin(id)][0] : no_id;
  }
  /// The free node that alone reads this one's result.
  [[nodiscard]] NodeId follower(NodeId id) const {
    const NodeId next = id == no_id || node(id).outputs.empty() ? no_id : only_reader(node(id).outputs[0]);
    return is_free(next) ? next : no_id;
  }
  /// The inputs that are not known at load.
  [[nodiscard]] std::vector<TensorId> operands(NodeId id) const {
    std::vector<TensorId> found;
    for (const TensorId input : node(id).inputs)
      if (varies(input)) found.push_back(origin(input));
    return found;
  }
  [[nodiscard]] bool does(NodeId id, Binary operation) const {
    return is_free(id) && operation_of(node(id)) == operation;
  }
  /// The same, with a constant of at most `most` elements as the other operand.
  [[nodiscard]] bool does_with_constant(NodeId id, Binary operation, Dim most = 1) const {
    return does(id, operation) && operands(id).size() == 1 && std::ranges::all_of(node(id).inputs, [&](TensorId input) {
             return varies(input) || shape(input).elements() <= most;
           });
  }

 private:
  static bool is_live(const Node& node) { return node.op && !node.setup && node.counted() && node.runs != 0; }

  [[nodiscard]] bool changes_nothing(const Node& node) const {
    return is_live(node) && node.inputs.size() == 1 && node.outputs.size() == 1 &&
           is_one_of(OpList<Cast, Identity, Dropout>{}, node) &&
           graph_.tensor(node.inputs[0]).spec == graph_.tensor(node.outputs[0]).spec;
  }

  // Dequantizing is never folded, so a weight that no integer kernel takes is converted again in every pass.
  void fold_constants(bool keep_dequantizers) {
    for (TensorId id = 0; id < varies_.size(); ++id) {
      const GraphTensor& tensor = graph_.tensor(id);
      const bool uncounted = tensor.producer != no_id && !node(tensor.producer).counted();
      varies_[id] = static_cast<char>(uncounted || tensor.role == Role::input || tensor.role == Role::state);
    }
    for (const Port& port : graph_.inputs()) varies_[port.tensor] = 1;
    for (NodeId id = 0; id < fates.size(); ++id) {
      if (!is_live(node(id))) continue;
      bool runs = is_one_of(OpList<RandomFill>{}, node(id)) ||
                  (keep_dequantizers && fates[id].host == no_id && node(id).as<Dequantize>() != nullptr);
      node(id).for_each_source([&](TensorId source) { runs = runs || varies(source); });
      fates[id].runs = runs && !changes_nothing(node(id));
      for (const TensorId output : node(id).outputs) varies_[output] = static_cast<char>(runs);
    }
  }

  void fuse(NodeId host, const std::vector<NodeId>& members, std::optional<Kernel> pattern = std::nullopt) {
    for (const NodeId member : members)
      if (member != no_id && member != host) fates[member].host = host;
    if (pattern) fates[host].pattern = pattern;
  }

  [[nodiscard]] bool is_dequantized(TensorId id) const {
    return producer(id) != no_id && node(producer(id)).as<Dequantize>() != nullptr &&
           bit_size(graph_.tensor(node(producer(id)).inputs[0]).spec.type) == 8;
  }

  // A signed activation is made unsigned only if it has one reader. Otherwise the ops on both sides of it run in
  // float32.
  [[nodiscard]] bool stays_signed(TensorId integers) const {
    const NodeId converter = only_reader(integers);
    if (!unsigned_only_ || !varies(integers) || graph_.tensor(integers).spec.type != ElementType::int8) return false;
    return converter == no_id ? readers_[origin(integers)].size() > 1 : readers_[node(converter).outputs[0]].size() > 1;
  }

  void find_integer_kernel(NodeId id) {
    const Node& here = node(id);
    if (here.inputs.empty() || here.outputs.empty()) return;
    const bool multiplies = is_one_of(OpList<MatMul, Linear<>>{}, here), filters = is_one_of(Convolutions{}, here);
    if (here.source_op == "DynamicQuantizeLinear") return find_dynamic_quantizer(id);
    if (here.source_op == "MatMulInteger" || here.source_op == "ConvInteger") {
      if (multiplies || filters) find_integer_product(id, multiplies);
      return;
    }
    const TensorSpec<>& first = graph_.tensor(here.inputs[0]).spec;
    if ((multiplies || filters) && !is_float(first.type) && bit_size(first.type) <= 8) fates[id].on_integers = true;
    using Others = OpList<Pool<2>, GlobalPool, Concat, Reshape<>, Flatten, Squeeze, Unsqueeze, Permute, Split<>,
                          Slice<>, Resize<>, Softmax>;
    if (!multiplies && !filters && !does(id, Binary::add) && !does(id, Binary::multiply) &&
        !is_one_of(Others{}, here) && !is_function(here, {Unary::sigmoid, Unary::leaky_relu}))
      return;
    const auto ready = [&](TensorId input) {
      return is_dequantized(input) && !stays_signed(node(producer(input)).inputs[0]);
    };
    if (!std::ranges::all_of(here.inputs, ready) || (!here.weights.empty() && !ready(here.weights[0].tensor))) return;
    std::vector<NodeId> members;
    NodeId next = follower(id);
    if (multiplies && does_with_constant(next, Binary::add, shape(here.outputs[0])[-1]))
      next = follower(members.emplace_back(next));
    if (next != no_id && is_function(node(next), {Unary::relu, Unary::relu6, Unary::clip}))
      next = follower(members.emplace_back(next));
    // Only a product can also give real numbers.
    if (next != no_id && node(next).as<Quantize>() != nullptr && !stays_signed(node(next).outputs[0]))
      members.push_back(next);
    else if (!multiplies)
      return;
    fates[id].on_integers = true;
    fuse(id, members);
  }

  // The importer spells the op out. Its last step converts the tensor, and stands for the others.
  void find_dynamic_quantizer(NodeId id) {
    if (node(id).as<Quantize>() == nullptr || shape(node(id).inputs[0]).rank() == 0) return;
    fates[id].pattern = Kernel::dynamic_quantize;
    for (NodeId step = id; step-- > 0 && node(step).source_op == node(id).source_op && !fates[step].pattern;)
      fates[step].host = id;
  }

  // The zero points before it, and after a matrix product the cast, the scale and the bias, are part of the kernel.
  void find_integer_product(NodeId id, bool multiplies) {
    fates[id].on_integers = true;
    std::vector<NodeId> members;
    node(id).for_each_source([&](TensorId source) {
      if (is_free(producer(source)) && node(producer(source)).source_op == node(id).source_op)
        members.push_back(producer(source));
    });
    NodeId next = multiplies ? follower(id) : no_id;
    if (next != no_id && node(next).as<Cast>() != nullptr && does(follower(next), Binary::multiply)) {
      const NodeId scale = follower(next);
      const TensorId factor = other_operand(scale, node(next).outputs[0]);
      members.insert(members.end(),
                     {next, scale,
                      factor != no_id && only_reader(factor) == scale && does(producer(factor), Binary::multiply)
                          ? producer(factor)
                          : no_id});
      next = follower(scale);
      if (does_with_constant(next, Binary::add, shape(node(id).outputs[0])[-1])) members.push_back(next);
    }
    fuse(id, members);
  }

  void absorb_dequantizer(NodeId id) {
    if (!is_live(node(id)) || node(id).as<Dequantize>() == nullptr) return;
    const auto kernel_of = [&](NodeId reader) { return fates[reader].host == no_id ? reader : fates[reader].host; };
    const auto takes_it = [&](NodeId reader) {
      return reader != no_id && (fates[kernel_of(reader)].on_integers ||
                                 (node(id).source_op == "MatMulNBits" && !varies(node(id).inputs[0])));
    };
    const std::vector<NodeId>& readers = readers_[node(id).outputs[0]];
    if (!readers.empty() && std::ranges::all_of(readers, takes_it)) fates[id].host = kernel_of(readers[0]);
  }

  [[nodiscard]] TensorId other_operand(NodeId id, TensorId known) const {
    const std::vector<TensorId> both = operands(id);
    return both.size() != 2 ? no_id : both[0] == known ? both[1] : both[0];
  }

  // Whether `result` is a few steps of arithmetic on `x` and constants. If so, `members` has those steps.
  bool follows_from(TensorId result, TensorId x, std::vector<NodeId>& members) const {
    constexpr std::size_t most = 12;
    if (result == x) return true;
    const NodeId step = producer(result);
    if (!is_free(step) || !operation_of(node(step)) || members.size() > most) return false;
    members.push_back(step);
    return std::ranges::all_of(operands(step), [&](TensorId input) { return follows_from(input, x, members); });
  }

  // x sigmoid(a x), and x (1 + f(g(x))) / 2 in any order, where f is erf or tanh.
  void find_activation(NodeId id) {
    const bool silu = is_function(node(id), {Unary::sigmoid});
    if (fates[id].on_integers || (!silu && !is_function(node(id), {Unary::erf, Unary::tanh}))) return;
    std::vector<NodeId> members{id};
    if (!silu && !does_with_constant(members.emplace_back(follower(id)), Binary::add)) return;
    if (!silu && does_with_constant(follower(members.back()), Binary::multiply))
      members.push_back(follower(members.back()));
    const NodeId joint = follower(members.back());
    if (!does(joint, Binary::multiply)) return;
    TensorId x = other_operand(joint, node(members.back()).outputs[0]);
    if (x == no_id) return;
    if (only_reader(x) == joint && does_with_constant(producer(x), Binary::multiply))
      x = operands(members.emplace_back(producer(x)))[0];
    else if (!silu && does_with_constant(follower(joint), Binary::multiply))
      members.push_back(follower(joint));
    members.push_back(joint);
    if (!follows_from(node(id).inputs[0], x, members)) return;
    fuse(id, members, silu ? Kernel::silu : is_function(node(id), {Unary::erf}) ? Kernel::gelu : Kernel::gelu_tanh);
  }

  [[nodiscard]] bool is_mean(NodeId id) const {
    return is_free(id) && node(id).as<Reduce>() != nullptr && node(id).as<Reduce>()->kind == Reduction::mean;
  }

  // x / sqrt(mean(x^2) + epsilon) * weight. Either x is centred first and a bias may follow, or the division may be a
  // product with the reciprocal.
  void find_norm(NodeId id) {
    if (!does_with_constant(id, Binary::pow)) return;
    const TensorId x = operands(id)[0];
    const NodeId mean = follower(id), shift = follower(mean), root = follower(shift), inverse = follower(root);
    if (!is_mean(mean) || shape(x).rank() == 0 || !does_with_constant(shift, Binary::add) || inverse == no_id ||
        !is_function(node(root), {Unary::sqrt}) ||
        !node(mean).as<Reduce>()->reduces(shape(x).rank() - 1, shape(x).rank()))
      return;
    const bool inverts = does_with_constant(inverse, Binary::divide) || is_function(node(inverse), {Unary::reciprocal});
    const NodeId joint = inverts ? follower(inverse) : inverse, scale = follower(joint), centre = producer(x);
    if (!does(joint, inverts ? Binary::multiply : Binary::divide) || std::ranges::count(operands(joint), x) == 0 ||
        !does_with_constant(scale, Binary::multiply, shape(x)[-1]))
      return;
    std::vector<NodeId> members{mean, shift, root, inverse, joint, scale};
    if (inverts || !does(centre, Binary::subtract) || !is_mean(producer(node(centre).inputs.back())))
      return fuse(id, members, Kernel::rms_norm);
    members.insert(members.end(), {centre, producer(node(centre).inputs.back())});
    if (does_with_constant(follower(scale), Binary::add, shape(x)[-1])) members.push_back(follower(scale));
    fuse(id, members, Kernel::layer_norm);
  }

  [[nodiscard]] bool scales(NodeId id) const {
    return does_with_constant(id, Binary::multiply) ||
           (does_with_constant(id, Binary::divide) && varies(node(id).inputs[0]));
  }

  [[nodiscard]] bool swaps_last_axes(NodeId id) const {
    if (!is_free(id) || node(id).as<Permute>() == nullptr) return false;
    const int rank = shape(node(id).inputs[0]).rank();
    for (int axis = 0; axis < rank; ++axis)
      if (axis_index(node(id).as<Permute>()->order[axis], rank) != (axis < rank - 2 ? axis : 2 * rank - 3 - axis))
        return false;
    return true;
  }

  // A product takes in numbers that scale it, the transposing of an operand, and a bias.
  void find_product(NodeId id) {
    if (!is_one_of(OpList<MatMul, Linear<>>{}, node(id)) || fates[id].on_integers) return;
    std::vector<NodeId> members;
    for (TensorId input : operands(id)) {
      if (only_reader(input) != no_id && scales(producer(input)))
        input = operands(members.emplace_back(producer(input)))[0];
      if (only_reader(input) != no_id && swaps_last_axes(producer(input))) members.push_back(producer(input));
    }
    const Shape<>& result = shape(node(id).outputs[0]);
    const bool has_bias = result.rank() > 0 && operands(id).size() == 1 && varies(node(id).inputs[0]) &&
                          does_with_constant(follower(id), Binary::add, result[-1]);
    if (has_bias || scales(follower(id))) members.push_back(follower(id));
    fuse(id, members);
  }

  // Zeros around an image become the padding of the window that reads it.
  void find_padding(NodeId id) {
    const auto* pad = node(id).as<Pad<>>();
    const NodeId window = follower(id);
    if (pad != nullptr && pad->mode == PadMode::constant && pad->value == 0 && window != no_id &&
        is_one_of(Convolutions{} + OpList<Pool<2>>{}, node(window)))
      fuse(window, {id});
  }

  // A sum of two sequences that only a layer norm reads.
  void find_skip(NodeId id) {
    const NodeId norm = follower(id);
    if (!does(id, Binary::add) || norm == no_id || node(norm).as<LayerNorm>() == nullptr) return;
    const std::vector<TensorId>& terms = node(id).inputs;
    if (terms.size() == 2 && shape(terms[0]).rank() == 3 && shape(terms[0]) == shape(terms[1]))
      fuse(norm, {id}, Kernel::skip_layer_norm);
  }

  const Graph& graph_;
  bool unsigned_only_;
  std::vector<TensorId> origins_;
  std::vector<std::vector<NodeId>> readers_;  // `no_id` stands for the caller
  std::vector<char> varies_;
};

}  // namespace flopwise::detail::onnxruntime
