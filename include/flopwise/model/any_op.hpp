// An op whose type is erased, as a graph keeps it.
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwise/core/op.hpp"
#include "flopwise/core/shared_ref.hpp"
#include "flopwise/core/statistics.hpp"

namespace flopwise {

/// What a tensor of a graph is.
enum class Role : std::uint8_t {
  input,
  activation,
  parameter,  ///< A trainable weight.
  buffer,     ///< A weight that is not trained.
  state,      ///< Persists between calls.
  constant,   ///< Known from the file and no weight: sizes, axes, and what is computed from them.
};

namespace detail {

struct DeclaredWeight {
  const char* name;
  Shape<> shape;
  Role role;
  bool is_bias = false;

  [[nodiscard]] constexpr ElementType type_under(const Precision& types) const {
    return role == Role::state ? types.state : is_bias ? types.biases : types.weights;
  }
};

// Lists the tensors that an op declares.
struct WeightList {
  std::vector<DeclaredWeight> list;

  void param(const char* name, const Shape<>& shape) { list.push_back({name, shape, Role::parameter}); }
  void bias(const char* name, const Shape<>& shape) { list.push_back({name, shape, Role::parameter, true}); }
  void buffer(const char* name, const Shape<>& shape) { list.push_back({name, shape, Role::buffer}); }
  void state(const char* name, const Shape<>& shape) { list.push_back({name, shape, Role::state}); }
};

// Its address tells a type, without RTTI. It is not const, so that no linker merges two of them.
template <class T>
inline char type_tag = 0;

// An op that only fills in another one names it as `Forwards`: typed::Conv2D<8, 3> to Conv2D<Dim>, ReLU to Pointwise.
template <class T>
const void* find_base(const T& op, const void* tag) {
  if (tag == &type_tag<T>) return &op;
  if constexpr (requires { requires !std::is_same_v<typename T::Forwards, T>; })
    return find_base<typename T::Forwards>(op, tag);
  return nullptr;
}

// An op that is another one's options under a name of its own converts to that op, and names it as `KeptAs`.
template <class T>
struct Kept {
  using Type = T;
};
template <class T>
requires requires { typename T::KeptAs; }
struct Kept<T> {
  using Type = typename T::KeptAs;
};

class OpRules {
 public:
  OpRules() = default;
  OpRules(const OpRules&) = delete;
  OpRules& operator=(const OpRules&) = delete;
  virtual ~OpRules() = default;

  [[nodiscard]] virtual const void* find(const void* tag) const = 0;
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual bool aliases() const = 0;
  [[nodiscard]] virtual bool in_place() const = 0;
  [[nodiscard]] virtual bool macs_without_weights() const = 0;
  virtual std::vector<TensorSpec<>> infer(Checker<Dim>& check, Specs<Dim> in, const Precision& types) const = 0;
  virtual void weights(WeightList& own, Specs<Dim> in) const = 0;
  [[nodiscard]] virtual BasicCost<Wide> measure(Specs<Dim> in, Specs<Dim> out, const WeightTotals<Wide>& own) const = 0;
  virtual void statistics(Statistics& named, Specs<Dim> in, Specs<Dim> out) const = 0;
};

template <class T>
class RulesOf final : public OpRules {
 public:
  explicit RulesOf(const T& op) : op_(op) {}

  [[nodiscard]] const void* find(const void* tag) const override { return find_base(op_, tag); }
  [[nodiscard]] std::string_view name() const override { return op_name(op_); }
  [[nodiscard]] bool aliases() const override { return detail::aliases<T>; }
  [[nodiscard]] bool in_place() const override { return works_in_place<T>; }
  [[nodiscard]] bool macs_without_weights() const override { return detail::macs_without_weights<T>; }
  std::vector<TensorSpec<>> infer(Checker<Dim>& check, Specs<Dim> in, const Precision& types) const override {
    const auto out = detail::infer(op_, check, in, types);
    return {out.data(), out.data() + out.size()};
  }
  void weights(WeightList& own, Specs<Dim> in) const override { declare_weights(op_, own, in); }
  [[nodiscard]] BasicCost<Wide> measure(Specs<Dim> in, Specs<Dim> out, const WeightTotals<Wide>& own) const override {
    return detail::measure(op_, in, out, own);
  }
  void statistics(Statistics& named, Specs<Dim> in, Specs<Dim> out) const override {
    if constexpr (requires { op_.statistics(named, in, out); })
      op_.statistics(named, in, out);
    else
      static_assert(LacksStatistics<T>,
                    "write the rule as: void statistics(Statistics&, Specs<Dim>, Specs<Dim>) const");
  }

 private:
  T op_;
};

}  // namespace detail

/// Any op, or none. Copies share it.
class AnyOp {
 public:
  AnyOp() = default;
  template <Op T>
  requires(!std::is_same_v<T, AnyOp>) AnyOp(const T& op)
      : rules_(SharedRef<detail::OpRules>::make<detail::RulesOf<typename detail::Kept<T>::Type>>(op)) {}
  /// An op that is put together at run time, for code that transforms graphs.
  explicit AnyOp(SharedRef<detail::OpRules> own) : rules_(std::move(own)) {}

  explicit operator bool() const { return rules_.get() != nullptr; }

  /// The op if it is a `T` or forwards to one, else null.
  template <class T>
  [[nodiscard]] const T* as() const {
    return rules_ ? static_cast<const T*>(rules_->find(&detail::type_tag<T>)) : nullptr;
  }

  /// The op's name; empty for none.
  [[nodiscard]] std::string_view name() const { return rules_ ? rules_->name() : std::string_view{}; }
  /// Whether its output is its first input's memory.
  [[nodiscard]] bool aliases() const { return rules_ && rules_->aliases(); }
  /// Whether its output may overwrite one of its first two inputs.
  [[nodiscard]] bool in_place() const { return rules_ && rules_->in_place(); }
  /// Whether its MACs multiply tensors other than its weights.
  [[nodiscard]] bool macs_without_weights() const { return rules_ && rules_->macs_without_weights(); }

  /// The op's rules, for code that builds graphs.
  [[nodiscard]] const detail::OpRules& rules() const {
    if (!rules_) detail::fail("a node without an op has no rules");
    return *rules_;
  }

 private:
  SharedRef<detail::OpRules> rules_;
};

}  // namespace flopwise
