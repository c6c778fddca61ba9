// From a TensorFlow file's nodes to a Graph: chooses what to count, feeds it, and runs it on shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/given_values.hpp"
#include "flopwise/import/tensorflow/boundary.hpp"
#include "flopwise/import/tensorflow/interpreter.hpp"
#include "flopwise/import/tensorflow/trial_steps.hpp"
#include "flopwise/import/tensorflow/variables.hpp"

namespace flopwise::detail::tf {

class Importer {
 public:
  Importer(ModelFile file, ImportOptions options, BatchCheck& batch)
      : file_(std::move(file)),
        options_(std::move(options)),
        body_(graph_body(std::move(file_.nodes))),
        lowering_(options_, {.step_names = StepNames::same, .traced = true}),
        batch_(batch),
        premises_{.repair = batch.repair} {
    lowering_.weight_facts().layer_ops = layer_ops;
  }

  Graph run() && {
    const std::vector<bool> untrained = untrained_variables(file_, body_);
    select();
    const Schedule schedule = make_schedule(body_, needed_, options_.limits);
    Activation top(lowering_, body_, schedule);
    top.setup = &setup_;
    feed(top);
    const Values variables = declare_variables(top, untrained);
    premises_.frozen = untrained.empty() || std::ranges::none_of(body_.steps, may_be_weight);
    Interpreter interpreter(file_, lowering_, premises_, open_shapes_);
    move_to({}, {});
    interpreter.run(top);
    for (const std::string& name : open_shapes_.unmet())
      lowering_.note("input " + in_quotes(tensor_name(body_, named_tensor(body_, {}, name, "--input"))) +
                     " does not feed what is counted");
    name_outputs(top);
    charge_unread(variables);
    if (!open_shapes_.missing().empty()) lowering_.note(missing_shapes_note(open_shapes_.missing()));
    if (interpreter.has_frozen_weights())
      lowering_.note(
          "a frozen graph does not tell trained weights from other constants: params counts those that reach "
          "arithmetic on activations");
    if (untrained.empty() && std::ranges::any_of(variables, is_parameter))
      lowering_.note("the file does not say which variables are trained: params counts all that may be");
    Graph graph = std::move(lowering_).finish();
    graph.set_facts({.holds_gradients = std::ranges::any_of(graph.nodes(), is_gradient)});
    return graph;
  }

 private:
  // `tf.gradients` and a gradient tape each put their nodes in a scope of their own.
  static bool is_gradient(const Node& node) {
    const std::string path = '/' + node.name;
    return !node.setup && node.cost.macs != 0 &&
           (path.find("/gradients/") != std::string::npos || path.find("/gradient_tape/") != std::string::npos);
  }

  // The ops whose constants are a layer's weights, even where such a node is left uncounted.
  static constexpr std::string_view layer_ops[] = {
      "Conv2D",  "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "MatMul", "BatchMatMulV2",
      "BiasAdd", "Einsum"};

  // A frozen graph may keep a step counter or a rate as a variable.
  static bool may_be_weight(const Step& step) {
    const auto type = element_type(step.def.data_type("dtype", dt_float));
    return is_variable_op(step.def.op) && (!type || holds_weights(*type)) && step.def.shape("shape") != Dims{};
  }
  static bool is_parameter(const Value& variable) { return variable.facts().stored->role == Role::parameter; }

  void move_to(std::string name, std::string_view op) {
    lowering_.site() = {.name = std::move(name), .source_op = op, .mark = profiler_mark(true)};
  }

  // Settles the outputs, the cuts, and with them the steps to run.
  void select() {
    const std::string_view signature = choose_signature(file_, options_).value_or("");
    const std::vector<Entry> given = signature_tensors(signature, 2);
    for (const std::string& name : options_.outputs) outputs_.push_back(named_tensor(body_, given, name, "--output"));
    if (options_.outputs.empty())
      for (const Entry& entry : given)
        outputs_.push_back(named_tensor(body_, {}, entry.value, "the signature's output"));
    whole_ = outputs_.empty();
    if (whole_) {
      setup_ = setup_steps(file_, body_);
      set_trial_steps_apart();
      for (const std::size_t step : sinks(body_)) {
        outputs_.push_back({step, 0});
        if (is_left_by_freezing(body_.steps[step])) setup_[step] = true;
      }
    }
    for (const Port port : outputs_) output_names_.push_back(tensor_name(body_, port));

    const std::vector<Entry> keys = signature_tensors(signature, 1);
    name_values(keys);
    defaults_ = drop_defaults(body_, options_);
    for (InputShape& input : options_.inputs) {
      if (input.name.empty()) continue;
      if (std::ranges::count(keys, input.name, &Entry::key) == 0 && !find_tensor(body_, input.name) &&
          may_be_in_function(file_, input.name)) {
        const auto [name, index] = split_port(input.name);
        open_shapes_.supply(std::string(name), index, input.shape);
        continue;
      }
      const Port port = named_tensor(body_, keys, input.name, "--input");
      const Step& step = body_.steps[port.step];
      input.name = tensor_name(body_, port);
      if (is_bounded_op(step.def.op))
        open_shapes_.supply(std::string(step.def.name), port.index, input.shape);
      else if (!is_placeholder(step) && !is_iterator(step))
        cut_at(body_, cuts_.emplace_back(describe_feed(body_, port)), outputs_);
      if (!agrees_with_record(body_.steps[port.step].def, port.index, input.shape)) contradicts_records_ = true;
    }
    setup_.resize(body_.steps.size());

    // Sinks do not lead to every step of a graph with a cycle, which is to be refused.
    std::vector<std::size_t> roots(whole_ && cuts_.empty() ? body_.steps.size() : 0);
    std::iota(roots.begin(), roots.end(), 0);
    for (const Port port : outputs_) roots.push_back(port.step);
    needed_ = feeding(body_, roots);
  }

