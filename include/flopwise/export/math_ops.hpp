// Writes products, normalizations, reductions, Fourier transforms and losses.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <string>

#include "flopwise/export/elementwise_ops.hpp"
#include "flopwise/export/movement_ops.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/experts.hpp"
#include "flopwise/ops/fourier.hpp"
#include "flopwise/ops/loss.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/running.hpp"
#include "flopwise/ops/stft.hpp"

namespace flopwise::detail::onnx_export {

inline void write(const Linear<>& /*op*/, Call& call) {
  Builder& file = call.file;
  const Name x = call.real(), weight = call.weight("weight"), bias = call.weight("bias");
  if (call.in().rank() == 2) return call.give(file.op("Gemm", {x, weight, bias}, {{"transB", true}}));
  const Name y = file.op("MatMul", {x, file.transpose(weight, {1, 0})});
  call.give(bias.empty() ? y : file.op("Add", {y, bias}));
}

inline void write(const MatMul& op, Call& call) {
  const ElementType type = call.arithmetic_type();
  const auto operand = [&](const Value& x, bool transposed) {
    const Name name = call.file.cast(x, type);
    return transposed && x.rank() > 1 ? call.file.move_axis(name, x.rank(), x.rank() - 1, x.rank() - 2) : name;
  };
  // onnxruntime loses the transpose of a matrix that is multiplied with a vector, so that becomes a column.
  const Dims column = call.in(0).rank() > 1 && call.in(1).rank() == 1 ? Dims{-1} : Dims{};
  const Name left = operand(call.in(0), op.transpose_a);
  const Name right = call.file.unsqueeze(operand(call.in(1), op.transpose_b), column);
  call.give(call.file.squeeze(call.file.op("MatMul", {left, right}), column), type);
}

/// The equation is written anew, without ellipses and without the axes that only broadcast, which ONNX does not allow.
inline void write(const Einsum& op, Call& call) {
  using Plan = EinsumPlan<Dim>;
  const Plan plan = op.plan<Dim>(call.graph.specs(call.node.inputs));
  const ElementType type = call.arithmetic_type();
  std::map<std::size_t, char> letters;
  const auto letter = [&](std::size_t label) {
    const char found = letters.try_emplace(label, static_cast<char>('a' + letters.size())).first->second;
    if (found > 'z') throw Unwritable("its equation has more than 26 labels");
    return found;
  };
  std::string equation;
  Names operands;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Plan::Term& term = plan.operands[i];
    Dims broadcast;
    if (i > 0) equation += ',';
    for (std::size_t axis = 0; axis < term.rank; ++axis) {
      if ((term.labels & Plan::bit(term.axes[axis])) != 0)
        equation += letter(term.axes[axis]);
      else
        broadcast.push_back(static_cast<Dim>(axis));
    }
    operands.push_back(call.file.squeeze(call.file.cast(call.in(i), type), broadcast));
  }
  equation += "->";
  for (std::size_t axis = 0; axis < plan.output.rank; ++axis) equation += letter(plan.output.axes[axis]);
  call.give(call.file.op("Einsum", operands, {{"equation", equation.c_str()}}), type);
}

/// Each token gathers the matrices of its experts, so the file does only the work that is counted.
inline void write(const Experts<>& op, Call& call) {
  Builder& file = call.file;
  const Names best = file.op_with_outputs(2, "TopK", {call.real(1), file.integers({op.options.active})});
  const auto through = [&](const char* weight, const Name& columns) {
    Name product = file.op("MatMul", {file.op("Gather", {call.weight(weight), best[1]}), columns});
    if (!op.options.bias) return product;
    const Name bias = file.op("Gather", {call.weight((std::string(weight) + "_bias").c_str()), best[1]});
    return file.op("Add", {product, file.unsqueeze(bias, {-1})});
  };
  const Name x = file.unsqueeze(call.real(), {-3, -1});
  Name units = apply_function(file, op.options.activation, through(op.options.gated ? "gate" : "up", x));
  if (op.options.squared) units = file.op("Mul", {units, units});
  if (op.options.gated) units = file.op("Mul", {units, through("up", x)});
  const Name shares = file.unsqueeze(file.op("Softmax", {best[0]}), {-2, -1});
  call.give(file.reduce("ReduceSum", file.op("Mul", {through("down", units), shares}), {-3, -1}, false));
}

/// ONNX's normalizations need the weights that ours may lack.
inline Name weight_or(Call& call, const char* name, const Dims& dims, double neutral) {
  return call.find_weight(name) != nullptr ? call.weight(name) : call.file.filled(dims, neutral);
}

/// The input with its channels first, and a scale and a shift for each channel.
inline Names channel_operands(Call& call, Layout layout) {
  const Dims channels{channels_of(call.spec(), layout)};
  return {call.channels_first(layout), weight_or(call, "weight", channels, 1), weight_or(call, "bias", channels, 0)};
}

