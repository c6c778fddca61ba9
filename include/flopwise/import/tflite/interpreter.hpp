// Walks the ops of a subgraph, and through IF, WHILE and their kin those of others.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/fixed_batch.hpp"
#include "flopwise/import/lower/loops.hpp"
#include "flopwise/import/lower/placement.hpp"
#include "flopwise/import/tflite/rules.hpp"
#include "flopwise/import/tflite/stored.hpp"
#include "flopwise/import/tflite/variables.hpp"

namespace flopwise::detail::tflite {

class Interpreter {
 public:
  /// One walk over a subgraph, with the values of its tensors so far.
  struct Frame {
    std::size_t index;
    const Subgraph& subgraph;
    Values values;
  };

  Interpreter(const Model& model, Lowering& lowering, const BatchCheck& batch)
      : stored(model, lowering), placement(lowering), model_(model), lowering_(lowering), batch_(batch) {
    for (const Subgraph& subgraph : model.file.subgraphs) inferred.largest.emplace_back(subgraph.tensors.size());
  }

  Frame open(std::size_t index) {
    const Subgraph& subgraph = model_.file.subgraphs[index];
    lowering_.spend_step(1 + (subgraph.tensors.size() + subgraph.operators.size() + subgraph.outputs.size()) / 64);
    return {index, subgraph, Values(subgraph.tensors.size())};
  }

  void define(Frame& frame, std::int64_t tensor, const Value& value) {
    if (tensor == absent) return;
    frame.values[static_cast<std::size_t>(tensor)] = value;
    const Value& part = value.is_sequence() && !value.items().empty() ? value.items()[0] : value;
    if (is_tensor(part)) record(frame, tensor, part.facts().dims);
  }

  /// No tensor for an input that was left out.
  Value lookup(const Frame& frame, std::int64_t index, bool may_be_scratch = false) {
    if (index == absent) return {};
    if (const Value& made = frame.values[static_cast<std::size_t>(index)]) return made;
    const Tensor& tensor = frame.subgraph.tensor(index);
    Value value = stored.find(tensor);
    if (value || may_be_scratch) return value;
    refuse_file("the TensorFlow Lite file is damaged: tensor " + in_quotes(tensor.name) +
                " has no values, and is read before any op makes it");
  }

  /// Lowers the `needed` ops, or without that list all.
  void walk(Frame& frame, const std::vector<bool>& needed = {}) {
    const Site caller = lowering_.site();
    check_nesting(caller.depth, lowering_.limits());
    for (std::size_t i = 0; i < frame.subgraph.operators.size(); ++i) {
      if (!needed.empty() && !needed[i]) continue;
      const Operator& op = frame.subgraph.operators[i];
      lowering_.spend_step();
      lowering_.spend_bytes((op.inputs.size() + op.outputs.size()) * operand_bytes);
      lowering_.site() = {.name = model_.outlines[frame.index].name(i),
                          .source_op = op.name,
                          .runs = caller.runs,
                          .setup = caller.setup,
                          .depth = caller.depth + 1};
      const Values results = results_of(frame, op);
      for (std::size_t k = 0; k < op.outputs.size(); ++k) define(frame, op.outputs[k], results[k]);
    }
    lowering_.site() = caller;
  }

  StoredTensors stored;
  Placement placement;
  InferredShapes inferred;
  /// The shapes that `--input` gives to results, and those of them that an op which cannot be counted has used.
  std::unordered_map<const Tensor*, Dims> supplied, used_supplies;
  bool inner_axis_changed = false;  ///< An input has another size than the file fixes, and not for its batch.

 private:
  /// An error that names its node already.
  struct Misfit : Error {
    using Error::Error;
  };

  void record(const Frame& frame, std::int64_t tensor, const Dims& shape) {
    std::optional<Dims>& largest = inferred.largest[frame.index][static_cast<std::size_t>(tensor)];
    if (!largest || element_count(shape) > element_count(*largest)) largest = shape;
  }

