// Follows an open batch through a graph. Each sample must go through each node by itself, or the node is refused.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "flopwise/export/call.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::onnx_export {

inline constexpr int no_axis = -1;

/// A label for each axis of a node's tensors. Axes with one label run together, and the op treats each position along
/// them alone. An axis that it works along has `no_axis`.
class AxisLabels {
 public:
  std::vector<Dims> inputs, outputs;
  std::size_t first_broadcast = any_number;  ///< The inputs from this one on may have size 1 where others have more.

  AxisLabels(const Graph& graph, const Node& node) : graph_(graph), node_(node) {
    for (const TensorId id : node.inputs) inputs.emplace_back(graph.tensor(id).spec.rank(), no_axis);
    for (const TensorId id : node.outputs) outputs.emplace_back(graph.tensor(id).spec.rank(), no_axis);
    visit_op(BuiltinOps{}, node, [this](const auto& op) { this->label(op); });
  }

 private:
  template <class T, class... Ops>
  static constexpr bool is_among = (std::is_same_v<T, Ops> || ...);

  [[nodiscard]] int rank(std::size_t input = 0) const { return static_cast<int>(inputs[input].size()); }
  [[nodiscard]] int out_rank() const { return static_cast<int>(outputs[0].size()); }
  [[nodiscard]] Dims last_axes(int count) const { return counting(rank() - count, rank()); }

  // All tensors align at their last axes, and the op works along the `worked` axes of the result.
  void align(const Dims& worked = {}) {
    Dims labels = counting(0, out_rank());
    for (const Dim axis : worked) labels[static_cast<std::size_t>(axis_index(axis, out_rank()))] = no_axis;
    for (auto* tensors : {&inputs, &outputs})
      for (Dims& tensor : *tensors)
        std::copy_n(labels.rbegin(), std::min(tensor.size(), labels.size()), tensor.rbegin());
  }

  // The first `count` axes of the first `tensors` inputs, and of all outputs, run together.
  void lead(int count, std::size_t tensors = any_number) {
    const auto label_first = [&](Dims& tensor) {
      for (int axis = 0; axis < std::min(count, static_cast<int>(tensor.size())); ++axis)
        tensor[static_cast<std::size_t>(axis)] = axis;
    };
    for (std::size_t i = 0; i < std::min(tensors, inputs.size()); ++i) label_first(inputs[i]);
    for (Dims& tensor : outputs) label_first(tensor);
  }

  // The `longer` tensors have the axes of the `shorter` ones, and these besides.
  static void insert(std::vector<Dims>& shorter, std::vector<Dims>& longer, const Dims& extra) {
    Dims labels = counting(0, std::ssize(longer[0]));
    for (const Dim axis : extra)
      labels[static_cast<std::size_t>(axis_index(axis, static_cast<int>(labels.size())))] = no_axis;
    std::ranges::fill(longer, labels);
    std::erase(labels, no_axis);
    std::ranges::fill(shorter, labels);
  }

  void reduce(const Dims& axes, bool keep_dims) { keep_dims ? align(axes) : insert(outputs, inputs, axes); }

  // The ops on images and on sequences have the batch first.
  template <class T>
  void label(const T& op) {
    if constexpr (is_among<T, Pointwise, Elementwise, Where, Dropout, TrainingDropout, Cast, Identity, Expand<>,
                           Tile>) {
      align();
      first_broadcast = 0;
    } else if constexpr (is_among<T, Softmax, LogSoftmax, CumSum, CumProd, TopK, Concat, Split<>, History>) {
      align({op.axis});
    } else if constexpr (is_among<T, Linear<>, Experts<>>) {
      align({-1});
    } else if constexpr (is_among<T, LayerNorm, RMSNorm>) {
      align(last_axes(op.axes));
    } else if constexpr (is_among<T, Triangle, SequenceCache<>>) {
      align(last_axes(2));
    } else if constexpr (is_among<T, Stack, OneHot>) {
      insert(inputs, outputs, {op.axis});
    } else if constexpr (is_among<T, Quantize, Dequantize>) {
      lead(op.quantization.block > 0 ? 0 : rank(), 1);
      if (inputs.size() > 1 && graph_.tensor(node_.inputs[1]).spec.elements() > 1)
        inputs[0][static_cast<std::size_t>(axis_index(op.quantization.axis, rank()))] = no_axis;
    } else if constexpr (!is_among<T, NonZero, RoIAlign, Reshape<>, Flatten>) {
      lead(1);
    }
  }