  void set_trial_steps_apart() {
    const std::vector<std::size_t> trials = marked(trial_steps(body_));
    if (std::ranges::any_of(trials, [&](std::size_t at) { return !setup_[at]; }))
      lowering_.note(
          "Keras's trial step before the loop of a recurrent layer feeds nothing, and was set apart as setup");
    for (const std::size_t at : trials) setup_[at] = true;
  }

  // Gives each `--value` the name of its tensor, in place of a signature's key or another spelling.
  void name_values(const std::vector<Entry>& keys) {
    for (auto& [name, numbers] : std::exchange(options_.values, {}))
      options_.values[tensor_name(body_, named_tensor(body_, keys, name, "--value"))] = std::move(numbers);
  }

  static bool agrees_with_record(const NodeDef& def, std::size_t port, const Dims& shape) {
    const OutputShapes recorded = recorded_shapes(def);
    return port >= recorded.size() || !recorded[port] ||
           std::ranges::equal(*recorded[port], shape, [](Dim was, Dim is) { return was < 0 || was == is; });
  }

  void feed(Activation& top) {
    std::vector<Feed> feeds;
    for (std::size_t at = 0; at < body_.steps.size(); ++at) {
      const Step& step = body_.steps[at];
      if (!is_placeholder(step) && !is_iterator(step)) continue;
      top.states[at] = {{.each = lowering_.handle()}, true};
      const std::size_t count = is_iterator(step) ? all_ints(step.def.list("output_types"), 6).size() : 1;
      for (std::size_t index = 0; index < count; ++index)
        if (Feed each = describe_feed(body_, {at, index}); (needed_[at] && !setup_[at]) || is_given(each.name))
          feeds.push_back(std::move(each));
    }
    // A shape that is given without a name goes to an input that has no default, if there is one.
    std::stable_partition(feeds.begin(), feeds.end(),
                          [&](const Feed& each) { return !defaults_.contains(each.port.step); });
    for (Feed& each : feeds)
      if (defaults_.contains(each.port.step)) each.shape = defaults_[each.port.step];
    feeds.insert(feeds.end(), cuts_.begin(), cuts_.end());
    BoundInputs bound = bind_feeds(feeds, options_, file_.legacy_shapes);
    batch_.change = bound.batch_change;
    premises_.recorded_shapes_hold = !bound.overruled && !contradicts_records_;
    for (std::string& assumption : bound.notes) lowering_.note(std::move(assumption));
    std::vector<std::string> numeric;
    for (const Feed& each : feeds)
      if (element_type(each.data_type)) numeric.push_back(each.name);
    check_value_names(numeric, options_);
    for (const Feed& each : feeds) {
      StepState& state = top.states[each.port.step];
      state.given = true;
      state.values.resize(std::max(state.values.size(), each.port.index + 1), lowering_.handle());
      if (needed_[each.port.step] && each.shape && std::ranges::count(*each.shape, -1) == 0)
        state.values[each.port.index] = input_value(each);
      if (!needed_[each.port.step]) lowering_.note("input " + in_quotes(each.name) + " does not feed what is counted");
    }
  }

  Value input_value(const Feed& each) {
    const Dims& shape = each.shape.value_or(Dims{});
    if (const auto type = element_type(each.data_type))
      return model_input(lowering_, each.name, spec_of(shape, *type), options_);
    return new_input(lowering_, each.name, each.data_type, shape);
  }

  [[nodiscard]] bool is_given(const std::string& name) const {
    return std::ranges::count(options_.inputs, name, &InputShape::name) > 0 || options_.values.contains(name);
  }

