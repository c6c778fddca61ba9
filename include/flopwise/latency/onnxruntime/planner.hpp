// Walks a graph as onnxruntime's CPU provider runs it: chooses each node's kernel and layout, and counts its work.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwise/latency/onnxruntime/kernel_work.hpp"
#include "flopwise/latency/onnxruntime/rewriting.hpp"
#include "flopwise/latency/onnxruntime/sweeps.hpp"

namespace flopwise::detail::onnxruntime {

/// What one run of a node does, with the changes of layout that it causes.
struct Step {
  NodeId host = no_id;             ///< The node that it is fused into.
  std::optional<Kernel> kernel{};  ///< None for a view, and for what does not run.
  bool guessed = false;
  std::vector<KernelWork::Entry> work{};
};

class Planner {
 public:
  /// A step for each node of the graph.
  static std::vector<Step> plan(const Graph& graph, Machine machine) { return Planner(graph, machine).steps_; }

 private:
  // How a tensor is held.
  struct Held {
    bool blocked = false;
    bool reordered = false;      // There is a copy in the other layout.
    NodeId convolution = no_id;  // The one that makes it, if that can still take in what follows.
    bool summed = false;         // That convolution already adds another tensor.
  };

  Planner(const Graph& graph, Machine machine)
      : graph_(graph),
        rewriting_(graph, machine.block > 1),
        work_(machine, weight_bytes()),
        steps_(graph.nodes().size()),
        held_(graph.tensors().size()) {
    for (id_ = 0; id_ < steps_.size(); ++id_) {
      if (!rewriting_.fates[id_].runs || node().outputs.empty()) continue;
      visit();
      turn_integer_image();
      step().guessed = step().guessed || (step().kernel && has_foreign_type());
      step().work = std::exchange(work_.entries, {});
    }
    for (const Port& port : graph.outputs()) {
      if (!held(port.tensor).blocked) continue;
      want(port.tensor, false);
      const NodeId last = rewriting_.producer(port.tensor);
      Step& payer = steps_[steps_[last].host == no_id ? last : steps_[last].host];
      for (const KernelWork::Entry& entry : std::exchange(work_.entries, {})) payer.work.push_back(entry);
    }
  }

  [[nodiscard]] const Node& node() const { return graph_.nodes()[id_]; }
  Step& step() { return steps_[id_]; }
  [[nodiscard]] const Shape<>& shape(TensorId id) const { return rewriting_.shape(id); }
  [[nodiscard]] const Shape<>& in(std::size_t index = 0) const { return shape(node().inputs[index]); }
  [[nodiscard]] const Shape<>& out() const { return shape(node().outputs[0]); }
  Held& held(TensorId id) { return held_[rewriting_.origin(id)]; }
  Held& result() { return held(node().outputs[0]); }
  [[nodiscard]] bool on_integers() const { return rewriting_.fates[id_].on_integers; }
  [[nodiscard]] bool has_stored_weights() const {
    return !node().weights.empty() && !rewriting_.varies(node().weights[0].tensor);
  }

  // Only products read all of a weight. A lookup in a table does not.
  [[nodiscard]] double weight_bytes() const {
    double bytes = 0;
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) {
      const Node& each = graph_.nodes()[id];
      if (!rewriting_.fates[id].runs || each.cost.macs == 0) continue;
      each.for_each_source([&](TensorId source) {
        if (!rewriting_.varies(source)) bytes += size_of(shape(source)) * (rewriting_.fates[id].on_integers ? 1 : 4);
      });
    }
    return bytes;
  }

  // The calibration has real numbers only in float32, and weights in that or in 8 bits for an integer kernel.
  [[nodiscard]] bool has_foreign_type() const {
    bool foreign = false;
    node().for_each_source([&](TensorId source) {
      const ElementType type = graph_.tensor(source).spec.type;
      const bool factor = node().cost.macs != 0 && !on_integers();
      foreign = foreign || ((is_float(type) || factor) && type != ElementType::float32) || bit_size(type) == 4;
    });
    return foreign || node().source_op == "MatMulNBits" || node().source_op == "ConvInteger";
  }