/// The whole batch is normalized as one instance. Given constants for statistics that are not stored, onnxruntime
/// would update them in place, and with them any equal constant.
inline void normalize_batch(const BatchNorm& op, Call& call) {
  Builder& file = call.file;
  const int rank = call.out_rank(), axis = channel_axis(op.layout, rank);
  const Dims channels{call.in().dim(axis)}, rest = part_of(call.out(), 0, axis) + part_of(call.out(), axis + 1, rank);
  const Name x = file.reshape(file.move_axis(call.real(), rank, axis, 0), {1, channels[0], product_of(rest)});
  const Name y = file.op("InstanceNormalization",
                         {x, weight_or(call, "weight", channels, 1), weight_or(call, "bias", channels, 0)},
                         {{"epsilon", op.epsilon}});
  call.give(file.move_axis(file.reshape(y, channels + rest), rank, 0, axis));
}

inline void write(const BatchNorm& op, Call& call) {
  if (!op.running_stats) return normalize_batch(op, call);
  Names operands = channel_operands(call, op.layout);
  operands.push_back(call.weight("running_mean"));
  operands.push_back(call.weight("running_var"));
  const bool training = op.uses_batch_statistics();
  const Settings settings{{"epsilon", op.epsilon}, {"momentum", 1 - op.momentum}, {"training_mode", training}};
  call.give_in_layout(call.file.op_with_outputs(training ? 3 : 1, "BatchNormalization", operands, settings)[0],
                      op.layout);
}

inline void write(const InstanceNorm& op, Call& call) {
  if (op.running_stats) return write(BatchNorm{.layout = op.layout, .epsilon = op.epsilon}, call);
  call.give_in_layout(
      call.file.op("InstanceNormalization", channel_operands(call, op.layout), {{"epsilon", op.epsilon}}), op.layout);
}

inline void write(const GroupNorm<>& op, Call& call) {
  call.file.needs_opset(21);
  call.give_in_layout(call.file.op("GroupNormalization", channel_operands(call, op.options.layout),
                                   {{"epsilon", op.options.epsilon}, {"num_groups", Dim(op.groups)}}),
                      op.options.layout);
}

inline void normalize_last_axes(Call& call, const char* type, int axes, double epsilon) {
  const Dims sizes = part_of(call.out(), call.out_rank() - axes, call.out_rank());
  call.give(call.file.op(type, {call.real(), weight_or(call, "weight", sizes, 1), call.weight("bias")},
                         {{"axis", -axes}, {"epsilon", epsilon}}));
}

inline void write(const LayerNorm& op, Call& call) {
  normalize_last_axes(call, "LayerNormalization", op.axes, op.epsilon);
}

inline void write(const RMSNorm& op, Call& call) {
  call.file.needs_opset(23);
  normalize_last_axes(call, "RMSNormalization", op.axes, op.epsilon);
}

