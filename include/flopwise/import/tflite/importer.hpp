// The subgraph that is counted: chooses it, binds its inputs, cuts it as asked, and walks it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/given_values.hpp"
#include "flopwise/import/tflite/interpreter.hpp"
#include "flopwise/import/tflite/micro_needs.hpp"

namespace flopwise::detail::tflite {

inline std::string keys_of(const File& file) {
  std::vector<std::string> keys;
  keys.reserve(file.signatures.size());
  for (const Signature& signature : file.signatures) keys.push_back(in_quotes(signature.key));
  return listed(keys, ", ", 16);
}

/// The signature of that key, or without one that of the first subgraph. Null if that has none.
inline const Signature* find_signature(const File& file, const std::string& key) {
  for (const Signature& signature : file.signatures)
    if (key.empty() ? signature.subgraph == 0 : signature.key == key) return &signature;
  if (key.empty()) return nullptr;
  fail_import("--signature " + in_quotes(key) + " names no signature of the model, which has " +
              (file.signatures.empty() ? "none" : keys_of(file)));
}

/// The options with the names of tensors in place of those that the signature gives them.
inline ImportOptions with_tensor_names(ImportOptions options, const File& file, const Signature* signature) {
  if (signature == nullptr) return options;
  const Subgraph& subgraph = file.subgraphs[signature->subgraph];
  const auto tensor_name = [&](const std::vector<Signature::Port>& ports, const std::string& name) {
    const auto port = std::ranges::find(ports, name, &Signature::Port::name);
    if (name.empty() || port == ports.end()) return name;
    const bool taken = std::ranges::any_of(ports, [&](auto each) { return subgraph.tensor(each.tensor).name == name; });
    return taken ? name : subgraph.tensor(port->tensor).name;
  };
  for (InputShape& input : options.inputs) input.name = tensor_name(signature->inputs, input.name);
  for (std::string& output : options.outputs) output = tensor_name(signature->outputs, output);
  for (auto& [name, values] : std::exchange(options.values, {}))
    options.values[tensor_name(signature->inputs, name)] = std::move(values);
  return options;
}

/// One walk. Of the interior tensors that `--input` names, the `cuts` become inputs; the others supply their shapes.
class Importer {
 public:
  Importer(const Model& model, std::size_t entry, const ImportOptions& options, BatchCheck& batch, Dims cuts)
      : model_(model),
        subgraph_(model.file.subgraphs[entry]),
        outline_(model.outlines[entry]),
        options_(options),
        batch_(batch),
        cuts_(std::move(cuts)),
        lowering_(options),
        interpreter_(model, lowering_, batch),
        frame_(interpreter_.open(entry)) {
    for (const std::string& name : options.outputs) add_output(name);
    if (options.outputs.empty()) outputs_ = subgraph_.outputs;
    for (const InputShape& given : options.inputs) supply(given);
  }

  void walk() {
    const std::vector<bool> needed = partial() ? outline_.feeding(outputs_, cuts_) : std::vector<bool>{};
    bind(needed);
    interpreter_.walk(frame_, needed);
  }

  /// The supplied tensors whose shapes no op was missing.
  [[nodiscard]] Dims unused_supplies() const {
    Dims unused;
    for (std::int64_t i = 0; i < std::ssize(subgraph_.tensors); ++i)
      if (const Tensor* tensor = &subgraph_.tensor(i);
          interpreter_.supplied.contains(tensor) && !interpreter_.used_supplies.contains(tensor))
        unused.push_back(i);
    return unused;
  }

  Graph finish() && {
    lowering_.site() = {.name = "other subgraphs", .source_op = "weights"};
    if (const Values unread = partial() ? Values{} : interpreter_.stored.unread_weights(); !unread.empty()) {
      lowering_.by_products(unread, {});
      lowering_.note("the weights include those of the branches and signatures that were not counted");
    }
    for (const std::int64_t output : outputs_)
      lowering_.mark_output(interpreter_.lookup(frame_, output), subgraph_.tensor(output).name);
    Graph graph = std::move(lowering_).finish();
    interpreter_.placement.apply(graph);
    if (partial())
      graph.lose_arena_needs();
    else
      graph.set_arena_needs(std::make_shared<const ArenaNeeds>(micro_needs(model_.file, interpreter_.inferred)));
    return graph;
  }

 private:
  [[nodiscard]] bool partial() const { return !options_.outputs.empty() || !cuts_.empty(); }

  /// `--output` names a tensor, or else a node.
  void add_output(const std::string& name) {
    const auto tensor = std::ranges::find(subgraph_.tensors, name, &Tensor::name);
    if (tensor != subgraph_.tensors.end()) return outputs_.push_back(tensor - subgraph_.tensors.begin());
    std::size_t op = 0;
    while (op < subgraph_.operators.size() && outline_.name(op) != name) ++op;
    if (op == subgraph_.operators.size())
      fail_import("--output " + in_quotes(name) + " names no tensor or node of the model");
    for (const std::int64_t output : subgraph_.operators[op].outputs)
      if (output != absent) outputs_.push_back(output);
  }

