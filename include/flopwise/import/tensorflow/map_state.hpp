// Ops that hold or pass on tensors without arithmetic: constants, variables, lists, stacks and optionals.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline List& list_at(const Call& c, std::size_t i) {
  if (!c.any(i).list) throw Uncountable{"input " + std::to_string(i) + " is not a list of tensors"};
  return *c.in[i].list;
}

inline std::optional<std::int64_t> known_integer(const Call& c, std::size_t i) {
  return c[i].known ? std::optional(c.integer(i)) : std::nullopt;
}

/// An `element_shape` input, if it leaves nothing open.
inline std::optional<Dims> full_shape(const Call& c, std::size_t i) {
  if (i >= c.in.size() || !c.in[i].known || c.in[i].spec.rank() != 1) return std::nullopt;
  Dims shape = c.integers(i);
  return std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }) ? std::nullopt : std::optional(shape);
}

inline Dims item_shape(const Call& c, const List& list, std::size_t shape_input) {
  if (list.ragged) throw Uncountable{"the list's items differ in shape"};
  if (list.sample.is_tensor()) return part(list.sample.dims(), list.stacked ? 1 : 0);
  auto shape = full_shape(c, shape_input);
  if (!shape && !list.declared) throw Uncountable{"the shape of the list's items is not known"};
  return shape ? *shape : *list.declared;
}

inline ElementType item_type(const Call& c) { return c.type(c.def.find("dtype") ? "dtype" : "element_dtype"); }

/// An item that was never written reads as zeros.
inline Value read_item(Call& c, const List& list, std::size_t shape_input) {
  if (list.sample.list) return list.sample;
  const Dims shape = item_shape(c, list, shape_input);
  if (!list.sample.is_tensor()) return c.zeros(shape, item_type(c));
  return list.stacked ? c.reshape(c.narrow(Emitter::forget(list.sample), 0, 0, 1), shape) : list.sample;
}

inline Value read_items(Call& c, const List& list, std::optional<std::int64_t> count, std::size_t shape_input) {
  if (!count) throw Uncountable{"the list's length depends on data", true};
  const Dims shape = joined({{*count}, item_shape(c, list, shape_input)});
  if (!list.sample.is_tensor()) return c.zeros(shape, item_type(c));
  if (!list.stacked) return c.expand(Emitter::forget(list.sample), shape);
  return shape == list.sample.dims() ? list.sample : c.picked(list.sample, shape);
}

/// One item stands for all. Its value is kept as long as all agree on it, for gradients read back shapes this way.
inline void write_item(List& list, Value item, bool stacked) {
  if (list.sample.is_tensor() && item.is_tensor()) {
    list.ragged = list.ragged || part(list.sample.dims(), list.stacked ? 1 : 0) != part(item.dims(), stacked ? 1 : 0);
    if (item.known && !(list.sample.known && *list.sample.known == *item.known)) item = Emitter::forget(item);
  }
  if (stacked && item.dims().empty()) fail_import("a scalar cannot be split into a list");
  list.sample = std::move(item);
  list.stacked = stacked;
}

inline void grow_to_hold(const Call& c, List& list, std::size_t index_input) {
  const auto index = known_integer(c, index_input);
  list.length = index && list.length ? std::optional(std::max(*list.length, plus(*index, 1))) : std::nullopt;
}

inline Values lower_list_from_tensor(Call& c) {
  List list{c.dims(0, 1)[0]};
  if (c.def.op == "TensorListScatterV2" && c.integer(3) >= 0) list.length = c.integer(3);
  write_item(list, c[0], true);
  return {Value::of(list)};
}

inline Values lower_set_item(Call& c) {
  List list = list_at(c, 0);
  write_item(list, c.any(2), false);
  if (c.def.flag("resize_if_index_out_of_bounds")) grow_to_hold(c, list, 1);
  return {Value::of(list)};
}

inline Values lower_push_back(Call& c) {
  List list = list_at(c, 0);
  write_item(list, c.any(1), false);
  if (list.length) list.length = plus(*list.length, 1);
  return {Value::of(list)};
}

inline Values lower_pop_back(Call& c) {
  List list = list_at(c, 0);
  list.length.reset();  // Nothing reads the length of a stack being emptied, and a loop is cheaper without it.
  return {Value::of(list), read_item(c, list, 1)};
}

inline Values lower_list_stack(Call& c) {
  const List& list = list_at(c, 0);
  const std::int64_t declared = c.def.integer("num_elements", -1);
  return {read_items(c, list, list.length || declared < 0 ? list.length : declared, 1)};
}

inline Values lower_list_concat(Call& c) {
  const Value all = read_items(c, list_at(c, 0), list_at(c, 0).length, 1);
  const Dims shape = all.dims();
  return {c.reshape(all, joined({{element_count(part(shape, 0, 2))}, part(shape, 2)})),
          c.zeros({shape[0]}, ElementType::int64)};
}

