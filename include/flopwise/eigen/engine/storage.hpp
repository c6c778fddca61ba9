#pragma once
// Memory for a forward pass: all of it is claimed beforehand, and activations reuse each other's.

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "flopwise/latency/cpu/plan.hpp"
#include "flopwise/latency/cpu/tiling.hpp"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace flopwise::detail::cpu::engine {

/// Hands out zeroed floats on cache-line boundaries, and frees them all at once.
class FloatPool {
 public:
  float* take(Dim count) {
    const auto size = static_cast<std::size_t>(parts(std::max<Dim>(count, 1), 16) * 16);
    if (size > left_) grow(size);
    float* const result = next_;
    std::memset(result, 0, size * sizeof(float));
    next_ += size;
    left_ -= size;
    return result;
  }

  float* keep(const std::vector<float>& values) {
    float* const result = take(static_cast<Dim>(values.size()));
    std::copy(values.begin(), values.end(), result);
    return result;
  }

  /// Takes back all that was handed out, and keeps the blocks.
  void rewind() { used_ = left_ = 0; }

 private:
  static constexpr std::size_t huge_page = std::size_t{2} << 20U;
  struct Free {
    void operator()(float* block) const { ::operator delete (block, std::align_val_t{huge_page}); }
  };
  struct Block {
    std::unique_ptr<float, Free> floats;
    std::size_t size = 0;
  };

  static Block new_block(std::size_t size) {
    const std::size_t bytes = std::max((size * sizeof(float) / huge_page + 1) * huge_page, 4 * huge_page);
    void* const memory = ::operator new (bytes, std::align_val_t{huge_page});
#if defined(MADV_HUGEPAGE)
    // With huge pages, cache conflicts no longer depend on where the system happened to put each small one.
    static_cast<void>(madvise(memory, bytes, MADV_HUGEPAGE));
#endif
    return {std::unique_ptr<float, Free>(static_cast<float*>(memory)), bytes / sizeof(float)};
  }

  void grow(std::size_t size) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_++];
    if (block.size < size) block = new_block(size);
    next_ = block.floats.get();
    left_ = block.size;
  }

  std::vector<Block> blocks_;
  std::size_t used_ = 0;
  float* next_ = nullptr;
  std::size_t left_ = 0;
};

/// Where each buffer that a step writes lies in one shared arena.
struct ArenaLayout {
  std::vector<Dim> offsets;
  Dim size = 0;
};

/// First fit, each buffer living from its first write to its last read.
inline ArenaLayout lay_out_arena(const Plan& plan) {
  std::vector<std::size_t> last_use(plan.buffers.size(), 0);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    plan.for_each_read(plan.steps[i], [&](const StridedView& view) { last_use[view.buffer] = i; });
    for (const std::size_t view : plan.steps[i].out) last_use[plan.views[view].buffer] = i;
  }
  for (const std::size_t value : plan.outline.outputs) last_use[plan.views[plan.view_of[value]].buffer] = none;

  ArenaLayout arena{std::vector<Dim>(plan.buffers.size(), -1)};
  const auto room = [&](std::size_t buffer) { return parts(plan.buffers[buffer].size, 16) * 16; };
  std::vector<std::size_t> alive;  // by offset
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    std::erase_if(alive, [&](std::size_t buffer) { return last_use[buffer] < i; });
    for (const std::size_t view : plan.steps[i].out) {
      const std::size_t buffer = plan.views[view].buffer;
      if (arena.offsets[buffer] >= 0 || plan.buffers[buffer].fixed) continue;
      Dim offset = 0;
      auto next = alive.begin();
      for (; next != alive.end() && offset + room(buffer) > arena.offsets[*next]; ++next)
        offset = arena.offsets[*next] + room(*next);
      alive.insert(next, buffer);
      arena.offsets[buffer] = offset;
      arena.size = std::max(arena.size, offset + room(buffer));
    }
  }
  return arena;
}

}  // namespace flopwise::detail::cpu::engine
