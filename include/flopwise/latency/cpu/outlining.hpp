#pragma once
// Two ways to an outline: from a graph, and straight from a model, which spares a search the names and scopes.

#include "flopwise/latency/cpu/describe_lowered.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/model/rescaling.hpp"
#include "flopwise/model/run.hpp"

namespace flopwise::detail::cpu {

/// A view of its input, or without one of a weight.
inline LayerKind alias_kind(const Layer& layer) { return layer.in.empty() ? LayerKind::constant : LayerKind::reshape; }

/// Files give an exponent, and the index that unpacks a tensor, as a second input. Where that is one stored number, the
/// op is a simpler one.
inline void describe_stored_operand(const Graph& graph, const Node& node, Layer& layer) {
  const bool power = applies(node, Binary::pow);
  if (!power && !(layer.kind == LayerKind::gather && layer.options_as<Indexing>() == Indexing::slices)) return;
  const TensorSpec<>& first = graph.tensor(node.inputs[0]).spec;
  const GraphTensor& second = graph.tensor(node.inputs[1]);
  double number = 0;
  if (second.spec.elements() != 1 || !second.data || !second.data->read({&number, 1})) return;
  if (power) {
    const std::optional<UnaryFunction> function = power_of(number);
    if (!function || !is_real(first.type) || second.spec.rank() > first.rank()) return;
    layer.kind = LayerKind::power;
    layer.function = *function;
  } else if (const auto size = static_cast<double>(first.shape[layer.axis]); number >= -size && number < size) {
    layer.kind = LayerKind::pick;
    layer.start[layer.axis] = static_cast<Dim>(number < 0 ? number + size : number);
  }
}

/// Values are the graph's tensors and layers are its nodes, at the same indices.
inline Outline outline_of(const Graph& graph) {
  Outline outline;
  for (const GraphTensor& tensor : graph.tensors())
    outline.values.push_back({tensor.known ? tensor.spec.shape : Shape<>{}, tensor.bytes().to_double(),
                              tensor.role != Role::input && tensor.role != Role::activation &&
                                  (tensor.role != Role::state || tensor.producer == no_id)});
  // A file's cache is state that comes in as an input.
  for (const Port& port : graph.inputs()) outline.values[outline.inputs.emplace_back(port.tensor)].fixed = false;
  for (const Port& port : graph.outputs()) outline.outputs.push_back(port.tensor);
  outline.layers.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    Layer& layer = outline.layers.emplace_back();
    layer.node = outline.layers.size() - 1;
    for (const TensorId id : node.outputs) layer.out.push_back(id);
    outline.complete = outline.complete && (node.counted() || node.setup);
    if (!node.op || node.setup || !node.counted() || node.runs == 0) {
      layer.kind = LayerKind::constant;
      continue;
    }
    for (const TensorId id : node.inputs) layer.in.push_back(id);
    layer.runs = node.runs.to_double();
    layer.flops = node.cost.flops().to_double() / layer.runs;
    layer.macs = node.cost.macs.to_double() / layer.runs;
    layer.bytes = (node.cost.bytes_read + node.cost.bytes_written).to_double() / layer.runs;
    for (const WeightSlot& slot : node.weights) layer.weight_values += static_cast<double>(slot.shape.elements());
    if (node.op.aliases()) layer.kind = alias_kind(layer);
    // The fast kernels have only float32, and a quantized op stands for the same op on real numbers.
    std::vector<TensorSpec<>> in = graph.specs(node.inputs);
    if (node.as<Rescaling>() != nullptr)
      for (TensorSpec<>& spec : in) spec.type = ElementType::float32;
    visit_op(FastOps{} + LoweredOps{}, node, [&](const auto& op) { describe(&op, in, layer); });
    describe_stored_operand(graph, node, layer);
    layer.prepared = !node.outputs.empty() && !node.op.aliases() && graph.tensor(node.outputs[0]).prepared;
  }
  return outline;
}

class OutlineRecorder : public Recording<true>, public IgnoresShares {
 public:
  using Id = std::size_t;
  static constexpr bool inlined = false;

  Outline outline;

  OutlineRecorder() {
    constexpr std::size_t usual = 192;
    outline.values.reserve(usual);
    outline.layers.reserve(usual);
  }

  Id input(const TensorSpec<>& spec) { return outline.inputs.emplace_back(add(spec)); }
  void output(Id id) { outline.outputs.push_back(id); }

  template <class T, class In, class InIds, class Out, class OutIds>
  void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    const auto own = weight_totals<Wide>(op, Specs<Dim>(in), context.precision, false);
    Layer& layer = add(measure(op, Specs<Dim>(in), Specs<Dim>(out), own), own, in_ids, out, out_ids);
    if constexpr (aliases<T>) layer.kind = alias_kind(layer);
    describe(&op, in, layer);
  }

 private:
  Id add(const TensorSpec<>& spec) {
    outline.values.push_back({spec.shape, bytes_of(Count(spec.elements()), spec.type).to_double()});
    return outline.values.size() - 1;
  }

  Layer& add(const BasicCost<Wide>& wide, const WeightTotals<Wide>& own, std::span<const Id> in_ids, Specs<Dim> out,
             std::span<Id> out_ids) {
    Checker<Dim> check;
    const Cost cost = settle(wide, own.possible, check);
    if (!check.ok()) fail("a layer is too large to count; cost() names it");
    Layer& layer = outline.layers.emplace_back();
    layer.node = outline.layers.size() - 1;
    for (const Id id : in_ids) layer.in.push_back(id);
    for (std::size_t i = 0; i < out.size(); ++i) layer.out.push_back(out_ids[i] = add(out[i]));
    layer.flops = cost.flops().to_double();
    layer.macs = cost.macs.to_double();
    layer.bytes = (cost.bytes_read + cost.bytes_written).to_double();
    layer.weight_values = (cost.params + cost.buffers).to_double();
    return layer;
  }
};

}  // namespace flopwise::detail::cpu
