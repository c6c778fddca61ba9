// What the importer knows of each tensor of a TensorFlow graph.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/tensors.hpp"

namespace flopwise::detail::tf {

/// Where a tensor's elements come from. Constants and variables enter the graph when a node first reads them.
struct Origin {
  std::string name{};
  Role role = Role::constant;
  std::shared_ptr<StoredData> data{};
  TensorId id = no_id;  ///< In the graph being written, once it is there.
  bool stored = true;   ///< Not the output of a node.
};

struct List;

struct Value {
  enum class Kind : std::uint8_t {
    unknown,  ///< It comes from a node that could not be counted.
    tensor,
    list,
    opaque,  ///< A string, or a handle of something other than a variable.
  };

  Kind kind = Kind::unknown;
  TensorSpec<> spec{};
  std::shared_ptr<Origin> origin{};
  std::shared_ptr<const Constant> known{};
  std::shared_ptr<List> list{};
  bool dead = false;     ///< It lies on the side of a Switch that is not taken.
  bool counter = false;  ///< An integer that is known on each trip of a loop, though it differs between them.

  bool bounded = false;  ///< A condition that depends on data, joined by "and" with one that is known to hold.

  static Value opaque(bool dead = false) { return {.kind = Kind::opaque, .dead = dead}; }
  static Value of(List items);

  [[nodiscard]] bool is_tensor() const { return kind == Kind::tensor; }
  [[nodiscard]] Dims dims() const { return {spec.shape.begin(), spec.shape.end()}; }
};

using Values = std::vector<Value>;

/// A TensorList, TensorArray, stack or optional.
struct List {
  std::optional<std::int64_t> length{};
  std::optional<Dims> declared{};  ///< The items' shape, if the file gives all of it.
  Value sample{};                  ///< The item last written.
  bool stacked = false;            ///< `sample` holds all the items, along its first axis.
  bool ragged = false;
  bool grows = false;
  Values components{};  ///< Of an optional.
};

inline Value Value::of(List items) { return {.kind = Kind::list, .list = std::make_shared<List>(std::move(items))}; }

inline Value with_length(const Value& list, std::optional<std::int64_t> length) {
  Value changed = Value::of(*list.list);
  changed.list->length = length;
  return changed;
}

/// A predicate's value, if it is known.
inline std::optional<bool> truth(const Value& predicate) {
  if (!predicate.known || predicate.known->size() != 1) return std::nullopt;
  return predicate.known->real_at(0) != 0;
}

/// The outputs of a node. Without any, every output reads as unknown, or as opaque.
struct Outcome {
  Values values{};
  bool opaque = false;
  bool dead = false;
  bool given = false;

  void kill() {
    dead = true;
    for (Value& value : values) value.dead = true;
  }
};

/// Refuses a shape that no tensor can have.
inline Shape<> checked_shape(const Dims& sizes) {
  const Shape<> shape(sizes);
  if (!shape.possible())
    fail_import("no tensor can have the shape " + dims_text(sizes) +
                ": a size is negative, or it has more than 8 axes or 2^63 elements");
  return shape;
}

}  // namespace flopwise::detail::tf
