// Scaled dot-product attention, as one fused kernel: the scores never reach memory, and masked pairs are skipped.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/ops/elementwise.hpp"

namespace flopwise {

/// Which keys a query may see. The two alignments differ only if there are not as many queries as new keys. For
/// example, 2 queries on 5 keys have 3 visible pairs at the top left, and 9 at the bottom right.
enum class Causal : std::uint8_t {
  none,
  top_left,      ///< The first query stands at the first key that is not cached, as in PyTorch and ONNX.
  bottom_right,  ///< The last query stands at the last key.
};

/// A logit for each head that joins every softmax of that head, but has no value: a query may attend to nothing.
enum class AttentionSink : std::uint8_t {
  none,
  learned,  ///< The weight `sinks`, as in gpt-oss.
  zero,     ///< Always 0, which adds 1 to the softmax's denominator.
};

/// Options of `Attention`.
template <class D = Dim>
struct AttentionOptions {
  Causal causal = Causal::none;
  std::optional<Size<D>> window{};    ///< A query sees only keys fewer than this many positions away.
  std::optional<Size<D>> heads{};     ///< If set, the tensors are packed: [..., positions, heads * head size].
  std::optional<Size<D>> kv_heads{};  ///< Of packed keys and values; `heads` if not set.
  std::optional<Size<D>> cached{};    ///< If set, the op keeps a key/value cache that held this many positions before.
  std::optional<double> scale{};      ///< Of the scores; 1 / sqrt(head size) if not set.
  double softcap = 0;                 ///< If positive, a score s becomes softcap * tanh(s / softcap).
  std::optional<Size<D>> chunk{};     ///< A query sees only keys of its own block of this many positions.
  AttentionSink sink = AttentionSink::none;
  bool values_in_keys = false;  ///< Each value is the leading part of its key, so the cache holds only the keys.
  /// If set, the cache holds one vector of this size for each position, which stands for the keys and values of all
  /// heads. Making them from it is not counted.
  std::optional<Size<D>> latent_size{};
};

/// The sizes of one use of `Attention`.
template <class D>
struct AttentionSizes {
  Shape<D> batch{};  ///< The axes before the heads, broadcast.
  D heads{};
  D kv_heads{};
  D queries{};
  D new_keys{};
  D keys{};  ///< The cached ones included.
  D key_size{};
  D value_size{};
  D query_width{};     ///< Of all heads together.
  D result_width{};    ///< Likewise.
  D first_position{};  ///< The key at which the first query stands.

  /// The queries of all heads. Each has a softmax.
  template <class N>
  [[nodiscard]] FLOPWISE_INLINE constexpr N rows() const {
    return N(batch.elements()) * N(heads) * N(queries);
  }
  /// The query-key pairs of all heads, masked or not.
  template <class N>
  [[nodiscard]] FLOPWISE_INLINE constexpr N all_pairs() const {
    return rows<N>() * N(keys);
  }
};

/// Scaled dot-product attention. It takes queries, keys and values as [..., heads, positions, head size], and
/// optionally a mask that broadcasts to [..., heads, queries, keys]. A boolean mask selects and any other is added;
/// neither saves work, as `causal`, `window` and `chunk` do. With fewer key/value heads than query heads, each serves a
/// group. It gives one value for each query.
///
/// `macs` counts only the pairs that are visible. The `pytorch` and `fvcore` conventions count all pairs with the new
/// keys and with those still in the cache. The bytes are those of a fused kernel, which reads its inputs and the cache
/// once and never stores the scores.
///
/// The cache counts as `state_bytes`. It holds no more positions than a `window` or a `chunk` has. Only one of those
/// two may be set.
template <class D = Dim>
struct Attention {
  static constexpr const char* name = "Attention";
  static constexpr bool macs_without_weights = true;
  static constexpr Arity arity{3, 4};

  AttentionOptions<D> options;

