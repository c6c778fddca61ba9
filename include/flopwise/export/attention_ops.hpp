// Writes attention, its caches, and rotary embeddings.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "flopwise/export/elementwise_ops.hpp"
#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/sequence_cache.hpp"

namespace flopwise::detail::onnx_export {

/// Causal attention is ONNX's own op, which may skip the hidden pairs. Any other is spelled out, which needs no later
/// opset. Either way all tensors are first brought to items x heads x positions x size.
class AttentionWriter {
 public:
  AttentionWriter(const Attention<>& op, Call& call)
      : options_(op.options),
        call_(call),
        file_(call.file),
        s_(op.sizes<Dim>(call.graph.specs(call.node.inputs))),
        batch_(part_of(call.out(), 0, s_.batch.rank())),
        items_(product_of(batch_)),
        scale_(options_.scale.value_or(1 / std::sqrt(static_cast<double>(s_.key_size)))) {}

  void write() {
    if (options_.cached && options_.latent_size)
      throw Unwritable("its cached latent vectors are never expanded, so no engine can run it as it is counted");
    const Name q = by_head(0, s_.heads, s_.key_size);
    Pair fresh{by_head(1, s_.kv_heads, s_.key_size), by_head(2, s_.kv_heads, s_.value_size)};
    const Pair past = take_cache();
    const bool fused = options_.causal != Causal::none && options_.sink == AttentionSink::none &&
                       options_.softcap <= 0 && scale_ > 0 && s_.first_position >= 0 && s_.first_position < s_.keys;
    const Names results = fused ? fused_op(q, past, fresh) : in_steps(q, joined(past, fresh));
    if (options_.cached) call_.keep_state(0, results[1], {items_, s_.kv_heads, s_.keys, s_.key_size});
    if (call_.states.size() > 1) call_.keep_state(1, results[2], {items_, s_.kv_heads, s_.keys, s_.value_size});
    if (options_.heads) return call_.give(file_.reshape(file_.transpose(results[0], {0, 2, 1, 3}), call_.out()));
    call_.give(file_.reshape({results[0], {items_, s_.heads, s_.queries, s_.value_size}}, call_.out()));
  }

 private:
  using Pair = std::array<Name, 2>;  // keys and values

  Name by_head(std::size_t input, Dim heads, Dim size) {
    const Value& given = call_.in(input);
    const Dims dims = batch_ + part_of(given.dims, s_.batch.rank(), given.rank());
    const Value x{file_.expand({call_.real(input), given.dims}, dims), dims};
    if (!options_.heads) return file_.reshape(x, {items_, heads, x.dim(-2), size});
    return file_.transpose(file_.reshape(x, {items_, x.dim(-2), heads, size}), {0, 2, 1, 3});
  }

  // The file's cache holds every earlier position in order, also those that a window has left behind.
  Pair take_cache() {
    if (!options_.cached) return {};
    const Dim cached = *options_.cached;
    const Name keys = call_.take_state("key_cache", {items_, s_.kv_heads, cached, s_.key_size});
    if (!options_.values_in_keys)
      return {keys, call_.take_state("value_cache", {items_, s_.kv_heads, cached, s_.value_size})};
    return {keys, keys.empty() ? "" : file_.slice(keys, 3, 0, s_.value_size)};
  }

  Pair joined(const Pair& past, const Pair& fresh) {
    if (past[0].empty()) return fresh;
    return {file_.concat({past[0], fresh[0]}, 2), file_.concat({past[1], fresh[1]}, 2)};
  }

