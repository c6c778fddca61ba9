// How the layers of a Functional model refer to each other's outputs.
//
// Keras 3 writes a call as {args, kwargs} with tensors inside. Keras 2 writes a nest of [layer, call, output, kwargs].
// Both name a model's inputs and outputs by [layer, call, output].
#pragma once

#include <functional>
#include <string>

#include "flopwise/import/keras/config.hpp"

namespace flopwise::detail::keras {

struct Reference {
  std::string layer;
  Dim call = 0;
  Dim output = 0;
  const Json* declared = nullptr;  // Keras 3's record of the tensor, with its shape and dtype
};

inline bool is_reference(const Json& value) {
  return value.is_array() && (value.size() == 3 || value.size() == 4) && value[0].is_string() &&
         value[1].is_number_integer();
}

using Resolve = std::function<Json(const Reference&)>;

// A copy with each reference replaced. A model's ports always are bare references; arguments only in Keras 2.
inline Json resolved(const Json& value, bool bare, const Resolve& resolve) {
  if (class_of(value) == "__keras_tensor__") {
    const Json& history = untupled(value.at("config").at("keras_history"));
    return resolve({history.at(0), size_of(history.at(1)), size_of(history.at(2)), &value.at("config")});
  }
  if (bare && is_reference(value))
    return value[0] == "_CONSTANT_VALUE" ? value[2] : resolve({value[0], size_of(value[1]), size_of(value[2])});
  if (!value.is_structured()) return value;
  Json copy = value.is_array() ? Json::array() : Json::object();
  for (const auto& [key, item] : value.items())
    (value.is_array() ? copy.emplace_back() : copy[key]) = resolved(item, bare, resolve);
  return copy;
}

struct Arguments {
  Json args = Json::array();
  Json kwargs = Json::object();
};

inline Arguments arguments_of(const Json& call, const Resolve& resolve) {
  if (call.contains("args"))
    return {resolved(untupled(call.at("args")), false, resolve), resolved(member(call, "kwargs"), false, resolve)};
  const Json* first = &call;
  while (first->is_structured() && !first->empty() && !is_reference(*first)) first = &first->front();
  Json inputs = resolved(call, true, resolve);
  // A single tensor is written as a list of one.
  if (!is_reference(call) && inputs.is_array() && inputs.size() == 1) inputs = Json(inputs[0]);
  return {Json::array({inputs}),
          is_reference(*first) && first->size() == 4 ? resolved((*first)[3], true, resolve) : Json()};
}

}  // namespace flopwise::detail::keras
