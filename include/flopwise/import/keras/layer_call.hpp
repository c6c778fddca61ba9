// One call of one Keras layer, as its mapping sees it.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>

#include "flopwise/import/keras/config.hpp"
#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::keras {

using namespace steps;

// While a layer is mapped, its arguments hold tensors as binary values, which no JSON text can contain. Each is a
// position in this table.
class TensorTable {
 public:
  Json add(Value tensor) {
    tensors_.push_back(std::move(tensor));
    return Json::binary({}, tensors_.size() - 1);
  }
  Json add(const Values& tensors) {
    Json list = Json::array();
    for (const Value& tensor : tensors) list.push_back(add(tensor));
    return list;
  }

  // The tensors in a value, at any depth.
  [[nodiscard]] Values in(const Json& value, Values found = {}) const {
    if (value.is_binary()) found.push_back(tensors_.at(value.get_binary().subtype()));
    if (value.is_structured())
      for (const Json& item : value) found = in(item, std::move(found));
    return found;
  }

 private:
  Values tensors_;
};

struct LayerCall {
  Lowering& lowering;
  TensorTable& tensors;
  const Json& config;
  std::string kind;  // the class name
  Json args;
  Json kwargs;
  // Calls a layer that this one wraps, with these tensors as its first argument.
  std::function<Values(const Json& layer, const Values& inputs)> call_inner{};

  // A keyword argument or an entry of the config; null if there is neither.
  [[nodiscard]] const Json& option(const char* key) const {
    const Json& given = member(kwargs, key);
    return untupled(given.is_null() ? member(config, key) : given);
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
  // A list of sizes. One that is computed by other nodes cannot be followed.
  [[nodiscard]] Dims sizes(const Json& value) const {
    if (!tensors.in(value).empty()) throw Uncountable("its sizes are computed by the model");
    return sizes_of(value);
  }
  [[nodiscard]] Layout layout() const {
    return option("data_format") == "channels_first" ? Layout::channels_first : Layout::channels_last;
  }

  // The tensors of the first argument.
  [[nodiscard]] Values inputs() const {
    Values found = tensors.in(argument(0, {"inputs", "x", "sequences"}));
    if (found.empty()) fail_import("it is called without a tensor");
    return found;
  }
  [[nodiscard]] Value input() const { return inputs()[0]; }
  // Keras casts integers for a layer that computes with them.
  [[nodiscard]] Value float_input() const {
    const Value x = input();
    return is_float(x.type()) ? x : cast(x, lowering.site().types.activations.value_or(ElementType::float32));
  }

  // An op that has weights creates them at the layer's first call.
  [[nodiscard]] Value apply(const AnyOp& op, const Values& operands) const { return lowering.apply(op, operands); }
  [[nodiscard]] Value apply(const AnyOp& op, const Value& x) const { return lowering.apply(op, {x}); }
  [[nodiscard]] Value weight(const char* label, const Dims& shape, bool trainable = true) const {
    return lowering.layer_weight(label, shape, trainable);
  }
  [[nodiscard]] Value constant(const Dims& shape) const {
    return lowering.stored(lowering.site().name + ".constant", shape, std::nullopt, Role::constant);
  }
  // A tensor, or a number, list or array that stands in for one.
  [[nodiscard]] Value operand(const Json& value) const {
    if (value.is_binary()) return tensors.in(value)[0];
    const Json* level = value.is_object() ? &value.at("config").at("value") : &value;
    Dims shape;
    for (; level->is_array() && !level->empty(); level = &level->front())
      shape.push_back(static_cast<Dim>(level->size()));
    if (!level->is_number() && !level->is_boolean()) throw Uncountable("an operand is neither a tensor nor numbers");
    return constant(shape);
  }
};

using Rules = std::map<std::string, Values (*)(LayerCall&), std::less<>>;

}  // namespace flopwise::detail::keras
