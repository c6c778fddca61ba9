// What a file says about its variables: which are trained, and which nodes only initialize, save or restore them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/tensorflow/body.hpp"
#include "flopwise/import/tensorflow/schedule.hpp"

namespace flopwise::detail::tf {

inline bool is_variable_op(std::string_view op) {
  return op == "VarHandleOp" || op == "VariableV2" || op == "Variable";
}

/// The VariableDefs in a collection. The oldest files list only names, which `node_list` holds.
inline std::vector<std::string_view> collected(const ModelFile& file, std::string_view name, std::uint32_t list = 2) {
  const auto found = std::ranges::find(file.collections, name, &Entry::key);
  return found == file.collections.end() ? std::vector<std::string_view>{}
                                         : all_bytes(last_bytes(found->value, list), 1);
}

/// Which variables are not trained, by step; empty if the file does not say.
inline std::vector<bool> untrained_by_collection(const ModelFile& file, const Body& body) {
  const auto lists = [&](std::string_view name) { return std::ranges::count(file.collections, name, &Entry::key) > 0; };
  if (!lists("variables") && !lists("trainable_variables")) return {};
  std::vector<bool> untrained(body.steps.size(), true);
  std::vector<std::string_view> names = collected(file, "trainable_variables", 1);
  for (const auto variable : collected(file, "trainable_variables")) names.push_back(last_bytes(variable, 1));
  for (const auto name : names)
    if (const auto port = find_tensor(body, name)) untrained[port->step] = false;
  return untrained;
}

/// The same from a SavedModel's objects. Their names need not be those of the nodes, nor unique; but the last inputs
/// of a call are the objects that its function is bound to, in order.
inline std::vector<bool> untrained_by_object(const ModelFile& file, const Body& body) {
  const auto objects = all_bytes(file.object_graph, 1);
  if (objects.empty()) return {};
  std::vector<bool> untrained(body.steps.size());
  for (const auto object : objects)
    if (const auto variable = last_bytes(object, 7); !variable.empty())
      if (const auto port = find_tensor(body, last_bytes(variable, 6)))
        untrained[port->step] = last_int(variable, 3) == 0;
  std::unordered_map<std::string_view, std::string_view> functions;
  for (const Entry& entry : all_entries(file.object_graph, 2)) functions[entry.key] = entry.value;
  for (const Step& step : body.steps) {
    const auto function = functions.find(step.def.function("f"));
    if (function == functions.end()) continue;
    const Dims bound = all_ints(function->second, 2);
    for (std::size_t back = 1; back <= std::min(bound.size(), step.inputs.size()); ++back) {
      const auto object = static_cast<std::size_t>(bound[bound.size() - back]);
      if (object >= objects.size()) fail_import("the SavedModel binds a function to an object that it does not hold");
      untrained[step.inputs[step.inputs.size() - back].step] = last_int(last_bytes(objects[object], 7), 3) == 0;
    }
  }
  return untrained;
}

inline std::vector<bool> untrained_variables(const ModelFile& file, const Body& body) {
  std::vector<bool> untrained = untrained_by_object(file, body);
  return untrained.empty() ? untrained_by_collection(file, body) : untrained;
}

/// Whether a step is housekeeping by its op, or by the name that TensorFlow gives to a variable's initializer.
inline bool is_housekeeping(const Body& body, const Step& step) {
  static constexpr std::string_view ops[] = {"Save",
                                             "SaveV2",
                                             "SaveSlices",
                                             "Restore",
                                             "RestoreV2",
                                             "RestoreSlice",
                                             "MergeV2Checkpoints",
                                             "VarIsInitializedOp",
                                             "IsVariableInitialized",
                                             "InitializeTable",
                                             "InitializeTableV2",
                                             "InitializeTableFromTextFile",
                                             "InitializeTableFromTextFileV2",
                                             "LookupTableImportV2",
                                             "MakeIterator"};
  if (std::ranges::count(ops, step.def.op) > 0) return true;
  if (step.def.function("f").starts_with("__inference__traced_")) return true;
  if ((step.def.op != "Assign" && step.def.op != "AssignVariableOp") || step.inputs.size() != 2) return false;
  // Keras sets weights by assigning a placeholder.
  return step.def.name == std::string(body.steps[step.inputs[0].step].def.name) + "/Assign" ||
         body.steps[step.inputs[1].step].def.op == "Placeholder";
}

/// Marks the steps that run once rather than at every step of the model: initializers and savers, what follows from
/// them, and what feeds nothing else.
inline std::vector<bool> setup_steps(const ModelFile& file, const Body& body) {
  std::vector<std::vector<std::size_t>> readers(body.steps.size());
  std::vector<std::size_t> seeds;
  for (std::size_t at = 0; at < body.steps.size(); ++at) {
    for (const Port input : body.steps[at].inputs) readers[input.step].push_back(at);
    for (const std::size_t control : body.steps[at].controls) readers[control].push_back(at);
    if (is_housekeeping(body, body.steps[at])) seeds.push_back(at);
  }
  std::vector<std::string_view> names{last_bytes(file.saver, 2), last_bytes(file.saver, 3)};
  for (const std::string_view collection : {"variables", "local_variables"})
    for (const auto variable : collected(file, collection)) names.push_back(last_bytes(variable, 2));
  for (const auto name : names)
    if (const auto port = find_tensor(body, name)) seeds.push_back(port->step);

  std::vector<bool> follows(body.steps.size());
  std::vector<std::size_t> housekeeping;
  while (!seeds.empty()) {
    const std::size_t at = seeds.back();
    seeds.pop_back();
    if (follows[at]) continue;
    follows[at] = true;
    housekeeping.push_back(at);
    seeds.insert(seeds.end(), readers[at].begin(), readers[at].end());
  }
  std::vector<bool> setup = feeding(body, housekeeping);
  std::vector<std::size_t> work;
  for (std::size_t at = 0; at < setup.size(); ++at)
    if (!setup[at]) work.push_back(at);
  setup = feeding(body, work);
  setup.flip();
  return setup;
}

}  // namespace flopwise::detail::tf
