// Where the count starts and ends: the graph's inputs, the cuts that --input makes, and the outputs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/tensorflow/kinds.hpp"
#include "flopwise/import/tensorflow/schedule.hpp"
#include "flopwise/import/tensorflow/tensors.hpp"

namespace flopwise::detail::tf {

inline std::string tensor_name(const Body& body, Port port) {
  return with_port(body.steps[port.step].def.name, port.index);
}

/// The serialized SignatureDef to count; nothing if the whole graph is to be.
inline std::optional<std::string_view> choose_signature(const ModelFile& file, const ImportOptions& options) {
  std::vector<Entry> offered = file.signatures;
  std::erase_if(offered, [](const Entry& entry) { return entry.key.starts_with("__saved_model_"); });
  std::ranges::sort(offered, {}, &Entry::key);
  const std::string wanted = options.signature.empty() ? "serving_default" : options.signature;
  if (const auto found = std::ranges::find(offered, wanted, &Entry::key); found != offered.end()) return found->value;
  if (options.signature.empty()) {
    if (offered.size() == 1) return offered.front().value;
    if (!options.outputs.empty() || !file.saved_model) return std::nullopt;
    if (offered.empty() && file.object_graph.empty()) return std::nullopt;
    if (offered.empty()) fail_import("the SavedModel has no signature; export it with one, as model.export() does");
  }
  std::string names;
  for (const Entry& entry : offered) names += (names.empty() ? "" : ", ") + in_quotes(entry.key);
  fail_import("the file has no signature " + in_quotes(wanted) +
              (names.empty() ? ", nor any other" : "; choose with --signature from " + names));
}

/// The tensors of a signature's inputs (field 1) or outputs (field 2), sorted by key.
inline std::vector<Entry> signature_tensors(std::string_view signature, std::uint32_t field) {
  std::vector<Entry> tensors;
  for (const Entry& entry : all_entries(signature, field)) {
    std::vector<std::string_view> parts = all_bytes(last_bytes(entry.value, 5), 2);  // of a ragged tensor, say
    if (parts.empty()) parts.push_back(entry.value);
    for (const auto part : parts) tensors.push_back({entry.key, last_bytes(part, 1)});
  }
  std::ranges::stable_sort(tensors, {}, &Entry::key);
  return tensors;
}

/// Looks up a name that the user gave: a signature's key, a node or a tensor.
inline Port named_tensor(const Body& body, const std::vector<Entry>& keys, std::string_view name,
                         std::string_view flag) {
  const auto key = std::ranges::find(keys, name, &Entry::key);
  if (const auto port = find_tensor(body, key == keys.end() ? name : key->value)) return *port;
  const std::string_view stem = split_port(name).first;
  std::string hint;
  for (const Step& step : body.steps)
    if (!stem.empty() && step.def.name.find(stem) != std::string_view::npos)
      hint = "; there is " + in_quotes(step.def.name);
  fail_import(std::string(flag) + " " + in_quotes(name) + " names no node of the graph" + hint);
}

/// Whether a name that is not the graph's may be that of a tensor in one of its functions.
inline bool may_be_in_function(const ModelFile& file, std::string_view tensor) {
  const std::string_view stem = split_port(tensor).first;
  return std::ranges::any_of(file.functions, [&](const auto& function) {
    return std::ranges::any_of(all_bytes(function.second, 3),
                               [&](auto node) { return stem.ends_with(last_bytes(node, 1)); });
  });
}

/// One with a default is among them once `drop_defaults` has taken that away.
inline bool is_placeholder(const Step& step) {
  return step.def.op == "Placeholder" || step.def.op == "PlaceholderV2" ||
         (step.def.op == "PlaceholderWithDefault" && step.inputs.empty());
}
/// While TensorFlow copies a loop into a frozen graph, placeholders stand for its back edges. It leaves them behind.
inline bool is_left_by_freezing(const Step& step) {
  return is_placeholder(step) && step.def.name.find("unused_control_flow_") != std::string_view::npos;
}
inline bool is_iterator(const Step& step) {
  return step.def.op.starts_with("IteratorGetNext") && step.def.find("output_shapes");
}

/// A tensor that is fed from outside.
struct Feed {
  Port port;
  std::string name;
  std::int64_t data_type = dt_float;
  std::optional<Dims> shape{};
};

inline Feed describe_feed(const Body& body, Port port) {
  const NodeDef& def = body.steps[port.step].def;
  Feed feed{port, tensor_name(body, port), output_data_type(def, port.index)};
  if (def.op.starts_with("Placeholder")) feed.shape = def.shape("shape");
  if (const auto shapes = all_bytes(def.list("output_shapes"), 7); port.index < shapes.size())
    feed.shape = read_shape(shapes[port.index]);
  return feed;
}

/// Turns each PlaceholderWithDefault that stands for data into a plain placeholder, and gives its shape by step. One
/// that holds a setting keeps its default, and so does one that offers a way into the middle of the model.
inline std::map<std::size_t, std::optional<Dims>> drop_defaults(Body& body, const ImportOptions& options) {
  std::vector<std::size_t> candidates, inputs;
  for (std::size_t at = 0; at < body.steps.size(); ++at) {
    const Step& step = body.steps[at];
    if (step.def.op == "PlaceholderWithDefault" && step.inputs.size() == 1) candidates.push_back(at);
    if (is_placeholder(step) || is_iterator(step)) inputs.push_back(at);
  }
  std::map<std::size_t, std::optional<Dims>> shapes;
  if (candidates.empty()) return shapes;
  for (const std::size_t at : candidates)
    if (const auto shape = body.steps[at].def.shape("shape"); shape && !shape->empty()) inputs.push_back(at);
  const std::vector<bool> from_input = following(body, inputs);
  for (const std::size_t at : candidates) {
    Step& step = body.steps[at];
    const NodeDef& source = body.steps[step.inputs[0].step].def;
    std::optional<Dims> shape = step.def.shape("shape"), usual;
    if (source.op == "Const") usual = read_shape(last_bytes(last_bytes(source.find("value").value_or(""), 8), 2));
    if (!shape && usual) shape = Dims(usual->size(), -1);
    const bool batched = shape && !shape->empty() && shape->front() < 0;
    const bool resized = batched && (options.batch || (!options.inputs.empty() && shape->size() > 1));
    const bool is_data = usual && (usual->size() > 1 || element_count(*usual) > small_constant);
    if (!options.values.contains(std::string(step.def.name)) &&
        (from_input[step.inputs[0].step] || !(is_data || (resized && shape->size() > 1))))
      continue;
    for (std::size_t axis = resized ? 1 : 0; shape && usual && axis < std::min(shape->size(), usual->size()); ++axis)
      (*shape)[axis] = (*shape)[axis] < 0 ? (*usual)[axis] : (*shape)[axis];
    step.inputs.clear();
    shapes[at] = shape;
  }
  return shapes;
}

/// Makes all that reads `feed` read a new step instead, which has no inputs.
inline void cut_at(Body& body, Feed& feed, std::vector<Port>& outputs) {
  const Port fed{body.steps.size(), 0};
  body.steps.push_back({{body.steps[feed.port.step].def.name, "_Arg", {}, {}}});
  for (Step& step : body.steps) std::ranges::replace(step.inputs, feed.port, fed);
  std::ranges::replace(outputs, feed.port, fed);
  feed.port = fed;
}

/// The steps that nothing reads.
inline std::vector<std::size_t> sinks(const Body& body) {
  std::vector<bool> read(body.steps.size());
  for (const Step& step : body.steps) {
    for (const Port input : step.inputs) read[input.step] = true;
    for (const std::size_t control : step.controls) read[control] = true;
  }
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at < read.size(); ++at)
    if (!read[at]) found.push_back(at);
  return found;
}

