// One call of one Keras layer: what its mapping reads, and how it adds the library's ops.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "flopwise/import/keras/config.hpp"
#include "flopwise/model/graph_builder.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::keras {

using Tensors = std::vector<TensorId>;

// The weights of a layer's first call, op by op, which its later calls use again.
using WeightLog = std::vector<Tensors>;

struct LayerCall {
  GraphBuilder* builder;
  const Json* config;
  std::string kind;  // the class name
  std::string name;
  Json args;
  Json kwargs;
  NodeInfo info;  // of all its nodes
  WeightLog* log;
  // Calls a layer that this one wraps.
  std::function<Tensors(const Json& layer, Json args)> call_inner{};
  std::size_t logged = 0;
  std::size_t added = 0;

  // A keyword argument or an entry of the config; null if there is neither.
  [[nodiscard]] const Json& option(const char* key) const {
    const Json& given = member(kwargs, key);
    return untupled(given.is_null() ? member(*config, key) : given);
  }
  // The first of several spellings that is there.
  [[nodiscard]] const Json& option(std::initializer_list<const char*> keys) const {
    for (const char* key : keys)
      if (!option(key).is_null()) return option(key);
    return option(*keys.begin());
  }
  [[nodiscard]] const Json& argument(std::size_t position, std::initializer_list<const char*> keys) const {
    return position < args.size() ? untupled(args[position]) : option(keys);
  }
  [[nodiscard]] bool flag(const char* key, bool otherwise) const {
    return option(key).is_null() ? otherwise : option(key).get<bool>();
  }
  [[nodiscard]] double number(std::initializer_list<const char*> keys, double otherwise) const {
    return option(keys).is_null() ? otherwise : option(keys).get<double>();
  }
  [[nodiscard]] Dim size(const char* key) const {
    if (option(key).is_null()) fail_import("the config lacks " + in_quotes(key));
    return size_of(option(key));
  }
  [[nodiscard]] Dim size(const char* key, Dim otherwise) const { return option(key).is_null() ? otherwise : size(key); }
  [[nodiscard]] Layout layout() const {
    return option("data_format") == "channels_first" ? Layout::channels_first : Layout::channels_last;
  }

  // The tensors of the first argument.
  [[nodiscard]] Tensors inputs() const {
    Tensors ids = tensors_in(argument(0, {"inputs", "x", "sequences"}));
    if (ids.empty()) fail_import("it is called without a tensor");
    return ids;
  }
  [[nodiscard]] TensorId input() const { return inputs()[0]; }
  [[nodiscard]] Shape<> shape(TensorId id) const { return builder->graph().tensor(id).spec.shape; }
  [[nodiscard]] int rank(TensorId id) const { return shape(id).rank(); }

  // The position of an axis that may count from the end.
  static int position(Dim axis, int axes) {
    if (axis < -axes || axis >= axes)
      fail_import("axis " + std::to_string(axis) + " is out of range for " + std::to_string(axes) + " axes");
    return axis_index(axis, axes);
  }

  // The first node has the layer's name, and the others are named after it. Unless `weights` are given, the op has its
  // own.
  Tensors apply_all(const AnyOp& op, Tensors inputs, Tensors weights = {}) {
    NodeInfo node = info;
    node.name = added == 0 ? name : name + "/" + std::string(op.name()) + "_" + std::to_string(added);
    ++added;
    WeightList declared;
    op.rules().weights(declared, accepted(op, inputs));
    Tensors* earlier = declared.list.empty() ? nullptr : weights.empty() ? &next_weights() : &weights;
    const auto id = builder->add(op, std::move(inputs), std::move(node), earlier != nullptr ? *earlier : Tensors{});
    if (!id) fail_import(id.error().reason());
    const Node& made = builder->graph().nodes()[*id];
    if (earlier != nullptr && earlier->empty())
      for (const WeightSlot& slot : made.weights) earlier->push_back(slot.tensor);
    return made.outputs;
  }
  TensorId apply(const AnyOp& op, Tensors inputs) { return apply_all(op, std::move(inputs)).at(0); }
  TensorId apply(const AnyOp& op, TensorId x) { return apply(op, Tensors{x}); }
  TensorId combine(Binary function, TensorId a, TensorId b) { return apply(Elementwise{function}, {a, b}); }
  TensorId reshape(TensorId x, const Dims& sizes) {
    return Shape<>(sizes) == shape(x) ? x : apply(Reshape<>(Shape<>(sizes)), x);
  }

  // Keras casts integers for a layer that computes with them.
  TensorId as_float(TensorId x) {
    const bool already = is_float(builder->graph().tensor(x).spec.type);
    return already ? x : apply(Cast{info.types.activations.value_or(ElementType::float32)}, x);
  }

  // A weight that no op declares.
  TensorId weight(const char* label, const Dims& sizes, bool trainable = true) {
    Tensors& earlier = next_weights();
    if (earlier.empty())
      earlier.push_back(builder->add_tensor(
          name + "." + label, TensorSpec<>(Shape<>(sizes), info.types.weights.value_or(ElementType::float32)),
          trainable && !info.frozen ? Role::parameter : Role::buffer));
    return earlier[0];
  }

  [[nodiscard]] TensorId constant(const Dims& sizes) const {
    return builder->add_tensor(name + ".constant", TensorSpec<>(Shape<>(sizes)), Role::constant);
  }

  // A tensor, or a number, list or array that stands in for one.
  [[nodiscard]] TensorId operand(const Json& value) const {
    if (value.is_binary()) return tensor_of(value);
    const Json* level = value.is_object() ? &value.at("config").at("value") : &value;
    Dims sizes;
    for (; level->is_array() && !level->empty(); level = &level->front())
      sizes.push_back(static_cast<Dim>(level->size()));
    if (!level->is_number() && !level->is_boolean()) throw Unsupported{"an operand is neither a tensor nor numbers"};
    return constant(sizes);
  }

 private:
  Tensors& next_weights() {
    if (logged == log->size()) log->emplace_back();
    return (*log)[logged++];
  }

  // The weights rule may only see inputs that the shape rule accepts.
  [[nodiscard]] std::vector<TensorSpec<>> accepted(const AnyOp& op, const Tensors& inputs) const {
    std::vector<TensorSpec<>> in = builder->graph().specs(inputs);
    Violation violation;
    Checker<Dim> check(violation, false);
    op.rules().infer(check, in, {});
    if (!check.ok()) fail_import(Fault(violation, in).reason());
    return in;
  }
};

using Mapping = Tensors (*)(LayerCall&);
using Mappings = std::map<std::string, Mapping, std::less<>>;

inline Dims dims_of(const Shape<>& shape) { return {shape.begin(), shape.end()}; }

inline Axes axes_of(const Dims& list) {
  Axes axes;
  for (const Dim axis : list) axes.push_back(axis);
  return axes;
}

}  // namespace flopwise::detail::keras
