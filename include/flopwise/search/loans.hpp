// Finds the handles that enter or leave a block sideways. Looking the block up would miss both.
//
// A tensor that a block captures may be its input in one run and another tensor in the next, and one that it stores
// away may also be its result. So handles are told apart, and not tensors: while blocks are being worked out, a handle
// that is passed to one or returned by one has the number of a new loan in place of its tensor's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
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

    // The block is remembered, so no handle that it was given or made may be used any more.
    void seal(std::uint32_t end_of_own, std::string key) const {
      loans_->keys_.push_back(std::move(key));
      const auto mark = [&](std::vector<std::size_t>& sealers, std::size_t first, std::size_t end) {
        sealers.resize(first);
        sealers.resize(end, loans_->keys_.size());
      };
      mark(loans_->tensor_sealers_, first_own_, end_of_own);
      mark(loans_->loan_sealers_, first_loan_, loans_->tensors_.size());
    }

   private:
    friend Loans;
    Loans* loans_;
    std::uint32_t first_own_;
    std::size_t first_loan_;
    Block* outer_;
    bool captures_ = false;
  };

  // A new number for a handle of this tensor.
  std::uint32_t lend(std::uint32_t tensor) {
    tensors_.push_back(tensor);
    return first_number + static_cast<std::uint32_t>(tensors_.size() - 1);
  }

  // The tensor behind the number of a handle that is being used.
  std::uint32_t tensor_of(std::uint32_t number) {
    const bool is_loan = number >= first_number;
    const std::uint32_t tensor = is_loan ? tensors_[number - first_number] : number;
    for (Block* block = innermost_; block != nullptr; block = block->outer_)
      if (tensor < block->first_own_ && !(is_loan && number - first_number >= block->first_loan_))
        block->captures_ = true;
    return tensor;
  }

  // The key of the block that sealed the handle with this number, if one did.
  [[nodiscard]] const std::string* sealer_of(std::uint32_t number) const {
    const std::vector<std::size_t>& sealers = number >= first_number ? loan_sealers_ : tensor_sealers_;
    const std::size_t place = number % first_number;
    return place < sealers.size() && sealers[place] != 0 ? &keys_[sealers[place] - 1] : nullptr;
  }

 private:
  static constexpr std::uint32_t first_number = std::uint32_t{1} << 31;

  std::vector<std::uint32_t> tensors_;                      // of each loan
  std::vector<std::size_t> tensor_sealers_, loan_sealers_;  // places in `keys_`, from 1
  std::vector<std::string> keys_;
  Block* innermost_ = nullptr;
};

}  // namespace flopwise::detail
