// Walks a Keras config, model by model and call by call.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/keras/expansion.hpp"
#include "flopwise/import/keras/layer_table.hpp"
#include "flopwise/import/keras/model_inputs.hpp"
#include "flopwise/import/keras/sharing.hpp"
#include "flopwise/import/keras/value_settings.hpp"
#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/lower/given_values.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"

namespace flopwise::detail::keras {

class Importer {
 public:
  Importer(const Json& model, const ImportOptions& options, BatchCheck& batch_check)
      : model_(&model),
        options_(&options),
        batch_check_(&batch_check),
        sharing_(model),
        lowering_(options, {.step_names = StepNames::by_op}) {}

  Graph run() && {
    const Json& layers = member(member(*model_, "config"), "layers");
    if (!layers.is_array() || (!layers.empty() && !layers[0].is_object()))
      fail_import(class_of(*model_).empty() ? "the file is JSON, but not a Keras model's config"
                                            : "the model " + in_quotes(class_of(*model_)) +
                                                  " is a subclass, whose config lists no layers" + advice);
    if (!options_->signature.empty()) fail_import("--signature is for SavedModels; this is a Keras config");
    check_expansion(*model_, options_->limits);
    origin_ = origin_of(*model_);
    name_ = layer_name(*model_);
    const Values outputs =
        run_model(*model_, add_inputs(), {.frozen = is_frozen(model_->at("config"), false, origin_)}, {});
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
    if (quantized_ && plain_attention_)
      lowering_.note(
          "model.quantize leaves no mark in the config of an attention layer, so one whose own dtype is "
          "not quantized is counted in floats, as Keras would rebuild it");
    if (!sharing_.doubtful().empty())
      lowering_.note("the layer " + in_quotes(sharing_.doubtful().front()) +
                     " is shared, and the config does not tell all its copies; params may count it more than once");
    if (!missing_.empty()) lowering_.note(missing_shapes_note(missing_));
    Graph graph = std::move(lowering_).finish();
    graph.set_name(name_);
    return options_->outputs.empty() && !is_cut_ ? graph : graph.pruned();
  }

 private:
  // Where a layer is called.
  struct Place {
    std::string path{};
    std::string identity{};  // tells apart the copies of one config
    bool frozen = false;
    bool wrapped = false;   // whether it is inside a layer, as opposed to models alone
    bool training = false;  // whether a call around it says `training=True`
    int depth = 0;
  };

  // Of the sizes that the inputs' open first axes were given; -1 if there is none.
  static Dim smallest_batch(const std::vector<DeclaredInput>& declared, const std::vector<Dims>& shapes) {
    Dim batch = -1;
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const auto& axes = declared[i].axes;
      if (!shapes[i].empty() && (!axes || axes->front().size < 0) && (batch < 0 || shapes[i][0] < batch))
        batch = shapes[i][0];
    }
    return batch;
  }

