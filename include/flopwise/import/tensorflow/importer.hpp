// From a TensorFlow file's nodes to a Graph: chooses what to count, feeds it, and runs it on shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/boundary.hpp"
#include "flopwise/import/tensorflow/interpreter.hpp"
#include "flopwise/import/tensorflow/variables.hpp"

namespace flopwise::detail::tf {

class Importer {
 public:
  Importer(ModelFile file, ImportOptions options)
      : file_(std::move(file)),
        options_(std::move(options)),
        body_(graph_body(std::move(file_.nodes))),
        lowering_(options_.limits, {.step_names = StepNames::same, .traced = true}) {}

  Graph run() && {
    const std::vector<bool> untrained = untrained_variables(file_, body_);
    select();
    const Schedule schedule = make_schedule(body_, needed_, options_.limits);
    Activation top(lowering_, body_, schedule);
    top.setup = &setup_;
    feed(top);
    const Values variables = declare_variables(top, untrained);
    const bool frozen = std::ranges::none_of(body_.steps, [](const Step& step) { return is_variable_op(step.def.op); });
    Interpreter interpreter(file_, lowering_, frozen);
    move_to({}, {});
    interpreter.run(top);
    name_outputs(top);
    charge_unread(variables);
    if (interpreter.has_frozen_weights())
      lowering_.note(
          "a frozen graph does not tell trained weights from other constants: params counts every constant of floats "
          "or bytes with an axis, batch-norm statistics included");
    if (!variables.empty() && untrained.empty())
      lowering_.note("the file does not say which variables are trained: params counts all of them");
    return std::move(lowering_).finish();
  }

 private:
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
      for (const std::size_t step : sinks(body_)) outputs_.push_back({step, 0});
    }
    for (const Port port : outputs_) output_names_.push_back(tensor_name(body_, port));

    for (InputShape& input : options_.inputs) {
      if (input.name.empty()) continue;
      const Port port = named_tensor(body_, signature_tensors(signature, 1), input.name, "--input");
      input.name = tensor_name(body_, port);
      if (is_placeholder(body_.steps[port.step]) || is_iterator(body_.steps[port.step])) continue;
      cut_at(body_, cuts_.emplace_back(describe_feed(body_, port)), outputs_);
    }
    setup_.resize(body_.steps.size());

    // Sinks do not lead to every step of a graph with a cycle, which is to be refused.
    std::vector<std::size_t> roots(whole_ && cuts_.empty() ? body_.steps.size() : 0);
    std::iota(roots.begin(), roots.end(), 0);
    for (const Port port : outputs_) roots.push_back(port.step);
    needed_ = feeding(body_, roots);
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
    feeds.insert(feeds.end(), cuts_.begin(), cuts_.end());
    for (std::string& assumption : bind_feeds(feeds, options_, file_.legacy_shapes))
      lowering_.note(std::move(assumption));
    for (const Feed& each : feeds) {
      const auto type = element_type(each.data_type);
      StepState& state = top.states[each.port.step];
      state.given = true;
      state.values.resize(std::max(state.values.size(), each.port.index + 1), lowering_.handle());
      if (type && needed_[each.port.step])
        state.values[each.port.index] = lowering_.input(each.name, spec_of(*each.shape, *type));
      if (!needed_[each.port.step]) lowering_.note("input " + in_quotes(each.name) + " does not feed what is counted");
    }
  }

  [[nodiscard]] bool is_given(const std::string& name) const {
    return std::ranges::count(options_.inputs, name, &InputShape::name) > 0;
  }

  Values declare_variables(Activation& top, const std::vector<bool>& untrained) {
    Values variables;
    for (std::size_t at = 0; at < body_.steps.size(); ++at) {
      const NodeDef& def = body_.steps[at].def;
      if (!needed_[at] || !is_variable_op(def.op)) continue;
      const auto type = element_type(def.data_type("dtype", dt_float));
      const auto shape = def.shape("shape");
      if (type && shape && std::ranges::count(*shape, -1) == 0) {
        const Role role = at < untrained.size() && untrained[at] ? Role::buffer : Role::parameter;
        top.give(at, variables.emplace_back(lowering_.stored(std::string(def.name), *shape, type, role)));
        continue;
      }
      move_to(std::string(def.name), def.op);
      top.give(at,
               type ? lowering_.uncounted("the variable's shape is open; give it with --input", {}, {std::nullopt})[0]
                    : lowering_.handle());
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
      const bool spare = setup_[outputs_[i].step] || top.is_dead(outputs_[i]) || value.has_values() ||
                         (is_tensor(value) && value.facts().stored);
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

  // Keras leaves a trial step of each recurrent layer in the graph.
  [[nodiscard]] bool has_spare_products(const std::vector<Port>& results) const {
    std::vector<std::size_t> roots;
    for (const Port port : results) roots.push_back(port.step);
    const std::vector<bool> used = feeding(body_, roots);
    for (std::size_t at = 0; at < used.size(); ++at) {
      const std::string_view op = body_.steps[at].def.op;
      if (needed_[at] && !used[at] && (op.find("MatMul") != std::string_view::npos || op.starts_with("Conv")))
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
  std::vector<Port> outputs_;
  std::vector<std::string> output_names_;
  std::vector<Feed> cuts_;
  std::vector<bool> needed_, setup_;
  bool whole_ = false;
};

/// `bytes` are those of `mapped`, if that is given.
inline Graph import_bytes(std::string_view bytes, const std::shared_ptr<const MappedFile>& mapped,
                          const ImportOptions& options) {
  return reading_protobuf("TensorFlow file",
                          [&] { return Importer(read_model_file(bytes, mapped, options.limits), options).run(); });
}

}  // namespace flopwise::detail::tf