  void visit() {
    const Rewriting::Fate& fate = rewriting_.fates[id_];
    if (fate.host != no_id) return pass_through(fate.host);
    if (fate.pattern) return visit_pattern(*fate.pattern);
    if (join_convolution() || visit_blocked() || visit_windows()) return;
    if (const auto* op = node().as<Permute>()) return visit_permute(*op);
    node().for_each_source([&](TensorId source) { want(source, false); });
    if (node().op.aliases()) return work_.view();
    if (node().cost.macs != 0 && !is_one_of(OpList<Resize<>, Upsample>{}, node())) return visit_product();
    SweepChoice choice = sweep_of(graph_, node());
    visit_op(OpList<Resize<>, Upsample>{}, node(), [&](const auto& op) {
      const Interpolation mode = op.options.mode;
      choice = {mode == Interpolation::nearest ? Kernel::nearest_resize : Kernel::linear_resize, size_of(out()),
                rows_of(out(), out().rank() - 1), mode == Interpolation::cubic || out().rank() != 4};
    });
    sweep(choice);
  }

  // Integer kernels have the channels last, so an image is transposed where it reaches them, and where it leaves.
  void turn_integer_image() {
    if (!step().kernel || out().rank() != 4 || node().inputs.empty()) return;
    NodeId neighbour = no_id;
    if (node().as<Quantize>() != nullptr) neighbour = rewriting_.only_reader(node().outputs[0]);
    if (node().as<Dequantize>() != nullptr) neighbour = rewriting_.producer(node().inputs[0]);
    if (neighbour != no_id && rewriting_.fates[neighbour].host != no_id)
      work_.sweep(Kernel::integer_transpose, size_of(out()), 0, 2 * size_of(out()));
  }

  void pass_through(NodeId host) {
    step().host = host;
    const std::vector<TensorId> operands = rewriting_.operands(id_);
    if (!operands.empty() && (shape(operands[0]) == out() || node().as<Pad<>>() != nullptr))
      result() = {.blocked = held(operands[0]).blocked};
  }

  void visit_pattern(Kernel kernel) {
    const TensorId x = rewriting_.operands(id_)[0];
    const bool norm = kernel >= Kernel::layer_norm && kernel <= Kernel::rms_norm;
    if (norm || kernel == Kernel::dynamic_quantize)
      want(x, false);
    else
      result().blocked = held(x).blocked;
    sweep({kernel, size_of(out()), norm ? rows_of(out(), out().rank() - 1) : 0});
  }

  void sweep(SweepChoice choice) {
    if (on_integers()) {
      const bool pools = choice.kernel >= Kernel::blocked_pool && choice.kernel <= Kernel::global_pool;
      const bool adds = rewriting_.does(id_, Binary::add);
      if (adds) choice.kernel = Kernel::integer_arithmetic;
      if (pools)
        choice.kernel = choice.kernel == Kernel::global_pool ? Kernel::integer_global_pool : Kernel::integer_pool;
      choice.guessed = !pools && !adds;
    }
    const double bytes = (node().cost.bytes_read + node().cost.bytes_written).to_double() / node().runs.to_double();
    work_.sweep(choice.kernel, choice.elements, choice.rows, on_integers() ? bytes / 4 : bytes);
    step().kernel = choice.kernel;
    step().guessed = choice.guessed;
  }

  // A tensor is reordered once, for all the readers that need it in the other layout.
  void want(TensorId id, bool blocked) {
    if (held(id).blocked == blocked || std::exchange(held(id).reordered, true)) return;
    const double elements = size_of(shape(id));
    work_.sweep(blocked ? Kernel::reorder_input : Kernel::reorder_output, elements, 0, 8 * elements);
  }

