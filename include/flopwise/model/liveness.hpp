// The one analysis of lifetimes: each tensor lives from its birth to its true last use. `peak_memory`,
// `memory_profile`, a training step, the executor and the arenas all replay their steps on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/core/guarded.hpp"

namespace flopwise {

/// How activations share memory.
struct MemoryOptions {
  /// An elementwise op, activation or normalization overwrites an input of its own size that nothing reads later.
  bool in_place = false;
};

namespace detail {

// Time is counted in tensors: moment i is when tensor i has just been allocated. An op's inputs and outputs all
// live at the moment of its last output, so a step allocates first and then uses. N is a Guarded number.
template <class N>
class Liveness {
 public:
  using Id = std::uint32_t;
  using Bytes = decltype(N::value);
  static constexpr Id none = ~Id{0};  // a weight or constant, which is not an activation

  struct Tensor {
    Bytes bytes;
    Bytes freed;  // by the end of this tensor's moment
    Id last;
    Id first_host;
    Id second_host;

    friend constexpr bool operator==(const Tensor&, const Tensor&) = default;
  };

  // Written out so that the room for tensors is not zeroed first.
  constexpr Liveness() {}  // NOLINT(modernize-use-equals-default)
  Liveness(const Liveness&) = delete;
  Liveness& operator=(const Liveness&) = delete;

  // Allocates a tensor of an op that has `later` more outputs to come.
  FLOPWISE_INLINE constexpr Id allocate(const N& bytes, std::size_t later) {
    if (bytes.overflow != 0) [[unlikely]]
      overflow_ = true;
    return append({bytes.value, 0, size_ + static_cast<Id>(later), none, none});
  }

  // The tensor lives at least until now.
  FLOPWISE_INLINE constexpr void use(Id id) {
    if (id != none) tensors_[id].last = size_ - 1;
  }

  // The tensor lives beyond now, as an output of the model does, so not even the last op may overwrite it.
  FLOPWISE_INLINE constexpr void keep(Id id) {
    if (id == none) return;
    use(id);
    Tensor& newest = tensors_[size_ - 1];
    if (newest.first_host == id) newest.first_host = none;
    if (newest.second_host == id) newest.second_host = none;
  }

  // The newest tensor may take the place of either of these.
  FLOPWISE_INLINE constexpr void may_overwrite(Id first, Id second) {
    Tensor& tensor = tensors_[size_ - 1];
    tensor.first_host = first;
    tensor.second_host = second;
  }

  // Adds a tensor, or a use, as it was in another run.
  FLOPWISE_INLINE constexpr Id append(const Tensor& tensor) {
    const Id id = size_;
    if (id == capacity_) [[unlikely]]
      grow();
    tensors_[id] = tensor;
    size_ = id + 1;
    return id;
  }
  FLOPWISE_INLINE constexpr void use_until(Id id, Id moment) {
    if (id != none && tensors_[id].last < moment) tensors_[id].last = moment;
  }

  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  [[nodiscard]] constexpr bool overflowed() const { return overflow_; }
  [[nodiscard]] constexpr const Tensor& operator[](Id id) const { return tensors_[id]; }
  [[nodiscard]] constexpr auto bytes(Id id) const { return tensors_[id].bytes; }
  [[nodiscard]] constexpr Id last_moment(Id id) const { return tensors_[id].last; }

  // The tensor whose place this one takes, or none. Ask once all uses are known.
  [[nodiscard]] constexpr Id overwritten_by(Id id) const {
    const Tensor& tensor = tensors_[id];
    if (gives_way(tensors_, tensor.first_host, id, tensor.bytes)) return tensor.first_host;
    return gives_way(tensors_, tensor.second_host, id, tensor.bytes) ? tensor.second_host : none;
  }

  // Calls `visit(moment, bytes alive)` for every moment. False if a sum overflowed. Call it once.
  template <class Visit>
  constexpr bool sweep(Visit&& visit) {
    if (overflow_) return false;
    Tensor* tensors = tensors_;
    Bytes alive = 0;
    for (Id now = 0, count = size_; now < count; ++now) {
      const Tensor& tensor = tensors[now];
      const Bytes own = tensor.bytes;
      const auto takes = [&](Id host) { return gives_way(tensors, host, now, own); };
      const Bytes before = alive;
      if (sum_overflows(before, own, alive)) return false;
      visit(now, takes(tensor.first_host) || takes(tensor.second_host) ? before : alive);
      tensors[tensor.last].freed += own;
      alive -= tensor.freed;
    }
    return true;
  }

 private:
  static constexpr Id local_capacity = sizeof(Bytes) == sizeof(Dim) ? 768 : 1;

  FLOPWISE_INLINE static constexpr bool gives_way(const Tensor* tensors, Id host, Id now, Bytes bytes) {
    return host != none && tensors[host].last == now && tensors[host].bytes == bytes;
  }

  FLOPWISE_COLD constexpr void grow() {
    if (heap_.empty()) heap_.assign(local_.begin(), local_.end());
    heap_.resize(std::size_t{2} * capacity_);
    capacity_ *= 2;
    tensors_ = heap_.data();
  }

  std::array<Tensor, local_capacity> local_;
  std::vector<Tensor> heap_;
  Tensor* tensors_ = local_.data();
  Id size_ = 0, capacity_ = local_capacity;
  bool overflow_ = false;
};

}  // namespace detail
}  // namespace flopwise
