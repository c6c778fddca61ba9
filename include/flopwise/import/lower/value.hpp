// The one kind of value that importers pass around, and the one way to give up on a node.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/constant.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {
namespace detail {

class LazyConstant;
class Lowering;
struct TensorList;

/// Thrown while a node is lowered, to leave it uncounted. Any other `Error` refuses the whole file.
struct Uncountable : Error {
  explicit Uncountable(const std::string& reason, std::vector<TensorSpec<>> known = {})
      : Error(reason), outputs(std::move(known)) {}
  std::vector<TensorSpec<>> outputs;  ///< Of the first outputs, where they are known all the same.
};

/// A weight or constant that no node produces. One that only a trial meets never enters the graph. One from a trace
/// enters when a node first reads it, and in the shape in which it does.
struct PendingTensor {
  std::string name;
  Role role = Role::constant;
  std::shared_ptr<const LazyConstant> contents{};  ///< In the file's order.
  std::shared_ptr<const LazyConstant> data{};      ///< As the executor reads them.
  TensorId id = no_id;
};

/// Arithmetic on constants is free only up to a number of elements.
struct FoldingLimit {
  Length elements;
  Dim most = 0;

  friend bool operator==(const FoldingLimit& a, const FoldingLimit& b) {
    return identical(a.elements, b.elements) && a.most == b.most;
  }
};

}  // namespace detail

/// A tensor of the graph that an importer is writing, or no tensor. Copies are cheap.
class ImportedTensor {
 public:
  /// What the importer knows. Not part of the interface.
  struct Facts {
    detail::Lowering* lowering = nullptr;
    std::optional<TensorSpec<>> spec{};
    detail::Dims dims{};
    detail::Lengths lengths{};                        ///< Only if some follow from a symbol.
    TensorId id = no_id;                              ///< Of a node's result, unless a trial made it.
    std::shared_ptr<detail::PendingTensor> stored{};  ///< Of a weight or constant that no node produces.
    std::shared_ptr<const detail::LazyConstant> values{};
    bool foldable = false;  ///< Arithmetic on it is folded. That on all but the smallest weights is not.
    bool foreseen = false;  ///< Its values differ between the trips of a loop, but are known on each.
    /// If it follows from constants: the sizes on the way there that vary, and so decide whether it is folded.
    std::vector<detail::FoldingLimit> folding_limits{};
    /// For a condition that depends on data and is joined by "and" with one that is known to hold: the first alone.
    std::shared_ptr<const ImportedTensor> bounded{};
    std::optional<std::vector<ImportedTensor>> items{};  ///< If it is a sequence, whose every tensor is followed.
    std::shared_ptr<detail::TensorList> list{};          ///< If it is a list, in which one tensor stands for all.
    bool handle = false;                                 ///< It is text, or stands for a file, a table or a queue.
    std::string obstacle{};                              ///< Why there is no spec, if the cause is not its producer.
  };

  ImportedTensor() = default;
  explicit ImportedTensor(Facts facts) : facts_(std::make_shared<const Facts>(std::move(facts))) {}

  /// False for an optional input that was left out.
  explicit operator bool() const { return facts_ != nullptr; }

  /// Its shape and element type. A formula has no symbol left in a size that is read by this, `elements`, `dims` or
  /// `dim`, so a mapping should read no more than it needs.
  [[nodiscard]] const TensorSpec<>& spec() const {
    for (const detail::Length& each : facts().lengths) detail::fix(each.shadow());
    return sample_spec();
  }
  [[nodiscard]] ElementType type() const { return sample_spec().type; }
  [[nodiscard]] Dim elements() const { return element_length().fixed(); }
  [[nodiscard]] std::size_t rank() const { return static_cast<std::size_t>(sample_spec().rank()); }
  /// The sizes of its axes.
  [[nodiscard]] const std::vector<Dim>& dims() const {
    static_cast<void>(spec());
    return facts_->dims;
  }
  /// The size of an axis, which may count from the end.
  [[nodiscard]] Dim dim(Dim axis) const { return length(axis).fixed(); }

  /// The same sizes with their shadows, for the library's own mappings. Not part of the interface.
  [[nodiscard]] detail::Length length(Dim axis) const {
    const std::size_t at = detail::normal_axis(axis, rank());
    return varies() ? facts_->lengths[at] : facts_->dims[at];
  }
  [[nodiscard]] detail::Lengths lengths() const {
    static_cast<void>(sample_spec());
    return varies() ? facts_->lengths : facts_->dims;
  }
  [[nodiscard]] detail::Length element_length() const {
    return varies() ? facts_->lengths.elements() : sample_spec().elements();
  }
  [[nodiscard]] bool varies() const { return !facts().lengths.empty(); }
  [[nodiscard]] const TensorSpec<>& sample_spec() const {
    const auto& known_spec = facts().spec;
    if (!known_spec && is_sequence()) detail::fail_import("a sequence stands where a tensor is needed");
    if (!known_spec) throw detail::Uncountable("the shape of an input is not known");
    return *known_spec;
  }

  /// Whether its shape is known, or it is a sequence.
  [[nodiscard]] bool known() const { return facts().spec || is_sequence() || facts_->list || facts_->handle; }
  /// Whether its values are known from the file alone.
  [[nodiscard]] bool has_values() const { return facts().values != nullptr; }
  [[nodiscard]] bool is_sequence() const { return facts().items.has_value(); }
  /// The tensors of a sequence.
  [[nodiscard]] const std::vector<ImportedTensor>& items() const {
    const auto& list = facts().items;
    if (!list) detail::fail_import("a tensor stands where a sequence is needed");
    return *list;
  }

  [[nodiscard]] const Facts& facts() const {
    if (!facts_) detail::fail_import("an input is missing");
    return *facts_;
  }
  [[nodiscard]] detail::Lowering& lowering() const { return *facts().lowering; }

 private:
  std::shared_ptr<const Facts> facts_;
};

namespace detail {

using Value = ImportedTensor;
using Values = std::vector<Value>;

/// Whether it is there, and is a tensor of numbers whose shape is known.
inline bool is_tensor(const Value& value) { return value && value.facts().spec; }

/// Its shape, for a message.
inline std::string shape_text(const Value& value) { return lengths_text(value.lengths()); }

/// The same tensor, with the shadows of its sizes.
inline Value with_lengths(const Value& value, const Lengths& shape) {
  if (!shape.vary()) return value;
  Value::Facts facts = value.facts();
  if (shape.samples() != facts.dims)
    refuse_file("the formula of a shape gives " + lengths_text(shape) + " for " + shape_text(value));
  facts.lengths = shape;
  return Value(std::move(facts));
}

inline bool is_opaque_handle(const Value& value) { return value.facts().handle; }

/// Whether arithmetic on it is folded, or would be on each trip of a loop.
inline bool is_predictable(const Value& value) { return value.facts().foldable || value.facts().foreseen; }

/// The same tensor, with its values forgotten. Pass `foreseen` if they would be known on each trip of a loop.
inline Value opaque(const Value& value, bool foreseen = false) {
  if (!is_tensor(value) || (!value.has_values() && value.facts().foreseen == foreseen)) return value;
  Value::Facts facts = value.facts();
  facts.values = nullptr;
  facts.foldable = false;
  facts.folding_limits.clear();
  facts.foreseen = foreseen;
  return Value(std::move(facts));
}

}  // namespace detail
}  // namespace flopwise
