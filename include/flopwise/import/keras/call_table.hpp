#pragma once

#include <map>

#include "flopwise/import/keras/wiring.hpp"
#include "flopwise/import/lower/order.hpp"

namespace flopwise::detail::keras {

inline bool is_model(const Json& layer) { return member(member(layer, "config"), "layers").is_array(); }

inline std::string layer_name(const Json& layer) {
  const std::string outer = text_of(member(layer, "name"));
  return outer.empty() ? text_of(member(member(layer, "config"), "name")) : outer;
}

// The calls of a Functional model's layers, and the order in which they can run.
struct CallTable {
  struct Call {
    const Json* layer;
    const Json* inbound;  // null for an input
    std::map<Dim, const Json*> used_outputs{};
    Values results{};
  };
  struct Calls {
    std::size_t first;
    std::size_t count;
    bool nested;
    bool first_call_named = false;
  };

  std::vector<Call> calls;
  std::map<std::string, Calls> layers;
  std::vector<std::size_t> order;

  explicit CallTable(const Json& config) {
    for (const Json& layer : config.at("layers")) {
      const std::size_t first = calls.size();
      if (class_of(layer) == "InputLayer") calls.push_back({&layer, nullptr});
      for (const Json& inbound : member(layer, "inbound_nodes")) calls.push_back({&layer, &inbound});
      if (!layers.try_emplace(layer_name(layer), Calls{first, calls.size() - first, is_model(layer)}).second)
        fail_import("two layers are named " + in_quotes(layer_name(layer)));
    }
    Dependencies dependencies;
    each_reference(
        config, [] {}, [&](const Reference& r) { named(r).first_call_named |= r.call == 0 && r.declared == nullptr; });
    each_reference(
        config, [&] { dependencies.add_node(); },
        [&](const Reference& r) {
          calls[find(r)].used_outputs.try_emplace(r.output, r.declared);
          if (dependencies.size() > 0) dependencies.add_producer(find(r));
        });
    order = execution_order(dependencies, [&](std::size_t call) { return layer_name(*calls[call].layer); });
  }

  // In a bare reference, the calls of a nested model count from 1 if its own definition is call 0.
  std::size_t find(const Reference& reference) {
    const Calls& entry = named(reference);
    const Dim call =
        reference.call - (entry.nested && reference.declared == nullptr && !entry.first_call_named ? 1 : 0);
    if (call < 0 || static_cast<std::size_t>(call) >= entry.count || reference.output < 0)
      fail_import("layer " + in_quotes(reference.layer) + " has no call " + std::to_string(reference.call));
    return entry.first + static_cast<std::size_t>(call);
  }

 private:
  Calls& named(const Reference& reference) {
    const auto found = layers.find(reference.layer);
    if (found == layers.end())
      fail_import("the config refers to a layer " + in_quotes(reference.layer) + " that it lacks");
    return found->second;
  }

  void each_reference(const Json& config, const std::function<void()>& next_call,
                      const std::function<void(const Reference&)>& visit) {
    const Resolve note = [&](const Reference& reference) { return visit(reference), Json(); };
    resolved(config.at("output_layers"), true, note);
    for (const Call& call : calls) {
      next_call();
      if (call.inbound != nullptr) arguments_of(*call.inbound, note);
    }
  }
};

}  // namespace flopwise::detail::keras
