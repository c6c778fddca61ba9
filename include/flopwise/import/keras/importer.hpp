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
  Importer(const Json& model, const ImportOptions& options) : model_(&model), options_(&options) {}

  Graph run() && {
    if (!is_model(*model_))
      fail_import(class_of(*model_).empty() ? "the file is JSON, but not a Keras model's config"
                                            : "the model " + in_quotes(class_of(*model_)) +
                                                  " is a subclass, whose config lists no layers" + advice);
    if (!options_->signature.empty()) fail_import("--signature is for SavedModels; this is a Keras config");
    const Tensors outputs =
        run_model(*model_, add_inputs(), {.frozen = member(model_->at("config"), "trainable") == false});
    for (const InputShape& cut : cuts_)
      if (!results_.contains(cut.name))
        fail_import("--input names " + in_quotes(cut.name) + ", which is no layer of the model");
    for (const std::string& name : options_->outputs) {
      if (!results_.contains(name))
        fail_import("--output names " + in_quotes(name) + ", which is no layer of the model");
      for (const TensorId id : results_[name]) builder_.add_output(name, id);
    }
    if (options_->outputs.empty())
      for (const TensorId id : outputs) builder_.add_output(labels_[id], id);
    Graph graph = std::move(builder_).finish();
    graph.set_name(layer_name(*model_));
    return options_->outputs.empty() && cuts_.empty() ? graph : graph.pruned();
  }

 private:
  // Where a layer is called.
  struct Place {
    std::string path{};
    std::string identity{};  // tells apart the copies of one config
    ScopeId scope = 0;
    bool frozen = false;
    int depth = 0;
  };

  static const Json& input_shape_of(const Json& layer) {
    for (const char* key : {"batch_shape", "batch_input_shape"})
      if (const Json& shape = member(layer.at("config"), key); !shape.is_null()) return shape;
    return member(member(layer, "build_config"), "input_shape");
  }

  Tensors add_inputs() {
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
    for (std::string& note : bound.notes) builder_.add_note(std::move(note));
    cuts_ = std::move(bound.interior);
    if (!bound.overruled && cuts_.empty() && !bound.shapes.empty() && !bound.shapes[0].empty())
      batch_ = bound.shapes[0][0];
    Tensors inputs;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      inputs.push_back(builder_.add_input(declared[i].name, spec_of(bound.shapes[i], layers[i]->at("config"))));
      labels_[inputs.back()] = declared[i].name;
    }
    return inputs;
  }

  // Floats follow each layer's own policy, so their type is not fixed.
  static TensorSpec<> spec_of(const Dims& sizes, const Json& config) {
    TensorSpec<> spec(Shape<>(sizes),
                      parse_element_type(policy_of(member(config, "dtype"))).value_or(ElementType::float32));
    spec.explicit_type = !is_float(spec.type);
    return spec;
  }

  Tensors run_model(const Json& model, Tensors inputs, const Place& place) {
    const Json& config = model.at("config");
    if (!config.contains("input_layers")) return run_sequential(config.at("layers"), std::move(inputs), place);
    CallTable table(config);
    std::size_t next = 0;
    resolved(config.at("input_layers"), true,
             [&](const Reference& r) { return table.calls[table.find(r)].results = {inputs.at(next++)}, Json(); });
    const Resolve tensor = [&](const Reference& r) {
      return tensor_value(table.calls[table.find(r)].results.at(static_cast<std::size_t>(r.output)));
    };
    for (const std::size_t index : table.order)
      if (CallTable::Call& call = table.calls[index]; call.inbound != nullptr)
        call.results = run_layer(*call.layer, arguments_of(*call.inbound, tensor), place, call.used_outputs);
    return tensors_in(resolved(config.at("output_layers"), true, tensor));
  }

  // The shape that the next layer was built for is the record of a layer's output.
  Tensors run_sequential(const Json& layers, Tensors x, const Place& place) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (class_of(layers.at(i)) == "InputLayer") continue;
      const Json record{{"shape", i + 1 < layers.size() ? input_shape_of(layers[i + 1]) : Json()}};
      x = run_layer(layers[i], {Json::array({as_json(x)})}, place,
                    {{0, record["shape"].is_array() ? &record : nullptr}});
    }
    return x;
  }

  static Json as_json(const Tensors& ids) {
    Json list = Json::array();
    for (const TensorId id : ids) list.push_back(tensor_value(id));
    return list;
  }

  Tensors run_layer(const Json& layer, Arguments arguments, Place place, const std::map<Dim, const Json*>& used) {
    if (++place.depth > options_->limits.nesting)
      fail_import("models nest deeper than the limit of " + std::to_string(options_->limits.nesting));
    if (++layer_calls_ > options_->limits.nodes)
      fail_import("the model has more nodes than the limit of " + std::to_string(options_->limits.nodes));
    place.path += (place.path.empty() ? "" : "/") + layer_name(layer);
    const Json& shared = member(layer, "shared_object_id");
    place.identity = shared.is_null() ? place.identity + "/" + layer_name(layer) : shared.dump();
    place.scope = builder_.scope(layer_name(layer), place.scope);
    place.frozen = place.frozen || member(layer.at("config"), "trainable") == false;
    Tensors results;
    if (const auto cut = std::ranges::find(cuts_, place.path, &InputShape::name); cut != cuts_.end())
      results = {builder_.add_input(cut->name, Shape<>(cut->shape))};
    else if (is_model(layer))
      results = run_model(layer, tensors_in(arguments.args), place);
    else
      results = run_mapping(layer, std::move(arguments), place, used);
    for (const TensorId id : results) labels_[id] = place.path;
    return results_[place.path] = results;
  }

  Tensors run_mapping(const Json& layer, Arguments arguments, const Place& place,
                      const std::map<Dim, const Json*>& used) {
    const int use = ++uses_[place.path];
    LayerCall call{&builder_,
                   &layer.at("config"),
                   class_of(layer),
                   place.path + (use > 1 ? ":" + std::to_string(use) : ""),
                   std::move(arguments.args),
                   std::move(arguments.kwargs),
                   {.scope = place.scope, .source_op = class_of(layer), .frozen = place.frozen},
                   &logs_[place.identity]};
    call.call_inner = [&, count = 0](const Json& inner, Json args) mutable {
      Place inside = place;
      inside.identity += "#" + std::to_string(count++);
      return run_layer(inner, {std::move(args)}, inside, {});
    };
    Tensors sources = tensors_in(call.args);
    collect_tensors(call.kwargs, sources);
    try {
      for (const TensorId id : sources)
        if (!builder_.graph().tensor(id).known) throw Unsupported{"the shape of its input is not known"};
      return map_layer(layer, call);
    } catch (const Unsupported& unsupported) {
      call.info.name = call.name;
      return builder_.graph()
          .nodes()[builder_.add_uncounted(unsupported.reason, sources, declared_outputs(used), call.info)]
          .outputs;
    } catch (const Error& error) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": " + error.what());
    } catch (const std::exception&) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": its config or arguments are malformed");
    }
  }

  static Tensors map_layer(const Json& layer, LayerCall& call) {
    static const Mappings mappings = [] {
      Mappings all;
      for (const auto add : {add_activation_layers, add_core_layers, add_spatial_layers<1>, add_spatial_layers<2>,
                             add_spatial_layers<3>, add_sequence_layers})
        add(all);
      return all;
    }();
    const std::string module = text_of(member(layer, "module"));
    const bool builtin =
        layer.contains("module") ? module.starts_with("keras") || module.starts_with("tf_keras") : true;
    const std::string policy = policy_of(call.option("dtype"));
    const bool mixed = policy.starts_with("mixed_");
    const auto type = parse_element_type(policy.substr(mixed ? 6 : 0));
    if (type && is_float(*type)) call.info.types = {mixed ? ElementType::float32 : *type, *type};
    if (call.kind == "TFOpLambda" || call.kind == "SlicingOpLambda")
      return operation(call, text_of(call.option("function")));
    if (builtin && is_operation(layer)) return operation(call, call.kind);
    const auto mapping = mappings.find(call.kind);
    if (!builtin || mapping == mappings.end())
      throw Unsupported{(call.kind == "Lambda"
                             ? "a Lambda layer holds code, which is never run"
                             : "the layer " + in_quotes(call.kind) + " is a custom one, or has no mapping") +
                        advice};
    if (policy.find("_from_") != std::string::npos || (call.kind != "Dense" && !call.option("lora_rank").is_null()))
      throw Unsupported{std::string("a quantized or LoRA layer has no mapping") + advice};
    return mapping->second(call);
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
      specs[static_cast<std::size_t>(index)] = spec_of(sizes, *declared);
      builder_.add_note(
          "after an uncounted layer, shapes are those that the config records, with the batch as their open axis");
    }
    return specs;
  }

  const Json* model_;
  const ImportOptions* options_;
  GraphBuilder builder_;
  std::vector<InputShape> cuts_;
  std::optional<Dim> batch_;  // set if the shapes that the config records hold
  std::map<std::string, WeightLog> logs_;
  std::map<std::string, int> uses_;
  std::map<std::string, Tensors> results_;
  std::map<TensorId, std::string> labels_;
  std::size_t layer_calls_ = 0;
};

}  // namespace flopwise::detail::keras
