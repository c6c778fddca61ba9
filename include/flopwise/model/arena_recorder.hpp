// The recorder that notes what a running model needs of an arena, by the rules that `graph_arena.hpp` applies to its
// graph.
#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "flopwise/model/any_op.hpp"
#include "flopwise/model/arena_names.hpp"
#include "flopwise/model/arena_steps.hpp"
#include "flopwise/model/micro_scratch.hpp"
#include "flopwise/model/peak_memory.hpp"

namespace flopwise::detail::arena {

// As `AnyOp::as`, where the op's type is known.
template <class Wanted, class T>
constexpr const Wanted* forwarded([[maybe_unused]] const T& op) {
  if constexpr (std::is_same_v<Wanted, T>)
    return &op;
  else if constexpr (requires { requires !std::is_same_v<typename T::Forwards, T>; })
    return forwarded<Wanted, typename T::Forwards>(op);
  else
    return nullptr;
}

// Picks one of the tensors that an op declares.
struct WeightPicker {
  std::size_t slot;
  const Precision& types;
  std::optional<TensorSpec<>> picked{};

  constexpr void param(const char* /*name*/, const Shape<>& shape) { offer(shape, types.weights); }
  constexpr void bias(const char* /*name*/, const Shape<>& shape) { offer(shape, types.biases); }
  constexpr void buffer(const char* /*name*/, const Shape<>& shape) { offer(shape, types.weights); }
  constexpr void state(const char* /*name*/, const Shape<>& shape) { offer(shape, types.state); }
  constexpr void offer(const Shape<>& shape, ElementType type) {
    if (slot-- == 0) picked = TensorSpec<>(shape, type);
  }
};

template <class T>
struct RunningUse {
  const T& op;
  Specs<Dim> in;
  const Precision& types;

  template <class Wanted>
  [[nodiscard]] constexpr const Wanted* as() const {
    return forwarded<Wanted>(op);
  }
  [[nodiscard]] constexpr std::optional<TensorSpec<>> weight(std::size_t slot) const {
    WeightPicker picker{slot, types};
    declare_weights(op, picker, in);
    return picker.picked;
  }
};

class Recorder : public Recording<true>, public IgnoresShares {
 public:
  using Id = RunLives::Id;
  static constexpr bool inlined = false;

  Names names;
  std::vector<Id> outputs;

  constexpr Recorder(const ArenaOptions& options, std::size_t inputs)
      : micro_(options.planner == ArenaPlanner::tflite_micro), options_(options), inputs_left_(inputs) {}

  constexpr Id input(const TensorSpec<>& spec) {
    --inputs_left_;
    const Id id =
        micro_ ? lives_.allocate(block_bytes(micro_bytes(spec)), inputs_left_) : allocate(lives_, spec, inputs_left_);
    names.add(nullptr, "input", &id, 1);
    if (inputs_left_ == 0) steps_.end_step(lives_.size());
    return id;
  }

  constexpr void output(Id id) {
    lives_.keep(id);
    outputs.push_back(id);
  }

  template <class T, class In, class InIds, class Out, class OutIds>
  constexpr void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    if (micro_) {
      const typename Kept<T>::Type& kept = op;
      record_as_micro(RunningUse<typename Kept<T>::Type>{kept, in, context.precision}, in_ids, out, out_ids);
    } else {
      record_lives<T>(lives_, options_.in_place, in_ids, out, out_ids);
      steps_.end_step(lives_.size());
    }
    names.add(context.scope, op_name(op), out_ids.data(), out_ids.size());
  }

  // A tensor's id is the place of its block.
  [[nodiscard]] constexpr ArenaPlan plan() const { return steps_.plan(lives_, options_, Effort::constant); }

 private:
  template <class T>
  constexpr void record_as_micro(const RunningUse<T>& use, std::span<const Id> in_ids, Specs<Dim> out,
                                 std::span<Id> out_ids) {
    const Id first = in_ids.empty() ? RunLives::none : in_ids[0];
    // A weight takes no bytes here, and neither does a view of it.
    const bool stored = aliases<T> && (first == RunLives::none || lives_.bytes(first) == 0);
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (aliases<T> && vanishes_in_micro(use))
        out_ids[i] = first;
      else
        out_ids[i] = lives_.allocate(stored ? 0 : block_bytes(micro_bytes(out[i])), out.size() - 1 - i);
    }
    for (const Id id : in_ids) lives_.use(id);
    if (steps_.end_step(lives_.size()) && !in_ids.empty())
      for_each_scratch(use, in_ids.size(), use.in[0], out[0], [&](Count bytes) { steps_.add_scratch(bytes); });
  }

  bool micro_;
  ArenaOptions options_;
  std::size_t inputs_left_;
  RunLives lives_;
  Steps steps_;
};

}  // namespace flopwise::detail::arena