  Values results_of(const Frame& frame, const Operator& op) {
    Values in;
    bool stands_in = false;
    for (const std::int64_t index : op.inputs) {
      // An accelerator's op takes the memory that it works in as inputs.
      in.push_back(lookup(frame, index, op.name.starts_with("CUSTOM")));
      if (index == absent) continue;
      const Tensor& tensor = frame.subgraph.tensor(index);
      stands_in = stored.has_other_readers(tensor, op.name) || stands_in || hides_values(tensor);
    }
    for (const std::int64_t index : op.outputs)
      stands_in = stands_in || (index != absent && hides_values(frame.subgraph.tensor(index)));
    lowering_.site().stands_in = stands_in;
    const std::string node = lowering_.site().name;
    const Call call{lowering_, frame.subgraph, op, op.options, in, &model_.file};
    try {
      Values results = is_call(op) ? lower_call(call) : lower_kernel(frame, call, in);
      if (results.size() < op.outputs.size()) fail_import("it has too many outputs");
      return results;
    } catch (const Uncountable& obstacle) {
      return give_up(call, obstacle);
    } catch (const Refusal&) {
      throw;
    } catch (const Misfit&) {
      throw;
    } catch (const Error& error) {
      if (guessed_) return give_up(call, Uncountable(error.message() + "; an earlier stored shape may be wrong"));
      throw Misfit("node " + in_quotes(node) + " (" + std::string(op.name) + "): " + error.message());
    }
  }

