#pragma once
// Memory for a forward pass, all of which is claimed beforehand.

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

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

}  // namespace flopwise::detail::cpu::engine
