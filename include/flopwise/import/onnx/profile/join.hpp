// Joins the kernels of a profile with the layers of its model.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/onnx/profile/cores.hpp"
#include "flopwise/latency/measurements.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::onnx::profile {

/// A layer that has no kernel of its own was fused into that of a neighbour.
class Join {
 public:
  Join(const Profile& profile, const Graph& graph) : graph_(graph), kernels_(profile.kernels), layers_(graph) {
    const Cores found(graph, layers_, kernels_);
    cores_ = found.cores();
    owners_ = found.owners();
    found_.passes = profile.runs;
    found_.basis = "kernel time in an onnxruntime profile" +
                   (profile.runs > 1 ? ", the median of " + std::to_string(profile.runs) + " warm runs" : "");
    found_.notes = profile.notes;
    for (std::size_t index = 0; index < layers_.size(); ++index) ops_.insert(layers_[index].op);
  }

  Measurements read() && {
    fuse_forwards([&](std::size_t layer, std::size_t kernel) {
      return fusion_of(kernels_[kernel].op).is_product && layers_[layer].producers.size() == 1 &&
             !layers_[layer].reads_input && layers_[layers_[layer].producers[0]].readers.size() == 1;
    });
    // The end of a GELU or a norm that is spelled out, before the next such kernel can take it for its own start.
    fuse_forwards([&](std::size_t layer, std::size_t kernel) {
      const Layer& own = layers_[layer];
      return has_word("Erf Tanh Sqrt", layers_[cores_[kernel]].op) &&
             (has_word("Mul Div", own.op) || (own.op == "Add" && own.producers.size() == 1 && !own.reads_input));
    });
    fuse_backwards([&](std::size_t kernel) { return fusion_of(kernels_[kernel].op).has_prelude; });
    fuse_forwards([](std::size_t, std::size_t) { return true; });
    fuse_backwards([&](std::size_t kernel) { return is_fused(kernel); });
    find_tensors_in_memory();

    std::vector<std::vector<std::size_t>> members(kernels_.size());
    for (std::size_t layer = 0; layer < layers_.size(); ++layer)
      if (owners_[layer] != no_id) members[owners_[layer]].push_back(layer);
    for (std::size_t kernel = 0; kernel < kernels_.size(); ++kernel) add(kernel, members[kernel]);
    require_same_precision();
    account_for_the_rest();
    return std::move(found_);
  }

 private:
  [[noreturn]] static void refuse(const std::string& evidence) {
    fail_import("the profile is of another model, or of other input sizes: " + evidence);
  }

  /// Whether a kernel may hold more than its core. A convolution keeps its op when a batch norm is folded into it.
  [[nodiscard]] bool is_fused(std::size_t kernel) const {
    const std::string& op = kernels_[kernel].op;
    return op != "Split" && (op != layers_[cores_[kernel]].op || has_word("Conv Gemm MaxPool AveragePool", op) ||
                             op.starts_with("Fused"));
  }

  [[nodiscard]] bool is_free(std::size_t layer) const {
    return owners_[layer] == no_id && !layers_[layer].is_idle() && layers_[layer].cost.macs == 0 &&
           layers_[layer].counted && !layers_[layer].prepared && !layers_[layer].repeats;
  }

