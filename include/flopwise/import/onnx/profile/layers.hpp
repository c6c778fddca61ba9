// The nodes of an ONNX file as its graph has them, and how data flows between them. Views are seen through.
#pragma once

#include <cstddef>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail::onnx::profile {

/// A node of the file, which may have become several of the graph.
struct Layer {
  std::string_view name{}, op{};
  std::vector<NodeId> nodes{};
  Cost cost{};
  bool counted = true;
  bool prepared = true;                  ///< It works on weights alone, which an engine may do at load.
  std::vector<std::size_t> producers{};  ///< The layers that it reads from.
  std::vector<std::size_t> readers{};
  bool reads_input = false;
  bool repeats = false;  ///< A later trip of a loop that the graph has unrolled. The first one stands for it.
  bool follows_input = false, feeds_output = false;  ///< Directly or through others. An engine drops any other layer.

  /// A view, or arithmetic on shapes.
  [[nodiscard]] bool is_idle() const { return counted && cost.flops() + cost.bytes_read + cost.bytes_written == 0; }
};

class Layers {
 public:
  explicit Layers(const Graph& graph) : graph_(graph), layer_of_(graph.nodes().size()) {
    for (NodeId id = 0; id < graph.nodes().size(); ++id) add(id);
    for (std::size_t index = 0; index < list_.size(); ++index)
      for (const NodeId id : list_[index].nodes)
        if (!list_[index].is_idle()) graph.nodes()[id].for_each_source([&](TensorId source) { link(source, index); });
    for (const Port& port : graph.outputs())
      if (producer_of(port.tensor) != no_id) list_[producer_of(port.tensor)].feeds_output = true;
    for (auto layer = list_.rbegin(); layer != list_.rend(); ++layer)
      for (const std::size_t reader : layer->readers)
        layer->feeds_output = layer->feeds_output || list_[reader].feeds_output;
  }

  [[nodiscard]] std::size_t size() const { return list_.size(); }
  [[nodiscard]] const Layer& operator[](std::size_t index) const { return list_[index]; }
  [[nodiscard]] std::size_t layer_of(NodeId id) const { return layer_of_[id]; }

  /// The tensor that holds the elements of a view.
  [[nodiscard]] TensorId storage_of(TensorId id) const {
    const TensorId storage = graph_.tensor(id).storage == no_id ? id : graph_.tensor(id).storage;
    const auto same = same_as_.find(storage);
    return same == same_as_.end() ? storage : same->second;
  }
  /// The layer that computed a tensor's elements, or `no_id`.
  [[nodiscard]] std::size_t producer_of(TensorId id) const {
    const NodeId node = graph_.tensor(storage_of(id)).producer;
    return node == no_id || list_[layer_of_[node]].is_idle() ? no_id : layer_of_[node];
  }

 private:
  /// The further nodes of "conv" are "conv#2" and so on.
  static std::string_view name_in_file(std::string_view name) {
    const std::size_t mark = name.find_last_not_of("0123456789");
    return mark != std::string_view::npos && mark + 1 < name.size() && name[mark] == '#' ? name.substr(0, mark) : name;
  }

  void add(NodeId id) {
    const Node& node = graph_.nodes()[id];
    const bool continues =
        !list_.empty() && node.name != list_.back().name && name_in_file(node.name) == list_.back().name;
    if (!continues)
      list_.push_back(
          {.name = node.name, .op = node.source_op, .repeats = !named_.emplace(node.scope, node.name).second});
    Layer& layer = list_.back();
    layer_of_[id] = list_.size() - 1;
    layer.nodes.push_back(id);
    // An engine drops a cast to the type that a tensor has, so that is a view too.
    if (node.source_op == "Cast" && node.op && node.inputs.size() == 1 && node.outputs.size() == 1 &&
        graph_.tensor(node.inputs[0]).spec.type == graph_.tensor(node.outputs[0]).spec.type)
      same_as_.emplace(node.outputs[0], storage_of(node.inputs[0]));
    else
      layer.cost += node.cost;
    layer.counted = layer.counted && node.counted();
    for (const TensorId output : node.outputs) layer.prepared = layer.prepared && graph_.tensor(output).prepared;
  }

  void link(TensorId source, std::size_t reader) {
    const std::size_t producer = producer_of(source);
    if (graph_.tensor(storage_of(source)).role == Role::input) list_[reader].reads_input = true;
    if (list_[reader].reads_input || (producer != no_id && list_[producer].follows_input))
      list_[reader].follows_input = true;
    if (producer == no_id || producer == reader) return;
    std::vector<std::size_t>& readers = list_[producer].readers;
    if (!readers.empty() && readers.back() == reader) return;
    readers.push_back(reader);
    list_[reader].producers.push_back(producer);
  }

  const Graph& graph_;
  std::vector<Layer> list_;
  std::vector<std::size_t> layer_of_;
  std::unordered_map<TensorId, TensorId> same_as_;
  std::set<std::pair<ScopeId, std::string_view>> named_;
};

}  // namespace flopwise::detail::onnx::profile
