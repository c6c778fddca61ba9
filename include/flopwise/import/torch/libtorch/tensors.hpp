// What a trace needs to know of LibTorch's tensors.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwise/import/torch/trace.hpp"

namespace flopwise::detail::aten::libtorch {

/// Appends the tensors in an argument or a result.
inline void append_tensors(const c10::IValue& value, std::vector<at::Tensor>& to) {
  if (value.isTensor() && value.toTensor().defined()) to.push_back(value.toTensor());
  if (value.isList())
    for (const c10::IValue& item : value.toListRef()) append_tensors(item, to);
  if (value.isTuple())
    for (const c10::IValue& item : value.toTupleRef().elements()) append_tensors(item, to);
  if (value.isGenericDict())
    for (const auto& entry : value.toGenericDict()) append_tensors(entry.value(), to);
}
inline std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> all;
  for (const c10::IValue& value : values) append_tensors(value, all);
  return all;
}

/// Of each part, if it is complex. A type that packs several values into an element counts as an integer of its width.
inline ElementType element_type(at::ScalarType scalar) {
  const at::ScalarType part = c10::toRealValueType(c10::isQIntType(scalar) ? c10::toUnderlying(scalar) : scalar);
  if (part == at::kBool) return ElementType::boolean;
  if (part == at::kBFloat16) return ElementType::bfloat16;
  const std::size_t bytes = c10::elementSize(part);
  const auto by_width = [&](ElementType one, ElementType two, ElementType four, ElementType eight) {
    return bytes == 1 ? one : bytes == 2 ? two : bytes == 4 ? four : eight;
  };
  using enum ElementType;
  if (c10::isFloatingType(part)) return by_width(float8, float16, float32, float64);
  const bool is_signed = part == at::kChar || part == at::kShort || part == at::kInt || part == at::kLong;
  return is_signed ? by_width(int8, int16, int32, int64) : by_width(uint8, uint16, uint32, uint64);
}

inline TracedTensor described(const at::Tensor& tensor) {
  if (tensor.is_nested()) fail_import("the model uses nested tensors, which have no shape; give it padded ones");
  return {.shape = tensor.sizes().vec(), .type = element_type(tensor.scalar_type()), .complex = tensor.is_complex()};
}

/// What tells tensors apart. Two objects that show the same elements of a storage are one tensor, since autograd and
/// `data()` make such objects without calling an op.
struct Place {
  const void* storage = nullptr;  ///< The tensor itself, if it has none.
  Dims layout{};

  explicit Place(const at::Tensor& tensor)
      : storage(tensor.unsafeGetTensorImpl()), layout(described(tensor).shape.samples()) {
    if (!tensor.has_storage() || tensor.layout() != at::kStrided) return;
    storage = tensor.storage().unsafeGetStorageImpl();
    layout.insert(layout.end(), tensor.strides().begin(), tensor.strides().end());
    layout.insert(layout.end(), {tensor.storage_offset(), static_cast<std::int64_t>(tensor.scalar_type())});
  }
  friend auto operator<=>(const Place&, const Place&) = default;
};

/// Keeps the addresses in a `Place` from being used again, but lets the elements be freed.
class AddressHold {
 public:
  explicit AddressHold(const at::Tensor& tensor) : tensor_(tensor.getIntrusivePtr()) {
    if (tensor.has_storage() && tensor.layout() == at::kStrided) storage_ = tensor.storage().getWeakStorageImpl();
  }

 private:
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor_;
  c10::weak_intrusive_ptr<c10::StorageImpl> storage_{c10::intrusive_ptr<c10::StorageImpl>()};
};

/// Reads the values when they are asked for, and so keeps the tensor alive. Empty if it has none to give.
inline Folder loader_of(const at::Tensor& tensor) {
  if (tensor.is_meta() || tensor.is_complex() || tensor.is_quantized() || tensor.layout() != at::kStrided) return {};
  return [tensor](const Arguments&) {
    const bool is_real = tensor.is_floating_point();
    const at::Tensor plain = tensor.detach().to(at::kCPU, is_real ? at::kDouble : at::kLong).contiguous();
    Constant values{is_real ? Constant::Kind::float64 : Constant::Kind::integer, plain.sizes().vec()};
    if (is_real)
      values.reals.assign(plain.data_ptr<double>(), plain.data_ptr<double>() + plain.numel());
    else
      values.integers.assign(plain.data_ptr<std::int64_t>(), plain.data_ptr<std::int64_t>() + plain.numel());
    return values;
  };
}

/// "input" for the only one, else "input_0" and so on.
inline std::string numbered(const std::string& name, std::size_t position, std::size_t count) {
  return count == 1 ? name : name + '_' + std::to_string(position);
}

}  // namespace flopwise::detail::aten::libtorch
