// Which stored weight is which weight of a graph. Whatever the names, every stored byte is assigned exactly once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/hub/stored/stored_weights.hpp"

namespace flopwise::detail::hub {

/// Weights that only one of the checkpoint and the model has.
struct Unmatched {
  Count elements = 0;
  std::string example{};  ///< The name of the largest.
  Dim largest = 0;

  void add(const std::string& name, Dim count) {
    elements += count;
    if (count <= largest) return;
    largest = count;
    example = name;
  }
};

/// A stored weight that the model does not use.
struct Extra {
  const char* kind;
  StoredWeight weight;
};

struct Matching {
  WeightFormats formats{};
  std::vector<Extra> extras{};
  Unmatched only_stored{};
  Unmatched only_in_model{};
  bool opaque = false;  ///< Some elements could not be counted, so the two sides were not compared.
};

inline constexpr const char* unexplained = "other tensors";

/// In each layer, and then in the rest of the model, weights are matched by their roles, then by their sizes. What is
/// left shares its bytes in proportion to elements.
class Matcher {
 public:
  /// With `prediction_layers`, stored layers beyond the model's depth are those that predict further tokens.
  Matcher(const Graph& graph, std::vector<StoredWeight> stored, bool prediction_layers)
      : graph_(graph), wanted_(weights_of(graph)), stored_(std::move(stored)), prediction_layers_(prediction_layers) {
    result_.formats.resize(graph.tensors().size());
  }

  Matching run() && {
    std::map<std::pair<Side, Dim>, Pool> layers;
    Pool rest;
    for (const GraphWeight& weight : wanted_) {
      const Place& place = weight.place;
      (place.layer < 0 ? rest : layers[{place.side, place.layer}]).wanted.push_back(&weight);
      depth_ = std::max(depth_, place.layer + 1);
    }
    has_pooler_ = uses_pooler();
    const bool two_stacks = has_two_stacks(wanted_);
    for (const StoredWeight& weight : stored_) {
      const Place place = place_of_name(weight.name, two_stacks);
      const auto layer = layers.find({place.side, place.layer});
      if (const char* kind = known_extra(weight, place))
        result_.extras.push_back({kind, weight});
      else
        (layer != layers.end() ? layer->second : rest).stored.push_back({&weight, place});
    }
    for (auto& [key, pool] : layers) {
      match(pool);
      // The layer may be stored under a name that shows no number.
      if (pool.stored.empty())
        rest.wanted.insert(rest.wanted.end(), pool.wanted.begin(), pool.wanted.end());
      else
        share(pool);
    }
    match(rest);
    drop_absent_buffers(rest);
    share(rest);
    return std::move(result_);
  }

 private:
  struct Placed {
    const StoredWeight* weight;
    Place place;
  };
  using Wanted = std::vector<const GraphWeight*>;
  struct Pool {
    Wanted wanted;
    std::vector<Placed> stored;
  };

  // The layer before a classifier is BERT's pooler, unless the checkpoint has another for it.
  [[nodiscard]] bool uses_pooler() const {
    const auto has = [&](std::string_view role) {
      return std::ranges::any_of(wanted_, [&](const GraphWeight& weight) { return weight.place.roles == role; });
    };
    const auto is_transform = [](const StoredWeight& weight) {
      return place_of_name(weight.name, false).roles == "transform";
    };
    return has("pooler") || (has("transform") && std::ranges::none_of(stored_, is_transform));
  }

  [[nodiscard]] const char* known_extra(const StoredWeight& weight, const Place& place) const {
    if (is_in_tower(weight.name)) return "vision or audio tower";
    if (is_in_prediction_layer(weight.name) || (prediction_layers_ && place.layer >= depth_))
      return "layers that predict further tokens";
    // Early checkpoints of T5 have a table of position biases in their first cross-attention, which nothing reads.
    if (place.roles == "positions" && place.part == Part::cross_attention) return "masks and position constants";
    const bool in_pooler = weight.name.find("pooler.") != std::string::npos;
    if ((in_pooler && !has_pooler_) || weight.name.starts_with("cls.seq_relationship."))
      return "heads that this architecture does not use";
    if (weight.is_scale) return "scales of activations";
    return is_derived(weight.name) ? "masks and position constants" : nullptr;
  }

  static Count elements_of(const Wanted& wanted) {
    Count sum = 0;
    for (const GraphWeight* weight : wanted) sum += weight->shape.elements();
    return sum;
  }

  // Gives `wanted` its part of `source`, at the same bytes for each element, and returns the bytes given.
  Dim assign(const Wanted& wanted, const StoredWeight& source, Count source_elements) {
    Count elements = 0;
    Dim given = 0;
    for (const GraphWeight* weight : wanted) {
      elements += weight->shape.elements();
      const Dim so_far = (elements * source.bytes / source_elements).to_int64();
      result_.formats[weight->id] = source.format_for(weight->shape.elements(), so_far - given);
      given = so_far;
    }
    return given;
  }

