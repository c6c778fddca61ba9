// Tensor handles, and the step that applies one op to them.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "flopwise/model/recording.hpp"

namespace flopwise {
namespace detail {

template <class R>
struct Handle {
  using Recorder = R;
  /// The type of this tensor's sizes: `Dim`, or `Expr` in a formula.
  using Dimension = typename R::Dimension;

  R* source = nullptr;
  TensorSpec<Dimension> spec;
  [[no_unique_address]] typename R::Id id{};

  [[nodiscard]] FLOPWISE_INLINE constexpr R& recorder() const {
    if (source == nullptr) fail("a tensor handle is used before anything was assigned to it");
    return *source;
  }

  /// False once `try_cost` has met an error. The model runs on, but nothing more is counted.
  [[nodiscard]] FLOPWISE_INLINE constexpr bool ok() const { return !recorder().failed(); }

  /// The tensor's shape. After an error every axis reads 1, which ends loops such as "pool until small".
  [[nodiscard]] FLOPWISE_INLINE constexpr Shape<Dimension> shape() const {
    if (ok()) [[likely]]
      return spec.shape;
    return Shape<Dimension>::placeholder(spec.rank());
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr ElementType type() const { return spec.type; }
};

template <class T>
inline constexpr bool is_handle = false;
template <class R>
inline constexpr bool is_handle<Handle<R>> = true;

}  // namespace detail

/// What a model takes and gives. A handle is copyable. Its C++ type depends on neither the shape nor the layers before
/// it, so a model can assign to one in a loop.
///
/// - `x | layer` applies a layer to it, as `call` does.
/// - `+`, `-`, `*` and `/` work on two handles, or with a number on the right. All but `/` take a number on the left
///   too. There are also `-x`, and `+=` and `*=` with another handle.
/// - `x.shape()` and `x.type()` give its shape and its element type.
/// - `x.ok()` is false once `try_cost` has met an error. The model runs on, but nothing more is counted, and every axis
///   reads 1.
template <class T>
concept TensorHandle = detail::is_handle<std::remove_cvref_t<T>>;

/// A container or view of tensor handles.
template <class T>
concept HandleRange = requires(T& range) {
  { *std::begin(range) } -> TensorHandle;
};

namespace detail {

// Ops take up to this many inputs from a range without allocating.
inline constexpr std::size_t inline_inputs = 16;

// A list of the same kind and length as `List`, of other elements.
template <class T, class S, std::size_t Count>
FLOPWISE_INLINE constexpr std::array<T, Count> list_like(const std::array<S, Count>& /*list*/, const T& value) {
  std::array<T, Count> list{};
  unrolled<Count>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA { list[i] = value; });
  return list;
}
template <class T, class S, std::size_t Capacity>
constexpr SmallVector<T, Capacity> list_like(const SmallVector<S, Capacity>& other, const T& value) {
  SmallVector<T, Capacity> list;
  while (list.size() < other.size()) list.push_back(value);
  return list;
}

// Stand-ins for the outputs of an op that was refused or skipped. They have the usual rank, so that ranks stay
// constants for the optimiser; `Handle::shape` hides their sizes.
template <class T, class D>
FLOPWISE_STAGE constexpr OutputList<T, D> stand_ins(const T& op, Specs<D> in) {
  OutputList<T, D> out{};
  if constexpr (requires { out.push_back({}); })
    while (out.size() < op.output_count()) out.push_back({});
  if constexpr (requires { T::spatial_rank; })
    return list_like(out, TensorSpec<D>(Shape<D>::placeholder(T::spatial_rank + 2)));
  return in.empty() ? out : list_like(out, in[0]);
}

template <class T, class R, class Out, class Ids>
FLOPWISE_INLINE constexpr auto make_handles(R& recorder, const Out& out, const Ids& ids) {
  using D = typename R::Dimension;
  if constexpr (std::is_same_v<ShapeResult<T, D>, TensorSpec<D>>) {
    return Handle<R>{&recorder, out[0], ids[0]};
  } else {
    auto handles = list_like(out, Handle<R>{});
    for (std::size_t i = 0; i < out.size(); ++i) handles[i] = {&recorder, out[i], ids[i]};
    return handles;
  }
}

template <class T, class In>
FLOPWISE_STAGE constexpr auto infer_staged(const T& op, Checker<Dim>& check, const In& in, const Precision& types) {
  return infer(op, check, Specs<Dim>(in), types);
}

template <class R, class T, class In, class Ids>
FLOPWISE_INLINE constexpr auto apply_inline(R& recorder, const T& op, const In& in, const Ids& in_ids) {
  using D = typename R::Dimension;
  const bool runs = is_pure<T> || !recorder.failed();
  Checker<D> check = recorder.checker();
  auto out = [&]() FLOPWISE_INLINE_LAMBDA {
    if (!runs) return OutputList<T, D>{};
    if constexpr (R::inlined)
      return infer_staged(op, check, in, recorder.context.precision);
    else
      return infer(op, check, Specs<D>(in), recorder.context.precision);
  }();
  if (!runs || !check.ok()) [[unlikely]] {
    if (runs) recorder.refuse(op, in, check);
    out = stand_ins(op, Specs<D>(in));
  }
  auto ids = list_like(out, typename R::Id{});
  if (runs && check.ok()) [[likely]]
    recorder.record(op, in, in_ids, out, ids);
  return make_handles<T>(recorder, out, ids);
}

template <class R, class T, class In, class Ids>
[[gnu::noinline]] constexpr auto apply_outline(R& recorder, const T& op, const In& in, const Ids& in_ids) {
  return apply_inline(recorder, op, in, in_ids);
}

// Graphs and formulas gain nothing from inlining, and would compile slowly for it.
template <class R, class T, class In, class Ids>
FLOPWISE_STAGE constexpr auto apply_op(R& recorder, const T& op, const In& in, const Ids& in_ids) {
  if constexpr (R::inlined)
    return apply_inline(recorder, op, in, in_ids);
  else
    return apply_outline(recorder, op, in, in_ids);
}

// An op without inputs takes only the recorder from the handle that it is applied to.
template <class T, class R, class... Rest>
FLOPWISE_STAGE constexpr auto apply_to_handles(const T& op, const Handle<R>& first, const Rest&... rest) {
  using Spec = TensorSpec<typename R::Dimension>;
  using Id = typename R::Id;
  (static_cast<void>(rest.recorder()), ...);
  if constexpr (arity_of<T>.most == 0) {
    return apply_op(first.recorder(), op, std::array<Spec, 0>{}, std::array<Id, 0>{});
  } else {
    constexpr std::size_t count = 1 + sizeof...(Rest);
    return apply_op(first.recorder(), op, std::array<Spec, count>{first.spec, rest.spec...},
                    std::array<Id, count>{first.id, rest.id...});
  }
}

template <class T, HandleRange Range>
constexpr auto apply_to_range(const T& op, Range& handles) {
  using R = typename std::remove_cvref_t<decltype(*std::begin(handles))>::Recorder;
  SmallVector<TensorSpec<typename R::Dimension>, inline_inputs> in;
  SmallVector<typename R::Id, inline_inputs> ids;
  R* recorder = nullptr;
  for (const auto& handle : handles) {
    recorder = &handle.recorder();
    in.push_back(handle.spec);
    ids.push_back(handle.id);
  }
  // With no handle there is no recorder to tell, so even `try_cost` throws.
  if (recorder == nullptr) fail("an op is applied to an empty range of tensors");
  return apply_op(*recorder, op, in, ids);
}

// Runs a requirement that belongs to no layer, such as that on a model's input. `rule` is shaped like an op.
template <class R, class Rule, class In>
FLOPWISE_INLINE constexpr void enforce(R& recorder, const Rule& rule, const In& in) {
  if (recorder.failed()) return;
  auto check = recorder.checker();
  infer(rule, check, Specs<typename R::Dimension>(in), {});
  if (!check.ok()) [[unlikely]]
    recorder.refuse(rule, in, check);
  // A formula keeps what it could not decide.
  if constexpr (requires { recorder.accept(rule, in); }) recorder.accept(rule, in);
}

}  // namespace detail
}  // namespace flopwise