  // Which keys each query sees, as queries x keys.
  Name visible() {
    Dims firsts, stops;
    for (const Dim position : counting(s_.first_position, s_.first_position + s_.queries)) {
      Dim first = options_.window ? position - *options_.window + 1 : 0;
      Dim stop = options_.window ? position + *options_.window : s_.keys;
      if (options_.chunk) {
        first = std::max<Dim>(position, 0) / *options_.chunk * *options_.chunk;
        stop = first + *options_.chunk;
      }
      firsts.push_back(first);
      stops.push_back(options_.causal == Causal::none ? stop : std::min(stop, position + 1));
    }
    const Name keys = file_.integers(counting(0, s_.keys));
    return file_.op("And", {file_.op("GreaterOrEqual", {keys, file_.integers(firsts, {s_.queries, 1})}),
                            file_.op("Less", {keys, file_.integers(stops, {s_.queries, 1})})});
  }

  // What is added to the scores, with four axes or two. It has no name if nothing is.
  Value bias(bool with_causal) {
    Value sum{"", {s_.queries, s_.keys}};
    const auto hiding = [&](const Name& seen, const Name& kept) {
      return file_.op("Where", {seen, kept.empty() ? file_.number(0) : kept, file_.number(-HUGE_VAL)});
    };
    if (call_.inputs.size() > 3) {
      const Value& mask = call_.in(3);
      const int leading = s_.batch.rank();
      Value full{mask.type == ElementType::boolean ? hiding(mask.name, "") : call_.real(3), mask.dims};
      const Dims dims = Dims(batch_.size() + 3 - mask.dims.size(), 1) + mask.dims;
      const bool shared = product_of(part_of(dims, 0, leading)) == 1;
      if (!shared)
        full = {file_.expand(full, batch_ + part_of(dims, leading, leading + 3)),
                batch_ + part_of(dims, leading, leading + 3)};
      sum.dims = Dims{shared ? 1 : items_} + part_of(dims, leading, leading + 3);
      sum.name = file_.reshape(full, sum.dims);
    }
    if (options_.window || options_.chunk || (with_causal && options_.causal != Causal::none)) {
      sum.name = hiding(visible(), sum.name);
      sum.dims = with_size(with_size(sum.dims, sum.rank() - 1, s_.keys), sum.rank() - 2, s_.queries);
    }
    return sum;
  }

  // ONNX puts the first query at the end of the past, so the keys are cut there.
  Names fused_op(const Name& q, Pair past, Pair fresh) {
    file_.needs_opset(23);
    if (s_.first_position != s_.keys - s_.new_keys) {
      const Pair all = joined(past, fresh);
      for (std::size_t i = 0; i < all.size(); ++i) {
        past[i] = s_.first_position == 0 ? "" : file_.slice(all[i], 2, 0, s_.first_position);
        fresh[i] = file_.slice(all[i], 2, s_.first_position, s_.keys);
      }
    }
    const Value added = bias(false);
    const Name mask = added.name.empty()
                          ? ""
                          : file_.expand(added, part_of(added.dims, 0, added.rank() - 2) + Dims{s_.queries, s_.keys});
    Settings settings{{"is_causal", true}};
    if (options_.scale) settings.emplace_back("scale", scale_);
    const Names operands{q, fresh[0], fresh[1], mask, past[0], past[1]};
    if (past[0].empty()) return {file_.op("Attention", operands, settings), fresh[0], fresh[1]};
    return file_.op_with_outputs(3, "Attention", operands, settings);
  }

  Names in_steps(const Name& q, const Pair& all) {
    const Name keys = file_.transpose(file_.repeat_each(all[0], 1, s_.kv_heads, s_.heads), {0, 1, 3, 2});
    Name scores = apply_function(file_, Scale(scale_), file_.op("MatMul", {q, keys}));
    if (options_.softcap > 0)
      for (const Pointwise& step :
           std::array<Pointwise, 3>{DivideBy(options_.softcap), Tanh{}, Scale(options_.softcap)})
        scores = apply_function(file_, step, scores);
    const Name added = bias(true).name;
    if (!added.empty()) scores = file_.op("Add", {scores, added});
    const Name shares = probabilities(scores, !added.empty());
    return {file_.op("MatMul", {shares, file_.repeat_each(all[1], 1, s_.kv_heads, s_.heads)}), all[0], all[1]};
  }

