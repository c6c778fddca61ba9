// One TensorFlow node being lowered: its attributes, its inputs, and the library ops to build it from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/tensorflow/library_ops.hpp"

namespace flopwise::detail::tf {

/// Thrown by a mapping for a node that is valid but cannot be counted.
struct Uncountable {
  std::string reason;
  bool needs_value = false;  ///< It could be, if an input's value were known.
};

class Call : public LibraryOps {
 public:
  Call(Emitter& emitter, const NodeDef& node, Values inputs) : LibraryOps(emitter), def(node), in(std::move(inputs)) {}

  const NodeDef& def;
  Values in;
  std::string_view detail;  ///< The mapping's own parameter, from its table.

  [[nodiscard]] const Value& any(std::size_t i) const {
    if (i >= in.size()) fail_import("it has only " + std::to_string(in.size()) + " inputs");
    return in[i];
  }

  [[nodiscard]] const Value& operator[](std::size_t i) const {
    if (!any(i).is_tensor()) throw Uncountable{"input " + std::to_string(i) + " is not a tensor of numbers"};
    return in[i];
  }

  /// The inputs from `first` on, without the last `but`.
  [[nodiscard]] Values tensors(std::size_t first = 0, std::size_t but = 0) const {
    Values values{(*this)[first]};
    for (std::size_t i = first + 1; i + but < in.size(); ++i) values.push_back((*this)[i]);
    return values;
  }

  [[nodiscard]] const Constant& constant(std::size_t i) const {
    if (!(*this)[i].known)
      throw Uncountable{"its shape depends on the data in input " + std::to_string(i) + "; give it with --input", true};
    return *in[i].known;
  }

  /// The values of input `i`, which are required to be `count` if that is given.
  [[nodiscard]] Dims integers(std::size_t i, std::optional<std::size_t> count = {}) const {
    if (count && constant(i).size() != *count)
      fail_import("input " + std::to_string(i) + " has " + std::to_string(constant(i).size()) + " values but needs " +
                  std::to_string(*count));
    return constant(i).as_integers();
  }

  [[nodiscard]] std::int64_t integer(std::size_t i) const { return integers(i, 1)[0]; }

  /// The shape of input `i`, which is required to have from `least` to `most` axes.
  [[nodiscard]] Dims dims(std::size_t i, std::size_t least = 0, std::size_t most = max_rank) const {
    Dims shape = (*this)[i].dims();
    if (shape.size() < least || shape.size() > most)
      fail_import("input " + std::to_string(i) + " (" + dims_text(shape) + ") has the wrong number of axes");
    return shape;
  }

  [[nodiscard]] ElementType type(std::string_view attribute, std::int64_t otherwise = dt_float) const {
    const auto found = element_type(def.data_type(attribute, otherwise));
    if (!found) throw Uncountable{"its element type is not a real number's"};
    return *found;
  }

  [[nodiscard]] bool channels_first() const { return def.text("data_format").starts_with("NC"); }
  [[nodiscard]] Layout layout() const { return channels_first() ? Layout::channels_first : Layout::channels_last; }
};

/// How some ops are lowered.
struct Mapping {
  std::string_view ops;  ///< Their names, between spaces.
  Values (*lower)(Call&);
  std::string_view detail{};
};

/// Sizes come from the file, so their arithmetic is checked.
inline std::int64_t plus(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) fail_import("a size is past 2^63");
  return a;
}
inline std::int64_t minus(std::int64_t a, std::int64_t b) {
  if (__builtin_sub_overflow(a, b, &a)) fail_import("a size is past 2^63");
  return a;
}
inline std::int64_t times(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) fail_import("a size is past 2^63");
  return a;
}
inline std::int64_t exact_quotient(std::int64_t a, std::int64_t b) {
  if (b <= 0 || a % b != 0) fail_import(std::to_string(a) + " is not divisible by " + std::to_string(b));
  return a / b;
}

/// `shape[first:last]`, within its rank.
inline Dims part(const Dims& shape, std::size_t first, std::size_t last = max_rank) {
  last = std::min(last, shape.size());
  return {shape.begin() + static_cast<std::ptrdiff_t>(std::min(first, last)),
          shape.begin() + static_cast<std::ptrdiff_t>(last)};
}

/// The first or second of each pair in a list of paddings.
inline Dims every_other(const Dims& pairs, std::size_t first) {
  Dims taken;
  for (; first < pairs.size(); first += 2) taken.push_back(pairs[first]);
  return taken;
}

inline Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& each : parts) all.insert(all.end(), each.begin(), each.end());
  return all;
}

/// `first, first + 1, ...`, without `last`.
inline Dims axes_from(std::size_t first, std::size_t last) {
  Dims axes;
  for (; first < last; ++first) axes.push_back(static_cast<std::int64_t>(first));
  return axes;
}

}  // namespace flopwise::detail::tf
