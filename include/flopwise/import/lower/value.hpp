#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/constant.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {
namespace detail {

class Lowering;

/// Thrown while a node is lowered, to leave it uncounted. Any other `Error` refuses the whole file.
struct Uncountable : Error {
  explicit Uncountable(const std::string& reason, std::vector<TensorSpec<>> known = {})
      : Error(reason), outputs(std::move(known)) {}
  std::vector<TensorSpec<>> outputs;  ///< Of the first outputs, where they are known all the same.
};

/// The work that one import has done against its limits, trials included.
struct ImportBudget {
  ImportLimits limits;
  std::size_t steps = 0, nodes = 0;
  std::atomic<std::int64_t> folded{0};
};

inline Constant::Kind kind_of(ElementType type) {
  if (is_float(type)) return type == ElementType::float64 ? Constant::Kind::float64 : Constant::Kind::float32;
  return type == ElementType::boolean ? Constant::Kind::boolean : Constant::Kind::integer;
}

/// Converts to an element type. Integers wrap; floats narrower than float32 keep its precision.
inline Constant as_type(Constant values, ElementType type) {
  if (values.kind != kind_of(type)) {
    Constant converted = blank_constant(kind_of(type), values.shape);
    for (std::size_t i = 0; i < values.size(); ++i) converted.push(values, i);
    values = std::move(converted);
  }
  const int spare = 64 - bit_size(type);
  const bool is_signed = name_of(type).starts_with("int");
  for (std::int64_t& value : values.integers) {
    const std::uint64_t high = static_cast<std::uint64_t>(value) << spare;
    value = is_signed ? static_cast<std::int64_t>(high) >> spare : static_cast<std::int64_t>(high >> spare);
  }
  return values;
}

using Arguments = std::vector<const Constant*>;
using Folder = std::function<Constant(const Arguments&)>;

/// Values that are worked out only if a shape, or the executor, needs them. A large mask so costs nothing to import.
class LazyConstant final : public TensorData {
 public:
  using Sources = std::vector<std::shared_ptr<const LazyConstant>>;

  LazyConstant(Folder compute, Sources sources, const TensorSpec<>& spec, std::shared_ptr<ImportBudget> budget)
      : compute_(std::move(compute)),
        sources_(std::move(sources)),
        elements_(spec.elements()),
        type_(spec.type),
        budget_(std::move(budget)) {
    for (const auto& source : sources_) depth_ = std::max(depth_, source->depth_ + 1);
    // Evaluation recurses through the sources, so a long chain is cut by evaluating it now.
    if (constexpr int longest_chain = 64; depth_ > longest_chain) {
      get();
      depth_ = 0;
    }
  }

  const Constant& get() const {
    const std::lock_guard lock(mutex_);
    if (values_) return *values_;
    if ((budget_->folded += elements_) > budget_->limits.folded_elements)
      fail_import("folded constants have more than " + std::to_string(budget_->limits.folded_elements) +
                  " elements together");
    values_ = evaluate();
    sources_.clear();
    return *values_;
  }

  /// Weights, which have no sources, are not kept after they are read.
  [[nodiscard]] bool read(std::span<double> into) const override {
    try {
      const std::lock_guard lock(mutex_);
      const Constant values = values_ ? *values_ : evaluate();
      if (values.size() != into.size()) return false;
      for (std::size_t i = 0; i < into.size(); ++i) into[i] = values.real_at(i);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

 private:
  Constant evaluate() const {
    Arguments arguments;
    for (const auto& source : sources_) arguments.push_back(&source->get());
    Constant values = as_type(compute_(arguments), type_);
    if (std::cmp_not_equal(values.size(), elements_)) fail_import("a constant has another size than its shape");
    return values;
  }

  Folder compute_;
  mutable Sources sources_;
  mutable std::optional<Constant> values_;
  mutable std::mutex mutex_;
  Dim elements_;
  ElementType type_;
  std::shared_ptr<ImportBudget> budget_;
  int depth_ = 0;
};

}  // namespace detail

/// A tensor of the graph that an importer is writing, or no tensor. Copies are cheap.
class ImportedTensor {
 public:
  /// What the importer knows. Not part of the interface.
  struct Facts {
    detail::Lowering* lowering = nullptr;
    TensorId id = no_id;
    std::optional<TensorSpec<>> spec{};
    detail::Dims dims{};
    std::shared_ptr<const detail::LazyConstant> values{};
    bool foldable = false;  ///< Arithmetic on it is folded. That on all but the smallest weights is not.
    std::optional<std::vector<ImportedTensor>> items{};  ///< If it is a sequence of tensors.
    std::string obstacle{};                              ///< Why there is no spec, if the cause is not its producer.
  };

  ImportedTensor() = default;
  explicit ImportedTensor(Facts facts) : facts_(std::make_shared<const Facts>(std::move(facts))) {}

  /// False for an optional input that was left out.
  explicit operator bool() const { return facts_ != nullptr; }

  /// Its shape and element type.
  [[nodiscard]] const TensorSpec<>& spec() const {
    const auto& known_spec = facts().spec;
    if (!known_spec && is_sequence()) detail::fail_import("a sequence stands where a tensor is needed");
    if (!known_spec) throw detail::Uncountable("the shape of an input is not known");
    return *known_spec;
  }
  [[nodiscard]] ElementType type() const { return spec().type; }
  [[nodiscard]] Dim elements() const { return spec().elements(); }
  [[nodiscard]] std::size_t rank() const { return static_cast<std::size_t>(spec().rank()); }
  /// The sizes of its axes.
  [[nodiscard]] const std::vector<Dim>& dims() const {
    static_cast<void>(spec());
    return facts_->dims;
  }
  /// The size of an axis, which may count from the end.
  [[nodiscard]] Dim dim(Dim axis) const { return dims()[detail::normal_axis(axis, rank())]; }

  /// Whether its shape is known, or it is a sequence.
  [[nodiscard]] bool known() const { return facts().spec || is_sequence(); }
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

}  // namespace flopwise