/// Old scripts leave the shape of a switch or a rate open, since they feed it a single number.
inline bool is_setting(const Feed& feed) {
  const auto named = [&](std::string_view word) { return feed.name.find(word) != std::string::npos; };
  return feed.data_type == dt_bool || named("keep_prob") || named("dropout") || named("learning_rate") ||
         feed.name == "lr";
}

/// Gives every feed its shape.
inline BoundInputs bind_feeds(std::vector<Feed>& feeds, const ImportOptions& options, bool legacy_shapes) {
  // The oldest graphs have no version either; there a shape given without a name has only "scalars" to go to.
  const auto scalar = [](const Feed& feed) { return feed.shape == Dims{}; };
  if (legacy_shapes ||
      (std::ranges::all_of(feeds, scalar) && std::ranges::count(options.inputs, "", &InputShape::name) > 0))
    for (Feed& feed : feeds)
      if (scalar(feed)) feed.shape.reset();

  std::vector<std::string> notes;
  std::vector<DeclaredInput> declared;
  std::vector<Feed*> bound_feeds;
  for (Feed& feed : feeds) {
    const bool given = std::ranges::count(options.inputs, feed.name, &InputShape::name) > 0;
    if (!given && !feed.shape && !options.values.contains(feed.name) && is_setting(feed)) {
      notes.push_back("input " + in_quotes(feed.name) + " has no declared shape and was taken as a scalar");
      feed.shape = Dims{};
    }
    const bool numbers = element_type(feed.data_type) || complex_part_type(feed.data_type);
    // Text takes a batch, but need not have a shape.
    const bool rows_of_text =
        is_text_type(feed.data_type) && feed.shape && std::ranges::count(part(*feed.shape, 1), -1) == 0;
    if (!given && ((!numbers && !rows_of_text) || feed.shape == Dims{})) continue;
    bound_feeds.push_back(&feed);
    DeclaredInput& input = declared.emplace_back(DeclaredInput{feed.name});
    if (!feed.shape || feed.shape->empty()) continue;
    input.axes.emplace();
    for (const std::int64_t size : *feed.shape) input.axes->push_back({size});
  }
  check_dim_names(declared, options);
  BoundInputs bound = bind_inputs(declared, options);
  for (std::size_t i = 0; i < bound_feeds.size(); ++i) bound_feeds[i]->shape = bound.shapes[i];
  bound.notes.insert(bound.notes.begin(), notes.begin(), notes.end());
  return bound;
}

}  // namespace flopwise::detail::tf
