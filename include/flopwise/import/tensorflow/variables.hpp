// What a file says about its variables: which are trained, and which nodes only initialize, save or restore them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/tensorflow/attributes.hpp"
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

/// Which of a SavedModel's objects are not trained variables. Freezing a Keras layer leaves the flags of its variables
/// as they were, and shows only in the lists of the layer and of the models around it.
inline std::vector<bool> untrained_objects(const std::vector<std::string_view>& objects) {
  std::vector<bool> untrained(objects.size()), opened(objects.size());
  const auto id_of = [&](std::string_view child) {
    const auto id = static_cast<std::size_t>(last_int(child, 1));
    if (id >= objects.size()) fail_import("an object of the SavedModel has a child that the file does not hold");
    return id;
  };
  const auto members = [&](std::size_t list) {
    std::vector<std::size_t> ids;
    for (const auto child : all_bytes(objects[list], 1)) ids.push_back(id_of(child));
    opened[list] = true;
    std::ranges::sort(ids);
    return ids;
  };
  for (std::size_t id = 0; id < objects.size(); ++id) {
    if (last_int(last_bytes(objects[id], 7), 3) == 0) untrained[id] = true;
    std::optional<std::size_t> all, trained;
    for (auto reader = fields_of(objects[id]); reader.next(1, protozero::pbf_wire_type::length_delimited);) {
      const std::string_view child = take_bytes(reader);
      // A search for the bytes spares most children the decoding.
      const std::string_view name = child.find("variables") == std::string_view::npos ? "" : last_bytes(child, 2);
      if (name == "variables") all = id_of(child);
      if (name == "trainable_variables") trained = id_of(child);
    }
    if (!all || !trained || opened[*all] || opened[*trained]) continue;
    const std::vector<std::size_t> kept = members(*trained);
    for (const std::size_t variable : members(*all))
      if (!std::ranges::binary_search(kept, variable)) untrained[variable] = true;
  }
  return untrained;
}

/// Which variables are not trained, from a SavedModel's objects. Their names need not be those of the nodes, nor
/// unique; but the last inputs of a call are the objects that its function is bound to, in order.
inline std::vector<bool> untrained_by_object(const ModelFile& file, const Body& body) {
  const auto objects = all_bytes(file.object_graph, 1);
  if (objects.empty()) return {};
  std::vector<bool> untrained(body.steps.size());
  const std::vector<bool> frozen = untrained_objects(objects);
  for (std::size_t id = 0; id < objects.size(); ++id)
    if (const auto variable = last_bytes(objects[id], 7); !variable.empty())
      if (const auto port = find_tensor(body, last_bytes(variable, 6))) untrained[port->step] = frozen[id];
  std::unordered_map<std::string_view, std::string_view> functions;
  for (const Entry& entry : all_entries(file.object_graph, 2)) functions[entry.key] = entry.value;
  for (const Step& step : body.steps) {
    const auto function = functions.find(step.def.function("f"));
    if (function == functions.end()) continue;
    const Dims bound = all_ints(function->second, 2);
    for (std::size_t back = 1; back <= std::min(bound.size(), step.inputs.size()); ++back) {
      const auto object = static_cast<std::size_t>(bound[bound.size() - back]);
      if (object >= objects.size()) fail_import("the SavedModel binds a function to an object that it does not hold");
      untrained[step.inputs[step.inputs.size() - back].step] = frozen[object];
    }
  }
  return untrained;
}

inline std::vector<bool> untrained_variables(const ModelFile& file, const Body& body) {
  std::vector<bool> untrained = untrained_by_object(file, body);
  return untrained.empty() ? untrained_by_collection(file, body) : untrained;
}

inline bool is_assignment(const Step& step) {
  return (step.def.op == "Assign" || step.def.op == "AssignVariableOp") && step.inputs.size() == 2;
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
  return is_assignment(step) && step.def.name == std::string(body.steps[step.inputs[0].step].def.name) + "/Assign";
}

/// Keras sets a weight by assigning a placeholder, and at most reads it back. If any work waits for such an assignment,
/// it is rather how the model takes its input.
inline std::vector<std::size_t> weight_setters(const Body& body) {
  std::vector<std::size_t> setters, work;
  for (std::size_t at = 0; at < body.steps.size(); ++at)
    if (const Step& step = body.steps[at];
        is_assignment(step) && body.steps[step.inputs[1].step].def.op == "Placeholder")
      setters.push_back(at);
  if (setters.empty()) return setters;
  for (std::size_t at = 0; at < body.steps.size(); ++at)
    if (!has_word("Assign AssignVariableOp ReadVariableOp Identity NoOp", body.steps[at].def.op)) work.push_back(at);
  const std::vector<bool> awaited = feeding(body, work);
  std::erase_if(setters, [&](std::size_t at) { return awaited[at]; });
  return setters;
}

/// Marks the steps that run once rather than at every step of the model: initializers and savers, what follows from
/// them, and what feeds nothing else.
inline std::vector<bool> setup_steps(const ModelFile& file, const Body& body) {
  std::vector<std::size_t> seeds = weight_setters(body);
  for (std::size_t at = 0; at < body.steps.size(); ++at)
    if (is_housekeeping(body, body.steps[at])) seeds.push_back(at);
  std::vector<std::string_view> names{last_bytes(file.saver, 2), last_bytes(file.saver, 3)};
  for (const std::string_view collection : {"variables", "local_variables"})
    for (const auto variable : collected(file, collection)) names.push_back(last_bytes(variable, 2));
  for (const auto name : names)
    if (const auto port = find_tensor(body, name)) seeds.push_back(port->step);

  if (seeds.empty()) return std::vector<bool>(body.steps.size());
  const std::vector<bool> housekeeping = feeding(body, marked(following(body, seeds)));
  std::vector<bool> setup = feeding(body, marked(housekeeping, false));
  setup.flip();
  return setup;
}

}  // namespace flopwise::detail::tf