inline Values lower_list_length(Call& c) {
  const auto length = list_at(c, 0).length;
  return {length ? c.out.folded({}, Constant::scalar(*length), ElementType::int32)
                 : c.unforeseen({}, ElementType::int32)};
}

inline Values lower_element_shape(Call& c) {
  const List& list = list_at(c, 0);
  const bool told = list.sample.is_tensor() || list.declared;
  return {c.out.folded({}, told ? Constant::list(item_shape(c, list, 1)) : Constant::scalar(-1), ElementType::int32)};
}

// TensorFlow 1's arrays are changed in place through a handle, and ordered by a "flow" scalar. Here the flow is the
// list, which makes them values like the lists of TensorFlow 2; the handle keeps the latest for the gradient's array.
inline Values lower_array(Call& c) {
  List list{known_integer(c, 0)};
  list.declared = c.def.shape("element_shape");
  if (list.declared && std::ranges::count(*list.declared, -1) > 0) list.declared.reset();
  list.grows = c.def.flag("dynamic_size");
  return {Value::of(list), Value::of(list)};
}

inline const List& array_of(const Call& c) { return list_at(c, c.any(c.in.size() - 1).list ? c.in.size() - 1 : 0); }

inline Values lower_array_write(Call& c) {
  List list = array_of(c);
  const bool many = c.def.op == "TensorArrayScatterV3";
  write_item(list, c[2], many);
  if (list.grows && many && list.length) list.length = std::max(*list.length, c.dims(2)[0]);
  if (list.grows && !many) grow_to_hold(c, list, 1);
  list_at(c, 0) = list;
  return {Value::of(list)};
}

inline Values lower_stack_push(Call& c) {
  write_item(list_at(c, 0), c.any(1), false);
  return {c.in[1]};
}

inline Values lower_optional(Call& c) {
  List optional;
  optional.components = c.in;
  return {Value::of(optional)};
}

inline Values lower_zeros_like(Call& c) { return {c.any(0).list ? c.in[0] : c.zeros(c.dims(0), c[0].spec.type)}; }

/// A stand-in for what only the other branch of an If computes.
inline Values lower_fake_param(Call& c) {
  Dims shape = c.def.shape("shape").value_or(Dims{});
  std::ranges::replace(shape, std::int64_t{-1}, std::int64_t{0});
  return {element_type(c.def.data_type("dtype", dt_float)) ? c.zeros(shape, c.type("dtype")) : Value::opaque()};
}

inline std::span<const Mapping> state_mappings() {
  static constexpr Mapping mappings[] = {
      {"ZerosLike", lower_zeros_like},
      {"FakeParam", lower_fake_param},
      {"TensorListReserve",
       [](Call& c) -> Values {
         return {Value::of({known_integer(c, 1), full_shape(c, 0)})};
       }},
      {"EmptyTensorList",
       [](Call& c) -> Values {
         return {Value::of({0, full_shape(c, 0)})};
       }},
      {"TensorListFromTensor TensorListScatter TensorListScatterV2", lower_list_from_tensor},
      {"TensorListGetItem", [](Call& c) -> Values { return {read_item(c, list_at(c, 0), 2)}; }},
      {"TensorListSetItem", lower_set_item},
      {"TensorListPushBack", lower_push_back},
      {"TensorListPopBack", lower_pop_back},
      {"TensorListStack", lower_list_stack},
      {"TensorListGather", [](Call& c) -> Values { return {read_items(c, list_at(c, 0), c.dims(1, 1)[0], 2)}; }},
      {"TensorListConcat TensorListConcatV2", lower_list_concat},
      {"TensorListLength", lower_list_length},
      {"TensorListElementShape", lower_element_shape},
      {"TensorListResize",
       [](Call& c) -> Values { return {with_length(Value::of(list_at(c, 0)), known_integer(c, 1))}; }},
      {"TensorArrayV3", lower_array},
      {"TensorArrayWriteV3 TensorArrayScatterV3", lower_array_write},
      {"TensorArrayReadV3", [](Call& c) -> Values { return {read_item(c, array_of(c), c.in.size())}; }},
      {"TensorArrayGatherV3",
       [](Call& c) -> Values { return {read_items(c, array_of(c), c.dims(1, 1)[0], c.in.size())}; }},
      {"TensorArraySizeV3",
       [](Call& c) -> Values {
         c.in = {Value::of(array_of(c))};
         return lower_list_length(c);
       }},
      {"TensorArrayGradV3",
       [](Call& c) -> Values {
         return {Value::of(list_at(c, 0)), Value::of(list_at(c, 0))};
       }},
      {"StackV2", [](Call& /*call*/) -> Values { return {Value::of({})}; }},
      {"StackPushV2", lower_stack_push},
      {"StackPopV2", [](Call& c) -> Values { return {read_item(c, list_at(c, 0), 1)}; }},
      {"OptionalFromValue OptionalNone", lower_optional},
      {"OptionalGetValue", [](Call& c) -> Values { return list_at(c, 0).components; }},
  };
  return mappings;
}

}  // namespace flopwise::detail::tf
