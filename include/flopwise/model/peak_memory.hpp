// Peak activation memory without keeping a graph.
#pragma once

#include <optional>

#include "flopwise/core/result.hpp"
#include "flopwise/model/liveness.hpp"
#include "flopwise/model/run.hpp"

namespace flopwise {
namespace detail {

using RunLives = Liveness<Guarded<Dim>>;

[[gnu::const]] FLOPWISE_COLD constexpr Guarded<Dim> huge_bytes(Dim elements, ElementType type) {
  return bytes_of(Guarded<Dim>(elements), type);
}

FLOPWISE_INLINE constexpr RunLives::Id allocate(RunLives& lives, const TensorSpec<>& spec, std::size_t later) {
  // The usual case is worked out as a cost rule does it, so that a run with both does it once.
  Guarded<Dim> bytes(bytes_of(Narrow(spec.elements()), spec.type).value());
  if (spec.elements() >> 60 != 0) [[unlikely]]
    bytes = huge_bytes(spec.elements(), spec.type);
  return lives.allocate(bytes, later);
}

// What an op of the type T does to memory.
template <class T, class InIds, class Out, class OutIds>
FLOPWISE_INLINE constexpr void record_lives(RunLives& lives, bool in_place, const InIds& in_ids, const Out& out,
                                            OutIds& out_ids) {
  for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
    if constexpr (aliases<T>)
      out_ids[i] = in_ids.empty() ? RunLives::none : in_ids[0];
    else
      out_ids[i] = allocate(lives, out[i], out.size() - 1 - i);
  });
  for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { lives.use(in_ids[i]); });
  if constexpr (works_in_place<T>)
    if (in_place) lives.may_overwrite(in_ids[0], in_ids.size() > 1 ? in_ids[1] : RunLives::none);
}

template <bool Throws>
class MemoryRecorder : public Recording<Throws>, public IgnoresShares {
 public:
  using Id = RunLives::Id;

  FLOPWISE_INLINE constexpr MemoryRecorder(RunLives& lives, const MemoryOptions& options, std::size_t inputs,
                                           std::optional<Fault>* kept)
      : Recording<Throws>(kept), lives_(&lives), in_place_(options.in_place), inputs_left_(inputs) {}

  FLOPWISE_INLINE constexpr Id input(const TensorSpec<>& spec) { return allocate(*lives_, spec, --inputs_left_); }
  FLOPWISE_INLINE constexpr void output(Id id) {
    if (!this->failed()) lives_->keep(id);
  }

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE constexpr void record(const T& /*op*/, const In& /*in*/, const InIds& in_ids, const Out& out,
                                       OutIds& out_ids) {
    record_lives<T>(*lives_, in_place_, in_ids, out, out_ids);
  }

 private:
  RunLives* lives_;
  bool in_place_;
  std::size_t inputs_left_;
};

FLOPWISE_COLD constexpr void too_much_memory(std::optional<Fault>* kept) {
  deliver({"2^63 bytes or more are alive at once"}, "peak_memory", {}, nullptr, kept);
}

// The peak of a run that is over.
FLOPWISE_INLINE constexpr Dim peak_of(RunLives& lives, std::optional<Fault>* kept) {
  Dim peak = 0;
  if (!lives.sweep([&](std::size_t, Dim alive) { peak = maximum(peak, alive); })) too_much_memory(kept);
  return peak;
}

template <bool Throws, class Model, class... Inputs>
FLOPWISE_INLINE constexpr Count run_memory(std::optional<Fault>* kept, const MemoryOptions& options, Model& model,
                                           const Inputs&... inputs) {
  RunLives lives;
  MemoryRecorder<Throws> recorder(lives, options, sizeof...(Inputs), kept);
  run_model(recorder, model, inputs...);
  return recorder.failed() ? 0 : peak_of(lives, kept);
}

}  // namespace detail

/// The most bytes of activations that are alive at once. Models of up to 768 tensors allocate nothing.
///
/// - Ops run in the order written. An op's inputs and outputs are alive together.
/// - A tensor is freed after its last use. So are the model's inputs, but its outputs stay to the end.
/// - A view, such as a reshape, is its input's memory.
/// - Weights and state are left out, and so are a kernel's scratch space and an allocator's fragmentation.
template <class Model, ModelInput... Inputs>
[[nodiscard]] FLOPWISE_FLATTEN constexpr Count peak_memory(const MemoryOptions& options, Model&& model,
                                                           const Inputs&... inputs) {
  return detail::run_memory<true>(nullptr, options, model, inputs...);
}

/// `peak_memory` with the default options.
template <class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] FLOPWISE_FLATTEN constexpr Count peak_memory(Model&& model, const First& first, const Inputs&... inputs) {
  return detail::run_memory<true>(nullptr, {}, model, first, inputs...);
}

/// `peak_memory`, with the error as a value.
template <class Model, ModelInput... Inputs>
FLOPWISE_FLATTEN constexpr Result<Count> try_peak_memory(const MemoryOptions& options, Model&& model,
                                                         const Inputs&... inputs) {
  return detail::keeping_fault<Count>([&](std::optional<Fault>* kept) FLOPWISE_INLINE_LAMBDA {
    return detail::run_memory<false>(kept, options, model, inputs...);
  });
}

/// `try_peak_memory` with the default options.
template <class Model, ModelInput First, ModelInput... Inputs>
constexpr Result<Count> try_peak_memory(Model&& model, const First& first, const Inputs&... inputs) {
  return try_peak_memory(MemoryOptions{}, model, first, inputs...);
}

/// `peak_memory`, spelled in types.
template <class Model, class... Inputs>
inline constexpr Count peak_memory_v = peak_memory(Model{}, Inputs{}...);

}  // namespace flopwise
