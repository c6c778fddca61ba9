// The value of each tensor object of a trace, while calls make views of it and write into it.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/import/lower/placement.hpp"
#include "flopwise/import/lower/stand_in_steps.hpp"
#include "flopwise/import/torch/trace.hpp"

namespace flopwise::detail::aten {

using namespace steps;

inline bool has_too_many_axes(const TracedTensor& tensor) {
  return std::ssize(tensor.shape) + (tensor.complex ? 1 : 0) > max_rank;
}

/// The shape in the graph. A complex number is a last axis of size 2, and a tensor of too many axes is a list.
inline Lengths graph_shape(const TracedTensor& tensor) {
  Lengths shape = tensor.shape;
  if (tensor.complex) shape.push_back(2);
  return has_too_many_axes(tensor) ? Lengths{shape.elements()} : shape;
}

inline TensorSpec<> graph_spec(const TracedTensor& tensor) {
  return spec_of(graph_shape(tensor).samples(), tensor.type);
}

/// Calls `visit` with the index of each tensor in an argument.
void for_each_tensor(const Argument& argument, const auto& visit) {
  if (argument.kind == Argument::Kind::tensor) visit(argument.tensor);
  for (const Argument& item : argument.items)
    if (item.kind == Argument::Kind::tensor) visit(item.tensor);
}

/// A tensor of that shape whose elements come from the `sources`, in an order that is not followed.
inline Value rearranged(const Values& sources, const Lengths& shape) {
  Values lists;
  for (const Value& source : sources) lists.push_back(flat(stand_in(source)));
  return picked(lists.size() == 1 ? lists[0] : concat(lists, 0), shape);
}

/// `target` with the `part` written somewhere into it.
inline Value overwritten(const Value& target, const Value& part, std::optional<Binary> combine = {}) {
  const Values lists{flat(stand_in(target)), flat(part)};
  const Value places = positions(target.lowering(), lists[1].lengths());
  return viewed(scatter_elements(lists[0], places, lists[1], 0, combine), target.lengths());
}

class TensorTable {
 public:
  TensorTable(const Trace& trace, Lowering& lowering, Placement& placement)
      : trace_(trace),
        lowering_(lowering),
        placement_(placement),
        entries_(trace.tensors.size()),
        memories_(trace.tensors.size()) {
    for (const TracedTensor& tensor : trace.tensors)
      if (tensor.memory >= memories_.size()) refuse_file("a tensor names a storage that there is not");
    for (TensorIndex index = 0; index < entries_.size(); ++index)
      if (trace.tensors[index].origin != Origin::made) claim(index);
    for (const TracedCall& call : trace.calls) {
      for (const Argument& argument : call.arguments)
        for_each_tensor(argument, [&](TensorIndex index) { entries_.at(index).read = true; });
      for (const auto& result : call.results)
        if (result) claim(*result);
    }
    for (const TracedOutput& output : trace.outputs) entries_.at(output.tensor).read = true;
  }

  [[nodiscard]] const TracedTensor& operator[](TensorIndex index) const { return trace_.tensors.at(index); }
  /// Whether a call is given it, or the program returns it.
  [[nodiscard]] bool is_read(TensorIndex index) const { return entries_[index].read; }
  /// Whether it is the tensor that its storage was allocated for.
  [[nodiscard]] bool owns_memory(TensorIndex index) const { return memory_of(index).owner == index; }
  /// Whether it exists in the graph by now. What a trial made does not.
  [[nodiscard]] bool has_value(TensorIndex index) const {
    return entries_[index].transposes || (entries_[index].value && is_in_graph(entries_[index].value));
  }
  /// The value that stands for a storage, once there is one.
  [[nodiscard]] const Value& host(std::size_t memory) const { return memories_.at(memory).host; }

  /// Its present value. If that takes nodes, they are views.
  Value value(TensorIndex index) {
    Entry& entry = entries_.at(index);
    const Memory& memory = memory_of(index);
    const bool stale = entry.writes != memory.writes && memory.whole;
    if (!entry.transposes && !stale) {
      if (!entry.value) refuse_file("a tensor is read before any call has made it");
      return entry.value;
    }
    const Placement::Mark from = placement_.mark();
    const bool stood_in = lowering_.site().stands_in;
    Value current = entry.transposes
                        ? permute(value(*entry.transposes), {1, 0})
                        : cast(rearranged({memory.whole}, graph_shape((*this)[index])), (*this)[index].type);
    lowering_.site().stands_in = stood_in;
    make_views(from, memory);
    if (!entry.transposes && lowering_.trial() == nullptr) set(index, current);
    return current;
  }

  /// The matrix that a tensor is the transpose of, if it was put off.
  [[nodiscard]] std::optional<TensorIndex> transposes(TensorIndex index) const { return entries_.at(index).transposes; }
  /// Makes no node for the transpose of a matrix until it is read, since a product reads the matrix itself.
  void put_off_transpose(TensorIndex index, TensorIndex matrix) { entries_.at(index).transposes = matrix; }

  void set(TensorIndex index, Value value) {
    Memory& memory = memories_[(*this)[index].memory];
    if (value && (!memory.host || (owns_memory(index) && memory.writes == 0 && !is_in_graph(memory.host))))
      memory.host = memory.whole = value;
    entries_[index] = {std::move(value), {}, memory.writes, entries_[index].read};
  }

  /// Whether it is larger than what its storage was allocated for.
  [[nodiscard]] bool outgrows_memory(TensorIndex index) const {
    const Value& earlier = memory_of(index).host;
    return earlier && graph_spec((*this)[index]).elements() > earlier.sample_spec().elements();
  }
  /// Lets a storage be allocated anew for that tensor, and frees what it had.
  void reallocate(TensorIndex index) {
    Memory& memory = memories_[(*this)[index].memory];
    if (trace_.releases) placement_.hold(memory.host, placement_.mark());
    memory = {.owner = index, .writes = memory.writes + 1};
  }

  /// The same after a call has written into it, so that every other view of its storage now follows from this value.
  void write(TensorIndex index, const Value& value) {
    if (lowering_.trial() != nullptr) return set(index, value);
    Memory& memory = memories_[(*this)[index].memory];
    ++memory.writes;
    if (memory.whole && value.sample_spec().elements() < memory.whole.sample_spec().elements()) {
      const Placement::Mark from = placement_.mark();
      memory.whole = overwritten(memory.whole, value);
      make_views(from, memory);
    } else {
      memory.whole = value;
    }
    set(index, value);
  }

 private:
  struct Entry {
    Value value{};
    std::optional<TensorIndex> transposes{};
    std::size_t writes = 0;  // to its storage, that the value reflects
    bool read = false;
  };
  struct Memory {
    std::optional<TensorIndex> owner{};
    Value host{};
    Value whole{};  // all of it, after the last write
    std::size_t writes = 0;
  };

  [[nodiscard]] const Memory& memory_of(TensorIndex index) const { return memories_[(*this)[index].memory]; }
  static bool is_in_graph(const Value& value) { return value.facts().stored || value.facts().id != no_id; }

  void claim(TensorIndex index) {
    auto& owner = memories_[(*this)[index].memory].owner;
    if (!owner) owner = index;
  }

  void make_views(Placement::Mark from, const Memory& memory) {
    placement_.move_nothing(from);
    placement_.put_all(from, memory.host);
  }

  const Trace& trace_;
  Lowering& lowering_;
  Placement& placement_;
  std::vector<Entry> entries_;
  std::vector<Memory> memories_;
};

}  // namespace flopwise::detail::aten