  // A convolution folds a norm or constants into its weights. It adds a blocked tensor, and then applies a function.
  bool join_convolution() {
    const std::vector<TensorId> operands = rewriting_.operands(id_);
    const auto open = std::ranges::find_if(operands, [&](TensorId operand) {
      return held(operand).convolution != no_id && rewriting_.only_reader(operand) == id_ && shape(operand) == out();
    });
    if (open == operands.end() || on_integers()) return false;
    Held joined = held(*open);
    const Dim channels = std::max(out()[1], out()[-1]);
    const bool folds = node().as<BatchNorm>() != nullptr || rewriting_.does_with_constant(id_, Binary::add, channels) ||
                       rewriting_.does_with_constant(id_, Binary::multiply, channels);
    const bool sums = rewriting_.does(id_, Binary::add) && operands.size() == 2 && are_blocked_alike(operands);
    const bool clamps = is_function(node(), {Unary::relu, Unary::relu6, Unary::clip});
    const bool ramps = is_function(node(), {Unary::leaky_relu, Unary::hard_sigmoid, Unary::hard_swish});
    const bool activates = clamps || ramps || is_function(node(), {Unary::sigmoid, Unary::tanh});
    if (!activates && (joined.summed || (!folds && !sums))) return false;
    step().host = joined.convolution;
    // Only a blocked kernel's ReLU is applied to the sums before they are stored.
    if (activates && !(joined.blocked && is_function(node(), {Unary::relu})))
      work_.add(clamps ? Kernel::fused_clamp : ramps ? Kernel::fused_ramp : Kernel::sigmoid, {size_of(out())});
    if (activates) joined.convolution = no_id;
    joined.summed = joined.summed || sums;
    result() = joined;
    return true;
  }

  bool are_blocked_alike(const std::vector<TensorId>& tensors) {
    return std::ranges::all_of(tensors, [&](TensorId id) { return held(id).blocked && shape(id) == out(); });
  }

  // The ops without windows that keep an image in blocks.
  bool visit_blocked() {
    const std::vector<TensorId>& inputs = node().inputs;
    if (inputs.empty() || out().rank() != 4 ||
        !std::ranges::all_of(inputs, [&](TensorId id) { return held(id).blocked; }))
      return false;
    const auto whole = [&](TensorId id) { return work_.fills_blocks(static_cast<double>(shape(id)[1])); };
    const auto* concat = node().as<Concat>();
    bool scales_evenly = false;
    visit_op(OpList<Resize<>, Upsample>{}, node(), [&](const auto& op) {
      scales_evenly = op.options.mode != Interpolation::cubic && out()[2] % in()[2] == 0 && out()[3] % in()[3] == 0;
    });
    if (const auto* norm = node().as<BatchNorm>()) {
      const auto channels = static_cast<double>(in()[channel_axis(norm->layout, 4)]);
      const double side = size_of(in(), 3), rows = std::max(1.0, size_of(in(), 1) / std::max(1.0, channels * side));
      work_.blocked_convolution({rows_of(in(), 1), channels, channels, channels, {rows, rows}, {side, side}});
      step().kernel = Kernel::blocked_depthwise;
      result().convolution = id_;
    } else if (scales_evenly) {
      const bool linear = node().cost.flops() != 0;
      sweep({linear ? Kernel::blocked_resize : Kernel::copy, size_of(out())});
    } else if (node().as<GlobalPool>() != nullptr && whole(inputs[0])) {
      sweep({Kernel::blocked_global_pool, size_of(in()), size_of(out())});
    } else if ((node().as<Pointwise>() != nullptr && !operation_of(node())) ||
               (inputs.size() > 1 && are_blocked_alike(inputs) &&
                (rewriting_.does(id_, Binary::add) || rewriting_.does(id_, Binary::multiply))) ||
               (concat != nullptr && axis_index(concat->axis, 4) == 1 && std::ranges::all_of(inputs, whole))) {
      sweep(sweep_of(graph_, node()));
    } else {
      return false;
    }
    result().blocked = true;
    return true;
  }

