// A Once-for-All-style space of MobileNets, and an evolutionary search over it. See evolution.cpp.
#pragma once

#include <flopwise/latency/predict.hpp>
#include <flopwise/search.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <future>
#include <vector>

namespace evolution {

using namespace flopwise;

struct Block {
  int kernel = 3;
  int expansion = 3;
  Unary activation = Unary::relu6;
  ElementType weights = ElementType::int4;
  bool operator==(const Block&) const = default;
};

struct Stage {
  std::size_t depth = 2;
  std::array<Block, 4> blocks{};
  bool operator==(const Stage&) const = default;
};

/// One network. The default is the smallest of the space.
struct Genome {
  int side = 96;
  std::array<Stage, 5> stages{};
  bool operator==(const Genome&) const = default;
};

inline constexpr std::array stage_widths{16, 24, 40, 48, 96};
inline constexpr std::array stage_strides{2, 2, 2, 1, 2};

/// The key holds every choice that the block depends on, so a `BlockMemo` can look it up.
inline auto inverted_residual(const Block& block, Dim width, Dim stride, bool adds_input) {
  const auto body = [=](auto x) {
    const Pointwise activation{block.activation};
    const auto y = x | scope("expand", Conv2D(x.shape()[1] * block.expansion, 1)) | activation |
                   scope("filter", DepthwiseConv2D(block.kernel, {.stride = stride, .padding = block.kernel / 2})) |
                   activation | scope("project", Conv2D(width, 1));
    return adds_input ? x + y : y;
  };
  return keyed(
      BlockKey{"mbconv", block.kernel, block.expansion, block.activation, block.weights, width, stride, adds_input},
      with_types({.weights = block.weights}, body));
}

/// The network as it is deployed: int8 activations, with each batch norm folded into a bias.
inline auto network(const Genome& genome) {
  return with_types({.weights = ElementType::int8, .activations = ElementType::int8}, [&genome](auto x) {
    const Sequential stem{Conv2D(16, 3, {.stride = 2, .padding = 1}), ReLU6{}, DepthwiseConv2D(3, {.padding = 1}),
                          ReLU6{}, Conv2D(8, 1)};
    const Sequential head{Conv2D(160, 1), ReLU6{}, GlobalAvgPool{}, Flatten{}, Linear(1000)};
    x = x | scope("stem", keyed(BlockKey{"stem"}, stem));
    for (std::size_t s = 0; s < genome.stages.size(); ++s)
      for (std::size_t b = 0; b < genome.stages[s].depth; ++b) {
        const auto block =
            inverted_residual(genome.stages[s].blocks[b], stage_widths[s], b == 0 ? stage_strides[s] : 1, b > 0);
        x = x | scope("stage", s, scope("block", b, block));
      }
    return x | scope("head", keyed(BlockKey{"head"}, head));
  });
}

inline Shape<> image(const Genome& genome) { return {1, 3, genome.side, genome.side}; }

/// A PROXY, NOT ACCURACY: it only rewards depth, resolution and the costlier choices of a block. Put a predictor here.
inline double proxy(const Genome& genome) {
  double score = 0;
  for (std::size_t s = 0; s < genome.stages.size(); ++s)
    for (std::size_t b = 0; b < genome.stages[s].depth; ++b) {
      const Block& block = genome.stages[s].blocks[b];
      score += std::log2(stage_widths[s] * block.expansion * block.kernel * bit_size(block.weights) / 8.0) +
               (block.activation == Unary::hard_swish ? 0.25 : 0);
    }
  return score * std::sqrt(genome.side / 96.0);
}

struct Settings {
  Budget budget{.macs = 50'000'000,
                .weight_bytes = 512 << 10,
                .peak_memory = 256 << 10,
                .memory = {.in_place = true},
                .total_memory = 700 << 10};
  Device device{"a microcontroller's data sheet", {1e9, 4e8}};
  double seconds = 0.1;
  Count bit_operations = 2'800'000'000;
  /// In joules. The prices are made up: put your chip's here.
  EnergyTable energy = EnergyTable({.read = 20e-12}).with(ElementType::int8, {.mac = 10e-12});
  double joules = 0.6e-3;
  std::uint64_t seed = 1;
  std::size_t generations = 40;
  std::size_t children = 2048;
  std::size_t threads = 1;
};

using Limits = MeasuredBudget<TimeOn, BitOperations, EnergyTable>;

inline Limits limits_of(const Settings& settings) {
  return settings.budget.limit("seconds", TimeOn(settings.device), settings.seconds)
      .limit("bit_operations", BitOperations{}, settings.bit_operations)
      .limit("joules", settings.energy, settings.joules);
}

struct Candidate {
  Genome genome{};
  bool fits = false;
  double score = 0;
  Count macs{};
  bool operator==(const Candidate&) const = default;
};

inline Candidate judge(const Genome& genome, BlockMemo<Limits>& memo) {
  const Result<Limits::Check> check = check_budget(memo, network(genome), image(genome));
  if (!check || !check->fits()) return {};
  return {genome, true, proxy(genome), check->cost.macs};
}

/// SplitMix64. Each child has a stream of its own, so the result does not depend on which thread makes it.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(seed) { state_ = next() ^ stream * 0xd1342543de82ef95U; }

  std::size_t below(std::size_t limit) { return static_cast<std::size_t>(next() % limit); }

  /// One time in ten, replaces a gene by one of the choices.
  template <class T>
  void mutate(T& gene, std::initializer_list<T> choices) {
    if (below(10) == 0) gene = choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
  }

  std::uint64_t state_;
};

/// The best proxy score for each number of MACs.
using Front = ParetoFront<Candidate>;

inline Genome breed(const Front& parents, Random random) {
  const auto parent = [&] {
    return parents.empty() ? Genome{} : parents[random.below(parents.size())].candidate.genome;
  };
  Genome child = parent();
  const Genome other = parent();
  random.mutate(child.side, {96, 112, 128, 144, 160, 176});
  for (std::size_t s = 0; s < child.stages.size(); ++s) {
    Stage& stage = child.stages[s];
    if (random.below(4) == 0) stage = other.stages[s];
    random.mutate<std::size_t>(stage.depth, {2, 3, 4});
    for (Block& block : stage.blocks) {
      random.mutate(block.kernel, {3, 5, 7});
      random.mutate(block.expansion, {3, 4, 6});
      random.mutate(block.activation, {Unary::relu6, Unary::hard_swish});
      random.mutate(block.weights, {ElementType::int4, ElementType::int8});
    }
  }
  return child;
}

/// Breeds each generation from the front so far. Each thread has its own memo, so they need no lock.
inline Front search(const Settings& settings) {
  Front front;
  std::vector<Candidate> children(settings.children);
  std::vector<BlockMemo<Limits>> memos;
  while (memos.size() < settings.threads) memos.emplace_back(limits_of(settings));
  for (std::size_t generation = 0; generation < settings.generations; ++generation) {
    std::atomic<std::size_t> next = 0;
    const auto work = [&](std::size_t thread) {
      for (std::size_t i = next++; i < children.size(); i = next++)
        children[i] = judge(breed(front, Random(settings.seed, generation * children.size() + i)), memos[thread]);
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < settings.threads)
      helpers.push_back(std::async(std::launch::async, work, helpers.size() + 1));
    work(0);
    for (std::future<void>& helper : helpers) helper.get();
    for (const Candidate& child : children)
      if (child.fits) front.insert({child.macs.to_double(), -child.score}, child);
  }
  return front;
}

}  // namespace evolution
