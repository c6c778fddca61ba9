// Finds out whether a block uses a tensor that is not its argument, so that it cannot be remembered.
//
// A tensor that a block captures may be its input in one run and another tensor in the next. So handles are told apart,
// and not tensors: a block that is being worked out gets arguments with the number of a loan in place of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace flopwise::detail {

class Loans {
 public:
  // A block, for as long as it is being worked out. Tensors from `first_own` on are made in it.
  class Block {
   public:
    Block(Loans& loans, std::uint32_t first_own)
        : loans_(&loans),
          first_own_(first_own),
          first_loan_(loans.tensors_.size()),
          outer_(std::exchange(loans.innermost_, this)) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { loans_->innermost_ = outer_; }

    [[nodiscard]] bool captures() const { return captures_; }

   private:
    friend Loans;
    Loans* loans_;
    std::uint32_t first_own_;
    std::size_t first_loan_;
    Block* outer_;
    bool captures_ = false;
  };

  void clear() { tensors_.clear(); }

  // The number under which the innermost block gets this tensor.
  std::uint32_t lend(std::uint32_t tensor) {
    tensors_.push_back(tensor);
    return first_number + static_cast<std::uint32_t>(tensors_.size() - 1);
  }

  // The tensor behind the number of a handle that is being used.
  [[gnu::noinline]] std::uint32_t tensor_of(std::uint32_t number) {
    const bool is_loan = number >= first_number;
    const std::uint32_t tensor = is_loan ? tensors_[number - first_number] : number;
    for (Block* block = innermost_; block != nullptr; block = block->outer_)
      if (tensor < block->first_own_ && !(is_loan && number - first_number >= block->first_loan_))
        block->captures_ = true;
    return tensor;
  }

 private:
  static constexpr std::uint32_t first_number = std::uint32_t{1} << 31;

  std::vector<std::uint32_t> tensors_;
  Block* innermost_ = nullptr;
};

}  // namespace flopwise::detail