  Name probabilities(const Name& scores, bool masked) {
    if (options_.sink == AttentionSink::none) {
      // A query that sees no key gives zeros.
      const Name shares = file_.op("Softmax", {scores});
      return masked ? file_.op("Where", {file_.op("IsNaN", {shares}), file_.number(0), shares}) : shares;
    }
    const Name logits =
        options_.sink == AttentionSink::learned ? file_.unsqueeze(call_.weight("sinks"), {1, 2}) : file_.number(0);
    const Name column = file_.expand(logits, {items_, s_.heads, s_.queries, 1});
    return file_.slice(file_.op("Softmax", {file_.concat({scores, column}, 3)}), 3, 0, s_.keys);
  }

  const AttentionOptions<>& options_;
  Call& call_;
  Builder& file_;
  AttentionSizes<Dim> s_;
  Dims batch_;
  Dim items_;
  double scale_;
};

inline void write(const Attention<>& op, Call& call) { AttentionWriter(op, call).write(); }

inline void write(const SequenceCache<>& op, Call& call) {
  const int axis = call.axis(-2);
  const Name past = call.take_state("cache", with_size(call.in().dims, axis, op.cached));
  const Name all = past.empty() ? call.real() : call.file.concat({past, call.real()}, axis);
  call.keep_state(0, all, call.out());
  call.give(all);
}

/// The cosines, or the sines, of a rotary embedding that is given none.
inline Value rotary_table(Builder& file, const RotaryOptions<>& options, Dim positions, Dim pairs, bool sines) {
  std::vector<double> table;
  for (const Dim position : counting(options.first_position, options.first_position + positions)) {
    for (Dim pair = 0; pair < pairs; ++pair) {
      const double angle = static_cast<double>(position) *
                           std::pow(options.base, -static_cast<double>(pair) / static_cast<double>(pairs));
      table.push_back(sines ? std::sin(angle) : std::cos(angle));
    }
  }
  return {file.constant({positions, pairs}, real_type, raw_data(table, real_type)), {positions, pairs}};
}

inline void write(const RotaryEmbedding<>& op, Call& call) {
  Builder& file = call.file;
  const Value x{call.real(), call.in().dims};
  const Dim rotated = op.rotated(call.spec().shape), positions = x.dim(-2), heads = op.packed_heads<Dim>();
  if (rotated == 0) return call.give(x.name);
  file.needs_opset(23);
  const Dim items = x.rank() > 2 ? x.dim(0) : 1,
            others = x.rank() > 2 ? product_of(part_of(x.dims, 1, x.rank() - 2)) : 1;
  // ONNX takes packed heads only with three axes, and a table for each item.
  const Dims dims = heads > 1 ? Dims{items * others, positions, x.dim(-1)} : Dims{items, others, positions, x.dim(-1)};
  Names operands{file.reshape(x, dims)};
  for (const std::size_t input : {1U, 2U}) {
    Value table = call.inputs.size() > 1 ? Value{call.real(input), call.in(input).dims}
                                         : rotary_table(file, op.options, positions, rotated / 2, input == 2);
    const Dims wanted{dims[0], positions, rotated / 2};
    if (table.rank() == 3 && table.dim(0) != 1 && dims[0] != items)
      table = {
          file.reshape(file.expand(file.unsqueeze(table.name, {1}), {items, others, positions, rotated / 2}), wanted),
          wanted};
    operands.push_back(file.expand(table, wanted));
  }
  Settings settings{{"interleaved", op.options.interleaved}, {"rotary_embedding_dim", rotated}};
  if (heads > 1 || rotated != x.dim(-1)) settings.emplace_back("num_heads", heads > 1 ? heads : std::abs(others));
  call.give(file.reshape({file.op("RotaryEmbedding", operands, settings), dims}, call.out()));
}

}  // namespace flopwise::detail::onnx_export
