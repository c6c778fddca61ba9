// Ops that hold or pass on tensors without arithmetic: lists, arrays, stacks and optionals.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "flopwise/import/lower/tensor_list.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline TensorList& list_at(const Call& c, std::size_t i) {
  if (list_in(c.any(i)) == nullptr) throw Uncountable("input " + std::to_string(i) + " is not a list of tensors");
  return *list_in(c.in[i]);
}

inline Values new_list(const Call& c, TensorList list) { return {list_value(c.lowering, std::move(list))}; }

/// An `element_shape` input, if it leaves nothing open.
inline std::optional<Lengths> full_shape(const Call& c, std::size_t i) {
  if (i >= c.in.size() || !c.in[i].has_values() || c.in[i].rank() != 1) return std::nullopt;
  Lengths shape = c.sizes(i);
  return std::ranges::any_of(shape, [](Length size) { return size < 0; }) ? std::nullopt : std::optional(shape);
}

/// Items that were never written read as zeros.
inline Value unwritten(const Call& c, const Lengths& shape) {
  return zeros(c.lowering, shape, c.type(c.def.find("dtype") ? "dtype" : "element_dtype"));
}

inline Value read_item(const Call& c, const TensorList& list, std::size_t shape_input) {
  if (is_tensor(list.sample) || list_in(list.sample) != nullptr) return list.item();
  return unwritten(c, list.item_shape(full_shape(c, shape_input)));
}

inline Value read_items(const Call& c, const TensorList& list, std::optional<Length> count, std::size_t shape_input) {
  const Lengths shape = chained({{known_length(c.lowering, count)}, list.item_shape(full_shape(c, shape_input))});
  return is_tensor(list.sample) ? list.items(shape) : unwritten(c, shape);
}

inline void grow_to_hold(TensorList& list, std::optional<Length> index) {
  list.length = index && list.length ? std::optional(larger(*list.length, *index + 1)) : std::nullopt;
}

inline Values lower_list_from_tensor(const Call& c) {
  TensorList list{c.shape(0, 1)[0]};
  if (c.def.op == "TensorListScatterV2" && c.size(3) >= 0) list.length = c.size(3);
  list.write(c[0], true);
  return new_list(c, list);
}

inline Values lower_set_item(const Call& c) {
  TensorList list = list_at(c, 0);
  list.write(c.any(2), false);
  if (c.def.flag("resize_if_index_out_of_bounds")) grow_to_hold(list, c.size_if_known(1));
  return new_list(c, list);
}

inline Values lower_push_back(const Call& c) {
  TensorList list = list_at(c, 0);
  list.write(c.any(1), false);
  if (list.length) list.length = *list.length + 1;
  return new_list(c, list);
}

/// Nothing reads the length of a stack being emptied, and a loop is cheaper without it.
inline Values lower_pop_back(const Call& c) {
  const Value item = read_item(c, list_at(c, 0), 1);
  return {with_length(c.in[0], std::nullopt), item};
}

inline Values lower_list_stack(const Call& c) {
  const TensorList& list = list_at(c, 0);
  const Dim declared = c.def.integer("num_elements", -1);
  return {read_items(c, list, list.length || declared < 0 ? list.length : std::optional<Length>(declared), 1)};
}

inline Values lower_list_concat(const Call& c) {
  const Value all = read_items(c, list_at(c, 0), list_at(c, 0).length, 1);
  const Lengths shape = all.lengths();
  return {reshape(all, chained({{shape.part(0, 2).elements()}, shape.part(2)})),
          zeros(c.lowering, {shape[0]}, ElementType::int64)};
}

inline Values lower_element_shape(const Call& c) {
  const TensorList& list = list_at(c, 0);
  const bool told = is_tensor(list.sample) || list.declared;
  return {c.lowering.folded({}, told ? Constant::list_of(list.item_shape({})) : Constant::scalar(-1),
                            c.type("shape_type", dt_int32))};
}

inline Values lower_list_resize(const Call& c) {
  TensorList list = list_at(c, 0);
  list.length = c.size_if_known(1);
  return new_list(c, list);
}

// TensorFlow 1's arrays are changed in place through a handle, and ordered by a "flow" scalar. Here the flow is the
// list, which makes them values like the lists of TensorFlow 2; the handle keeps the latest for the gradient's array.
inline Values handle_and_flow(const Call& c, const TensorList& list) {
  return {list_value(c.lowering, list), list_value(c.lowering, list)};
}

