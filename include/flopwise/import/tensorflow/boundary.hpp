// Where the count starts and ends: the graph's inputs, the cuts that --input makes, and the outputs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/tensorflow/schedule.hpp"
#include "flopwise/import/tensorflow/tensors.hpp"

namespace flopwise::detail::tf {

/// A tensor's name as users write it: the port is left out if it is 0.
inline std::string tensor_name(const Body& body, Port port) {
  return std::string(body.steps[port.step].def.name) + (port.index == 0 ? "" : ":" + std::to_string(port.index));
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

inline bool is_placeholder(const Step& step) { return step.def.op == "Placeholder" || step.def.op == "PlaceholderV2"; }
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
  Feed feed{port, tensor_name(body, port)};
  for (const std::string_view key : {"T", "out_type", "output_type", "DstT", "dtype"})
    feed.data_type = def.data_type(key, feed.data_type);
  if (def.op.starts_with("Decode") && !def.find("dtype") && !def.find("out_type")) feed.data_type = dt_uint8;
  if (def.op.starts_with("Placeholder")) feed.shape = def.shape("shape");
  const Dims types = all_ints(def.list(def.find("output_types") ? "output_types" : "component_types"), 6);
  if (port.index < types.size()) feed.data_type = types[port.index];
  if (const auto shapes = all_bytes(def.list("output_shapes"), 7); port.index < shapes.size())
    feed.shape = read_shape(shapes[port.index]);
  return feed;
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

/// Gives every feed its shape, and returns the assumptions made.
inline std::vector<std::string> bind_feeds(std::vector<Feed>& feeds, const ImportOptions& options, bool legacy_shapes) {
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
    if (!given && !feed.shape && is_setting(feed)) {
      notes.push_back("input " + in_quotes(feed.name) + " has no declared shape and was taken as a scalar");
      feed.shape = Dims{};
    }
    if (!given && (!element_type(feed.data_type) || feed.shape == Dims{})) continue;
    bound_feeds.push_back(&feed);
    DeclaredInput& input = declared.emplace_back(DeclaredInput{feed.name});
    if (!feed.shape || feed.shape->empty()) continue;
    input.axes.emplace();
    for (const std::int64_t size : *feed.shape) input.axes->push_back({size});
  }
  check_dim_names(declared, options);
  const BoundInputs bound = bind_inputs(declared, options);
  for (std::size_t i = 0; i < bound_feeds.size(); ++i) bound_feeds[i]->shape = bound.shapes[i];
  notes.insert(notes.end(), bound.notes.begin(), bound.notes.end());
  return notes;
}

}  // namespace flopwise::detail::tf
