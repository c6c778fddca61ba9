#pragma once

#include <map>

#include "flopwise/import/keras/classes.hpp"
#include "flopwise/import/keras/records.hpp"
#include "flopwise/import/keras/wiring.hpp"
#include "flopwise/import/lower/order.hpp"

namespace flopwise::detail::keras {

// The calls of a Functional model's layers, and the order in which they can run.
struct CallTable {
  struct Call {
    const Json* layer;
    const Json* inbound;  // null for an input
    Records used_outputs{};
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
      if (!layers
               .try_emplace(layer_name(layer),
                            Calls{first, calls.size() - first, member(member(layer, "config"), "layers").is_array()})
               .second)
        fail_import("two layers are named " + in_quotes(layer_name(layer)));
    }
    Dependencies dependencies;
    std::size_t position = 0;
    each_reference(
        config, [] {}, [&](const Reference& r) { named(r).first_call_named |= r.call == 0 && r.declared == nullptr; });
    each_reference(
        config, [&] { dependencies.add_node(), position = 0; },
        [&](const Reference& r) {
          add_record(calls[find(r)].used_outputs, r.output, record_at(r, dependencies.size(), position++));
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
  // Keras 3 records each tensor where it is used. Keras 2 has only the shapes that a layer was built for, which are
  // those of its first argument if it is called once. `readers` counts the calls up to the one that reads the tensor.
  [[nodiscard]] Record record_at(const Reference& reference, std::size_t readers, std::size_t position) const {
    if (reference.declared != nullptr)
      return record_of(member(*reference.declared, "shape"), &member(*reference.declared, "dtype"));
    if (readers == 0) return {};
    const Json& layer = *calls[readers - 1].layer;
    const Json& built = untupled(member(member(layer, "build_config"), "input_shape"));
    if (member(layer, "inbound_nodes").size() != 1 || !built.is_array() || built.empty()) return {};
    // The first argument of a TensorFlow function may be a constant, or a list with constants.
    if (class_of(layer) == "TFOpLambda") {
      const Json& call = *calls[readers - 1].inbound;
      if (!is_reference(call) || call[0] != reference.layer) return {};
    }
    if (is_shape(built)) return position == 0 ? record_of(built) : Record{};
    return position < built.size() ? record_of(built[position]) : Record{};
  }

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
