// What every recorder shares: the state that wrappers such as `scope` set, and how a refusal is reported.
//
// A recorder stands behind the tensor handles of one run of a model. Beside what Recording gives it, it has:
//
//     Id                                 what a handle keeps of its tensor beside the spec
//     input(spec) -> Id
//     record(op, in, in_ids, out, out_ids)   called for each op that its shape rule accepted; fills out_ids
//     output(id)
//     new_share(), enter_share(id) -> token, leave_share(id, token)
#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "flopwise/core/fault.hpp"
#include "flopwise/core/op.hpp"
#include "flopwise/core/result.hpp"

namespace flopwise {

/// A place in a source file.
struct SourceLine {
  const char* file = "";
  int line = 0;

  /// The line of the call, when used as a default argument.
  static constexpr SourceLine here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

namespace detail {

// One open scope. Frames live on the stack of the running model, so opening one is a few stores.
struct ScopeFrame {
  std::string_view name;
  Dim index;  // appended to the name unless negative
  SourceLine where;
  const ScopeFrame* outer;
};

struct Context {
  Precision precision;
  bool frozen = false;
  const ScopeFrame* scope = nullptr;
};

constexpr void name_layer(Fault& fault, std::string_view layer, const ScopeFrame* scope) {
  fault.prepend(layer);
  for (; scope != nullptr; scope = scope->outer) {
    fault.prepend("/");
    for (Dim rest = scope->index; rest >= 0; rest = rest < 10 ? -1 : rest / 10)
      fault.prepend(std::string_view("0123456789").substr(static_cast<std::size_t>(rest % 10), 1));
    fault.prepend(scope->name);
  }
}

constexpr Fault locate(const Violation& violation, std::string_view layer, Specs<Dim> in, const ScopeFrame* scope) {
  Fault fault(violation, in);
  name_layer(fault, layer, scope);
  return fault;
}

// Throws the fault if there is nowhere to keep it. A kept one is built in its place, because it is large.
constexpr void deliver(const Violation& violation, std::string_view layer, Specs<Dim> in, const ScopeFrame* scope,
                       std::optional<Fault>* kept) {
  if (kept == nullptr) fail(locate(violation, layer, in, scope).message());
  if (!kept->has_value()) name_layer(kept->emplace(violation, in), layer, scope);
}

// Rules are pure, so the first run only notes that one broke, and this second run finds out which.
// It is not marked cold: GCC 12 would then take all of `try_cost` for cold, and compile it for size.
template <class T>
[[gnu::noinline]] constexpr void explain(const T& op, Specs<Dim> in, const ScopeFrame* scope,
                                         std::optional<Fault>* kept) {
  Violation violation;
  Checker<Dim> check(violation, kept == nullptr);
  infer(op, check, in, {});
  deliver(violation, op_name(op), in, scope, kept);
}

// The result of `run(where to keep a fault)`. A model that runs on after a fault may trip over the stand-in shapes,
// as by joining no tensors at all; the fault is the cause of that too.
template <class T, class Run>
FLOPWISE_INLINE constexpr Result<T> keeping_fault(Run&& run) {
  Unset<Fault> fault;
#if defined(__cpp_exceptions)
  try {
    T value = run(&fault);
    if (!fault) return value;
  } catch (const Error&) {
    if (!fault) throw;
  }
#else
  T value = run(&fault);
  if (!fault) return value;
#endif
  return *fault;
}

struct NoId {
  friend constexpr bool operator==(NoId, NoId) = default;
};

// The base of recorders on Dim. With `Throws`, a refusal ends the run; without, the first one is kept.
template <bool Throws>
class Recording {
 public:
  using Dimension = Dim;
  static constexpr bool inlined = true;

  constexpr Recording() = default;
  constexpr explicit Recording(std::optional<Fault>* kept) : kept_(kept) {}

  Context context;

  [[nodiscard]] FLOPWISE_INLINE constexpr bool failed() const { return !Throws && failed_; }
  [[nodiscard]] FLOPWISE_INLINE static constexpr Checker<Dim> checker() { return {}; }

  template <class T, class List>
  FLOPWISE_INLINE constexpr void refuse(const T& op, const List& in, const Checker<Dim>& /*check*/) {
    if (!failed()) explain(detached(op), detached(in), context.scope, kept());
    stop();
  }

 protected:
  [[nodiscard]] FLOPWISE_INLINE constexpr std::optional<Fault>* kept() const { return Throws ? nullptr : kept_; }

  // Follows the delivery of a fault.
  FLOPWISE_INLINE constexpr void stop() {
    if constexpr (Throws) __builtin_unreachable();
    failed_ = true;
  }

 private:
  std::optional<Fault>* kept_ = nullptr;
  bool failed_ = false;
};

// For recorders to which weights do not matter.
struct IgnoresShares {
  static constexpr std::size_t new_share() { return 0; }
  static constexpr int enter_share(std::size_t /*id*/) { return 0; }
  static constexpr void leave_share(std::size_t /*id*/, int /*token*/) {}
};

}  // namespace detail
}  // namespace flopwise
