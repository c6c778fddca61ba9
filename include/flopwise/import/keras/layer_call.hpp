// One call of one Keras layer, as its mapping sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/keras/policy.hpp"
#include "flopwise/import/lower/fixed_batch.hpp"
#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/import/lower/stand_in_steps.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::keras {

using namespace steps;

// While a layer is mapped, its arguments hold tensors as binary values, which no JSON text can contain. Each is a
// position in this table.
class TensorTable {
 public:
  Json add(Value tensor) {
    if (!tensor) return {};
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

// The numbers of a list or an array at any depth, in order.
inline std::vector<double> numbers_in(const Json& value, std::vector<double> found = {}) {
  if (value.is_number()) found.push_back(value.get<double>());
  if (value.is_boolean()) found.push_back(value.get<bool>() ? 1 : 0);
  if (value.is_object()) return numbers_in(member(member(value, "config"), "value"), std::move(found));
  if (value.is_array())
    for (const Json& item : value) found = numbers_in(item, std::move(found));
  return found;
}

// Whose class or function is called. Their arguments differ in places.
enum class Flavor : std::uint8_t { keras, tensorflow, qkeras };

struct LayerCall : Settings {
  Lowering& lowering;
  TensorTable& tensors;
  const Json& config;
  const Origin& origin;
  std::string kind;  // the name of a layer's class, or the plain name of an operation
  Flavor flavor = Flavor::keras;
  std::string path{};     // from the outermost model on
  bool training = false;  // whether the call, or one around it, says `training=True`
  // Calls a layer that this one wraps, with these tensors as its first argument.
  std::function<Values(const Json& layer, const Values& inputs)> call_inner{};
  const BatchComparison* batch_repair = nullptr;  // set while a batch that is built into reshapes is replaced
  mutable std::optional<std::string> left_out{};

  // Says that some of the layer's work is not counted. The rest is, and so is what follows the layer.
  void leave_out(std::string reason) const {
    if (!left_out) left_out = std::move(reason);
  }
  // What a normalization adds to its variance.
  [[nodiscard]] double epsilon(double otherwise) const {
    const std::vector<double> given = numbers_in(option("epsilon"));
    return given.empty() ? otherwise : given[0];
  }
  // Dropout inside a layer is no work at inference.
  void leave_out_dropout(std::initializer_list<const char*> keys) const {
    for (const char* key : keys)
      if (flag(key, false) && training) leave_out(unknown_key(key, option(key)) + " with training=True");
  }

  // That of the layer, or of the layer of that name which it builds inside itself.
  [[nodiscard]] Policy policy(const std::string& part_name = {}) const {
    return policy_from(member(config, "dtype"), part_name.empty() ? path : path + "/" + part_name);
  }
  [[nodiscard]] ElementType compute_type() const {
    return lowering.site().types.activations.value_or(ElementType::float32);
  }

  // A size, which may be computed by other nodes from shapes or from what `--value` gives.
  [[nodiscard]] Dim computed_size(const Json& value) const {
    return value.is_binary() ? sizes(value).at(0) : size_of(value);
  }
  // A list of sizes. Some may be computed by other nodes, from shapes.
  [[nodiscard]] Dims sizes(const Json& value) const {
    if (value.is_binary()) return sizes_of(Json(known_values(tensors.in(value)[0]).as_integers()));
    if (tensors.in(value).empty()) return sizes_of(value);
    Dims list;
    for (const Json& item : untupled(value)) list.push_back(item.is_null() ? -1 : sizes(item).at(0));
    return list;
  }
  [[nodiscard]] Layout layout() const {
    const std::string format = text_of(option("data_format"));
    if (has_word("channels_first NCHW NCW NCDHW NC...", format)) return Layout::channels_first;
    if (format.empty() || has_word("channels_last NHWC NWC NDHWC N...C", format)) return Layout::channels_last;
    throw Uncountable(unknown_key("data_format", Json(format)));
  }

  // The tensors of the first argument.
  [[nodiscard]] Values inputs() const {
    Values found = tensors.in(argument(0));
    if (found.empty() && !argument(0).is_null()) return {operand(argument(0))};
    if (found.empty()) fail_import("it is called without a tensor");
    return found;
  }
  [[nodiscard]] Value input() const { return inputs()[0]; }
  // Keras casts integers for a layer that computes with them.
  [[nodiscard]] Value float_input() const {
    const Value x = input();
    return is_float(x.type()) ? x : cast(x, compute_type());
  }

  // An op that has weights creates them at the layer's first call.
  [[nodiscard]] Value apply(const AnyOp& op, const Values& operands) const { return lowering.apply(op, operands); }
  [[nodiscard]] Value apply(const AnyOp& op, const Value& x) const { return lowering.apply(op, {x}); }
  // Without a `type`, it has that of the layer's variables.
  [[nodiscard]] Value weight(const char* label, const Lengths& shape, bool trainable = true,
                             std::optional<ElementType> type = {}) const {
    std::optional<ElementType>& in_force = lowering.site().types.weights;
    const std::optional<ElementType> usual = std::exchange(in_force, type ? type : in_force);
    Value created = lowering.layer_weight(label, shape, trainable);
    in_force = usual;
    return created;
  }
  // Charges the layer for weights that it stores, but that no counted op reads.
  void keep(const Values& weights) const {
    for (const Value& each : weights) identity(each);
  }
  // It has values if there is one for each element, or one for all. They are for running it, and fold nothing.
  [[nodiscard]] Value constant(const Dims& shape, std::vector<double> values = {}) const {
    Folder load;
    if (values.size() == 1 || (!values.empty() && element_count(shape) == std::ssize(values)))
      load = [shape, values = std::move(values)](const detail::Arguments&) {
        Constant all{Constant::Kind::float64, shape, {}, values};
        all.reals.resize(static_cast<std::size_t>(element_count(shape)), values[0]);
        return all;
      };
    return lowering.stored(lowering.site().name + ".constant", shape, std::nullopt, Role::constant, load, false);
  }
  // A tensor, or a number, list or array that stands in for one.
  [[nodiscard]] Value operand(const Json& value) const {
    if (value.is_binary()) return tensors.in(value)[0];
    const Json* level = value.is_object() ? &member(member(value, "config"), "value") : &value;
    Dims shape;
    for (; level->is_array() && !level->empty(); level = &level->front())
      shape.push_back(static_cast<Dim>(level->size()));
    if (!level->is_number() && !level->is_boolean()) throw Uncountable("an operand is neither a tensor nor numbers");
    return constant(shape, numbers_in(value));
  }
};

using Mapping = Values (*)(LayerCall&);

struct Rule {
  Mapping map = nullptr;
  Keys keys{};
};

using Rules = std::map<std::string, Rule, std::less<>>;

// The rule of an operation. Keras 3 passes its tensors by position, and Keras 2 all but the first by name.
inline Rule function(Mapping map, std::string_view read = {}, std::string_view harmless = {},
                     std::string_view order = "first") {
  return {map, {read, harmless, {}, order}};
}

}  // namespace flopwise::detail::keras