  template <class Op>
  [[nodiscard]] Filtering filtering_of(const Op& op, const Node& of) const {
    const TensorSpec<>& x = graph_.tensor(of.inputs[0]).spec;
    const int channels = channel_axis(op.options.layout, x.rank());
    const auto real = [](Dim size) { return static_cast<double>(std::max<Dim>(size, 1)); };
    Filtering c{real(x.shape[0]), real(x.shape[channels]), real(shape(of.outputs[0])[channels])};
    for (int axis = 0; axis < Op::spatial_rank; ++axis) {
      const WindowAxis<Dim> w = window_of(op, x, axis);
      c.down = {c.down.input * c.across.input,
                c.down.output * c.across.output,
                c.down.kernel * c.across.kernel,
                c.across.stride,
                c.across.dilation,
                c.across.before};
      c.across = {real(w.input),  real(w.output),   real(w.kernel),
                  real(w.stride), real(w.dilation), static_cast<double>(w.before)};
    }
    if constexpr (requires { op.connections(x); }) c.groups = real(op.connections(x).groups);
    return c;
  }

  bool visit_windows() {
    return visit_op(Convolutions{}, node(), [&](const auto& op) { visit_convolution(filtering_of(op, node())); }) ||
           visit_op(OpList<Pool<2>, Pool<1>, Pool<3>>{}, node(),
                    [&](const auto& op) { visit_pool(filtering_of(op, node()), op.kind); });
  }

  void visit_convolution(const Filtering& c) {
    const bool blocked = !on_integers() && in().rank() == 4 && has_stored_weights() && work_.can_block(c);
    want(node().inputs[0], blocked && !work_.is_stem(c));
    const std::size_t first = work_.entries.size();
    if (on_integers())
      work_.integer_convolution(c);
    else if (blocked)
      work_.blocked_convolution(c);
    else
      work_.plain_convolution(c);
    step().kernel = work_.entries[first].kernel;
    step().guessed = in().rank() > 4;
    result() = {.blocked = blocked, .convolution = on_integers() ? no_id : id_};
  }

  void visit_pool(const Filtering& c, Pooling kind) {
    const bool blocked = !on_integers() && in().rank() == 4 && work_.fills_blocks(c.channels);
    want(node().inputs[0], blocked);
    const Kernel plain = kind == Pooling::max ? Kernel::max_pool : Kernel::average_pool;
    sweep({blocked ? Kernel::blocked_pool : plain, c.outputs() * c.taps(), c.outputs(), in().rank() != 4});
    result().blocked = blocked;
  }

  [[nodiscard]] std::vector<int> order_of(const Permute& op) const {
    std::vector<int> order(static_cast<std::size_t>(out().rank()));
    for (std::size_t axis = 0; axis < order.size(); ++axis)
      order[axis] = axis_index(op.order[static_cast<int>(axis)], out().rank());
    return order;
  }

  // Two in a row are one, and one between channels last and blocks is part of the reordering.
  void visit_permute(const Permute& op) {
    const NodeId next = rewriting_.follower(id_);
    if (next != no_id && graph_.nodes()[next].as<Permute>() != nullptr) {
      step().host = next;
      return;
    }
    TensorId x = node().inputs[0];
    std::vector<int> order = order_of(op);
    for (NodeId earlier = rewriting_.producer(x);
         earlier != no_id && steps_[earlier].host != no_id && graph_.nodes()[earlier].as<Permute>() != nullptr;
         earlier = rewriting_.producer(x)) {
      const std::vector<int> first = order_of(*graph_.nodes()[earlier].as<Permute>());
      for (int& axis : order) axis = first[static_cast<std::size_t>(axis)];
      steps_[earlier].host = id_;
      x = graph_.nodes()[earlier].inputs[0];
    }
    if (std::ranges::is_sorted(order)) {
      result().blocked = held(x).blocked;
      return;
    }
    const bool from_blocks = held(x).blocked && order == std::vector{0, 2, 3, 1};
    const bool to_blocks = order == std::vector{0, 3, 1, 2} && next != no_id && graph_.nodes()[next].as<Conv<2>>() &&
                           work_.can_block(filtering_of(*graph_.nodes()[next].as<Conv<2>>(), graph_.nodes()[next]));
    if (!from_blocks) want(x, false);
    if (!from_blocks && !to_blocks) return sweep(transposing_sweep(shape(x), order));
    sweep({from_blocks ? Kernel::reorder_output : Kernel::reorder_input, size_of(out())});
    result().blocked = to_blocks;
  }