inline Values lower_array(const Call& c) {
  TensorList list{c.size_if_known(0), c.def.shape("element_shape")};
  if (list.declared && std::ranges::count(*list.declared, -1) > 0) list.declared.reset();
  list.grows = c.def.flag("dynamic_size");
  return handle_and_flow(c, list);
}

inline const TensorList& array_of(const Call& c) {
  return list_at(c, list_in(c.any(c.in.size() - 1)) != nullptr ? c.in.size() - 1 : 0);
}

inline Values lower_array_write(const Call& c) {
  TensorList list = array_of(c);
  const bool many = c.def.op == "TensorArrayScatterV3";
  list.write(c[2], many);
  if (list.grows && many && list.length) list.length = larger(*list.length, c.shape(2, 1)[0]);
  if (list.grows && !many) grow_to_hold(list, c.size_if_known(1));
  list_at(c, 0) = list;
  return new_list(c, list);
}

inline Values lower_stack_push(const Call& c) {
  list_at(c, 0).write(c.any(1), false);
  return {c.in[1]};
}

inline Values lower_zeros_like(const Call& c) {
  return {list_in(c.any(0)) != nullptr ? c.in[0] : zeros(c.lowering, c.shape(0), c[0].type())};
}

/// A stand-in for what only the other branch of an If computes.
inline Values lower_fake_param(const Call& c) {
  Dims shape = c.def.shape("shape").value_or(Dims{});
  std::ranges::replace(shape, Dim{-1}, Dim{0});
  const auto make = [&](ElementType type, auto /*part*/) { return zeros(c.lowering, shape, type); };
  return {of_data_type(c.lowering, c.def.data_type("dtype", dt_float), shape, make)};
}

inline constexpr Rule list_rules[] = {
    {"ZerosLike", lower_zeros_like},
    {"FakeParam", lower_fake_param},
    {"TensorListReserve",
     [](const Call& c) {
       return new_list(c, TensorList{c.size_if_known(1), full_shape(c, 0)});
     }},
    {"EmptyTensorList", [](const Call& c) { return new_list(c, {.length = 0, .declared = full_shape(c, 0)}); }},
    {"TensorListFromTensor TensorListScatter TensorListScatterV2", lower_list_from_tensor},
    {"TensorListGetItem", [](const Call& c) { return Values{read_item(c, list_at(c, 0), 2)}; }},
    {"TensorListSetItem", lower_set_item},
    {"TensorListPushBack", lower_push_back},
    {"TensorListPopBack", lower_pop_back},
    {"TensorListStack", lower_list_stack},
    {"TensorListGather", [](const Call& c) { return Values{read_items(c, list_at(c, 0), c.shape(1, 1)[0], 2)}; }},
    {"TensorListConcat TensorListConcatV2", lower_list_concat},
    {"TensorListLength", [](const Call& c) { return Values{length_value(c.lowering, list_at(c, 0))}; }},
    {"TensorListElementShape", lower_element_shape},
    {"TensorListResize", lower_list_resize},
    {"TensorArrayV3", lower_array},
    {"TensorArrayWriteV3 TensorArrayScatterV3", lower_array_write},
    {"TensorArrayReadV3", [](const Call& c) { return Values{read_item(c, array_of(c), c.in.size())}; }},
    {"TensorArrayGatherV3",
     [](const Call& c) { return Values{read_items(c, array_of(c), c.shape(1, 1)[0], c.in.size())}; }},
    {"TensorArraySizeV3", [](const Call& c) { return Values{length_value(c.lowering, array_of(c))}; }},
    {"TensorArrayGradV3", [](const Call& c) { return handle_and_flow(c, list_at(c, 0)); }},
    {"StackV2", [](const Call& c) { return new_list(c, {}); }},
    {"StackPushV2", lower_stack_push},
    {"StackPopV2", [](const Call& c) { return Values{read_item(c, list_at(c, 0), 1)}; }},
    {"OptionalFromValue OptionalNone", [](const Call& c) { return new_list(c, {.components = c.in}); }},
    {"OptionalGetValue", [](const Call& c) { return list_at(c, 0).components; }},
};

}  // namespace flopwise::detail::tf
