// The arena of a model that is written in C++, as a constant.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/model/arena_recorder.hpp"

namespace flopwise {

/// The arena of a model with up to `Capacity` tensors and scratch buffers, and as many scopes. It owns no memory, so it
/// can be `constexpr`. Its plan is that of `plan_arena(trace(...))`.
template <std::size_t Capacity>
class ModelArena {
 public:
  std::size_t bytes = 0;        ///< The highest end of a block.
  std::size_t lower_bound = 0;  ///< The most bytes that are alive at one moment.
  std::size_t alignment = 0;    ///< What the arena's own address must be a multiple of.

  /// Not part of the interface: see `plan_arena`.
  constexpr ModelArena(const detail::arena::Recorder& run, const ArenaPlan& plan, std::size_t inputs, Dim aligned_to)
      : bytes(static_cast<std::size_t>(plan.bytes)),
        lower_bound(static_cast<std::size_t>(plan.lower_bound)),
        alignment(static_cast<std::size_t>(aligned_to)),
        inputs_(inputs) {
    if (static_cast<Dim>(bytes) != plan.bytes) detail::fail("the arena is larger than this target's address space");
    blocks_.assign(plan.blocks);
    outputs_.assign(run.outputs);
    tensors_.assign(run.names.tensors);
    scopes_.assign(run.names.scopes);
  }

  /// The block of one of the model's inputs.
  [[nodiscard]] constexpr ArenaBlock input(std::size_t index = 0) const {
    if (index >= inputs_) detail::fail("the model has no input " + std::to_string(index));
    return block_of(index);
  }

  /// The block of one of the model's outputs.
  [[nodiscard]] constexpr ArenaBlock output(std::size_t index = 0) const {
    if (index >= outputs_.size) detail::fail("the model has no output " + std::to_string(index));
    return block_of(outputs_.items[index]);
  }

  /// The block of a tensor, by its name in a report: "stage1/Conv2D_2", or "Split:1" for a second output. The path of
  /// a scope, such as "stage1", stands for the last result in it. A view has the block of what it views, and a weight
  /// an empty one that is `unplaced`. Any other name stops the compiler, or at run time throws `Error`.
  [[nodiscard]] constexpr ArenaBlock block(std::string_view name) const {
    detail::arena::NameHash hash;
    hash.add(name);
    for (const auto* list : {&tensors_, &scopes_})
      for (std::size_t i = list->size; i-- > 0;)
        if (list->items[i].hash == hash.value) return block_of(list->items[i].tensor);
    detail::fail("the model has no tensor or scope \"" + std::string(name) + "\"");
  }

  /// The offsets of those blocks. The compiler always finds them, so the program holds a number and none of this
  /// object.
  [[nodiscard]] consteval std::size_t input_offset(std::size_t index = 0) const { return offset_of(input(index)); }
  [[nodiscard]] consteval std::size_t output_offset(std::size_t index = 0) const { return offset_of(output(index)); }
  [[nodiscard]] consteval std::size_t offset(std::string_view name) const { return offset_of(block(name)); }

  /// The blocks of the inputs, then those of the tensors in the order in which they are made, then the scratch. Unlike
  /// a graph's, they include those of no bytes.
  [[nodiscard]] constexpr std::span<const ArenaBlock> blocks() const { return {blocks_.items.data(), blocks_.size}; }

 private:
  template <class T>
  struct List {
    std::array<T, Capacity> items{};
    std::size_t size = 0;

    constexpr void assign(const std::vector<T>& all) {
      if (all.size() > Capacity) detail::fail("the model has too many tensors: raise N in plan_arena<N>(...)");
      T* item = items.data();
      for (const T *from = all.data(), *end = from + (size = all.size()); from != end;) *item++ = *from++;
    }
  };

  [[nodiscard]] constexpr ArenaBlock block_of(std::size_t tensor) const {
    return tensor < blocks_.size && blocks_.items[tensor].bytes > 0 ? blocks_.items[tensor] : ArenaBlock{};
  }

  [[nodiscard]] static constexpr std::size_t offset_of(const ArenaBlock& block) {
    if (block.offset == unplaced) detail::fail("a weight or an empty tensor has no offset in the arena");
    return static_cast<std::size_t>(block.offset);
  }

  std::size_t inputs_;
  List<ArenaBlock> blocks_;
  List<detail::RunLives::Id> outputs_;
  List<detail::arena::Named> tensors_, scopes_;
};

namespace detail::arena {

template <std::size_t Capacity, class Model, class... Inputs>
constexpr ModelArena<Capacity> plan_run(const ArenaOptions& options, Model& model, const Inputs&... inputs) {
  Recorder recorder(options, sizeof...(Inputs));
  run_model(recorder, model, inputs...);
  return {recorder, recorder.plan(), sizeof...(Inputs), options.alignment};
}

}  // namespace detail::arena

/// Plans the arena of a model on inputs of these shapes, in a constant expression too:
///
///     constexpr auto arena = plan_arena({.alignment = 4}, model, Shape{1, 1, 49, 10});
///     alignas(arena.alignment) std::array<std::byte, arena.bytes> memory;
///
/// A broken rule stops the compiler, or at run time throws `Error`. A large model may need a higher `-fconstexpr-steps`
/// on Clang or `-fconstexpr-ops-limit` on GCC. The result is a large object, so firmware should use only its offsets
/// and sizes, or copy what it needs into a `constexpr` variable.
template <std::size_t Capacity = 1024, class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] constexpr ModelArena<Capacity> plan_arena(const ArenaOptions& options, Model&& model, const First& first,
                                                        const Inputs&... inputs) {
  const auto own = detail::arena::plan_run<Capacity>(options, model, first, inputs...);
  // Sharing memory never raises the bound, so only a plan that misses its bound can be above Micro's.
  if (options.planner == ArenaPlanner::tflite_micro || own.bytes == own.lower_bound) return own;
  const auto micro =
      detail::arena::plan_run<Capacity>({ArenaPlanner::tflite_micro, options.alignment}, model, first, inputs...);
  return own.bytes <= micro.bytes ? own : micro;
}

/// `plan_arena` with the default options.
template <std::size_t Capacity = 1024, class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] constexpr ModelArena<Capacity> plan_arena(Model&& model, const First& first, const Inputs&... inputs) {
  return plan_arena<Capacity>(ArenaOptions{}, model, first, inputs...);
}

}  // namespace flopwise