  Values add_inputs() {
    const Json& config = model_->at("config");
    const std::vector<const Json*> layers = input_layers(*model_);
    std::vector<DeclaredInput> declared;
    for (const Json* layer : layers) {
      declared.push_back({class_of(*layer) == "InputLayer" ? layer_name(*layer) : "input"});
      // A Sequential model may begin with a nested model, whose own first layer then has the shape.
      while (input_shape_of(*layer).is_null() && is_model(*layer)) layer = input_layers(*layer).at(0);
      const Json& shape =
          input_shape_of(*layer).is_null() ? member(config, "build_input_shape") : input_shape_of(*layer);
      if (!shape.is_null()) declared.back().axes.emplace();
      for (const Dim size : sizes_of(shape)) declared.back().axes->push_back({size});
    }
    check_dim_names(declared, *options_);
    std::vector<std::string> names;
    for (const DeclaredInput& input : declared) names.push_back(input.name);
    check_value_names(names, *options_);
    BoundInputs bound = bind_inputs(declared, *options_);
    batch_check_->change = bound.batch_change;
    for (std::string& note : bound.notes) lowering_.note(std::move(note));
    cuts_ = std::move(bound.interior);
    if (!bound.overruled) batch_ = smallest_batch(declared, bound.shapes);
    Values inputs;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const TensorSpec<> spec = declared_spec(bound.shapes[i], member(layers[i]->at("config"), "dtype"));
      inputs.push_back(model_input(lowering_, declared[i].name, spec, *options_));
      labels_[Lowering::entered(inputs.back())] =
          results_.try_emplace(declared[i].name, Values{inputs.back()}).first->first;
    }
    return inputs;
  }

  // What a model's input layer passes on. The layers after it are counted on dense tensors of real numbers.
  Value through_input(const Json& layer, const Value& x, const Place& place) {
    if (!x || class_of(layer) != "InputLayer") return x;
    const Json& config = layer.at("config");
    const std::string path = place.path + (place.path.empty() ? "" : "/") + layer_name(layer);
    lowering_.site() = {.name = path, .source_op = "InputLayer", .scope = place.path};
    if (const Json& dtype = member(config, "dtype"); policy_of(dtype).starts_with("complex"))
      return lowering_.uncounted(unknown_key("dtype", dtype), {x}, {std::nullopt})[0];
    Value y = conformed(x, layer);
    try {
      const Settings settings({"sparse ragged", "batch_shape optional input_dtype"}, config, no_json(), no_json());
      if (settings.flag("sparse", false) || settings.flag("ragged", false))
        lowering_.note("the sparse or ragged input " + in_quotes(path) + " is counted as a dense one");
    } catch (const Uncountable& obstacle) {
      return listed(obstacle.what(), {y})[0];
    }
    return y;
  }

  // Lists the site as uncounted, and lets counting go on from these tensors.
  Values listed(const std::string& reason, const Values& results) {
    std::vector<std::optional<TensorSpec<>>> specs;
    for (const Value& result : results) specs.push_back(result.facts().spec);
    return lowering_.uncounted(reason, results, specs);
  }

  // `used` is what the model around this one records of its outputs.
  Values run_model(const Json& model, Values inputs, const Place& place, const Records& used) {
    const Json& config = model.at("config");
    if (!is_stock_model(model))
      lowering_.note("the model " + in_quotes(class_of(model)) +
                     " is a subclass; it is counted by the layers that it lists, without any `call` of its own");
    Values outputs = is_functional(model) ? run_functional(config, inputs, place, used)
                                          : run_sequential(config.at("layers"), std::move(inputs), place, used);
    try {
      const Settings settings({{}, "layers input_layers output_layers build_input_shape"}, config, no_json(),
                              no_json());
    } catch (const Uncountable& obstacle) {
      const std::string kind = class_of(model);
      lowering_.site() = {.name = place.path.empty() ? name_ : place.path, .source_op = kind, .scope = place.path};
      return listed(obstacle.what(), outputs);
    }
    return outputs;
  }

  Values run_functional(const Json& config, const Values& inputs, const Place& place, const Records& used) {
    CallTable table(config);
    std::size_t next = 0;
    resolved(config.at("input_layers"), true, [&](const Reference& r) {
      if (next == inputs.size()) fail_import("the model " + in_quotes(place.path) + " is called with too few inputs");
      CallTable::Call& call = table.calls[table.find(r)];
      return call.results = {through_input(*call.layer, inputs[next++], place)}, Json();
    });
    Dim output = 0;
    resolved(config.at("output_layers"), true, [&](const Reference& r) {
      if (const auto found = used.find(output++); found != used.end())
        add_record(table.calls[table.find(r)].used_outputs, r.output, found->second);
      return Json();
    });
    const Resolve tensor = [&](const Reference& r) {
      return tensors_.add(table.calls[table.find(r)].results.at(static_cast<std::size_t>(r.output)));
    };
    for (const std::size_t index : table.order)
      if (CallTable::Call& call = table.calls[index]; call.inbound != nullptr)
        call.results = run_layer(*call.layer, arguments_of(*call.inbound, tensor), place, call.used_outputs);
    return tensors_.in(resolved(config.at("output_layers"), true, tensor));
  }

  // The shape that the next layer was built for is the record of a layer's output.
  Values run_sequential(const Json& layers, Values x, const Place& place, const Records& used) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (class_of(layers.at(i)) == "InputLayer")
        x.at(0) = through_input(layers[i], x.at(0), place);
      else
        x = run_layer(layers[i], {Json::array({tensors_.add(x)})}, place,
                      i + 1 < layers.size() ? Records{{0, record_of(input_shape_of(layers[i + 1]))}} : used);
    }
    return x;
  }

  Values run_layer(const Json& layer, const Arguments& arguments, Place place, const Records& used) {
    check_nesting(++place.depth, lowering_.limits());
    lowering_.spend_step();
    // Old versions of Keras save no name for a Sequential model.
    const std::string given = layer_name(layer), name = given.empty() ? class_of(layer) : given;
    place.path += (place.path.empty() ? "" : "/") + name;
    const std::string shared = sharing_.id_of(layer);
    place.identity = shared.empty() ? place.identity + "/" + name : shared;
    lowering_.open_scope(place.path);
    const Json& config = layer.at("config");
    place.frozen = is_frozen(config, place.frozen && (place.wrapped || !config.contains("trainable")), origin_);
    // A given shape cuts the model there, unless it is one that could not be known otherwise.
    const auto given_shape = std::ranges::find(cuts_, place.path, &InputShape::name);
    const bool is_given = given_shape != cuts_.end();
    Values results;
    if (is_given && (has_mapping(layer, origin_) || recorded_specs(used, batch_)[0])) {
      results = {lowering_.input(place.path, shape_from(given_shape->shape))};
      is_cut_ = true;
      batch_.reset();
    } else if (is_model(layer)) {
      results = run_nested(layer, arguments, place, used);
    } else if (is_given) {
      const Json shape = given_shape->shape;
      Records supplied = used;
      supplied[0] = {&shape, nullptr, true};
      results = run_mapping(layer, arguments, place, supplied);
    } else {
      results = run_mapping(layer, arguments, place, used);
      if (results.size() == 1 && !results[0].known() && !has_mapping(layer, origin_))
        unknown_shapes_[Lowering::entered(results[0])] = missing_shape(place.path, used);
    }
    const std::string& label = results_.insert_or_assign(place.path, results).first->first;
    for (const Value& result : results) labels_[Lowering::entered(result)] = label;
    return results;
  }

  // Keras 3 saves the default `training=False` with each call, and overrides it with that of the call around it.
  [[nodiscard]] bool is_training(const Settings& settings, const Place& place) const {
    return settings.flag("training", place.training) || (place.training && origin_.keras3);
  }

  Values run_nested(const Json& model, const Arguments& arguments, Place place, const Records& used) {
    Values inputs;
    try {
      const Settings settings({}, no_json(), arguments.args, arguments.kwargs);
      place.training = is_training(settings, place);
      inputs = matched_inputs(model, input_layers(model), settings.argument(0), tensors_);
    } catch (const Uncountable& obstacle) {
      const std::string kind = class_of(model);
      lowering_.site() = {.name = place.path, .source_op = kind, .scope = place.path};
      return give_up(obstacle, model, tensors_.in(arguments.kwargs, tensors_.in(arguments.args)), used);
    }
    return run_model(model, std::move(inputs), place, used);
  }

  Values run_mapping(const Json& layer, const Arguments& arguments, const Place& place, const Records& used) {
    const int use = ++uses_[place.path];
    // The check for a batch that is built into the file looks for reshapes by this name.
    const std::string kind = member(layer.at("config"), "function") == "reshape" ? "Reshape" : class_of(layer);
    lowering_.site() = {.name = place.path + (use > 1 ? ":" + std::to_string(use) : ""),
                        .source_op = kind,
                        .scope = place.path,
                        .frozen = place.frozen || origin_.all_frozen,
                        .weights = &weights_[place.identity]};
    const Values sources = tensors_.in(arguments.kwargs, tensors_.in(arguments.args));
    for (const Value& source : sources)
      if (auto wanted = unknown_shapes_.extract(Lowering::entered(source)))
        missing_.push_back(std::move(wanted.mapped()));
    try {
      require_known(sources);
      Values results = map_layer(layer, arguments, place);
      // The result of a layer that wraps an uncounted one may be on record all the same.
      if (!std::ranges::all_of(results, &Value::known) && recorded_specs(used, batch_)[0])
        return give_up(Uncountable("it wraps a layer that is not counted"), layer, results, used);
      return results;
    } catch (const Uncountable& obstacle) {
      return give_up(obstacle, layer, sources, used);
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": " + error.what());
    } catch (const std::exception&) {
      fail_import("layer " + in_quotes(layer_name(layer)) + ": its config or arguments are malformed");
    }
  }

  Values map_layer(const Json& layer, const Arguments& arguments, const Place& place) {
    Match match = match_of(layer, origin_);
    const Json& config = layer.at("config");
    Json without_policy;
    if (match.flavor == Flavor::tensorflow) (without_policy = config).erase("dtype");
    const Settings settings(match.rule.keys, without_policy.is_null() ? config : without_policy, arguments.args,
                            arguments.kwargs);
    LayerCall call{settings,
                   lowering_,
                   tensors_,
                   config,
                   origin_,
                   std::move(match.kind),
                   match.flavor,
                   name_ + "/" + place.path,
                   is_training(settings, place)};
    call.call_inner = [&, count = 0](const Json& inner, const Values& inputs) mutable {
      Place inside = place;
      inside.identity += "#" + std::to_string(count++);
      inside.wrapped = true;
      inside.training = call.training;
      const Site outer = lowering_.site();
      Values results = run_layer(inner, {Json::array({tensors_.add(inputs)})}, inside, {});
      lowering_.site() = outer;
      return results;
    };
    call.batch_repair = batch_check_->repair;
    const Policy policy = call.policy();
    lowering_.site().types = call.flavor == Flavor::qkeras ? qkeras_types(config, policy.types) : policy.types;
    if (call.flavor == Flavor::qkeras) lowering_.note(qkeras_note);
    quantized_ = quantized_ || !policy.mode.empty();
    plain_attention_ = plain_attention_ || ((config.contains("key_dim") || config.contains("head_dim")) &&
                                            call.policy("query").mode.empty());
    lowering_.site().stands_in = has_settings_without_effect(settings, call.kind, place.wrapped);
    const Values results = match.rule.map(call);
    if (const auto reason = call.passed_over()) call.leave_out(*reason);
    return call.left_out ? listed(*call.left_out, results) : results;
  }

  // Lists a layer as uncounted. Its results have the shapes that the config records, or else those that the mapping
  // worked out or a Lambda layer declares.
  Values give_up(const Uncountable& obstacle, const Json& layer, const Values& sources, const Records& used) {
    std::vector<std::optional<TensorSpec<>>> specs =
        recorded_specs(used, batch_ && selects_by_data(layer) ? -1 : batch_);
    const bool supplied = !used.empty() && used.begin()->second.supplied;
    if (!supplied && std::ranges::any_of(specs, [](const auto& spec) { return spec.has_value(); }))
      lowering_.note(
          "after an uncounted layer, shapes are those that the config records, with the batch as their open axis");
    if (!specs[0] && !obstacle.outputs.empty()) specs[0] = obstacle.outputs[0];
    const Json& declared = member(member(layer, "config"), "output_shape");
    if (!specs[0] && batch_ && class_of(layer) == "Lambda" && is_shape(declared) && !sources.empty() &&
        is_tensor(sources[0])) {
      const Dims sizes = joined({part(sources[0].dims(), 0, 1), sizes_of(declared)});
      if (Shape<>(sizes).possible()) specs[0] = declared_spec(sizes, no_json());
      if (specs[0]) lowering_.note("the result of a Lambda layer has the shape that its 'output_shape' declares");
    }
    return lowering_.uncounted(obstacle.what(), sources, specs);
  }

  const Json* model_;
  const ImportOptions* options_;
  BatchCheck* batch_check_;
  Sharing sharing_;
  Lowering lowering_;
  Origin origin_;
  std::string name_;
  TensorTable tensors_;
  std::vector<InputShape> cuts_;
  std::optional<Dim> batch_;  // set if the shapes that the config records hold
  bool is_cut_ = false;
  bool quantized_ = false;
  bool plain_attention_ = false;
  std::map<std::string, LayerWeights> weights_;
  std::map<std::string, int> uses_;
  std::map<TensorId, MissingShape> unknown_shapes_;  // the results of layers without a mapping
  std::vector<MissingShape> missing_;                // those of them that another layer reads
  std::map<std::string, Values> results_;
  std::map<TensorId, std::string_view> labels_;  // keys of `results_`
};

}  // namespace flopwise::detail::keras
