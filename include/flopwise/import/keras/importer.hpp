// Walks a Keras config, model by model and call by call.
#pragma once

#include <map>

#include "flopwise/import/keras/call_table.hpp"
#include "flopwise/import/keras/operations.hpp"
#include "flopwise/import/keras/sequence_layers.hpp"
#include "flopwise/import/lower/binding.hpp"

namespace flopwise::detail::keras {

class Importer {
 public:
  Importer(const Json& model, const ImportOptions& options)
      : model_(&model), options_(&options), lowering_(options.limits, {.step_names = StepNames::by_op}) {}

  Graph run() && {
    if (!is_model(*model_))
      fail_import(class_of(*model_).empty() ? "the file is JSON, but not a Keras model's config"
                                            : "the model " + in_quotes(class_of(*model_)) +
                                                  " is a subclass, whose config lists no layers" + advice);
    if (!options_->signature.empty()) fail_import("--signature is for SavedModels; this is a Keras config");
    const Values outputs =
        run_model(*model_, add_inputs(), {.frozen = member(model_->at("config"), "trainable") == false});
    for (const InputShape& cut : cuts_)
      if (!results_.contains(cut.name))
        fail_import("--input names " + in_quotes(cut.name) + ", which is no layer of the model");
    for (const std::string& name : options_->outputs) {
      if (!results_.contains(name))
        fail_import("--output names " + in_quotes(name) + ", which is no layer of the model");
      for (const Value& result : results_[name]) lowering_.mark_output(result, name);
    }
    if (options_->outputs.empty())
      for (const Value& result : outputs) lowering_.mark_output(result, labels_[Lowering::entered(result)]);
    Graph graph = std::move(lowering_).finish();
    graph.set_name(layer_name(*model_));
    return options_->outputs.empty() && cuts_.empty() ? graph : graph.pruned();
  }

 private:
  // Where a layer is called.
  struct Place {
    std::string path{};
    std::string identity{};  // tells apart the copies of one config
    bool frozen = false;
    int depth = 0;
  };

  static const Json& input_shape_of(const Json& layer) {
    for (const char* key : {"batch_shape", "batch_input_shape"})
      if (const Json& shape = member(layer.at("config"), key); !shape.is_null()) return shape;
    return member(member(layer, "build_config"), "input_shape");
  }

  Values add_inputs() {
    const Json& config = model_->at("config");
    std::vector<const Json*> layers;
    if (config.contains("input_layers")) {
      CallTable table(config);
      resolved(config.at("input_layers"), true,
               [&](const Reference& r) { return layers.push_back(table.calls[table.find(r)].layer), Json(); });
    } else {
      layers.push_back(&config.at("layers").at(0));
    }
    std::vector<DeclaredInput> declared;
    for (const Json* layer : layers) {
      declared.push_back({class_of(*layer) == "InputLayer" ? layer_name(*layer) : "input"});
      const Json& shape =
          input_shape_of(*layer).is_null() ? member(config, "build_input_shape") : input_shape_of(*layer);
      if (!shape.is_null()) declared.back().axes.emplace();
      for (const Dim size : sizes_of(shape)) declared.back().axes->push_back({size});
    }
    check_dim_names(declared, *options_);
    BoundInputs bound = bind_inputs(declared, *options_);
    for (std::string& note : bound.notes) lowering_.note(std::move(note));
    cuts_ = std::move(bound.interior);
    if (!bound.overruled && cuts_.empty() && !bound.shapes.empty() && !bound.shapes[0].empty())
      batch_ = bound.shapes[0][0];
    Values inputs;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      inputs.push_back(lowering_.input(declared[i].name, declared_spec(bound.shapes[i], layers[i]->at("config"))));
      labels_[Lowering::entered(inputs.back())] = declared[i].name;
    }
    return inputs;
  }

  // Floats follow each layer's own policy, so their type is not fixed.
  static TensorSpec<> declared_spec(const Dims& sizes, const Json& config) {
    TensorSpec<> spec(shape_from(sizes),
                      parse_element_type(policy_of(member(config, "dtype"))).value_or(ElementType::float32));
    spec.explicit_type = !is_float(spec.type);
    return spec;
  }

  Values run_model(const Json& model, Values inputs, const Place& place) {
    const Json& config = model.at("config");
    if (!config.contains("input_layers")) return run_sequential(config.at("layers"), std::move(inputs), place);
    CallTable table(config);
    std::size_t next = 0;
    resolved(config.at("input_layers"), true,
             [&](const Reference& r) { return table.calls[table.find(r)].results = {inputs.at(next++)}, Json(); });
    const Resolve tensor = [&](const Reference& r) {
      return tensors_.add(table.calls[table.find(r)].results.at(static_cast<std::size_t>(r.output)));
    };
    for (const std::size_t index : table.order)
      if (CallTable::Call& call = table.calls[index]; call.inbound != nullptr)
        call.results = run_layer(*call.layer, arguments_of(*call.inbound, tensor), place, call.used_outputs);
    return tensors_.in(resolved(config.at("output_layers"), true, tensor));
  }