  FLOPWISE_INLINE constexpr explicit Attention(const std::type_identity_t<AttentionOptions<D>>& chosen = {})
      : options(chosen) {}

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    const int rank = in[0].rank();
    if (!check.rank_at_least(in[0], 2) || !check.rank(in[1], rank) || !check.rank(in[2], rank)) return {};
    const AttentionSizes<E> s = measured(check, in);
    if (in.size() > 3) check_mask(check, in[3].shape, s);
    Shape<E> result = s.batch;
    if (!options.heads && rank > 2) result.push_back(s.heads);
    result.push_back(s.queries);
    result.push_back(options.heads ? s.result_width : s.value_size);
    return in[0].with(result);
  }

  // The cache is sized by the key/value heads, and holds the new positions too.
  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> in) const {
    if (!options.cached && options.sink != AttentionSink::learned) return;
    const AttentionSizes<E> s = sizes(in);
    if (options.sink == AttentionSink::learned) own.param("sinks", Shape<E>(s.heads));
    if (!options.cached) return;
    if (options.latent_size) {
      own.state("latent_cache", Shape<E>(s.batch.elements(), E(1), within_reach(s.keys), E(*options.latent_size)));
      return;
    }
    own.state("key_cache", Shape<E>(s.batch.elements(), s.kv_heads, within_reach(s.keys), s.key_size));
    if (options.values_in_keys) return;
    own.state("value_cache", Shape<E>(s.batch.elements(), s.kv_heads, within_reach(s.keys), s.value_size));
  }

  // For each visible pair: a dot product with the key, the scale, the five operations of softmax, and the weighted
  // value. Capping is a divide, a tanh and a multiply. A sink goes through each softmax but for the divide.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const AttentionSizes<E> s = sizes(in);
    const N per_head = visible_per_head<N>(s);
    const N pairs = per_head * N(s.heads);
    const N each = options.softcap > 0 ? pairs + pairs : pairs;
    const bool adds_mask = in.size() > 3 && in[3].type != ElementType::boolean;
    work = {.macs = per_head * (N(s.query_width) + N(s.result_width)),
            .adds = pairs * N(adds_mask ? 3 : 2),
            .multiplies = each,
            .divides = each,
            .compares = pairs,
            .transcendentals = each};
    if (options.sink == AttentionSink::none) return;
    const N rows = s.template rows<N>();
    work.adds += rows + rows;
    work.compares += rows;
    work.transcendentals += rows;
  }

  // The cached positions that a query can see are read, and only the new ones are written.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void traffic(Traffic<N>& bytes, Specs<E> in, Specs<E> /*out*/) const {
    for (const TensorSpec<E>& x : in) bytes.read(x);
    if (options.sink == AttentionSink::learned) bytes.read_weights(N(sizes(in).heads));
    if (!options.cached) return;
    const AttentionSizes<E> s = sizes(in);
    const N width = options.values_in_keys ? N(s.key_size) : N(s.key_size) + N(s.value_size);
    const N position =
        N(s.batch.elements()) * (options.latent_size ? N(E(*options.latent_size)) : N(s.kv_heads) * width);
    bytes.read_state(position * N(options.chunk ? into_chunk(E(*options.cached)) : still_cached<E>()));
    bytes.write_state(position * N(within_reach(s.new_keys)));
  }

  /// The sizes on inputs that the op accepts.
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr AttentionSizes<E> sizes(Specs<E> in) const {
    Checker<E> unheard;
    return measured(unheard, in);
  }

  /// The query-key pairs of all heads that `causal`, `window` and `chunk` leave.
  template <class N, class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr N visible_pairs(const AttentionSizes<E>& s) const {
    return visible_per_head<N>(s) * N(s.heads);
  }

  /// The pairs of all heads with every key that is at hand, masked or not. Keys that have left the cache are not.
  template <class N, class E>
  [[nodiscard]] constexpr N unmasked_pairs(const AttentionSizes<E>& s) const {
    return s.template rows<N>() * N(still_cached<E>() + s.new_keys);
  }

  /// The MACs with masked pairs counted too, as other tools count them.
  template <class N, class E>
  [[nodiscard]] constexpr N unmasked_macs(Specs<E> in) const {
    const AttentionSizes<E> s = sizes(in);
    return unmasked_pairs<N>(s) * (N(s.key_size) + N(s.value_size));
  }

 private:
  template <class N, class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr N visible_per_head(const AttentionSizes<E>& s) const {
    if (options.chunk)
      return N(s.batch.elements()) * (chunked_pairs<N>(s, maximum(s.first_position + s.queries, E(0))) -
                                      chunked_pairs<N>(s, maximum(s.first_position, E(0))));
    N pairs = N(s.queries) * N(s.keys);
    if (options.causal != Causal::none)
      pairs = pairs_up_to<N>(s, s.first_position);
    else if (options.window)
      pairs = pairs_up_to<N>(s, s.first_position + E(*options.window) - E(1));
    if (options.window) pairs = pairs - pairs_up_to<N>(s, s.first_position - E(*options.window));
    return N(s.batch.elements()) * pairs;
  }

  // The most positions that a query sees up to its own, which is all that the cache holds.
  [[nodiscard]] FLOPWISE_INLINE constexpr const std::optional<Size<D>>& reach() const {
    return options.chunk ? options.chunk : options.window;
  }
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr E within_reach(const E& positions) const {
    return reach() ? minimum(positions, E(*reach())) : positions;
  }
  // The earlier positions that are still in the cache beside the first new one.
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr E still_cached() const {
    if (!options.cached) return E(0);
    return reach() ? minimum(E(*options.cached), E(*reach()) - E(1)) : E(*options.cached);
  }
  template <class E>
  [[nodiscard]] constexpr E into_chunk(const E& position) const {
    return position - floor_div(position, E(*options.chunk)) * E(*options.chunk);
  }

  // The pairs of queries at all positions before `stop`. Each chunk is a square, or with `causal` a triangle. The last
  // one has the `rest` of the keys, and a query in it that stands after them sees them all.
  template <class N, class E>
  [[nodiscard]] constexpr N chunked_pairs(const AttentionSizes<E>& s, const E& stop) const {
    const E size(*options.chunk);
    const E rest = into_chunk(s.keys);
    const auto on_rest = [&](const E& from, const E& most) {
      return N(minimum(maximum(stop - from, E(0)), most)) * N(rest);
    };
    if (options.causal == Causal::none) return N(minimum(stop, s.keys - rest)) * N(size) + on_rest(s.keys - rest, size);
    const E rows = minimum(stop, s.keys);
    const E open = into_chunk(rows);
    const N triangles = floor_div(N(rows - open) * (N(size) + N(1)) + N(open) * (N(open) + N(1)), 2);
    return options.causal == Causal::bottom_right ? triangles : triangles + on_rest(s.keys, size - rest);
  }

  // The pairs in which query i sees the keys up to `last + i`: the difference of two staircases, each a triangle
  // that turns into a rectangle once it reaches the last key.
  template <class N, class E>
  FLOPWISE_INLINE static constexpr N pairs_up_to(const AttentionSizes<E>& s, const E& last) {
    return staircase<N>(maximum(last + s.queries, E(0)), s.keys) - staircase<N>(maximum(last, E(0)), s.keys);
  }
  template <class N, class E>
  FLOPWISE_INLINE static constexpr N staircase(const E& rows, const E& keys) {
    const N rising(minimum(rows, keys));
    return floor_div(rising * (rising + N(1)), 2) + (N(rows) - rising) * N(keys);
  }

  template <class E>
  FLOPWISE_INLINE constexpr AttentionSizes<E> measured(Checker<E>& check, Specs<E> in) const {
    const Shape<E>& q = in[0].shape;
    const Shape<E>& k = in[1].shape;
    const Shape<E>& v = in[2].shape;
    const bool head_axis = !options.heads && q.rank() > 2;
    AttentionSizes<E> s{.heads = E(1), .kv_heads = E(1), .queries = q[-2], .new_keys = k[-2]};
    s.batch = Shape<E>::generate(q.rank() - (head_axis ? 3 : 2),
                                 [&](int axis) { return check.broadcast(check.broadcast(q[axis], k[axis]), v[axis]); });
    if (options.heads) {
      s.heads = E(*options.heads);
      s.kv_heads = E(options.kv_heads.value_or(*options.heads));
    } else if (head_axis) {
      s.heads = q[-3];
      s.kv_heads = k[-3];
      check.equal(k[-3], v[-3], "the keys have {0} heads but the values {1}");
    }
    check.that(options.heads || !options.kv_heads, "kv_heads is set without heads");
    check.positive(s.heads, "the number of heads is {0}, but must be positive");
    check.divisible(s.heads, s.kv_heads, "{0} query heads are not divisible by {1} key/value heads");
    s.key_size = head_size(check, q[-1], s.heads);
    s.value_size = head_size(check, v[-1], s.kv_heads);
    check.equal(s.key_size, head_size(check, k[-1], s.kv_heads), "the queries have head size {0} but the keys {1}");
    check.equal(k[-2], v[-2], "there are {0} keys but {1} values");
    if (options.values_in_keys)
      check.at_least(s.key_size, s.value_size, "a key of size {0} cannot hold a value of {1}");
    if (options.latent_size) check.positive(E(*options.latent_size), "the latent size is {0}, but must be positive");
    // Packed widths are taken as they are, so that a formula holds no quotient of them.
    s.query_width = options.heads ? q[-1] : check.product(s.heads, s.key_size);
    s.result_width = options.heads && !options.kv_heads ? v[-1] : check.product(s.heads, s.value_size);
    place(check, s);
    return s;
  }

  template <class E>
  FLOPWISE_INLINE constexpr E head_size(Checker<E>& check, const E& width, const E& heads) const {
    if (!options.heads) return width;
    check.divisible(width, heads, "the width {0} is not divisible by {1} heads");
    return floor_div(width, heads);
  }

  template <class E>
  FLOPWISE_INLINE constexpr void place(Checker<E>& check, AttentionSizes<E>& s) const {
    const E earlier = options.cached ? E(*options.cached) : E(0);
    const E most = reach() ? E(*reach()) : E(1);
    if (!check.at_least(earlier, E(0), "the number of cached positions is {0}, but cannot be negative")) return;
    if (!check.that(!options.window || !options.chunk, "there is both a window and a chunk")) return;
    if (!check.positive(
            most, options.chunk ? "the chunk is {0}, but must be positive" : "the window is {0}, but must be positive"))
      return;
    if (options.cached && reach() && options.causal == Causal::bottom_right)
      check.at_least(s.new_keys, s.queries, "with {0} new keys, {1} queries would see keys that have left the cache");
    s.keys = check.sum(earlier, s.new_keys);
    // No position that the pair count works with is further from zero than this.
    check.sum(check.sum(s.keys, s.queries), most);
    s.first_position = options.causal == Causal::bottom_right ? s.keys - s.queries : earlier;
  }

  template <class E>
  static constexpr void check_mask(Checker<E>& check, const Shape<E>& mask, const AttentionSizes<E>& s) {
    Shape<E> scores = s.batch;
    for (const E& size : std::array{s.heads, s.queries, s.keys}) scores.push_back(size);
    if (!check.possible(scores) || !check.that(mask.rank() <= scores.rank(), "the mask has {0} axes but the scores {1}",
                                               mask.rank(), scores.rank()))
      return;
    for (int back = -mask.rank(); back < 0; ++back)
      check.equal(check.broadcast(scores[back], mask[back]), scores[back],
                  "the mask has size {0} where the scores have {1}");
  }
};

}  // namespace flopwise
