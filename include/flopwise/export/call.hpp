// One node of a graph while it is written.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/export/builder.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise::detail::onnx_export {

/// State that a node takes from the caller and gives back. Either has no name if it would be empty.
struct CarriedState {
  Value before{};
  Value after{};
};

/// What the writer of an op reads and fills in.
///
/// A graph's element types say what a model would cost, and int8 activations need not come with a scale. So a result is
/// an integer in the file only if the op makes integers, or if it is declared so and has no real operand.
struct Call {
  const Graph& graph;
  const Node& node;
  Builder& file;
  std::vector<Value> inputs{};
  std::vector<Value> weights{};  ///< In the shapes of their slots. State has no name.
  std::vector<Dims> result_dims{};
  std::vector<Value> results{};
  std::vector<CarriedState> states{};
  bool truncates = false;  ///< A result was computed as real numbers, and lost its fractions.

  [[nodiscard]] const Value& in(std::size_t index = 0) const { return inputs.at(index); }
  [[nodiscard]] const Dims& out(std::size_t index = 0) const { return result_dims.at(index); }
  [[nodiscard]] int out_rank() const { return static_cast<int>(out().size()); }
  /// An input as the op's rules see it, at the graph's own batch size.
  [[nodiscard]] const TensorSpec<>& spec(std::size_t index = 0) const {
    return graph.tensor(node.inputs.at(index)).spec;
  }
  /// An axis of the first input, counted from the start.
  [[nodiscard]] int axis(Dim given) const { return axis_index(given, in().rank()); }

  [[nodiscard]] Name real(std::size_t index = 0) const { return file.cast(in(index), real_type); }
  [[nodiscard]] Name indices(std::size_t index) const { return file.cast(in(index), ElementType::int64); }
  [[nodiscard]] Name truths(std::size_t index = 0) const { return file.cast(in(index), ElementType::boolean); }

  /// The weight as real numbers; empty if the op has none of that name.
  [[nodiscard]] Name weight(std::string_view name) const {
    const Value* found = find_weight(name);
    return found != nullptr ? file.cast(*found, real_type) : Name{};
  }
  [[nodiscard]] const Value* find_weight(std::string_view name) const {
    for (std::size_t i = 0; i < weights.size(); ++i)
      if (node.weights[i].name == name) return &weights[i];
    return nullptr;
  }

  /// The type in which arithmetic on the inputs from `first` on is done. Runtimes have few kernels for narrow integers.
  [[nodiscard]] ElementType arithmetic_type(std::size_t first = 0) const {
    ElementType type = ElementType::int32;
    for (std::size_t i = first; i < inputs.size(); ++i) {
      if (inputs[i].type == real_type) return real_type;
      if (bit_size(inputs[i].type) > 32 || inputs[i].type == ElementType::uint32) type = ElementType::int64;
    }
    const ElementType result = result_type();
    return result == real_type || bit_size(result) > 32 ? result == real_type ? real_type : ElementType::int64 : type;
  }

  /// The type of the next result, unless the op makes integers.
  [[nodiscard]] ElementType result_type() const {
    const TensorSpec<>& declared = graph.tensor(node.outputs.at(results.size())).spec;
    if (declared.type == ElementType::boolean) return declared.type;
    const auto is_real = [](const Value& value) { return value.type == real_type; };
    const bool whole =
        declared.explicit_type && std::ranges::none_of(inputs, is_real) && std::ranges::none_of(weights, is_real);
    return whole ? storable(declared.type) : real_type;
  }

  /// Sets the next result, which was computed in that type.
  void give(const Name& name, ElementType computed = real_type) {
    const ElementType type = result_type();
    truncates = truncates || (computed == real_type && type != real_type && type != ElementType::boolean);
    give_exactly(file.cast(name, computed, type), type);
  }
  void give_exactly(const Name& name, ElementType type) { results.push_back({name, out(results.size()), type}); }

  /// Makes the state of that slot an input of the model, and gives its name.
  Name take_state(std::string_view slot, const Dims& dims) {
    const Name name = graph.tensor(std::ranges::find(node.weights, slot, slot_name)->tensor).name;
    const bool empty = std::ranges::count(dims, 0) > 0;
    states.push_back({{empty ? "" : file.fresh(name), dims}, {name + ".next"}});
    return states.back().before.name;
  }
  /// Makes an output of what follows the state that was taken as number `index`.
  void keep_state(std::size_t index, const Name& name, const Dims& dims) {
    Value& after = states.at(index).after;
    after = {file.fresh(after.name), dims};
    file.nodes.push_back({file.fresh_node(after.name), "Identity", {name}, {after.name}});
  }

  /// ONNX's spatial ops have the channels first. Runtimes cancel the transposes between neighbours.
  [[nodiscard]] Name channels_first(Layout layout) const {
    return file.move_axis(real(), in().rank(), channel_axis(layout, in().rank()), 1);
  }
  void give_in_layout(const Name& name, Layout layout) {
    give(file.move_axis(name, out_rank(), 1, channel_axis(layout, out_rank())));
  }

 private:
  static std::string_view slot_name(const WeightSlot& slot) { return slot.name; }
};

/// The sizes of an image with its channels first.
inline Dims channels_first(const Dims& dims, Layout layout) {
  if (layout == Layout::channels_first) return dims;
  return Dims{dims.front(), dims.back()} + part_of(dims, 1, static_cast<int>(dims.size()) - 1);
}

/// The axes, counted from the start.
inline Dims listed(const Axes& axes, int rank) {
  Dims list;
  for (int i = 0; i < axes.size(); ++i) list.push_back(axis_index(axes[i], rank));
  return list;
}

}  // namespace flopwise::detail::onnx_export
