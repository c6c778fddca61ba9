// What a block did to memory, kept so that it can be done again in another run.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "flopwise/model/peak_memory.hpp"

namespace flopwise::detail {

// A block numbers its inputs from 0 and its own tensors after them. This relates those numbers to the ids of a run.
struct BlockIds {
  using Id = RunLives::Id;

  std::span<const Id> inputs;
  Id first_own;

  [[nodiscard]] Id count() const { return static_cast<Id>(inputs.size()); }
  [[nodiscard]] Id moment_in_block(Id moment) const { return moment + count() - first_own; }
  [[nodiscard]] Id moment_in_run(Id moment) const { return moment + first_own - count(); }

  [[nodiscard]] Id in_block(Id id) const {
    if (id == RunLives::none) return id;
    for (Id input = 0; input < count(); ++input)
      if (inputs[input] == id) return input;
    return moment_in_block(id);
  }
  [[nodiscard]] Id in_run(Id id) const {
    return id == RunLives::none ? id : id < count() ? inputs[id] : moment_in_run(id);
  }
};

// Most blocks take one tensor and end by making one. Their peak then depends only on whether the input is read again
// later, so they need only the moment of their output. These are the bytes that the peak has beyond those which are
// alive then.
struct ChainLives {
  Dim beside_output = 0;  // if the input is freed
  Dim beside_both = 0;    // if it is read later
  Dim output = 0;
};

// The chains of one run.
class ChainMoments {
 public:
  using Id = RunLives::Id;

  // Returns the output.
  FLOPWISE_INLINE Id replay(const ChainLives& chain, RunLives& lives, Id input) {
    lives.keep(input);
    const Id output = lives.allocate(chain.output, 0);
    moments_.push_back({chain.beside_output, chain.beside_both, output, input});
    return output;
  }

  // The peak of the run, or none if that does not fit in 63 bits.
  FLOPWISE_INLINE std::optional<Dim> peak(RunLives& lives) {
    moments_.push_back({0, 0, RunLives::none, 0});
    const Moment* next = moments_.data();
    Dim most = 0;
    bool overflow = false;
    const bool swept = lives.sweep([&](Id now, Dim alive) FLOPWISE_INLINE_LAMBDA {
      if (now == next->output) {
        const Dim more = lives.last_moment(next->input) < now ? next->beside_output : next->beside_both;
        overflow = sum_overflows(alive, more, alive) || overflow;
        ++next;
      }
      most = maximum(most, alive);
    });
    return swept && !overflow ? std::optional(most) : std::nullopt;
  }

 private:
  struct Moment {
    Dim beside_output, beside_both;
    Id output, input;
  };

  SmallVector<Moment, 256> moments_;
};

// Every tensor of a block, in the block's numbers. An input's `last` is `none` if the block does not read it.
class BlockLives {
 public:
  using Id = RunLives::Id;

  BlockLives() = default;

  // Copies the block that has just run.
  BlockLives(const RunLives& lives, const BlockIds& ids, std::span<const bool> read) {
    for (Id input = 0; input < ids.count(); ++input) {
      const Id id = ids.inputs[input];
      const bool used = read[input] && id != none;
      tensors_.push_back(
          {used ? lives.bytes(id) : 0, 0, used ? ids.moment_in_block(lives[id].last) : none, none, none});
    }
    for (Id id = ids.first_own; id < lives.size(); ++id)
      tensors_.push_back({lives[id].bytes, 0, ids.moment_in_block(lives[id].last), ids.in_block(lives[id].first_host),
                          ids.in_block(lives[id].second_host)});
  }

  [[gnu::noinline]] void replay(RunLives& lives, const BlockIds& ids) const {
    for (Id own = ids.count(); own < tensors_.size(); ++own) {
      const RunLives::Tensor& tensor = tensors_[own];
      lives.append({tensor.bytes, 0, ids.moment_in_run(tensor.last), ids.in_run(tensor.first_host),
                    ids.in_run(tensor.second_host)});
    }
    for (Id input = 0; input < ids.count(); ++input)
      if (tensors_[input].last != none) lives.use_until(ids.inputs[input], ids.moment_in_run(tensors_[input].last));
  }

  // The short form of a block with one input and this one output, if that is exact.
  [[nodiscard]] std::optional<ChainLives> as_chain(Id output) const {
    const RunLives::Tensor &input = tensors_.front(), &last = tensors_.back();
    if (output == 0 || output != tensors_.size() - 1 || input.last == 0 || input.last == none) return std::nullopt;
    // A view of the input that is taken right after the block keeps it to the block's last moment and no longer. The
    // short form would take that for a later reader, which differs if only the input can make room for the output.
    const auto makes_room = [&](Id host) {
      return host != none && tensors_[host].last == output && tensors_[host].bytes == last.bytes;
    };
    if ((last.first_host == 0 && (last.second_host == 0 || !makes_room(last.second_host))) ||
        (last.second_host == 0 && !makes_room(last.first_host)))
      return std::nullopt;
    const std::optional<Dim> freeing = peak(false), keeping = peak(true);
    if (!freeing || !keeping) return std::nullopt;
    return ChainLives{*freeing - last.bytes, *keeping - input.bytes - last.bytes, last.bytes};
  }

  friend bool operator==(const BlockLives&, const BlockLives&) = default;

 private:
  static constexpr Id none = RunLives::none;

  [[nodiscard]] std::optional<Dim> peak(bool keeps_input) const {
    RunLives lives;
    for (const RunLives::Tensor& tensor : tensors_) lives.append(tensor);
    lives.allocate(0, 0);
    if (keeps_input) lives.use(0);
    Dim most = 0;
    if (!lives.sweep([&](std::size_t, Dim alive) { most = maximum(most, alive); })) return std::nullopt;
    return most;
  }

  std::vector<RunLives::Tensor> tensors_;
};

}  // namespace flopwise::detail