  // The shape that the next layer was built for is the record of a layer's output.
  Values run_sequential(const Json& layers, Values x, const Place& place) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (class_of(layers.at(i)) == "InputLayer") continue;
      const Json record{{"shape", i + 1 < layers.size() ? input_shape_of(layers[i + 1]) : Json()}};
      x = run_layer(layers[i], {Json::array({tensors_.add(x)})}, place,
                    {{0, record["shape"].is_array() ? &record : nullptr}});
    }
    return x;
  }

  Values run_layer(const Json& layer, Arguments arguments, Place place, const std::map<Dim, const Json*>& used) {
    check_nesting(++place.depth, lowering_.limits());
    lowering_.spend_step();
    place.path += (place.path.empty() ? "" : "/") + layer_name(layer);
    const Json& shared = member(layer, "shared_object_id");
    place.identity = shared.is_null() ? place.identity + "/" + layer_name(layer) : shared.dump();
    lowering_.open_scope(place.path);
    place.frozen = place.frozen || member(layer.at("config"), "trainable") == false;
    Values results;
    if (const auto cut = std::ranges::find(cuts_, place.path, &InputShape::name); cut != cuts_.end())
      results = {lowering_.input(cut->name, shape_from(cut->shape))};
    else if (is_model(layer))
      results = run_model(layer, tensors_.in(arguments.args), place);
    else
      results = run_mapping(layer, std::move(arguments), place, used);
    for (const Value& result : results) labels_[Lowering::entered(result)] = place.path;
    return results_[place.path] = results;
  }

  Values run_mapping(const Json& layer, Arguments arguments, const Place& place,
                     const std::map<Dim, const Json*>& used) {
    const int use = ++uses_[place.path];
    LayerCall call{lowering_,
                   tensors_,
                   layer.at("config"),
                   class_of(layer),
                   std::move(arguments.args),
                   std::move(arguments.kwargs)};
    call.call_inner = [&, count = 0](const Json& inner, const Values& inputs) mutable {
      Place inside = place;
      inside.identity += "#" + std::to_string(count++);
      const Site outer = lowering_.site();
      Values results = run_layer(inner, {Json::array({tensors_.add(inputs)})}, inside, {});
      lowering_.site() = outer;
      return results;
    };
    lowering_.site() = {.name = place.path + (use > 1 ? ":" + std::to_string(use) : ""),
                        .source_op = call.kind,
                        .scope = place.path,
                        .frozen = place.frozen,
                        .weights = &weights_[place.identity]};
    const Values sources = tensors_.in(call.kwargs, tensors_.in(call.args));
    try {
      require_known(sources);
      return map_layer(layer, call);
    } catch (const Uncountable& obstacle) {
      return lowering_.uncounted(obstacle.what(), sources, declared_outputs(used));
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": " + error.what());
    } catch (const std::exception&) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": its config or arguments are malformed");
    }
  }

  static Values map_layer(const Json& layer, LayerCall& call) {
    static const Rules rules = [] {
      Rules all;
      for (const auto add : {add_activation_layers, add_core_layers, add_spatial_layers, add_sequence_layers}) add(all);
      return all;
    }();
    const std::string module = text_of(member(layer, "module"));
    const bool builtin =
        layer.contains("module") ? module.starts_with("keras") || module.starts_with("tf_keras") : true;
    const std::string policy = policy_of(call.option("dtype"));
    const bool mixed = policy.starts_with("mixed_");
    const auto type = parse_element_type(policy.substr(mixed ? 6 : 0));
    if (type && is_float(*type)) call.lowering.site().types = {mixed ? ElementType::float32 : *type, *type};
    if (call.kind == "TFOpLambda" || call.kind == "SlicingOpLambda")
      return operation(call, text_of(call.option("function")));
    if (builtin && is_operation(layer)) return operation(call, call.kind);
    const auto rule = rules.find(call.kind);
    if (!builtin || rule == rules.end())
      throw Uncountable((call.kind == "Lambda"
                             ? "a Lambda layer holds code, which is never run"
                             : "the layer " + in_quotes(call.kind) + " is a custom one, or has no mapping") +
                        advice);
    if (policy.find("_from_") != std::string::npos || (call.kind != "Dense" && !call.option("lora_rank").is_null()))
      throw Uncountable(std::string("a quantized or LoRA layer has no mapping") + advice);
    return rule->second(call);
  }

  // Keras 3 records the shape of each tensor where it is used, so counting can go on after an unknown layer.
  std::vector<std::optional<TensorSpec<>>> declared_outputs(const std::map<Dim, const Json*>& used) {
    constexpr Dim most_outputs = 1 << 16;
    std::vector<std::optional<TensorSpec<>>> specs(
        static_cast<std::size_t>(used.empty() ? 1 : minimum(used.rbegin()->first + 1, most_outputs)));
    for (const auto& [index, declared] : used) {
      if (declared == nullptr || !batch_ || index >= most_outputs) continue;
      Dims sizes = sizes_of(member(*declared, "shape"));
      if (!sizes.empty() && sizes[0] < 0) sizes[0] = *batch_;
      if (!Shape<>(sizes).possible()) continue;
      specs[static_cast<std::size_t>(index)] = declared_spec(sizes, *declared);
      lowering_.note(
          "after an uncounted layer, shapes are those that the config records, with the batch as their open axis");
    }
    return specs;
  }

  const Json* model_;
  const ImportOptions* options_;
  Lowering lowering_;
  TensorTable tensors_;
  std::vector<InputShape> cuts_;
  std::optional<Dim> batch_;  // set if the shapes that the config records hold
  std::map<std::string, LayerWeights> weights_;
  std::map<std::string, int> uses_;
  std::map<std::string, Values> results_;
  std::map<TensorId, std::string> labels_;
};

}  // namespace flopwise::detail::keras
