// The inputs of a model, and how the arguments of a nested model's call are matched with them.
#pragma once

#include <string>
#include <vector>

#include "flopwise/import/keras/call_table.hpp"
#include "flopwise/import/keras/layer_call.hpp"

namespace flopwise::detail::keras {

// The shape that a layer declares for its input, or was built for; null if there is neither.
inline const Json& input_shape_of(const Json& layer) {
  for (const char* key : {"batch_shape", "batch_input_shape"})
    if (const Json& shape = member(layer.at("config"), key); !shape.is_null()) return shape;
  return member(member(layer, "build_config"), "input_shape");
}

// The input layers in the order in which Keras flattens them. For a Sequential model it is the first layer, of any
// kind.
inline std::vector<const Json*> input_layers(const Json& model) {
  const Json& config = model.at("config");
  if (!is_functional(model)) return {&config.at("layers").at(0)};
  std::vector<const Json*> layers;
  CallTable table(config);
  resolved(config.at("input_layers"), true,
           [&](const Reference& r) { return layers.push_back(table.calls[table.find(r)].layer), Json(); });
  return layers;
}

// The tensors of an argument in order, with no tensor for a None.
inline void flatten_into(Values& flat, const Json& argument, const TensorTable& tensors) {
  const Json& value = untupled(argument);
  if (value.is_structured() && !value.contains("class_name"))
    for (const Json& item : value) flatten_into(flat, item, tensors);
  else if (value.is_binary() || value.is_null())
    flat.push_back(value.is_null() ? Value{} : tensors.in(value)[0]);
  else
    throw Uncountable("an input of the model is a constant, which has no mapping");
}

// A dict is read by the keys of the model's own dict of inputs, or else by the names of its input layers. If it lacks
// one of them, Keras takes it in the order of its keys.
inline Values matched_inputs(const Json& model, const std::vector<const Json*>& layers, const Json& argument,
                             const TensorTable& tensors) {
  std::vector<std::string> names;
  if (const Json& ports = member(model.at("config"), "input_layers"); ports.is_object())
    for (const auto& port : ports.items()) names.push_back(port.key());
  else
    for (const Json* layer : layers) names.push_back(layer_name(*layer));
  Values flat;
  if (argument.is_object() && std::ranges::all_of(names, [&](const auto& name) { return argument.contains(name); }))
    for (const std::string& name : names) flatten_into(flat, argument.at(name), tensors);
  else
    flatten_into(flat, argument, tensors);
  return flat;
}

// Keras drops a last axis of 1 that the input layer lacks, and adds one that it has.
inline Value conformed(const Value& x, const Json& layer) {
  if (!is_tensor(x) || class_of(layer) != "InputLayer" || input_shape_of(layer).is_null()) return x;
  const Dims declared = sizes_of(input_shape_of(layer));
  if (x.rank() == declared.size() + 1 && x.length(-1) == 1) return squeeze(x, {-1});
  if (x.rank() + 1 == declared.size() && declared.back() == 1) return unsqueeze(x, {-1});
  return x;
}

}  // namespace flopwise::detail::keras