inline void write(const LocalResponseNorm& op, Call& call) {
  Builder& file = call.file;
  const Dims dims = channels_first(call.out(), op.layout);
  const Name x = call.channels_first(op.layout);
  const Dim size = op.size;
  // Runtimes have only odd windows on images.
  if (dims.size() == 4 && size % 2 == 1 && op.alpha > 0 && op.beta > 0)
    return call.give_in_layout(
        file.op("LRN", {x}, {{"size", size}, {"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.k}}), op.layout);
  const Name squares =
      file.reshape(file.op("Mul", {x, x}), {dims[0], 1, dims[1], product_of(part_of(dims, 2, call.out_rank()))});
  const Name means = file.op(
      "AveragePool", {squares},
      {{"kernel_shape", Dims{size, 1}}, {"pads", Dims{(size - 1) / 2, 0, size / 2, 0}}, {"count_include_pad", true}});
  Name divisor = file.reshape(means, dims);
  for (const Pointwise& step : std::array<Pointwise, 3>{Scale(op.alpha), Shift(op.k), Power(op.beta)})
    divisor = apply_function(file, step, divisor);
  call.give_in_layout(file.op("Div", {x, divisor}), op.layout);
}

inline void write(const Reduce& op, Call& call) {
  constexpr std::array names{"ReduceSum",    "ReduceMean",      "ReduceMax", "ReduceMin",
                             "ReduceProd",   "ReduceSumSquare", "ReduceL1",  "ReduceL2",
                             "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin"};
  const bool logical = op.kind == Reduction::any || op.kind == Reduction::all;
  const bool whole = op.kind <= Reduction::l1 && op.kind != Reduction::mean;
  const ElementType type = logical ? ElementType::int32 : whole ? call.arithmetic_type() : real_type;
  const Name x = logical ? call.file.cast(call.truths(), ElementType::boolean, type) : call.file.cast(call.in(), type);
  call.give(
      call.file.reduce(names[static_cast<std::size_t>(op.kind)], x, listed(op.axes, call.in().rank()), op.keep_dims),
      type);
}

inline void write(const Softmax& op, Call& call) {
  call.give(call.file.op("Softmax", {call.real()}, {{"axis", op.axis}}));
}
inline void write(const LogSoftmax& op, Call& call) {
  call.give(call.file.op("LogSoftmax", {call.real()}, {{"axis", op.axis}}));
}

inline void write(const ArgMax& op, Call& call) {
  const Settings settings{{"axis", op.axis}, {"keepdims", op.keep_dims}, {"select_last_index", op.last_of_equals}};
  call.give_exactly(call.file.op(op.name(), {call.file.cast(call.in(), call.arithmetic_type())}, settings),
                    ElementType::int64);
}

inline void accumulate(Call& call, const char* name, int axis, bool exclusive, bool reverse) {
  const ElementType type = call.arithmetic_type();
  call.give(call.file.op(name, {call.file.cast(call.in(), type), call.file.integer(axis)},
                         {{"exclusive", exclusive}, {"reverse", reverse}}),
            type);
}

inline void write(const CumSum& op, Call& call) { accumulate(call, "CumSum", op.axis, op.exclusive, op.reverse); }

inline void write(const CumProd& op, Call& call) {
  call.file.needs_opset(26);
  accumulate(call, "CumProd", op.axis, op.exclusive, op.reverse);
}

inline void write(const TopK& op, Call& call) {
  const ElementType type = call.arithmetic_type();
  const Names best = call.file.op_with_outputs(2, "TopK", {call.file.cast(call.in(), type), call.file.integers({op.k})},
                                               {{"axis", op.axis}, {"largest", !op.smallest}});
  call.give(best[0], type);
  call.give_exactly(best[1], ElementType::int64);
}

inline void write(const Fourier& op, Call& call) {
  Builder& file = call.file;
  const bool from_real = op.real && !op.inverse, to_real = op.real && op.inverse;
  const Dim lines = product_of(part_of(call.in().dims, 0, call.in().rank() - (from_real ? 1 : 2)));
  const Dim bins = op.length / 2 + 1;
  Name x = file.reshape(call.real(), {lines, to_real ? bins : op.length, from_real ? 1 : 2});
  if (to_real && op.length > bins) {
    // The missing bins are the conjugates of those that they mirror.
    Dims mirrored = counting(bins, op.length);
    for (Dim& bin : mirrored) bin = op.length - bin;
    const Names parts = file.split(file.gather(x, 1, mirrored), 2, {1, 1});
    x = file.concat({x, file.concat({parts[0], file.op("Neg", {parts[1]})}, 2)}, 1);
  }
  const Name y = file.op("DFT", {x, "", file.integer(1)}, {{"inverse", op.inverse}, {"onesided", from_real}});
  call.give(file.reshape(to_real ? file.slice(y, 2, 0, 1) : y, call.out()));
}

inline void write(const STFT& op, Call& call) {
  Builder& file = call.file;
  const int rank = call.in().rank();
  const Dims leading = part_of(call.in().dims, 0, rank - 1);
  const Dim samples = call.in().dim(-1), margin = op.options.center ? op.length / 2 : 0;
  Name signal = file.reshape(call.real(), {product_of(leading), samples, 1});
  signal = op.options.pad_mode == PadMode::constant
               ? file.pad(signal, 3, {1}, {margin, margin})
               : pad_from_itself(file, signal, 3, 1, samples, margin, margin, op.options.pad_mode);
  const Dim unused = op.length - op.window_length();
  const Name window = file.pad(call.inputs.size() > 1 ? call.real(1) : file.filled({op.window_length()}, 1), 1, {0},
                               {unused / 2, unused - unused / 2});
  Name y = file.op("STFT", {signal, file.integer(op.hop()), window, file.integer(op.length)},
                   {{"onesided", op.options.onesided}});
  if (op.options.normalized) y = apply_function(file, Scale(1 / std::sqrt(static_cast<double>(op.length))), y);
  if (op.options.layout == Layout::channels_first) y = file.transpose(y, {0, 2, 1, 3});
  call.give(file.reshape(y, call.out()));
}

inline void give_loss(Call& call, const Name& terms, LossReduction reduction) {
  if (reduction == LossReduction::none) return call.give(terms);
  call.give(call.file.reduce(reduction == LossReduction::mean ? "ReduceMean" : "ReduceSum", terms, {}, false));
}

inline void write(const CrossEntropy& op, Call& call) {
  Builder& file = call.file;
  const int axis = call.axis(op.axis);
  const Name logs = file.op("LogSoftmax", {call.real()}, {{"axis", axis}});
  const Name picked =
      call.in(1).rank() == call.in().rank()
          ? file.op("Mul", {logs, call.real(1)})
          : file.op("GatherElements", {logs, file.unsqueeze(call.indices(1), {axis})}, {{"axis", axis}});
  give_loss(call, file.op("Neg", {file.reduce("ReduceSum", picked, {axis}, false)}), op.reduction);
}

inline void write(const SquaredError& op, Call& call) {
  const Name prediction = call.real(0);
  give_loss(call, combine(call.file, Binary::squared_difference, prediction, call.real(1), real_type), op.reduction);
}

}  // namespace flopwise::detail::onnx_export