  Values declare_variables(Activation& top, const std::vector<bool>& untrained) {
    // Where the file does not say what is trained, a variable that each step overwrites is state.
    std::vector<bool> is_buffer = untrained;
    is_buffer.resize(body_.steps.size());
    for (std::size_t at = 0; untrained.empty() && at < body_.steps.size(); ++at)
      if (const Step& step = body_.steps[at];
          needed_[at] && !setup_[at] && is_assignment(step) && !is_housekeeping(body_, step))
        is_buffer[step.inputs[0].step] = true;

    Values variables;
    for (std::size_t at = 0; at < body_.steps.size(); ++at) {
      const NodeDef& def = body_.steps[at].def;
      if (!needed_[at] || !is_variable_op(def.op)) continue;
      const std::int64_t data_type = def.data_type("dtype", dt_float);
      const Dims shape = def.shape("shape").value_or(Dims{-1});
      const auto store = [&](ElementType type, std::optional<std::size_t> part) {
        const Role role = is_buffer[at] || (untrained.empty() && !holds_weights(type)) ? Role::buffer : Role::parameter;
        return variables.emplace_back(lowering_.stored(std::string(def.name) + part_suffix(part), shape, type, role));
      };
      move_to(std::string(def.name), def.op);
      if (std::ranges::count(shape, -1) == 0)
        top.give(at, of_data_type(lowering_, data_type, shape, store));
      else if (is_handle_type(data_type))
        top.give(at, lowering_.handle());
      else
        top.give(at, lowering_.uncounted("the variable's shape is open; give it with --input", {}, {std::nullopt})[0]);
    }
    return variables;
  }

  // A frozen tf.function names its results Identity, Identity_1 and so on.
  static bool is_result_name(std::string_view name) {
    return name == "Identity" ||
           (name.starts_with("Identity_") && name.find_first_not_of("0123456789", 9) == std::string_view::npos);
  }

  void name_outputs(const Activation& top) {
    const bool named = whole_ && std::ranges::any_of(output_names_, is_result_name);
    std::vector<bool> read(lowering_.graph().tensors().size());
    for (const Node& node : lowering_.graph().nodes()) node.for_each_source([&](TensorId id) { read[id] = true; });
    std::vector<Port> results;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Value& value = top.value(outputs_[i]);
      if (is_opaque_handle(value) || list_in(value) != nullptr || (named && !is_result_name(output_names_[i])))
        continue;
      // Many steps that nothing reads are no results either: spare constants, reads of variables, and other
      // names for what goes on.
      const bool spare = setup_[outputs_[i].step] || top.is_dead(outputs_[i]) || real_part(value).has_values() ||
                         (is_tensor(real_part(value)) && real_part(value).facts().stored);
      const bool alias = !named && body_.steps[outputs_[i].step].def.op.starts_with("Identity");
      const bool goes_on = alias && Lowering::entered(value) < read.size() && read[Lowering::entered(value)];
      if (whole_ && (spare || goes_on)) continue;
      move_to(output_names_[i], body_.steps[outputs_[i].step].def.op);
      lowering_.mark_output(value, output_names_[i]);
      results.push_back(outputs_[i]);
    }
    if (whole_ && (named ? has_spare_products(results) : results.size() > 1))
      lowering_.note(std::string("the whole graph was counted, ") +
                     (named ? "with products that feed no output" : "and it has several ends") +
                     "; to count only what feeds a node, name it with --output");
  }

  [[nodiscard]] bool has_spare_products(const std::vector<Port>& results) const {
    std::vector<std::size_t> roots;
    for (const Port port : results) roots.push_back(port.step);
    const std::vector<bool> used = feeding(body_, roots);
    for (std::size_t at = 0; at < used.size(); ++at) {
      const std::string_view op = body_.steps[at].def.op;
      if (needed_[at] && !used[at] && !setup_[at] &&
          (op.find("MatMul") != std::string_view::npos || op.starts_with("Conv")))
        return true;
    }
    return false;
  }

  // A variable belongs to the model even if no node of a step reads it.
  void charge_unread(const Values& variables) {
    for (const Value& variable : variables) {
      const TensorId id = Lowering::entered(variable);
      if (id != no_id && lowering_.graph().tensor(id).owner != no_id) continue;
      move_to(variable.facts().stored->name, "Variable");
      lowering_.by_products({variable}, {});
    }
  }

  ModelFile file_;
  ImportOptions options_;
  Body body_;
  Lowering lowering_;
  BatchCheck& batch_;
  Premises premises_;
  OpenShapes open_shapes_;
  std::map<std::size_t, std::optional<Dims>> defaults_;  // The shapes of the placeholders that had a default, by step.
  bool contradicts_records_ = false;
  std::vector<Port> outputs_;
  std::vector<std::string> output_names_;
  std::vector<Feed> cuts_;
  std::vector<bool> needed_, setup_;
  bool whole_ = false;
};

/// `bytes` are those of `mapped`, if that is given.
inline Graph import_bytes(std::string_view bytes, const std::shared_ptr<const MappedFile>& mapped,
                          const ImportOptions& options) {
  return with_batch_checked(options, [&](const ImportOptions& asked, BatchCheck& batch) {
    return reading_protobuf("TensorFlow file",
                            [&] { return Importer(read_model_file(bytes, mapped, asked.limits), asked, batch).run(); });
  });
}

}  // namespace flopwise::detail::tf
