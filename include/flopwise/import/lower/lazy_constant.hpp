#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/import/lower/fold_arithmetic.hpp"
#include "flopwise/import/lower/limits.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise::detail {

inline Constant::Kind kind_of(ElementType type) {
  if (is_float(type)) return type == ElementType::float64 ? Constant::Kind::float64 : Constant::Kind::float32;
  return type == ElementType::boolean ? Constant::Kind::boolean : Constant::Kind::integer;
}

/// Converts to an element type. Integers wrap; floats narrower than float32 keep its precision.
inline Constant as_type(Constant values, ElementType type) {
  if (values.kind != kind_of(type)) values = fold::cast(values, kind_of(type));
  const int spare = 64 - bit_size(type);
  const bool is_signed = name_of(type).starts_with("int");
  // A model whose sizes overflow 32 bits cannot run, so only narrower types put an end to a formula.
  for (; bit_size(type) < 32 && !values.shadows.empty(); values.shadows.pop_back()) fix(values.shadows.back());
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
    budget_->spend_elements(elements_);
    values_ = evaluate();
    sources_.clear();
    return *values_;
  }

  /// The values, without keeping them or charging for them: weights are read this way.
  [[nodiscard]] Constant peek() const {
    const std::lock_guard lock(mutex_);
    return values_ ? *values_ : evaluate();
  }

  [[nodiscard]] bool read(std::span<double> into) const override {
    try {
      const Constant values = peek();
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

}  // namespace flopwise::detail