  /// Whatever nodes an op becomes, it writes only its results, in their stored types.
  Values lower_kernel(const Frame& frame, const Call& c, Values& in) {
    const Rule* rule = find_rule(c.op.name);
    if (rule == nullptr && !is_variable_op(c.op.name))
      throw Uncountable(c.op.name.starts_with("CUSTOM") ? "it is a custom op" : "it has no mapping");
    require_known(in);
    if (batch_.repair != nullptr && c.op.name == "RESHAPE") repair_batch(c, in);
    const Placement::Mark start = placement.mark();
    Values results = rule == nullptr ? variables_.lower(c) : list_rows(frame, c);
    if (rule != nullptr && results.empty()) results = rule->lower(c);
    results.resize(std::min(results.size(), c.op.outputs.size()));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) fail_import("it cannot give output " + std::to_string(i));
      if (c.op.outputs[i] == absent || !is_tensor(results[i])) continue;
      if (results[i].type() != c.output_type(i)) results[i] = cast(results[i], c.output_type(i));
      if (const TensorId id = Lowering::entered(results[i]); id != no_id && id >= start.tensor)
        lowering_.name(results[i], c.output(i).name);
    }
    placement.write_only(start, results);
    return results;
  }

  void repair_batch(const Call& c, Values& in) {
    const auto target = batch_.repair->reshape_target(lowering_.site().name, c[0].lengths());
    if (target) in = {in[0], lowering_.constant(Constant::list_of(*target), ElementType::int32)};
  }

  /// The two slices by which a loop writes a row of a list differ from trip to trip, but together they are always all
  /// other rows. Taking the row for the last lets one trip stand for all. For any other op this gives nothing.
  Values list_rows(const Frame& frame, const Call& c) {
    const std::optional<bool> earlier = model_.outlines[frame.index].takes_earlier_rows(c.op);
    if (!earlier || c[*earlier ? 2 : 1].has_values() || c.op.outputs.size() != 1 || c.op.outputs[0] == absent)
      return {};
    const Length others = c[0].length(0) - 1;
    Dims largest = c[0].facts().dims;
    largest[0] = others.sample();
    record(frame, c.op.outputs[0], largest);
    return {narrow(stand_in(c[0]), 0, 0, *earlier ? others : 0)};
  }

  /// Gives the outputs of a subgraph, or of a loop's body those that are `wanted`.
  Values run(std::int64_t called, const Values& inputs, const std::vector<bool>* wanted = nullptr) {
    Frame frame = open(model_.file.subgraph_index(called));
    const Subgraph& subgraph = frame.subgraph;
    if (inputs.size() != subgraph.inputs.size() || !std::ranges::all_of(inputs, &Value::operator bool))
      refuse_file("node " + in_quotes(lowering_.site().name) + " does not pass the " +
                  std::to_string(subgraph.inputs.size()) + " inputs that subgraph " + std::to_string(called) + " has");
    for (std::size_t i = 0; i < inputs.size(); ++i) define(frame, subgraph.inputs[i], inputs[i]);
    Dims outputs = subgraph.outputs;
    for (std::size_t i = 0; wanted != nullptr && i < std::min(outputs.size(), wanted->size()); ++i)
      if (!(*wanted)[i]) outputs[i] = absent;
    walk(frame, wanted != nullptr ? model_.outlines[frame.index].feeding(outputs) : std::vector<bool>{});
    Values results;
    for (const std::int64_t output : outputs) results.push_back(lookup(frame, output));
    return results;
  }

  Values run_for(std::size_t count, std::int64_t called, const Values& inputs, const std::vector<bool>* wanted = {}) {
    Values results = run(called, inputs, wanted);
    if (results.size() != count)
      refuse_file("subgraph " + std::to_string(called) + " has " + std::to_string(results.size()) +
                  " outputs, but node " + in_quotes(lowering_.site().name) + " needs " + std::to_string(count));
    return results;
  }

  Values lower_call(const Call& c) {
    if (is_loop(c.op)) return lower_while(c);
    if (is_branch(c.op)) return lower_branches(c);
    if (c.op.name == "STABLEHLO_COMPOSITE") return run_for(c.op.outputs.size(), called_by(c.op)[0], c.in);
    lowering_.site().setup = true;
    return run(called_by(c.op)[0], {});
  }

  Values lower_branches(const Call& c) {
    const Value& selector = c.any(0);
    const Dims branches = called_by(c.op);
    if (branches.empty()) fail_import("it has no branches");
    const auto branch = [&](std::size_t which) {
      return run_for(c.op.outputs.size(), branches[which], {c.in.begin() + 1, c.in.end()});
    };
    if (c.op.name == "IF") {
      const std::optional<bool> known = truth(selector);
      return known ? branch(*known ? 0 : 1) : take_branch(selector, {"then", "else"}, branch);
    }
    lowering_.decide();
    // An index out of range chooses the last branch.
    if (selector.has_values()) return branch(std::min(static_cast<std::size_t>(c.integer(0)), branches.size() - 1));
    std::vector<std::string> labels;
    while (labels.size() < branches.size()) labels.push_back("case " + std::to_string(labels.size()));
    return take_branch(selector, labels, branch);
  }

  /// The converter writes the length of a sequence into the condition of the loop over it.
  void note_built_in_trips(const Call& c) {
    const Subgraph& test = model_.file.subgraphs[model_.file.subgraph_index(called_by(c.op)[0])];
    lowering_.spend_step(test.operators.size());
    const auto has_stored_end = [&](const Operator& op) {
      return op.name == "LESS" && op.inputs.size() == 2 && op.inputs[1] != absent &&
             is_constant(test.tensor(op.inputs[1]));
    };
    if (std::ranges::any_of(test.operators, has_stored_end))
      lowering_.note("loop " + in_quotes(lowering_.site().name) +
                     " has its bound built in, which does not follow the shapes that were given");
  }

  Values lower_while(const Call& c) {
    if (inner_axis_changed) note_built_in_trips(c);
    // Only a scalar counter is followed in leaps, so a list of one integer is carried as that.
    std::vector<bool> listed(c.in.size());
    for (std::size_t i = 0; i < c.in.size(); ++i)
      listed[i] = c.any(i).has_values() && !is_float(c[i].type()) && c[i].facts().dims == Dims{1};
    const auto shaped = [&](Values values, const Dims& from, const Dims& to) {
      for (std::size_t i = 0; i < values.size(); ++i)
        if (listed[i] && is_tensor(values[i]) && values[i].facts().dims == from) values[i] = reshape(values[i], to);
      return values;
    };
    TripAllowance allowance(lowering_);
    const auto test = [&](const Values& values) {
      return allowance.pass(run_for(1, c.options.integer(0), shaped(values, {}, {1}))[0]);
    };
    const auto advance = [&](const Values& values, const Value&, const std::vector<bool>* wanted) {
      return shaped(run_for(values.size(), c.options.integer(1), shaped(values, {}, {1}), wanted), {1}, {});
    };
    return shaped(count_loop(lowering_, {test, advance}, shaped(c.in, {1}, {})), {}, {1});
  }

  Values give_up(const Call& c, const Uncountable& obstacle) {
    std::vector<std::optional<TensorSpec<>>> specs(c.op.outputs.size());
    std::vector<std::size_t> complex;  // the results whose imaginary parts follow the op's own
    for (std::size_t i = 0; i < c.op.outputs.size(); ++i) {
      if (c.op.outputs[i] == absent) continue;
      const auto part = part_type(c.output(i).type), type = part ? part : element_type(c.output(i).type);
      if (!type) continue;
      if (const auto given = supplied.find(&c.output(i)); given != supplied.end())
        specs[i] = spec_of(used_supplies[given->first] = given->second, *type);
      else if (i < obstacle.outputs.size())
        specs[i] = {obstacle.outputs[i].shape, *type};
      else if (stored_shape_holds(c, c.output(i)))
        specs[i] = spec_of(c.output(i).shape, *type);
      if (part && specs[i]) complex.push_back(i);
    }
    for (const std::size_t i : complex) specs.push_back(specs[i]);
    Values read;
    for (const Value& input : c.in) {
      const Values& parts = input && input.is_sequence() ? input.items() : Values{input};
      read.insert(read.end(), parts.begin(), parts.end());
    }
    Values results = lowering_.uncounted(obstacle.what(), read, specs);
    for (std::size_t i = 0; i < c.op.outputs.size(); ++i)
      if (c.op.outputs[i] != absent) lowering_.name(results[i], c.output(i).name);
    for (std::size_t k = 0; k < complex.size(); ++k)
      results[complex[k]] = complex_value({results[complex[k]], results[c.op.outputs.size() + k]});
    return results;
  }

  /// A free axis is stored as 1. That is the best that can be said for an op without a mapping, and the report says it.
  bool stored_shape_holds(const Call& c, const Tensor& result) {
    for (std::size_t i = 0; inferred.resized && i < c.in.size(); ++i)
      if (c.has(i) && !(is_tensor(c.in[i]) && c.in[i].facts().dims == c.input(i).shape)) return false;
    constexpr int has_rank = 8;  // Old files do not set it.
    if (result.shape.empty() && !result.table.flag(has_rank) && c.has(0) && c.input(0).table.flag(has_rank))
      return false;
    if (std::ssize(result.shape) > max_rank || std::ranges::any_of(result.shape, [](Dim size) { return size < 0; }))
      return false;
    const bool free = std::ranges::count(result.signature, -1) > 0;
    if (free && find_rule(c.op.name) != nullptr) return false;
    if (free)
      lowering_.note("the result of " + in_quotes(lowering_.site().name) + " has a free axis and was taken as " +
                     dims_text(result.shape) + "; set it with " + input_flag(result.name, result.signature));
    guessed_ = true;
    return true;
  }

  const Model& model_;
  Lowering& lowering_;
  const BatchCheck& batch_;
  Variables variables_;
  bool guessed_ = false;  // A stored shape was used, so a later node may not fit through no fault of the file.
};

}  // namespace flopwise::detail::tflite
