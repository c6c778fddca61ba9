// Lowers an exported program. The interpreter maps its calls, and this adds the branches and loops around them.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/branches.hpp"
#include "flopwise/import/lower/loops.hpp"
#include "flopwise/import/torch/interpreter.hpp"
#include "flopwise/import/torch/pt2/inputs.hpp"
#include "flopwise/import/torch/pt2/reader.hpp"

namespace flopwise::detail::aten::pt2 {

class Walker {
 public:
  Walker(const Plan& plan, Lowering& lowering) : plan_(plan), lowering_(lowering), interpreter_(plan.trace, lowering) {}

  Graph run(const ImportOptions& options) && {
    for (const TensorIndex index : plan_.main.inputs) {
      const TracedTensor& tensor = plan_.trace.tensors[index];
      if (has_too_many_axes(tensor) || (tensor.complex && tensor.shape.vary()))
        refuse_file(
            "input " + in_quotes(tensor.name) +
            (tensor.complex ? " is complex, so it can have no symbols and at most 7 axes" : " has more than 8 axes"));
      const Value input = model_input(lowering_, tensor.name, graph_spec(tensor), options);
      interpreter_.bind(index, with_lengths(input, graph_shape(tensor)));
    }
    walk(plan_.main, {});
    return std::move(interpreter_).finish(options);
  }

 private:
  Values values_of(const Indices& indices) {
    Values values;
    for (const TensorIndex index : indices) values.push_back(interpreter_.value(index));
    return values;
  }

  Values walk(const Block& block, const Values& inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) interpreter_.bind(block.inputs.at(i), inputs[i]);
    for (const Step& step : block.steps) lower(step, plan_.trace.calls[step.call]);
    return values_of(block.outputs);
  }

  void lower(const Step& step, const TracedCall& call) {
    for (const auto& [symbol, most] : step.guesses)
      lowering_.note_bound(symbol, {-1}, most, flag_text("--dim", symbol, "N"));
    Indices operands = tensors_in(call.arguments);
    operands.resize(operands.size() - step.block_outputs());
    const bool follows_unknown =
        std::ranges::any_of(operands, [&](TensorIndex index) { return plan_.shape_unknown[index]; });
    if (step.kind == Step::Kind::call && step.obstacle.empty() && !follows_unknown) return interpreter_.run(call);

    enter(step, call);
    const Values inputs = values_of(operands);
    try {
      if (!step.obstacle.empty()) throw Uncountable(step.obstacle);
      require_known(inputs);
      if (step.kind == Step::Kind::call) throw Uncountable("the shape of an input is not known");
      const Values results = step.kind == Step::Kind::branch ? branch(step, call) : loop(step, call);
      enter(step, call);
      give(call, results, inputs, "its results do not have the shapes that the file gives them");
    } catch (const Uncountable& obstacle) {
      enter(step, call);
      give(call, {}, inputs, obstacle.message());
    }
  }

  void enter(const Step& step, const TracedCall& call) {
    lowering_.spend_step();
    Site& site = lowering_.site();
    site.name = call.scope + (call.scope.empty() ? "" : "/") + step.name;
    site.source_op = call.op;
    site.scope = call.scope;
    site.steps = 0;
    site.stands_in = false;
  }

  /// Binds the results of a call that the interpreter did not run. If they are not those that the file describes, the
  /// node is listed with that `reason`, and the count goes on with the file's.
  void give(const TracedCall& call, Values results, const Values& inputs, const std::string& reason) {
    Indices indices;
    std::vector<std::optional<TensorSpec<>>> specs;
    bool fits = !results.empty();
    for (const std::optional<TensorIndex>& index : call.results) {
      if (!index) continue;
      const TracedTensor& tensor = plan_.trace.tensors[*index];
      specs.push_back(plan_.shape_unknown[*index] ? std::nullopt : std::optional(graph_spec(tensor)));
      fits = fits && is_tensor(results.at(indices.size())) && results[indices.size()].lengths() == graph_shape(tensor);
      indices.push_back(*index);
    }
    if (!fits) results = lowering_.uncounted(reason, inputs, specs);
    for (std::size_t i = 0; i < indices.size(); ++i)
      interpreter_.bind(indices[i], results[i].known()
                                        ? with_lengths(results[i], graph_shape(plan_.trace.tensors[indices[i]]))
                                        : results[i]);
  }

  /// Lowers a block, and returns to the node that it belongs to.
  Values run_block(const Step& step, const TracedCall& call, std::size_t block, const Values& inputs) {
    Values outputs = walk(step.blocks[block], inputs);
    enter(step, call);
    return outputs;
  }

  Values branch(const Step& step, const TracedCall& call) {
    const Value condition =
        step.condition ? interpreter_.value(*step.condition) : opaque(lowering_.constant(Constant::scalar(0)));
    if (const std::optional<bool> holds = truth(condition)) return run_block(step, call, *holds ? 0 : 1, {});
    return take_branch(condition, {"true", "false"}, [&](std::size_t way) { return run_block(step, call, way, {}); });
  }

  Values loop(const Step& step, const TracedCall& call) {
    const Values sliced = values_of(step.sliced);
    Loop loop;
    if (step.kind == Step::Kind::loop)
      loop.test = [&](const Values& carried) { return run_block(step, call, 0, carried).at(0); };
    else
      loop.limit = lowering_.constant(Constant::scalar_of(sliced[0].length(0)));
    loop.stacked.resize(call.results.size() - step.carried.size());
    loop.advance = [&](const Values& carried, const Value& trip, const std::vector<bool>* /*wanted*/) {
      Values inputs = carried;
      for (const Value& whole : sliced) inputs.push_back(steps::gather(whole, trip, 0));
      return run_block(step, call, step.blocks.size() - 1, inputs);
    };
    return count_loop(lowering_, loop, values_of(step.carried));
  }

  const Plan& plan_;
  Lowering& lowering_;
  Interpreter interpreter_;
};

/// The graph of a program's JSON. Its weights have values only if it comes with an archive.
inline Graph import_program(std::string_view text, const Archive* archive, const ImportOptions& options) {
  if (!options.signature.empty()) fail_import("--signature is for SavedModels; an exported program has none");
  const Json program = parse_program(text, options.limits);
  Lowering lowering(options, dialect);
  SymbolTable symbols(program);
  ProgramInputs(program, options, symbols, lowering).bind();
  const Plan plan = Reader(archive, symbols, lowering).read(program);
  lowering.site() = {};
  try {
    return Walker(plan, lowering).run(options);
  } catch (const std::out_of_range&) {
    refuse_malformed("node " + in_quotes(lowering.site().name) + " has too short a list or too few axes");
  }
}

inline Graph import_archive(const Archive& archive, const ImportOptions& options) {
  return import_program(archive.program(), &archive, options);
}

}  // namespace flopwise::detail::aten::pt2