  /// A layer goes to the last to run of the kernels that feed it, unless another kernel reads what that one made.
  void fuse_forwards(const auto& allowed) {
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      if (!is_free(layer) || has_word("DequantizeLinear DynamicQuantizeLinear Pad", layers_[layer].op)) continue;
      for (const std::size_t producer : layers_[layer].producers) {
        const std::size_t kernel = owners_[producer];
        const auto is_inside = [&](std::size_t reader) {
          return owners_[reader] == no_id || owners_[reader] == kernel;
        };
        if (kernel == no_id || !is_fused(kernel) || (owners_[layer] != no_id && owners_[layer] > kernel)) continue;
        // A pool takes in nothing but the quantizing of its result.
        if (kernels_[kernel].op.ends_with("Pool") && layers_[layer].op != "QuantizeLinear") continue;
        if (allowed(layer, kernel) &&
            (fusion_of(kernels_[kernel].op).has_prelude || std::ranges::all_of(layers_[producer].readers, is_inside)))
          owners_[layer] = kernel;
      }
    }
  }

  void fuse_backwards(const auto& allowed) {
    for (std::size_t layer = layers_.size(); layer-- > 0;)
      for (const std::size_t reader : layers_[layer].readers)
        if (is_free(layer) && owners_[reader] != no_id && allowed(owners_[reader])) owners_[layer] = owners_[reader];
  }

  /// Whether a layer only says that its readers take quantized values, as no kernel of its own runs it.
  [[nodiscard]] bool only_declares(std::size_t layer) const {
    return layer != no_id && layers_[layer].op == "DequantizeLinear" && owners_[layer] != no_id &&
           cores_[owners_[layer]] != layer;
  }

  /// What passes between the layers of one kernel reaches no memory, and what several of them read is read once.
  [[nodiscard]] Count bytes_of(std::size_t kernel, const std::vector<std::size_t>& members) const {
    Count bytes;
    std::unordered_set<TensorId> seen;
    for (const std::size_t layer : members) {
      if (only_declares(layer)) continue;
      const auto is_inside = [&](std::size_t other) { return other != no_id && owners_[other] == kernel; };
      for (const NodeId id : layers_[layer].nodes) {
        const Node& node = graph_.nodes()[id];
        Count read = node.cost.bytes_read;
        node.for_each_source([&](TensorId source) {
          const std::size_t producer = layers_.producer_of(source);
          if (node.cost.bytes_read == 0) return;
          const bool again = !seen.insert(layers_.storage_of(source)).second;
          if (again || is_inside(producer) || only_declares(producer))
            read -= graph_.tensor(source).bytes() * node.runs;
          if (!again && only_declares(producer)) read += layers_[producer].cost.bytes_read;
        });
        const auto leaves = [&](TensorId output) { return in_memory_.contains(output); };
        bytes += std::max(read, Count{}) + (std::ranges::any_of(node.outputs, leaves) ? node.cost.bytes_written : 0);
      }
    }
    return bytes;
  }

  void find_tensors_in_memory() {
    for (const Port& port : graph_.outputs()) in_memory_.insert(layers_.storage_of(port.tensor));
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) {
      const std::size_t reader = layers_.layer_of(id);
      graph_.nodes()[id].for_each_source([&](TensorId source) {
        const std::size_t producer = layers_.producer_of(source);
        if (producer != no_id && !layers_[reader].is_idle() && owners_[producer] != owners_[reader])
          in_memory_.insert(layers_.storage_of(source));
      });
    }
  }

  static std::string shapes_text(const std::vector<Operand>& operands) {
    std::string text;
    for (const Operand& operand : operands)
      if (!operand.shape.empty()) text += (text.empty() ? "" : " ") + dims_text(operand.shape);
    return text;
  }

  void add_without_layer(const Kernel& kernel) {
    const auto is_sizes = [](const Operand& list) {
      constexpr Dim most_axes = 16;
      return list.type == "int64" && (list.shape.empty() || (list.shape.size() == 1 && list.shape[0] <= most_axes));
    };
    if (has_word("ReorderInput ReorderOutput Transpose Cast DequantizeLinear QuantizeLinear", kernel.op))
      return found_.overhead.add(kernel.op, "the engine's changes of layout and type", kernel.seconds);
    if (has_word("Reshape Squeeze Unsqueeze Flatten Identity Dropout Shape If Loop Scan", kernel.op) ||
        (!kernel.outputs.empty() && std::ranges::all_of(kernel.outputs, is_sizes)))
      return found_.overhead.add(kernel.op, "views and arithmetic on shapes", kernel.seconds);
    if (fusion_of(kernel.op).is_product && !graph_.omits_branches() && graph_.uncounted().empty())
      refuse("this one has no " + kernel.op + " from " +
             (kernel.inputs.empty() ? "nothing" : dims_text(kernel.inputs[0].shape)) + " to " +
             shapes_text(kernel.outputs) + " for " + in_quotes(kernel.name));
    found_.unmatched.add(kernel.op, "no layer of the model has its op and shapes", kernel.seconds);
    ++strangers_;
    // Such as an attention with its projections, or all that another provider compiled into one kernel.
    may_hide_products_ = may_hide_products_ || fusion_of(kernel.op).is_product ||
                         (!ops_.contains(kernel.op) && fusion_of(kernel.op).cores == kernel.op && kernel.op != "Mul");
  }

  void add(std::size_t index, const std::vector<std::size_t>& members) {
    const Kernel& kernel = kernels_[index];
    if (cores_[index] == no_id) return add_without_layer(kernel);
    const Layer& core = layers_[cores_[index]];
    const Node& first = graph_.nodes()[core.nodes[0]];
    if (core.is_idle()) return found_.overhead.add(kernel.op, "views and arithmetic on shapes", kernel.seconds);
    if (!core.counted) return found_.unmatched.add(kernel.op, "flopwise cannot count this layer", kernel.seconds);
    if (kernel.varies) return found_.unmatched.add(kernel.op, "its shapes change within a run", kernel.seconds);
    std::vector<NodeId> nodes = core.nodes;
    for (const std::size_t layer : members)
      if (layer != cores_[index]) nodes.insert(nodes.end(), layers_[layer].nodes.begin(), layers_[layer].nodes.end());
    CountedTime row = counted_work(graph_, nodes);
    row.name = core.name;
    row.op = kernel.op;
    row.inputs = shapes_text(kernel.inputs);
    row.nodes = std::move(nodes);
    // A node of a loop is counted for all its trips, of which the profile may show another number.
    const Count trips = std::max(first.runs, Count{1});
    row.flops /= trips;
    row.bytes = bytes_of(index, members) / trips;
    for (double& amount : row.terms) amount /= trips.to_double();
    row.calls = kernel.calls;
    row.seconds = kernel.seconds / kernel.calls;
    if (std::ranges::any_of(members, [&](std::size_t layer) { return only_declares(layer); }) &&
        !kernel.inputs.empty() && kernel.inputs[0].type.ends_with("int8"))
      row.type = ElementType::int8;
    found_.counted.push_back(std::move(row));
  }

  /// A quantized model has the layers and shapes of the one that it was made from.
  void require_same_precision() const {
    const auto is_codes = [](const Operand& operand) {
      return operand.type.ends_with("int8") || operand.type.ends_with("int16") || operand.type.ends_with("4x2") ||
             operand.type.starts_with("Float8") || operand.type.starts_with("float8");
    };
    bool ran_quantized = false, ran_product = false, quantizes = false, has_codes = false;
    for (const Kernel& kernel : kernels_) {
      const bool codes = std::ranges::any_of(kernel.inputs, is_codes) || std::ranges::any_of(kernel.outputs, is_codes);
      ran_quantized = ran_quantized || codes;
      ran_product = ran_product || (codes && fusion_of(kernel.op).is_product);
    }
    for (std::size_t index = 0; index < layers_.size(); ++index)
      quantizes = quantizes || (layers_[index].op == "QuantizeLinear" && layers_[index].follows_input);
    for (const GraphTensor& tensor : graph_.tensors()) has_codes = has_codes || bit_size(tensor.spec.type) <= 16;
    if (quantizes && !ran_quantized) refuse("this one is quantized, and what ran was not");
    if (ran_product && !has_codes) refuse("what ran was quantized, and this one is not");
  }

  /// An engine may run repeated work once, but it leaves out no product with weights of its own.
  void account_for_the_rest() {
    if (strangers_ > found_.counted.size()) refuse("most of its kernels have no layer in this one");
    constexpr double noticeable = 0.02, worth_a_note = 0.001;
    Cost all, left;
    const Layer *largest = nullptr, *missing = nullptr;
    for (std::size_t index = 0; index < layers_.size(); ++index) {
      const Layer& layer = layers_[index];
      if (!layer.follows_input || !layer.feeds_output || layer.repeats) continue;
      all += layer.cost;
      if (owners_[index] != no_id) continue;
      left += layer.cost;
      if (largest == nullptr || layer.cost.flops() > largest->cost.flops()) largest = &layer;
      if (missing == nullptr && layer.cost.macs > 0 && layer.cost.params > 0) missing = &layer;
    }
    if (missing == nullptr && left.macs.to_double() > noticeable * all.macs.to_double()) missing = largest;
    if (missing != nullptr && !may_hide_products_ && !graph_.omits_branches())
      refuse("no kernel runs this one's " + std::string(missing->op) + ' ' + in_quotes(missing->name));
    if (largest != nullptr && left.flops().to_double() > worth_a_note * all.flops().to_double())
      found_.notes.push_back(percent(left.flops(), all.flops()) + " of the model's FLOPs, as in " +
                             in_quotes(largest->name) + ", are in no kernel that was matched.");
  }

  const Graph& graph_;
  const std::vector<Kernel>& kernels_;
  Layers layers_;
  std::vector<std::size_t> cores_, owners_;  // of the kernels, and of the layers
  std::unordered_set<TensorId> in_memory_;   // those that leave their kernel
  Measurements found_{MeasuredBy::onnxruntime};
  std::size_t strangers_ = 0;  // kernels that do work and have no layer
  bool may_hide_products_ = false;
  std::unordered_set<std::string_view> ops_;  // of the model
};

/// `graph` is the import of the file that the engine loaded, or of the optimised one that it saved.
inline Measurements join(const Profile& profile, const Graph& graph) { return Join(profile, graph).read(); }

}  // namespace flopwise::detail::onnx::profile