  void supply(const InputShape& given) {
    const auto is_named = [&](std::int64_t input) { return subgraph_.tensor(input).name == given.name; };
    if (given.name.empty() || std::ranges::any_of(subgraph_.inputs, is_named)) return;
    for (std::size_t i = 0; i < subgraph_.operators.size(); ++i)
      for (const Dims& results = subgraph_.operators[i].outputs; const std::int64_t result : results)
        if (result != absent && (is_named(result) || (results.size() == 1 && outline_.name(i) == given.name))) {
          interpreter_.supplied[&subgraph_.tensor(result)] = given.shape;
          interpreter_.inferred.resized |= given.shape != subgraph_.tensor(result).shape;
          return;
        }
    std::vector<std::string> names;
    for (const std::int64_t input : subgraph_.inputs) names.push_back(in_quotes(subgraph_.tensor(input).name));
    fail_import("--input " + in_quotes(given.name) + " names no tensor of the model, " +
                (names.empty() ? "which has no inputs" : "whose inputs are " + listed(names, ", ", 16)));
  }

  /// Gives each input that the `needed` ops read its shape.
  void bind(const std::vector<bool>& needed) {
    std::vector<bool> read(subgraph_.tensors.size(), !partial());
    for (std::size_t op = 0; op < needed.size(); ++op)
      for (const std::int64_t input : subgraph_.operators[op].inputs)
        if (needed[op] && input != absent) read[static_cast<std::size_t>(input)] = true;
    for (const std::int64_t output : outputs_) read[static_cast<std::size_t>(output)] = true;

    Dims inputs;
    std::vector<DeclaredInput> declared;
    std::vector<std::string> names;
    for (const std::int64_t input : subgraph_.inputs) {
      const Tensor& tensor = subgraph_.tensor(input);
      const bool given = std::ranges::count(options_.inputs, tensor.name, &InputShape::name) > 0;
      if (!read[static_cast<std::size_t>(input)] && !given) continue;
      std::vector<DeclaredAxis> axes;
      for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
        axes.push_back({axis < tensor.signature.size() && tensor.signature[axis] < 0 ? -1 : tensor.shape[axis]});
      inputs.push_back(input);
      names.push_back(tensor.name);
      declared.push_back({tensor.name, std::move(axes)});
    }
    check_value_names(names, options_);
    check_dim_names(declared, options_);
    BoundInputs bound = bind_inputs(declared, options_);
    batch_.change = bound.batch_change;
    for (std::size_t i = 0; i < inputs.size(); ++i) define_input(inputs[i], bound.shapes[i]);
    for (const std::int64_t cut : cuts_) {
      if (!read[static_cast<std::size_t>(cut)])
        fail_import("--input " + in_quotes(subgraph_.tensor(cut).name) + " feeds none of the outputs");
      define_input(cut, interpreter_.supplied.at(&subgraph_.tensor(cut)));
    }
    for (std::string& note : bound.notes) lowering_.note(std::move(note));
  }

  void define_input(std::int64_t index, const Dims& shape) {
    const Tensor& tensor = subgraph_.tensor(index);
    if (std::ssize(shape) > max_rank) fail_import("input " + in_quotes(tensor.name) + ": " + rank_rule);
    interpreter_.inferred.resized |= shape != tensor.shape;
    const Dims& fixed = tensor.signature.empty() ? tensor.shape : tensor.signature;
    for (std::size_t axis = 1; axis < std::min(shape.size(), fixed.size()); ++axis)
      interpreter_.inner_axis_changed |= fixed[axis] >= 0 && shape[axis] != fixed[axis];
    const auto input = [&](const std::string& name, ElementType type) {
      return model_input(lowering_, name, spec_of(shape, type), options_);
    };
    interpreter_.define(frame_, index, of_stored_type(lowering_, tensor, shape, input));
  }

  const Model& model_;
  const Subgraph& subgraph_;
  const Outline& outline_;
  const ImportOptions& options_;
  BatchCheck& batch_;
  Dims cuts_, outputs_;
  Lowering lowering_;
  Interpreter interpreter_;
  Interpreter::Frame frame_;
};

/// An interior `--input` supplies a shape if an op that is not counted makes that tensor, and is a cut otherwise.
inline Graph walk_subgraph(const Model& model, std::size_t entry, const ImportOptions& options, BatchCheck& batch) {
  Importer whole(model, entry, options, batch, {});
  try {
    whole.walk();
  } catch (const Error&) {
    // What failed, an unbound input for one, may lie before the cut.
    if (whole.unused_supplies().empty()) throw;
  }
  if (whole.unused_supplies().empty()) return std::move(whole).finish();
  Importer part(model, entry, options, batch, whole.unused_supplies());
  part.walk();
  return std::move(part).finish();
}

inline Graph import_graph(const Model& model, const ImportOptions& options) {
  const Signature* signature = find_signature(model.file, options.signature);
  const std::size_t entry = signature != nullptr ? signature->subgraph : 0;
  CallCheck(model.file, options.limits).expanded_size(entry);
  Graph graph = with_batch_checked(
      with_tensor_names(options, model.file, signature),
      [&](const ImportOptions& chosen, BatchCheck& batch) { return walk_subgraph(model, entry, chosen, batch); });
  if (options.signature.empty() && model.file.signatures.size() > (signature != nullptr ? 1 : 0))
    graph.add_note("the file has the signatures " + keys_of(model.file) + "; " +
                   (signature != nullptr ? in_quotes(signature->key) : "its first subgraph") +
                   " was counted, and --signature chooses another");
  return graph;
}

}  // namespace flopwise::detail::tflite