  void label(const PReLU& op) { align(op.per_channel ? Dims{channel_axis(op.layout, rank())} : Dims{}); }
  void label(const Roll<>& op) { align(listed(op.axes, rank())); }
  void label(const Squeeze& op) { insert(outputs, inputs, listed(op.axes, rank())); }
  void label(const Unsqueeze& op) { insert(inputs, outputs, listed(op.axes, out_rank())); }
  void label(const Reduce& op) {
    reduce(op.axes.empty() ? counting(0, rank()) : listed(op.axes, rank()), op.keep_dims);
  }
  void label(const ArgMax& op) { reduce({op.axis}, op.keep_dims); }
  void label(const Embedding<>& /*op*/) { lead(rank()); }
  void label(const BlockShuffle& /*op*/) { lead(rank() - 3); }
  void label(const Fourier& op) { lead(rank() - (op.real && !op.inverse ? 1 : 2)); }
  void label(const STFT& /*op*/) { lead(rank() - 1, 1); }
  void label(const SquaredError& /*op*/) { lead(rank()); }

  void label(const Permute& op) {
    inputs[0] = counting(0, rank());
    outputs[0] = listed(op.order, rank());
  }

  // An axis that is cut to another size is refused for that.
  void label(const Slice<>& op) {
    Dims reversed;
    for (int i = 0; i < op.axes.size(); ++i)
      if (op.cuts[static_cast<std::size_t>(i)].step < 0) reversed.push_back(op.axes[i]);
    align(reversed);
  }

  void label(const Pad<>& op) {
    Dims padded;
    for (int i = 0; i < op.axes.size(); ++i)
      if (const auto& margin = op.margins[static_cast<std::size_t>(i)]; margin.before != 0 || margin.after != 0)
        padded.push_back(op.axes[i]);
    align(padded);
  }

  void label(const MatMul& op) {
    first_broadcast = 0;
    const int matrix_axes = (rank(0) > 1 ? 1 : 0) + (rank(1) > 1 ? 1 : 0), stacked = out_rank() - matrix_axes;
    outputs[0] = counting(0, out_rank());
    const auto operand = [&](std::size_t input, Dims matrix, bool transposed) {
      if (transposed) std::ranges::reverse(matrix);
      if (rank(input) > 1) inputs[input] = counting(stacked - (rank(input) - 2), stacked) + matrix;
    };
    operand(0, {stacked, no_axis}, op.transpose_a);
    operand(1, {no_axis, out_rank() - 1}, op.transpose_b);
  }

  void label(const Einsum& op) {
    const auto plan = op.plan<Dim>(graph_.specs(node_.inputs));
    const auto term = [&](const auto& given, Dims& labels) {
      for (std::size_t axis = 0; axis < given.rank; ++axis)
        if ((given.labels & plan.output.labels & plan.bit(given.axes[axis])) != 0)
          labels[axis] = static_cast<Dim>(given.axes[axis]);
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) term(plan.operands[i], inputs[i]);
    term(plan.output, outputs[0]);
  }

  void label(const Gather& op) {
    const int axis = axis_index(op.axis, rank()), shared = op.batch_axes;
    if (op.indexing == Indexing::elements) {
      align();
      inputs[0][static_cast<std::size_t>(axis)] = no_axis;
    } else if (op.indexing == Indexing::tuples) {
      lead(shared);
      inputs[1] = counting(0, rank(1) - 1) + Dims{no_axis};
      outputs[0] = counting(0, out_rank());
    } else {
      const int after = axis + rank(1) - shared;
      inputs = {counting(0, axis) + Dims{no_axis} + counting(after, out_rank()),
                counting(0, shared) + counting(axis, after)};
      outputs[0] = counting(0, out_rank());
    }
  }

  void label(const Scatter& op) {
    if (op.indexing == Indexing::elements) align({op.axis});
  }

  void label(const CrossEntropy& op) {
    const int axis = axis_index(op.axis, rank());
    const Dims lines = counting(0, axis) + counting(axis + 1, rank());
    inputs[0] = with_size(counting(0, rank()), axis, no_axis);
    inputs[1] = rank(1) == rank() ? inputs[0] : lines;
    if (op.reduction == LossReduction::none) outputs[0] = lines;
  }

  void label(const Attention<>& op) {
    const int leading = op.sizes<Dim>(graph_.specs(node_.inputs)).batch.rank();
    lead(leading, 3);
    first_broadcast = 0;
    for (int axis = 0; inputs.size() > 3 && axis < rank(3) - 3; ++axis)
      inputs[3][static_cast<std::size_t>(axis)] = axis + leading + 3 - rank(3);
  }

  void label(const RotaryEmbedding<>& /*op*/) {
    lead(rank() - 2, 1);
    first_broadcast = 1;
    for (std::size_t i = 1; i < inputs.size(); ++i)
      if (rank(i) == 3) inputs[i][0] = 0;
  }

  void label(const Recurrent<>& op) {
    if (rank() < 3) return;
    for (auto* tensors : {&inputs, &outputs})
      for (std::size_t i = 0; i < tensors->size(); ++i) (*tensors)[i][i == 0 && op.options.batch_first ? 0 : 1] = 0;
  }

  const Graph& graph_;
  const Node& node_;
};

