// Layers whose weights count once however often they are used.
#pragma once

#include <cstddef>
#include <utility>

#include "flopwise/model/scope.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise {
namespace detail {

inline constexpr const char* share_mismatch = "has {0} weights here but {1} at its first use";

// Which shared layers a run has met, and how many weights each had at its first use.
// A layer shared inside another one belongs to it: it is new only during the outer one's first use.
template <class N>
class ShareBook {
 public:
  static constexpr std::size_t none = ~std::size_t{0};

  struct Entry {
    std::size_t parent = none;
    bool open = false;
    bool used = false;
    N first{};
    N seen{};
  };

  constexpr std::size_t add() {
    entries_.push_back({open_});
    return entries_.size() - 1;
  }

  // Whether a shared layer is running.
  [[nodiscard]] constexpr bool inside() const { return open_ != none; }

  // Returns what `leave` needs.
  constexpr std::size_t enter(std::size_t id) {
    if (id >= entries_.size()) fail("a shared layer is used outside the run of the model that made it");
    entries_[id].open = true;
    entries_[id].seen = N{};
    return std::exchange(open_, id);
  }

  // The caller requires that `seen` equals `first`.
  constexpr const Entry& leave(std::size_t id, std::size_t outer) {
    Entry& entry = entries_[id];
    if (!entry.used) entry.first = entry.seen;
    entry.open = false;
    entry.used = true;
    open_ = outer;
    return entry;
  }

  // Notes weights that an op declares, and tells whether they were counted before.
  // `visit(id, used)` sees the shared layers that hold them, innermost first.
  template <class Visit>
  constexpr bool claim(const N& elements, Visit&& visit) {
    for (std::size_t id = open_; id != none && entries_[id].open; id = entries_[id].parent) {
      entries_[id].seen += elements;
      visit(id, entries_[id].used);
      if (entries_[id].used) return true;
    }
    return false;
  }

  // Takes an op's weights out of its cost if they were counted before.
  template <class M>
  constexpr void discount(BasicCost<M>& cost) {
    if (claim(cost.params + cost.buffers, [](std::size_t, bool) {}))
      cost.params = cost.buffers = cost.weight_bytes = M{};
  }

 private:
  SmallVector<Entry, 16> entries_;
  std::size_t open_ = none;
};

// Requires that a use of a shared layer had as many weights as its first.
// It is not inlined, because GCC 12 then warns of an overlap in the string copies of its message.
[[gnu::noinline]] constexpr bool same_weights(const ShareBook<Count>::Entry& entry, const ScopeFrame* scope,
                                              std::optional<Fault>* kept) {
  const auto clamped = [](Count n) { return n.fits_int64() ? n.to_int64() : largest_dim; };
  Violation violation;
  Checker<Dim> check(violation, kept == nullptr);
  if (check.that(entry.seen == entry.first, share_mismatch, clamped(entry.seen), clamped(entry.first))) return true;
  deliver(violation, "shared layer", {}, scope, kept);
  return false;
}

template <class Layer>
struct Shared {
  std::size_t id;
  Layer layer;

  template <class... Xs>
  FLOPWISE_INLINE constexpr auto operator()(const Xs&... xs) const {
    auto& recorder = recorder_of(xs...);
    const auto token = recorder.enter_share(id);
    auto result = call(layer, xs...);
    recorder.leave_share(id, token);
    return result;
  }
};

}  // namespace detail

/// One layer to use many times: its weights count once, its work at every use. Copies of the result are the same
/// layer. It belongs to the run of the model that `x` comes from, so make it inside the model.
template <TensorHandle X, class Layer>
FLOPWISE_INLINE constexpr auto share(const X& x, Layer layer) {
  return detail::Shared<Layer>{x.recorder().new_share(), std::move(layer)};
}

/// A weight that counts once and feeds any op, such as a class token or a tied embedding.
/// `x` is any tensor of the model.
template <TensorHandle X, class D>
FLOPWISE_INLINE constexpr X parameter(const X& x, const Shape<D>& shape) {
  return call(Parameter<D>{shape}, x);
}

}  // namespace flopwise