  void visit_product() {
    const double macs = node().cost.macs.to_double() / node().runs.to_double();
    step().kernel = on_integers() ? Kernel::integer_product : Kernel::product;
    if (const auto* op = node().as<Recurrent<>>()) return visit_recurrent(*op);
    if (const auto* op = node().as<Attention<>>()) return visit_attention(*op);
    const bool matrices = node().as<MatMul>() != nullptr && in(1).rank() > 1;
    const double columns = out().rank() == 0 ? 1 : static_cast<double>(out()[-1]);
    Product p{1, size_of(out()) / columns, macs / size_of(out()), columns, has_stored_weights()};
    if (matrices) p.prepacked = in(1).rank() == 2 && !rewriting_.varies(node().inputs[1]);
    if (matrices && in(1).rank() > 2 && in().rank() > 1) {
      p.batch = rows_of(out(), out().rank() - 2);
      p.rows /= p.batch;
    }
    step().guessed = !matrices && node().as<Linear<>>() == nullptr;
    if (on_integers()) return work_.integer_product(p);
    work_.product(p);
  }

  void visit_recurrent(const Recurrent<>& op) {
    const RecurrentSizes<Dim> s = op.sizes(in());
    for (int direction = 0; direction < s.directions; ++direction)
      work_.recurrent(static_cast<double>(s.steps), static_cast<double>(s.batch), static_cast<double>(s.inputs),
                      static_cast<double>(s.hidden), s.gates);
    step().kernel = Kernel::recurrent;
    step().guessed = op.cell == Cell::rnn || s.projected || node().source_op == "DynamicQuantizeLSTM";
  }

  // As the exporter spells it out. Causal attention and a file's own attention op have kernels of their own.
  void visit_attention(const Attention<>& op) {
    const AttentionSizes<Dim> s = op.sizes<Dim>(graph_.specs(node().inputs));
    const auto real = [](Dim size) { return static_cast<double>(size); };
    const double heads = size_of(s.batch) * real(s.heads), rows = heads * real(s.queries), scores = rows * real(s.keys);
    const double cache = size_of(s.batch) * real(s.kv_heads) * real(s.keys) * real(s.key_size + s.value_size);
    work_.product({heads, real(s.queries), real(s.key_size), real(s.keys)});
    work_.product({heads, real(s.queries), real(s.keys), real(s.value_size)});
    work_.sweep(Kernel::softmax, scores, rows, 8 * scores);
    if (node().inputs.size() > 3 || op.options.causal != Causal::none)
      work_.sweep(Kernel::broadcast, scores, heads, 8 * scores);
    if (op.options.cached) work_.sweep(Kernel::copy, cache, 2 * heads, 8 * cache);
    if (op.options.heads)
      for (const Shape<>* moved : {&in(0), &in(1), &in(2), &out()})
        work_.sweep(Kernel::transpose_rows, size_of(*moved), size_of(*moved) / real(s.key_size), 8 * size_of(*moved));
    step().guessed = op.options.causal != Causal::none || !node().source_op.empty();
  }

  const Graph& graph_;
  Rewriting rewriting_;
  KernelWork work_;
  std::vector<Step> steps_;
  std::vector<Held> held_;
  NodeId id_ = 0;
};

}  // namespace flopwise::detail::onnxruntime