  static bool may_hold(const Place& stored, const Place& wanted) {
    const auto set_apart = [](Part part) {
      return part == Part::cross_attention || part == Part::shared_experts || part == Part::routed_experts;
    };
    const bool same_part = stored.part == wanted.part || (!set_apart(stored.part) && !set_apart(wanted.part));
    return same_part && stored.bias == wanted.bias && (stored.layer < 0) == (wanted.layer < 0);
  }

  // The first choice among the weights in the tensor's roles that has as many elements.
  static Wanted by_role(const Placed& stored, const Wanted& open) {
    constexpr std::size_t most_candidates = 10;
    Wanted candidates;
    for (const std::string_view role : words_of(stored.place.roles))
      for (const GraphWeight* weight : open)
        if (weight->place.roles == role && may_hold(stored.place, weight->place) && candidates.size() < most_candidates)
          candidates.push_back(weight);
    for (unsigned choice = 1; choice < 1U << candidates.size(); ++choice) {
      Wanted chosen;
      for (std::size_t i = 0; i < candidates.size(); ++i)
        if ((choice >> i & 1U) != 0) chosen.push_back(candidates[i]);
      if (elements_of(chosen) == stored.weight->elements) return chosen;
    }
    return {};
  }

  static Wanted by_size(const Placed& stored, const Wanted& open, bool as_bias) {
    for (const GraphWeight* weight : open)
      if (weight->shape.elements() == stored.weight->elements && (!as_bias || weight->place.bias == stored.place.bias))
        return {weight};
    return {};
  }

  void match(Pool& pool) {
    const auto pass = [&](auto find) {
      std::erase_if(pool.stored, [&](const Placed& stored) {
        const Wanted found = stored.weight->opaque ? Wanted{} : find(stored);
        if (found.empty()) return false;
        assign(found, *stored.weight, stored.weight->elements);
        std::erase_if(pool.wanted, [&](const GraphWeight* weight) { return result_.formats[weight->id].has_value(); });
        return true;
      });
    };
    pass([&](const Placed& stored) { return by_role(stored, pool.wanted); });
    pass([&](const Placed& stored) { return by_size(stored, pool.wanted, true); });
    pass([&](const Placed& stored) { return by_size(stored, pool.wanted, false); });
    std::erase_if(pool.stored, [&](const Placed& stored) {
      const bool copy = is_copy(stored);
      if (copy) result_.extras.push_back({"copies of the tied embedding", *stored.weight});
      return copy;
    });
  }

  // A buffer that a checkpoint leaves out, such as BART's bias on the logits, is zeros and takes no bytes.
  void drop_absent_buffers(Pool& pool) {
    std::erase_if(pool.wanted, [&](const GraphWeight* weight) {
      const GraphTensor& tensor = graph_.tensor(weight->id);
      if (tensor.role != Role::buffer || !weight->place.bias) return false;
      result_.formats[weight->id] = WeightFormat{tensor.spec.type, {"not stored", 0, 1}};
      return true;
    });
  }

  [[nodiscard]] bool is_copy(const Placed& stored) const {
    if (stored.place.layer >= 0 || !has_word("embedding head", stored.place.roles)) return false;
    const auto table =
        std::ranges::find_if(wanted_, [](const GraphWeight& weight) { return weight.place.roles == "embedding"; });
    return table != wanted_.end() && result_.formats[table->id] && table->shape.elements() == stored.weight->elements;
  }

  void share(const Pool& pool) {
    const Count needed = elements_of(pool.wanted);
    StoredWeight sum{.name = unexplained};
    Dim largest = 0;
    for (const auto& [weight, place] : pool.stored) {
      sum.elements += weight->elements;
      sum.bytes += weight->bytes;
      sum.opaque = sum.opaque || weight->opaque;
      if (weight->bytes <= largest) continue;
      largest = weight->bytes;
      sum.type = weight->type;
      sum.format = weight->format;
    }
    if (sum.opaque && needed > 0) {
      result_.opaque = true;
      sum.type = Count(sum.bytes) * 8 < needed * 6 ? ElementType::int4 : ElementType::int8;
      sum.format = "packed";
      assign(pool.wanted, sum, needed);
      return;
    }
    if (needed != sum.elements) {
      for (const auto& [weight, place] : pool.stored) result_.only_stored.add(weight->name, weight->elements);
      for (const GraphWeight* weight : pool.wanted)
        result_.only_in_model.add(graph_.tensor(weight->id).name, weight->shape.elements());
    }
    if (needed == 0) {
      for (const auto& [weight, place] : pool.stored) result_.extras.push_back({unexplained, *weight});
    } else if (sum.elements > 0) {
      sum.bytes -= assign(pool.wanted, sum, sum.elements);
      if (needed >= sum.elements) return;
      sum.elements -= needed.to_int64();
      result_.extras.push_back({unexplained, sum});
    }
  }

  const Graph& graph_;
  std::vector<GraphWeight> wanted_;
  std::vector<StoredWeight> stored_;
  bool prediction_layers_;
  Dim depth_ = 0;
  bool has_pooler_ = false;
  Matching result_;
};

}  // namespace flopwise::detail::hub
