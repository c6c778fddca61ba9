// The tensors that the library has no element type for. A complex tensor is a sequence of its two parts. Text is a
// handle, with a tensor of numbers beside it that stands in for its shape.
#pragma once

#include <cstddef>
#include <utility>

#include "flopwise/import/lower/fourier_steps.hpp"

namespace flopwise::detail::steps {

inline bool is_complex(const Value& value) { return value && value.is_sequence(); }
inline Value complex_value(const Complex& z) { return z.real.lowering().sequence({z.real, z.imaginary}); }
/// The real part of a complex tensor, or any other value itself.
inline const Value& real_part(const Value& value) { return is_complex(value) ? value.items().at(0) : value; }
/// A real tensor gets an imaginary part of zeros.
inline Complex complex_of(const Value& value) {
  return is_complex(value) ? Complex{value.items().at(0), value.items().at(1)} : as_complex(value);
}

/// The values, with each complex one replaced by its real part (0) or its imaginary part (1).
inline Values with_part(Values all, std::size_t part) {
  for (Value& value : all)
    if (is_complex(value)) value = Value(value.items().at(part));
  return all;
}

/// Keeps a second value beside one that has no room for it. Holding the first keeps its address its own.
inline Value with_companion(Value value, Value companion) {
  Lowering& lowering = value.lowering();
  lowering.remembered(&value.facts()) = lowering.sequence({value, std::move(companion)});
  return value;
}
/// No tensor if there is none.
inline Value companion_of(const Value& value) {
  const Value& pair = value.lowering().remembered(&value.facts());
  return pair ? pair.items()[1] : Value{};
}

inline Value text_value(Lowering& lowering, const Dims& shape) {
  return with_companion(lowering.handle(), lowering.stored({}, shape, ElementType::int64, Role::constant));
}

/// A tensor of numbers with the shape of a value of any kind; no tensor if that is not known.
inline Value shaped_like(const Value& value) {
  Value numbers = is_opaque_handle(value) ? companion_of(value) : real_part(value);
  return is_tensor(numbers) ? numbers : Value{};
}

/// The values, with a tensor of numbers for each text and each complex tensor whose shape is known.
inline Values with_stand_ins(Values all) {
  for (Value& value : all)
    if (const Value tensor = value ? shaped_like(value) : Value{}) value = tensor;
  return all;
}

}  // namespace flopwise::detail::steps