/// Which axis of each tensor is a multiple of the batch size, with the samples one after another.
class BatchAxes {
 public:
  /// Without `open`, none is.
  BatchAxes(const Graph& graph, bool open) : graph_(graph), axes_(graph.tensors().size(), no_axis) {
    if (!open) return;
    for (const Port& port : graph.inputs()) {
      const GraphTensor& input = graph.tensor(port.tensor);
      if (!input.known || input.data || input.spec.rank() == 0) continue;
      if (size_ == 0) size_ = input.spec.shape[0];
      if (input.spec.shape[0] == size_) axes_[port.tensor] = 0;
    }
    if (size_ == 0) fail("the batch cannot be left open, as no input has a first axis that holds anything");
  }

  [[nodiscard]] bool is_open(TensorId id) const { return axes_[id] != no_axis; }

  [[nodiscard]] Dims dims(TensorId id) const { return dims(id, axes_[id]); }

  /// Settles the node's outputs, and gives the sizes that each input must have. These differ from its own for a
  /// tensor of one sample that all samples need, such as a class token.
  std::vector<Dims> follow(const Node& node) {
    std::vector<Dims> needed;
    for (const TensorId id : node.inputs) needed.push_back(dims(id));
    if (size_ == 0) return needed;
    const auto first = std::ranges::find_if(node.inputs, [&](TensorId id) { return is_open(id); });
    if (first == node.inputs.end()) {
      follow_source(node);
    } else if (node.as<Reshape<>>() != nullptr || node.as<Flatten>() != nullptr) {
      follow_reshape(*first, node.outputs[0]);
    } else {
      follow_labels(node, static_cast<std::size_t>(first - node.inputs.begin()), needed);
    }
    return needed;
  }

 private:
  [[nodiscard]] const Shape<>& shape(TensorId id) const { return graph_.tensor(id).spec.shape; }

  [[nodiscard]] Dims dims(TensorId id, int axis) const {
    const Dims sizes(shape(id).begin(), shape(id).end());
    return axis == no_axis ? sizes : with_size(sizes, axis, -shape(id)[axis] / size_);
  }

  [[noreturn]] static void refuse(const std::string& reason) {
    throw Unwritable("the batch cannot be left open, as " + reason);
  }

  // A tensor that is alike all along a first axis of the batch's size may as well follow the batch. With a batch of 1
  // that is left to its readers. Random numbers cannot be repeated, so they must follow it.
  void follow_source(const Node& node) {
    if (node.outputs.empty()) return;
    const Shape<>& made = shape(node.outputs[0]);
    const bool fits = made.rank() > 0 && made[0] == size_, random = node.as<RandomFill>() != nullptr;
    if (random && !fits) refuse("the first axis of these random numbers is not the batch");
    const bool spreads = node.as<Expand<>>() != nullptr && fits &&
                         (shape(node.inputs[0]).rank() < made.rank() || shape(node.inputs[0])[0] == 1);
    if (random || (fits && size_ > 1 && (spreads || node.as<Zeros<>>() != nullptr))) axes_[node.outputs[0]] = 0;
  }

  // The batch begins an axis of the result if as many elements come before it as did.
  void follow_reshape(TensorId from, TensorId to) {
    const Dim outer = shape(from).elements(0, axes_[from]);
    for (int axis = 0; axis < shape(to).rank() && axes_[to] == no_axis; ++axis)
      if (shape(to).elements(0, axis) == outer && shape(to)[axis] % size_ == 0) axes_[to] = axis;
    if (axes_[to] == no_axis) refuse("no axis of " + to_string(shape(to)) + " begins with it");
  }

  void follow_labels(const Node& node, std::size_t first, std::vector<Dims>& needed) {
    const AxisLabels labels(graph_, node);
    const TensorId leader = node.inputs[first];
    const Dim label = labels.inputs[first][static_cast<std::size_t>(axes_[leader])],
              length = shape(leader)[axes_[leader]];
    const auto place = [&](const Dims& among) {
      if (label == no_axis || std::ranges::count(among, label) > 1) refuse("the op works along it");
      const auto found = std::ranges::find(among, label);
      return found == among.end() ? no_axis : static_cast<int>(found - among.begin());
    };
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const TensorId id = node.inputs[i];
      const int axis = place(labels.inputs[i]);
      if (is_open(id) && (axis != axes_[id] || shape(id)[axis] != length)) refuse("the op combines different samples");
      if (is_open(id) || axis == no_axis || (shape(id)[axis] == 1 && i >= labels.first_broadcast)) continue;
      if (shape(id)[axis] != 1 || length != 1)
        refuse('"' + graph_.tensor(id).name + "\" has a fixed size of " + std::to_string(shape(id)[axis]) +
               " along it");
      needed[i] = dims(id, axis);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      // Only a loss has a result without the label: its mean or its sum over all samples.
      const int axis = place(labels.outputs[i]);
      if (axis != no_axis && shape(node.outputs[i])[axis] != length) refuse("the op changes its size");
      axes_[node.outputs[i]] = axis;
    }
  }

  const Graph& graph_;
  std::vector<int> axes_;
  Dim size_ = 0;  // in the graph; 0 if it is not open
};

}  // namespace flopwise::detail::onnx_export
